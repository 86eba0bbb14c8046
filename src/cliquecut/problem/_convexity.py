"""How far costs are from convex ones. Each measure bounds the distance, and is inf if the shape is wrong."""

import math

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut._pace import Check, paced
from cliquecut.model._rows import DenseRows, dense_rows, read_row

_FLOAT32_NOISE = 5e-7  # of the costs' size: what float32 may have done to a difference of differences
_FLOAT64_NOISE = 1e-15
_MOST_NOISE = 1e-3  # of the differences between the costs, so that a large constant hides no shape


@helper
def noise(size: float, difference: float) -> float:
    """Return the error that may be put down to rounding, among costs of this size that differ this much."""
    return min(_FLOAT32_NOISE * size, _MOST_NOISE * difference) + _FLOAT64_NOISE * size


def table_dents(tables: Array) -> Array:
    """For each (labels, labels) table, its distance from a convex function of a - b."""
    profiles = np.ascontiguousarray(np.hstack([tables[:, 0, :0:-1], tables[:, :, 0]]))
    apart = np.empty(len(tables))
    _measure_from_profiles(np.ascontiguousarray(tables), profiles, apart)
    return np.asarray(apart + _dents(dense_rows(profiles), 0, len(profiles), profiles.shape[1]))


@kernel
def _measure_from_profiles(tables: Array, profiles: Array, out: Array) -> None:
    """Set `out` to each table's distance from its profile, or to inf if rounding cannot explain it.

    Args:
        tables: (n, labels, labels).
        profiles: (n, 2 · labels - 1), the cost of each a - b, from the lowest.
    """
    n_labels = tables.shape[1]
    for t in range(len(tables)):
        lowest = math.inf
        largest = 0.0
        for cost in profiles[t]:
            lowest = min(lowest, cost)
            largest = max(largest, abs(cost) if cost < math.inf else 0.0)
        out[t] = 0.0
        for a in range(n_labels):
            for b in range(n_labels):
                expected = profiles[t, n_labels - 1 + a - b]
                if tables[t, a, b] != expected:
                    apart = abs(tables[t, a, b] - expected)
                    out[t] = max(out[t], apart if apart <= noise(largest, expected - lowest) else math.inf)


def unary_dent(rows: DenseRows, inside: Array | None, check: Check) -> float:
    """The sum, over the variables, of the distance of their costs from convex ones."""
    total, (n, n_labels, _) = 0.0, rows.entries.shape
    for step in paced(n, check):
        dents = _dents(rows, step.start, step.stop, n_labels)
        total += dents.sum() if inside is None else dents[inside[step]].sum()
        if total == math.inf:
            break
    return total


def _dents(rows: DenseRows, start: int, stop: int, width: int) -> Array:
    out = np.empty(stop - start)
    _measure(rows, start, np.empty(width), out)
    return out


@kernel
def _measure(rows: DenseRows, start: int, row: Array, out: Array) -> None:
    """Set `out` to the distances of the rows from `start` on. `row` is scratch space."""
    for i in range(len(out)):
        read_row(rows, start + i, row)
        first, end = 0, len(row)
        while first < end and row[first] == math.inf:
            first += 1
        while first < end and row[end - 1] == math.inf:
            end -= 1
        below, middle, above = row[first:end], row[first + 1 : end], row[first + 2 : end]
        is_wrong, is_dented, total = first == end, False, 0.0
        for a in range(len(above)):
            bend = below[a] + above[a] - 2 * middle[a]
            is_wrong |= not bend >= -noise(abs(below[a]) + abs(above[a]), abs(above[a] - below[a]))
            is_dented |= bend < 0
        for a in range(len(above) if is_dented else 0):
            total -= min(0.0, below[a] + above[a] - 2 * middle[a])
        out[i] = math.inf if is_wrong else total * len(row)
