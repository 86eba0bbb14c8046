"""Short vectors of numbers for kernels, written in LLVM's generic terms so that any processor can run them.

An array of *blocks* has a record dtype that holds one vector, so its type tells the compiler the number of
lanes. Lanes are int16, float32 or float64. Integer sums saturate, and the largest int16 stands in for inf.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import models, register_model

from cliquecut._jit._compiling import Array
from cliquecut._jit._intrinsics import intrinsic

_LARGEST_INT16 = 2**15 - 1
_WHOLE_ROW = "row"  # this and the next are names of a block's one field
_PART = "part"
# `decay` gives 0 past this, in place of under 1e-30. Products with less would be subnormal, and slow.
_MOST_DECAY = 69.0
_ALIGNMENT = 64  # bytes: a cache line, so that no block lies across two


def new_blocks(count: int, dtype: type[np.number], lanes: int, *, is_whole_row: bool = False) -> Array:
    """Allocate (count,) blocks of zeros. If each is a whole row, loops over a row's blocks compile away."""
    size = count * lanes * np.dtype(dtype).itemsize
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    return raw[start : start + size].view([(_WHOLE_ROW if is_whole_row else _PART, dtype, (lanes,))])


def numbers_of(blocks: Array) -> Array:
    """Return a flat view of the numbers in some blocks."""
    return blocks.view(blocks.dtype[0].base)


class Vector(numba.types.Type):  # type: ignore[misc]
    """Numba's type of a vector in registers.

    Attributes:
        stored: the lanes in memory.
        lanes: those in registers, where the last may be idle. LLVM takes a vector apart into single numbers
            at every branch unless this is a power of two.
    """

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.stored = lanes
        self.lanes = 1 << (lanes - 1).bit_length()
        self.is_float = isinstance(dtype, numba.types.Float)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


# Memory


def _vector_in(blocks: Any) -> Vector:
    ((_, field),) = blocks.dtype.members
    return Vector(field.dtype, field.shape[0])


def _lanes_from(builder: Any, low: Any, high: Any, first: int, count: int) -> Any:
    """Return `count` lanes of two joined vectors, from the lane `first` on."""
    taken = ir.VectorType(ir.IntType(32), count)(list(range(first, first + count)))
    return builder.shuffle_vector(low, high, taken)


def _pieces(builder: Any, pointer: Any, vector: Vector) -> list[Any]:
    """Point at the pieces of a vector in memory, whose common length is a power of two."""
    piece = ir.VectorType(pointer.type.pointee, math.gcd(vector.stored, vector.lanes))
    first = builder.bitcast(pointer, piece.as_pointer())
    return [builder.gep(first, [ir.IntType(32)(index)]) for index in range(vector.stored // piece.count)]


def _read(builder: Any, pointer: Any, vector: Vector) -> Any:
    """Load a vector from a pointer to its first number. Idle lanes are 0."""
    parts = [builder.load(piece, align=1) for piece in _pieces(builder, pointer, vector)]
    parts += [parts[0].type(None)] * (vector.lanes // parts[0].type.count - len(parts))
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_lanes_from(builder, low, high, 0, 2 * low.type.count) for low, high in pairs]
    return parts[0]


def _write(builder: Any, pointer: Any, vector: Vector, value: Any) -> None:
    """Store a vector at a pointer to its first number."""
    pieces = _pieces(builder, pointer, vector)
    count = vector.stored // len(pieces)
    for index, piece in enumerate(pieces):
        builder.store(_lanes_from(builder, value, value, index * count, count), piece, align=1)


def _pointer(context: Any, builder: Any, kind: Any, blocks: Any, block: Any, lane: Any) -> Any:
    """Point at the vector that starts `lane` numbers after the start of a block."""
    vector = _vector_in(kind)
    array = context.make_array(kind)(context, builder, blocks)
    start = builder.add(builder.mul(block, block.type(vector.stored)), lane)
    if context.enable_boundscheck:
        starts = builder.sub(
            builder.mul(array.nitems, block.type(vector.stored)), block.type(vector.stored - 1)
        )
        cgutils.do_boundscheck(context, builder, start, starts)
    numbers = builder.bitcast(array.data, context.get_value_type(vector.dtype).as_pointer())
    return builder.gep(numbers, [start])


@intrinsic
def lanes_of(_context: Any, blocks: Any) -> Any:
    """Return the number of lanes in a block, as a constant."""
    lanes = _vector_in(blocks).stored
    return numba.int64(blocks), lambda context, *_: context.get_constant(numba.int64, lanes)


@intrinsic
def blocks_in_row(_context: Any, blocks: Any, count: Any) -> Any:
    """Return `count`, or the constant 1 if each block is a whole row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return values[1].type(1) if _WHOLE_ROW in blocks.dtype.fields else values[1]

    return numba.int64(blocks, numba.int64), emit


@intrinsic
def in_registers(_context: Any, row: Any) -> Any:
    """Return a row of scratch space: one on the stack, which LLVM keeps in registers, if it is one block."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(row)(context, builder, values[0])
        if _WHOLE_ROW in row.dtype.fields:
            room = cgutils.alloca_once(builder, context.get_value_type(_vector_in(row)))
            array.data = builder.bitcast(room, array.data.type)
        return array._getvalue()

    return row(row), emit


@intrinsic
def load(_context: Any, blocks: Any, block: Any) -> Any:
    """Return one block."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, blocks, values[0], values[1], values[1].type(0))
        return _read(builder, pointer, _vector_in(blocks))

    return _vector_in(blocks)(blocks, numba.int64), emit


@intrinsic
def load_shifted(_context: Any, blocks: Any, block: Any, lanes: Any) -> Any:
    """Return the vector that starts some lanes after the start of a block, or before it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(builder, _pointer(context, builder, blocks, *values), _vector_in(blocks))

    return _vector_in(blocks)(blocks, numba.int64, numba.int64), emit


@intrinsic
def store(_context: Any, blocks: Any, block: Any, vector: Any) -> Any:
    """Overwrite one block."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, blocks, values[0], values[1], values[1].type(0))
        _write(builder, pointer, _vector_in(blocks), values[2])
        return context.get_dummy_value()

    return numba.none(blocks, numba.int64, _vector_in(blocks)), emit


def _run_at(context: Any, builder: Any, kind: Any, numbers: Any, start: Any) -> tuple[Any, Any]:
    """Point at `numbers[start]`, and count the numbers from there on."""
    array = context.make_array(kind)(context, builder, numbers)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, start, array.nitems)
    return builder.gep(array.data, [start]), builder.sub(array.nitems, start)


@intrinsic
def load_run(_context: Any, numbers: Any, start: Any, count: Any, padding: Any) -> Any:
    """Return the vector `padding`, with up to `count` first lanes taken from the flat `numbers[start:]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, left = _run_at(context, builder, numbers, values[0], values[1])
        room = builder.bitcast(cgutils.alloca_once(builder, values[3].type), first.type)
        is_short = builder.icmp_signed("<", left, left.type(padding.stored))
        with builder.if_then(is_short, likely=False):
            cgutils.raw_memcpy(builder, room, first, left, numbers.dtype.bitwidth // 8)
        loaded = _read(builder, builder.select(is_short, room, first), padding)
        counts = _repeated(builder, builder.trunc(values[2], ir.IntType(32)), padding.lanes)
        is_taken = builder.icmp_signed("<", counts.type(list(range(padding.lanes))), counts)
        return builder.select(is_taken, loaded, values[3])

    return (padding(numbers, numba.int64, numba.int64, padding), emit) if _holds(numbers, padding) else None


@intrinsic
def store_run(_context: Any, numbers: Any, start: Any, vector: Any) -> Any:
    """Overwrite the flat `numbers[start:]` with as many lanes as fit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, left = _run_at(context, builder, numbers, values[0], values[1])
        room = builder.bitcast(cgutils.alloca_once(builder, values[2].type), first.type)
        is_short = builder.icmp_signed("<", left, left.type(vector.stored))
        _write(builder, builder.select(is_short, room, first), vector, values[2])
        with builder.if_then(is_short, likely=False):
            cgutils.raw_memcpy(builder, first, room, left, numbers.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return (numba.none(numbers, numba.int64, vector), emit) if _holds(numbers, vector) else None


def _holds(numbers: Any, vector: Any) -> bool:
    return bool(numbers.dtype == vector.dtype and numbers.layout == "C")


# Arithmetic, lane by lane


def _repeated(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))


def _call(builder: Any, name: str, vector: Vector, returned: Any, *arguments: Any, **flags: Any) -> Any:
    """Call one of LLVM's own functions on vectors."""
    suffix = f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"
    kind = ir.FunctionType(returned, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments, **flags)


def _is_less(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    return (
        builder.fcmp_ordered("<", left, right) if vector.is_float else builder.icmp_signed("<", left, right)
    )


def _rounded(builder: Any, number: Any, most: int) -> Any:
    """Round a float64 that is not negative to 16 bits, and to at most `most`."""
    is_small = builder.fcmp_ordered("<", number, number.type(most))
    clipped = builder.select(is_small, number, number.type(most))
    return builder.trunc(
        builder.fptosi(builder.fadd(clipped, number.type(0.5)), ir.IntType(32)), ir.IntType(16)
    )


@intrinsic
def filled(_context: Any, blocks: Any, number: Any) -> Any:
    """Return a vector of the blocks' kind with one number, from 0 to inf, in every lane."""
    vector = _vector_in(blocks)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if vector.is_float:
            return _repeated(
                builder, context.cast(builder, values[1], numba.float64, vector.dtype), vector.lanes
            )
        return _repeated(builder, _rounded(builder, values[1], _LARGEST_INT16), vector.lanes)

    return vector(blocks, numba.float64), emit


def _of_two(operation: Callable[[Any, Vector, Any, Any], Any], left: Any, right: Any) -> Any:
    """Type and emit an operation on a vector and either another or one of its numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        other = values[1] if right == left else _repeated(builder, values[1], left.lanes)
        return operation(builder, left, values[0], other)

    return (left(left, right), emit) if right in (left, left.dtype) else None


@intrinsic
def plus(_context: Any, left: Any, right: Any) -> Any:
    """Add."""

    def add(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        return builder.fadd(a, b) if vector.is_float else _call(builder, "sadd.sat", vector, a.type, a, b)

    return _of_two(add, left, right)


@intrinsic
def minus(_context: Any, left: Any, right: Any) -> Any:
    """Subtract."""

    def subtract(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        return builder.fsub(a, b) if vector.is_float else _call(builder, "ssub.sat", vector, a.type, a, b)

    return _of_two(subtract, left, right)


@intrinsic
def lesser(_context: Any, left: Any, right: Any) -> Any:
    """Take the minimum."""
    return _of_two(
        lambda builder, vector, a, b: builder.select(_is_less(builder, vector, a, b), a, b), left, right
    )


@intrinsic
def opposite(_context: Any, vector: Any) -> Any:
    """Negate, but leave a float's inf as it is."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (value,) = values
        if not vector.is_float:
            return builder.sub(value.type(None), value)
        is_finite = builder.fcmp_ordered("<", value, value.type([np.inf] * vector.lanes))
        return builder.select(is_finite, builder.fneg(value), value)

    return vector(vector), emit


@intrinsic
def times(_context: Any, vector: Any, factor: Any) -> Any:
    """Multiply by a positive float. Integers must not be negative, and their factor at most 1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, number = values
        if vector.is_float:
            number = context.cast(builder, number, numba.float64, vector.dtype)
            return builder.fmul(value, _repeated(builder, number, vector.lanes))
        fraction = _rounded(builder, builder.fmul(number, number.type(2**16)), 2**16 - 1)
        wide = ir.VectorType(ir.IntType(32), vector.lanes)
        product = builder.mul(
            builder.zext(value, wide), builder.zext(_repeated(builder, fraction, vector.lanes), wide)
        )
        return builder.trunc(builder.lshr(product, wide([16] * vector.lanes)), value.type)

    return vector(vector, numba.float64), emit


@intrinsic
def product(_context: Any, left: Any, right: Any) -> Any:
    """Multiply floats."""
    return _of_two(lambda builder, _, a, b: builder.fmul(a, b), left, right)


@intrinsic
def plus_product(_context: Any, total: Any, left: Any, right: Any) -> Any:
    """Return `total + left * right` of floats, where `right` is a vector or one number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = values[2] if right == left else _repeated(builder, values[2], left.lanes)
        return _call(builder, "fmuladd", total, values[0].type, values[1], factor, values[0])

    return (total(total, total, right), emit) if right in (total, total.dtype) else None


@intrinsic
def decay(_context: Any, vector: Any) -> Any:
    """Return exp(-x) of float32 from 0 to inf, to a relative error of about 1e-7 · (2 + x)."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = values[0].type
        integers = ir.VectorType(ir.IntType(32), vector.lanes)

        def constant(number: float) -> Any:
            return floats([number] * vector.lanes)

        # exp(-x) is 2 ** whole · 2 ** rest. A sum with 1.5 · 2²³ holds `whole` in its lowest bits.
        power = builder.fmul(values[0], constant(-math.log2(math.e)))
        shifted = builder.fadd(power, constant(1.5 * 2**23))
        rest = builder.fsub(power, builder.fsub(shifted, constant(1.5 * 2**23)))
        taylor = [constant(math.log(2) ** k / math.factorial(k)) for k in range(7)]
        series = taylor.pop()
        for coefficient in reversed(taylor):
            series = _call(builder, "fmuladd", vector, floats, series, rest, coefficient)
        exponent = builder.shl(builder.bitcast(shifted, integers), integers([23] * vector.lanes))
        result = builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), floats)
        return builder.select(
            builder.fcmp_ordered("<", values[0], constant(_MOST_DECAY)), result, constant(0)
        )

    return (vector(vector), emit) if vector.dtype == numba.float32 else None


@intrinsic
def widened(_context: Any, vector: Any) -> Any:
    """Convert to float64."""
    wide = Vector(numba.float64, vector.stored)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert = builder.fpext if vector.is_float else builder.sitofp
        return convert(values[0], context.get_value_type(wide))

    return wide(vector), emit


# Across the lanes


def _without_idle_lanes(builder: Any, vector: Vector, value: Any, neutral: float) -> Any:
    """Put a number that changes no result into the lanes that are not stored."""
    if vector.stored == vector.lanes:
        return value
    is_stored = ir.VectorType(ir.IntType(1), vector.lanes)(
        [lane < vector.stored for lane in range(vector.lanes)]
    )
    return builder.select(is_stored, value, value.type([neutral] * vector.lanes))


@intrinsic
def least_lane(_context: Any, vector: Any) -> Any:
    """Return the least number of a vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lane = values[0].type.element
        if vector.is_float:
            value = _without_idle_lanes(builder, vector, values[0], np.inf)
            return _call(builder, "vector.reduce.fmin", vector, lane, value, fastmath=("nnan", "nsz"))
        value = _without_idle_lanes(builder, vector, values[0], _LARGEST_INT16)
        return _call(builder, "vector.reduce.smin", vector, lane, value)

    return vector.dtype(vector), emit


@intrinsic
def lane_sum(_context: Any, vector: Any) -> Any:
    """Return the sum of a vector of floats, added in any order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lane = values[0].type.element
        value = _without_idle_lanes(builder, vector, values[0], 0.0)
        return _call(builder, "vector.reduce.fadd", vector, lane, lane(0), value, fastmath=("reassoc", "nsz"))

    return vector.dtype(vector), emit


@intrinsic
def first_lane_with(_context: Any, vector: Any, number: Any) -> Any:
    """Return the first lane that holds a number, or the number of lanes if none does."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if vector.is_float else builder.icmp_signed
        is_equal = compare("==", values[0], _repeated(builder, values[1], vector.lanes))
        bits = builder.zext(builder.bitcast(is_equal, ir.IntType(vector.lanes)), ir.IntType(64))
        return builder.cttz(builder.or_(bits, bits.type(1 << vector.stored)), cgutils.true_bit)

    return numba.int64(vector, vector.dtype), emit


@intrinsic
def nearest(_context: Any, before: Any, middle: Any, after: Any, step: Any) -> Any:
    """For each lane of `middle`, return the lesser of the numbers a constant `step` before and after it."""
    if not isinstance(step, numba.types.IntegerLiteral) or middle.stored != middle.lanes:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        below = _lanes_from(builder, values[0], values[1], middle.lanes - step.literal_value, middle.lanes)
        above = _lanes_from(builder, values[1], values[2], step.literal_value, middle.lanes)
        return builder.select(_is_less(builder, middle, below, above), below, above)

    return middle(before, middle, after, step), emit
