"""Smaller graphs: some of the factors, with some of each variable's labels."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check, by_work, no_check
from cliquecut.factors._graph import FactorGraph, ranges, starts

_STEP = 2**24  # table entries, times their members, between checks of the clock
NO_SHIFT = np.empty(0), np.empty(0, np.int64)


class Restricted(NamedTuple):
    graph: FactorGraph
    variables: Array  # of the larger graph
    labels: Array  # the larger graph's label for each label of this one

    def lift(self, labels: Array) -> Array:
        return np.asarray(self.labels[self.graph.offset[:-1] + labels])

    def project(self, labels: Array) -> Array | None:
        """A labelling of the larger graph in this one's terms, if all its labels were kept."""
        found = np.flatnonzero(self.labels == labels[self.variables].repeat(self.graph.counts()))
        return (found - self.graph.offset[:-1]).astype(np.int32) if len(found) == self.graph.n else None


def seats_of(graph: FactorGraph, factors: Array) -> Array:
    return ranges(graph.first[factors], graph.first[factors + 1] - graph.first[factors])


def labels_of(graph: FactorGraph, variables: Array) -> Array:
    """The indices of all labels of some variables."""
    return ranges(graph.offset[variables], graph.offset[variables + 1] - graph.offset[variables])


def restrict(
    graph: FactorGraph,
    factors: Array,
    variables: Array,
    unary: Array,
    shift: tuple[Array, Array] = NO_SHIFT,
    check: Check = no_check,
) -> Restricted:
    """The factors on sorted variables that include their own, with only the labels where `unary` is finite.

    Each variable must keep a label. One that keeps just one leaves its factors. `shift` adds to each
    factor a cost for each seat and label: (costs, where each seat's start).
    """
    whole = graph.offset[variables + 1] - graph.offset[variables]
    kept = np.flatnonzero(unary < math.inf)
    owner = np.arange(len(variables)).repeat(whole)[kept]
    offset, labels = starts(np.bincount(owner, minlength=len(variables))), kept - starts(whole)[owner]
    check()
    seats, sizes = seats_of(graph, factors), graph.first[factors + 1] - graph.first[factors]
    check()
    local = np.searchsorted(variables, graph.variable[seats]).astype(np.int32)
    check()
    counts, factor = np.diff(offset)[local], np.arange(len(factors)).repeat(sizes)
    entries = np.multiply.reduceat(counts, starts(sizes)[:-1]) if len(factors) else counts
    origin, stride = starts(entries), np.empty(len(seats), np.int64)
    values, unary = np.empty(origin[-1]), unary[kept]
    first = starts(sizes)
    for step in by_work(entries * sizes, _STEP, check):
        own, tables = slice(first[step.start], None), values[origin[step.start] :]
        _gather_tables(graph, factors[step], local[own], offset, labels, *shift, stride[own], tables)
    # A factor with no choice left is a constant, and one with a single choice is a unary cost.
    choices = np.bincount(factor, counts > 1, len(factors)).astype(np.int64)
    lone = (counts > 1) & (choices[factor] == 1)
    np.add.at(
        unary, ranges(offset[local[lone]], counts[lone]), values[ranges(origin[factor[lone]], counts[lone])]
    )
    check()
    left, staying = choices > 1, (counts > 1) & (choices[factor] > 1)
    size = int(left.sum())
    smaller = FactorGraph(
        offset=offset,
        unary=unary,
        first=starts(choices[left]),
        variable=local[staying],
        stride=stride[staying],
        origin=origin[:-1][left],
        weight=np.ones(size),
        kind=np.zeros(size, np.uint8),
        cap=np.zeros(size),
        values=values,
        constant=float(values[origin[:-1][choices == 0]].sum()),
    )
    return Restricted(smaller, variables, labels.astype(np.int32))


@kernel
def _gather_tables(
    graph: FactorGraph,
    factors: Array,
    local: Array,
    offset: Array,
    labels: Array,
    shift: Array,
    shift_at: Array,
    stride: Array,
    values: Array,
) -> None:
    """Writes the factors' weighted and shifted tables into `values`, and their seats' strides into `stride`.

    Reads `local`, each seat's variable in the smaller graph, of which variable i keeps the labels
    `labels[offset[i] : offset[i + 1]]`.
    """
    seat, filled = 0, 0
    for f in factors:
        first, size, entries = graph.first[f], graph.first[f + 1] - graph.first[f], 1
        for j in range(size - 1, -1, -1):
            stride[seat + j] = entries
            entries *= offset[local[seat + j] + 1] - offset[local[seat + j]]
        for entry in range(entries):
            source, added, rest = graph.origin[f], 0.0, entry
            for j in range(size):
                index = rest // stride[seat + j]
                rest -= index * stride[seat + j]
                label = labels[offset[local[seat + j]] + index]
                source += graph.stride[first + j] * label
                added += shift[shift_at[first + j] + label] if len(shift) else 0.0
            values[filled + entry] = graph.weight[f] * graph.values[source] + added
        seat, filled = seat + size, filled + entries


def components(graph: FactorGraph, factors: Array) -> list[tuple[Array, Array]]:
    """The factors and the sorted variables of each connected part of some factors, smallest first."""
    from scipy.sparse import coo_array, csgraph

    seats, sizes = seats_of(graph, factors), graph.first[factors + 1] - graph.first[factors]
    variables, local = np.unique(graph.variable[seats], return_inverse=True)
    leaders = local[starts(sizes)[:-1]]
    links = coo_array(
        (np.ones(len(local), bool), (leaders.repeat(sizes), local)), shape=(len(variables),) * 2
    )
    count, part = csgraph.connected_components(links, directed=False)

    def split(items: Array, parts: Array) -> list[Array]:
        return np.split(
            items[np.argsort(parts, kind="stable")], np.bincount(parts, minlength=count).cumsum()[:-1]
        )

    return sorted(
        zip(split(factors, part[leaders]), split(variables, part), strict=True), key=lambda p: len(p[0])
    )
