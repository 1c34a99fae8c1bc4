"""Read ROS 1 and ROS 2 bags. ROS 1 messages come out in their ROS 2 form."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from mcap.reader import McapReader, make_reader
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, ConnectionExtRosbag2
from rosbags.rosbag2.metadata import dump_qos_v9
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.msg import normalize_msgtype

from pointsec_ros.clouds.messages import TYPES, Wire
from pointsec_ros.clouds.records import Record, Recording, Topic
from pointsec_ros.errors import CloudError, PointSecError

SUFFIXES = (".bag", ".mcap", ".db3")
Converter = Callable[[bytes], Wire]


@contextmanager
def open_bag(path: Path) -> Iterator[Recording]:
    with ExitStack() as stack:
        with _naming_damage(path):
            suffix = "" if path.is_dir() else path.suffix.lower()
            mcap = _ros1_mcap(stack.enter_context(path.open("rb"))) if suffix == ".mcap" else None
            if mcap:
                counts, read = _read_mcap(mcap)
            else:
                reader = rosbag1.Reader(path) if suffix == ".bag" else rosbag2.Reader(path)
                stack.enter_context(reader)
                counts, read = _read_rosbag(reader)

        def checked(names: Collection[str]) -> Iterator[Record]:
            with _naming_damage(path):
                yield from read(names)

        yield Recording(str(path), counts, checked)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except PointSecError:
        raise
    except Exception as error:  # the libraries raise whatever the damage happens to cause
        cause = " ".join(str(error).split()) or type(error).__name__
        raise CloudError(f"cannot read the bag {path}: {cause}") from error


Contents = tuple[dict[Topic, int], Callable[[Collection[str]], Iterator[Record]]]


def _read_rosbag(reader: rosbag1.Reader | rosbag2.Reader) -> Contents:
    topics = {connection.id: _topic_of(connection) for connection in reader.connections}
    counts = dict.fromkeys((topic for topic, _ in topics.values()), 0)
    for connection in reader.connections:
        counts[topics[connection.id][0]] += connection.msgcount

    def read(names: Collection[str]) -> Iterator[Record]:
        if wanted := [connection for connection in reader.connections if connection.topic in names]:
            for connection, time_ns, data in reader.messages(wanted):
                topic, convert = topics[connection.id]
                yield Record(topic, time_ns, convert(data))

    return counts, read


def _topic_of(connection: Connection) -> tuple[Topic, Converter]:
    name, kind, definition = connection.topic, connection.msgtype, connection.msgdef.data
    if not isinstance(connection.ext, ConnectionExtRosbag2):
        return _ros1_topic(name, kind, definition)
    qos = json.dumps(dump_qos_v9(connection.ext.offered_qos_profiles))
    return Topic(name, kind, definition, connection.digest, qos), lambda data: data


def _ros1_topic(name: str, kind: str, definition: str) -> tuple[Topic, Converter]:
    types, header = get_typestore(Stores.EMPTY), "std_msgs/msg/Header"
    shared = {key: TYPES.fielddefs[key] for key in TYPES.fielddefs if key.startswith("builtin_")}
    types.register(
        shared | get_types_from_msg(definition, kind) | {header: TYPES.fielddefs[header]}
    )
    described = types.generate_msgdef(kind, ros_version=2)[0], types.hash_rihs01(kind)
    return Topic(name, kind, *described), lambda data: types.ros1_to_cdr(data, kind)


def _ros1_mcap(file: IO[bytes]) -> McapReader | None:
    """rosbags reads only the ROS 2 profile."""
    reader = make_reader(file)
    return reader if reader.get_header().profile == "ros1" else None


def _read_mcap(reader: McapReader) -> Contents:
    summary = reader.get_summary()
    if not summary or not summary.statistics:
        raise CloudError("the MCAP file has no summary: repair it with 'mcap recover'")
    topics, counts = {}, dict[Topic, int]()
    for number, channel in summary.channels.items():
        schema = summary.schemas[channel.schema_id]
        topics[number] = _ros1_topic(
            channel.topic, normalize_msgtype(schema.name), schema.data.decode()
        )
        count = summary.statistics.channel_message_counts.get(number, 0)
        counts[topics[number][0]] = counts.get(topics[number][0], 0) + count

    def read(names: Collection[str]) -> Iterator[Record]:
        for _, channel, message in reader.iter_messages(list(names)):
            topic, convert = topics[channel.id]
            yield Record(topic, message.log_time, convert(message.data))

    return counts, read
