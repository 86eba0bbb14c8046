"""Minimum cuts: which algorithm runs, and in steps short enough to be interrupted."""

from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array, kernel, u32
from cliquecut.flow._network import OUTSIDE, SOURCE, Network
from cliquecut.flow._preflow import begin, mark_source_side, wave
from cliquecut.flow._search import (
    CLOCK,
    HEAD,
    LISTS,
    N_NODES,
    N_PLANTED,
    TAIL,
    TWO_SIDED,
    WORK,
    Search,
    enqueue,
    new_counters,
)
from cliquecut.flow._tables import Residuals, new_tables
from cliquecut.flow._topology import arc, degree
from cliquecut.flow._trees import grow, plant

_STEP = 2**22
# Augmenting paths win on the short paths of image problems. Past this much work for each node, the
# paths are long and push-relabel takes over.
_PATIENCE = 400


class Cut:
    """Solves a network as nodes join it. Afterwards the source side is marked SOURCE."""

    def __init__(self, network: Network, search: Search, tables: Residuals | None, check: Callable[[], None]):
        self.network, self.search, self.tables = network, search, tables
        self.check = check
        self.is_pushing = tables is not None

    @property
    def nodes(self) -> Array:
        return self.search.nodes[: self.search.counters[N_NODES]]

    def solve(self) -> None:
        if not self.is_pushing:
            self.is_pushing = not self._augment()
        if self.is_pushing:
            self._push()

    def patience(self) -> int:
        """The work after which augmenting paths give way to push-relabel."""
        return _PATIENCE * len(self.nodes) + _STEP

    def _augment(self) -> bool:
        counters = self.search.counters
        plant(self.network, self.search)
        limit = self.patience()
        while not grow(self.network, self.search, min(limit, counters[WORK] + _STEP)):
            if counters[WORK] > limit:
                return False
            self.check()
        return True

    def _push(self) -> None:
        tables = self.tables or new_tables([], len(self.network.excess))
        undecided = begin(self.network, self.search)
        steps = max(1, _STEP * len(tables.first) // (16 * len(tables.first) + len(tables.residual)))
        self.check()
        while undecided := wave(self.network, tables, self.search, undecided, steps):
            self.check()
        mark_source_side(self.network, tables, self.search)

    def mark_frontier(self, groups: Array, shift: int) -> bool:
        """Flag `groups[v >> shift]` for each outside node v that the source side has an ordinary arc to.

        If there is none, and nodes outside hold no supply, the cut is that of the whole network.
        """
        return _mark_frontier(self.network, self.search, groups, shift)

    def part(self, start: int, size: int) -> "Cut":
        """A cut for `size` nodes, which borrows `size + 1` places of this one's lists from `start` on.

        Parts whose places and nodes are apart can be solved at once.
        """
        lists = {name: getattr(self.search, name)[start : start + size + 1] for name in LISTS}
        return Cut(
            self.network, self.search._replace(counters=new_counters(), **lists), self.tables, self.check
        )

    def absorb(self, cuts: list["Cut"]) -> None:
        """Go on from solved parts, with their nodes, their trees and what they have queued."""
        search, counters = self.search, self.search.counters
        for cut in cuts:
            head, tail, ring = cut.search.counters[HEAD], cut.search.counters[TAIL], cut.search.queue
            queued = np.concatenate([ring[head:tail]] if head <= tail else [ring[head:], ring[:tail]])
            for counter, listed, more in ((N_NODES, search.nodes, cut.nodes), (TAIL, search.queue, queued)):
                listed[counters[counter] : counters[counter] + len(more)] = more
                counters[counter] += len(more)
            counters[CLOCK] = max(counters[CLOCK], cut.search.counters[CLOCK] + 1)
            counters[TWO_SIDED] |= cut.search.counters[TWO_SIDED]
            self.is_pushing |= cut.is_pushing
            cut.search.counters[:] = 0
        counters[N_PLANTED] = counters[N_NODES]

    def clear(self) -> None:
        if self.search.counters[HEAD] != self.search.counters[TAIL]:  # it was given up before it was solved
            self.search.queued[self.nodes] = False
        _leave(self.network.side, self.nodes)
        self.search.counters.fill(0)
        self.is_pushing = self.tables is not None


@kernel
def _mark_frontier(network: Network, search: Search, groups: Array, shift: int) -> bool:
    """Flag the groups of outside nodes that the source side has an arc to, and queue the arcs' tails."""
    found = False
    for u in search.nodes[: search.counters[N_NODES]]:
        if network.side[u] == SOURCE:
            for slot in range(degree(network.topology, u)):
                a, v = arc(network.topology, u, slot)
                if network.side[v] == OUTSIDE and network.capacity[a] > 0:
                    groups[u32(v >> shift)] = found = True
                    enqueue(search, u)
    return found


@kernel
def _leave(side: Array, nodes: Array) -> None:
    """Set the side of these nodes to OUTSIDE."""
    for u in nodes:
        side[u] = OUTSIDE
