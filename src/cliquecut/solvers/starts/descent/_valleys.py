"""Whether each variable's unary costs slope down to one valley, as descent needs, and where that lies."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check, paced
from cliquecut.model._rows import DenseRows, read_row
from cliquecut.problem._problem import Problem


class Valleys(NamedTuple):
    """Each array is (n_variables,). Outside the mask, only label 0 is allowed."""

    lowest: Array  # int32: the first allowed label
    highest: Array  # int32: the last; all between the two are allowed
    bottoms: Array  # int32: the cheapest label
    has_data: Array  # bool: some label costs more than another, or is forbidden


def find_valleys(problem: Problem, check: Check) -> Valleys | None:
    """Return the valleys, or None if some variable's costs have several, or a plateau with no way down."""
    rows = problem.unary.rows
    if not isinstance(rows, DenseRows):
        return None
    n = problem.n_variables
    valleys = Valleys(np.zeros(n, np.int32), np.zeros(n, np.int32), np.zeros(n, np.int32), np.ones(n, bool))
    inside = np.ones(n, bool) if problem.unary.inside is None else problem.unary.inside.copy()
    row = np.empty(problem.n_labels)
    for step in paced(n, check):
        if not _describe_rows(rows, inside, step.start, step.stop, row, valleys):
            return None
    return valleys


@kernel
def _describe_rows(rows: DenseRows, inside: Array, start: int, stop: int, row: Array, out: Valleys) -> bool:
    """Write the valleys of the variables from `start` to `stop`. Return False at the first that has none.

    Args:
        inside: (n_variables,) the mask.
        row: (n_labels,), scratch space.
    """
    for u in range(start, stop):
        if not inside[u]:
            continue
        read_row(rows, u, row)
        low = 0
        high = len(row) - 1
        while low < high and row[low] == math.inf:
            low += 1
        while low < high and row[high] == math.inf:
            high -= 1
        # In a single valley the last fall comes before the first rise. This form of the test vectorises.
        before = row[low:high]
        after = row[low + 1 : high + 1]
        last_fall = -1
        first_rise = len(row)
        for a in range(len(after)):
            last_fall = max(last_fall, a if after[a] < before[a] else -1)
            first_rise = min(first_rise, a if after[a] > before[a] else len(row))
        if last_fall > first_rise:
            return False
        bottom = low + last_fall + 1
        for end in (low, high):
            is_far = 4 * abs(end - bottom) > len(row)  # nearer, equal costs may just be rounded ones
            if is_far and row[end] == row[(end + bottom) // 2] > row[bottom]:
                return False
        out.lowest[u] = low
        out.highest[u] = high
        out.bottoms[u] = bottom
        out.has_data[u] = max(row[0], row[len(row) - 1]) > row[bottom]
    return True
