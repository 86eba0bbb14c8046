"""`DeferredProblem`, which a solver is given in place of a model whose arrays are not in memory."""

from typing import NamedTuple

from cliquecut.model._deferred import Deferred, StencilTerm
from cliquecut.model._model import Model
from cliquecut.model._unary import Unary
from cliquecut.model.label_sets._costs import LabelSetCost
from cliquecut.problem._label_sets import LabelSetTerm, label_set_term


class DeferredProblem(NamedTuple):
    """A grid and its terms, whose costs are read a block at a time."""

    grid: Deferred
    terms: list[StencilTerm]
    label_set_cost: LabelSetTerm | None
    ceiling: float  # as in `Problem`


def variables_of(model: Model) -> Unary | Deferred:
    """Return a model's variables and unary costs, whether or not they are in memory."""
    return model._variables


def prepare_deferred(model: Model, kind: type[Deferred]) -> DeferredProblem:
    """Return a model's deferred problem. If its arrays are in memory, they are wrapped as `kind`."""
    grid, added = model._deferred(kind)
    terms = [term for term in added if isinstance(term, StencilTerm)]
    costs = [term for term in added if isinstance(term, LabelSetCost)]
    return DeferredProblem(grid, terms, label_set_term(costs, grid.n_labels), model._ceiling)
