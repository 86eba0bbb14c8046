"""A limit on the number of labels in use."""

import math

import numpy as np

from cliquecut._checks import integer
from cliquecut._jit import Array
from cliquecut.model.label_sets._base import Refunds
from cliquecut.model.label_sets._costs import LabelSetCost


class MaxLabels(LabelSetCost):
    """A budget of labels: the cost is 0 if at most `k` labels are in use, and `inf` otherwise.

    Without cliques this is the k-medians problem. It takes any number of labels.

    Examples:
        Three variables prefer three labels, but must make do with two.

        >>> model = cc.Model([[0, 1, 9], [2, 0, 9], [9, 9, 0]]).add(cc.MaxLabels(2))
        >>> cc.solve(model).labels.tolist()
        [1, 1, 2]
        >>> model.energy([0, 1, 2])
        inf
    """

    def __init__(self, k: int) -> None:
        self._k = integer("k", k, minimum=1)
        self._arguments = str(self._k)

    def _excess(self, used: Array) -> int:
        """Return the number of labels past the budget, which is negative if there is room."""
        return int(np.count_nonzero(used)) - self._k

    def _cost(self, used: Array) -> tuple[float, int]:
        # Each label too many counts as a broken constraint, so that moves see a gain in every drop.
        return 0.0, max(self._excess(used), 0)

    def _is_whole(self) -> bool:
        return True

    def _refunds(self, used: Array, order: Array) -> Refunds:
        excess = self._excess(used)
        groups = [(order[:excess], math.inf)] if 0 < excess <= len(order) else []
        return Refunds(np.zeros(len(used)), groups)

    def _fees(self, used: Array, new: Array) -> Array:
        return np.where(np.arange(len(new)) < -self._excess(used), 0.0, math.inf)

    def is_monotone(self, n_labels: int | None = None) -> bool:
        return True
