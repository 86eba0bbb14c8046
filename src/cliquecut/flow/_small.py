"""All the rounds of a small `ExactCut` in one kernel, since Python would take longer than the cut.

Whatever needs more care, such as a clamped capacity in the cut or a negative one, is left to `ExactCut`.
"""

import threading
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, i64, kernel
from cliquecut.flow._network import FREE, SOURCE, Network, new_network
from cliquecut.flow._quanta import (
    RealNetwork,
    Subnetwork,
    decide,
    in_quanta,
    largest_finite,
    measure,
    quantise,
    quantum_for,
    write_subnetwork,
)
from cliquecut.flow._search import N_NODES, Search, new_search
from cliquecut.flow._terminals import add_terminal, sum_severed, write_excess
from cliquecut.flow._topology import Graph, sort_arcs
from cliquecut.flow._trees import grow, plant

# The most nodes, edges and terminal edges. At this size, adding them one by one already takes longer than
# the calls of `ExactCut`.
_MAX_SIZE = 254
_CLAMP_BITS = 62 - (_MAX_SIZE + 1).bit_length()  # as `ExactCut` has it, if all edges meet at one node
_MOST_ROUNDS = 8  # of refining, before `ExactCut` takes over; ordinary networks need one or two
_MOST_WORK = 2**20  # units of max-flow work in a round, so that Ctrl-C is heard; a round choice
_LARGEST_EXACT = 2.0**62  # a sum of integers whose terms come to less has not wrapped round


class SmallCut(NamedTuple):
    """A minimum cut, with the flow that proves it."""

    value: Any  # of the cut, terminal edges included
    source_side: Array  # (nodes,) bool: the smallest one
    edges: Array  # (4 * edges,), as given
    amounts: Array  # (edges,), the flow along each

    def flows(self) -> tuple[Array, Array, Array]:
        """Return the tails, heads and flows of the edges, each (edges,). Finer rounds are left out."""
        return self.edges[::4].astype(np.int64), self.edges[1::4].astype(np.int64), self.amounts


class _Workspace(NamedTuple):
    """Room for the largest small network. Each thread keeps one, since making it takes as long as a cut."""

    network: Network
    search: Search
    sums: Array  # (3, nodes, 2), as in `Terminals`
    reals: Array  # (4, arcs): the capacities and the excesses of this round, and those of the next
    ends: Array  # (2, edges) uint32
    nodes: Array  # (2, nodes) int64: the given numbers of this round's nodes; and its undecided ones


_local = threading.local()


def small_cut(size: int, edges: list[Any], terminals: list[Any], dtype: type[np.generic]) -> SmallCut | None:
    """Return the minimum cut, or None if the network is too large or needs more care.

    Args:
        size: the number of nodes.
        edges: flat; for each edge its tail, head, forward capacity and backward capacity. None is a loop.
        terminals: flat; any number of times a node, a capacity from the source and one to the sink.
        dtype: float64 or int64.
    """
    if size > _MAX_SIZE or len(edges) > 4 * _MAX_SIZE or len(terminals) > 3 * _MAX_SIZE:
        return None
    workspaces = vars(_local)
    if dtype.__name__ not in workspaces:
        workspaces[dtype.__name__] = _new_workspace(dtype)
    rows = np.array(edges, dtype)
    source_side = np.zeros(size, bool)
    flows = np.empty(len(edges) // 4, dtype)
    is_done, value = _cut(workspaces[dtype.__name__], rows, np.array(terminals, dtype), source_side, flows)
    return SmallCut(value, source_side, rows, flows) if is_done else None


def _new_workspace(dtype: type[np.generic]) -> _Workspace:
    graph = Graph(np.zeros(_MAX_SIZE + 3, np.uint32), np.zeros((2 * _MAX_SIZE, 2), np.uint32))
    return _Workspace(
        network=new_network(graph, _MAX_SIZE, _MAX_SIZE),
        search=new_search(_MAX_SIZE),
        sums=np.zeros((3, _MAX_SIZE, 2), dtype),
        reals=np.zeros((4, 2 * _MAX_SIZE), dtype),
        ends=np.zeros((2, _MAX_SIZE), np.uint32),
        nodes=np.zeros((2, _MAX_SIZE), np.int64),
    )


@kernel
def _cut(
    work: _Workspace, edges: Array, terminals: Array, source_side: Array, flows: Array
) -> tuple[bool, Any]:
    """Write `source_side`, (nodes,), and `flows`, (edges,). Return True on success, and the cut's value.

    `edges`, (4 * edges,), and `terminals`, (3 * terminal edges,), are laid out as for `small_cut`.
    """
    if not _load(work, edges, terminals, len(source_side)) or not _rounds(work, edges, source_side, flows):
        return False, edges.dtype.type(0)
    value, magnitude = sum_severed(work.sums, source_side)
    for row in range(0, len(edges), 4):
        tail_side = source_side[i64(edges[row])]
        if tail_side != source_side[i64(edges[row + 1])]:
            capacity = edges[row + 2] if tail_side else edges[row + 3]
            value += capacity
            magnitude += abs(f64(capacity))
    return _is_float(value) or magnitude < _LARGEST_EXACT, value


@helper
def _load(work: _Workspace, edges: Array, terminals: Array, size: int) -> bool:
    """Set up the first round. Returns False for a NaN, a negative edge or a sum that has wrapped round."""
    work.sums[:, :size] = 0
    for row in range(0, len(terminals), 3):
        for end in range(2):
            add_terminal(work.sums, i64(terminals[row]), end, terminals[row + 1 + end])
    for u in range(size):
        work.nodes[0, u] = u
    for e in range(len(edges) // 4):
        for end in range(2):
            work.ends[end, e] = edges[4 * e + end]
            work.reals[0, 2 * e + end] = edges[4 * e + 2 + end]
            if not edges[4 * e + 2 + end] >= 0:
                return False
    return write_excess(work.sums, work.reals[1, :size]) < 0


@helper
def _rounds(work: _Workspace, edges: Array, source_side: Array, flows: Array) -> bool:
    """Cut the network, and then its undecided nodes, until there are none. Returns False on giving up."""
    network = work.network
    size = len(source_side)
    n_edges = len(edges) // 4
    for round_number in range(_MOST_ROUNDS):
        capacity = work.reals[0, : 2 * n_edges]
        excess = work.reals[1, :size]
        scale = max(largest_finite(capacity), largest_finite(excess))
        quantum = _quantum(edges.dtype.type(1), scale)
        real = RealNetwork(capacity, excess, quantum, i64(1 << _CLAMP_BITS))
        if not _max_flow(work, real):
            return False
        for e in range(n_edges if round_number == 0 else 0):
            flows[e] = (in_quanta(real, capacity[2 * e]) - network.capacity[2 * e]) * quantum
        _, _, _, gap, largest = measure(real, network, network.side)
        if largest >= quantum:
            return False
        side = network.side[: size + 1]
        if gap > 0:
            decide(network, i64(2 * gap / quantum), side, work.search.path)
        undecided = 0
        for u in range(size):
            source_side[work.nodes[0, u]] = side[u] == SOURCE
            if gap > 0 and side[u] == FREE:
                work.nodes[0, undecided] = work.nodes[0, u]
                work.nodes[1, undecided] = u
                undecided += 1
        if not undecided:
            return True
        subnetwork = Subnetwork(work.nodes[1, :undecided], work.reals[3], work.ends, work.reals[2])
        n_edges = write_subnetwork(real, network, side, work.search.path, subnetwork, 2 * gap)
        size = undecided
        for a in range(2 * n_edges):
            work.reals[0, a] = subnetwork.capacity[a]
        for u in range(size):
            work.reals[1, u] = subnetwork.excess[u]
    return False


@helper
def _max_flow(work: _Workspace, real: RealNetwork) -> bool:
    """Build the integer network for `work.ends`, and solve it. Returns False if that takes too long."""
    network = work.network
    search = work.search
    size = len(real.excess)
    n_edges = len(real.capacity) // 2
    start, links = network.topology  # type: ignore[misc]
    graph = Graph(start[: size + 3], links)
    graph.start[:] = 0
    sort_arcs((work.ends[0, :n_edges], work.ends[1, :n_edges]), graph)  # type: ignore[arg-type]
    quantise(real, network.capacity[: 2 * n_edges], network.excess)
    search.counters[:] = 0
    search.counters[N_NODES] = size
    for u in range(size):
        search.nodes[u] = u
        search.queued[u] = False
    plant(network, search)
    return grow(network, search, i64(_MOST_WORK))


@helper
def _quantum(one: Any, scale: float) -> Any:
    """The quantum for capacities of the type of `one`."""
    if isinstance(one, float):
        return quantum_for(scale, _CLAMP_BITS)
    return one


@helper
def _is_float(number: Any) -> bool:
    """A function of its own, since Numba cannot apply `isinstance` to a variable that a loop sets."""
    return isinstance(number, float)
