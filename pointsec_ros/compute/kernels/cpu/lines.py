"""Numba kernels that compare points with their neighbours along the sensor's scan lines."""

import numpy as np

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.kernels.cpu.common import at, helper, kernel, single, whole
from pointsec_ros.compute.kernels.cpu.vectors import WIDTH, counting, if_less, least, load

# The view is cut into cells of about 0.8 by 0.4 degrees. Rows are even in the sine of elevation.
VIEW_COLUMNS = 448
VIEW_ROWS = 288
VIEW_CROWD, CROWD_BITS = 48, 6  # of one cell, no more points than this are looked at
LINE_WEIGHT = 16.0  # on squares: a point above counts as four times as far as one beside
SAME_RAY = 2e-4  # radians: a second return of one pulse is no neighbour
SAME_SURFACE = 0.4  # metres of range between neighbours
TELLING_STEP = 0.05  # metres of range between neighbours that show the sensor's height,
TELLING_RANGE = 25.0  # up to this range
FULL_TURN = 6.283185307179586
ARC_LINEAR = 0.97856  # a cubic for the arctangent, which both devices round alike
ARC_CUBIC = 0.19316
RANGE, GAP, OFFSET, JUMP, KINK, ROUGHNESS, SENSOR_HEIGHT, MEASURES = range(8)


@kernel
def view_points(count: int, xyz: Floats, height: Floats, view: Floats) -> None:
    origin = height[0]
    for i in range(count):
        x, y, z = xyz.flat[at(3 * i)], xyz.flat[at(3 * i + 1)], xyz.flat[at(3 * i + 2)]
        missing = (x == 0) & (y == 0) & (z == 0)
        z -= origin
        distance = single(0) if missing else np.sqrt(x * x + y * y + z * z)
        ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), single(1e-9))
        angle = ratio * (single(ARC_LINEAR) - single(ARC_CUBIC) * ratio * ratio)
        angle = single(FULL_TURN / 4) - angle if abs(y) > abs(x) else angle
        angle = single(FULL_TURN / 2) - angle if x < 0 else angle
        view.flat[at(3 * i)] = single(FULL_TURN) - angle if y < 0 else angle
        view.flat[at(3 * i + 1)] = z / max(distance, single(1e-9))
        view.flat[at(3 * i + 2)] = distance if distance < single(1e4) else single(0)


@helper
def _column(azimuth: float) -> int:
    return min(whole(azimuth * single(VIEW_COLUMNS / FULL_TURN)), whole(VIEW_COLUMNS - 1))


@helper
def _row(rise: float, shift: float) -> int:
    row = whole((rise + single(1)) * single(VIEW_ROWS / 2) + single(shift))
    return max(whole(0), min(row, whole(VIEW_ROWS - 1)))


@kernel
def count_view(count: int, view: Floats, starts: Ints, seats: Ints, extent: Ints) -> None:
    """A point's seat is its cell and its turn in it, or -1. `extent` ends the last usable point."""
    for i in range(count):
        cell = _row(view.flat[at(3 * i + 1)], 0) * (VIEW_COLUMNS + 1) + _column(
            view.flat[at(3 * i)]
        )
        seats[i] = cell if view.flat[at(3 * i + 2)] > 0 else -1
    end = 0
    for i in range(count):
        if seats[i] >= 0:
            cell, end = seats[i], i + 1
            turn = starts[at(cell)]
            starts[at(cell)] = turn + 1
            seats[i] = cell << CROWD_BITS | turn if turn < VIEW_CROWD else -1
    extent[0] = end


@kernel
def span_view(count: int, starts: Ints, total: Ints) -> None:
    """From each cell's count to where its points start. Each row has a further one, its end."""
    start = 0
    for row in range(count):
        cells, used = starts[row * (VIEW_COLUMNS + 1) : (row + 1) * (VIEW_COLUMNS + 1)], whole(0)
        for column in range(VIEW_COLUMNS):
            used |= cells[column]
        for column in range(VIEW_COLUMNS + 1 if used else 0):
            cells[column], start = start, start + min(cells[column], VIEW_CROWD)
    total[0] = start


@kernel
def file_view(
    count: int, view: Floats, seats: Ints, starts: Ints, room: int, filed: Floats
) -> None:
    for i in range(count):
        if seats[i] >= 0:
            j = starts[at(seats[i] >> CROWD_BITS)] + (seats[i] & (1 << CROWD_BITS) - 1)
            for field in range(3):
                filed[at(field * room + j)] = view.flat[at(3 * i + field)]


@helper
def _find_neighbours(
    azimuth: float, rise: float, starts: Ints, room: int, filed: Floats, pitch: float
) -> tuple[int, int]:
    left_gaps = right_gaps = counting(np.inf, 0)
    lefts = rights = counting(-1, 0)
    first_row, middle = min(_row(rise, -0.5), VIEW_ROWS - 2), _column(azimuth)
    for turns in range(-(middle == 0), 1 + (middle == VIEW_COLUMNS - 1)):
        start, column = azimuth - single(turns) * single(FULL_TURN), middle - turns * VIEW_COLUMNS
        for row in range(first_row, first_row + 2):
            cell = row * (VIEW_COLUMNS + 1)
            end = starts[at(cell + min(column + 2, VIEW_COLUMNS))]
            for first in range(starts[at(cell + max(column - 1, 0))], end, WIDTH):
                across, up = load(filed, first) - start, load(filed, room + first) - rise
                beyond, places = if_less(across, 0, across * -1, across) - pitch, counting(first, 1)
                gaps = if_less(places, end, beyond * beyond + up * LINE_WEIGHT * up, np.inf)
                offered = if_less(across, -SAME_RAY, gaps, np.inf)
                lefts = if_less(offered, left_gaps, places, lefts)
                left_gaps = if_less(offered, left_gaps, offered, left_gaps)
                offered = if_less(SAME_RAY, across, gaps, np.inf)
                rights = if_less(offered, right_gaps, places, rights)
                right_gaps = if_less(offered, right_gaps, offered, right_gaps)
    left = least(if_less(least(left_gaps), left_gaps, np.inf, lefts))
    return int(left), int(least(if_less(least(right_gaps), right_gaps, np.inf, rights)))


@helper
def _towards(j: int, asked: Floats, room: int, filed: Floats) -> tuple[float, float, float]:
    """How far across, up and behind a neighbour lies."""
    known, j = single(0) if j >= 0 else single(np.nan), max(j, 0)
    across = abs(filed[at(j)] - asked[0]) + known
    up, behind = filed[at(room + j)] - asked[1], filed[at(2 * room + j)] - asked[2]
    return min(across, single(FULL_TURN) - across), up + known, behind + known


@helper
def _lesser(one: float, other: float) -> float:
    """Of those that are numbers."""
    return other if (other < one) | np.isnan(one) else one


@kernel
def measure_lines(
    count: int,
    asked: Floats,
    size: int,
    distinct: Ints,
    starts: Ints,
    room: int,
    filed: Floats,
    pitch: Floats,
    measures: Floats,
) -> None:
    unknown = single(np.nan)
    for owner in range(count // size):
        for i in range(owner * size, owner * size + distinct[owner]):
            azimuth, rise, distance = asked[i, 0], asked[i, 1], asked[i, 2]
            if not distance > 0:
                continue
            left, right = _find_neighbours(azimuth, rise, starts, room, filed, pitch[0])
            across_l, up_l, behind_l = _towards(left, asked[i], room, filed)
            across_r, up_r, behind_r = _towards(right, asked[i], room, filed)
            on_left = (abs(behind_l) < single(SAME_SURFACE)) & (abs(up_l) < across_l)
            on_right = (abs(behind_r) < single(SAME_SURFACE)) & (abs(up_r) < across_r)
            either = single(0) if on_left | on_right else unknown
            both = single(0) if on_left & on_right else unknown
            telling = on_left & (abs(behind_l) > single(TELLING_STEP)) & (distance < TELLING_RANGE)
            share, own = across_l / (across_l + across_r), measures[i]
            kink = abs(up_l + share * (up_r - up_l))
            own[RANGE], own[GAP] = distance, _lesser(across_l, across_r)
            own[OFFSET] = _lesser(kink, _lesser(abs(up_l), abs(up_r))) * distance + either
            own[JUMP] = _lesser(abs(behind_l), abs(behind_r)) + either
            own[KINK] = kink * distance + both
            own[ROUGHNESS] = abs(behind_l + share * (behind_r - behind_l)) + both
            own[SENSOR_HEIGHT] = -up_l * distance * distance / behind_l if telling else unknown
