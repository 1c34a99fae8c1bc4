"""Nothing is lost, and no stream passes for another."""

import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import serialize_message
from std_msgs.msg import String

from pointsec_ros import read_clouds
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import POINTS, Record
from pointsec_ros.nodes import annotations
from pointsec_ros.nodes.dds.mailbox import Backlog
from pointsec_ros.nodes.lanes import Lanes
from pointsec_ros.nodes.tools.processes import NodeProcess
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Kind, check_envelope
from pointsec_ros.seal.keyring import make_reader, trust
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys
from pointsec_ros.seal.restoration import Restoration
from pointsec_ros.seal.streams import Session
from tests.nodes.conftest import WAIT, stamped


def live(vehicle, perceiver):
    stream = Session(vehicle, live=True).stream(topics.PROTECTED.name)
    return Protector(vehicle, perceiver, stream=stream)


def as_recorded(published):
    return [Record(t, n, wire) for n, sent in enumerate(published) for t, wire in sent.items()]


def test_a_burst_on_the_slow_schedule_comes_back_whole_and_its_end_is_signed(
    bench, keys, reader, sweeps
):
    decrypt = bench.start("decrypt_node", "", keys=keys / "reader", max_age=600)
    protect = bench.start("protect_node", keys=keys / "vehicle", schedule="paper")
    decrypt.wait_for("ready")
    protected, restored = bench.hear(topics.PROTECTED), bench.hear(topics.RESTORED)
    classes, points = bench.hear(topics.CLASSES), bench.publisher(POINTS, 50)
    burst = [stamped(sweeps[0], stamp) for stamp in range(1, 41)]
    for wire in burst:
        points.publish(wire)
    assert [Header.of(restored.get(timeout=WAIT)).stamp_ns for _ in burst] == list(range(1, 41))
    assert classes.get(timeout=4 * WAIT).labels

    protect.process.send_signal(signal.SIGINT)
    assert protect.process.wait(10) == 0
    decrypt.wait_for("has ended its session", WAIT)
    stream = []
    while not stream or stream[-1].facts.kind != Kind.END:
        wire = serialize_message(protected.get(timeout=WAIT))
        stream.append(check_envelope(reader.vehicles, wire))
    assert [message.origin.sequence for message in stream] == list(range(len(stream)))
    assert [message.facts.kind for message in stream].count(Kind.SWEEP) == len(burst)
    assert list(stream[-1].stream_counts().values()) == [len(stream) - 1]
    assert stream[-1].facts.lost == 0


def test_late_objects_follow_their_sweep_and_losses_are_signed(
    vehicle, reader, perceiver, sweeps, monkeypatch, keys, write, run, tmp_path, capsys
):
    published, records = [], [Record.of(cloud) for cloud in sweeps]
    monkeypatch.setattr(Backlog.__init__, "__defaults__", (int(2.5 * len(records[0].wire)),))
    lanes = Lanes(live(vehicle, perceiver), published.append)
    for record in records:  # the third finds no room
        lanes.receive(record)
    lanes.lose(4)

    def wait_for(count):
        deadline = time.monotonic() + WAIT
        while len(published) < count:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    with lanes:
        wait_for(2)  # while nothing at all is perceived
        lanes.perceive_next(WAIT)
        wait_for(3)
    first, second, late, end = (Restoration(reader, p[topics.PROTECTED]) for p in published)
    assert [first.original(), second.original()] == records[:2]
    assert (late.kind, late.header, late.has_original) == (Kind.OBJECTS, second.header, False)
    assert late.key != second.key
    assert topics.CLASSES in published[2]
    assert (end.kind, end.envelope.facts.lost) == (Kind.END, 5)

    bag = write(tmp_path / "live.mcap", as_recorded(published))
    run("verify", bag, "--vehicle", keys / "vehicle/vehicle.pub")
    assert "lost 5" in capsys.readouterr().out
    run("decrypt", bag, tmp_path / "restored", "--keys", keys / "reader")
    restored = [cloud.to_wire() for cloud in read_clouds(tmp_path / "restored")]
    assert restored == [record.wire for record in records[:2]]


def test_objects_found_in_time_share_their_sweeps_message(
    vehicle, reader, perceiver, sweeps, monkeypatch, keys, write, run, tmp_path
):
    monkeypatch.setattr("pointsec_ros.nodes.lanes._PATIENCE", WAIT)
    published, sent = [], threading.Event()
    with Lanes(live(vehicle, perceiver), lambda p: (published.append(p), sent.set())) as lanes:
        lanes.receive(Record.of(sweeps[0]))
        lanes.perceive_next(WAIT)
        assert sent.wait(WAIT)
    message = Restoration(reader, published[0][topics.PROTECTED])
    assert (message.has_original, message.has_objects, len(published)) == (True, True, 2)
    bag = write(tmp_path / "live.mcap", as_recorded(published))
    assert run("verify", bag, "--vehicle", keys / "vehicle/vehicle.pub") == 0


def test_a_fleets_reader_tells_its_streams_apart(
    bench, keys, other_keys, vehicle, perceiver, sweeps, tmp_path, monkeypatch
):
    fleet, rival = tmp_path / "fleet", VehicleKeys.load(other_keys / "vehicle")
    make_reader(fleet)
    name = trust(fleet, keys / "vehicle/vehicle.pub")
    trust(fleet, other_keys / "vehicle/vehicle.pub")
    readers = [ReaderKeys.load(fleet).identities[0].public_key()]
    own, rival = (replace(signer, readers=readers) for signer in (vehicle, rival))
    monkeypatch.setenv("ROS_HOME", "/dev/null/cannot be written")
    node = bench.start("decrypt_node", keys=fleet, max_age=600)
    restored, wire = bench.hear(topics.RESTORED), bench.publisher(topics.PROTECTED, 50)
    signers = bench.hear("pointsec/signer", DiagnosticArray)

    def sealed(protector, stamp):
        record = Record(POINTS, 0, stamped(sweeps[0], stamp))
        return bytes(protector.seal(record, None)[topics.PROTECTED])

    front, twin = (bench.protector(own, perceiver, source=source) for source in ("front", "twin"))
    early, late = sealed(front, 1), sealed(twin, 2)
    for message in (
        late,
        early,
        sealed(bench.protector(own, perceiver, "/rear"), 3),
        sealed(bench.protector(rival, perceiver), 4),
        sealed(front, 5),
    ):
        wire.publish(message)
    assert [Header.of(restored.get(timeout=WAIT)).stamp_ns for _ in range(3)] == [2, 1, 5]
    assert signers.get(timeout=WAIT).status[0].name == name
    node.wait_for(f"signed the message for {bench.namespace}/rear/pointsec/protected", WAIT)
    node.wait_for(f"carries vehicle {name}", WAIT)
    node.wait_for("in memory only", WAIT)


def test_objects_in_map_coordinates_can_be_drawn():
    xyz, zero = np.array([[456e3, 5428e3 + 0.01, 115]]), np.zeros(1, np.uint32)
    drawn = annotations.drawable(Cloud.from_xyz(Header(), xyz, object=zero, label=zero))
    assert drawn.column("y").dtype == np.float32
    assert drawn.column("y64") == xyz[0, 1]


def test_the_node_and_doctor_name_the_cause_of_silence(bench, keys):
    bench.node.create_publisher(String, "text", 5)
    environment = os.environ | {"ROS_DISCOVERY_SERVER": "127.0.0.1:11811"}
    code = "import sys; from pointsec_ros.nodes.tools.checkup import check_ros;"
    code += "print(*check_ros(sys.argv[1]))"
    causes = {"text": "wrong type, std_msgs/msg/String", "points": "ROS_DISCOVERY_SERVER is set"}
    nodes = {
        topic: NodeProcess(
            "protect_node", bench.namespace, {"keys": keys / "vehicle", "topic": topic}, environment
        )
        for topic in causes
    }
    for node in nodes.values():
        bench.stack.enter_context(node)
    for topic, cause in causes.items():
        command = [sys.executable, "-c", code, f"{bench.namespace}/{topic}"]
        assert cause in subprocess.check_output(command, env=environment, text=True)
        nodes[topic].wait_for(cause)
        assert not any("sysctl" in line for line in nodes[topic].log)


def test_sweeps_wait_for_a_stalled_node(bench, keys, sweeps):
    node = bench.start("protect_node", keys=keys / "vehicle", disclose="none")
    protected, points = bench.hear(topics.PROTECTED), bench.publisher(POINTS, 200)
    small, stamps = Cloud.from_xyz(Header(), sweeps[0].xyz[::4]), set(range(1, 201))
    node.process.send_signal(signal.SIGSTOP)
    try:
        for stamp in stamps:  # more than the subscription's depth and the socket hold
            points.publish(stamped(small, stamp))
            time.sleep(0.002)
    finally:
        node.process.send_signal(signal.SIGCONT)
    while stamps:
        stamps.discard(Header.of(protected.get(timeout=WAIT)).stamp_ns)
    node.process.send_signal(signal.SIGHUP)
    assert node.process.wait(10) == 0
    assert not any("Traceback" in line or "ERROR" in line for line in node.log)
