"""What every solver is given in place of a model."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from cliquecut._checks import is_whole
from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model._model import Model
from cliquecut.model._sums import Energy, Subtotal
from cliquecut.model._term import summers
from cliquecut.model._unary import Unary
from cliquecut.model.label_sets._costs import LabelSetCost
from cliquecut.problem._label_sets import LabelSetTerm, label_set_term
from cliquecut.problem._scale import Scale, measure_scale
from cliquecut.problem._submodularity import is_submodular_on_two_labels
from cliquecut.problem._terms import CliqueTerm, merged

Mapper = Callable[..., Iterable[Any]]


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
        cost = self.label_set_cost
        return all(t.is_whole for t in self.terms) and (cost is None or cost.is_whole) and self.unary.is_whole

    @cached_property
    def is_submodular(self) -> bool:
        """Whether there are two labels, and only cliques that are known to be submodular."""
        plain = self.n_labels == 2 and self.label_set_cost is None and not self.groups()
        return plain and all(map(is_submodular_on_two_labels, self.parts()))

    @cached_property
    def scale(self) -> Scale:
        return measure_scale(self.unary, self.terms, self.label_set_cost)

    def note_edit(self, costs: Array) -> None:
        """Some unary costs have been set to these."""
        self.__dict__.pop("scale", None)
        self.is_whole = is_whole(costs) and self.is_whole

    def price(self, labels: Array, mapper: Mapper = map) -> Energy:
        """`mapper` may share the terms among threads."""
        sums: list[Callable[[Array], Subtotal]] = [self.unary.cost]
        for term in self.terms:
            sums += summers(term.parts, term.groups)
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
