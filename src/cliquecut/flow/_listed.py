"""The minimum cut of a network that is given as plain arrays."""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.flow._cut import Cut
from cliquecut.flow._network import Network, new_network
from cliquecut.flow._search import N_NODES, new_search
from cliquecut.flow._topology import new_graph, new_grid

LARGEST = 2.0**50  # capacity; sums of a few stay exact in float64
_MOST_PADDING = 3  # a grid's edges for each real one, at which it takes the memory of a graph


class Edges(NamedTuple):
    tails: Array
    heads: Array
    forward: Array  # whole numbers, as float64
    backward: Array


def minimum_cut(excess: Array, edges: Edges, check: Check) -> Network:
    """The network after its max-flow. Capacities past `LARGEST` are lowered to it."""
    size = len(excess)
    network = _as_grid(edges, size, check) or _as_graph(edges, size)
    network.excess[:size] = excess
    search = new_search(size)
    search.nodes[:size], search.counters[N_NODES] = np.arange(size), size
    check()
    Cut(network, search, None, check).solve()
    return network


def _as_graph(edges: Edges, size: int) -> Network:
    network = new_network(new_graph(np.stack(edges[:2]), size), size, len(edges.tails))
    network.capacity[::2], network.capacity[1::2] = (np.minimum(each, LARGEST) for each in edges[2:])
    return network


def _as_grid(edges: Edges, size: int, check: Check) -> Network | None:
    """If the edges take only a few different steps through the nodes, no index need be stored."""
    steps, is_taken = edges.heads - edges.tails + size, np.zeros(2 * size, bool)
    is_taken[steps] = True
    taken = (np.flatnonzero(is_taken) - size).tolist()
    if not taken or 0 in taken or len(taken) * size > _MOST_PADDING * len(steps):
        return None
    grid, first, count = new_grid([(max(0, -step), max(0, step)) for step in taken], size)
    places = first + np.minimum(edges.tails, edges.heads) * len(taken) + (is_taken.cumsum() - 1)[steps]
    network = new_network(grid, size, count)
    for way, capacity in enumerate(edges[2:]):
        check()
        network.capacity[way::2] = np.minimum(np.bincount(places, capacity, count), LARGEST)
    return network
