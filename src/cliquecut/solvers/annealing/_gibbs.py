"""Gibbs sampling of a factor graph, with any number of labels and factors of any size."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import by_work
from cliquecut.factors._build import without_auxiliaries
from cliquecut.factors._graph import POTTS, FactorGraph, Seats, count_of, seats_by_variable
from cliquecut.solvers._run import Run

# Table entries read between two looks at the clock. A round choice, which takes some tens of milliseconds.
_ENTRIES_PER_BATCH = 2**23
# Table entries that drawing a label counts for, per label. A rough estimate of the cost of `exp`.
_DRAW_WORK = 8
# Sweeps at zero temperature in a quench. A round choice.
_QUENCH_SWEEPS = 3
# In temperatures. A label that costs this much more than the best would be drawn once in e¹⁶, or ten million,
# visits. If all others do, the best is taken without a draw.
_FROZEN = 16


class _PottsNeighbours(NamedTuple):
    """A copy of the factors' data in the order of `Seats`, so that a sweep reads memory in order."""

    variable: Array  # (n_seats,) the factor's other variable, or -1 if it is not a Potts factor
    weight: Array  # (n_seats,) the factor's weight, whatever its kind


def _potts_neighbours(graph: FactorGraph, seats: Seats) -> _PottsNeighbours:
    is_potts = graph.kind[seats.factor] == POTTS
    # A pair has the seats `first` and `first + 1`, so their sum less one of them is the other.
    other_seats = 2 * graph.first[seats.factor[is_potts]] + 1 - seats.seat[is_potts]
    variable = np.full(len(seats.seat), -1, np.int32)
    variable[is_potts] = graph.variable[other_seats]
    return _PottsNeighbours(variable, graph.weight[seats.factor])


class GibbsSampler:
    """A `Sampler` that starts at `labels`, (graph.n,), and redraws each variable given all the others.

    Attributes:
        graph_labels: (graph.n,) the current labels, with those of the auxiliary variables.
    """

    has_true_energy = False  # the graph may leave out terms, and its auxiliary variables may lag behind

    def __init__(self, run: Run, graph: FactorGraph, labels: Array) -> None:
        self._run = run
        self._graph = graph
        self.graph_labels = labels.copy()
        self._seats = seats_by_variable(graph)
        self._neighbours = _potts_neighbours(graph, self._seats)
        self._work = graph.counts() * (np.diff(self._seats.start) + _DRAW_WORK)
        self.batch = max(1, _ENTRIES_PER_BATCH // int(self._work.sum()))
        offsets = np.bincount(graph.factor_of_seats(), graph.stride * labels[graph.variable], graph.n_factors)
        self._entries = graph.origin + offsets.astype(np.int64)
        self._rises = np.empty(graph.n)
        self._scratch = np.empty(graph.counts().max())

    def sweep(self, temperatures: Array) -> None:
        draws = self._run.rng.random((len(temperatures), self._graph.n))
        # If a single sweep is more work than a batch, it is made in pieces.
        for piece in by_work(self._work, _ENTRIES_PER_BATCH, self._run.check):
            _gibbs(
                self._graph,
                self._seats,
                self._neighbours,
                temperatures,
                draws,
                piece.start,
                piece.stop,
                self.graph_labels,
                self._entries,
                self._rises,
                self._scratch,
            )

    def quench(self) -> Array:
        for done in range(0, _QUENCH_SWEEPS, self.batch):
            self.sweep(np.zeros(min(self.batch, _QUENCH_SWEEPS - done)))
        return self._rises

    def labels(self) -> Array:
        return without_auxiliaries(self._run.problem, self.graph_labels)


@kernel
def _gibbs(
    graph: FactorGraph,
    seats: Seats,
    neighbours: _PottsNeighbours,
    temperatures: Array,
    draws: Array,
    start: int,
    stop: int,
    labels: Array,
    entries: Array,
    rises: Array,
    scratch: Array,
) -> None:
    """Redraw the labels of the variables from `start` to `stop`, once at each temperature.

    Args:
        temperatures: (n_sweeps,)
        draws: (n_sweeps, n) uniform variates.
        labels: (n,), updated in place.
        entries: (n_factors,) the index in `graph.values` of each factor's current cost. Updated in place,
            except for Potts factors.
        rises: (n,), written: the cost of each variable's second best label less that of its best.
        scratch: (most labels of a variable,), overwritten.
    """
    for t, temperature in enumerate(temperatures):
        for i in range(start, stop):
            current = labels[i]

            # The cost of each label, given the other variables, up to a constant.
            costs = scratch[: count_of(graph, i)]
            for a in range(len(costs)):
                costs[a] = graph.unary[graph.offset[i] + a]
            for k in range(seats.start[i], seats.start[i + 1]):
                weight = neighbours.weight[k]
                if neighbours.variable[k] >= 0:
                    agreeing = labels[neighbours.variable[k]]
                    if agreeing < len(costs):
                        costs[agreeing] -= weight
                else:
                    stride = graph.stride[seats.seat[k]]
                    row = graph.values[entries[seats.factor[k]] - stride * current :]
                    for a in range(len(costs)):
                        costs[a] += weight * row[stride * a]

            # The best label, which is the current one in a tie, and the second lowest cost.
            chosen = current
            second = math.inf
            for a in range(len(costs)):
                if a != current:
                    second = min(second, max(costs[a], costs[chosen]))
                    chosen = a if costs[a] < costs[chosen] else chosen
            lowest = costs[chosen]
            rises[i] = second - lowest

            # Draw from the Boltzmann distribution. Its cumulative odds replace the costs.
            if second - lowest < _FROZEN * temperature:
                total = 0.0
                previous_cost = math.nan
                odds = math.nan
                for a in range(len(costs)):
                    if costs[a] != previous_cost:  # labels that no neighbour has often cost the same
                        previous_cost = costs[a]
                        odds = math.exp((lowest - costs[a]) / temperature)
                    total += odds
                    costs[a] = total
                chosen = 0
                while chosen + 1 < len(costs) and costs[chosen] <= draws[t, i] * total:
                    chosen += 1

            if chosen != current:
                labels[i] = chosen
                for k in range(seats.start[i], seats.start[i + 1]):
                    if neighbours.variable[k] < 0:
                        entries[seats.factor[k]] += graph.stride[seats.seat[k]] * (chosen - current)
