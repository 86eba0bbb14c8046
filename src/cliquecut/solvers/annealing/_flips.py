"""Metropolis sampling of two labels, with factors of any size.

Each factor's current table entry and each variable's rise are kept up to date, so a visit that flips nothing
takes constant time, and a flip reads two entries for each member of its factors, however large their tables.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut._pace import by_work
from cliquecut.factors._build import without_auxiliaries
from cliquecut.factors._graph import FactorGraph, Seats, seats_by_variable
from cliquecut.problem._huge import huge_cost
from cliquecut.solvers._run import Run

# Table entries read between two looks at the clock, if every variable flips. Some tens of milliseconds.
_ENTRIES_PER_BATCH = 2**25
# Entries that a sweep counts for by itself. It keeps a tiny model's batch short.
_SWEEP_OVERHEAD = 2**13
# Exponential variates that are drawn once; each sweep reads them from a random place. A power of two, so that
# a mask wraps the index, and few enough (128 kB) to leave the processor's cache to the tables.
_N_DRAWS = 2**14
# Sweeps at zero temperature in a quench. A round choice.
_QUENCH_SWEEPS = 5


class _Chain(NamedTuple):
    """The state of the chain. A factor's cost is clipped at its ceiling."""

    labels: Array  # (n,)
    rises: Array  # (n,) what flipping each variable costs; inf if it has one label only
    entries: Array  # (n_factors,) the index in `graph.values` of each factor's current cost
    steps: Array  # (n_seats,) what flipping the seat's variable adds to its factor's entry
    ceilings: Array  # (n_factors,)


class FlipSampler:
    """A `Sampler` for a graph whose variables have at most two labels. It must be started before a sweep.

    A factor is *broken* if it costs hugely more than its least, which is how constraints are stated.

    Attributes:
        influence: how much all the other costs of a usual variable can change when it flips.
    """

    has_true_energy = False  # broken factors pay a penalty in place of their cost

    def __init__(self, run: Run, graph: FactorGraph) -> None:
        self._run = run
        self._graph = graph
        self._seats = seats_by_variable(graph)
        self._is_free = graph.counts() == 2
        self._huge = huge_cost(run.scale.typical)
        self._draws = run.rng.standard_exponential(_N_DRAWS)
        entries = 2 * int((np.diff(graph.first) ** 2).sum()) + graph.n + _SWEEP_OVERHEAD
        self.batch = max(1, _ENTRIES_PER_BATCH // entries)

        self._unary_rises = graph.unary[graph.offset[1:] - 1] - graph.unary[graph.offset[:-1]]
        self._least = np.empty(graph.n_factors)
        spreads = np.empty(graph.n_factors)
        for piece in by_work(graph.entries(), _ENTRIES_PER_BATCH, run.check):
            _measure_factors(graph, piece.start, piece.stop, self._huge, self._least, spreads)
        sums = np.bincount(graph.variable, spreads[graph.factor_of_seats()], graph.n)
        sums = sums + np.abs(self._unary_rises)
        sums = sums[(sums > 0) & (sums < self._huge)]
        usual = float(np.median(sums)) if len(sums) else run.scale.typical
        self.influence = max(usual, float(spreads.max(initial=0)))

    def start(self, labels: Array, penalty: float = math.inf) -> None:
        """Go to a copy of `labels`, (graph.n,). No factor then costs over `penalty` above its least."""
        graph = self._graph
        offsets = np.add.reduceat(graph.stride * labels[graph.variable], graph.first[:-1])
        signs = np.where(self._is_free, 1 - 2 * labels, 0)
        rises = np.full(graph.n, math.inf)
        np.multiply(signs, self._unary_rises, out=rises, where=self._is_free)
        self._chain = _Chain(
            labels=labels.astype(np.int32),
            rises=rises,
            entries=graph.origin + offsets,
            steps=graph.stride * signs[graph.variable],
            ceilings=self._least + min(penalty, self._huge),
        )
        _add_factor_rises(graph, self._chain)

    def is_broken(self, labels: Array) -> bool:
        """Return True if a labelling, (graph.n,), breaks some factor."""
        return bool((self._graph.factor_costs(labels) >= self._least + self._huge).any())

    def sweep(self, temperatures: Array) -> None:
        self._flip(temperatures)
        self._run.check()

    def quench(self) -> Array:
        self._flip(np.zeros(_QUENCH_SWEEPS))
        return self._chain.rises

    def labels(self) -> Array:
        return without_auxiliaries(self._run.problem, self._chain.labels)

    def graph_labels(self) -> Array:
        """Return a copy of the current labels, (graph.n,)."""
        return self._chain.labels.copy()

    def _flip(self, temperatures: Array) -> None:
        first_draws = self._run.rng.integers(_N_DRAWS, size=len(temperatures))
        _flips(self._graph, self._seats, self._chain, temperatures, self._draws, first_draws)


@kernel
def _measure_factors(
    graph: FactorGraph, start: int, stop: int, huge: float, least: Array, spreads: Array
) -> None:
    """Measure the tables of the factors from `start` to `stop`.

    Args:
        least: (n_factors,), written: each factor's least cost.
        spreads: (n_factors,), written: how far above that lies its largest cost that is not huge.
    """
    for f in range(start, stop):
        first = graph.first[f]
        leader = graph.variable[first]
        size = graph.stride[first] * (graph.offset[leader + 1] - graph.offset[leader])
        table = graph.values[graph.origin[f] : graph.origin[f] + size]
        weight = graph.weight[f]
        lowest = math.inf
        for value in table:
            if value < math.inf:  # under a negative weight, inf only pads a table
                lowest = min(lowest, weight * value)
        lowest = lowest if lowest < math.inf else 0.0
        highest = lowest
        for value in table:
            if weight * value < lowest + huge:
                highest = max(highest, weight * value)
        least[f] = lowest
        spreads[f] = highest - lowest


@helper
def _cost(values: Array, entry: int, weight: float, ceiling: float) -> float:
    cost = weight * values[u32(entry)]
    return float(cost if cost < ceiling else ceiling)


@kernel
def _add_factor_rises(graph: FactorGraph, chain: _Chain) -> None:
    """Add to `chain.rises` how much each factor's cost changes when one of its members flips."""
    for f, entry in enumerate(chain.entries):
        cost = _cost(graph.values, entry, graph.weight[f], chain.ceilings[f])
        for seat in range(graph.first[f], graph.first[f + 1]):
            flipped = _cost(graph.values, entry + chain.steps[seat], graph.weight[f], chain.ceilings[f])
            chain.rises[graph.variable[seat]] += flipped - cost


@kernel
def _flips(
    graph: FactorGraph, seats: Seats, chain: _Chain, temperatures: Array, draws: Array, first_draws: Array
) -> None:
    """Sweep once at each temperature, and update the chain in place.

    A variable flips if that costs less than the temperature times an exponential variate, which happens
    with Metropolis's probability.

    Args:
        temperatures: (n_sweeps,)
        draws: (_N_DRAWS,) standard exponential variates.
        first_draws: (n_sweeps,) where in `draws` each sweep starts to read.
    """
    labels, rises, entries, steps, ceilings = chain
    values = graph.values
    for t in range(len(temperatures)):
        temperature = temperatures[t]
        first_draw = first_draws[t]
        for i in range(len(labels)):
            rise = rises[i]
            if not rise < temperature * draws[u32((first_draw + i) & (_N_DRAWS - 1))]:
                continue
            labels[i] ^= 1
            for k in range(seats.start[i], seats.start[i + 1]):
                f = u32(seats.factor[u32(k)])
                own_seat = u32(seats.seat[u32(k)])
                weight = graph.weight[f]
                ceiling = ceilings[f]
                old = entries[f]
                new = old + steps[own_seat]
                change = _cost(values, new, weight, ceiling) - _cost(values, old, weight, ceiling)
                own_step = steps[own_seat]
                steps[own_seat] = 0  # the loop then leaves the variable's own rise alone, with no branch
                for seat in range(graph.first[f], graph.first[u32(f + 1)]):
                    step = steps[u32(seat)]
                    after = _cost(values, new + step, weight, ceiling)
                    before = _cost(values, old + step, weight, ceiling)
                    rises[u32(graph.variable[u32(seat)])] += after - before - change
                steps[own_seat] = -own_step
                entries[f] = new
            rises[i] = -rise
