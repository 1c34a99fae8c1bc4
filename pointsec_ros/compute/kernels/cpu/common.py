"""What the other modules share, as cuda/common.cu is for their twins."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

# Kernels allocate nothing, and counting references to their arguments would take half their time.
kernel = njit(cache=True, error_model="numpy", nogil=True, _nrt=False)
helper = njit(error_model="numpy", forceinline=True, _nrt=False)

single: Any = np.float32  # a bare constant would make its whole expression double
whole: Any = np.int32  # vectors hold twice as many of these as of Python's
at: Any = np.uintp  # an index that cannot be negative is not checked for it


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    """Of the lowest 32 bits."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int32(types.uint32), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Its place. Some bit must be set."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int32(types.uint32), emit


@intrinsic
def nonzero_bits(_: Any, values: Any, first: Any) -> Any:
    """A bit for each of 32 int32 `values`, from `first` on."""
    vector = ir.VectorType(ir.IntType(32), 32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        flags = builder.icmp_signed("!=", builder.load(address, align=4), vector(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(32)), ir.IntType(64))

    return types.int64(values, types.int64), emit


@helper
def bits_of(value: float) -> int:
    return int(single(value).view(np.uint32))


@intrinsic(prefer_literal=True)
def scratch(_: Any, rows: Any, columns: Any) -> Any:
    """A table of floats on the stack, which is what shared memory is to a CUDA block."""
    kind, shape = types.Array(types.float32, 2, "C"), (rows.literal_value, columns.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        table = context.make_array(kind)(context, builder)
        data = cgutils.alloca_once(builder, ir.FloatType(), shape[0] * shape[1])
        sizes, strides = ([*map(cgutils.intp_t, pair)] for pair in (shape, (4 * shape[1], 4)))
        return populate_array(table, data, sizes, strides, 4, None)._getvalue()

    return kind(rows, columns), emit
