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
    """The residual capacities and excesses of a flow. The last node is a spare one, for a grid's borders."""

    topology: Topology
    capacity: Array  # (arcs,) int64, or int32 where no sum can overflow it
    excess: Array  # (nodes + 1,) of the same type
    side: Array  # (nodes + 1,) uint8


def new_network(topology: Topology, nodes: int, edges: int, dtype: type[np.integer] = np.int64) -> Network:
    """Return a network whose capacities and excesses are zero, and whose nodes are all OUTSIDE."""
    capacity = np.zeros(2 * edges, dtype)
    excess = np.zeros(nodes + 1, dtype)
    return Network(topology, capacity, excess, np.zeros(nodes + 1, np.uint8))


@helper
def set_edge(capacity: Array, e: int, forward: int, backward: int, flows: Array) -> int:
    """Write edge e's residual capacities, after a first flow that makes both non-negative.

    Args:
        capacity: (arcs,), written.
        forward: the capacity from tail to head. Only `forward + backward` need be non-negative.
        backward: the capacity from head to tail.
        flows: (edges,) imbalances from `save_flows`, which are restored as far as they fit. If it is empty,
            the two residuals are made equal.

    Returns:
        The first flow, which the caller must take from the tail's excess and add to the head's.
    """
    total = forward + backward
    imbalance = flows[u32(e)] if len(flows) else 0
    residual = max(0, min(total, (total - imbalance) >> 1))
    capacity[u32(2 * e)] = residual
    capacity[u32(2 * e + 1)] = total - residual
    return forward - residual


@kernel
def save_flows(capacity: Array, starts: Array, groups: Array, flows: Array, limit: int) -> bool:
    """Save some edges' flows as a warm start for `set_edge`, then zero their capacities.

    What is stored is the imbalance `backward residual - forward residual`, clipped to ±`limit`. An edge
    without any capacity keeps its old value.

    Args:
        capacity: (arcs,), written.
        starts: (rows, n_groups + 1). Group g has the edges `starts[r, g]` to `starts[r, g + 1]` of each row
            r.
        groups: (count,) the groups to save.
        flows: (edges,), written; or empty, to save nothing.

    Returns:
        False if any value was clipped.
    """
    clipped_bits = 0
    for row in starts:
        for group in groups:
            first = row[group]
            end = row[group + 1]
            saved = flows[first:end]
            arcs = capacity[2 * first : 2 * end]
            for e in range(len(saved)):
                forward = arcs[2 * e]
                backward = arcs[2 * e + 1]
                imbalance = max(-limit, min(limit, backward - forward))
                saved[e] = imbalance if forward | backward else saved[e]
                clipped_bits |= imbalance ^ (backward - forward)
            for a in range(len(arcs)):
                arcs[a] = 0
    return clipped_bits == 0
