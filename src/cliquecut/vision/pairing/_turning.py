"""Photographs with an orientation tag. Some libraries turn them upright on reading and others do not.

Scores or a label map, which have no such tag, may therefore belong to either picture.
"""

from dataclasses import replace

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.files import Raster
from cliquecut.vision.files._orientation import turned as turned_array
from cliquecut.vision.pairing._no_data import enlarged

# These are round values. Classes explain a share of the variance of the picture that they were made from.
_LEAST_GAIN = 0.05  # that share must exceed the one of the other picture by this much
_MARGIN = 2.0  # and it must be this many times as large, or the rest this many times as small
_SAMPLE_SIDE = 128  # pixels along each axis that are looked at


def turned(raster: Raster, orientation: int) -> Raster:
    """Turn a raster, whose first axes are rows and columns, as an orientation tag asks."""
    no_data = None if raster.no_data is None else turned_array(raster.no_data, "YX", orientation)
    return replace(raster, array=turned_array(raster.array, "YX", orientation), no_data=no_data)


def needs_turning(scores: Array, image: Array, orientation: int) -> bool | None:
    """Tell whether (*cells, n_channels) scores were made from the stored pixels of an upright image.

    Returns None if the colours of the image do not show it.
    """
    if_turned = turned_array(scores, "YX", orientation)
    if np.array_equal(scores, if_turned):
        return False
    shares = [_explained_variance(scores, image), _explained_variance(if_turned, image)]
    worse, better = sorted(shares)
    is_clear = better >= _MARGIN * worse or 1 - worse >= _MARGIN * (1 - better)
    return shares[1] > shares[0] if is_clear and better - worse >= _LEAST_GAIN else None


def _explained_variance(scores: Array, image: Array) -> float:
    """Return the share of the image's variance that lies between the mean colours of the classes."""
    shape = (_SAMPLE_SIDE, _SAMPLE_SIDE)
    colours = np.nan_to_num(enlarged(image, shape).astype(np.float64)).reshape(-1, image.shape[-1])
    values = np.nan_to_num(enlarged(scores, shape).astype(np.float64)).reshape(len(colours), -1)
    if values.shape[1] > 1:
        # The best class has the highest score or the lowest cost.
        groupings = [values.argmax(axis=1), values.argmin(axis=1)]
    else:
        groupings = [np.digitize(values[:, 0], np.histogram_bin_edges(values, 8)[1:-1])]
    colours -= colours.mean(axis=0)
    between = 0.0
    for groups in groupings:
        sums = np.array([np.bincount(groups, band) for band in colours.T])
        between = max(between, (sums**2 / np.bincount(groups).clip(1)).sum())
    return float(between / ((colours**2).sum() or 1))
