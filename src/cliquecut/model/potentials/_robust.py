"""The robust Pⁿ potential (Kohli, Ladický and Torr, 2009)."""

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import finite_array, number, refuse_where
from cliquecut._jit import Array
from cliquecut.model.potentials._base import Potential


class RobustPn(Potential):
    """A soft demand that a clique of any size agree: `min(1, min_l γ_l + (1 - γ_l) · n_l / Q)`.

    Here n_l members do not have the label l, and Q is `truncation` times the clique's size.

    Args:
        truncation: the share of dissenting members at which the cost reaches 1; above 0, at most 1.
        label_costs: γ, from 0 to 1: the cost of agreeing on each label, as (labels,) or (cliques, labels).

    Examples:
        The cost rises with each member that disagrees, until half of them do.

        >>> model = cc.Model(np.zeros((4, 2))).add(cc.RobustPn(truncation=0.5), [[0, 1, 2, 3]])
        >>> model.energy([0, 0, 0, 0]), model.energy([0, 0, 0, 1]), model.energy([0, 0, 1, 1])
        (0.0, 0.5, 1.0)

    References:
        P. Kohli, Ľ. Ladický and P. H. S. Torr, "Robust Higher Order Potentials for Enforcing Label
        Consistency", IJCV 2009.
    """

    _whole_for_whole_params = False
    _has_costs = False
    _is_agreement = True

    def __init__(self, truncation: float = 0.1, label_costs: ArrayLike | None = None) -> None:
        self._truncation = number("truncation", truncation)
        if not 0 < self._truncation <= 1:
            raise ValueError(f"truncation is {truncation}; expected a share above 0, at most 1")
        self._gamma = None if label_costs is None else finite_array("label_costs", label_costs)
        if self._gamma is not None:
            refuse_where(
                "label_costs", self._gamma, (self._gamma < 0) | (self._gamma > 1), "a cost from 0 to 1"
            )
        self._arguments = f"truncation={self._truncation:g}"

    def _subset(self, cliques: Array, count: int) -> Potential:
        if self._gamma is None or self._gamma.ndim != 2:
            return self
        self._check_count(len(self._gamma), count)
        return RobustPn(self._truncation, self._gamma[cliques])

    def _agreement(self, sizes: Array, n_labels: int) -> tuple[Array, Array]:
        gamma = np.zeros(n_labels) if self._gamma is None else self._gamma
        if gamma.shape not in ((n_labels,), (len(sizes), n_labels)):
            raise ValueError(
                f"label_costs has shape {gamma.shape}; expected ({n_labels},) or {len(sizes), n_labels}"
            )
        return self._truncation * sizes, gamma.reshape(-1, n_labels)
