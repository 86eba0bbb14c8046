"""What every solver is given in place of a model."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from cliquecut._checks import is_whole
from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model._model import Model
from cliquecut.model._sums import Energy, Subtotal
from cliquecut.model._term import cost_functions
from cliquecut.model._unary import Unary
from cliquecut.model.label_sets._costs import LabelSetCost
from cliquecut.problem._label_sets import LabelSetTerm, label_set_term
from cliquecut.problem._paid import Paid, measure_paid, weakest_gain
from cliquecut.problem._pair_costs import NO_TABLE, PairCost
from cliquecut.problem._scale import Scale, measure_scale
from cliquecut.problem._submodularity import is_submodular_on_two_labels
from cliquecut.problem._tables import USER_FUNCTION_ERRORS, tabulate, unweighted
from cliquecut.problem._terms import CliqueTerm, merged

Mapper = Callable[..., Iterable[Any]]

# Moves round costs to 2**-24 of a typical one. Costs below this share of it keep under four digits.
_BLURRED = 2.0**-10
_SMALLEST_TYPICAL = 1e-290  # a finer quantum would leave the range of float64


class Problem:
    """An energy over flat int32 labellings, which hold 0 outside the mask."""

    def __init__(self, unary: Unary, terms: list[CliqueTerm], label_set_cost: LabelSetTerm | None) -> None:
        self.unary, self.terms, self.label_set_cost = unary, terms, label_set_cost
        self.shape, self.n_variables, self.n_labels = unary.shape, unary.n, unary.n_labels
        self._most_typical = math.inf  # what `refine_scale` has learned, which outlasts edits
        self._refined_at = math.nan  # the energy at which it last measured

    def parts(self, *, tables: bool = False) -> list[Cliques]:
        """With `groups`, all cliques. `tables` says where those go that can take either form."""
        return [part for term in self.terms if tables or term.groups is None for part in term.parts]

    def groups(self, *, tables: bool = False) -> list[Groups]:
        return [t.groups for t in self.terms if t.groups is not None and not (tables and t.parts)]

    def pair_cost(self, term: CliqueTerm, part: Cliques, most_labels: int = 0) -> PairCost | None:
        """Return the distance that a part's pairs cost, or their one table if labels are at most so many.

        Returns None if the cliques are not pairs, or share neither.
        """
        if part.size != 2:
            return None
        if term.distance is not None:
            power, cap = term.distance
            return PairCost(NO_TABLE, power, cap)
        if len(part.rows) or self.n_labels > most_labels:
            return None
        first_clique = np.zeros(1, np.uint32)
        try:
            tables = tabulate(unweighted(part), first_clique, (self.n_labels, self.n_labels))
        except USER_FUNCTION_ERRORS:
            return None
        return PairCost(tables[0])

    @cached_property
    def has_cliques(self) -> bool:
        return bool(self.parts() or self.groups())

    @property
    def is_separable(self) -> bool:
        return not self.has_cliques and self.label_set_cost is None

    @cached_property
    def is_whole(self) -> bool:
        """Whether every energy is known to be an integer."""
        cost = self.label_set_cost
        return all(t.is_whole for t in self.terms) and (cost is None or cost.is_whole) and self.unary.is_whole

    @cached_property
    def is_submodular(self) -> bool:
        """Whether there are two labels, and only cliques that are known to be submodular."""
        plain = self.n_labels == 2 and self.label_set_cost is None and not self.groups()
        return plain and all(map(is_submodular_on_two_labels, self.parts()))

    @cached_property
    def scale(self) -> Scale:
        return measure_scale(self.unary, self.terms, self.label_set_cost).lowered_to(self._most_typical)

    def paid(self, labels: Array) -> Paid:
        """Measure the costs that a flat labelling pays."""
        return measure_paid(self.unary, self.terms, self.label_set_cost, labels, self.scale.typical)

    def weakest_gain(self) -> float:
        """Return the size of the stored negative cost that is nearest to 0; inf if there is none."""
        return weakest_gain(self.unary, self.terms)

    def refine_scale(self, labels: Callable[[], Array], energy: float, *, for_proof: bool = False) -> bool:
        """Check the sampled scale against what a good labelling pays, and return True if that lowers it.

        Args:
            labels: returns the flat labelling, whose energy is `energy`.
            for_proof: a proof must cover the rounding of every cost, not only of those that are paid.
        """
        if "scale" not in vars(self) or energy == math.inf:  # without a scale, nothing has been rounded
            return False
        scale = self.scale
        if self.is_whole and scale.typical * _BLURRED < 1:
            return False
        looks_ordinary = min(scale.small, abs(energy) / scale.n_costs) >= _BLURRED * scale.typical
        was_measured = abs(energy - self._refined_at) <= abs(energy) / 2
        if not for_proof and (looks_ordinary or was_measured):
            return False
        paid = self.paid(labels())
        if for_proof and 0 < paid.total < scale.n_costs * scale.typical / 4:
            typical = math.ldexp(scale.typical, math.frexp(paid.total / scale.n_costs / scale.typical)[1])
        elif 0 < paid.usual < _BLURRED * scale.typical:
            typical = paid.usual
        else:
            self._refined_at = energy
            return False
        self._most_typical = max(typical, _SMALLEST_TYPICAL)
        self.scale = scale.lowered_to(self._most_typical)
        return self.scale is not scale

    def note_edit(self, costs: Array) -> None:
        """Some unary costs have been set to these."""
        self.__dict__.pop("scale", None)
        self.is_whole = is_whole(costs) and self.is_whole

    def price(self, labels: Array, mapper: Mapper = map) -> Energy:
        """`mapper` may share the terms among threads."""
        sums: list[Callable[[Array], Subtotal]] = [self.unary.cost]
        for term in self.terms:
            sums += cost_functions(term.parts, term.groups)
        each = list(mapper(lambda total: total(labels), sums))
        if self.label_set_cost is not None:
            each += self.label_set_cost.subtotals(self.unary.used(labels))
        return Energy().plus(each)

    def energy(self, labels: Array) -> float:
        return self.price(labels).value


def prepare(model: Model, *, merge: bool = True) -> Problem:
    """Without `merge`, each call of `add` stays a term of its own, in order."""
    model._unary.check_unchanged()
    terms = [CliqueTerm(term.potential, term.parts, term.groups) for term in model._terms]
    costs = [term for term in model._added if isinstance(term, LabelSetCost)]
    return Problem(model._unary, merged(terms) if merge else terms, label_set_term(costs, model.n_labels))
