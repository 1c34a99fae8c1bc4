"""The one solid that everything in a street is built from, and rays cast at it.

A solid is the cube [-1, 1]^3 cut by the quadric x^2 + y^2 + w z^2 <= r^2 under an affine map. That
gives boxes, rounded boxes, ellipsoids and cylinders. A solid with a finite `density` lets a ray
through to a random depth, as leaves, spokes and glass do.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from pointsec_ros.arrays import Floats, Ints

SOLID = 1e6


@dataclass(frozen=True)
class Solid:
    centre: Floats
    axes: Floats  # columns: the half-axes
    radius: float = 2.0
    z_weight: float = 1.0
    density: float = SOLID  # returns for each metre that a ray travels inside

    def moved(self, matrix: Floats, shift: ArrayLike = 0.0) -> "Solid":
        centre = matrix @ self.centre + np.asarray(shift)
        return Solid(centre, matrix @ self.axes, self.radius, self.z_weight, self.density)


def yaw_matrix(angle: float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def box(centre: ArrayLike, size: ArrayLike, radius: float = 2.0, density: float = SOLID) -> Solid:
    """A `radius` of 1 rounds the box to an ellipsoid; above 1.73 it keeps its corners."""
    return Solid(np.asarray(centre, float), np.diag(np.asarray(size) / 2), radius, 1.0, density)


def rod(start: ArrayLike, end: ArrayLike, radius: float, density: float = SOLID) -> Solid:
    first, last = np.asarray(start, float), np.asarray(end, float)
    along = (last - first) / 2
    x, y, z = along / np.sqrt(along @ along)
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)
    across = np.array([[1 + sign * x * x * a, x * y * a], [sign * x * y * a, sign + y * y * a]])
    across = np.vstack([across, [-sign * x, -y]]) * radius
    return Solid(first + along, np.column_stack([across, along]), 1.0, 0.0, density)


def pack(solids: list[Solid]) -> Floats:
    """(solids, 15): the centre, the axes by rows, and then radius, z_weight and density."""
    rows = [(*s.centre, *s.axes.flat, s.radius, s.z_weight, s.density) for s in solids]
    return np.array(rows).reshape(-1, 15)


def placed(packed: Floats, matrix: Floats, shift: ArrayLike) -> Floats:
    """As `Solid.moved`, of packed solids."""
    axes = (matrix @ packed[:, 3:12].reshape(-1, 3, 3)).reshape(-1, 9)
    return np.hstack([packed[:, :3] @ matrix.T + np.asarray(shift), axes, packed[:, 12:]])


def bounds(packed: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest corner of a box around the solids."""
    reach = np.abs(packed[:, 3:12].reshape(-1, 3, 3)).sum(2)
    return (packed[:, :3] - reach).min(0), (packed[:, :3] + reach).max(0)


def cast(packed: Floats, rays: Floats, azimuths: Floats, ranges: Floats, seed: int) -> Ints:
    """Shorten `ranges` to the first hit from the origin, and give its solid or -1.

    The unit `rays` (N, 3) come in the order of their `azimuths`, from -pi to pi.
    """
    hits, axes = np.full(len(rays), -1, np.int32), packed[:, 3:12].reshape(-1, 3, 3)
    reach = np.sqrt((np.abs(axes[:, :2]).sum(2) ** 2).sum(1))
    distance, bearing = np.hypot(packed[:, 0], packed[:, 1]), np.arctan2(packed[:, 1], packed[:, 0])
    spread = np.where(distance > reach, np.arcsin(reach / np.maximum(distance, reach)), np.pi)
    edges = (bearing + np.array([[-1], [1]]) * spread + np.pi) / (2 * np.pi)
    spans = azimuths.searchsorted((edges % 1 * 2 * np.pi - np.pi).astype(azimuths.dtype))
    spans += np.floor(edges).astype(int) * len(rays)
    _cast(packed, np.linalg.inv(axes), spans, rays, ranges, hits, seed)
    return hits


@njit(cache=True, error_model="numpy")
def _cast(
    packed: Floats,
    inverses: Floats,
    spans: Ints,
    rays: Floats,
    ranges: Floats,
    hits: Ints,
    seed: int,
) -> None:
    np.random.seed(seed)  # noqa: NPY002 (this is Numba's own generator)
    way, count = np.empty(3), len(rays)
    for index, inverse in enumerate(inverses):
        radius, z_weight, density = packed[index, 12:]
        eye = -(inverse * packed[index, :3]).sum(1)
        for step in range(spans[0, index], spans[1, index]):
            i = step + count if step < 0 else step - count if step >= count else step
            enter, leave = 0.0, ranges[i]
            x, y, z = rays[i, 0], rays[i, 1], rays[i, 2]
            for axis in range(3):
                way[axis] = inverse[axis, 0] * x + inverse[axis, 1] * y + inverse[axis, 2] * z
                one, other = (-1 - eye[axis]) / way[axis], (1 - eye[axis]) / way[axis]
                enter, leave = max(enter, min(one, other)), min(leave, max(one, other))
            if enter >= leave:
                continue
            a = way[0] ** 2 + way[1] ** 2 + z_weight * way[2] ** 2
            b = way[0] * eye[0] + way[1] * eye[1] + z_weight * way[2] * eye[2]
            c = eye[0] ** 2 + eye[1] ** 2 + z_weight * eye[2] ** 2 - radius**2
            if b * b <= a * c:
                continue
            root = np.sqrt(b * b - a * c)
            enter = max(enter, (-b - root) / a) - np.log(np.random.random()) / density  # noqa: NPY002
            if enter < min(leave, (-b + root) / a):
                ranges[i], hits[i] = enter, index
