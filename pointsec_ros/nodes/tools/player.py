"""Publish recorded messages at their own pace."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping

from rclpy.duration import Duration
from rclpy.node import Node

from pointsec_ros.clouds.records import Record, Topic
from pointsec_ros.nodes.dds.listener import TRANSFORMS, resolve
from pointsec_ros.nodes.dds.session import LATCHED, RELIABLE, message_class
from pointsec_ros.nodes.dds.waiting import wait_until

_log = logging.getLogger(__name__)


class Player:
    def __init__(self, node: Node, names: Mapping[Topic, str]) -> None:
        """`names` gives the topic on which each recorded topic goes out."""
        self._publishers = {
            topic.name: node.create_publisher(
                message_class(topic.type),
                resolve(node, name),
                LATCHED if topic.type == TRANSFORMS else RELIABLE,
            )
            for topic, name in names.items()
        }

    def wait_for_listener(self, seconds: float) -> None:
        publishers = [p for p in self._publishers.values() if p.qos_profile != LATCHED]
        if not wait_until(lambda: any(p.get_subscription_count() for p in publishers), seconds):
            _log.warning("nothing on this host listens yet: playing all the same")
        time.sleep(0.5)  # the listener learns of the match later than we do

    def play(self, records: Iterable[Record], speed: float = 1.0) -> Iterator[float]:
        """Gives the `time.perf_counter` at which each record went out."""
        due = time.monotonic()
        previous: Record | None = None
        for record in records:
            wire = bytes(record.wire)
            if previous is not None:
                step = record.time_ns - previous.time_ns
                looped = step < 0 or (step == 0 and record.topic == previous.topic)
                due += (0.1 if looped else step / 1e9) / speed
            previous = record
            due = max(due, time.monotonic() - 0.02)  # after a stall, no burst to catch up
            time.sleep(max(0, due - time.monotonic()))
            sent = time.perf_counter()
            self._publishers[record.topic.name].publish(wire)
            yield sent
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=3))
