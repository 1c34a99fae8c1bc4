"""What a vehicle does to its nodes."""

import fcntl
import os
import re
import select
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2

from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import POINTS, Record, Topic
from pointsec_ros.nodes.dds.segments import clear_dead_segments
from pointsec_ros.nodes.dds.session import message_class
from pointsec_ros.nodes.tools.processes import NodeProcess
from pointsec_ros.seal import topics
from tests.nodes.conftest import WAIT, own_lines, stamped

EXAMPLE = Path(__file__).parents[2] / "examples/count_classes.py"


def test_two_lidars_sim_time_and_stamps_that_go_backwards(bench, keys, sweeps):
    rear = NodeProcess("protect_node", f"{bench.namespace}/rear", {"keys": keys / "vehicle"})
    bench.stack.enter_context(rear)
    bench.start("protect_node", keys=keys / "vehicle", use_sim_time=True)
    decrypt = bench.start("decrypt_node", keys=keys / "reader", use_sim_time=True)
    rear.wait_for()
    restored = bench.hear(topics.RESTORED)
    rear_classes = bench.hear(replace(topics.CLASSES, name="/rear/pointsec/classes"))
    driver = bench.publisher(POINTS)
    bench.prime(driver, sweeps[0], bench.hear(topics.CLASSES), restored)
    for stamps, qos in (((9 * 10**9, 0), qos_profile_sensor_data), ((0, 5), 5)):  # it restarts
        bench.node.destroy_publisher(driver)
        driver = bench.publisher(POINTS, qos)
        bench.until(lambda: bench.subscribed_as(driver) == driver.qos_profile.reliability)  # noqa: B023
        for stamp in stamps:
            driver.publish(stamped(sweeps[0], stamp))
            assert Header.of(restored.get(timeout=WAIT)).stamp_ns == stamp
    bench.publisher(Topic("/rear/points", POINTS.type)).publish(stamped(sweeps[1], 77))
    assert Header.of(rear_classes.get(timeout=WAIT)).stamp_ns == 77
    assert restored.empty()
    assert not any("ERROR" in line for line in decrypt.log)


def test_a_flood_of_forgeries_displaces_nothing(bench, keys, vehicle, perceiver, sweeps, tmp_path):
    owner = quote(f"{bench.namespace}/decrypt_node {bench.namespace}/pointsec/protected", safe="")
    (tmp_path / "pointsec").mkdir()
    (tmp_path / f"pointsec/{owner}.json").touch()  # as a power cut leaves it
    node = bench.start("decrypt_node", keys=keys / "reader", max_age=600)
    node.wait_for("is damaged: beginning a new one", WAIT)
    protect = bench.protector(vehicle, perceiver)
    genuine = [bytes(protect(Record.of(cloud))[topics.PROTECTED]) for cloud in sweeps]
    restored, markers = bench.hear(topics.RESTORED), bench.hear(topics.MARKERS)
    honest, forger = (bench.publisher(topics.PROTECTED, 100) for _ in "ab")
    stop = threading.Event()

    def flood():
        while not stop.wait(0.005):
            forger.publish(genuine[0][:50] + os.urandom(8) + genuine[0][58:])
            forger.publish(genuine[0])

    honest.publish(genuine[0])
    assert Header.of(restored.get(timeout=WAIT)) == sweeps[0].header
    (thread := threading.Thread(target=flood)).start()
    try:
        node.wait_for("replay refused", WAIT)
        for wire, cloud in zip(genuine[1:], sweeps[1:], strict=True):
            honest.publish(wire)
            assert Header.of(restored.get(timeout=WAIT)) == cloud.header
    finally:
        stop.set()
        thread.join()
    assert len(node.log) < 50
    wipe, box, label, details, *_ = markers.get(timeout=WAIT).markers
    assert (wipe.action, box.type, box.header.frame_id) == (wipe.DELETEALL, box.CUBE, "lidar")
    assert label.text in perceiver.model.classes[:-1]
    assert (details.id, details.text.split()[0]) == (box.id, f"#{box.id}")


def test_the_example_consumer_and_its_death_stall_nobody(bench, keys, sweeps):
    bench.start("protect_node", keys=keys / "vehicle")
    classes, points = bench.hear(topics.CLASSES), bench.publisher(POINTS)
    without_torch = (
        f"import runpy, sys; sys.modules['torch'] = None; runpy.run_path({str(EXAMPLE)!r})"
    )
    command = [sys.executable, "-c", without_torch, "--ros-args", "-r", f"__ns:={bench.namespace}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as consumer:
        try:
            bench.until(lambda: bench.node.count_subscribers(topics.CLASSES.name[1:]) == 2)
            told = set()
            for _ in range(10):  # the node may find the consumer later than this one did
                points.publish(stamped(sweeps[0], 1))
                told.add(f"{classes.get(timeout=WAIT).labels.count('vehicle')} vehicle")
                if printed := select.select([consumer.stdout], [], [], 2)[0]:
                    break
            assert printed
            assert consumer.stdout.readline().strip().rpartition(", ")[2] in told
            for number in (signal.SIGSTOP, signal.SIGKILL):
                consumer.send_signal(number)
                for stamp in range(8):
                    points.publish(stamped(sweeps[0], stamp))
                    assert Header.of(classes.get(timeout=WAIT)).stamp_ns == stamp
        finally:
            consumer.kill()


def test_after_kill_9_the_rest_recover_and_memory_is_freed(bench, keys, publication, sweeps):
    node = bench.start("decrypt_node", keys=keys / "reader", allow_replay=True)
    restored, wire = bench.hear(topics.RESTORED), bench.publisher(topics.PROTECTED)
    (ingress,) = psutil.Process(node.process.pid).children()
    (lock,) = (
        f.path for f in ingress.open_files() if re.search("fast(rtps|dds)_[0-9a-f]{16}_el", f.path)
    )
    os.utime(lock, (0, 0))
    assert (segment := Path(lock.removesuffix("_el"))).exists()
    ingress.kill()

    def answered():
        wire.publish(bytes(publication[topics.PROTECTED]))
        return not restored.empty()

    time.sleep(0.5)
    bench.until(answered)
    assert restored.get() == deserialize_message(bytes(sweeps[0].to_wire()), PointCloud2)
    assert not segment.exists()


def test_decrypt_node_says_when_messages_are_lost(bench, keys):
    node = bench.start("decrypt_node", keys=keys / "reader")
    wire = bench.publisher(topics.PROTECTED, qos_profile_sensor_data)
    (ingress,) = psutil.Process(node.process.pid).children()
    empty = message_class(topics.PROTECTED.type)()

    def said():
        ingress.suspend()
        try:
            for _ in range(1000):  # more than its port holds
                wire.publish(empty)
        finally:
            ingress.resume()
        time.sleep(0.5)
        return any("are lost in transport" in line for line in node.log)

    bench.until(said)


@pytest.mark.parametrize("prefix", ["fastrtps", "fastdds"])
def test_only_dead_segments_are_cleared(prefix, tmp_path):
    for name in ("a" * 16, "b" * 16, "c" * 16, "port7411"):
        for ending in ("", "_el"):
            (tmp_path / f"{prefix}_{name}{ending}").touch()
        if name[0] != "c":  # which is too new to be locked yet
            os.utime(tmp_path / f"{prefix}_{name}_el", (0, 0))
    with (tmp_path / f"{prefix}_{'b' * 16}_el").open() as alive:
        fcntl.flock(alive, fcntl.LOCK_EX)
        clear_dead_segments(tmp_path)
    assert sorted(path.name[len(prefix) + 1] for path in tmp_path.iterdir()) == list("bbccpp")


@pytest.mark.parametrize("loaded", ["_rclpy", "libtorch_cpu", "llvmlite"])
def test_two_signals_during_start_up_leave_no_traceback(bench, keys, loaded):
    node = bench.stack.enter_context(
        NodeProcess("protect_node", bench.namespace, {"keys": keys / "vehicle"})
    )
    while loaded not in Path(f"/proc/{node.process.pid}/maps").read_text():
        assert node.process.poll() is None
        time.sleep(0.01)
    node.process.send_signal(signal.SIGINT)
    node.process.send_signal(signal.SIGTERM)
    assert node.process.wait(10) == 0
    assert not any("Traceback" in line for line in node.log)


def test_silence_names_the_cloud_topics_that_exist(bench):
    bench.node.create_publisher(PointCloud2, "velodyne_points", 5)
    bench.start("classify_node", f"Cloud topics: {bench.namespace}/velodyne_points")


def test_a_missing_torch_is_one_line_that_says_how_to_install_it():
    code = "import sys; sys.modules['torch'] = None\n"
    code += "from pointsec_ros.nodes.start import main; sys.exit(main('purify_node'))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    starting, failure = own_lines(done.stderr.splitlines())
    assert done.returncode == 1
    assert "loading the model" in starting
    assert "no module 'torch'" in failure
    assert "pip install" in failure
