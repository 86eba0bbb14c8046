"""How unlike two pixels of a stereo pair are."""

import numpy as np

from cliquecut.vision._job import Array

_RADIUS = 2
_UNSEEN = 50


def matching_cost(left: Array, right: Array, disparities: range) -> Array:
    """(height, width, disparities) costs from 0 to 100: colour difference plus census distance.

    Both saturate, so that outliers weigh little. The census ignores differences of exposure. A pixel that is
    missing, or outside the other image, matches everything alike.
    """
    left_census, right_census = _census(left), _census(right)
    height, width = left.shape[:2]
    cost = np.full((len(disparities), height, width), _UNSEEN, np.uint8)
    for plane, d in zip(cost, disparities, strict=True):
        here, there = _overlap(d, width)
        colour = np.abs(left[:, here] - right[:, there]).mean(axis=2)
        census = np.bitwise_count(left_census[:, here] ^ right_census[:, there])
        unlike = np.rint(100 - 50 * np.exp(-colour / 10) - 50 * np.exp(census / np.float32(-12)))
        plane[:, here] = np.where(np.isnan(unlike), _UNSEEN, unlike)
    return np.ascontiguousarray(cost.transpose(1, 2, 0))


def _overlap(disparity: int, width: int) -> tuple[slice, slice]:
    """The columns of the left image and of the right one that show the same."""
    ahead, behind = max(disparity, 0), max(-disparity, 0)
    return slice(ahead, width - behind), slice(behind, width - ahead)


def _census(image: Array) -> Array:
    """For each pixel, a bit for each neighbour in a window: whether it is darker."""
    grey = image.mean(axis=2)
    padded = np.pad(grey, _RADIUS, mode="edge")
    bits = np.zeros(grey.shape, np.uint32)
    for y, x in np.ndindex(2 * _RADIUS + 1, 2 * _RADIUS + 1):
        bits = bits << 1 | (padded[y : y + grey.shape[0], x : x + grey.shape[1]] < grey)
    return bits


def seen_from_right(cost: Array, disparities: range) -> Array:
    """The same costs, by pixel of the right image."""
    turned = np.full_like(cost, _UNSEEN)
    for label, d in enumerate(disparities):
        here, there = _overlap(d, cost.shape[1])
        turned[:, there, label] = cost[:, here, label]
    return turned


def interpolated(cost: Array, steps: int) -> Array:
    """Costs at `steps` disparities to a pixel. Between two, the cheaper weighs more: a match is a dip."""
    fine = np.empty((*cost.shape[:2], (cost.shape[2] - 1) * steps + 1), np.uint8)
    fine[..., ::steps] = cost
    below, above = cost[..., :-1].astype(np.uint16), cost[..., 1:].astype(np.uint16)
    least = np.minimum(below, above)
    for k in range(1, steps):
        fine[..., k::steps] = ((steps - k) * below + k * above + steps * least + steps) // (2 * steps)
    return fine
