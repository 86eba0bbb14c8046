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

_MOST_LABELS = 256  # of a shared table
_WIDTH = 224  # of a batch; rows a power of two apart would compete for the same places in the cache


class Pairs(NamedTuple):
    scopes: Array  # this and the next three as in Cliques
    offsets: Array
    present: Array
    weights: Array
    cost: PairCost
    starts: Array  # this and the rest as in Part
    first_edge: int
    stride: int


class PairBatch(NamedTuple):
    """Scratch space for a batch of pairs, one a column."""

    ids: Array
    members: Array
    labels: Array  # (2, 2, width): the current and the other label, of each member
    weights: Array
    costs: Array
    table: Array  # as `wire_pairs` reads it


def new_pair_batch() -> PairBatch:
    ids, members = np.empty(_WIDTH, np.uint32), np.empty((2, _WIDTH), np.uint32)
    labels, table = np.empty((2, 2, _WIDTH), np.int32), np.zeros((4, _WIDTH), np.int64)
    return PairBatch(ids, members, labels, np.empty(_WIDTH), np.empty((2, _WIDTH)), table)


def most_table_labels(pairs: Cliques) -> int:
    """Return the most labels for which a shared table is small beside the number of these pairs."""
    return min(_MOST_LABELS, 8 + len(pairs.present) // 4)


@helper
def _ends(pairs: Pairs, c: int) -> tuple[int, int]:
    if len(pairs.scopes):
        return pairs.scopes[0, c], pairs.scopes[1, c]
    return u32(c + pairs.offsets[0]), u32(c + pairs.offsets[1])


@helper
def _distance(cost: PairCost, a: int, b: int) -> float:
    step = abs(f64(np.int32(a - b)))
    return min(step * (step if cost.power == 2 else 1.0), cost.cap)


@helper
def _cost(cost: PairCost, a: int, b: int) -> float:
    return f64(cost.table[u32(a), u32(b)]) if len(cost.table) else _distance(cost, a, b)


@helper
def _weight(pairs: Pairs, c: int) -> float:
    return f64(pairs.weights[c if len(pairs.weights) > 1 else u32(0)])


@helper
def pair_cost(pairs: Pairs, c: int, labels: Array) -> float:
    u, v = _ends(pairs, c)
    return _cost(pairs.cost, labels[u], labels[v]) * _weight(pairs, c)


@kernel
def write_pairs(
    pairs: Pairs,
    chunks: Array,
    variables: Variables,
    quanta: Quanta,
    target: Target,
    swapping: bool,
    lanes: PairBatch,
) -> None:
    """Write the chunks' pairs that have a member with a role into the target."""
    position, last = 0, len(pairs.present) - max(pairs.offsets[0], pairs.offsets[1])
    while position < len(chunks):
        first, position = pairs.starts[chunks[u32(position)]], position + 1
        while position < len(chunks) and chunks[u32(position)] == chunks[u32(position - 1)] + 1:
            position += 1
        end = min(last, pairs.starts[u32(chunks[u32(position - 1)] + 1)])
        while first < end:
            count = min(_WIDTH, end - first)
            if not len(pairs.scopes) and _are_most_free(variables.role[first : first + count]):
                _load_row(pairs, first, count, variables, lanes)
                first += count
            else:
                first, count = _load_free(pairs, first, end, variables, lanes)
            _tabulate(pairs.cost, count, quanta, lanes)
            edges = lanes.ids[:count], pairs.first_edge, pairs.stride
            wire_pairs(lanes.table, lanes.members, edges, variables.role, quanta, target, swapping)


@helper
def _are_most_free(role: Array) -> bool:
    count = 0
    for b in range(len(role)):
        count += role[b] != 0
    return 3 * count > len(role)


@helper
def _load_row(pairs: Pairs, first: int, count: int, variables: Variables, lanes: PairBatch) -> None:
    """Load consecutive pairs of a stencil by plain copies. Idle ones come to empty edges."""
    present, weights = pairs.present[first:], lanes.weights
    if len(pairs.weights) > 1:
        own = pairs.weights[first:]
        for b in range(count):
            weights[b] = own[b] * present[b]
    else:
        shared = pairs.weights[0]
        for b in range(count):
            weights[b] = shared * present[b]
    _count_up(first, lanes.ids[:count])
    for j in range(2):
        start = first + pairs.offsets[j]
        _count_up(start, lanes.members[j, :count])
        _copy(variables.label[start:], lanes.labels[0, j, :count])
        _copy(variables.other[start:], lanes.labels[1, j, :count])


@subroutine
def _count_up(first: int, out: Array) -> None:
    for b in range(len(out)):
        out[b] = first + b


@subroutine
def _copy(source: Array, out: Array) -> None:
    for b in range(len(out)):
        out[b] = source[b]


@helper
def _load_free(pairs: Pairs, first: int, end: int, variables: Variables, lanes: PairBatch) -> tuple[int, int]:
    """Load the next pairs that have a member with a role. Returns where to go on, and their number."""
    count, ids, role = 0, lanes.ids, variables.role
    while first < end and count < _WIDTH // 2:
        stop = min(end, first + _WIDTH - count)
        for c in range(u32(first), u32(stop)):
            u, v = _ends(pairs, c)
            ids[u32(count)] = c
            count += pairs.present[c] & (role[u] | role[v] != 0)
        first = stop
    members, labels = lanes.members, lanes.labels
    for b in range(count):
        u, v = _ends(pairs, ids[b])
        members[0, b], members[1, b], lanes.weights[b] = u, v, _weight(pairs, ids[b])
        labels[0, 0, b], labels[0, 1, b] = variables.label[u], variables.label[v]
        labels[1, 0, b], labels[1, 1, b] = variables.other[u], variables.other[v]
    return first, count


@subroutine
def _tabulate(cost: PairCost, count: int, quanta: Quanta, lanes: PairBatch) -> None:
    """Fill `lanes.table` from the loaded labels, in loops that vectorise."""
    for subset in range(4):
        tails, heads = lanes.labels[subset & 1, 0], lanes.labels[subset >> 1, 1]
        out = lanes.costs[min(subset, 1), :count]
        if len(cost.table):
            for b in range(len(out)):
                out[b] = cost.table[u32(tails[b]), u32(heads[b])]
        else:
            for b in range(len(out)):
                out[b] = _distance(cost, tails[b], heads[b])
        if subset:
            round_changes(lanes.costs[0, :count], out, lanes.weights, quanta, lanes.table[subset])


@kernel
def pair_change(pairs: Pairs, chunks: Array, variables: Variables, touched: Array) -> Sums:
    """The sums for the chunks' pairs that have a member with a role. Flags their chunks in `touched`."""
    label, other, role, sums = variables.label, variables.other, variables.role, NO_SUMS
    for chunk in chunks:
        for c in range(u32(pairs.starts[chunk]), u32(pairs.starts[u32(chunk + 1)])):
            if pairs.present[c]:
                u, v = _ends(pairs, c)
                if role[u] | role[v]:
                    sums = count_change(pair_cost(pairs, c, label), pair_cost(pairs, c, other), sums)
                    touched[u32(u >> variables.shift)] = touched[u32(v >> variables.shift)] = True
    return sums
