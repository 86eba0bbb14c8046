"""The sizes of the costs that a labelling pays. Unlike the typical cost, they are measured, not guessed."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._unary import Unary
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.problem._terms import CliqueTerm

# The cliques that are priced at a time. It bounds the memory at 2 MB for each array.
_STEP = 2**18
# The bins of the histogram of costs, as exponents of two. They cover the range of float64.
_EXPONENTS = np.arange(-1100, 1100)
# The quantile of the paid costs that counts as usual. It is a round choice: high, since large costs matter
# most, but below 1, since a few may be broken constraints.
_USUAL_QUANTILE = 0.9


class Paid(NamedTuple):
    """The sizes of the finite costs that one labelling pays."""

    total: float  # the sum of their sizes
    usual: float  # a size that a tenth of the nonzero ones reach, within a factor of 2; 0 if there are none


def measure_paid(
    unary: Unary, terms: list[CliqueTerm], label_set_cost: LabelSetTerm | None, labels: Array, unit: float
) -> Paid:
    """Measure the costs of a flat labelling. `usual` is `unit` times a power of two."""
    chosen = unary.chosen(labels)
    total = float(np.abs(chosen).sum(where=chosen < math.inf))
    # What all labels of a variable cost alike says nothing about the differences that a cut must see.
    with np.errstate(invalid="ignore"):
        counts = _count_by_exponent(chosen - unary.chosen(unary.cheapest()), unit)
    for costs in _other_costs(unary, terms, label_set_cost, labels):
        sizes = np.abs(costs[costs != 0])
        total += float(sizes.sum(where=sizes < math.inf))
        counts += _count_by_exponent(sizes, unit)
    if not counts.any():
        return Paid(total, 0.0)
    exponent = _EXPONENTS[counts.cumsum().searchsorted(_USUAL_QUANTILE * counts.sum())]
    return Paid(total, math.ldexp(unit, int(exponent) - 1))


def _other_costs(
    unary: Unary, terms: list[CliqueTerm], label_set_cost: LabelSetTerm | None, labels: Array
) -> Iterator[Array]:
    """Yield the costs of the cliques and of the label set, some at a time."""
    for term in terms:
        if term.groups is not None:
            yield term.groups.costs(labels)
            continue
        for part in term.parts:
            for start in range(0, len(part.present), _STEP):
                ids = (start + np.flatnonzero(part.present[start : start + _STEP])).astype(np.uint32)
                yield part.costs(ids, labels[part.members(ids)])
    if label_set_cost is not None:
        yield np.array([part.value(unary.used(labels)) for part in label_set_cost.summands()])


def _count_by_exponent(sizes: Array, unit: float) -> Array:
    """Count the positive, finite `sizes` by the power of two that lies just above `size / unit`."""
    mantissas, exponents = np.frexp(sizes[(sizes > 0) & (sizes < math.inf)])
    unit_mantissa, unit_exponent = math.frexp(unit)
    exponents = exponents - unit_exponent + (mantissas >= unit_mantissa)
    return np.bincount(np.clip(exponents - _EXPONENTS[0], 0, len(_EXPONENTS) - 1), minlength=len(_EXPONENTS))


def weakest_gain(unary: Unary, terms: list[CliqueTerm]) -> float:
    """Return the size of the negative unary or table cost that is nearest to 0; inf if none is negative."""
    gains = [_weakest_negative(rows) for rows in unary.packed_blocks()]
    for term in terms:
        entries = np.ones(1) if term.lookup is None else term.lookup.entries
        for form in term.forms:
            weights = form.weights.astype(np.float64)
            # A cost is negative if its entry is, or its weight, but not both.
            gains.append(_weakest_negative(entries) * _weakest_negative(-weights))
            gains.append(_weakest_negative(-entries) * _weakest_negative(weights))
    return min(gains, default=math.inf)


def _weakest_negative(values: Array) -> float:
    """Return the size of the negative value that is nearest to 0; inf if there is none."""
    return -float(values.max(initial=-math.inf, where=values < 0))
