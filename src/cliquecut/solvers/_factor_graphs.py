"""What the methods that work on a factor graph share: capping its costs, and offering its labellings."""

import math

from cliquecut._jit import Array
from cliquecut.factors._build import without_auxiliaries
from cliquecut.factors._capping import capped, has_huge_costs, with_margin
from cliquecut.factors._graph import FactorGraph
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run


def fit_for_bounds(graph: FactorGraph, run: Run, elsewhere: float = 0.0) -> FactorGraph:
    """Return a graph whose lower bounds are valid for the run's problem in spite of rounding.

    Huge costs would drown the others in rounding error. If there are any, expansions are run first, and the
    energy that they reach tells how far those costs can be capped.

    Args:
        elsewhere: a lower bound on the sum of the terms that are not in the graph.
    """
    graph = with_margin(graph, elsewhere)
    if not has_huge_costs(graph, run.scale.typical):
        return graph
    run.delegate(Expansion())
    if run.energy == math.inf:
        return graph
    return capped(graph, run.energy, run.scale.typical, elsewhere, run.check)


def offer_graph_labels(run: Run, labels: Array) -> None:
    """Offer the run a copy of a factor graph's labelling, (graph.n,), without the auxiliary variables."""
    run.offer(without_auxiliaries(run.problem, labels))
