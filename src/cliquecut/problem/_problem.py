"""What every solver is given in place of a model."""

import math
from functools import cached_property

from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model._model import Model
from cliquecut.model._sums import total_of
from cliquecut.model._term import subtotals
from cliquecut.model._unary import Unary
from cliquecut.model.label_sets._base import LabelSetCost
from cliquecut.problem._label_sets import LabelSetTerm, label_set_term
from cliquecut.problem._scale import Scale, measure_scale
from cliquecut.problem._terms import CliqueTerm, merged


class Problem:
    """An energy over flat int32 labellings, which hold 0 outside the mask."""

    def __init__(self, unary: Unary, terms: list[CliqueTerm], label_set_cost: LabelSetTerm | None) -> None:
        self.unary, self.terms, self.label_set_cost = unary, terms, label_set_cost
        self.shape, self.n_variables, self.n_labels = unary.shape, unary.n, unary.n_labels

    def parts(self, *, tables: bool = False) -> list[Cliques]:
        """With `groups`, all cliques. `tables` says where those go that can take either form."""
        return [part for term in self.terms if tables or term.groups is None for part in term.parts]

    def groups(self, *, tables: bool = False) -> list[Groups]:
        return [t.groups for t in self.terms if t.groups is not None and not (tables and t.parts)]

    @cached_property
    def has_cliques(self) -> bool:
        return bool(self.parts() or self.groups())

    @property
    def is_separable(self) -> bool:
        return not self.has_cliques and self.label_set_cost is None

    @cached_property
    def is_whole(self) -> bool:
        """Whether every energy is known to be an integer."""
        terms = self.terms if self.label_set_cost is None else [*self.terms, self.label_set_cost]
        return all(term.is_whole for term in terms) and self.unary.is_whole

    @cached_property
    def scale(self) -> Scale:
        return measure_scale(self.unary, self.terms, self.label_set_cost)

    def cost(self, labels: Array) -> tuple[float, int]:
        """The sum of a labelling's finite costs, and the number of its infinite ones."""
        each = [self.unary.cost(labels)]
        for term in self.terms:
            each += subtotals(term.parts, term.groups, labels)
        if self.label_set_cost is not None:
            each += self.label_set_cost.subtotals(self.unary.used(labels))
        return total_of(each)

    def energy(self, labels: Array) -> float:
        total, forbidden = self.cost(labels)
        return math.inf if forbidden else total


def prepare(model: Model) -> Problem:
    costs = [term for term in model._added if isinstance(term, LabelSetCost)]
    return Problem(model._unary, merged(model._terms), label_set_term(costs, model.n_labels))
