"""How many people and cars did we pass?

An untrusted consumer: it needs ROS 2 and PointSec's messages, and no key, Torch or model.
"""

from collections import Counter
from contextlib import suppress

import rclpy
from pointsec_ros.msg import Classes, Totals
from rclpy.executors import ExternalShutdownException

passed = Counter[str]()


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[name]} {name}" for name in sorted(counts))


def show_totals(message: Totals) -> None:
    """The vehicle counts each road user once. Adding up the sweeps would count it in every one."""
    global passed
    totals = Counter(dict(zip(message.labels, message.counts, strict=True)))
    if totals != passed:
        passed = totals
        print("passed so far:", listed(passed), flush=True)


def show_sweep(message: Classes) -> None:
    print(listed(Counter(message.labels)), flush=True)


rclpy.init()
node = rclpy.create_node("count_classes")
node.create_subscription(Totals, "pointsec/totals", show_totals, 5)
node.create_subscription(Classes, "pointsec/classes", show_sweep, 5)
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
