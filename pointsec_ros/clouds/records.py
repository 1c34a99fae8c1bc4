"""A recording as a stream of messages and all that lies beside them, whatever it was stored as."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Any

from pointsec_ros.clouds import qos, ros1
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.cloud_types import decode_cloud, is_cloud_type
from pointsec_ros.clouds.messages import POINT_CLOUD, Wire, store_of
from pointsec_ros.errors import CloudError

CDR, ROS1 = "cdr", "ros1"
Pairs = tuple[tuple[str, str], ...]
Lose = Callable[[str], None]  # is told of each thing that cannot be read


class DamageError(CloudError):
    """Raised after the last good message of a recording of which some part could not be read."""

    def __init__(self, first: str, count: int = 1) -> None:
        super().__init__(first + f" (and {count - 1} more like it)" * (count > 1))


@dataclass(frozen=True)
class Topic:
    """All that a bag needs to hold the topic again."""

    name: str
    type: str
    definition: str = ""  # this and the hash are left out for a type that Jazzy or PointSec has
    type_hash: str = ""
    qos: str = ""  # the offered profiles, as rosbag2 stores them
    encoding: str = CDR
    schema_encoding: str = "ros2msg"
    metadata: Pairs = ()  # the rest of an MCAP channel's, or of a ROS 1 connection's

    def as_json(self) -> dict[str, Any]:
        values = ((entry, getattr(self, entry.name)) for entry in fields(self))
        return {entry.name: value for entry, value in values if value != entry.default}

    @classmethod
    def from_json(cls, described: dict[str, Any]) -> "Topic":
        texts = dict(described)
        pairs = tuple((key, text) for key, text in texts.pop("metadata", ()))
        check_texts(*texts.values(), *(text for pair in pairs for text in pair))
        texts.get("definition", "").encode(errors="surrogateescape")  # or it stands for no bytes
        return cls(**texts, metadata=pairs)

    @cached_property
    def ros2_type(self) -> str:
        """ROS 1 leaves the `msg` out of a type's name."""
        short = self.encoding in (CDR, ROS1) and self.type.count("/") == 1
        return self.type.replace("/", "/msg/") if short else self.type

    @property
    def holds_clouds(self) -> bool:
        return self.encoding in (CDR, ROS1) and is_cloud_type(self.ros2_type)

    @cached_property
    def is_latched(self) -> bool:
        return ("latching", "1") in self.metadata or qos.is_transient_local(self.qos)

    @cached_property
    def in_ros2(self) -> "Topic":
        """The topic itself, unless it is of ROS 1 and its definition can be read."""
        if self.encoding != ROS1 or not (kind := ros1.ros2_type(self.ros2_type, self.definition)):
            return self
        offered = qos.LATCHED if self.is_latched else ""
        return Topic(self.name, kind.name, kind.definition, kind.hash, offered)


POINTS = Topic("/points", POINT_CLOUD)  # for clouds that come without a topic


@dataclass(frozen=True)
class SourceFile:
    """The file that a cloud was read from."""

    name: str  # relative to the recording's folder
    content: Callable[[], bytes]


@dataclass(frozen=True)
class Record:
    topic: Topic
    time_ns: int  # when it was logged
    wire: Wire
    publish_ns: int | None = None  # where that is another time
    sequence: int = 0
    notes: Mapping[str, str] | None = None  # a cloud's `file_notes`
    file: SourceFile | None = None

    @classmethod
    def of(cls, cloud: Cloud) -> "Record":
        return cls(POINTS, cloud.header.stamp_ns, cloud.to_wire(), notes=cloud.file_notes or None)

    def checked(self) -> "Record":
        """For one that was made from JSON. Raises TypeError."""
        check_numbers(self.time_ns, within=range(-1 << 63, 1 << 64))
        check_numbers(0 if self.publish_ns is None else self.publish_ns)
        check_numbers(self.sequence, within=range(1 << 32))
        notes = dict(self.notes or {})
        check_texts(self.file.name if self.file else "", *notes, *notes.values())
        return replace(self, notes=notes or None)

    def in_ros2(self) -> "Record":
        """A ROS 1 message that does not fit its own definition stays as it is."""
        topic = self.topic
        if topic.encoding != ROS1 or not (
            kind := ros1.ros2_type(topic.ros2_type, topic.definition)
        ):
            return self
        wire = kind.convert(self.wire)
        return self if wire is None else replace(self, topic=topic.in_ros2, wire=wire)

    def cloud(self) -> Cloud:
        record = self.in_ros2()
        if record.topic.encoding != CDR:
            raise CloudError(f"the message is cut short or is not a {self.topic.type}")
        cloud = decode_cloud(record.topic.ros2_type, record.wire)
        return replace(cloud, file_notes=self.notes) if self.notes else cloud

    def as_point_cloud(self) -> Wire:
        """A ROS 2 PointCloud2: the very bytes, if it is one."""
        same = (self.topic.encoding, self.topic.ros2_type) == (CDR, POINT_CLOUD)
        return self.wire if same else self.cloud().to_wire()


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    log_ns: int
    create_ns: int
    data: Wire


@dataclass(frozen=True)
class Metadata:
    name: str
    entries: Mapping[str, str]


@dataclass(frozen=True)
class BagFacts:
    """What rosbag2's metadata says that the messages do not."""

    custom_data: Mapping[str, str] = field(default_factory=dict)
    ros_distro: str = ""

    def updated(self, newer: "BagFacts") -> "BagFacts":
        custom_data = {**self.custom_data, **newer.custom_data}
        return BagFacts(custom_data, newer.ros_distro or self.ros_distro)


@dataclass(frozen=True)
class FilePiece:
    """Part of a file that lies beside the messages. A file's pieces come in their order."""

    name: str  # relative to the recording's folder
    size: int
    modified_ns: int
    offset: int
    data: Wire


Extra = Attachment | Metadata | BagFacts | FilePiece


@dataclass(frozen=True)
class Recording:
    name: str
    stored_counts: dict[Topic, int]
    stored: Callable[[Collection[str], Lose], Iterator[Record]]  # the topics so named, as stored
    extras: Callable[[Lose], Iterator[Extra]]  # to be read after the messages
    profile: str = "ros2"  # as MCAP names it

    @cached_property
    def counts(self) -> dict[Topic, int]:
        """Of the topics that `read` gives."""
        counts = Counter[Topic]()
        for topic, count in self.stored_counts.items():
            counts[topic.in_ros2] += count
        return counts

    def read(self, names: Collection[str]) -> Iterator[Record]:
        """The records of the topics so named, those of ROS 1 in their ROS 2 form."""
        losses: list[str] = []
        yield from map(Record.in_ros2, self.stored(names, losses.append))
        if losses:
            raise DamageError(losses[0], len(losses))

    def names(self, kind: str | None = None) -> list[str]:
        return sorted({t.name for t in self.stored_counts if kind in (None, t.ros2_type)})

    def cloud_names(self) -> list[str]:
        return sorted({topic.name for topic in self.stored_counts if topic.holds_clouds})

    def count(self, names: Collection[str]) -> int:
        return sum(count for topic, count in self.stored_counts.items() if topic.name in names)

    def cloud_topic(self, wanted: str | None) -> str:
        """The topic asked for, or else the only one that holds clouds."""
        clouds = self.cloud_names() if wanted else self.sensor_names()
        found = [name for name in clouds if wanted is None or name.strip("/") == wanted.strip("/")]
        if len(found) == 1:
            return found[0]
        if clouds:
            problem = f"no cloud topic {wanted}" if wanted else "several cloud topics"
            raise CloudError(f"{self.name} has {problem}: choose a topic from {', '.join(clouds)}")
        topics = self.stored_counts
        have = ", ".join(sorted({f"{topic.name} ({topic.type})" for topic in topics}))
        raw = any(word in topic.type for topic in topics for word in ("Packet", "VelodyneScan"))
        hint = "; it holds raw packets, which the sensor's driver must decode first" if raw else ""
        raise CloudError(
            f"{self.name} has no PointCloud2 topic{hint}. Its topics: {have or 'none'}"
        )

    def sensor_names(self) -> list[str]:
        """The cloud topics, less the compressed copies that point_cloud_transport puts below."""
        clouds, plain = self.cloud_names(), self.names(POINT_CLOUD)
        return [name for name in clouds if name in plain or name.rpartition("/")[0] not in plain]


def check_texts(*values: object) -> None:
    if not all(isinstance(value, str) for value in values):
        raise TypeError("not text")


def check_numbers(*values: object, within: range = range(1 << 64)) -> None:
    if not all(isinstance(value, int) and value in within for value in values):
        raise TypeError("not a whole number of its size")


@cache
def describe_type(kind: str) -> tuple[str, str] | None:
    """The definition and hash of a type, if Jazzy or PointSec has it."""
    store = store_of(kind)
    return (
        (store.generate_msgdef(kind, ros_version=2)[0], store.hash_rihs01(kind)) if store else None
    )
