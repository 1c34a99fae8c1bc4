"""Vectors of floats as a Numba type, for short searches that LLVM would leave scalar.

They add, subtract and multiply. Wherever one is expected, a number stands for a vector of itself.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_FLOATS, _INDICES = (ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), ir.IntType(32)))


class _Vector(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _Vector("vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    def spread(value: Any, kind: Any) -> Any:
        number = context.cast(builder, value, kind, types.float32)
        first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    pairs = zip(arguments, signature.args, strict=True)
    return [value if kind == _VECTOR else spread(value, kind) for value, kind in pairs]


def _arithmetic(function: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature, arguments))

    type_callable(function)(lambda _: lambda left, right: _VECTOR if left == _VECTOR else None)
    lower_builtin(function, _Vector, types.Any)(emit)


for _pair in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _arithmetic(*_pair)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, table: Any, first: Any) -> Any:
    """From a contiguous table, whose elements are counted as one list."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _VECTOR(table, types.int64), emit


@intrinsic
def store(_: Any, table: Any, first: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(table, types.int64, values), emit


@intrinsic
def counting(_: Any, first: Any, step: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, step = _vectors(context, builder, signature, arguments)
        return builder.fadd(first, builder.fmul(step, _FLOATS(list(range(WIDTH)))))

    return _VECTOR(first, step), emit


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, then, otherwise = _vectors(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _VECTOR(left, right, then, otherwise), emit


@intrinsic
def least(_: Any, values: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        own = arguments[0]
        for step in range(WIDTH.bit_length() - 1):
            across = _INDICES([lane ^ 1 << step for lane in range(WIDTH)])
            other = builder.shuffle_vector(own, own, across)
            own = builder.select(builder.fcmp_ordered("<", other, own), other, own)
        return builder.extract_element(own, ir.IntType(32)(0))

    return types.float32(values), emit
