"""Wide, flat surfaces in a sample of points that may lie any way up."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numba import njit

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.compute.kernel_cache import provide_cache

provide_cache()

_LEAST_SHARE, _LEAST_POINTS = 0.012, 12
_THICKNESS, _FRINGE, _DEPTH = 0.12, 0.5, 1.0  # metres: on a plane, just off it, and well off it
_LEAST_SPREAD = 0.8  # metres, as a standard deviation: more than the side of a vehicle
_KEPT = 10  # one in so many of each group's planes is looked at closely


@dataclass(frozen=True)
class Surface:
    normal: Floats
    offset: float  # of the origin, along the normal
    share: float  # of the points
    before: float  # the share that lies well off it, on the normal's side
    behind: float
    spread: float  # in its narrower direction

    def heights(self, points: Floats) -> Floats:
        return points @ self.normal + self.offset

    def holds(self, points: Floats) -> Bools:
        return np.abs(self.heights(points)) < _THICKNESS

    def reversed(self) -> "Surface":
        return Surface(
            -self.normal, -self.offset, self.share, self.behind, self.before, self.spread
        )


def find_surfaces(
    points: Floats, groups: list[Floats], draws: int, least_z: float = 0.0
) -> list[Surface]:
    """Both faces of the fullest planes through triples of each group, the fullest first.

    Planes whose normal has less than `least_z` along z are passed over.
    """
    corners = [group[(_draws(draws) * len(group)).astype(int)] for group in groups]
    columns = np.ascontiguousarray(points.T)
    planes, counts = _planes(columns, np.hstack(corners), least_z)
    rows = np.argsort(-counts.reshape(-1, draws), 1, kind="stable")[:, : draws // _KEPT]
    rows = (rows + draws * np.arange(len(groups))[:, None]).ravel()
    rows = rows[counts[rows] >= max(_LEAST_SHARE * len(points), _LEAST_POINTS)]
    rows = rows[np.argsort(-counts[rows], kind="stable")]
    sides, means, covariances = _survey(columns, planes[rows])
    variances, axes = np.linalg.eigh(covariances)
    normals = axes[:, :, 0] * np.sign((axes[:, :, 0] * planes[rows, :3]).sum(1, keepdims=True))
    offsets, spreads = -(normals * means).sum(1), np.sqrt(variances[:, 1].clip(0))
    found = [
        Surface(normal, offset, on, before, behind, spread)
        for normal, offset, (on, fringes, before, behind), spread in zip(
            normals, offsets.tolist(), sides.tolist(), spreads.tolist(), strict=True
        )
        if on > fringes and spread > _LEAST_SPREAD
    ]
    return [face for surface in found for face in (surface, surface.reversed())]


def product(left: Floats, right: Floats) -> Floats:
    """By Torch: NumPy's own threads would go on spinning, against those of the next stages."""
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


@njit(cache=True, fastmath=True)
def _planes(columns: Floats, corners: Floats, least_z: float) -> tuple[Floats, Ints]:
    """Each triple's normal and offset, and how many points lie on its plane."""
    planes, counts = (
        np.zeros((corners.shape[1], 4), np.float32),
        np.zeros(corners.shape[1], np.int32),
    )
    for i in range(len(planes)):
        x, y, z = corners[0, i, 0], corners[0, i, 1], corners[0, i, 2]
        ux, uy, uz = corners[1, i, 0] - x, corners[1, i, 1] - y, corners[1, i, 2] - z
        vx, vy, vz = corners[2, i, 0] - x, corners[2, i, 1] - y, corners[2, i, 2] - z
        a, b, c = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        length = np.sqrt(a * a + b * b + c * c)
        if length < 1e-6 or abs(c) < least_z * length:
            continue
        a, b, c = a / length, b / length, c / length
        offset, count = -(a * x + b * y + c * z), 0
        for j in range(columns.shape[1]):
            height = a * columns[0, j] + b * columns[1, j] + c * columns[2, j] + offset
            count += abs(height) < np.float32(_THICKNESS)
        planes[i, 0], planes[i, 1], planes[i, 2], planes[i, 3], counts[i] = a, b, c, offset, count
    return planes, counts


@njit(cache=True, error_model="numpy", fastmath=True)
def _survey(columns: Floats, planes: Floats) -> tuple[Floats, Floats, Floats]:
    """The shares on, just off, before and behind each plane, and the moments of those on it.

    A slice through walls or bushes holds fewer points than lie just off it.
    """
    count = len(planes)
    sides, means, covariances = np.zeros((count, 4)), np.zeros((count, 3)), np.zeros((count, 3, 3))
    for i in range(count):
        a, b, c, offset = planes[i, 0], planes[i, 1], planes[i, 2], planes[i, 3]
        on = near = before = behind = x = y = z = xx = xy = xz = yy = yz = zz = 0.0
        for j in range(columns.shape[1]):
            u, v, w = columns[0, j], columns[1, j], columns[2, j]
            height = a * u + b * v + c * w + offset
            held = np.float64(abs(height) < _THICKNESS)
            on, near = on + held, near + (abs(height) < _FRINGE)
            before, behind = before + (height > _DEPTH), behind + (height < -_DEPTH)
            x, y, z = x + held * u, y + held * v, z + held * w
            xx, yy, zz = xx + held * u * u, yy + held * v * v, zz + held * w * w
            xy, xz, yz = xy + held * u * v, xz + held * u * w, yz + held * v * w
        sides[i], on = (on, near - on, before, behind), max(on, 1.0)
        means[i] = x, y, z = x / on, y / on, z / on
        covariances[i, 0, 0] = xx / on - x * x  # eigh reads the lower triangle
        covariances[i, 1, 0], covariances[i, 1, 1] = xy / on - x * y, yy / on - y * y
        covariances[i, 2] = xz / on - x * z, yz / on - y * z, zz / on - z * z
    return sides / columns.shape[1], means, covariances


@cache
def _draws(count: int) -> Floats:
    return np.random.default_rng(0).random((3, count))
