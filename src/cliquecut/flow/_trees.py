"""Max-flow by augmenting paths in search trees that are kept and mended (Boykov and Kolmogorov, 2004).

Only the source trees grow. Every demand is the root of a sink tree, and nodes whose demand is met
stay attached to a neighbour's, but no search starts from them. So the work is done where there is
supply, which in most moves is a small part of the network.
"""

from cliquecut._jit import helper, i64, kernel, u32
from cliquecut.flow._network import FREE, SINK, SOURCE, Network
from cliquecut.flow._search import (
    CLOCK,
    N_NODES,
    N_PLANTED,
    WORK,
    Search,
    dequeue,
    enqueue,
    following,
    has_queue,
)
from cliquecut.flow._topology import arc, degree

# A node's parent is the slot that leads to it, or one of these.
_ROOT, _ORPHAN = -1, -2
_FAR = 2**31


@kernel
def plant(network: Network, search: Search) -> None:
    """Take in the nodes that joined: settle supply with demand next door, then root trees at the rest."""
    excess, capacity, side = network.excess, network.capacity, network.side
    fresh = search.nodes[search.counters[N_PLANTED] : search.counters[N_NODES]]
    search.counters[N_PLANTED] = search.counters[N_NODES]
    for u in fresh:
        side[u] = FREE
        search.parent[u], search.stamp[u], search.depth[u] = _ROOT, search.counters[CLOCK], 0
    for u in fresh:
        supply = excess[u]
        if supply > 0:
            for slot in range(degree(network.topology, u)):
                a, v, b, _ = arc(network.topology, u, slot)
                amount = max(0, min(supply, capacity[a], -excess[v])) * (side[v] == FREE)
                capacity[a] -= amount
                capacity[b] += amount
                excess[v] += amount
                supply -= amount
            excess[u] = supply
    for u in fresh:
        side[u] = FREE + (excess[u] > 0) + 2 * (excess[u] < 0)
        if excess[u] > 0:
            enqueue(search, u)


@kernel
def grow(network: Network, search: Search, work_limit: int) -> bool:
    """Augment until the source trees cannot grow (True), or the work counter passes the limit."""
    topology, side = network.topology, network.side
    while has_queue(search):
        if search.counters[WORK] > work_limit:
            return False
        u = dequeue(search)
        search.counters[WORK] += 1
        slot = i64(0)
        while side[u] == SOURCE and slot < degree(topology, u):
            a, v, _, back = arc(topology, u, slot)
            if network.capacity[a] > 0:
                if side[v] == SINK:
                    _mend(network, search, _augment(network, search, u, slot))
                    if search.counters[WORK] > work_limit:
                        enqueue(search, u)
                        break
                    continue
                if side[v] == FREE:
                    side[v] = SOURCE
                    _attach(search, v, back, u)
                    enqueue(search, v)
                elif (
                    side[v] == SOURCE
                    and search.stamp[v] <= search.stamp[u]
                    and search.depth[v] > search.depth[u] + 1
                ):
                    _attach(search, v, back, u)
            slot += 1
    return True


@helper
def pin(network: Network, search: Search, u: int, excess: int) -> None:
    """Give a node that is not on the source side a new excess, after a finished max-flow."""
    own, orphans = network.side[u], 0
    network.excess[u], network.side[u] = excess, SOURCE if excess > 0 else SINK
    search.counters[CLOCK] += 1
    search.parent[u], search.stamp[u], search.depth[u] = _ROOT, search.counters[CLOCK], 0
    if excess > 0:
        enqueue(search, u)
        for slot in range(degree(network.topology, u)):
            _, v, _, back = arc(network.topology, u, slot)
            if own == SINK and network.side[v] == SINK and search.parent[v] == back:
                search.parent[v], search.spare[u32(orphans)] = _ORPHAN, v
                orphans += 1
        _mend(network, search, orphans)


@helper
def _attach(search: Search, child: int, slot: int, parent: int) -> None:
    search.parent[child], search.above[child] = slot, parent
    search.stamp[child], search.depth[child] = search.stamp[parent], search.depth[parent] + 1


@helper
def _augment(network: Network, search: Search, u: int, slot: int) -> int:
    """Saturate the path through an arc from a source tree to a sink tree. Returns the orphans' number."""
    a, v, b, _ = arc(network.topology, u, slot)
    source, sink = u != v, u == v  # as constants, these would compile every helper twice
    amount = min(_bottleneck(network, search, u, source), _bottleneck(network, search, v, sink))
    amount = min(amount, network.capacity[a])
    network.capacity[a] -= amount
    network.capacity[b] += amount
    orphans = _send(network, search, u, source, amount, i64(0))
    return _send(network, search, v, sink, amount, orphans)


@helper
def _bottleneck(network: Network, search: Search, u: int, source: bool) -> int:
    amount, steps = 2**63 - 1, 1
    while search.parent[u] != _ROOT:
        up, _, down, _ = arc(network.topology, u, search.parent[u])
        u = search.above[u]
        amount = min(amount, network.capacity[down if source else up])
        steps += 1
    search.counters[WORK] += steps
    return min(amount, abs(int(network.excess[u])))


@helper
def _send(network: Network, search: Search, u: int, source: bool, amount: int, orphans: int) -> int:
    while True:
        if search.parent[u] == _ROOT:
            network.excess[u] += -amount if source else amount
            parent, left = u, network.excess[u]
        else:
            up, _, down, _ = arc(network.topology, u, search.parent[u])
            parent = search.above[u]
            used, freed = (down, up) if source else (up, down)
            network.capacity[used] -= amount
            network.capacity[freed] += amount
            left = network.capacity[used]
        if left == 0:
            search.parent[u] = _ORPHAN
            search.spare[u32(orphans)] = u
            orphans += 1
        if parent == u:
            return orphans
        u = parent


@helper
def _mend(network: Network, search: Search, tail: int) -> None:
    """Find each orphan a new parent on its own side, or set it free and orphan its children."""
    topology, side = network.topology, network.side
    search.counters[CLOCK] += 1
    head = 0
    while head != tail:
        u = search.spare[u32(head)]
        head = following(search.spare, head)
        own = side[u]
        best, nearest = _ORPHAN, _FAR
        for slot in range(degree(topology, u)):
            a, v, b, _ = arc(topology, u, slot)
            if side[v] == own and network.capacity[b if own == SOURCE else a] > 0:
                depth = _depth(network, search, v)
                if depth < nearest:
                    best, nearest = slot, depth
        search.counters[WORK] += degree(topology, u)
        if best != _ORPHAN:
            search.parent[u], search.stamp[u], search.depth[u] = best, search.counters[CLOCK], nearest + 1
            search.above[u] = arc(topology, u, best)[1]
            continue
        side[u] = FREE
        for slot in range(degree(topology, u)):
            _, v, b, back = arc(topology, u, slot)
            if side[v] == SOURCE and network.capacity[b] > 0:
                enqueue(search, v)
            if side[v] == own and search.parent[v] == back:
                search.parent[v] = _ORPHAN
                search.spare[u32(tail)] = v
                tail = following(search.spare, tail)


@helper
def _depth(network: Network, search: Search, v: int) -> int:
    """The distance from v to its root, or _FAR if the way leads to an orphan. Stamps spare repeat walks."""
    now = u32(search.counters[CLOCK])
    u, steps = v, 0
    while search.stamp[u] != now and search.parent[u] >= 0:
        u = search.above[u]
        steps += 1
    search.counters[WORK] += steps
    if search.parent[u] == _ORPHAN:
        return _FAR
    total: int = steps + (0 if search.parent[u] == _ROOT else search.depth[u])
    for step in range(steps):
        search.stamp[v], search.depth[v] = now, total - step
        v = search.above[v]
    return total
