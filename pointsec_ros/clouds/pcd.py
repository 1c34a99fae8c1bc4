"""PCL's .pcd files."""

import io
import itertools
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import recfunctions
from numpy.typing import NDArray
from pypcd4 import Encoding, MetaData, PointCloud

from pointsec_ros.clouds.cloud import check_limits
from pointsec_ros.errors import CloudError

_MOST_HEADER_LINES, _MOST_VALUES = 1000, 1 << 12
_PADDING = "#$%&~~"  # how pypcd4 begins the name of a field called _


def read_pcd(path: Path) -> NDArray[Any]:
    """The records, in rows if the cloud is organised."""
    with path.open("rb") as file:
        lines = [file.readline(1 << 16).decode("utf-8-sig", "replace").strip()]
        while not lines[-1].upper().startswith("DATA") and len(lines) < _MOST_HEADER_LINES:
            lines.append(file.readline(1 << 16).decode(errors="replace").strip())
        meta = _parse_header(lines)
        dtype = meta.build_dtype()
        check_limits(meta.points, meta.points * dtype.itemsize)
        data = file.read()
    if meta.data == Encoding.ASCII:
        records = np.loadtxt(io.BytesIO(data), dtype, ndmin=1, max_rows=meta.points + 1)
    else:
        packed = meta.data != Encoding.BINARY and meta.points
        if packed and struct.unpack_from("<II", data)[1] != meta.points * dtype.itemsize:
            raise CloudError("its compressed data does not have the size that its header says")
        records = PointCloud.from_fileobj(io.BytesIO(meta.compose_header().encode() + data)).pc_data
    if len(records) != meta.points:
        raise CloudError(f"it holds {len(records)} points where its header says {meta.points}")
    named = [name for name in records.dtype.names or () if not name.startswith(_PADDING)]
    records = recfunctions.repack_fields(records[named])
    return (
        records.reshape(meta.height, meta.width)
        if meta.height * meta.width == meta.points
        else records
    )


def _parse_header(lines: list[str]) -> MetaData:
    words = {key.upper(): values for key, *values in filter(None, map(str.split, lines))}
    if missing := [
        key for key in ("FIELDS", "SIZE", "TYPE", "WIDTH", "DATA") if not words.get(key)
    ]:
        raise CloudError(f"its header has no {missing[0]} line")
    if sum(map(int, words.setdefault("COUNT", ["1"] * len(words["FIELDS"])))) > _MOST_VALUES:
        raise CloudError(f"its points are over the limit of {_MOST_VALUES} values")
    words.setdefault("POINTS", [str(int(words["WIDTH"][0]) * int(words.get("HEIGHT", "1")[0]))])
    kept = words.keys() - {"VERSION", "VIEWPOINT"}
    return MetaData.parse_header([" ".join(itertools.chain([key], words[key])) for key in kept])


def write_pcd(path: Path, columns: dict[str, NDArray[Any]], height: int, width: int) -> None:
    kinds = [column.dtype.type for column in columns.values()]
    pcd = PointCloud.from_points(list(columns.values()), list(columns), kinds)
    pcd.metadata = pcd.metadata.derive(height=height, width=width)
    pcd.save(path, Encoding.BINARY)
