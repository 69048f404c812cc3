"""Vectors of 32-bit floats that compiled code adds and multiplies in one instruction.

Numba does not vectorise loops this short, and a row of the weight table is just this wide. These
functions work in compiled code only, as do `+`, `-`, `*` and `/` on the vectors that they return.
`load` and `store` take a matrix's row, or `WIDTH` numbers of a flat array from an index on. They
check no bounds. `load` also reads 8-bit integers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

WIDTH = 8
Matrix = NDArray[np.float32]
"""Contiguous, with `WIDTH` in the last dimension."""

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_Lowering = Callable[[Any, Any, Any, Any], Any]


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_TYPE = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, values[0])
    number = context.get_data_type(signature.args[0].dtype)
    step = values[1].type(WIDTH if signature.args[0].ndim > 1 else 1)
    first = builder.gep(table.data, [builder.mul(values[1], step)])
    return builder.bitcast(first, ir.VectorType(number, WIDTH).as_pointer())


def _load(_: Any, table: Any, row: Any) -> tuple[Any, _Lowering]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = builder.load(_row(context, builder, signature, values), align=1)
        return builder.sitofp(numbers, _VECTOR) if table.dtype == types.int8 else numbers

    return _TYPE(table, types.intp), lower


def _store(_: Any, table: Any, row: Any, vector: Any) -> tuple[Any, _Lowering]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, signature, values), align=4)

    return types.void(table, types.intp, _TYPE), lower


def _broadcast(_: Any, number: Any) -> tuple[Any, _Lowering]:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _TYPE(types.float32), lower


def _element(_: Any, vector: Any, number: Any) -> tuple[Any, _Lowering]:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(_TYPE, types.intp), lower


def _sqrt(_: Any, vector: Any) -> tuple[Any, _Lowering]:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return _TYPE(_TYPE), lower


def _choice(comparison: str) -> Any:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *values), *values)

    return intrinsic(lambda _, one, other: (_TYPE(_TYPE, _TYPE), lower))


def _arithmetic(function: Callable[[Any, Any], Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda one, other: one if one == other == _TYPE else None)
    lower_builtin(function, _TYPE, _TYPE)(
        lambda _context, builder, _signature, values: getattr(builder, instruction)(*values)
    )


load, store = intrinsic(_load), intrinsic(_store)
broadcast, element, sqrt = intrinsic(_broadcast), intrinsic(_element), intrinsic(_sqrt)
maximum, minimum = _choice(">"), _choice("<")
_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


_INT = ir.IntType(32)
_READ, _ALL_LEVELS, _DATA = _INT(0), _INT(3), _INT(1)


def _prefetch(_: Any, array: Any, row: Any) -> tuple[Any, _Lowering]:
    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        fields = context.make_array(array)(context, builder, values[0])
        offset = builder.mul(values[1], builder.extract_value(fields.strides, 0))
        address = cgutils.pointer_add(builder, fields.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _READ, _ALL_LEVELS, _DATA])

    return types.void(array, types.intp), lower


prefetch = intrinsic(_prefetch)
"""Asks for a row early, so that many waits for memory overlap. A row out of bounds is safe."""
