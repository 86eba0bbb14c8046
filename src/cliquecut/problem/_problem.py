"""`Problem`, which every solver is given in place of a model."""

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
from cliquecut.problem._merging import merged
from cliquecut.problem._paid import Paid, measure_paid, weakest_gain
from cliquecut.problem._pair_costs import NO_TABLE, PairCost
from cliquecut.problem._scale import Scale, measure_scale
from cliquecut.problem._submodularity import is_submodular_on_two_labels
from cliquecut.problem._tables import USER_FUNCTION_ERRORS, tabulate, unweighted
from cliquecut.problem._terms import CliqueTerm

Mapper = Callable[..., Iterable[Any]]

# Moves round costs to 2**-24 of a typical one. Costs below this share of it keep under four digits.
_BLURRED_SHARE = 2.0**-10
# The typical cost is never lowered past this, since a finer quantum would leave the range of float64.
_SMALLEST_TYPICAL = 1e-290


class Problem:
    """An energy over flat labellings: int32 arrays (n_variables,), which hold 0 outside the mask.

    Attributes:
        ceiling: the model forbids a total that reaches it. Energies here are plain sums all the same, which
            have the same minimum and show a solver the way down. Only results are held against the ceiling.
    """

    def __init__(
        self,
        unary: Unary,
        terms: list[CliqueTerm],
        label_set_cost: LabelSetTerm | None,
        ceiling: float = math.inf,
    ) -> None:
        self.unary = unary
        self.terms = terms
        self.label_set_cost = label_set_cost
        self.ceiling = ceiling
        self.shape = unary.shape
        self.n_variables = unary.n
        self.n_labels = unary.n_labels
        self._most_typical = math.inf  # the limit that `refine_scale` has found, which outlasts edits
        self._refined_at = math.nan  # the energy at which `refine_scale` last found nothing to change

    def parts(self, *, tables: bool = False) -> list[Cliques]:
        """Return the cliques of fixed size. Together with `groups` they are all cliques.

        Args:
            tables: cliques that can take either form are listed here, and not by `groups`.
        """
        return [part for term in self.terms if tables or term.groups is None for part in term.parts]

    def groups(self, *, tables: bool = False) -> list[Groups]:
        """Return the cliques that `parts` leaves out, given the same `tables`."""
        return [term.groups for term in self.terms if term.groups is not None and not (tables and term.parts)]

    def pair_cost(self, term: CliqueTerm, part: Cliques, most_labels: int = 0) -> PairCost | None:
        """Return a part's distance, or its shared table if there are at most `most_labels` labels.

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
        """Each variable can be solved by itself."""
        return not self.has_cliques and self.label_set_cost is None

    @cached_property
    def is_whole(self) -> bool:
        """Every energy is known to be an integer."""
        if self.label_set_cost is not None and not self.label_set_cost.is_whole:
            return False
        return all(term.is_whole for term in self.terms) and self.unary.is_whole

    @cached_property
    def is_submodular(self) -> bool:
        """There are two labels, and only cliques that are known to be submodular."""
        if self.n_labels != 2 or self.label_set_cost is not None or self.groups():
            return False
        return all(map(is_submodular_on_two_labels, self.parts()))

    @cached_property
    def scale(self) -> Scale:
        """The sizes of the cost differences. They are sampled on first use; `refine_scale` lowers them."""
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
        if self.is_whole and scale.typical * _BLURRED_SHARE < 1:  # even a cost of 1 keeps its digits
            return False
        looks_ordinary = min(scale.small, abs(energy) / scale.n_costs) >= _BLURRED_SHARE * scale.typical
        was_measured = abs(energy - self._refined_at) <= abs(energy) / 2
        if not for_proof and (looks_ordinary or was_measured):
            return False
        paid = self.paid(labels())
        if for_proof and 0 < paid.total < scale.n_costs * scale.typical / 4:
            # Go down to just above the mean cost, by a power of two, so that exact costs stay exact.
            _, exponent = math.frexp(paid.total / scale.n_costs / scale.typical)
            typical = math.ldexp(scale.typical, exponent)
        elif 0 < paid.usual < _BLURRED_SHARE * scale.typical:
            typical = paid.usual
        else:
            self._refined_at = energy
            return False
        self._most_typical = max(typical, _SMALLEST_TYPICAL)
        self.scale = scale.lowered_to(self._most_typical)
        return self.scale is not scale

    def note_edit(self, costs: Array) -> None:
        """Update what is cached, since some unary costs are being set to `costs`."""
        self.__dict__.pop("scale", None)
        self.is_whole = is_whole(costs) and self.is_whole

    def price(self, labels: Array, mapper: Mapper = map) -> Energy:
        """Return a labelling's energy, with its broken constraints counted apart.

        Args:
            mapper: works like `map`, and may share the terms among threads.
        """
        pricers: list[Callable[[Array], Subtotal]] = [self.unary.cost]
        for term in self.terms:
            pricers += cost_functions(term.parts, term.groups)
        subtotals = list(mapper(lambda pricer: pricer(labels), pricers))
        if self.label_set_cost is not None:
            subtotals += self.label_set_cost.subtotals(self.unary.used(labels))
        return Energy().plus(subtotals)

    def energy(self, labels: Array) -> float:
        """Return a labelling's energy, which is inf if it breaks a constraint."""
        return self.price(labels).value


def prepare(model: Model, *, merge: bool = True) -> Problem:
    """Return a model's problem. Without `merge`, each call of `add` stays a term of its own, in order."""
    model._unary.check_unchanged()
    terms = [CliqueTerm(term.potential, term.parts, term.groups) for term in model._terms]
    costs = [term for term in model._added if isinstance(term, LabelSetCost)]
    label_set_cost = label_set_term(costs, model.n_labels)
    return Problem(model._unary, merged(terms) if merge else terms, label_set_cost, model._ceiling)
