"""Numba kernels over the columns that stand on the ground, and the constants that define them.

A point at (x, y) and range r lies at (x, y) / (CELL + r / HALF) + HALF on the grid. Cells so grow
with range as a LiDAR's points thin out, and the whole plane fits one small square.

The constants live here because Numba's cache notices changes to this file only.
"""

import numpy as np

from pointsec_ros.arrays import Bytes, Floats, Ints
from pointsec_ros.compute.kernels.cpu.common import (
    at,
    bits_of,
    helper,
    kernel,
    lowest_bit,
    nonzero_bits,
    single,
    whole,
)

CELL = 0.4  # metres, at the origin
GRID = 192
HALF = GRID // 2

GROUND_BAND = 0.18  # open ground is this thick, plus GROUND_BAND_GROWTH for each metre of range
GROUND_BAND_GROWTH = 0.002
FOOT_BAND = 0.05  # under something that stands on it, so that wheels and feet keep their owner

SPLIT = 3  # each cell holds SPLIT x SPLIT columns
MARGIN = 3  # empty columns around the grid spare every neighbour search its bounds check
COLUMNS = GRID * SPLIT + 2 * MARGIN

# A column is a bit mask of the slabs above the ground that hold points. Its low and its high slabs
# are two nodes of a graph, so that a car is not joined to the tree above it.
SLAB = 0.25
SLABS = 24
FOOT_SLABS = 0b1111
LOW_SLABS = (1 << 9) - 1
MAX_SLAB_GAP = 7
SLAB_GAP_GROWTH = 0.1  # slabs a metre of range: a 16-beam sensor's rings are 0.035 m a metre apart
NEAR = 20.0  # within this range low nodes join only those they touch, to keep people off walls
MIN_POINTS = 10
MAX_LENGTH = 25.0  # metres: a longer cluster is background
HASH_X, HASH_Y, HASH_Z, PROBES = 73856093, 19349663, 83492791, 32

GROUND = -2  # in place of a point's node
UNUSABLE = -1

# Each pair of columns is looked at from the later. First come a column itself and those that touch.
_EARLIER = np.array(
    [(0, 0), (0, 1), (1, 0), (1, -1), (1, 1), (0, 2), (1, -2), (1, 2), (2, -1), (2, 0), (2, 1)]
) @ (COLUMNS, 1)
_DISTANT_LOWS = 0b0101_0101_0101 << 10  # among the nodes of those columns


@helper
def _line(offset: float) -> int:
    line = min(max(offset + single(HALF * SPLIT), single(0)), single(GRID * SPLIT - 1))
    return whole(line) + MARGIN


@helper
def _slab(height: float) -> int:
    return whole(min(height * single(1 / SLAB), single(SLABS - 1)))


@helper
def _slabs(masks: Ints, node: int) -> int:
    return masks[at(node >> 1)] & (~LOW_SLABS if node & 1 else LOW_SLABS)


@helper
def _range(column: int, outward: float = 0) -> float:
    row, side = np.uint32(column) // np.uint32(COLUMNS), np.uint32(column) % np.uint32(COLUMNS)
    u, v = single(row) - single(COLUMNS / 2 - 0.5), single(side) - single(COLUMNS / 2 - 0.5)
    cells = (np.sqrt(u * u + v * v) + single(outward)) * single(1 / SPLIT)
    return single(CELL) * cells / max(single(1) - cells * single(1 / HALF), single(0.01))  # type: ignore[no-any-return]


@helper
def _gap(distance: float) -> int:
    return min(1 + int(distance * SLAB_GAP_GROWTH), MAX_SLAB_GAP)


@helper
def _within_reach(slabs: int, distance: float) -> int:
    gap = _gap(distance)
    for step in (1, min(gap - 1, 2), max(gap - 3, 0)):
        slabs |= slabs << step | slabs >> step
    return slabs


@helper
def _root(parents: Ints, node: int) -> int:
    while parents[at(node)]:  # node 0 lies in the margin, so 0 can mean "no parent"
        above = parents[at(node)]
        if parents[at(above)]:
            parents[at(node)] = parents[at(above)]
        node = above
    return node


@kernel
def mark_columns(count: int, xyz: Floats, heights: Floats, masks: Ints, nodes: Ints) -> None:
    """A negative node is a foot, if something turns out to stand in its column."""
    for i in range(count):
        x, y, height = xyz.flat[at(3 * i)], xyz.flat[at(3 * i + 1)], heights[i]
        distance = np.sqrt(x * x + y * y)
        scale = single(SPLIT) / (single(CELL) + distance / single(HALF))
        node = 2 * (_line(x * scale) * COLUMNS + _line(y * scale))
        stands = height > single(GROUND_BAND) + single(GROUND_BAND_GROWTH) * distance
        node = node + (1 << _slab(height) > LOW_SLABS) if stands else -node
        nodes[i] = node if height > single(FOOT_BAND) else UNUSABLE if np.isnan(height) else GROUND
    for i in range(count):
        if nodes[i] >= 0:
            masks[at(nodes[i] >> 1)] |= 1 << _slab(heights[i])


@kernel
def settle_feet(count: int, masks: Ints, nodes: Ints) -> None:
    for i in range(count):
        if nodes[i] < GROUND:
            nodes[i] = -nodes[i] if masks[at(-nodes[i] >> 1)] & FOOT_SLABS else GROUND


@helper
def _linked(node: int, distance: float, masks: Ints) -> int:
    """Two bits for each earlier column: whether its nodes would be joined at this range."""
    slabs, linked = _within_reach(_slabs(masks, node), distance), 0
    for k in range(len(_EARLIER)):
        shared = masks[at((node >> 1) - _EARLIER[k])] & slabs
        linked |= ((shared & LOW_SLABS != 0) | (shared > LOW_SLABS) << 1) << 2 * k
    return linked & (~2 if node & 1 else ~3 if distance > NEAR else ~(3 | _DISTANT_LOWS))


@helper
def _link(node: int, masks: Ints, parents: Ints) -> None:
    """The range of a pair is that of its outer column, which seldom makes a difference."""
    own, outmost = _range(node >> 1), _range(node >> 1, MARGIN)
    linked = _linked(node, own, masks)
    if (_gap(own) < _gap(outmost)) | (own <= NEAR) & (outmost > NEAR):
        doubtful = _linked(node, outmost, masks) & ~linked
        while doubtful:
            k, doubtful = lowest_bit(doubtful), doubtful & doubtful - 1
            linked |= _linked(node, _range((node >> 1) - _EARLIER[at(k >> 1)]), masks) & 1 << k
    root = node
    while linked:
        k, linked = lowest_bit(linked), linked & linked - 1
        other = (node & ~1) - 2 * _EARLIER[at(k >> 1)] + (k & 1)
        other = root if parents[at(other)] == root else _root(parents, other)
        if other != root:
            parents[at(max(root, other))] = min(root, other)
            root = min(root, other)
    parents[at(node)] = root * (root != node)


@kernel
def link_columns(count: int, masks: Ints, parents: Ints, sizes: Ints) -> None:
    """It clears the nodes in use as it comes to them, which its twin needs done beforehand."""
    for first in range(0, count - 32, 32):
        used = nonzero_bits(masks, first)
        while used:
            column, used = first + lowest_bit(used), used & used - 1
            for node in range(2 * column, 2 * column + 2):
                if _slabs(masks, node):
                    parents[at(node)] = sizes[at(node)] = 0
                    _link(node, masks, parents)


@helper
def _is_repeat(xyz: Floats, i: int, seen: Ints, slots: int) -> bool:
    """`seen` is a hash table of indices, plus one."""
    mixed = bits_of(xyz[i, 0]) * HASH_X + bits_of(xyz[i, 1]) * HASH_Y + bits_of(xyz[i, 2]) * HASH_Z
    slot = (mixed & 0xFFFFFFFF) * slots >> 32
    for probe in range(slot, slot + PROBES):
        if not seen[at(probe)]:
            seen[at(probe)] = i + 1
            return False
        j = at(seen[at(probe)] - 1)
        if (xyz[j, 0] == xyz[i, 0]) & (xyz[j, 1] == xyz[i, 1]) & (xyz[j, 2] == xyz[i, 2]):
            return True
    return False


@kernel
def mark_repeats(
    count: int,
    xyz: Floats,
    place: Floats,
    sieve: int,
    slots: int,
    seen: Ints,
    repeats: Bytes,
    tally: Ints,
) -> None:
    """In the sectors that have no bit of the `sieve`. It tallies first returns, then repeats."""
    for i in range(count):
        if place[i, 0] >= 0 and not whole(place[i, 1]) & sieve:
            repeats[i] = _is_repeat(xyz, i, seen, slots)
            tally[at(repeats[i])] += 1


@kernel
def number_clusters(
    count: int,
    nodes: Ints,
    repeats: Bytes,
    point_group: Ints,
    parents: Ints,
    sizes: Ints,
    numbers: Ints,
    roots: Ints,
    bounds: Floats,
    total: Ints,
) -> None:
    """A size counts distinct points, and no further than it takes to be a cluster."""
    for i in range(count):
        if (nodes[i] >= 0) & (point_group[i] < 0):
            root = at(_root(parents, nodes[i]))
            if sizes[root] >= MIN_POINTS or repeats[i]:
                continue
            sizes[root] += 1
            if sizes[root] == MIN_POINTS:
                numbers[root], roots[total[0]], bounds[total[0], :] = total[0], root, np.inf
                total[0] += 1


@helper
def _nearest_large_root(node: int, masks: Ints, parents: Ints, sizes: Ints) -> int:
    slabs = _within_reach(_slabs(masks, node), _range(node >> 1))
    nearest, found = MARGIN * MARGIN + 1, 0
    for row in range(-MARGIN, MARGIN + 1):
        for side in range(-MARGIN, MARGIN + 1):
            other = node + 2 * (row * COLUMNS + side)
            if _slabs(masks, other) & slabs and row * row + side * side < nearest:
                root = _root(parents, other)
                if sizes[at(root)] >= MIN_POINTS:
                    nearest, found = row * row + side * side, root
    return found


@kernel
def label_points(
    count: int,
    xyz: Floats,
    nodes: Ints,
    masks: Ints,
    parents: Ints,
    sizes: Ints,
    numbers: Ints,
    point_group: Ints,
    counts: Ints,
    bounds: Floats,
) -> None:
    for i in range(count):
        if (nodes[i] < 0) | (point_group[i] >= 0):
            continue
        root = _root(parents, nodes[i])
        if sizes[at(root)] < MIN_POINTS:
            root = _nearest_large_root(nodes[i], masks, parents, sizes)
            if not root:
                continue
        point_group[i] = group = numbers[at(root)]
        counts[at(group)] += 1
        for axis in range(3):
            value, slot = xyz.flat[at(3 * i + axis)], at(6 * group + axis)
            bounds.flat[slot] = min(bounds.flat[slot], value)
            bounds.flat[slot + at(3)] = min(bounds.flat[slot + at(3)], -value)


@kernel
def keep_groups(
    count: int, counts: Ints, roots: Ints, bounds: Floats, keys: Ints, total: Ints
) -> None:
    for group in range(count):
        if counts[group]:
            squared = single(0)
            for axis in range(3):
                squared += (bounds[group, axis] + bounds[group, axis + 3]) ** 2
            if squared <= MAX_LENGTH * MAX_LENGTH:
                keys[total[0]] = np.int64(roots[group]) << 32 | group
                total[0] += 1
