"""Segmentation: cleaning up a classifier's scores with the image's edges, superpixels and co-occurrence."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import choice, integer, number, real_array, refuse_where
from cliquecut._limits import check_limit
from cliquecut.vision._job import MAX_COSTS, Array, Job, colours

KINDS = ("probabilities", "logits", "costs")
_EDGE_FLOOR = 0.2
# A boundary's weight grows with the image's side, so that it means the same at any resolution. Structures
# in volumes have more surface for their size, and get a quarter of it.
_SIDE_SHARE = 1 / 8
_SUPERPIXEL_WEIGHT = 0.2  # for each pixel
_SUPERPIXEL_TRUNCATION = 0.3


def segment(
    scores: ArrayLike,
    image: ArrayLike,
    *,
    class_axis: int | None = None,
    kind: str | None = None,
    smoothness: float = 1.0,
    superpixels: int = 0,
    cooccurrence: cc.Cooccurrence | None = None,
    spacing: ArrayLike | None = None,
    time_limit: float | None = None,
    progress: bool = False,
) -> Array:
    """The class of each pixel or voxel, at the image's resolution.

    Args:
        scores: an axis of classes and 2 or 3 of space, at the image's resolution or lower.
        image: 2D or 3D, with any channels last.
        class_axis: needed only if the shapes allow more than one.
        kind: `"probabilities"`, `"logits"` or `"costs"` (lower is better); needed only if the values
            allow more than one.
        smoothness: multiplies the cost of a boundary. The default suits the image's size.
        superpixels: about how many superpixels to ask to agree; none by default.
        cooccurrence: costs for each pixel, as `learn_cooccurrence` gives by default.
        spacing: the size of a voxel along each axis.
        time_limit: seconds for solving.
        progress: show a progress bar.
    """
    unary, guide = aligned(scores, image, class_axis, kind)
    model = segmentation_model(unary, guide, smoothness, superpixels, cooccurrence, spacing)
    job = Job(time_limit, progress)
    return job.finish(job.solve(model, "expansion"))


def aligned(
    scores: ArrayLike, image: ArrayLike, class_axis: int | None, kind: str | None
) -> tuple[Array, Array]:
    """Unary costs and the image, on one grid, with classes and channels last."""
    values, guide = real_array("scores", scores), real_array("image", image)
    if (
        values.ndim > 3
        and values.shape[0] == 1
        and (values.ndim == 5 or guide.ndim == 2 or guide.shape[-1] <= 4)
    ):
        # A batch of one, as a network returns it.
        values, class_axis = values[0], class_axis - 1 if class_axis and class_axis > 0 else class_axis
    space = values.ndim - 1
    if space not in (2, 3) or not values.size:
        raise ValueError(f"scores has shape {values.shape}; expected an axis of classes and 2 or 3 of space")
    if guide.ndim not in (space, space + 1) or not guide.size:
        raise ValueError(
            f"image has shape {guide.shape}; expected {space} axes like the scores, and any channels last"
        )
    refuse_where("image", guide, ~np.isfinite(guide), "a finite number")
    guide = guide if guide.ndim > space else guide[..., None]
    guide = colours(guide) if space == 2 and guide.shape[2] <= 4 else guide
    axis = _class_axis(values, guide.shape[:-1], class_axis)
    check_limit(
        "pixels times classes",
        math.prod(guide.shape[:-1]) * values.shape[axis],
        MAX_COSTS,
        "shrink the image",
    )
    kind = _kind(values, axis) if kind is None else choice("kind", kind, KINDS)
    if kind == "probabilities":
        unary = cc.unary_from_probabilities(values, axis=axis)
    else:
        unary = cc.unary_from_logits(values if kind == "logits" else -values.astype(np.float32), axis=axis)
    return _enlarged(unary, guide.shape[:-1]), guide


def _class_axis(scores: Array, grid: tuple[int, ...], given: int | None) -> int:
    def others(axis: int) -> Array:
        return np.delete(scores.shape, axis)

    if given is not None:
        if integer("class_axis", given, minimum=-scores.ndim) >= scores.ndim or (others(given) > grid).any():
            raise ValueError(
                f"class_axis is {given}, but scores of shape {scores.shape} then do not fit the image, {grid}"
            )
        return given
    smaller = [axis for axis in (0, -1) if (others(axis) <= grid).all()]
    if not smaller:
        raise ValueError(
            f"scores has shape {scores.shape}; expected at most the image's, {grid}, and classes"
        )
    # Lower resolution means one factor on every axis, to within a cell.
    similar = [a for a in smaller if ((others(a) - 1) / grid).max() < ((others(a) + 1) / grid).min()]
    fits = [axis for axis in similar if (others(axis) == grid).all()] or similar or smaller
    if len(fits) > 1:
        fits = [axis for axis in fits if _kind_by_sum(scores, axis)]
    if len(fits) != 1:
        raise ValueError(
            f"the classes of scores of shape {scores.shape} could be first or last; give the class axis"
        )
    return fits[0]


def _kind_by_sum(scores: Array, axis: int) -> str | None:
    """The kind under which every pixel's probabilities sum to 1, if there is one."""
    with np.errstate(over="ignore"):
        values = scores.astype(np.float32)
        readings = {"probabilities": values, "logits": np.exp(values), "costs": np.exp(-values)}
        sums = {kind: p.sum(axis=axis) for kind, p in readings.items() if p.min() >= 0}
    return next((kind for kind, total in sums.items() if np.allclose(total, 1, rtol=0, atol=0.02)), None)


def _kind(scores: Array, axis: int) -> str:
    refuse_where("scores", scores, np.isnan(scores), "a number")
    kind = _kind_by_sum(scores, axis) or ("logits" if scores.min() < 0 else None)
    if kind is None:
        raise ValueError(
            f"the scores are not negative, yet do not sum to 1; give their kind: {', '.join(KINDS)}"
        )
    return kind


def _enlarged(unary: Array, grid: tuple[int, ...]) -> Array:
    """Linear interpolation between cell centres, an axis at a time."""
    for axis, size in enumerate(grid):
        if unary.shape[axis] != size:
            at = ((np.arange(size) + 0.5) * unary.shape[axis] / size - 0.5).clip(0, unary.shape[axis] - 1)
            below, above = np.floor(at).astype(int), np.ceil(at).astype(int)
            share = (
                np.where(above > below, at - below, 0.5)
                .astype(unary.dtype)
                .reshape(-1, *[1] * (len(grid) - axis))
            )
            # A forbidden class stays so where it is nearest, and elsewhere is just very unlikely.
            forbidden = np.isinf(unary).take(np.rint(at).astype(int), axis)
            capped = np.minimum(unary, 1e4)
            unary = (1 - share) * capped.take(below, axis) + share * capped.take(above, axis)
            unary[forbidden] = np.inf
    return unary


def segmentation_model(
    unary: Array,
    guide: Array,
    smoothness: float,
    superpixels: int,
    cooccurrence: cc.Cooccurrence | None,
    spacing: Any,
) -> cc.Model:
    model, pixels, space = cc.Model(unary), math.prod(guide.shape[:-1]), guide.ndim - 1
    weight = (
        number("smoothness", smoothness, minimum=0) * pixels ** (1 / space) * _SIDE_SHARE / (space - 1) ** 2
    )
    if spacing is not None:
        cc.Neighbors(spacing=spacing)  # checks it
        spacing = np.divide(spacing, np.min(spacing))
    model.add(cc.Potts(), cc.Neighbors(spacing=spacing, guide=guide, floor=_EDGE_FLOOR), weight)
    if integer("superpixels", superpixels, minimum=0):
        ids = _superpixels(guide, superpixels, spacing)
        sizes = np.bincount(ids.ravel())
        model.add(cc.RobustPn(_SUPERPIXEL_TRUNCATION), cc.Regions(ids), _SUPERPIXEL_WEIGHT * sizes[sizes > 0])
    if cooccurrence is not None:
        if not isinstance(cooccurrence, cc.Cooccurrence):
            raise TypeError(f"cooccurrence must be a Cooccurrence, found {type(cooccurrence).__name__}")
        model.add(cc.Cooccurrence(pixels * cooccurrence.pairs, pixels * cooccurrence.singles))
    return model


def _superpixels(guide: Array, count: int, spacing: Any) -> Array:
    from skimage.segmentation import slic

    # Colour is compared in Lab units, which run to 100; other channels are scaled to 0 to 1.
    compactness = 20 if guide.shape[-1] == 3 else 0.2
    lengths = None if spacing is None else np.broadcast_to(spacing, guide.ndim - 1)
    return np.asarray(slic(guide.astype(np.float32), count, compactness, spacing=lengths, start_label=0))
