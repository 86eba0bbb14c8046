"""A factor graph's integer program over the local polytope, as sparse arrays.

Equation numbers are those of the supplement to Ladický, Russell, Kohli and Torr (2010), whose program is
(4) to (11), or (31) to (35) in its compact form. `docs/algorithms.md` lists corrections to them.

There is a column for each label of each variable and each labelling of each factor, (2) and (3), in [0, 1],
(12). A variable's columns sum to 1, (7), and a factor's sum, for each label of each member, to that label's
column, (5) and (6). For the factor of a label-set cost, that implies (9).
A Potts pair has a smaller form with the same relaxation: for each label a column `d_a ≥ z_ia - z_ja`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_PROGRAM_ENTRIES, check_limit
from cliquecut._pace import Check, no_check, paced
from cliquecut.factors._build import add_presence, clique_factors
from cliquecut.factors._graph import POTTS, Builder, FactorGraph, ranges, starts
from cliquecut.problem._problem import Problem


class Presence(NamedTuple):
    """Label a is in use among `variables` exactly when the variable `presence[a]` has the label 1."""

    variables: Array
    presence: Array


class Program(NamedTuple):
    """Minimise `constant + costs · z` over `lower ≤ matrix z ≤ upper`. Labels are the first columns."""

    graph: FactorGraph
    costs: Array  # non-negative
    constant: float
    room: float  # for `costs · z` below the cutoff
    column_upper: Array
    matrix: Any
    lower: Array
    upper: Array
    factor_entries: Array  # for each further column, its index among all factors' labellings
    differences: Array  # (2, last columns): the label columns of each Potts column; -1 for none

    def labels(self, solution: Array) -> Array:
        """For each variable, the label with the largest value."""
        offset = self.graph.offset
        values = solution[: offset[-1]] + self.column_upper[: offset[-1]]
        best = np.flatnonzero(values == np.maximum.reduceat(values, offset[:-1]).repeat(np.diff(offset)))
        return np.asarray(best[np.searchsorted(best, offset[:-1])] - offset[:-1], np.int32)

    def solution(self, labels: Array) -> Array:
        graph, chosen = self.graph, np.zeros(len(self.costs))
        chosen[graph.offset[:-1] + labels] = 1
        steps = _dense_strides(graph) * labels[graph.variable]
        entries = starts(graph.entries().astype(np.int64))[:-1]
        entries += np.bincount(graph.factor_of_seats(), steps, graph.n_factors).astype(np.int64)
        own, other = self.differences
        further = np.isin(self.factor_entries, entries), chosen[own] > chosen[other] * (other >= 0)
        chosen[graph.offset[-1] :] = np.concatenate(further)
        return chosen


def tied_factors(problem: Problem, check: Check = no_check, *, full: bool) -> tuple[Builder, Presence | None]:
    """All terms; the presence variables are tied to the labels by rows of the program, not by factors."""
    builder, cost = clique_factors(problem, check), problem.label_set_cost
    if cost is None:
        return builder, None
    inside = problem.unary.inside
    counted = np.arange(problem.n_variables) if inside is None else np.flatnonzero(inside)
    return builder, Presence(counted, add_presence(builder, cost, problem.n_labels, full=full))


def program_size(graph: FactorGraph) -> float:
    potts = 3 * graph.counts()[graph.variable[graph.first[:-1]]]
    return float(
        np.where(graph.kind == POTTS, potts, graph.entries() * np.diff(graph.first)).sum() + len(graph.unary)
    )


def check_program_size(graph: FactorGraph, limit: float = MAX_PROGRAM_ENTRIES) -> None:
    """The graph's outline is enough, so this can come before any table is filled."""
    remedy = "'trws' gives a bound and 'auto' a good labelling"
    check_limit("entries of the program", program_size(graph), limit, remedy)


def _without_potts(graph: FactorGraph) -> tuple[FactorGraph, Array, Array]:
    """The other factors, and for each Potts column its two label columns and its cost."""
    potts, counts = graph.kind == POTTS, graph.counts()
    i, j = graph.variable[graph.first[:-1][potts] + np.arange(2)[:, None]]
    labels = ranges(np.zeros(len(i), np.int64), counts[i])
    other = np.where(labels < counts[j].repeat(counts[i]), graph.offset[j].repeat(counts[i]) + labels, -1)
    differences = np.stack([ranges(graph.offset[i], counts[i]), other])
    return graph.with_factors(np.flatnonzero(~potts)), differences, graph.weight[potts].repeat(counts[i])


def _dense_strides(graph: FactorGraph) -> Array:
    """Each seat's stride if its factor's table had just the labels of its variables."""
    counts, strides = graph.counts()[graph.variable], np.ones(len(graph.variable), np.int64)
    behind = graph.first[1:].repeat(np.diff(graph.first)) - 1 - np.arange(len(strides))
    for distance in range(1, behind.max(initial=0) + 1):
        seats = np.flatnonzero(behind == distance)
        strides[seats] = strides[seats + 1] * counts[seats + 1]
    return strides


def build_program(
    graph: FactorGraph, ties: Presence | None = None, cutoff: float = math.inf, check: Check = no_check
) -> Program | None:
    """Columns that no labelling of energy up to `cutoff` can use are left out. None if none is left."""
    from scipy.sparse import csc_array

    check_program_size(graph)
    graph, differences, weights = _without_potts(graph)
    check()
    counts, sizes, entries = graph.counts(), np.diff(graph.first), graph.entries().astype(np.int64)
    factor = np.arange(graph.n_factors).repeat(entries)
    entry = np.arange(len(factor)) - starts(entries)[factor]
    check()
    # One nonzero for each labelling of each factor and each of its seats.
    seat = ranges(graph.first[factor], sizes[factor])
    check()
    column = np.arange(len(factor)).repeat(sizes[factor])
    label, source, strides = np.empty(len(seat), np.int64), graph.origin[factor], _dense_strides(graph)
    for step in paced(len(seat), check):
        label[step] = entry[column[step]] // strides[seat[step]] % counts[graph.variable[seat[step]]]
        np.add.at(source, column[step], graph.stride[seat[step]] * label[step])
    check()
    # The objective, (4) or (31).
    costs = np.concatenate([graph.unary, graph.weight[factor] * graph.values[source]])
    check()
    groups = np.concatenate([counts, entries])
    lowest = np.minimum.reduceat(costs, starts(groups)[:-1])
    if lowest.max() == math.inf:
        return None
    costs -= lowest.repeat(groups)
    constant, n_labels = math.fsum([graph.constant, *lowest.tolist()]), len(graph.unary)
    check()
    usable = (costs < math.inf) & (costs <= cutoff - constant)
    for step in paced(len(seat), check):
        dead = ~usable[graph.offset[graph.variable[seat[step]]] + label[step]]
        usable[n_labels + column[step][dead]] = False
    kept, renumbered = np.flatnonzero(usable[n_labels:]), n_labels - 1 + usable[n_labels:].cumsum()
    seat_rows = graph.n + starts(counts[graph.variable])
    check()
    # Blocks of (rows, columns, sign): first (7), then the right sides of (5) and (6), then their left sides.
    blocks = [
        (np.arange(graph.n).repeat(counts), np.arange(n_labels), 1),
        (np.arange(graph.n, seat_rows[-1]), ranges(graph.offset[graph.variable], counts[graph.variable]), -1),
    ]
    for step in paced(len(seat), check):
        nonzero = usable[n_labels + column[step]]
        blocks.append(((seat_rows[seat[step]] + label[step])[nonzero], renumbered[column[step]][nonzero], 1))
    equations = n_rows = int(seat_rows[-1])
    if ties is not None:
        n_rows = _tie_presence(graph, ties, blocks, equations)
    check()
    each, known = np.arange(len(weights)), differences[1] >= 0
    blocks += [(n_rows + each, differences[0], 1), (n_rows + each[known], differences[1, known], -1)]
    blocks.append((n_rows + each, n_labels + len(kept) + each, -1))
    n_rows += len(weights)
    check()
    rows, columns = (np.concatenate([block[k] for block in blocks], dtype=np.int32) for k in (0, 1))
    check()
    signs = np.concatenate([np.full(len(block[0]), block[2], np.float64) for block in blocks])
    check()
    matrix = csc_array((signs, (rows, columns)), shape=(n_rows, n_labels + len(kept) + len(weights)))
    check()
    upper = (np.arange(n_rows) < graph.n).astype(np.float64)
    lower = np.where(np.arange(n_rows) < equations, upper, -math.inf)
    costs = np.concatenate(
        [np.where(usable[:n_labels], costs[:n_labels], 0.0), costs[n_labels:][kept], weights]
    )
    column_upper = np.concatenate([usable[:n_labels], np.ones(len(kept)), weights <= cutoff - constant])
    return Program(
        graph, costs, constant, cutoff - constant, column_upper, matrix, lower, upper, kept, differences
    )


def _tie_presence(
    graph: FactorGraph, ties: Presence, blocks: list[tuple[Array, Array, int]], row: int
) -> int:
    """Rows for `z_ia ≤ y_a`, (10) or (33), and `y_a ≤ Σ_i z_ia`, (8) or (32). Returns the number of rows.

    The presence y_a is the sum of the z_L whose set L has the label a.
    """
    counts, present = graph.counts()[ties.variables], graph.offset[ties.presence] + 1
    columns = ranges(graph.offset[ties.variables], counts)
    labels, each = columns - graph.offset[ties.variables].repeat(counts), row + np.arange(len(columns))
    row += len(columns)
    blocks += [(each, columns, 1), (each, present[labels], -1)]
    blocks += [(row + np.arange(len(present)), present, 1), (row + labels, columns, -1)]
    return row + len(present)
