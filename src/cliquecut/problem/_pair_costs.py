"""The cost function that all pairs of a part share: a truncated distance, or one table."""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array

NO_TABLE = np.empty((0, 0))


class PairCost(NamedTuple):
    """The unweighted cost of the labels a and b.

    It is `table[a, b]`, or, if the table is empty, `min(|a - b| ** power, cap)`.
    """

    table: Array  # float64 (n_labels, n_labels), or (0, 0) for a distance
    power: int = 1  # 1 or 2
    cap: float = 0.0

    def is_like(self, other: "PairCost") -> bool:
        """Return True if both are the same distance, or equal tables."""
        is_same_distance = self.power == other.power and self.cap == other.cap
        return is_same_distance and np.array_equal(self.table, other.table)
