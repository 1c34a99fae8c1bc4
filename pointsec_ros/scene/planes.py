"""Wide, flat surfaces in a sample of points that may lie any way up."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numba import njit

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.compute.kernel_cache import provide_cache

provide_cache(__file__)

_LEAST_SHARE, _LEAST_POINTS = 0.012, 12
_THICKNESS, _FRINGE, _DEPTH = 0.12, 0.5, 1.0  # metres: on a plane, just off it, and well off it
_LEAST_SPREAD = 0.8  # metres, as a standard deviation: more than the side of a vehicle
_KEPT = 10  # one in so many of each group's planes is looked at closely

Point = tuple[float, float, float]


class Surface(NamedTuple):
    x: float  # its normal
    y: float
    z: float
    offset: float  # of the origin, along the normal
    share: float  # of the points
    before: float  # the share that lies well off it, on the normal's side
    behind: float
    spread: float  # in its narrower direction

    @property
    def normal(self) -> Floats:
        return np.array(self[:3])

    def height(self, point: Point) -> float:
        return self.x * point[0] + self.y * point[1] + self.z * point[2] + self.offset

    def holds(self, points: Floats) -> Bools:
        return np.abs(points @ self.normal + self.offset) < _THICKNESS


def find_surfaces(
    points: Floats, groups: list[Floats], draws: int, least_z: float = 0.0
) -> list[Surface]:
    """Both faces of the fullest planes through triples of each group, the fullest first.

    Planes whose normal has less than `least_z` along z are passed over.
    """
    sizes, columns = np.array([len(group) for group in groups]), np.ascontiguousarray(points.T)
    pool = np.ascontiguousarray(np.concatenate(groups))
    table = _surfaces(columns, pool, sizes, _draws(draws), least_z)
    return list(map(Surface._make, table.tolist()))


def product(left: Floats, right: Floats) -> Floats:
    """By Torch: NumPy's own threads would go on spinning, against those of the next stages."""
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


@njit(cache=True, nogil=True)
def _surfaces(columns: Floats, pool: Floats, sizes: Ints, draws: Floats, least_z: float) -> Floats:
    """The rows of `Surface`. The groups lie one after the other in `pool`."""
    tried, first = draws.shape[1], 0
    planes, counts = np.zeros((len(sizes) * tried, 4), np.float32), np.zeros(len(sizes) * tried)
    kept = np.zeros(len(counts))
    for group, size in enumerate(sizes):
        for i in range(tried):
            a, b = pool[first + int(draws[0, i] * size)], pool[first + int(draws[1, i] * size)]
            c = pool[first + int(draws[2, i] * size)]
            counts[group * tried + i] = _plane(columns, a, b, c, least_z, planes[group * tried + i])
        for _ in range(tried // _KEPT):
            best = group * tried + _fullest(counts[group * tried : (group + 1) * tried])
            kept[best], counts[best] = counts[best], -1
        first += size
    table, found = np.zeros((2 * len(sizes) * (tried // _KEPT), 8)), 0
    for _ in range(len(table) // 2):
        best = _fullest(kept)
        if kept[best] < max(_LEAST_SHARE * columns.shape[1], _LEAST_POINTS):
            break
        kept[best] = 0
        found += 2 * _survey(columns, planes[best], table[found], table[found + 1])
    return table[:found]


@njit(error_model="numpy")
def _fullest(counts: Floats) -> int:
    best = 0
    for i in range(len(counts)):
        best = i if counts[i] > counts[best] else best
    return best


@njit(fastmath=True)
def _plane(columns: Floats, p: Floats, q: Floats, r: Floats, least_z: float, plane: Floats) -> int:
    """Fills in the normal and offset of a triple, and gives how many points lie on its plane."""
    ux, uy, uz = q[0] - p[0], q[1] - p[1], q[2] - p[2]
    vx, vy, vz = r[0] - p[0], r[1] - p[1], r[2] - p[2]
    a, b, c = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    length = np.sqrt(a * a + b * b + c * c)
    if length < 1e-6 or abs(c) < least_z * length:
        return 0
    a, b, c = a / length, b / length, c / length
    offset, count = -(a * p[0] + b * p[1] + c * p[2]), np.float32(0)
    for j in range(columns.shape[1]):
        height = a * columns[0, j] + b * columns[1, j] + c * columns[2, j] + offset
        count += np.float32(abs(height) < np.float32(_THICKNESS))
    plane[0], plane[1], plane[2], plane[3] = a, b, c, offset
    return int(count)


@njit(error_model="numpy", fastmath=True)
def _survey(columns: Floats, plane: Floats, face: Floats, back: Floats) -> bool:
    """Fits both faces to the points on the plane, and says whether they are a wide surface.

    A slice through walls or bushes holds fewer points than lie just off it.
    """
    a, b, c, offset = plane[0], plane[1], plane[2], plane[3]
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
    if 2 * on <= near:
        return False
    x, y, z, total = x / on, y / on, z / on, columns.shape[1]
    diagonal = xx / on - x * x, yy / on - y * y, zz / on - z * z
    variance, u, v, w = _flattest(
        diagonal, xy / on - x * y, yz / on - y * z, xz / on - x * z, plane
    )
    for row, sign in ((face, 1), (back, -1)):
        row[0], row[1], row[2], row[3] = (
            sign * u,
            sign * v,
            sign * w,
            -sign * (u * x + v * y + w * z),
        )
        row[4], row[7] = on / total, np.sqrt(max(variance, 0))
    face[5] = back[6] = before / total
    face[6] = back[5] = behind / total
    return face[7] > _LEAST_SPREAD


@njit(error_model="numpy")
def _flattest(
    diagonal: Point, xy: float, yz: float, xz: float, guess: Floats
) -> tuple[float, float, float, float]:
    """A covariance's middle eigenvalue, and its least axis on the side of a close `guess`.

    The axis is the greatest of the adjugate. On a wide surface each product gains two digits.
    """
    xx, yy, zz = diagonal
    aa, bb, cc = yy * zz - yz * yz, zz * xx - xz * xz, xx * yy - xy * xy
    ab, bc, ca = yz * xz - xy * zz, xz * xy - yz * xx, xy * yz - xz * yy
    u, v, w, greater = float(guess[0]), float(guess[1]), float(guess[2]), 0.0
    for _ in range(6):
        u, v, w = aa * u + ab * v + ca * w, ab * u + bb * v + bc * w, ca * u + bc * v + cc * w
        greater = max(np.sqrt(u * u + v * v + w * w), 1e-30)  # the other eigenvalues' product
        u, v, w = u / greater, v / greater, w / greater
    least = xx * u * u + yy * v * v + zz * w * w + 2 * (xy * u * v + yz * v * w + xz * u * w)
    half = (xx + yy + zz - least) / 2
    return half - np.sqrt(max(half * half - greater, 0)), u, v, w


@cache
def _draws(count: int) -> Floats:
    return np.random.default_rng(0).random((3, count))
