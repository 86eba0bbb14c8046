"""A binary problem as a residual network.

Choosing a set S of nodes costs `Σ capacity(u→v) over u ∈ S, v ∉ S`, less `Σ excess(u) over u ∈ S`.
Flow moves excess along arcs without changing that function. Once no supply (excess > 0) can reach a
demand (excess < 0), the nodes that supply reaches are the smallest best S: the source side.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut.flow._topology import Topology

# The side of a node. OUTSIDE nodes take no part: a network may be solved a piece at a time.
OUTSIDE, FREE, SOURCE, SINK = range(4)


class Network(NamedTuple):
    topology: Topology
    capacity: Array  # by arc: int64, or int32 where no sum can overflow it
    excess: Array  # by node, of the same type
    side: Array  # uint8, by node


def new_network(topology: Topology, nodes: int, edges: int, dtype: type[np.integer] = np.int64) -> Network:
    capacity, excess = np.zeros(2 * edges, dtype), np.zeros(nodes + 1, dtype)
    return Network(topology, capacity, excess, np.zeros(nodes + 1, np.uint8))


@helper
def set_edge(capacity: Array, e: int, forward: int, backward: int, flows: Array) -> int:
    """Give an edge its capacities, of which only the sum need be non-negative, and a first flow.

    The flow is the one in `flows`, as far as it fits; without one, the capacities are evened out.
    It is returned, for the caller to take from the tail's excess and add to the head's.
    """
    total, lean = forward + backward, flows[u32(e)] if len(flows) else 0
    residual = max(0, min(total, (total - lean) >> 1))
    capacity[u32(2 * e)], capacity[u32(2 * e + 1)] = residual, total - residual
    return forward - residual


@kernel
def save_flows(capacity: Array, starts: Array, groups: Array, flows: Array, limit: int) -> bool:
    """Record, for `set_edge`, how some edges lean, and empty them. False if a figure is past the limit.

    The edges are `starts[r, g]` to `starts[r, g + 1]`, for each row r and each g of `groups`.
    An empty edge keeps its record.
    """
    spill = 0
    for row in starts:
        for group in groups:
            first, end = row[group], row[group + 1]
            saved, arcs = flows[first:end], capacity[2 * first : 2 * end]
            for e in range(len(saved)):
                forward, backward = arcs[2 * e], arcs[2 * e + 1]
                lean = max(-limit, min(limit, backward - forward))
                saved[e] = lean if forward | backward else saved[e]
                spill |= lean ^ (backward - forward)
            for a in range(len(arcs)):
                arcs[a] = 0
    return spill == 0
