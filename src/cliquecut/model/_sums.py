"""Sums of costs that lose nothing, even where huge ones cancel."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from cliquecut._jit import helper

Running = tuple[float, float, float]  # a sum, what rounding dropped from it, and what it dropped from that


class Subtotal(NamedTuple):
    """Some costs of a labelling: floats that add up to the finite ones, and the number of infinite ones."""

    finite: tuple[float, ...]
    forbidden: int

    def negated(self) -> "Subtotal":
        return Subtotal(tuple(-piece for piece in self.finite), -self.forbidden)


class Energy(NamedTuple):
    """Energies compare as moves lower them: by the number of infinite costs, then by the others' sum."""

    forbidden: int = 0
    finite: float = 0.0
    lost: float = 0.0  # what rounding dropped from `finite`

    @property
    def value(self) -> float:
        return math.inf if self.forbidden else self.finite

    def plus(self, subtotals: Iterable[Subtotal]) -> "Energy":
        pieces, forbidden = [self.finite, self.lost], self.forbidden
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


@helper
def add_exactly(total: float, lost: float, term: float) -> tuple[float, float]:
    """Knuth's two-sum: `lost` collects what rounding drops from `total`."""
    result = total + term
    absorbed = result - total
    return result, lost + ((total - (result - absorbed)) + (term - absorbed))


@helper
def accumulate(running: Running, term: float) -> Running:
    total, dropped = add_exactly(running[0], 0.0, term)
    if dropped == 0:
        return total, running[1], running[2]
    lost, remainder = add_exactly(running[1], running[2], dropped)
    return total, lost, remainder
