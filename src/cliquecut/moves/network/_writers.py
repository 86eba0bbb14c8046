"""How cliques enter the network: as excess, an edge, a star or a table, according to their size.

Each `write_` kernel takes `ids`, (count,), the cliques of one part that have a free member. It notes clamped
gains and violations of submodularity in `quanta`.

A pair becomes an edge, a triple a star around an extra node, and a larger clique a residual table. A table
that is not submodular is replaced by an upper bound that is tight at the current labels.
"""

from typing import NamedTuple

from cliquecut._jit import Array, helper, kernel, subroutine, u32
from cliquecut.flow._network import set_edge
from cliquecut.flow._roof import Repulsions, repel
from cliquecut.flow._search import Search, join
from cliquecut.flow._tables import Residuals, refresh
from cliquecut.model._cliques import Cliques
from cliquecut.moves.network._move_tables import MoveTables, UpperBound, bound, tabulate
from cliquecut.moves.network._quanta import Quanta, note_violation
from cliquecut.moves.network._variables import FLIPPED, Variables


class PartView(NamedTuple):
    """One part of the layout, with what is needed to tabulate it."""

    cliques: Cliques
    first_edge: int  # this and the next two are as in `Part`
    stride: int
    first_hub: int
    move_tables: MoveTables
    variables: Variables


class Target(NamedTuple):
    """The arrays of the network, which the writers fill. Without its topology, they compile only once."""

    capacity: Array  # (arcs,)
    excess: Array  # (nodes + 1,)
    flows: Array  # (edges,) the kept flow to start from, or empty; only read
    repulsions: Repulsions  # if it has no rows, non-submodular pairs are bounded instead


@kernel
def write_singles(view: PartView, ids: Array, quanta: Quanta, excess: Array) -> None:
    """Add what each clique of one member gains on the source side to `excess`, (nodes + 1,)."""
    table = view.move_tables.table
    members = view.move_tables.batch.members
    for start in range(0, len(ids), table.shape[1]):
        batch_ids = ids[start : start + table.shape[1]]
        tabulate(view.cliques, batch_ids, view.variables, quanta, view.move_tables)
        for b in range(len(batch_ids)):
            u = members[0, b]
            excess[u] += table[1, b] if view.variables.role[u] == FLIPPED else -table[1, b]


@kernel
def write_edges(view: PartView, ids: Array, quanta: Quanta, target: Target, is_swap: bool) -> None:
    """Write each pair into `target` as an edge, with its kept flow, and as excess on its ends.

    A pair that is not submodular becomes a repulsion under roof duality, and is bounded otherwise.
    """
    table = view.move_tables.table
    members = view.move_tables.batch.members
    for start in range(0, len(ids), table.shape[1]):
        batch_ids = ids[start : start + table.shape[1]]
        tabulate(view.cliques, batch_ids, view.variables, quanta, view.move_tables)
        edges = batch_ids, view.first_edge, view.stride
        wire_pairs(table, members, edges, view.variables.role, quanta, target, is_swap)


@subroutine
def wire_pairs(
    table: Array,
    members: Array,
    edges: tuple[Array, int, int],
    role: Array,
    quanta: Quanta,
    target: Target,
    is_swap: bool,
) -> None:
    """Write a batch of tabulated pairs (u, v) into `target` (Kolmogorov and Zabih, 2004).

    Args:
        table: (4, width), overwritten. Rows 1 to 3 are the rise of each pair's cost if only u moves, if only
            v does, and if both do.
        members: (2, width).
        edges: the pairs' ids, (count,), and the first edge and the stride of their part.
        role: (n_variables,).
    """
    ids, first_edge, stride = edges
    tails = members[0]
    heads = members[1]
    only_u = table[1]
    only_v = table[2]
    both = table[3]
    if is_swap:
        _flip(only_u[: len(ids)], only_v, both, tails, role)
        _flip(only_v[: len(ids)], only_u, both, heads, role)
    worst = 0
    for b in range(len(ids)):
        worst = max(worst, both[b] - only_u[b] - only_v[b])
    if worst > 0:
        _make_submodular(table, members, len(ids), role, quanta, target.repulsions, is_swap)
    for b in range(len(ids)):
        e = first_edge + stride * ids[b]
        flow = set_edge(target.capacity, e, only_u[b], only_v[b] - both[b], target.flows)
        target.excess[tails[b]] -= flow
        target.excess[heads[b]] += flow - both[b]


@helper
def _flip(alone: Array, other_alone: Array, both: Array, members: Array, role: Array) -> None:
    """Rewrite pairs' tables for one member, where it is FLIPPED, so that its bit means the source side.

    The rises are then counted from the entry in which that member has moved. `alone`, (count,), `other_alone`
    and `both` are rows of the table, and are written. `members` has that member of each pair.
    """
    for b in range(len(alone)):
        own = alone[b]
        other = other_alone[b]
        together = both[b]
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
    is_swap: bool,
) -> None:
    """Remove the violations from the first `count` columns of `table`, (4, width).

    Under roof duality each becomes a repulsion. Otherwise, and in swaps, the two mixed entries are raised.
    """
    only_u = table[1]
    only_v = table[2]
    both = table[3]
    for b in range(count):
        violation = both[b] - only_u[b] - only_v[b]
        if violation > 0 and len(repulsions.rows) and not is_swap:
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
    """Return how much of a violation to add to the entry in which only u is on the source side.

    The two mixed entries share it evenly, unless one is forbidden anyway, or is the current labelling's entry
    `now`, which must not rise.
    """
    if max(only_u, only_v) >= quanta.loss_limit:
        return violation if only_u >= only_v else 0
    note_violation(quanta, violation)
    if now == 1:
        return 0
    if now == 2:
        return violation
    return violation >> 1


@kernel
def write_stars(
    view: PartView, ids: Array, quanta: Quanta, upper_bound: UpperBound, target: Target, search: Search
) -> None:
    """Write each triple into `target` as a hub with an edge to each member, and add the hub to `search`.

    A submodular function of three bits is the lesser of its tangents at none and at all of them. The hub's
    side of the cut picks the tangent.
    """
    table = view.move_tables.table
    for start in range(0, len(ids), table.shape[1]):
        batch_ids = ids[start : start + table.shape[1]]
        tabulate(view.cliques, batch_ids, view.variables, quanta, view.move_tables)
        bound(view.move_tables, len(batch_ids), view.variables.role, quanta, upper_bound)
        for b in range(len(batch_ids)):
            hub = u32(view.first_hub + batch_ids[b])
            surplus = table[0, b] - table[7, b]
            for j in range(3):
                leaving = table[7 ^ (1 << j), b] - table[7, b]  # member j leaves the full set
                entering = table[1 << j, b] - table[0, b]  # member j enters the empty set
                e = view.first_edge + 3 * batch_ids[b] + j
                flow = set_edge(target.capacity, e, leaving, entering, target.flows)
                target.excess[view.move_tables.batch.members[j, b]] += flow
                surplus -= flow
            target.excess[hub] = surplus
            join(search, hub)


@kernel
def write_tables(
    view: PartView,
    ids: Array,
    quanta: Quanta,
    upper_bound: UpperBound,
    excess: Array,
    tables: Residuals,
    places: Array,
    singles: Array,
) -> None:
    """Split each clique's table into shares for its members (Edmonds' greedy vertex) and a residual.

    Args:
        excess: (nodes + 1,), from which the shares are taken.
        tables: gets the residuals.
        places: (cliques of the part,) each one's number in `tables`.
        singles: (incidences,), written unless it is empty: each member's cost of moving alone. That less the
            residual of the member alone is its share, the dual variable, at any later time.
    """
    table = view.move_tables.table
    members = view.move_tables.batch.members
    for start in range(0, len(ids), table.shape[1]):
        batch_ids = ids[start : start + table.shape[1]]
        tabulate(view.cliques, batch_ids, view.variables, quanta, view.move_tables)
        bound(view.move_tables, len(batch_ids), view.variables.role, quanta, upper_bound)
        if len(singles):
            for b in range(len(batch_ids)):
                for j in range(len(members)):
                    singles[tables.first[places[batch_ids[b]]] + j] = table[1 << j, b] - table[0, b]
        for j in range(len(members)):
            _take_share(table, j, members[j, : len(batch_ids)], upper_bound.masks[2], excess)
        for b in range(len(batch_ids)):
            if len(members) == 4:  # with a known size the loops over subsets unroll
                _store(table, b, 4, tables, places[batch_ids[b]])
            else:
                _store(table, b, len(members), tables, places[batch_ids[b]])


@helper
def _take_share(table: Array, j: int, members: Array, share: Array, excess: Array) -> None:
    """Move member j's marginal cost, given the earlier members, from `table` into `excess`.

    `table` is (2**size, width), `members`, (count,), has each clique's member j, and `share`, (width,), is
    scratch space.
    """
    after = table[(2 << j) - 1]
    before = table[(1 << j) - 1]
    for b in range(len(members)):
        share[b] = after[b] - before[b]
    for subset in range(len(table)):
        if (subset >> j) & 1:
            row = table[subset]
            for b in range(len(members)):
                row[b] -= share[b]
    for b in range(len(members)):
        excess[members[b]] -= share[b]


@helper
def _store(table: Array, b: int, size: int, tables: Residuals, c: int) -> None:
    """Copy column b of `table` into `tables` as the residual of clique c, and compute its arcs."""
    residual = tables.residual[tables.origin[c] :]
    for subset in range(1 << size):
        residual[subset] = table[subset, b] - table[0, b]
    refresh(tables, c, size)
