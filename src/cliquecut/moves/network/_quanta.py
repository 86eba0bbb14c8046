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

# The most quanta that a rise of cost counts as. It must be below 2**51 for the rounding by _MAGIC.
_LOSS_LIMIT = 2.0**50
# A fall is clamped at this share of that, so that one clamped loss outweighs 256 clamped gains.
_GAIN_SHARE = 2.0**-8
# Adding this leaves a float's integer part in its low bits; unlike a cast, that vectorises everywhere.
_MAGIC = 1.5 * 2.0**52
_MAGIC_BITS = int(np.float64(_MAGIC).view(np.int64))

_ROUNDING = 2  # quanta by which rounding four entries can break submodularity

# The loss limit is at least this many typical costs, so that the gain limit is 1024 of them.
_TYPICAL_COSTS_PER_LOSS = 2.0**18
# Where flows are kept as int32, the strongest clique gets up to this many quanta, which leaves 7 bits spare.
_QUANTA_PER_STRONGEST = 2.0**24
# Even then a typical cost gets this many, and flows that do not fit are clipped. It is a round choice.
_QUANTA_PER_TYPICAL = 2.0**14
_MOST_HALVINGS = 900  # of the quanta for each unit of cost, so that they stay within float64's exponents

# Entries of Quanta.notes: the largest clamped gain, and the largest violation of submodularity.
PEAK_GAIN, VIOLATION = range(2)


class Quanta(NamedTuple):
    """The rule for rounding costs to integers, and notes of where it was not faithful in the last move."""

    per_cost: float  # quanta in one unit of cost
    loss_limit: float  # in quanta
    notes: Array  # (2,) float64, written by the kernels: PEAK_GAIN in units of cost, VIOLATION in quanta
    are_exact: bool = False  # every change is a small integer already

    @property
    def largest_gain(self) -> float:
        """The most that one cost can fall by without being clamped."""
        return _GAIN_SHARE * self.loss_limit / self.per_cost


def fine_quanta(scale: Scale, load: int, *, stores_flows: bool) -> Quanta:
    """Return the finest quanta in which `load` clamped losses fit int64, and stored flows fit int32."""
    loss_limit = min(_LOSS_LIMIT, 2.0 ** (62 - load.bit_length()))
    finest = scale.typical * _TYPICAL_COSTS_PER_LOSS / loss_limit
    if stores_flows:
        storable = min(scale.strongest / _QUANTA_PER_STRONGEST, scale.typical / _QUANTA_PER_TYPICAL)
        finest = max(finest, storable)
    return Quanta(1 / scale.quantum(finest), loss_limit, np.zeros(2))


def exact_quanta() -> Quanta:
    """Return the quanta for costs that are small integers already."""
    return Quanta(1.0, _LOSS_LIMIT, np.zeros(2), True)


def has_bounded(quanta: Quanta) -> bool:
    """Return True if the last move raised a cost to make it submodular, by more than rounding explains."""
    return bool(quanta.notes[VIOLATION] > (0 if quanta.are_exact else _ROUNDING))


def cut_error_bound(quanta: Quanta, steps: int, cliques: list[tuple[int, int]]) -> float:
    """Bound (the energy after the last cut) - (the best energy that its move could reach).

    Args:
        steps: the number of rounded costs that are not cliques, such as unaries.
        cliques: for each part, the number of its cliques and their size.

    Returns:
        The most that rounding can account for, in units of cost; inf if a cost was made submodular.
    """
    if has_bounded(quanta):
        return math.inf
    if quanta.are_exact:
        return 0.0
    raised = float(quanta.notes[VIOLATION])
    clique_error = sum(count * (1 + raised * size**3) for count, size in cliques)
    return (steps + clique_error) / quanta.per_cost


def coarser(quanta: Quanta) -> Quanta:
    """Return quanta that are coarse enough for the largest gain that was clamped."""
    gain_limit = quanta.loss_limit * _GAIN_SHARE
    ratio = float(quanta.notes[PEAK_GAIN]) * (quanta.per_cost / gain_limit)
    _, halvings = math.frexp(ratio)
    if not 0 < halvings < _MOST_HALVINGS:  # the ratio overflowed
        halvings = _MOST_HALVINGS
    return Quanta(math.ldexp(quanta.per_cost, -halvings), quanta.loss_limit, np.zeros(2))


@helper
def quantize(quanta: Quanta, change: float) -> int:
    """Round and clamp a change of cost. From inf to inf, which is NaN, is no change."""
    steps = change * quanta.per_cost if change == change else 0.0
    clamped = min(max(steps, -_GAIN_SHARE * quanta.loss_limit), quanta.loss_limit)
    return int(float_bits(clamped + _MAGIC)) - _MAGIC_BITS


@helper
def round_changes(now: Array, moved: Array, weights: Array, quanta: Quanta, out: Array) -> None:
    """Write the weighted changes from `now` to `moved` into `out`, in quanta, and note any clamped gain.

    `now` and `moved` are (count,). `weights` and `out` are at least as long.
    """
    clamped = 0
    for b in range(len(now)):
        change = (moved[b] - now[b]) * weights[b]
        clamped |= is_clamped_gain(quanta, change)
        out[b] = quantize(quanta, change)
    if clamped:
        for b in range(len(now)):
            note_gain(quanta, (moved[b] - now[b]) * weights[b])


def quantize_all(quanta: Quanta, changes: Array) -> Array:
    """Return `changes`, (count,), in quanta, and note any clamped gain."""
    out = np.empty(len(changes), np.int64)
    _quantize_all(quanta, changes, out)
    return out


@kernel
def _quantize_all(quanta: Quanta, changes: Array, out: Array) -> None:
    """Write `changes` into `out`, both (count,), in quanta, and note any clamped gain."""
    for i in range(len(out)):
        note_gain(quanta, changes[i])
        out[i] = quantize(quanta, changes[i])


@helper
def is_clamped_gain(quanta: Quanta, change: float) -> bool:
    """Return True for a finite fall of cost that is too large for the quanta."""
    return (change * quanta.per_cost < -_GAIN_SHARE * quanta.loss_limit) & (change > -math.inf)


@helper
def note_gain(quanta: Quanta, change: float) -> None:
    """Raise the note PEAK_GAIN to the size of this change, if it is a clamped gain."""
    if is_clamped_gain(quanta, change):
        quanta.notes[PEAK_GAIN] = max(quanta.notes[PEAK_GAIN], -change)


@helper
def note_violation(quanta: Quanta, violation: int) -> None:
    """Raise the note VIOLATION to this many quanta."""
    quanta.notes[VIOLATION] = max(quanta.notes[VIOLATION], violation)
