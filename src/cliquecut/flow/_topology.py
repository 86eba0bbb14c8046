"""Which nodes an arc joins. Kernels reach arcs through `degree` and `arc` alone, so one source serves all.

Edge e is the arc 2e from its tail to its head, and the arc 2e + 1 back. A node's outgoing arcs are
numbered by their slot.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, by_type, helper, i64, kernel, u32
from cliquecut._limits import MAX_ARCS, check_limit


class Grid(NamedTuple):
    """A topology in which every node has the same neighbours, relative to itself, so no index is stored.

    Slot s of node u is the arc `u * len(steps) + arcs[s]`, and leads to `u + steps[s]`. Steps past either end
    lead to the spare node `size`. Edges that wrap round a border stay empty.
    """

    steps: Array  # (slots,) int64
    arcs: Array  # (slots,) int64
    size: int  # the number of nodes


class Graph(NamedTuple):
    """Any topology, as adjacency lists. Slot s of node u is `links[start[u] + s]`."""

    start: Array  # (nodes + 3,) uint32
    links: Array  # (arcs, 2) uint32: an arc and its head


class Joined(NamedTuple):
    """A grid or graph with more edges, and more nodes from `first_node` on. Its own slots come first."""

    base: Grid | Graph
    extra: Graph
    first_node: int
    first_arc: int


Topology = Grid | Graph | Joined


def new_grid(pairs: list[tuple[int, int]], size: int) -> tuple[Grid, int, int]:
    """Build the grid in which each node c has an edge from `c + tail` to `c + head` for each of `pairs`.

    Returns:
        The grid, a number `first`, and the number of edges. Node c's edge for `pairs[t]` is `first + c *
        len(pairs) + t`.
    """
    margin = max((max(pair) for pair in pairs), default=0)
    width = len(pairs)
    edges = (margin + size + 1) * width
    check_limit("arcs", 2 * edges, MAX_ARCS, "solve the model in blocks")
    steps = [step for tail, head in pairs for step in (head - tail, tail - head)]
    arcs = [2 * ((margin - pair[end]) * width + t) + end for t, pair in enumerate(pairs) for end in (0, 1)]
    return Grid(np.array(steps, np.int64), np.array(arcs, np.int64), size), margin * width, edges


def new_graph(ends: Array, size: int) -> Graph:
    """Build the graph whose edge e leads from `ends[0, e]` to `ends[1, e]`. Loops are left out."""
    check_limit("arcs", ends.size, MAX_ARCS, "solve the model in blocks")
    graph = Graph(np.zeros(size + 3, np.uint32), np.empty((ends.size, 2), np.uint32))
    sort_arcs(np.ascontiguousarray(ends, np.uint32), graph)
    return graph


@kernel
def sort_arcs(ends: Array, graph: Graph) -> None:
    """Fill `graph`, whose starts must be zeros, from the edges `ends`, (2, edges), by a counting sort."""
    start, links = graph
    tails = ends[0]
    heads = ends[1]
    for e in range(len(tails)):
        if tails[e] != heads[e]:
            start[u32(tails[e] + 2)] += 1
            start[u32(heads[e] + 2)] += 1
    for u in range(len(start) - 1):
        start[u + 1] += start[u]
    for e in range(len(tails)):
        if tails[e] != heads[e]:
            for a, u, v in ((2 * e, tails[e], heads[e]), (2 * e + 1, heads[e], tails[e])):
                link = start[u32(u + 1)]
                links[link, 0] = a
                links[link, 1] = v
                start[u32(u + 1)] = link + 1


def _grid_degree(grid: Grid, u: int) -> int:
    return len(grid.steps)


def _graph_degree(graph: Graph, u: int) -> int:
    return i64(graph.start[u32(u + 1)]) - i64(graph.start[u32(u)])


def _grid_arc(grid: Grid, u: int, slot: int) -> tuple[int, int]:
    a = u32(u * len(grid.steps) + grid.arcs[u32(slot)])
    return a, min(u32(u + grid.steps[u32(slot)]), u32(grid.size))


def _graph_arc(graph: Graph, u: int, slot: int) -> tuple[int, int]:
    link = u32(graph.start[u32(u)] + slot)
    return graph.links[link, 0], graph.links[link, 1]


def _joined_degree(joined: Joined, u: int) -> int:
    return int(_base_degree(joined, u) + degree(joined.extra, u))


@helper
def _base_degree(joined: Joined, u: int) -> int:
    """Return the number of u's slots in the base topology, which is 0 for an added node."""
    return int(degree(joined.base, u)) if u < joined.first_node else 0


def _joined_arc(joined: Joined, u: int, slot: int) -> tuple[int, int]:
    if slot < _base_degree(joined, u):
        a, v = arc(joined.base, u, slot)
        return a, v
    a, v = arc(joined.extra, u, slot - _base_degree(joined, u))
    return u32(a + joined.first_arc), v


# degree(topology, u): the number of slots.
degree = by_type({Grid: _grid_degree, Graph: _graph_degree, Joined: _joined_degree})
# arc(topology, u, slot): the arc and its head. The opposite of the arc a is `a ^ 1`.
arc = by_type({Grid: _grid_arc, Graph: _graph_arc, Joined: _joined_arc})
