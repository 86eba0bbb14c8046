"""A lower bound from any messages, summed in float64 from the model's own costs."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, by_type, f64, helper, kernel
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
    Functions,
    NearFunctions,
    PairFunctions,
    Scratch,
    absorb_near,
    is_near,
    new_scratch,
    pair_message,
)
from cliquecut.solvers.messages._rows import Precision, least_of
from cliquecut.solvers.messages._seats import (
    ALONE,
    OWN_TABLE,
    Seating,
    is_present,
    label_count,
    read_unary,
    seat_of,
    seat_ranges,
    seats_ahead,
    table_message,
    unary_row,
    variable_at,
)
from cliquecut.solvers.messages._sweeps import State


class TrueCosts(NamedTuple):
    """One thread's float64 rows, in vectors as wide as those of the messages."""

    functions: Functions
    scratch: Scratch
    padding: Array  # blocks: a row of zeros, and then a row of inf
    unit: float  # the cost of one unit of a shift


def true_costs(functions: Functions, narrow: Precision, n_labels: int, widest_factor: int) -> TrueCosts:
    wide = narrow.widened()
    padding = wide.zeros(2 * int(wide.n_blocks(n_labels)))
    np.split(numbers_of(padding), 2)[1][:] = math.inf
    return TrueCosts(functions, new_scratch(wide, n_labels, widest_factor), padding, 1 / narrow.per_cost)


@kernel
def sum_bound(seating: Seating, state: State, spans: Array, way: int, true: TrueCosts) -> tuple[float, float]:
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
            first, _, _, end = seat_ranges(seating, i)
            ahead = seats_ahead(seating, i, way)
            for k in range(first, end):
                if not is_present(seating, i, k):
                    continue
                seat = seat_of(seating, i, k)
                if ahead[0] <= k < ahead[1] and seat.neighbour != ALONE:
                    for block in range(n_blocks):
                        shift = times(widened(load(state.rows, seat.row + block)), true.unit)
                        store(belief, block, plus(load(belief, block), opposite(shift)))
                        minus_largest = lesser(minus_largest, lesser(shift, opposite(shift)))
                    continue
                taken = _take_message(true.functions, (seating, i, k), state, n_blocks, true, belief)
                if taken == math.inf:
                    return math.inf, 0.0
                total, lost = add_exactly(total, lost, taken)
            lowest = f64(least_of(belief, 0, n_blocks))
            if lowest == math.inf:
                return math.inf, 0.0
            total, lost = add_exactly(total, lost, lowest)
            size += abs(lowest) - (end - first) * least_lane(minus_largest)
    return total + lost, size


@helper
def _padding(true: TrueCosts, n_labels: int, block: int) -> Array:
    """Return one block of a row that is 0 for a variable's labels, and inf past them."""
    first_inf = len(true.padding) * lanes_of(true.padding) >> 1
    return load_shifted(true.padding, block, first_inf - n_labels)  # type: ignore[no-any-return]


@helper
def _read_source(
    place: tuple[Seating, int, int], state: State, n_blocks: int, true: TrueCosts, source: Array
) -> None:
    """Set `source` to the shift of a pair's other member, as costs."""
    seat = seat_of(*place)
    n_sources = label_count(place[0], seat.neighbour)
    for block in range(n_blocks):
        shift = times(widened(load(state.rows, seat.source_row + block)), true.unit)
        store(source, block, plus(shift, _padding(true, n_sources, block)))


def _take_near(
    functions: NearFunctions,
    place: tuple[Seating, int, int],
    state: State,
    n_blocks: int,
    true: TrueCosts,
    belief: Array,
) -> float:
    seat = seat_of(*place)
    source = in_registers(true.scratch.spare)
    _read_source(place, state, 1, true, source)
    return absorb_near(functions, seat.function, seat.weight, source, (0, 0, 1), belief)


def _take_any(
    functions: PairFunctions,
    place: tuple[Seating, int, int],
    state: State,
    n_blocks: int,
    true: TrueCosts,
    belief: Array,
) -> float:
    """Add the message to a variable's k-th seat to `belief`, less the constant that is returned."""
    seating, i, k = place
    seat = seat_of(seating, i, k)
    scratch = true.scratch
    constant = 0.0
    if seat.function == OWN_TABLE:
        table_message(seating, i, k, state.shifts, scratch.counter[:0], scratch.counter, scratch.numbers)
    else:
        _read_source(place, state, n_blocks, true, scratch.spare)
        if is_near(functions, seat.function):
            return absorb_near(functions, seat.function, seat.weight, scratch.spare, (0, 0, n_blocks), belief)
        constant = pair_message(functions, seat.function, seat.weight, scratch.spare, 0, n_blocks, scratch)
    for block in range(n_blocks):
        store(belief, block, plus(load(belief, block), load(scratch.incoming, block)))
    return constant


_take_message = by_type({NearFunctions: _take_near, PairFunctions: _take_any})
