"""Making a factor graph fit for lower bounds in floating point.

A labelling of energy E pays costs whose sizes add up to at most |E| + 2N, where N is all that negative
costs could take off. The run lowers every bound for the rounding of |E|, and `with_margin` lowers the
graph's constant for that of 2N. `capped` lowers huge costs that no good labelling pays, since their
rounding errors would swamp a bound.
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.factors._graph import DENSE, FactorGraph, ranges
from cliquecut.factors._restrict import restrict
from cliquecut.problem._huge import huge_cost

# Factors are capped only if a table for each takes at most this many entries in all, which is 256 MB.
_MOST_ENTRIES = 2**25
# The error of a sum, as a share of the sizes of its terms: about 50 roundings of float64.
_ROUNDING = 1e-14


def with_margin(graph: FactorGraph, elsewhere: float = 0.0) -> FactorGraph:
    """Return the graph with its constant lowered by what rounding can lose when large costs cancel.

    Args:
        elsewhere: a lower bound on the terms that are not in the graph.
    """
    negative = np.minimum(_least_unaries(graph), 0.0).sum() + min(graph.constant, 0.0) + min(elsewhere, 0.0)
    if graph.values.min(initial=0) < 0 or graph.weight.min(initial=0) < 0:
        negative += np.minimum(_least_factor_costs(graph), 0.0).sum()
    return graph._replace(constant=graph.constant + 2 * _ROUNDING * float(negative))


def has_huge_costs(graph: FactorGraph, typical: float) -> bool:
    """Return True if a finite unary or factor cost may be huge beside the typical cost."""
    return _has_huge_factors(graph, typical) or _largest_finite(graph.unary) > huge_cost(typical)


def capped(graph: FactorGraph, energy: float, typical: float, elsewhere: float, check: Check) -> FactorGraph:
    """Return a graph with the same optimal labellings, and no cost far above what a good labelling pays.

    Args:
        energy: the finite energy of some labelling.
        typical: the typical cost.
        elsewhere: a lower bound on the terms that are not in the graph.
    """
    caps_factors = _has_huge_factors(graph, typical) and graph.entries().sum() <= _MOST_ENTRIES
    if caps_factors:
        graph = _with_own_tables(graph, check)
    least_unaries = _least_unaries(graph)
    least_factors = _least_factor_costs(graph)
    least_energy = math.fsum([graph.constant, *least_unaries, *least_factors])
    size = np.abs(least_unaries).sum() + np.abs(least_factors).sum() + abs(elsewhere) + abs(energy)
    # A labelling that pays this much above the least of any one term is worse than `energy`.
    ceiling = 2 * max(0.0, energy - elsewhere - least_energy) + _ROUNDING * size + typical

    def cap(costs: Array) -> Array:
        return np.where(costs < math.inf, np.minimum(costs, ceiling), costs)

    graph = graph._replace(unary=cap(graph.unary - least_unaries.repeat(graph.counts())))
    if not caps_factors:
        return graph._replace(constant=math.fsum([graph.constant, *least_unaries]))
    values = graph.values - least_factors.repeat(graph.entries().astype(np.int64))
    return graph._replace(values=cap(values), constant=least_energy)


def _has_huge_factors(graph: FactorGraph, typical: float) -> bool:
    return _largest_finite(graph.values) * _largest_finite(graph.weight) > huge_cost(typical)


def _largest_finite(values: Array) -> float:
    return float(np.abs(values).max(initial=0, where=values < math.inf))


def _least_unaries(graph: FactorGraph) -> Array:
    """Return each variable's least unary cost, (n,)."""
    return np.asarray(np.minimum.reduceat(graph.unary, graph.offset[:-1]))


def _least_factor_costs(graph: FactorGraph) -> Array:
    """Return a lower bound on each factor's weighted cost, (n_factors,)."""
    if not graph.n_factors:
        return np.empty(0)
    origins, table = np.unique(graph.origin, return_inverse=True)
    extreme = np.minimum.reduceat(graph.values, origins)[table]
    if graph.weight.min() < 0:  # under such a weight, inf only pads a table
        finite = np.where(graph.values < math.inf, graph.values, 0.0)
        extreme = np.where(graph.weight < 0, np.maximum.reduceat(finite, origins)[table], extreme)
    return np.asarray(graph.weight * extreme)


def _with_own_tables(graph: FactorGraph, check: Check) -> FactorGraph:
    """Return the same energy with a weighted table for each factor, one after the other.

    Factors in which only one variable has a choice of labels join the unaries.
    """
    all_labels = np.zeros(len(graph.unary))
    copied = restrict(graph, np.arange(graph.n_factors), np.arange(graph.n), all_labels, check=check).graph
    sizes = copied.entries().astype(np.int64)
    return copied._replace(
        unary=copied.unary + graph.unary,
        constant=copied.constant + graph.constant,
        kind=np.full(copied.n_factors, DENSE, np.uint8),
        values=copied.values[ranges(copied.origin, sizes)],
        origin=sizes.cumsum() - sizes,
    )
