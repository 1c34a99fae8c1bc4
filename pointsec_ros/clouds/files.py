"""Files that hold one cloud each."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pointsec_ros.clouds.cloud import MAX_BYTES, Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError

FRAME = "lidar"
PERIOD_NS = 100_000_000
WRITABLE = (".pcd", ".ply")


def _read_pcd(path: Path, header: Header) -> Cloud:
    from pypcd4 import PointCloud

    pcd = PointCloud.from_path(path)
    meta, records = pcd.metadata, np.atleast_1d(pcd.pc_data)
    if len(records) != meta.points:
        raise CloudError(f"it holds {len(records)} points where its header says {meta.points}")
    organised = meta.height * meta.width == meta.points
    return Cloud.from_records(
        header, records.reshape(meta.height, meta.width) if organised else records
    )


def _read_ply(path: Path, header: Header) -> Cloud:
    from plyfile import PlyData

    return Cloud.from_records(header, PlyData.read(str(path))["vertex"].data)


def _read_bin(path: Path, header: Header) -> Cloud:
    """KITTI's four floats a point, or nuScenes' five, whose files end in .pcd.bin."""
    names = ["x", "y", "z", "intensity"] + ["ring"] * path.name.lower().endswith(".pcd.bin")
    data, dtype = path.read_bytes(), np.dtype([(name, "<f4") for name in names])
    if len(data) % dtype.itemsize:
        raise CloudError(f"its {len(data)} bytes are not whole points of {dtype.itemsize}")
    return Cloud.from_records(header, np.frombuffer(data, dtype))


def _read_npz(path: Path, header: Header) -> Cloud:
    with np.load(path) as file:
        extra = {name: file[name] for name in ["intensity"] if name in file}
        xyz = (file["xyz"] * file["scale"]).astype(np.float32)
    return Cloud.from_xyz(header, xyz, **{n: v.astype(np.float32) for n, v in extra.items()})


_READERS: dict[str, Callable[[Path, Header], Cloud]] = {
    ".pcd": _read_pcd,
    ".ply": _read_ply,
    ".bin": _read_bin,
    ".npz": _read_npz,
}


def is_cloud_file(path: Path) -> bool:
    return path.suffix.lower() in _READERS and path.is_file() and not path.name.startswith("._")


def natural_order(path: Path) -> list[int | str]:
    """A sort key that puts 2 before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name))]


def read_file(path: Path, index: int = 0) -> Cloud:
    """A name in nanoseconds since 1970 is the stamp. Other files are taken as a 10 Hz sequence."""
    stamp = int(path.stem) if re.fullmatch(r"1\d{18}", path.stem) else (index + 1) * PERIOD_NS
    if path.stat().st_size > 4 * MAX_BYTES:
        raise CloudError(f"{path} is over the limit of {4 * MAX_BYTES} bytes")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _READERS[path.suffix.lower()](path, Header(stamp, FRAME))
    except Exception as error:  # the libraries raise whatever the damage happens to cause
        cause = " ".join(str(error).split()[:30]) or type(error).__name__
        raise CloudError(f"cannot read {path}: {cause}") from error


def write_file(path: Path, cloud: Cloud) -> None:
    if any(field.length > 1 for field in cloud.fields):
        raise CloudError(f"a field of this cloud is an array: write a bag, not {path.suffix}")
    names = list(dict.fromkeys(field.name for field in cloud.fields))
    columns = [cloud.column(name).ravel() for name in names]
    columns = [column.astype(column.dtype.newbyteorder("<")) for column in columns]
    if path.suffix.lower() == ".ply":
        from plyfile import PlyData, PlyElement

        dtype = [(name, column.dtype) for name, column in zip(names, columns, strict=True)]
        PlyData([PlyElement.describe(np.rec.fromarrays(columns, dtype=dtype), "vertex")]).write(
            path
        )
    else:
        from pypcd4 import Encoding, PointCloud

        pcd = PointCloud.from_points(columns, names, [column.dtype.type for column in columns])
        pcd.metadata = pcd.metadata.derive(height=cloud.height, width=cloud.width)
        pcd.save(path, Encoding.BINARY)
