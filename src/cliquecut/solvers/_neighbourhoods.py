"""Large-neighbourhood search: free a few connected variables, and solve for them exactly."""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._elimination import eliminate, elimination_order
from cliquecut.factors._graph import FactorGraph, ranges, seats_by_variable, starts
from cliquecut.factors._restrict import labels_of, restrict, seats_of
from cliquecut.solvers._factor_graphs import offer_graph_labels
from cliquecut.solvers._run import Run

_BUDGET = 2**21  # table entries for one neighbourhood
_ALL = 10**9  # more labels than any variable has


class Neighbourhoods:
    def __init__(self, run: Run, graph: FactorGraph) -> None:
        self._run, self._graph = run, graph
        self._start, _, self._factors = seats_by_variable(graph)
        # For each number of other labels that a freed variable is offered, how many variables to free.
        self._sizes = {
            offered: min(8.0, graph.n)
            for offered in (1, 3, _ALL)
            if offered == _ALL or offered < graph.counts().max() - 1
        }

    def search(self, labels: Array, until: float, patience: float) -> None:
        """Until the clock says so, or `patience` times as many variables as there are were freed in vain."""
        run, graph, labels, idle = self._run, self._graph, labels.copy(), 0
        while run.elapsed() < until and idle < patience * graph.n and not run.is_solved:
            offered = int(run.rng.choice(list(self._sizes)))
            free = self._grown(int(self._sizes[offered]))
            gain = self._solve(labels, free, offered)
            self._sizes[offered] = min(
                max(1.0, self._sizes[offered] * (0.8 if gain is None else 1.08)), graph.n
            )
            idle = 0 if gain else idle + len(free)
            if gain:
                offer_graph_labels(run, labels)
            run.step()

    def _factors_of(self, variables: Array) -> Array:
        return np.unique(
            self._factors[ranges(self._start[variables], self._start[variables + 1] - self._start[variables])]
        )

    def _grown(self, size: int) -> Array:
        """A ragged patch: each step takes in about half of the variables next to it."""
        graph, rng = self._graph, self._run.rng
        patch = rng.integers(graph.n, size=1)
        while len(patch) < size:
            self._run.check()
            around = np.setdiff1d(graph.variable[seats_of(graph, self._factors_of(patch))], patch)
            around = around if len(around) else rng.integers(graph.n, size=1)
            patch = np.union1d(
                patch, rng.permutation(around)[: min(size - len(patch), (len(around) + 1) // 2)]
            )
        return patch

    def _solve(self, labels: Array, free: Array, offered: int) -> bool | None:
        """Improve `labels` in place. Tells whether that gained; None if the patch is too wide."""
        graph, rng, factors = self._graph, self._run.rng, self._factors_of(free)
        variables = np.union1d(free, graph.variable[seats_of(graph, factors)])
        counts, unary = graph.counts()[variables], graph.unary[labels_of(graph, variables)]
        first, owner = starts(counts)[:-1], np.arange(len(variables)).repeat(counts)
        # Each free variable keeps its label and some others at random, forbidden ones last.
        keys = rng.random(len(unary)) + np.isinf(unary)
        keys[first + labels[variables]] = -1
        rank = np.argsort(np.lexsort((keys, owner))) - first[owner]
        kept = rank <= np.where(np.isin(variables, free), offered, 0)[owner]
        part = restrict(graph, factors, variables, np.where(kept, unary, math.inf), check=self._run.check)
        smaller, order = (
            part.graph._replace(constant=0.0),
            elimination_order(part.graph, _BUDGET, self._run.check),
        )
        if order is None:
            return None
        found, current = eliminate(smaller, order, self._run.check), part.project(labels)
        assert current is not None
        before, after = smaller.energy(current), smaller.energy(found)
        if after <= before and after < math.inf:  # ties let the search drift along plateaus
            labels[variables] = part.lift(found)
        return after < before - self._run.scale.tolerance(after)
