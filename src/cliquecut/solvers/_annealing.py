"""Simulated annealing, for frustrated models, whose relaxations say little about good labellings."""

import math

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import by_work
from cliquecut.factors._graph import FactorGraph, Seats, count_of, seats_by_variable
from cliquecut.solvers._factor_graphs import offer_graph_labels
from cliquecut.solvers._run import Run

_STEP = 2**23  # table entries between checks of the clock
_FIRST_SWEEPS = 30


def anneal(run: Run, graph: FactorGraph, labels: Array, until: float) -> None:
    """Heat the labelling and cool it, again and again: to varied temperatures, and ever more slowly."""
    labels, scratch, factor = labels.copy(), np.empty(graph.counts().max()), graph.factor_of_seats()
    seats = seats_by_variable(graph)
    work = graph.counts() * (np.diff(seats.start) + 8)
    batch = max(1, _STEP // int(work.sum()))
    spread = _typical_spread(graph, labels, run)

    def sweep(temperatures: Array, draws: Array, entries: Array) -> None:
        """A model too large for a batch of sweeps is swept in pieces."""
        for first in range(0, len(temperatures), batch):
            some = slice(first, first + batch)
            for step in by_work(work, _STEP, run.check):
                _gibbs(
                    graph,
                    seats,
                    temperatures[some],
                    draws[some],
                    step.start,
                    step.stop,
                    labels,
                    entries,
                    scratch,
                )

    sweeps = float(_FIRST_SWEEPS)
    while run.elapsed() < until and not run.is_solved:
        entries = graph.origin + np.bincount(
            factor, graph.stride * labels[graph.variable], graph.n_factors
        ).astype(np.int64)
        temperatures = spread * 4 ** run.rng.uniform(-1, 1) * np.geomspace(1, 0.03, int(sweeps))
        for start in range(0, len(temperatures), batch):
            some = temperatures[start : start + batch]
            if run.elapsed() >= until:  # no time to cool slowly
                some = np.zeros_like(some)
            sweep(some, run.rng.random((len(some), graph.n)), entries)
            if run.elapsed() >= until:
                break
        sweep(np.zeros(3), np.zeros((3, graph.n)), entries)
        offer_graph_labels(run, labels)
        run.step()
        sweeps *= 1 + min(1.0, 10 / batch)


def _typical_spread(graph: FactorGraph, labels: Array, run: Run) -> float:
    """How much a variable's factors vary, taken together, if their changes were independent."""
    other = (run.rng.random(graph.n) * graph.counts()).astype(np.int32)
    with np.errstate(invalid="ignore"):
        changes = np.abs(graph.factor_costs(other) - graph.factor_costs(labels))
    changes = changes[np.isfinite(changes) & (changes > 0)]
    return (
        float(np.median(changes)) * math.sqrt(len(graph.variable) / graph.n)
        if len(changes)
        else run.scale.typical
    )


@kernel
def _gibbs(
    graph: FactorGraph,
    seats: Seats,
    temperatures: Array,
    draws: Array,
    start: int,
    stop: int,
    labels: Array,
    entries: Array,
    scratch: Array,
) -> None:
    """Redraw the `labels` from `start` to `stop`, once at each temperature, by the uniform `draws`.

    Keeps `entries` up to date: where each factor's current cost stands in its table.
    """
    for t, temperature in enumerate(temperatures):
        for i in range(start, stop):
            costs, current = scratch[: count_of(graph, i)], labels[i]
            for a in range(len(costs)):
                costs[a] = graph.unary[graph.offset[i] + a]
            for k in range(seats.start[i], seats.start[i + 1]):
                f, stride = seats.factor[k], graph.stride[seats.seat[k]]
                row, weight = graph.values[entries[f] - stride * current :], graph.weight[f]
                for a in range(len(costs)):
                    costs[a] += weight * row[stride * a]
            chosen = current
            for a in range(len(costs)):
                chosen = a if costs[a] < costs[chosen] else chosen
            lowest, total = costs[chosen], 0.0
            if temperature > 0 and lowest < math.inf:
                for a in range(len(costs)):
                    total += math.exp((lowest - costs[a]) / temperature)
                    costs[a] = total
                chosen = 0
                while chosen + 1 < len(costs) and costs[chosen] <= draws[t, i] * total:
                    chosen += 1
            if chosen != current:
                labels[i] = chosen
                for k in range(seats.start[i], seats.start[i + 1]):
                    entries[seats.factor[k]] += graph.stride[seats.seat[k]] * (chosen - current)
