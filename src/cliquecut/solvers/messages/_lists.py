"""A factor graph, laid out for messages."""

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check
from cliquecut.factors._graph import (
    DENSE,
    QUADRATIC,
    SHARED_TABLE,
    FactorGraph,
    Seats,
    seats_by_variable,
    starts,
)
from cliquecut.problem._pair_costs import NO_TABLE, PairCost
from cliquecut.solvers.messages._layouts import LEAST_WORK, STEP, Seated, Wave
from cliquecut.solvers.messages._pairs import SharedPairs, pair_sizes, spread_of
from cliquecut.solvers.messages._rows import PairSizes, Precision
from cliquecut.solvers.messages._seats import (
    EARLIER,
    FACTOR,
    FLAGS,
    FUNCTION,
    LATER,
    NEIGHBOUR,
    OWN_TABLE,
    ROW,
    SEAT,
    SOURCE_ROW,
    Lists,
)

_LISTED = -1  # the degree of a variable that `_peel` has listed


class ListLayout:
    """With `own_rows`, the two seats of a pair keep their shifts apart, as an exact search needs."""

    is_pipeline = False
    negative_pairs = 0.0  # the graph's constant allows for them

    def __init__(self, graph: FactorGraph, threads: int, check: Check, *, own_rows: bool) -> None:
        self.graph = graph
        self.constant = graph.constant
        self.n_variables = graph.n
        self._own_rows = own_rows
        counts = graph.counts()
        self.n_labels = int(counts.max())
        self.widest_factor = int(np.diff(graph.first).max(initial=1))
        self._seats = seats_by_variable(graph)
        self.most_seats = int(np.diff(self._seats.start).max())
        check()
        self.pairs, self.function_of_factor = _shared_pairs(graph, self.n_labels)
        self._factor = factor = graph.factor_of_seats()
        is_shared = self.function_of_factor[factor] != OWN_TABLE
        # Both rows of a shared pair have the full length.
        self._lengths = np.where(np.bincount(graph.variable, is_shared, graph.n) > 0, self.n_labels, counts)
        self.sizes = self._sizes() if len(is_shared) and is_shared.all() else None
        check()

        order = np.empty(graph.n, np.int32)
        n_peeled = _peel(graph, self._seats, np.diff(graph.first), np.zeros(graph.n, np.int64), order)
        self.is_forest = n_peeled == graph.n
        check()
        work = (
            8.0 * self.n_labels
            if is_shared.all()
            else np.where(is_shared, 8 * self.n_labels, graph.entries()[factor])
        )
        work = np.bincount(graph.variable, np.broadcast_to(work + 32, factor.shape), graph.n) + 32
        slabs = [order] if self.is_forest else _dissected(graph, work, threads)
        self._order = np.concatenate(slabs)
        check()
        self._flags = _flags(graph, factor, self._order)
        check()
        firsts = starts(np.array([len(slab) for slab in slabs]))
        *apart, seam = (_steps(work[slab], first) for slab, first in zip(slabs, firsts, strict=False))
        self.waves: list[Wave] = [apart, [seam]] if apart else [[seam]]

    def _sizes(self) -> PairSizes:
        graph = self.graph
        spreads = np.array([spread_of(cost, self.n_labels) for cost, _ in self.pairs])
        loads = np.bincount(graph.variable, (spreads[self.function_of_factor] * graph.weight)[self._factor])
        return pair_sizes(self.pairs, self.n_labels, float(loads.max()))

    def seated(self, precision: Precision) -> Seated:
        graph = self.graph
        n_blocks = precision.n_blocks(self._lengths)
        function = self.function_of_factor[self._factor]
        is_second = (np.arange(len(function)) > graph.first[self._factor]) & (function != OWN_TABLE)
        is_borrowed = is_second & (not self._own_rows)
        ends = (n_blocks[graph.variable] * ~is_borrowed).cumsum()
        rows = ends - n_blocks[graph.variable]
        seats = np.empty((len(function), 7), np.uint32)
        weights = np.empty(len(function))
        _list_seats(
            graph, self._seats, self.function_of_factor, self._flags, rows, seats.view(np.int32), weights
        )
        lists = Lists(graph, self._order, starts(n_blocks), self._seats.start, seats.view(np.int32), weights)
        return Seated(lists, int(n_blocks.sum()), int(ends[-1]) if len(ends) else 0, rows * precision.lanes)


@kernel
def _list_seats(
    graph: FactorGraph, seats: Seats, function: Array, flags: Array, rows: Array, out: Array, weights: Array
) -> None:
    """Write `Lists.seats` to `out`, and its weights. `function` is by factor; `flags` and `rows` by seat."""
    for place in range(len(weights)):
        seat = seats.seat[place]
        factor = seats.factor[place]
        is_first = seat == graph.first[factor]
        other = seat if function[factor] == OWN_TABLE else seat + 1 if is_first else seat - 1
        out[place, ROW] = rows[seat]
        out[place, SOURCE_ROW] = rows[other]
        out[place, FUNCTION] = OWN_TABLE if function[factor] == OWN_TABLE else 2 * function[factor] + is_first
        out[place, NEIGHBOUR] = graph.variable[other]
        out[place, FLAGS] = flags[seat]
        out[place, SEAT] = seat
        out[place, FACTOR] = factor
        weights[place] = graph.weight[factor]


def _shared_pairs(graph: FactorGraph, n_labels: int) -> tuple[list[SharedPairs], Array]:
    """Return the shared pair functions, and for each factor its index among them or OWN_TABLE."""
    function = np.full(graph.n_factors, OWN_TABLE, np.int32)
    factors = np.flatnonzero(graph.kind != DENSE)
    pairs: list[SharedPairs] = []
    # The factors of one term are consecutive, and have one table.
    for alike in (
        np.split(factors, np.flatnonzero(np.diff(graph.origin[factors])) + 1) if len(factors) else ()
    ):
        f = alike[0]
        if graph.kind[f] == SHARED_TABLE:
            side = int(graph.stride[graph.first[f]])
            table = graph.values[graph.origin[f] : graph.origin[f] + side**2].reshape(side, side)
            cost = PairCost(table[:n_labels, :n_labels])
        else:
            cost = PairCost(NO_TABLE, 1 + int(graph.kind[f] == QUADRATIC), float(graph.cap[f]))
        function[alike] = len(pairs)
        pairs.append(SharedPairs(cost, graph.weight[alike]))
    return pairs, function


def _flags(graph: FactorGraph, factor: Array, order: Array) -> Array:
    """Return (seats,) flags: whether each seat's factor has an EARLIER variable, and a LATER one."""
    if not graph.n_factors:
        return np.empty(0, np.uint8)
    position = np.empty(graph.n, np.int32)
    position[order] = np.arange(graph.n)
    position = position[graph.variable]
    first = np.minimum.reduceat(position, graph.first[:-1])[factor]
    last = np.maximum.reduceat(position, graph.first[:-1])[factor]
    return np.asarray(EARLIER * (position > first) + LATER * (position < last), np.uint8)


def _steps(work: Array, first: int) -> list[Array]:
    """Split the positions from `first` on, whose variables have that work, into steps."""
    borders = first + np.concatenate([[0], np.flatnonzero(np.diff(work.cumsum() // STEP)) + 1, [len(work)]])
    return list(np.column_stack([borders[:-1], borders[1:]])[:, None])


def _dissected(graph: FactorGraph, work: Array, threads: int) -> list[Array]:
    """Return slabs of variables that share no factor, and last the seam between them."""
    variables = np.arange(graph.n, dtype=np.int32)
    count = int(min(threads, work.sum() // LEAST_WORK))
    if count < 2 or not graph.n_factors:
        return [variables]
    slab = ((work.cumsum() - work) * (count / work.sum())).astype(np.int32)
    seated = slab[graph.variable]
    lowest = np.minimum.reduceat(seated, graph.first[:-1])[graph.factor_of_seats()]
    slab[graph.variable[seated > lowest]] = count
    if work[slab == count].sum() >= work.sum() / 4:
        return [variables]
    ends = np.bincount(slab, minlength=count + 1).cumsum()
    return np.split(variables[np.argsort(slab, kind="stable")], ends[:-1])


@kernel
def _peel(graph: FactorGraph, seats: Seats, open_seats: Array, degree: Array, order: Array) -> int:
    """Writes into `order`, leaves first, the variables that have at most one factor with unlisted others.

    Returns their number, which is that of all variables if the graph is a forest. Uses up `open_seats`, at
    first each factor's size, and `degree`, at first zero.
    """
    size = 0
    for i in range(len(degree)):
        for k in range(seats.start[i], seats.start[i + 1]):
            degree[i] += open_seats[seats.factor[k]] > 1
        if degree[i] <= 1:
            order[size], degree[i] = i, _LISTED
            size += 1
    position = 0
    while position < size:
        i = order[position]
        position += 1
        for f in seats.factor[seats.start[i] : seats.start[i + 1]]:
            open_seats[f] -= 1
            if open_seats[f] != 1:
                continue
            for j in graph.variable[graph.first[f] : graph.first[f + 1]]:
                degree[j] -= 1
                if degree[j] == 1:
                    order[size], degree[j] = j, _LISTED
                    size += 1
    return size
