"""Subscribe to every topic in sight. Once the named ones are heard, print all that was."""

import json
import sys
import time
from collections import Counter

import rclpy
from rclpy.qos import QoSProfile

from pointsec_ros.clouds.messages import CLASSES, POINT_CLOUD, PROTECTED, TOTALS
from pointsec_ros.nodes.dds.session import message_class

awaited, guessed = json.loads(sys.argv[1])
rclpy.init()
node, heard, subscribed = rclpy.create_node("eavesdropper"), Counter(), set()
deadline = time.monotonic() + 90
while time.monotonic() < deadline and not all(heard[name] >= 8 for name in awaited):
    for name, (kind, *_) in node.get_topic_names_and_types() + [
        (n, [POINT_CLOUD]) for n in guessed
    ]:
        if kind in (POINT_CLOUD, PROTECTED, CLASSES, TOTALS) and name not in subscribed:
            subscribed.add(name)
            node.create_subscription(
                message_class(kind),
                name,
                lambda _, name=name: heard.update([name]),
                QoSProfile(depth=5),
                raw=True,
            )
    rclpy.spin_once(node, timeout_sec=0.1)
print(json.dumps(heard))
