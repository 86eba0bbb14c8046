"""The working state of a max-flow: the nodes that take part, and a queue of those with work to do."""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, u32

# Entries of Search.counters.
N_NODES, N_PLANTED, HEAD, TAIL, CLOCK, WORK, LIFTS, TWO_SIDED = range(8)
# Columns of Search.tree: a node's parent, the arc to it, and its depth as it was at the time of its stamp.
PARENT, ARC, STAMP, DEPTH = range(4)
LISTS = ("nodes", "queue", "spare", "path")


class Search(NamedTuple):
    """Memory is taken only as it is touched, so what an algorithm does not use costs nothing."""

    nodes: Array  # those that take part, in the order in which they joined
    queue: Array  # circular
    spare: Array  # two more lists of nodes, for the algorithm's own use
    path: Array
    counters: Array
    queued: Array  # this and the rest are by node
    tree: Array  # (nodes, 4), for augmenting paths: one cache line serves a step along a path
    height: Array  # for push-relabel


def new_search(size: int) -> Search:
    nodes, queue, spare, path = (np.empty(size + 1, np.uint32) for _ in LISTS)
    tree, height = np.zeros((size + 1, 4), np.uint32), np.zeros(size + 1, np.uint32)
    return Search(nodes, queue, spare, path, new_counters(), np.zeros(size + 1, bool), tree, height)


def new_counters() -> Array:
    return np.zeros(32, np.int64)  # long, so that two threads' counters share no cache line


@helper
def join(search: Search, u: int) -> None:
    """Make a node, whose excess and arcs will be complete by then, part of the next max-flow."""
    search.nodes[u32(search.counters[N_NODES])] = u
    search.counters[N_NODES] += 1


@helper
def following(ring: Array, position: int) -> int:
    return position + 1 if position + 1 < len(ring) else 0


@helper
def enqueue(search: Search, u: int) -> None:
    if not search.queued[u]:
        search.queued[u] = True
        tail = search.counters[TAIL]
        search.queue[u32(tail)] = u
        search.counters[TAIL] = following(search.queue, tail)


@helper
def dequeue(search: Search) -> int:
    head = search.counters[HEAD]
    u = search.queue[u32(head)]
    search.counters[HEAD] = following(search.queue, head)
    if search.counters[HEAD] == search.counters[TAIL]:  # start over, where the ring is still in the cache
        search.counters[HEAD] = search.counters[TAIL] = 0
    search.queued[u] = False
    return u32(u)


@helper
def has_queue(search: Search) -> bool:
    return bool(search.counters[HEAD] != search.counters[TAIL])
