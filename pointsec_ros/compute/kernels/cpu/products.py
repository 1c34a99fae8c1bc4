"""A layer of a network in one pass: gather, matrix product, bias, pooling, residual and ReLU.

Rows go in blocks whose sums stay in the nearest cache. Each tap of a convolution visits only the
rows that have that neighbour, a tile of them at a time. Memory comes as bare addresses, since
wrapping tensors as arrays would cost more than a small layer does.

The vector code lives here because Numba's cache notices changes to this file only.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, prange, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, register_jitable
from numba.np.unsafe.ndarray import to_fixed_tuple

from pointsec_ros.arrays import Floats, Ints

# Numba files its cache under these same features, so hosts can share one.
_FEATURES = set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))
HAS_BFLOAT16 = {"+avx512f", "+avx512bf16"} <= _FEATURES
VECTOR = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4  # floats
_TILE = 8 if {"+avx512f", "+neon"} & _FEATURES else 4  # rows: those two have 32 registers
_PANEL = 3  # vectors of each row of a tile, at most
_BLOCK = 128  # rows
_WORD, _INDEX = ir.IntType(32), cgutils.intp_t


class Job(NamedTuple):
    """Addresses and sizes. An address of 0 leaves that part out."""

    rows: int
    values: int
    words: int  # of four bytes in each row of `values`: one float32, or two bfloat16
    half_values: int
    table: int  # (rows, taps): the row of `values` under each tap, where 0 is none
    parents: int  # (rows,): each row's only source, times four, plus which of four taps it is
    taps: int
    beside: int  # (rows, beside_words): more inputs, in float32
    beside_words: int
    weights: int  # panel by panel: a bias for each tap, each tap's words, then those of `beside`
    pooled: int  # (any, width): the maximum over the rows `near` is added, times `gains`
    near: int  # (rows, neighbours)
    neighbours: int
    gains: int
    added: int  # (rows, width)
    half_added: int
    relu: int
    blank: int  # whether row 0 is to be zero
    outputs: int
    width: int
    half_outputs: int


_FIELDS = len(Job._fields)


@register_jitable
def panel_width(remaining: int) -> int:
    """How many columns go together next. A lone vector would leave the multipliers idle."""
    vectors = -(-remaining // VECTOR)
    return VECTOR * (2 if vectors == _PANEL + 1 else min(vectors, _PANEL))


class _Vectors:
    """Emits operations on `lanes` floats at a time."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.floats, self.words, self.halves = (
            ir.VectorType(kind, lanes) for kind in (ir.FloatType(), _WORD, ir.IntType(16))
        )

    def at(self, address: Any, index: Any, kind: Any) -> Any:
        element = getattr(kind, "element", kind)
        first = self.builder.inttoptr(address, element.as_pointer())
        index = _INDEX(index) if isinstance(index, int) else index
        return self.builder.bitcast(self.builder.gep(first, [index]), kind.as_pointer())

    def load(self, address: Any, index: Any, kind: Any = None) -> Any:
        return self.builder.load(self.at(address, index, kind or self.floats), align=2)

    def store(self, values: Any, address: Any, index: Any) -> None:
        self.builder.store(values, self.at(address, index, values.type), align=2)

    def index(self, address: Any, index: Any) -> Any:
        return self.builder.sext(self.load(address, index, _WORD), _INDEX)

    def spread(self, address: Any, index: Any) -> Any:
        value = self.load(address, index, ir.FloatType())
        single = self.builder.insert_element(self.floats(None), value, _WORD(0))
        return self.builder.shuffle_vector(single, single, self.words(None))

    def multiply_add(self, total: Any, one: Any, other: Any, half: bool = False) -> Any:
        if not half:
            product = self.builder.fmul(one, other, flags=["contract"])
            return self.builder.fadd(total, product, flags=["contract"])
        kind = ir.FunctionType(self.floats, [self.floats, self.words, self.words])
        name = "llvm.x86.avx512bf16.dpbf16ps.512"
        dot = cgutils.get_or_insert_function(self.builder.module, kind, name)
        pairs = (self.builder.bitcast(factor, self.words) for factor in (one, other))
        return self.builder.call(dot, [total, *pairs])

    def larger(self, one: Any, other: Any) -> Any:
        """A NaN in `one` stays."""
        return self.builder.select(self.builder.fcmp_ordered(">", other, one), other, one)

    def widened(self, halves: Any) -> Any:
        bits = self.builder.shl(self.builder.zext(halves, self.words), self.words(16))
        return self.builder.bitcast(bits, self.floats)

    def narrowed(self, floats: Any) -> Any:
        bits = self.builder.add(self.builder.bitcast(floats, self.words), self.words(0x8000))
        return self.builder.trunc(self.builder.lshr(bits, self.words(16)), self.halves)


def _address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return builder.ptrtoint(context.make_array(kind)(context, builder, array).data, _INDEX)


@intrinsic
def _read(_: Any, address: Any, index: Any) -> Any:
    """Of int32."""
    return types.intp(types.intp, types.intp), lambda _, b, __, at: _Vectors(b, 1).index(*at)


@intrinsic
def _count_up(_: Any, counters: Any, index: Any, step: Any) -> Any:
    """Gives the count before. Whoever sees a thread's step also sees what it wrote earlier."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.make_array(counters)(context, builder, arguments[0]).data
        return builder.atomic_rmw(
            "add", builder.gep(first, [arguments[1]]), arguments[2], "acq_rel"
        )

    return types.intp(counters, types.intp, types.intp), emit


@intrinsic
def _accumulate_tiles(_: Any, sums: Any, pairs: Any, sizes: Any) -> Any:
    """For each pair (row of `sums`, row of values): add the row's product with a panel of weights.

    With a bias, start from that instead. The pairs fill whole tiles.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Vectors(builder, VECTOR)
        sums_at = _address(context, builder, sums, arguments[0])
        pairs_at = _address(context, builder, pairs, arguments[1])
        count, values, words, half, weights, bias, columns = cgutils.unpack_tuple(
            builder, arguments[2]
        )

        def offset(address: Any, index: Any, floats: Any) -> Any:
            return builder.add(address, builder.mul(builder.mul(index, floats), _INDEX(4)))

        def tile(first: Any, vectors: range, in_pairs: bool) -> None:
            listed = offset(pairs_at, first, _INDEX(2))

            def target(row: int) -> Any:
                return offset(sums_at, code.index(listed, 2 * row), _INDEX(_PANEL * VECTOR))

            totals = [[cgutils.alloca_once(builder, code.floats) for _ in vectors] for _ in rows]
            for row in rows:
                start = builder.select(cgutils.is_not_null(builder, bias), bias, target(row))
                for column, total in zip(vectors, totals[row], strict=True):
                    builder.store(code.load(start, column), total)
            sources = [offset(values, code.index(listed, 2 * row + 1), words) for row in rows]
            with cgutils.for_range(builder, words) as word:
                line = offset(weights, word.index, _INDEX(vectors.stop))
                factors = [code.load(line, column) for column in vectors]
                for row in rows:
                    value = code.spread(sources[row], word.index)
                    for factor, total in zip(factors, totals[row], strict=True):
                        more = code.multiply_add(builder.load(total), value, factor, in_pairs)
                        builder.store(more, total)
            for row in rows:
                end = target(row)
                for column, total in zip(vectors, totals[row], strict=True):
                    code.store(builder.load(total), end, column)

        rows = range(_TILE)
        for in_pairs in (False, True)[: 1 + HAS_BFLOAT16]:
            for size in range(VECTOR, _PANEL * VECTOR + 1, VECTOR):
                fits = builder.icmp_signed("==", columns, _INDEX(size))
                alike = builder.icmp_signed("==", half, _INDEX(int(in_pairs)))
                with (
                    builder.if_then(builder.and_(fits, alike)),
                    cgutils.for_range_slice(builder, _INDEX(0), count, _INDEX(_TILE)) as (first, _),
                ):
                    tile(first, range(0, size, VECTOR), in_pairs)

    return types.void(sums, pairs, types.UniTuple(types.intp, 7)), emit


@intrinsic
def _finish(_: Any, job: Any, sums: Any, bounds: Any) -> Any:
    """From a block's sums in one panel to its outputs."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given = Job(*cgutils.unpack_tuple(builder, arguments[0]))
        sums_at = _address(context, builder, sums, arguments[1])
        first, count, left, right = cgutils.unpack_tuple(builder, arguments[2])

        def has(part: Any) -> Any:
            return cgutils.is_not_null(builder, part)

        def maximum(code: _Vectors, row: Any, column: Any) -> Any:
            def read(rank: Any) -> Any:
                near = code.index(given.near, builder.add(builder.mul(row, given.neighbours), rank))
                return code.load(given.pooled, builder.add(builder.mul(near, given.width), column))

            best = cgutils.alloca_once_value(builder, read(_INDEX(0)))
            with cgutils.for_range(builder, given.neighbours, start=_INDEX(1)) as rank:
                builder.store(code.larger(builder.load(best), read(rank.index)), best)
            return builder.load(best)

        def finish(code: _Vectors, member: Any, column: Any) -> None:
            row = builder.add(first, member)
            place = builder.add(builder.mul(row, given.width), column)
            own = builder.add(builder.mul(member, _INDEX(_PANEL * VECTOR)), column)
            total = cgutils.alloca_once_value(builder, code.load(sums_at, builder.sub(own, left)))

            def add(values: Any) -> None:
                builder.store(builder.fadd(builder.load(total), values), total)

            with builder.if_then(has(given.pooled)):
                add(builder.fmul(maximum(code, row, column), code.load(given.gains, column)))
            with builder.if_then(has(given.added)), builder.if_else(has(given.half_added)) as ways:
                with ways[0]:
                    add(code.widened(code.load(given.added, place, code.halves)))
                with ways[1]:
                    add(code.load(given.added, place))
            floor = builder.select(has(given.relu), code.floats(0.0), code.floats(-np.inf))
            is_blank = builder.icmp_signed("<", row, given.blank)
            result = code.larger(builder.load(total), floor)
            result = builder.select(is_blank, code.floats(0.0), result)
            with builder.if_else(has(given.half_outputs)) as ways:
                with ways[0]:
                    code.store(code.narrowed(result), given.outputs, place)
                with ways[1]:
                    code.store(result, given.outputs, place)

        # A broken last vector overlaps the one before it, if the panel has one.
        wide = builder.icmp_signed(">=", builder.sub(right, left), _INDEX(VECTOR))
        with builder.if_else(wide) as ways:
            for lanes, way in zip((VECTOR, 1), ways, strict=True):
                step = _INDEX(lanes)
                with way, cgutils.for_range_slice(builder, left, right, step) as (column, _):
                    last = builder.sub(right, step)
                    start = builder.select(builder.icmp_signed("<", column, last), column, last)
                    with cgutils.for_range(builder, count) as member:
                        finish(_Vectors(builder, lanes), member.index, start)

    return types.void(job, sums, types.UniTuple(types.intp, 4)), emit


@njit
def _accumulate(sums: Floats, pairs: Ints, sizes: tuple[int, ...]) -> None:
    """So that its long code is compiled once."""
    _accumulate_tiles(sums, pairs, sizes)


@njit(inline="always")
def _list_pairs(job: Job, first: int, count: int, pairs: Ints, lengths: Ints) -> None:
    """For each tap, the rows of the block that have it, and their sources. Last come all rows."""
    for tap in range(job.taps + 1):
        length = np.uint64(0)
        if tap < job.taps and job.table:
            for member in range(count):
                source = _read(job.table, (first + member) * job.taps + tap)
                pairs[tap, length, 0], pairs[tap, length, 1] = member, source
                length += np.uint64(source != 0)
        elif tap < job.taps and job.parents:
            for member in range(count):
                parent = _read(job.parents, first + member)
                pairs[tap, length, 0], pairs[tap, length, 1] = member, parent >> 2
                length += np.uint64(parent & 3 == tap)
        else:
            for member in range(count):
                pairs[tap, member, 0], pairs[tap, member, 1] = member, first + member
            length = np.uint64(count)
        lengths[tap] = length
        for spare in range(lengths[tap], lengths[tap] + _TILE):
            pairs[tap, spare, 0], pairs[tap, spare, 1] = _BLOCK, 0


@njit
def _do_block(job: Job, first: int, sums: Floats, pairs: Ints, lengths: Ints) -> None:
    lines = job.taps * (1 + job.words) + job.beside_words
    count, left = min(_BLOCK, job.rows - first), 0
    _list_pairs(job, first, count, pairs, lengths)
    while left < job.width:
        columns = panel_width(job.width - left)
        biases, line = job.weights + 4 * left * lines, 4 * columns
        weights, shared = biases + line * job.taps, job.table or job.beside
        if shared:  # what every row has comes first, and brings the bias
            last = weights + line * job.taps * job.words
            term = count, job.beside, job.beside_words, 0, last, biases, columns
            _accumulate(sums, pairs[job.taps], term)
        for tap in range(job.taps):
            own, bias = weights + line * tap * job.words, 0 if shared else biases + line * tap
            term = lengths[tap], job.values, job.words, job.half_values, own, bias, columns
            _accumulate(sums, pairs[tap], term)
        _finish(job, sums, (first, count, left, min(left + columns, job.width)))
        left += columns


@njit
def _work(jobs: Ints, progress: Ints) -> None:
    """No thread waits for another, which a busy host may have put aside for milliseconds.

    Each takes blocks until a job has none left, and then does those again that others have not
    finished. Both write the same bytes.
    """
    room: Floats = np.empty((_BLOCK + 2) * _PANEL * VECTOR, np.float32)
    sums = room[-(np.int64(room.ctypes.data) // 4) % VECTOR :]
    for index in range(len(jobs)):
        job, done = Job(*to_fixed_tuple(jobs[index], _FIELDS)), progress[index]
        pairs = np.empty((job.taps + 1, _BLOCK + _TILE, 2), np.int32)
        lengths, blocks = np.empty(job.taps + 1, np.int64), -(-job.rows // _BLOCK)
        unchecked = 0
        while unchecked < blocks:
            block = _count_up(done, blocks, 1) if not unchecked else blocks
            if block >= blocks:
                block, unchecked = unchecked, unchecked + 1
            if not _count_up(done, block, 0):
                _do_block(job, block * _BLOCK, sums, pairs, lengths)
                _count_up(done, block, 1)


@njit
def _no_progress(jobs: Ints) -> Ints:
    """For each job: whether each block is done, and then how many have been taken."""
    most = 0
    for index in range(len(jobs)):
        most = max(most, jobs[index, 0])
    return np.zeros((len(jobs), most // _BLOCK + 2), np.int64)


@njit(cache=True, nogil=True, parallel=True)
def multiply(threads: int, jobs: Ints) -> None:
    """Each row is a `Job`, which may read what the earlier ones write."""
    progress = _no_progress(jobs)
    if threads == 1:
        _work(jobs, progress)
    else:
        for _ in prange(threads):
            _work(jobs, progress)
