"""Numba kernels that find each point's neighbours along its scan line, as the sensor sees them."""

import numpy as np
from numba import njit, prange

from pointsec_ros.arrays import Floats, Ints

# The view is cut into cells of about 0.8 by 0.4 degrees. Rows are even in the sine of elevation.
VIEW_COLUMNS = 448
VIEW_ROWS = 288
VIEW_CROWD = 48  # of one cell, no more points than this are looked at
LINE_WEIGHT = 16.0  # on squares: a point above counts as four times as far as one beside
SAME_RAY = 2e-4  # radians: a second return of one pulse is no neighbour
FULL_TURN = 6.283185307179586
ARC_LINEAR = 0.97856  # a cubic for the arctangent, which both devices round alike
ARC_CUBIC = 0.19316


@njit(cache=True, parallel=True)
def view_points(count: int, xyz: Floats, origin: Floats, view: Floats) -> None:
    for i in prange(count):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        missing = x == 0 and y == 0 and z == 0
        z -= origin[2]
        distance = np.float32(0) if missing else np.sqrt(x * x + y * y + z * z)
        small, large = min(abs(x), abs(y)), max(abs(x), abs(y), np.float32(1e-9))
        ratio = small / large
        angle = ratio * (np.float32(ARC_LINEAR) - np.float32(ARC_CUBIC) * ratio * ratio)
        angle = np.float32(FULL_TURN / 4) - angle if abs(y) > abs(x) else angle
        angle = np.float32(FULL_TURN / 2) - angle if x < 0 else angle
        view[i, 0] = np.float32(FULL_TURN) - angle if y < 0 else angle
        view[i, 1] = z / max(distance, np.float32(1e-9))
        view[i, 2] = distance if np.float32(0) < distance < np.float32(1e4) else np.float32(0)


@njit(cache=True, inline="always")
def _column(azimuth: np.float32) -> int:
    return min(int(azimuth * np.float32(VIEW_COLUMNS / FULL_TURN)), VIEW_COLUMNS - 1)


@njit(cache=True, inline="always")
def _row(rise: np.float32, shift: np.float32) -> int:
    row = int((rise + np.float32(1)) * np.float32(VIEW_ROWS / 2) + shift)
    return max(0, min(row, VIEW_ROWS - 1))


@njit(cache=True)
def link_view(count: int, view: Floats, heads: Ints, links: Ints) -> None:
    for i in range(count):
        if view[i, 2] > 0:
            cell = _row(view[i, 1], np.float32(0)) * VIEW_COLUMNS + _column(view[i, 0])
            links[i], heads[cell] = heads[cell], i


@njit(cache=True, parallel=True)
def line_neighbours(
    count: int, asked: Floats, view: Floats, heads: Ints, links: Ints, pitch: Floats, steps: Floats
) -> None:
    for i in prange(count):
        azimuth, rise, distance = asked[i, 0], asked[i, 1], asked[i, 2]
        steps[:, :, i] = np.nan
        if distance == 0:
            continue
        left, right = np.float32(np.inf), np.float32(np.inf)
        first_row, middle = min(_row(rise, np.float32(-0.5)), VIEW_ROWS - 2), _column(azimuth)
        for row in range(first_row, first_row + 2):
            for column in range(middle - 1, middle + 2):
                turns = (column >= VIEW_COLUMNS) - (column < 0)
                start = azimuth - np.float32(turns) * np.float32(FULL_TURN)
                j = heads[row * VIEW_COLUMNS + column - turns * VIEW_COLUMNS]
                for _ in range(VIEW_CROWD):
                    if j < 0:
                        break
                    across, up = view[j, 0] - start, view[j, 1] - rise
                    beyond = abs(across) - pitch[0]
                    gap = beyond * beyond + np.float32(LINE_WEIGHT) * up * up
                    side = -1
                    if across < -np.float32(SAME_RAY) and gap < left:
                        side, left = 0, gap
                    elif across > np.float32(SAME_RAY) and gap < right:
                        side, right = 1, gap
                    if side >= 0:
                        steps[0, side, i], steps[1, side, i] = across, up
                        steps[2, side, i] = view[j, 2] - distance
                    j = links[j]
