"""The Gaussian mixture of latent points: one component for each class, or for each part.

The means lie on a cubic lattice. A masked point is at most 4.33 from its mean along each axis,
which is under half the spacing, so the nearest mean is always its own.
"""

from functools import cache

import numpy as np

from pointsec_ros.arrays import Floats, Ints

SPACING = 10.0


def _side(count: int) -> int:
    return next(side for side in range(1, count + 1) if side**3 >= count)


@cache
def component_means(count: int) -> Floats:
    side = _side(count)
    cells = np.column_stack(np.unravel_index(np.arange(count), (side, side, side)))
    means = (SPACING * (cells - (side - 1) / 2)).astype(np.float32)
    means.flags.writeable = False
    return means


def nearest_component(latent: Floats, count: int) -> Ints:
    """For points (..., 3): the component whose lattice cell holds each, or -1 if none does."""
    side = _side(count)
    with np.errstate(invalid="ignore"):
        cells = np.rint(latent / SPACING + (side - 1) / 2)
    inside = np.asarray(((cells >= 0) & (cells < side)).all(-1))
    index = np.where(inside[..., None], cells, 0).astype(np.int64) @ (side * side, side, 1)
    return np.where(inside & (index < count), index, -1)
