"""Greedy additive edge contraction (Keuper et al., 2015): merge the two clusters that attract most."""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, i64, kernel
from cliquecut._pace import Check

_NONE = -1
_STEP = 2**20  # edges visited between checks of the clock
_SCATTER = 0x9E3779B1  # Knuth's multiplier for hashing


class _Clusters(NamedTuple):
    """A graph of clusters, with at most one edge between any two. Edge e has the ends 2e and 2e + 1."""

    owner: Array  # (2 · edges,) the cluster at each end; _NONE once the edge is gone
    attraction: Array  # (edges,) the cost of keeping the two clusters apart
    first_end: Array  # (clusters,) the head of a linked list of each cluster's ends
    next_end: Array  # (2 · edges,)
    length: Array  # (clusters,) of that list, in which ends that are gone may linger
    first_edge: Array  # (a power of two,) the buckets of a hash table from two clusters to their edge
    next_edge: Array  # (edges,)
    parent: Array  # (clusters,) the cluster that each was merged into, or itself


class _Heap(NamedTuple):
    """The edges that attract, strongest first. An entry is stale once its edge's attraction changes."""

    attraction: Array  # (2 · edges,), since an edge enters again only when it absorbs another
    edges: Array
    size: Array  # (1,)


def contract(ends: Array, attraction: Array, count: int, check: Check) -> Array:
    """Merge clusters while any two attract, and return the one that each of the `count` ends up in.

    Args:
        ends: (2, edges), with no loop and no two edges between the same clusters.
        attraction: (edges,), positive where the ends attract.
    """
    n_edges = len(attraction)
    clusters = _Clusters(
        owner=ends.T.astype(np.int64).ravel(),
        attraction=attraction.astype(np.float64),
        first_end=np.full(count, _NONE, np.int64),
        next_end=np.empty(2 * n_edges, np.int64),
        length=np.zeros(count, np.int64),
        first_edge=np.full(1 << n_edges.bit_length(), _NONE, np.int64),
        next_edge=np.empty(n_edges, np.int64),
        parent=np.arange(count, dtype=np.int64),
    )
    heap = _Heap(np.empty(2 * n_edges), np.empty(2 * n_edges, np.int64), np.zeros(1, np.int64))
    _enter_edges(clusters, heap)
    while heap.size[0]:
        check()
        _merge_strongest(clusters, heap, _STEP)
    root = clusters.parent
    while (root != root[root]).any():
        root = root[root]
    return root


@kernel
def _enter_edges(clusters: _Clusters, heap: _Heap) -> None:
    """Put every edge into its clusters' lists, the hash table and, if it attracts, the heap."""
    for edge in range(len(clusters.attraction)):
        for end in range(2 * edge, 2 * edge + 2):
            _attach(clusters, end, clusters.owner[end])
        _index(clusters, edge)
        _push_if_attractive(heap, edge, clusters.attraction[edge])


@kernel
def _merge_strongest(clusters: _Clusters, heap: _Heap, work: int) -> None:
    """Contract edges from the top of the heap, until it is empty or about `work` edges were visited."""
    while heap.size[0] and work > 0:
        edge = heap.edges[0]
        is_current = clusters.owner[2 * edge] != _NONE and clusters.attraction[edge] == heap.attraction[0]
        _pop(heap)
        work -= 1
        if is_current:
            kept = clusters.owner[2 * edge]
            gone = clusters.owner[2 * edge + 1]
            if clusters.length[kept] < clusters.length[gone]:  # the shorter list moves
                kept, gone = gone, kept
            work -= clusters.length[gone]
            _merge(clusters, heap, kept, gone)


@helper
def _merge(clusters: _Clusters, heap: _Heap, kept: int, gone: int) -> None:
    """Hand the edges of `gone` to `kept`, adding up those that then run side by side."""
    clusters.parent[gone] = kept
    following = clusters.first_end[gone]
    while following != _NONE:
        end = following
        following = clusters.next_end[end]
        if clusters.owner[end] == _NONE:
            continue
        edge = end >> 1
        neighbour = clusters.owner[end ^ 1]
        _unindex(clusters, edge)
        parallel = _edge_between(clusters, kept, neighbour)
        if parallel != _NONE:
            clusters.attraction[parallel] += clusters.attraction[edge]
            _push_if_attractive(heap, parallel, clusters.attraction[parallel])
        if parallel != _NONE or neighbour == kept:
            clusters.owner[end] = clusters.owner[end ^ 1] = _NONE
        else:
            _attach(clusters, end, kept)
            _index(clusters, edge)


@helper
def _attach(clusters: _Clusters, end: int, cluster: int) -> None:
    clusters.owner[end] = cluster
    clusters.next_end[end] = clusters.first_end[cluster]
    clusters.first_end[cluster] = end
    clusters.length[cluster] += 1


@helper
def _bucket(clusters: _Clusters, u: int, v: int) -> int:
    mixed = ((min(u, v) * _SCATTER >> 8) + max(u, v)) & 0x7FFFFFFF
    return i64((mixed * _SCATTER >> 16) & (len(clusters.first_edge) - 1))


@helper
def _edge_between(clusters: _Clusters, u: int, v: int) -> int:
    edge = clusters.first_edge[_bucket(clusters, u, v)]
    while edge != _NONE:
        one = clusters.owner[2 * edge]
        other = clusters.owner[2 * edge + 1]
        if (one == u and other == v) or (one == v and other == u):
            break
        edge = clusters.next_edge[edge]
    return i64(edge)


@helper
def _index(clusters: _Clusters, edge: int) -> None:
    bucket = _bucket(clusters, clusters.owner[2 * edge], clusters.owner[2 * edge + 1])
    clusters.next_edge[edge] = clusters.first_edge[bucket]
    clusters.first_edge[bucket] = edge


@helper
def _unindex(clusters: _Clusters, edge: int) -> None:
    bucket = _bucket(clusters, clusters.owner[2 * edge], clusters.owner[2 * edge + 1])
    before = clusters.first_edge[bucket]
    if before == edge:
        clusters.first_edge[bucket] = clusters.next_edge[edge]
        return
    while clusters.next_edge[before] != edge:
        before = clusters.next_edge[before]
    clusters.next_edge[before] = clusters.next_edge[edge]


@helper
def _push_if_attractive(heap: _Heap, edge: int, attraction: float) -> None:
    if attraction <= 0:
        return
    place = heap.size[0]
    heap.size[0] += 1
    while place > 0 and heap.attraction[(place - 1) >> 1] < attraction:
        above = (place - 1) >> 1
        heap.attraction[place] = heap.attraction[above]
        heap.edges[place] = heap.edges[above]
        place = above
    heap.attraction[place] = attraction
    heap.edges[place] = edge


@helper
def _pop(heap: _Heap) -> None:
    heap.size[0] -= 1
    last = heap.size[0]
    place = i64(0)
    while 2 * place + 1 < last:
        below = 2 * place + 1
        below += below + 1 < last and heap.attraction[below + 1] > heap.attraction[below]
        if heap.attraction[below] <= heap.attraction[last]:
            break
        heap.attraction[place] = heap.attraction[below]
        heap.edges[place] = heap.edges[below]
        place = below
    heap.attraction[place] = heap.attraction[last]
    heap.edges[place] = heap.edges[last]
