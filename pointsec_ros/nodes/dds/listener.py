"""A subscription that hears reliable and best-effort publishers alike."""

from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from pointsec_ros.clouds.messages import POINT_CLOUD
from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.session import RELIABLE, message_class


def resolve(node: Node, topic: str) -> str:
    try:
        return str(node.resolve_topic_name(topic))
    except (InvalidTopicNameException, RuntimeError, ValueError):
        raise PointSecError(f"'{topic}' is not a valid topic name") from None


def cloud_topics(node: Node) -> list[str]:
    """Those that someone publishes, other than PointSec's own."""
    names = [name for name, kinds in node.get_topic_names_and_types() if POINT_CLOUD in kinds]
    return [name for name in names if node.count_publishers(name) and "/pointsec/" not in name]


class Listener:
    """Reliable whenever every publisher is, because best effort loses most large clouds."""

    def __init__(
        self,
        node: Node,
        topic: str,
        kind: str,
        receive: Callable[[bytes], None],
        lose: Callable[[int], None] = lambda _: None,
        depth: int = RELIABLE.depth,
    ) -> None:
        self._node, self._topic, self._kind, self._receive = node, topic, kind, receive
        self.name = resolve(node, topic)
        self._lose, self._depth = lose, depth
        self._subscription = self._subscribe(ReliabilityPolicy.RELIABLE)
        # Under use_sim_time the node's own clock may stand still, or run backwards.
        node.create_timer(
            0.25, self._follow_publishers, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    def _subscribe(self, reliability: ReliabilityPolicy) -> Any:
        events = SubscriptionEventCallbacks(
            incompatible_qos=lambda _: self._follow_publishers(),
            message_lost=lambda event: self._lose(event.total_count_change),
        )
        qos = QoSProfile(depth=self._depth, reliability=reliability)
        return self._node.create_subscription(
            message_class(self._kind),
            self._topic,
            self._receive,
            qos,
            event_callbacks=events,
            raw=True,
        )

    def _follow_publishers(self) -> None:
        offered = {
            p.qos_profile.reliability for p in self._node.get_publishers_info_by_topic(self.name)
        }
        best_effort = ReliabilityPolicy.BEST_EFFORT
        wanted = best_effort if best_effort in offered else ReliabilityPolicy.RELIABLE
        if offered and wanted != self._subscription.qos_profile.reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(wanted)
