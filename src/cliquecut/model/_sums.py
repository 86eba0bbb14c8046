"""Compensated sums of costs, which stay accurate even where huge costs cancel."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from cliquecut._jit import helper

# A running sum in three floats: the rounded sum, the sum of its rounding errors, and the error of that.
Running = tuple[float, float, float]


class Subtotal(NamedTuple):
    """A part of a labelling's energy."""

    finite: tuple[float, ...]  # floats whose exact sum is that of the finite costs
    forbidden: int  # the number of infinite costs

    def negated(self) -> "Subtotal":
        return Subtotal(tuple(-piece for piece in self.finite), -self.forbidden)


class Energy(NamedTuple):
    """An energy that stays comparable when it is infinite: fewer infinite costs first, then a lower sum."""

    forbidden: int = 0  # the number of infinite costs
    finite: float = 0.0  # the sum of the others
    rounding_error: float = 0.0  # the exact sum minus `finite`

    @property
    def value(self) -> float:
        return math.inf if self.forbidden else self.finite

    def plus(self, subtotals: Iterable[Subtotal]) -> "Energy":
        """Return this energy plus some subtotals, rounded only once."""
        pieces = [self.finite, self.rounding_error]
        forbidden = self.forbidden
        for subtotal in subtotals:
            pieces += subtotal.finite
            forbidden += subtotal.forbidden
        if not math.isfinite(sum(pieces)):
            raise ValueError(
                "the energy overflows float64, or a cost is inf under a negative weight; "
                "scale the costs down, and forbid with inf"
            )
        finite = math.fsum(pieces)
        return Energy(forbidden, finite, math.fsum([-finite, *pieces]))


def under_ceiling(total: float, ceiling: float) -> float:
    """Return a sum of costs, or inf if it reaches the ceiling."""
    return math.inf if total >= ceiling else total


@helper
def add_exactly(total: float, error: float, term: float) -> tuple[float, float]:
    """Return `total + term`, and `error` plus the rounding error of that sum (Knuth's two-sum)."""
    result = total + term
    absorbed = result - total
    return result, error + ((total - (result - absorbed)) + (term - absorbed))


@helper
def accumulate(running: Running, term: float) -> Running:
    """Add a term to a running sum."""
    total, new_error = add_exactly(running[0], 0.0, term)
    if new_error == 0:
        return total, running[1], running[2]
    error, second_error = add_exactly(running[1], running[2], new_error)
    return total, error, second_error
