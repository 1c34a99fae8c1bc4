"""A PointCloud2 in any layout, and its coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pointsec_ros.arrays import Bools, Bytes, Floats, Ints
from pointsec_ros.clouds.messages import POINT_CLOUD, TYPES, Header, Wire, deserialise, serialise
from pointsec_ros.errors import CloudError

MAX_POINTS = 1 << 23
MAX_BYTES = 1 << 28

_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
_DATATYPES = {code: datatype for datatype, code in _DTYPES.items()}
_AXES = ("x", "y", "z")


class Field(NamedTuple):
    name: str
    offset: int
    datatype: int
    length: int = 1  # PointField's `count`


@dataclass(frozen=True, eq=False)
class Cloud:
    header: Header
    height: int
    width: int
    fields: tuple[Field, ...]
    point_step: int
    row_step: int
    data: Bytes
    is_bigendian: bool = False
    is_dense: bool = False

    def __post_init__(self) -> None:
        check_limits(max(self.height * self.width, self.height, self.width), len(self.data))
        if len(self.data) < len(self) * self.point_step:
            raise CloudError(
                f"the cloud's data is short: {len(self.data)} bytes for "
                f"{self.height} x {self.width} points of {self.point_step} bytes"
            )

    def __len__(self) -> int:
        return self.height * self.width

    @classmethod
    def from_wire(cls, wire: Wire) -> "Cloud":
        m = deserialise(POINT_CLOUD, wire)
        fields = tuple(Field(f.name, f.offset, f.datatype, f.count) for f in m.fields)
        layout = m.height, m.width, fields, m.point_step, m.row_step
        return cls(Header.of(m), *layout, m.data, m.is_bigendian, m.is_dense)

    @classmethod
    def from_records(cls, header: Header, records: NDArray[Any]) -> "Cloud":
        """From a structured array of one or two dimensions."""
        names = records.dtype.names or ()
        dtype = np.dtype([(name, records.dtype[name].newbyteorder("<")) for name in names])
        # PointField has no 64-bit integers, so a stamp in nanoseconds becomes two words.
        kinds = _DATATYPES | dict.fromkeys(("i8", "u8"), _DATATYPES["u4"])
        if odd := [name for name in names if dtype[name].str[1:] not in kinds]:
            raise CloudError(f"PointCloud2 has no type for the field '{odd[0]}'")
        fields = tuple(
            Field(name, offset, kinds[kind.str[1:]], 1 if kind.str[1:] in _DATATYPES else 2)
            for name, (kind, offset, *_) in (dtype.fields or {}).items()
        )
        packed = np.ascontiguousarray(np.atleast_2d(records), dtype)
        (height, width), step = packed.shape, dtype.itemsize
        return cls(header, height, width, fields, step, width * step, packed.ravel().view(np.uint8))

    @classmethod
    def from_xyz(cls, header: Header, xyz: Floats, **extra: NDArray[Any]) -> "Cloud":
        """From points (N, 3) or (rows, N, 3), with any further fields."""
        columns = dict(zip(_AXES, np.moveaxis(xyz, -1, 0), strict=True)) | extra
        records = np.empty(xyz.shape[:-1], [(name, c.dtype) for name, c in columns.items()])
        for name, column in columns.items():
            records[name] = column
        return cls.from_records(header, records)

    def to_wire(self) -> memoryview:
        fields = [TYPES.types["sensor_msgs/msg/PointField"](*field) for field in self.fields]
        plain = ("height", "width", "is_bigendian", "point_step", "row_step", "data", "is_dense")
        values = {name: getattr(self, name) for name in plain}
        return serialise(POINT_CLOUD, self.header, fields=fields, **values)

    def checked(self) -> "Cloud":
        """The cloud, once it is known to have x, y and z."""
        for name in _AXES:
            self.column(name)
        return self

    def column(self, name: str) -> NDArray[Any]:
        """A view (height, width) of one field's first element."""
        if not len(self):
            return np.empty((self.height, self.width), np.float32)
        field = self._field(name)
        dtype = np.dtype((">" if self.is_bigendian else "<") + _DTYPES[field.datatype])
        shape, strides = (self.height, self.width), (self._row_stride(), self.point_step)
        return np.ndarray(shape, dtype, self.data, field.offset, strides)

    def coordinates(self, dtype: type[np.floating] = np.float32) -> Floats:
        """(height * width, 3), missing returns included."""
        xyz = np.empty((self.height, self.width, 3), dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            for axis, name in enumerate(_AXES):
                xyz[..., axis] = self.column(name)
        return xyz.reshape(-1, 3)

    def some_points(self, count: int) -> Floats:
        """About `count` usable points from all over the cloud, in its own precision."""
        columns = [self.column(name) for name in _AXES]
        for tried in (count, 8 * count):
            places = np.divmod(_scattered(len(self), tried), max(self.width, 1))
            xyz = np.stack([column[places] for column in columns], 1)
            if (usable := usable_points(xyz)).sum() > count / 2:
                break
        return xyz[usable][:count]

    @cached_property
    def xyz(self) -> Floats:
        """(N, 3) float32: the usable points, which are finite and not (0, 0, 0)."""
        xyz = self.coordinates()
        usable = usable_points(xyz)
        return xyz if usable.all() else np.compress(usable, xyz, axis=0)

    def float_records(self) -> tuple[Bytes, int, tuple[int, int, int]]:
        """Evenly spaced records with little-endian float32 x, y, z: bytes, step and offsets.

        The usual layouts are that already, and cost nothing.
        """
        plain = all(self.column(name).dtype == "<f4" for name in _AXES)
        if len(self) and plain and self._row_stride() == self.width * self.point_step:
            x, y, z = (self._field(name).offset for name in _AXES)
            return self.data, self.point_step, (x, y, z)
        return self.coordinates().astype("<f4").ravel().view(np.uint8), 12, (0, 4, 8)

    def with_moved(self, rows: NDArray[Any], xyz: Floats) -> "Cloud":
        """A copy in which these points have moved, and every other byte is as it was."""
        moved = replace(self, data=self.data.copy())
        for axis, name in enumerate(_AXES if len(rows) else ()):
            moved.column(name)[np.divmod(rows, self.width)] = xyz[:, axis]
        return moved

    def _field(self, name: str) -> Field:
        field = next((field for field in self.fields if field.name == name), None)
        if field is None:
            have = ", ".join(repr(field.name) for field in self.fields[:20]) or "none"
            raise CloudError(f"the cloud has no field '{name}' (it has {have})")
        if field.datatype not in _DTYPES:
            raise CloudError(f"the field '{name}' has the unknown datatype {field.datatype}")
        if name in _AXES and _DTYPES[field.datatype][0] != "f":
            raise CloudError(f"the field '{name}' holds integers of unknown unit, not metres")
        if field.offset + int(_DTYPES[field.datatype][1]) > self.point_step:
            raise CloudError(f"the field '{name}' lies outside the {self.point_step}-byte point")
        return field

    def _row_stride(self) -> int:
        """Drivers often get `row_step` wrong, so it counts only where the data bears it out."""
        row = self.width * self.point_step
        padded = self.height > 1 and row < self.row_step <= len(self.data) // self.height
        return self.row_step if padded else row


def check_limits(points: int, size: int) -> None:
    if points > MAX_POINTS or size > MAX_BYTES:
        raise CloudError(f"the cloud is over the limit of {MAX_POINTS} points or {MAX_BYTES} bytes")


def usable_points(xyz: Floats) -> Bools:
    x, y, z = xyz.T
    usable: Bools = (
        np.isfinite(x) & np.isfinite(y) & np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0))
    )
    return usable


def _scattered(total: int, count: int) -> Ints:
    """By the golden ratio, which no number of beams falls in step with."""
    return (
        (np.arange(count) * 0.6180339887 % 1 * total).astype(int)
        if total > count
        else np.arange(total)
    )
