"""Turning a classifier's scores into unary costs at the image's resolution. Classes are on the last axis."""

import math

import numpy as np

import cliquecut as cc
from cliquecut._checks import refuse_where
from cliquecut.vision._arrays import Array
from cliquecut.vision.segmenting._label_maps import looks_like_labels

KINDS = ("probabilities", "logits", "costs", "labels")
# The most cells along each axis that are sampled to tell the kind. A round choice that bounds the time.
_SAMPLE_SIDE = 32
# How far from 1 the sum of probabilities may be. A round choice that allows for rounded scores.
_SUM_TOLERANCE = 0.02
# Cubic and Lanczos resampling overshoot at edges. These bound how far probabilities then leave 0 to 1.
_MAX_OVERSHOOT = 0.5  # reached at most in the middle of small objects
_OVERSHOOT_OF_RANGE = 0.35  # of the range of one channel's values, overshoot included
_USUAL_OVERSHOOT = 0.2  # nine values in ten are no farther out than this
# What the probabilities of a cell sum to, when they are stored as integers.
_INTEGER_SUMS = (100, 255, 10_000, 65_535)
# The cost, in nats, that stands for inf in arithmetic. Any round value whose probability underflows would do.
_MAX_COST = 1e4
# The usual mark of no data, which files often fail to declare. The others, such as -32768, are lower.
_BLANK = -9999


def normalised_kind(scores: Array) -> str | None:
    """Return the kind of scores under which each cell's probabilities sum to 1, or None if there is none.

    Cells that are all 0, are blank or hold NaN are ignored.
    """
    sample = scores[tuple(slice(None, None, math.ceil(size / _SAMPLE_SIDE)) for size in scores.shape[:-1])]
    is_informative = sample.any(axis=-1) & ~np.isnan(sample).any(axis=-1) & ~is_blank(sample)
    values = sample[is_informative].astype(np.float32)
    if not values.size:
        return None
    totals = (1, *_INTEGER_SUMS) if scores.dtype.kind in "iu" else (1,)
    with np.errstate(over="ignore", invalid="ignore"):
        candidates = [("probabilities", values / total) for total in totals]
        candidates += [("logits", np.exp(values)), ("costs", np.exp(-values))]
        for kind, probabilities in candidates:
            errors = np.abs(probabilities.sum(axis=-1) - 1)
            # Resampling keeps the sums, but for those of a few cells that were then clipped.
            slack = _MAX_OVERSHOOT if kind == "probabilities" and scores.dtype.kind == "f" else _SUM_TOLERANCE
            is_in_range = probabilities.min() >= -slack and errors.max() <= slack
            if is_in_range and np.median(errors) <= _SUM_TOLERANCE:
                return kind
    return None


def value_of_certainty(scores: Array) -> int:
    """Return the number that stands for a probability of 1. One channel of integers may run to 100 or 255."""
    if scores.dtype.kind not in "iu" or scores.shape[-1] > 1:
        return 1
    greatest = scores.max()
    if greatest in _INTEGER_SUMS:
        return int(greatest)
    if looks_like_labels(scores[..., 0]):
        return 1
    return next((total for total in _INTEGER_SUMS if greatest <= total), 1)


def is_blank(scores: Array) -> Array:
    """Return (*cells) bool for the cells that hold a number which maps use for no data, in every channel."""
    first = scores[..., 0]
    if scores.shape[-1] == 1:
        return np.asarray(first == _BLANK)
    blank = np.asarray(first <= _BLANK)
    blank[blank] = (scores[blank] == first[blank, None]).all(axis=-1)
    return blank


def unary_from_scores(scores: Array, kind: str | None) -> Array:
    """Return the costs `-ln(probability)`. A single channel is the score of class 1 against class 0."""
    refuse_where("scores", scores, np.isnan(scores), "a number")
    kind = kind or detect_kind(scores)
    if scores.shape[-1] == 1:
        scores = _as_two_classes(scores.astype(np.result_type(scores.dtype, np.float32)), kind)
    if kind == "probabilities":
        least = scores.min()
        if least <= _BLANK:
            refuse_where("scores", scores, scores <= _BLANK, "a probability; use `mask` and NaN for no data")
        if -_MAX_OVERSHOOT <= least < 0:
            scores = np.maximum(scores, 0)
        if scores.dtype.kind in "iu":
            scores = scores / np.maximum(scores.sum(axis=-1, keepdims=True, dtype=np.float32), 1)
        return cc.unary_from_probabilities(scores)
    return cc.unary_from_logits(scores if kind == "logits" else -scores.astype(np.float32))


def detect_kind(scores: Array) -> str:
    """Tell the kind from the values. Scores that are not normalised are logits if any is negative."""
    if scores.shape[-1] > 1:
        kind = normalised_kind(scores)
        fault = "do not sum to 1"
    else:
        kind = "probabilities" if _is_about_0_to_1(scores) else None
        fault = "exceed 1"
    if kind is None and scores.min() >= 0:
        raise ValueError(f"the scores are not negative, yet {fault}; give their kind: {', '.join(KINDS)}")
    return kind or "logits"


def _is_about_0_to_1(scores: Array) -> bool:
    """Return True if the values leave the range from 0 to 1 by no more than resampling explains."""
    low = float(scores.min())
    high = float(scores.max())
    allowed = min(_MAX_OVERSHOOT, _OVERSHOOT_OF_RANGE * (high - low) + _SUM_TOLERANCE)
    if not max(-low, high - 1) <= allowed:
        return False
    n_far_out = np.count_nonzero(scores < -_USUAL_OVERSHOOT) + np.count_nonzero(scores > 1 + _USUAL_OVERSHOOT)
    return bool(10 * n_far_out <= scores.size)


def _as_two_classes(scores: Array, kind: str) -> Array:
    """Expand the (*shape, 1) scores of class 1 to (*shape, 2)."""
    if kind == "probabilities":
        is_too_high = scores > 1 + _MAX_OVERSHOOT
        refuse_where("scores", scores, is_too_high, "at most 1, as one channel means two classes")
        return np.concatenate([1 - scores, scores], axis=-1)
    return np.concatenate([np.zeros_like(scores), scores.clip(-_MAX_COST, _MAX_COST)], axis=-1)


def probabilities_from_unary(unary: Array) -> Array:
    """Return the softmax of `-unary` over the classes. It works in one array, to save memory."""
    result = np.minimum(unary, _MAX_COST)
    np.subtract(result.min(axis=-1, keepdims=True), result, out=result)
    np.exp(result, out=result)
    result /= result.sum(axis=-1, keepdims=True)
    return np.asarray(result)


def upsample(unary: Array, shape: tuple[int, ...]) -> Array:
    """Interpolate (*cells, n_classes) costs linearly between cell centres, to (*shape, n_classes).

    A class stays forbidden at the pixels whose nearest cell forbids it. Around those it is only very costly.
    """
    for axis, (n_cells, n_pixels) in enumerate(zip(unary.shape, shape, strict=False)):
        if n_cells == n_pixels:
            continue
        position = ((np.arange(n_pixels) + 0.5) * n_cells / n_pixels - 0.5).clip(0, n_cells - 1)
        below = np.floor(position).astype(int)
        above = np.ceil(position).astype(int)
        fraction = (position - below).astype(unary.dtype).reshape(-1, *[1] * (len(shape) - axis))
        is_forbidden = np.isinf(unary)
        capped = np.minimum(unary, _MAX_COST)

        unary = capped.take(below, axis)
        rise = capped.take(above, axis)
        rise -= unary
        rise *= fraction
        unary += rise
        if is_forbidden.any():
            nearest = np.rint(position).astype(int)
            unary[is_forbidden.take(nearest, axis)] = np.inf
    return unary
