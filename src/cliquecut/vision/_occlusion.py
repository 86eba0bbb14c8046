"""Finding and filling the pixels that only the left camera sees. All arrays are (height, width)."""

import numpy as np

from cliquecut.vision._arrays import Array


def left_right_consistent(left: Array, right: Array) -> Array:
    """Return True where a pixel's match in the right image has the same disparity, to within 1.

    Args:
        left: the left image's integer disparities.
        right: the right image's.
    """
    width = left.shape[1]
    match_column = np.arange(width) - left
    is_inside = (match_column >= 0) & (match_column < width)
    match_disparity = np.take_along_axis(right, match_column.clip(0, width - 1), axis=1)
    return np.asarray(is_inside & (np.abs(match_disparity - left) <= 1))


def filled_from_behind(disparity: Array, reliable: Array) -> Array:
    """Give each unreliable pixel the smaller disparity of the nearest reliable ones to its left and right.

    The smaller disparity is the background's, to which an occluded pixel belongs. A row with no reliable
    pixel is left as it is.
    """
    width = disparity.shape[1]
    columns = np.arange(width)
    nearest_left = np.maximum.accumulate(np.where(reliable, columns, -1), axis=1)
    nearest_right = np.minimum.accumulate(np.where(reliable, columns, width)[:, ::-1], axis=1)[:, ::-1]
    # Where a side has no reliable pixel, the index -1 or `width` reads this extra column.
    none = np.iinfo(np.int32).max
    padded = np.pad(disparity, ((0, 0), (0, 1)), constant_values=none)
    from_left = np.take_along_axis(padded, nearest_left, axis=1)
    from_right = np.take_along_axis(padded, nearest_right, axis=1)
    filled = np.minimum(from_left, from_right)
    return np.where(filled == none, disparity, filled)
