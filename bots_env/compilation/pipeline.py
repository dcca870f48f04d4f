"""Compiling each line of the package's own code once.

numba optimises every function, and makes machine code of it, before inlining it into its caller,
where all that is done again. Here only a whole kernel is. That takes numba's private methods, so
users' functions, and all functions under a numba newer than we have tried, go numba's own way.
Both ways compute the same bits.
"""

import gc
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.untyped_passes import IRProcessing

from bots_env.compilation.shortcuts import TakeShortcuts

NEWEST_NUMBA = (0, 68)

# Passes for closures, array expressions, `raise`, indices into mixed tuples and the like. Our code
# has none of those, and would fail to compile if it had.
_NEEDLESS = (
    *("inline_closure_likes", "rewrite_semantic_constants", "dead_branch_prune"),
    *("generic_rewrites", "nopython_rewrites", "annotate_types"),
)


def compiler_for(function: Callable[..., Any], is_kernel: bool) -> Any:
    """The `pipeline_class` to give numba."""
    if not is_ours(function) or numba.version_info.short > NEWEST_NUMBA:
        return Compiler
    return _KernelCompiler if is_kernel else _HelperCompiler


def is_ours(function: Callable[..., Any]) -> bool:
    """Drawing does not count: its loops are long, and gain by numba's way."""
    module = str(function.__module__)
    return module.startswith("bots_env.") and not module.startswith("bots_env.render.")


def without_collecting(compile_: Callable[[Any], Any], signature: Any) -> Any:
    """The compiler makes millions of objects; searching them for garbage takes a tenth of it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return compile_(signature)
    finally:
        if was_enabled:
            gc.enable()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Only put variables in registers, which shrinks the code for all that follows."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _link_callees(self, module: Any) -> None:
        """Each once, and after all its callers, since the linker drops what nothing calls."""
        order: dict[Any, None] = {}

        def visit(caller: _Library) -> None:
            for callee in caller._linking_libraries:
                if callee not in order and isinstance(callee, _HelperLibrary):
                    visit(callee)
                order.setdefault(callee)

        visit(self)
        for callee in reversed(order):
            is_lean = isinstance(callee, _HelperLibrary)
            code = callee._final_module if is_lean else callee._get_module_for_linking()
            module.link_in(code, preserve=True)


class _HelperLibrary(_Library):
    def finalize(self) -> None:
        for function in _exported_by(self._final_module):
            function.linkage = "linkonce_odr"
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """What a user's function links."""
        module = self._final_module.clone()
        self._link_callees(module)
        return module


class _KernelLibrary(_Library):
    def finalize(self) -> None:
        self._link_callees(self._final_module)
        self._linking_libraries: list[Any] = []
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Our loops have few rounds: unrolling or vectorising them only adds jumps."""
        inlining = llvm.create_new_module_pass_manager()
        inlining.add_always_inliner_pass()
        inlining.run(self._final_module, self._codegen._pass_builder())
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.loop_interleaving = False
        tuning.slp_vectorization = True
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """Nothing links a kernel, so beside its machine code the cache needs only its names."""
        names, flag = ir.Module(), ir.IntType(1)
        for function in _exported_by(self._final_module):
            ir.GlobalVariable(names, flag, function.name).initializer = flag(0)
        return llvm.parse_assembly(str(names))


def _exported_by(module: Any) -> list[Any]:
    defined = (function for function in module.functions if not function.is_declaration)
    return [function for function in defined if function.linkage == llvm.Linkage.external]


class _Compiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _NEEDLESS]
        pipeline.add_pass_after(TakeShortcuts, IRProcessing)
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _HelperCompiler(_Compiler):
    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _HelperLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        entry = [].clear  # numba finds the code by a built-in function, which only has to be unique
        context.insert_user_function(entry, result.fndesc, [result.library])
        return result._replace(entry_point=entry)
