"""How a row of costs, one for each label, is stored: in vectors of a number type that suits the model."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper
from cliquecut._jit.vectors import least_lane, lesser, load, new_blocks, numbers_of

_VECTOR_BYTES = 32  # of a part of a row: AVX2's. LLVM splits or joins vectors to suit any processor
_FEWEST_LANES = 8  # this and the next are of a whole row, whose width is a power of two
_MOST_LANES = 64
_INT16_RANGE = 32_000  # units that a belief may reach
# Units that the smallest step of a typical pair must get. The bound then loses little to rounding.
_LEAST_INT16_STEP = 200
_FLOAT32_RANGE = 2.0**12  # typical steps that a variable's pairs may charge, which leaves float32 12 bits
_LARGEST_FLOAT32 = 1e30  # finite costs are clipped to this, so that no sum of them becomes inf


class Precision(NamedTuple):
    """The numbers that messages are passed in. A bound is always summed in float64, from the true costs."""

    dtype: type[np.number]
    lanes: int
    per_cost: float = 1.0  # units for a cost of 1
    ceiling: float = math.inf  # units at which a finite unary cost, less the least of its row, is clipped
    forbidden: float = math.inf  # units that stand for inf
    is_whole_row: bool = False  # one vector holds all labels

    def n_blocks(self, n_labels: Array | int) -> Array:
        """Return the number of vectors in a row of each length."""
        return np.asarray(-(-n_labels // self.lanes))

    def widened(self) -> "Precision":
        """Return the precision of true costs in vectors with as many lanes."""
        return Precision(np.float64, self.lanes, is_whole_row=self.is_whole_row)

    def zeros(self, n_blocks: int) -> Array:
        """Allocate (n_blocks,) vectors."""
        return new_blocks(int(n_blocks), self.dtype, self.lanes, is_whole_row=self.is_whole_row)

    def packed(self, costs: Array) -> Array:
        """Return float64 costs, which are not negative, in units and vectors. The last is padded with 0."""
        blocks = self.zeros(int(self.n_blocks(len(costs))))
        units = costs * self.per_cost
        numbers_of(blocks)[: len(costs)] = np.rint(units) if self.dtype is np.int16 else units
        return blocks


FLOAT64 = Precision(np.float64, 4)


class PairSizes(NamedTuple):
    """What the choice of a precision needs to know about a model's pairs."""

    load: float  # the most that the finite costs of one variable's pairs can add up to
    step: float  # the smallest difference of cost in a pair of median weight
    forbids: bool  # some pair can cost inf
    are_near: bool  # all are distances that reach their cap within a few labels


def _with_lanes(precision: Precision, sizes: PairSizes, n_labels: int) -> Precision:
    """Make a whole row one vector, if its messages can then be computed in registers."""
    if n_labels > _MOST_LANES or not sizes.are_near:
        return precision
    return precision._replace(lanes=max(_FEWEST_LANES, 1 << (n_labels - 1).bit_length()), is_whole_row=True)


def float32_for(sizes: PairSizes, n_labels: int) -> Precision | None:
    """Return a precision of 32 bits, or None if the costs range too widely for it."""
    if not 0 < sizes.load <= _FLOAT32_RANGE * sizes.step:
        return None
    per_cost = math.ldexp(1.0, -math.frexp(sizes.step)[1])
    return _with_lanes(Precision(np.float32, _VECTOR_BYTES // 4, per_cost, _LARGEST_FLOAT32), sizes, n_labels)


def int16_for(sizes: PairSizes, n_labels: int) -> Precision | None:
    """Return a precision of 16 bits, or None if the costs range too widely for it.

    A label that costs more than all its variable's pairs can charge is never the best, so it is clipped.
    """
    if sizes.forbids or not 0 < 2 * sizes.load * _LEAST_INT16_STEP <= _INT16_RANGE * sizes.step:
        return None
    units_a_step = _INT16_RANGE * sizes.step // (2 * sizes.load)
    if sizes.step.is_integer() and units_a_step >= sizes.step:
        # Whole costs then need no rounding, which would lower the bound.
        units_a_step -= units_a_step % sizes.step
    ceiling = _INT16_RANGE / 2 + units_a_step / 16
    return _with_lanes(
        Precision(np.int16, _VECTOR_BYTES // 2, units_a_step / sizes.step, ceiling, ceiling), sizes, n_labels
    )


@helper
def least_of(blocks: Array, first: int, n_blocks: int) -> float:
    """Return the least number of a row, in the row's own type."""
    lowest = load(blocks, first)
    for block in range(first + 1, first + n_blocks):
        lowest = lesser(lowest, load(blocks, block))
    return least_lane(lowest)  # type: ignore[no-any-return]


@helper
def is_inf(number: float) -> bool:
    return f64(number) == math.inf
