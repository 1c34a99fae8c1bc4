"""Who publishes on a topic, as one process sees the graph."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy


class Source(NamedTuple):
    guid: str  # in hex
    kind: str
    reliable: bool


class Survey(NamedTuple):
    sources: Sequence[Source] = ()
    alternatives: Sequence[str] = ()  # other topics on which someone publishes the wanted types

    @classmethod
    def of(cls, node: Node, topic: str, kinds: Sequence[str]) -> "Survey":
        names = [name for name, own in node.get_topic_names_and_types() if set(own) & set(kinds)]
        return cls(sources_of(node, topic), list(filter(node.count_publishers, names)))

    def pack(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def unpack(cls, packed: bytes) -> "Survey":
        sources, alternatives = json.loads(packed)
        return cls([Source(*source) for source in sources], alternatives)


def sources_of(node: Node, topic: str) -> list[Source]:
    return [
        Source(
            bytes(found.endpoint_gid).hex(),
            found.topic_type,
            found.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT,
        )
        for found in node.get_publishers_info_by_topic(topic)
    ]
