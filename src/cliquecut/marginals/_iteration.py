"""The iteration of mean field (Krähenbühl and Koltun, 2011), which updates all variables at once."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from cliquecut._jit import Array


class CostSource(Protocol):
    """Whatever charges a variable's labels by the probabilities of the others."""

    def add_costs(self, probabilities: Array, costs: Array) -> None:
        """Add the expected costs under `probabilities` to `costs`.

        Both are float32 (n, labels) in C order. Outside the mask, probabilities are 0 and costs are not read.
        A cost may be inf, but not NaN or -inf.
        """


class MeanField:
    """Unary costs and the sources of expected costs.

    Args:
        unary: (n, labels) real numbers, or inf to forbid. They are only read.
        sources: the other terms.
        inside: (n,) bool, true for the variables that take part, or None for all.
        threads: the most threads to use, or None for one on each core.
    """

    def __init__(
        self,
        unary: Array,
        sources: Sequence[CostSource],
        inside: Array | None = None,
        threads: int | None = None,
    ) -> None:
        self._unary = unary
        self._sources = sources
        self._inside = slice(None) if inside is None else inside

    def start(self) -> Array:
        """Return the probabilities under the unary costs alone, as float32 (n, labels)."""
        return self._softmax(self._unary)

    def step(self, probabilities: Array) -> None:
        """Overwrite `probabilities`, float32 (n, labels) in C order, with those of the next iteration."""
        costs = np.zeros_like(probabilities)
        for source in self._sources:
            source.add_costs(probabilities, costs)
        probabilities[:] = self._softmax(self._unary + costs)

    def run(self, iterations: int) -> Array:
        """Return the probabilities after some iterations, as float32 (n, labels)."""
        probabilities = self.start()
        for _ in range(iterations):
            self.step(probabilities)
        return probabilities

    def _softmax(self, costs: Array) -> Array:
        probabilities = np.zeros(costs.shape, np.float32)
        kept = costs[self._inside].astype(np.float64)
        odds = np.exp(kept.min(axis=1, keepdims=True) - kept)
        probabilities[self._inside] = odds / odds.sum(axis=1, keepdims=True)
        return probabilities
