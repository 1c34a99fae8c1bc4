"""The message types that hold a cloud, and how each becomes a `Cloud`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import zstandard
from numpy.typing import DTypeLike, NDArray

from pointsec_ros.clouds.cloud import MAX_BYTES, Cloud, Field, check_limits, records_of
from pointsec_ros.clouds.messages import POINT_CLOUD, Header, Wire
from pointsec_ros.errors import CloudError

LIVOX_TYPES = tuple(
    f"{package}/msg/CustomMsg"
    for package in (
        "livox_ros_driver2",
        "livox_ros_driver",
        "livox_interfaces",
        "livox_interfaces2",
    )
)
_XYZ = [("x", "f4"), ("y", "f4"), ("z", "f4")]
_LIVOX_POINT = np.dtype(
    [("offset_time", "u4"), *_XYZ, ("reflectivity", "u1"), ("tag", "u1"), ("line", "u1")]
)
_MOST_FIELDS = 1 << 12
_ENCAPSULATION = 4  # bytes before a CDR body, which say its byte order


class _Cdr:
    """Reads arrays of points as views, where a general decoder makes an object of each."""

    def __init__(self, wire: Wire) -> None:
        if bytes(wire[:2]) not in (b"\0\0", b"\0\1"):
            raise ValueError("not plain CDR")
        self._little_endian = bool(wire[1])
        self._body, self._at = memoryview(wire)[_ENCAPSULATION:], 0

    def array(self, kind: DTypeLike, count: int, alignment: int) -> NDArray[Any]:
        dtype = np.dtype(kind).newbyteorder("<" if self._little_endian else ">")
        if not count:
            return np.empty(0, dtype)
        start = self._at + -self._at % alignment
        step = dtype.itemsize + -dtype.itemsize % alignment
        self._at = start + (count - 1) * step + dtype.itemsize  # the last one is not padded
        if self._at > len(self._body):
            raise ValueError("cut short")
        return np.ndarray(count, dtype, self._body, start, step)

    def number(self, size: int = 4) -> int:
        return int(self.array(f"u{size}", 1, size)[0])

    def sequence(self, kind: DTypeLike, alignment: int = 4) -> NDArray[Any]:
        return self.array(kind, self.number(), alignment)

    def string(self) -> str:
        return self.sequence("u1", 1)[:-1].tobytes().decode()

    def header(self) -> Header:
        seconds, nanoseconds = int(self.array("i4", 1, 4)[0]), self.number()
        return Header(seconds * 10**9 + nanoseconds, self.string())

    def fields(self) -> range:
        """One step for each of a sequence of named fields."""
        if (count := self.number()) > _MOST_FIELDS:
            raise CloudError(f"the cloud is over the limit of {_MOST_FIELDS} fields")
        return range(count)

    def end(self) -> None:
        if len(self._body) - self._at >= 4:
            raise ValueError("longer than its type")


def _from_livox(wire: Wire) -> Cloud:
    cdr = _Cdr(wire)
    header = cdr.header()
    cdr.number(8)  # timebase, which the drivers also put in the header
    cdr.array("u4", 2, 4)  # point_num, lidar_id and three reserved bytes
    points = cdr.sequence(_LIVOX_POINT)
    cdr.end()
    check_limits(len(points), 0)
    return Cloud.from_records(header, points)


def _from_point_cloud(wire: Wire) -> Cloud:
    """The first sensor_msgs/PointCloud. A channel that does not fit the points is left out."""
    cdr = _Cdr(wire)
    header, points = cdr.header(), cdr.sequence(_XYZ)
    check_limits(len(points), 0)
    columns = {axis: points[axis] for axis in "xyz"}
    for name, values in [(cdr.string(), cdr.sequence("f4")) for _ in cdr.fields()]:
        if name and len(values) == len(points):
            columns.setdefault(name, values)
    cdr.end()
    return Cloud.from_records(header, records_of(columns, points.shape))


def _from_compressed(wire: Wire) -> Cloud:
    """As point_cloud_transport's zstd plugin sends it."""
    cdr = _Cdr(wire)
    header, height, width = cdr.header(), cdr.number(), cdr.number()
    fields = [Field(cdr.string(), cdr.number(), cdr.number(1), cdr.number()) for _ in cdr.fields()]
    is_bigendian, point_step, row_step = bool(cdr.number(1)), cdr.number(), cdr.number()
    packed, is_dense, transport = cdr.sequence("u1", 1), bool(cdr.number(1)), cdr.string()
    cdr.end()
    if transport != "zstd":
        raise CloudError(
            f"the cloud is compressed as {transport[:20]!r}: republish it as zstd or raw"
        )
    check_limits(height * width, height * width * point_step)
    size = min(height * max(row_step, width * point_step), MAX_BYTES)
    data = zstandard.ZstdDecompressor().stream_reader(packed.tobytes()).read(size)
    layout = height, width, tuple(fields), point_step, row_step
    return Cloud(header, *layout, np.frombuffer(data, np.uint8), is_bigendian, is_dense)


_DECODERS: dict[str, Callable[[Wire], Cloud]] = {
    POINT_CLOUD: Cloud.from_wire,
    "sensor_msgs/msg/PointCloud": _from_point_cloud,
    "point_cloud_interfaces/msg/CompressedPointCloud2": _from_compressed,
    **dict.fromkeys(LIVOX_TYPES, _from_livox),
}


def is_cloud_type(kind: str) -> bool:
    return kind in _DECODERS


def decode_cloud(kind: str, wire: Wire) -> Cloud:
    """From CDR, for a type that `is_cloud_type`."""
    if not is_cloud_type(kind):
        raise CloudError(f"a {kind} holds no cloud")
    try:
        return _DECODERS[kind](wire)
    except (ValueError, zstandard.ZstdError) as error:
        raise CloudError(f"the message is cut short or is not a {kind}") from error
