"""A factor's message to one of its variables: its least cost for each label of that variable.

Messages are kept as a reparametrisation. Each seat has a shift: a cost for each label, which is added to the
factor's table and taken from the variable's unary. A shift of inf marks a dead label, which no labelling of
finite energy has.
"""

import math
from typing import NamedTuple

from cliquecut._jit import Array, helper, least, smaller, subroutine, u32
from cliquecut.factors._graph import DENSE, LINEAR, POTTS, FactorGraph, count_of, other_seat

# Up to this reach a vectorised window beats the sequential distance transforms.
_LINEAR_WINDOW, REACH = 3, 24


class Shifts(NamedTuple):
    costs: Array
    at: Array  # the shift of seat s is costs[at[s] : at[s + 1]]
    counter: Array  # scratch: the labelling of a factor that is being enumerated
    hull: Array  # scratch: (3, most labels + 2 * REACH), at first inf


@helper
def message(graph: FactorGraph, shifts: Shifts, f: int, target: int, out: Array) -> None:
    """Set `out` to the message to the seat `target`, leaving out that seat's shift."""
    kind, other = graph.kind[f], other_seat(graph, f, target)
    if kind == DENSE or shifts.at[other + 1] - shifts.at[other] != len(out):
        enumerate_message(graph, shifts, f, target, shifts.counter[:0], out)
        return
    source, weight, cap = shifts.costs[shifts.at[other] : shifts.at[other + 1]], graph.weight[f], graph.cap[f]
    ceiling = least(source) + weight * cap
    for a in range(len(out)):
        out[a] = min(source[a], ceiling)
    if kind == LINEAR and cap > _LINEAR_WINDOW:
        _cones(weight, out)
    elif kind != POTTS and kind != LINEAR and cap > REACH**2:
        _parabolas(source, weight, shifts.hull, out)
    elif kind != POTTS:
        _window(source, weight, cap, kind == LINEAR, shifts.hull[0], out)


@helper
def _window(source: Array, weight: float, cap: float, linear: bool, padded: Array, out: Array) -> None:
    """Try every step that costs less than the cap. `padded` holds inf up to REACH and gets the rest."""
    count, step = len(out), 1
    for a in range(count):
        padded[REACH + a] = source[a]
    while step < count and (step if linear else step * step) < cap:
        padded[REACH + count + step - 1] = math.inf
        rise = weight * (step if linear else step * step)
        below, above = padded[u32(REACH - step) :], padded[u32(REACH + step) :]
        for a in range(count):
            out[a] = smaller(out[a], smaller(below[a], above[a]) + rise)
        step += 1


@helper
def _cones(slope: float, out: Array) -> None:
    """Lower `out` to the lower envelope of a cone at each label: its distance transform."""
    for a in range(1, len(out)):
        out[a] = min(out[a], out[a - 1] + slope)
    for a in range(len(out) - 2, -1, -1):
        out[a] = min(out[a], out[a + 1] + slope)


@subroutine
def _parabolas(source: Array, weight: float, hull: Array, out: Array) -> None:
    """Lower `out` to the lower envelope of a parabola at each label (Felzenszwalb and Huttenlocher)."""
    apex, border, top = hull[1], hull[2], -1
    for b in range(len(source)):
        if source[b] < math.inf:
            crossing = -math.inf
            while top >= 0:
                last = apex[top]
                crossing = ((source[b] - source[int(last)]) / weight / (b - last) + b + last) / 2
                if crossing > border[top]:
                    break
                top, crossing = top - 1, -math.inf
            top += 1
            apex[top], border[top] = b, crossing
    for a in range(len(out) - 1, -1, -1):
        while top > 0 and border[top] > a:
            top -= 1
        if top >= 0:
            out[a] = min(out[a], source[int(apex[top])] + weight * (a - apex[top]) ** 2)


@subroutine
def enumerate_message(
    graph: FactorGraph, shifts: Shifts, f: int, target: int, fixed: Array, out: Array
) -> None:
    """Set `out` to the message of any table. A variable i with `fixed[i] >= 0` keeps that label."""
    first, last, weight, counter = graph.first[f], graph.first[f + 1] - 1, graph.weight[f], shifts.counter
    for a in range(len(out)):
        out[a] = math.inf
    for s in range(first, last):
        counter[s - first] = max(0, fixed[graph.variable[s]]) if len(fixed) else 0
    tail = shifts.costs[shifts.at[last] : shifts.at[last + 1]]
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
