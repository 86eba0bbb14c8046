"""How cliques enter the network: as excess, an edge, a star or a table, according to their size."""

from typing import NamedTuple

from cliquecut._jit import Array, helper, kernel, subroutine, u32
from cliquecut.flow._network import set_edge
from cliquecut.flow._roof import Repulsions, repel
from cliquecut.flow._search import Search, join
from cliquecut.flow._tables import Residuals, refresh
from cliquecut.model._cliques import Cliques
from cliquecut.moves.network._corners import Bounding, Corners, bound, tabulate
from cliquecut.moves.network._quanta import Quanta, note_violation
from cliquecut.moves.network._variables import FLIPPED, Variables


class Source(NamedTuple):
    """One part of the layout, with what is needed to tabulate it."""

    cliques: Cliques
    first_edge: int
    stride: int
    first_hub: int
    corners: Corners
    variables: Variables


class Target(NamedTuple):
    """The arrays of the network. Writers do not see its topology, so they are compiled once."""

    capacity: Array
    excess: Array
    flows: Array  # to start from; may be empty
    repulsions: Repulsions  # without room, pairs that repel are bounded instead


@kernel
def write_singles(source: Source, ids: Array, quanta: Quanta, excess: Array) -> None:
    """Add what each clique of one member gains on the source side to that member's excess."""
    table, members = source.corners.table, source.corners.batch.members
    for start in range(0, len(ids), table.shape[1]):
        batch = ids[start : start + table.shape[1]]
        tabulate(source.cliques, batch, source.variables, quanta, source.corners)
        for b in range(len(batch)):
            u = members[0, b]
            excess[u] += table[1, b] if source.variables.role[u] == FLIPPED else -table[1, b]


@kernel
def write_edges(source: Source, ids: Array, quanta: Quanta, target: Target, swapping: bool) -> None:
    """Write each pair as an edge, with its kept flow, and as excess on its ends. A pair that is not
    submodular becomes a repulsion if there is room, and is bounded otherwise.
    """
    table, members = source.corners.table, source.corners.batch.members
    for start in range(0, len(ids), table.shape[1]):
        batch = ids[start : start + table.shape[1]]
        tabulate(source.cliques, batch, source.variables, quanta, source.corners)
        edges = batch, source.first_edge, source.stride
        wire_pairs(table, members, edges, source.variables.role, quanta, target, swapping)


@subroutine
def wire_pairs(
    table: Array,
    members: Array,
    edges: tuple[Array, int, int],
    role: Array,
    quanta: Quanta,
    target: Target,
    swapping: bool,
) -> None:
    """Rows 1 to 3 of `table` are what each pair's cost rises by if u moves, if v does, and if both do.

    `edges` is the pairs' ids, and the first edge and stride of their part. The table is used up.
    """
    (ids, first_edge, stride), tails, heads = edges, members[0], members[1]
    only_u, only_v, both = table[1], table[2], table[3]
    if swapping:
        _flip(only_u[: len(ids)], only_v, both, tails, role)
        _flip(only_v[: len(ids)], only_u, both, heads, role)
    worst = 0
    for b in range(len(ids)):
        worst = max(worst, both[b] - only_u[b] - only_v[b])
    if worst > 0:
        _make_submodular(table, members, len(ids), role, quanta, target.repulsions, swapping)
    for b in range(len(ids)):
        e = first_edge + stride * ids[b]
        flow = set_edge(target.capacity, e, only_u[b], only_v[b] - both[b], target.flows)
        target.excess[tails[b]] -= flow
        target.excess[heads[b]] += flow - both[b]


@helper
def _flip(alone: Array, other_alone: Array, both: Array, members: Array, role: Array) -> None:
    """Count from where one member has moved, if it does so on the sink side."""
    for b in range(len(alone)):
        own, other, together = alone[b], other_alone[b], both[b]
        is_flipped = role[members[b]] == FLIPPED
        alone[b] = -own if is_flipped else own
        other_alone[b] = together - own if is_flipped else other
        both[b] = other - own if is_flipped else together


@helper
def _make_submodular(
    table: Array,
    members: Array,
    count: int,
    role: Array,
    quanta: Quanta,
    repulsions: Repulsions,
    swapping: bool,
) -> None:
    """What repels becomes a repulsion if there is room. Otherwise the mixed entries are raised."""
    only_u, only_v, both = table[1], table[2], table[3]
    for b in range(count):
        violation = both[b] - only_u[b] - only_v[b]
        if violation > 0 and len(repulsions.rows) and not swapping:
            repel(repulsions, members[0, b], members[1, b], violation)
            both[b] -= violation
        elif violation > 0:
            now = (role[members[0, b]] == FLIPPED) + 2 * (role[members[1, b]] == FLIPPED)
            current = (0, only_u[b], only_v[b], both[b])[now]
            share = _share_of_u(violation, now, only_u[b] - current, only_v[b] - current, quanta)
            only_u[b] += share
            only_v[b] += violation - share


@helper
def _share_of_u(violation: int, now: int, only_u: int, only_v: int, quanta: Quanta) -> int:
    """Split a raise between the mixed entries: evenly, unless one is forbidden anyway or is the current."""
    if max(only_u, only_v) >= quanta.loss_limit:
        return violation if only_u >= only_v else 0
    note_violation(quanta, violation)
    return 0 if now == 1 else violation if now == 2 else violation >> 1


@kernel
def write_stars(
    source: Source, ids: Array, quanta: Quanta, bounding: Bounding, target: Target, search: Search
) -> None:
    """A submodular function of three bits is the lesser of its tangents at none and at all of them.

    The hub's side of the cut picks the tangent.
    """
    table = source.corners.table
    for start in range(0, len(ids), table.shape[1]):
        batch = ids[start : start + table.shape[1]]
        tabulate(source.cliques, batch, source.variables, quanta, source.corners)
        bound(source.corners, len(batch), source.variables.role, quanta, bounding)
        for b in range(len(batch)):
            hub, surplus = u32(source.first_hub + batch[b]), table[0, b] - table[7, b]
            for j in range(3):
                leaving, entering = table[7 ^ 1 << j, b] - table[7, b], table[1 << j, b] - table[0, b]
                flow = set_edge(
                    target.capacity, source.first_edge + 3 * batch[b] + j, leaving, entering, target.flows
                )
                target.excess[source.corners.batch.members[j, b]] += flow
                surplus -= flow
            target.excess[hub] = surplus
            join(search, hub)


@kernel
def write_tables(
    source: Source,
    ids: Array,
    quanta: Quanta,
    bounding: Bounding,
    excess: Array,
    tables: Residuals,
    places: Array,
    singles: Array,
) -> None:
    """Split each table into shares for its members (Edmonds' greedy vertex) and a residual.

    If `singles` is not empty it gets each member's cost of moving alone, by seat. That less the
    residual of the member alone is its share, the dual variable, at any later time.
    """
    table, members = source.corners.table, source.corners.batch.members
    for start in range(0, len(ids), table.shape[1]):
        batch = ids[start : start + table.shape[1]]
        tabulate(source.cliques, batch, source.variables, quanta, source.corners)
        bound(source.corners, len(batch), source.variables.role, quanta, bounding)
        if len(singles):
            for b in range(len(batch)):
                for j in range(len(members)):
                    singles[tables.first[places[batch[b]]] + j] = table[1 << j, b] - table[0, b]
        for j in range(len(members)):
            _take_share(table, j, members[j, : len(batch)], bounding.masks[2], excess)
        for b in range(len(batch)):
            if len(members) == 4:  # with a known size the loops over subsets unroll
                _store(table, b, 4, tables, places[batch[b]])
            else:
                _store(table, b, len(members), tables, places[batch[b]])


@helper
def _take_share(table: Array, j: int, members: Array, share: Array, excess: Array) -> None:
    after, before = table[(2 << j) - 1], table[(1 << j) - 1]
    for b in range(len(members)):
        share[b] = after[b] - before[b]
    for subset in range(len(table)):
        if subset >> j & 1:
            row = table[subset]
            for b in range(len(members)):
                row[b] -= share[b]
    for b in range(len(members)):
        excess[members[b]] -= share[b]


@helper
def _store(table: Array, b: int, size: int, tables: Residuals, c: int) -> None:
    residual = tables.residual[tables.origin[c] :]
    for subset in range(1 << size):
        residual[subset] = table[subset, b] - table[0, b]
    refresh(tables, c, size)
