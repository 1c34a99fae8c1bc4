"""Inner loops in vector registers, which LLVM does not find by itself.

The neighbour search has a query to a lane. Its keys are a squared distance's bits, with the index
of the point in the lowest of them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
GROUP = 8  # rows handled together: they fit the registers of any SIMD unit
NO_NEIGHBOUR = 0x7FFFFFFF
_KEYS, _FLOATS = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(ir.FloatType(), LANES)


class _Code:
    """A builder, and the arrays among the arguments of the intrinsic that it builds."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
            if isinstance(kind, types.Array)
        ]

    def length(self, array: Any) -> Any:
        return self.builder.extract_value(array.shape, 0)

    def load(self, array: Any, row: Any, vector: Any = _KEYS) -> Any:
        return self.builder.load(self._row(array, row, vector), align=4)

    def store(self, values: Any, array: Any, row: Any) -> None:
        self.builder.store(values, self._row(array, row, values.type), align=4)

    def at(self, array: Any, element: Any, vector: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(array.data, [element]), vector.as_pointer())

    def spread(self, value: Any, vector: Any) -> Any:
        single = self.builder.insert_element(vector(None), value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(single, single, _KEYS(None))

    def order(self, one: Any, other: Any) -> tuple[Any, Any]:
        less = self.builder.icmp_signed("<", one, other)
        return self.builder.select(less, one, other), self.builder.select(less, other, one)

    def _row(self, array: Any, row: Any, vector: Any) -> Any:
        return self.at(array, self.builder.mul(row, cgutils.intp_t(LANES)), vector)


@intrinsic
def fill_keys(_: Any, points: Any, across: Any, keys: Any, minima: Any, index_mask: Any) -> Any:
    """The keys of `points` (N, C) for the queries `across` (C, LANES), and each group's least."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code, number = _Code(context, builder, signature, arguments), cgutils.intp_t
        points, across, keys, minima = code.arrays
        count, width = code.length(points), code.length(across)
        low_bits = code.spread(builder.trunc(arguments[-1], ir.IntType(32)), _KEYS)
        sums = [cgutils.alloca_once(builder, _FLOATS) for _ in range(GROUP)]
        with cgutils.for_range(builder, code.length(minima)) as group:
            first = builder.mul(group.index, number(GROUP))
            rows = [builder.add(first, number(member)) for member in range(GROUP)]
            exist = [builder.icmp_signed("<", row, count) for row in rows]
            for total in sums:
                builder.store(_FLOATS(None), total)
            with cgutils.for_range(builder, width) as axis:
                asked = code.load(across, axis.index, _FLOATS)
                for row, exists, total in zip(rows, exist, sums, strict=True):
                    start = builder.mul(builder.select(exists, row, first), width)
                    value = builder.load(builder.gep(points.data, [builder.add(start, axis.index)]))
                    gap = builder.fsub(asked, code.spread(value, _FLOATS))
                    square = builder.fmul(gap, gap, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), square, flags=["contract"]), total
                    )
            least = _KEYS(NO_NEIGHBOUR)
            for row, exists, total in zip(rows, exist, sums, strict=True):
                bits = builder.bitcast(builder.load(total), _KEYS)
                bits = builder.and_(builder.and_(bits, _KEYS(NO_NEIGHBOUR)), builder.not_(low_bits))
                key = builder.or_(bits, code.spread(builder.trunc(row, ir.IntType(32)), _KEYS))
                key = builder.select(exists, key, _KEYS(NO_NEIGHBOUR))
                code.store(key, keys, row)
                least = code.order(least, key)[0]
            code.store(least, minima, group.index)

    return types.void(points, across, keys, minima, types.int64), emit


@intrinsic
def sift(_: Any, keys: Any, best: Any) -> Any:
    """Move each lane's GROUP smallest keys, in order, to `best`; the others stay in `keys`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        keys, best = code.arrays
        ranks = [cgutils.alloca_once_value(builder, _KEYS(NO_NEIGHBOUR)) for _ in range(GROUP)]
        with cgutils.for_range(builder, code.length(keys)) as loop:
            key = code.load(keys, loop.index)
            for rank in ranks:
                nearer, key = code.order(key, builder.load(rank))
                builder.store(nearer, rank)
            code.store(key, keys, loop.index)
        for index, rank in enumerate(ranks):
            code.store(builder.load(rank), best, cgutils.intp_t(index))

    return types.void(keys, best), emit


@intrinsic
def pool(_: Any, features: Any, rows: Any, pooled: Any, winners: Any, channel: Any) -> Any:
    """For LANES channels from `channel` on: the maximum over `rows`, and its first holder."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code, channel = _Code(context, builder, signature, arguments), arguments[-1]
        features, rows, pooled, winners = code.arrays

        def read(rank: Any) -> tuple[Any, Any]:
            row = builder.load(builder.gep(rows.data, [rank]))
            start = builder.mul(builder.sext(row, cgutils.intp_t), code.length(pooled))
            values = builder.load(code.at(features, builder.add(start, channel), _FLOATS), align=4)
            return values, code.spread(row, _KEYS)

        held = [cgutils.alloca_once_value(builder, value) for value in read(cgutils.intp_t(0))]
        with cgutils.for_range(builder, code.length(rows), start=cgutils.intp_t(1)) as rank:
            offered = read(rank.index)
            higher = builder.fcmp_ordered(">", offered[0], builder.load(held[0]))
            for place, value in zip(held, offered, strict=True):
                builder.store(builder.select(higher, value, builder.load(place)), place)
        for place, array in zip(held, (pooled, winners), strict=True):
            result = builder.load(place)
            builder.store(result, code.at(array, channel, result.type), align=4)

    return types.void(features, rows, pooled, winners, types.int64), emit
