"""What kind of pair costs a problem has.

A property named `seems_...` is judged from a sample. It may choose a method to try, but never ends the
search. One named `is_...` has been checked on every pair, and is false if they are too many to check.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check, no_check
from cliquecut.model._cliques import Cliques
from cliquecut.model._rows import DenseRows
from cliquecut.model.potentials._smoothness import Potts
from cliquecut.problem._convexity import noise, table_dents, unary_dent
from cliquecut.problem._layering import layering_of
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import USER_FUNCTION_ERRORS, pair_tables, tabulate
from cliquecut.problem._terms import CliqueTerm

MOST_LABELS = 1024  # of a table that is looked at; one takes about as long as a move
_ENTRIES, _CLIQUES = 2**16, 32  # sampled for each part, which takes a millisecond or two
# A check of all pairs takes a few seconds at most, beyond reading the tables that the user stored.
_MOST_COMPUTED_COSTS = 2**28
_MOST_TRIANGLES = 2**33
_BATCH = 2**17  # table entries between checks of the clock
_NOISE = 1e-6  # of a table's largest cost, so that float32 costs are recognised
_GREY_LEVELS = 100  # labels past which one round of expansions takes longer than all gradient steps


class _Distance:
    """Pairs that cost `weight · min(|a - b| ** power, cap)`, which tells all without a table."""

    def __init__(self, power: int, cap: float, weights: Array, n_labels: int) -> None:
        attracts, is_capped = bool(weights.min() >= 0), cap < (n_labels - 1) ** power
        self.is_metric = self.seems_metric = attracts and (power == 1 or cap <= 2)
        self.seems_ordered = self.seems_convex = attracts and not is_capped
        self.seems_linear = self.seems_convex and power == 1
        self.is_potts = cap <= 1

    def dent(self, must_know: bool) -> float | None:
        return 0.0 if self.seems_convex else math.inf


class _PairTables:
    """Pairs that are known by their tables. The sample has some spread evenly, and the extreme weights."""

    def __init__(self, term: CliqueTerm, part: Cliques, problem: Problem, check: Check) -> None:
        self._term, self._part, self._problem, self._check = term, part, problem, check
        ids, n_labels = part.ids(), problem.n_labels
        weights = part.weights_of(ids)
        count = min(_CLIQUES, _ENTRIES // n_labels**2) if len(part.rows) else 0
        chosen = [*np.linspace(0, len(ids) - 1, count).astype(int), weights.argmin(), weights.argmax()]
        self._sample = tabulate(part, ids[np.unique(chosen)], (n_labels, n_labels))
        self._n_tables = len(ids) if len(part.rows) else 1
        self._can_check = term.lookup is not None or self._n_tables * n_labels**2 <= _MOST_COMPUTED_COSTS

    def _all_tables(self) -> Iterator[tuple[Array, Array]]:
        """Yield batches of tables (n, labels, labels), and the positive total weight (n,) of each."""
        part, n_labels = self._part, self._problem.n_labels
        if not len(part.rows):
            for _, table, weights in pair_tables(part, n_labels, self._check):
                yield table, weights.sum(keepdims=True)
            return
        ids, size = part.ids(), n_labels**2
        step = max(1, _BATCH // size)
        lookup = self._term.lookup
        is_stored = lookup is not None and len(part.arguments) == 2 and (lookup[2] == n_labels).all()
        labels = np.indices((n_labels, n_labels), np.int32).reshape(2, size)
        for start in range(0, len(ids), step):
            self._check()
            some = ids[start : start + step]
            if lookup is not None and is_stored:
                stored = np.lib.stride_tricks.sliding_window_view(lookup[0], size)
                costs = stored[lookup[1][part.rows[some]]] * part.weights_of(some)[:, None]
            else:
                costs = part.costs(some.repeat(size), np.tile(labels, len(some)))
            yield costs.reshape(-1, n_labels, n_labels), np.ones(len(some))

    def _holds_for_all(self, holds: Callable[[Array], bool]) -> bool:
        try:
            return self._can_check and all(holds(tables) for tables, _ in self._all_tables())
        except USER_FUNCTION_ERRORS:
            return False

    @cached_property
    def seems_metric(self) -> bool:
        return _are_metric(self._sample)

    @cached_property
    def is_metric(self) -> bool:
        if self._n_tables * self._problem.n_labels**3 > _MOST_TRIANGLES:
            return False
        return self.seems_metric and (not len(self._part.rows) or self._holds_for_all(_are_metric))

    @cached_property
    def is_potts(self) -> bool:
        return _are_potts(self._sample) and self._holds_for_all(_are_potts)

    @cached_property
    def seems_convex(self) -> bool:
        return bool(np.isfinite(table_dents(self._sample)).all())

    @cached_property
    def seems_linear(self) -> bool:
        if not self.seems_convex or not np.isfinite(self._sample).all():
            return False
        sides = np.stack([self._sample[:, 0], self._sample[:, :, 0]], axis=1)
        largest = np.abs(sides).max(axis=(1, 2), keepdims=True)
        return bool((np.abs(np.diff(sides, 2)) <= _NOISE * largest).all())

    @cached_property
    def seems_ordered(self) -> bool:
        return layering_of(self._sample, self._problem.scale.typical) is not None

    def dent(self, must_know: bool) -> float | None:
        if not self._can_check and not must_know:
            return None
        total = 0.0
        try:
            for tables, weights in self._all_tables():
                total += float((table_dents(tables) * weights).sum())
                if total == math.inf:
                    break
        except USER_FUNCTION_ERRORS:
            return math.inf
        return total


def _are_potts(tables: Array) -> bool:
    form = np.where(np.eye(tables.shape[1], dtype=bool), tables[:, :1, :1], tables[:, :1, 1:2])
    return bool((tables == form).all() and np.isfinite(tables).all())


def _are_metric(tables: Array) -> bool:
    """Return True if the tables are metric as far as expansion cares: finite, with submodular moves."""
    return bool(np.isfinite(tables).all() and _have_no_short_cut(tables, tables.min(axis=(1, 2))))


@kernel
def _have_no_short_cut(tables: Array, lowest: Array) -> bool:
    """Return True if `f(a, b) ≤ f(a, α) + f(α, b) - f(α, α)` in all tables, whose least costs are given."""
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


class Structure:
    """Each property holds if it does for all pairs. Cliques of one member are unary costs."""

    def __init__(self, problem: Problem, check: Check = no_check) -> None:
        self._problem, self._check = problem, check
        parts = [(term, part) for term in problem.terms if term.groups is None for part in term.parts]
        self._parts = parts
        self._larger = [(term, part) for term, part in parts if part.size > 2]
        self._has_singles = any(part.size == 1 for _, part in parts)

    @cached_property
    def _pairs(self) -> list[_Distance | _PairTables | None]:
        return [self._described(term, part) for term, part in self._parts if part.size == 2]

    def _described(self, term: CliqueTerm, part: Cliques) -> _Distance | _PairTables | None:
        distance = self._problem.pair_cost(term, part)
        if distance is not None:
            return _Distance(distance.power, distance.cap, part.weights, self._problem.n_labels)
        if self._problem.n_labels > MOST_LABELS:
            return None
        try:
            return _PairTables(term, part, self._problem, self._check)
        except USER_FUNCTION_ERRORS:
            return None

    def _all_pairs(self, holds: Callable[[_Distance | _PairTables], bool]) -> bool:
        return all(pairs is not None and holds(pairs) for pairs in self._pairs)

    @cached_property
    def _is_plain(self) -> bool:
        """The methods for pairs take nothing but them and dense unaries."""
        problem = self._problem
        has_more = self._larger or problem.groups() or problem.label_set_cost is not None
        return not has_more and isinstance(problem.unary.rows, DenseRows)

    @cached_property
    def is_metric(self) -> bool:
        """Every expansion is exact, which guarantees its result. Cliques that reward agreement count too."""
        agree = all(term.distance is not None and part.weights.min() >= 0 for term, part in self._larger)
        agree = agree and all(groups.weights.min() >= 0 for groups in self._problem.groups())
        return agree and self._all_pairs(lambda pairs: pairs.is_metric)

    @cached_property
    def is_signed_potts(self) -> bool:
        """Pairs care only whether their labels agree, and some want them not to."""
        return self._is_plain and self._all_pairs(lambda pairs: pairs.is_potts) and not self.is_metric

    @cached_property
    def seems_metric(self) -> bool:
        return self._all_pairs(lambda pairs: pairs.seems_metric)

    @cached_property
    def seems_convex(self) -> bool:
        """Pairs cost a convex function of a - b. `pair_convexity_error` is the check."""
        return self._is_plain and not self._has_singles and self._all_pairs(lambda pairs: pairs.seems_convex)

    @cached_property
    def seems_linear(self) -> bool:
        return self._all_pairs(lambda pairs: pairs.seems_linear)

    @cached_property
    def seems_ordered(self) -> bool:
        """Pairs are submodular in the order of the labels. Building the layered network is the check."""
        return self._is_plain and self._all_pairs(lambda pairs: pairs.seems_ordered)

    def pair_convexity_error(self, *, must_know: bool) -> float | None:
        """Sum the pairs' distances from convex costs: inf if one is not convex, None if too many to check."""
        total = 0.0
        for pairs in self._pairs:
            dent = math.inf if pairs is None else pairs.dent(must_know)
            if dent is None or dent == math.inf:
                return dent
            total += dent
        return total

    @cached_property
    def unary_convexity_error(self) -> float:
        """The sum of the unaries' distances from convex ones; inf if one is not convex."""
        unary = self._problem.unary
        return (
            unary_dent(unary.rows, unary.inside, self._check)
            if isinstance(unary.rows, DenseRows)
            else math.inf
        )

    @cached_property
    def _priors(self) -> list[Cliques]:
        """The larger cliques whose costs may follow the order of the labels."""
        return [
            part
            for term, part in self._larger
            if term.lookup is None and not isinstance(term.potential, Potts)
        ]

    @property
    def seems_grey_levels(self) -> bool:
        """Many labels under a higher-order prior: expansions would be many, and each of little use."""
        return self._problem.unary.width > _GREY_LEVELS and bool(self._priors)

    @cached_property
    def is_sloped(self) -> bool:
        """The gradient points somewhere: unaries are convex, and priors tell a short step from a long one."""
        try:
            graded = all(_is_graded(part, self._problem.n_labels) for part in self._priors)
        except USER_FUNCTION_ERRORS:
            return False
        return graded and self.unary_convexity_error < math.inf


def _is_graded(part: Cliques, n_labels: int) -> bool:
    """Return True if every clique's cost changes less when a member strays by one label than by many."""
    ids = part.ids()
    if not len(part.rows):  # one function serves all
        ids = ids[:1]
    labels = np.full((part.size, len(ids)), n_labels // 2, np.int32)
    even = part.costs(ids, labels)
    changes = []
    for step in (1, n_labels // 3):
        labels[0] = n_labels // 2 + step
        with np.errstate(invalid="ignore"):
            changes.append(np.abs(part.costs(ids, labels) - even))
    near, far = changes
    return bool(((near <= far / 2) & np.isfinite(near)).all() and far.any())
