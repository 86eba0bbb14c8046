"""How the default method anneals two labels under cliques of three or more.

It cools several times, and each region in which two results differ takes the better one
(`factors/_crossover.py`). While constraints are broken, a penalty stands in for them, and the coolings get
ever longer.
"""

import math

from cliquecut._jit import Array
from cliquecut.factors._crossover import crossed
from cliquecut.factors._graph import FactorGraph
from cliquecut.problem._huge import huge_cost
from cliquecut.solvers._factor_graphs import offer_graph_labels
from cliquecut.solvers._run import Run
from cliquecut.solvers.annealing._cooling import cool
from cliquecut.solvers.annealing._flips import FlipSampler
from cliquecut.solvers.annealing._temperatures import Schedule, schedule_from_rises

# The sweeps of each cooling. Short ones give an early answer, and rises from which to set the temperatures.
# On images their best regions add up, whereas random clauses gain only from a long one.
_SWEEPS = (30, 100, 200, 400, 1200)
# If the last three of those gain this share of the costs paid, a long cooling follows. It skips the hottest
# sweeps, which take the most time. Tuned on: random 3-SAT, which gets it, and patch priors, which do not.
_LARGE_GAIN = 0.02
_LONG_SWEEPS = 6000
_LONG_HEAT = 0.6
# Coolings end at this share of the usual last temperature: with many ties, a few bad flips last long.
_COLDER = 0.45

# The temperatures between which random clauses freeze, as shares of the penalty for breaking one.
_HOT_PENALTY = 0.3
_COLD_PENALTY = 0.12
# In usual influences of the other costs. A low penalty lets those guide the search, but may be worth paying,
# so each further cooling doubles it.
_FIRST_PENALTY = 8
_FIRST_SWEEPS = 250  # of the search for an allowed labelling; each further cooling is twice as long
# A cooling of that search has at most this many sweeps for each pair of variables, so that a small model
# with no allowed labelling soon goes on to the proof of that.
_SWEEPS_PER_PAIR = 4
_MOST_SEAT_VISITS = 2**28  # in one cooling, if there is no time limit: about a second


def anneal_bits(run: Run, graph: FactorGraph, labels: Array) -> None:
    """Cool a labelling, (graph.n,), several times, and offer the best regions of all the results."""
    _cool_and_cross(run, graph, FlipSampler(run, graph), labels)


def satisfy_bits(run: Run, graph: FactorGraph, labels: Array, until: float) -> None:
    """If a labelling, (graph.n,), breaks constraints, cool ever more slowly with a penalty in their place.

    Args:
        until: the run's time, in seconds, at which to give up.
    """
    huge = huge_cost(run.scale.typical)
    if graph.factor_costs(labels).max() < huge:
        return
    sampler = FlipSampler(run, graph)
    most_sweeps: float = _SWEEPS_PER_PAIR * graph.n**2
    if until == math.inf:
        most_sweeps = min(most_sweeps, _MOST_SEAT_VISITS / len(graph.variable))
    if not sampler.is_broken(labels) or not run.note_step("annealing"):
        return
    sweeps = _FIRST_SWEEPS
    penalty = _FIRST_PENALTY * sampler.influence
    while sweeps <= most_sweeps and run.elapsed() < until:
        sampler.start(labels, penalty)
        cool(run, sampler, Schedule(_HOT_PENALTY * penalty, _COLD_PENALTY * penalty, sweeps), until)
        labels = sampler.graph_labels()
        if not sampler.is_broken(labels):
            _cool_and_cross(run, graph, sampler, labels)
            return
        sweeps *= 2
        penalty = min(2 * penalty, huge)


def _cool_and_cross(run: Run, graph: FactorGraph, sampler: FlipSampler, best: Array) -> None:
    energies = []  # before each cooling
    for sweeps in _SWEEPS:
        energies.append(run.energy)
        best = _improved(run, graph, sampler, best, sweeps, heat=1.0)
        if run.is_solved:
            return
    if energies[-3] - run.energy > _LARGE_GAIN * run.problem.paid(run.labels).total:
        _improved(run, graph, sampler, best, _LONG_SWEEPS, _LONG_HEAT)


def _improved(
    run: Run, graph: FactorGraph, sampler: FlipSampler, best: Array, sweeps: int, heat: float
) -> Array:
    """Cool `best` from `heat` times the usual temperature. Offer and return its crossover with the result."""
    sampler.start(best)
    usual = schedule_from_rises(sampler.quench(), sweeps, run.scale.typical)
    cool(run, sampler, Schedule(heat * usual.hot, _COLDER * usual.cold, sweeps))
    best = crossed(graph, best, sampler.graph_labels())
    offer_graph_labels(run, best)
    return best
