"""ROS 2 messages to and from their wire form (CDR), with no ROS installed."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pointsec_ros.arrays import Ints
from pointsec_ros.errors import CloudError, RefusedError

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
PROTECTED = "pointsec_ros/msg/Protected"
CLASSES = "pointsec_ros/msg/Classes"
TOTALS = "pointsec_ros/msg/Totals"

MAX_MESSAGE = 1 << 29  # bytes: the largest cloud, sealed and padded, with room to spare

Wire = bytes | memoryview

TYPES = get_typestore(Stores.ROS2_JAZZY)
# A pip install has no msg/ folder. A test holds these equal to it.
for _name, _fields in {
    PROTECTED: "uint8[] envelope",
    CLASSES: "string[] labels\nint32[] cell_x\nint32[] cell_y\nuint8[] proof",
    TOTALS: "string[] labels\nuint32[] counts\nuint8[] proof",
}.items():
    TYPES.register(get_types_from_msg(f"std_msgs/Header header\n{_fields}", _name))


@dataclass(frozen=True)
class Header:
    stamp_ns: int = 0
    frame_id: str = ""

    @classmethod
    def of(cls, message: Any) -> "Header":
        stamp = message.header.stamp
        return cls(stamp.sec * 10**9 + stamp.nanosec, message.header.frame_id)

    @classmethod
    def of_signed(cls, message: Any) -> "Header":
        """A signed stamp has one spelling, so that no byte of it can change unnoticed."""
        if message.header.stamp.nanosec >= 10**9:
            raise RefusedError("the stamp is malformed: the message was altered")
        return cls.of(message)

    def signed_form(self) -> bytes:
        frame = self.frame_id.encode()
        return struct.pack("<qI", self.stamp_ns, len(frame)) + frame


def serialise(kind: str, header: Header, **fields: Any) -> memoryview:
    stamp = TYPES.types["builtin_interfaces/msg/Time"](*divmod(header.stamp_ns, 10**9))
    ros_header = TYPES.types["std_msgs/msg/Header"](stamp, header.frame_id)
    return TYPES.serialize_cdr(TYPES.types[kind](header=ros_header, **fields), kind)


def deserialise(kind: str, wire: Wire) -> Any:
    try:
        return TYPES.deserialize_cdr(wire, kind)
    except SerdeError as error:
        raise CloudError(f"the message is cut short or is not a {kind}") from error


def classes_message(
    header: Header, labels: list[str], cells: Ints | None = None, proof: bytes = b""
) -> Wire:
    x, y = np.empty((2, 0), np.int32) if cells is None else np.ascontiguousarray(cells, np.int32)
    signature = np.frombuffer(proof, np.uint8)
    return serialise(CLASSES, header, labels=labels, cell_x=x, cell_y=y, proof=signature)
