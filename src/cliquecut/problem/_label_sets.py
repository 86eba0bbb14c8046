"""A model's label-set costs, as solvers see them."""

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check, no_check
from cliquecut.model._sums import Subtotal
from cliquecut.model.label_sets._base import Refunds
from cliquecut.model.label_sets._budget import MaxLabels
from cliquecut.model.label_sets._costs import Cooccurrence, LabelCosts, LabelSetCost, Sum
from cliquecut.model.label_sets._subsets import LabelSetFunction, SubsetCost


class LabelSetTerm:
    """A cost C(L) on the set L of labels that a labelling uses.

    Methods take the set as `used`, a bool mask (n_labels,).
    """

    def __init__(self, cost: LabelSetCost, n_labels: int) -> None:
        self._function = cost
        self.n_labels = n_labels

    def summands(self) -> list["LabelSetTerm"]:
        """Return the costs that this one is the sum of."""
        return [LabelSetTerm(part, self.n_labels) for part in self._function._summands()]

    def cost(self, used: Array) -> tuple[float, int]:
        """Return the sum of the finite summands, and the number of infinite ones."""
        return self._function._cost(used)

    def subtotals(self, used: Array) -> list[Subtotal]:
        """Return C(L) in pieces that `Energy.plus` adds up."""
        return self._function._costs_of(used)

    def value(self, used: Array) -> float:
        """Return C(L), which is inf if the set is forbidden."""
        return self._function._value(used)

    def refunds(self, used: Array, order: Array) -> Refunds:
        """Return amounts that add up to at most C's fall, whichever labels of `order` leave `used`."""
        return self._function._refunds(used, order)

    def fees(self, used: Array, new: Array) -> Array:
        """Return a charge for each label of `new` that joins `used`, whichever others join too."""
        return self._function._fees(used, new)

    def rises(self, used: Array) -> Array:
        """Return how much C rises if one label joins an allowed set, (n_labels,); 0 for those in it."""
        rises = np.zeros(self.n_labels)
        for part in self.summands():
            if (singles := part.singles) is not None:
                rises += singles
                if isinstance(part._function, Cooccurrence):
                    rises += part._function._pairs[used].sum(axis=0)
                continue
            before = part.value(used)
            for label in part.support[~used[part.support]]:
                rises[label] += part.value(used | (np.arange(self.n_labels) == label)) - before
        return np.where(used, 0.0, rises)

    @property
    def is_never_negative(self) -> bool:
        """It is plain, without enumerating the sets, that none costs less than nothing."""
        for part in self.summands():
            amounts = [amount for amount in (part.singles, part.pairs, part.once) if amount is not None]
            if not amounts or any(np.min(amount) < 0 for amount in amounts):
                return False
        return True

    @property
    def support(self) -> Array:
        """The labels that the cost depends on, (n_support,)."""
        labels = self._function._support()
        return np.arange(self.n_labels) if labels is None else labels

    def table(self, check: Check = no_check) -> Array:
        """Return the cost of each subset of `support`, (2 ** n_support,), indexed by bit mask."""
        return self._function._table(self.n_labels, check)[1]

    @property
    def singles(self) -> Array | None:
        """Each label's own cost (n_labels,); None unless the cost is a sum over labels and their pairs."""
        if isinstance(self._function, LabelCosts):
            return self._function._singles(self.n_labels)
        return self._function.singles if isinstance(self._function, Cooccurrence) else None

    @property
    def pairs(self) -> Array | None:
        """The symmetric co-occurrence costs (n_labels, n_labels), or None if there are none."""
        return self._function.pairs if isinstance(self._function, Cooccurrence) else None

    @property
    def once(self) -> float | None:
        """The amount of a subset cost, paid once if any label of `support` is used; None for other costs."""
        return self._function._amount if isinstance(self._function, SubsetCost) else None

    @property
    def budget(self) -> int | None:
        """The most labels that a `MaxLabels` allows; None for other costs."""
        return self._function._k if isinstance(self._function, MaxLabels) else None

    @property
    def is_whole(self) -> bool:
        """Every cost is known to be an integer."""
        return self._function._is_whole()

    def is_monotone(self, check: Check = no_check) -> bool:
        """Return True if no summand ever falls when a label joins the set."""
        return all(
            part._is_table_monotone(self.n_labels, check)
            if isinstance(part, LabelSetFunction)
            else part.is_monotone(self.n_labels)
            for part in self._function._summands()
        )

    def __repr__(self) -> str:
        return repr(self._function)


def label_set_term(costs: list[LabelSetCost], n_labels: int) -> LabelSetTerm | None:
    """Return the sum of a model's label-set costs, or None if it has none."""
    return LabelSetTerm(Sum(costs), n_labels) if costs else None
