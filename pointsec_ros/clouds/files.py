"""Files that hold one cloud each."""

import re
import warnings
from collections.abc import Sequence
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pointsec_ros.clouds.cloud import MAX_BYTES, Cloud
from pointsec_ros.clouds.cloud import UNREAD as UNREAD
from pointsec_ros.clouds.formats.text import holds_points
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError, naming_damage

FRAME = "lidar"
PERIOD_NS = 100_000_000
_ANY_TABLE = (".csv", ".tsv", ".txt", ".asc")  # endings that poses, times and notes have too
_FORMATS = {  # each ending's module in `formats`, which has `read` and may have `write`
    ".pcd": "pcd",
    ".ply": "ply",
    ".bin": "raw_floats",
    **dict.fromkeys((".npy", ".npz"), "arrays"),
    **dict.fromkeys((".las", ".laz"), "las"),
    **dict.fromkeys((".xyz", ".xyzi", ".pts", *_ANY_TABLE), "text"),
}
READABLE = tuple(_FORMATS)
WRITABLE = (".pcd", ".ply", ".las", ".laz", ".csv")


def is_cloud_file(path: Path, *, named: bool = False) -> bool:
    """A table that could hold anything counts only if the user `named` it."""
    suffix = path.suffix.lower()
    known = suffix in _FORMATS and (named or suffix not in _ANY_TABLE)
    return known and path.is_file() and not path.name.startswith("._")


def cloud_files(entries: Sequence[Path]) -> list[Path]:
    """Those of a folder. Tables count where it has no other clouds and most of them hold points."""
    if clouds := list(filter(is_cloud_file, entries)):
        return clouds
    for suffix in _ANY_TABLE:
        tables = [p for p in entries if p.suffix.lower() == suffix and is_cloud_file(p, named=True)]
        tried = tables[:: len(tables) // 8 + 1]
        if sum(map(holds_points, tried)) > len(tried) / 2:
            return tables
    return []


def natural_order(path: Path) -> list[Decimal | str]:
    """A sort key that puts 2 before 10, and decimal stamps in their order."""
    parts = re.split(r"((?<!\d)\d{10}\.\d+|\d+)", path.name.casefold())
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def read_file(path: Path, index: int = 0) -> Cloud:
    """A name in nanoseconds since 1970 is the stamp. Other files are taken as a 10 Hz sequence."""
    stamp = int(path.stem) if re.fullmatch(r"1\d{18}", path.stem) else (index + 1) * PERIOD_NS
    if path.stat().st_size > 4 * MAX_BYTES:
        raise CloudError(f"{path} is over the limit of {4 * MAX_BYTES} bytes")
    with naming_damage(str(path)), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _format(path).read(path, Header(stamp, FRAME))


def write_file(path: Path, cloud: Cloud) -> None:
    try:
        _format(path).write(path, cloud)
    except (ValueError, OverflowError) as error:
        raise CloudError(f"a {path.suffix} file cannot hold this cloud: {error}") from error


def _format(path: Path) -> ModuleType:
    """Imported on first use, as laspy may not be installed."""
    return import_module(f"pointsec_ros.clouds.formats.{_FORMATS[path.suffix.lower()]}")
