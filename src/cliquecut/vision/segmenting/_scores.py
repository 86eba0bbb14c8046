"""Turning a classifier's scores into unary costs at the image's resolution. Classes are on the last axis."""

import math

import numpy as np

import cliquecut as cc
from cliquecut._checks import refuse_where
from cliquecut.vision._arrays import Array

KINDS = ("probabilities", "logits", "costs", "labels")
# The most cells along each axis that are sampled to tell the kind. A round choice that bounds the time.
_SAMPLE_SIDE = 32
# How far from 1 the sum of probabilities may be. A round choice that allows for rounded scores.
_SUM_TOLERANCE = 0.02
# The cost, in nats, that stands for inf in arithmetic. Any round value whose probability underflows would do.
_MAX_COST = 1e4


def normalised_kind(scores: Array) -> str | None:
    """Return the kind of scores under which each cell's probabilities sum to 1, or None if there is none.

    Cells that are all 0 or hold NaN are ignored.
    """
    sample = scores[tuple(slice(None, None, math.ceil(size / _SAMPLE_SIDE)) for size in scores.shape[:-1])]
    is_informative = sample.any(axis=-1) & ~np.isnan(sample).any(axis=-1)
    values = sample[is_informative].astype(np.float32)
    if not values.size:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        candidates = {"probabilities": values, "logits": np.exp(values), "costs": np.exp(-values)}
        for kind, probabilities in candidates.items():
            sums = probabilities.sum(axis=-1)
            if probabilities.min() >= 0 and np.allclose(sums, 1, rtol=0, atol=_SUM_TOLERANCE):
                return kind
    return None


def unary_from_scores(scores: Array, kind: str | None) -> Array:
    """Return the costs `-ln(probability)`. A single channel is the score of class 1 against class 0."""
    refuse_where("scores", scores, np.isnan(scores), "a number")
    kind = kind or detect_kind(scores)
    if scores.shape[-1] == 1:
        scores = _as_two_classes(scores.astype(np.result_type(scores.dtype, np.float32)), kind)
    if kind == "probabilities":
        return cc.unary_from_probabilities(scores)
    return cc.unary_from_logits(scores if kind == "logits" else -scores.astype(np.float32))


def detect_kind(scores: Array) -> str:
    """Tell the kind from the values. Scores that are not normalised are logits if any is negative."""
    if scores.shape[-1] > 1:
        kind = normalised_kind(scores)
        fault = "do not sum to 1"
    else:
        kind = "probabilities" if scores.min() >= 0 and scores.max() <= 1 else None
        fault = "exceed 1"
    if kind is None and scores.min() >= 0:
        raise ValueError(f"the scores are not negative, yet {fault}; give their kind: {', '.join(KINDS)}")
    return kind or "logits"


def _as_two_classes(scores: Array, kind: str) -> Array:
    """Expand the (*shape, 1) scores of class 1 to (*shape, 2)."""
    if kind == "probabilities":
        refuse_where("scores", scores, scores > 1, "at most 1, as one channel means two classes")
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
