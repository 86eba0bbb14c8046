"""The driver of a minimum cut: it chooses the max-flow algorithm, and runs it in interruptible steps.

Plain edges begin with augmenting paths (`_trees.py`). If the paths get long, push-relabel (`_preflow.py`)
goes on in the same residual network. Clique tables need push-relabel from the start.
"""

from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array, kernel, u32
from cliquecut.flow._network import OUTSIDE, SOURCE, Network
from cliquecut.flow._preflow import begin, mark_source_side, wave
from cliquecut.flow._search import (
    CLOCK,
    GROWS_BOTH_TREES,
    HEAD,
    LISTS,
    N_NODES,
    N_PLANTED,
    TAIL,
    WORK,
    Search,
    enqueue,
    new_counters,
)
from cliquecut.flow._tables import Residuals, new_tables
from cliquecut.flow._topology import arc, degree
from cliquecut.flow._trees import grow, plant

# Units of work (about one arc looked at) between two checks for an interrupt. It is a round choice.
_STEP = 2**22
# Units of work for each node, after which push-relabel takes over. Augmenting paths win on the short paths of
# image problems, and so much work shows that the paths are long. It is an empirical choice.
_PATH_WORK_PER_NODE = 400


class Cut:
    """A minimum cut of the nodes listed in `search`. More nodes may join between calls of `solve`.

    It starts with augmenting paths and changes to push-relabel if those are slow. Only push-relabel can
    handle clique `tables`. `check` is called between steps of the work, and may raise.
    """

    def __init__(self, network: Network, search: Search, tables: Residuals | None, check: Callable[[], None]):
        self.network = network
        self.search = search
        self.tables = tables
        self.check = check
        self.is_pushing = tables is not None

    @property
    def nodes(self) -> Array:
        """The nodes that have joined, (n_joined,)."""
        return self.search.nodes[: self.search.counters[N_NODES]]

    def solve(self) -> None:
        """Run the max-flow to its end, and mark the source side as SOURCE in `network.side`."""
        if not self.is_pushing:
            self.is_pushing = not self._augment()
        if self.is_pushing:
            self._push()

    def patience(self) -> int:
        """Return the work after which augmenting paths give way to push-relabel."""
        return _PATH_WORK_PER_NODE * len(self.nodes) + _STEP

    def _augment(self) -> bool:
        """Run augmenting paths. Return False if they used up their work before the flow was maximal."""
        counters = self.search.counters
        plant(self.network, self.search)
        limit = self.patience()
        while not grow(self.network, self.search, min(limit, counters[WORK] + _STEP)):
            if counters[WORK] > limit:
                return False
            self.check()
        return True

    def _push(self) -> None:
        """Finish the flow by push-relabel."""
        tables = self.tables or new_tables([], len(self.network.excess))
        undecided = begin(self.network, self.search)
        # A discharge costs more where cliques have large tables, so fewer make up a step.
        n_cliques = len(tables.first)
        steps = max(1, _STEP * n_cliques // (16 * n_cliques + len(tables.residual)))
        self.check()
        while undecided := wave(self.network, tables, self.search, undecided, steps):
            self.check()
        mark_source_side(self.network, tables, self.search)

    def mark_frontier(self, groups: Array, shift: int) -> bool:
        """Flag `groups[v >> shift]` for each OUTSIDE node v that the source side has an ordinary arc to.

        Returns:
            True if there is such a node. If there is none, and no OUTSIDE node holds supply, the cut is that
            of the whole network.
        """
        return _mark_frontier(self.network, self.search, groups, shift)

    def part(self, start: int, size: int) -> "Cut":
        """Return a cut for `size` nodes, which borrows `size + 1` places of this one's lists from `start` on.

        Parts that share no place and no node can be solved at the same time.
        """
        lists = {name: getattr(self.search, name)[start : start + size + 1] for name in LISTS}
        return Cut(
            self.network, self.search._replace(counters=new_counters(), **lists), self.tables, self.check
        )

    def absorb(self, cuts: list["Cut"]) -> None:
        """Take over the nodes, search trees and queues of solved parts, and leave the parts empty."""
        search = self.search
        counters = self.search.counters
        for cut in cuts:
            head = cut.search.counters[HEAD]
            tail = cut.search.counters[TAIL]
            queue = cut.search.queue
            pieces = [queue[head:tail]] if head <= tail else [queue[head:], queue[:tail]]
            queued = np.concatenate(pieces)
            for counter, listed, more in ((N_NODES, search.nodes, cut.nodes), (TAIL, search.queue, queued)):
                listed[counters[counter] : counters[counter] + len(more)] = more
                counters[counter] += len(more)
            counters[CLOCK] = max(counters[CLOCK], cut.search.counters[CLOCK] + 1)
            counters[GROWS_BOTH_TREES] |= cut.search.counters[GROWS_BOTH_TREES]
            self.is_pushing |= cut.is_pushing
            cut.search.counters[:] = 0
        counters[N_PLANTED] = counters[N_NODES]

    def clear(self) -> None:
        """Put all nodes OUTSIDE again. Capacities and excesses stay as they are."""
        if self.search.counters[HEAD] != self.search.counters[TAIL]:  # it was given up before it was solved
            self.search.queued[self.nodes] = False
        _leave(self.network.side, self.nodes)
        self.search.counters.fill(0)
        self.is_pushing = self.tables is not None


@kernel
def _mark_frontier(network: Network, search: Search, groups: Array, shift: int) -> bool:
    """Flag, in `groups`, the OUTSIDE nodes that the source side has an arc to, and queue the arcs' tails."""
    found = False
    for u in search.nodes[: search.counters[N_NODES]]:
        if network.side[u] == SOURCE:
            for slot in range(degree(network.topology, u)):
                a, v = arc(network.topology, u, slot)
                if network.side[v] == OUTSIDE and network.capacity[a] > 0:
                    groups[u32(v >> shift)] = True
                    found = True
                    enqueue(search, u)
    return found


@kernel
def _leave(side: Array, nodes: Array) -> None:
    """Set `side`, (nodes + 1,), to OUTSIDE for the listed `nodes`."""
    for u in nodes:
        side[u] = OUTSIDE
