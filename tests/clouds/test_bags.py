import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
import yaml
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from pointsec_ros import PointSecError, read_clouds
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD, TYPES, Header
from pointsec_ros.clouds.sources import open_recording, recordings_in

ROS1 = get_typestore(Stores.ROS1_NOETIC)
RNG = np.random.default_rng(0)
CLOUDS = [Cloud.from_xyz(Header(n, "lidar"), RNG.random((700, 3), np.float32)) for n in range(1, 9)]
WIRES = [bytes(cloud.to_wire()) for cloud in CLOUDS]


def ros1_bag(folder, compression=None):
    writer = rosbag1.Writer(path := folder / "a.bag")
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    writer.chunk_threshold = 20_000
    with writer:
        connection = writer.add_connection("/points", POINT_CLOUD, typestore=ROS1)
        for time, wire in enumerate(WIRES, 1):
            writer.write(connection, time, TYPES.cdr_to_ros1(wire, POINT_CLOUD))
    return path


def ros2_bag(folder, storage="SQLITE3", mode=None, wires=WIRES):
    writer = rosbag2.Writer(
        path := folder / "a b", version=9, storage_plugin=rosbag2.StoragePlugin[storage]
    )
    if mode:
        writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/points", POINT_CLOUD, typestore=TYPES)
        for time, wire in enumerate(wires, 1):
            writer.write(connection, time, wire)
    return path


def mcap(folder, profile="ros2", compression="NONE", **options):
    with (path := folder / "a.mcap").open("wb") as file:
        writer = McapWriter(file, 20_000, CompressionType[compression], **options)
        writer.start(profile)
        if profile == "ros1":
            described = (
                "sensor_msgs/PointCloud2",
                "ros1msg",
                ROS1.generate_msgdef(POINT_CLOUD)[0].encode(),
            )
        else:
            described = POINT_CLOUD, "", b""
        channel = writer.register_channel(
            "/points", "ros1" if profile == "ros1" else "cdr", writer.register_schema(*described)
        )
        for time, wire in enumerate(WIRES, 1):
            data = bytes(TYPES.cdr_to_ros1(wire, POINT_CLOUD)) if profile == "ros1" else wire
            writer.add_message(channel, time, data, time)
        writer.finish()
    return path


def storage_file(folder):
    return next(path for path in folder.iterdir() if path.name != "metadata.yaml")


def wires_of(path):
    return [bytes(cloud.to_wire()) for cloud in read_clouds(path)]


FILES = {
    "ros1": ros1_bag,
    "ros1 bz2": lambda folder: ros1_bag(folder, "BZ2"),
    "ros1 lz4": lambda folder: ros1_bag(folder, "LZ4"),
    "mcap": mcap,
    "mcap zstd": lambda folder: mcap(folder, compression="ZSTD"),
    "mcap lz4, ros1": lambda folder: mcap(folder, "ros1", "LZ4"),
    "mcap unchunked": lambda folder: mcap(folder, use_chunking=False),
    "mcap, no summary": lambda folder: mcap(folder, use_statistics=False, repeat_channels=False),
    "db3": lambda folder: storage_file(ros2_bag(folder)),
}


@pytest.mark.parametrize("kind", FILES)
def test_each_file_under_any_name(kind, tmp_path, caplog):
    path = FILES[kind](tmp_path)
    assert wires_of(path.rename(tmp_path / f"my drive #1? 100%{path.suffix.upper()}")) == WIRES
    assert not caplog.records


@pytest.mark.parametrize("mode", [None, "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_folder_its_file_and_no_metadata(storage, mode, tmp_path):
    folder = ros2_bag(tmp_path, storage, mode)
    assert wires_of(folder) == wires_of(storage_file(folder)) == WIRES
    (folder / "metadata.yaml").write_text("rosbag2_bagfile_inf")
    assert wires_of(folder) == WIRES
    (folder / "metadata.yaml").unlink()
    assert wires_of(folder) == WIRES
    assert recordings_in(folder) == {}


@pytest.mark.parametrize("version", range(1, 11))
def test_every_metadata_version_and_the_oldest_schema(version, tmp_path):
    folder = ros2_bag(tmp_path)
    with closing(sqlite3.connect(storage_file(folder))) as database:
        database.executescript(
            "DROP TABLE schema; DROP TABLE message_definitions;"
            "ALTER TABLE topics DROP COLUMN type_description_hash;"
            "ALTER TABLE topics DROP COLUMN offered_qos_profiles"
        )
    name = f"{folder.name}/" * (version < 4) + storage_file(folder).name
    topic = {"topic_metadata": {"name": "/points", "type": POINT_CLOUD}}
    facts = {
        "version": version,
        "relative_file_paths": [name],
        "topics_with_message_count": [topic],
    }
    (folder / "metadata.yaml").write_text(yaml.dump({"rosbag2_bagfile_information": facts}))
    assert wires_of(folder) == WIRES
    storage_file(folder).unlink()
    with pytest.raises(PointSecError, match="lacks the file"):
        wires_of(folder)


def test_a_split_bag_in_order_with_a_twin_and_an_empty_last_file(tmp_path, caplog):
    (bag := tmp_path / "drive").mkdir()
    for number, wires in ((9, WIRES[:3]), (10, WIRES[3:])):
        storage_file(ros2_bag(tmp_path / str(number), wires=wires)).rename(
            bag / f"drive_{number}.db3"
        )
    (bag / "drive_10.db3.zstd").write_bytes(
        zstandard.compress((bag / "drive_10.db3").read_bytes())[:99]
    )
    (bag / "drive_11.db3").touch()
    assert wires_of(bag) == WIRES
    assert "drive_11.db3 is empty" in caplog.text
    assert recordings_in(tmp_path)["drive"] == bag


@pytest.mark.parametrize("kind", FILES)
def test_every_whole_message_before_a_cut_is_recovered(kind, tmp_path, caplog):
    content = (path := FILES[kind](tmp_path)).read_bytes()
    tails = [content.find(cloud.data[-40:].tobytes()) for cloud in CLOUDS]
    for size in range(len(content) // 2, len(content), 2777):
        path.write_bytes(content[:size])
        caplog.clear()
        found = wires_of(path)
        assert found == WIRES[: len(found)] != []
        assert f"cut short, as by a killed recorder: reading its {len(found)} whole" in caplog.text
        assert path.read_bytes() == content[:size]
        if kind in ("ros1", "mcap", "mcap unchunked"):
            assert len(found) == sum(tail + 41 <= size for tail in tails)
        assert len(found) >= len(WIRES) * size // len(content) - 3


def test_a_ros1_recorder_killed_in_a_chunk(tmp_path):
    """As rosbag leaves it: no index, and zeros for the sizes of the chunk being written."""
    content = bytearray(ros1_bag(tmp_path).read_bytes())
    index, size = content.index(b"index_pos=") + 10, content.rindex(b"size=") + 5
    content[index : index + 8], content[size : size + 8] = bytes(8), bytes(8)
    path = tmp_path / "b.bag.active"
    path.write_bytes(content[: content.index(CLOUDS[-1].data[:40].tobytes())])
    assert wires_of(path) == WIRES[:-1]


def test_an_mcap_that_ends_in_zeros(tmp_path):
    content = (path := mcap(tmp_path)).read_bytes()
    path.write_bytes(content[: content.index(CLOUDS[-1].data[:40].tobytes())] + bytes(50_000))
    assert wires_of(path) == WIRES[:7]


def test_messages_left_in_a_write_ahead_log(tmp_path, caplog):
    folder = ros2_bag(tmp_path, wires=WIRES[:2])
    with closing(sqlite3.connect(storage_file(folder), isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 3, ?)", WIRES[2:3]
        )
        killed = shutil.copytree(folder, tmp_path / "killed")
    before = {path: path.read_bytes() for path in killed.iterdir()}
    assert wires_of(killed) == WIRES[:3]
    assert "cut short" in caplog.text
    assert {path: path.read_bytes() for path in killed.iterdir()} == before


def wires_despite_damage(path):
    found = []
    with pytest.raises(PointSecError, match="damaged"):
        found.extend(bytes(cloud.to_wire()) for cloud in read_clouds(path))
    return found


def test_a_chunk_that_fails_its_checksum_is_an_error_after_the_rest(tmp_path):
    content = (path := mcap(tmp_path)).read_bytes()
    path.write_bytes(content.replace(CLOUDS[4].data[:40].tobytes(), bytes(40)))
    assert wires_despite_damage(path) == WIRES[:3] + WIRES[6:]


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize("kind", FILES)
def test_zeros_early_in_a_file_cost_only_what_they_cover(kind, is_finished, tmp_path):
    content = bytearray((path := FILES[kind](tmp_path)).read_bytes())
    start = len(content) * (6 if kind == "db3" else 4) // 13  # SQLite begins with its tables
    content[start : start + 9000] = bytes(9000)
    path.write_bytes(content if is_finished else content[:-200])
    found = wires_despite_damage(path)
    assert WIRES[6] in found
    assert len(set(found) & set(WIRES)) >= 2


def test_zeros_over_the_channels_leave_their_messages_to_be_sealed(tmp_path):
    content = (path := mcap(tmp_path, compression="ZSTD")).read_bytes()
    path.write_bytes(bytes(500) + content[500:-200])
    losses = []
    with open_recording(path) as recording:
        found = [bytes(r.wire) for r in recording.stored(recording.names(), losses.append)]
    assert (found, len(losses)) == (WIRES[3:], 1)


def test_a_finished_bag_that_was_cut_later_is_an_error(tmp_path):
    file = storage_file(folder := ros2_bag(tmp_path, "MCAP"))
    file.write_bytes(file.read_bytes()[:30_000])
    with pytest.raises(PointSecError, match="lacks 5 of the messages"):
        wires_of(folder)


@pytest.mark.parametrize(
    "text", ["[" * 50_000, "a: 2024-13-45", "a: !!python/name:os.system", "\0\xff"], ids=len
)
def test_any_metadata_is_read_or_done_without(text, tmp_path):
    description = (folder := ros2_bag(tmp_path)) / "metadata.yaml"
    for content in (text, description.read_text() + text):
        description.write_text(content)
        assert wires_of(folder) == WIRES


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    return [make(tmp_path_factory.mktemp("bag")) for make in FILES.values()]


@given(st.integers(0, len(FILES) - 1), st.integers(-900, 5000), st.binary(min_size=1, max_size=8))
def test_any_damage_gives_clouds_or_a_clear_error(contents, kind, at, noise):
    content, damaged = bytearray(contents[kind].read_bytes()), contents[kind].with_stem("damaged")
    content[at : at + len(noise)] = noise
    damaged.write_bytes(content)
    try:
        assert len(wires_of(damaged)) <= len(WIRES)
    except PointSecError as error:
        assert "\n" not in str(error)  # noqa: PT017


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_bag_ten_times_longer_takes_the_same_memory(storage, tmp_path):
    wire, peaks = bytes(Cloud.from_xyz(Header(), np.ones((50_000, 3), "f4")).to_wire()), []
    for count in (10, 100):
        bag = ros2_bag(tmp_path / str(count), storage, wires=[wire] * count)
        tracemalloc.start()
        assert sum(1 for _ in read_clouds(bag)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
