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


def cast(solids: list[Solid], rays: Floats, ranges: Floats, seed: int) -> Ints:
    """Shorten `ranges` (beams, azimuths) to the first hit from the origin; give its solid or -1.

    The azimuths of `rays` (beams, azimuths, 3) go evenly once round, from -pi.
    """
    hits = np.full(ranges.shape, -1, np.int32)
    if solids:
        centres, axes = np.array([s.centre for s in solids]), np.array([s.axes for s in solids])
        forms = np.array([(s.radius, s.z_weight, s.density) for s in solids])
        reach = np.sqrt((np.abs(axes[:, :2]).sum(2) ** 2).sum(1))
        _cast(centres, np.linalg.inv(axes), forms, reach, rays, ranges, hits, seed)
    return hits


@njit(cache=True, error_model="numpy")
def _cast(
    centres: Floats,
    inverses: Floats,
    forms: Floats,
    reach: Floats,
    rays: Floats,
    ranges: Floats,
    hits: Ints,
    seed: int,
) -> None:
    np.random.seed(seed)  # noqa: NPY002 (this is Numba's own generator)
    beams, azimuths = ranges.shape
    way = np.empty(3)
    for index, centre in enumerate(centres):
        inverse, (radius, z_weight, density) = inverses[index], forms[index]
        eye = -(inverse * centre).sum(1)
        distance = np.hypot(centre[0], centre[1])
        spread = np.arcsin(reach[index] / distance) if distance > reach[index] else np.pi
        first = int((np.arctan2(centre[1], centre[0]) - spread + 3 * np.pi) / 2 / np.pi * azimuths)
        for step in range(min(int(spread / np.pi * azimuths) + 3, azimuths)):
            column = (first + step) % azimuths
            for beam in range(beams):
                ray = rays[beam, column]
                enter, leave = 0.0, ranges[beam, column]
                for axis in range(3):
                    row = inverse[axis]
                    way[axis] = row[0] * ray[0] + row[1] * ray[1] + row[2] * ray[2]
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
                    ranges[beam, column], hits[beam, column] = enter, index
