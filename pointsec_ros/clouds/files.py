"""Files that hold one cloud each."""

import re
import warnings
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import numpy as np

from pointsec_ros.clouds.cloud import MAX_BYTES, Cloud, check_limits
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError, naming_damage

FRAME = "lidar"
PERIOD_NS = 100_000_000
WRITABLE = (".pcd", ".ply")
_COLUMNS, _MOST_COLUMNS = ("x", "y", "z", "intensity", "ring"), 32


def _read_pcd(path: Path, header: Header) -> Cloud:
    from pointsec_ros.clouds.pcd import read_pcd

    return Cloud.from_records(header, read_pcd(path))


def _read_ply(path: Path, header: Header) -> Cloud:
    from plyfile import PlyData

    with path.open("rb") as file:  # plyfile makes room for whatever the header claims
        text = file.read(1 << 16).partition(b"end_header")[0]
    check_limits(max(map(int, re.findall(rb"element\s+\S+\s+(\d+)", text)), default=0), 0)
    return Cloud.from_records(header, PlyData.read(str(path))["vertex"].data)


def _read_bin(path: Path, header: Header) -> Cloud:
    """KITTI's four floats a point, or nuScenes' five, of which the last is a ring's number."""
    check_limits(0, path.stat().st_size)
    data = path.read_bytes()
    fifths = np.frombuffer(data, "<f4", len(data) // 4)[4::5]
    rings = len(data) % 20 == 0 and len(fifths) > 16 and np.isin(fifths, np.arange(256)).all()
    names = _COLUMNS[: 5 if rings or path.name.lower().endswith(".pcd.bin") else 4]
    dtype = np.dtype([(name, "<f4") for name in names])
    if len(data) % dtype.itemsize:
        raise CloudError(f"its {len(data)} bytes are not whole points of {dtype.itemsize}")
    return Cloud.from_records(header, np.frombuffer(data, dtype))


def _read_npy(path: Path, header: Header) -> Cloud:
    """Records, or rows of x, y, z and further columns."""
    array = np.load(path, mmap_mode="r")
    check_limits(0, array.nbytes)
    if array.dtype.names and array.ndim <= 2:
        return Cloud.from_records(header, array)
    if (
        array.ndim not in (2, 3)
        or not 3 <= array.shape[-1] <= _MOST_COLUMNS
        or array.dtype.kind != "f"
    ):
        raise CloudError(f"it holds {array.shape} of {array.dtype}, not rows of x, y, z as floats")
    array = array.astype(np.result_type(array, np.float32), copy=False)
    names = ["intensity", *(f"column_{index}" for index in range(4, _MOST_COLUMNS))]
    extra = dict(zip(names, np.moveaxis(array[..., 3:], -1, 0), strict=False))
    return Cloud.from_xyz(header, array[..., :3], **extra)


def _read_npz(path: Path, header: Header) -> Cloud:
    with np.load(path) as file:
        check_limits(0, sum(member.file_size for member in file.zip.infolist()))
        extra = {name: file[name] for name in ["intensity"] if name in file}
        xyz = (file["xyz"] * file["scale"]).astype(np.float32)
    return Cloud.from_xyz(header, xyz, **{n: v.astype(np.float32) for n, v in extra.items()})


_READERS: dict[str, Callable[[Path, Header], Cloud]] = {
    ".pcd": _read_pcd,
    ".ply": _read_ply,
    ".bin": _read_bin,
    ".npy": _read_npy,
    ".npz": _read_npz,
}


def is_cloud_file(path: Path) -> bool:
    return path.suffix.lower() in _READERS and path.is_file() and not path.name.startswith("._")


def natural_order(path: Path) -> list[Decimal | str]:
    """A sort key that puts 2 before 10, and decimal stamps in their order."""
    parts = re.split(r"((?<!\d)\d{10}\.\d+|\d+)", path.name.casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def read_file(path: Path, index: int = 0) -> Cloud:
    """A name in nanoseconds since 1970 is the stamp. Other files are taken as a 10 Hz sequence."""
    stamp = int(path.stem) if re.fullmatch(r"1\d{18}", path.stem) else (index + 1) * PERIOD_NS
    if path.stat().st_size > 4 * MAX_BYTES:
        raise CloudError(f"{path} is over the limit of {4 * MAX_BYTES} bytes")
    with naming_damage(str(path)), warnings.catch_warnings(action="ignore"):
        return _READERS[path.suffix.lower()](path, Header(stamp, FRAME))


def write_file(path: Path, cloud: Cloud) -> None:
    fields = [field for field in cloud.fields if field.name not in ("", "_")]  # those are padding
    if any(field.length > 1 for field in fields):
        raise CloudError(f"a field of this cloud is an array: write a bag, not {path.suffix}")
    columns = {field.name: cloud.column(field.name).ravel() for field in fields}
    columns = {
        name: values.astype(values.dtype.newbyteorder("<")) for name, values in columns.items()
    }
    if path.suffix.lower() == ".ply":
        from plyfile import PlyData, PlyElement

        records = np.rec.fromarrays(
            list(columns.values()), [(n, v.dtype) for n, v in columns.items()]
        )
        PlyData([PlyElement.describe(records, "vertex")]).write(path)
    else:
        from pointsec_ros.clouds.pcd import write_pcd

        write_pcd(path, columns, cloud.height, cloud.width)
