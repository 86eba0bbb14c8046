"""Finding the simplex of the permutohedral lattice that holds each point.

The lattice in d dimensions has d + 1 directions, which add up to zero. With the first d as axes, its
vertices are the points with whole coordinates, and its last direction is (-1, ..., -1). A point's simplex
then starts at its coordinates rounded down, and takes one step along each axis, by falling fraction.

A vertex's *key* is its coordinates, packed without loss into as many int64 words as they need.
"""

import math

import numpy as np

from cliquecut._jit import Array, i64, kernel, u32
from cliquecut.marginals._work import require_memory, tasks

# Up to this size of feature, float64 places a point to a millionth of the Gaussian's width.
_LARGEST_FEATURE = 2.0**32
# No blur reaches this many widths: its reach is 1.84 √(d + 1), which is 14.8 at the limit on d.
_WIDEST_GAP = 16.0


class Simplices:
    """The geometry of a lattice around `features` (n, d), of the points that are `inside` (n,) or of all.

    Attributes:
        steps: (d + 1, words) int64, what a step in each direction adds to a key.
    """

    def __init__(self, features: Array, inside: Array | None) -> None:
        self._features = features
        self._inside = inside
        reach = self._reach()
        if reach > _LARGEST_FEATURE:
            self._features = _with_narrow_gaps(features, inside)
            reach = self._reach()
        d = features.shape[1]
        self._basis = _basis(d)
        # A corner lies up to one step from a point, and its neighbour one more.
        largest_coordinate = math.ceil(reach * np.abs(self._basis).sum(axis=1).max()) + 2
        bits = largest_coordinate.bit_length() + 1
        words, places = np.divmod(np.arange(d), 63 // bits)
        self.steps = np.zeros((d + 1, words[-1] + 1), np.int64)
        self.steps[np.arange(d), words] = 1 << (bits * places)
        self.steps[d] = -self.steps.sum(axis=0)

    def around(self, rows: slice) -> tuple[Array, Array]:
        """Return the corners of the simplices around those of some points that are inside.

        Returns:
            Their keys, int64 (points · (d + 1), words), and barycentric weights, float32 (points, d + 1).
        """
        features = np.array(self._kept(rows).T, np.float64, order="C")
        d, count = features.shape
        fractions = np.zeros((d, count))
        origins = np.zeros((self.steps.shape[1], count), np.int64)
        ranks = np.zeros((d, count), np.uint32)
        _place(features, self._basis, self.steps, fractions, origins, ranks)
        keys = np.empty((count * (d + 1), len(origins)), np.int64)
        weights = np.empty((count, d + 1), np.float32)
        _list_corners(self.steps, fractions, origins, ranks, keys, weights)
        return keys, weights

    def _kept(self, rows: slice) -> Array:
        features = self._features[rows]
        return features if self._inside is None else features[self._inside[rows]]

    def _reach(self) -> float:
        """Return the largest absolute feature. Raise if any is not finite."""
        reach = 0.0
        for rows in tasks(*self._features.shape):
            kept = self._kept(rows)
            for extreme in (float(kept.min(initial=0)), float(kept.max(initial=0))):
                if not math.isfinite(extreme):
                    raise ValueError(f"features holds {extreme}; expected finite numbers")
                reach = max(reach, abs(extreme))
        return reach


def _basis(d: int) -> Array:
    """Return the matrix (d, d) that turns features into coordinates, on the scale of the paper."""
    axes = np.arange(1, d + 1)
    lift = np.tri(d, d + 1)  # into the plane of d + 1 numbers that add up to zero
    lift[axes - 1, axes] = -axes
    lift *= np.sqrt(2 / 3 / (axes * (axes + 1)))[:, None]
    return np.ascontiguousarray((lift[:, :d] - lift[:, d:]).T)


def _with_narrow_gaps(features: Array, inside: Array | None) -> Array:
    """Return small features with the same blur: along each axis, gaps that no blur crosses are narrowed."""
    n, d = features.shape
    require_memory(8 * n * (d + 6))
    kept = slice(None) if inside is None else inside
    narrowed = np.zeros((n, d))
    for axis in range(d):
        values, places = np.unique(features[kept, axis], return_inverse=True)
        # Differences of integers are exact only as unsigned integers.
        with np.errstate(over="ignore"):
            gaps = np.diff(values.astype(np.float64 if values.dtype.kind == "f" else np.uint64))
        narrowed[kept, axis] = np.r_[0, np.minimum(gaps, _WIDEST_GAP).cumsum()][places]
    return narrowed


@kernel
def _place(
    features: Array, basis: Array, steps: Array, fractions: Array, origins: Array, ranks: Array
) -> None:
    """Split the coordinates of points into whole parts and fractions. Each inner loop is vectorised.

    Args:
        features: (d, points) float64.
        fractions: (d, points) zeros, overwritten.
        origins: (words, points) zeros, overwritten with the key of each simplex's first corner.
        ranks: (d, points) zeros, overwritten with the place of each fraction in falling order.
    """
    d, count = features.shape
    for axis in range(d):
        coordinates = fractions[axis]
        for other in range(d):
            factor = basis[axis, other]
            for point in range(count):
                coordinates[point] += factor * features[other, point]
        word = 0
        while steps[axis, word] == 0:
            word += 1
        step = steps[axis, word]
        for point in range(count):
            whole = np.floor(coordinates[point])
            coordinates[point] -= whole
            origins[word, point] += i64(whole) * step
        for other in range(axis):
            for point in range(count):
                is_first = coordinates[point] > fractions[other, point]
                ranks[other, point] += is_first
                ranks[axis, point] += not is_first


@kernel
def _list_corners(
    steps: Array, fractions: Array, origins: Array, ranks: Array, keys: Array, weights: Array
) -> None:
    """Write the `keys` (points · (d + 1), words) and `weights` (points, d + 1) from what `_place` found."""
    d, count = fractions.shape
    for axis in range(d):
        for point in range(count):
            weights[point, ranks[axis, point]] = fractions[axis, point]
    for point in range(count):
        larger = np.float32(1)
        for corner in range(d):
            fraction = weights[point, corner]
            weights[point, corner] = larger - fraction
            larger = fraction
        weights[point, d] = larger
    for word in range(len(origins)):
        for axis in range(d):
            step = steps[axis, word]
            for point in range(count):
                keys[u32(point * (d + 1) + ranks[axis, point] + 1), word] = step
        for point in range(count):
            key = origins[word, point]
            keys[u32(point * (d + 1)), word] = key
            for corner in range(point * (d + 1) + 1, (point + 1) * (d + 1)):
                key += keys[u32(corner), word]
                keys[u32(corner), word] = key
