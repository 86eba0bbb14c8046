"""Telling from their values whether stacked planes are the slices of a volume, where shapes leave it open."""

import numpy as np

from cliquecut.vision._arrays import Array

# These are round choices. A distance is the mean squared difference of two standardised planes.
_SAMPLE_SIDE = 64  # about as many planes, rows and columns are looked at
_NEAR_IN_PLANE = 2.0  # slices are alike if within this many times the distance between neighbouring pixels
_NEAR_IN_STACK = 0.5  # or within this share of the mean distance between any two slices


def share_of_alike_slices(stack: Array) -> float:
    """Return the share of consecutive planes that are alike, in an (n, height, width, channels) image.

    It is near 1 in a volume. In a batch it is near 0, where a picture is no more like the next than another.
    """
    planes, beside = _sample(stack)
    means = planes.mean(axis=(1, 2), keepdims=True)
    spreads = planes.std(axis=(1, 2), keepdims=True)
    spreads[spreads == 0] = 1
    in_plane = np.square((planes - beside) / spreads).mean(axis=(1, 2, 3))
    planes = (planes - means) / spreads
    to_next = np.square(np.diff(planes, axis=0)).mean(axis=(1, 2, 3))
    to_any = 2 * planes.var(axis=0, ddof=1).mean()
    is_near_in_plane = to_next <= _NEAR_IN_PLANE * np.maximum(in_plane[:-1], in_plane[1:])
    return float(np.mean(is_near_in_plane | (to_next < _NEAR_IN_STACK * to_any)))


def correlations(stack: Array) -> tuple[float, float]:
    """Return the correlation of neighbours across (n, height, width) planes, and that of neighbours in one.

    The slices of a volume are correlated much as its rows are. The scores of different classes are not.
    """
    planes, beside = (each - each.mean(axis=(1, 2), keepdims=True) for each in _sample(stack))
    variance = np.square(planes).mean() or 1.0
    return float((planes[:-1] * planes[1:]).mean() / variance), float((planes * beside).mean() / variance)


def _sample(stack: Array) -> tuple[Array, Array]:
    """Return evenly spaced pixels of the middle planes as float64, and the pixel to the right of each."""
    n_planes, height, width = stack.shape[:3]
    first = max(0, (n_planes - _SAMPLE_SIDE) // 2)
    rows = stack[first : first + _SAMPLE_SIDE, :: height // _SAMPLE_SIDE + 1]
    columns = np.arange(0, max(1, width - 1), width // _SAMPLE_SIDE + 1)
    pairs = rows[:, :, np.stack([columns, np.minimum(columns + 1, width - 1)])].astype(np.float64)
    pairs = np.nan_to_num(pairs, posinf=0, neginf=0)
    return pairs[:, :, 0], pairs[:, :, 1]
