"""A binary problem as a residual network.

Choosing a set S of nodes costs `Σ capacity(u→v) over u ∈ S, v ∉ S`, less `Σ excess(u) over u ∈ S`.
Flow moves excess along arcs without changing that function. Once no supply (excess > 0) can reach a
demand (excess < 0), the nodes that supply reaches are the smallest best S: the source side.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut.flow._topology import Topology, arc, count_edges, degree, edge_of

# The side of a node. OUTSIDE nodes take no part: a network may be solved a piece at a time.
OUTSIDE, FREE, SOURCE, SINK = range(4)

_FLOW_LIMIT = 2**31 - 1
NO_FLOWS = np.empty(0, np.int32)


class Network(NamedTuple):
    topology: Topology
    capacity: Array  # int64, by arc
    excess: Array  # int64, by node
    side: Array  # uint8, by node


def new_network(topology: Topology, size: int) -> Network:
    capacity = np.zeros(2 * count_edges(topology), np.int64)
    return Network(topology, capacity, np.zeros(size + 1, np.int64), np.zeros(size + 1, np.uint8))


@helper
def set_edge(network: Network, u: int, slot: int, forward: int, backward: int, flows: Array) -> None:
    """Give an edge its capacities, of which only the sum need be non-negative, and a first flow.

    The flow is the one in `flows`, as far as it fits; without one, the capacities are evened out.
    """
    a, v, b, _ = arc(network.topology, u, slot)
    total, lean = forward + backward, 0
    if len(flows):
        e = edge_of(network.topology, a, b)
        lean = flows[u32(e)] if e >= 0 else -flows[u32(edge_of(network.topology, b, a))]
    residual = max(0, min(total, (total - lean) >> 1))
    network.capacity[a], network.capacity[b] = residual, total - residual
    network.excess[u32(u)] -= forward - residual
    network.excess[v] += forward - residual


@kernel
def save_flows(network: Network, nodes: Array, flows: Array) -> bool:
    """Record, for `set_edge`, how each edge among `nodes` leans. False if some figure did not fit."""
    exact = True
    for u in nodes:
        for slot in range(degree(network.topology, u)):
            a, v, b, _ = arc(network.topology, u, slot)
            e = edge_of(network.topology, a, b)
            if e >= 0 and network.side[v] != OUTSIDE:
                lean = network.capacity[b] - network.capacity[a]
                flows[u32(e)] = max(-_FLOW_LIMIT, min(_FLOW_LIMIT, lean))
                exact &= abs(lean) <= _FLOW_LIMIT
    return exact
