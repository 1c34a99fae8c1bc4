"""Numba kernels over lists of points."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from pointsec_ros.arrays import Bytes, Floats, Ints

CANDIDATES = 2048  # farthest points are chosen among this many of an object's, evenly spread
MAX_NEIGHBOURS = 32
NO_NEIGHBOUR = 0x7FFFFFFF
_LANES = 16  # queries searched together
_RANKS = 8  # sorted together; with the key, they fit the registers of any SIMD unit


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


@intrinsic
def _sift(_: Any, keys: Any, best: Any) -> Any:
    """Move each lane's _RANKS smallest keys, in order, to `best`; the others stay in `keys`.

    An insertion without branches, in vector registers: LLVM does not find this form by itself.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.IntType(32), _LANES)
        source, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def row(array: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [index])

        ranks = [cgutils.alloca_once_value(builder, vector(NO_NEIGHBOUR)) for _ in range(_RANKS)]
        with cgutils.for_range(builder, builder.extract_value(source.shape, 0)) as loop:
            key = builder.load(row(source, loop.index), align=4)
            for rank in ranks:
                held = builder.load(rank)
                nearer = builder.icmp_signed("<", key, held)
                builder.store(builder.select(nearer, key, held), rank)
                key = builder.select(nearer, held, key)
            builder.store(key, row(source, loop.index), align=4)
        for index, rank in enumerate(ranks):
            builder.store(builder.load(rank), row(target, cgutils.intp_t(index)), align=4)

    return types.void(keys, best), emit


@njit(cache=True, parallel=True)
def neighbours(
    count: int,
    queries: Floats,
    owners: Ints,
    query_starts: Ints,
    points: Floats,
    starts: Ints,
    distinct: Ints,
    k: int,
    index_mask: int,
    found: Ints,
) -> None:
    for owner in prange(len(distinct)):
        across = np.zeros((3, _LANES), np.float32)
        keys = np.empty((distinct[owner], _LANES), np.int32)
        best = np.empty((MAX_NEIGHBOURS, _LANES), np.int32)
        for first in range(query_starts[owner], query_starts[owner + 1], _LANES):
            lanes = min(_LANES, int(query_starts[owner + 1]) - first)
            for lane in range(lanes):
                for axis in range(3):
                    across[axis, lane] = queries[first + lane, axis]
            for j in range(len(keys)):
                row = starts[owner] + j
                px, py, pz = points[row, 0], points[row, 1], points[row, 2]
                for lane in range(_LANES):
                    dx, dy, dz = across[0, lane] - px, across[1, lane] - py, across[2, lane] - pz
                    bits = np.float32(dx * dx + dy * dy + dz * dz).view(np.int32)
                    keys[j, lane] = bits & ~index_mask | j
            for rank in range(0, k, _RANKS):
                _sift(keys, best[rank:])  # type: ignore[call-arg]
            for lane in range(lanes):
                for rank in range(k):
                    key = best[rank if rank < len(keys) else 0, lane]
                    found[first + lane, rank] = starts[owner] + (key & index_mask)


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
