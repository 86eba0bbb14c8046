"""pydensecrf's helpers, which make unary costs and features as float32 with a column for each point."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cliquecut._checks import number, real_array, refuse_where, whole_array
from cliquecut.compat.pydensecrf._arguments import count, widths
from cliquecut.compat.pydensecrf._features import scaled_features

__all__ = [
    "compute_unary",
    "create_pairwise_bilateral",
    "create_pairwise_gaussian",
    "softmax_to_unary",
    "unary_from_labels",
    "unary_from_softmax",
]


def unary_from_labels(
    labels: ArrayLike, n_labels: int, gt_prob: float, zero_unsure: bool = True
) -> NDArray[np.float32]:
    """Return unary costs `(n_labels, points)` that trust a label map to some degree.

    Args:
        labels: whole numbers, in any shape.
        n_labels: the number of classes.
        gt_prob: the probability that a given label is right. The other classes share the rest.
        zero_unsure: if True, 0 makes all classes equally likely, and the classes are numbered from 1.

    Examples:
        >>> np.exp(-unary_from_labels([0, 1, 2], 2, 0.75)).round(2).tolist()
        [[0.5, 0.75, 0.25], [0.5, 0.25, 0.75]]
    """
    labels = whole_array("labels", labels)
    n_labels = count("n_labels", n_labels, minimum=1)
    gt_prob = number("gt_prob", gt_prob)
    if not 0 < gt_prob < 1:
        raise ValueError(f"gt_prob is {gt_prob}; expected more than 0 and less than 1")
    last = n_labels if zero_unsure else n_labels - 1
    refuse_where("labels", labels, (labels < 0) | (labels > last), f"0 to {last}")

    labels = labels.ravel()
    classes = np.arange(last + 1 - n_labels, last + 1)
    cost_if_given = np.float32(-np.log(gt_prob))
    cost_otherwise = np.float32(-np.log((1 - gt_prob) / max(n_labels - 1, 1)))
    unary = np.where(labels == classes[:, None], cost_if_given, cost_otherwise)
    if zero_unsure:
        unary[:, labels == 0] = np.log(n_labels)
    return unary


def unary_from_softmax(
    sm: ArrayLike, scale: float | None = None, clip: float | None = 1e-5
) -> NDArray[np.float32]:
    """Return unary costs `(classes, points)`, the negative logarithms of probabilities.

    Args:
        sm: probabilities `(classes, ...)`.
        scale: their share, in (0, 1], of a mixture with the uniform distribution. None is 1.
        clip: probabilities are clipped to lie between this and 1. With None, a probability of 0 costs inf.

    Examples:
        >>> np.exp(-unary_from_softmax([[1.0], [0.0]], scale=0.5)).round(2).tolist()
        [[0.75], [0.25]]
    """
    sm = real_array("sm", sm)
    if sm.ndim == 0 or len(sm) == 0:
        raise ValueError(f"sm has shape {sm.shape}; expected (classes, ...)")
    unary = sm.astype(np.result_type(sm, np.float32))
    if scale is not None:
        scale = number("scale", scale)
        if not 0 < scale <= 1:
            raise ValueError(f"scale is {scale}; expected more than 0 and at most 1")
        unary *= scale
        unary += (1 - scale) / len(sm)
    if clip is not None:
        np.clip(unary, number("clip", clip), 1, out=unary)
    with np.errstate(divide="ignore"):
        np.log(unary, out=unary)
    np.negative(unary, out=unary)
    return unary.astype(np.float32, copy=False).reshape(len(sm), -1)


def create_pairwise_gaussian(sdims: ArrayLike, shape: Sequence[int]) -> NDArray[np.float32]:
    """Return the positions in a grid as features `(axes, points)` for `addPairwiseEnergy`.

    Args:
        sdims: the standard deviation along each axis, or one for all.
        shape: the grid's shape.

    Examples:
        >>> create_pairwise_gaussian((1, 2), (2, 2)).tolist()
        [[0.0, 0.0, 1.0, 1.0], [0.0, 0.5, 0.0, 0.5]]
    """
    grid = tuple(count("shape", length, minimum=0) for length in shape)
    return scaled_features(np.indices(grid, sparse=True), [*widths("sdims", sdims, len(grid))], grid)


def create_pairwise_bilateral(
    sdims: ArrayLike, schan: ArrayLike, img: ArrayLike, chdim: int = -1
) -> NDArray[np.float32]:
    """Return an image's positions and values as features `(axes + channels, points)` for `addPairwiseEnergy`.

    Args:
        sdims: the standard deviation along each axis, or one for all.
        schan: that of each channel, or one for all.
        img: an image with any number of axes.
        chdim: the axis of the channels. -1 is not the last axis: it means that there is none.

    Examples:
        >>> create_pairwise_bilateral((1,), (10,), [5, 20]).tolist()
        [[0.0, 1.0], [0.5, 2.0]]
    """
    img = real_array("img", img)
    chdim = count("chdim", chdim, minimum=-np.inf)
    channels = img[None] if chdim == -1 else np.moveaxis(img, chdim, 0)
    grid = channels.shape[1:]
    position_widths = widths("sdims", sdims, len(grid), pad=True)
    channel_widths = widths("schan", schan, len(channels), pad=True)
    planes = [*np.indices(grid, sparse=True), *channels]
    return scaled_features(planes, [*position_widths, *channel_widths], grid)


def compute_unary(labels: ArrayLike, M: int, GT_PROB: float = 0.5) -> NDArray[np.float32]:
    """Return `unary_from_labels(labels, M, GT_PROB)`. pydensecrf has deprecated this name."""
    warnings.warn("compute_unary is deprecated; use unary_from_labels", DeprecationWarning, stacklevel=2)
    return unary_from_labels(labels, M, GT_PROB)


def softmax_to_unary(sm: ArrayLike, GT_PROB: float = 1) -> NDArray[np.float32]:
    """Return `unary_from_softmax(sm, GT_PROB, clip=None)`. pydensecrf has deprecated this name."""
    warnings.warn("softmax_to_unary is deprecated; use unary_from_softmax", DeprecationWarning, stacklevel=2)
    return unary_from_softmax(sm, GT_PROB, clip=None)


def _create_pairwise_gaussian_2d(sx: float, sy: float, shape: Sequence[int]) -> NDArray[np.float32]:
    """Return the features that pydensecrf's private helper of this name does."""
    return create_pairwise_gaussian((sx, sy), shape)


def _create_pairwise_bilateral_2d(
    sx: float, sy: float, sr: float, sg: float, sb: float, img: ArrayLike
) -> NDArray[np.float32]:
    """Return the features that pydensecrf's private helper of this name does."""
    return create_pairwise_bilateral((sx, sy), (sr, sg, sb), img, chdim=2)
