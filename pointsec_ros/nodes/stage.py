"""What the four nodes share: take the newest message, publish the results, and report."""

import gc
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Generic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from pointsec_ros.clouds.messages import CLASSES, POINT_CLOUD, PROTECTED, TYPES, Wire
from pointsec_ros.clouds.records import Topic
from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.listener import Listener, cloud_topics, resolve
from pointsec_ros.nodes.mailbox import Mailbox
from pointsec_ros.nodes.parameters import Kind, declare
from pointsec_ros.nodes.session import RELIABLE, message_class, ros_node, spinning

Work = Callable[[bytes], Mapping[Topic, Wire]]
_QUIET = 5.0  # seconds before a log line is repeated, and before silence is reported


class _RosLog(logging.Handler):
    """Passes the library's log to the node's. A flood of bad messages does not flood it."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger, self._last, self._when = node.get_logger(), "", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if text == self._last and time.monotonic() - self._when < _QUIET:
            return
        self._last, self._when = text, time.monotonic()
        if record.levelno >= logging.ERROR:
            self._logger.error(text)
        elif record.levelno >= logging.WARNING:
            self._logger.warning(text)
        else:
            self._logger.info(text)


class Stage(Generic[Kind]):
    def __init__(self, node: Node, kind: type[Kind]) -> None:
        self.node, self.log = node, logging.getLogger("pointsec_ros")
        self.log.addHandler(_RosLog(node))
        self.log.setLevel(logging.INFO)
        self.settings = declare(node, kind)
        self.input = resolve(node, self.settings.topic)
        self.mailbox = Mailbox()
        self._listener: Listener | None = None
        self._published = self._refused = 0
        self._reported: dict[str, int] = {}

    def listen(self, kind: str) -> None:
        self._listener = Listener(self.node, self.settings.topic, kind, self.mailbox.put)

    def serve(self, work: Work, outputs: Sequence[Topic], subscribe: Callable[[], None]) -> None:
        """Until interrupted. A message that fails publishes nothing."""
        publishers = {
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
                if (wire := self.mailbox.take(0.25)) is not None:
                    heard = time.monotonic()
                    for topic, result in self._attempt(work, wire).items():
                        publishers[topic].publish(bytes(result))
                if time.monotonic() - reported >= 1:
                    reported = time.monotonic()
                    self._report(silent=reported - heard > _QUIET)
        raise PointSecError("the ROS executor has stopped")

    def _attempt(self, work: Work, wire: bytes) -> Mapping[Topic, Wire]:
        try:
            results = work(wire)
        except PointSecError as error:
            self.log.error("%s", error)
        except Exception as error:  # the next sweep may be fine; the text could hold geometry
            self.log.error("a message was dropped after an unexpected %s", type(error).__name__)
        else:
            self._published += 1
            return results
        self._refused += 1
        return {}

    def _report(self, *, silent: bool) -> None:
        """Diagnostics are public: they count messages, and say nothing of what is in them."""
        counts = {
            "received": self.mailbox.received,
            "published": self._published,
            "dropped": self.mailbox.dropped,
            "refused": self._refused,
            "lost": self._listener.lost if self._listener else 0,
        }
        troubles = [
            n for n in ("dropped", "refused", "lost") if counts[n] > self._reported.get(n, 0)
        ]
        if "lost" in troubles:
            self.log.warning(
                "messages on %s are lost in transport: run 'pointsec doctor'", self.input
            )
        if silent and not self._reported.get("silent"):
            self.log.warning(
                "no input on %s. Cloud topics: %s",
                self.input,
                ", ".join(cloud_topics(self.node)) or "none",
            )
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


@contextmanager
def stage(name: str, kind: type[Kind]) -> Iterator[Stage[Kind]]:
    with ros_node(name, automatically_declare_parameters_from_overrides=True) as node:
        yield Stage(node, kind)
