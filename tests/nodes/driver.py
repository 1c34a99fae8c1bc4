"""Send a cloud ten times, best effort, each after the last is answered. Print how many were."""

import sys
import time
from pathlib import Path

import rclpy
from pointsec_ros.msg import Classes
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

rclpy.init()
node, answers = rclpy.create_node("driver"), []
points = node.create_publisher(PointCloud2, "points", qos_profile_sensor_data)
node.create_subscription(Classes, "pointsec/classes", answers.append, 5)
deadline = time.monotonic() + 30
while not points.get_subscription_count() and time.monotonic() < deadline:
    time.sleep(0.1)
time.sleep(1)
for _ in range(10):
    points.publish(Path(sys.argv[1]).read_bytes())
    before, deadline = len(answers), time.monotonic() + 3
    while len(answers) == before and time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=0.1)
print(len(answers))
