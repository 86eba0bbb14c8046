"""Ranking the pixels of a segmentation by how far their labels can be trusted."""

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import integer, refuse_where, whole_array
from cliquecut.vision._arrays import Array
from cliquecut.vision.segmenting._label_maps import labels_of_codes
from cliquecut.vision.segmenting._scene import Scene, Settings, on_grid

# These were chosen on MSRC-21's validation images, for the area under the ROC curve.
_SETTINGS = Settings(colour=1.0, dense=3.0)
_TEMPERATURE = 2.0  # divides all costs, since mean field is too sure of itself
_BLUR = 0.5  # in score cells: the standard deviation of a blur that spreads doubt around boundaries
# The power of the classifier's own probability in the result. It costs 0.01 of that area on MSRC-21, and
# gains 0.025 on thin objects that the image hardly shows.
_OWN_SCORE_POWER = 0.25


def confidence(
    scores: ArrayLike,
    image: ArrayLike | None,
    labels: ArrayLike,
    *,
    class_axis: int | None = None,
    kind: str | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    stretch: bool = False,
    threads: int | None = None,
) -> Array:
    """Tell which labels to doubt: those that the scores of similar pixels nearby do not bear out.

    The values rank pixels. They are not calibrated: 0.9 does not mean right nine times in ten. An object
    that the classifier gets wholly and confidently wrong is not noticed. On thin objects that the image
    hardly shows, the classifier's own probabilities rank better.

    Args:
        scores: as for `segment`.
        image: as for `segment`, or None.
        labels: the class of each pixel, from `segment` or from anywhere else. Negative means none.
        class_axis: as for `segment`.
        kind: as for `segment`.
        spacing: as for `segment`.
        mask: as for `segment`.
        stretch: as for `segment`.
        threads: the most threads to use; by default, the cores that the process may use.

    Returns:
        float32 values from 0 to 1, with the shape of `labels`. They are 0 outside the mask and where a label
        is negative.

    Examples:
        The classifier is as sure of its one mistake as of all else, but that pixel gets the least confidence.

        >>> image = np.zeros((8, 10))
        >>> image[:, 5:] = 1
        >>> scores = np.where(image[..., None] == [0, 1], 0.8, 0.2)
        >>> scores[3, 1] = [0.2, 0.8]
        >>> trust = vision.confidence(scores, image, scores.argmax(axis=-1))
        >>> np.argwhere(trust < 0.5).tolist()
        [[3, 1]]
    """
    if threads is not None:
        integer("threads", threads, minimum=1)
    given = whole_array("labels", labels)
    scene = Scene(
        scores, image, class_axis=class_axis, kind=kind, spacing=spacing, mask=mask, stretch=stretch
    )
    chosen = on_grid("labels", given, scene.shape)
    if scene.is_label_map:
        # Nothing bears out a code that the map lacks.
        known = np.where(np.isin(chosen, scene.codes), chosen.astype(np.int64), -1)
        chosen = labels_of_codes("labels", known, scene.codes)
    return label_confidence(scene, chosen, threads).reshape(given.shape)


def label_confidence(scene: Scene, labels: Array, threads: int | None) -> Array:
    """Return, as float32, each (*shape) label's blurred mean-field probability, tempered by its own score."""
    from scipy.ndimage import gaussian_filter

    inside = np.ones(scene.shape, bool) if scene.mask is None else scene.mask
    expected = f"a class below {scene.n_classes}, or a negative number for none"
    refuse_where("labels", labels, inside & (labels >= scene.n_classes), expected)
    is_labelled = inside & (labels >= 0)
    result = np.zeros(scene.shape, np.float32)
    if not is_labelled.any():
        return result

    unary = scene.unary_with_colour(_SETTINGS.colour) / _TEMPERATURE
    probabilities = scene.mean_field(unary, _SETTINGS.dense / _TEMPERATURE, _SETTINGS.reach, threads)
    sigmas = _BLUR * scene.cell_pixels
    coverage = gaussian_filter(inside.astype(np.float32), sigmas, mode="constant")
    for label in np.unique(labels[is_labelled]):
        chosen = is_labelled & (labels == label)
        blurred = gaussian_filter(probabilities[..., label], sigmas, mode="constant")
        own_score = np.exp(-_OWN_SCORE_POWER * scene.unary[chosen, label])
        result[chosen] = own_score * blurred[chosen] / coverage[chosen]
    return result.clip(0, 1)
