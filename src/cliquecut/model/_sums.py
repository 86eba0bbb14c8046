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


def total_of(subtotals: Iterable[Subtotal]) -> tuple[float, int]:
    """The sum of the finite costs, rounded once, and the number of infinite ones."""
    subtotals = list(subtotals)
    pieces = [piece for subtotal in subtotals for piece in subtotal.finite]
    if not math.isfinite(sum(pieces)):
        raise ValueError(
            "the energy overflows float64, or a cost is inf under a negative weight; "
            "scale the costs down, and forbid with inf"
        )
    return math.fsum(pieces), sum(subtotal.forbidden for subtotal in subtotals)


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
