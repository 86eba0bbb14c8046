"""What kind of costs the pairs of one part have: metric, Potts, convex, or submodular in the labels' order.

`DistancePairs` and `TablePairs` answer the same questions, which `Structure` explains and combines.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check
from cliquecut.model._cliques import Cliques
from cliquecut.problem._convexity import noise, table_convexity_errors
from cliquecut.problem._layering import layering_of
from cliquecut.problem._pair_costs import PairCost
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import USER_FUNCTION_ERRORS, pair_tables, tabulate
from cliquecut.problem._terms import CliqueTerm

# A part's sample has at most this many pairs, and this many table entries. It takes a millisecond or two.
_SAMPLED_PAIRS = 32
_SAMPLED_ENTRIES = 2**16
# All pairs are checked only within these numbers of costs to compute and of triangle inequalities to test.
# Each is a few seconds of work. Reading tables that the user stored does not count.
_MOST_COMPUTED_COSTS = 2**28
_MOST_TRIANGLES = 2**33
# The table entries between checks of the clock. It is a round choice.
_BATCH = 2**17
# A second difference within this share of a table's largest cost counts as 0, so that linear costs are
# recognised in float32, whose rounding error is 6e-8.
_LINEAR_NOISE = 1e-6


class DistancePairs:
    """Pairs that cost `weight · min(|a - b| ** power, cap)`. The formula answers every question."""

    def __init__(self, distance: PairCost, weights: Array, n_labels: int) -> None:
        attracts = bool(weights.min() >= 0)
        is_truncated = distance.cap < (n_labels - 1) ** distance.power
        self.is_potts = distance.cap <= 1
        # A squared distance obeys the triangle inequality only if two steps cost at most twice one.
        self.is_metric = attracts and (distance.power == 1 or distance.cap <= 2)
        self.seems_metric = self.is_metric
        self.seems_convex = attracts and not is_truncated
        self.seems_ordered = self.seems_convex
        self.seems_linear = self.seems_convex and distance.power == 1

    def convexity_error(self, must_know: bool) -> float | None:
        return 0.0 if self.seems_convex else math.inf


class TablePairs:
    """Pairs that are known only by their tables.

    The sample has some pairs that are spread evenly, and those with the least and the greatest weight.
    """

    def __init__(self, term: CliqueTerm, part: Cliques, problem: Problem, check: Check) -> None:
        self._term = term
        self._part = part
        self._problem = problem
        self._check = check
        n_labels = problem.n_labels
        ids = part.ids()
        weights = part.weights_of(ids)
        self._shares_table = not len(part.rows)
        n_spread = 0 if self._shares_table else min(_SAMPLED_PAIRS, _SAMPLED_ENTRIES // n_labels**2)
        chosen = [*np.linspace(0, len(ids) - 1, n_spread).astype(int), weights.argmin(), weights.argmax()]
        self._sample = tabulate(part, ids[np.unique(chosen)], (n_labels, n_labels))
        self._n_tables = 1 if self._shares_table else len(ids)
        self._can_check = term.lookup is not None or self._n_tables * n_labels**2 <= _MOST_COMPUTED_COSTS

    @cached_property
    def seems_metric(self) -> bool:
        return _are_metric(self._sample)

    @cached_property
    def is_metric(self) -> bool:
        if self._n_tables * self._problem.n_labels**3 > _MOST_TRIANGLES:
            return False
        return self.seems_metric and (self._shares_table or self._holds_for_all(_are_metric))

    @cached_property
    def is_potts(self) -> bool:
        return _are_potts(self._sample) and self._holds_for_all(_are_potts)

    @cached_property
    def seems_convex(self) -> bool:
        return bool(np.isfinite(table_convexity_errors(self._sample)).all())

    @cached_property
    def seems_linear(self) -> bool:
        if not self.seems_convex or not np.isfinite(self._sample).all():
            return False
        first_row_and_column = np.stack([self._sample[:, 0], self._sample[:, :, 0]], axis=1)
        largest = np.abs(first_row_and_column).max(axis=(1, 2), keepdims=True)
        return bool((np.abs(np.diff(first_row_and_column, 2)) <= _LINEAR_NOISE * largest).all())

    @cached_property
    def seems_ordered(self) -> bool:
        return layering_of(self._sample, self._problem.scale.typical) is not None

    def convexity_error(self, must_know: bool) -> float | None:
        """Sum the convexity errors of all pairs. Unless `must_know`, return None if they are too many."""
        if not self._can_check and not must_know:
            return None
        total = 0.0
        try:
            for tables, weights in self._all_tables():
                total += float((table_convexity_errors(tables) * weights).sum())
                if total == math.inf:
                    break
        except USER_FUNCTION_ERRORS:
            return math.inf
        return total

    def _holds_for_all(self, holds: Callable[[Array], bool]) -> bool:
        """Return True if all tables can be checked, and every batch of them passes."""
        try:
            return self._can_check and all(holds(tables) for tables, _ in self._all_tables())
        except USER_FUNCTION_ERRORS:
            return False

    def _all_tables(self) -> Iterator[tuple[Array, Array]]:
        """Yield batches of tables (n, n_labels, n_labels), and the positive total weight (n,) of each."""
        part = self._part
        n_labels = self._problem.n_labels
        if self._shares_table:
            for _, table, weights in pair_tables(part, n_labels, self._check):
                yield table, weights.sum(keepdims=True)
            return
        ids = part.ids()
        size = n_labels**2
        step = max(1, _BATCH // size)
        lookup = self._term.lookup
        is_stored = lookup is not None and len(part.arguments) == 2 and (lookup.shapes == n_labels).all()
        labels = np.indices((n_labels, n_labels), np.int32).reshape(2, size)
        for start in range(0, len(ids), step):
            self._check()
            batch = ids[start : start + step]
            if lookup is not None and is_stored:  # copying whole tables is quicker than pricing each entry
                windows = np.lib.stride_tricks.sliding_window_view(lookup.entries, size)
                costs = windows[lookup.origins[part.rows[batch]]] * part.weights_of(batch)[:, None]
            else:
                costs = part.costs(batch.repeat(size), np.tile(labels, len(batch)))
            yield costs.reshape(-1, n_labels, n_labels), np.ones(len(batch))


def _are_potts(tables: Array) -> bool:
    """Return True if each table has one finite cost on its diagonal, and one off it."""
    potts = np.where(np.eye(tables.shape[1], dtype=bool), tables[:, :1, :1], tables[:, :1, 1:2])
    return bool((tables == potts).all() and np.isfinite(tables).all())


def _are_metric(tables: Array) -> bool:
    """Return True if the tables are metric as far as expansion cares: finite, with submodular moves."""
    return bool(np.isfinite(tables).all() and _obey_triangle_inequality(tables, tables.min(axis=(1, 2))))


@kernel
def _obey_triangle_inequality(tables: Array, lowest: Array) -> bool:
    """Return True if `f(a, b) ≤ f(a, α) + f(α, b) - f(α, α)` in all tables, but for rounding.

    Args:
        tables: (n, n_labels, n_labels).
        lowest: (n,), the least cost of each table.
    """
    for t in range(len(tables)):
        table = tables[t]
        least = lowest[t]
        for alpha in range(len(table)):
            onward = table[alpha]
            is_broken = False
            for a in range(len(table)):
                direct = table[a]
                first_leg = direct[alpha] - onward[alpha]
                for b in range(len(table)):
                    size = abs(direct[b]) + abs(least)
                    is_broken |= direct[b] > first_leg + onward[b] + noise(size, direct[b] - least)
            if is_broken:
                return False
    return True
