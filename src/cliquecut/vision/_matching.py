"""The cost volume of a stereo pair, by the AD-census measure (Mei et al., 2011).

A cost volume has the shape (height, width, n_disparities), and holds uint8 costs from 0 to 100.
"""

import numpy as np

from cliquecut.vision._arrays import Array

# The census window reaches this many pixels each way. At 2 its 25 bits fit one uint32.
_CENSUS_RADIUS = 2
# Each half of the cost is 50 (1 - exp(-difference / scale)). The scales are round values, chosen by hand.
_COLOUR_SCALE = 10  # grey levels
_CENSUS_SCALE = 12  # bits, half of the window's neighbours
# The cost of a match with a pixel that is missing or outside the other image: the middle of the range.
_UNKNOWN_COST = 50


def matching_cost(left: Array, right: Array, disparities: range) -> Array:
    """Return the left image's cost volume: absolute colour difference plus census distance.

    Both parts saturate, so that outliers weigh little. The census ignores differences of exposure.

    Args:
        left: (height, width, channels) float32, from 0 to 255, with NaN for a missing pixel.
        right: likewise.
    """
    left_census = _census(left)
    right_census = _census(right)
    height, width = left.shape[:2]
    # NumPy sums whole planes many times sooner than it reduces a short last axis.
    left_channels = np.ascontiguousarray(left.transpose(2, 0, 1))
    right_channels = np.ascontiguousarray(right.transpose(2, 0, 1))
    planes = np.full((len(disparities), height, width), _UNKNOWN_COST, np.uint8)
    for plane, disparity in zip(planes, disparities, strict=True):
        in_left, in_right = _matching_columns(disparity, width)
        colour = np.abs(left_channels[..., in_left] - right_channels[..., in_right]).mean(axis=0)
        census = np.bitwise_count(left_census[:, in_left] ^ right_census[:, in_right])
        colour_similarity = np.exp(-colour / _COLOUR_SCALE)
        census_similarity = np.exp(census / np.float32(-_CENSUS_SCALE))
        cost = np.rint(100 - 50 * colour_similarity - 50 * census_similarity)
        plane[:, in_left] = np.where(np.isnan(cost), _UNKNOWN_COST, cost)
    return np.ascontiguousarray(planes.transpose(1, 2, 0))


def _matching_columns(disparity: int, width: int) -> tuple[slice, slice]:
    """Return the columns of the left image and of the right image that correspond at a disparity."""
    if disparity >= 0:
        return slice(disparity, width), slice(0, width - disparity)
    return slice(0, width + disparity), slice(-disparity, width)


def _census(image: Array) -> Array:
    """Return the (height, width) census transform: one bit for each neighbour, set if that is darker."""
    grey = image.mean(axis=2)
    height, width = grey.shape
    padded = np.pad(grey, _CENSUS_RADIUS, mode="edge")
    side = 2 * _CENSUS_RADIUS + 1
    bits = np.zeros(grey.shape, np.uint32)
    for y, x in np.ndindex(side, side):
        is_darker = padded[y : y + height, x : x + width] < grey
        bits = (bits << 1) | is_darker
    return bits


def right_view_cost(cost: Array, disparities: range) -> Array:
    """Turn the left image's cost volume into the right image's."""
    right_cost = np.full_like(cost, _UNKNOWN_COST)
    for label, disparity in enumerate(disparities):
        in_left, in_right = _matching_columns(disparity, cost.shape[1])
        right_cost[:, in_right, label] = cost[:, in_left, label]
    return right_cost


def subpixel_cost(cost: Array, steps: int) -> Array:
    """Interpolate a cost volume to `steps` labels for each pixel of disparity.

    A new cost is the mean of the linear interpolation and of the cheaper neighbour. A true match is a narrow
    minimum, which linear interpolation alone would always put at a whole disparity.
    """
    height, width, n_disparities = cost.shape
    fine = np.empty((height, width, (n_disparities - 1) * steps + 1), np.uint8)
    fine[..., ::steps] = cost
    below = cost[..., :-1].astype(np.uint16)
    above = cost[..., 1:].astype(np.uint16)
    cheaper = np.minimum(below, above)
    for k in range(1, steps):
        # The last `steps` rounds to the nearest integer.
        fine[..., k::steps] = ((steps - k) * below + k * above + steps * cheaper + steps) // (2 * steps)
    return fine
