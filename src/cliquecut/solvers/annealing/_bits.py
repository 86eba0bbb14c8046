"""How the default method anneals two labels under cliques of three or more."""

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
# Coolings end at this share of the usual last temperature: with many ties, a few bad flips last long.
_COLDER = 0.6

# The temperatures between which random clauses freeze, as shares of the penalty for breaking one.
_HOT_PENALTY = 0.3
_COLD_PENALTY = 0.12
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
    if graph.factor_costs(labels).max() < huge_cost(run.scale.typical):
        return
    sampler = FlipSampler(run, graph)
    most_sweeps: float = _SWEEPS_PER_PAIR * graph.n**2
    if until == math.inf:
        most_sweeps = min(most_sweeps, _MOST_SEAT_VISITS / len(graph.variable))
    if not sampler.is_broken(labels) or not run.note_step("annealing"):
        return
    sweeps = _FIRST_SWEEPS
    penalty = sampler.influence
    while sweeps <= most_sweeps and run.elapsed() < until:
        sampler.start(labels, penalty)
        cool(run, sampler, Schedule(_HOT_PENALTY * penalty, _COLD_PENALTY * penalty, sweeps), until)
        labels = sampler.graph_labels()
        if not sampler.is_broken(labels):
            _cool_and_cross(run, graph, sampler, labels)
            return
        sweeps *= 2
        penalty *= 2  # a low one lets the other costs guide the search, but may be worth paying


def _cool_and_cross(run: Run, graph: FactorGraph, sampler: FlipSampler, best: Array) -> None:
    for sweeps in _SWEEPS:
        if run.is_solved:
            return
        sampler.start(best)
        schedule = schedule_from_rises(sampler.quench(), sweeps, run.scale.typical)
        cool(run, sampler, schedule._replace(cold=_COLDER * schedule.cold))
        best = crossed(graph, best, sampler.graph_labels())
        offer_graph_labels(run, best)
