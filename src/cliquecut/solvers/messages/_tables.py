"""A factor's message to one of its variables, by enumerating its table."""

import math
from typing import NamedTuple

from cliquecut._jit import Array, helper, smaller
from cliquecut.factors._graph import FactorGraph, count_of


class Shifts(NamedTuple):
    """A flat view of the seats' rows."""

    costs: Array
    at: Array  # (seats,): where each row starts


@helper
def enumerate_message(
    graph: FactorGraph, shifts: Shifts, f: int, target: int, fixed: Array, counter: Array, out: Array
) -> None:
    """Set `out` to the message of any table. A variable i with `fixed[i] >= 0` keeps that label."""
    first = graph.first[f]
    last = graph.first[f + 1] - 1
    weight = graph.weight[f]
    for a in range(len(out)):
        out[a] = math.inf
    for s in range(first, last):
        counter[s - first] = max(0, fixed[graph.variable[s]]) if len(fixed) else 0
    tail = shifts.costs[shifts.at[last] : shifts.at[last] + count_of(graph, graph.variable[last])]
    pinned = fixed[graph.variable[last]] if len(fixed) else -1
    while True:
        entry, base = graph.origin[f], 0.0
        for s in range(first, last):
            entry += graph.stride[s] * counter[s - first]
            base += 0.0 if s == target else shifts.costs[shifts.at[s] + counter[s - first]]
        row = graph.values[entry : entry + len(tail)]
        if base == math.inf:
            pass
        elif target == last:
            for a in range(len(out)):
                out[a] = min(out[a], weight * row[a] + base)
        else:
            best = weight * row[pinned] + tail[pinned] if pinned >= 0 else _least_sum(weight, row, tail)
            out[counter[target - first]] = min(out[counter[target - first]], base + best)
        s = last - 1
        while s >= first:
            if not len(fixed) or fixed[graph.variable[s]] < 0:
                counter[s - first] += 1
                if counter[s - first] < count_of(graph, graph.variable[s]):
                    break
                counter[s - first] = 0
            s -= 1
        if s < first:
            return


@helper
def _least_sum(weight: float, row: Array, tail: Array) -> float:
    """The least of `weight * row + tail`."""
    best = math.inf
    for b in range(len(row)):
        best = smaller(best, weight * row[b] + tail[b])
    return best
