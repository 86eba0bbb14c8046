"""The minimum cut of a network that is given as plain arrays."""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.flow._cut import Cut
from cliquecut.flow._network import Network, new_network
from cliquecut.flow._search import N_NODES, new_search
from cliquecut.flow._topology import new_graph, new_grid

# The largest capacity. It is a little below 2**53, so that sums of a few stay exact in float64.
LARGEST = 2.0**50
# The most edges of a grid for each real one. At this ratio a grid takes the memory of a general graph.
_MOST_PADDING = 3


class Edges(NamedTuple):
    """A list of edges. Capacities are whole numbers, stored as float64."""

    tails: Array  # (edges,)
    heads: Array  # (edges,)
    forward: Array  # (edges,) the capacity from tail to head
    backward: Array  # (edges,) the capacity from head to tail


def minimum_cut(excess: Array, edges: Edges, check: Check) -> Network:
    """Return the network after its max-flow. `excess` is (nodes,). Capacities are clipped to `LARGEST`."""
    size = len(excess)
    network = _as_grid(edges, size, check) or _as_graph(edges, size)
    network.excess[:size] = excess
    search = new_search(size)
    search.nodes[:size] = np.arange(size)
    search.counters[N_NODES] = size
    check()
    Cut(network, search, None, check).solve()
    return network


def _as_graph(edges: Edges, size: int) -> Network:
    """Return a network with these edges, as a general graph."""
    network = new_network(new_graph(np.stack(edges[:2]), size), size, len(edges.tails))
    network.capacity[::2] = np.minimum(edges.forward, LARGEST)
    network.capacity[1::2] = np.minimum(edges.backward, LARGEST)
    return network


def _as_grid(edges: Edges, size: int, check: Check) -> Network | None:
    """Return a network that stores no indices, or None unless `head - tail` takes only a few values."""
    steps = edges.heads - edges.tails + size
    is_taken = np.zeros(2 * size, bool)
    is_taken[steps] = True
    taken = (np.flatnonzero(is_taken) - size).tolist()
    if not taken or 0 in taken or len(taken) * size > _MOST_PADDING * len(steps):
        return None
    grid, first, count = new_grid([(max(0, -step), max(0, step)) for step in taken], size)
    places = first + np.minimum(edges.tails, edges.heads) * len(taken) + (is_taken.cumsum() - 1)[steps]
    network = new_network(grid, size, count)
    for direction, capacity in enumerate(edges[2:]):
        check()
        network.capacity[direction::2] = np.minimum(np.bincount(places, capacity, count), LARGEST)
    return network
