"""Pair costs on ordered labels as arcs between the statements "label > k" (Schlesinger and Flach, 2006).

That is possible if no second difference `f(a, b) + f(a+1, b+1) - f(a+1, b) - f(a, b+1)` is positive, and
what is forbidden lies outside a band.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array

_NOISE = 2e-7  # of the entries: what float32 may have done to a second difference
# A cost this many times all smaller ones is taken to stand for inf. A wrong guess only loses the proof.
_JUMP = 30


class Layering(NamedTuple):
    """For each table: `f(a, b) + excess ≥ first[a] + second[b]` + the arcs that (a, b) cuts.

    Within the band the two sides are equal but for rounding.
    """

    first: Array  # (tables, labels)
    second: Array
    forward: Array  # (tables, labels - 1, labels - 1): [k, l] is paid if a > k and b ≤ l
    backward: Array  # ... and if a ≤ k and b > l
    excess: Array


def layering_of(tables: Array, typical: float) -> Layering | None:
    """Of (tables, labels, labels) costs; None if any is not of that kind. `typical` is a size of cost."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return _layering(tables, np.isinf(tables)) or _layering(tables, _are_huge(tables, typical))


def _are_huge(tables: Array, typical: float) -> Array:
    flat = tables.reshape(len(tables), -1)
    above = flat - flat.min(axis=1, keepdims=True)
    ordered = np.sort(above, axis=1)
    is_jump = ordered[:, 1:] > _JUMP * np.maximum(ordered[:, :-1], typical)
    return np.asarray(above >= np.where(is_jump, ordered[:, 1:], np.inf).min(axis=1)[:, None]).reshape(
        tables.shape
    )


def _layering(tables: Array, is_outside: Array) -> Layering | None:
    if is_outside.all(axis=1).any() or is_outside.all(axis=2).any():
        return None
    inside = np.where(is_outside, np.nan, tables)
    corners = inside[:, 1:, :-1], inside[:, :-1, 1:], -inside[:, :-1, :-1], -inside[:, 1:, 1:]
    bend, noise = sum(corners), _NOISE * sum(map(np.abs, corners))
    # A large constant in the table must not pass every bend off as rounding.
    span = (np.nanmax(inside, axis=(1, 2)) - np.nanmin(inside, axis=(1, 2)))[:, None, None]
    if np.any(bend < -np.minimum(noise, 1e-3 * span + 1e-8 * noise)):
        return None
    bend = np.where(bend > 1e-8 * noise, bend, 0.0)
    # An arc points the way in which it is not cut where the labels agree.
    share = (1 + np.sign(np.subtract.outer(*[np.arange(bend.shape[1])] * 2))) / 2
    forward, backward = bend * share, bend * (1 - share)
    paid = _paid(forward, backward)
    first, second = _as_sum(inside - paid)
    rest = tables - paid - first[:, :, None] - second[:, None, :]
    walls = _walls(is_outside)
    crossed = _paid(*walls)
    height = np.where(is_outside, rest / crossed, np.inf).min(axis=(1, 2))[:, None, None]
    if ((crossed > 0) != is_outside).any() or not (height > 0).all():
        return None
    forward, backward = (
        arcs + np.where(wall, height, 0.0) for arcs, wall in zip((forward, backward), walls, strict=True)
    )
    return Layering(
        first, second, forward, backward, np.where(is_outside, 0.0, -rest).max(axis=(1, 2)).clip(0)
    )


def _paid(forward: Array, backward: Array) -> Array:
    """What each pair of labels pays for these arcs."""
    ahead = forward.cumsum(axis=1)[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
    behind = backward[:, ::-1].cumsum(axis=1)[:, ::-1].cumsum(axis=2)
    return np.asarray(np.pad(ahead, ((0, 0), (1, 0), (0, 1))) + np.pad(behind, ((0, 0), (0, 1), (1, 0))))


def _as_sum(tables: Array) -> tuple[Array, Array]:
    """Write the entries that are not NaN as `first[a] + second[b]`, walking down the band."""
    first, second = np.zeros(tables.shape[:2]), np.full(tables.shape[:2], np.nan)
    for a in range(tables.shape[1]):
        first[:, a] = np.nan_to_num(np.fmin.reduce(tables[:, a] - second, axis=1))
        second = np.where(np.isnan(second), tables[:, a] - first[:, a, None], second)
    return first, second


def _walls(is_outside: Array) -> tuple[Array, Array]:
    """Flags of a forward arc at each step of the band's lower edge, and of a backward one at its upper."""
    n_labels = is_outside.shape[1]
    lowest, highest = is_outside.argmin(axis=2), n_labels - 1 - is_outside[:, :, ::-1].argmin(axis=2)
    levels = np.arange(n_labels - 1)
    below = (np.diff(lowest) > 0)[..., None] & (levels == lowest[:, 1:, None] - 1)
    above = (np.diff(highest) > 0)[..., None] & (levels == highest[:, :-1, None])
    return below, above
