"""How kernels find a variable's row and factors: by offset on a grid, or else from lists.

Messages are kept as a reparametrisation. Each seat has a *shift*: a row that is added to the factor's table
and taken from the variable's unary costs. A shift of inf marks a dead label, which no allowed labelling has.
The two seats of a pair can share one row, since a sweep reads the one only to replace it with the other.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, by_type, f64, helper, i64, u32
from cliquecut.factors._graph import FactorGraph, count_of
from cliquecut.model._rows import DenseRows, length_of, read_row
from cliquecut.solvers.messages._tables import Shifts, enumerate_message

# The ways of a sweep. A variable's seats are sorted: first those whose factors have only earlier variables,
# then those with both earlier and later ones or with neither, and last those with only later ones.
BACKWARD, FORWARD = range(2)
OWN_TABLE = -1  # in place of a shared pair function
ALONE = -1  # in place of a neighbour, in a factor of one variable
_MOST_PADDING = 3  # lanes after a row of float64, in which tables are enumerated

# A seat of a grid. Adding the first two to `i * directions` and `i * weight_stride` gives indices.
GRID_SEAT = np.dtype([(name, np.int64) for name in ("pair", "weight", "function", "step")])
LISTED_SEAT = np.dtype(
    [
        *((name, np.uint32) for name in ("row", "source_row", "seat", "factor")),
        *((name, np.int32) for name in ("function", "neighbour")),
        ("weight", np.float64),
    ]
)


class Seat(NamedTuple):
    """One of a variable's factors. Rows are given by their first block among the shifts."""

    row: int
    source_row: int  # of a pair: the other member's
    function: int  # of a pair: its index in `PairFunctions`, towards this variable
    weight: float
    neighbour: int


class Grid(NamedTuple):
    """Pairs at fixed offsets. Each variable owns a pair in each direction, to a later variable.

    The pairs begin with a margin, so that the first variables find absent ones before them.
    """

    seats: Array  # (2 * directions,) GRID_SEAT
    is_present: Array  # (pairs,) bool
    weights: Array  # (pairs,), or (directions,) if `weight_stride` is 0
    weight_stride: int
    n_sharing: Array  # (variables,) uint8: the greater of the numbers of its pairs before and after it
    n_blocks: int  # in a row
    unary: DenseRows
    inside: Array  # (variables,) bool, or empty if all are


class Lists(NamedTuple):
    """Any factors."""

    graph: FactorGraph
    order: Array  # (variables,): who is visited at each position
    first_block: Array  # (variables + 1,) of the unary rows
    ranges: Array  # (variables, 4): where the three kinds of a variable's seats start, and where they end
    seats: Array  # (seats,) LISTED_SEAT
    n_sharing: Array  # (variables, 2): by way, the greater of the numbers of its seats ahead and not ahead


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


def _grid_ranges(grid: Grid, i: int) -> tuple[int, int, int, int]:
    return i64(0), len(grid.seats) >> 1, len(grid.seats) >> 1, len(grid.seats)


def _listed_ranges(lists: Lists, i: int) -> tuple[int, int, int, int]:
    ranges = lists.ranges[u32(i)]
    return ranges[0], ranges[1], ranges[2], ranges[3]


def _grid_degree(grid: Grid) -> int:
    return i64(len(grid.seats))


def _listed_degree(lists: Lists) -> int:
    return i64(0)


def _grid_with_seats(grid: Grid, count: int) -> Grid:
    return Grid(grid.seats[:count], *grid[1:])


def _listed_with_seats(lists: Lists, count: int) -> Lists:
    return lists


def _grid_sharing(grid: Grid, i: int, way: int) -> int:
    return i64(grid.n_sharing[u32(i)])


def _listed_sharing(lists: Lists, i: int, way: int) -> int:
    return i64(lists.n_sharing[u32(i), way])


@helper
def _pair_of(grid: Grid, i: int, k: int) -> int:
    return i64(i * (len(grid.seats) >> 1) + grid.seats[u32(k)].pair)


def _grid_presence(grid: Grid, i: int, k: int) -> bool:
    return bool(grid.is_present[u32(_pair_of(grid, i, k))])


def _listed_presence(lists: Lists, i: int, k: int) -> bool:
    return True


def _grid_seat(grid: Grid, i: int, k: int) -> Seat:
    seat = grid.seats[u32(k)]
    row = _pair_of(grid, i, k) * grid.n_blocks
    return Seat(
        row, row, seat.function, grid.weights[u32(i * grid.weight_stride + seat.weight)], i + seat.step
    )


def _listed_seat(lists: Lists, i: int, k: int) -> Seat:
    seat = lists.seats[u32(k)]
    return Seat(i64(seat.row), i64(seat.source_row), i64(seat.function), seat.weight, i64(seat.neighbour))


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
    seat = lists.seats[k]
    n_labels = count_of(lists.graph, i)
    out[n_labels : n_labels + _MOST_PADDING] = math.inf
    enumerate_message(lists.graph, shifts, i64(seat.factor), i64(seat.seat), fixed, counter, out[:n_labels])


# variable_at(seating, position): the variable that a forward sweep visits there.
variable_at = by_type({Grid: _grid_variable, Lists: _listed_variable})
# unary_row(seating, i): the first block of a variable's unary costs, and the blocks in each of its rows.
unary_row = by_type({Grid: _grid_row, Lists: _listed_row})
# seat_ranges(seating, i): where the three kinds of its seats start, and where they end.
seat_ranges = by_type({Grid: _grid_ranges, Lists: _listed_ranges})
# seats_of_each(seating): the number of seats that every variable has, or 0 if it may vary.
seats_of_each = by_type({Grid: _grid_degree, Lists: _listed_degree})
# with_seats(seating, count): the same seating, if that number is `count`; the compiler then knows it.
with_seats = by_type({Grid: _grid_with_seats, Lists: _listed_with_seats})
# n_sharing(seating, i, way): 1 / γ of TRW-S.
n_sharing = by_type({Grid: _grid_sharing, Lists: _listed_sharing})
# is_present(seating, i, k): False if its seat k is off the grid or has weight 0. Its shift then stays 0.
is_present = by_type({Grid: _grid_presence, Lists: _listed_presence})
# seat_of(seating, i, k): its `Seat` k.
seat_of = by_type({Grid: _grid_seat, Lists: _listed_seat})
# label_count(seating, i): the number of its labels.
label_count = by_type({Grid: _grid_count, Lists: _listed_count})
# read_unary(seating, i, out): write the model's own unary costs as float64, and return their number.
read_unary = by_type({Grid: _grid_unary, Lists: _listed_unary})
# table_message(seating, i, k, shifts, fixed, counter, out): as `enumerate_message`, for its k-th seat.
table_message = by_type({Grid: _grid_table, Lists: _listed_table})


@helper
def seats_ahead(seating: Seating, i: int, way: int) -> tuple[int, int]:
    """Return the range of the seats whose factors have a variable that the sweep has yet to visit."""
    first, first_mixed, first_later, end = seat_ranges(seating, i)
    return (first_mixed, end) if way == FORWARD else (first, first_later)


@helper
def seats_by_news(seating: Seating, i: int, way: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the ranges of the seats whose last messages still stand, and of those that need new ones."""
    first, first_mixed, first_later, end = seat_ranges(seating, i)
    if way == FORWARD:
        return (first_later, end), (first, first_later)
    return (first, first_mixed), (first_mixed, end)
