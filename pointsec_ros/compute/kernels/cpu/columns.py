"""Numba kernels over the segmenter's square columns, and the constants that define them.

Only columns in which something stands get a row, at each of DEPTH ever coarser levels. Row 0 stands
for every empty column. A column is cut into BANDS voxels, and a voxel is a mask of its 2 x 4 x 4
parts that hold a point, so neither the order of the points nor a repeated return changes it.

Several clouds can share a grid, each on a sheet of its own. The sheets lie one after the other
along u, and a place (u, v) is packed as u << V_BITS | v.

The constants live here because Numba's cache notices changes to this file only.
"""

import numpy as np
from numba import njit

from pointsec_ros.arrays import Floats, Ints

PITCH = 0.16  # metres
SIDE = 1024  # columns
DEPTH = 5
BANDS = 15
THIN_BANDS, THIN_BAND, THICK_BAND = 12, 0.2, 0.9  # metres; the top band has no end
TRAITS = 4 * BANDS + 4  # that describe a column
V_BITS, V_MASK, MOST_SHEETS = 12, 0xFFF, 128


@njit(inline="always")
def _place(level: int, u: int, v: int, sheets: int) -> int:
    """The levels' grids lie one after the other."""
    return (SIDE * SIDE - (SIDE >> level) ** 2) // 3 * 4 * sheets + u * (SIDE >> level) + v


@njit(inline="always")
def _bit_count(bits: int) -> int:
    """Of 16 bits."""
    bits -= bits >> 1 & 0x5555
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333)
    bits = bits + (bits >> 4) & 0x0F0F
    return bits + (bits >> 8) & 0x1F


@njit(cache=True)
def claim_columns(
    count: int,
    xyz: Floats,
    nodes: Ints,
    owners: Ints,
    sheets: int,
    spots: Ints,
    grids: Ints,
    cells: Ints,
    totals: Ints,
) -> None:
    """A point's spot is its place in quarters of a column, or -1 if it is in none."""
    for i in range(count):
        u = xyz[i, 0] * np.float32(4 / PITCH) + np.float32(2 * SIDE)
        v = xyz[i, 1] * np.float32(4 / PITCH) + np.float32(2 * SIDE)
        if nodes[i] < 0 or not (0 <= u < 4 * SIDE and 0 <= v < 4 * SIDE):
            spots[i] = -1
            continue
        stacked = int(u) + (4 * SIDE * owners[i] if sheets > 1 else 0)
        spots[i] = stacked << V_BITS | int(v)
        for level in range(DEPTH):
            row, column = stacked >> 2 + level, int(v) >> 2 + level
            at = _place(level, row, column, sheets)
            if grids[at]:
                break
            totals[level] += 1
            grids[at], cells[totals[level], level] = totals[level], row << V_BITS | column


@njit(cache=True)
def link_level(
    count: int,
    cells: Ints,
    grids: Ints,
    sheets: int,
    level: int,
    near: Ints,
    children: Ints,
    parents: Ints,
) -> None:
    """A parent is given as four times its row, plus the child's quarter of it."""
    side = SIDE >> level
    for row in range(1, count + 1):
        u, v = cells[row, level] >> V_BITS, cells[row, level] & V_MASK
        for k in range(9):
            a, b = u + k // 3 - 1, v + k % 3 - 1
            inside = 0 <= u % side + k // 3 - 1 < side and 0 <= b < side
            near[row, k] = grids[_place(level, a, b, sheets)] if inside else 0
        for k in range(4 if level else 0):
            children[row, k] = grids[_place(level - 1, 2 * u + (k >> 1), 2 * v + (k & 1), sheets)]
        if level + 1 < DEPTH:
            parent = grids[_place(level + 1, u >> 1, v >> 1, sheets)]
            parents[row] = 4 * parent + 2 * (u & 1) + (v & 1)


@njit(cache=True)
def fill_voxels(
    count: int, spots: Ints, heights: Floats, grids: Ints, masks: Ints, voxels: Ints
) -> None:
    for i in range(count):
        if spots[i] < 0:
            voxels[i] = 0
            continue
        u, v, height = spots[i] >> V_BITS, spots[i] & V_MASK, max(heights[i], np.float32(0))
        thin = height / np.float32(THIN_BAND)
        thick = np.float32(THIN_BANDS) + (thin - THIN_BANDS) * np.float32(THIN_BAND / THICK_BAND)
        half = int(min(2 * min(thin, thick), 2 * BANDS - 1))
        voxels[i] = grids[(u >> 2) * SIDE + (v >> 2)] * BANDS + (half >> 1)
        masks[voxels[i]] |= 1 << 16 * (half & 1) + 4 * (u & 3) + (v & 3)


@njit(cache=True)
def describe_columns(count: int, cells: Ints, masks: Ints, traits: Floats, middles: Floats) -> None:
    """For each band, how full its halves are and where its points lie; then the sensor's view."""
    for row in range(1, count + 1):
        for band in range(BANDS):
            mask = masks[row * BANDS + band]
            if not mask:
                continue
            lower, upper = mask & 0xFFFF, mask >> 16 & 0xFFFF
            both = lower | upper
            filled = _bit_count(both)
            u = _bit_count(both & 0xF0F0) + 2 * _bit_count(both & 0xFF00)
            v = _bit_count(both & 0xAAAA) + 2 * _bit_count(both & 0xCCCC)
            traits[row, 4 * band] = np.sqrt(np.sqrt(np.float32(_bit_count(lower))))
            traits[row, 4 * band + 1] = np.sqrt(np.sqrt(np.float32(_bit_count(upper))))
            traits[row, 4 * band + 2] = (u / filled - 1.5) / 1.5
            traits[row, 4 * band + 3] = (v / filled - 1.5) / 1.5
        x = ((cells[row, 0] >> V_BITS) % SIDE + 0.5 - SIDE // 2) * PITCH
        y = ((cells[row, 0] & V_MASK) + 0.5 - SIDE // 2) * PITCH
        distance = np.sqrt(x * x + y * y)
        middles[row, 0], middles[row, 1] = x, y
        traits[row, TRAITS - 4], traits[row, TRAITS - 3] = x / distance, y / distance
        traits[row, TRAITS - 2] = np.sqrt(distance) / 2 - 2
        traits[row, TRAITS - 1] = max(2 - distance / 2.5, 0)


@njit(cache=True)
def follow_votes(count: int, votes: Floats, leaders: Ints) -> None:
    """Votes are rows of three coordinates, a reach and a doubt, sorted by the first."""
    for i in range(count):
        nearest, leaders[i] = votes[i, 3] * votes[i, 3], i
        for step in (-1, 1):
            j = i + step
            while 0 <= j < count and (votes[j, 0] - votes[i, 0]) ** 2 < nearest:
                if votes[j, 4] < votes[i, 4] or (votes[j, 4] == votes[i, 4] and j < i):
                    x, y = votes[j, 0] - votes[i, 0], votes[j, 1] - votes[i, 1]
                    z = votes[j, 2] - votes[i, 2]
                    squared = x * x + (y * y + z * z)
                    if squared < nearest:
                        nearest, leaders[i] = squared, j
                j += step


@njit(cache=True)
def last_leaders(count: int, leaders: Ints, last: Ints) -> None:
    for i in range(count):
        j = i
        while leaders[j] != j:
            j = leaders[j]
        last[i] = j
