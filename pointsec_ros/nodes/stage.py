"""What the four nodes share: take the newest message, publish the results, and report."""

import gc
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from pointsec_ros.clouds.messages import CLASSES, POINT_CLOUD, PROTECTED, TYPES, Wire
from pointsec_ros.clouds.records import Topic
from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.listener import Listener, cloud_topics, resolve
from pointsec_ros.nodes.dds.mailbox import Mailbox
from pointsec_ros.nodes.dds.segments import clear_dead_segments
from pointsec_ros.nodes.dds.session import RELIABLE, message_class, ros_node, spinning
from pointsec_ros.nodes.dds.transport import LOSS_REMEDY
from pointsec_ros.nodes.parameters import Kind, declare
from pointsec_ros.nodes.ros_log import RosLog

Result = TypeVar("Result")
Job = Callable[[], Mapping[Topic, Wire]]
_QUIET = 5.0  # seconds of silence before it is reported


class Stage(Generic[Kind]):
    def __init__(self, node: Node, kind: type[Kind]) -> None:
        self.node, self.log = node, logging.getLogger("pointsec_ros")
        self.log.addHandler(RosLog(node))
        self.log.setLevel(logging.INFO)
        self.settings = declare(node, kind)
        self.input = resolve(node, self.settings.topic)
        self._mailbox = Mailbox[Job]()
        self._received = self._published = self._failed = self._turned_away = self._lost = 0
        self._reported: dict[str, int] = {}

    def listen(self, kind: str, work: Callable[[bytes], Mapping[Topic, Wire]]) -> None:
        def receive(wire: bytes) -> None:
            self.admit(lambda: partial(work, wire))

        Listener(self.node, self.settings.topic, kind, receive, self.lose)

    def lose(self, count: int) -> None:
        self._lost += count

    def admit(self, check: Callable[[], Job]) -> None:
        """In the thread that receives, so that a refused message takes no good one's place."""
        self._received += 1
        if job := self._attempt(check):
            self._mailbox.put(job)
        else:
            self._turned_away += 1

    def serve(self, outputs: Sequence[Topic], subscribe: Callable[[], None]) -> None:
        """Until interrupted. A message that fails publishes nothing."""
        self._publishers = publishers = {
            topic: self.node.create_publisher(message_class(topic.type), topic.name[1:], RELIABLE)
            for topic in outputs
        }
        self._diagnostics = self.node.create_publisher(DiagnosticArray, "/diagnostics", RELIABLE)
        for kind in (POINT_CLOUD, PROTECTED, CLASSES):
            TYPES.get_msgdef(kind)  # compiles its serialisers
        gc.freeze()  # or each full collection would pause to look through Torch and Numba
        subscribe()
        self.log.info("ready, listening to %s", self.input)
        heard = reported = time.monotonic()
        with spinning(self.node) as thread:
            while thread.is_alive():
                if job := self._mailbox.take(0.25):
                    heard, results = time.monotonic(), self._attempt(job)
                    self._published += results is not None
                    self._failed += results is None
                    for topic, result in (results or {}).items():
                        publishers[topic].publish(bytes(result))
                if time.monotonic() - reported >= 1:
                    reported = time.monotonic()
                    self._report(silent=reported - heard > _QUIET)
        raise PointSecError("the ROS executor has stopped")

    def is_heard(self, topic: Topic) -> bool:
        return bool(self._publishers[topic].get_subscription_count())

    def _attempt(self, action: Callable[[], Result]) -> Result | None:
        try:
            return action()
        except PointSecError as error:
            self.log.error("%s", error)
        except Exception as error:  # the next sweep may be fine; the text could hold geometry
            self.log.error("a message was dropped after an unexpected %s", type(error).__name__)
        return None

    def _report(self, *, silent: bool) -> None:
        """Diagnostics are public: they count messages, and say nothing of what is in them."""
        counts = {
            "received": self._received,
            "published": self._published,
            "dropped": self._mailbox.dropped,
            "refused": self._failed + self._turned_away,
            "lost": self._lost,
        }
        troubles = [
            n for n in ("dropped", "refused", "lost") if counts[n] > self._reported.get(n, 0)
        ]
        silent = silent and "refused" not in troubles
        if "lost" in troubles:
            self.log.warning("messages on %s are lost in transport: %s", self.input, LOSS_REMEDY)
        if silent and not self._reported.get("silent"):
            self.log.warning("no input on %s. %s", self.input, self._why_silent())
        self._reported = counts | {"silent": silent}
        problem = "no input" if silent else ", ".join(f"messages {name}" for name in troubles)
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problem else DiagnosticStatus.OK,
            name=self.node.get_fully_qualified_name(),
            message=problem or "running",
            hardware_id="pointsec",
            values=[KeyValue(key=name, value=str(count)) for name, count in counts.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.node.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def _why_silent(self) -> str:
        if self.node.count_publishers(self.input):
            return (
                f"It has a publisher. If that is sending, all is lost in transport: {LOSS_REMEDY}"
            )
        return f"Cloud topics: {', '.join(cloud_topics(self.node)) or 'none'}"


@contextmanager
def stage(name: str, kind: type[Kind]) -> Iterator[Stage[Kind]]:
    clear_dead_segments()
    with ros_node(name, automatically_declare_parameters_from_overrides=True) as node:
        yield Stage(node, kind)
