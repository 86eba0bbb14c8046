"""A model's label-set costs, as solvers see them."""

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check, no_check
from cliquecut.model._sums import Subtotal
from cliquecut.model.label_sets._base import Refunds
from cliquecut.model.label_sets._costs import Cooccurrence, LabelCosts, LabelSetCost, Sum
from cliquecut.model.label_sets._subsets import LabelSetFunction, SubsetCost


class LabelSetTerm:
    """C(L), for masks `used` of the labels in L."""

    def __init__(self, cost: LabelSetCost, n_labels: int) -> None:
        self._function, self.n_labels = cost, n_labels

    def summands(self) -> list["LabelSetTerm"]:
        return [LabelSetTerm(part, self.n_labels) for part in self._function._summands()]

    def cost(self, used: Array) -> tuple[float, int]:
        """The sum of the finite parts, and the number of infinite ones."""
        return self._function._cost(used)

    def subtotals(self, used: Array) -> list[Subtotal]:
        return self._function._costs_of(used)

    def value(self, used: Array) -> float:
        return self._function._value(used)

    def refunds(self, used: Array, order: Array) -> Refunds:
        """Amounts that add up to at most what C falls by, whichever labels of `order` leave `used`."""
        return self._function._refunds(used, order)

    def fees(self, used: Array, new: Array) -> Array:
        """For each label of `new`, a charge for its joining `used`, whichever others join too."""
        return self._function._fees(used, new)

    @property
    def support(self) -> Array:
        """The labels that it depends on."""
        labels = self._function._support()
        return np.arange(self.n_labels) if labels is None else labels

    def table(self, check: Check = no_check) -> Array:
        """Its value on each subset of `support`, indexed by bit mask."""
        return self._function._table(self.n_labels, check)[1]

    @property
    def singles(self) -> Array | None:
        """If it is a sum over labels and pairs of labels: each label's cost."""
        if isinstance(self._function, LabelCosts):
            return self._function._singles(self.n_labels)
        return self._function.singles if isinstance(self._function, Cooccurrence) else None

    @property
    def pairs(self) -> Array | None:
        """If it has costs for pairs of labels: their symmetric matrix."""
        return self._function.pairs if isinstance(self._function, Cooccurrence) else None

    @property
    def once(self) -> float | None:
        """If it is paid once for any label of `support`: the amount."""
        return self._function._amount if isinstance(self._function, SubsetCost) else None

    @property
    def is_whole(self) -> bool:
        return self._function._is_whole()

    def is_monotone(self, check: Check = no_check) -> bool:
        """Whether each summand is."""
        return all(
            part._is_table_monotone(self.n_labels, check)
            if isinstance(part, LabelSetFunction)
            else part.is_monotone(self.n_labels)
            for part in self._function._summands()
        )

    def __repr__(self) -> str:
        return repr(self._function)


def label_set_term(costs: list[LabelSetCost], n_labels: int) -> LabelSetTerm | None:
    """The sum of a model's label-set costs, if it has any."""
    return LabelSetTerm(Sum(costs), n_labels) if costs else None
