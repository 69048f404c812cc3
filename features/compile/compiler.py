"""Numba's compiler, changed for many small functions with short loops.

Left alone, it optimises a function anew for each compiled function above it, which would double
the first start.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage, create_pass_builder, create_pipeline_tuning_options
from numba import types
from numba.core import codegen, compiler, compiler_machinery, ir, typed_passes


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
