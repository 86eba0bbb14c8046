"""Ordered labels by one cut (Ishikawa, 2003). Node `u · (labels - 1) + k` is on the source side if x_u > k.

All costs are rounded down, so the cut's value is a lower bound for the model, whatever was lowered.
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
from cliquecut.problem._layering import Layering, layering_of
from cliquecut.problem._structure import MOST_LABELS
from cliquecut.problem._tables import folded_unary, pair_tables
from cliquecut.solvers._run import Run

_QUANTUM = 2.0**-27  # of a typical cost: a tenth of what a proof may lose on each
_MOST_UNARY = 2.0**46  # quanta
_BYTES_A_NODE, _BYTES_AN_EDGE = 110, 110


def cut_layers(run: Run, most_edges: float, check: Check, begun: Callable[[], object]) -> None:
    """Offer the optimum and its proof, if all pairs are ordered. Raises `TooLarge` past the size given."""
    problem = run.problem
    if problem.n_labels > MOST_LABELS:
        raise TooLarge("too many labels for a layered network")
    layers = _Layers(run, most_edges, check)
    for part in problem.parts():
        for ids, tables, weights in pair_tables(part, problem.n_labels, check) if part.size == 2 else ():
            if (layering := layering_of(tables, run.scale.typical / np.median(weights))) is None:
                return
            layers.add(part.members(ids).astype(np.int64), layering, weights)
    begun()
    labels, bound = layers.solve()
    run.offer(labels if problem.unary.inside is None else labels * problem.unary.inside)
    run.exhaust(bound)
    run.step()


class _Layers:
    def __init__(self, run: Run, most_edges: float, check: Check) -> None:
        problem = run.problem
        self._depth, self._most_edges, self._check = problem.n_labels - 1, most_edges, check
        self._n_nodes = self._n_edges = problem.n_variables * self._depth
        self._make_room(0)
        self._unary = folded_unary(problem.unary, problem.parts(), check)
        self._per_cost = 1 / run.scale.quantum(_QUANTUM * run.scale.typical)
        self._error = 0.0
        # "x > k + 1" implies "x > k".
        lower = np.arange(self._n_nodes).reshape(-1, self._depth)[:, :-1].ravel()
        self._edges = [Edges(lower, lower + 1, np.zeros(len(lower)), np.full(len(lower), LARGEST))]

    def _make_room(self, edges: int) -> None:
        self._n_edges += edges
        if self._n_edges > self._most_edges:
            raise TooLarge("the layered network has too many edges")
        needed = _BYTES_A_NODE * self._n_nodes + _BYTES_AN_EDGE * self._n_edges
        spare_bytes(needed, 0, "the layered network", "use moves")

    def add(self, members: Array, layering: Layering, weights: Array) -> None:
        """Pairs with a layering each, or one for all."""
        table, own, other = np.nonzero((layering.forward > 0) | (layering.backward > 0))
        arcs = layering.forward[table, own, other], layering.backward[table, own, other]
        is_shared = len(layering.first) == 1
        self._make_room(len(table) * (len(weights) if is_shared else 1))
        pair = np.arange(len(weights))[:, None] if is_shared else table
        tails, heads = members[0, pair] * self._depth + own, members[1, pair] * self._depth + other
        capacities = (np.floor(np.minimum(each * weights[pair] * self._per_cost, LARGEST)) for each in arcs)
        self._edges.append(Edges(*map(np.ravel, (tails, heads, *capacities))))
        self._error += float((weights * layering.excess).sum())
        for variables, costs in zip(members, layering[:2], strict=True):
            if costs.any():
                self._check()
                np.add.at(self._unary, variables, weights[:, None] * costs)
                self._error += 1e-15 * float((weights * np.abs(costs).max(axis=1)).sum())

    def solve(self) -> tuple[Array, float]:
        """The labels of the minimum cut, and a lower bound."""
        least = self._unary.min(axis=1)
        if least.max() == math.inf:
            return np.zeros(len(least), np.int32), math.inf
        levels = np.floor(np.minimum((self._unary - least[:, None]) * self._per_cost, _MOST_UNARY))
        if levels.sum() > 2.0**60:  # all supply together must fit int64
            levels = np.minimum(levels, 2**60 // levels.size)
        self._check()
        edges = Edges(*map(np.concatenate, zip(*self._edges, strict=True)))
        del self._edges
        network = minimum_cut(-np.diff(levels, axis=1).ravel(), edges, self._check)
        side, excess = (each[:-1].reshape(-1, self._depth) for each in (network.side, network.excess))
        # The labelling 0 costs its levels, and the best one gains the supply that is left.
        quanta = int((levels[:, 0].astype(np.int64) - excess.clip(0).sum(axis=1)).sum())
        bound = math.fsum(least) + quanta / self._per_cost - self._error - 1e-15 * float(np.abs(least).sum())
        return (side == SOURCE).sum(axis=1, dtype=np.int32), bound
