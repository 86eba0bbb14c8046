"""Max-flow by augmenting paths in search trees that are kept and mended (Boykov and Kolmogorov, 2004).

Every supply is the root of a source tree, and every demand that of a sink tree. The cut is found once the
source trees cannot grow. Where supply is scarce, as in most moves, only they do, and the work stays near
it. Otherwise the sink trees grow too, which shortens the way for flow that must travel.
"""

from cliquecut._jit import Array, helper, i64, kernel, u32
from cliquecut.flow._network import FREE, OUTSIDE, SINK, SOURCE, Network
from cliquecut.flow._search import (
    ARC,
    CLOCK,
    DEPTH,
    N_NODES,
    N_PLANTED,
    PARENT,
    STAMP,
    TWO_SIDED,
    WORK,
    Search,
    dequeue,
    enqueue,
    has_queue,
)
from cliquecut.flow._topology import arc, degree

# In place of the arc to a parent.
_ORPHAN, _ROOT = 2**32 - 2, 2**32 - 1
_FAR = 2**31
_SCARCE = 4  # demands for each supply, past which only the source trees grow


@kernel
def plant(network: Network, search: Search) -> None:
    """Take in the nodes that joined: settle supply with demand next door, then root trees at the rest."""
    excess, capacity, side, counters = network.excess, network.capacity, network.side, search.counters
    fresh = search.nodes[counters[N_PLANTED] : counters[N_NODES]]
    for u in fresh:
        side[u] = FREE
    for u in fresh:
        supply = i64(excess[u])
        if supply > 0:
            for slot in range(degree(network.topology, u)):
                a, v = arc(network.topology, u, slot)
                # Without an arc, v may belong to another thread, so it is not even written to.
                if capacity[a] > 0:
                    amount = max(0, min(supply, capacity[a], -excess[v])) * (side[v] == FREE)
                    _push(capacity, a, amount)
                    excess[v] += amount
                    supply -= amount
            excess[u] = supply
    supplies = demands = 0
    for u in fresh:
        side[u] = FREE + (excess[u] > 0) + 2 * (excess[u] < 0)
        supplies, demands = supplies + (excess[u] > 0), demands + (excess[u] < 0)
        _set_root(search, u)
    if not counters[N_PLANTED]:
        counters[TWO_SIDED] = supplies * _SCARCE > demands or (supplies and 2 * demands < len(fresh))
    counters[N_PLANTED] = counters[N_NODES]
    for u in fresh:
        if (side[u] != FREE and _has_border(network, u)) if counters[TWO_SIDED] else side[u] == SOURCE:
            enqueue(search, u)


@helper
def _has_border(network: Network, u: int) -> bool:
    """Whether a source node has a neighbour of another side, or a sink node a free one."""
    sides = 0
    for slot in range(degree(network.topology, u)):
        sides |= 1 << network.side[arc(network.topology, u, slot)[1]]
    return bool(sides & (1 << FREE | (network.side[u] == SOURCE) << SINK))


@kernel
def grow(network: Network, search: Search, work_limit: int) -> bool:
    """Augment until the trees cannot grow (True), or the work counter passes the limit."""
    topology, side, tree = network.topology, network.side, search.tree
    while has_queue(search):
        if search.counters[WORK] > work_limit:
            return False
        u = dequeue(search)
        search.counters[WORK] += 1
        own, slot = side[u], i64(0)
        inward = i64(own == SINK)  # flow runs into a sink tree, against the way that it grows
        while own != FREE and slot < degree(topology, u):
            a, v = arc(topology, u, slot)
            if network.capacity[u32(a ^ inward)] > 0:
                if side[v] == FREE:
                    side[v] = own
                    _attach(search, v, u, a ^ 1)
                    enqueue(search, v)
                elif side[v] == own:
                    if tree[v, STAMP] <= tree[u, STAMP] and tree[v, DEPTH] > tree[u, DEPTH] + 1:
                        _attach(search, v, u, a ^ 1)
                elif side[v] != OUTSIDE:
                    tail, head = (v, u) if inward else (u, v)
                    _mend(network, search, _augment(network, search, tail, head, u32(a ^ inward)))
                    if side[u] != own:
                        break
                    if search.counters[WORK] > work_limit:
                        enqueue(search, u)
                        break
                    continue
            slot += 1
    return True


@helper
def pin(network: Network, search: Search, u: int, excess: int) -> None:
    """Give a node that is not on the source side a new excess, after a finished max-flow."""
    own, orphans = network.side[u], i64(0)
    network.excess[u], network.side[u] = excess, SOURCE if excess > 0 else SINK
    search.counters[CLOCK] += 1
    _set_root(search, u)
    if excess > 0:
        enqueue(search, u)
        for slot in range(degree(network.topology, u)):
            v = arc(network.topology, u, slot)[1]
            if own == SINK and network.side[v] == SINK and _is_child(search, v, u):
                orphans = _orphan(search, v, orphans)
        _mend(network, search, orphans)


@helper
def _push(capacity: Array, a: int, amount: int) -> None:
    capacity[a] -= amount
    capacity[u32(a ^ 1)] += amount


@helper
def _set_root(search: Search, u: int) -> None:
    tree = search.tree
    tree[u, PARENT], tree[u, ARC], tree[u, STAMP], tree[u, DEPTH] = u, _ROOT, search.counters[CLOCK], 0


@helper
def _attach(search: Search, child: int, parent: int, upward: int) -> None:
    tree = search.tree
    tree[child, PARENT], tree[child, ARC] = parent, upward
    tree[child, STAMP], tree[child, DEPTH] = tree[parent, STAMP], tree[parent, DEPTH] + 1


@helper
def _is_child(search: Search, v: int, u: int) -> bool:
    return bool(search.tree[v, PARENT] == u and search.tree[v, ARC] < _ORPHAN)


@helper
def _orphan(search: Search, u: int, count: int) -> int:
    search.tree[u, ARC], search.spare[u32(count)] = _ORPHAN, u
    return count + 1


@helper
def _augment(network: Network, search: Search, u: int, v: int, bridge: int) -> int:
    """Saturate the path through the arc from u, in a source tree, to v. Returns the orphans' number.

    Each step towards a root waits for the one before. So both trees are walked at once, and the nodes are
    noted, from either end of `path`, for a second pass that waits for nothing.
    """
    capacity, tree, path = network.capacity, search.tree, search.path
    amount, front, back = i64(capacity[bridge]), i64(0), len(path)
    while True:
        up, down = tree[u, ARC], tree[v, ARC]
        if up != _ROOT:
            amount, path[u32(front)] = min(amount, capacity[u32(up ^ 1)]), u
            u, front = tree[u, PARENT], front + 1
        elif down == _ROOT:
            break
        if down != _ROOT:
            amount, path[u32(back - 1)] = min(amount, capacity[down]), v
            v, back = tree[v, PARENT], back - 1
    amount, orphans = min(amount, network.excess[u], -network.excess[v]), i64(0)
    search.counters[WORK] += 2 + front + len(path) - back
    _push(capacity, bridge, amount)
    for node in path[:front]:
        a = u32(tree[node, ARC] ^ 1)
        _push(capacity, a, amount)
        if capacity[a] == 0:
            orphans = _orphan(search, node, orphans)
    network.excess[u] -= amount
    if network.excess[u] == 0:
        orphans = _orphan(search, u, orphans)
    for position in range(len(path) - 1, back - 1, -1):
        node = path[u32(position)]
        a = tree[node, ARC]
        _push(capacity, a, amount)
        if capacity[a] == 0:
            orphans = _orphan(search, node, orphans)
    network.excess[v] += amount
    if network.excess[v] == 0:
        orphans = _orphan(search, v, orphans)
    return orphans


@helper
def _mend(network: Network, search: Search, count: int) -> None:
    """Find each of the listed orphans a new parent on its own side, or free it and orphan its children.

    Those nearest to a root go first, each followed by its descendants, breadth first, in a ring that
    takes the rest of the list.
    """
    topology, side, waiting = network.topology, network.side, search.spare
    search.counters[CLOCK] += 1
    for first in range(count - 1, -1, -1):
        head, tail = i64(first), i64(first + 1)
        while head != tail:
            u = waiting[u32(head)]
            head = head + 1 if head + 1 < len(waiting) else first
            if _adopt(network, search, u):
                continue
            own, side[u] = side[u], FREE
            outward, grows = i64(own == SOURCE), own == SOURCE or search.counters[TWO_SIDED]
            for slot in range(degree(topology, u)):
                a, v = arc(topology, u, slot)
                if side[v] == own:
                    if grows and network.capacity[u32(a ^ outward)] > 0:
                        enqueue(search, v)
                    if _is_child(search, v, u):
                        tail = _orphan(search, v, tail)
                        tail = tail if tail < len(waiting) else first


@helper
def _adopt(network: Network, search: Search, u: int) -> bool:
    """Give an orphan the parent that is nearest to a root, if it has any."""
    own, tree, nearest = network.side[u], search.tree, i64(_FAR)
    outward, parent, upward = i64(own == SOURCE), u, u32(_ORPHAN)
    for slot in range(degree(network.topology, u)):
        a, v = arc(network.topology, u, slot)
        if network.side[v] == own and network.capacity[u32(a ^ outward)] > 0:
            depth = _depth(search, v)
            if depth < nearest:
                parent, upward, nearest = v, a, depth
                if depth < tree[u, DEPTH] or depth == 0:  # as near as it was
                    break
    search.counters[WORK] += degree(network.topology, u)
    if nearest < _FAR:
        tree[u, PARENT], tree[u, ARC] = parent, upward
        tree[u, STAMP], tree[u, DEPTH] = search.counters[CLOCK], nearest + 1
    return nearest < _FAR


@helper
def _depth(search: Search, v: int) -> int:
    """The distance from v to its root, or _FAR if the way leads to an orphan. Stamps spare repeat walks."""
    tree, now = search.tree, u32(search.counters[CLOCK])
    u, steps = v, i64(0)
    while tree[u, STAMP] != now and tree[u, ARC] < _ORPHAN:
        u = tree[u, PARENT]
        steps += 1
    search.counters[WORK] += steps
    if tree[u, ARC] == _ORPHAN:
        return i64(_FAR)
    total = steps + i64(tree[u, DEPTH])
    for step in range(steps):
        tree[v, STAMP], tree[v, DEPTH] = now, total - step
        v = tree[v, PARENT]
    return total
