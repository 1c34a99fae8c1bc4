"""The .bin files of KITTI, nuScenes and their like: float32 values, with no header at all."""

from pathlib import Path

import numpy as np

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.cloud import Cloud, check_limits
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError

_COLUMNS = ("x", "y", "z", "intensity", "ring", "column_5", "column_6", "column_7")
_WIDTHS = range(3, len(_COLUMNS) + 1)
_BLOCK, _BLOCKS = 840, 12  # values that are looked at. Every width divides a block
_CHANCE = 25.0  # a chi-square that columns of one distribution reach once in thousands of files
_FARTHEST = 1e8  # metres


def read(path: Path, header: Header) -> Cloud:
    check_limits(0, path.stat().st_size)
    data = path.read_bytes()
    values = np.frombuffer(data, "<f4", len(data) // 4)
    width = 5 if path.name.lower().endswith(".pcd.bin") else _values_a_point(values)
    dtype = np.dtype([(name, "<f4") for name in _COLUMNS[:width]])
    if len(data) % dtype.itemsize:
        raise CloudError(f"its {len(data)} bytes are not whole points of {dtype.itemsize}")
    sizes = np.abs(_sample(values)[::width])
    if np.count_nonzero(np.isfinite(sizes) & (sizes > _FARTHEST)) > len(sizes) / 10:
        raise CloudError("its values are not float32 metres: if they are float64, save a .npy")
    return Cloud.from_records(header, np.frombuffer(data, dtype))


def _values_a_point(values: Floats) -> int:
    """Cut at the wrong width, every column is the same blend of x, y, z and the rest.

    So the right one is where the columns differ most, by the Kruskal-Wallis statistic.
    """
    sizes = np.abs(_sample(values))
    ranks = np.searchsorted(np.sort(sizes), sizes).astype(float)
    if ranks.any():
        ranks = (ranks - ranks.mean()) / ranks.std()
        contrasts = {
            width: sum(
                c.sum() ** 2 / max(len(c), 1) for c in (ranks[i::width] for i in range(width))
            )
            for width in _WIDTHS
        }
        if (best := max(contrasts.values())) > _CHANCE:  # its multiples do as well
            return min(width for width, contrast in contrasts.items() if contrast > best / 2)
    fits = [width for width in (3, 4, 5) if not len(values) % width]
    if 4 in fits and ((values[3::4] >= 0) & (values[3::4] <= 1)).all():  # KITTI's reflectances
        return 4
    if 5 in fits and np.isin(values[4::5], np.arange(256)).all():  # nuScenes' rings
        return 5
    if not {3, 4} <= {*fits}:
        return 3 if 3 in fits else 4
    raise CloudError("its values do not show how many make a point: save them as rows in a .npy")


def _sample(values: Floats) -> Floats:
    blocks = values[: len(values) - len(values) % _BLOCK].reshape(-1, _BLOCK)
    return blocks[:: len(blocks) // _BLOCKS].ravel() if len(blocks) > _BLOCKS else values
