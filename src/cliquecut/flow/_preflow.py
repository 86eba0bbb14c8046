"""Sum-of-submodular max-flow by push-relabel, over ordinary arcs and clique tables alike.

A push inside a clique can close and open other arcs of that clique. Pushing along one arc at a time, and only
one step down in height, is safe from both: no path or parent is kept that could go stale, and a new arc a→b
never skips a level, since a→v and u→b existed before the push u→v.

Supply gathers as it travels, so long paths are walked once, where augmenting paths walk them again for every
unit. A node is undecided while it has no demand itself but may still reach one; `undecided` is the number of
those, which `search.spare` lists. The kernels write to the network, the tables and the search.
"""

from cliquecut._jit import helper, i64, kernel, trailing_zeros, u32
from cliquecut.flow._network import FREE, OUTSIDE, SINK, SOURCE, Network
from cliquecut.flow._search import (
    HEAD,
    N_NODES,
    N_PLANTED,
    RELABELS_LEFT,
    TAIL,
    Search,
    dequeue,
    enqueue,
    has_queue,
)
from cliquecut.flow._tables import Residuals, exchange, size_of
from cliquecut.flow._topology import arc, degree

_UNREACHABLE = 2**31  # the height of a node with no path to a demand; above any real one
# A discharge counts as one more step for each so many arcs. It is more than any node of a grid has.
_ARCS_PER_STEP = 32


@kernel
def begin(network: Network, search: Search) -> int:
    """Mark demands SINK and the rest FREE. Return the number of undecided nodes."""
    search.counters[N_PLANTED] = search.counters[N_NODES]
    search.counters[HEAD] = 0
    search.counters[TAIL] = 0
    undecided = 0
    for u in search.nodes[: search.counters[N_NODES]]:
        search.queued[u] = False
        search.height[u] = 0
        network.side[u] = SINK if network.excess[u] < 0 else FREE
        search.spare[u32(undecided)] = u
        undecided += network.excess[u] >= 0
    return undecided


@kernel
def wave(network: Network, tables: Residuals, search: Search, undecided: int, steps: int) -> int:
    """Relabel globally, then discharge nodes from the highest down.

    After `steps` discharges the rest stay queued, and the next call goes on with them.

    Returns:
        The number of undecided nodes, or 0 once the flow is maximal.
    """
    if not has_queue(search):
        undecided = _relabel_globally(network, tables, search, undecided)
        top = undecided
        while top and network.excess[search.spare[top - 1]] == 0:
            top -= 1
        if not top:
            return 0
        for position in range(top - 1, -1, -1):
            enqueue(search, search.spare[position])
        # Heights drift from the true distances as nodes are relabelled, so a wave gets only about one
        # relabelling for each node.
        search.counters[RELABELS_LEFT] = undecided + 8
    while has_queue(search) and steps > 0:
        u = dequeue(search)
        if network.excess[u] == 0:
            continue
        # A hub counts for many nodes. Otherwise supply could bounce off it once for each relabelling, at the
        # cost of a full scan each time.
        extra = degree(network.topology, u) // _ARCS_PER_STEP
        steps -= 1 + extra
        search.counters[RELABELS_LEFT] -= extra
        undecided, lowest = _discharge(network, tables, search, u, undecided)
        if network.excess[u] > 0 and search.counters[RELABELS_LEFT] > 0 and lowest < _UNREACHABLE:
            search.counters[RELABELS_LEFT] -= 1
            search.height[u] = max(search.height[u], lowest + 1)
            enqueue(search, u)
    return undecided


@helper
def _relabel_globally(network: Network, tables: Residuals, search: Search, undecided: int) -> int:
    """Set heights to the distances from demand, by breadth-first search.

    Only the nodes that can reach a demand stay undecided. They are listed nearest first, and their number is
    returned.
    """
    side = network.side
    height = search.height
    found = search.queue
    count = 0
    for u in search.spare[:undecided]:
        height[u] = _UNREACHABLE
        if _borders_demand(network, tables, u):
            height[u] = 1
            found[u32(count)] = u
            count += 1
    position = 0
    while position < count:
        v = found[u32(position)]
        search.spare[u32(position)] = v
        position += 1
        for slot in range(degree(network.topology, v)):
            a, u = arc(network.topology, v, slot)
            if height[u] == _UNREACHABLE and side[u] == FREE and network.capacity[u32(a ^ 1)] > 0:
                height[u] = height[v] + 1
                found[u32(count)] = u
                count += 1
        for incidence in tables.incidences[tables.start[v] : tables.start[u32(v + 1)]]:
            c = tables.clique[incidence]
            first = i64(tables.first[c])
            size = size_of(tables, c)
            unvisited = 0
            for j in range(size):
                u = tables.node[u32(first + j)]
                has_arc = (tables.reach[u32(first + j)] >> (incidence - first)) & 1
                unvisited |= (has_arc & (height[u] == _UNREACHABLE) & (side[u] == FREE)) << j
            while unvisited:
                u = tables.node[u32(first + trailing_zeros(unvisited))]
                unvisited &= unvisited - 1  # clears the lowest bit
                height[u] = height[v] + 1
                found[u32(count)] = u
                count += 1
    return count


@helper
def _borders_demand(network: Network, tables: Residuals, u: int) -> bool:
    """Return True if u has an arc, ordinary or within a clique, to a demand."""
    for slot in range(degree(network.topology, u)):
        a, v = arc(network.topology, u, slot)
        if network.side[v] == SINK and network.capacity[a] > 0:
            return True
    for incidence in tables.incidences[tables.start[u] : tables.start[u32(u + 1)]]:
        c = tables.clique[incidence]
        demands = 0
        for j in range(size_of(tables, c)):
            demands |= (network.side[tables.node[u32(tables.first[c] + j)]] == SINK) << j
        if demands & tables.reach[incidence]:
            return True
    return False


@helper
def _discharge(
    network: Network, tables: Residuals, search: Search, u: int, undecided: int
) -> tuple[int, int]:
    """Push u's excess down every admissible arc.

    Returns:
        The new number of undecided nodes, and the lowest height that u still has an arc to.
    """
    side = network.side
    height = search.height
    excess = network.excess
    for slot in range(degree(network.topology, u)):
        a, v = arc(network.topology, u, slot)
        if network.capacity[a] > 0 and height[v] < height[u] and side[v] != OUTSIDE:
            amount = min(excess[u], network.capacity[a])
            network.capacity[a] -= amount
            network.capacity[u32(a ^ 1)] += amount
            undecided = _deliver(network, search, u, v, amount, undecided)
            if excess[u] == 0:
                return undecided, _UNREACHABLE
    for incidence in tables.incidences[tables.start[u] : tables.start[u32(u + 1)]]:
        c = tables.clique[incidence]
        size = size_of(tables, c)
        i = i64(incidence) - i64(tables.first[c])
        lower = 0  # gathered in a mask, since a branch for each member could not be foreseen
        for j in range(size):
            v = tables.node[u32(tables.first[c] + j)]
            lower |= ((height[v] < height[u]) & (side[v] != OUTSIDE)) << j
        while lower & tables.reach[incidence]:
            j = trailing_zeros(lower & tables.reach[incidence])
            if size == 4:  # with a known size the loops over subsets unroll
                amount = exchange(tables, c, 4, i, j, excess[u])
            else:
                amount = exchange(tables, c, size, i, j, excess[u])
            undecided = _deliver(network, search, u, tables.node[u32(tables.first[c] + j)], amount, undecided)
            if excess[u] == 0:
                return undecided, _UNREACHABLE
    return undecided, _lowest_neighbour(network, tables, search, u)


@helper
def _deliver(network: Network, search: Search, u: int, v: int, amount: int, undecided: int) -> int:
    """Move excess from u to v, and return the number of undecided nodes, which a met demand joins."""
    network.excess[u] -= amount
    network.excess[v] += amount
    if network.excess[v] >= 0 and network.side[v] == SINK:
        network.side[v] = FREE
        search.spare[u32(undecided)] = v
        undecided += 1
    if network.excess[v] > 0:
        enqueue(search, v)
    return undecided


@helper
def _lowest_neighbour(network: Network, tables: Residuals, search: Search, u: int) -> int:
    """Return the lowest height among the nodes that u has an arc to."""
    lowest = _UNREACHABLE
    for slot in range(degree(network.topology, u)):
        a, v = arc(network.topology, u, slot)
        if network.capacity[a] > 0 and network.side[v] != OUTSIDE:
            lowest = min(lowest, search.height[v])
    for incidence in tables.incidences[tables.start[u] : tables.start[u32(u + 1)]]:
        c = tables.clique[incidence]
        for j in range(size_of(tables, c)):
            v = tables.node[u32(tables.first[c] + j)]
            has_arc = (tables.reach[incidence] >> j) & (v != u) & (network.side[v] != OUTSIDE)
            lowest = min(lowest, i64(search.height[v]) if has_arc else _UNREACHABLE)
    return lowest


@kernel
def mark_source_side(network: Network, tables: Residuals, search: Search) -> None:
    """After the last wave, set the side of every node that supply can reach to SOURCE."""
    side = network.side
    found = search.spare
    count = 0
    for u in search.nodes[: search.counters[N_NODES]]:
        if network.excess[u] > 0:
            side[u] = SOURCE
            found[u32(count)] = u
            count += 1
    while count:
        count -= 1
        u = found[u32(count)]
        for slot in range(degree(network.topology, u)):
            a, v = arc(network.topology, u, slot)
            if side[v] == FREE and network.capacity[a] > 0:
                side[v] = SOURCE
                found[u32(count)] = v
                count += 1
        for incidence in tables.incidences[tables.start[u] : tables.start[u32(u + 1)]]:
            c = tables.clique[incidence]
            for j in range(size_of(tables, c)):
                v = tables.node[u32(tables.first[c] + j)]
                if (side[v] == FREE) & (tables.reach[incidence] >> j):
                    side[v] = SOURCE
                    found[u32(count)] = v
                    count += 1
