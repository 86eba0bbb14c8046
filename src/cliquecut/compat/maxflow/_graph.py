"""PyMaxflow's graphs. A graph records its capacities, and `maxflow` hands them to an `ExactCut`.

PyMaxflow leaves a tie on the source's side, and `ExactCut` on the sink's. So the network that is cut is the
graph in reverse: its arcs are turned round, and the terminals change places.
"""

import copy
import math
import operator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import real_array, whole_array
from cliquecut.compat.maxflow._edges import Array, EdgeList, EdgeStore
from cliquecut.compat.maxflow._residuals import residual_graph
from cliquecut.compat.maxflow._structures import vonNeumann_structure
from cliquecut.flow._exact import ExactCut
from cliquecut.flow._rewards import with_rewards
from cliquecut.flow._small import SmallCut, small_cut
from cliquecut.flow._terminals import Terminals

_INT64_END = 2**63  # int64 holds the numbers from minus this up to one below it
_LARGEST_FLOW = 0.999 * _INT64_END  # with room for the rounding of the float that is compared with it
_NO_SIDES = np.zeros(0, bool)


class _FlowGraph:
    """A network with a source and a sink."""

    _number: type[int] | type[float]
    _dtype: type[np.generic]

    def __init__(self, est_node_num: int = 0, est_edge_num: int = 0) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all nodes and edges."""
        self._n_nodes = 0
        self._edges = EdgeStore(self._dtype)
        self._terminals: Terminals | None = None
        # Terminal edges that were added alone wait here, first as a list and then as arrays.
        self._singles: list[float] = []  # flat: a node, its capacity to the sink and that from the source
        self._waiting: tuple[Array, Array] | None = None
        self._sides = _NO_SIDES  # as of the last `maxflow`
        self._cut: ExactCut | SmallCut | None = None
        self._has_negative_edge = False
        self._cut_counts = (0, 0)  # the nodes and edges that the cut knows

    def copy(self) -> Self:
        """Return an independent graph in the same state."""
        return copy.deepcopy(self, {id(self._edges): self._edges.copy()})

    def add_nodes(self, num_nodes: int) -> Array:
        """Add nodes, and return their (num_nodes,) numbers."""
        count = int(num_nodes)
        if count < 0:
            raise ValueError(f"the number of nodes is {num_nodes}; expected at least 0")
        nodes = np.arange(self._n_nodes, self._n_nodes + count)
        self._n_nodes += count
        return nodes

    def add_grid_nodes(self, shape: int | tuple[int, ...]) -> Array:
        """Add a grid of nodes, and return their numbers in an array of that shape."""
        sizes = [operator.index(size) for size in np.atleast_1d(shape)]
        if min(sizes, default=0) < 0:
            raise ValueError(f"the number of nodes is {shape}; expected at least 0")
        return self.add_nodes(math.prod(sizes)).reshape(sizes)

    def add_edge(self, i: int, j: int, capacity: float, rcapacity: float) -> None:
        """Add an edge with a capacity from i to j, and one back. In every method, node -1 means no edge."""
        if i >= self._n_nodes or j >= self._n_nodes:
            raise self._no_node(max(i, j))
        if i != j and i >= 0 and j >= 0:
            number = self._number
            self._edges.reversed_singles.extend((int(i), int(j), number(rcapacity), number(capacity)))

    def add_edges(self, i: ArrayLike, j: ArrayLike, capacity: ArrayLike, rev_capacity: ArrayLike) -> None:
        """Add many edges, from four arrays with one entry for each edge."""
        tails = self._nodes(i).ravel()
        heads = self._nodes(j).ravel()
        forward = self._capacities(capacity)
        backward = self._capacities(rev_capacity)
        sizes = {array.size for array in (tails, heads, forward, backward) if array.ndim}
        if len(sizes) > 1:
            raise ValueError("i, j, capacity and rev_capacity differ in size; expected one entry an edge")
        self._edges.add(EdgeList(tails, heads, forward.ravel(), backward.ravel()))

    def add_grid_edges(
        self,
        nodeids: Array,
        weights: ArrayLike = 1,
        structure: ArrayLike | None = None,
        symmetric: int = 0,
        periodic: ArrayLike = False,
    ) -> None:
        """Add edges from each node of a grid to its neighbours.

        Args:
            nodeids: (*shape), the numbers of the grid's nodes.
            weights: for each node, a factor on the edges that leave it.
            structure: an array of odd sides, centred on the node, with a capacity for each neighbour or 0.
                By default 1 for the nearest along each axis; if `symmetric`, for half of those.
            symmetric: each edge has the same capacity back. Otherwise it has none.
            periodic: whether the grid wraps around, for all axes or for each.
        """
        nodes = self._nodes(nodeids)
        factors = self._capacities(weights)
        np.broadcast_to(factors, nodes.shape)  # checks the shape
        if structure is None:
            structure = vonNeumann_structure(nodes.ndim, directed=bool(symmetric))
        kernel = self._capacities(structure)
        if kernel.ndim > nodes.ndim:
            raise ValueError(f"structure has {kernel.ndim} axes, but nodeids only {nodes.ndim}")
        if not all(side % 2 for side in kernel.shape):
            raise RuntimeError(
                f"structure has shape {kernel.shape}; expected odd sides, so that it has a centre"
            )
        if np.ndim(periodic) == 0:
            wraps = np.full(nodes.ndim, periodic, bool)
        else:
            wraps = np.array(periodic, bool)[: nodes.ndim]
        if wraps.shape != (nodes.ndim,):
            raise RuntimeError(
                f"periodic has shape {wraps.shape}; expected a flag for each of {nodes.ndim} axes"
            )
        kernel = np.array(kernel, ndmin=nodes.ndim)
        centre = np.array(kernel.shape) // 2
        capacities = {}
        for place in np.argwhere(kernel):
            step = tuple((place - centre).tolist())
            if any(step):
                capacities[step] = _product(factors, kernel[tuple(place)])
        self._edges.add_steps(nodes, capacities, wraps, symmetric=bool(symmetric))

    def add_tedge(self, i: int, cap_source: float, cap_sink: float) -> None:
        """Add to the capacities from the source to node i, and from it to the sink. They may be negative."""
        if i >= self._n_nodes:
            raise self._no_node(i)
        if i >= 0:
            number = self._number
            self._singles.extend((int(i), number(cap_sink), number(cap_source)))

    def add_grid_tedges(self, nodeids: Array, sourcecaps: ArrayLike, sinkcaps: ArrayLike) -> None:
        """Add to the terminal capacities of an array of nodes. The capacities broadcast against it."""
        nodes = self._nodes(nodeids)
        amounts = np.empty((*nodes.shape, 2), self._dtype)
        amounts[..., 0] = np.broadcast_to(self._capacities(sinkcaps), nodes.shape)
        amounts[..., 1] = np.broadcast_to(self._capacities(sourcecaps), nodes.shape)
        self._all_terminals().add(np.require(nodes.ravel(), requirements="W"), amounts.reshape(-1, 2))

    def maxflow(self, reuse_trees: bool = False) -> Any:
        """Find a maximum flow, and return its value.

        The search starts from the last flow unless nodes or edges were added, whatever `reuse_trees` says.
        """
        if self._terminals is None and not self._edges.has_arrays():
            small = small_cut(self._n_nodes, self._edges.reversed_singles, self._singles, self._dtype)
            if small is not None:
                self._sides = small.source_side
                self._cut = small
                return small.value
        terminals = self._all_terminals()
        excess = terminals.excess(self._n_nodes)
        counts = self._n_nodes, self._edges.count
        cut = self._cut if counts == self._cut_counts else None
        self._cut = None  # so that an interrupted cut is never used again
        if not isinstance(cut, ExactCut):
            topology, capacity = self._edges.reversed_network(self._n_nodes)
            least = capacity.min(initial=0)
            if not least > -math.inf:
                raise ValueError(f"an edge has the capacity {least}; expected a number, or inf")
            self._has_negative_edge = least < 0
            cut = ExactCut(topology, capacity)
        sides = cut.solve(excess)
        if self._has_negative_edge:
            sides = cut.solve(with_rewards(cut.topology, cut.capacity, excess, sides))
        self._sides = sides
        self._cut_counts = counts
        self._cut = cut
        at_terminals, magnitude = terminals.severed(self._sides)
        if self._number is int and magnitude + cut.magnitude >= _LARGEST_FLOW:
            raise OverflowError("the flow is too near 2**63 to be exact; scale the capacities down")
        return at_terminals + cut.severed

    def mark_node(self, i: int) -> None:
        """Do nothing, since the graph knows what has changed."""

    def mark_grid_nodes(self, nodeids: Array) -> None:
        """Do nothing, since the graph knows what has changed."""

    def get_segment(self, i: int) -> int:
        """Return 1 if the node was on the sink's side at the last `maxflow`, and otherwise 0."""
        if not 0 <= i < self._n_nodes:
            raise self._no_node(i)
        return int(i < len(self._sides) and self._sides[int(i)])

    def get_grid_segments(self, nodeids: Array) -> Array:
        """Return, for each node of an array, True if it was on the sink's side at the last `maxflow`."""
        nodes = self._nodes(nodeids)
        if nodes.min(initial=0) < 0:
            raise self._no_node(nodes.min())
        sides = self._sides
        if len(sides) < self._n_nodes:
            sides = np.pad(sides, (0, self._n_nodes - len(sides)))
        return np.asarray(sides[nodes])

    def get_node_count(self) -> int:
        """Return the number of nodes, without the source and the sink."""
        return self._n_nodes

    def get_edge_count(self) -> int:
        """Return the number of arcs: two for each edge, and none for terminal edges."""
        return 2 * self._edges.count

    def get_node_num(self) -> int:
        """Return `get_node_count()`. This is PyMaxflow's older name for it."""
        return self.get_node_count()

    def get_edge_num(self) -> int:
        """Return `get_edge_count()`. This is PyMaxflow's older name for it."""
        return self.get_edge_count()

    def get_nx_graph(self) -> Any:
        """Return the residual network as a NetworkX `DiGraph`, with capacities as `weight`. This is slow.

        The source is `"s"` and the sink `"t"`. Other nodes have their `segment`.
        """
        return residual_graph(
            self._edges,
            self._all_terminals().excess(self._n_nodes),
            self._cut,
            self.get_grid_segments(np.arange(self._n_nodes)),
        )

    def _all_terminals(self) -> Terminals:
        """Add the pending terminal edges, and return all nodes' terminal capacities in the reversed graph."""
        if self._terminals is None:
            self._terminals = Terminals(self._dtype)
        terminals = self._terminals
        terminals.reserve(self._n_nodes)
        if self._waiting:  # Ctrl-C interrupted the last call
            terminals.add(*self._waiting)
        if self._singles:
            rows = np.array(self._singles, self._dtype).reshape(-1, 3)
            self._waiting = rows[:, 0].astype(np.int64), rows[:, 1:].copy()
            self._singles = []
            terminals.add(*self._waiting)
        self._waiting = None
        return terminals

    def _nodes(self, given: ArrayLike) -> Array:
        """Check node numbers, and return them as int64. Negative ones are let through."""
        nodes = whole_array("nodeids", given).astype(np.int64, copy=False)
        if nodes.max(initial=-1) >= self._n_nodes:
            raise self._no_node(nodes.max())
        return nodes

    def _no_node(self, node: int) -> RuntimeError:
        return RuntimeError(f"node {node} is not in the graph, which has {self._n_nodes} nodes")

    def _capacities(self, given: ArrayLike) -> Array:
        """Copy capacities into the graph's type. A graph of integers drops fractions."""
        array = real_array("a capacity", given)
        if self._number is int and array.size and not np.can_cast(array.dtype, np.int64):
            for extreme in (array.min().item(), array.max().item()):
                if not -_INT64_END <= extreme < _INT64_END:
                    raise OverflowError(f"a graph of integers cannot hold {extreme}; use Graph[float]")
        return array.astype(self._dtype)


def _product(factors: Array, entry: Any) -> Array:
    """Multiply the nodes' weights by one entry of a structure, without overflow."""
    if entry == 1:
        return factors
    if factors.dtype.kind == "i" and np.abs(factors * float(entry)).max(initial=0) >= _INT64_END:
        raise OverflowError(f"a weight times the structure's {entry} is past 2**63; use Graph[float]")
    return np.asarray(factors * entry)


class GraphInt(_FlowGraph):
    """`Graph[int]`: a network with whole capacities. The estimates of its size are not needed."""

    _number = int
    _dtype = np.int64


class GraphFloat(_FlowGraph):
    """`Graph[float]`: a network with real capacities, or `inf`. The estimates of its size are not needed."""

    _number = float
    _dtype = np.float64
