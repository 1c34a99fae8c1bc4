"""ROS running in the background, so that the main thread is free for the work and for signals."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.transport import enforce_confinement

RELIABLE = QoSProfile(depth=5)
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def message_class(kind: str) -> Any:
    module, _, name = kind.replace("/", ".").rpartition(".")
    return getattr(import_module(module), name)


def every(node: Node, seconds: float, action: Callable[[], None]) -> None:
    """Under use_sim_time the node's own clock may stand still, or run backwards."""
    node.create_timer(seconds, action, clock=Clock(clock_type=ClockType.STEADY_TIME))


def ros_home() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()


def _arguments() -> list[str]:
    """ROS does not start if it cannot make its log file, and a vehicle's disk may be read-only."""
    logs = Path(os.environ.get("ROS_LOG_DIR") or ros_home() / "log").expanduser()
    try:
        logs.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=logs).close()
    except OSError:
        return [*sys.argv, "--ros-args", "--disable-external-lib-logs"]
    return sys.argv


@contextmanager
def ros_node(name: str, **options: Any) -> Iterator[Node]:
    context = rclpy.Context()
    try:
        rclpy.init(
            args=_arguments(), context=context, signal_handler_options=SignalHandlerOptions.NO
        )
    except RuntimeError as error:  # such as a parameter file that it cannot parse
        raise PointSecError(" ".join(str(error).partition(", at ")[0].split())) from None
    try:
        # /rosout is public, and a log line can tell of the scene.
        node = Node(name, context=context, enable_rosout=False, **options)
        try:
            enforce_confinement(context.get_domain_id())
            yield node
        finally:
            node.destroy_node()
    finally:
        context.try_shutdown()


@contextmanager
def spinning(node: Node) -> Iterator[threading.Thread]:
    executor, stop = SingleThreadedExecutor(context=node.context), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not stop.is_set():
            executor.spin_once(0.2)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stop.set()
        executor.wake()
        thread.join()
        executor.shutdown()
