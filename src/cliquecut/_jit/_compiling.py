"""The decorators of compiled code, with all their options, and what Numba knows about a function."""

import functools
import gc
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.registry import cpu_target
from numba.extending import overload
from numpy.typing import NDArray

from cliquecut._jit._cache import KernelCache
from cliquecut._jit._pipelines import HelperCompiler, KernelCompiler

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# Casts for kernels. mypy sees them as giving Python's numbers.
u32 = cast(Callable[[Any], int], np.uint32)
i64 = cast(Callable[[Any], int], np.int64)
f64 = cast(Callable[[Any], float], np.float64)  # in a kernel, float() leaves a float32 as it is

# Division by zero gives inf or NaN and does not raise, and there is no reference counting.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True, "pipeline_class": HelperCompiler}


class JitDisabled(RuntimeError):
    """Kernels cannot run as plain Python: integers overflow differently there, and addresses are void."""


def require_jit() -> None:
    """Raise `JitDisabled` if Numba's compiler is switched off."""
    if numba.config.DISABLE_JIT:
        raise JitDisabled(
            "cliquecut cannot price or solve a model while NUMBA_DISABLE_JIT is set; unset it, or set it to 0"
        )


def kernel(function: F) -> F:
    """Compile on first use, and cache, a function that Python calls."""
    if numba.config.DISABLE_JIT:
        return cast(F, functools.wraps(function)(lambda *_, **__: require_jit()))
    dispatcher = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    if function.__module__.startswith("cliquecut."):
        dispatcher._cache = KernelCache(dispatcher)
        dispatcher.compile = _without_gc(dispatcher.compile)
    return cast(F, dispatcher)


def _without_gc(compile_: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap a compile method so that the garbage collector pauses while it runs.

    The compiler makes so many objects that collecting them meanwhile takes much of its time.
    """

    def paused(signature: Any) -> Any:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return compile_(signature)
        finally:
            if was_enabled:
                gc.enable()

    return paused


def helper(function: F) -> F:
    """Compile a function into the kernels that call it. Python must not call it.

    It gets no machine code of its own, and so is optimised only in each of those kernels.
    """
    return cast(F, numba.njit(**_INLINED)(function))


def subroutine(function: F) -> F:
    """Compile a helper without inlining it. For a loop over a batch, a call is cheap and compiles sooner."""
    return cast(F, numba.njit(**{**_INLINED, "forceinline": False})(function))


def by_type(implementations: dict[type, Any]) -> Callable[..., Any]:
    """Make a helper whose code is chosen, at compile time, by the NamedTuple class of its first argument."""

    def choose(*arguments: Any) -> Any:
        return implementations[arguments[0].instance_class]

    def dispatch(*arguments: Any) -> Any:
        # Naming the implementations here also puts them in the fingerprint of each caller.
        raise TypeError(f"only kernels can call this function of {list(implementations)}")

    overload(dispatch, jit_options=_INLINED, strict=False)(choose)
    return dispatch


def address_of(dispatcher: Any, argument_types: tuple[Any, ...]) -> int:
    """Compile a function that returns nothing, for `call_address`. The dispatcher owns the code."""
    require_jit()
    if argument_types not in dispatcher.overloads:
        dispatcher.compile(argument_types)
    compiled = dispatcher.overloads[argument_types]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def return_type(dispatcher: Any, argument_types: tuple[Any, ...]) -> Any:
    """Compile a function as a call from compiled code would, without defaults. Return its result's type."""
    return numba.typeof(dispatcher).get_call_type(dispatcher.typingctx, argument_types, {}).return_type


class JitSettings(NamedTuple):
    """The arguments of a `numba.jit` decorator."""

    options: dict[str, Any]  # keywords of `numba.jit`
    signatures: tuple[Any, ...]  # the only ones allowed, or empty if any is


def settings_of(dispatcher: Any) -> JitSettings:
    """Return the arguments that the decorator of a compiled function was given."""
    signatures = () if dispatcher._can_compile else tuple(dispatcher.nopython_signatures)
    return JitSettings({**dispatcher.targetoptions, "locals": dict(dispatcher.locals)}, signatures)


def is_overloaded(function: Callable[..., Any]) -> bool:
    """Return True if Numba was told to compile something other than this function's own body."""
    context = cpu_target.typing_context
    context.refresh()
    try:
        templates = context.resolve_value_type(function).templates
    except ValueError:
        return False
    choosers = [getattr(template, "_overload_func", template) for template in templates]
    return not all(chooser.__qualname__.startswith("register_jitable.") for chooser in choosers)


def watch_compiler(started: Callable[[], None], ended: Callable[[], None]) -> None:
    """Have `started` and `ended` called around each compilation, in its thread. Compilations nest."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _event: Any) -> None:
            started()

        def on_end(self, _event: Any) -> None:
            ended()

    event.register("numba:compile", Listener())
