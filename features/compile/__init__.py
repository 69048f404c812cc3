"""The decorators that compile a function with Numba.

Compiled code allocates nothing, checks no bounds, and takes no index as counting from the end.
This package departs from Numba's defaults through its internals, so its version is pinned.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types

from features.compile.cache import Cache
from features.compile.compiler import PartCompiler, WholeCompiler

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without allocations there is no need for reference counts, which would cost more than the work.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile a function that only other compiled functions call."""
    dispatcher = numba.njit(no_cpython_wrapper=True, pipeline_class=PartCompiler, **_OPTIONS)(
        function
    )
    # Left alone, Numba compiles a function again for each constant that it is called with.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(
        tuple(map(types.unliteral, args)), kws
    )
    return cast(_Function, dispatcher)


def inlined(function: _Function) -> _Function:
    """Like `compiled`, but copied into its caller, so that it may return a slice."""
    return cast(_Function, numba.njit(inline="always", **_OPTIONS)(function))


def entry_point(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache it with all that it calls."""
    dispatcher = numba.njit(pipeline_class=WholeCompiler, **_OPTIONS)(function)
    dispatcher._cache = Cache(function)
    return cast(_Function, dispatcher)


def is_worth_compiling_ahead(entry: Any) -> bool:
    """Whether the cache lacks this entry point, and another process could put it there."""
    return bool(entry._cache.is_fillable())
