"""Numba kernels that rate a sweep's scan lines by its ground, and judge its objects by them.

Lengths are in metres.

The constants live here because Numba's cache notices changes to this file only.
"""

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.compute.kernels.cpu.common import at, bits_of, helper, kernel, scratch, single
from pointsec_ros.compute.kernels.cpu.grid import GROUND
from pointsec_ros.compute.kernels.cpu.lines import (
    GAP,
    JUMP,
    KINK,
    MEASURES,  # noqa: F401 (for the twin)
    OFFSET,
    RANGE,
    ROUGHNESS,
    SENSOR_HEIGHT,
)

REFERENCES, LEAST_REFERENCE = 2048, 50  # points from all over the sweep: at most, and to go by
FINEST_LINE, WIDEST_LINE = 0.0005, 0.008
LINE_GROWTH = 1e-4  # for each metre of range
THINNED = 1.3
LEAST_JUMP, PARALLAX, PARALLAX_RANGE = 0.08, 0.5, 8.0
ROUGH, GRAZING = 0.04, 0.12
LEAST_FACING = 20  # points: fewer can all lie on edges
FAR_OFF = 3  # tolerances
OFF_LINE_SHARE, ROUGH_SHARE = 0.2, 0.5  # of an object's sample

# The fields of `kernels.scan_lines.Rating`.
PITCH, VOXEL_GAP, GROUND_POINTS, FLOOR, ON_LINES, TOLERANCE, NOISE, CROOKEDNESS, RISE = range(9)


@helper
def _key(value: float) -> int:
    """Floats sort as their bits do, backwards when negative."""
    bits = bits_of(value)
    return bits ^ (0xFFFFFFFF if bits >> 31 else 0x80000000)


@helper
def _offer(values: Floats, count: int, value: float, wanted: bool) -> int:
    values[at(count)] = value
    return count + (wanted & ~np.isnan(value))


@helper
def _quantile(values: Floats, count: int, share: float) -> float:
    """Of the first `count`, which are lost: the lower where two would do. A byte at a time."""
    rank, tallies = int(share * (count - 1)), scratch(1, 256)[0]
    for shift in range(24, -8, -8) if count else range(0):
        tallies[:] = 0
        for i in range(count):
            tallies[at(_key(values[i]) >> shift & 255)] += 1
        digit = kept = 0
        while rank >= tallies[at(digit)]:
            rank, digit = rank - int(tallies[at(digit)]), digit + 1
        for i in range(count):
            kept = _offer(values, kept, values[i], _key(values[i]) >> shift & 255 == digit)
        count = kept
        if count == 1:
            break
    return values[0] if count else single(np.nan)


@kernel
def pick_references(
    count: int, xyz: Floats, nodes: Ints, extent: Ints, points: Floats, grounded: Bools
) -> None:
    """At an odd stride, which no number of beams falls in step with. Spare ones stay missing."""
    stride = extent[0] // (REFERENCES // 2) | 1
    for i in range(min(count, -(-extent[0] // stride))):
        grounded[i] = nodes[i * stride] == GROUND
        for axis in range(3):
            points[i, axis] = xyz[i * stride, axis]


@helper
def _median_gap(
    measures: Floats, grounded: Bools, least: float, most: float, metres: bool, spare: Floats
) -> float:
    """Of the ground between two ranges."""
    count = 0
    for i in range(REFERENCES):
        distance = measures[i, RANGE]
        gap = measures[i, GAP] * distance if metres else measures[i, GAP]
        count = _offer(spare, count, gap, grounded[i] & (least <= distance) & (distance < most))
    return _quantile(spare, count, 0.5)


@helper
def _of_ground(table: Floats, field: int, grounded: Bools, share: float, spare: Floats) -> float:
    count = 0
    for i in range(REFERENCES):
        count = _offer(spare, count, table[i, field], grounded[i])
    return _quantile(spare, count, share)


@kernel
def find_pitch(count: int, measures: Floats, grounded: Bools, rating: Floats) -> None:
    """From each reference's nearest neighbours."""
    spare = scratch(1, REFERENCES)[0]
    middle = _of_ground(measures, RANGE, grounded, 0.5, spare)
    rating[PITCH] = _of_ground(measures, GAP, grounded, 0.5, spare)
    # A voxel filter widens the gaps close by more than those far off.
    near = _median_gap(measures, grounded, 0, middle, False, spare)
    if near > THINNED * _median_gap(measures, grounded, middle, np.inf, False, spare):
        rating[VOXEL_GAP] = _median_gap(measures, grounded, 0, middle, True, spare)


@kernel
def rate_lines(
    count: int, points: Floats, measures: Floats, grounded: Bools, rating: Floats
) -> None:
    """From each reference's neighbours at the pitch."""
    spare, ground, on_lines, straightness = scratch(1, REFERENCES)[0], 0, 0, 0.0
    for i in range(REFERENCES):
        offset = measures[i, OFFSET]
        ground, on_lines = ground + grounded[i], on_lines + (grounded[i] & (offset >= 0))
        straightness += WIDEST_LINE - offset if (offset < WIDEST_LINE) & ~grounded[i] else 0.0
    rating[GROUND_POINTS], rating[ON_LINES] = ground, on_lines / max(ground, 1)
    rating[FLOOR], rating[CROOKEDNESS] = _of_ground(points, 2, grounded, 0.5, spare), -straightness
    rating[TOLERANCE] = max(1.5 * _of_ground(measures, OFFSET, grounded, 0.9, spare), FINEST_LINE)
    rating[NOISE] = _of_ground(measures, ROUGHNESS, grounded, 0.5, spare)


@kernel
def gather_heights(count: int, measures: Floats, heights: Floats, total: Ints) -> None:
    found = 0
    for i in range(count):
        found = _offer(heights, found, measures[i, SENSOR_HEIGHT], True)
    total[0] = found


@kernel
def find_rise(count: int, heights: Floats, total: Ints, rating: Floats) -> None:
    if total[0] >= LEAST_REFERENCE:
        rating[RISE] = _quantile(heights, total[0], 0.5)


@helper
def _exceeds(marked: int, among: int, share: float) -> bool:
    """By a margin that chance would not give."""
    return marked > single(share) * single(among) + np.sqrt(single(among))


@kernel
def judge_objects(
    count: int,
    measures: Floats,
    size: int,
    distinct: Ints,
    rating: Floats,
    off_lines: Bools,
    rough: Bools,
    scatter: Floats,
) -> None:
    tolerance, roughest = rating[TOLERANCE], max(single(ROUGH), single(2.5) * rating[NOISE])
    for owner in range(count):
        first, lined, off, facing, bumpy, jumps = owner * size, 0, 0, 0, 0, single(0)
        for i in range(first, first + distinct[owner]):
            own = measures[at(i)]
            allowed = max(single(LINE_GROWTH) * own[RANGE], tolerance)
            # Where the range jumps, as in foliage, a second sensor's line seems to jump with it.
            parallax = single(PARALLAX) * max(own[JUMP] - single(LEAST_JUMP), single(0))
            offset = own[OFFSET] / (allowed + parallax / max(own[RANGE], single(PARALLAX_RANGE)))
            lined, off = lined + (offset >= 0), off + (offset > 1)
            jumps += own[JUMP] if offset >= 0 else single(0)
            # A surface seen at a grazing angle is rough by nature.
            faces = (own[KINK] < single(FAR_OFF) * allowed) & (own[JUMP] < single(GRAZING))
            facing, bumpy = facing + faces, bumpy + (faces & (own[ROUGHNESS] > roughest))
        off_lines[owner], scatter[owner] = (
            _exceeds(off, lined, OFF_LINE_SHARE),
            jumps / max(lined, 1),
        )
        rough[owner] = facing >= LEAST_FACING and _exceeds(bumpy, facing, ROUGH_SHARE)
