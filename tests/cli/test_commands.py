import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from pointsec_ros import read_clouds
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header, all_types
from pointsec_ros.clouds.records import POINTS, Record, Topic
from pointsec_ros.clouds.sources import open_recording
from pointsec_ros.seal import topics

STRING = "std_msgs/msg/String"
SECRET = "48.1371 N, 11.5754 E"


def records_of(path):
    with open_recording(path) as recording:
        return list(recording.read(recording.names()))


def contents(path):
    return [(r.topic.name, r.topic.type, r.time_ns, bytes(r.wire)) for r in records_of(path)]


@pytest.fixture(scope="module")
def bag(write, tmp_path_factory, sweeps):
    """Sweeps, a second LiDAR, a position, and a type that only the bag defines."""
    text = all_types().serialize_cdr(all_types().types[STRING](SECRET), STRING)
    records = [
        Record(Topic("/gps", STRING), 1, text),
        Record(Topic("/packets", "acme/msg/Packet", "string data", "RIHS01_" + "a" * 64), 2, text),
        Record(replace(POINTS, name="/rear"), 3, sweeps[2].to_wire()),
        *map(Record.of, sweeps[:2]),
    ]
    return write(tmp_path_factory.mktemp("bag") / "drive", records)


@pytest.fixture(scope="module")
def protected(run, bag, keys):
    output = bag.with_name("protected")
    assert run("protect", bag, output, "--keys", keys / "vehicle", "--topic", "/points") == 0
    return output


def test_the_protected_bag_is_an_ordinary_one_that_shows_nothing(protected, sweeps):
    with AnyReader([protected]) as reader:
        counts = {name: topic.msgcount for name, topic in reader.topics.items()}
        assert all(reader.deserialize(data, c.msgtype).header for c, _, data in reader.messages())
    sweeps_topics = topics.PROTECTED, topics.LATENT, topics.CLASSES
    assert [counts.pop(topic.name) for topic in sweeps_topics] == [2, 2, 2]
    assert set(counts) - {topics.TOTALS.name} == {topics.SEALED.name}
    stored = b"".join(path.read_bytes() for path in protected.iterdir())
    for clear in (
        SECRET.encode(),
        b"/gps",
        b"acme",
        *(cloud.data[:32].tobytes() for cloud in sweeps),
    ):
        assert clear not in stored


def test_decrypt_gives_back_the_whole_bag(run, bag, protected, keys, tmp_path):
    assert run("decrypt", protected, tmp_path / "out", "--keys", keys / "reader") == 0
    assert contents(tmp_path / "out") == contents(bag)
    assert {r.topic for r in records_of(tmp_path / "out")} == {r.topic for r in records_of(bag)}


def test_classes_agree_with_and_without_the_key(run, protected, keys, tmp_path, capsys):
    assert run("decrypt", protected, tmp_path / "out", "--keys", keys / "reader", "--purified") == 0
    printed = []
    for extra in ([], ["--vehicle", keys / "vehicle/vehicle.pub"]):
        assert run("classify", protected, "--json", *extra) == 0
        printed.append(
            [json.loads(line)["labels"] for line in capsys.readouterr().out.splitlines()]
        )
    assert printed[0] == printed[1]
    for labels, objects in zip(printed[0], read_clouds(tmp_path / "out"), strict=True):
        vehicles = set(objects.column("object")[objects.column("label") == 0])
        assert len(vehicles) == labels.count("vehicle") > 0


def test_classify_and_purify_a_file(run, write, sweeps, perceiver, tmp_path, capsys):
    rows = np.flatnonzero(perceiver(sweeps[0].xyz).point_object >= 0)
    noise = np.random.default_rng(0).uniform(-0.08, 0.08, (len(rows), 3))
    shaken = sweeps[0].with_moved(rows, sweeps[0].xyz[rows] + noise)
    source = write(tmp_path / "in.pcd", [Record.of(shaken)])
    assert run("classify", source) == 0
    assert " vehicle" in capsys.readouterr().out
    assert run("purify", source, tmp_path / "out.ply") == 0
    (purified,) = read_clouds(tmp_path / "out.ply")
    moved = (purified.xyz != shaken.xyz).any(1)
    assert moved.sum() > len(rows) / 4
    assert (perceiver(shaken.xyz).point_object[moved] >= 0).all()
    np.testing.assert_array_equal(purified.column("intensity"), sweeps[0].column("intensity"))


@pytest.fixture
def fails(run, tmp_path, capsys):
    """The command must say why in one line, and leave nothing behind."""

    def check(cause, command, source, *extra):
        capsys.readouterr()
        before = set(tmp_path.iterdir())
        assert run(command, source, tmp_path / "out", *extra) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
        assert set(tmp_path.iterdir()) == before

    return check


def test_bad_input(write, fails, keys, sweeps, tmp_path):
    vehicle, good = ("--keys", keys / "vehicle"), Record.of(sweeps[0])
    cut = write(tmp_path / "cut", [good, replace(good, time_ns=2**60, wire=good.wire[:-99])])
    fails("does not exist", "protect", tmp_path / "nothing", *vehicle)
    fails("no vehicle keys", "protect", cut, "--keys", keys / "reader")
    fails("no model 'lidr'", "purify", cut, "--model", "lidr")
    (tmp_path / "cut.bin").write_bytes(bytes(7))
    fails("cannot read", "protect", tmp_path / "cut.bin", *vehicle)
    (tmp_path / "empty.bin").touch()
    fails("is empty", "protect", tmp_path / "empty.bin", *vehicle)
    flat = Cloud.from_records(Header(1), np.ones(5, [("x", "f4"), ("y", "f4")]))
    fails("no field 'z'", "purify", write(tmp_path / "flat", [Record.of(flat)]))


def test_a_bad_cloud_is_one_line_and_the_next_works(
    run, write, keys, sweeps, tmp_path, caplog, capsys
):
    first, last = Record.of(sweeps[0]), Record.of(sweeps[2])
    bag = write(tmp_path / "in", [replace(first, wire=first.wire[:-99]), last])
    assert run("protect", bag, tmp_path / "safe", "--keys", keys / "vehicle") == 0
    assert run("decrypt", tmp_path / "safe", tmp_path / "back", "--keys", keys / "reader") == 0
    assert contents(tmp_path / "back") == contents(bag)
    assert run("purify", bag, tmp_path / "pure") == 1
    assert [cloud.header for cloud in read_clouds(tmp_path / "pure")] == [sweeps[2].header]
    assert run("classify", bag) == 1
    assert capsys.readouterr().out.count("vehicle") == 1
    assert [cloud.header for cloud in read_clouds(bag)] == [sweeps[2].header]
    assert (
        len([line for line in caplog.messages if "message 1" in line and "cut short" in line]) == 4
    )


def test_objects_only(run, write, keys, sweeps, fails, tmp_path):
    bag, reader = write(tmp_path / "in", [Record.of(sweeps[0])]), ("--keys", keys / "reader")
    assert run("protect", bag, tmp_path / "safe", "--keys", keys / "vehicle", "--objects-only") == 0
    fails("objects only", "decrypt", tmp_path / "safe", *reader)
    assert run("decrypt", tmp_path / "safe", tmp_path / "objects", *reader, "--purified") == 0
    assert len(next(read_clouds(tmp_path / "objects"))) > 500


def test_bad_protected_input(fails, bag, protected, keys, other_keys):
    fails("unknown signer", "decrypt", protected, "--keys", other_keys / "reader")
    fails("no protected messages", "decrypt", bag, "--keys", keys / "reader")


def test_the_version_is_the_packages(run, capsys):
    with pytest.raises(SystemExit):
        run("--version")
    package = ElementTree.parse(Path(__file__).parents[2] / "package.xml")
    assert capsys.readouterr().out == f"pointsec {package.findtext('version')}\n"


def test_an_existing_output_is_left_alone(fails, protected, keys, tmp_path):
    (tmp_path / "out").write_text("mine")
    fails("exists already", "decrypt", protected, "--keys", keys / "reader")
    assert (tmp_path / "out").read_text() == "mine"


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("cli.main", "numpy"),
        ("cli.convert", "torch"),
        ("cli.classify", "torch"),
        ("cli.verify", "torch"),
        ("pipeline", "rclpy"),
    ],
)
def test_what_stays_unloaded(module, absent):
    code = f"import sys, pointsec_ros.{module}; sys.exit('{absent}' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
