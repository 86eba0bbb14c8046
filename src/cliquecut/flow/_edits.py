"""Changing the excesses of a solved network, so that its flow and its search trees stay valid.

This is the dynamic graph cut of Kohli and Torr (2005).
"""

from cliquecut._jit import Array, helper, i64, kernel, u32
from cliquecut.flow._network import SINK, SOURCE, Network
from cliquecut.flow._quanta import RealNetwork, in_quanta
from cliquecut.flow._search import ARC, CLOCK, Search, enqueue
from cliquecut.flow._topology import arc, degree
from cliquecut.flow._trees import ROOT, adopt_orphans, is_child, make_orphan, set_root


@kernel
def change_excess(
    real: RealNetwork, network: Network, search: Search, excess: Array, has_trees: bool
) -> None:
    """Replace `real.excess` by `excess`, (nodes,), and update the integer network to match.

    If the search has trees, they are repaired, and the nodes that have work to do are queued.
    """
    for u in range(len(excess)):
        if excess[u] != real.excess[u]:
            network.excess[u] += in_quanta(real, excess[u]) - in_quanta(real, real.excess[u])
            real.excess[u] = excess[u]
            if has_trees:
                _replant(network, search, u32(u))


@helper
def _replant(network: Network, search: Search, u: int) -> None:
    """Make u a root of the side that its excess calls for, or an orphan if it is a root with none left."""
    old_side = network.side[u]
    orphans = i64(0)
    if network.excess[u] != 0:
        network.side[u] = SOURCE if network.excess[u] > 0 else SINK
        search.counters[CLOCK] += 1
        set_root(search, u)
        enqueue(search, u)
    elif old_side >= SOURCE and search.tree[u, ARC] == ROOT:
        orphans = make_orphan(search, u, orphans)
    if old_side >= SOURCE and network.side[u] != old_side:
        for slot in range(degree(network.topology, u)):
            v = arc(network.topology, u, slot)[1]
            if network.side[v] == old_side:
                enqueue(search, v)
                if is_child(search, v, u):
                    orphans = make_orphan(search, v, orphans)
    adopt_orphans(network, search, orphans)
