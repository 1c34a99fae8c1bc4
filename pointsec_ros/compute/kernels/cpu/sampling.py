"""Numba kernels that read a sweep's points, and list and sample those of each object."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from pointsec_ros.arrays import Bytes, Floats, Ints
from pointsec_ros.compute.kernels.cpu.common import at, kernel, scratch

CANDIDATES = 2048  # farthest points are chosen among this many of an object's, evenly spread
_LANES = 16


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


@intrinsic
def _widest_gap(_: Any, table: Any, count: Any, last: Any) -> Any:
    """Narrows the gaps of `table` (x, y, z and gaps) by the point `last`, a vector at a time.

    Gives the widest's bits, which sort as positive floats do, above its index.
    """
    floats, ints, longs = (
        ir.VectorType(kind, _LANES) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(64))
    )

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        number = cgutils.intp_t

        def lanes(row: int, first: Any) -> Any:
            address = builder.gep(data, [builder.add(first, number(row * CANDIDATES))])
            return builder.bitcast(address, floats.as_pointer())

        def spread(row: int) -> Any:
            value = builder.load(
                builder.gep(data, [builder.add(arguments[2], number(row * CANDIDATES))])
            )
            vector = builder.insert_element(floats(None), value, number(0))
            return builder.shuffle_vector(vector, vector, ints(None))

        chosen = [spread(axis) for axis in range(3)]
        widest, holders = (cgutils.alloca_once_value(builder, ints(None)) for _ in range(2))
        indices = cgutils.alloca_once_value(builder, ints(list(range(_LANES))))
        with cgutils.for_range_slice(builder, number(0), arguments[1], number(_LANES)) as (
            first,
            _,
        ):
            offsets = [
                builder.fsub(builder.load(lanes(a, first), align=4), chosen[a]) for a in range(3)
            ]
            x, y, z = (builder.fmul(offset, offset) for offset in offsets)
            squared, gaps = (
                builder.fadd(builder.fadd(x, y), z),
                builder.load(lanes(3, first), align=4),
            )
            gaps = builder.select(builder.fcmp_ordered("<", squared, gaps), squared, gaps)
            builder.store(gaps, lanes(3, first), align=4)
            bits, index = builder.bitcast(gaps, ints), builder.load(indices)
            wider = builder.icmp_signed(">=", bits, builder.load(widest))
            for held, offered in ((widest, bits), (holders, index)):
                builder.store(builder.select(wider, offered, builder.load(held)), held)
            builder.store(builder.add(index, ints(_LANES)), indices)
        high, low = (builder.zext(builder.load(half), longs) for half in (widest, holders))
        kind = ir.FunctionType(ir.IntType(64), [longs])
        most = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.vector.reduce.smax.v{_LANES}i64"
        )
        return builder.call(most, [builder.or_(builder.shl(high, longs(32)), low)])

    return types.int64(table, types.int64, types.int64), emit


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
    table[:, candidates : candidates + _LANES] = 0
    last = found = 0
    while found < min(len(chosen), candidates):
        chosen[found] = members[at(last * total // CANDIDATES if total > CANDIDATES else last)]
        widest, found = _widest_gap(table, candidates, last), found + 1
        if widest >> 32 == 0:
            break
        last = widest & 0xFFFFFFFF
    for j in range(found, len(chosen)):
        chosen[j] = chosen[at(j - found)] if found else 0
    return found


@njit(cache=True, nogil=True, parallel=True)
def farthest_points(
    count: int, xyz: Floats, members: Ints, starts: Ints, size: int, chosen: Ints, distinct: Ints
) -> None:
    for owner in prange(count):
        distinct[owner] = _sample(xyz, members[starts[owner] : starts[owner + 1]], chosen[owner])
