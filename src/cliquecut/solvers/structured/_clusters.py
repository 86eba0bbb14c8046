"""Signed Potts costs as a clustering: greedy additive edge contraction (Keuper et al., 2015)."""

import heapq

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.problem._problem import Problem

_STEP = 2**12  # rounds of a Python loop between checks of the clock

Links = list[dict[int, float]]  # for each cluster, what it costs to part it from each neighbour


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


def clustered(problem: Problem, ends: Array, pulls: Array, start: Array, check: Check) -> Array:
    """Join the clusters of `start` while any two attract, and give each a label."""
    links = _links(start[ends], pulls, int(start.max()) + 1, check)
    cluster_of = _contract(links, check)[start]
    return _coloured(problem, links, cluster_of, check)[cluster_of]


def components(ends: Array, labels: Array) -> Array:
    """A number for each connected region of one label."""
    from scipy.sparse import coo_array, csgraph

    kept = ends[:, labels[ends[0]] == labels[ends[1]]]
    graph = coo_array((np.ones(kept.shape[1], bool), tuple(kept)), shape=(len(labels),) * 2)
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])


def _links(ends: Array, pulls: Array, count: int, check: Check) -> Links:
    from scipy.sparse import coo_array

    apart = ends[0] != ends[1]
    matrix = coo_array((pulls[apart], tuple(ends[:, apart])), shape=(count, count)).tocsr()
    matrix = matrix + matrix.T
    links: Links = []
    for u, (first, end) in enumerate(
        zip(matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True)
    ):
        links.append(
            dict(zip(matrix.indices[first:end].tolist(), matrix.data[first:end].tolist(), strict=True))
        )
        if not u % _STEP:
            check()
    return links


def _contract(links: Links, check: Check) -> Array:
    """Merge, in `links`, the two clusters that attract most, while any do. Returns where each one went."""
    queue = [(-pull, u, v) for u, near in enumerate(links) for v, pull in near.items() if pull > 0 and u < v]
    heapq.heapify(queue)
    merges = []
    while queue:
        key, u, v = heapq.heappop(queue)
        if links[u].get(v) != -key:  # it has changed since
            continue
        kept, gone = (u, v) if len(links[u]) >= len(links[v]) else (v, u)
        del links[kept][gone], links[gone][kept]
        for other, pull in links[gone].items():
            del links[other][gone]
            total = links[kept][other] = links[other][kept] = links[kept].get(other, 0.0) + pull
            if total > 0:
                heapq.heappush(queue, (-total, kept, other))
        links[gone] = {}
        merges.append((gone, kept))
        if not len(merges) % (_STEP // 16):
            check()
    home = np.arange(len(links))
    for gone, kept in reversed(merges):
        home[gone] = home[kept]
    return home


def _coloured(problem: Problem, links: Links, cluster_of: Array, check: Check) -> Array:
    """Each cluster takes its cheapest label, given the neighbours that chose before it: the larger ones."""
    labels, order = np.zeros(len(links), np.int32), np.argsort(cluster_of, kind="stable")
    sizes, done = np.bincount(cluster_of, minlength=len(links)), set()
    firsts = sizes.cumsum() - sizes
    for cluster in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        members = order[firsts[cluster] : firsts[cluster] + sizes[cluster]]
        costs = problem.unary.dense(members).sum(axis=0)
        for other, pull in links[cluster].items():
            if other in done:
                costs[labels[other]] -= pull
        labels[cluster] = costs.argmin()
        done.add(cluster)
        check()
    return labels
