"""What the methods that work on a factor graph share: capping its costs, and offering its labellings."""

import math

from cliquecut._jit import Array
from cliquecut.factors._build import without_auxiliaries
from cliquecut.factors._capping import capped, has_huge_costs, with_margin
from cliquecut.factors._graph import FactorGraph
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run


def fit_for_bounds(graph: FactorGraph, run: Run, elsewhere: float = 0.0) -> FactorGraph:
    """The graph with a margin for rounding. Huge costs are capped, by the energy that expansions reach.

    Terms that are not in the graph cost at least `elsewhere`.
    """
    graph = with_margin(graph, elsewhere)
    if not has_huge_costs(graph, run.scale.typical):
        return graph
    run.delegate(Expansion())
    if run.energy == math.inf:
        return graph
    return capped(graph, run.energy, run.scale.typical, elsewhere, run.check)


def offer_graph_labels(run: Run, labels: Array) -> None:
    """Offer the run a copy of its part of a factor graph's labelling."""
    run.offer(without_auxiliaries(run.problem, labels))
