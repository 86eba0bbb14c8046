"""How kernels find a variable's row and factors: by offset on a grid, or else from lists.

Messages are kept as a reparametrisation. Each seat has a *shift*: a row that is added to the factor's table
and taken from the variable's unary costs. A shift of inf marks a dead label, which no allowed labelling has.
The two seats of a pair can share one row, since a sweep reads the one only to replace it with the other.
"""

import math
from typing import NamedTuple

from cliquecut._jit import Array, by_type, f64, i64, u32
from cliquecut.factors._graph import FactorGraph, count_of
from cliquecut.model._rows import DenseRows, length_of, read_row
from cliquecut.solvers.messages._tables import Shifts, enumerate_message

# Flags of a seat: its factor has a variable earlier in the order, or one later. A factor of one has neither.
EARLIER, LATER = 1, 2
ABSENT = 4  # there is no such pair: the grid ends, or its weight is 0
OWN_TABLE = -1  # in place of a shared pair function
_MOST_PADDING = 3  # lanes after a row of float64, in which tables are enumerated
# Columns of `Lists.seats`.
ROW, SOURCE_ROW, FUNCTION, NEIGHBOUR, FLAGS, SEAT, FACTOR = range(7)


class Seat(NamedTuple):
    """One of a variable's factors. Rows are given by their first block among the shifts."""

    flags: int
    row: int
    source_row: int  # of a pair: the other member's
    function: int  # of a pair: its index in `PairFunctions`, towards this variable
    weight: float
    neighbour: int


class Grid(NamedTuple):
    """Pairs at fixed offsets. Every variable has the same k seats, and owns the pairs to later variables."""

    flags: Array  # (variables * k,)
    seats: Array  # (k, 4): the pair's offset from the variable's first, its direction, its function, its step
    weights: Array  # (variables * k / 2,), or (k / 2,) if each direction has one weight
    n_blocks: int  # in a row
    unary: DenseRows
    inside: Array  # (variables,) bool, or empty if all are


class Lists(NamedTuple):
    """Any factors. Variable i has the seats `start[i]` to `start[i + 1]`."""

    graph: FactorGraph
    order: Array  # (variables,): who is visited at each position
    first_block: Array  # (variables + 1,) of the unary rows
    start: Array
    seats: Array  # (seats, 7)
    weights: Array  # (seats,)


Seating = Grid | Lists


def _grid_variable(grid: Grid, position: int) -> int:
    return i64(position)


def _listed_variable(lists: Lists, position: int) -> int:
    return i64(lists.order[u32(position)])


def _grid_row(grid: Grid, i: int) -> tuple[int, int]:
    return i * grid.n_blocks, grid.n_blocks


def _listed_row(lists: Lists, i: int) -> tuple[int, int]:
    first = lists.first_block[u32(i)]
    return first, lists.first_block[u32(i + 1)] - first


def _grid_degree(grid: Grid, i: int) -> int:
    return len(grid.seats)


def _listed_degree(lists: Lists, i: int) -> int:
    return i64(lists.start[u32(i + 1)] - lists.start[u32(i)])


def _grid_seat(grid: Grid, i: int, k: int) -> Seat:
    n_directions = len(grid.seats) >> 1
    pair = i * n_directions + grid.seats[u32(k), 0]
    flags = i64(grid.flags[u32(i * len(grid.seats) + k)])
    is_shared = len(grid.weights) == n_directions
    weight = grid.weights[u32(grid.seats[u32(k), 1] if is_shared or flags == ABSENT else pair)]
    row = pair * grid.n_blocks
    return Seat(flags, row, row, grid.seats[u32(k), 2], weight, i + grid.seats[u32(k), 3])


def _listed_seat(lists: Lists, i: int, k: int) -> Seat:
    place = u32(lists.start[u32(i)] + k)
    seat = lists.seats[place]
    return Seat(
        i64(seat[FLAGS]),
        i64(seat[ROW]),
        i64(seat[SOURCE_ROW]),
        i64(seat[FUNCTION]),
        lists.weights[place],
        i64(seat[NEIGHBOUR]),
    )


def _grid_count(grid: Grid, i: int) -> int:
    return i64(length_of(grid.unary, i))


def _listed_count(lists: Lists, i: int) -> int:
    return i64(count_of(lists.graph, i))


def _grid_unary(grid: Grid, i: int, out: Array) -> int:
    if len(grid.inside) and not grid.inside[i]:
        out[0] = 0.0
        return i64(1)
    n_labels = length_of(grid.unary, i)
    read_row(grid.unary, i, out[:n_labels])
    return i64(n_labels)


def _listed_unary(lists: Lists, i: int, out: Array) -> int:
    costs = lists.graph.unary[lists.graph.offset[i] :]
    for a in range(count_of(lists.graph, i)):
        out[a] = f64(costs[a])
    return i64(count_of(lists.graph, i))


def _grid_table(grid: Grid, i: int, k: int, shifts: Shifts, fixed: Array, counter: Array, out: Array) -> None:
    """A grid has shared pair functions only."""


def _listed_table(
    lists: Lists, i: int, k: int, shifts: Shifts, fixed: Array, counter: Array, out: Array
) -> None:
    seat = lists.seats[lists.start[i] + k]
    n_labels = count_of(lists.graph, i)
    out[n_labels : n_labels + _MOST_PADDING] = math.inf
    enumerate_message(lists.graph, shifts, seat[FACTOR], seat[SEAT], fixed, counter, out[:n_labels])


# variable_at(seating, position): the variable that a forward sweep visits there.
variable_at = by_type({Grid: _grid_variable, Lists: _listed_variable})
# unary_row(seating, i): the first block of a variable's unary costs, and the blocks in each of its rows.
unary_row = by_type({Grid: _grid_row, Lists: _listed_row})
# degree(seating, i): the number of its seats.
degree = by_type({Grid: _grid_degree, Lists: _listed_degree})
# seat_of(seating, i, k): its k-th `Seat`.
seat_of = by_type({Grid: _grid_seat, Lists: _listed_seat})
# label_count(seating, i): the number of its labels.
label_count = by_type({Grid: _grid_count, Lists: _listed_count})
# read_unary(seating, i, out): write the model's own unary costs as float64, and return their number.
read_unary = by_type({Grid: _grid_unary, Lists: _listed_unary})
# table_message(seating, i, k, shifts, fixed, counter, out): as `enumerate_message`, for its k-th seat.
table_message = by_type({Grid: _grid_table, Lists: _listed_table})
