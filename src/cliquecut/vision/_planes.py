"""Piecewise-planar disparity maps, as proposals to fuse (Woodford et al., 2009)."""

from collections.abc import Iterator

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.vision._arrays import Array

# Segments are found, and their planes fitted, on one row and column in this many. That is several times
# quicker and no less accurate, since fusion then decides pixel by pixel.
_STRIDE = 2

# These are round values, chosen by hand.
# Felzenszwalb and Huttenlocher's scale for each segmentation by colour. A larger one gives larger segments.
_COLOUR_SCALES = (800, 120, 300, 50)
# The same for the segmentation of the disparities themselves.
_DISPARITY_SCALE = 6000
_BLUR = 0.5  # the standard deviation, in sampled pixels, of the blur before each segmentation
# For each round of fitting, the residual in pixels at which a pixel's weight falls to a quarter.
_RESIDUAL_SCALES = (3.0, 2.0, 1.0, 0.7, 0.5)
# The weight of an unreliable pixel, where a reliable one has 1. It matters only in a segment with no other.
_UNRELIABLE_WEIGHT = 1e-3
# Ridge penalties on a plane's offset and its two slopes. They keep the planes of tiny segments level.
_RIDGE = (1e-9, 10, 10)


def planar_proposals(image: Array, disparity: Array, reliable: Array) -> Iterator[Array]:
    """Yield (height, width) disparity maps, each with one plane for every segment of a segmentation.

    The first segmentation is of the disparities, and the others are of the image.

    Args:
        image: (height, width, 1 or 3), from 0 to 255.
        disparity: (height, width), the estimate to which planes are fitted.
        reliable: (height, width) bool.
    """
    with optional_import():
        from skimage.segmentation import felzenszwalb

    height, width = disparity.shape
    sample = np.s_[::_STRIDE, ::_STRIDE]
    colours = image[sample] / 255
    values = disparity[sample].astype(np.float64)
    min_size = max(4, values.size // 4000)
    y, x = np.ogrid[:height, :width]
    for picture, scale in [(values[..., None], _DISPARITY_SCALE), *((colours, s) for s in _COLOUR_SCALES)]:
        segments = felzenszwalb(picture, scale, _BLUR, min_size)
        offset, along_x, along_y = _fit_planes(segments, values, reliable[sample])
        ids = segments.repeat(_STRIDE, axis=0).repeat(_STRIDE, axis=1)[:height, :width]
        yield offset[ids] + along_x[ids] * (x / _STRIDE) + along_y[ids] * (y / _STRIDE)


def _fit_planes(segments: Array, disparity: Array, reliable: Array) -> tuple[Array, Array, Array]:
    """Fit a plane to every segment by iteratively reweighted least squares, starting from its median.

    The arguments are all (height, width).

    Returns:
        Each plane's disparity at the first pixel, and its slopes along x and y, all (n_segments,).
    """
    from scipy.ndimage import median

    ids = segments.ravel()
    n_segments = int(segments.max()) + 1

    def segment_sums(terms: Array) -> Array:
        return np.bincount(ids, terms, n_segments)

    values = disparity.ravel()
    sizes = np.bincount(ids, minlength=n_segments).clip(1)
    y, x = np.indices(segments.shape).reshape(2, -1)
    centre_x = segment_sums(x) / sizes
    centre_y = segment_sums(y) / sizes
    basis = [np.ones(len(ids)), x - centre_x[ids], y - centre_y[ids]]
    reliability = np.where(reliable.ravel(), 1.0, _UNRELIABLE_WEIGHT)

    fitted = np.asarray(median(values, ids, np.arange(n_segments)))[ids]
    for scale in _RESIDUAL_SCALES:
        weights = reliability / (1 + ((values - fitted) / scale) ** 2) ** 2  # Geman-McClure
        # The normal equations, of shapes (n_segments, 3, 3) and (n_segments, 3).
        matrices = np.array([[segment_sums(weights * a * b) for a in basis] for b in basis]).T
        right_sides = np.array([segment_sums(weights * a * values) for a in basis]).T
        planes = np.linalg.solve(matrices + np.diag(_RIDGE), right_sides[..., None])[..., 0]
        fitted = np.einsum("ik,ki->i", planes[ids], basis)
    at_centre, along_x, along_y = planes.T
    return at_centre - along_x * centre_x - along_y * centre_y, along_x, along_y
