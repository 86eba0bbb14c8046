"""Reading the arrays that `segment` is given: their axes, and whether they are scores or a label map."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import choice, real_array
from cliquecut.vision._arrays import Array, signal_bands
from cliquecut.vision.segmenting._label_maps import looks_like_labels
from cliquecut.vision.segmenting._layout import find_layout, find_score_axes
from cliquecut.vision.segmenting._scores import KINDS


class Inputs(NamedTuple):
    """Scores and an image with their axes in one order."""

    scores: Array  # (*cells, n_channels); a label map has one channel
    image: Array | None  # (*shape, n_bands), all of them signal
    kind: str | None  # "labels" for a label map; None if the values of the scores are yet to tell


def score_array(scores: ArrayLike) -> Array:
    """Return scores or a label map as an array. A masked array of integers gets -1, for no class."""
    if isinstance(scores, np.ma.MaskedArray) and np.ma.is_masked(scores) and scores.dtype.kind in "biu":
        return np.asarray(np.ma.filled(scores.astype(np.int64), -1))
    return real_array("scores", scores)


def read_inputs(
    scores: ArrayLike,
    image: ArrayLike | None,
    class_axis: int | None,
    kind: str | None,
    stretch: bool,
    arranged: bool,
    has_spacing: bool = False,
) -> Inputs:
    """Put the channels last, drop alpha, and recognise a label map. The arguments are those of `Scene`."""
    scores = score_array(scores)
    image = None if image is None else real_array("image", image)
    kind = None if kind is None else choice("kind", kind, KINDS)
    if arranged:
        _check_arranged(scores, image)
        scores = _grey_of_rgb(scores, -1, kind)
    else:
        scores, image = _arrange(scores, image, class_axis, kind, stretch, has_spacing)
    if kind is None and scores.shape[-1] == 1 and looks_like_labels(scores[..., 0]):
        kind = "labels"
    return Inputs(scores, image, kind)


def _arrange(
    scores: Array,
    image: Array | None,
    class_axis: int | None,
    kind: str | None,
    stretch: bool,
    has_spacing: bool,
) -> tuple[Array, Array | None]:
    """Guess the axes of bare arrays, and return (*cells, n_channels) and (*shape, n_bands) views."""
    if class_axis is None and scores.ndim == 3:
        # Three equal planes are a volume, unless the image shows that they are not.
        may_be_planar = image is not None and image.shape != scores.shape
        for axis in (-1, 0) if may_be_planar else (-1,):
            grey = _grey_of_rgb(scores, axis, kind)
            if grey is not scores:
                scores = grey.squeeze(axis)
                break
    if class_axis is None and kind == "labels":
        scores = scores[..., None]
        class_axis = -1
    if image is None:
        return find_score_axes(scores, class_axis).channels_last(scores), None
    layout = find_layout(scores, image, class_axis, stretch, has_spacing=has_spacing)
    return layout.scores.channels_last(scores), signal_bands(layout.image.channels_last(image))


def _grey_of_rgb(scores: Array, axis: int, kind: str | None) -> Array:
    """Keep one channel of a grey picture that was saved as RGB or RGBA. Return other scores as they are."""
    if scores.ndim != 3 or scores.shape[axis] not in (3, 4) or not scores.size:
        return scores
    red, green, blue, *alpha = np.moveaxis(scores, axis, 0)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    says_nothing = kind != "labels" and red.min() == red.max()  # as may the scores of three classes
    is_opaque = all((channel >= red.max()).all() for channel in alpha)
    return np.expand_dims(red, axis) if is_grey and is_opaque and not says_nothing else scores


def _check_arranged(scores: Array, image: Array | None) -> None:
    """Raise unless these are (*cells, n_channels) and (*shape, n_bands), with no more cells than pixels."""
    if scores.ndim not in (3, 4) or not scores.size:
        raise ValueError(f"the scores have the grid {scores.shape[:-1]}; expected 2 or 3 axes of space")
    if image is None:
        return
    cells = scores.shape[:-1]
    pixels = image.shape[:-1]
    if len(cells) != len(pixels) or np.greater(cells, pixels).any() or not image.size:
        raise ValueError(
            f"the scores have the grid {cells} and the image {pixels}; "
            "expected the same axes, and scores of at most the image's size"
        )
