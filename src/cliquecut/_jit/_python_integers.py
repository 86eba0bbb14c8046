"""A compiler for users' functions, in which integers behave as Python's do, or raise.

Left alone, Numba wraps around on overflow, keeps `int(a)` as narrow as `a`, subtracts unsigned numbers
without a sign, and gives 0 for an integer to a negative power. The pass here leaves each operation to Numba,
but first sends its operands through guards. A guard hands on unchanged all that is not its concern.
"""

import inspect
import math
import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import ir, ir_utils, types
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.imputils import impl_ret_borrowed
from numba.core.untyped_passes import LiteralUnroll
from numba.extending import overload

from cliquecut._jit._intrinsics import intrinsic

_OVERFLOW = "an integer in a Function is past 64 bits; compute with floats there, such as 2.0 ** n"
_NEGATIVE_POWER = "a Function takes an integer to a negative power; make the base a float, as in 2.0 ** -n"
_NEGATIVE_SHIFT = "a Function shifts an integer by a negative count"
_NOT_WHOLE = "a Function makes an integer of inf, NaN or a number past 64 bits; keep it a float"
_INT64_END = 2.0**63
_WHOLE = (types.Integer, types.Boolean)

Guard = Callable[..., Any]


def _guard(choose: Callable[..., Any]) -> Guard:
    """Make a compiled function of a Numba overload, which picks the code by its arguments' types."""

    def guard(*operands: Any) -> Any:
        raise TypeError("only compiled code can call a guard")

    overload(guard, jit_options={"forceinline": True}, strict=False)(choose)
    return guard


def _raise_if(context: Any, builder: Any, condition: Any, message: str) -> None:
    """Emit code that raises ValueError if the condition holds."""
    with builder.if_then(condition, likely=False):
        context.call_conv.return_user_exc(builder, ValueError, (message,))


@intrinsic
def _widened(_context: Any, value: Any) -> Any:
    """Convert an integer of any type to int64, and leave other values as they are."""
    result = numba.int64 if isinstance(value, types.Integer) else value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if value == numba.uint64:
            _raise_if(context, builder, builder.icmp_signed("<", values[0], values[0].type(0)), _OVERFLOW)
        return impl_ret_borrowed(context, builder, result, context.cast(builder, values[0], value, result))

    return result(value), emit


def _without_overflow(instruction: str) -> Guard:
    """Make a guard that tries one of LLVM's checked instructions, and returns the right operand."""

    def guard(_context: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if left == right == numba.int64:
                overflows = builder.extract_value(getattr(builder, instruction)(*values), 1)
                _raise_if(context, builder, overflows, _OVERFLOW)
            return impl_ret_borrowed(context, builder, right, values[1])

        return right(left, right), emit

    return intrinsic(guard)


def _is_whole(kind: Any) -> bool:
    """Return True for the Numba type of an integer or a bool, or of an array of those."""
    return isinstance(kind.dtype if isinstance(kind, types.Array) else kind, _WHOLE)


@_guard
def _real_base(base: Any, exponent: Any) -> Any:
    """Make a float of the base of a power of integers."""
    if _is_whole(base) and _is_whole(exponent):
        return lambda base, exponent: base * 1.0
    return lambda base, exponent: base


@_guard
def _real_base_in_place(base: Any, exponent: Any) -> Any:
    """Do as `_real_base`, but leave an array as it is, since `**=` must write to that very array."""
    if isinstance(base, types.Array):
        return lambda base, exponent: base
    return lambda base, exponent: _real_base(base, exponent)


@_guard
def _whole_exponent(base: Any, exponent: Any) -> Any:
    """Return the exponent, or raise if a power of integers would be a fraction or overflow."""

    def checked(base: Any, exponent: Any) -> Any:
        if np.any(exponent < 0):
            raise ValueError(_NEGATIVE_POWER)
        if np.any(np.abs(base * 1.0) ** exponent >= _INT64_END):
            raise ValueError(_OVERFLOW)
        return exponent

    return checked if _is_whole(base) and _is_whole(exponent) else lambda base, exponent: exponent


@_guard
def _right_count(value: Any, count: Any) -> Any:
    """Return the count of a right shift, at most 63, or raise if it is negative."""

    def checked(value: Any, count: Any) -> Any:
        if count < 0:
            raise ValueError(_NEGATIVE_SHIFT)
        return min(count, 63)

    return checked if isinstance(count, _WHOLE) else lambda value, count: count


@_guard
def _left_count(value: Any, count: Any) -> Any:
    """Return the count of a left shift, or raise if it is negative or bits would be lost."""

    def checked(value: Any, count: Any) -> Any:
        bits = _right_count(value, count)
        if (value << bits) >> bits != value or (value != 0 and count > bits):
            raise ValueError(_OVERFLOW)
        return bits

    is_scalar = isinstance(value, _WHOLE) and isinstance(count, _WHOLE)
    return checked if is_scalar else lambda value, count: count


@_guard
def _roundable(value: Any) -> Any:
    """Return a number that is to become an integer, or raise if int64 cannot hold it."""

    def checked(value: Any) -> Any:
        if not -_INT64_END <= value < _INT64_END:
            raise ValueError(_NOT_WHOLE)
        return value

    return checked if isinstance(value, types.Float) else lambda value: _widened(value)


@_guard
def _double(value: Any) -> Any:
    """Widen a float to float64, which Numba's `float()` does not do."""
    return (lambda value: np.float64(value)) if isinstance(value, types.Float) else lambda value: value


# For each operation, the guard that takes both operands and returns the right one, if it needs any.
_BINARY: dict[Any, Guard | None] = {
    operator.add: _without_overflow("sadd_with_overflow"),
    operator.sub: _without_overflow("ssub_with_overflow"),
    operator.mul: _without_overflow("smul_with_overflow"),
    operator.lshift: _left_count,
    operator.rshift: _right_count,
    operator.floordiv: None,
    operator.mod: None,
    divmod: None,
    operator.pow: _whole_exponent,
    pow: _whole_exponent,
    np.power: _whole_exponent,
}
_UNARY: dict[Any, Guard] = {
    operator.neg: _widened,
    abs: _widened,
    float: _double,
    **dict.fromkeys((int, round, math.floor, math.ceil, math.trunc), _roundable),
}
# These read an integer's last digits, which a power in floating point may have lost.
_NEED_ALL_DIGITS = (
    operator.floordiv,
    operator.mod,
    divmod,
    operator.and_,
    operator.or_,
    operator.xor,
    operator.lshift,
    operator.rshift,
)


def _operation(function: Any, statement: Any) -> Any:
    """Return the operator, or the function, that a statement of Numba's IR applies. None if there is none."""
    if not (isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr)):
        return None
    expression = statement.value
    if expression.op in ("unary", "binop"):
        return expression.fn
    if expression.op == "inplace_binop":
        return expression.immutable_fn
    if expression.op == "call" and not expression.kws and expression.vararg is None:
        return _callee(function, expression.func)
    return None


def _callee(function: Any, variable: Any) -> Any:
    """Return the function or module that a variable of Numba's IR is known to hold, or None."""
    definition = ir_utils.guard(ir_utils.get_definition, function, variable)
    value = None
    if isinstance(definition, ir.Global | ir.FreeVar):
        value = definition.value
    elif isinstance(definition, ir.Expr) and definition.op == "getattr":
        value = getattr(_callee(function, definition.value), definition.attr, None)
    return value if callable(value) or inspect.ismodule(value) else None


def _is_text_or_list(function: Any, variable: Any) -> bool:
    """Return True if a variable may hold a constant string or a new list, which must not be guarded.

    A guard would hide from Numba that the text in `float("inf")` is constant, and what `[]` will hold.
    """
    for definition in function._definitions.get(variable.name, ()):
        if isinstance(definition, ir.Var):
            definition = ir_utils.guard(ir_utils.get_definition, function, definition)
        if isinstance(definition, ir.Const | ir.Global | ir.FreeVar) and isinstance(definition.value, str):
            return True
        if isinstance(definition, ir.Expr) and definition.op == "build_list":
            return True
    return False


def _guarded(operation: Any, operands: list[Any], call: Guard, real_base: Guard | None) -> list[Any]:
    """Return what takes the place of an operation's operands.

    Args:
        call: emits the call of a guard, and returns its result.
        real_base: the guard that makes a float of a power's base, if it is to be one.
    """
    if len(operands) == 1 and operation in _UNARY:
        return [call(_UNARY[operation], *operands)]
    if len(operands) != 2 or operation not in _BINARY:
        return operands
    left, right = (call(_widened, operand) for operand in operands)
    guard = _BINARY[operation]
    if guard is _whole_exponent and real_base is not None:
        left = call(real_base, left, right)
    return [left, right if guard is None else call(guard, left, right)]


def _exact_variables(function: Any) -> set[str]:
    """Name the variables whose values may reach an operation that needs all digits."""
    sources: dict[str, set[str]] = defaultdict(set)
    pending: list[str] = []
    for block in function.blocks.values():
        for statement in block.find_insts(ir.Assign):
            read = {variable.name for variable in statement.list_vars()} - {statement.target.name}
            sources[statement.target.name] |= read
            if _operation(function, statement) in _NEED_ALL_DIGITS:
                pending += read
    exact = set()
    while pending:
        name = pending.pop()
        exact.add(name)
        pending += sources.pop(name, ())
    return exact


def _guard_block(function: Any, block: Any, exact: set[str] | None) -> None:
    """Insert guards before the operations of a block of Numba's IR.

    Args:
        exact: the variables whose powers must stay integers; other powers become floats. With None, all stay
            integers.
    """
    body: list[Any] = []

    def assign(value: Any) -> Any:
        variable = block.scope.redefine("$guarded", value.loc)
        body.append(ir.Assign(value, variable, value.loc))
        return variable

    def call(guard: Guard, *operands: Any) -> Any:
        place = operands[0].loc
        return assign(ir.Expr.call(assign(ir.Global("guard", guard, place)), operands, (), place))

    for statement in block.body:
        operation = _operation(function, statement)
        if operation is not None and not any(
            _is_text_or_list(function, operand) for operand in statement.value.list_vars()
        ):
            step = statement.value
            real_base = None
            if exact is not None and statement.target.name not in exact:
                real_base = _real_base_in_place if step.op == "inplace_binop" else _real_base
            if step.op == "call":
                step.args = _guarded(operation, list(step.args), call, real_base)
            elif step.op == "unary":
                (step.value,) = _guarded(operation, [step.value], call, real_base)
            else:
                step.lhs, step.rhs = _guarded(operation, [step.lhs, step.rhs], call, real_base)
        body.append(statement)
    block.body = body


@register_pass(mutates_CFG=False, analysis_only=False)
class _GuardIntegers(FunctionPass):  # type: ignore[misc]
    """The compiler pass that inserts the guards."""

    _name = "cliquecut_guard_integers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        exact = _exact_variables(function) if state.pipeline.real_powers else None
        for block in function.blocks.values():
            _guard_block(function, block, exact)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


class WholePowerCompiler(Compiler):  # type: ignore[misc]
    """A compiler in which a power of integers is an integer, fit for an index. Negative exponents raise."""

    real_powers = False

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(_GuardIntegers, LiteralUnroll)
        pipeline.finalize()
        return [pipeline]


class RealPowerCompiler(WholePowerCompiler):
    """A compiler in which a power of integers is a float, so its exponent may be negative or large."""

    real_powers = True
