"""A lower bound from any messages, summed in float64 from the model's own costs."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel
from cliquecut._jit.vectors import (
    blocks_in_row,
    filled,
    in_registers,
    lanes_of,
    least_lane,
    lesser,
    load,
    load_shifted,
    numbers_of,
    opposite,
    plus,
    store,
    times,
    widened,
)
from cliquecut.model._sums import add_exactly
from cliquecut.solvers.messages._pairs import (
    PairFunctions,
    Scratch,
    absorb_near,
    is_near,
    new_scratch,
    pair_message,
)
from cliquecut.solvers.messages._rows import Precision, least_of
from cliquecut.solvers.messages._seats import (
    ABSENT,
    OWN_TABLE,
    Seating,
    degree,
    label_count,
    read_unary,
    seat_of,
    table_message,
    unary_row,
    variable_at,
)
from cliquecut.solvers.messages._sweeps import State


class TrueCosts(NamedTuple):
    """One thread's float64 rows, in vectors as wide as those of the messages."""

    functions: PairFunctions
    scratch: Scratch
    padding: Array  # blocks: a row of zeros, and then a row of inf
    unit: float  # the cost of one unit of a shift


def true_costs(functions: PairFunctions, narrow: Precision, n_labels: int, widest_factor: int) -> TrueCosts:
    wide = narrow.widened()
    padding = wide.zeros(2 * int(wide.n_blocks(n_labels)))
    np.split(numbers_of(padding), 2)[1][:] = math.inf
    return TrueCosts(functions, new_scratch(wide, n_labels, widest_factor), padding, 1 / narrow.per_cost)


@kernel
def sum_bound(
    seating: Seating, state: State, spans: Array, ahead: int, true: TrueCosts
) -> tuple[float, float]:
    """Return these variables' part of the bound, and the summed size of the numbers behind it.

    Each factor's last variable in the order takes its message, which leaves the factor a least cost of 0.
    Every other variable gives up its shift. The bound is then the sum of the variables' least costs.
    """
    scratch = true.scratch
    belief = in_registers(scratch.belief)
    total = lost = size = 0.0
    for index in range(len(spans)):
        for position in range(spans[index, 0], spans[index, 1]):
            i = variable_at(seating, position)
            n_blocks = blocks_in_row(belief, unary_row(seating, i)[1])
            n_labels = read_unary(seating, i, scratch.numbers)
            for block in range(n_blocks):
                store(belief, block, plus(load(scratch.incoming, block), _padding(true, n_labels, block)))
            size += abs(least_of(belief, 0, n_blocks))
            minus_largest = filled(belief, 0.0)
            for k in range(degree(seating, i)):
                seat = seat_of(seating, i, k)
                if seat.flags == ABSENT:
                    continue
                if seat.flags & ahead:
                    for block in range(n_blocks):
                        shift = times(widened(load(state.rows, seat.row + block)), true.unit)
                        store(belief, block, plus(load(belief, block), opposite(shift)))
                        minus_largest = lesser(minus_largest, lesser(shift, opposite(shift)))
                    continue
                taken = _take_message(seating, state, i, k, n_blocks, true, belief)
                if taken == math.inf:
                    return math.inf, 0.0
                total, lost = add_exactly(total, lost, taken)
            lowest = f64(least_of(belief, 0, n_blocks))
            if lowest == math.inf:
                return math.inf, 0.0
            total, lost = add_exactly(total, lost, lowest)
            size += abs(lowest) - degree(seating, i) * least_lane(minus_largest)
    return total + lost, size


@helper
def _padding(true: TrueCosts, n_labels: int, block: int) -> Array:
    """Return one block of a row that is 0 for a variable's labels, and inf past them."""
    first_inf = len(true.padding) * lanes_of(true.padding) >> 1
    return load_shifted(true.padding, block, first_inf - n_labels)  # type: ignore[no-any-return]


@helper
def _take_message(
    seating: Seating, state: State, i: int, k: int, n_blocks: int, true: TrueCosts, belief: Array
) -> float:
    """Add the message to a variable's k-th seat to `belief`, less the constant that is returned."""
    seat = seat_of(seating, i, k)
    scratch = true.scratch
    constant = 0.0
    if seat.function == OWN_TABLE:
        table_message(seating, i, k, state.shifts, scratch.counter[:0], scratch.counter, scratch.numbers)
    else:
        n_sources = label_count(seating, seat.neighbour)
        source = in_registers(scratch.spare)
        for block in range(n_blocks):
            shift = times(widened(load(state.rows, seat.source_row + block)), true.unit)
            store(source, block, plus(shift, _padding(true, n_sources, block)))
        if is_near(true.functions, seat.function):
            return absorb_near(true.functions, seat.function, seat.weight, source, (0, 0, n_blocks), belief)
        for block in range(n_blocks):
            store(scratch.spare, block, load(source, block))
        constant = pair_message(
            true.functions, seat.function, seat.weight, scratch.spare, 0, n_blocks, scratch
        )
    for block in range(n_blocks):
        store(belief, block, plus(load(belief, block), load(scratch.incoming, block)))
    return constant
