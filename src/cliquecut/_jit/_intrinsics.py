"""Operations that kernels need and Numba lacks, written in LLVM's terms."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

from cliquecut._jit._compiling import Array, helper


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Apply Numba's `intrinsic` decorator, with a type that mypy accepts."""
    return cast(Callable[..., Any], _intrinsic(definition))


@intrinsic
def float_bits(_context: Any, value: Any) -> Any:
    """Return the int64 that has the bits of a float64."""
    return numba.int64(numba.float64), _bitcast


@intrinsic
def bits_float(_context: Any, value: Any) -> Any:
    """Return the float64 that has the bits of an int64."""
    return numba.float64(numba.int64), _bitcast


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def trailing_zeros(_context: Any, value: Any) -> Any:
    """Return the position of the lowest set bit of an int64, which must not be 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return numba.int64(numba.int64), emit


@intrinsic
def multiply_add(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, in one instruction where the processor has it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[0], arguments[1], flags=("contract",))
        return builder.fadd(product, arguments[2], flags=("contract",))

    return numba.float64(numba.float64, numba.float64, numba.float64), emit


@intrinsic
def read_only(_context: Any, array: Any) -> Any:
    """Return the same array, typed so that writing to it does not compile. It needs reference counting."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return array.copy(readonly=True)(array), emit


@intrinsic
def call_address(_context: Any, address: Any, arguments: Any) -> Any:
    """Call compiled code with a tuple of arguments. Its exceptions propagate, unlike a `cfunc`'s."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        types = tuple(signature.args[1])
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
    """Return min(a, b) of floats that are not NaN. That promise lets a running minimum vectorise."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = ("nnan", "nsz")
        return builder.select(builder.fcmp_ordered("<", *arguments, flags=flags), *arguments, flags=flags)

    return numba.float64(numba.float64, numba.float64), emit


@helper
def least(values: Array) -> float:
    """Return the minimum of `values`, (count,) without NaN, or inf if there are none."""
    best = np.inf
    for a in range(len(values)):
        best = smaller(best, values[a])
    return best
