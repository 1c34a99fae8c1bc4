"""ROS 2 messages to and from their wire form (CDR), with no ROS installed."""

import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pointsec_ros.arrays import Ints
from pointsec_ros.errors import CloudError, RefusedError

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
PROTECTED = "pointsec_ros/msg/Protected"
CLASSES = "pointsec_ros/msg/Classes"
TOTALS = "pointsec_ros/msg/Totals"

MAX_MESSAGE = 1 << 29  # bytes: the largest cloud, sealed and padded, with room to spare

Wire = bytes | memoryview

# A pip install has no msg/ folder. Tests hold these equal to it, and to Jazzy's own.
_OWN = {
    PROTECTED: "uint8[] envelope",
    CLASSES: "string[] labels, int32[] cell_x, int32[] cell_y, uint8[] proof",
    TOTALS: "string[] labels, uint32[] counts, uint8[] proof",
}
_DATATYPES = ("INT8", "UINT8", "INT16", "UINT16", "INT32", "UINT32", "FLOAT32", "FLOAT64")
_STAMPED = {
    **_OWN,
    POINT_CLOUD: "uint32 height, uint32 width, PointField[] fields, bool is_bigendian, "
    "uint32 point_step, uint32 row_step, uint8[] data, bool is_dense",
    "geometry_msgs/msg/TransformStamped": "string child_frame_id, Transform transform",
}
_DEFINITIONS = {
    **{name: f"std_msgs/Header header, {fields}" for name, fields in _STAMPED.items()},
    "builtin_interfaces/msg/Time": "int32 sec, uint32 nanosec",
    "std_msgs/msg/Header": "builtin_interfaces/Time stamp, string frame_id",
    "sensor_msgs/msg/PointField": "".join(f"uint8 {t}={n}, " for n, t in enumerate(_DATATYPES, 1))
    + "string name, uint32 offset, uint8 datatype, uint32 count",
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "geometry_msgs/msg/Transform": "Vector3 translation, Quaternion rotation",
    "geometry_msgs/msg/Vector3": "float64 x, float64 y, float64 z",
    "geometry_msgs/msg/Quaternion": "float64 x, float64 y, float64 z, float64 w",
}

TYPES = get_typestore(Stores.EMPTY)  # those that PointSec itself reads and writes
TYPES.register(
    {
        name: get_types_from_msg(fields.replace(", ", "\n"), name)[name]
        for name, fields in _DEFINITIONS.items()
    }
)


@cache
def all_types() -> Typestore:
    """Jazzy's and PointSec's. They take as long to load as all of a short command's other work."""
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register({name: TYPES.fielddefs[name] for name in _OWN})
    return store


def store_of(kind: str) -> Typestore | None:
    """One that knows the type, if Jazzy or PointSec has it."""
    store = TYPES if kind in TYPES.fielddefs else all_types()
    return store if kind in store.fielddefs else None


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
