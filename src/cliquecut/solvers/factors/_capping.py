"""Taking out huge costs that no good labelling pays, since their rounding errors would swamp a bound."""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.solvers._run import Run
from cliquecut.solvers.factors._graph import DENSE, Graph, ranges
from cliquecut.solvers.factors._restrict import restrict
from cliquecut.solvers.moves._graph_cuts import Expansion

_HUGE = 1e5  # times a typical cost
_MOST_ENTRIES = 2**25


def _largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0, where=values < math.inf))


def capped(graph: Graph, run: Run, elsewhere: float = 0.0) -> Graph:
    """The same optimum and optimal labellings, with no cost far above what the best labelling pays.

    Terms that are not in the graph cost at least `elsewhere`.
    """
    limit = _HUGE * run.scale.typical
    huge_factors = _largest(graph.values) * _largest(graph.weight) > limit
    if not huge_factors and _largest(graph.unary) <= limit:
        return graph
    run.delegate(Expansion())
    counts, entries = graph.counts(), graph.entries()
    lowest = np.minimum.reduceat(graph.unary, graph.offset[:-1])
    apart = huge_factors and entries.sum() <= _MOST_ENTRIES
    if apart:
        graph = _with_own_tables(graph)
        sizes = graph.entries().astype(np.int64)
        values = graph.values[ranges(graph.origin, sizes)]
        origin = sizes.cumsum() - sizes
        floors = np.minimum.reduceat(values, origin) if len(values) else values
    else:
        # Shared tables stay as they are; their least entry still bounds what each can cost.
        extremes = graph.values.min(initial=math.inf), _largest(graph.values)
        floors = np.minimum(graph.weight * extremes[0], graph.weight * extremes[1])
    if math.inf in (run.energy, lowest.max(), floors.max(initial=0)):
        return graph
    base = math.fsum([graph.constant, *lowest, *floors])
    room = (
        2 * max(0.0, run.energy - elsewhere - base)
        + 1e-14 * (np.abs(lowest).sum() + np.abs(floors).sum())
        + run.scale.typical
    )

    def cap(costs: Array) -> Array:
        return np.where(costs < math.inf, np.minimum(costs, room), costs)

    graph = graph._replace(unary=cap(graph.unary - lowest.repeat(counts)))
    if not apart:
        return graph._replace(constant=math.fsum([graph.constant, *lowest]))
    return graph._replace(values=cap(values - floors.repeat(sizes)), origin=origin, constant=base)


def _with_own_tables(graph: Graph) -> Graph:
    """The same variables and labels, with each factor's weighted table apart."""
    own = restrict(graph, np.arange(graph.n_factors), np.arange(graph.n), np.zeros(len(graph.unary))).graph
    return own._replace(
        unary=own.unary + graph.unary,
        constant=own.constant + graph.constant,
        kind=np.full(own.n_factors, DENSE, np.uint8),
    )
