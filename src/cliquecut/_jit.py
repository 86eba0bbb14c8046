"""How kernels are compiled: every Numba option of the package is set here.

Kernels run without the GIL and without Numba's reference counting, so they cannot allocate and must
return scalars only. Indices are cast with `u32` where it spares the test for negative ones.
"""

import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic as _intrinsic
from numba.extending import overload
from numpy.typing import NDArray

from cliquecut._cache import KernelCache

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

u32 = cast(Callable[[Any], int], np.uint32)
i64 = cast(Callable[[Any], int], np.int64)
f64 = cast(Callable[[Any], float], np.float64)  # in a kernel, float() leaves a float32 as it is

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}


def kernel(function: F) -> F:
    """Compile on first use, and cache, a function that Python calls."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    if function.__module__.startswith("cliquecut."):
        dispatcher._cache = KernelCache(function)
        dispatcher.compile = _without_gc(dispatcher.compile)
    return cast(F, dispatcher)


def _without_gc(compile_: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The compiler makes so many objects that collecting them meanwhile takes a fifth of its time."""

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
    """Compile a function into the kernels that call it. Python must not call it."""
    return cast(F, numba.njit(**_INLINED)(function))


def subroutine(function: F) -> F:
    """A helper that loops over a batch: a call costs little, and inlining would slow compiling."""
    return cast(F, numba.njit(**{**_INLINED, "forceinline": False})(function))


def by_type(implementations: dict[type, Any]) -> Callable[..., Any]:
    """A helper that is chosen, at compile time, by the NamedTuple class of its first argument."""

    def choose(*arguments: Any) -> Any:
        return implementations[arguments[0].instance_class]

    def dispatch(*arguments: Any) -> Any:
        raise TypeError("only kernels can call this function")

    overload(dispatch, jit_options=_INLINED, strict=False)(choose)
    return dispatch


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], _intrinsic(definition))


@intrinsic
def float_bits(_context: Any, value: Any) -> Any:
    """The int64 with the bits of a float64."""
    return numba.int64(numba.float64), _bitcast


@intrinsic
def bits_float(_context: Any, value: Any) -> Any:
    """The float64 with the bits of an int64."""
    return numba.float64(numba.int64), _bitcast


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def multiply_add(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[0], arguments[1], flags=("contract",))
        return builder.fadd(product, arguments[2], flags=("contract",))

    return numba.float64(numba.float64, numba.float64, numba.float64), emit


def address_of(dispatcher: Any, argument_types: tuple[Any, ...]) -> int:
    """Compile a function that returns nothing, for `call_address`. The dispatcher owns the code."""
    if argument_types not in dispatcher.overloads:
        dispatcher.compile(argument_types)
    compiled = dispatcher.overloads[argument_types]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic
def call_address(_context: Any, address: Any, arguments: Any) -> Any:
    """Call compiled code with a tuple of arguments. Its exceptions propagate, unlike a `cfunc`'s."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, types = context.call_conv, tuple(signature.args[1])
        pointer = convention.get_function_type(numba.none, types).as_pointer()
        unpacked = [builder.extract_value(values[1], i) for i in range(len(types))]
        callee = builder.inttoptr(values[0], pointer)
        status, _ = convention.call_function(builder, callee, numba.none, types, unpacked)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return numba.none(numba.int64, arguments), emit


@intrinsic
def smaller(_context: Any, a: Any, b: Any) -> Any:
    """min(a, b) of floats that are not NaN. That promise lets a running minimum vectorise."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = ("nnan", "nsz")
        return builder.select(builder.fcmp_ordered("<", *arguments, flags=flags), *arguments, flags=flags)

    return numba.float64(numba.float64, numba.float64), emit


@helper
def least(values: Array) -> float:
    best = np.inf
    for a in range(len(values)):
        best = smaller(best, values[a])
    return best
