"""A fully connected kernel as the user describes it."""

from numpy.typing import ArrayLike

from cliquecut._checks import finite_array, number, real_array
from cliquecut._jit import Array
from cliquecut.marginals._dense_kernel import DenseKernel


class GaussianKernel:
    """Ties every pair of variables for `mean_field`, more strongly the closer their features are.

    Variables i and j are tied by `exp(-|f_i - f_j|² / 2)`, scaled so that a variable's ties add up to
    about 1. So `weight` is about what a variable pays for differing from all that resemble it.

    Args:
        features: `(*shape, d)` numbers, such as position and colour, each divided by its width.
        weight: a factor for the costs.
        costs: `(labels, labels)`, what a variable pays for the row's label where another has the column's.
            By default it is 1 where they differ.

    Examples:
        >>> cc.GaussianKernel(np.zeros((4, 6, 3)), weight=5)
        GaussianKernel(features of shape (4, 6, 3), weight=5)
    """

    def __init__(self, features: ArrayLike, weight: float = 1.0, costs: ArrayLike | None = None) -> None:
        self._features = real_array("features", features)
        self._weight = number("weight", weight)
        self._costs = None if costs is None else finite_array("costs", costs)

    def __repr__(self) -> str:
        return f"GaussianKernel(features of shape {self._features.shape}, weight={self._weight:g})"

    def _source(self, inside: Array | None) -> DenseKernel:
        costs = -self._weight if self._costs is None else self._weight * self._costs
        return DenseKernel(self._features.reshape(-1, self._features.shape[-1]), costs, inside=inside)
