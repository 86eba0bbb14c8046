"""Kernels that visit variables in order: to pass messages, to round, and to sum a bound.

Each takes `spans`, (n, 2): ranges of positions in the order, which it goes through in the given way.
"""

import math
from typing import NamedTuple

from cliquecut._jit import Array, by_type, helper, i64, kernel, smaller, subroutine, u32
from cliquecut._jit.vectors import (
    blocks_in_row,
    filled,
    first_lane_with,
    in_registers,
    lanes_of,
    lesser,
    load,
    minus,
    opposite,
    plus,
    store,
    times,
)
from cliquecut.model._sums import add_exactly
from cliquecut.solvers.messages._pairs import (
    Functions,
    NearFunctions,
    PairFunctions,
    Scratch,
    absorb_near,
    is_near,
    pair_costs,
    pair_message,
)
from cliquecut.solvers.messages._rows import is_inf, least_of
from cliquecut.solvers.messages._seats import (
    FORWARD,
    OWN_TABLE,
    Seating,
    is_present,
    n_sharing,
    read_unary,
    seat_of,
    seat_ranges,
    seats_ahead,
    seats_by_news,
    seats_of_each,
    table_message,
    unary_row,
    variable_at,
    with_seats,
)
from cliquecut.solvers.messages._tables import Shifts

# How a variable shares its belief among the factors that it has yet to send to.
TREE_REWEIGHTED, PROPAGATING, BALANCED = range(3)


class State(NamedTuple):
    """All in the units of a `Precision`."""

    unary: Array  # blocks; each row less its least cost
    rows: Array  # blocks: the seats' shifts
    shifts: Shifts  # the same, as numbers
    previous: Array  # blocks: for each row, the last message of either way; empty unless they are damped
    functions: Functions
    beliefs: Array  # blocks, as `unary`: each variable's last belief, less its least; empty unless wanted


@helper
def _span(spans: Array, index: int, way: int) -> tuple[int, int, int]:
    """Return the arguments of `range` for the positions of one span."""
    if way == FORWARD:
        return spans[index, 0], spans[index, 1], i64(1)
    return spans[len(spans) - 1 - index, 1] - 1, spans[len(spans) - 1 - index, 0] - 1, i64(-1)


@kernel
def write_unaries(
    seating: Seating, spans: Array, units: tuple[float, float, float], costs: Array, lanes: int, out: Array
) -> float:
    """Write each variable's row, less its least cost, to the numbers `out`. Return the sum of those costs.

    Args:
        units: `per_cost`, `ceiling` and `forbidden` of the precision.
        costs: (labels,) float64 scratch space.
    """
    per_cost, ceiling, forbidden = units
    rounding = 0.5 if forbidden < math.inf else 0.0
    total = lost = 0.0
    for index in range(len(spans)):
        for position in range(spans[index, 0], spans[index, 1]):
            i = variable_at(seating, position)
            first, n_blocks = unary_row(seating, i)
            row = out[first * lanes : (first + n_blocks) * lanes]
            n_labels = read_unary(seating, i, costs)
            lowest = math.inf
            for a in range(n_labels):
                lowest = smaller(lowest, costs[a])
            if lowest == math.inf:
                return math.inf
            total, lost = add_exactly(total, lost, lowest)
            for a in range(n_labels):
                row[a] = min(
                    (costs[a] - lowest) * per_cost + rounding, ceiling if costs[a] < math.inf else forbidden
                )
            for a in range(n_labels, len(row)):
                row[a] = forbidden
    return total + lost


@kernel
def sweep(
    seating: Seating, state: State, spans: Array, way: int, rule: int, damping: float, scratch: Scratch
) -> float:
    """Let each variable take in its factors' messages, and share out its belief to those still ahead.

    Writes `state.rows`. Returns the cost that was taken out of the factors and variables, in units; over a
    whole tree-reweighted sweep, that is a lower bound but for rounding.
    """
    # In these branches LLVM knows the number of seats, and unrolls the loops over them. That saves up to a
    # third on images and volumes. Rows of several blocks would gain too little for the time to compile.
    if blocks_in_row(scratch.belief, 0) == 1 and rule == TREE_REWEIGHTED:
        if seats_of_each(seating) == 4:
            return _sweep(with_seats(seating, 4), state, spans, way, rule, damping, scratch)
        if seats_of_each(seating) == 6:
            return _sweep(with_seats(seating, 6), state, spans, way, rule, damping, scratch)
    return _sweep(seating, state, spans, way, rule, damping, scratch)


@helper
def _sweep(
    seating: Seating, state: State, spans: Array, way: int, rule: int, damping: float, scratch: Scratch
) -> float:
    total = 0.0
    belief = in_registers(scratch.belief)
    for index in range(len(spans)):
        for position in range(*_span(spans, index, way)):
            i = variable_at(seating, position)
            first, n_blocks = unary_row(seating, i)
            n_blocks = blocks_in_row(belief, n_blocks)
            standing, renewed = seats_by_news(seating, i, way)
            ahead = seats_ahead(seating, i, way)
            if rule == BALANCED:
                renewed = ahead = seat_ranges(seating, i)[0], seat_ranges(seating, i)[3]
                standing = ahead[0], ahead[0]

            for block in range(n_blocks):
                summed = load(state.unary, first + block)
                for k in range(*standing):
                    summed = plus(summed, opposite(load(state.rows, seat_of(seating, i, k).row + block)))
                store(belief, block, summed)
            for k in range(*renewed):
                if is_present(seating, i, k):
                    total += _receive(
                        state.functions, (seating, i, k), state, n_blocks, way, damping, scratch, belief
                    )
            lowest = least_of(belief, 0, n_blocks)
            total += lowest
            if not total < math.inf:
                return math.inf

            among = ahead[1] - ahead[0] + 1 if rule == BALANCED else n_sharing(seating, i, way)
            share = 1.0 if rule == PROPAGATING else 1 / among
            for block in range(n_blocks):
                above_least = minus(load(belief, block), lowest)
                if len(state.beliefs):
                    store(state.beliefs, first + block, above_least)
                shared = times(above_least, share)
                for k in range(*ahead):
                    if is_present(seating, i, k):
                        row = seat_of(seating, i, k).row + block
                        store(state.rows, row, plus(load(state.rows, row), shared))
    return total


def _receive_near(
    functions: NearFunctions,
    place: tuple[Seating, int, int],
    state: State,
    n_blocks: int,
    way: int,
    damping: float,
    scratch: Scratch,
    belief: Array,
) -> float:
    seat = seat_of(*place)
    return absorb_near(
        functions, seat.function, seat.weight, state.rows, (seat.source_row, seat.row, 1), belief
    )


def _receive_any(
    functions: PairFunctions,
    place: tuple[Seating, int, int],
    state: State,
    n_blocks: int,
    way: int,
    damping: float,
    scratch: Scratch,
    belief: Array,
) -> float:
    """Add the message to a variable's k-th seat to `belief`, and make its opposite the seat's shift.

    Returns:
        A constant that was taken from the message, or inf if the factor allows nothing.
    """
    seating, i, k = place
    seat = seat_of(seating, i, k)
    constant = 0.0
    if seat.function == OWN_TABLE:
        table_message(seating, i, k, state.shifts, scratch.counter[:0], scratch.counter, scratch.numbers)
    elif is_near(functions, seat.function) and not damping:
        places = seat.source_row, seat.row, n_blocks
        return absorb_near(functions, seat.function, seat.weight, state.rows, places, belief)
    else:
        constant = pair_message(
            functions, seat.function, seat.weight, state.rows, seat.source_row, n_blocks, scratch
        )
    if damping:
        # Two seats that share a row get their messages in opposite sweeps.
        is_second = seat.source_row == seat.row and seat.function != OWN_TABLE and way == FORWARD
        _damp(scratch.incoming, n_blocks, state.previous, 2 * seat.row + n_blocks * is_second, damping)
    for block in range(n_blocks):
        message = load(scratch.incoming, block)
        store(belief, block, plus(load(belief, block), message))
        store(state.rows, seat.row + block, opposite(message))
    return constant


_receive = by_type({NearFunctions: _receive_near, PairFunctions: _receive_any})


@subroutine
def _damp(incoming: Array, n_blocks: int, previous: Array, first: int, damping: float) -> None:
    """Set both `incoming` and a row of `previous` to their mixture."""
    lowest = least_of(incoming, 0, n_blocks)
    for block in range(0 if is_inf(lowest) else n_blocks):
        fresh = times(minus(load(incoming, block), lowest), 1 - damping)
        mixed = plus(times(load(previous, first + block), damping), fresh)
        store(incoming, block, mixed)
        store(previous, first + block, mixed)


@kernel
def choose(
    seating: Seating, state: State, spans: Array, way: int, broken: float, scratch: Scratch, labels: Array
) -> None:
    """Write each variable's label to `labels`, given those chosen before it; -1 means not yet chosen.

    Reads the shifts that a sweep the other way has left. `broken` stands for the inf of a factor, so that
    the label that breaks the fewest constraints wins.
    """
    belief = in_registers(scratch.belief)
    most = filled(belief, broken)
    for index in range(len(spans)):
        for position in range(*_span(spans, index, way)):
            i = variable_at(seating, position)
            first, n_blocks = unary_row(seating, i)
            n_blocks = blocks_in_row(belief, n_blocks)
            standing, conditioned = seats_by_news(seating, i, way)
            for block in range(n_blocks):
                summed = load(state.unary, first + block)
                for k in range(*standing):
                    message = opposite(load(state.rows, seat_of(seating, i, k).row + block))
                    summed = plus(summed, lesser(message, most))
                store(belief, block, summed)
            for k in range(*conditioned):
                if not is_present(seating, i, k):
                    continue
                seat = seat_of(seating, i, k)
                if seat.function == OWN_TABLE:
                    table_message(seating, i, k, state.shifts, labels, scratch.counter, scratch.numbers)
                for block in range(n_blocks):
                    if seat.function == OWN_TABLE:
                        costs = load(scratch.incoming, block)
                    else:
                        given = labels[u32(seat.neighbour)]
                        costs = pair_costs(state.functions, seat.function, seat.weight, given, block)
                    store(belief, block, plus(load(belief, block), lesser(costs, most)))
            labels[u32(i)] = _first_least(belief, n_blocks)


@helper
def _first_least(row: Array, n_blocks: int) -> int:
    lowest = least_of(row, 0, n_blocks)
    for block in range(n_blocks):
        lane = first_lane_with(load(row, block), lowest)
        if lane < lanes_of(row):
            return i64(block * lanes_of(row) + lane)
    return i64(0)
