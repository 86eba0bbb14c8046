"""A Gaussian blur in a space of features: the permutohedral lattice of Adams, Baek and Davis (2010)."""

import numpy as np

from cliquecut._checks import refuse_where
from cliquecut._jit import Array


class Lattice:
    """The lattice around some points.

    Args:
        features: (n, d) real numbers, in standard deviations of the Gaussian.
        inside: (n,) bool, true for the points that take part, or None for all.
    """

    def __init__(self, features: Array, inside: Array | None = None) -> None:
        from scipy import sparse

        n, d = features.shape
        kept = np.arange(n) if inside is None else np.flatnonzero(inside)
        features = features[kept].astype(np.float64)
        refuse_where("features", features, ~np.isfinite(features), "a finite number")
        axes = np.arange(1, d + 1)
        basis = np.tri(d, d + 1)
        basis[axes - 1, axes] = -axes
        lifted = features * ((d + 1) * np.sqrt(2 / 3 / (axes * (axes + 1)))) @ basis
        origin = np.floor(lifted / (d + 1) + 0.5).astype(np.int64)
        rank = (origin * (d + 1) - lifted).argsort(axis=1, kind="stable").argsort(axis=1)
        turns, rank = np.divmod(rank + origin.sum(axis=1, keepdims=True), d + 1)
        origin = (origin - turns) * (d + 1)
        rests = np.sort(lifted - origin, axis=1) / (d + 1)
        weights = np.diff(rests, axis=1, prepend=rests[:, -1:] - 1)
        k = np.arange(d + 1)[:, None]
        corners = (origin[:, None] + k - (d + 1) * (rank[:, None] > d - k)).reshape(-1, d + 1)
        numbers: dict[tuple[int, ...], int] = {}
        vertices = [numbers.setdefault(key, len(numbers)) for key in map(tuple, corners.tolist())]
        m = len(numbers)
        self._slice = sparse.csr_array((weights.ravel(), (kept.repeat(d + 1), vertices)), (n, m))
        keys = np.array(list(numbers)).reshape(m, d + 1)
        self._passes = []
        for step in (d + 1) * np.eye(d + 1, dtype=int) - 1:
            after = np.array([numbers.get(key, -1) for key in map(tuple, (keys + step).tolist())], int)
            found = np.flatnonzero(after >= 0)
            half = sparse.csr_array((np.full(len(found), 0.5), (found, after[found])), (m, m))
            self._passes.append(sparse.identity(m) + half + half.T)
        self._gain = 1 / (1 + 2.0**-d)

    def blur(self, values: Array, *, transposed: bool = False) -> Array:
        """Return the blur of `values` (n, k), as float32 (n, k). Points outside give and get nothing."""
        sums = self._slice.T @ values
        for each in self._passes[:: -1 if transposed else 1]:
            sums = each @ sums
        return np.asarray(self._slice @ sums * self._gain, np.float32)
