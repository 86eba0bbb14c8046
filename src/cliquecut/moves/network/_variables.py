"""The variables' part in a move: what each may become, what that costs it, and what it chose."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, i64, kernel, subroutine, u32
from cliquecut.flow._network import OUTSIDE, SOURCE
from cliquecut.flow._search import N_NODES, Search
from cliquecut.model._rows import Rows, cost_of, costs_of
from cliquecut.moves._kinds import NodeOffer, Sweeping, offered
from cliquecut.moves.network._quanta import Quanta, is_clamped_gain, note_gain, quantize

# A variable's role. A MOVING one takes its other label on the source side of the cut, a FLIPPED one on
# the sink side: in a swap the source side means β, whichever label the variable has now.
FIXED, MOVING, FLIPPED = range(3)
_RUN = 224  # variables that are opened together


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
def current_cost(variables: Variables, unary: Rows, current_unary: Array, u: int) -> float:
    """`current_unary`, unless it is empty, has each variable's cost, which spares a cache miss in a long row."""
    return f64(current_unary[u] if len(current_unary) else cost_of(unary, u, variables.label[u]))


class Opening(NamedTuple):
    """What opening a variable reads and writes, beside the variables."""

    unary: Rows
    current_unary: Array
    quanta: Quanta
    excess: Array


def new_room() -> Array:
    return np.empty((2, _RUN))


@kernel
def open_chunks(variables: Variables, chunks: Array, move: Sweeping, opening: Opening, room: Array) -> None:
    """Give each variable its other label and role, and its unary gain as excess. `room` is scratch space."""
    position = 0
    while position < len(chunks):
        first, end, position = _run_of(variables, chunks, position)
        for start in range(first, end, _RUN):
            count = min(_RUN, end - start)
            label, other, role = variables.label[start:], variables.other[start:], variables.role[start:]
            free = 0
            for b in range(count):
                wanted, is_flipped = offered(move, u32(start + b), label[b])
                other[b], role[b] = wanted, (wanted != label[b]) * (MOVING + is_flipped)
                free += wanted != label[b]
            if 3 * free > count:
                _price_all(variables, start, count, opening, room)
            else:
                for b in range(count):
                    if role[b] != FIXED:
                        u = u32(start + b)
                        _price_one(variables, u, cost_of(opening.unary, u, other[b]), opening)


@kernel
def open_offer(variables: Variables, chunks: Array, move: NodeOffer, opening: Opening) -> None:
    """As `open_chunks`. Variables that are offered nothing stay fixed, as they are between moves."""
    position, nodes = 0, move.nodes
    while position < len(chunks):
        first, end, position = _run_of(variables, chunks, position)
        k, beyond = 0, len(nodes)
        while k < beyond:
            middle = (k + beyond) >> 1
            k, beyond = (middle + 1, beyond) if nodes[u32(middle)] < first else (k, middle)
        while k < len(nodes) and nodes[u32(k)] < end:
            u, wanted = nodes[u32(k)], move.labels[u32(k)]
            if wanted != variables.label[u]:
                variables.other[u], variables.role[u] = wanted, MOVING
                _price_one(variables, u, move.costs[u32(k)], opening)
            k += 1


@helper
def _run_of(variables: Variables, chunks: Array, position: int) -> tuple[int, int, int]:
    """The first variable and the end of the consecutive chunks from `position` on, and where those end."""
    first, position = span(variables, chunks[u32(position)])[0], position + 1
    while position < len(chunks) and chunks[u32(position)] == chunks[u32(position - 1)] + 1:
        position += 1
    return i64(first), i64(span(variables, chunks[u32(position - 1)])[1]), position


@helper
def _price_one(variables: Variables, u: int, cost: float, opening: Opening) -> None:
    """Set the excess of a variable that has been given a role, or fix it again if it cannot move."""
    if cost < math.inf and (not len(variables.movable) or variables.movable[u]):
        change = cost - current_cost(variables, opening.unary, opening.current_unary, u)
        note_gain(opening.quanta, change)
        opening.excess[u] = quantize(opening.quanta, change) * (1 if variables.role[u] == FLIPPED else -1)
    else:
        variables.other[u], variables.role[u] = variables.label[u], FIXED


@helper
def _price_all(variables: Variables, start: int, count: int, opening: Opening, room: Array) -> None:
    """As `_price_one` for a run of variables, in loops that vectorise. What is unusual is done singly."""
    (unary, current_unary, quanta, _), role, excess = opening, variables.role[start:], opening.excess[start:]
    moved, now = room[0, :count], current_unary[start:] if len(current_unary) else room[1]
    _gather(unary, start, variables.other[start:], moved)
    if not len(current_unary):
        _gather(unary, start, variables.label[start:], now[:count])
    unusual = 0
    for b in range(count):
        change = moved[b] - now[b]
        excess[b] = quantize(quanta, change) * (1 if role[b] == FLIPPED else -1)
        unusual |= is_clamped_gain(quanta, change) | (moved[b] == math.inf)
    if unusual or len(variables.movable):
        for b in range(count):
            is_inside = not len(variables.movable) or variables.movable[u32(start + b)]
            if role[b] != FIXED and is_inside and moved[b] < math.inf:
                note_gain(quanta, moved[b] - now[b])
            else:
                variables.other[u32(start + b)], role[b] = variables.label[u32(start + b)], FIXED


@subroutine
def _gather(unary: Rows, start: int, labels: Array, out: Array) -> None:
    """It has a loop for each dtype, too many to compile twice."""
    costs_of(unary, start, labels, out)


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
def commit(variables: Variables, chunks: Array, unary: Rows, current_unary: Array) -> None:
    """Give the chunks' variables that have a role their other label and, in `current_unary`, its cost."""
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            if variables.role[u] != FIXED:
                variables.label[u], variables.role[u] = variables.other[u], FIXED
                if len(current_unary):
                    current_unary[u] = cost_of(unary, u, variables.other[u])


@kernel
def discard(variables: Variables, chunks: Array) -> None:
    """Fix all variables of the chunks at the labels that they have."""
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            variables.other[u], variables.role[u] = variables.label[u], FIXED


@kernel
def keep_chunks_with(variables: Variables, alpha: int, beta: int, flags: Array) -> None:
    """Unflag the chunks in which no variable has the label α or β."""
    for chunk in range(len(flags)):
        if flags[chunk]:
            first, end = span(variables, chunk)
            labels, found = variables.label[first:end], 0
            for t in range(len(labels)):
                found |= (labels[t] == np.int32(alpha)) | (labels[t] == np.int32(beta))
            flags[chunk] = found
