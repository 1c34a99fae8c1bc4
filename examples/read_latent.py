"""Classes from the latent cloud, with ROS 2's own `sensor_msgs_py` and nothing of PointSec.

Each row of the cloud is an object. Its points are noise around the mean of its class.
"""

import hashlib
import json
from collections import Counter
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py import point_cloud2

CLASSES = ["vehicle", "pedestrian", "cyclist", "other"]  # of the `lidar` bundle
_DIGEST = hashlib.sha256(json.dumps([CLASSES, []], separators=(",", ":")).encode()).digest()
LEGEND = int.from_bytes(_DIGEST[:4], "little")  # every point names the classes that it was made for


def labels_of(cloud: PointCloud2) -> list[str]:
    if not cloud.height * cloud.width:
        return []
    firsts = point_cloud2.read_points(cloud)[:: cloud.width]  # one point tells its object's class
    if (firsts["legend"] != LEGEND).any():
        raise SystemExit("this latent cloud comes from a bundle with other classes")
    # The means of up to eight classes are the corners of a cube around the origin, in this order.
    corners = 4 * (firsts["x"] > 0) + 2 * (firsts["y"] > 0) + (firsts["z"] > 0)
    return [CLASSES[corner] for corner in corners]


def show(cloud: PointCloud2) -> None:
    counts = Counter(labels_of(cloud))
    print(", ".join(f"{counts[name]} {name}" for name in sorted(counts)), flush=True)


if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("read_latent")
    node.create_subscription(PointCloud2, "pointsec/latent", show, 5)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
