"""What a move does to the true energy, in float64 from the model's own costs."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel, u32
from cliquecut.model._cliques import Batch, Cliques, load, price_labelling
from cliquecut.model._rows import Rows, cost_of
from cliquecut.model._sums import Subtotal, add_exactly
from cliquecut.moves.network._variables import FIXED, Variables, current_cost, span

# A running total of changes of cost. Its entries are:
#   0. the change of the finite costs;
#   1. what rounding dropped from that;
#   2. the sum of its terms' absolute values;
#   3. the change in the number of infinite costs;
#   4. the largest rise of any one cost.
Sums = tuple[float, float, float, float, float]
NO_SUMS = (0.0, 0.0, 0.0, 0.0, 0.0)

# A fall counts as a gain only past this share of its terms' absolute values. That is some hundreds of times
# float64's precision, so rounding in the costs cannot make moves cycle.
_GAIN_TOLERANCE = 1e-13


class Change(NamedTuple):
    """The effect of a move that has been cut but not yet accepted."""

    chunks: Array  # (count,) those with a variable that changes
    touched: Array  # (n_chunks,) bool: those that share a clique with such a variable
    sums: list[Sums]  # one for each piece of the model that was priced

    def subtotals(self) -> list[Subtotal]:
        """Return the change of each piece, in the form that energies are summed in."""
        return [Subtotal(each[:2], int(each[3])) for each in self.sums]

    @property
    def magnitude(self) -> float:
        """The sum of the absolute values of all finite changes, which scales the rounding error."""
        return sum(each[2] for each in self.sums)

    @property
    def largest_rise(self) -> float:
        """The most that any one cost rises by."""
        return max(each[4] for each in self.sums)

    @property
    def is_gain(self) -> bool:
        """True if the move lowers the energy."""
        forbidden = sum(each[3] for each in self.sums)
        total = sum(each[0] + each[1] for each in self.sums)
        return _is_gain(total, self.magnitude, forbidden)


def _is_gain(total: float, magnitude: float, forbidden: float) -> bool:
    """Return True for fewer infinite costs, or for as many and a fall beyond rounding."""
    return forbidden < 0 or (forbidden == 0 and total < -_GAIN_TOLERANCE * magnitude)


is_gain = helper(_is_gain)  # the same rule, for kernels


@helper
def count_change(before: float, after: float, sums: Sums) -> Sums:
    """Return the sums with one more cost, which goes from `before` to `after`."""
    if before == after:
        return sums
    total, lost, magnitude, forbidden, rise = sums
    rise = max(rise, after - before)
    forbidden += f64(after == math.inf) - f64(before == math.inf)
    before = 0.0 if before == math.inf else before
    after = 0.0 if after == math.inf else after
    step, dropped = add_exactly(after, 0.0, -before)
    total, lost = add_exactly(total, lost + dropped, step)
    return total, lost, magnitude + abs(step), forbidden, rise


@kernel
def unary_change(variables: Variables, chunks: Array, unary: Rows, current_unary: Array) -> Sums:
    """Sum the changes of unary cost if the free variables of `chunks`, (count,), take their other labels.

    `current_unary` is as for `current_cost`.
    """
    sums = NO_SUMS
    for chunk in chunks:
        first, end = span(variables, chunk)
        for u in range(first, end):
            if variables.role[u] != FIXED:
                before = current_cost(variables, unary, current_unary, u)
                after = cost_of(unary, u, variables.other[u])
                sums = count_change(before, after, sums)
    return sums


@kernel
def clique_change(cliques: Cliques, ids: Array, variables: Variables, batch: Batch, touched: Array) -> Sums:
    """Sum the changes of the cliques `ids`, (count,), if their free members take their other labels.

    The chunk of every member is flagged in `touched`, (n_chunks,). `batch` is scratch space.
    """
    sums = NO_SUMS
    for start in range(0, len(ids), len(batch.weights)):
        batch_ids = ids[start : start + len(batch.weights)]
        before = batch.costs[0, : len(batch_ids)]
        after = batch.costs[1, : len(batch_ids)]
        load(cliques, batch_ids, batch)
        price_labelling(cliques, batch, variables.label, before)
        price_labelling(cliques, batch, variables.other, after)
        for b in range(len(batch_ids)):
            sums = count_change(before[b] * batch.weights[b], after[b] * batch.weights[b], sums)
        for j in range(len(batch.members)):
            for u in batch.members[j, : len(batch_ids)]:
                touched[u32(u >> variables.shift)] = True
    return sums


@kernel
def listed_change(before: Array, after: Array) -> Sums:
    """Sum the changes of float64 costs that go from `before` to `after`, each (count,)."""
    sums = NO_SUMS
    for i in range(len(before)):
        sums = count_change(before[i], after[i], sums)
    return sums


def subtotal_change(before: list[Subtotal], after: list[Subtotal]) -> Sums:
    """Sum the changes of costs that each come as one finite number and a count of infinite terms."""
    finite_before = np.array([part.finite[0] for part in before])
    finite_after = np.array([part.finite[0] for part in after])
    total, lost, magnitude, _, rise = listed_change(finite_before, finite_after)
    forbidden = sum(part.forbidden for part in after) - sum(part.forbidden for part in before)
    return total, lost, magnitude, forbidden, math.inf if forbidden > 0 else rise
