"""Roof duality (QPBO; Hammer, Hansen and Simeone, 1984) for networks with repulsive pairs.

Every node gets a mirror that stands for its opposite. A repulsive pair is an ordinary arc from one
member to the other's mirror. Where the cut of the doubled network puts a node and its mirror on
different sides, that choice can replace any labelling's without raising the cost.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut.flow._cut import Cut
from cliquecut.flow._network import FREE, OUTSIDE, SOURCE, Network, new_network
from cliquecut.flow._search import GROWS_BOTH_TREES, N_NODES, N_PLANTED, WORK, Search, enqueue, new_search
from cliquecut.flow._topology import arc, degree, new_graph
from cliquecut.flow._trees import grow, pin, plant

# Units of max-flow work between two checks for an interrupt. It is a round choice.
_STEP = 2**22
_PINNED = 2**62  # an excess, in quanta, that outweighs all arcs of a node and fits int64
# Units of max-flow work that QPBO-I may take for each arc. On a well-connected graph one pin can cost a
# search of the whole, so past this rate several nodes are pinned before the flow is repaired. It is a round
# choice.
_WORK_PER_ARC = 64


class Repulsions(NamedTuple):
    """The non-submodular pairs of a network. Each pays a cost if both its nodes are on the source side."""

    rows: Array  # (max_pairs, 3) int64: u, v and the cost
    size: Array  # (1,) the number of rows in use


def new_repulsions(max_pairs: int) -> Repulsions:
    """Return an empty list that can hold `max_pairs` pairs."""
    return Repulsions(np.empty((max_pairs, 3), np.int64), np.zeros(1, np.int64))


@helper
def repel(repulsions: Repulsions, u: int, v: int, cost: int) -> None:
    """Append a pair to `repulsions`."""
    row = repulsions.rows[repulsions.size[0]]
    row[0] = u
    row[1] = v
    row[2] = cost
    repulsions.size[0] += 1


def solve_roof(cut: Cut, repulsions: Repulsions, order: Array, check: Callable[[], None]) -> None:
    """Mark a source side of the cut's network that, repulsions included, costs at most the empty one.

    The cut must have been solved; its flow is the start. Nodes that roof duality leaves unlabelled are
    improved by QPBO-I (Rother et al., 2007): each node of `order`, (n_variables,), is pinned to the sink side
    in turn, which may decide others.
    """
    network = cut.network
    nodes = cut.nodes
    size = len(cut.network.excess)
    max_edges = len(network.capacity) + 2 * repulsions.size[0]
    ends = np.empty((max_edges, 2), np.uint32)
    capacity = np.empty((max_edges, 2), np.int64)
    edges = _double(network, nodes, repulsions.rows[: repulsions.size[0]], ends, capacity)
    doubled = new_network(new_graph(ends[:edges].T, 2 * size), 2 * size, 0)
    doubled = doubled._replace(capacity=capacity[:edges].ravel())
    doubled.excess[2 * nodes] = network.excess[nodes]
    doubled.excess[2 * nodes + 1] = -network.excess[nodes]
    search = new_search(2 * size)
    search.nodes[: 2 * len(nodes)] = (2 * nodes[:, None] + (0, 1)).ravel()
    search.counters[N_NODES] = 2 * len(nodes)
    Cut(doubled, search, None, check).solve()
    # Whichever algorithm finished the flow, pinning needs search trees.
    search.counters[N_PLANTED] = 0
    plant(doubled, search)
    search.counters[WORK] = 0
    search.counters[GROWS_BOTH_TREES] = True  # a node and its mirror meet sooner if both search
    work_per_node = _WORK_PER_ARC * (2 * edges // max(1, len(nodes)) + 1)
    position = 0
    while True:
        if grow(doubled, search, search.counters[WORK] + _STEP):
            if position == len(order):
                break
            position = _improve(
                doubled, search, order, position, work_per_node, search.counters[WORK] + _STEP
            )
        check()
    network.side[nodes] = np.where(doubled.side[2 * nodes] == SOURCE, SOURCE, FREE)


@kernel
def _double(network: Network, nodes: Array, repulsions: Array, ends: Array, capacity: Array) -> int:
    """List the edges of the doubled network, in which node u is 2u and its mirror 2u + 1.

    Args:
        nodes: (count,) those that take part.
        repulsions: (pairs, 3) rows of u, v and a cost.
        ends: (max_edges, 2), written: each edge's tail and head.
        capacity: (max_edges, 2), written: its forward and backward capacity.

    Returns:
        The number of edges.
    """
    edges = 0
    for u in nodes:
        for slot in range(degree(network.topology, u)):
            a, v = arc(network.topology, u, slot)
            forward = network.capacity[a]
            backward = network.capacity[u32(a ^ 1)]
            if a % 2 == 0 and network.side[v] != OUTSIDE and forward + backward > 0:
                edges = _add_mirrored(ends, capacity, edges, 2 * u, 2 * v, forward, backward)
    for row in repulsions:
        edges = _add_mirrored(ends, capacity, edges, 2 * row[0], 2 * row[1] + 1, row[2], 0)
    return edges


@helper
def _add_mirrored(ends: Array, capacity: Array, e: int, u: int, v: int, forward: int, backward: int) -> int:
    """Write u→v as edge e and its mirror image as edge e + 1. Return the next free edge."""
    ends[e, 0] = u
    ends[e, 1] = v
    ends[e + 1, 0] = v ^ 1
    ends[e + 1, 1] = u ^ 1
    capacity[e, 0] = capacity[e + 1, 0] = forward
    capacity[e, 1] = capacity[e + 1, 1] = backward
    return e + 2


@kernel
def _improve(
    network: Network, search: Search, order: Array, position: int, work_per_node: int, work_limit: int
) -> int:
    """Pin the unlabelled nodes of `order`, (n_variables,), from `position` on, up to the work limit.

    The flow is repaired after a pin only while the work so far is at most `work_per_node` for each node
    passed. Returns the position at which to go on.
    """
    while position < len(order) and search.counters[WORK] < work_limit:
        if search.counters[WORK] <= work_per_node * position and not grow(network, search, work_limit):
            break
        node = u32(2 * order[position])
        mirror = u32(2 * order[position] + 1)
        position += 1
        side = network.side[node]
        if side != OUTSIDE and side != SOURCE and network.side[mirror] != SOURCE:
            for u in (node, mirror):
                pin(network, search, u, _PINNED if u == mirror else -_PINNED)
            enqueue(search, node)
    return position
