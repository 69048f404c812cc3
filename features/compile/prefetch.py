"""Asking for memory before it is needed, so that the waits for many rows overlap."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT = ir.IntType(32)
_READ, _ALL_LEVELS, _DATA = _INT(0), _INT(3), _INT(1)


def _prefetch(_: Any, array: Any, row: Any) -> tuple[Any, Callable[..., None]]:
    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        fields = context.make_array(array)(context, builder, values[0])
        offset = builder.mul(values[1], builder.extract_value(fields.strides, 0))
        address = cgutils.pointer_add(builder, fields.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _READ, _ALL_LEVELS, _DATA])

    return types.void(array, types.intp), lower


prefetch = intrinsic(_prefetch)
"""`prefetch(array, row)`, in compiled code. It changes nothing, and a row out of bounds is safe."""
