"""Boxes as messages for RViz and for detectors."""

import math
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA
from std_msgs.msg import Header as RosHeader
from visualization_msgs.msg import Marker, MarkerArray

from pointsec_ros.clouds.boxes import Box, class_colours
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import Topic
from pointsec_ros.seal import topics

TOPICS = [topics.MARKERS, *([topics.DETECTIONS] if find_spec("vision_msgs") else [])]
_TEXT_HEIGHT, _OPACITY = 0.6, 0.35


def annotate(topic: Topic, header: Header, boxes: Sequence[Box], classes: Sequence[str]) -> bytes:
    seconds, nanoseconds = divmod(header.stamp_ns, 10**9)
    stamped = RosHeader(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=header.frame_id)
    message = (
        _markers(stamped, boxes, classes)
        if topic == topics.MARKERS
        else _detections(stamped, boxes)
    )
    return serialize_message(message)


def _markers(header: Any, boxes: Sequence[Box], classes: Sequence[str]) -> Any:
    colours = dict(zip(classes, class_colours(classes).tolist(), strict=True))
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for number, box in enumerate(boxes):
        red, green, blue = colours[box.label]
        cube = Marker(
            header=header,
            ns="boxes",
            id=number,
            type=Marker.CUBE,
            pose=_pose(box),
            scale=_size(box),
        )
        cube.color = ColorRGBA(r=red, g=green, b=blue, a=_OPACITY)
        text = Marker(
            header=header,
            ns="labels",
            id=number,
            type=Marker.TEXT_VIEW_FACING,
            text=box.label,
            pose=_pose(box),
        )
        text.pose.position.z += float(box.size[2]) / 2 + _TEXT_HEIGHT
        text.scale.z, text.color = _TEXT_HEIGHT, ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
        markers += [cube, text]
    return MarkerArray(markers=markers)


def _detections(header: Any, boxes: Sequence[Box]) -> Any:
    """The vehicle sends no scores, so each is 1."""
    from vision_msgs import msg

    def detection(box: Box) -> Any:
        result = msg.ObjectHypothesisWithPose(
            hypothesis=msg.ObjectHypothesis(class_id=box.label, score=1.0)
        )
        result.pose.pose = _pose(box)
        bounds = msg.BoundingBox3D(center=_pose(box), size=_size(box))
        return msg.Detection3D(header=header, results=[result], bbox=bounds)

    return msg.Detection3DArray(header=header, detections=list(map(detection, boxes)))


def _pose(box: Box) -> Any:
    x, y, z = box.centre.tolist()
    turn = Quaternion(z=math.sin(box.yaw / 2), w=math.cos(box.yaw / 2))
    return Pose(position=Point(x=x, y=y, z=z), orientation=turn)


def _size(box: Box) -> Any:
    return Vector3(**dict(zip("xyz", box.size.tolist(), strict=True)))
