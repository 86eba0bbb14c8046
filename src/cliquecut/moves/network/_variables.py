"""The variables' part in a move: what each may become, what that costs it, and what it chose."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel, u32
from cliquecut.flow._network import OUTSIDE, SOURCE
from cliquecut.flow._search import N_NODES, Search
from cliquecut.model._rows import Rows, cost_of
from cliquecut.moves._kinds import NodeMove, offered
from cliquecut.moves.network._quanta import Quanta, note_gain, quantize

# A variable's role. A MOVING one takes its other label on the source side of the cut, a FLIPPED one on
# the sink side: in a swap the source side means β, whichever label the variable has now.
FIXED, MOVING, FLIPPED = range(3)


class Variables(NamedTuple):
    """By node. Between moves every role is FIXED."""

    label: Array
    other: Array  # equal to `label` where FIXED
    role: Array
    movable: Array  # empty if all are
    shift: int


@helper
def span(variables: Variables, chunk: int) -> tuple[int, int]:
    return u32(chunk << variables.shift), u32(min(chunk + 1 << variables.shift, len(variables.label)))


@helper
def current_cost(variables: Variables, unary: Rows, held: Array, u: int) -> float:
    """`held`, unless it is empty, has each variable's cost, which spares a cache miss in a long row."""
    return f64(held[u] if len(held) else cost_of(unary, u, variables.label[u]))


@kernel
def open_chunks(
    variables: Variables,
    chunks: Array,
    move: NodeMove,
    unary: Rows,
    held: Array,
    quanta: Quanta,
    excess: Array,
) -> None:
    """Give each variable its other label and role, and its unary gain as excess."""
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            label = variables.label[u]
            other, is_flipped = offered(move, u, label)
            role = FIXED
            if other != label and (not len(variables.movable) or variables.movable[u]):
                cost = cost_of(unary, u, other)
                if cost < math.inf:
                    change = cost - current_cost(variables, unary, held, u)
                    note_gain(quanta, change)
                    role = FLIPPED if is_flipped else MOVING
                    excess[u] = quantize(quanta, change) * (1 if role == FLIPPED else -1)
            variables.role[u], variables.other[u] = role, other if role else label


@kernel
def join_chunks(variables: Variables, chunks: Array, search: Search) -> None:
    """Append the chunks' variables that have a role to `search.nodes`."""
    count = search.counters[N_NODES]
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            search.nodes[u32(count)] = u
            count += variables.role[u] != FIXED
    search.counters[N_NODES] = count


@kernel
def read_cut(variables: Variables, chunks: Array, side: Array, changed: Array) -> None:
    """Fix the variables that keep their label, and flag the chunks of the others."""
    for chunk in chunks:
        first, end = span(variables, chunk)
        label, other = variables.label[first:end], variables.other[first:end]
        role, sides, count = variables.role[first:end], side[first:end], 0
        for t in range(len(role)):
            moves = (role[t] == MOVING) & (sides[t] == SOURCE) | (
                (role[t] == FLIPPED) & (sides[t] != SOURCE) & (sides[t] != OUTSIDE)
            )
            role[t], other[t] = moves, other[t] if moves else label[t]
            count += moves
        changed[chunk] = count > 0


@kernel
def commit(variables: Variables, chunks: Array, unary: Rows, held: Array) -> None:
    """Give the chunks' variables that have a role their other label and, in `held`, its cost."""
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            if variables.role[u] != FIXED:
                variables.label[u], variables.role[u] = variables.other[u], FIXED
                if len(held):
                    held[u] = cost_of(unary, u, variables.other[u])


@kernel
def discard(variables: Variables, chunks: Array) -> None:
    """Fix all variables of the chunks at the labels that they have."""
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            variables.other[u], variables.role[u] = variables.label[u], FIXED


@kernel
def keep_holders(variables: Variables, alpha: int, beta: int, flags: Array) -> None:
    """Unflag the chunks in which no variable has the label α or β."""
    for chunk in range(len(flags)):
        if flags[chunk]:
            first, end = span(variables, chunk)
            labels, found = variables.label[first:end], 0
            for t in range(len(labels)):
                found |= (labels[t] == np.int32(alpha)) | (labels[t] == np.int32(beta))
            flags[chunk] = found
