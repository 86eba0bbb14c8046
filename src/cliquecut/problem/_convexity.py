"""How far costs are from convex ones. Each measure bounds the distance, and is inf if the shape is wrong."""

import math

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check, paced
from cliquecut.model._rows import DenseRows, dense_rows, read_row

_NOISE = 5e-7  # of a cost: what float32 may have done to a second difference


def table_dents(tables: Array) -> Array:
    """For each (labels, labels) table, its distance from a convex function of a - b."""
    n_labels = tables.shape[1]
    profiles = np.ascontiguousarray(np.hstack([tables[:, 0, :0:-1], tables[:, :, 0]]))
    shifted = profiles[:, n_labels - 1 + np.subtract.outer(np.arange(n_labels), np.arange(n_labels))]
    with np.errstate(invalid="ignore"):
        apart = np.where(tables == shifted, 0.0, np.abs(tables - shifted))
    if (
        apart > _NOISE * np.abs(tables).max(axis=(1, 2), where=tables < math.inf, initial=0)[:, None, None]
    ).any():
        return np.full(len(tables), math.inf)
    return np.asarray(
        apart.max(axis=(1, 2)) + _dents(dense_rows(profiles), 0, len(profiles), profiles.shape[1])
    )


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
            is_wrong |= not bend >= -_NOISE * (abs(below[a]) + abs(above[a]))
            is_dented |= bend < 0
        for a in range(len(above) if is_dented else 0):
            total -= min(0.0, below[a] + above[a] - 2 * middle[a])
        out[i] = math.inf if is_wrong else total * len(row)
