"""Negative capacities, which reward a cut for severing them and make the least one hard to find.

With x = 1 on the source side, an arc u→v of capacity -r costs at most 0, and at most `-r * (x[u] - x[v])`,
which is a change of two excesses. A first cut takes the first bound for every arc. A second takes the other
for the arcs that point the way of the first cut. That is exact at the first cut, so the second is no dearer.
"""

from typing import Any

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel, u32
from cliquecut.flow._topology import Graph, Grid, arc, degree

_LARGEST_SUM = 2.0**62  # of integers; an excess this large holds its node whatever the reward


def with_rewards(topology: Grid | Graph, capacity: Array, excess: Array, source_side: Array) -> Array:
    """Return the excesses, (nodes,), for the second cut. `source_side`, (nodes,) bool, is the first cut."""
    height = np.zeros(len(excess), np.int64)
    _measure_heights(topology, capacity, source_side, height, np.empty(len(excess), np.uint32))
    rewarded = excess.copy()
    _add_rewards(topology, capacity, height, rewarded)
    return rewarded


@kernel
def _measure_heights(
    topology: Grid | Graph, capacity: Array, source_side: Array, height: Array, queue: Array
) -> None:
    """Fill `height` with each node's distance from the cut, negative on the sink's side.

    Args:
        capacity: (arcs,).
        source_side: (nodes,) bool.
        height: (nodes,) zeros, written.
        queue: (nodes,) scratch space.
    """
    count = 0
    for u in range(len(height)):
        for slot in range(degree(topology, u)):
            a, v = arc(topology, u, slot)
            if _is_edge(capacity, a) and source_side[u] != source_side[v]:
                height[u] = 1 if source_side[u] else -1
                queue[u32(count)] = u
                count += 1
                break
    position = 0
    while position < count:
        u = queue[u32(position)]
        position += 1
        for slot in range(degree(topology, u)):
            a, v = arc(topology, u, slot)
            if _is_edge(capacity, a) and height[v] == 0:
                height[v] = height[u] + np.sign(height[u])
                queue[u32(count)] = v
                count += 1


@helper
def _is_edge(capacity: Array, a: int) -> bool:
    """Return True if arc a or its opposite has a capacity. The edges past a grid's border have none."""
    return bool(capacity[a] != 0 or capacity[u32(a ^ 1)] != 0)


@kernel
def _add_rewards(topology: Grid | Graph, capacity: Array, height: Array, excess: Array) -> None:
    """Move the reward of each negative arc that leads down in `height` into `excess`. Both are (nodes,)."""
    for u in range(len(height)):
        for slot in range(degree(topology, u)):
            a, v = arc(topology, u, slot)
            if capacity[a] < 0 and height[u] > height[v]:
                _add(excess, u, -capacity[a])
                _add(excess, v, capacity[a])


@helper
def _add(excess: Array, u: int, amount: Any) -> None:
    """Add to `excess[u]`, unless an integer would come near to overflowing."""
    if isinstance(amount, float) or abs(f64(excess[u]) + f64(amount)) < _LARGEST_SUM:
        excess[u] += amount
