"""Max-flow by augmenting paths in search trees that are kept and repaired (Boykov and Kolmogorov, 2004).

Every supply is the root of a source tree, and every demand that of a sink tree. The cut is found once the
source trees cannot grow. Where supply is scarce, as in most moves, only they grow, and the work stays near
it. Otherwise the sink trees grow too, which shortens the way for flow that must travel.

The kernels write to both the network and the search. Orphans are listed in `search.spare`.
"""

from cliquecut._jit import Array, helper, i64, kernel, u32
from cliquecut.flow._network import FREE, OUTSIDE, SINK, SOURCE, Network
from cliquecut.flow._search import (
    ARC,
    CLOCK,
    DEPTH,
    GROWS_BOTH_TREES,
    N_NODES,
    N_PLANTED,
    PARENT,
    STAMP,
    WORK,
    Search,
    dequeue,
    enqueue,
    has_queue,
)
from cliquecut.flow._topology import arc, degree

# These stand in place of the arc to a parent, and are above all real arcs.
_ORPHAN = 2**32 - 2
ROOT = 2**32 - 1
_UNREACHABLE = 2**31  # the depth of a node whose way up ends at an orphan; above any real one
# With this many demands for each supply, or more, only the source trees grow. It is a round choice.
_DEMANDS_PER_SUPPLY = 4


@kernel
def plant(network: Network, search: Search) -> None:
    """Take in the nodes that have joined: push supply to adjacent demand, then root a tree at each excess."""
    excess = network.excess
    capacity = network.capacity
    side = network.side
    counters = search.counters
    new_nodes = search.nodes[counters[N_PLANTED] : counters[N_NODES]]
    for u in new_nodes:
        side[u] = FREE
    for u in new_nodes:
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
    supplies = 0
    demands = 0
    for u in new_nodes:
        side[u] = FREE + (excess[u] > 0) + 2 * (excess[u] < 0)  # FREE, SOURCE or SINK, without a branch
        supplies += excess[u] > 0
        demands += excess[u] < 0
        set_root(search, u)
    if not counters[N_PLANTED]:
        has_much_supply = supplies * _DEMANDS_PER_SUPPLY > demands
        has_sparse_demand = supplies > 0 and 2 * demands < len(new_nodes)
        counters[GROWS_BOTH_TREES] = has_much_supply or has_sparse_demand
    counters[N_PLANTED] = counters[N_NODES]
    for u in new_nodes:
        if counters[GROWS_BOTH_TREES]:
            is_active = side[u] != FREE and _has_border(network, u)
        else:
            is_active = side[u] == SOURCE
        if is_active:
            enqueue(search, u)


@helper
def _has_border(network: Network, u: int) -> bool:
    """Return True if u has a FREE neighbour, or is on the source side and has a SINK neighbour."""
    sides = 0
    for slot in range(degree(network.topology, u)):
        sides |= 1 << network.side[arc(network.topology, u, slot)[1]]
    return bool(sides & ((1 << FREE) | ((network.side[u] == SOURCE) << SINK)))


@kernel
def grow(network: Network, search: Search, work_limit: int) -> bool:
    """Grow the trees and augment. Return True at a maximal flow, or False once WORK passes the limit."""
    topology = network.topology
    side = network.side
    tree = search.tree
    while has_queue(search):
        if search.counters[WORK] > work_limit:
            return False
        u = dequeue(search)
        search.counters[WORK] += 1
        own_side = side[u]
        slot = i64(0)
        inward = i64(own_side == SINK)  # flow runs into a sink tree, against the way that it grows
        while own_side != FREE and slot < degree(topology, u):
            a, v = arc(topology, u, slot)
            if network.capacity[u32(a ^ inward)] > 0:
                if side[v] == FREE:
                    side[v] = own_side
                    _attach(search, v, u, a ^ 1)
                    enqueue(search, v)
                elif side[v] == own_side:
                    # The paper's heuristic: take u as the parent if that brings v nearer to a root.
                    if tree[v, STAMP] <= tree[u, STAMP] and tree[v, DEPTH] > tree[u, DEPTH] + 1:
                        _attach(search, v, u, a ^ 1)
                elif side[v] != OUTSIDE:
                    tail, head = (v, u) if inward else (u, v)
                    orphans = _augment(network, search, tail, head, u32(a ^ inward))
                    adopt_orphans(network, search, orphans)
                    if side[u] != own_side:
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
    own_side = network.side[u]
    orphans = i64(0)
    network.excess[u] = excess
    network.side[u] = SOURCE if excess > 0 else SINK
    search.counters[CLOCK] += 1
    set_root(search, u)
    if excess > 0:
        enqueue(search, u)
        for slot in range(degree(network.topology, u)):
            v = arc(network.topology, u, slot)[1]
            if own_side == SINK and network.side[v] == SINK and is_child(search, v, u):
                orphans = make_orphan(search, v, orphans)
        adopt_orphans(network, search, orphans)


@helper
def _push(capacity: Array, a: int, amount: int) -> None:
    """Send flow along arc a, in `capacity`, (arcs,)."""
    capacity[a] -= amount
    capacity[u32(a ^ 1)] += amount


@helper
def set_root(search: Search, u: int) -> None:
    """Make u the root of a tree."""
    tree = search.tree
    tree[u, PARENT] = u
    tree[u, ARC] = ROOT
    tree[u, STAMP] = search.counters[CLOCK]
    tree[u, DEPTH] = 0


@helper
def _attach(search: Search, child: int, parent: int, upward: int) -> None:
    """Hang `child` on `parent`, to which the arc `upward` leads."""
    tree = search.tree
    tree[child, PARENT] = parent
    tree[child, ARC] = upward
    depth = tree[parent, DEPTH] + 1
    tree[child, STAMP] = tree[parent, STAMP]
    tree[child, DEPTH] = depth


@helper
def is_child(search: Search, v: int, u: int) -> bool:
    """Return True if v is a child of u."""
    return bool(search.tree[v, PARENT] == u and search.tree[v, ARC] < _ORPHAN)


@helper
def make_orphan(search: Search, u: int, count: int) -> int:
    """Append u to a list of `count` orphans, and return the new count."""
    search.tree[u, ARC] = _ORPHAN
    search.spare[u32(count)] = u
    return count + 1


@helper
def _augment(network: Network, search: Search, u: int, v: int, bridge: int) -> int:
    """Saturate the path through the arc `bridge`, from u in a source tree to v in a sink tree.

    Each step towards a root must wait for the memory read before it. So both trees are walked at once, and
    their nodes are noted from either end of `path`, for a second pass whose reads are independent.

    Returns:
        The number of orphans.
    """
    capacity = network.capacity
    tree = search.tree
    path = search.path
    amount = i64(capacity[bridge])
    front = i64(0)
    back = len(path)
    while True:
        up = tree[u, ARC]
        down = tree[v, ARC]
        if up != ROOT:
            amount = min(amount, capacity[u32(up ^ 1)])
            path[u32(front)] = u
            u = tree[u, PARENT]
            front += 1
        elif down == ROOT:
            break
        if down != ROOT:
            amount = min(amount, capacity[down])
            path[u32(back - 1)] = v
            v = tree[v, PARENT]
            back -= 1
    amount = min(amount, network.excess[u], -network.excess[v])
    orphans = i64(0)
    search.counters[WORK] += 2 + front + len(path) - back
    _push(capacity, bridge, amount)
    for node in path[:front]:
        a = u32(tree[node, ARC] ^ 1)
        _push(capacity, a, amount)
        if capacity[a] == 0:
            orphans = make_orphan(search, node, orphans)
    network.excess[u] -= amount
    if network.excess[u] == 0:
        orphans = make_orphan(search, u, orphans)
    for position in range(len(path) - 1, back - 1, -1):
        node = path[u32(position)]
        a = tree[node, ARC]
        _push(capacity, a, amount)
        if capacity[a] == 0:
            orphans = make_orphan(search, node, orphans)
    network.excess[v] += amount
    if network.excess[v] == 0:
        orphans = make_orphan(search, v, orphans)
    return orphans


@helper
def adopt_orphans(network: Network, search: Search, count: int) -> None:
    """Find each of `count` orphans a new parent on its own side, or free it and orphan its children.

    Those nearest to a root go first. Each is followed by its descendants, breadth first, in a circular queue
    that takes the rest of the list.
    """
    topology = network.topology
    side = network.side
    waiting = search.spare
    search.counters[CLOCK] += 1
    for first in range(count - 1, -1, -1):
        head = i64(first)
        tail = i64(first + 1)
        while head != tail:
            u = waiting[u32(head)]
            head = head + 1 if head + 1 < len(waiting) else first
            if _adopt(network, search, u):
                continue
            own_side = side[u]
            side[u] = FREE
            outward = i64(own_side == SOURCE)
            grows = own_side == SOURCE or search.counters[GROWS_BOTH_TREES]
            for slot in range(degree(topology, u)):
                a, v = arc(topology, u, slot)
                if side[v] == own_side:
                    if grows and network.capacity[u32(a ^ outward)] > 0:
                        enqueue(search, v)
                    if is_child(search, v, u):
                        tail = make_orphan(search, v, tail)
                        tail = tail if tail < len(waiting) else first


@helper
def _adopt(network: Network, search: Search, u: int) -> bool:
    """Give the orphan u the parent that is nearest to a root. Return False if there is none."""
    own_side = network.side[u]
    tree = search.tree
    nearest = i64(_UNREACHABLE)
    outward = i64(own_side == SOURCE)
    parent = u
    upward = u32(_ORPHAN)
    for slot in range(degree(network.topology, u)):
        a, v = arc(network.topology, u, slot)
        if network.side[v] == own_side and network.capacity[u32(a ^ outward)] > 0:
            depth = _depth(search, v)
            if depth < nearest:
                parent = v
                upward = a
                nearest = depth
                if depth < tree[u, DEPTH] or depth == 0:  # as near as it was
                    break
    search.counters[WORK] += degree(network.topology, u)
    if nearest < _UNREACHABLE:
        tree[u, PARENT] = parent
        tree[u, ARC] = upward
        tree[u, STAMP] = search.counters[CLOCK]
        tree[u, DEPTH] = nearest + 1
    return nearest < _UNREACHABLE


@helper
def _depth(search: Search, v: int) -> int:
    """Return the distance from v to its root, or _UNREACHABLE if the way leads to an orphan.

    The nodes on the way are stamped with their depths, so that later walks can stop at them.
    """
    tree = search.tree
    now = u32(search.counters[CLOCK])
    u = v
    steps = i64(0)
    while tree[u, STAMP] != now and tree[u, ARC] < _ORPHAN:
        u = tree[u, PARENT]
        steps += 1
    search.counters[WORK] += steps
    if tree[u, ARC] == _ORPHAN:
        return i64(_UNREACHABLE)
    total = steps + i64(tree[u, DEPTH])
    for step in range(steps):
        tree[v, STAMP] = now
        tree[v, DEPTH] = total - step
        v = tree[v, PARENT]
    return total
