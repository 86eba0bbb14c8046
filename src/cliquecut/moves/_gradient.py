"""The slope of the energy along each variable's labels, by finite differences."""

import math

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut.model._cliques import Batch, Cliques, gather, load, new_batch, price
from cliquecut.model._rows import Rows, entry_of, length_of, place_of
from cliquecut.problem._problem import Problem


class Gradient:
    def __init__(self, problem: Problem) -> None:
        self._unary = problem.unary
        self._parts = [(part.widened(), part.ids(), new_batch(part)) for part in problem.parts()]

    def __call__(self, labels: Array) -> Array:
        """Central differences; one-sided next to a forbidden label, and 0 for a term that is infinite."""
        sides, slope = np.empty((2, len(labels)), np.int32), np.empty(len(labels))
        _unary_slopes(self._unary.rows, labels, sides, slope)
        for part, ids, batch in self._parts:
            _add_slopes(part, ids, labels, sides, batch, slope)
        return np.asarray(slope / np.maximum(sides[1] - sides[0], 1))


@kernel
def _unary_slopes(unary: Rows, labels: Array, sides: Array, slope: Array) -> None:
    """Write each label's neighbours in its row to `sides`, and the rise between their costs to `slope`."""
    for u in range(len(labels)):
        place = place_of(unary, u, labels[u])
        below, low = entry_of(unary, u, max(place - 1, 0))
        above, high = entry_of(unary, u, min(place + 1, length_of(unary, u) - 1))
        if not low < math.inf:
            below, low = entry_of(unary, u, place)
        if not high < math.inf:
            above, high = entry_of(unary, u, place)
        sides[0, u], sides[1, u], slope[u] = below, above, high - low if abs(high - low) < math.inf else 0.0


@kernel
def _add_slopes(
    cliques: Cliques, ids: Array, labels: Array, sides: Array, batch: Batch, slope: Array
) -> None:
    """Add to `slope` the rise of the cliques `ids` as each member goes between its two `sides`."""
    for start in range(0, len(ids), len(batch.weights)):
        count = min(len(batch.weights), len(ids) - start)
        load(cliques, ids[start : start + count], batch)
        for a in range(len(cliques.arguments)):
            gather(labels, batch.members[cliques.arguments[a]], count, batch.x[a])
        for j in range(len(batch.members)):
            members = batch.members[j]
            for side in range(3):
                for a in range(len(cliques.arguments)):
                    if cliques.arguments[a] == j:
                        gather(sides[side] if side < 2 else labels, members, count, batch.x[a])
                if side < 2:
                    price(cliques, batch, batch.costs[side, :count])
            for b in range(count):
                step = (batch.costs[1, b] - batch.costs[0, b]) * batch.weights[b]
                slope[members[b]] += step if abs(step) < math.inf else 0.0
