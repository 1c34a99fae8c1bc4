"""What a node says of itself, once a second. Diagnostics are public, so they only count."""

import logging
import time
from collections.abc import Callable, Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from pointsec_ros.nodes.dds.diagnosis import CONFINE, Diagnosis
from pointsec_ros.nodes.dds.session import RELIABLE, every
from pointsec_ros.nodes.dds.survey import Source

_QUIET = 5.0  # seconds of silence before it is reported
_SETTLED = 2.5  # seconds that a new publisher gets before it is blamed for the silence
_TROUBLES = ("dropped", "refused", "lost")
_log = logging.getLogger(__name__)


class Health:
    def __init__(
        self, node: Node, count: Callable[[], Mapping[str, int]], diagnose: Callable[[], Diagnosis]
    ) -> None:
        self._node, self._count, self._diagnose = node, count, diagnose
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", RELIABLE)
        self._counts: Mapping[str, int] = {}
        self._heard, self._said = time.monotonic(), set[str]()
        self._sources, self._changed = set[Source](), self._heard
        every(node, 1.0, self._report)

    def _report(self) -> None:
        counts, diagnosis = self._count(), self._diagnose()
        risen = {name for name in counts if counts[name] > self._counts.get(name, 0)}
        self._counts, topic = counts, diagnosis.topic
        if "received" in risen:
            self._heard = time.monotonic()
        if (sources := {*diagnosis.heard.sources, *diagnosis.outside.sources}) != self._sources:
            self._sources, self._changed = sources, time.monotonic()
        if "lost" in risen:
            _log.warning("messages on %s are lost in transport: %s", topic, diagnosis.loss_remedy)
        if "dropped" in risen:
            _log.warning("the node cannot keep up with %s, and has dropped messages", topic)
        problems = [f"messages {name}" for name in _TROUBLES if name in risen]
        lasting = dict[str, int]()  # each is logged when it begins
        if time.monotonic() - self._heard > _QUIET:
            problems.append("no input")
            if time.monotonic() - self._changed > _SETTLED:
                lasting[f"no input on {topic}. {diagnosis.why_silent()}"] = logging.WARNING
        level = DiagnosticStatus.WARN if problems else DiagnosticStatus.OK
        if diagnosis.host_only and any(map(diagnosis.exposure, diagnosis.heard.sources)):
            level, problems = DiagnosticStatus.ERROR, ["the driver is exposed", *problems]
            text = f"the driver is exposed: {topic} can be heard from the network, in clear: "
            lasting[text + CONFINE] = logging.ERROR
        for text in lasting.keys() - self._said:
            _log.log(lasting[text], "%s", text)
        self._said = set(lasting)
        self._publish(level, ", ".join(problems) or "running")

    def _publish(self, level: bytes, message: str) -> None:
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name(),
            message=message,
            hardware_id="pointsec",
            values=[KeyValue(key=name, value=str(count)) for name, count in self._counts.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
