"""Making a factor graph fit for bounds in floating point.

A labelling of energy E pays costs whose sizes add up to at most |E| + 2N, where N is all that negative
costs could take off. The run lowers every bound for the rounding of |E|; here the graph's constant is
lowered for that of N. Huge costs that no good labelling pays are capped, since their rounding errors
would swamp a bound.
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.factors._graph import DENSE, FactorGraph, ranges
from cliquecut.factors._restrict import restrict

_HUGE = 1e5  # times a typical cost
_MOST_ENTRIES = 2**25
_ROUNDING = 1e-14


def _largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0, where=values < math.inf))


def _least_unaries(graph: FactorGraph) -> Array:
    return np.asarray(np.minimum.reduceat(graph.unary, graph.offset[:-1]))


def _least_costs(graph: FactorGraph) -> Array:
    """For each factor, a cost that it never goes below."""
    if not graph.n_factors:
        return np.empty(0)
    origins, table = np.unique(graph.origin, return_inverse=True)
    extreme = np.minimum.reduceat(graph.values, origins)[table]
    if graph.weight.min() < 0:  # under such a weight, inf only pads a table
        finite = np.where(graph.values < math.inf, graph.values, 0.0)
        extreme = np.where(graph.weight < 0, np.maximum.reduceat(finite, origins)[table], extreme)
    return np.asarray(graph.weight * extreme)


def with_margin(graph: FactorGraph, elsewhere: float = 0.0) -> FactorGraph:
    """The graph, lowered by what rounding can lose when large costs of both signs cancel."""
    negative = np.minimum(_least_unaries(graph), 0.0).sum() + min(graph.constant, 0.0) + min(elsewhere, 0.0)
    if graph.values.min(initial=0) < 0 or graph.weight.min(initial=0) < 0:
        negative += np.minimum(_least_costs(graph), 0.0).sum()
    return graph._replace(constant=graph.constant + 2 * _ROUNDING * float(negative))


def _has_huge_factors(graph: FactorGraph, typical: float) -> bool:
    return _largest(graph.values) * _largest(graph.weight) > _HUGE * typical


def has_huge_costs(graph: FactorGraph, typical: float) -> bool:
    return _has_huge_factors(graph, typical) or _largest(graph.unary) > _HUGE * typical


def capped(graph: FactorGraph, energy: float, typical: float, elsewhere: float, check: Check) -> FactorGraph:
    """The same optimal labellings, and no cost far above what a labelling of this finite energy pays.

    Terms that are not in the graph cost at least `elsewhere`.
    """
    apart = _has_huge_factors(graph, typical) and graph.entries().sum() <= _MOST_ENTRIES
    graph = _with_own_tables(graph, check) if apart else graph
    lowest, floors = _least_unaries(graph), _least_costs(graph)
    base = math.fsum([graph.constant, *lowest, *floors])
    rounding = _ROUNDING * (np.abs(lowest).sum() + np.abs(floors).sum() + abs(elsewhere) + abs(energy))
    room = 2 * max(0.0, energy - elsewhere - base) + rounding + typical

    def cap(costs: Array) -> Array:
        return np.where(costs < math.inf, np.minimum(costs, room), costs)

    graph = graph._replace(unary=cap(graph.unary - lowest.repeat(graph.counts())))
    if not apart:
        return graph._replace(constant=math.fsum([graph.constant, *lowest]))
    values = graph.values - floors.repeat(graph.entries().astype(np.int64))
    return graph._replace(values=cap(values), constant=base)


def _with_own_tables(graph: FactorGraph, check: Check) -> FactorGraph:
    """The same variables and labels, with each factor's weighted table apart, one after the other.

    Factors that leave only one variable a choice join the unaries.
    """
    everything = np.arange(graph.n_factors), np.arange(graph.n), np.zeros(len(graph.unary))
    own = restrict(graph, *everything, check=check).graph
    sizes = own.entries().astype(np.int64)
    return own._replace(
        unary=own.unary + graph.unary,
        constant=own.constant + graph.constant,
        kind=np.full(own.n_factors, DENSE, np.uint8),
        values=own.values[ranges(own.origin, sizes)],
        origin=sizes.cumsum() - sizes,
    )
