"""Numba kernels over the segmenter's square columns, and the constants that define them.

Only columns in which something stands get a row, at each of DEPTH ever coarser levels. Row 0 stands
for every empty column. A column is cut into BANDS voxels, and a voxel is a mask of its 2 x 4 x 4
parts that hold a point, so neither the order of the points nor a repeated return changes it.

The grids have one bit for each column. Beside each word of them is the row of its first column.
Several clouds can share a grid, each on a sheet of its own. The sheets lie one after the other
along u, and a place (u, v) is packed as u << V_BITS | v. A line is all the columns of one u.

The constants live here because Numba's cache notices changes to this file only.
"""

import numpy as np

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.kernels.cpu.common import (
    at,
    bit_count,
    helper,
    kernel,
    lowest_bit,
    single,
    whole,
)

PITCH = 0.16  # metres
SIDE = 1024  # columns
DEPTH = 5
BANDS = 15
THIN_BANDS, THIN_BAND, THICK_BAND = 12, 0.2, 0.9  # metres; the top band has no end
TRAITS = 4 * BANDS + 4  # that describe a column
MASKS = TRAITS // 4  # of a column, of which the last stays empty
WORDS, LINES = SIDE * SIDE // 32 * 4 // 3, 2 * (SIDE - (SIDE >> DEPTH))  # of a sheet
V_BITS, V_MASK, MOST_SHEETS = 12, 0xFFF, 128


@helper
def _place(level: int, u: int, v: int, sheets: int) -> int:
    """The levels' grids lie one after the other."""
    return (SIDE * SIDE - (SIDE >> level) ** 2) // 3 * 4 * sheets + u * (SIDE >> level) + v


@helper
def _word(place: int) -> int:
    return at(2 * (place >> 5))


@helper
def _row_at(grids: Ints, place: int) -> int:
    word, bit = grids[_word(place)], place & 31
    row = grids[_word(place) + at(1)] + bit_count(word & (1 << bit) - 1)
    return row * (word >> bit & 1)


@kernel
def claim_columns(
    count: int, xyz: Floats, nodes: Ints, owners: Ints, sheets: int, spots: Ints, grids: Ints
) -> None:
    """A point's spot is its place in quarters of a column, or -1 if it is in none."""
    for i in range(count):
        u = xyz.flat[at(3 * i)] * single(4 / PITCH) + single(2 * SIDE)
        v = xyz.flat[at(3 * i + 1)] * single(4 / PITCH) + single(2 * SIDE)
        inside = (u >= 0) & (v >= 0) & (u < single(4 * SIDE)) & (v < single(4 * SIDE))
        stacked = whole(u) + 4 * SIDE * owners[i] * (sheets > 1)
        spots[i] = stacked << V_BITS | whole(v) if inside & (nodes[i] >= 0) else -1
    for i in range(count):
        if spots[i] >= 0:
            place = _place(0, spots[i] >> V_BITS + 2, (spots[i] & V_MASK) >> 2, sheets)
            grids[_word(place)] |= 1 << (place & 31)


@helper
def _halved(bits: int) -> int:
    """One bit for each pair."""
    bits = (bits | bits >> 1) & 0x55555555
    for shift, kept in ((1, 0x33333333), (2, 0x0F0F0F0F), (4, 0x00FF00FF), (8, 0xFFFF)):
        bits = (bits | bits >> shift) & kept
    return bits


@kernel
def count_columns(count: int, grids: Ints, sheets: int, counts: Ints) -> None:
    """Of each line. On the way, each level is marked in the next."""
    line = 0
    for level in range(DEPTH):
        for u in range((SIDE >> level) * sheets):
            first, total = _word(_place(level, u, 0, sheets)), 0
            for index in range(SIDE >> level + 5):
                total += bit_count(grids[first + at(2 * index)])
            for index in range(SIDE >> level + 5 if total and level + 1 < DEPTH else 0):
                place = _place(level + 1, u >> 1, 16 * index, sheets)
                grids[_word(place)] |= _halved(grids[first + at(2 * index)]) << (place & 16)
            counts[line], line = total, line + 1


@kernel
def number_columns(
    count: int, ends: Ints, grids: Ints, sheets: int, longest: int, cells: Ints, totals: Ints
) -> None:
    """`ends` are the lines' running counts. Each level has `longest` cells: its rows' places."""
    line = before = 0
    for level in range(DEPTH):
        row = 1
        for u in range((SIDE >> level) * sheets):
            word, v = _word(_place(level, u, 0, sheets)), 0
            while before + row <= ends[line]:
                bits, grids[word + at(1)] = grids[word] & 0xFFFFFFFF, row
                while bits:
                    cells[at(level * longest + row)] = u << V_BITS | v + lowest_bit(bits)
                    row, bits = row + 1, bits & bits - 1
                word, v = word + at(2), v + 32
            line += 1
        totals[level], before = row - 1, before + row - 1


@kernel
def link_level(
    count: int,
    totals: Ints,
    level: int,
    longest: int,
    cells: Ints,
    grids: Ints,
    sheets: int,
    near: Ints,
    parents: Ints,
    coarser: int,
    children: Ints,
) -> None:
    """Of `count` rows, under the `coarser` rows of the next level and their `children`.

    A parent is given as four times its row, plus the child's quarter of it.
    """
    side = SIDE >> level
    for row in range(1, min(totals[level] + 1, count)):
        cell = cells[at(level * longest + row)]
        u, v = cell >> V_BITS, cell & V_MASK
        for a in range(max(-(u & side - 1), -1), min(side - (u & side - 1), 2)):
            middle = _place(level, u + a, v, sheets)
            before, after = middle - (v > 0), middle + (v < side - 1)
            slot = at(9 * row + 3 * a + 3)
            near.flat[slot] = min(_row_at(grids, before), count - 1) * (v > 0)
            near.flat[slot + at(1)] = min(_row_at(grids, middle), count - 1)
            near.flat[slot + at(2)] = min(_row_at(grids, after), count - 1) * (v < side - 1)
        if coarser:
            parent = min(_row_at(grids, _place(level + 1, u >> 1, v >> 1, sheets)), coarser - 1)
            parents[at(row)] = quarter = 4 * parent + 2 * (u & 1) + (v & 1)
            children.flat[at(quarter)] = row


@kernel
def fill_voxels(
    count: int, spots: Ints, heights: Floats, grids: Ints, rows: int, masks: Ints, voxels: Ints
) -> None:
    for i in range(count):
        thin = max(heights[i], single(0)) / single(THIN_BAND)
        thick = single(THIN_BANDS) + (thin - single(THIN_BANDS)) * single(THIN_BAND / THICK_BAND)
        half = min(single(2) * min(thin, thick), single(2 * BANDS - 1))
        voxels[i] = whole(half) if spots[i] >= 0 else 0
    for i in range(count):
        if spots[i] >= 0:
            u, v, half = spots[i] >> V_BITS, spots[i] & V_MASK, voxels[i]
            row = min(_row_at(grids, _place(0, u >> 2, v >> 2, 1)), rows - 1)
            voxels[i] = row * BANDS + (half >> 1)
            masks[at(row * MASKS + (half >> 1))] |= 1 << 16 * (half & 1) + 4 * (u & 3) + (v & 3)


@helper
def _mean_place(ones: int, twos: int, filled: float) -> float:
    """From -1 to 1, of parts whose places have these low and high bits."""
    place = single(bit_count(ones) + 2 * bit_count(twos)) / max(filled, single(1))
    return (place - single(1.5)) * single(1 / 1.5) * min(filled, single(1))


@kernel
def describe_columns(
    count: int, cells: Ints, totals: Ints, masks: Ints, traits: Floats, middles: Floats
) -> None:
    """For each band, how full its halves are and where its points lie; then the sensor's view."""
    for i in range(count):
        lower, upper = masks[i] & 0xFFFF, masks[i] >> 16 & 0xFFFF
        both = lower | upper
        filled = single(bit_count(both))
        traits.flat[at(4 * i)] = np.sqrt(np.sqrt(single(bit_count(lower))))
        traits.flat[at(4 * i + 1)] = np.sqrt(np.sqrt(single(bit_count(upper))))
        traits.flat[at(4 * i + 2)] = _mean_place(both & 0xF0F0, both & 0xFF00, filled)
        traits.flat[at(4 * i + 3)] = _mean_place(both & 0xAAAA, both & 0xCCCC, filled)
    for row in range(1, min(totals[0] + 1, count // MASKS)):
        x = single(((cells[row] >> V_BITS) % SIDE + 0.5 - SIDE // 2) * PITCH)
        y = single(((cells[row] & V_MASK) + 0.5 - SIDE // 2) * PITCH)
        distance = np.sqrt(x * x + y * y)
        middles[row, 0], middles[row, 1] = x, y
        traits[row, TRAITS - 4], traits[row, TRAITS - 3] = x / distance, y / distance
        traits[row, TRAITS - 2] = np.sqrt(distance) / 2 - 2
        traits[row, TRAITS - 1] = max(2 - distance / 2.5, 0)
