"""The expected costs of a fully connected Gaussian kernel.

A kernel k charges label a of variable i the sum of k(i, j) · costs[a, b] · Q_j(b) over all j and b. As in
pydensecrf, j includes i, and by default k(i, j) is divided by the square roots of both variables' sums.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from cliquecut._checks import refuse_where
from cliquecut._jit import Array, kernel
from cliquecut._jit.vectors import blocks_in_row, filled, load, plus_product, store
from cliquecut.marginals._lattice import Lattice
from cliquecut.marginals._work import VectorRows, on_threads, tasks
from cliquecut.solvers._drive import checked_threads

# Whose sum of k(i, j) divides it, where i receives: nobody's, j's, i's, or the square roots of both.
Normalisation = Literal["none", "before", "after", "symmetric"]
# Adds the expected costs of a range of points to their blocks.
CostAdder = Callable[[slice, Array], None]

_LARGEST_COST = 1e20  # sums of it over any number of points stay far below the end of float32


class DenseKernel:
    """Charges label a of point i the sum, over all points j and labels b, of k(i, j) · costs[a, b] · Q[j, b].

    Args:
        features: (n, d) real numbers, in standard deviations of the Gaussian k.
        costs: a matrix (labels, labels), its diagonal (labels,), or one number for the whole diagonal.
            Potts costs are the number `-weight`.
        normalisation: how k is scaled.
        inside: (n,) bool, true for the points that take part, or None for all.
        threads: the most threads to use, or None for one on each core.
    """

    def __init__(
        self,
        features: Array,
        costs: Array | float,
        normalisation: Normalisation = "symmetric",
        inside: Array | None = None,
        threads: int | None = None,
    ) -> None:
        costs = np.array(costs, np.float64)
        is_too_large = ~(np.abs(costs) <= _LARGEST_COST)
        refuse_where("a kernel's weighted cost", costs, is_too_large, f"a size of at most {_LARGEST_COST:g}")
        self._threads = checked_threads(threads)
        self._lattice = Lattice(features, inside, self._threads)
        self._matrix = VectorRows.of(costs.T) if costs.ndim == 2 else None
        self._diagonal = self._lattice.gain * (1.0 if costs.ndim == 2 else costs)
        self._before, self._after = _scales(self._lattice, normalisation)

    def add_costs(self, probabilities: Array, costs: Array) -> None:
        """Add the expected costs under `probabilities` to `costs`. Both are float32 (n, labels)."""
        self._lattice.add_slices(*self._blurred(probabilities), costs)

    def cost_adder(self, probabilities: Array) -> CostAdder:
        """Do the part of `add_costs` that needs all points, and return the rest, for a few at a time."""
        return partial(self._lattice.slice_into, *self._blurred(probabilities))

    def _blurred(self, probabilities: Array) -> tuple[VectorRows, Array, VectorRows]:
        """Return the rows at the vertices, and the factors of their slices for each point and each label."""
        n_labels = probabilities.shape[1]
        sums = self._lattice.blur_to_vertices(probabilities, self._before)
        if (matrix := self._matrix) is not None:
            # Blurring and the matrix commute, and there are usually far fewer vertices than points.
            def multiply(rows: slice) -> None:
                _multiply(sums.numbers[rows].copy(), matrix.blocks, sums.blocks[rows])

            on_threads(multiply, tasks(len(sums.blocks), n_labels), self._threads)
        return sums, self._after, VectorRows.of(np.full((1, n_labels), self._diagonal))


def _scales(lattice: Lattice, normalisation: Normalisation) -> tuple[Array, Array]:
    """Return each point's factor before the blur and after it, as float32 (n,). They are 0 outside."""
    ones = lattice.unit_scales()
    if normalisation == "none":
        return ones, ones
    scales = lattice.blur(ones[:, None]).ravel()
    np.divide(1, scales, out=scales, where=scales > 0)
    if normalisation == "symmetric":
        np.sqrt(scales, out=scales)
        return scales, scales
    return (scales, ones) if normalisation == "before" else (ones, scales)


@kernel
def _multiply(rows: Array, matrix: Array, products: Array) -> None:
    """Write `rows` (count, labels) times `matrix` (labels, blocks) to `products` (count, blocks)."""
    in_row = blocks_in_row(matrix, matrix.shape[1])
    for row in range(len(rows)):
        for block in range(in_row):
            total = filled(matrix, 0.0)
            for label in range(len(matrix)):
                total = plus_product(total, load(matrix, label * in_row + block), rows[row, label])
            store(products, row * in_row + block, total)
