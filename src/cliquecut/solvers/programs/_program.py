"""A factor graph's integer program over the local polytope, as sparse arrays.

Equation numbers are those of the supplement to Ladický, Russell, Kohli and Torr (2010), whose program is
(4) to (11), or (31) to (35) in its compact form. `docs/papers.md` lists corrections to them.

There is a column for each label of each variable and each labelling of each factor, (2) and (3), in [0, 1],
(12). A variable's columns sum to 1, (7), and a factor's sum, for each label of each member, to that label's
column, (5) and (6). For the factor of a label-set cost, that implies (9).
A Potts pair has a smaller form with the same relaxation: for each label a column `d_a ≥ z_ia - z_ja`.

Under a label-set cost each label a has a presence y_a, with z_ia ≤ y_a ≤ Σ_i z_ia. Each summand of the cost
is a table on the presences that it depends on; the full formulation has one table on all of them. Its
relaxation can be tighter than the supplement's: where (8) bounds each z_L by Σ_i z_ia, the presence bounds
their sum over all L that hold a. The integer solutions are the same.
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
    """The variables of a factor graph that tell which labels are in use."""

    variables: Array  # (n_counted,) the variables whose labels count
    presence: Array  # (n_labels,) the variable `presence[a]` has the label 1 exactly when label a is in use


class Program(NamedTuple):
    """Minimise `constant + costs · z` over `lower ≤ matrix z ≤ upper` and `0 ≤ z ≤ column_upper`.

    The columns are the variables' labels, then the factors' labellings, and last the Potts columns.
    """

    graph: FactorGraph  # without its Potts factors
    costs: Array  # (n_columns,) non-negative
    constant: float
    objective_limit: float  # the largest `costs · z` that stays within the cutoff
    column_upper: Array  # (n_columns,) 1, or 0 for a column that is ruled out
    matrix: Any  # (n_rows, n_columns) sparse, by columns
    lower: Array  # (n_rows,)
    upper: Array  # (n_rows,)
    factor_entries: Array  # (n_factor_columns,) each one's index among all factors' labellings
    differences: Array  # (2, n_potts_columns) the label columns z_ia and z_ja of each; -1 if j has no label a

    def labels(self, solution: Array) -> Array:
        """Round a solution, (n_columns,), to a labelling: each variable takes its label of largest value."""
        first = self.graph.offset[:-1]
        n_label_columns = self.graph.offset[-1]
        # Adding the upper bounds keeps a ruled-out label from winning a tie.
        values = solution[:n_label_columns] + self.column_upper[:n_label_columns]
        largest = np.maximum.reduceat(values, first).repeat(self.graph.counts())
        best = np.flatnonzero(values == largest)
        return np.asarray(best[np.searchsorted(best, first)] - first, np.int32)

    def solution(self, labels: Array) -> Array:
        """Return the solution, (n_columns,) of 0 and 1, that stands for a labelling, (graph.n,)."""
        graph = self.graph
        solution = np.zeros(len(self.costs))
        solution[graph.offset[:-1] + labels] = 1
        steps = _dense_strides(graph) * labels[graph.variable]
        entries = starts(graph.entries().astype(np.int64))[:-1]
        entries += np.bincount(graph.factor_of_seats(), steps, graph.n_factors).astype(np.int64)
        factor_columns = np.isin(self.factor_entries, entries)
        own, other = self.differences
        potts_columns = solution[own] > solution[other] * (other >= 0)
        solution[graph.offset[-1] :] = np.concatenate([factor_columns, potts_columns])
        return solution


class _Nonzeros(NamedTuple):
    """Some entries of the matrix, all with one value."""

    rows: Array  # (count,)
    columns: Array  # (count,)
    value: int


class _Labellings(NamedTuple):
    """All labellings of all factors, with one item for each member of each labelling."""

    costs: Array  # (n_labellings,) weighted
    labelling: Array  # (n_items,) the item's labelling
    seat: Array  # (n_items,) the member's seat
    label: Array  # (n_items,) the member's label in that labelling


def tied_factors(problem: Problem, check: Check = no_check, *, full: bool) -> tuple[Builder, Presence | None]:
    """Return the factors of all terms, and the presence variables of a label-set cost, if there is one.

    The presence variables are tied to the labels by rows of the program, not by factors.
    """
    builder = clique_factors(problem, check)
    cost = problem.label_set_cost
    if cost is None:
        return builder, None
    counted = problem.unary.variables_inside()
    return builder, Presence(counted, add_presence(builder, cost, problem.n_labels, full=full))


def program_size(graph: FactorGraph) -> float:
    """Estimate the number of nonzeros in the matrix of a graph's program."""
    as_potts = 3 * graph.counts()[graph.variable[graph.first[:-1]]]
    as_table = graph.entries() * np.diff(graph.first)
    return float(np.where(graph.kind == POTTS, as_potts, as_table).sum() + len(graph.unary))


def check_program_size(graph: FactorGraph, limit: float = MAX_PROGRAM_ENTRIES) -> None:
    """Raise `TooLarge` past the limit. The graph's outline is enough, so no table need be filled first."""
    advice = "'trws' gives a bound and 'auto' a good labelling"
    check_limit("entries of the program", program_size(graph), limit, advice)


def build_program(
    graph: FactorGraph, ties: Presence | None = None, cutoff: float = math.inf, check: Check = no_check
) -> Program | None:
    """Return a graph's program, or None if some variable or factor has no finite cost.

    Columns that no labelling of energy up to `cutoff` can use are left out, or fixed to 0. Every array here
    may be huge, so `check` is called after each.
    """
    check_program_size(graph)
    graph, differences, potts_costs = _without_potts(graph)
    check()
    labellings = _labellings(graph, check)
    n_label_columns = len(graph.unary)

    # The objective, (4) or (31). The least cost of each variable and factor moves into the constant.
    costs = np.concatenate([graph.unary, labellings.costs])
    check()
    group_sizes = np.concatenate([graph.counts(), graph.entries().astype(np.int64)])
    lowest = np.minimum.reduceat(costs, starts(group_sizes)[:-1])
    if lowest.max() == math.inf:
        return None
    costs -= lowest.repeat(group_sizes)
    constant = math.fsum([graph.constant, *lowest.tolist()])
    objective_limit = cutoff - constant
    check()

    # A labelling of a factor gets a column only if it and all its labels are within the limit.
    is_usable = (costs < math.inf) & (costs <= objective_limit)
    is_usable_label = is_usable[:n_label_columns]
    is_usable_labelling = is_usable[n_label_columns:]
    for step in paced(len(labellings.seat), check):
        label_columns = graph.offset[graph.variable[labellings.seat[step]]] + labellings.label[step]
        is_usable_labelling[labellings.labelling[step][~is_usable_label[label_columns]]] = False
    kept = np.flatnonzero(is_usable_labelling)
    first_potts_column = n_label_columns + len(kept)

    # The equations come first, and then the inequalities.
    nonzeros, n_equations = _local_polytope_rows(graph, labellings, is_usable_labelling, check)
    n_rows = n_equations
    if ties is not None:
        n_rows = _add_presence_rows(nonzeros, n_rows, graph, ties)
    check()
    n_rows = _add_potts_rows(nonzeros, n_rows, differences, first_potts_column)
    matrix = _sparse_matrix(nonzeros, (n_rows, first_potts_column + len(potts_costs)), check)
    upper = (np.arange(n_rows) < graph.n).astype(np.float64)  # only (7) has a right side other than 0

    label_costs = np.where(is_usable_label, costs[:n_label_columns], 0.0)
    return Program(
        graph=graph,
        costs=np.concatenate([label_costs, costs[n_label_columns:][kept], potts_costs]),
        constant=constant,
        objective_limit=objective_limit,
        column_upper=np.concatenate([is_usable_label, np.ones(len(kept)), potts_costs <= objective_limit]),
        matrix=matrix,
        lower=np.where(np.arange(n_rows) < n_equations, upper, -math.inf),
        upper=upper,
        factor_entries=kept,
        differences=differences,
    )


def _without_potts(graph: FactorGraph) -> tuple[FactorGraph, Array, Array]:
    """Return the graph of the other factors, `Program.differences`, and the cost of each Potts column."""
    is_potts = graph.kind == POTTS
    counts = graph.counts()
    first_seats = graph.first[:-1][is_potts]
    i = graph.variable[first_seats]
    j = graph.variable[first_seats + 1]
    # A pair has a column for each label of i.
    labels = ranges(np.zeros(len(i), np.int64), counts[i])
    j_has_label = labels < counts[j].repeat(counts[i])
    i_columns = ranges(graph.offset[i], counts[i])
    j_columns = np.where(j_has_label, graph.offset[j].repeat(counts[i]) + labels, -1)
    costs = graph.weight[is_potts].repeat(counts[i])
    return graph.with_factors(np.flatnonzero(~is_potts)), np.stack([i_columns, j_columns]), costs


def _dense_strides(graph: FactorGraph) -> Array:
    """Return each seat's stride, (n_seats,), in a table that has just the labels of its variables."""
    counts = graph.counts()[graph.variable]
    strides = np.ones(len(graph.variable), np.int64)
    last_seats = graph.first[1:].repeat(np.diff(graph.first)) - 1
    seats_after = last_seats - np.arange(len(strides))
    for distance in range(1, seats_after.max(initial=0) + 1):
        seats = np.flatnonzero(seats_after == distance)
        strides[seats] = strides[seats + 1] * counts[seats + 1]
    return strides


def _labellings(graph: FactorGraph, check: Check) -> _Labellings:
    """List the labellings of each factor in turn, in row-major order."""
    counts = graph.counts()
    sizes = np.diff(graph.first)
    entries = graph.entries().astype(np.int64)
    factor = np.arange(graph.n_factors).repeat(entries)
    index_in_factor = np.arange(len(factor)) - starts(entries)[factor]
    check()
    seat = ranges(graph.first[factor], sizes[factor])
    check()
    labelling = np.arange(len(factor)).repeat(sizes[factor])
    label = np.empty(len(seat), np.int64)
    index_in_values = graph.origin[factor]
    strides = _dense_strides(graph)
    for step in paced(len(seat), check):
        seats = seat[step]
        label[step] = index_in_factor[labelling[step]] // strides[seats] % counts[graph.variable[seats]]
        np.add.at(index_in_values, labelling[step], graph.stride[seats] * label[step])
    check()
    return _Labellings(graph.weight[factor] * graph.values[index_in_values], labelling, seat, label)


def _local_polytope_rows(
    graph: FactorGraph, labellings: _Labellings, is_usable: Array, check: Check
) -> tuple[list[_Nonzeros], int]:
    """Return the equations (5) to (7), and their number. `is_usable` is a mask of the labellings.

    There is one row for each variable, and then one for each label of each seat.
    """
    counts = graph.counts()
    n_label_columns = len(graph.unary)
    column_of_labelling = n_label_columns - 1 + is_usable.cumsum()
    first_row_of_seat = graph.n + starts(counts[graph.variable])
    n_rows = int(first_row_of_seat[-1])
    check()
    seats_label_columns = ranges(graph.offset[graph.variable], counts[graph.variable])
    nonzeros = [
        _Nonzeros(np.arange(graph.n).repeat(counts), np.arange(n_label_columns), 1),  # (7)
        _Nonzeros(np.arange(graph.n, n_rows), seats_label_columns, -1),  # the right sides of (5) and (6)
    ]
    for step in paced(len(labellings.seat), check):  # their left sides
        rows = first_row_of_seat[labellings.seat[step]] + labellings.label[step]
        columns = column_of_labelling[labellings.labelling[step]]
        has_column = is_usable[labellings.labelling[step]]
        nonzeros.append(_Nonzeros(rows[has_column], columns[has_column], 1))
    return nonzeros, n_rows


def _add_presence_rows(nonzeros: list[_Nonzeros], n_rows: int, graph: FactorGraph, ties: Presence) -> int:
    """Append the rows that tie presence to labels, and return the new number of rows.

    The presence y_a is the sum of the z_L whose set L has the label a.
    """
    counts = graph.counts()[ties.variables]
    z_columns = ranges(graph.offset[ties.variables], counts)
    labels = z_columns - graph.offset[ties.variables].repeat(counts)
    y_columns = graph.offset[ties.presence] + 1

    # z_ia ≤ y_a, (10) or (33).
    rows = n_rows + np.arange(len(z_columns))
    nonzeros.append(_Nonzeros(rows, z_columns, 1))
    nonzeros.append(_Nonzeros(rows, y_columns[labels], -1))
    n_rows += len(rows)

    # y_a ≤ Σ_i z_ia, (8) or (32).
    rows = n_rows + np.arange(len(y_columns))
    nonzeros.append(_Nonzeros(rows, y_columns, 1))
    nonzeros.append(_Nonzeros(rows[labels], z_columns, -1))
    return n_rows + len(rows)


def _add_potts_rows(nonzeros: list[_Nonzeros], n_rows: int, differences: Array, first_column: int) -> int:
    """Append the row `z_ia - z_ja - d_a ≤ 0` of each Potts column, and return the new number of rows."""
    i_columns, j_columns = differences
    rows = n_rows + np.arange(len(i_columns))
    j_has_label = j_columns >= 0
    nonzeros.append(_Nonzeros(rows, i_columns, 1))
    nonzeros.append(_Nonzeros(rows[j_has_label], j_columns[j_has_label], -1))
    nonzeros.append(_Nonzeros(rows, first_column + np.arange(len(rows)), -1))
    return n_rows + len(rows)


def _sparse_matrix(nonzeros: list[_Nonzeros], shape: tuple[int, int], check: Check) -> Any:
    from scipy.sparse import csc_array

    check()
    rows = np.concatenate([part.rows for part in nonzeros], dtype=np.int32)
    columns = np.concatenate([part.columns for part in nonzeros], dtype=np.int32)
    check()
    values = np.concatenate([np.full(len(part.rows), part.value, np.float64) for part in nonzeros])
    check()
    matrix = csc_array((values, (rows, columns)), shape=shape)
    check()
    return matrix
