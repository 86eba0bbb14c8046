"""PyMaxflow's graphs. A graph only records its capacities, and `maxflow` solves them as a model."""

import copy
import math
import operator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import real_array, whole_array
from cliquecut.compat.maxflow._edges import Array, EdgeStore, Listed
from cliquecut.compat.maxflow._residuals import after_max_flow, arcs_of, as_networkx
from cliquecut.compat.maxflow._structures import vonNeumann_structure

_EXACT = 2**53  # whole numbers below this are exact in float64
# Up to this many nodes a fresh cut is about as quick as an update, and it settles ties as PyMaxflow does.
_FEW_NODES = 2**16


class _FlowGraph:
    """A network with a source and a sink."""

    _number: type[int] | type[float]

    def __init__(self, est_node_num: int = 0, est_edge_num: int = 0) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all nodes and edges."""
        self._n, self._edges = 0, EdgeStore()
        self._unary = np.zeros((0, 2))  # to the sink, and from the source, as of the last `maxflow`
        self._new_singles: list[tuple[int, float, float]] = []
        self._new_terminals: list[tuple[Array, Array, Array]] = []
        self._sides = np.zeros(0, bool)
        self._solved = EdgeStore()
        self._kept: tuple[cc.Incremental, tuple[int, ...]] | None = None  # with its model's shape

    def copy(self) -> Self:
        """An independent graph in the same state."""
        twin = copy.copy(self)
        lists = {"_new_singles": list(self._new_singles), "_new_terminals": list(self._new_terminals)}
        vars(twin).update(lists, _edges=self._edges.copy(), _unary=self._unary.copy(), _kept=None)
        return twin

    def add_nodes(self, num_nodes: int) -> Array:
        """The numbers of that many new nodes."""
        return self.add_grid_nodes(int(num_nodes))

    def add_grid_nodes(self, shape: int | tuple[int, ...]) -> Array:
        """The numbers of new nodes, in an array of that shape."""
        sizes = [operator.index(size) for size in np.atleast_1d(shape)]
        if min(sizes, default=0) < 0:
            raise ValueError(f"the number of nodes is {shape}; expected at least 0")
        nodes = np.arange(self._n, self._n + math.prod(sizes)).reshape(sizes)
        self._n += nodes.size
        return nodes

    def add_edge(self, i: int, j: int, capacity: float, rcapacity: float) -> None:
        """An edge with a capacity from i to j, and one back. As everywhere, node -1 means no edge."""
        if i >= self._n or j >= self._n:
            raise self._no_node(max(i, j))
        self._edges.add_one(int(i), int(j), self._number(capacity), self._number(rcapacity))

    def add_edges(self, i: ArrayLike, j: ArrayLike, capacity: ArrayLike, rev_capacity: ArrayLike) -> None:
        """`add_edge` for each place in four arrays."""
        tails, heads = self._nodes(i).ravel(), self._nodes(j).ravel()
        given = self._capacities(capacity), self._capacities(rev_capacity)
        if len({len(tails), len(heads), *(each.size for each in given if each.ndim)}) > 1:
            raise ValueError("i, j, capacity and rev_capacity differ in size; expected one entry an edge")
        self._edges.add(Listed(tails, heads, given[0].ravel(), given[1].ravel()))

    def add_grid_edges(
        self,
        nodeids: Array,
        weights: ArrayLike = 1,
        structure: ArrayLike | None = None,
        symmetric: int = 0,
        periodic: ArrayLike = False,
    ) -> None:
        """Edges from each node of a grid to its neighbours.

        Args:
            nodeids: the grid.
            weights: for each node, a factor on the edges that leave it.
            structure: an array of odd sides, centred on the node, with a capacity for each neighbour or 0.
                By default 1 for the nearest along each axis; if `symmetric`, for half of those.
            symmetric: each edge has the same capacity back. Otherwise it has none.
            periodic: whether the grid wraps around, for all axes or for each.
        """
        nodes, factors = self._nodes(nodeids), self._capacities(weights)
        np.broadcast_to(factors, nodes.shape)  # checks the shape
        kernel = self._capacities(
            vonNeumann_structure(nodes.ndim, bool(symmetric)) if structure is None else structure
        )
        if kernel.ndim > nodes.ndim:
            raise ValueError(f"structure has {kernel.ndim} axes, but nodeids only {nodes.ndim}")
        if not all(side % 2 for side in kernel.shape):
            raise RuntimeError(
                f"structure has shape {kernel.shape}; expected odd sides, so that it has a centre"
            )
        wraps = (
            np.full(nodes.ndim, periodic, bool)
            if np.ndim(periodic) == 0
            else np.array(periodic, bool)[: nodes.ndim]
        )
        if wraps.shape != (nodes.ndim,):
            raise RuntimeError(
                f"periodic has shape {wraps.shape}; expected a flag for each of {nodes.ndim} axes"
            )
        kernel = np.array(kernel, ndmin=nodes.ndim)
        capacities = {
            tuple(step.tolist()): factors * kernel[tuple(place)]
            for place in np.argwhere(kernel)
            if (step := place - np.array(kernel.shape) // 2).any()
        }
        self._edges.add_steps(nodes, capacities, wraps, symmetric=bool(symmetric))

    def add_tedge(self, i: int, cap_source: float, cap_sink: float) -> None:
        """Add to the capacities from the source to node i, and from it to the sink. They may be negative."""
        if i >= self._n:
            raise self._no_node(i)
        if i >= 0:
            self._new_singles.append((int(i), self._number(cap_sink), self._number(cap_source)))

    def add_grid_tedges(self, nodeids: Array, sourcecaps: ArrayLike, sinkcaps: ArrayLike) -> None:
        """`add_tedge` for each node of an array."""
        nodes = self._nodes(nodeids)
        sink, source = (
            np.broadcast_to(self._capacities(each), nodes.shape) for each in (sinkcaps, sourcecaps)
        )
        is_node = nodes >= 0
        self._new_terminals.append((nodes[is_node], sink[is_node], source[is_node]))

    def maxflow(self, reuse_trees: bool = False) -> Any:
        """The value of a maximum flow.

        With `reuse_trees`, the work is kept, and a later such call works only around changed terminal edges.
        """
        is_same_network = len(self._unary) == self._n and self._solved.count == self._edges.count
        unary, edited = self._all_terminals(self._unary)
        kept, self._kept = self._kept if reuse_trees and is_same_network else None, None
        self._unary, self._new_singles, self._new_terminals = unary, [], []
        if not self._n:
            return self._number(0)
        if reuse_trees and self._n > _FEW_NODES:
            if kept is None:
                model = self._edges.model(unary)
                kept = cc.Incremental(model, "expansion"), model.shape
            else:
                kept[0].set_unary(np.unravel_index(edited, kept[1]), unary[edited])
            result = kept[0].solve()
        else:
            # A move takes no node that it need not, so ties stay on the source's side, as in PyMaxflow.
            model = self._edges.model(unary)
            result = cc.solve(model, "expansion", init=np.zeros(model.shape, np.int32))
        self._sides, self._solved, self._kept = result.labels.ravel() == 1, self._edges.copy(), kept
        flow = result.energy
        if self._number is int and abs(flow) >= _EXACT:
            raise OverflowError(
                f"the flow is about {flow:.3g}, too large to be exact; scale the capacities down"
            )
        return self._number(flow)

    def mark_node(self, i: int) -> None:
        """Does nothing: the graph knows what has changed."""

    def mark_grid_nodes(self, nodeids: Array) -> None:
        """Does nothing: the graph knows what has changed."""

    def get_segment(self, i: int) -> int:
        """1 if the node was on the sink's side at the last `maxflow`, and otherwise 0."""
        if not 0 <= i < self._n:
            raise self._no_node(i)
        return int(i < len(self._sides) and self._sides[int(i)])

    def get_grid_segments(self, nodeids: Array) -> Array:
        """`get_segment` for each node of an array, as booleans."""
        nodes = self._nodes(nodeids)
        if nodes.min(initial=0) < 0:
            raise self._no_node(nodes.min())
        return np.asarray(np.pad(self._sides, (0, self._n - len(self._sides)))[nodes])

    def get_node_count(self) -> int:
        """Without the source and the sink."""
        return self._n

    def get_edge_count(self) -> int:
        """Each edge counts once for each direction. Terminal edges do not count."""
        return 2 * self._edges.count

    def get_node_num(self) -> int:
        """An older name of `get_node_count`."""
        return self.get_node_count()

    def get_edge_num(self) -> int:
        """An older name of `get_edge_count`."""
        return self.get_edge_count()

    def get_nx_graph(self) -> Any:
        """A NetworkX `DiGraph` of the capacities that the flow so far leaves, as `weight`. It is slow.

        The source is `"s"` and the sink `"t"`. Other nodes have their `segment`.
        """
        arcs = arcs_of(self._edges, self._all_terminals(self._unary.copy())[0])
        if len(self._sides):
            arcs = after_max_flow(arcs, arcs_of(self._solved, self._unary))
        return as_networkx(arcs, self.get_grid_segments(np.arange(self._n)), self._number)

    def _all_terminals(self, unary: Array) -> tuple[Array, Array]:
        """`unary` with the new nodes and terminal edges added, and the nodes of those edges."""
        if len(unary) < self._n:
            unary = np.concatenate([unary, np.zeros((self._n - len(unary), 2))])
        singles = np.array(self._new_singles, float).reshape(-1, 3).T
        batches = [*self._new_terminals, (singles[0].astype(np.int64), singles[1], singles[2])]
        for nodes, *capacities in batches:
            for label, each in enumerate(capacities):
                np.add.at(unary.reshape(-1), 2 * nodes + label, each)
        return unary, np.concatenate([batch[0] for batch in batches])

    def _nodes(self, given: ArrayLike) -> Array:
        nodes = whole_array("nodeids", given).astype(np.int64, copy=False)
        if nodes.max(initial=-1) >= self._n:
            raise self._no_node(nodes.max())
        return nodes

    def _no_node(self, node: int) -> RuntimeError:
        return RuntimeError(f"node {node} is not in the graph, which has {self._n} nodes")

    def _capacities(self, given: ArrayLike) -> Array:
        """A float64 copy. A graph of integers drops fractions."""
        array = real_array("a capacity", given)
        if self._number is float or array.dtype.kind != "f":
            return array.astype(np.float64)
        if not np.isfinite(array).all():
            raise OverflowError("a graph of integers cannot hold inf or NaN; use Graph[float]")
        return np.asarray(np.trunc(array, dtype=np.float64))


class GraphInt(_FlowGraph):
    """`Graph[int]`: a network with whole capacities. The estimates of its size are not needed."""

    _number = int


class GraphFloat(_FlowGraph):
    """`Graph[float]`: a network with real capacities, or `inf`. The estimates of its size are not needed."""

    _number = float
