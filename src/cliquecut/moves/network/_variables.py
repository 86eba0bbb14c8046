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

# A variable's role. A MOVING one takes its other label on the source side of the cut, a FLIPPED one on the
# sink side: in a swap the source side means β, whichever label the variable has now. Both are free.
FIXED, MOVING, FLIPPED = range(3)
# The variables that are opened together. It is no power of two, so that rows do not collide in the cache.
_BATCH = 224


class Variables(NamedTuple):
    """The labels of a move, by node. Between moves every role is FIXED."""

    label: Array  # (n_variables,) int32: the current label
    other: Array  # (n_variables,) int32: the label on offer, which equals `label` where FIXED
    role: Array  # (n_variables,)
    movable: Array  # (n_variables,) bool, or empty if all are
    shift: int  # a chunk has 2 ** shift variables


@helper
def span(variables: Variables, chunk: int) -> tuple[int, int]:
    """Return the first variable of a chunk, and the one after its last."""
    first = chunk << variables.shift
    end = min((chunk + 1) << variables.shift, len(variables.label))
    return u32(first), u32(end)


@helper
def current_cost(variables: Variables, unary: Rows, current_unary: Array, u: int) -> float:
    """Return the unary cost of u's current label.

    `current_unary`, (n_variables,), has those costs, which spares a cache miss in a long row of `unary`.
    Where rows are short it is empty.
    """
    return f64(current_unary[u] if len(current_unary) else cost_of(unary, u, variables.label[u]))


class Opening(NamedTuple):
    """What is read and written, beside the variables, to open one: to give it a role and an excess."""

    unary: Rows
    current_unary: Array  # (n_variables,) or empty; see `current_cost`
    quanta: Quanta
    excess: Array  # (nodes + 1,), written


def new_cost_buffer() -> Array:
    """Allocate the scratch space of `open_chunks`."""
    return np.empty((2, _BATCH))


@kernel
def open_chunks(variables: Variables, chunks: Array, move: Sweeping, opening: Opening, costs: Array) -> None:
    """Give each variable of the chunks its other label and role, and its unary gain as excess.

    `chunks` is (count,), ascending. `costs`, (2, batch), is scratch space.
    """
    position = 0
    while position < len(chunks):
        first, end, position = _consecutive_chunks(variables, chunks, position)
        for start in range(first, end, _BATCH):
            count = min(_BATCH, end - start)
            label = variables.label[start:]
            other = variables.other[start:]
            role = variables.role[start:]
            free = 0
            for b in range(count):
                wanted, is_flipped = offered(move, u32(start + b), label[b])
                other[b] = wanted
                role[b] = (wanted != label[b]) * (MOVING + is_flipped)
                free += wanted != label[b]
            # Once a third are free, pricing all in vectors beats picking those out.
            if 3 * free > count:
                _price_all(variables, start, count, opening, costs)
            else:
                for b in range(count):
                    if role[b] != FIXED:
                        u = u32(start + b)
                        _price_one(variables, u, cost_of(opening.unary, u, other[b]), opening)


@kernel
def open_offer(variables: Variables, chunks: Array, move: NodeOffer, opening: Opening) -> None:
    """Open the variables of `chunks`, (count,) ascending, that are offered a label. Others stay fixed."""
    position = 0
    nodes = move.nodes
    while position < len(chunks):
        first, end, position = _consecutive_chunks(variables, chunks, position)
        # A binary search for the first offer to these chunks.
        k = 0
        beyond = len(nodes)
        while k < beyond:
            middle = (k + beyond) >> 1
            if nodes[u32(middle)] < first:
                k = middle + 1
            else:
                beyond = middle
        while k < len(nodes) and nodes[u32(k)] < end:
            u = nodes[u32(k)]
            wanted = move.labels[u32(k)]
            if wanted != variables.label[u]:
                variables.other[u] = wanted
                variables.role[u] = MOVING
                _price_one(variables, u, move.costs[u32(k)], opening)
            k += 1


@helper
def _consecutive_chunks(variables: Variables, chunks: Array, position: int) -> tuple[int, int, int]:
    """Find the consecutive chunks from `chunks[position]` on.

    Returns:
        Their first variable, the one after their last, and the position after them in `chunks`.
    """
    first = span(variables, chunks[u32(position)])[0]
    position = position + 1
    while position < len(chunks) and chunks[u32(position)] == chunks[u32(position - 1)] + 1:
        position += 1
    return i64(first), i64(span(variables, chunks[u32(position - 1)])[1]), position


@helper
def _price_one(variables: Variables, u: int, cost: float, opening: Opening) -> None:
    """Set the excess of a free variable whose other label has this cost, or fix it if it cannot move."""
    if cost < math.inf and (not len(variables.movable) or variables.movable[u]):
        change = cost - current_cost(variables, opening.unary, opening.current_unary, u)
        note_gain(opening.quanta, change)
        opening.excess[u] = quantize(opening.quanta, change) * (1 if variables.role[u] == FLIPPED else -1)
    else:
        variables.other[u] = variables.label[u]
        variables.role[u] = FIXED


@helper
def _price_all(variables: Variables, start: int, count: int, opening: Opening, costs: Array) -> None:
    """Do what `_price_one` does for `count` consecutive variables, in loops that vectorise.

    Forbidden labels, clamped gains and immovable variables take a second pass. `costs`, (2, batch), is
    scratch space.
    """
    unary, current_unary, quanta, _ = opening
    role = variables.role[start:]
    excess = opening.excess[start:]
    moved = costs[0, :count]
    now = current_unary[start:] if len(current_unary) else costs[1]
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
                variables.other[u32(start + b)] = variables.label[u32(start + b)]
                role[b] = FIXED


@subroutine
def _gather(unary: Rows, start: int, labels: Array, out: Array) -> None:
    """Write the costs of `labels`, for the variables from `start` on, into `out`, (count,).

    This is a subroutine because `costs_of` has a loop for each dtype, too many to compile twice.
    """
    costs_of(unary, start, labels, out)


@kernel
def join_chunks(variables: Variables, chunks: Array, search: Search) -> None:
    """Append the free variables of `chunks`, (count,), to `search.nodes`."""
    count = search.counters[N_NODES]
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            search.nodes[u32(count)] = u
            count += variables.role[u] != FIXED
    search.counters[N_NODES] = count


@kernel
def read_cut(variables: Variables, chunks: Array, side: Array, changed: Array) -> None:
    """Fix the variables that the cut leaves at their label, and mark the others as MOVING.

    Args:
        chunks: (count,) those to read.
        side: (nodes + 1,) of the solved network.
        changed: (n_chunks,), written: True for each of the chunks in which a variable moves.
    """
    for chunk in chunks:
        first, end = span(variables, chunk)
        label = variables.label[first:end]
        other = variables.other[first:end]
        role = variables.role[first:end]
        sides = side[first:end]
        count = 0
        for t in range(len(role)):
            on_source_side = sides[t] == SOURCE
            on_sink_side = (sides[t] != SOURCE) & (sides[t] != OUTSIDE)
            moves = ((role[t] == MOVING) & on_source_side) | ((role[t] == FLIPPED) & on_sink_side)
            role[t] = moves
            other[t] = other[t] if moves else label[t]
            count += moves
        changed[chunk] = count > 0


@kernel
def commit(variables: Variables, chunks: Array, unary: Rows, current_unary: Array) -> None:
    """Give the free variables of `chunks`, (count,), their other labels, and fix them.

    `current_unary`, (n_variables,) or empty, is updated.
    """
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            if variables.role[u] != FIXED:
                variables.label[u] = variables.other[u]
                variables.role[u] = FIXED
                if len(current_unary):
                    current_unary[u] = cost_of(unary, u, variables.other[u])


@kernel
def discard(variables: Variables, chunks: Array) -> None:
    """Fix all variables of `chunks`, (count,), at the labels that they have."""
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            variables.other[u] = variables.label[u]
            variables.role[u] = FIXED


@kernel
def keep_chunks_with(variables: Variables, alpha: int, beta: int, flags: Array) -> None:
    """Clear `flags`, (n_chunks,), for the chunks in which no variable has the label α or β."""
    for chunk in range(len(flags)):
        if flags[chunk]:
            first, end = span(variables, chunk)
            labels = variables.label[first:end]
            found = 0
            for t in range(len(labels)):
                found |= (labels[t] == np.int32(alpha)) | (labels[t] == np.int32(beta))
            flags[chunk] = found
