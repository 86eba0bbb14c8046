"""The working state of a max-flow: the nodes that take part, and a queue of those with work to do."""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, u32

# Entries of Search.counters.
N_NODES = 0  # the nodes that have joined
N_PLANTED = 1  # the first so many of them are in the search trees already
HEAD = 2  # the front of the queue
TAIL = 3  # the place after its back
CLOCK = 4  # the time stamp, which advances whenever the trees are repaired
WORK = 5  # about the number of arcs looked at by augmenting paths
RELABELS_LEFT = 6  # the relabellings that push-relabel may still do before the next global one
GROWS_BOTH_TREES = 7  # 1 if the sink trees grow as well as the source trees

# Columns of Search.tree.
PARENT = 0
ARC = 1  # from the node to its parent
STAMP = 2  # the CLOCK at which DEPTH was known to be right
DEPTH = 3  # the distance from the root

# The fields of Search that list nodes, and so can be shared out among the parts of a cut.
LISTS = ("nodes", "queue", "spare", "path")


class Search(NamedTuple):
    """The state of either max-flow algorithm. Arrays that one never touches take no physical memory."""

    nodes: Array  # (nodes + 1,) those that take part, in the order in which they joined
    queue: Array  # (nodes + 1,) the active nodes, as a circular queue
    spare: Array  # (nodes + 1,) the orphans, or in push-relabel the undecided nodes
    path: Array  # (nodes + 1,) the nodes of an augmenting path
    counters: Array  # (32,) int64
    queued: Array  # (nodes + 1,) bool, by node
    tree: Array  # (nodes + 1, 4) by node, so that one cache line serves a step along a path
    height: Array  # (nodes + 1,) by node, for push-relabel


def new_search(size: int) -> Search:
    """Return a search for up to `size` nodes, none of which has joined."""
    nodes, queue, spare, path = (np.empty(size + 1, np.uint32) for _ in LISTS)
    tree = np.zeros((size + 1, 4), np.uint32)
    height = np.zeros(size + 1, np.uint32)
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
    """Return the position after this one in a circular queue."""
    return position + 1 if position + 1 < len(ring) else 0


@helper
def enqueue(search: Search, u: int) -> None:
    """Append u to the queue of active nodes, unless it is there already."""
    if not search.queued[u]:
        search.queued[u] = True
        tail = search.counters[TAIL]
        search.queue[u32(tail)] = u
        search.counters[TAIL] = following(search.queue, tail)


@helper
def dequeue(search: Search) -> int:
    """Remove and return the first active node."""
    head = search.counters[HEAD]
    u = search.queue[u32(head)]
    search.counters[HEAD] = following(search.queue, head)
    if search.counters[HEAD] == search.counters[TAIL]:  # start over, where the ring is still in the cache
        search.counters[HEAD] = search.counters[TAIL] = 0
    search.queued[u] = False
    return u32(u)


@helper
def has_queue(search: Search) -> bool:
    """Return True if any node is active."""
    return bool(search.counters[HEAD] != search.counters[TAIL])
