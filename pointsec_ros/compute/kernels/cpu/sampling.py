"""Numba kernels that read a sweep's points, and list and sample those of each object."""

import numpy as np
from numba import njit, prange

from pointsec_ros.arrays import Bytes, Floats, Ints

CANDIDATES = 2048  # farthest points are chosen among this many of an object's, evenly spread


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
