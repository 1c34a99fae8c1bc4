"""What the four nodes share: take messages, publish the results, and report."""

import gc
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile

from pointsec_ros.clouds.cloud_types import LIVOX_TYPES
from pointsec_ros.clouds.messages import CLASSES, POINT_CLOUD, PROTECTED, TOTALS, TYPES, Wire
from pointsec_ros.clouds.records import Topic
from pointsec_ros.compute.allocator import release_start_up_memory
from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.diagnosis import Diagnosis
from pointsec_ros.nodes.dds.ingress import Ingress
from pointsec_ros.nodes.dds.listener import Listener, installed, resolve
from pointsec_ros.nodes.dds.mailbox import Backlog, Mailbox
from pointsec_ros.nodes.dds.segments import clear_dead_segments
from pointsec_ros.nodes.dds.session import RELIABLE, message_class, ros_node, spinning
from pointsec_ros.nodes.dds.survey import Survey
from pointsec_ros.nodes.dds.transport import is_confined
from pointsec_ros.nodes.health import Health
from pointsec_ros.nodes.parameters import Kind, declare
from pointsec_ros.nodes.ros_log import RosLog
from pointsec_ros.seal import topics

if TYPE_CHECKING:
    from pointsec_ros.pipeline import Perceiver

Result = TypeVar("Result")
Job = Callable[[], Mapping[Topic, Wire]]
_USUAL_GC_THRESHOLD = 700
DRIVER_TYPES = installed([POINT_CLOUD, *LIVOX_TYPES])
_ORIGINALS, _BURST = (topics.PROTECTED, topics.RESTORED), QoSProfile(depth=50)


class Stage(Generic[Kind]):
    def __init__(self, node: Node, kind: type[Kind]) -> None:
        self.node, self.log = node, logging.getLogger("pointsec_ros")
        self.log.addHandler(RosLog(node))
        self.log.setLevel(logging.INFO)
        self.settings = declare(node, kind)
        self.name: str = node.get_fully_qualified_name()
        self.input = resolve(node, self.settings.topic)
        self.jobs: Backlog[Job] = Mailbox()
        self.received = self.lost = self._published = self._failed = self._turned_away = 0
        self._publishers: dict[Topic, Any] = {}

    def listen(
        self, kinds: Sequence[str], work: Callable[[str, bytes], Mapping[Topic, Wire]]
    ) -> Callable[[], Diagnosis]:
        """In this process."""

        def receive(kind: str, wire: bytes) -> None:
            self.admit(lambda: partial(work, kind, wire))

        Listener(self.node, self.settings.topic, kinds, receive, self.lose)
        return lambda: self._diagnosis(kinds, self._survey(kinds), is_confined(), Survey())

    def listen_through(self, ingress: Ingress) -> Callable[[], Diagnosis]:
        ingress.start()
        kinds, host_only = ingress.task.kinds, ingress.task.host_only
        return lambda: self._diagnosis(
            kinds, ingress.survey, host_only, self._survey(kinds) if host_only else Survey()
        )

    def add_transforms(self, perceiver: "Perceiver", wire: bytes) -> None:
        self._attempt(lambda: perceiver.mount.transforms.add(wire))

    def lose(self, count: int) -> None:
        self.lost += count

    def admit(self, check: Callable[[], Job | None], size: int = 0) -> None:
        """In the thread that receives, so that a refused message takes no good one's place."""
        self.received += 1
        outcome = self._attempt(lambda: [check()])
        self._turned_away += not outcome
        if outcome and outcome[0]:
            self.jobs.put(outcome[0], size)

    def serve(
        self,
        outputs: Sequence[Topic],
        subscribe: Callable[[], Callable[[], Diagnosis]],
        work: Callable[[float], None] | None = None,
        more_counts: Callable[[], Mapping[str, int]] = dict,
    ) -> None:
        """Until interrupted. `work` takes the place of the jobs, and waits at most its seconds."""
        for topic in outputs:
            self._publishers[topic] = self.node.create_publisher(
                message_class(topic.type),
                topic.name[1:],
                _BURST if topic in _ORIGINALS else RELIABLE,
            )
        for kind in (POINT_CLOUD, PROTECTED, CLASSES, TOTALS):
            TYPES.get_msgdef(kind)  # compiles its serialisers
        gc.freeze()  # or each full collection would pause to look through Torch and Numba
        gc.set_threshold(_USUAL_GC_THRESHOLD)  # garbage may now hold sweeps
        release_start_up_memory()
        Health(self.node, lambda: {**self._counts(), **more_counts()}, subscribe())
        self.log.info("ready, listening to %s", self.input)
        with spinning(self.node) as thread:
            while thread.is_alive():
                (work or self._run_job)(0.25)
        raise PointSecError("the ROS executor has stopped")

    def publish(self, results: Mapping[Topic, Wire]) -> None:
        for topic, wire in results.items():
            if topic in self._publishers:  # none exists if the node is stopped as it starts
                self._publishers[topic].publish(bytes(wire))

    def flush(self, topic: Topic, seconds: float) -> None:
        if topic in self._publishers:
            self._publishers[topic].wait_for_all_acked(Duration(seconds=seconds))

    def is_heard(self, topic: Topic) -> bool:
        return bool(self._publishers[topic].get_subscription_count())

    def _run_job(self, timeout: float) -> None:
        """A message that fails publishes nothing."""
        if job := self.jobs.take(timeout):
            results = self._attempt(job)
            self._published += results is not None
            self._failed += results is None
            self.publish(results or {})

    def _attempt(self, action: Callable[[], Result]) -> Result | None:
        try:
            return action()
        except PointSecError as error:
            self.log.error("%s", error)
        except Exception as error:  # the next sweep may be fine; the text could hold geometry
            self.log.error("a message was dropped after an unexpected %s", type(error).__name__)
        return None

    def _counts(self) -> dict[str, int]:
        return {
            "received": self.received,
            "published": self._published,
            "dropped": self.jobs.dropped,
            "refused": self._failed + self._turned_away,
            "lost": self.lost,
        }

    def _survey(self, kinds: Sequence[str]) -> Survey:
        return Survey.of(self.node, self.input, kinds)

    def _diagnosis(
        self, kinds: Sequence[str], heard: Survey, host_only: bool, outside: Survey
    ) -> Diagnosis:
        domain = self.node.context.get_domain_id()
        return Diagnosis(self.input, kinds, domain, heard, host_only, outside)


@contextmanager
def stage(name: str, kind: type[Kind]) -> Iterator[Stage[Kind]]:
    clear_dead_segments()
    with ros_node(name, automatically_declare_parameters_from_overrides=True) as node:
        yield Stage(node, kind)
