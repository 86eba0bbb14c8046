"""Large-neighbourhood search: free a few connected variables, and solve for them exactly.

Each patch is solved by elimination. Patches grow while they can be solved, and shrink when they cannot.
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._elimination import eliminate, elimination_order
from cliquecut.factors._graph import FactorGraph, ranges, seats_by_variable, starts
from cliquecut.factors._restrict import labels_of, restrict, seats_of
from cliquecut.solvers._factor_graphs import offer_graph_labels
from cliquecut.solvers._run import Run

# The most table entries for the elimination of one patch. A round choice, which keeps each step short.
_BUDGET = 2**21
# More labels than any variable has.
_ALL = 10**9
# How many other labels a freed variable may be offered. With fewer labels, larger patches fit the budget.
_LABEL_CHOICES = (1, 3, _ALL)
# Variables in the first patch. The size adapts, so this hardly matters.
_FIRST_SIZE = 8.0
# Factors by which the size changes after a patch that fits the budget, and after one that does not. At the
# size where they balance, about one patch in four is too wide.
_GROWTH = 1.08
_SHRINKAGE = 0.8


class Neighbourhoods:
    """A search that solves random patches of a factor graph by variable elimination."""

    def __init__(self, run: Run, graph: FactorGraph) -> None:
        self._run = run
        self._graph = graph
        self._seats = seats_by_variable(graph)
        most_other_labels = graph.counts().max() - 1
        # For each number of other labels that a freed variable is offered, how many variables to free.
        self._sizes = {
            n_offered: min(_FIRST_SIZE, graph.n)
            for n_offered in _LABEL_CHOICES
            if n_offered == _ALL or n_offered < most_other_labels
        }

    def search(self, labels: Array, until: float, patience: float) -> None:
        """Improve a labelling patch by patch, and offer each improvement to the run.

        Args:
            labels: (graph.n,) the start, which is not changed.
            until: the run's time, in seconds, at which to return.
            patience: return once this many times `graph.n` variables in a row were freed without a gain.
        """
        run = self._run
        n = self._graph.n
        labels = labels.copy()
        freed_in_vain = 0
        while run.elapsed() < until and freed_in_vain < patience * n and not run.is_solved:
            n_offered = int(run.rng.choice(list(self._sizes)))
            size = self._sizes[n_offered]
            free = self._random_patch(int(size))
            has_gained = self._solve(labels, free, n_offered)
            size *= _SHRINKAGE if has_gained is None else _GROWTH
            self._sizes[n_offered] = min(max(1.0, size), n)
            if has_gained:
                freed_in_vain = 0
                offer_graph_labels(run, labels)
            else:
                freed_in_vain += len(free)
            run.step()

    def _factors_of(self, variables: Array) -> Array:
        """Return the factors that contain any of the variables, in ascending order."""
        first = self._seats.start[variables]
        degrees = self._seats.start[variables + 1] - first
        return np.unique(self._seats.factor[ranges(first, degrees)])

    def _random_patch(self, size: int) -> Array:
        """Grow a ragged patch from a random variable. Each step takes in about half of its neighbours."""
        graph = self._graph
        rng = self._run.rng
        patch = rng.integers(graph.n, size=1)
        while len(patch) < size:
            self._run.check()
            neighbours = np.setdiff1d(graph.variable[seats_of(graph, self._factors_of(patch))], patch)
            if not len(neighbours):  # the patch is a whole component, so it jumps to another
                neighbours = rng.integers(graph.n, size=1)
            n_taken = min(size - len(patch), (len(neighbours) + 1) // 2)
            patch = np.union1d(patch, rng.permutation(neighbours)[:n_taken])
        return patch

    def _solve(self, labels: Array, free: Array, n_offered: int) -> bool | None:
        """Give the variables `free` their best labels, in place in `labels`, (graph.n,).

        Returns:
            True if the energy fell, False if it did not, and None if the patch is too wide to eliminate.
        """
        check = self._run.check
        factors = self._factors_of(free)
        variables = np.union1d(free, self._graph.variable[seats_of(self._graph, factors)])
        unary = self._offered_unary(labels, variables, free, n_offered)
        part = restrict(self._graph, factors, variables, unary, check=check)
        order = elimination_order(part.graph, _BUDGET, check)
        if order is None:
            return None
        patch = part.graph._replace(constant=0.0)
        found = eliminate(patch, order, check)
        current = part.project(labels)
        assert current is not None
        before = patch.energy(current)
        after = patch.energy(found)
        if after <= before and after < math.inf:  # ties let the search drift along plateaus
            labels[variables] = part.lift(found)
        return after < before - self._run.scale.tolerance(after)

    def _offered_unary(self, labels: Array, variables: Array, free: Array, n_offered: int) -> Array:
        """Return the unary costs of `variables`, one after another, with inf for labels not on offer.

        Each variable keeps its current label, and a free one also `n_offered` others, at random.
        """
        counts = self._graph.counts()[variables]
        unary = self._graph.unary[labels_of(self._graph, variables)]
        first = starts(counts)[:-1]
        owner = np.arange(len(variables)).repeat(counts)
        # Rank each variable's labels at random, but with the current one first and forbidden ones last.
        keys = self._run.rng.random(len(unary)) + np.isinf(unary)
        keys[first + labels[variables]] = -1
        rank = np.argsort(np.lexsort((keys, owner))) - first[owner]
        last_rank = np.where(np.isin(variables, free), n_offered, 0)
        return np.where(rank <= last_rank[owner], unary, math.inf)
