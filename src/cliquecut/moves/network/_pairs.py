"""Pairs that share one cost function: written and priced straight from the labels.

This is a quicker way to the same network as `write_edges`, which takes any potential.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel, subroutine, u32
from cliquecut.model._cliques import Cliques
from cliquecut.moves.network._change import NO_SUMS, Sums, count_change
from cliquecut.moves.network._quanta import Quanta, round_changes
from cliquecut.moves.network._variables import Variables
from cliquecut.moves.network._writers import Target, wire_pairs
from cliquecut.problem._pair_costs import PairCost

_MOST_LABELS = 256  # of a shared table, which then takes 512 KiB and can stay in the cache
# The pairs in a batch. It is a little below 256, since rows that are a power of two apart would compete for
# the same places in the cache.
_WIDTH = 224


class Pairs(NamedTuple):
    """A part of the layout whose cliques are pairs with one cost function."""

    scopes: Array  # (2, n_pairs), or empty for a stencil
    offsets: Array  # (2,) in a stencil, pair c has the members c + offsets
    present: Array  # (n_pairs,) bool
    weights: Array  # (n_pairs,), or (1,) if all are alike
    cost: PairCost
    starts: Array  # (n_chunks + 1,) chunk c owns the pairs starts[c] to starts[c + 1]
    first_edge: int  # pair c is the edge first_edge + stride * c
    stride: int


class PairBatch(NamedTuple):
    """Scratch space for a batch of pairs, one a column."""

    ids: Array  # (width,)
    members: Array  # (2, width)
    labels: Array  # (2, 2, width): the current and the other label, of each member
    weights: Array  # (width,)
    costs: Array  # (2, width): the current cost, and that after some members move
    table: Array  # (4, width) in quanta, as `wire_pairs` reads it


def new_pair_batch() -> PairBatch:
    """Allocate the scratch space of `write_pairs`."""
    ids = np.empty(_WIDTH, np.uint32)
    members = np.empty((2, _WIDTH), np.uint32)
    labels = np.empty((2, 2, _WIDTH), np.int32)
    table = np.zeros((4, _WIDTH), np.int64)
    return PairBatch(ids, members, labels, np.empty(_WIDTH), np.empty((2, _WIDTH)), table)


def most_table_labels(pairs: Cliques) -> int:
    """Return the most labels for which a shared table is small beside the number of these pairs."""
    return min(_MOST_LABELS, 8 + len(pairs.present) // 4)


@helper
def _ends(pairs: Pairs, c: int) -> tuple[int, int]:
    """Return the two members of pair c."""
    if len(pairs.scopes):
        return pairs.scopes[0, c], pairs.scopes[1, c]
    return u32(c + pairs.offsets[0]), u32(c + pairs.offsets[1])


@helper
def _distance(cost: PairCost, a: int, b: int) -> float:
    """Return the truncated linear or quadratic distance of two labels."""
    step = abs(f64(np.int32(a - b)))
    return min(step * (step if cost.power == 2 else 1.0), cost.cap)


@helper
def _cost(cost: PairCost, a: int, b: int) -> float:
    """Return the unweighted cost of two labels."""
    return f64(cost.table[u32(a), u32(b)]) if len(cost.table) else _distance(cost, a, b)


@helper
def _weight(pairs: Pairs, c: int) -> float:
    """Return the weight of pair c."""
    return f64(pairs.weights[c if len(pairs.weights) > 1 else u32(0)])


@helper
def pair_cost(pairs: Pairs, c: int, labels: Array) -> float:
    """Return the weighted cost of pair c under `labels`, (n_variables,)."""
    u, v = _ends(pairs, c)
    return _cost(pairs.cost, labels[u], labels[v]) * _weight(pairs, c)


@kernel
def write_pairs(
    pairs: Pairs,
    chunks: Array,
    variables: Variables,
    quanta: Quanta,
    target: Target,
    is_swap: bool,
    batch: PairBatch,
) -> None:
    """Write into `target` the pairs that have a free member and are owned by `chunks`, (count,).

    `batch` is scratch space. Clamped gains and violations of submodularity are noted in `quanta`.
    """
    position = 0
    last = len(pairs.present) - max(pairs.offsets[0], pairs.offsets[1])
    while position < len(chunks):
        # Consecutive chunks are taken together, so that batches are full.
        first = pairs.starts[chunks[u32(position)]]
        position = position + 1
        while position < len(chunks) and chunks[u32(position)] == chunks[u32(position - 1)] + 1:
            position += 1
        end = min(last, pairs.starts[u32(chunks[u32(position - 1)] + 1)])
        while first < end:
            count = min(_WIDTH, end - first)
            if not len(pairs.scopes) and _are_many_free(variables.role[first : first + count]):
                _load_row(pairs, first, count, variables, batch)
                first += count
            else:
                first, count = _load_free(pairs, first, end, variables, batch)
            _tabulate(pairs.cost, count, quanta, batch)
            edges = batch.ids[:count], pairs.first_edge, pairs.stride
            wire_pairs(batch.table, batch.members, edges, variables.role, quanta, target, is_swap)


@helper
def _are_many_free(role: Array) -> bool:
    """Return True if over a third of `role`, (count,), is free. Copying all then beats picking those out."""
    count = 0
    for b in range(len(role)):
        count += role[b] != 0
    return 3 * count > len(role)


@helper
def _load_row(pairs: Pairs, first: int, count: int, variables: Variables, batch: PairBatch) -> None:
    """Load consecutive pairs of a stencil into the batch, by plain copies. Fixed pairs give empty edges."""
    present = pairs.present[first:]
    weights = batch.weights
    if len(pairs.weights) > 1:
        own = pairs.weights[first:]
        for b in range(count):
            weights[b] = own[b] * present[b]
    else:
        shared = pairs.weights[0]
        for b in range(count):
            weights[b] = shared * present[b]
    _count_up(first, batch.ids[:count])
    for j in range(2):
        start = first + pairs.offsets[j]
        _count_up(start, batch.members[j, :count])
        _copy(variables.label[start:], batch.labels[0, j, :count])
        _copy(variables.other[start:], batch.labels[1, j, :count])


@subroutine
def _count_up(first: int, out: Array) -> None:
    """Fill `out`, (count,), with the numbers from `first` on."""
    for b in range(len(out)):
        out[b] = first + b


@subroutine
def _copy(source: Array, out: Array) -> None:
    """Fill `out`, (count,), from the start of `source`."""
    for b in range(len(out)):
        out[b] = source[b]


@helper
def _load_free(pairs: Pairs, first: int, end: int, variables: Variables, batch: PairBatch) -> tuple[int, int]:
    """Load the next pairs that have a free member into the batch. Return where to go on, and their number."""
    count = 0
    ids = batch.ids
    role = variables.role
    while first < end and count < _WIDTH // 2:
        stop = min(end, first + _WIDTH - count)
        for c in range(u32(first), u32(stop)):
            u, v = _ends(pairs, c)
            ids[u32(count)] = c
            count += pairs.present[c] & ((role[u] | role[v]) != 0)
        first = stop
    members = batch.members
    labels = batch.labels
    for b in range(count):
        u, v = _ends(pairs, ids[b])
        members[0, b] = u
        members[1, b] = v
        batch.weights[b] = _weight(pairs, ids[b])
        labels[0, 0, b] = variables.label[u]
        labels[0, 1, b] = variables.label[v]
        labels[1, 0, b] = variables.other[u]
        labels[1, 1, b] = variables.other[v]
    return first, count


@subroutine
def _tabulate(cost: PairCost, count: int, quanta: Quanta, batch: PairBatch) -> None:
    """Fill `batch.table` from the loaded labels, in loops that vectorise."""
    for subset in range(4):
        tails = batch.labels[subset & 1, 0]
        heads = batch.labels[subset >> 1, 1]
        out = batch.costs[min(subset, 1), :count]
        if len(cost.table):
            for b in range(len(out)):
                out[b] = cost.table[u32(tails[b]), u32(heads[b])]
        else:
            for b in range(len(out)):
                out[b] = _distance(cost, tails[b], heads[b])
        if subset:
            round_changes(batch.costs[0, :count], out, batch.weights, quanta, batch.table[subset])


@kernel
def pair_change(pairs: Pairs, chunks: Array, variables: Variables, touched: Array) -> Sums:
    """Sum the changes of the pairs owned by `chunks`, (count,), if their free members move.

    The chunks of those pairs' members are flagged in `touched`, (n_chunks,).
    """
    label = variables.label
    other = variables.other
    role = variables.role
    sums = NO_SUMS
    for chunk in chunks:
        for c in range(u32(pairs.starts[chunk]), u32(pairs.starts[u32(chunk + 1)])):
            if pairs.present[c]:
                u, v = _ends(pairs, c)
                if role[u] | role[v]:
                    sums = count_change(pair_cost(pairs, c, label), pair_cost(pairs, c, other), sums)
                    touched[u32(u >> variables.shift)] = True
                    touched[u32(v >> variables.shift)] = True
    return sums
