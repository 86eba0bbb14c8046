"""Kernels that visit variables in order: to pass messages, to round, and to sum a bound.

Each takes `spans`, (n, 2): ranges of positions in the order. It goes through them forwards if `ahead` is
LATER, and backwards if it is EARLIER.
"""

import math
from typing import NamedTuple

from cliquecut._jit import Array, helper, i64, kernel, smaller, subroutine, u32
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
    PairFunctions,
    Scratch,
    absorb_near,
    is_near,
    pair_costs,
    pair_message,
)
from cliquecut.solvers.messages._rows import is_inf, least_of
from cliquecut.solvers.messages._seats import (
    ABSENT,
    LATER,
    OWN_TABLE,
    Seating,
    degree,
    read_unary,
    seat_of,
    table_message,
    unary_row,
    variable_at,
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
    functions: PairFunctions
    beliefs: Array  # blocks, as `unary`: each variable's last belief, less its least; empty unless wanted


@helper
def _span(spans: Array, index: int, ahead: int) -> tuple[int, int, int]:
    """Return the arguments of `range` for the positions of one span."""
    if ahead == LATER:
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
    seating: Seating, state: State, spans: Array, ahead: int, rule: int, damping: float, scratch: Scratch
) -> float:
    """Let each variable take in its factors' messages, and share out its belief to those still ahead.

    Writes `state.rows`. Returns the cost that was taken out of the factors and variables, in units; over a
    whole tree-reweighted sweep, that is a lower bound but for rounding.
    """
    total = 0.0
    belief = in_registers(scratch.belief)
    for index in range(len(spans)):
        for position in range(*_span(spans, index, ahead)):
            i = variable_at(seating, position)
            first, n_blocks = unary_row(seating, i)
            n_blocks = blocks_in_row(belief, n_blocks)
            for block in range(n_blocks):
                store(belief, block, load(state.unary, first + block))
            n_seats = n_ahead = 0
            taken = 0.0
            for k in range(degree(seating, i)):
                seat = seat_of(seating, i, k)
                if seat.flags == ABSENT:
                    continue
                n_seats += 1
                scratch.rows_ahead[u32(n_ahead)] = seat.row
                n_ahead += (seat.flags & ahead != 0) | (rule == BALANCED)
                if seat.flags == ahead and rule != BALANCED:  # its last message still stands
                    for block in range(n_blocks):
                        store(
                            belief,
                            block,
                            plus(load(belief, block), opposite(load(state.rows, seat.row + block))),
                        )
                    continue
                if seat.function != OWN_TABLE and is_near(state.functions, seat.function) and not damping:
                    places = seat.source_row, seat.row, n_blocks
                    taken += absorb_near(
                        state.functions, seat.function, seat.weight, state.rows, places, belief
                    )
                    continue
                taken += _message(seating, i, k, state, n_blocks, damping, scratch)
                for block in range(n_blocks):
                    message = load(scratch.incoming, block)
                    store(belief, block, plus(load(belief, block), message))
                    store(state.rows, seat.row + block, opposite(message))

            if is_inf(taken):
                return math.inf
            lowest = least_of(belief, 0, n_blocks)
            if is_inf(lowest):
                return math.inf
            total += lowest + taken
            share = _share(rule, n_seats, n_ahead)
            for block in range(n_blocks):
                above_least = minus(load(belief, block), lowest)
                if len(state.beliefs):
                    store(state.beliefs, first + block, above_least)
                store(belief, block, times(above_least, share))
            for row in scratch.rows_ahead[:n_ahead]:
                for block in range(n_blocks):
                    store(state.rows, row + block, plus(load(state.rows, row + block), load(belief, block)))
    return total


@helper
def _message(
    seating: Seating, i: int, k: int, state: State, n_blocks: int, damping: float, scratch: Scratch
) -> float:
    """Set `scratch.incoming` to the message to a variable's k-th seat, less the constant that is returned."""
    seat = seat_of(seating, i, k)
    constant = 0.0
    if seat.function == OWN_TABLE:
        table_message(seating, i, k, state.shifts, scratch.counter[:0], scratch.counter, scratch.numbers)
    else:
        constant = pair_message(
            state.functions, seat.function, seat.weight, state.rows, seat.source_row, n_blocks, scratch
        )
    if damping:
        _damp(
            scratch.incoming,
            n_blocks,
            state.previous,
            2 * seat.row + n_blocks * (seat.flags == LATER),
            damping,
        )
    return constant


@helper
def _share(rule: int, n_seats: int, n_ahead: int) -> float:
    """Return the part of a belief that each factor gets: γ of Kolmogorov (2006)."""
    if rule == PROPAGATING:
        return 1.0
    return 1 / (n_seats + 1 if rule == BALANCED else max(n_ahead, n_seats - n_ahead, 1))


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
    seating: Seating, state: State, spans: Array, ahead: int, broken: float, scratch: Scratch, labels: Array
) -> None:
    """Write each variable's label to `labels`, given those chosen before it; -1 means not yet chosen.

    Reads the shifts that a sweep the other way has left. `broken` stands for the inf of a factor, so that
    the label that breaks the fewest constraints wins.
    """
    belief = in_registers(scratch.belief)
    most = filled(belief, broken)
    for index in range(len(spans)):
        for position in range(*_span(spans, index, ahead)):
            i = variable_at(seating, position)
            first, n_blocks = unary_row(seating, i)
            n_blocks = blocks_in_row(belief, n_blocks)
            for block in range(n_blocks):
                store(belief, block, load(state.unary, first + block))
            for k in range(degree(seating, i)):
                seat = seat_of(seating, i, k)
                if seat.flags == ABSENT:
                    continue
                if seat.flags != ahead and seat.function == OWN_TABLE:
                    table_message(seating, i, k, state.shifts, labels, scratch.counter, scratch.numbers)
                for block in range(n_blocks):
                    if seat.flags == ahead:
                        costs = opposite(load(state.rows, seat.row + block))
                    elif seat.function == OWN_TABLE:
                        costs = load(scratch.incoming, block)
                    else:
                        costs = pair_costs(
                            state.functions, seat.function, seat.weight, labels[u32(seat.neighbour)], block
                        )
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
