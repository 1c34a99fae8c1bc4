"""A PointCloud2 in any layout, and its coordinates."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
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
_INTENSITIES = ("intensity", "scalar_intensity", "reflectivity", "reflectance", "remission", "i")
_WIDE = {"i8": "int64 field ", "u8": "uint64 field "}  # how a note on such a field begins

UNREAD = "unread"  # the note that names what else a file holds, which its cloud does not


class Field(NamedTuple):
    name: str
    offset: int
    datatype: int
    length: int = 1  # PointField's `count`


# A latent cloud's points, in every format.
LATENT_FIELDS = (Field("x", 0, 7), Field("y", 4, 7), Field("z", 8, 7), Field("legend", 12, 6))
LATENT_STEP = 16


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
    # What a cloud file said that PointCloud2 has no place for, so that it can be written again.
    file_notes: Mapping[str, str] = dataclasses.field(default_factory=dict)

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
        message = deserialise(POINT_CLOUD, wire)
        return cls.of(message, Header.of(message))

    @classmethod
    def of(cls, m: Any, header: Header) -> "Cloud":
        """From a PointCloud2 of rclpy or of a bag library."""
        fields = tuple(Field(f.name, f.offset, f.datatype, f.count) for f in m.fields)
        layout = m.height, m.width, fields, m.point_step, m.row_step
        return cls(header, *layout, m.data, m.is_bigendian, m.is_dense)

    @classmethod
    def from_records(
        cls, header: Header, records: NDArray[Any], file_notes: Mapping[str, str] | None = None
    ) -> "Cloud":
        """From a structured array of one or two dimensions."""
        names, notes = records.dtype.names or (), dict(file_notes or {})
        dtype = np.dtype([(name, records.dtype[name].newbyteorder("<")) for name in names])
        fields = []
        for name, (kind, offset, *_) in (dtype.fields or {}).items():
            code, length = kind.base.str[1:], math.prod(kind.shape)
            if code in _WIDE:  # PointField has none, so a stamp in nanoseconds becomes two words
                notes[_WIDE[code] + name], code, length = "", "u4", 2 * length
            if code not in _DATATYPES:
                raise CloudError(f"PointCloud2 has no type for the field '{name}'")
            fields.append(Field(name, offset, _DATATYPES[code], length))
        packed = np.ascontiguousarray(np.atleast_2d(records), dtype)
        (height, width), step = packed.shape, dtype.itemsize
        layout = height, width, tuple(fields), step, width * step
        return cls(header, *layout, packed.ravel().view(np.uint8), file_notes=notes)

    @classmethod
    def from_xyz(cls, header: Header, xyz: Floats, **extra: NDArray[Any]) -> "Cloud":
        """From points (N, 3) or (rows, N, 3), with any further fields."""
        columns = dict(zip(_AXES, np.moveaxis(xyz, -1, 0), strict=True)) | extra
        return cls.from_records(header, records_of(columns, xyz.shape[:-1]))

    def to_records(self) -> NDArray[Any]:
        """(height, width): every field but padding, little-endian, as `from_records` takes it."""
        columns = {}
        for field in self.fields:
            if field.name in ("", "_"):
                continue
            values = self._elements(field.name, max(field.length, 1))
            values = values.astype(values.dtype.newbyteorder("<"), order="C")
            for code, note in _WIDE.items():
                if note + field.name in self.file_notes:
                    values = values.view(f"<{code}")
            columns[field.name] = values[..., 0] if values.shape[-1] == 1 else values
        return records_of(columns, (self.height, self.width))

    def to_wire(self) -> memoryview:
        fields = [TYPES.types["sensor_msgs/msg/PointField"](*field) for field in self.fields]
        plain = ("height", "width", "is_bigendian", "point_step", "row_step", "data", "is_dense")
        values = {name: getattr(self, name) for name in plain}
        return serialise(POINT_CLOUD, self.header, fields=fields, **values)

    def checked(self) -> "Cloud":
        """The cloud, once it is known to have x, y and z."""
        _ = self._axes
        return self

    def column(self, name: str) -> NDArray[Any]:
        """A view (height, width) of one field's first element."""
        if not len(self):
            return np.empty((self.height, self.width), np.float32)
        return self._elements(name, 1)[..., 0]

    def intensities(self) -> Floats:
        """(height * width,) float32, as the sensor gave them. Zeros if it gave none."""
        names = {field.name.lower(): field.name for field in self.fields}
        name = next((names[known] for known in _INTENSITIES if known in names), None)
        values = np.zeros(len(self)) if name is None else self.column(name)
        return values.astype(np.float32).ravel()

    def coordinates(self, dtype: type[np.floating] = np.float32) -> Floats:
        """(height * width, 3), missing returns included."""
        xyz = np.empty((self.height, self.width, 3), dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            for axis, column in enumerate(self._axes):
                xyz[..., axis] = column
        return xyz.reshape(-1, 3)

    def some_points(self, count: int) -> Floats:
        """About `count` usable points from all over the cloud, in its own precision."""
        for tried in (count, 8 * count):
            rows = _scattered(len(self), tried)
            places = (0, rows) if self.height == 1 else np.divmod(rows, max(self.width, 1))
            by_axis = np.array([column[places] for column in self._axes])
            if np.count_nonzero(usable := usable_points(by_axis.T)) > count / 2:
                break
        return np.ascontiguousarray(by_axis.compress(usable, 1)[:, :count].T)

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
        plain = all(column.dtype == "<f4" for column in self._axes)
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

    def with_rows(self, rows: Ints) -> "Cloud":
        """An unorganised copy that holds these points, in this order. They may repeat."""
        shape = self.height, self.width, self.point_step
        points = np.ndarray(shape, np.uint8, self.data, 0, (self._row_stride(), self.point_step, 1))
        data = points[np.divmod(rows, max(self.width, 1))].ravel()
        return replace(self, height=1, width=len(rows), row_step=len(data), data=data)

    @cached_property
    def _axes(self) -> list[NDArray[Any]]:
        return [self.column(name) for name in _AXES]

    def _elements(self, name: str, count: int) -> NDArray[Any]:
        """A view (height, width, count) of one field."""
        field = self._field(name, count)
        dtype = np.dtype((">" if self.is_bigendian else "<") + _DTYPES[field.datatype])
        shape = self.height, self.width, count
        if not len(self):
            return np.empty(shape, dtype)
        strides = self._row_stride(), self.point_step, dtype.itemsize
        return np.ndarray(shape, dtype, self.data, field.offset, strides)

    def _field(self, name: str, count: int = 1) -> Field:
        field = next((field for field in self.fields if field.name == name), None)
        if field is None:
            have = ", ".join(repr(field.name) for field in self.fields[:20]) or "none"
            raise CloudError(f"the cloud has no field '{name}' (it has {have})")
        if field.datatype not in _DTYPES:
            raise CloudError(f"the field '{name}' has the unknown datatype {field.datatype}")
        if name in _AXES and _DTYPES[field.datatype][0] != "f":
            raise CloudError(f"the field '{name}' holds integers of unknown unit, not metres")
        if field.offset + count * int(_DTYPES[field.datatype][1]) > self.point_step:
            raise CloudError(f"the field '{name}' lies outside the {self.point_step}-byte point")
        return field

    def _row_stride(self) -> int:
        """Drivers often get `row_step` wrong, so it counts only where the data bears it out."""
        row = self.width * self.point_step
        padded = self.height > 1 and row < self.row_step <= len(self.data) // self.height
        return self.row_step if padded else row


def records_of(columns: Mapping[str, NDArray[Any]], shape: tuple[int, ...]) -> NDArray[Any]:
    """A structured array of this shape. A column's further axes make it an array field."""
    records = np.empty(shape, [(n, c.dtype, c.shape[len(shape) :]) for n, c in columns.items()])
    for name, column in columns.items():
        records[name] = column
    return records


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
    return (_golden_steps(count) * total).astype(int) if total > count else np.arange(total)


@cache
def _golden_steps(count: int) -> Floats:
    """From 0 to 1 by the golden ratio, which no number of beams falls in step with."""
    return np.arange(count) * 0.6180339887 % 1
