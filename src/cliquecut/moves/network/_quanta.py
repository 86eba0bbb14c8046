"""Costs as the integers that flows need.

What is rounded is each cost's difference from its value under the current labelling, in steps that are
fine beside the model's typical costs. Larger differences are clamped, losses at far more than gains,
so a move never trades one huge or infinite cost for another blindly. If a finite gain is clamped, the
engine first makes the same move in steps coarse enough for it.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, float_bits, helper, kernel
from cliquecut.problem._scale import Scale

_LOSS_LIMIT, _GAIN_SHARE = 2.0**50, 2.0**-8
# Adding this leaves a float's integer part in its low bits; unlike a cast, that vectorises everywhere.
_MAGIC = 1.5 * 2.0**52
_MAGIC_BITS = int(np.float64(_MAGIC).view(np.int64))

_ROUNDING = 2  # quanta by which rounding four entries can break submodularity

# Entries of Quanta.notes: the largest clamped gain, and the largest violation of submodularity.
PEAK_GAIN, VIOLATION = range(2)


class Quanta(NamedTuple):
    per_cost: float
    loss_limit: float
    notes: Array
    are_exact: bool = False  # every change is a small integer already

    @property
    def largest_gain(self) -> float:
        """The most that one cost can fall by without being clamped."""
        return _GAIN_SHARE * self.loss_limit / self.per_cost


def fine_quanta(scale: Scale, load: int, *, stores_flows: bool) -> Quanta:
    """`load` clamped losses must add up within int64. Stored flows must fit int32."""
    loss_limit = min(_LOSS_LIMIT, 2.0 ** (62 - load.bit_length()))
    finest = scale.typical * 2.0**18 / loss_limit
    if stores_flows:
        finest = max(finest, min(scale.strongest * 2.0**-24, scale.typical * 2.0**-14))
    return Quanta(1 / scale.quantum(finest), loss_limit, np.zeros(2))


def exact_quanta() -> Quanta:
    return Quanta(1.0, _LOSS_LIMIT, np.zeros(2), True)


def has_bounded(quanta: Quanta) -> bool:
    """Whether the last move raised a cost to make it submodular, by more than rounding explains."""
    return bool(quanta.notes[VIOLATION] > (0 if quanta.are_exact else _ROUNDING))


def cut_error_bound(quanta: Quanta, steps: int, cliques: list[tuple[int, int]]) -> float:
    """By how much a cut may have missed its best result, given its cliques' numbers and sizes.

    `steps` is the number of other costs that were rounded.
    """
    if has_bounded(quanta):
        return math.inf
    if quanta.are_exact:
        return 0.0
    raised = float(quanta.notes[VIOLATION])
    return (steps + sum(count * (1 + raised * size**3) for count, size in cliques)) / quanta.per_cost


def coarser(quanta: Quanta) -> Quanta:
    """Steps in which the largest gain that was noted fits."""
    halvings = math.frexp(
        float(quanta.notes[PEAK_GAIN]) * (quanta.per_cost / (quanta.loss_limit * _GAIN_SHARE))
    )[1]
    if not 0 < halvings < 900:  # the ratio overflowed
        halvings = 900
    return Quanta(math.ldexp(quanta.per_cost, -halvings), quanta.loss_limit, np.zeros(2))


@helper
def quantize(quanta: Quanta, change: float) -> int:
    """Round and clamp a change of cost. From inf to inf, which is NaN, is no change."""
    steps = change * quanta.per_cost if change == change else 0.0
    clamped = min(max(steps, -_GAIN_SHARE * quanta.loss_limit), quanta.loss_limit)
    return int(float_bits(clamped + _MAGIC)) - _MAGIC_BITS


@helper
def round_changes(now: Array, moved: Array, weights: Array, quanta: Quanta, out: Array) -> None:
    """Set `out` to the weighted changes from `now` to `moved`, in quanta, and note any clamped gain."""
    clamped = 0
    for b in range(len(now)):
        change = (moved[b] - now[b]) * weights[b]
        clamped |= is_clamped_gain(quanta, change)
        out[b] = quantize(quanta, change)
    if clamped:
        for b in range(len(now)):
            note_gain(quanta, (moved[b] - now[b]) * weights[b])


def quantize_all(quanta: Quanta, changes: Array) -> Array:
    out = np.empty(len(changes), np.int64)
    _quantize_all(quanta, changes, out)
    return out


@kernel
def _quantize_all(quanta: Quanta, changes: Array, out: Array) -> None:
    """Set `out` to the changes in quanta, and note any clamped gain."""
    for i in range(len(out)):
        note_gain(quanta, changes[i])
        out[i] = quantize(quanta, changes[i])


@helper
def is_clamped_gain(quanta: Quanta, change: float) -> bool:
    return (change * quanta.per_cost < -_GAIN_SHARE * quanta.loss_limit) & (change > -math.inf)


@helper
def note_gain(quanta: Quanta, change: float) -> None:
    if is_clamped_gain(quanta, change):
        quanta.notes[PEAK_GAIN] = max(quanta.notes[PEAK_GAIN], -change)


@helper
def note_violation(quanta: Quanta, violation: int) -> None:
    quanta.notes[VIOLATION] = max(quanta.notes[VIOLATION], violation)
