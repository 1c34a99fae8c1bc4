import json
import os
import queue
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from pointsec_ros.clouds.messages import Header
from pointsec_ros.nodes.dds.confinement import HOST_ONLY
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics
from pointsec_ros.seal.streams import Session

WAIT = 30
ADDRESSES = "10.77.0.1", "10.77.0.2"
DEFAULTS = {name: value for name, value in os.environ.items() if name not in HOST_ONLY}


def stamped(cloud, stamp):
    return bytes(replace(cloud, header=Header(stamp, "lidar")).to_wire())


def own_lines(log):
    """Kilted's middleware warns of the profile variable that Humble and Jazzy need."""
    return [line for line in log if "[rmw_" not in line]


class Bench:
    """A real rclpy node in a namespace of its own, beside the nodes under test."""

    def __init__(self, stack, namespace):
        from pointsec_ros.nodes.dds.session import ros_node, spinning

        self.stack, self.namespace = stack, namespace
        self.node = stack.enter_context(ros_node("test", namespace=namespace))
        stack.enter_context(spinning(self.node))

    def start(self, name, until="ready", **parameters):
        from pointsec_ros.nodes.tools.processes import NodeProcess

        process = self.stack.enter_context(NodeProcess(name, self.namespace, parameters))
        self.stack.callback(lambda: print(*process.log, sep="\n"))  # shown if the test fails
        process.wait_for(until)
        return process

    def protector(self, vehicle, perceiver, namespace="", source="points"):
        """Seals as a protect_node in this namespace would."""
        topic = self.namespace + namespace + topics.PROTECTED.name
        stream = Session(vehicle, live=True).stream(topic, source)
        return Protector(vehicle, perceiver, stream=stream)

    def hear(self, topic, kind=None):
        """A queue of the topic's messages, once its publisher is matched."""
        from pointsec_ros.nodes.dds.session import message_class

        heard, name = queue.Queue(), topic if kind else topic.name[1:]
        subscription = self.node.create_subscription(
            kind or message_class(topic.type), name, heard.put, 100
        )
        self.until(subscription.get_publisher_count)
        return heard

    def publisher(self, topic, qos=5):
        from pointsec_ros.nodes.dds.session import message_class

        publisher = self.node.create_publisher(message_class(topic.type), topic.name[1:], qos)
        self.until(publisher.get_subscription_count)
        return publisher

    @staticmethod
    def prime(publisher, cloud, direct, *further):
        """Send the cloud until it reaches every queue, as no test can see one node match another.

        `direct` hears the first node. The queues are left empty, and the count sent is returned.
        """
        sent = 0
        while any(heard.empty() for heard in further):
            sent += 1
            assert sent < 100
            publisher.publish(stamped(cloud, sent))
            direct.get(timeout=WAIT)
            time.sleep(0.2)
        for heard in further:
            while Header.of(heard.get(timeout=WAIT)).stamp_ns != sent:
                pass
        return sent

    def subscribed_as(self, publisher):
        """The reliability that the topic's one subscriber asks for."""
        found = self.node.get_subscriptions_info_by_topic(publisher.topic_name)
        return found[0].qos_profile.reliability if len(found) == 1 else None

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + WAIT
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        time.sleep(0.4)  # the other side matches a little later


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def bench(stack, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    return Bench(stack, f"/test_{os.getpid()}_{time.monotonic_ns()}")


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture
def hosts(stack):
    return network(stack, 2)


def network(stack, count):
    """Network namespaces on one switch, each with its own /dev/shm, as command prefixes."""
    switch, *names = [f"pointsec_{os.getpid()}_{number}" for number in range(count + 1)]
    for name in (switch, *names):
        if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name]).returncode:
            pytest.skip("making network namespaces needs root and iproute2")
        stack.callback(ip, f"netns delete {name}")
    ip(f"-n {switch} link add switch up type bridge mcast_snooping 0")
    prefixes = []
    for number, name in enumerate(names, 1):
        ip(f"link add eth0 netns {name} type veth peer name port{number} netns {switch}")
        ip(f"-n {switch} link set port{number} up master switch")
        for command in (
            f"addr add 10.77.0.{number}/24 dev eth0",
            "link set lo up",
            "link set eth0 up",
            "route add default dev eth0",
        ):
            ip(f"-n {name} {command}")
        memory = stack.enter_context(TemporaryDirectory(dir="/dev/shm"))
        mount = 'mount --bind "$0" /dev/shm && exec "$@"'
        prefixes.append(["ip", "netns", "exec", name, "sh", "-c", mount, memory])
    return prefixes


def overheard(host, awaited, guessed):
    """The topics that reach a subscriber with static peers, once it has heard the awaited ones."""
    script = Path(__file__).with_name("eavesdropper.py")
    command = [*host, sys.executable, script, json.dumps([awaited, guessed])]
    environment = DEFAULTS | {"ROS_STATIC_PEERS": ";".join(ADDRESSES)}
    return set(json.loads(subprocess.check_output(command, env=environment)))
