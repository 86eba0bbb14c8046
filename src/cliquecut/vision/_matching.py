"""How unlike two pixels of a stereo pair are."""

import numpy as np

from cliquecut.vision._job import Array

_RADIUS = 2
_UNSEEN = 50


def matching_cost(left: Array, right: Array, max_disparity: int) -> Array:
    """(height, width, disparities) costs from 0 to 100: colour difference plus census distance.

    Both saturate, so that outliers weigh little. The census ignores differences of exposure.
    """
    left_census, right_census = _census(left), _census(right)
    height, width = left.shape[:2]
    cost = np.full((max_disparity + 1, height, width), _UNSEEN, np.uint8)
    for d in range(max_disparity + 1):
        colour = np.abs(left[:, d:] - right[:, : width - d]).mean(axis=2)
        census = np.bitwise_count(left_census[:, d:] ^ right_census[:, : width - d])
        cost[d, :, d:] = np.rint(100 - 50 * np.exp(-colour / 10) - 50 * np.exp(census / np.float32(-12)))
    return np.ascontiguousarray(cost.transpose(1, 2, 0))


def _census(image: Array) -> Array:
    """For each pixel, a bit for each neighbour in a window: whether it is darker."""
    grey = image.mean(axis=2)
    padded = np.pad(grey, _RADIUS, mode="edge")
    bits = np.zeros(grey.shape, np.uint32)
    for y, x in np.ndindex(2 * _RADIUS + 1, 2 * _RADIUS + 1):
        bits = bits << 1 | (padded[y : y + grey.shape[0], x : x + grey.shape[1]] < grey)
    return bits
