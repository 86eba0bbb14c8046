"""Pairs that share one small table, or are Potts: written and priced straight from the labels.

This is a quicker way to the same network as `write_edges`, which takes any potential.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel, u32
from cliquecut.model._cliques import Cliques
from cliquecut.moves.network._change import NO_SUMS, Sums, count_change
from cliquecut.moves.network._quanta import Quanta, note_gain, quantize
from cliquecut.moves.network._variables import Variables
from cliquecut.moves.network._writers import Target, write_edge
from cliquecut.problem._tables import tabulate, unweighted

_MOST_LABELS = 256
POTTS = np.empty((0, 0))


class Pairs(NamedTuple):
    scopes: Array  # this and the next three as in Cliques
    offsets: Array
    present: Array
    weights: Array
    table: Array  # (labels, labels), or POTTS
    starts: Array  # this and the rest as in Part
    first_edge: int
    stride: int


def shared_table(cliques: Cliques, n_labels: int) -> Array | None:
    """The table of some pairs, if they share one that is small beside their number."""
    if len(cliques.rows) or n_labels > min(_MOST_LABELS, 8 + len(cliques.present) // 4):
        return None
    try:
        return np.asarray(tabulate(unweighted(cliques), np.zeros(1, np.uint32), (n_labels, n_labels))[0])
    except (ArithmeticError, LookupError, ValueError):  # a user's function need not cope with every label
        return None


@helper
def _ends(pairs: Pairs, c: int) -> tuple[int, int]:
    if len(pairs.scopes):
        return pairs.scopes[0, c], pairs.scopes[1, c]
    return u32(c + pairs.offsets[0]), u32(c + pairs.offsets[1])


@helper
def _cost(pairs: Pairs, a: int, b: int) -> float:
    return f64(pairs.table[u32(a), u32(b)]) if len(pairs.table) else f64(a != b)


@helper
def _weight(pairs: Pairs, c: int) -> float:
    return f64(pairs.weights[c if len(pairs.weights) > 1 else u32(0)])


@kernel
def write_pairs(
    pairs: Pairs, chunks: Array, variables: Variables, quanta: Quanta, target: Target, swapping: bool
) -> None:
    """Write the chunks' pairs that have a member with a role into the target."""
    label, other, role = variables.label, variables.other, variables.role
    for chunk in chunks:
        for c in range(u32(pairs.starts[chunk]), u32(pairs.starts[u32(chunk + 1)])):
            if not pairs.present[c]:
                continue
            u, v = _ends(pairs, c)
            if not role[u] | role[v]:
                continue
            now, weight = _cost(pairs, label[u], label[v]), _weight(pairs, c)
            only_u = (_cost(pairs, other[u], label[v]) - now) * weight
            only_v = (_cost(pairs, label[u], other[v]) - now) * weight
            both = (_cost(pairs, other[u], other[v]) - now) * weight
            if not quanta.are_exact and (now == math.inf or min(only_u, only_v, both) < 0):
                for change in (only_u, only_v, both):
                    note_gain(quanta, change)
            table = quantize(quanta, only_u), quantize(quanta, only_v), quantize(quanta, both)
            write_edge(target, pairs.first_edge + pairs.stride * c, u, v, table, role, quanta, swapping)


@kernel
def pair_change(pairs: Pairs, chunks: Array, variables: Variables, touched: Array) -> Sums:
    """The sums for the chunks' pairs that have a member with a role. Flags their chunks in `touched`."""
    label, other, role, sums = variables.label, variables.other, variables.role, NO_SUMS
    for chunk in chunks:
        for c in range(u32(pairs.starts[chunk]), u32(pairs.starts[u32(chunk + 1)])):
            if pairs.present[c]:
                u, v = _ends(pairs, c)
                if role[u] | role[v]:
                    before, after = _cost(pairs, label[u], label[v]), _cost(pairs, other[u], other[v])
                    sums = count_change(before * _weight(pairs, c), after * _weight(pairs, c), sums)
                    touched[u32(u >> variables.shift)] = touched[u32(v >> variables.shift)] = True
    return sums
