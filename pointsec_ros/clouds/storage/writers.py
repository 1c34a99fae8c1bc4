"""Write one file of a bag, in each of the three formats."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from pointsec_ros.clouds import qos
from pointsec_ros.clouds.records import ROS1, Attachment, Metadata, Record, Topic
from pointsec_ros.clouds.storage.common import as_bytes
from pointsec_ros.clouds.storage.mcap_file import HASH_KEY, QOS_KEY
from pointsec_ros.clouds.storage.metadata import VERSION, embedded
from pointsec_ros.errors import CloudError

_SQLITE_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
CREATE TABLE metadata(
  id INTEGER PRIMARY KEY, metadata_version INTEGER NOT NULL, metadata TEXT NOT NULL);
CREATE TABLE topics(
  id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
  serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL,
  type_description_hash TEXT NOT NULL);
CREATE TABLE message_definitions(
  id INTEGER PRIMARY KEY, topic_type TEXT NOT NULL, encoding TEXT NOT NULL,
  encoded_message_definition TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE messages(
  id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
  data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
"""


class NoPlaceError(CloudError):
    """The output's format has no place for this item. The output itself is unharmed."""


def _require_utf8(what: str, *texts: str) -> None:
    """Before any of a record is written."""
    try:
        "".join((what, *texts)).encode()
    except UnicodeError:
        raise NoPlaceError(f"a name or text of {what!r} is not UTF-8") from None


def _texts_of(topic: Topic) -> tuple[str, ...]:
    pairs = (text for pair in topic.metadata for text in pair)
    labels = topic.type, topic.encoding, topic.schema_encoding
    return topic.name, *labels, topic.type_hash, topic.qos, *pairs


class FileWriter(Protocol):
    times: range  # in nanoseconds, that the format can hold

    def add_topic(self, topic: Topic) -> Any:
        """Gives what `add_message` knows it by."""

    def add_message(self, channel: Any, record: Record) -> None: ...

    def add_extra(self, extra: Attachment | Metadata) -> None:
        kind = type(extra).__name__.lower()
        raise NoPlaceError(f"only MCAP has a place for the {kind} {extra.name!r}")

    def describe(self, description: str, ros_distro: str) -> None:
        """Keeps a copy of rosbag2's description."""


class McapWriter(FileWriter):
    times = range(1 << 64)

    def __init__(self, writer: Any, profile: str) -> None:
        self._writer, self._profile = writer, profile
        self._schemas: dict[tuple[str, str, bytes], int] = {("", "", b""): 0}

    def add_topic(self, topic: Topic) -> int:
        _require_utf8(*_texts_of(topic))
        schema = topic.type, topic.schema_encoding, as_bytes(topic.definition)
        if schema not in self._schemas:
            self._schemas[schema] = self._writer.register_schema(*schema)
        own = {QOS_KEY: qos.portable(topic.qos) or topic.qos, HASH_KEY: topic.type_hash}
        metadata = dict(topic.metadata) | {key: text for key, text in own.items() if text}
        return self._writer.register_channel(
            topic.name, topic.encoding, self._schemas[schema], metadata
        )

    def add_message(self, channel: int, record: Record) -> None:
        published = record.time_ns if record.publish_ns is None else record.publish_ns
        self._writer.add_message(channel, record.time_ns, record.wire, published, record.sequence)

    def add_extra(self, extra: Attachment | Metadata) -> None:
        if isinstance(extra, Metadata):
            _require_utf8(extra.name, *extra.entries, *extra.entries.values())
            self._writer.add_metadata(extra.name, dict(extra.entries))
        else:
            _require_utf8(extra.name, extra.media_type)
            times = extra.create_ns, extra.log_ns
            self._writer.add_attachment(*times, extra.name, extra.media_type, bytes(extra.data))

    def describe(self, description: str, ros_distro: str) -> None:
        if self._profile == "ros2":
            self.add_extra(embedded(description))


@contextmanager
def write_mcap(path: Path, profile: str, checksums: bool) -> Iterator[FileWriter]:
    from mcap.writer import CompressionType, Writer

    with path.open("xb") as file:
        writer = Writer(file, compression=CompressionType.NONE, enable_crcs=checksums)
        writer.start(profile)
        yield McapWriter(writer, profile)
        writer.finish()


class SqliteWriter(FileWriter):
    times = range(-1 << 63, 1 << 63)

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._types: set[str] = set()

    def _insert(self, table: str, *values: object) -> int | None:
        marks = ", ?" * len(values)
        return self._database.execute(f"INSERT INTO {table} VALUES (NULL{marks})", values).lastrowid

    def add_topic(self, topic: Topic) -> int | None:
        _require_utf8(*_texts_of(topic), topic.definition)
        if topic.definition and topic.type not in self._types:
            self._types.add(topic.type)
            schema = topic.type, topic.schema_encoding, topic.definition, topic.type_hash
            self._insert("message_definitions", *schema)
        offered = qos.portable(topic.qos) or ""
        return self._insert(
            "topics", topic.name, topic.type, topic.encoding, offered, topic.type_hash
        )

    def add_message(self, channel: int, record: Record) -> None:
        self._insert("messages", channel, record.time_ns, record.wire)

    def describe(self, description: str, ros_distro: str) -> None:
        self._database.execute("INSERT INTO schema VALUES (4, ?)", [ros_distro])
        self._insert("metadata", VERSION, description)


@contextmanager
def write_sqlite(path: Path) -> Iterator[FileWriter]:
    with closing(sqlite3.connect(path)) as database:
        database.executescript(_SQLITE_SCHEMA)
        yield SqliteWriter(database)
        database.commit()


class Ros1Writer(FileWriter):
    times = range((1 << 32) * 10**9)

    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self._connections: dict[tuple[Any, ...], Any] = {}

    def add_topic(self, topic: Topic) -> Any:
        if topic.encoding != ROS1 or topic.ros2_type.count("/") != 2:
            raise NoPlaceError(f"{topic.name} is not of ROS 1: name a folder, or a .mcap file")
        _require_utf8(*_texts_of(topic))
        facts = dict(topic.metadata)
        options = {
            "msgdef": as_bytes(topic.definition).decode(errors="replace"),
            "md5sum": facts.get("md5sum") or "*",
            "callerid": facts.get("callerid"),
            "latching": facts.get("latching"),
        }
        key = topic.name, topic.ros2_type, *options.values()
        if key not in self._connections:
            self._connections[key] = self._writer.add_connection(*key[:2], **options)
        return self._connections[key]

    def add_message(self, channel: Any, record: Record) -> None:
        self._writer.write(channel, record.time_ns, record.wire)

    def describe(self, description: str, ros_distro: str) -> None:
        """ROS 1 has none."""


@contextmanager
def write_ros1(path: Path) -> Iterator[FileWriter]:
    from rosbags.rosbag1 import Writer

    with Writer(path) as writer:
        yield Ros1Writer(writer)
