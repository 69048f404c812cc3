"""Eight 32-bit floats that compiled code adds and multiplies in one instruction.

Numba does not vectorise loops this short, and a row of the weight table is just this wide.
`load`, `store`, `spread`, `lane`, `root`, `larger` and `smaller` work in compiled code only, as do
`+`, `-`, `*` and `/` on what they return. `load` and `store` take a table's row, or eight numbers
of a flat array from an index on. Like all of Numba's indexing, they check no bounds.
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

LANES = 8
Table = NDArray[np.float32]
"""Contiguous, with `LANES` in the last dimension."""

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_Lowering = Callable[[Any, Any, Any, Any], Any]


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, values[0])
    step = values[1].type(LANES if signature.args[0].ndim > 1 else 1)
    first = builder.gep(table.data, [builder.mul(values[1], step)])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _load(_: Any, table: Any, row: Any) -> tuple[Any, _Lowering]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, signature, values), align=4)

    return _LANES(table, types.intp), lower


def _store(_: Any, table: Any, row: Any, lanes: Any) -> tuple[Any, _Lowering]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, signature, values), align=4)

    return types.void(table, types.intp, _LANES), lower


def _spread(_: Any, number: Any) -> tuple[Any, _Lowering]:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float32), lower


def _lane(_: Any, lanes: Any, number: Any) -> tuple[Any, _Lowering]:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return types.float32(_LANES, types.intp), lower


def _root(_: Any, lanes: Any) -> tuple[Any, _Lowering]:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return _LANES(_LANES), lower


def _choice(comparison: str) -> Any:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *values), *values)

    return intrinsic(lambda _, one, other: (_LANES(_LANES, _LANES), lower))


def _arithmetic(function: Callable[[Any, Any], Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda one, other: one if one == other == _LANES else None)
    lower_builtin(function, _LANES, _LANES)(
        lambda _context, builder, _signature, values: getattr(builder, instruction)(*values)
    )


load, store, spread, lane, root = map(intrinsic, (_load, _store, _spread, _lane, _root))
larger, smaller = _choice(">"), _choice("<")
_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
