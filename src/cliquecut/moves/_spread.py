"""One integer scale for all the costs of a small model, if their sizes lie close enough together."""

import math

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut.moves.network._quanta import Quanta, exact_quanta

# The largest cost becomes at most 2 ** this many quanta, so no difference of two costs is clamped.
_LARGEST_BITS = 40
# The largest ratio of a cost to a difference of costs. One cut of two labels is to find the optimum, so
# each difference gets 2²³ quanta or more. Moves among more labels get 2¹⁵, as the engine's kept flows do.
_WIDEST_BINARY_SPREAD = 2.0**16
_WIDEST_SPREAD = 2.0**24
# If the largest cost is outside this range, the scale itself could overflow a float64.
_TINY = 1e-200
_VAST = 1e200


def quanta_for_arrays(unary: Array, scopes: Array, weights: Array, table: Array) -> Quanta | None:
    """Choose steps in which every cost is exact, or every difference of costs is finely resolved.

    The arguments are those of `move_arrays`, as float64 and uint32.

    Returns:
        None if no one step serves, or if the model is unusual in a way that `_measure` lists.
    """
    smallest, largest, is_whole = _measure(unary, scopes, weights, table)
    is_exact = is_whole and largest < 2.0**_LARGEST_BITS
    widest = _WIDEST_BINARY_SPREAD if len(table) == 2 else _WIDEST_SPREAD
    is_narrow = _TINY < largest < _VAST and largest <= widest * smallest
    if not (is_exact or is_narrow):
        return None
    per_cost = math.ldexp(1.0, _LARGEST_BITS - math.frexp(largest)[1])
    return exact_quanta()._replace(per_cost=per_cost, are_exact=False)


@kernel
def _measure(unary: Array, scopes: Array, weights: Array, table: Array) -> tuple[float, float, bool]:
    """Measure the range of a model's costs. No argument is changed.

    Args:
        unary: (n_variables, n_labels).
        scopes: (2, n_pairs).
        weights: (n_pairs,).
        table: (n_labels, n_labels).

    Returns:
        The smallest difference of costs that must be resolved, the largest size of a cost, and whether
        all costs are integers. The largest is inf if there is a NaN, an infinity that does not just
        forbid a label, or a pair of one variable with itself.
    """
    unusual = (0.0, math.inf, False)
    is_whole = True

    least_entry = math.inf
    for entry in table.flat:
        least_entry = min(least_entry, entry)
    smallest_step = math.inf
    largest_entry = 0.0
    for entry in table.flat:
        if not math.isfinite(entry):
            return unusual
        is_whole &= entry == np.floor(entry)
        largest_entry = max(largest_entry, abs(entry))
        if entry > least_entry:
            smallest_step = min(smallest_step, entry - least_entry)

    weakest_pair = math.inf
    largest = 0.0
    for pair, weight in enumerate(weights):
        if not math.isfinite(weight) or scopes[0, pair] == scopes[1, pair]:
            return unusual
        if weight:
            is_whole &= weight == np.floor(weight)
            weakest_pair = min(weakest_pair, abs(weight) * smallest_step)
            largest = max(largest, abs(weight) * largest_entry)

    smallest = math.inf
    n_cheapest = 0
    for u in range(len(unary)):
        least = math.inf
        for cost in unary[u]:
            if not cost > -math.inf:
                return unusual
            least = min(least, cost)
        for cost in unary[u]:
            if cost < math.inf:
                is_whole &= cost == np.floor(cost)
                largest = max(largest, abs(cost))
                n_cheapest += cost == least
                if cost > least:
                    smallest = min(smallest, cost - least)
    # However weak a pair is, it may decide for a variable that has two cheapest labels.
    if n_cheapest > len(unary):
        smallest = min(smallest, weakest_pair)
    return smallest, largest, is_whole
