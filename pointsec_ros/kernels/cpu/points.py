"""Numba kernels over lists of points."""

import numpy as np
from numba import njit, prange

from pointsec_ros.arrays import Bytes, Floats, Ints

CANDIDATES = 2048  # farthest points are chosen among this many of an object's, evenly spread
MAX_NEIGHBOURS = 32
NO_NEIGHBOUR = 0x7FFFFFFF
_TILE = 128  # queries searched together, one to a SIMD lane


@njit(cache=True, parallel=True)
def unpack(count: int, data: Bytes, step: int, x: int, y: int, z: int, xyz: Floats) -> None:
    bits = xyz.view(np.uint32)
    for i in prange(count):
        for axis, offset in enumerate((x, y, z)):
            at = np.uint64(np.int64(i) * step + offset)
            word = np.int64(0)
            for byte in range(4):
                word |= np.int64(data[at + np.uint64(byte)]) << 8 * byte
            bits[i, axis] = word


@njit(cache=True)
def group_points(
    count: int, clusters: Ints, objects: Ints, cursors: Ints, point_object: Ints, members: Ints
) -> None:
    for i in range(count):
        owner = objects[clusters[i]] if clusters[i] >= 0 else -1
        point_object[i] = owner
        if owner >= 0:
            members[cursors[owner]] = i
            cursors[owner] += 1


@njit(cache=True, parallel=True)
def farthest_points(
    count: int, xyz: Floats, members: Ints, starts: Ints, size: int, chosen: Ints, distinct: Ints
) -> None:
    for owner in prange(count):
        total = int(starts[owner + 1] - starts[owner])
        candidates = min(total, CANDIDATES)
        index = members[starts[owner] + np.arange(candidates) * total // candidates]
        x, y, z = xyz[index, 0], xyz[index, 1], xyz[index, 2]
        gaps = np.full(candidates, np.inf, np.float32)
        gap_bits = gaps.view(np.int32)  # positive floats sort as their bits do
        last, found = 0, 0
        while found < size:
            chosen[owner, found] = index[last]
            found += 1
            last_x, last_y, last_z = x[last], y[last], z[last]
            for j in range(candidates):
                dx, dy, dz = x[j] - last_x, y[j] - last_y, z[j] - last_z
                gaps[j] = min(gaps[j], dx * dx + dy * dy + dz * dz)
            widest = np.int64(0)
            for j in range(candidates):
                widest = np.maximum(widest, np.int64(gap_bits[j]) << 32 | j)
            if widest >> 32 == 0:
                break
            last = int(widest & 0xFFFFFFFF)
        distinct[owner] = found
        for j in range(found, size):
            chosen[owner, j] = chosen[owner, j - found]


@njit(cache=True, parallel=True)
def neighbours(
    count: int,
    queries: Floats,
    asked: int,
    points: Floats,
    size: int,
    distinct: Ints,
    k: int,
    index_mask: int,
    found: Ints,
) -> None:
    tiles = (asked + _TILE - 1) // _TILE
    for job in prange(count // asked * tiles):
        owner, tile = divmod(np.int64(job).item(), tiles)
        first = tile * _TILE
        lanes = min(_TILE, asked - first)
        x = queries[owner, first : first + lanes, 0].copy()
        y = queries[owner, first : first + lanes, 1].copy()
        z = queries[owner, first : first + lanes, 2].copy()
        best = np.full((k, lanes), NO_NEIGHBOUR, np.int32)
        keys = np.empty(lanes, np.int32)
        for j in range(min(distinct[owner], size)):
            px, py, pz = points[owner, j, 0], points[owner, j, 1], points[owner, j, 2]
            for lane in range(lanes):
                dx, dy, dz = x[lane] - px, y[lane] - py, z[lane] - pz
                keys[lane] = (
                    np.float32(dx * dx + dy * dy + dz * dz).view(np.int32) & ~index_mask | j
                )
            # An insertion without branches, so that it runs for all lanes at once.
            for rank in range(min(k, j + 1)):
                for lane in range(lanes):
                    held, key = best[rank, lane], keys[lane]
                    best[rank, lane], keys[lane] = min(held, key), max(held, key)
        for lane in range(lanes):
            for rank in range(k):
                key = best[rank if rank < distinct[owner] else 0, lane]
                found[owner, first + lane, rank] = owner * size + (key & index_mask)


@njit(cache=True, parallel=True)
def gather_max(
    count: int,
    features: Floats,
    width: int,
    rows: Ints,
    k: int,
    pooled: Floats,
    record: int,
    winners: Ints,
) -> None:
    for i in prange(count // width):
        best, first = pooled[i], features[rows[i, 0]]
        for channel in range(width):
            best[channel] = first[channel]
        for rank in range(1, k):
            values = features[rows[i, rank]]
            for channel in range(width):
                value, held = values[channel], best[channel]
                best[channel] = value if value > held else held
        for rank in range(k - 1 if record else -1, -1, -1):
            row, winner = rows[i, rank], winners[i]
            values = features[row]
            for channel in range(width):
                holder = row if rank == k - 1 else winner[channel]
                winner[channel] = row if values[channel] == best[channel] else holder
