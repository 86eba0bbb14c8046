"""Which nodes an arc joins. Kernels reach arcs through `degree` and `arc` alone, so one source serves all.

Arcs come in opposite pairs, called edges. A node's outgoing arcs are numbered by their slot.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, by_type, i64, kernel, u32
from cliquecut._limits import MAX_ARCS, check_limit


class Grid(NamedTuple):
    """Slot s of node u leads to `u + steps[s]`, and slots 2t and 2t + 1 are opposite.

    Steps past either end lead to the spare node `size`. Arcs that wrap round a border stay empty.
    """

    steps: Array
    size: int


class Graph(NamedTuple):
    """The arcs of node u are `start[u]` to `start[u + 1]`."""

    start: Array
    head: Array
    reverse: Array
    edge: Array


Topology = Grid | Graph


def new_grid(offsets: list[int], size: int) -> Grid:
    check_limit("arcs", 2 * len(offsets) * (size + 1), MAX_ARCS, "solve the model in blocks")
    return Grid(np.array([sign * offset for offset in offsets for sign in (1, -1)], np.int64), size)


def new_graph(tails: Array, heads: Array, size: int) -> tuple[Graph, Array]:
    """The graph with the given edges, and the slot of each edge at its tail."""
    arcs = 2 * len(tails)
    check_limit("arcs", arcs, MAX_ARCS, "solve the model in blocks")
    graph = Graph(np.zeros(size + 2, np.uint32), *(np.empty(arcs, np.uint32) for _ in range(3)))
    slots = np.empty(len(tails), np.uint32)
    _sort_arcs(tails, heads, graph, np.zeros(size, np.uint32), slots)
    return graph, slots


@kernel
def _sort_arcs(tails: Array, heads: Array, graph: Graph, filled: Array, slots: Array) -> None:
    start = graph.start
    for e in range(len(tails)):
        start[tails[e] + 1] += 1
        start[heads[e] + 1] += 1
    for u in range(len(start) - 1):
        start[u + 1] += start[u]
    for e in range(len(tails)):
        u, v = tails[e], heads[e]
        slots[e] = filled[u]
        a, b = start[u] + filled[u], start[v] + filled[v]
        filled[u] += 1
        filled[v] += 1
        graph.head[a], graph.reverse[a], graph.edge[a] = v, b, e
        graph.head[b], graph.reverse[b], graph.edge[b] = u, a, e


def count_edges(topology: Topology) -> int:
    if isinstance(topology, Grid):
        return len(topology.steps) // 2 * (topology.size + 1)
    return len(topology.head) // 2


def _grid_degree(grid: Grid, u: int) -> int:
    return len(grid.steps)


def _graph_degree(graph: Graph, u: int) -> int:
    return i64(graph.start[u32(u + 1)]) - i64(graph.start[u32(u)])


def _grid_arc(grid: Grid, u: int, slot: int) -> tuple[int, int, int, int]:
    width = len(grid.steps)
    v = min(u32(u + grid.steps[u32(slot)]), u32(grid.size))
    return u32(u * width + slot), v, u32(v * width + (slot ^ 1)), slot ^ 1


def _graph_arc(graph: Graph, u: int, slot: int) -> tuple[int, int, int, int]:
    a = u32(graph.start[u32(u)] + slot)
    v, b = graph.head[a], graph.reverse[a]
    return a, v, b, i64(b) - i64(graph.start[v])


def _grid_edge(grid: Grid, a: int, b: int) -> int:
    return -1 if a & 1 else i64(a >> 1)


def _graph_edge(graph: Graph, a: int, b: int) -> int:
    return i64(graph.edge[a]) if a < b else -1


# degree(topology, u): the number of slots.
degree = by_type({Grid: _grid_degree, Graph: _graph_degree})
# arc(topology, u, slot): the arc, its head, the opposite arc and that one's slot.
arc = by_type({Grid: _grid_arc, Graph: _graph_arc})
# edge_of(topology, a, b): the edge of the opposite arcs a and b if a is its forward arc, else -1.
edge_of = by_type({Grid: _grid_edge, Graph: _graph_edge})
