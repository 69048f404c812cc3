"""The decorators that compile a function with Numba.

Compiled code allocates nothing, checks no bounds, and takes no index as counting from the end.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from features.compile import internals
from features.compile.internals import is_worth_compiling_ahead, say_compiling

__all__ = ["compiled", "entry_point", "inlined", "is_worth_compiling_ahead", "say_compiling"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without allocations there is no need for reference counts, which would cost more than the work.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile a function that only other compiled functions call."""
    compiler = internals.PartCompiler
    dispatcher = numba.njit(no_cpython_wrapper=True, pipeline_class=compiler, **_OPTIONS)(function)
    internals.ignore_literals(dispatcher)
    return cast(_Function, dispatcher)


def inlined(function: _Function) -> _Function:
    """Like `compiled`, but copied into its caller, so that it may return a slice."""
    return cast(_Function, numba.njit(inline="always", **_OPTIONS)(function))


def entry_point(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache it with all that it calls."""
    dispatcher = numba.njit(pipeline_class=internals.WholeCompiler, **_OPTIONS)(function)
    internals.attach_cache(dispatcher)
    return cast(_Function, dispatcher)
