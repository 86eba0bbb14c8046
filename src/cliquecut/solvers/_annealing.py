"""Simulated annealing, for frustrated models, whose relaxations say little about good labellings."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cliquecut._checks import integer
from cliquecut._jit import Array, kernel
from cliquecut._limits import check_limit
from cliquecut._pace import by_work
from cliquecut.factors._build import relaxed_factors
from cliquecut.factors._graph import POTTS, FactorGraph, Seats, count_of, seats_by_variable
from cliquecut.problem._quadratic import is_quadratic, quadratic_form
from cliquecut.solvers._factor_graphs import offer_graph_labels
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers._temperatures import Cooling, cooling
from cliquecut.solvers.messages._messages import completed
from cliquecut.solvers.structured._spins import anneal_spins

_STEP = 2**23  # table entries between checks of the clock
_FIRST_SWEEPS = 30.0
_FROZEN = 16  # temperatures: a label that costs this much more is drawn once in ten million times


@dataclass(frozen=True, kw_only=True)
class Annealing(Solver):
    """Simulated annealing, for repulsive and frustrated costs. The temperatures follow from the costs.

    It gives no bound. Two labels with pairs only, as in QUBO and max-cut, are by far the quickest.

    Attributes:
        sweeps: how often each variable is visited. More give lower energies.
    """

    _name = "annealing"
    sweeps: int = 1000

    def __post_init__(self) -> None:
        check_limit("sweeps", integer("sweeps", self.sweeps, minimum=1), 10**8, "take fewer")

    def _minimize(self, run: Run) -> None:
        if is_quadratic(run.problem):
            form = quadratic_form(run.problem, run.check)
            free = np.flatnonzero(form.unary.max(axis=1) < math.inf)
            labels = np.where(form.unary.max(axis=1) < math.inf, run.labels, form.unary.argmin(axis=1))
            anneal_spins(run, form, labels, free, self.sweeps)
        else:
            graph = relaxed_factors(run.problem, run.check).build()
            cool_once(run, graph, completed(graph, run.labels, run), self.sweeps)
            if run.problem.label_set_cost is not None:  # single changes seldom remove a label
                run.delegate(Expansion())


class _Partners(NamedTuple):
    """The Potts factors, listed as in `Seats`, so that a sweep reads them in the order of memory."""

    variable: Array  # at the factor's other seat; -1 if the factor is of another kind
    weight: Array


def _partners(graph: FactorGraph, seats: Seats) -> _Partners:
    is_potts = graph.kind[seats.factor] == POTTS
    others = 2 * graph.first[seats.factor[is_potts]] + 1 - seats.seat[is_potts]
    variable = np.full(len(seats.seat), -1, np.int32)
    variable[is_potts] = graph.variable[others]
    return _Partners(variable, graph.weight[seats.factor])


class _Sampler:
    """Gibbs sampling of a factor graph, from a labelling."""

    def __init__(self, run: Run, graph: FactorGraph, labels: Array) -> None:
        self._run, self._graph, self.labels = run, graph, labels.copy()
        self._seats, self._scratch = seats_by_variable(graph), np.empty(graph.counts().max())
        self._partners = _partners(graph, self._seats)
        self._work = graph.counts() * (np.diff(self._seats.start) + 8)
        self.batch = max(1, _STEP // int(self._work.sum()))
        places = np.bincount(graph.factor_of_seats(), graph.stride * labels[graph.variable], graph.n_factors)
        self._entries = graph.origin + places.astype(np.int64)
        self.rises = np.empty(graph.n)  # at each variable's last visit, from its best label to the next

    def sweep(self, temperatures: Array) -> None:
        """A model too large for a batch of sweeps is swept in pieces."""
        state = self.labels, self._entries, self.rises, self._scratch
        for first in range(0, len(temperatures), self.batch):
            some = temperatures[first : first + self.batch]
            draws = self._run.rng.random((len(some), self._graph.n))
            for step in by_work(self._work, _STEP, self._run.check):
                _gibbs(self._graph, self._seats, self._partners, some, draws, step.start, step.stop, *state)

    def quench(self) -> None:
        self.sweep(np.zeros(3))
        offer_graph_labels(self._run, self.labels)


def cool_once(run: Run, graph: FactorGraph, labels: Array, sweeps: int, heat: float = 1.0) -> Array:
    """Offer and return the labelling after one cooling. With less `heat`, it starts part way down."""
    sampler = _Sampler(run, graph, labels)
    sampler.quench()
    schedule = cooling(sampler.rises, math.ceil(sweeps / heat), run.scale.typical)
    try:
        for temperatures in schedule.batches(sampler.batch, schedule.sweeps - sweeps):
            sampler.sweep(temperatures)
    finally:
        offer_graph_labels(run, sampler.labels)
    sampler.quench()
    run.step()
    return sampler.labels


def anneal(run: Run, graph: FactorGraph, labels: Array, until: float) -> None:
    """Heat the labelling and cool it, again and again: to varied temperatures, and ever more slowly."""
    sampler, spread, sweeps = _Sampler(run, graph, labels), _typical_spread(graph, labels, run), _FIRST_SWEEPS
    while run.elapsed() < until and not run.is_solved:
        hot = spread * 4 ** run.rng.uniform(-1, 1)
        for temperatures in Cooling(hot, 0.03 * hot, int(sweeps)).batches(sampler.batch):
            if run.elapsed() >= until:
                break
            sampler.sweep(temperatures)
        sampler.quench()
        run.step()
        sweeps *= 1 + min(1.0, 10 / sampler.batch)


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
    partners: _Partners,
    temperatures: Array,
    draws: Array,
    start: int,
    stop: int,
    labels: Array,
    entries: Array,
    rises: Array,
    scratch: Array,
) -> None:
    """Redraw the `labels` from `start` to `stop`, once at each temperature, by the uniform `draws`.

    Keeps `entries` up to date: where each factor but a Potts one has its current cost in its table. Notes
    in `rises` what each variable's second best label costs more than its best.
    """
    for t, temperature in enumerate(temperatures):
        for i in range(start, stop):
            costs, current = scratch[: count_of(graph, i)], labels[i]
            for a in range(len(costs)):
                costs[a] = graph.unary[graph.offset[i] + a]
            for k in range(seats.start[i], seats.start[i + 1]):
                weight = partners.weight[k]
                if partners.variable[k] >= 0:
                    agreeing = labels[partners.variable[k]]
                    if agreeing < len(costs):
                        costs[agreeing] -= weight
                else:
                    stride = graph.stride[seats.seat[k]]
                    row = graph.values[entries[seats.factor[k]] - stride * current :]
                    for a in range(len(costs)):
                        costs[a] += weight * row[stride * a]
            chosen, second = current, math.inf
            for a in range(len(costs)):
                if a != current:
                    second = min(second, max(costs[a], costs[chosen]))
                    chosen = a if costs[a] < costs[chosen] else chosen
            lowest, total = costs[chosen], 0.0
            rises[i] = second - lowest
            if second - lowest < _FROZEN * temperature:
                previous = odds = math.nan
                for a in range(len(costs)):
                    if costs[a] != previous:  # labels that no neighbour has often cost the same
                        previous, odds = costs[a], math.exp((lowest - costs[a]) / temperature)
                    total += odds
                    costs[a] = total
                chosen = 0
                while chosen + 1 < len(costs) and costs[chosen] <= draws[t, i] * total:
                    chosen += 1
            if chosen != current:
                labels[i] = chosen
                for k in range(seats.start[i], seats.start[i + 1]):
                    if partners.variable[k] < 0:
                        entries[seats.factor[k]] += graph.stride[seats.seat[k]] * (chosen - current)
