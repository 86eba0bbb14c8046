"""Pair costs on ordered labels as arcs between the statements "label > k" (Schlesinger and Flach, 2006).

A table can be written so if it is submodular in the order of the labels: no second difference
`f(a+1, b) + f(a, b+1) - f(a, b) - f(a+1, b+1)` is negative. Each second difference is then the capacity of
one arc. Forbidden pairs of labels must lie outside a band, whose edges become arcs of large capacity.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array

# A negative second difference is put down to float32 if it is within this share of its four entries' sizes.
# That is a few times float32's rounding error of 6e-8.
_FLOAT32_NOISE = 2e-7
# Float64's error, as a share of that allowance.
_FLOAT64_SHARE = 1e-8
# The allowance is at most this share of the table's range, so that a large constant hides no shape.
_MOST_NOISE = 1e-3
# A cost this many times all smaller ones is taken to stand for inf. It is a round choice, and a wrong guess
# only loses the proof.
_CONSTRAINT_RATIO = 30


class Layering(NamedTuple):
    """Tables as unary costs and arcs.

    For each table, `first[a] + second[b]` plus the arcs that (a, b) cuts is at most `f(a, b) + error`.
    Within the band it equals `f(a, b)` but for rounding.
    """

    first: Array  # (n_tables, n_labels)
    second: Array  # (n_tables, n_labels)
    forward: Array  # (n_tables, n_labels - 1, n_labels - 1): [k, l] is paid if a > k and b ≤ l
    backward: Array  # (n_tables, n_labels - 1, n_labels - 1): [k, l] is paid if a ≤ k and b > l
    error: Array  # (n_tables,)


def layering_of(tables: Array, typical: float) -> Layering | None:
    """Write (n_tables, n_labels, n_labels) costs as arcs, or return None if any table has no such form.

    The band is first taken to be the finite costs, and then those that are not far above `typical`.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        return _layering(tables, np.isinf(tables)) or _layering(tables, _seem_forbidden(tables, typical))


def _seem_forbidden(tables: Array, typical: float) -> Array:
    """Flag the entries of each table that lie past the first large jump among its sorted costs."""
    flat = tables.reshape(len(tables), -1)
    above_least = flat - flat.min(axis=1, keepdims=True)
    ordered = np.sort(above_least, axis=1)
    is_jump = ordered[:, 1:] > _CONSTRAINT_RATIO * np.maximum(ordered[:, :-1], typical)
    threshold = np.where(is_jump, ordered[:, 1:], np.inf).min(axis=1)
    return np.asarray(above_least >= threshold[:, None]).reshape(tables.shape)


def _layering(tables: Array, is_outside: Array) -> Layering | None:
    """Write tables as arcs, given flags of the same shape for the entries outside the band."""
    if is_outside.all(axis=1).any() or is_outside.all(axis=2).any():
        return None
    band = np.where(is_outside, np.nan, tables)
    capacities = _second_differences(band)
    if capacities is None:
        return None

    # An arc points the way in which equal labels do not cut it. On the diagonal, half goes each way.
    layers = np.arange(capacities.shape[1])
    forward_share = (1 + np.sign(layers[:, None] - layers)) / 2
    forward = capacities * forward_share
    backward = capacities * (1 - forward_share)
    cut_costs = _cut_costs(forward, backward)
    first, second = _as_unaries(band - cut_costs)
    remainder = tables - cut_costs - first[:, :, None] - second[:, None, :]

    # The arcs along the band's edges get the largest capacity that overstates no cost outside it.
    is_lower_edge, is_upper_edge = _band_edges(is_outside)
    n_crossed = _cut_costs(is_lower_edge, is_upper_edge)
    penalty = np.where(is_outside, remainder / n_crossed, np.inf).min(axis=(1, 2), keepdims=True)
    if ((n_crossed > 0) != is_outside).any() or not (penalty > 0).all():
        return None
    forward = forward + np.where(is_lower_edge, penalty, 0.0)
    backward = backward + np.where(is_upper_edge, penalty, 0.0)
    error = np.where(is_outside, 0.0, -remainder).max(axis=(1, 2)).clip(0)
    return Layering(first, second, forward, backward, error)


def _second_differences(band: Array) -> Array | None:
    """Return the (n_tables, n_labels - 1, n_labels - 1) second differences, or None if one is negative.

    Those that are only rounding error, or that involve an entry of NaN, count as 0.
    """
    corners = band[:, 1:, :-1], band[:, :-1, 1:], -band[:, :-1, :-1], -band[:, 1:, 1:]
    differences = sum(corners)
    float32_noise = _FLOAT32_NOISE * sum(map(np.abs, corners))
    float64_noise = _FLOAT64_SHARE * float32_noise
    span = np.nanmax(band, axis=(1, 2), keepdims=True) - np.nanmin(band, axis=(1, 2), keepdims=True)
    if np.any(differences < -np.minimum(float32_noise, _MOST_NOISE * span + float64_noise)):
        return None
    return np.where(differences > float64_noise, differences, 0.0)


def _cut_costs(forward: Array, backward: Array) -> Array:
    """Return what each pair of labels pays for these arcs, (n_tables, n_labels, n_labels)."""
    # A forward arc [k, l] is paid by a > k and b ≤ l: sum down the rows, and back along the columns.
    ahead = forward.cumsum(axis=1)[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
    behind = backward[:, ::-1].cumsum(axis=1)[:, ::-1].cumsum(axis=2)
    return np.asarray(np.pad(ahead, ((0, 0), (1, 0), (0, 1))) + np.pad(behind, ((0, 0), (0, 1), (1, 0))))


def _as_unaries(tables: Array) -> tuple[Array, Array]:
    """Write the entries that are not NaN as `first[a] + second[b]`, row by row down the band."""
    first = np.zeros(tables.shape[:2])
    second = np.full(tables.shape[:2], np.nan)
    for a in range(tables.shape[1]):
        first[:, a] = np.nan_to_num(np.fmin.reduce(tables[:, a] - second, axis=1))
        second = np.where(np.isnan(second), tables[:, a] - first[:, a, None], second)
    return first, second


def _band_edges(is_outside: Array) -> tuple[Array, Array]:
    """Flag a forward arc at each step of the band's lower edge, and a backward one at each of its upper."""
    n_labels = is_outside.shape[1]
    lowest = is_outside.argmin(axis=2)  # (n_tables, n_labels): the first b in the band, for each a
    highest = n_labels - 1 - is_outside[:, :, ::-1].argmin(axis=2)
    layers = np.arange(n_labels - 1)
    is_lower_edge = (np.diff(lowest) > 0)[..., None] & (layers == lowest[:, 1:, None] - 1)
    is_upper_edge = (np.diff(highest) > 0)[..., None] & (layers == highest[:, :-1, None])
    return is_lower_edge, is_upper_edge
