"""Ordered labels by one minimum cut of a layered network (Ishikawa, 2003; Schlesinger and Flach, 2006).

Each variable u is a column of nodes. Node `u · (n_labels - 1) + k` is on the source side if u's label is
above k. All costs are rounded down or lowered, so the value of the cut is a lower bound for the model.
"""

import math
from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import TooLarge
from cliquecut._memory import spare_bytes
from cliquecut._pace import Check
from cliquecut.flow._listed import LARGEST, Edges, minimum_cut
from cliquecut.flow._network import SOURCE
from cliquecut.problem._huge import floored, steps_per_cost
from cliquecut.problem._layering import Layering, layering_of
from cliquecut.problem._structure import MOST_LABELS
from cliquecut.problem._tables import folded_unary, pair_tables
from cliquecut.solvers._run import Run

# In integer steps. A larger unary cost is lowered to this, about 5e5 typical costs.
_MOST_UNARY = 2.0**46
# In integer steps. The excess of all nodes together must fit int64.
_MOST_TOTAL_UNARY = 2**60
# The error of one float64 addition, with some margin, as a share of the size of its terms.
_ROUNDING = 1e-15
# Estimates of the peak memory, with the copies that are made while the network is built.
_BYTES_A_NODE = 110
_BYTES_AN_EDGE = 110


def cut_layers(run: Run, most_edges: float, check: Check, begun: Callable[[], object]) -> None:
    """Offer the run the optimum and its proof, or do nothing if some pair's costs are not ordered.

    Args:
        begun: called once all pairs have proved ordered, just before the cut.

    Raises:
        TooLarge: the network would have more than `most_edges` edges, or would not fit in memory.
    """
    problem = run.problem
    if problem.n_labels > MOST_LABELS:
        raise TooLarge("too many labels for a layered network")
    network = _LayeredNetwork(run, most_edges, check)
    for part in problem.parts():
        if part.size != 2:
            continue
        for ids, tables, weights in pair_tables(part, problem.n_labels, check):
            layering = layering_of(tables, run.scale.typical / np.median(weights))
            if layering is None:
                return
            network.add_pairs(part.members(ids).astype(np.int64), layering, weights)
    begun()
    labels, bound = network.solve()
    run.offer(labels if problem.unary.inside is None else labels * problem.unary.inside)
    run.exhaust(bound)
    run.step()


class _LayeredNetwork:
    """The edges and unary costs of a layered network. It is filled pair by pair, and solved once."""

    def __init__(self, run: Run, most_edges: float, check: Check) -> None:
        problem = run.problem
        self._check = check
        self._most_edges = most_edges
        self._n_layers = problem.n_labels - 1
        self._n_nodes = problem.n_variables * self._n_layers
        self._n_edges = 0
        self._reserve_edges(self._n_nodes)
        self._unary = folded_unary(problem.unary, problem.parts(), check)  # (n_variables, n_labels)
        self._per_cost = steps_per_cost(run.scale)
        self._error = 0.0  # by how much the network may overstate an energy
        # These edges cannot be cut, so that "label > k + 1" implies "label > k".
        lower = np.arange(self._n_nodes).reshape(-1, self._n_layers)[:, :-1].ravel()
        self._edges = [Edges(lower, lower + 1, np.zeros(len(lower)), np.full(len(lower), LARGEST))]

    def _reserve_edges(self, count: int) -> None:
        """Count edges before they are allocated, and raise `TooLarge` if they are too many."""
        self._n_edges += count
        if self._n_edges > self._most_edges:
            raise TooLarge("the layered network has too many edges")
        needed = _BYTES_A_NODE * self._n_nodes + _BYTES_AN_EDGE * self._n_edges
        spare_bytes(needed, 0, "the layered network", "use moves")

    def add_pairs(self, members: Array, layering: Layering, weights: Array) -> None:
        """Add the edges and unary costs of some pairs.

        Args:
            members: (2, n_pairs) variables.
            layering: of one table for each pair, or of one for all.
            weights: (n_pairs,), positive.
        """
        table, tail_layer, head_layer = np.nonzero((layering.forward > 0) | (layering.backward > 0))
        if len(layering.first) == 1:
            self._reserve_edges(len(table) * len(weights))
            pair = np.arange(len(weights))[:, None]  # broadcasts, so every pair gets every arc
        else:
            self._reserve_edges(len(table))
            pair = table
        tails = members[0, pair] * self._n_layers + tail_layer
        heads = members[1, pair] * self._n_layers + head_layer

        def capacities(arcs: Array) -> Array:
            costs = arcs[table, tail_layer, head_layer] * weights[pair]
            return floored(costs, self._per_cost, LARGEST).ravel()

        forward = capacities(layering.forward)
        backward = capacities(layering.backward)
        self._edges.append(Edges(tails.ravel(), heads.ravel(), forward, backward))
        self._error += float((weights * layering.error).sum())
        for variables, costs in zip(members, (layering.first, layering.second), strict=True):
            if costs.any():
                self._check()
                np.add.at(self._unary, variables, weights[:, None] * costs)
                self._error += _ROUNDING * float((weights * np.abs(costs).max(axis=1)).sum())

    def solve(self) -> tuple[Array, float]:
        """Return the (n_variables,) labels of the minimum cut, and a lower bound on the energy."""
        least = self._unary.min(axis=1)
        if least.max() == math.inf:
            return np.zeros(len(least), np.int32), math.inf
        unary = floored(self._unary - least[:, None], self._per_cost, _MOST_UNARY)
        if unary.sum() > _MOST_TOTAL_UNARY:
            unary = np.minimum(unary, _MOST_TOTAL_UNARY // unary.size)
        self._check()
        edges = Edges(*map(np.concatenate, zip(*self._edges, strict=True)))
        del self._edges  # frees the pieces before the flow needs the memory
        network = minimum_cut(-np.diff(unary, axis=1).ravel(), edges, self._check)
        side = network.side[:-1].reshape(-1, self._n_layers)
        excess = network.excess[:-1].reshape(-1, self._n_layers)
        # The minimum cut costs what label 0 does everywhere, less the excess that found no way to the sink.
        steps = int((unary[:, 0].astype(np.int64) - excess.clip(0).sum(axis=1)).sum())
        rounding = _ROUNDING * float(np.abs(least).sum())
        bound = math.fsum(least) + steps / self._per_cost - self._error - rounding
        return (side == SOURCE).sum(axis=1, dtype=np.int32), bound
