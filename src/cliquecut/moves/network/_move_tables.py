"""A move's binary table for each clique of a batch, and its submodular upper bound."""

from typing import NamedTuple

import numba
import numpy as np

from cliquecut._jit import Array, address_of, call_address, helper, kernel, subroutine
from cliquecut._limits import MAX_CLIQUE_SIZE
from cliquecut.flow._bounds import BOUNDS, find_violations
from cliquecut.model._cliques import BATCH, Batch, Cliques, gather, load, new_batch, price
from cliquecut.moves.network._quanta import Quanta, note_violation, round_changes
from cliquecut.moves.network._variables import FIXED, FLIPPED, Variables

# The Numba types of the arguments that all of BOUNDS take.
_TABLE = numba.int64[:, ::1]
_BOUND_ARGUMENTS = (_TABLE, numba.int64, numba.int64, _TABLE, numba.int64[::1])

# The entries of one batch's tables. At 8 bytes each they fill a first-level cache of 32 KiB.
_BATCH_ENTRIES = 2**12
_MIN_WIDTH = 8  # cliques in a batch, so that the inner loops still fill a vector register


class MoveTables(NamedTuple):
    """Scratch space for the tables of a batch of cliques, one a column."""

    batch: Batch
    labels: Array  # (2, size, width): each member's current and other label
    table: Array  # (2**size, width): the cost, less the current one, if a subset of members moves


class UpperBound(NamedTuple):
    """A choice of submodular upper bound, with its scratch space."""

    function: int  # the address of one of BOUNDS
    in_place: bool  # that function leaves fixed members without effect, so tables need no packing
    guaranteed: bool  # enforce condition 4 of the SoSPD supplement
    masks: Array  # (4, width): each clique's free members, flipped members and violation; a list of columns
    spare: Array  # (2, 2**size, width): the packed tables, and the function's scratch space


def new_move_tables(cliques: Cliques) -> MoveTables:
    """Allocate the scratch space for cliques of this size."""
    width = max(_MIN_WIDTH, min(BATCH, _BATCH_ENTRIES >> cliques.size))
    labels = np.empty((2, cliques.size, width), np.int32)
    return MoveTables(new_batch(cliques, width), labels, np.empty((1 << cliques.size, width), np.int64))


def new_upper_bound(move_tables: MoveTables, bound: str, guaranteed: bool) -> UpperBound:
    """Compile the bound of this name, one of BOUNDS or "auto", and allocate its scratch space."""
    if bound == "auto":
        bound = "levels" if len(move_tables.batch.members) <= 3 else "pairwise"
    masks = np.zeros((4, move_tables.table.shape[1]), np.int64)
    spare = np.empty((2, *move_tables.table.shape), np.int64)
    function = address_of(BOUNDS[bound], _BOUND_ARGUMENTS)
    in_place = bound == "pairwise" and not guaranteed
    return UpperBound(function, in_place, guaranteed, masks, spare)


@subroutine
def tabulate(
    cliques: Cliques, ids: Array, variables: Variables, quanta: Quanta, move_tables: MoveTables
) -> None:
    """Fill `move_tables` for the cliques `ids`, (count,): the change in quanta for each subset that moves."""
    batch = move_tables.batch
    count = len(ids)
    load(cliques, ids, batch)
    for j in range(len(cliques.offsets)):
        gather(variables.label, batch.members[j], count, move_tables.labels[0, j])
        gather(variables.other, batch.members[j], count, move_tables.labels[1, j])
    now = batch.costs[0, :count]
    moved = batch.costs[1, :count]
    previous = -1
    for step in range(len(move_tables.table)):
        subset = step ^ (step >> 1)  # Gray code: one member's labels change at a time
        for a in range(len(cliques.arguments)):
            j = cliques.arguments[a]
            if ((subset ^ previous) >> j) & 1:
                source = move_tables.labels[(subset >> j) & 1, j]
                target = batch.x[a]
                for b in range(count):
                    target[b] = source[b]
        previous = subset
        price(cliques, batch, moved if subset else now)
        if subset:
            round_changes(now, moved, batch.weights, quanta, move_tables.table[subset])
    move_tables.table[0, :count] = 0


@kernel
def bound(move_tables: MoveTables, count: int, role: Array, quanta: Quanta, upper_bound: UpperBound) -> None:
    """Index the first `count` tables by who is on the source side, and make them submodular, in place.

    `role` is (n_variables,). The largest violation that was found is noted in `quanta`.
    """
    table = move_tables.table
    size = len(move_tables.batch.members)
    free = upper_bound.masks[0]
    flipped = upper_bound.masks[1]
    worst = upper_bound.masks[2]
    free[:count] = 0
    flipped[:count] = 0
    for j in range(size):
        members = move_tables.batch.members[j]
        for b in range(count):
            free[b] |= (role[members[b]] != FIXED) << j
            flipped[b] |= (role[members[b]] == FLIPPED) << j
    for b in range(count):
        if flipped[b]:
            for subset in range(len(table)):
                twin = subset ^ flipped[b]
                if subset < twin:
                    table[subset, b], table[twin, b] = table[twin, b], table[subset, b]
    if not find_violations(table, size, count, worst):
        return
    largest = 0
    for b in range(count):
        largest = max(largest, worst[b])
    note_violation(quanta, largest)
    if upper_bound.in_place:
        call_address(upper_bound.function, (table, size, count, upper_bound.spare[1], flipped))
    else:
        for n_free in range(2, size + 1):
            _bound_free_members(table, count, n_free, upper_bound)


@helper
def _bound_free_members(table: Array, count: int, n_free: int, upper_bound: UpperBound) -> None:
    """Bound the violated tables that have `n_free` free members, as tables of those members alone.

    `table`, (2**size, width), is written. `(subset - free) & free` steps through the subsets of `free`.
    """
    free = upper_bound.masks[0]
    worst = upper_bound.masks[2]
    columns = upper_bound.masks[3]
    packed = upper_bound.spare[0]
    n_packed = 0
    for b in range(count):
        members = 0
        for j in range(MAX_CLIQUE_SIZE):
            members += (free[b] >> j) & 1
        if worst[b] > 0 and members == n_free:
            columns[n_packed] = b
            subset = 0
            for entry in range(1 << n_free):
                packed[entry, n_packed] = table[subset, b]
                subset = (subset - free[b]) & free[b]
            n_packed += 1
    if not n_packed:
        return
    call_address(upper_bound.function, (packed, n_free, n_packed, upper_bound.spare[1], upper_bound.masks[1]))
    for column in range(n_packed):
        b = columns[column]
        if upper_bound.guaranteed:
            _enforce_singles(table[:, b], packed[: 1 << n_free, column], n_free)
        subset = 0
        for entry in range(1 << n_free):
            table[subset, b] = packed[entry, column]
            subset = (subset - free[b]) & free[b]
        for subset in range(len(table)):
            table[subset, b] = table[subset & free[b], b]


@helper
def _enforce_singles(original: Array, bounded: Array, n_free: int) -> None:
    """Enforce condition 4: if one member alone costs more than any entry did, use the flat bound.

    `original` is (2**size,). `bounded`, (2**n_free,), is written.
    """
    largest = 0
    for entry in original:
        largest = max(largest, entry)
    for j in range(n_free):
        if bounded[1 << j] > largest:
            bounded[1:-1] = largest
