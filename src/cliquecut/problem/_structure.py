"""What kind of costs a problem has, which decides the methods that suit it.

A property named `seems_...` is judged from a sample. It may choose a method to try, but never ends the
search. One named `is_...` has been checked on every pair, and is false if they are too many to check.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from cliquecut._pace import Check, no_check
from cliquecut.model._cliques import Cliques
from cliquecut.model._rows import DenseRows
from cliquecut.model.potentials._smoothness import Potts
from cliquecut.problem._convexity import unary_convexity_error
from cliquecut.problem._pair_structure import DistancePairs, TablePairs
from cliquecut.problem._problem import Problem
from cliquecut.problem._submodularity import is_submodular_on_two_labels
from cliquecut.problem._tables import USER_FUNCTION_ERRORS
from cliquecut.problem._terms import CliqueTerm

# Tables with more labels than this are not examined. At this size one takes about as long as a move.
MOST_LABELS = 1024
# The table entries of a sample of cliques on two labels. Larger cliques than fit in it are not examined.
_SAMPLED_ENTRIES = 2**14

_Pairs = DistancePairs | TablePairs


class Structure:
    """The properties of a problem's costs, each worked out when it is first read.

    A property of pairs holds if it does for all of them. Cliques of one member count as unary costs.
    """

    def __init__(self, problem: Problem, check: Check = no_check) -> None:
        self._problem = problem
        self._check = check
        self._parts = [(term, part) for term in problem.terms if term.groups is None for part in term.parts]
        self._higher_order = [(term, part) for term, part in self._parts if part.size > 2]
        self._has_singles = any(part.size == 1 for _, part in self._parts)

    @cached_property
    def is_metric(self) -> bool:
        """Every expansion is exact, which guarantees its result. Cliques that reward agreement count too."""
        for term, part in self._higher_order:
            if term.distance is None or part.weights.min() < 0:
                return False
        if any(groups.weights.min() < 0 for groups in self._problem.groups()):
            return False
        return self._all_pairs(lambda pairs: pairs.is_metric)

    @cached_property
    def is_signed_potts(self) -> bool:
        """Pairs care only whether their labels agree, and some want them not to."""
        return self._is_pairwise and self._all_pairs(lambda pairs: pairs.is_potts) and not self.is_metric

    @cached_property
    def seems_metric(self) -> bool:
        """The sampled pairs obey the triangle inequality."""
        return self._all_pairs(lambda pairs: pairs.seems_metric)

    @cached_property
    def seems_convex(self) -> bool:
        """Pairs cost a convex function of a - b. `pair_convexity_error` is the check."""
        if not self._is_pairwise or self._has_singles:
            return False
        return self._all_pairs(lambda pairs: pairs.seems_convex)

    @cached_property
    def seems_linear(self) -> bool:
        """Pairs cost a convex function of a - b that is linear on either side of 0, such as |a - b|."""
        return self._all_pairs(lambda pairs: pairs.seems_linear)

    @cached_property
    def seems_ordered(self) -> bool:
        """Pairs are submodular in the order of the labels. Building the layered network is the check."""
        return self._is_pairwise and self._all_pairs(lambda pairs: pairs.seems_ordered)

    @cached_property
    def seems_beyond_a_cut(self) -> bool:
        """On two labels, some sampled clique of three or more is not submodular, or forbids labels."""
        for _, part in self._higher_order:
            ids = part.ids()
            n_sampled = min(len(ids), _SAMPLED_ENTRIES >> part.size)
            sample = ids[np.linspace(0, len(ids) - 1, n_sampled).astype(int)]
            try:
                if n_sampled and not is_submodular_on_two_labels(part.subset(sample)):
                    return True
            except USER_FUNCTION_ERRORS:
                return False
        return False

    @cached_property
    def seems_grey_levels(self) -> bool:
        """There are higher-order priors, and each tells a short step between labels from a long one."""
        try:
            return bool(self._priors) and all(
                _is_graded(part, self._problem.n_labels) for part in self._priors
            )
        except USER_FUNCTION_ERRORS:
            return False

    @property
    def is_sloped(self) -> bool:
        """The gradient is a good guide: labels seem to be grey levels, and unaries are convex."""
        return self.seems_grey_levels and self.unary_convexity_error < math.inf

    def pair_convexity_error(self, *, must_know: bool) -> float | None:
        """Sum the pairs' distances from convex costs.

        Returns:
            The sum; inf if some pair is not convex; None if they are too many to check and not `must_know`.
        """
        total = 0.0
        for pairs in self._pairs:
            error = math.inf if pairs is None else pairs.convexity_error(must_know)
            if error is None or error == math.inf:
                return error
            total += error
        return total

    @cached_property
    def unary_convexity_error(self) -> float:
        """The sum of the unaries' distances from convex ones; inf if one is not convex."""
        unary = self._problem.unary
        if not isinstance(unary.rows, DenseRows):
            return math.inf
        return unary_convexity_error(unary.rows, unary.inside, self._check)

    @cached_property
    def _is_pairwise(self) -> bool:
        """The problem has nothing but dense unaries and pairs, which the methods for pairs require."""
        problem = self._problem
        if self._higher_order or problem.groups() or problem.label_set_cost is not None:
            return False
        return isinstance(problem.unary.rows, DenseRows)

    @cached_property
    def _priors(self) -> list[Cliques]:
        """The higher-order cliques whose costs may follow the order of the labels."""
        return [
            part
            for term, part in self._higher_order
            if term.lookup is None and not isinstance(term.potential, Potts)
        ]

    @cached_property
    def _pairs(self) -> list[_Pairs | None]:
        """A description of each part that is pairs, or None where the costs cannot be examined."""
        return [self._describe(term, part) for term, part in self._parts if part.size == 2]

    def _describe(self, term: CliqueTerm, part: Cliques) -> _Pairs | None:
        distance = self._problem.pair_cost(term, part)
        if distance is not None:
            return DistancePairs(distance, part.weights, self._problem.n_labels)
        if self._problem.n_labels > MOST_LABELS:
            return None
        try:
            return TablePairs(term, part, self._problem, self._check)
        except USER_FUNCTION_ERRORS:
            return None

    def _all_pairs(self, holds: Callable[[_Pairs], bool]) -> bool:
        return all(pairs is not None and holds(pairs) for pairs in self._pairs)


def _is_graded(part: Cliques, n_labels: int) -> bool:
    """Return True if every clique's cost changes less when a member strays by one label than by many."""
    ids = part.ids()
    if not len(part.rows):  # one function serves all
        ids = ids[:1]
    middle = n_labels // 2
    labels = np.full((part.size, len(ids)), middle, np.int32)
    uniform_costs = part.costs(ids, labels)
    changes = []
    for step in (1, n_labels // 3):
        labels[0] = middle + step
        with np.errstate(invalid="ignore"):
            changes.append(np.abs(part.costs(ids, labels) - uniform_costs))
    near, far = changes
    return bool(((near <= far / 2) & np.isfinite(near)).all() and far.any())
