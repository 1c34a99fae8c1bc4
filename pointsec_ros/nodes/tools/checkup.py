"""Look at the middleware and at the driver's topic as protect_node would find them."""

import time
from collections.abc import Iterator

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD
from pointsec_ros.errors import CloudError
from pointsec_ros.nodes.dds import transport
from pointsec_ros.nodes.dds.exposure import is_exposed
from pointsec_ros.nodes.dds.listener import Listener, cloud_topics, resolve
from pointsec_ros.nodes.dds.session import ros_node, spinning

Finding = tuple[bool, str]
_DISCOVERY, _LISTENING = 2.0, 3.0  # seconds


def check_ros(wanted: str | None) -> Iterator[Finding]:
    transport.face_network()
    name = transport.middleware()
    confinable = name in transport.CONFINABLE
    yield (
        confinable,
        f"middleware {name} {'can' if confinable else 'cannot'} keep clear topics on this host",
    )
    if transport.largest_udp_buffer() < transport.ENOUGH_UDP_BUFFER:
        yield False, "UDP buffers are too small for sweeps: sysctl -w net.core.rmem_max=16777216"
    with ros_node("pointsec_doctor") as node:
        time.sleep(_DISCOVERY)
        topics = cloud_topics(node)
        if wanted and resolve(node, wanted) not in topics:
            yield (
                False,
                f"no clouds on {wanted}. Cloud topics: {', '.join(topics) or 'none'}",
            )
        elif not topics:
            yield False, "no cloud topic is published: start the driver, or 'pointsec play'"
        else:
            for topic in [resolve(node, wanted)] if wanted else topics:
                yield from _check_topic(node, topic)


def _check_topic(node: Node, topic: str) -> Iterator[Finding]:
    fix = "start the driver after: export " + " ".join(
        f"{k}={v}" for k, v in transport.HOST_ONLY.items()
    )
    publishers = node.get_publishers_info_by_topic(topic)
    for publisher in publishers:
        exposed = is_exposed(publisher.endpoint_gid, node.context.get_domain_id())
        verdict = {True: "can be heard", None: "may be heard (its sockets are out of sight)"}.get(
            exposed
        )
        if verdict:
            yield False, f"{topic} {verdict} from the network, in clear: {fix}"
        else:
            yield True, f"{topic} stays on this host"
    heard, losses = list[bytes](), list[int]()
    Listener(node, topic, POINT_CLOUD, heard.append, losses.append)
    with spinning(node):
        time.sleep(_LISTENING)
    lossy = any(p.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for p in publishers)
    quality = "best effort" if lossy else "reliable"
    arrived = f"{topic} is {quality}: {len(heard)} clouds in {_LISTENING:g} s"
    if losses or not heard:
        yield False, f"{arrived}, {sum(losses)} lost. Make it reliable, or {fix}"
    for wire in heard[:1]:
        try:
            yield True, f"{arrived}, one with {len(Cloud.from_wire(wire).xyz)} usable points"
        except CloudError as error:
            yield False, f"{topic}: {error}"
