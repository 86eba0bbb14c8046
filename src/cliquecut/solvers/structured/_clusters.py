"""Signed Potts costs as a clustering: from pairs to clusters, and from clusters to labels."""

from typing import Any

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.factors._graph import POTTS, Builder, FactorGraph
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import folded_unary
from cliquecut.solvers.structured._contraction import contract


def pulls_of(problem: Problem) -> tuple[Array, Array]:
    """The ends (2, pairs) of all pairs, and what each pays for disagreeing."""
    ends, pulls = [], []
    for part in problem.parts():
        if part.size == 2:
            ids = part.ids()
            same = np.zeros((2, len(ids)), np.int32)
            ends.append(part.members(ids))
            pulls.append(part.costs(ids, same + np.arange(2)[:, None]) - part.costs(ids, same))
    return np.hstack(ends), np.concatenate(pulls)


def potts_graph(problem: Problem, ends: Array, pulls: Array, check: Check) -> FactorGraph:
    """Return the problem, but for a constant, as a graph to sample from. Messages cannot take its signs."""
    n_labels = problem.n_labels
    builder = Builder(check)
    builder.add_variables(folded_unary(problem.unary, problem.parts(), check))
    # The strides (-1, 1) read the costs by b - a, so that no table of labels squared is needed.
    by_difference = 1.0 * (np.arange(1 - n_labels, n_labels) != 0)
    builder.add_factors(ends.T, by_difference, (n_labels, n_labels), n_labels - 1, pulls, POTTS)
    return builder.build()._replace(stride=np.tile(np.array([-1, 1], np.int64), len(pulls)))


def clustered(problem: Problem, ends: Array, pulls: Array, start: Array, check: Check) -> Array:
    """Join the clusters of `start` while any two attract, and give each a label."""
    count = int(start.max()) + 1
    links = _links(start[ends], pulls, count).tocoo()
    cluster_of = contract(np.stack([links.row, links.col]), links.data, count, check)[start]
    links = _links(cluster_of[ends], pulls, count)
    return _coloured(problem, links + links.T, cluster_of, check)[cluster_of]


def components(ends: Array, labels: Array) -> Array:
    """A number for each connected region of one label."""
    from scipy.sparse import coo_array, csgraph

    kept = ends[:, labels[ends[0]] == labels[ends[1]]]
    graph = coo_array((np.ones(kept.shape[1], bool), tuple(kept)), shape=(len(labels),) * 2)
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])


def _links(ends: Array, pulls: Array, count: int) -> Any:
    """Return the total pull between each two clusters, as the upper triangle of a CSR array."""
    from scipy.sparse import coo_array

    apart = ends[0] != ends[1]
    pairs = np.minimum(*ends)[apart], np.maximum(*ends)[apart]
    return coo_array((pulls[apart], pairs), shape=(count, count)).tocsr()


def _coloured(problem: Problem, links: Any, cluster_of: Array, check: Check) -> Array:
    """Each cluster takes its cheapest label, given the neighbours that chose before it: the larger ones."""
    n_labels = problem.n_labels
    labels = np.full(links.shape[0], n_labels, np.int32)  # one past the last label, until it has chosen
    order = np.argsort(cluster_of, kind="stable")
    sizes = np.bincount(cluster_of, minlength=len(labels))
    firsts = sizes.cumsum() - sizes
    for cluster in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        members = order[firsts[cluster] : firsts[cluster] + sizes[cluster]]
        row = slice(links.indptr[cluster], links.indptr[cluster + 1])
        saved = np.bincount(labels[links.indices[row]], links.data[row], n_labels + 1)[:-1]
        labels[cluster] = (problem.unary.dense(members).sum(axis=0) - saved).argmin()
        check()
    return labels
