"""The expected costs of a fully connected Gaussian kernel."""

from typing import Literal

import numpy as np

from cliquecut._jit import Array
from cliquecut.marginals._lattice import Lattice

# Whose sum of k(i, j) divides it, where i receives: nobody's, j's, i's, or the square roots of both.
Normalisation = Literal["none", "before", "after", "symmetric"]


class DenseKernel:
    """Charges label a of point i the sum, over all points j and labels b, of k(i, j) · costs[a, b] · Q[j, b].

    Args:
        features: (n, d) real numbers, in standard deviations of the Gaussian k.
        costs: a matrix (labels, labels), its diagonal (labels,), or one number for the whole diagonal.
            Potts costs are the number `-weight`.
        normalisation: how k is scaled.
        inside: (n,) bool, true for the points that take part, or None for all.
    """

    def __init__(
        self,
        features: Array,
        costs: Array | float,
        normalisation: Normalisation = "symmetric",
        inside: Array | None = None,
    ) -> None:
        self._lattice = Lattice(features, inside)
        self._costs = np.asarray(costs, np.float32)
        sums = self._lattice.blur(np.ones((len(features), 1))) + 1e-20
        self._before = sums ** -{"before": 1, "symmetric": 0.5}.get(normalisation, 0)
        self._after = sums ** -{"after": 1, "symmetric": 0.5}.get(normalisation, 0)

    def add_costs(self, probabilities: Array, costs: Array) -> None:
        """Add the expected costs under `probabilities` to `costs`. Both are float32 (n, labels)."""
        blurred = self._lattice.blur(probabilities * self._before) * self._after
        costs += blurred @ self._costs.T if self._costs.ndim == 2 else blurred * self._costs
