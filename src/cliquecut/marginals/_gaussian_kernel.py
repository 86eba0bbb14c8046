"""A fully connected kernel as the user describes it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import finite_array, number, real_array, refuse_where, unlabelled
from cliquecut._jit import Array
from cliquecut.marginals._dense_kernel import DenseKernel
from cliquecut.marginals._lattice import check_dimension, lattice_bytes
from cliquecut.model._checksum import LARGEST_COPY, ChecksummedArray


class GaussianKernel:
    """Ties every pair of variables for `mean_field`, more strongly the closer their features are.

    Variables i and j are tied by `exp(-|f_i - f_j|² / 2)`, scaled so that a variable's ties add up to
    about 1. So `weight` is about what a variable pays for differing from all that resemble it.

    Args:
        features: `(*shape, d)` numbers, such as position and colour, each divided by its width.
            An array of over a million entries is read in place; if it changes, the kernel is refused.
        weight: a factor for the costs.
        costs: `(labels, labels)`, what a variable pays for the row's label where another has the column's.
            By default it is 1 where they differ.

    Examples:
        >>> cc.GaussianKernel(np.zeros((4, 6, 3)), weight=5)
        GaussianKernel(features of shape (4, 6, 3), weight=5)
    """

    def __init__(self, features: ArrayLike, weight: float = 1.0, costs: ArrayLike | None = None) -> None:
        given = real_array("features", unlabelled(features))
        if given.ndim < 2:
            raise ValueError(f"features has shape {given.shape}; expected (*shape, d), even where d is 1")
        check_dimension(given.shape[-1])
        self._shape = given.shape
        self._features = np.array(given, order="C") if given.size <= LARGEST_COPY else given
        self._features = self._features.reshape(-1, given.shape[-1])
        is_in_place = np.may_share_memory(self._features, given)
        self._checksummed = ChecksummedArray("features", self._features) if is_in_place else None
        self._weight = number("weight", weight)
        self._costs = None if costs is None else finite_array("costs", costs)

    def __repr__(self) -> str:
        return f"GaussianKernel(features of shape {self._shape}, weight={self._weight:g})"

    def _check_fits(self, name: str, shape: tuple[int, ...], n_labels: int, inside: Array | None) -> None:
        """Raise unless this kernel suits a model of that shape, number of labels and flat mask."""
        if self._shape[:-1] not in (shape, (math.prod(shape),)):
            expected = ", ".join(map(str, shape))
            raise ValueError(f"{name} has features of shape {self._shape}; expected ({expected}, d)")
        if self._costs is not None and self._costs.shape != (n_labels, n_labels):
            raise ValueError(
                f"{name} has costs of shape {self._costs.shape}; expected {(n_labels, n_labels)}"
            )
        if self._checksummed is not None:
            self._checksummed.check()
        if not np.isfinite([self._features.min(initial=0), self._features.max(initial=0)]).all():
            wrong = ~np.isfinite(self._features)
            if inside is not None:
                wrong &= inside[:, None]
            features = self._features.reshape(self._shape)
            refuse_where(f"{name}'s features", features, wrong.reshape(self._shape), "a finite number")

    def _bytes(self) -> int:
        """Return the least memory that `_source` takes."""
        return lattice_bytes(*self._features.shape)

    def _source(self, inside: Array | None, threads: int) -> DenseKernel:
        """Build the lattice. Potts costs are given as a reward for agreeing, which differs by a constant."""
        costs = -self._weight if self._costs is None else self._weight * self._costs
        return DenseKernel(self._features, costs, "symmetric", inside, threads)
