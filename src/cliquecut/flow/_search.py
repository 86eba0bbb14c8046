"""The working state of a max-flow: the nodes that take part, and a queue of those with work to do."""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, u32

# Entries of Search.counters.
N_NODES, N_PLANTED, HEAD, TAIL, CLOCK, WORK, LIFTS = range(7)


class Search(NamedTuple):
    nodes: Array  # those that take part, in the order in which they joined
    queue: Array  # circular
    spare: Array  # a second list of nodes, for the algorithm's own use
    counters: Array
    queued: Array  # this and the rest are by node
    parent: Array  # a slot
    above: Array  # the node that it leads to
    stamp: Array
    depth: Array


def new_search(size: int) -> Search:
    lists = (np.empty(size + 1, np.uint32) for _ in range(3))
    marks = (np.zeros(size + 1, dtype) for dtype in (bool, np.int32, np.uint32, np.uint32, np.uint32))
    return Search(next(lists), next(lists), next(lists), np.zeros(7, np.int64), *marks)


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
    search.queued[u] = False
    return u32(u)


@helper
def has_queue(search: Search) -> bool:
    return bool(search.counters[HEAD] != search.counters[TAIL])
