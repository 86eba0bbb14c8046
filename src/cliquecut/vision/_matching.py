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


def seen_from_right(cost: Array) -> Array:
    """The same costs, by pixel of the right image."""
    turned = np.full_like(cost, _UNSEEN)
    for d in range(cost.shape[2]):
        turned[:, : cost.shape[1] - d, d] = cost[:, d:, d]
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


def refuse_swapped(left: Array, right: Array, max_disparity: int) -> None:
    """On some rows, see whether runs of pixels match clearly better with the images the other way round."""
    from scipy.ndimage import uniform_filter1d

    step = max(1, len(left) // 64)

    def mismatch(first: Array, second: Array) -> float:
        cost = matching_cost(first[::step], second[::step], max_disparity).astype(np.float32)
        return float(uniform_filter1d(cost, 15, axis=1).min(axis=2).mean())

    if mismatch(right, left) < 0.85 * mismatch(left, right):
        raise ValueError("left and right seem to be swapped: they match much better the other way round")
