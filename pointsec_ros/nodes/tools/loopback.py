"""Play sweeps through the real nodes on this host, and note all that comes back."""

import gc
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import psutil
from tqdm import tqdm

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.files import PERIOD_NS
from pointsec_ros.clouds.messages import Header, Wire, deserialise
from pointsec_ros.clouds.records import POINTS, Record, Topic
from pointsec_ros.nodes.dds.confinement import host_only
from pointsec_ros.nodes.dds.listener import Listener
from pointsec_ros.nodes.dds.session import ros_node, spinning
from pointsec_ros.nodes.dds.transport import stay_on_host
from pointsec_ros.nodes.dds.waiting import wait_until
from pointsec_ros.nodes.tools.player import Player
from pointsec_ros.nodes.tools.processes import NodeProcess
from pointsec_ros.seal import topics

WATCHED = (topics.LATENT, topics.CLASSES, topics.LATENT_CLASSES, topics.RESTORED, topics.OBJECTS)


@dataclass
class Trip:
    """One sweep's way through the nodes. Times are those of `time.perf_counter`."""

    sent: float = 0.0
    original: Wire = b""  # until it is back
    exact: bool = False
    heard: dict[Topic, float] = field(default_factory=dict)
    wires: dict[Topic, bytes] = field(default_factory=dict)  # all but the restored sweep
    memory: int = 0  # the resident bytes of protect_node and its child


def run_nodes(clouds: Sequence[Cloud], keys: Path, device: str, seed: int) -> list[Trip]:
    """At 10 Hz, each stamped with its number."""
    stay_on_host()
    namespace, trips = f"/demo_{os.getpid()}", defaultdict[int, Trip](Trip)
    parameters: dict[str, dict[str, object]] = {
        "protect_node": {"keys": keys / "vehicle", "device": device, "seed": seed},
        "decrypt_node": {"keys": keys / "reader", "device": device},
        "classify_node": {},
    }
    environment = host_only(os.environ) | {"ROS_HOME": str(keys)}
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(NodeProcess(name, namespace, values, environment))
            for name, values in parameters.items()
        ]
        node = stack.enter_context(ros_node("demo", namespace=namespace))
        for topic in WATCHED:
            Listener(node, topic.name[1:], [topic.type], partial(_note, trips, topic))
        player = Player(node, {POINTS: "points"})
        stack.enter_context(spinning(node))
        for started in nodes:
            started.wait_for("ready")
        player.wait_for_listener(10)
        wait_until(lambda: all(node.count_publishers(t.name[1:]) for t in WATCHED), 10)
        time.sleep(1)  # the publishers learn of the match later
        protecting = [parent := psutil.Process(nodes[0].process.pid), *parent.children()]

        def records() -> Iterator[Record]:
            for number, cloud in enumerate(tqdm(clouds, unit=" sweeps", disable=None), 1):
                cloud = replace(cloud, header=replace(cloud.header, stamp_ns=number * PERIOD_NS))
                trips[number].original = (record := Record.of(cloud)).wire
                yield record

        gc.freeze()  # a full collection here would stall the playing and the timing alike
        for number, sent in enumerate(player.play(records()), 1):
            trips[number].sent = sent
            trips[number].memory = sum(process.memory_info().rss for process in protecting)
        wait_until(lambda: len(trips[len(clouds)].heard) == len(WATCHED), 5)
    return [trips[number] for number in range(1, len(clouds) + 1)]


def _note(trips: dict[int, Trip], topic: Topic, kind: str, wire: bytes) -> None:
    now, header = time.perf_counter(), Header.of(deserialise(kind, wire))
    trip = trips[round(header.stamp_ns / PERIOD_NS)]
    if topic == topics.RESTORED:  # serialised anew, as DDS need not keep the padding between fields
        trip.exact = bytes(Cloud.from_wire(wire).to_wire()) == bytes(trip.original)
        trip.original = b""
    else:
        trip.wires[topic] = wire
    trip.heard[topic] = now
