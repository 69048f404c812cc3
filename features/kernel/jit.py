"""How Flagline compiles with Numba, and where the compiled code is kept.

This file departs from Numba's defaults, through its internals, which is why its version is pinned.
Numba's own cache does not notice a change in a function called from another file, and ignores a
warm cache in a folder that is read-only. It optimises a function anew for each compiled function
above it, which would double the first start. And its defaults suit long loops, not words.
"""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import Linkage, create_pass_builder, create_pipeline_tuning_options
from numba import types
from numba.core import caching, codegen, compiler, compiler_machinery, ir, typed_passes

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Compiled code never allocates, so it needs no reference counts, which would cost more than the
# work itself.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile a function that only other compiled functions call."""
    dispatcher = numba.njit(no_cpython_wrapper=True, pipeline_class=_PartCompiler, **_OPTIONS)(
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
    dispatcher = numba.njit(pipeline_class=_WholeCompiler, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(_Function, dispatcher)


class _Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is optimised and made executable only as part of an entry point."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no executable to give one to

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(codegen.JITCodeLibrary):  # type: ignore[misc]
    """An entry point and its parts."""

    def _optimize_final_module(self) -> None:
        # Only a private function may lose the arguments that it does not use, and a tuple of
        # arrays is passed as a hundred of them.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        # A loop over a word is too short to gain from being vectorised or unrolled. One of a fixed
        # length is still written out, and then vectorised as straight code.
        options = create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.loop_unrolling = False
        options.slp_vectorization = True
        builder = create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """No index counts from an array's end. Allowing for that takes three instructions each time."""

    _name = "unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for node, signature in list(state.calltypes.items()):
            if isinstance(node, ir.SetItem) or getattr(node, "op", None) == "getitem":
                array, index, *value = signature.args
                if isinstance(array, types.Array):
                    del state.calltypes[node]
                    state.calltypes[node] = signature.replace(
                        args=(array, _unsigned(index), *value)
                    )
        return True


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_unsigned, index)))
    return types.uintp if isinstance(index, types.Integer) else index


class _PartCompiler(compiler.CompilerBase):  # type: ignore[misc]
    library: type[codegen.JITCodeLibrary] = _Part

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_UnsignedIndices, typed_passes.NopythonRewrites)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Callable[..., Any]) -> object:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _WholeCompiler(_PartCompiler):
    library = _Whole


@cache
def _sources(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py"))))).digest()


@cache
def _say_compiling() -> None:
    logging.getLogger("flagline").warning(
        "Compiling Flagline's kernel for this machine. This takes some seconds, once."
    )


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """NUMBA_CACHE_DIR, else the package's folder if warm or writable, else the user's cache."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        source = Path(file)
        self._stamp = _sources(Path(__file__).parent) + _sources(source.parent)
        warm = any(source.parent.glob(f"__pycache__/{source.stem}.{function.__name__}-*.nbi"))
        if numba.config.CACHE_DIR:
            self._cache_path = caching.UserProvidedCacheLocator(function, file).get_cache_path()
        elif not warm and not os.access(source.parent, os.W_OK):
            self._cache_path = caching.UserWideCacheLocator(function, file).get_cache_path()

    def get_source_stamp(self) -> bytes:
        return self._stamp

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Storage

    def load_overload(self, signature: object, context: object) -> object:
        with suppress(OSError):
            # The public method first imports all that only compiling needs, some 40 MB.
            if found := self._load_overload(signature, context):
                return found
        _say_compiling()
        return None

    def save_overload(self, signature: object, result: object) -> None:
        with suppress(OSError):  # with nowhere to write, the next start compiles again
            super().save_overload(signature, result)
