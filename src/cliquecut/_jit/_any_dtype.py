"""Reading an array whose dtype is known only at run time, so that one compiled kernel serves them all."""

from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core import cgutils

from cliquecut._jit._compiling import Array
from cliquecut._jit._intrinsics import intrinsic

_DTYPES = tuple(map(np.dtype, ("f8", "f4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")))


def as_bytes(matrix: Array) -> tuple[Array, int]:
    """A C-ordered matrix as a uint8 view (rows, columns, bytes), and the code of its dtype."""
    return matrix.view(np.uint8).reshape(*matrix.shape, matrix.itemsize), _DTYPES.index(matrix.dtype)


@intrinsic
def number_at(_context: Any, entries: Any, code: Any, row: Any, column: Any) -> Any:
    """An entry, as float64, of what `as_bytes` gave. No loop changes the code, so its branch is foreseen."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = cgutils.alloca_once(builder, context.get_value_type(numba.float64))
        for read in _readers(context, builder, entries, *values[:2]):
            builder.store(read(values[2], values[3]), number)
        return builder.load(number)

    return numba.float64(entries, numba.int64, numba.intp, numba.intp), emit


@intrinsic
def gather_numbers(_context: Any, entries: Any, code: Any, first: Any, columns: Any, out: Any) -> Any:
    """Set the float64 `out[b]` to the entry `columns[b]` of the row `first + b`, with one branch for all."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = context.make_array(columns)(context, builder, values[3])
        numbers = context.make_array(out)(context, builder, values[4])
        for read in _readers(context, builder, entries, *values[:2]):
            with cgutils.for_range(builder, numbers.nitems) as loop:
                column = builder.load(_address(context, builder, columns, wanted, loop.index))
                number = read(
                    builder.add(values[2], loop.index),
                    context.cast(builder, column, columns.dtype, numba.intp),
                )
                builder.store(number, _address(context, builder, out, numbers, loop.index))
        return context.get_dummy_value()

    return numba.none(entries, numba.int64, numba.intp, columns, out), emit


@intrinsic
def row_numbers(_context: Any, entries: Any, code: Any, row: Any, out: Any) -> Any:
    """Set the float64 `out` to the start of a row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = context.make_array(out)(context, builder, values[3])
        for read in _readers(context, builder, entries, *values[:2]):
            with cgutils.for_range(builder, numbers.nitems) as loop:
                builder.store(
                    read(values[2], loop.index), _address(context, builder, out, numbers, loop.index)
                )
        return context.get_dummy_value()

    return numba.none(entries, numba.int64, numba.intp, out), emit


def _address(context: Any, builder: Any, kind: Any, array: Any, *place: Any) -> Any:
    return cgutils.get_item_pointer(
        context, builder, kind, array, place, boundscheck=context.enable_boundscheck
    )


def _readers(
    context: Any, builder: Any, kind: Any, entries: Any, code: Any
) -> Iterator[Callable[[Any, Any], Any]]:
    """Open a branch for each dtype in turn, and yield what emits the reading of an entry there."""
    array, zero = context.make_array(kind)(context, builder, entries), context.get_constant(numba.intp, 0)
    cases, end = [builder.append_basic_block() for _ in _DTYPES], builder.append_basic_block()
    switch = builder.switch(code, cases[0])
    for index, (case, dtype) in enumerate(zip(cases, map(numba.from_dtype, _DTYPES), strict=True)):

        def read(row: Any, column: Any, dtype: Any = dtype) -> Any:
            address = _address(context, builder, kind, array, row, column, zero)
            entry = builder.load(builder.bitcast(address, context.get_data_type(dtype).as_pointer()), align=1)
            return context.cast(builder, entry, dtype, numba.float64)

        switch.add_case(index, case)
        builder.position_at_end(case)
        yield read
        builder.branch(end)
    builder.position_at_end(end)
