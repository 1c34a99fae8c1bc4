"""An untrusted consumer: it needs ROS 2 and PointSec's messages, and no key, Torch or model."""

from collections import Counter
from contextlib import suppress

import rclpy
from pointsec_ros.msg import Classes
from rclpy.executors import ExternalShutdownException


def show(message: Classes) -> None:
    counts = Counter(message.labels)
    print(", ".join(f"{counts[name]} {name}" for name in sorted(counts)), flush=True)


rclpy.init()
node = rclpy.create_node("count_classes")
node.create_subscription(Classes, "pointsec/classes", show, 5)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
