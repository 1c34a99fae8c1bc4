"""Numba kernels that read a sweep's points, and list and sample those of each object."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, prange, types
from numba.extending import intrinsic

from pointsec_ros.arrays import Bytes, Floats, Ints
from pointsec_ros.compute.kernels.cpu.common import at, helper, kernel, scratch
from pointsec_ros.compute.kernels.cpu.vectors import WIDTH, counting, if_less, least, load, store

CANDIDATES = 2048  # farthest points are chosen among this many of an object's, evenly spread


@intrinsic
def _float_at(_: Any, data: Any, offset: Any) -> Any:
    """It may be unaligned."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.gep(array.data, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.FloatType().as_pointer()), align=1)

    return types.float32(data, types.int64), emit


@kernel
def unpack(count: int, data: Bytes, step: int, x: int, y: int, z: int, xyz: Floats) -> None:
    for i in range(count):
        for axis, offset in enumerate((x, y, z)):
            xyz.flat[at(3 * i + axis)] = _float_at(data, i * step + offset)


@kernel
def turn_points(count: int, xyz: Floats, frame: Floats, turned: Floats) -> None:
    for i in range(count):
        x, y, z = xyz.flat[at(3 * i)], xyz.flat[at(3 * i + 1)], xyz.flat[at(3 * i + 2)]
        missing = np.nan if (x == 0) & (y == 0) & (z == 0) else 0.0
        x, y, z = x - frame[3, 0] + missing, y - frame[3, 1], z - frame[3, 2]
        for axis in range(3):
            turned.flat[at(3 * i + axis)] = (
                x * frame[axis, 0] + y * frame[axis, 1] + z * frame[axis, 2]
            )


@kernel
def order_keys(count: int, keys: Ints, total: Ints, rows: Ints) -> None:
    """The keys are sorted already, which their twin's are not."""
    for i in range(count):
        rows[i] = keys[i] & 0xFFFFFFFF if i < total[0] else 0


@kernel
def place_objects(
    count: int, groups: Ints, total: Ints, counts: Ints, objects: Ints, starts: Ints
) -> None:
    for i in range(count):
        starts[i + 1] = starts[i] + (counts[groups[i]] if i < total[0] else 0)
        if i < total[0]:
            objects[groups[i]] = i


@kernel
def group_points(
    count: int, point_group: Ints, objects: Ints, cursors: Ints, point_object: Ints, members: Ints
) -> None:
    for i in range(count):
        point_object[i] = owner = objects[at(point_group[i])] if point_group[i] >= 0 else -1
        if owner >= 0:
            members[at(cursors[at(owner)])] = i
            cursors[at(owner)] += 1


@helper
def _farthest(table: Floats, count: int, last: int) -> int:
    """Narrows the gaps of `table` (x, y, z and gaps) by the point `last`. -1 if none is left."""
    widest, holders, places = counting(0, 0), counting(0, 0), counting(0, -1)
    for first in range(0, count, WIDTH):
        x, y = load(table, first) - table[0, last], load(table, CANDIDATES + first) - table[1, last]
        z = load(table, 2 * CANDIDATES + first) - table[2, last]
        squares, gaps = x * x + y * y + z * z, load(table, 3 * CANDIDATES + first)
        gaps = if_less(squares, gaps, squares, gaps)
        store(table, 3 * CANDIDATES + first, gaps)
        holders, places = if_less(gaps, widest, holders, places), places - WIDTH
        widest = if_less(widest, gaps, gaps, widest)
    most = -least(widest * -1)
    return -int(least(if_less(widest, most, 0, holders))) if most else -1


@njit(error_model="numpy", _nrt=False)
def _sample(xyz: Floats, members: Ints, chosen: Ints) -> int:
    table = scratch(4, CANDIDATES)
    total, candidates = len(members), min(len(members), CANDIDATES)
    for j in range(candidates):
        row = at(members[at(j * total // CANDIDATES if total > CANDIDATES else j)])
        table[0, j], table[1, j], table[2, j], table[3, j] = (
            xyz[row, 0],
            xyz[row, 1],
            xyz[row, 2],
            np.inf,
        )
    table[:, candidates : candidates + WIDTH] = 0
    last = found = 0
    while found < min(len(chosen), candidates):
        chosen[found] = members[at(last * total // CANDIDATES if total > CANDIDATES else last)]
        last, found = _farthest(table, candidates, at(last)), found + 1
        if last < 0:
            break
    for j in range(found, len(chosen)):
        chosen[j] = chosen[at(j - found)] if found else 0
    return found


@njit(cache=True, nogil=True, parallel=True)
def farthest_points(
    count: int, xyz: Floats, members: Ints, starts: Ints, size: int, chosen: Ints, distinct: Ints
) -> None:
    for owner in prange(count):
        distinct[owner] = _sample(xyz, members[starts[owner] : starts[owner + 1]], chosen[owner])
