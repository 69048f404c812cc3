"""All that depends on Numba's internals, and the reason why its version is pinned.

The cache: Numba's own does not notice a change in a function called from another file, ignores a
warm cache in a read-only folder, and raises if an earlier release has left its files there.

The compiler: Numba's own optimises each small function apart, and the kernel then takes at least
1.5 times as long per comment. Forced inlining wins back only part of that, and needs about 600 MB
and a minute to compile.
"""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite.binding import Linkage, create_pass_builder, create_pipeline_tuning_options
from numba import types
from numba.core import caching, codegen, compiler, compiler_machinery, ir, typed_passes
from numba.core.registry import cpu_target


@cache
def _sources(folder: Path, pattern: str) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob(pattern))))).digest()


def _shared_sources() -> bytes:
    """Of the code that any entry point may call."""
    here = Path(__file__).parent
    return _sources(here, "*.py") + _sources(here.with_name("text"), "**/*.py")


@cache
def say_compiling() -> None:
    logging.getLogger("flagline").warning(
        "Compiling Flagline's kernel for this machine. This takes some seconds, once."
    )


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """What cannot be unpickled is missing. It is damaged, or names a class that has moved."""

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _load_data(self, name: str) -> Any:
        with suppress(Exception):
            return super()._load_data(name)
        return None

    def is_warm(self) -> bool:
        """Whether they hold code of these sources, for this processor."""
        machine = cpu_target.target_context.codegen().magic_tuple()
        return any(its_machine == machine for _, its_machine, _ in self._load_index())


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """NUMBA_CACHE_DIR, else the package's folder if warm or writable, else the user's cache."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        source = Path(file)
        self._stamp = _shared_sources() + _sources(source.parent, "*.py")
        indexes = source.parent.glob(f"__pycache__/{source.stem}.{function.__name__}-*.nbi")
        warm = (_Files(str(index.parent), index.stem, self._stamp).is_warm() for index in indexes)
        if numba.config.CACHE_DIR:
            self._cache_path = caching.UserProvidedCacheLocator(function, file).get_cache_path()
        elif not (os.access(source.parent, os.W_OK) or any(warm)):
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

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _Files

    def load_overload(self, signature: object, context: object) -> object:
        # The public method first imports all that only compiling needs, some 40 MB.
        if found := self._load_overload(signature, context):
            return found
        say_compiling()
        return None

    def save_overload(self, signature: object, result: object) -> None:
        with suppress(OSError):  # with nowhere to write, the next start compiles again
            super().save_overload(signature, result)

    def is_fillable(self) -> bool:
        """Whether it is cold, and can be written."""
        with suppress(OSError):
            if not self._cache_file.is_warm():
                self._impl.locator.ensure_cache_path()
                return True
        return False


def attach_cache(dispatcher: Any) -> None:
    dispatcher._cache = _Cache(dispatcher.py_func)


def is_worth_compiling_ahead(entry: Any) -> bool:
    """Whether the cache lacks this entry point, and another process could put it there."""
    return bool(entry._cache.is_fillable())


def ignore_literals(dispatcher: Any) -> None:
    """Left alone, Numba compiles a function again for each constant that it is called with."""
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(
        tuple(map(types.unliteral, args)), kws
    )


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


class PartCompiler(compiler.CompilerBase):  # type: ignore[misc]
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


class WholeCompiler(PartCompiler):
    library = _Whole
