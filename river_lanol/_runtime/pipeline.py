"""Numba's compiler, cut down to what kernels need, since a cold start waits for it.

Should Numba rename a step that is skipped here, it will merely take that step again. After a
greater change, `compiling` finds that this fails, and uses Numba's own pipeline.
"""

import contextlib
import gc
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core import config, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.registry import cpu_target
from numba.core.untyped_passes import ReconstructSSA

from river_lanol._runtime.caching import is_ours
from river_lanol._runtime.calls import quickened

# Kernels have no closures, `with` blocks, literal arguments or references to release.
_NEEDLESS_PASSES = {
    "AnnotateTypes",
    "FindLiterallyCalls",
    "InlineClosureLikes",
    "InlineInlinables",
    "InlineOverloads",
    "IRLegalization",
    "IRProcessing",
    "LiteralPropagationSubPipelinePass",
    "LiteralUnroll",
    "MakeFunctionToJitFunction",
    "WithLifting",
}
_LONGEST_INLINED = 250  # instructions; LLVM would optimise a longer kernel anew in each caller


@register_pass(mutates_CFG=False, analysis_only=False)
class _SparingSSA(ReconstructSSA):  # type: ignore[misc]
    """SSA form lets a variable change its type, and takes 7% of the time. Ours keep one type.

    It is still needed where a variable is first set to a global, which pins it to that value.
    """

    _name = "river_lanol_sparing_ssa"

    def run_pass(self, state: Any) -> Any:
        reassigned = (each for each in state.func_ir._definitions.values() if len(each) > 1)
        is_pinned = any(isinstance(value, ir.Global) for each in reassigned for value in each)
        return (is_pinned or not is_ours(state.func_id.func)) and super().run_pass(state)


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    """An entry's machine code, which is optimised once, with all the kernels that it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                # LLVM may now change how it is called, so no symbol may lead other code to it.
                function.linkage = "private"
        tuning = binding.create_pipeline_tuning_options(speed_level=min(int(config.OPT), 2))
        # Loops are short, and `lanes` has made the vectors.
        tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Part(_Whole):
    """A kernel's code, which runs only as part of an entry."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if sum(len(block.instructions) for block in function.blocks) > _LONGEST_INLINED:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def finalize(self) -> None:
        # Not linked in, or each level of calls would copy all those below it.
        self.with_callees = [self, *dict.fromkeys(self._linking_libraries)]
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # Without machine code there is nowhere to put an environment, and no kernel needs one.
        return SimpleNamespace(set_env=lambda *args: None) if self._finalized else self._codegen


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class EntryCompiler(Compiler):  # type: ignore[misc]
    library_class = _Whole

    @_no_collection()
    def compile_extra(self, function: Any) -> Any:
        state, typing = self.state, quickened(cpu_target.typing_context)
        state.library = self.library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        state.typingctx, state.targetctx = typing, state.targetctx.subtarget(typing_context=typing)
        return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_SparingSSA if step is ReconstructSSA else step, title)
            for step, title in pipeline.passes
            if step.__name__ not in _NEEDLESS_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(EntryCompiler):
    library_class = _Part
