"""Changing the excesses of a solved network, so that its flow and its search trees stay valid.

This is the dynamic graph cut of Kohli and Torr (2005).
"""

from cliquecut._jit import Array, helper, i64, kernel, u32
from cliquecut.flow._network import SINK, SOURCE, Network
from cliquecut.flow._quanta import Real, in_quanta
from cliquecut.flow._search import ARC, CLOCK, Search, enqueue
from cliquecut.flow._topology import arc, degree
from cliquecut.flow._trees import _ROOT, _is_child, _mend, _orphan, _set_root


@kernel
def change_excess(real: Real, network: Network, search: Search, excess: Array, has_trees: bool) -> None:
    """Put `excess`, (nodes,), in the place of `real.excess`, and queue the nodes that have work to do."""
    for u in range(len(excess)):
        if excess[u] != real.excess[u]:
            network.excess[u] += in_quanta(real, excess[u]) - in_quanta(real, real.excess[u])
            real.excess[u] = excess[u]
            if has_trees:
                _replant(network, search, u32(u))


@helper
def _replant(network: Network, search: Search, u: int) -> None:
    """Make a node the root that its excess calls for, or an orphan if it was a root and has none left."""
    old_side = network.side[u]
    orphans = i64(0)
    if network.excess[u] != 0:
        network.side[u] = SOURCE if network.excess[u] > 0 else SINK
        search.counters[CLOCK] += 1
        _set_root(search, u)
        enqueue(search, u)
    elif old_side >= SOURCE and search.tree[u, ARC] == _ROOT:
        orphans = _orphan(search, u, orphans)
    if old_side >= SOURCE and network.side[u] != old_side:
        for slot in range(degree(network.topology, u)):
            v = arc(network.topology, u, slot)[1]
            if network.side[v] == old_side:
                enqueue(search, v)
                if _is_child(search, v, u):
                    orphans = _orphan(search, v, orphans)
    _mend(network, search, orphans)
