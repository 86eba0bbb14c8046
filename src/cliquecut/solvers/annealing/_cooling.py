"""The one loop of annealing, `cool`, and the three ways in which solvers use it."""

import math
from typing import Protocol

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._graph import FactorGraph
from cliquecut.problem._quadratic import Quadratic
from cliquecut.solvers._run import Run
from cliquecut.solvers.annealing._gibbs import GibbsSampler
from cliquecut.solvers.annealing._metropolis import MetropolisSampler
from cliquecut.solvers.annealing._temperatures import Schedule, schedule_from_rises

# The constants of reheating are round choices. The random peaks and growing lengths make up for a poor one.
# Sweeps in the first cooling. With fewer, a result comes sooner but is rougher.
_FIRST_SWEEPS = 30.0
# Each cooling starts at the typical spread of the costs, times or divided by up to this factor.
_PEAK_RANGE = 4
# Each cooling ends at this share of its first temperature.
_COLD_SHARE = 0.03
# Each cooling is longer than the last by this many sweeps per batch, and at most twice as long. A small
# model has long batches, and so gets many coolings of nearly equal length.
_GROWTH_PER_BATCH = 10


class Sampler(Protocol):
    """A Markov chain on the labellings of a run's problem.

    Attributes:
        batch: the number of sweeps to make between two looks at the clock.
        has_true_energy: False if the chain follows an energy that only approximates the problem's.
    """

    batch: int
    has_true_energy: bool

    def sweep(self, temperatures: Array) -> None:
        """Visit each variable once at each of the temperatures, (n_sweeps,). The run may stop this."""

    def quench(self) -> Array:
        """Descend at zero temperature, and return what each variable's cheapest change then costs."""

    def labels(self) -> Array:
        """Return a copy of the current labels of the problem's variables, (n_variables,)."""


def cool(run: Run, sampler: Sampler, schedule: Schedule, until: float = math.inf) -> None:
    """Sweep through a schedule, quench, and offer the labels. They are offered even if the run is stopped.

    Args:
        until: the run's time, in seconds, at which the rest of the schedule is skipped.
    """
    try:
        for temperatures in schedule.batches(sampler.batch):
            if run.elapsed() >= until:
                break
            sampler.sweep(temperatures)
        if not sampler.has_true_energy:
            run.offer(sampler.labels())  # the quench may raise the true energy
        sampler.quench()
    finally:
        run.offer(sampler.labels())
    run.step()


def cool_once(run: Run, graph: FactorGraph, labels: Array, sweeps: int, heat: float = 1.0) -> Array:
    """Heat a labelling of a factor graph, cool it once, and offer the result.

    Args:
        labels: (graph.n,) the start, which is not changed.
        heat: the share of the whole schedule, from its cold end, over which the `sweeps` are spread. Below
            1, more of the start survives.

    Returns:
        The cooled labels, (graph.n,).
    """
    sampler = GibbsSampler(run, graph, labels)
    rises = sampler.quench()
    run.offer(sampler.labels())
    whole = schedule_from_rises(rises, math.ceil(sweeps / heat), run.scale.typical)
    cool(run, sampler, whole._replace(first_sweep=whole.sweeps - sweeps))
    return sampler.graph_labels


def anneal_spins(run: Run, form: Quadratic, labels: Array, free: Array, sweeps: int) -> Array:
    """Heat some variables of a problem with two labels, cool them once, and offer the result.

    Args:
        labels: (n_variables,) the start, which is not changed.
        free: (n_free,) the variables that may change.

    Returns:
        The cooled labels, (n_variables,).
    """
    sampler = MetropolisSampler(run, form, labels, free)
    cool(run, sampler, schedule_from_rises(sampler.quench(), sweeps, run.scale.typical))
    return sampler.labels()


def anneal(run: Run, graph: FactorGraph, labels: Array, until: float) -> None:
    """Reheat and cool a labelling again and again, from varied temperatures and ever more slowly.

    Args:
        labels: (graph.n,) the start, which is not changed.
        until: the run's time, in seconds, at which to return.
    """
    sampler = GibbsSampler(run, graph, labels)
    spread = _typical_spread(run, graph, labels)
    sweeps = _FIRST_SWEEPS
    while run.elapsed() < until and not run.is_solved:
        hot = spread * _PEAK_RANGE ** run.rng.uniform(-1, 1)
        cool(run, sampler, Schedule(hot, _COLD_SHARE * hot, int(sweeps)), until)
        sweeps *= 1 + min(1.0, _GROWTH_PER_BATCH / sampler.batch)


def _typical_spread(run: Run, graph: FactorGraph, labels: Array) -> float:
    """Estimate how much the summed cost of a variable's factors varies, as if they varied independently."""
    random_labels = (run.rng.random(graph.n) * graph.counts()).astype(np.int32)
    with np.errstate(invalid="ignore"):
        changes = np.abs(graph.factor_costs(random_labels) - graph.factor_costs(labels))
    changes = changes[np.isfinite(changes) & (changes > 0)]
    if not len(changes):
        return run.scale.typical
    factors_per_variable = len(graph.variable) / graph.n
    return float(np.median(changes)) * math.sqrt(factors_per_variable)
