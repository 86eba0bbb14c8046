"""Hubs: auxiliary nodes that are added to a network for one cut, leaving its topology as it is."""

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_ARCS, check_limit
from cliquecut.flow._cut import Cut
from cliquecut.flow._network import Network
from cliquecut.flow._search import N_NODES, new_search
from cliquecut.flow._topology import Joined, new_graph

# A capacity, in quanta, that no cut pays. An edge's two residuals still add up within int64.
INFINITE_CAPACITY = 2**61
# The most arcs from one hub to its members. All arcs of a node are scanned whenever it loses its parent in a
# search tree, so more members hang on a tree of hubs. The number is a round choice.
_FAN_OUT = 16


class Hubs:
    """A collection of auxiliary nodes and edges for a network. It is true once it has a node."""

    def __init__(self, network: Network) -> None:
        self._first = len(network.excess)  # the number of the first hub
        self._next = self._first
        self._excess: list[Array] = []
        self._ends: list[Array] = []
        self._capacity: list[Array] = []

    def __bool__(self) -> bool:
        return self._next > self._first

    def add(self, excess: Array) -> Array:
        """Add a node for each entry of `excess`, (count,), and return their numbers, (count,).

        On the source side, a node gains its supply (excess > 0) or pays its demand (excess < 0).
        """
        self._excess.append(excess)
        self._next += len(excess)
        return np.arange(self._next - len(excess), self._next)

    def link(self, tails: Array, heads: Array, forward: Array | int, backward: Array | int = 0) -> None:
        """Add edges from `tails` to `heads`, each (count,). Each capacity is (count,) or one number."""
        self._ends.append(np.column_stack([tails, heads]).astype(np.uint32))
        self._capacity.append(np.empty((len(tails), 2), np.int64))
        self._capacity[-1][:, 0] = forward
        self._capacity[-1][:, 1] = backward

    def fan(self, hubs: Array, sizes: Array, members: Array, capacity: Array | int, *, outward: bool) -> None:
        """Join each hub to its members, through a tree of further hubs if they are many.

        Args:
            hubs: (n_hubs,) nodes.
            sizes: (n_hubs,) the number of members of each.
            members: (sizes.sum(),) nodes, hub by hub.
            capacity: (n_hubs,) or one number: that of the arc at each member.
            outward: True if the arcs lead from the hub to its members, False for the reverse.
        """
        capacities = np.broadcast_to(capacity, hubs.shape).repeat(sizes)
        zeros = np.zeros(len(members), np.int64)
        forward = capacities if outward else zeros
        backward = zeros if outward else capacities
        while len(members):
            owner = np.arange(len(hubs)).repeat(sizes)
            direct = (sizes <= _FAN_OUT)[owner]
            self.link(hubs[owner[direct]], members[direct], forward[direct], backward[direct])
            # The members of larger hubs go to new branch hubs, which are the members of the next pass.
            rank = np.arange(len(members)) - (sizes.cumsum() - sizes)[owner]
            sizes = np.where(sizes <= _FAN_OUT, 0, -(-sizes // _FAN_OUT))
            branches = self.add(np.zeros(sizes.sum(), np.int64))
            branch = ((sizes.cumsum() - sizes)[owner] + rank // _FAN_OUT)[~direct]
            self.link(branches[branch], members[~direct], forward[~direct], backward[~direct])
            members = branches
            forward = backward = np.full(len(branches), INFINITE_CAPACITY)

    def attach(self, cut: Cut) -> Cut:
        """Return a cut of a copy of the cut's network, with its flow so far and these nodes added."""
        base = cut.network
        tables = cut.tables
        ends = np.concatenate(self._ends)
        assert not isinstance(base.topology, Joined)
        check_limit("arcs", len(base.capacity) + ends.size, MAX_ARCS, "solve the model in blocks")
        network = Network(
            Joined(base.topology, new_graph(ends.T, self._next), self._first, len(base.capacity)),
            np.concatenate([base.capacity, *map(np.ravel, self._capacity)]),
            np.concatenate([base.excess, *self._excess]),
            np.zeros(self._next, np.uint8),
        )
        nodes = np.concatenate([cut.nodes, np.arange(self._first, self._next)])
        search = new_search(self._next)
        search.nodes[: len(nodes)] = nodes
        search.counters[N_NODES] = len(nodes)
        if tables is not None:
            tables = tables._replace(start=np.pad(tables.start, (0, self._next - self._first), mode="edge"))
        return Cut(network, search, tables, cut.check)
