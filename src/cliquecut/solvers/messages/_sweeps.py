"""Kernels that visit variables in order: passing messages, rounding, and reading what is left over."""

import math
from typing import NamedTuple

from cliquecut._jit import Array, helper, kernel, least, smaller
from cliquecut.factors._graph import Graph, count_of
from cliquecut.model._sums import add_exactly
from cliquecut.solvers.messages._marginals import Held, enumerate_message, message

# Flags of a seat: its factor has a variable earlier in the order, or one later.
EARLIER, LATER = 1, 2
# How a variable shares its belief among the factors that it has yet to send to.
TREE_REWEIGHTED, PROPAGATING, BALANCED = range(3)


class Seats(NamedTuple):
    """Variable i sits in `seat[start[i] : start[i + 1]]`; `factor` and `flags` are listed alike."""

    start: Array
    seat: Array
    factor: Array
    flags: Array


class State(NamedTuple):
    unary: Array  # inf marks labels found to be dead
    held: Held
    previous: Array  # the last messages, if they are damped
    rows: Array  # scratch: (2, most labels)


@kernel
def sweep(
    graph: Graph, seats: Seats, state: State, order: Array, ahead: int, rule: int, damping: float
) -> float:
    """Update the variables of `order`, given the flag that means 'still ahead'.

    Returns the sum of their least beliefs. Over a whole tree-reweighted sweep that is a lower bound.
    """
    held, total, lost = state.held, 0.0, 0.0
    for i in order:
        unary, sending = state.unary[graph.offset[i] : graph.offset[i + 1]], 0
        belief, incoming = state.rows[0, : len(unary)], state.rows[1, : len(unary)]
        for a in range(len(unary)):
            belief[a] = unary[a]
        for k in range(seats.start[i], seats.start[i + 1]):
            s = seats.seat[k]
            costs = held.costs[held.at[s] : held.at[s + 1]]
            sending += seats.flags[k] & ahead != 0
            if seats.flags[k] != ahead or rule == BALANCED:
                message(graph, held, seats.factor[k], s, incoming)
                if damping:
                    _damp(incoming, state.previous[held.at[s] : held.at[s + 1]], damping)
                for a in range(len(unary)):
                    belief[a] += incoming[a]
                    costs[a] = -incoming[a]
            else:
                for a in range(len(unary)):
                    belief[a] -= costs[a] if costs[a] < math.inf else 0.0
        lowest, degree = least(belief), seats.start[i + 1] - seats.start[i]
        if lowest == math.inf:
            return math.inf
        total, lost = add_exactly(total, lost, lowest)
        share = (
            1.0
            if rule == PROPAGATING
            else 1 / (degree + 1 if rule == BALANCED else max(sending, degree - sending, 1))
        )
        dead = 0
        for a in range(len(unary)):
            dead |= belief[a] == math.inf
            belief[a] = share * (belief[a] - lowest)
        for k in range(seats.start[i], seats.start[i + 1]):
            costs = held.costs[held.at[seats.seat[k]] :]
            if seats.flags[k] & ahead or rule == BALANCED:
                for a in range(len(unary)):
                    costs[a] += belief[a]
            if dead:
                _bury(belief, unary, costs)
    return total + lost


@helper
def _bury(belief: Array, unary: Array, costs: Array) -> None:
    for a in range(len(unary)):
        if belief[a] == math.inf:
            unary[a] = costs[a] = math.inf


@helper
def _damp(incoming: Array, previous: Array, damping: float) -> None:
    lowest = least(incoming)
    for a in range(len(incoming)):
        if incoming[a] < math.inf:
            incoming[a] = previous[a] = damping * previous[a] + (1 - damping) * (incoming[a] - lowest)


@kernel
def choose(graph: Graph, seats: Seats, state: State, order: Array, ahead: int, labels: Array) -> None:
    """Label each variable in turn, given those before it, after a sweep the other way. -1 is unlabelled."""
    held = state.held
    for i in order:
        unary = state.unary[graph.offset[i] : graph.offset[i + 1]]
        belief, incoming = state.rows[0, : len(unary)], state.rows[1, : len(unary)]
        for a in range(len(unary)):
            belief[a] = min(unary[a], _HOPELESS)
        for k in range(seats.start[i], seats.start[i + 1]):
            s = seats.seat[k]
            if seats.flags[k] == ahead:
                costs = held.costs[held.at[s] : held.at[s + 1]]
                for a in range(len(unary)):
                    belief[a] -= costs[a] if costs[a] < math.inf else -_HOPELESS
            else:
                _conditional(graph, held, seats.factor[k], s, labels, incoming)
                for a in range(len(unary)):
                    belief[a] += min(incoming[a], _HOPELESS)
        best = 0
        for a in range(len(unary)):
            if unary[a] < math.inf and (belief[a] < belief[best] or unary[best] == math.inf):
                best = a
        labels[i] = best


_HOPELESS = 1e290  # for inf, where the number of them counts


@helper
def _conditional(graph: Graph, held: Held, f: int, s: int, labels: Array, out: Array) -> None:
    other = 2 * graph.first[f] + 1 - s
    if graph.first[f + 1] - graph.first[f] == 2:
        entry = graph.origin[f] + graph.stride[other] * labels[graph.variable[other]]
        for a in range(len(out)):
            out[a] = graph.weight[f] * graph.values[entry + graph.stride[s] * a]
    else:
        enumerate_message(graph, held, f, s, labels, out)


@kernel
def beliefs(graph: Graph, state: State, out: Array) -> float:
    """Set `out` to the unaries less what their seats hold. Returns the size of the numbers involved."""
    held, magnitude = state.held, 0.0
    for index in range(len(out)):
        out[index] = state.unary[index]
    for s in range(len(graph.variable)):
        costs, belief, largest = (
            held.costs[held.at[s] : held.at[s + 1]],
            out[graph.offset[graph.variable[s]] :],
            0.0,
        )
        for a in range(len(costs)):
            cost = costs[a] if costs[a] < math.inf else 0.0
            belief[a] -= cost
            largest = smaller(largest, -abs(cost))
        magnitude -= largest
    return magnitude


@kernel
def floors(graph: Graph, state: State, factors: Array, out: Array, support: Array) -> None:
    """Set `out` to each factor's least cost. Unless `support` is empty, add to it, for each label of the
    factor's variables, how much more than that the factor must cost.
    """
    held = state.held
    for position, f in enumerate(factors):
        for s in range(graph.first[f], graph.first[f + 1] if len(support) else graph.first[f] + 1):
            i = graph.variable[s]
            marginal, costs = state.rows[0, : count_of(graph, i)], held.costs[held.at[s] :]
            message(graph, held, f, s, marginal)
            for a in range(len(marginal)):
                marginal[a] += costs[a]
            out[position] = lowest = least(marginal)
            if len(support) and lowest < math.inf:
                for a in range(len(marginal)):
                    support[graph.offset[i] + a] += marginal[a] - lowest


@kernel
def peel(graph: Graph, seats: Seats, open_seats: Array, ties: Array, order: Array) -> int:
    """List variables that have at most one factor with unlisted others. All are listed if it is a forest."""
    size = 0
    for i in range(len(ties)):
        for k in range(seats.start[i], seats.start[i + 1]):
            ties[i] += open_seats[seats.factor[k]] > 1
        if ties[i] <= 1:
            order[size], ties[i], size = i, -1, size + 1
    position = 0
    while position < size:
        i, position = order[position], position + 1
        for f in seats.factor[seats.start[i] : seats.start[i + 1]]:
            open_seats[f] -= 1
            for j in graph.variable[
                graph.first[f] : graph.first[f + 1] if open_seats[f] == 1 else graph.first[f]
            ]:
                ties[j] -= 1
                if ties[j] == 1:
                    order[size], ties[j], size = j, -1, size + 1
    return size
