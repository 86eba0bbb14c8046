"""Numba's compiler, without the work that our code has no use for. That shortens a first solve."""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

# These passes serve array expressions and comprehensions, which allocate, and inner functions.
_UNUSED_PASSES = (NopythonRewrites, InlineClosureLikes)


class KernelCompiler(Compiler):  # type: ignore[misc]
    """Numba's compiler without the passes that kernels do not need."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [(step, name) for step, name in pipeline.passes if step not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


class HelperCompiler(KernelCompiler):
    """A compiler that stops at the LLVM code that callers link in.

    Numba would optimise a helper and make machine code for it, then do both again in each caller.
    """

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _NoMachineCode:
    """A stand-in for Numba's code generator."""

    def set_env(self, _name: str, _environment: Any) -> None:
        """Do nothing, since only code that handles Python objects reads its environment."""


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """A code library that is only linked into others, and never run by itself."""

    codegen = _NoMachineCode()

    def _optimize_final_module(self) -> None:
        """Do nothing, since the calling kernel is optimised as a whole."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
