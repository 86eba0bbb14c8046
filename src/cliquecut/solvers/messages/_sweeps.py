"""Kernels that visit variables in order: passing messages, rounding, and reading what is left over."""

import math
from typing import NamedTuple

from cliquecut._jit import Array, helper, kernel, least, smaller
from cliquecut.factors._graph import FactorGraph, Seats, count_of, other_seat
from cliquecut.model._sums import add_exactly
from cliquecut.solvers.messages._marginals import Shifts, enumerate_message, message

# Flags of a seat: its factor has a variable earlier in the order, or one later.
EARLIER, LATER = 1, 2
# How a variable shares its belief among the factors that it has yet to send to.
TREE_REWEIGHTED, PROPAGATING, BALANCED = range(3)
_LISTED = -1  # the degree of a variable that `peel` has listed
_HUGE = 1e290  # stands for inf in rounding, so that a label that breaks fewer constraints wins


class SweepState(NamedTuple):
    unary: Array  # inf marks labels found to be dead
    shifts: Shifts
    flags: Array  # of each seat, listed as in `Seats`
    previous: Array  # the last messages, if they are damped
    rows: Array  # scratch: (2, most labels)


@kernel
def sweep(
    graph: FactorGraph, seats: Seats, state: SweepState, order: Array, ahead: int, rule: int, damping: float
) -> float:
    """Update the variables of `order`, given the flag that means 'still ahead'.

    Writes their seats' shifts, and marks their dead labels in the state's unaries.
    Returns the sum of their least beliefs. Over a whole tree-reweighted sweep that is a lower bound.
    """
    shifts, total, lost = state.shifts, 0.0, 0.0
    for i in order:
        unary, sending = state.unary[graph.offset[i] : graph.offset[i + 1]], 0
        belief, incoming = state.rows[0, : len(unary)], state.rows[1, : len(unary)]
        for a in range(len(unary)):
            belief[a] = unary[a]
        for k in range(seats.start[i], seats.start[i + 1]):
            s = seats.seat[k]
            costs = shifts.costs[shifts.at[s] : shifts.at[s + 1]]
            sending += (state.flags[k] & ahead) != 0
            if state.flags[k] != ahead or rule == BALANCED:
                message(graph, shifts, seats.factor[k], s, incoming)
                if damping:
                    _damp(incoming, state.previous[shifts.at[s] : shifts.at[s + 1]], damping)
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
            costs = shifts.costs[shifts.at[seats.seat[k]] :]
            if state.flags[k] & ahead or rule == BALANCED:
                for a in range(len(unary)):
                    costs[a] += belief[a]
            if dead:
                _forbid_dead_labels(belief, unary, costs)
    return total + lost


@helper
def _forbid_dead_labels(belief: Array, unary: Array, costs: Array) -> None:
    """Where the belief is inf, set the unary and one seat's shift to inf."""
    for a in range(len(unary)):
        if belief[a] == math.inf:
            unary[a] = costs[a] = math.inf


@helper
def _damp(incoming: Array, previous: Array, damping: float) -> None:
    """Set both `incoming` and `previous` to their mixture."""
    lowest = least(incoming)
    for a in range(len(incoming)):
        if incoming[a] < math.inf:
            incoming[a] = previous[a] = damping * previous[a] + (1 - damping) * (incoming[a] - lowest)


@kernel
def choose(
    graph: FactorGraph, seats: Seats, state: SweepState, order: Array, ahead: int, labels: Array
) -> None:
    """Writes the `labels` of `order` in turn, each given those before it; -1 is unlabelled.

    Reads the shifts that a sweep the other way has left.
    """
    shifts = state.shifts
    for i in order:
        unary = state.unary[graph.offset[i] : graph.offset[i + 1]]
        belief, incoming = state.rows[0, : len(unary)], state.rows[1, : len(unary)]
        for a in range(len(unary)):
            belief[a] = min(unary[a], _HUGE)
        for k in range(seats.start[i], seats.start[i + 1]):
            s = seats.seat[k]
            if state.flags[k] == ahead:
                costs = shifts.costs[shifts.at[s] : shifts.at[s + 1]]
                for a in range(len(unary)):
                    belief[a] += -costs[a] if costs[a] < math.inf else _HUGE
            else:
                _conditional(graph, shifts, seats.factor[k], s, labels, incoming)
                for a in range(len(unary)):
                    belief[a] += min(incoming[a], _HUGE)
        best = 0
        for a in range(len(unary)):
            if unary[a] < math.inf and (belief[a] < belief[best] or unary[best] == math.inf):
                best = a
        labels[i] = best


@helper
def _conditional(graph: FactorGraph, shifts: Shifts, f: int, s: int, labels: Array, out: Array) -> None:
    """Set `out` to the message to seat s, given the `labels` chosen so far."""
    other = other_seat(graph, f, s)
    if graph.first[f + 1] - graph.first[f] == 2:
        entry = graph.origin[f] + graph.stride[other] * labels[graph.variable[other]]
        for a in range(len(out)):
            out[a] = graph.weight[f] * graph.values[entry + graph.stride[s] * a]
    else:
        enumerate_message(graph, shifts, f, s, labels, out)


@kernel
def beliefs(graph: FactorGraph, state: SweepState, out: Array) -> float:
    """Set `out` to the unaries less their seats' shifts. Returns the size of the numbers involved."""
    shifts, magnitude = state.shifts, 0.0
    for index in range(len(out)):
        out[index] = state.unary[index]
    for s in range(len(graph.variable)):
        costs = shifts.costs[shifts.at[s] : shifts.at[s + 1]]
        belief = out[graph.offset[graph.variable[s]] :]
        minus_largest = 0.0  # negated, since `smaller` vectorises and `max` does not
        for a in range(len(costs)):
            cost = costs[a] if costs[a] < math.inf else 0.0
            belief[a] -= cost
            minus_largest = smaller(minus_largest, -abs(cost))
        magnitude -= minus_largest
    return magnitude


@kernel
def floors(graph: FactorGraph, state: SweepState, factors: Array, out: Array, support: Array) -> None:
    """Set `out` to each factor's least cost. Unless `support` is empty, add to it, for each label of the
    factor's variables, how much more than that the factor must cost.
    """
    shifts = state.shifts
    for position, f in enumerate(factors):
        for s in range(graph.first[f], graph.first[f + 1] if len(support) else graph.first[f] + 1):
            i = graph.variable[s]
            marginal, costs = state.rows[0, : count_of(graph, i)], shifts.costs[shifts.at[s] :]
            message(graph, shifts, f, s, marginal)
            for a in range(len(marginal)):
                marginal[a] += costs[a]
            out[position] = lowest = least(marginal)
            if len(support) and lowest < math.inf:
                for a in range(len(marginal)):
                    support[graph.offset[i] + a] += marginal[a] - lowest


@kernel
def peel(graph: FactorGraph, seats: Seats, open_seats: Array, degree: Array, order: Array) -> int:
    """Writes into `order`, leaves first, the variables that have at most one factor with unlisted others.

    Returns their number, which is that of all variables if the graph is a forest. Uses up `open_seats`, at
    first each factor's size, and `degree`, at first zero.
    """
    size = 0
    for i in range(len(degree)):
        for k in range(seats.start[i], seats.start[i + 1]):
            degree[i] += open_seats[seats.factor[k]] > 1
        if degree[i] <= 1:
            order[size], degree[i] = i, _LISTED
            size += 1
    position = 0
    while position < size:
        i = order[position]
        position += 1
        for f in seats.factor[seats.start[i] : seats.start[i + 1]]:
            open_seats[f] -= 1
            if open_seats[f] != 1:
                continue
            for j in graph.variable[graph.first[f] : graph.first[f + 1]]:
                degree[j] -= 1
                if degree[j] == 1:
                    order[size], degree[j] = j, _LISTED
                    size += 1
    return size
