"""Everything under the input comes back."""

import shutil
import sqlite3
from contextlib import closing
from itertools import count

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from pointsec_ros import read_clouds
from pointsec_ros.clouds.messages import POINT_CLOUD, all_types
from pointsec_ros.recordings.losses import IncompleteError

NOETIC = get_typestore(Stores.ROS1_NOETIC)
STRING, RANGE = "std_msgs/msg/String", "sensor_msgs/msg/Range"
TEXT, TIME = st.text(max_size=6), st.integers(0, 2**64 - 1)
SCHEMA_ENCODINGS = st.sampled_from(["ros2msg", "ros2idl", "omgidl", "protobuf", "jsonschema"])
CHANNELS = st.tuples(
    st.sampled_from(["/a", "/b", "no slash", "/é"]),
    st.none() | st.tuples(st.text(min_size=1, max_size=6), SCHEMA_ENCODINGS, st.binary(max_size=9)),
    st.sampled_from(["cdr", "json", "protobuf"]),
    st.dictionaries(TEXT, TEXT, max_size=2).map(lambda pairs: tuple(sorted(pairs.items()))),
)
MESSAGES = st.tuples(
    st.integers(0, 9), TIME, st.binary(max_size=20), TIME, st.integers(0, 2**32 - 1)
)


def files_of(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


@settings(max_examples=25)
@given(
    st.lists(CHANNELS, min_size=1, max_size=4),
    st.lists(MESSAGES, max_size=12),
    st.lists(st.tuples(TIME, TIME, TEXT, TEXT, st.binary(max_size=9)), max_size=2),
    st.lists(st.tuples(TEXT, st.dictionaries(TEXT, TEXT, max_size=2)), max_size=2),
    st.sampled_from(["ros2", "", "acme"]),
    st.booleans(),
)
def test_any_mcap(
    mcap,
    protect,
    run,
    keys,
    tmp_path_factory,
    channels,
    messages,
    attachments,
    metadata,
    profile,
    chunks,
):
    folder, channels = tmp_path_factory.mktemp("any"), [mcap.Channel(*c) for c in channels]
    messages = [mcap.Message(channels[n % len(channels)], *rest) for n, *rest in messages]
    described = channels, attachments, metadata, profile
    clear = mcap.write(folder / "a.mcap", messages, *described, use_chunking=chunks)
    protected = protect(clear, folder / "p")
    assert run("decrypt", protected, folder / "b.mcap", "--keys", keys / "reader") == 0
    before, after = mcap.read(clear), mcap.read(folder / "b.mcap")
    for found in (before, after):
        found.messages.sort(key=lambda message: message.log_time)
    assert after == before


def test_sweeps_and_other_topics_keep_their_order(drive, mcap, decrypt, tmp_path):
    assert decrypt(drive.protected, tmp_path / "out") == 0
    assert mcap.read(tmp_path / "out") == mcap.read(drive.clear)
    assert all(not path.stat().st_mode & 0o077 for path in (tmp_path / "out", *tmp_path.rglob("*")))


def test_each_lidar_has_its_namespace(drive, mcap, protect, tmp_path):
    def classes(bag):
        return {c.topic for c in mcap.read(bag).channels if c.topic.endswith("/classes")}

    assert classes(drive.protected) == {"/front/pointsec/classes", "/rear/pointsec/classes"}
    bag = mcap.write(tmp_path / "a.mcap", [mcap.sweep(name, 1) for name in ("/a", "/b", "/c")])
    assert classes(protect(bag, tmp_path / "1", sweep_topics=["b"])) == {"/pointsec/classes"}
    two = protect(bag, tmp_path / "2", sweep_topics=["/a", "/c"])
    assert classes(two) == {"/a/pointsec/classes", "/c/pointsec/classes"}


def test_purify_copies_all_else(drive, mcap, run, tmp_path):
    source = mcap.write(
        tmp_path / "in.mcap",
        [drive.messages[0], mcap.sweep("/points", mcap.start)._replace(publish_time=5, sequence=6)],
        [mcap.Channel("/empty", ("Pose", "jsonschema", b"{}"), "json", (("a", "b"),))],
        [(1, 2, "calibration", "text/plain", b"f=1")],
        [("run", {"driver": "A"})],
    )
    assert run("purify", source, tmp_path / "out") == 0
    before, after = mcap.read(source), mcap.read(tmp_path / "out")
    assert len(after.messages[1].data) == len(before.messages[1].data)
    after.messages[1] = after.messages[1]._replace(data=before.messages[1].data)
    assert after == before


def rosbag2_contents(path):
    with rosbag2.Reader(path) as bag:
        topics = {(c.topic, c.msgtype, c.msgdef, c.digest, repr(c.ext)) for c in bag.connections}
        return topics, [(c.topic, time, bytes(data)) for c, time, data in bag.messages()]


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_bag_folder_with_all_that_lies_in_it(storage, mcap, protect, decrypt, tmp_path):
    bag, plugin = tmp_path / "drive", rosbag2.StoragePlugin[storage]
    offered = rosbag2.metadata.parse_qos(dict(mcap.latched("").metadata)["offered_qos_profiles"])
    with rosbag2.Writer(bag, version=9, storage_plugin=plugin) as writer:
        writer.set_custom_data("date", "2024-13-45")
        writer.add_connection("/empty", STRING, typestore=all_types())
        notes = writer.add_connection(
            "/notes", STRING, typestore=all_types(), offered_qos_profiles=offered
        )
        writer.write(notes, 7, b"\0\1\0\0\2\0\0\0a\0")
    beside = {"big.dat": bytes(range(256)) * 9000, "deep/er/.empty": b"", "scan.bin": bytes(16)}
    beside["inner/inner.mcap"] = mcap.write(tmp_path / "x.mcap", []).read_bytes()
    for name, content in beside.items():
        (bag / name).parent.mkdir(parents=True, exist_ok=True)
        (bag / name).write_bytes(content)
    assert decrypt(protect(bag, tmp_path / "p"), tmp_path / "out") == 0
    assert rosbag2_contents(tmp_path / "out") == rosbag2_contents(bag)
    assert files_of(tmp_path / "out").items() > beside.items()

    # As Humble's parser takes them: a string of profiles, whose policies are numbers.
    described = yaml.safe_load((tmp_path / "out/metadata.yaml").read_text())
    (described,) = described.values()
    assert (described["version"], described["custom_data"]) == (8, {"date": "2024-13-45"})
    topics = [entry["topic_metadata"] for entry in described["topics_with_message_count"]]
    offers = {topic["name"]: yaml.safe_load(topic["offered_qos_profiles"]) for topic in topics}
    assert (offers["/empty"], offers["/notes"][0]["durability"]) == ([], 1)

    assert decrypt(tmp_path / "p", tmp_path / "bare.mcap") == 0
    assert {a[2]: a[4] for a in mcap.read(tmp_path / "bare.mcap").attachments} == beside
    assert decrypt(tmp_path / "p", tmp_path / "what? #1.db3") == 1  # which has no place for files
    with closing(sqlite3.connect(tmp_path / "what? #1.db3")) as database:
        assert database.execute("SELECT timestamp FROM messages").fetchall() == [(7,)]


def test_a_partial_qos_entry_is_completed(mcap, protect, decrypt, tmp_path):
    channel = mcap.Channel("/a", metadata=(("offered_qos_profiles", "- {durability: 1}"),))
    bag = mcap.write(tmp_path / "a.mcap", [mcap.Message(channel, 1, b"")])
    assert decrypt(protect(bag, tmp_path / "p"), tmp_path / "out") == 0
    with rosbag2.Reader(tmp_path / "out") as restored:
        (profile,) = restored.connections[0].ext.offered_qos_profiles
    assert profile.durability.name == "TRANSIENT_LOCAL"


@pytest.fixture(scope="module")
def ros1(mcap, protect, tmp_path_factory):
    folder, times = tmp_path_factory.mktemp("ros1"), count(1)
    header = NOETIC.types["std_msgs/msg/Header"](
        77, NOETIC.types["builtin_interfaces/msg/Time"](1, 2), "f"
    )
    ranged = NOETIC.serialize_ros1(NOETIC.types[RANGE](header, 1, 0.5, 0.25, 4, 2.5), RANGE)
    cloud = b"\x09\0\0\0" + all_types().cdr_to_ros1(mcap.sweep("", 1).data, POINT_CLOUD)[4:]
    odd = {"msgdef": "float64 x\nfloat64 colour", "md5sum": "a" * 32}
    with rosbag1.Writer(folder / "a.bag") as writer:
        for topic, kind, data, options in (
            ("/points", POINT_CLOUD, cloud, {}),
            ("/range", RANGE, ranged, {"callerid": "/left", "latching": 1}),
            ("/range", RANGE, ranged, {"callerid": "/right", "latching": 1}),
            ("/odd", "geometry_msgs/msg/Point", bytes(16), odd),
        ):
            connection = writer.add_connection(topic, kind, typestore=NOETIC, **options)
            writer.write(connection, next(times), data)
        writer.add_connection("/empty", STRING, typestore=NOETIC)
    return folder / "a.bag", protect(folder / "a.bag", folder / "p")


def rosbag1_contents(path):
    with rosbag1.Reader(path) as bag:
        connections = {(c.topic, c.msgtype, c.msgdef, c.digest, c.ext) for c in bag.connections}
        return connections, [
            (c.topic, c.ext, time, bytes(data)) for c, time, data in bag.messages()
        ]


def test_ros1_comes_back_as_ros1(ros1, mcap, decrypt, run, tmp_path):
    assert "/pointsec/classes" in {channel.topic for channel in mcap.read(ros1[1]).channels}
    assert decrypt(ros1[1], tmp_path / "out.bag") == 0
    connections, messages = rosbag1_contents(ros1[0])
    assert rosbag1_contents(tmp_path / "out.bag") == (connections, messages)
    assert run("purify", ros1[0], tmp_path / "pure.bag") == 0
    purified, (cloud, *rest) = rosbag1_contents(tmp_path / "pure.bag")
    assert (purified, rest, cloud[3][:60]) == (connections, messages[1:], messages[0][3][:60])


def test_ros1_comes_back_in_the_layouts_of_ros2(ros1, decrypt, mcap, tmp_path):
    assert decrypt(ros1[1], tmp_path / "out") == 0
    with AnyReader([tmp_path / "out"]) as bag:
        found = {c.topic: (c, bytes(data)) for c, _, data in bag.messages()}
        assert "/empty" in bag.topics
    assert found["/points"][1] == mcap.sweep("", 1).data
    connection, data = found["/range"]
    assert get_typestore(Stores.ROS2_JAZZY).deserialize_cdr(data, RANGE).range == 2.5
    assert connection.ext.offered_qos_profiles[0].durability.name == "TRANSIENT_LOCAL"
    assert found["/odd"][0].msgtype == "geometry_msgs_ros1/msg/Point"


PCD = "VERSION .7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\n"
PCD += "VIEWPOINT 10 5 2 0.9238795 0 0 0.3826834\nPOINTS 2\nDATA ascii\n1 2 3\n4 5 6\n"


def test_a_folder_of_clouds_and_one_cut_file(protect, decrypt, sweeps, tmp_path, caplog):
    (folder := tmp_path / "in/rear").mkdir(parents=True)
    np.c_[sweeps[0].xyz, np.zeros(len(sweeps[0].xyz), "f4")][::9].tofile(folder / "2.bin")
    for name, text in {"1.pcd": PCD, "2.pcd": PCD[:-9], "poses.txt": "1 0 0 0"}.items():
        (folder.parent / name).write_text(text)
    with pytest.raises(IncompleteError):
        protect(folder.parent, tmp_path / "p")
    assert "2.pcd" in caplog.text
    assert decrypt(tmp_path / "p", tmp_path / "files", "--as-recorded") == 0
    assert files_of(tmp_path / "files") == files_of(folder.parent)
    assert decrypt(tmp_path / "p", tmp_path / "bag") == 0
    assert len(list(read_clouds(tmp_path / "bag"))) == 2


def test_a_file_that_is_smaller_than_its_cloud(protect, decrypt, sweeps, tmp_path, monkeypatch):
    np.savez_compressed(source := tmp_path / "a.npz", xyz=np.int16(sweeps[0].xyz * 100), scale=0.01)
    protected = protect(source, tmp_path / "p.mcap")
    assert protected.stat().st_size < source.stat().st_size + 100_000  # which its objects take
    assert decrypt(protected, tmp_path / "bag") == 0
    assert next(read_clouds(tmp_path / "bag")).to_wire() == next(read_clouds(source)).to_wire()
    monkeypatch.setattr("pointsec_ros.seal.originals.READABLE", ())  # as if it lacked an extra
    assert decrypt(protected, tmp_path / "file") == 0
    assert (tmp_path / "file/a.npz").read_bytes() == source.read_bytes()


def test_ros2_has_no_place_in_a_ros1_bag(drive, decrypt, tmp_path, capsys):
    assert decrypt(drive.protected, tmp_path / "out.bag") == 1
    assert "is not of ROS 1" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_viewpoint_survives(protect, decrypt, run, tmp_path):
    (source := tmp_path / "a.pcd").write_text(PCD)
    assert decrypt(protect(source, tmp_path / "p"), tmp_path / "back.pcd") == 0
    assert (tmp_path / "back.pcd").read_text() == PCD
    assert run("purify", source, tmp_path / "pure.pcd") == 0
    assert b"VIEWPOINT 10 5 2 0.9238795 0 0 0.3826834" in (tmp_path / "pure.pcd").read_bytes()


@pytest.mark.parametrize("options", [[], ["--purified"]])
def test_objects_only_gives_the_other_topics_back(options, drive, mcap, protect, decrypt, tmp_path):
    bag = mcap.write(tmp_path / "a.mcap", drive.messages[:6])
    assert decrypt(protect(bag, tmp_path / "p", objects_only=True), tmp_path / "out", *options) == 0
    *others, objects = mcap.read(tmp_path / "out").messages
    assert (others, objects.channel.topic) == (drive.messages[:5], "/pointsec/objects")


def test_the_mount_comes_from_tf_static(mcap, run, keys, sweeps, tmp_path, capsys):
    """Of a sensor that hangs upside down, in a bag that logs the transform after the sweep."""
    types = all_types().types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "base_link")
    pose = (
        types["geometry_msgs/msg/Vector3"](0, 0, 2),
        types["geometry_msgs/msg/Quaternion"](1, 0, 0, 0),
    )
    mount = types["geometry_msgs/msg/TransformStamped"](
        header, "lidar", types["geometry_msgs/msg/Transform"](*pose)
    )
    kind = "tf2_msgs/msg/TFMessage"
    static = mcap.Channel("/tf_static", (kind, "ros2msg", b""))
    transform = mcap.Message(
        static, 2, bytes(all_types().serialize_cdr(types[kind]([mount]), kind))
    )
    sweep = mcap.sweep("/points", 1, sweeps[0].xyz * np.float32([1, -1, -1]))
    bag = mcap.write(tmp_path / "a.mcap", [sweep, transform])
    assert run("protect", bag, tmp_path / "p", "--keys", keys / "vehicle") == 0
    assert run("classify", tmp_path / "p") == 0
    assert " vehicle" in capsys.readouterr().out


def test_a_protected_bag_is_refused(drive, run, keys, tmp_path, capsys):
    assert run("protect", drive.protected, tmp_path / "out", "--keys", keys / "vehicle") == 1
    assert "pointsec share" in capsys.readouterr().err


def test_clear_points_beside_protected_ones_are_sealed(drive, mcap, protect, decrypt, tmp_path):
    messages = [
        *mcap.read(drive.protected).messages[:9],
        mcap.sweep("/pointsec/restored", 2 * 10**18),
    ]
    protected = protect(mcap.write(tmp_path / "a.mcap", messages), tmp_path / "p")
    assert "/pointsec/classes" in {channel.topic for channel in mcap.read(protected).channels}
    assert decrypt(protected, tmp_path / "out") == 0
    assert mcap.read(tmp_path / "out").messages == messages


@pytest.mark.parametrize("sizes", [[2_000_000] + [9] * 600, [324] * 5000, [5] * 5000], ids=len)
def test_other_topics_cost_about_their_size(sizes, mcap, protect, tmp_path):
    rng, channel = np.random.default_rng(0), mcap.Channel("/a")
    messages = [mcap.Message(channel, n * 10**9, rng.bytes(size)) for n, size in enumerate(sizes)]
    clear = mcap.write(tmp_path / "a.mcap", messages)
    assert protect(clear, tmp_path / "p.mcap").stat().st_size < 1.1 * clear.stat().st_size


@pytest.mark.parametrize("counts", [[60_000] + [2000] * 12, [8000] * 6, [5] * 900], ids=len)
def test_clouds_of_noise_cost_about_their_size(counts, mcap, protect, tmp_path):
    rng = np.random.default_rng(0)
    noise = (np.frombuffer(rng.bytes(12 * n), "f4").reshape(n, 3) for n in counts)
    clear = mcap.write(tmp_path / "a.mcap", [mcap.sweep("/a", *pair) for pair in enumerate(noise)])
    protected = protect(clear, tmp_path / "p.mcap", disclose="none")
    assert protected.stat().st_size < 1.1 * clear.stat().st_size


def test_real_bags(shared_data, protect, decrypt, tmp_path):
    def messages(path):
        with AnyReader([path], default_typestore=all_types()) as bag:
            return sorted((c.topic, time, bytes(data)) for c, time, data in bag.messages())

    for name in (
        "sick_empty.bag",
        "ouster_packets_only.bag",
        "no_cloud_split_db3",
        "no_cloud_mcap_zstd",
    ):
        source = shared_data / "recordings/bags" / name
        copy = (shutil.copytree if source.is_dir() else shutil.copy)(source, tmp_path / name)
        assert decrypt(protect(source, tmp_path / f"{name}.p"), tmp_path / f"out_{name}") == 0
        assert messages(tmp_path / f"out_{name}") == messages(copy)
