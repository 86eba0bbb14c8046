"""The variables' part in a move: what each may become, what that costs it, and what it chose."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel, u32
from cliquecut.flow._network import OUTSIDE, SOURCE
from cliquecut.flow._search import N_NODES, Search
from cliquecut.moves.network._quanta import Quanta, note_gain, quantize

# A variable's role. A MOVING one takes its other label on the source side of the cut, a FLIPPED one on
# the sink side: in a swap the source side means β, whichever label the variable has now.
FIXED, MOVING, FLIPPED = range(3)
_NO_PROPOSAL = np.empty(0, np.int32)


class Move(NamedTuple):
    """Offers each variable α (expansion), the other of α and β (swap), or its proposed label (fusion).

    With `holder`, α is offered only to the variables that have that label: one direction of a swap.
    """

    alpha: int = -1
    beta: int = -1
    holder: int = -1
    proposal: Array = _NO_PROPOSAL


class Variables(NamedTuple):
    """Only `label` and `movable` mean anything outside the chunks that the current move has opened."""

    label: Array
    other: Array  # equal to `label` where FIXED
    role: Array
    movable: Array  # empty if all are
    shift: int


@helper
def span(variables: Variables, chunk: int) -> tuple[int, int]:
    return u32(chunk << variables.shift), u32(min(chunk + 1 << variables.shift, len(variables.label)))


@kernel
def open_chunks(
    variables: Variables, chunks: Array, move: Move, unary: Array, held: Array, quanta: Quanta, excess: Array
) -> None:
    """Give each variable its other label and role, and its unary gain as excess.

    `held` is each variable's current cost, which spares a second cache miss in `unary`.
    """
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            label = other = variables.label[u]
            if move.beta >= 0:
                other = move.beta if label == move.alpha else move.alpha if label == move.beta else label
            elif move.holder < 0 or label == move.holder:
                other = move.alpha if move.alpha >= 0 else move.proposal[u]
            role = FIXED
            if other != label and (not len(variables.movable) or variables.movable[u]):
                cost = f64(unary[u, u32(other)])
                if cost < math.inf:
                    change = cost - f64(held[u])
                    note_gain(quanta, change)
                    role = FLIPPED if label == move.beta else MOVING
                    excess[u] = quantize(quanta, change) * (1 if role == FLIPPED else -1)
            variables.role[u], variables.other[u] = role, other if role else label


@kernel
def join_chunks(variables: Variables, chunks: Array, search: Search) -> None:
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
def commit(variables: Variables, changed: Array, unary: Array, held: Array) -> None:
    for chunk in range(len(changed)):
        if changed[chunk]:
            first, end = span(variables, chunk)
            for u in range(first, end):
                if variables.role[u] != FIXED:
                    variables.label[u], held[u] = variables.other[u], unary[u, u32(variables.other[u])]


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
