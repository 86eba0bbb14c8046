"""The slope of the energy along each variable's labels, by finite differences."""

import math

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut.model._cliques import Batch, Cliques, gather, load, new_batch, price
from cliquecut.model._rows import Rows, entry_of, length_of, place_of
from cliquecut.problem._problem import Problem


class Gradient:
    """A function from a labelling to the energy's slope at each variable, the others staying as they are."""

    def __init__(self, problem: Problem) -> None:
        self._unary = problem.unary
        self._parts = [(part.widened(), part.ids(), new_batch(part)) for part in problem.parts()]

    def __call__(self, labels: Array) -> Array:
        """Return (n_variables,) central differences, in cost per label.

        They are one-sided next to a forbidden label, and a term that is infinite adds nothing.
        """
        sides = np.empty((2, len(labels)), np.int32)
        rise = np.empty(len(labels))
        _unary_rises(self._unary.rows, labels, sides, rise)
        for part, ids, batch in self._parts:
            _add_clique_rises(part, ids, labels, sides, batch, rise)
        return np.asarray(rise / np.maximum(sides[1] - sides[0], 1))


@kernel
def _unary_rises(unary: Rows, labels: Array, sides: Array, rise: Array) -> None:
    """Find the labels on either side of each variable's own, and the rise of unary cost between them.

    Args:
        labels: (n_variables,).
        sides: (2, n_variables), written: the next label below and the next above. Where there is none, or
            it is forbidden, the variable's own.
        rise: (n_variables,), written: the cost above less the cost below, or 0 if that is not finite.
    """
    for u in range(len(labels)):
        place = place_of(unary, u, labels[u])
        below, cost_below = entry_of(unary, u, max(place - 1, 0))
        above, cost_above = entry_of(unary, u, min(place + 1, length_of(unary, u) - 1))
        if not cost_below < math.inf:
            below, cost_below = entry_of(unary, u, place)
        if not cost_above < math.inf:
            above, cost_above = entry_of(unary, u, place)
        sides[0, u] = below
        sides[1, u] = above
        difference = cost_above - cost_below
        rise[u] = difference if abs(difference) < math.inf else 0.0


@kernel
def _add_clique_rises(
    cliques: Cliques, ids: Array, labels: Array, sides: Array, batch: Batch, rise: Array
) -> None:
    """Add the rise of each clique's cost as each member alone goes from its lower side to its upper one.

    Args:
        ids: (n_cliques,) the cliques to price.
        labels: (n_variables,).
        sides: (2, n_variables), from `_unary_rises`.
        batch: scratch space, overwritten.
        rise: (n_variables,), updated in place.
    """
    for start in range(0, len(ids), len(batch.weights)):
        count = min(len(batch.weights), len(ids) - start)
        load(cliques, ids[start : start + count], batch)
        for argument in range(len(cliques.arguments)):
            gather(labels, batch.members[cliques.arguments[argument]], count, batch.x[argument])
        for member in range(len(batch.members)):
            variables = batch.members[member]
            for side in range(3):  # below, above, and then back to the variable's own label
                source = sides[side] if side < 2 else labels
                for argument in range(len(cliques.arguments)):
                    if cliques.arguments[argument] == member:
                        gather(source, variables, count, batch.x[argument])
                if side < 2:
                    price(cliques, batch, batch.costs[side, :count])
            for b in range(count):
                difference = (batch.costs[1, b] - batch.costs[0, b]) * batch.weights[b]
                rise[variables[b]] += difference if abs(difference) < math.inf else 0.0
