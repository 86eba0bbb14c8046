"""Smaller graphs: some of the factors, with some of each variable's labels."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check, by_work, no_check
from cliquecut.factors._graph import DENSE, FactorGraph, ranges, starts

# The table entries, times their members, between checks of the clock. It is a round choice.
_STEP = 2**24
NO_SHIFT = np.empty(0), np.empty(0, np.int64)


class Restricted(NamedTuple):
    """A smaller graph, and how its variables and labels are numbered in the larger one."""

    graph: FactorGraph
    variables: Array  # (graph.n,): each variable's number in the larger graph
    labels: Array  # (len(graph.unary),): each label's number in the larger graph

    def lift(self, labels: Array) -> Array:
        """Return the larger graph's labels of `variables`, given a labelling of the smaller graph."""
        return np.asarray(self.labels[self.graph.offset[:-1] + labels])

    def project(self, labels: Array) -> Array | None:
        """Turn a labelling of the larger graph into one of the smaller; None if a label was not kept."""
        found = np.flatnonzero(self.labels == labels[self.variables].repeat(self.graph.counts()))
        return (found - self.graph.offset[:-1]).astype(np.int32) if len(found) == self.graph.n else None


def seats_of(graph: FactorGraph, factors: Array) -> Array:
    """Return the seats of some factors, one factor after another."""
    return ranges(graph.first[factors], _sizes_of(graph, factors))


def _sizes_of(graph: FactorGraph, factors: Array) -> Array:
    """Return the number of seats of each of some factors."""
    return np.asarray(graph.first[factors + 1] - graph.first[factors])


def labels_of(graph: FactorGraph, variables: Array) -> Array:
    """Return the indices of all labels of some variables, one variable after another."""
    return ranges(graph.offset[variables], graph.offset[variables + 1] - graph.offset[variables])


def restrict(
    graph: FactorGraph,
    factors: Array,
    variables: Array,
    unary: Array,
    shift: tuple[Array, Array] = NO_SHIFT,
    check: Check = no_check,
) -> Restricted:
    """Return the graph of some factors, with only the labels where `unary` is finite.

    Each variable must keep a label. One that keeps just one leaves its factors.

    Args:
        factors: (n_kept_factors,).
        variables: (n_kept_variables,) ascending. They include all members of the factors.
        unary: the new cost of each label in `labels_of(graph, variables)`.
        shift: a reparametrisation `(costs, start)`. The factor of seat s pays `costs[start[s] + a]` more if
            that seat has the label a.
    """
    old_counts = graph.offset[variables + 1] - graph.offset[variables]
    kept = np.flatnonzero(unary < math.inf)
    owner = np.arange(len(variables)).repeat(old_counts)[kept]
    offset = starts(np.bincount(owner, minlength=len(variables)))
    labels = kept - starts(old_counts)[owner]
    unary = unary[kept]
    check()

    # Copy each factor's table over the labels that are kept.
    seats = seats_of(graph, factors)
    sizes = _sizes_of(graph, factors)
    first = starts(sizes)
    check()
    seat_variable = np.searchsorted(variables, graph.variable[seats]).astype(np.int32)
    check()
    seat_count = np.diff(offset)[seat_variable]
    seat_factor = np.arange(len(factors)).repeat(sizes)
    entries = np.multiply.reduceat(seat_count, first[:-1]) if len(factors) else seat_count
    origin = starts(entries)
    stride = np.empty(len(seats), np.int64)
    values = np.empty(origin[-1])
    for step in by_work(entries * sizes, _STEP, check):
        onward = slice(first[step.start], None)
        tables = values[origin[step.start] :]
        _gather_tables(
            graph, factors[step], seat_variable[onward], offset, labels, *shift, stride[onward], tables
        )

    # A free seat has a choice of labels. A factor with none is a constant, and with one a unary cost.
    is_free = seat_count > 1
    n_free = np.bincount(seat_factor, is_free, len(factors)).astype(np.int64)
    is_unary = is_free & (n_free[seat_factor] == 1)
    targets = ranges(offset[seat_variable[is_unary]], seat_count[is_unary])
    sources = ranges(origin[seat_factor[is_unary]], seat_count[is_unary])
    np.add.at(unary, targets, values[sources])
    check()

    factor_stays = n_free > 1
    seat_stays = is_free & factor_stays[seat_factor]
    n_factors = int(factor_stays.sum())
    smaller = FactorGraph(
        offset=offset,
        unary=unary,
        first=starts(n_free[factor_stays]),
        variable=seat_variable[seat_stays],
        stride=stride[seat_stays],
        origin=origin[:-1][factor_stays],
        weight=np.ones(n_factors),
        kind=np.full(n_factors, DENSE, np.uint8),
        cap=np.zeros(n_factors),
        values=values,
        constant=float(values[origin[:-1][n_free == 0]].sum()),
    )
    return Restricted(smaller, variables, labels.astype(np.int32))


@kernel
def _gather_tables(
    graph: FactorGraph,
    factors: Array,
    seat_variable: Array,
    offset: Array,
    labels: Array,
    shift: Array,
    shift_start: Array,
    stride: Array,
    values: Array,
) -> None:
    """Write the weighted and shifted tables of some factors, over the labels that are kept.

    Args:
        factors: (n_factors,) of `graph`.
        seat_variable: for their seats in order, the variable in the smaller graph.
        offset: (n_kept_variables + 1,). Variable i keeps the labels `labels[offset[i] : offset[i + 1]]`.
        labels: (n_kept_labels,).
        shift: the costs that are added by seat and label, or an empty array.
        shift_start: for each seat of `graph`, where its costs start in `shift`.
        stride: like `seat_variable`, written with the strides of the new tables.
        values: written from the start with the new tables, one after another.
    """
    seat = 0
    filled = 0
    for f in factors:
        first = graph.first[f]
        size = graph.first[f + 1] - first
        entries = 1
        for j in range(size - 1, -1, -1):
            stride[seat + j] = entries
            entries *= offset[seat_variable[seat + j] + 1] - offset[seat_variable[seat + j]]
        for entry in range(entries):
            source = graph.origin[f]
            added = 0.0
            rest = entry
            for j in range(size):
                index = rest // stride[seat + j]
                rest -= index * stride[seat + j]
                label = labels[offset[seat_variable[seat + j]] + index]
                source += graph.stride[first + j] * label
                added += shift[shift_start[first + j] + label] if len(shift) else 0.0
            values[filled + entry] = graph.weight[f] * graph.values[source] + added
        seat += size
        filled += entries


def components(graph: FactorGraph, factors: Array) -> list[tuple[Array, Array]]:
    """Return the factors and the sorted variables of each connected component, fewest factors first."""
    from scipy.sparse import coo_array, csgraph

    sizes = _sizes_of(graph, factors)
    variables, seat_variable = np.unique(graph.variable[seats_of(graph, factors)], return_inverse=True)
    # Linking each factor's first member to all its members connects them.
    first_member = seat_variable[starts(sizes)[:-1]]
    ends = first_member.repeat(sizes), seat_variable
    links = coo_array((np.ones(len(seat_variable), bool), ends), shape=(len(variables), len(variables)))
    n_components, component = csgraph.connected_components(links, directed=False)

    def split(items: Array, item_component: Array) -> list[Array]:
        boundaries = np.bincount(item_component, minlength=n_components).cumsum()[:-1]
        return np.split(items[np.argsort(item_component, kind="stable")], boundaries)

    found = zip(split(factors, component[first_member]), split(variables, component), strict=True)
    return sorted(found, key=lambda pair: len(pair[0]))
