"""A recording as a stream of ROS 2 messages, whatever it was stored as."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD, TYPES, Wire
from pointsec_ros.errors import CloudError


@dataclass(frozen=True)
class Topic:
    """All that a bag needs to hold the topic again."""

    name: str
    type: str
    definition: str = ""  # this and the hash are left out for a type that Jazzy or PointSec has
    type_hash: str = ""
    qos: str = ""  # the offered profiles, as rosbag2 stores them


POINTS = Topic("/points", POINT_CLOUD)  # for clouds that come without a topic


@dataclass(frozen=True)
class Record:
    topic: Topic
    time_ns: int
    wire: Wire

    @classmethod
    def of(cls, cloud: Cloud) -> "Record":
        return cls(POINTS, cloud.header.stamp_ns, cloud.to_wire())


@dataclass(frozen=True)
class Recording:
    name: str
    counts: dict[Topic, int]
    read: Callable[[Collection[str]], Iterator[Record]]  # the records of the topics so named

    def names(self, kind: str | None = None) -> list[str]:
        return sorted({topic.name for topic in self.counts if kind in (None, topic.type)})

    def count(self, names: Collection[str]) -> int:
        return sum(count for topic, count in self.counts.items() if topic.name in names)

    def cloud_topic(self, wanted: str | None) -> str:
        """The topic asked for, or else the only one that holds clouds."""
        clouds = self.names(POINT_CLOUD)
        found = [name for name in clouds if wanted is None or name.strip("/") == wanted.strip("/")]
        if len(found) == 1:
            return found[0]
        if clouds:
            problem = f"no cloud topic {wanted}" if wanted else "several cloud topics"
            raise CloudError(f"{self.name} has {problem}: choose a topic from {', '.join(clouds)}")
        have = ", ".join(sorted({f"{topic.name} ({topic.type})" for topic in self.counts}))
        raw = any(word in t.type for t in self.counts for word in ("Packet", "VelodyneScan"))
        hint = "; it holds raw packets, which the sensor's driver must decode first" if raw else ""
        raise CloudError(
            f"{self.name} has no PointCloud2 topic{hint}. Its topics: {have or 'none'}"
        )


@cache
def describe_type(kind: str) -> tuple[str, str]:
    """The definition and hash of a type that Jazzy or PointSec has."""
    return TYPES.generate_msgdef(kind, ros_version=2)[0], TYPES.hash_rihs01(kind)
