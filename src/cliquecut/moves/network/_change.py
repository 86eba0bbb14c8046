"""What a move does to the true energy, in float64 from the model's own costs."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel, u32
from cliquecut.model._cliques import Batch, Cliques, load, price_labelling
from cliquecut.model._rows import Rows, cost_of
from cliquecut.model._sums import Subtotal, add_exactly
from cliquecut.moves.network._variables import FIXED, Variables, current_cost, span

# The change of the finite costs, what rounding dropped from it, the sum of its terms' sizes, the change in
# the number of infinite costs, and the largest rise of any one cost.
Sums = tuple[float, float, float, float, float]
NO_SUMS = (0.0, 0.0, 0.0, 0.0, 0.0)


class Change(NamedTuple):
    chunks: Array  # a list of those with a variable that changes
    touched: Array  # flags of those that share a clique with such a variable
    sums: list[Sums]

    def subtotals(self) -> list[Subtotal]:
        return [Subtotal(each[:2], int(each[3])) for each in self.sums]

    @property
    def magnitude(self) -> float:
        return sum(each[2] for each in self.sums)

    @property
    def largest_rise(self) -> float:
        return max(each[4] for each in self.sums)

    @property
    def is_gain(self) -> bool:
        forbidden = sum(each[3] for each in self.sums)
        total = sum(each[0] + each[1] for each in self.sums)
        return _is_gain(total, self.magnitude, forbidden)


def _is_gain(total: float, magnitude: float, forbidden: float) -> bool:
    """Fewer infinite costs, or as many and a fall beyond rounding."""
    return forbidden < 0 or (forbidden == 0 and total < -1e-13 * magnitude)


is_gain = helper(_is_gain)  # the same rule, for kernels


@helper
def count_change(before: float, after: float, sums: Sums) -> Sums:
    if before == after:
        return sums
    total, lost, magnitude, forbidden, rise = sums
    rise = max(rise, after - before)
    forbidden += f64(after == math.inf) - f64(before == math.inf)
    before, after = 0.0 if before == math.inf else before, 0.0 if after == math.inf else after
    step, dropped = add_exactly(after, 0.0, -before)
    total, lost = add_exactly(total, lost + dropped, step)
    return total, lost, magnitude + abs(step), forbidden, rise


@kernel
def unary_change(variables: Variables, chunks: Array, unary: Rows, current_unary: Array) -> Sums:
    """The sums for the chunks' variables that have a role, if they take their other labels."""
    sums = NO_SUMS
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            if variables.role[u] != FIXED:
                sums = count_change(
                    current_cost(variables, unary, current_unary, u),
                    cost_of(unary, u, variables.other[u]),
                    sums,
                )
    return sums


@kernel
def clique_change(cliques: Cliques, ids: Array, variables: Variables, batch: Batch, touched: Array) -> Sums:
    """The sums for the cliques `ids`. Also flags, in `touched`, the chunk of every member."""
    sums = NO_SUMS
    for start in range(0, len(ids), len(batch.weights)):
        some = ids[start : start + len(batch.weights)]
        before, after = batch.costs[0, : len(some)], batch.costs[1, : len(some)]
        load(cliques, some, batch)
        price_labelling(cliques, batch, variables.label, before)
        price_labelling(cliques, batch, variables.other, after)
        for b in range(len(some)):
            sums = count_change(before[b] * batch.weights[b], after[b] * batch.weights[b], sums)
        for j in range(len(batch.members)):
            for u in batch.members[j, : len(some)]:
                touched[u32(u >> variables.shift)] = True
    return sums


@kernel
def listed_change(before: Array, after: Array) -> Sums:
    """The sums for float64 costs that go from `before` to `after`."""
    sums = NO_SUMS
    for i in range(len(before)):
        sums = count_change(before[i], after[i], sums)
    return sums


def subtotal_change(before: list[Subtotal], after: list[Subtotal]) -> Sums:
    """The sums for costs that come as one number each, beside a count of infinite ones."""
    sums = listed_change(*(np.array([part.finite[0] for part in side]) for side in (before, after)))
    forbidden = sum(part.forbidden for part in after) - sum(part.forbidden for part in before)
    return *sums[:3], forbidden, math.inf if forbidden > 0 else sums[4]
