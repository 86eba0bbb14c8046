"""First labels for variables that have no data. Every label is cheapest for them, so that says nothing."""

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.problem._problem import Problem


def from_nearest_data(problem: Problem, labels: Array, has_data: Array, check: Check) -> Array:
    """Give each variable without data the label of the nearest that has some, or else the middle label.

    Distance is counted in cliques, so it serves any graph and does not reach across the mask.

    Args:
        labels: (n_variables,); it is not changed.
        has_data: (n_variables,) bool; true outside the mask.
    """
    if has_data.all():
        return labels
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    edges = [np.empty((2, 0), np.int32)]
    for part in problem.parts():
        members = part.members(part.ids()).astype(np.int32)
        for other in members[1:]:
            check()
            pairs = np.stack([members[0], other])
            edges.append(pairs[:, ~has_data[pairs].all(axis=0)])
    tails, heads = np.hstack(edges)
    graph = csr_array((np.ones(len(tails)), (tails, heads)), shape=(len(labels), len(labels)))
    check()
    with_data = np.flatnonzero(has_data)
    _, _, nearest = dijkstra(
        graph, directed=False, indices=with_data, unweighted=True, min_only=True, return_predecessors=True
    )
    is_reached = nearest >= 0
    filled = np.full_like(labels, problem.n_labels // 2)
    filled[is_reached] = labels[nearest[is_reached]]
    return filled
