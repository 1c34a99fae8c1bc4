"""Numba kernels that compare points with their neighbours along the sensor's scan lines."""

import numpy as np
from numba import njit, prange

from pointsec_ros.arrays import Floats, Ints

# The view is cut into cells of about 0.8 by 0.4 degrees. Rows are even in the sine of elevation.
VIEW_COLUMNS = 448
VIEW_ROWS = 288
VIEW_CROWD = 48  # of one cell, no more points than this are looked at
LINE_WEIGHT = 16.0  # on squares: a point above counts as four times as far as one beside
SAME_RAY = 2e-4  # radians: a second return of one pulse is no neighbour
SAME_SURFACE = 0.4  # metres of range between neighbours
TELLING_STEP = 0.05  # metres of range between neighbours that show the sensor's height,
TELLING_RANGE = 25.0  # up to this range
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


@njit(cache=True, inline="always")
def _find_neighbours(
    azimuth: np.float32, rise: np.float32, view: Floats, heads: Ints, links: Ints, pitch: np.float32
) -> tuple[int, int]:
    left = right = -1
    left_gap = right_gap = np.float32(np.inf)
    first_row, middle = min(_row(rise, np.float32(-0.5)), VIEW_ROWS - 2), _column(azimuth)
    for row in range(first_row, first_row + 2):
        for column in range(middle - 1, middle + 2):
            turns = (column >= VIEW_COLUMNS) - (column < 0)
            start = azimuth - np.float32(turns) * np.float32(FULL_TURN)
            j = heads[row * VIEW_COLUMNS + column - turns * VIEW_COLUMNS]
            for _ in range(VIEW_CROWD):
                if j < 0:
                    break
                across, up = view[np.uint32(j), 0] - start, view[np.uint32(j), 1] - rise
                beyond = abs(across) - pitch
                gap = beyond * beyond + np.float32(LINE_WEIGHT) * up * up
                if (across < -np.float32(SAME_RAY)) & (gap < left_gap):
                    left, left_gap = j, gap
                if (across > np.float32(SAME_RAY)) & (gap < right_gap):
                    right, right_gap = j, gap
                j = links[np.uint32(j)]
    return left, right


@njit(cache=True, inline="always")
def _turn(first: np.float32, second: np.float32) -> np.float32:
    across = abs(first - second)
    return min(across, np.float32(FULL_TURN) - across)


@njit(cache=True, parallel=True)
def measure_lines(
    count: int,
    asked: Floats,
    size: int,
    distinct: Ints,
    view: Floats,
    heads: Ints,
    links: Ints,
    pitch: Floats,
    measures: Floats,
) -> None:
    for i in prange(count):
        azimuth, rise, distance = asked[i, 0], asked[i, 1], asked[i, 2]
        if distance == 0 or i % size >= distinct[i // size]:
            continue
        left, right = _find_neighbours(azimuth, rise, view, heads, links, pitch[0])
        across_l = up_l = behind_l = across_r = up_r = behind_r = np.float32(np.nan)
        if left >= 0:
            across_l = _turn(view[left, 0], azimuth)
            up_l, behind_l = view[left, 1] - rise, view[left, 2] - distance
        if right >= 0:
            across_r = _turn(view[right, 0], azimuth)
            up_r, behind_r = view[right, 1] - rise, view[right, 2] - distance
        on_left = abs(behind_l) < np.float32(SAME_SURFACE) and abs(up_l) < across_l
        on_right = abs(behind_r) < np.float32(SAME_SURFACE) and abs(up_r) < across_r
        share = across_l / (across_l + across_r)
        kink = abs(up_l + share * (up_r - up_l))
        measures[0, i], measures[1, i] = distance, np.fmin(across_l, across_r)
        measures[2, i] = np.fmin(behind_l, behind_r)
        if on_left or on_right:
            measures[3, i] = np.fmin(kink, np.fmin(abs(up_l), abs(up_r))) * distance
            measures[4, i] = np.fmin(abs(behind_l), abs(behind_r))
        if on_left and on_right:
            measures[5, i] = kink * distance
            measures[6, i] = abs(behind_l + share * (behind_r - behind_l))
        if on_left and abs(behind_l) > np.float32(TELLING_STEP) and distance < TELLING_RANGE:
            measures[7, i] = -up_l * distance * distance / behind_l
