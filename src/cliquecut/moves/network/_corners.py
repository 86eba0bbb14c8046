"""A move's binary table for each clique of a batch, and its submodular upper bound."""

from typing import NamedTuple

import numba
import numpy as np

from cliquecut._jit import Array, address_of, call_address, helper, kernel, subroutine
from cliquecut.flow._bounds import BOUNDS, find_violations
from cliquecut.model._cliques import BATCH, Batch, Cliques, gather, load, new_batch, price
from cliquecut.moves.network._quanta import Quanta, note_violation, round_changes
from cliquecut.moves.network._variables import FIXED, FLIPPED, Variables

_TABLE = numba.int64[:, ::1]
_BOUND_ARGUMENTS = (_TABLE, numba.int64, numba.int64, _TABLE, numba.int64[::1])


class Corners(NamedTuple):
    batch: Batch
    labels: Array  # (2, size, width): each member's current and other label
    table: Array  # (2**size, width): the cost, less the current one, if a subset of members moves


class Bounding(NamedTuple):
    function: int  # the address of one of BOUNDS
    in_place: bool  # that function leaves fixed members without effect by itself
    guaranteed: bool  # enforce condition 4 of the supplement
    masks: Array  # (4, width): free members, flipped members, violations, columns
    spare: Array  # (2, 2**size, width)


def new_corners(cliques: Cliques) -> Corners:
    width = max(8, min(BATCH, 2**12 >> cliques.size))
    labels = np.empty((2, cliques.size, width), np.int32)
    return Corners(new_batch(cliques, width), labels, np.empty((1 << cliques.size, width), np.int64))


def new_bounding(corners: Corners, bound: str, guaranteed: bool) -> Bounding:
    if bound == "auto":
        bound = "levels" if len(corners.batch.members) <= 3 else "pairwise"
    masks, spare = (
        np.zeros((4, corners.table.shape[1]), np.int64),
        np.empty((2, *corners.table.shape), np.int64),
    )
    function = address_of(BOUNDS[bound], _BOUND_ARGUMENTS)
    return Bounding(function, bound == "pairwise" and not guaranteed, guaranteed, masks, spare)


@subroutine
def tabulate(cliques: Cliques, ids: Array, variables: Variables, quanta: Quanta, corners: Corners) -> None:
    batch, count = corners.batch, len(ids)
    load(cliques, ids, batch)
    for j in range(len(cliques.offsets)):
        gather(variables.label, batch.members[j], count, corners.labels[0, j])
        gather(variables.other, batch.members[j], count, corners.labels[1, j])
    now, moved, previous = batch.costs[0, :count], batch.costs[1, :count], -1
    for step in range(len(corners.table)):
        subset = step ^ step >> 1  # Gray code: one member's labels change at a time
        for a in range(len(cliques.arguments)):
            j = cliques.arguments[a]
            if (subset ^ previous) >> j & 1:
                source, target = corners.labels[subset >> j & 1, j], batch.x[a]
                for b in range(count):
                    target[b] = source[b]
        previous = subset
        price(cliques, batch, moved if subset else now)
        if subset:
            round_changes(now, moved, batch.weights, quanta, corners.table[subset])
    corners.table[0, :count] = 0


@kernel
def bound(corners: Corners, count: int, role: Array, quanta: Quanta, bounding: Bounding) -> None:
    """Index the tables by who is on the source side, and make them submodular."""
    table, size = corners.table, len(corners.batch.members)
    free, flipped, worst = bounding.masks[0], bounding.masks[1], bounding.masks[2]
    free[:count], flipped[:count] = 0, 0
    for j in range(size):
        members = corners.batch.members[j]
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
    if bounding.in_place:
        call_address(bounding.function, (table, size, count, bounding.spare[1], flipped))
    else:
        for n_free in range(2, size + 1):
            _bound_free_members(table, count, n_free, bounding)


@helper
def _bound_free_members(table: Array, count: int, n_free: int, bounding: Bounding) -> None:
    """Bound the violated tables that have `n_free` free members, as tables of those members alone."""
    free, worst, columns = bounding.masks[0], bounding.masks[2], bounding.masks[3]
    packed, taken = bounding.spare[0], 0
    for b in range(count):
        members = 0
        for j in range(16):
            members += free[b] >> j & 1
        if worst[b] > 0 and members == n_free:
            columns[taken], subset = b, 0
            for entry in range(1 << n_free):
                packed[entry, taken] = table[subset, b]
                subset = (subset - free[b]) & free[b]
            taken += 1
    if not taken:
        return
    call_address(bounding.function, (packed, n_free, taken, bounding.spare[1], bounding.masks[1]))
    for column in range(taken):
        b = columns[column]
        if bounding.guaranteed:
            _enforce_singles(table[:, b], packed[: 1 << n_free, column], n_free)
        subset = 0
        for entry in range(1 << n_free):
            table[subset, b] = packed[entry, column]
            subset = (subset - free[b]) & free[b]
        for subset in range(len(table)):
            table[subset, b] = table[subset & free[b], b]


@helper
def _enforce_singles(original: Array, bounded: Array, n_free: int) -> None:
    """Condition 4: if one member alone costs more than any entry did, fall back on the flat bound."""
    largest = 0
    for entry in original:
        largest = max(largest, entry)
    for j in range(n_free):
        if bounded[1 << j] > largest:
            bounded[1:-1] = largest
