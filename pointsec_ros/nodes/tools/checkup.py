"""Look at the middleware and at the driver's topic as protect_node would find them."""

import time
from collections.abc import Iterator

from rclpy.node import Node

from pointsec_ros.clouds.cloud_types import decode_cloud
from pointsec_ros.errors import CloudError
from pointsec_ros.nodes.dds import transport
from pointsec_ros.nodes.dds.confinement import CONFINABLE
from pointsec_ros.nodes.dds.diagnosis import CONFINE, Diagnosis
from pointsec_ros.nodes.dds.ingress import Ingress
from pointsec_ros.nodes.dds.listener import resolve
from pointsec_ros.nodes.dds.relay import Task
from pointsec_ros.nodes.dds.session import ros_node
from pointsec_ros.nodes.dds.survey import Survey
from pointsec_ros.nodes.stage import DRIVER_TYPES

Finding = tuple[bool, str]
_LISTENING = 3.0  # seconds
_NO_TOPIC = "/pointsec/none"


def check_ros(wanted: str | None) -> Iterator[Finding]:
    transport.face_network(only_listens=True)
    name = transport.middleware()
    confinable = name in CONFINABLE
    yield (
        confinable,
        f"middleware {name} {'can' if confinable else 'cannot'} keep clear topics on this host",
    )
    if transport.largest_udp_buffer() < transport.ENOUGH_UDP_BUFFER:
        yield False, "UDP buffers are too small for sweeps: sysctl -w net.core.rmem_max=16777216"
    with ros_node("pointsec_doctor") as node:
        if wanted:
            yield from _Trial(node, resolve(node, wanted), host_only=confinable).findings()
            return
        graph = _Trial(node, _NO_TOPIC, host_only=confinable).diagnosis
        if not graph.cloud_topics():
            yield (
                False,
                f"no cloud topic: start the driver, or 'pointsec play'. {graph.why_silent()}",
            )
        for topic in graph.cloud_topics():
            yield from _Trial(node, topic, host_only=confinable).findings()


class _Trial:
    """A few seconds of listening."""

    def __init__(self, node: Node, topic: str, *, host_only: bool) -> None:
        self._count = self._lost = 0
        self._last: tuple[str, bytes] | None = None
        task = Task(node.get_fully_qualified_name(), topic, DRIVER_TYPES, host_only)
        with Ingress(task, self._receive, self._lose) as ingress:
            ingress.start()
            time.sleep(_LISTENING)
            outside, domain = Survey.of(node, topic, DRIVER_TYPES), node.context.get_domain_id()
        self.diagnosis = Diagnosis(topic, DRIVER_TYPES, domain, ingress.survey, host_only, outside)

    def findings(self) -> Iterator[Finding]:
        diagnosis, topic = self.diagnosis, self.diagnosis.topic
        for exposed in map(diagnosis.exposure, diagnosis.heard.sources):
            if exposed is False:
                yield True, f"{topic} stays on this host"
            else:
                verdict = "can be heard" if exposed else "may be heard (its sockets are hidden)"
                yield False, f"{topic} {verdict} from the network, in clear: {CONFINE}"
        if not self._last:
            yield False, f"no clouds on {topic}. {diagnosis.why_silent()}"
            return
        reliable = all(source.reliable for source in diagnosis.heard.sources)
        quality = "reliable" if reliable else "best effort"
        arrived = f"{topic} is {quality}: {self._count} clouds in {_LISTENING:g} s"
        if self._lost:
            yield False, f"{arrived}, {self._lost} lost. Make it reliable, or {CONFINE}"
        try:
            yield True, f"{arrived}, one with {len(decode_cloud(*self._last).xyz)} usable points"
        except CloudError as error:
            yield False, f"{topic}: {error}"

    def _receive(self, kind: str, wire: bytes) -> None:
        self._count, self._last = self._count + 1, (kind, wire)

    def _lose(self, count: int) -> None:
        self._lost += count
