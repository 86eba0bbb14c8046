"""The iteration of mean field (Krähenbühl and Koltun, 2011), which updates all variables at once.

Each variable becomes the softmax of its negated expected costs. Updates that are made at once need not
converge.
"""

import threading
from collections.abc import Sequence

import numpy as np

from cliquecut._jit import Array, as_bytes
from cliquecut.marginals._dense_kernel import CostAdder, DenseKernel
from cliquecut.marginals._softmax import load_costs, narrow_costs, softmax
from cliquecut.marginals._work import VectorRows, flat_view, on_threads, require_memory, tasks
from cliquecut.model._dense import kernel_dtype
from cliquecut.solvers._drive import checked_threads


class MeanField:
    """Unary costs under fully connected kernels.

    Args:
        unary: (n, labels) real numbers, or inf to forbid. They are only read.
        kernels: the fully connected kernels, built with the same mask.
        inside: (n,) bool, true for the variables that take part, or None for all.
        threads: the most threads to use, or None for one on each core.
    """

    def __init__(
        self,
        unary: Array,
        kernels: Sequence[DenseKernel],
        inside: Array | None = None,
        threads: int | None = None,
    ) -> None:
        self._kernels = kernels
        self._inside = np.empty(0, bool) if inside is None else inside
        self._threads = checked_threads(threads)
        self._tasks = tasks(*unary.shape)
        self._unary = unary
        if unary.dtype != np.float32 or not unary.flags.c_contiguous:
            self._unary = self._narrowed(unary)

    def start(self) -> Array:
        """Return the probabilities under the unary costs alone, as float32 (n, labels)."""
        probabilities = self._new_rows()
        self._update([], probabilities)
        return probabilities

    def step(self, probabilities: Array) -> None:
        """Overwrite `probabilities`, float32 (n, labels) in C order, with those of the next iteration."""
        is_usable = probabilities.dtype == np.float32 and probabilities.flags.carray
        if not is_usable or probabilities.shape != self._unary.shape:
            raise ValueError(f"probabilities must be writable float32 {self._unary.shape}, in C order")
        self._update([kernel.cost_adder(probabilities) for kernel in self._kernels], probabilities)

    def run(self, iterations: int) -> Array:
        """Return the probabilities after some iterations, as float32 (n, labels)."""
        probabilities = self.start()
        for _ in range(iterations):
            self.step(probabilities)
        return probabilities

    def _new_rows(self) -> Array:
        require_memory(4 * self._unary.size)
        return np.zeros(self._unary.shape, np.float32)

    def _narrowed(self, unary: Array) -> Array:
        """Return `unary` as float32 in C order, up to a constant in each row."""
        costs = self._new_rows()

        def narrow(rows: slice) -> None:
            given = np.ascontiguousarray(unary[rows], kernel_dtype(unary.dtype))
            entries, code = as_bytes(flat_view(given).reshape(given.shape))
            narrow_costs(entries, code, np.empty(unary.shape[1]), costs[rows])

        on_threads(narrow, self._tasks, self._threads)
        return costs

    def _update(self, adders: list[CostAdder], probabilities: Array) -> None:
        """Write the softmax of the unary costs plus the kernels', a few rows at a time."""
        costs = self._unary
        n_labels = costs.shape[1]
        scratch = threading.local()

        def update(rows: slice) -> int:
            if not hasattr(scratch, "blocks"):
                scratch.blocks = VectorRows(self._tasks[0].stop, n_labels).blocks
            totals = scratch.blocks[: rows.stop - rows.start]
            stuck = load_costs(flat_view(costs[rows]), n_labels, self._inside[rows], totals)
            if stuck >= 0:
                return int(rows.start) + stuck
            for add in adders:
                add(rows, totals)
            softmax(totals, n_labels, self._inside[rows], probabilities[rows].reshape(-1))
            return -1

        for stuck in on_threads(update, self._tasks, self._threads):
            if stuck >= 0:
                raise ValueError(f"unary is inf for every label of variable {stuck}; expected a finite cost")
