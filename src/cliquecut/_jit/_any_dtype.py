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
    """Return a C-ordered matrix as a uint8 view, (rows, columns, bytes), and the code of its dtype."""
    return matrix.view(np.uint8).reshape(*matrix.shape, matrix.itemsize), _DTYPES.index(matrix.dtype)


@intrinsic
def number_at(_context: Any, entries: Any, code: Any, row: Any, column: Any) -> Any:
    """Read one entry, as float64, from the `entries` and `code` that `as_bytes` gave.

    The code does not change within a loop, so the processor predicts its branch.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = cgutils.alloca_once(builder, context.get_value_type(numba.float64))
        for read in _readers(context, builder, entries, *values[:2]):
            builder.store(read(values[2], values[3]), number)
        return builder.load(number)

    return numba.float64(entries, numba.int64, numba.intp, numba.intp), emit


@intrinsic
def gather_numbers(_context: Any, entries: Any, code: Any, first: Any, columns: Any, out: Any) -> Any:
    """Write into `out[b]` the entry `columns[b]` of the row `first + b`, with one branch for all.

    `out` is (count,) float64, and `columns` is at least as long.
    """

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
    """Write the first entries of a row into `out`, (count,) float64."""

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
    """Emit the address of an array's entry. `kind` is the array's Numba type."""
    return cgutils.get_item_pointer(
        context, builder, kind, array, place, boundscheck=context.enable_boundscheck
    )


def _readers(
    context: Any, builder: Any, kind: Any, entries: Any, code: Any
) -> Iterator[Callable[[Any, Any], Any]]:
    """Open a branch for each dtype in turn, and yield a function that emits the read of an entry there."""
    array = context.make_array(kind)(context, builder, entries)
    zero = context.get_constant(numba.intp, 0)
    cases = [builder.append_basic_block() for _ in _DTYPES]
    end = builder.append_basic_block()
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
