"""What kind of pair costs a problem has, judged from a sample of the costs themselves.

That is enough to choose a method. A method that gives a proof looks at all cliques itself.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._rows import DenseRows
from cliquecut.problem._convexity import table_dents
from cliquecut.problem._layering import layering_of
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import tabulate
from cliquecut.problem._terms import CliqueTerm

MOST_LABELS = 1024  # of a table that is looked at; one takes about as long as a move
_ENTRIES, _CLIQUES = 2**16, 32  # sampled for each part, which takes a millisecond or two
_NOISE = 1e-6  # of a table's largest cost, so that float32 costs are recognised


class _Distance:
    """Pairs that cost `weight · min(|a - b| ** power, cap)`, which tells all without a table."""

    def __init__(self, power: int, cap: float, weights: Array, n_labels: int) -> None:
        attracts, is_capped = bool(weights.min() >= 0), cap < (n_labels - 1) ** power
        self.is_metric = attracts and (power == 1 or cap <= 2)
        self.is_ordered = self.is_convex = attracts and not is_capped
        self.is_linear = self.is_convex and power == 1
        self.is_potts = cap <= 1


class _Sample:
    """The weighted tables of a few pairs: some spread evenly, and those of the extreme weights."""

    def __init__(self, part: Cliques, problem: Problem) -> None:
        ids, n_labels, self._problem = part.ids(), problem.n_labels, problem
        weights = part.weights_of(ids)
        count = min(_CLIQUES, _ENTRIES // n_labels**2) if len(part.rows) else 0
        chosen = [*np.linspace(0, len(ids) - 1, count).astype(int), weights.argmin(), weights.argmax()]
        self._tables = tabulate(part, ids[np.unique(chosen)], (n_labels, n_labels))
        largest = np.abs(self._tables).max(axis=(1, 2), where=np.isfinite(self._tables), initial=0)
        self._noise = _NOISE * largest[:, None, None]

    @cached_property
    def is_metric(self) -> bool:
        """As far as expansion cares: finite, and each label's move is submodular."""
        tables, labels = self._tables, np.linspace(0, self._tables.shape[1] - 1, 8).astype(int)
        if not np.isfinite(tables).all():
            return False
        for alpha in set(labels.tolist()):
            detour = tables[:, :, alpha, None] + tables[:, None, alpha] - tables[:, alpha, alpha, None, None]
            if (tables > detour + _NOISE * np.abs(detour)).any():
                return False
        return True

    @cached_property
    def is_convex(self) -> bool:
        return bool(np.isfinite(table_dents(self._tables)).all())

    @cached_property
    def is_linear(self) -> bool:
        if not self.is_convex or not np.isfinite(self._tables).all():
            return False
        sides = np.stack([self._tables[:, 0], self._tables[:, :, 0]], axis=1)
        return bool((np.abs(np.diff(sides, 2)) <= self._noise).all())

    @cached_property
    def is_ordered(self) -> bool:
        return layering_of(self._tables, self._problem.scale.typical) is not None

    @cached_property
    def is_potts(self) -> bool:
        tables = self._tables
        form = np.where(np.eye(tables.shape[1], dtype=bool), tables[:, :1, :1], tables[:, :1, 1:2])
        return bool((tables == form).all() and np.isfinite(tables).all())


class Structure:
    """Each property holds if it does for all pairs. Cliques of one member are unary costs."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        parts = [(term, part) for term in problem.terms if term.groups is None for part in term.parts]
        self._parts = parts
        self._larger = [(term, part) for term, part in parts if part.size > 2]
        self._has_singles = any(part.size == 1 for _, part in parts)

    @cached_property
    def _pairs(self) -> list[_Distance | _Sample | None]:
        return [_described(term, part, self._problem) for term, part in self._parts if part.size == 2]

    def _all_pairs(self, holds: Callable[[_Distance | _Sample], bool]) -> bool:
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
    def is_convex(self) -> bool:
        """Pairs cost a convex function of a - b."""
        return self._all_pairs(lambda pairs: pairs.is_convex) and self._is_plain and not self._has_singles

    @cached_property
    def is_linear(self) -> bool:
        return self.is_convex and self._all_pairs(lambda pairs: pairs.is_linear)

    @cached_property
    def is_ordered(self) -> bool:
        """Pairs are submodular in the order of the labels."""
        return self._all_pairs(lambda pairs: pairs.is_ordered) and self._is_plain

    @cached_property
    def is_signed_potts(self) -> bool:
        """Pairs care only whether their labels agree, and some want them not to."""
        return not self.is_metric and self._all_pairs(lambda pairs: pairs.is_potts) and self._is_plain


def _described(term: CliqueTerm, part: Cliques, problem: Problem) -> _Distance | _Sample | None:
    if term.distance is not None:
        return _Distance(*term.distance, part.weights, problem.n_labels)
    if problem.n_labels > MOST_LABELS:
        return None
    try:
        return _Sample(part, problem)
    except (ArithmeticError, LookupError, ValueError):  # a user's function need not cope with every label
        return None
