"""Auxiliary nodes that are added to a network for one cut, leaving its own topology as it is."""

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_ARCS, check_limit
from cliquecut.flow._cut import Cut
from cliquecut.flow._network import Network
from cliquecut.flow._search import N_NODES, new_search
from cliquecut.flow._topology import Joined, new_graph

INFINITE_CAPACITY = 2**61
# A node with many arcs is scanned whenever it loses its parent, so members hang on a tree of hubs.
_FAN_OUT = 16


class Hubs:
    def __init__(self, network: Network) -> None:
        self._first = self._next = len(network.excess)
        self._excess: list[Array] = []
        self._ends: list[Array] = []
        self._capacity: list[Array] = []

    def __bool__(self) -> bool:
        return self._next > self._first

    def add(self, excess: Array) -> Array:
        """New nodes: supply is gained on the source side, and demand (negative) is paid there."""
        self._excess.append(excess)
        self._next += len(excess)
        return np.arange(self._next - len(excess), self._next)

    def link(self, tails: Array, heads: Array, forward: Array | int, backward: Array | int = 0) -> None:
        self._ends.append(np.column_stack([tails, heads]).astype(np.uint32))
        self._capacity.append(np.empty((len(tails), 2), np.int64))
        self._capacity[-1][:, 0], self._capacity[-1][:, 1] = forward, backward

    def fan(self, hubs: Array, sizes: Array, members: Array, capacity: Array | int, *, outward: bool) -> None:
        """Join hub h to the next `sizes[h]` members, by arcs of `capacity[h]` from it or to it."""
        forward, backward = (
            np.broadcast_to(capacity, hubs.shape).repeat(sizes),
            np.zeros(len(members), np.int64),
        )
        forward, backward = (forward, backward) if outward else (backward, forward)
        while len(members):
            owner = np.arange(len(hubs)).repeat(sizes)
            direct = (sizes <= _FAN_OUT)[owner]
            self.link(hubs[owner[direct]], members[direct], forward[direct], backward[direct])
            rank = np.arange(len(members)) - (sizes.cumsum() - sizes)[owner]
            sizes = np.where(sizes <= _FAN_OUT, 0, -(-sizes // _FAN_OUT))
            branches = self.add(np.zeros(sizes.sum(), np.int64))
            branch = ((sizes.cumsum() - sizes)[owner] + rank // _FAN_OUT)[~direct]
            self.link(branches[branch], members[~direct], forward[~direct], backward[~direct])
            members = branches
            forward = backward = np.full(len(branches), INFINITE_CAPACITY)

    def attach(self, cut: Cut) -> Cut:
        """A cut of a copy of the network, with its flow so far and these nodes."""
        base, tables, ends = cut.network, cut.tables, np.concatenate(self._ends)
        assert not isinstance(base.topology, Joined)
        check_limit("arcs", len(base.capacity) + ends.size, MAX_ARCS, "solve the model in blocks")
        network = Network(
            Joined(base.topology, new_graph(ends.T, self._next), self._first, len(base.capacity)),
            np.concatenate([base.capacity, *map(np.ravel, self._capacity)]),
            np.concatenate([base.excess, *self._excess]),
            np.zeros(self._next, np.uint8),
        )
        nodes, search = (
            np.concatenate([cut.nodes, np.arange(self._first, self._next)]),
            new_search(self._next),
        )
        search.nodes[: len(nodes)], search.counters[N_NODES] = nodes, len(nodes)
        if tables is not None:
            tables = tables._replace(start=np.pad(tables.start, (0, self._next - self._first), mode="edge"))
        return Cut(network, search, tables, cut.check)
