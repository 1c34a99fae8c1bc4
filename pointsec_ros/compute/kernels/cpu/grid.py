"""Numba kernels over the columns that stand on the ground, and the constants that define them.

A point at (x, y) and range r lies at (x, y) / (CELL + r / HALF) + HALF on the grid. Cells so grow
with range as a LiDAR's points thin out, and the whole plane fits one small square.

The constants live here because Numba's cache notices changes to this file only.
"""

import numpy as np
from numba import njit, prange

from pointsec_ros.arrays import Floats, Ints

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
HASH_X, HASH_Y, HASH_Z, PROBES = 73856093, 19349663, 83492791, 32

GROUND = -2  # in place of a point's node
UNUSABLE = -1


@njit(inline="always")
def _line(offset: float) -> int:
    return min(max(int(offset + np.float32(HALF * SPLIT)), 0), GRID * SPLIT - 1) + MARGIN


@njit(inline="always")
def _slab_bit(height: float) -> int:
    return 1 << int(min(max(height / SLAB, 0), SLABS - 1))


@njit(inline="always")
def _slabs(masks: Ints, node: int) -> int:
    return masks[node >> 1] & (~LOW_SLABS if node & 1 else LOW_SLABS)


@njit(inline="always")
def _range(column: int) -> float:
    u, v = column // COLUMNS - COLUMNS / 2 + 0.5, column % COLUMNS - COLUMNS / 2 + 0.5
    cells = float(np.sqrt(u * u + v * v)) / SPLIT
    return CELL * cells / max(1 - cells / HALF, 0.01)


@njit(inline="always")
def _within_reach(slabs: int, distance: float) -> int:
    for _ in range(min(1 + int(distance * SLAB_GAP_GROWTH), MAX_SLAB_GAP)):
        slabs |= slabs << 1 | slabs >> 1
    return slabs


@njit(inline="always")
def _root(parents: Ints, node: int) -> int:
    while parents[node]:  # node 0 lies in the margin, so 0 can mean "no parent"
        node = parents[node]
    return node


@njit(inline="always")
def _root_halving(parents: Ints, node: int) -> int:
    while parents[node]:
        above = parents[node]
        if parents[above]:
            parents[node] = parents[above]
        node = above
    return node


@njit(cache=True, error_model="numpy")
def mark_columns(count: int, xyz: Floats, heights: Floats, masks: Ints, nodes: Ints) -> None:
    for i in range(count):
        if not heights[i] > np.float32(FOOT_BAND):
            nodes[i] = UNUSABLE if np.isnan(heights[i]) else GROUND
            continue
        x, y = xyz[i, 0], xyz[i, 1]
        distance = np.sqrt(x * x + y * y)
        scale = np.float32(SPLIT) / (np.float32(CELL) + distance / np.float32(HALF))
        column = _line(x * scale) * COLUMNS + _line(y * scale)
        if heights[i] > np.float32(GROUND_BAND) + np.float32(GROUND_BAND_GROWTH) * distance:
            masks[column] |= _slab_bit(heights[i])
            nodes[i] = 2 * column + (_slab_bit(heights[i]) > LOW_SLABS)
        else:
            nodes[i] = -2 * column  # a foot, if something turns out to stand in this column


@njit(cache=True)
def settle_feet(count: int, masks: Ints, nodes: Ints) -> None:
    for i in range(count):
        if nodes[i] < GROUND:
            nodes[i] = -nodes[i] if masks[-nodes[i] >> 1] & FOOT_SLABS else GROUND


@njit(cache=True)
def link_columns(count: int, masks: Ints, parents: Ints) -> None:
    for column in range(count):
        if not masks[column]:
            continue
        distance = _range(column)
        for node in range(2 * column, 2 * column + 2):
            slabs = _within_reach(_slabs(masks, node), distance)
            if not slabs:
                continue
            reach = 2 if node & 1 or distance > NEAR else 1
            root = _root_halving(parents, node)
            for row in range(-reach, reach + 1):
                side = 1 if abs(row) == 2 else reach
                for beside in range(
                    column + row * COLUMNS - side, column + row * COLUMNS + side + 1
                ):
                    if not masks[beside] & slabs:
                        continue
                    for other in range(2 * beside, 2 * beside + 2):
                        if _slabs(masks, other) & slabs:
                            other_root = _root_halving(parents, other)
                            if other_root != root:
                                parents[max(root, other_root)] = min(root, other_root)
                                root = min(root, other_root)


@njit(inline="always")
def _bits(value: float) -> int:
    return int(np.float32(value).view(np.uint32))


@njit(inline="always")
def _is_new(xyz: Floats, i: int, seen: Ints, slots: int) -> bool:
    """False for the second of a dual return. `seen` is a hash table of indices, plus one."""
    mixed = _bits(xyz[i, 0]) * HASH_X + _bits(xyz[i, 1]) * HASH_Y + _bits(xyz[i, 2]) * HASH_Z
    slot = np.uint32(mixed) % np.uint32(slots)
    for probe in range(slot, slot + PROBES):
        j = seen[probe] - 1
        if j < 0:
            seen[probe] = i + 1
            return True
        if xyz[j, 0] == xyz[i, 0] and xyz[j, 1] == xyz[i, 1] and xyz[j, 2] == xyz[i, 2]:
            return False
    return True


@njit(cache=True)
def mark_firsts(count: int, xyz: Floats, seen: Ints, firsts: Ints) -> None:
    for i in range(count):
        firsts[i] = _is_new(xyz, i, seen, 2 * count + 1)


@njit(cache=True)
def number_clusters(
    count: int,
    xyz: Floats,
    nodes: Ints,
    parents: Ints,
    seen: Ints,
    sizes: Ints,
    numbers: Ints,
    roots: Ints,
    total: Ints,
) -> None:
    """A size counts distinct points, and no further than it takes to be a cluster."""
    for i in range(count):
        if nodes[i] >= 0:
            root = _root_halving(parents, nodes[i])
            if sizes[root] >= MIN_POINTS or not _is_new(xyz, i, seen, 2 * count + 1):
                continue
            sizes[root] += 1
            if sizes[root] == MIN_POINTS:
                numbers[root], roots[total[0]] = total[0], root
                total[0] += 1


@njit(inline="always")
def _nearest_large_root(node: int, masks: Ints, parents: Ints, sizes: Ints) -> int:
    slabs = _within_reach(_slabs(masks, node), _range(node >> 1))
    nearest, found = MARGIN * MARGIN + 1, 0
    for row in range(-MARGIN, MARGIN + 1):
        for side in range(-MARGIN, MARGIN + 1):
            other = node + 2 * (row * COLUMNS + side)
            if row * row + side * side < nearest and _slabs(masks, other) & slabs:
                root = _root(parents, other)
                if sizes[root] >= MIN_POINTS:
                    nearest, found = row * row + side * side, root
    return found


@njit(cache=True, parallel=True)
def label_points(
    count: int,
    xyz: Floats,
    nodes: Ints,
    masks: Ints,
    parents: Ints,
    sizes: Ints,
    numbers: Ints,
    clusters: Ints,
    members: Ints,
    bounds: Floats,
) -> None:
    for i in prange(count):
        root = _root(parents, nodes[i]) if nodes[i] >= 0 else 0
        if root and sizes[root] < MIN_POINTS:
            root = _nearest_large_root(nodes[i], masks, parents, sizes)
        clusters[i] = numbers[root] if root else -1
    for i in range(count):
        cluster = clusters[i]
        if cluster >= 0:
            members[cluster] += 1
            for axis in range(3):
                bounds[cluster, axis] = min(bounds[cluster, axis], xyz[i, axis])
                bounds[cluster, axis + 3] = min(bounds[cluster, axis + 3], -xyz[i, axis])
