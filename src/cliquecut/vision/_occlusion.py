"""Pixels that only the left camera sees."""

import numpy as np

from cliquecut.vision._job import Array


def consistent(left: Array, right: Array) -> Array:
    """Where the left disparity leads to a pixel of the right image that leads back."""
    matched = np.arange(left.shape[1]) - left
    within = matched.clip(0, left.shape[1] - 1)
    return np.asarray((matched == within) & (np.abs(np.take_along_axis(right, within, axis=1) - left) <= 1))


def filled_from_behind(disparity: Array, reliable: Array) -> Array:
    """Each other pixel takes the farther of the nearest reliable ones to its left and right."""
    width, far = disparity.shape[1], np.iinfo(np.int32).max
    before = np.maximum.accumulate(np.where(reliable, np.arange(width), -1), axis=1)
    after = np.minimum.accumulate(np.where(reliable, np.arange(width), width)[:, ::-1], axis=1)[:, ::-1]
    padded = np.pad(disparity, ((0, 0), (0, 1)), constant_values=far)
    filled = np.minimum(np.take_along_axis(padded, before, axis=1), np.take_along_axis(padded, after, axis=1))
    return np.where(filled == far, disparity, filled)
