"""From a classifier's scores, with the classes last, to unary costs at the image's resolution."""

import numpy as np

import cliquecut as cc
from cliquecut._checks import choice, refuse_where
from cliquecut.vision._job import Array

KINDS = ("probabilities", "logits", "costs")
_SAMPLE = 32  # cells along each axis that are asked whether they sum to 1
_UNLIKELY = 1e4


def kind_by_sum(scores: Array) -> str | None:
    """The kind under which probabilities sum to 1, if there is one. Cells that are all 0 say nothing."""
    sample = scores[tuple(slice(None, None, -(-size // _SAMPLE)) for size in scores.shape[:-1])]
    values = sample[sample.any(axis=-1) & ~np.isnan(sample).any(axis=-1)].astype(np.float32)
    if not values.size:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        readings = {"probabilities": values, "logits": np.exp(values), "costs": np.exp(-values)}
        sums = {kind: p.sum(axis=-1) for kind, p in readings.items() if p.min() >= 0}
    return next((kind for kind, total in sums.items() if np.allclose(total, 1, rtol=0, atol=0.02)), None)


def unary_of(scores: Array, kind: str | None) -> Array:
    """The costs `-ln(probability)`. One channel is the score of class 1 against class 0."""
    refuse_where("scores", scores, np.isnan(scores), "a number")
    kind = _kind(scores) if kind is None else choice("kind", kind, KINDS)
    if scores.shape[-1] == 1:
        scores = _as_two(scores.astype(np.result_type(scores.dtype, np.float32)), kind)
    if kind == "probabilities":
        return cc.unary_from_probabilities(scores)
    return cc.unary_from_logits(scores if kind == "logits" else -scores.astype(np.float32))


def _kind(scores: Array) -> str:
    if scores.shape[-1] > 1:
        kind, fault = kind_by_sum(scores), "do not sum to 1"
    else:
        kind, fault = "probabilities" if 0 <= scores.min() <= scores.max() <= 1 else None, "exceed 1"
    if kind is None and scores.min() >= 0:
        raise ValueError(f"the scores are not negative, yet {fault}; give their kind: {', '.join(KINDS)}")
    return kind or "logits"


def _as_two(scores: Array, kind: str) -> Array:
    if kind == "probabilities":
        refuse_where("scores", scores, scores > 1, "at most 1, as one channel means two classes")
        return np.concatenate([1 - scores, scores], axis=-1)
    return np.concatenate([np.zeros_like(scores), scores.clip(-_UNLIKELY, _UNLIKELY)], axis=-1)


def probabilities_of(unary: Array) -> Array:
    """Of each class, whatever constant a pixel's costs hold."""
    chances = np.minimum(unary, _UNLIKELY)
    np.exp(np.subtract(chances.min(axis=-1, keepdims=True), chances, out=chances), out=chances)
    return np.asarray(np.divide(chances, chances.sum(axis=-1, keepdims=True), out=chances))


def enlarged(unary: Array, grid: tuple[int, ...]) -> Array:
    """Linear interpolation between cell centres, an axis at a time.

    A forbidden class stays so where it is nearest, and elsewhere is just very unlikely.
    """
    for axis, (cells, size) in enumerate(zip(unary.shape, grid, strict=False)):
        if cells == size:
            continue
        at = ((np.arange(size) + 0.5) * cells / size - 0.5).clip(0, cells - 1)
        below, above = np.floor(at).astype(int), np.ceil(at).astype(int)
        share = (at - below).astype(unary.dtype).reshape(-1, *[1] * (len(grid) - axis))
        forbidden, capped = np.isinf(unary), np.minimum(unary, _UNLIKELY)
        unary, rise = capped.take(below, axis), capped.take(above, axis)
        rise -= unary
        unary += np.multiply(rise, share, out=rise)
        if forbidden.any():
            unary[forbidden.take(np.rint(at).astype(int), axis)] = np.inf
    return unary
