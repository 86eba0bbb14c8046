"""Convexity errors: how far costs are from convex ones.

Costs that are convex on paper may be slightly off once they are stored as floats. The convexity error bounds
their distance from truly convex costs, so that a proof can allow for it. It is inf if rounding cannot
explain the difference.
"""

import math

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut._pace import Check, paced
from cliquecut.model._rows import DenseRows, dense_rows, read_row

# What rounding may have done to a second difference, as a share of the size of the costs. Each is about
# eight times the rounding error of its type.
_FLOAT32_NOISE = 5e-7
_FLOAT64_NOISE = 1e-15
# Float32's part is at most this share of the differences between the costs, so that a large constant hides
# no shape. It is a round choice.
_MOST_NOISE = 1e-3


@helper
def noise(size: float, difference: float) -> float:
    """Return the error that may be put down to rounding, among costs of this size that differ this much."""
    return min(_FLOAT32_NOISE * size, _MOST_NOISE * difference) + _FLOAT64_NOISE * size


def table_convexity_errors(tables: Array) -> Array:
    """Return the distance (n,) of each of (n, n_labels, n_labels) tables from a convex function of a - b."""
    # A table's profile is its cost for each a - b, read from its first row and its first column.
    profiles = np.ascontiguousarray(np.hstack([tables[:, 0, :0:-1], tables[:, :, 0]]))
    distances = np.empty(len(tables))
    _measure_from_profiles(np.ascontiguousarray(tables), profiles, distances)
    return np.asarray(distances + _row_errors(dense_rows(profiles), 0, len(profiles), profiles.shape[1]))


def unary_convexity_error(rows: DenseRows, inside: Array | None, check: Check) -> float:
    """Return the sum of the convexity errors of the variables that the (n_variables,) mask includes."""
    n_variables, n_labels, _ = rows.entries.shape
    total = 0.0
    for step in paced(n_variables, check):
        errors = _row_errors(rows, step.start, step.stop, n_labels)
        total += errors.sum() if inside is None else errors[inside[step]].sum()
        if total == math.inf:
            break
    return total


def _row_errors(rows: DenseRows, start: int, stop: int, width: int) -> Array:
    """Return the convexity errors of the rows from `start` to `stop`, each of `width` costs."""
    errors = np.empty(stop - start)
    _measure_rows(rows, start, np.empty(width), errors)
    return errors


@kernel
def _measure_from_profiles(tables: Array, profiles: Array, out: Array) -> None:
    """Measure each table's distance from its profile, which is inf if rounding cannot explain it.

    Args:
        tables: (n, n_labels, n_labels).
        profiles: (n, 2 · n_labels - 1), the cost of each a - b, from the lowest.
        out: (n,), written.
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
                    distance = abs(tables[t, a, b] - expected)
                    is_rounding = distance <= noise(largest, expected - lowest)
                    out[t] = max(out[t], distance if is_rounding else math.inf)


@kernel
def _measure_rows(rows: DenseRows, start: int, row: Array, out: Array) -> None:
    """Measure the convexity errors of the rows from `start` on. A row may have costs of inf at either end.

    Args:
        row: (width,), scratch space.
        out: (n,), written.
    """
    for i in range(len(out)):
        read_row(rows, start + i, row)
        first = 0
        end = len(row)
        while first < end and row[first] == math.inf:
            first += 1
        while first < end and row[end - 1] == math.inf:
            end -= 1
        below = row[first:end]
        middle = row[first + 1 : end]
        above = row[first + 2 : end]
        is_not_convex = first == end
        has_error = False
        for a in range(len(above)):
            curvature = below[a] + above[a] - 2 * middle[a]
            allowance = noise(abs(below[a]) + abs(above[a]), abs(above[a] - below[a]))
            is_not_convex |= not curvature >= -allowance  # also true for NaN
            has_error |= curvature < 0
        # The sum has a loop of its own, which most rows skip, so that the loop above vectorises.
        total = 0.0
        for a in range(len(above) if has_error else 0):
            total -= min(0.0, below[a] + above[a] - 2 * middle[a])
        # Mending a second difference changes each cost by at most that much for each label.
        out[i] = math.inf if is_not_convex else total * len(row)
