"""A subscription that follows its publishers' reliability and type."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.session import LATCHED, RELIABLE, every, message_class
from pointsec_ros.nodes.dds.survey import sources_of

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

Receive = Callable[[str, bytes], None]  # a message's type, and its wire form
TRANSFORMS = "tf2_msgs/msg/TFMessage"


def resolve(node: Node, topic: str) -> str:
    try:
        return str(node.resolve_topic_name(topic))
    except (InvalidTopicNameException, RuntimeError, ValueError):
        raise PointSecError(f"'{topic}' is not a valid topic name") from None


def installed(kinds: Sequence[str]) -> list[str]:
    return [kind for kind in kinds if find_spec(kind.partition("/")[0])]


def hear_static_transforms(node: Node, topic: str, receive: Receive) -> None:
    """Those sent earlier too. Without tf2_msgs, nobody on this host can have sent any."""
    for kind in installed([TRANSFORMS]):
        node.create_subscription(
            message_class(kind), topic, lambda wire: receive(TRANSFORMS, wire), LATCHED, raw=True
        )


class Listener:
    """Reliable whenever every publisher is, because best effort loses most large clouds."""

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: Sequence[str],
        receive: Receive,
        lose: Callable[[int], None] = lambda _: None,
        depth: int = RELIABLE.depth,
    ) -> None:
        self._node, self._topic, self._kinds, self._receive = node, topic, kinds, receive
        self.name = resolve(node, topic)
        self._lose, self._depth = lose, depth
        self._choice = kinds[0], True
        self._subscription = self._subscribe(*self._choice)
        every(node, 0.25, self._follow_publishers)

    def _subscribe(self, kind: str, reliable: bool) -> Any:
        events = SubscriptionEventCallbacks(
            incompatible_qos=lambda _: self._follow_publishers(),
            message_lost=lambda event: self._lose(event.total_count_change),
        )
        reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        return self._node.create_subscription(
            message_class(kind),
            self._topic,
            lambda wire: self._receive(kind, wire),
            QoSProfile(depth=self._depth, reliability=reliability),
            event_callbacks=events,
            raw=True,
        )

    def _follow_publishers(self) -> None:
        sources = sources_of(self._node, self.name)
        offered = {source.kind for source in sources}
        if kind := next((kind for kind in self._kinds if kind in offered), None):
            choice = kind, all(source.reliable for source in sources if source.kind == kind)
            if choice != self._choice:
                self._node.destroy_subscription(self._subscription)
                self._choice, self._subscription = choice, self._subscribe(*choice)
