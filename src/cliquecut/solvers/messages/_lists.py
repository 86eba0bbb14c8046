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
from cliquecut.solvers.messages._seats import ALONE, LISTED_SEAT, OWN_TABLE, Lists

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
        self._seats, self._ranges, self._n_sharing = _sorted_seats(graph, self._seats, factor, self._order)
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
        seats = np.empty(len(function), LISTED_SEAT)
        _list_seats(graph, self._seats, self.function_of_factor, rows, seats)
        lists = Lists(graph, self._order, starts(n_blocks), self._ranges, seats, self._n_sharing)
        return Seated(lists, int(n_blocks.sum()), int(ends[-1]) if len(ends) else 0, rows * precision.lanes)


@kernel
def _list_seats(graph: FactorGraph, seats: Seats, function: Array, rows: Array, out: Array) -> None:
    """Write `Lists.seats` to `out`. `function` is by factor, and `rows` by seat."""
    for place in range(len(out)):
        seat = seats.seat[place]
        factor = seats.factor[place]
        is_first = seat == graph.first[factor]
        is_shared = function[factor] != OWN_TABLE
        other = (seat + 1 if is_first else seat - 1) if is_shared else seat
        listed = out[place]
        listed.row = rows[seat]
        listed.source_row = rows[other]
        listed.seat = seat
        listed.factor = factor
        listed.function = 2 * function[factor] + is_first if is_shared else OWN_TABLE
        listed.neighbour = (
            ALONE if graph.first[factor + 1] - graph.first[factor] == 1 else graph.variable[other]
        )
        listed.weight = graph.weight[factor]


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


def _sorted_seats(
    graph: FactorGraph, seats: Seats, factor: Array, order: Array
) -> tuple[Seats, Array, Array]:
    """Sort each variable's seats by kind. Return them with `ranges` and `n_sharing` of `Lists`."""
    position = np.empty(graph.n, np.int32)
    position[order] = np.arange(graph.n)
    position = position[graph.variable]
    starts_of_factors = graph.first[:-1]
    has_earlier = position > np.minimum.reduceat(position, starts_of_factors)[factor]
    has_later = position < np.maximum.reduceat(position, starts_of_factors)[factor]
    key = 3 * graph.variable.astype(np.int64) + 1 + has_later - has_earlier
    by_kind = seats.seat[np.argsort(key[seats.seat], kind="stable")]
    borders = starts(np.bincount(key, minlength=3 * graph.n))
    ranges = np.column_stack([borders[:-1].reshape(-1, 3), borders[3::3]])
    n_ahead = np.column_stack(
        [np.bincount(graph.variable[has], minlength=graph.n) for has in (has_earlier, has_later)]
    )
    n_sharing = np.maximum(n_ahead, np.diff(seats.start)[:, None] - n_ahead).clip(1)
    return Seats(seats.start, by_kind, factor[by_kind]), ranges, n_sharing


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
