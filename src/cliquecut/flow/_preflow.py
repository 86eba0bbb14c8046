"""Sum-of-submodular max-flow by push-relabel, over ordinary arcs and clique tables alike.

A push inside a clique can close and open other arcs of that clique. Pushing along one arc at a time,
and only one step down in height, is safe from both: no path or parent is kept that could go stale, and
a new arc a→b never skips a level, since a→v and u→b existed before the push u→v.

Supply gathers as it travels, so long paths are walked once, where augmenting paths walk them again for
every unit. Heights live in `search.height`; `search.spare` lists the nodes that are still undecided.
"""

from cliquecut._jit import helper, i64, kernel, trailing_zeros, u32
from cliquecut.flow._network import FREE, OUTSIDE, SINK, SOURCE, Network
from cliquecut.flow._search import HEAD, LIFTS, N_NODES, N_PLANTED, TAIL, Search, dequeue, enqueue, has_queue
from cliquecut.flow._tables import Residuals, exchange, size_of
from cliquecut.flow._topology import arc, degree

_FAR = 2**31
_ARCS_A_STEP = 32  # more than any node of a grid has


@kernel
def begin(network: Network, search: Search) -> int:
    """Mark demands SINK and the rest FREE. Returns the number of undecided nodes."""
    search.counters[N_PLANTED] = search.counters[N_NODES]
    search.counters[HEAD] = search.counters[TAIL] = undecided = 0
    for u in search.nodes[: search.counters[N_NODES]]:
        search.queued[u], search.height[u] = False, 0
        network.side[u] = SINK if network.excess[u] < 0 else FREE
        search.spare[u32(undecided)] = u
        undecided += network.excess[u] >= 0
    return undecided


@kernel
def wave(network: Network, tables: Residuals, search: Search, undecided: int, steps: int) -> int:
    """Measure all heights, then push from the top down; after `steps` nodes, leave the rest queued for
    the next call. Returns the number undecided, 0 when done.
    """
    if not has_queue(search):
        top = undecided = _measure(network, tables, search, undecided)
        while top and network.excess[search.spare[top - 1]] == 0:
            top -= 1
        if not top:
            return 0
        for position in range(top - 1, -1, -1):
            enqueue(search, search.spare[position])
        # Heights drift from the true distances as nodes are lifted, so a wave gets a limited number of lifts.
        search.counters[LIFTS] = undecided + 8
    while has_queue(search) and steps > 0:
        u = dequeue(search)
        if network.excess[u] == 0:
            continue
        # A hub counts for many nodes, or supply could bounce off it once for each lift, at a full scan each.
        extra = degree(network.topology, u) // _ARCS_A_STEP
        steps -= 1 + extra
        search.counters[LIFTS] -= extra
        undecided, lowest = _discharge(network, tables, search, u, undecided)
        if network.excess[u] > 0 and search.counters[LIFTS] > 0 and lowest < _FAR:
            search.counters[LIFTS] -= 1
            search.height[u] = max(search.height[u], lowest + 1)
            enqueue(search, u)
    return undecided


@helper
def _measure(network: Network, tables: Residuals, search: Search, undecided: int) -> int:
    """Set heights to distances from demand, and keep, nearest first, the nodes that have one."""
    side, height, found = network.side, search.height, search.queue
    count = 0
    for u in search.spare[:undecided]:
        height[u] = _FAR
        if _borders_demand(network, tables, u):
            height[u], found[u32(count)] = 1, u
            count += 1
    position = 0
    while position < count:
        v = found[u32(position)]
        search.spare[u32(position)] = v
        position += 1
        for slot in range(degree(network.topology, v)):
            a, u = arc(network.topology, v, slot)
            if height[u] == _FAR and side[u] == FREE and network.capacity[u32(a ^ 1)] > 0:
                height[u], found[u32(count)] = height[v] + 1, u
                count += 1
        for seat in tables.seats[tables.start[v] : tables.start[u32(v + 1)]]:
            c = tables.clique[seat]
            first, size, new = i64(tables.first[c]), size_of(tables, c), 0
            for j in range(size):
                u, has_arc = tables.node[u32(first + j)], tables.reach[u32(first + j)] >> (seat - first) & 1
                new |= (has_arc & (height[u] == _FAR) & (side[u] == FREE)) << j
            while new:
                u, new = tables.node[u32(first + trailing_zeros(new))], new & (new - 1)
                height[u], found[u32(count)] = height[v] + 1, u
                count += 1
    return count


@helper
def _borders_demand(network: Network, tables: Residuals, u: int) -> bool:
    for slot in range(degree(network.topology, u)):
        a, v = arc(network.topology, u, slot)
        if network.side[v] == SINK and network.capacity[a] > 0:
            return True
    for seat in tables.seats[tables.start[u] : tables.start[u32(u + 1)]]:
        c, demands = tables.clique[seat], 0
        for j in range(size_of(tables, c)):
            demands |= (network.side[tables.node[u32(tables.first[c] + j)]] == SINK) << j
        if demands & tables.reach[seat]:
            return True
    return False


@helper
def _discharge(
    network: Network, tables: Residuals, search: Search, u: int, undecided: int
) -> tuple[int, int]:
    """Push down every arc that allows it. Also returns the lowest height that u still has an arc to."""
    side, height, excess = network.side, search.height, network.excess
    for slot in range(degree(network.topology, u)):
        a, v = arc(network.topology, u, slot)
        if network.capacity[a] > 0 and height[v] < height[u] and side[v] != OUTSIDE:
            amount = min(excess[u], network.capacity[a])
            network.capacity[a] -= amount
            network.capacity[u32(a ^ 1)] += amount
            undecided = _deliver(network, search, u, v, amount, undecided)
            if excess[u] == 0:
                return undecided, _FAR
    for seat in tables.seats[tables.start[u] : tables.start[u32(u + 1)]]:
        c = tables.clique[seat]
        size, i = size_of(tables, c), i64(seat) - i64(tables.first[c])
        lower = 0  # gathered in a mask, since a branch for each member could not be foreseen
        for j in range(size):
            v = tables.node[u32(tables.first[c] + j)]
            lower |= ((height[v] < height[u]) & (side[v] != OUTSIDE)) << j
        while lower & tables.reach[seat]:
            j = trailing_zeros(lower & tables.reach[seat])
            if size == 4:  # with a known size the loops over subsets unroll
                amount = exchange(tables, c, 4, i, j, excess[u])
            else:
                amount = exchange(tables, c, size, i, j, excess[u])
            undecided = _deliver(network, search, u, tables.node[u32(tables.first[c] + j)], amount, undecided)
            if excess[u] == 0:
                return undecided, _FAR
    return undecided, _lowest_neighbour(network, tables, search, u)


@helper
def _deliver(network: Network, search: Search, u: int, v: int, amount: int, undecided: int) -> int:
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
    lowest = _FAR
    for slot in range(degree(network.topology, u)):
        a, v = arc(network.topology, u, slot)
        if network.capacity[a] > 0 and network.side[v] != OUTSIDE:
            lowest = min(lowest, search.height[v])
    for seat in tables.seats[tables.start[u] : tables.start[u32(u + 1)]]:
        c = tables.clique[seat]
        for j in range(size_of(tables, c)):
            v = tables.node[u32(tables.first[c] + j)]
            open_ = (tables.reach[seat] >> j) & (v != u) & (network.side[v] != OUTSIDE)
            lowest = min(lowest, i64(search.height[v]) if open_ else _FAR)
    return lowest


@kernel
def mark_source_side(network: Network, tables: Residuals, search: Search) -> None:
    """After the last wave, set the side of every node that supply can reach to SOURCE."""
    side, found = network.side, search.spare
    count = 0
    for u in search.nodes[: search.counters[N_NODES]]:
        if network.excess[u] > 0:
            side[u], found[u32(count)] = SOURCE, u
            count += 1
    while count:
        count -= 1
        u = found[u32(count)]
        for slot in range(degree(network.topology, u)):
            a, v = arc(network.topology, u, slot)
            if side[v] == FREE and network.capacity[a] > 0:
                side[v], found[u32(count)] = SOURCE, v
                count += 1
        for seat in tables.seats[tables.start[u] : tables.start[u32(u + 1)]]:
            c = tables.clique[seat]
            for j in range(size_of(tables, c)):
                v = tables.node[u32(tables.first[c] + j)]
                if (side[v] == FREE) & (tables.reach[seat] >> j):
                    side[v], found[u32(count)] = SOURCE, v
                    count += 1
