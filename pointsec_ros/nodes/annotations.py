"""A restored sweep's objects and signer, as messages for RViz and for detectors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from rclpy.serialization import serialize_message
from std_msgs.msg import ColorRGBA
from std_msgs.msg import Header as RosHeader
from visualization_msgs.msg import Marker, MarkerArray

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.boxes import Box, boxes_of, class_colours
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import Topic
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Envelope
from pointsec_ros.seal.keys import fingerprint
from pointsec_ros.seal.restoration import Restoration
from pointsec_ros.seal.topics import Publication

TOPICS = [topics.MARKERS, *([topics.DETECTIONS] if find_spec("vision_msgs") else [])]
_TEXT_HEIGHT, _OPACITY = 0.6, 0.35
_WHITE, _ALARM = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0), ColorRGBA(r=1.0, b=1.0, a=1.0)
_ARROW = Vector3(x=0.15, y=0.3, z=0.0)  # the widths of its shaft and head


@dataclass(frozen=True)
class RoadUser:
    """Older messages hold only the box."""

    box: Box
    track: int | None
    score: float
    velocity: Floats | None
    tampered: bool


def signer(envelope: Envelope) -> bytes:
    origin = envelope.origin
    facts = {
        "stream": origin.topic,
        "source": origin.source.hex(),
        "session": origin.session.hex(),
        "sequence": origin.sequence,
        "lost": envelope.facts.lost,
    }
    status = DiagnosticStatus(
        name=fingerprint(origin.signer),
        hardware_id=origin.signer.hex(),
        values=[KeyValue(key=name, value=str(value)) for name, value in facts.items()],
    )
    return serialize_message(DiagnosticArray(header=_header(envelope.header), status=[status]))


def drawable(objects: Cloud) -> Cloud:
    """RViz reads x, y and z as float32 only. Map coordinates keep their precision beside them."""
    if objects.column("x").dtype != np.float64:
        return objects
    extra = {name: objects.column(name).ravel() for name in ("object", "label")}
    extra |= {f"{axis}64": objects.column(axis).ravel() for axis in "xyz"}
    return Cloud.from_xyz(objects.header, objects.coordinates(), **extra)


def annotate(wanted: Sequence[Topic], message: Restoration, objects: Cloud) -> Publication:
    if not wanted:
        return {}
    header, classes = _header(message.header), message.classes
    users = list(_road_users(objects, classes, message.sealed_objects()[0]))
    return {
        topic: serialize_message(
            _markers(header, users, classes)
            if topic == topics.MARKERS
            else _detections(header, users)
        )
        for topic in wanted
    }


def _road_users(
    objects: Cloud, classes: Sequence[str], sealed: Mapping[str, Any]
) -> Iterator[RoadUser]:
    rows, firsts = np.unique(objects.column("object"), return_index=True)
    labels = [classes[label] for label in objects.column("label").ravel()[firsts]]
    for box in boxes_of(labels, np.split(objects.coordinates(np.float64), firsts)[1:]):
        row = rows[box.index]
        yield RoadUser(
            box,
            int(sealed["tracks"][row]) if "tracks" in sealed else None,
            float(sealed["scores"][row]) if "scores" in sealed else 1.0,
            sealed["velocities"][row] if "velocities" in sealed else None,
            "tampered" in sealed and bool(sealed["tampered"][row]),
        )


def _markers(header: Any, users: Sequence[RoadUser], classes: Sequence[str]) -> Any:
    colours = dict(zip(classes, class_colours(classes).tolist(), strict=True))
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for user in users:
        for marker in _markers_of(user, *colours[user.box.label]):
            number = user.box.index if user.track is None else user.track
            marker.header, marker.id = header, number % 2**31
            markers.append(marker)
    return MarkerArray(markers=markers)


def _markers_of(user: RoadUser, red: float, green: float, blue: float) -> Iterator[Any]:
    box, colour = user.box, ColorRGBA(r=red, g=green, b=blue, a=_OPACITY)
    yield Marker(ns="boxes", type=Marker.CUBE, pose=_pose(box), scale=_size(box), color=colour)
    yield _text("labels", box, 1, box.label, _WHITE)
    if user.track is not None and user.velocity is not None:
        speed = np.linalg.norm(user.velocity)
        yield _text("details", box, 2, f"#{user.track} {user.score:.2f} {speed:.1f}m/s", _WHITE)
        if speed:
            ends = [_point(box.centre), _point(box.centre + user.velocity)]
            yield Marker(
                ns="velocities", type=Marker.ARROW, points=ends, scale=_ARROW, color=_WHITE
            )
    if user.tampered:
        yield _text("tampered", box, 3, "tampered", _ALARM)


def _text(namespace: str, box: Box, line: int, text: str, colour: Any) -> Any:
    marker = Marker(
        ns=namespace, type=Marker.TEXT_VIEW_FACING, text=text, pose=_pose(box), color=colour
    )
    marker.pose.position.z += float(box.size[2]) / 2 + line * _TEXT_HEIGHT
    marker.scale.z = _TEXT_HEIGHT
    return marker


def _detections(header: Any, users: Sequence[RoadUser]) -> Any:
    """Detection3D has no field for a velocity or a flag, so they follow the class as results."""
    from vision_msgs import msg

    def result(name: str, score: float, pose: Any) -> Any:
        made = msg.ObjectHypothesisWithPose(
            hypothesis=msg.ObjectHypothesis(class_id=name, score=score)
        )
        made.pose.pose = pose
        return made

    def detection(user: RoadUser) -> Any:
        results = [result(user.box.label, user.score, _pose(user.box))]
        # With the score 0, a consumer that takes the best result still gets the class.
        if user.velocity is not None:
            results.append(result("velocity", 0.0, Pose(position=_point(user.velocity))))
        if user.tampered:
            results.append(result("tampered", 0.0, _pose(user.box)))
        bounds = msg.BoundingBox3D(center=_pose(user.box), size=_size(user.box))
        name = "" if user.track is None else str(user.track)
        return msg.Detection3D(header=header, results=results, bbox=bounds, id=name)

    return msg.Detection3DArray(header=header, detections=list(map(detection, users)))


def _header(header: Header) -> Any:
    seconds, nanoseconds = divmod(header.stamp_ns, 10**9)
    return RosHeader(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=header.frame_id)


def _point(xyz: Floats) -> Any:
    return Point(**dict(zip("xyz", xyz.tolist(), strict=True)))


def _pose(box: Box) -> Any:
    turn = Quaternion(z=math.sin(box.yaw / 2), w=math.cos(box.yaw / 2))
    return Pose(position=_point(box.centre), orientation=turn)


def _size(box: Box) -> Any:
    return Vector3(**dict(zip("xyz", box.size.tolist(), strict=True)))
