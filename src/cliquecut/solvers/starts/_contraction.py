"""Potts pairs of both signs as a clustering: contract the edges that attract, and give each cluster a label.

The attraction of a pair is what it pays if its members disagree. A negative one repels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.factors._graph import POTTS, Builder, FactorGraph
from cliquecut.problem._problem import Problem
from cliquecut.problem._structure import Structure
from cliquecut.problem._tables import folded_unary
from cliquecut.solvers.starts._edge_contraction import contract
from cliquecut.solvers.starts._start import Start


class SignedGraph(NamedTuple):
    """All pairs of a problem whose costs depend only on whether two labels agree."""

    ends: Array  # (2, pairs)
    attraction: Array  # (pairs,)


def signed_graph(problem: Problem) -> SignedGraph:
    ends = []
    attractions = []
    for part in problem.parts():
        if part.size == 2:
            ids = part.ids()
            agreeing = np.zeros((2, len(ids)), np.int32)
            disagreeing = agreeing + np.arange(2)[:, None]
            ends.append(part.members(ids))
            attractions.append(part.costs(ids, disagreeing) - part.costs(ids, agreeing))
    return SignedGraph(np.hstack(ends), np.concatenate(attractions))


def _applies(problem: Problem, structure: Structure) -> bool:
    """Contraction knows nothing of the unaries, so it serves where the pairs outweigh them."""
    if problem.n_labels <= 2 or not structure.is_signed_potts:
        return False
    pair_total = np.abs(signed_graph(problem).attraction).sum()
    return bool(_usual_spread(problem) * problem.n_variables <= pair_total)


def _usual_spread(problem: Problem) -> float:
    """Return the median, over the variables that have a choice, of the range of their unary costs."""
    spreads = []
    for slab in problem.unary.slabs():
        rows = problem.unary.dense(slab)
        rows = rows[np.count_nonzero(rows < math.inf, axis=1) > 1]
        spreads.append(rows.max(axis=1, where=rows < math.inf, initial=-math.inf) - rows.min(axis=1))
    spread = np.concatenate(spreads)
    return float(np.median(spread)) if len(spread) else math.inf


def _from_single_variables(problem: Problem, check: Check) -> Array:
    return contracted(problem, signed_graph(problem), np.arange(problem.n_variables), check)


CONTRACTION = Start(_applies, _from_single_variables)


def contracted(problem: Problem, graph: SignedGraph, clusters: Array, check: Check) -> Array:
    """Merge the (n_variables,) `clusters` while any two attract, and return a labelling of the result."""
    count = int(clusters.max()) + 1
    between = _between_clusters(graph, clusters, count).tocoo()
    merged = contract(np.stack([between.row, between.col]), between.data, count, check)[clusters]
    between = _between_clusters(graph, merged, count)
    return _labels_of_clusters(problem, between + between.T, merged, check)[merged]


def components(graph: SignedGraph, labels: Array) -> Array:
    """Return, for each variable, a number for its connected region of one label."""
    from scipy.sparse import coo_array, csgraph

    kept = graph.ends[:, labels[graph.ends[0]] == labels[graph.ends[1]]]
    adjacency = coo_array((np.ones(kept.shape[1], bool), tuple(kept)), shape=(len(labels),) * 2)
    return np.asarray(csgraph.connected_components(adjacency, directed=False)[1])


def potts_graph(problem: Problem, graph: SignedGraph, check: Check) -> FactorGraph:
    """Return the problem, but for a constant, as a graph to sample from. Messages cannot take its signs."""
    n_labels = problem.n_labels
    builder = Builder(check)
    builder.add_variables(folded_unary(problem.unary, problem.parts(), check))
    # The strides (-1, 1) read the costs by b - a, so that no table of labels squared is needed.
    by_difference = 1.0 * (np.arange(1 - n_labels, n_labels) != 0)
    shape = (n_labels, n_labels)
    builder.add_factors(graph.ends.T, by_difference, shape, n_labels - 1, graph.attraction, POTTS)
    return builder.build()._replace(stride=np.tile(np.array([-1, 1], np.int64), len(graph.attraction)))


def _between_clusters(graph: SignedGraph, clusters: Array, count: int) -> Any:
    """Return the total attraction between each two clusters, as the upper triangle of a CSR array."""
    from scipy.sparse import coo_array

    ends = clusters[graph.ends]
    is_between = ends[0] != ends[1]
    pairs = np.minimum(*ends)[is_between], np.maximum(*ends)[is_between]
    return coo_array((graph.attraction[is_between], pairs), shape=(count, count)).tocsr()


def _labels_of_clusters(problem: Problem, between: Any, clusters: Array, check: Check) -> Array:
    """Give each cluster its cheapest label, given the neighbours that chose before it: the larger ones."""
    n_labels = problem.n_labels
    labels = np.full(between.shape[0], n_labels, np.int32)  # one past the last label, until it has chosen
    by_cluster = np.argsort(clusters, kind="stable")
    sizes = np.bincount(clusters, minlength=len(labels))
    firsts = sizes.cumsum() - sizes
    for cluster in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        members = by_cluster[firsts[cluster] : firsts[cluster] + sizes[cluster]]
        row = slice(between.indptr[cluster], between.indptr[cluster + 1])
        saved = np.bincount(labels[between.indices[row]], between.data[row], n_labels + 1)[:-1]
        labels[cluster] = (problem.unary.dense(members).sum(axis=0) - saved).argmin()
        check()
    return labels
