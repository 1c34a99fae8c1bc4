import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2

from pointsec_ros import ClassesChecker
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import CLASSES, PROTECTED, TOTALS, TYPES, Header
from pointsec_ros.clouds.records import POINTS, Record
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.latent.public import Legend, latent_cloud, latent_points
from pointsec_ros.networks.bundle import read_config
from pointsec_ros.nodes import settings
from pointsec_ros.nodes.dds import transport
from pointsec_ros.seal import topics
from tests.nodes.conftest import WAIT, own_lines

ROOT = Path(__file__).parents[2]


def message(cloud):
    return deserialize_message(bytes(cloud.to_wire()), PointCloud2)


def diagnostics_until(bench, name, condition):
    heard = bench.hear("/diagnostics", DiagnosticArray)
    for _ in range(100):
        (status,) = heard.get(timeout=WAIT).status
        counts = {pair.key: int(pair.value) for pair in status.values}
        if status.name == f"{bench.namespace}/{name}" and condition(counts):
            return counts
    pytest.fail(f"the last counts were {counts}")


def test_the_whole_path_survives_bad_input(bench, keys, sweeps):
    protect = bench.start("protect_node", keys=keys / "vehicle")
    bench.start("decrypt_node", keys=keys / "reader", max_age=60)
    bench.start("classify_node")
    watched = topics.CLASSES, topics.LATENT, topics.LATENT_CLASSES, topics.RESTORED, topics.OBJECTS
    heard, points = [bench.hear(topic) for topic in watched], bench.publisher(POINTS)
    good = bench.prime(points, sweeps[0], *heard) + len(sweeps)

    short, flat = message(sweeps[0]), message(sweeps[0])
    short.width, flat.fields = short.width + 1, flat.fields[:2]
    for bad, cause in ((short, "data is short"), (flat, "no field 'z'")):
        points.publish(bad)
        protect.wait_for(cause, WAIT)
        assert heard[3].get(timeout=WAIT) == bad
    for cloud in sweeps:
        points.publish(message(cloud))
        classes, latent, read, restored, objects = (queue.get(timeout=WAIT) for queue in heard)
        assert restored == message(cloud)
        assert {Header.of(m) for m in (classes, latent, read, objects)} == {cloud.header}
        assert read.labels == classes.labels != []
        assert ClassesChecker(keys / "vehicle/vehicle.pub")(classes, latent)
        assert (
            Cloud.from_wire(serialize_message(objects)).column("object").max() == latent.height - 1
        )

    counts = diagnostics_until(bench, "protect_node", lambda c: c["published"] == good + 2)
    assert counts == {
        "received": good + 2,
        "published": good + 2,
        "classified": good,
        "dropped": 0,
        "refused": 0,
        "lost": 0,
    }
    public = {
        name
        for name, _ in bench.node.get_publisher_names_and_types_by_node(
            "protect_node", bench.namespace
        )
    }
    assert public == {"/diagnostics", "/parameter_events"} | {
        bench.namespace + topic.name
        for topic in (topics.PROTECTED, topics.LATENT, topics.CLASSES, topics.TOTALS)
    }


def test_best_effort_then_reliable_and_the_newest_wins(bench, sweeps):
    bench.start("purify_node")
    purified = bench.hear(topics.PURIFIED)
    small = Cloud.from_xyz(Header(1, "lidar"), sweeps[0].xyz[::8])
    lossy = bench.publisher(POINTS, qos_profile_sensor_data)
    lossy.publish(message(small))
    got = purified.get(timeout=WAIT)
    assert got.data != message(small).data
    got.data = message(small).data
    assert got == message(small)

    bench.node.destroy_publisher(lossy)
    points = bench.publisher(POINTS, 50)
    bench.until(lambda: bench.subscribed_as(points) == points.qos_profile.reliability)
    burst = [bytes(replace(sweeps[0], header=Header(stamp)).to_wire()) for stamp in range(1, 31)]
    for wire in burst:
        points.publish(wire)
    stamps = []
    while 30 not in stamps:
        stamps.append(purified.get(timeout=WAIT).header.stamp.nanosec)
    assert stamps == sorted(stamps)
    counts = diagnostics_until(bench, "purify_node", lambda c: c["published"] == len(stamps) + 1)
    assert counts["dropped"] == counts["received"] - counts["published"] > 0


def test_forgeries_and_replays_are_refused_across_a_restart(
    bench, keys, vehicle, perceiver, sweeps, tmp_path
):
    node = bench.start("decrypt_node", keys=keys / "reader", max_age=600)
    restored, wire = bench.hear(topics.RESTORED), bench.publisher(topics.PROTECTED)
    protect = bench.protector(vehicle, perceiver)
    first, second = (bytes(protect(Record.of(cloud))[topics.PROTECTED]) for cloud in sweeps[:2])

    wire.publish(first[:999] + bytes([first[999] ^ 1]) + first[1000:])
    node.wait_for("altered", WAIT)
    wire.publish(first)
    assert restored.get(timeout=WAIT) == message(sweeps[0])

    (ingress,) = psutil.Process(node.process.pid).children()
    node.process.kill()
    bench.until(lambda: not ingress.is_running() or ingress.status() == psutil.STATUS_ZOMBIE)
    (path,) = tmp_path.glob("pointsec/*.json")
    ((stream, sessions),) = json.loads(path.read_text()).items()
    tomorrow = time.time_ns() + 86_400 * 10**9
    path.write_text(json.dumps({stream: sessions | {"while the clocks ran fast": [7, tomorrow]}}))
    node = bench.start("decrypt_node", keys=keys / "reader", max_age=600)
    bench.until(
        lambda: (
            bench.node.count_publishers(topics.RESTORED.name[1:]) and wire.get_subscription_count()
        )
    )
    wire.publish(first)
    node.wait_for("replay refused", WAIT)
    wire.publish(second)
    assert restored.get(timeout=WAIT) == message(sweeps[1])

    node.process.send_signal(signal.SIGINT)
    assert node.process.wait(10) == 0
    assert not any("Traceback" in line for line in node.log)


def test_classify_node_gives_parts(bench):
    legend = Legend.of(read_config("shapenetpart"))
    parts = np.array([[12, 12, 13, 15], [47, 48, 48, 49]])
    symbols = np.random.default_rng(0).integers(1 << 16, size=(2, 4, 3))
    bench.start("classify_node")
    classes, by_point = bench.hear(topics.LATENT_CLASSES), bench.hear(topics.LATENT_PARTS)
    latent = latent_cloud(Header(3), latent_points(symbols, parts, legend), legend)
    bench.publisher(topics.LATENT).publish(message(latent))
    assert classes.get(timeout=WAIT).labels == ["chair", "table"]
    heard = Cloud.from_wire(serialize_message(by_point.get(timeout=WAIT)))
    np.testing.assert_array_equal(heard.column("part"), parts)


def test_a_protected_bag_is_played_on_purpose(bench, keys, publication, sweeps, tmp_path):
    with open_output(tmp_path / "bag") as write:
        for time_ns in (0, 10**9):
            name = bench.namespace + topics.PROTECTED.name
            write(
                Record(replace(topics.PROTECTED, name=name), time_ns, publication[topics.PROTECTED])
            )
    bench.start("decrypt_node", keys=keys / "reader", allow_replay=True)
    restored = bench.hear(topics.RESTORED)
    subprocess.run(
        [Path(sys.executable).with_name("pointsec"), "play", tmp_path / "bag"], check=True
    )
    assert [restored.get(timeout=WAIT) for _ in "ab"] == [message(sweeps[0])] * 2


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("protect_node", {}, "no vehicle keys"),
        ("decrypt_node", {"keys": "/nowhere"}, "no reader keys"),
        ("protect_node", {"disclose": "nothing"}, "parameter disclose:=nothing"),
        ("protect_node", {"disclosure": "none"}, "did you mean 'disclose'"),
        ("protect_node", {"protect.disclose": "none"}, "did you mean 'disclose'"),
        ("classify_node", {"topic": "a b"}, "not a valid topic"),
    ],
)
def test_a_bad_start_is_one_line(bench, name, parameters, cause):
    node = bench.start(name, cause, **parameters)
    assert node.process.wait(WAIT) == 1
    assert len(own_lines(node.log)) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("protect_node: {ros__parameters: {disclose: none}}", "does not reach /front/protect_node"),
        ("/**/protect: {ros__parameters: {disclose: none}}", "call it '/**/protect_node'"),
        ("# nothing yet", "config.yaml"),
        ("/**:\n\tros__parameters:", "Couldn't parse params file"),
        ("/**/protect_node: {ros__parameters: {disclose: none}}", "no vehicle keys"),
    ],
)
def test_a_config_that_would_be_passed_over_stops_the_node(text, cause, tmp_path):
    (path := tmp_path / "config.yaml").write_text(text)
    command = [sys.executable, "-m", "pointsec_ros.nodes", "protect_node", "--ros-args"]
    command += ["-r", "__ns:=/front", "--params-file", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_parameters_are_typed_and_described_and_silence_is_reported(bench):
    node = bench.start("classify_node")
    client = bench.node.create_client(DescribeParameters, "classify_node/describe_parameters")
    bench.until(client.service_is_ready)
    reply = client.call_async(DescribeParameters.Request(names=["topic", "model"]))
    bench.until(reply.done)
    assert [(d.type, d.read_only, bool(d.description)) for d in reply.result().descriptors] == [
        (4, True, True)
    ] * 2
    setter = bench.node.create_client(SetParameters, "classify_node/set_parameters")
    bench.until(setter.service_is_ready)
    change = Parameter("use_sim_time", value=True).to_parameter_msg()
    reply = setter.call_async(SetParameters.Request(parameters=[change]))
    bench.until(reply.done)
    assert not reply.result().results[0].successful
    assert not bench.node.count_subscribers("/clock")
    node.wait_for("no input on", WAIT)
    node.process.terminate()
    assert node.process.wait(10) == 0


def test_an_unknown_middleware_gets_no_clear_geometry(monkeypatch):
    monkeypatch.setattr(transport, "middleware", lambda: "rmw_zenoh_cpp")
    monkeypatch.setattr(transport.os, "environ", {})
    with pytest.raises(transport.PointSecError, match="rmw_zenoh_cpp"):
        transport.stay_on_host()


def test_the_yaml_shows_every_default():
    shown = yaml.safe_load((ROOT / "config/pointsec.yaml").read_text())
    for name in ("protect", "purify", "decrypt", "classify"):
        defaults = getattr(settings, f"{name.title()}Settings")().model_dump(exclude={"keys"})
        assert shown[f"/**/{name}_node"]["ros__parameters"] == defaults


@pytest.mark.parametrize("kind", [PROTECTED, CLASSES, TOTALS])
def test_bags_carry_the_types_that_ros_generated(kind):
    generated = Path(sys.prefix, "share", f"{kind}.json")
    assert TYPES.hash_rihs01(kind) in generated.read_text()


def test_the_demo(tmp_path, sweeps):
    for index, cloud in enumerate(sweeps):
        cloud.data.tofile(tmp_path / f"{index}.bin")
    command = [Path(sys.executable).with_name("pointsec"), "demo", tmp_path, "--sweeps", "4"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "byte for byte" in done.stdout
    from matplotlib.image import imread

    assert len(np.unique(imread(tmp_path / "out/demo.png").reshape(-1, 4), axis=0)) > 50
