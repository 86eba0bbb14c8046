"""Piecewise-planar disparity maps, as proposals to fuse (Woodford et al., 2009)."""

from collections.abc import Iterator

import numpy as np

from cliquecut.vision._arrays import Array

# These are round values, chosen by hand.
# Felzenszwalb and Huttenlocher's scale for each segmentation by colour. A larger one gives larger segments.
_COLOUR_SCALES = (400, 150, 60, 900, 25)
# The same for the segmentation of the disparities themselves.
_DISPARITY_SCALE = 3000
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
    from skimage.segmentation import felzenszwalb

    min_size = max(10, disparity.size // 4000)
    surfaces = felzenszwalb(disparity.astype(np.float64), _DISPARITY_SCALE, 1.0, min_size, channel_axis=None)
    yield _fit_planes(surfaces, disparity, reliable)
    for scale in _COLOUR_SCALES:
        if image.shape[2] == 3:
            segments = felzenszwalb(image / 255, scale, 0.6, min_size)
        else:
            segments = felzenszwalb(image[..., 0] / 255, scale, 0.6, min_size, channel_axis=None)
        yield _fit_planes(segments, disparity, reliable)


def _fit_planes(segments: Array, disparity: Array, reliable: Array) -> Array:
    """Fit a plane to every segment by iteratively reweighted least squares, starting from its median.

    The arguments and the fitted disparities that are returned are all (height, width).
    """
    from scipy.ndimage import median

    ids = segments.ravel()
    n_segments = int(segments.max()) + 1

    def segment_sums(terms: Array) -> Array:
        return np.bincount(ids, terms, n_segments)

    values = disparity.ravel().astype(np.float64)
    sizes = np.bincount(ids, minlength=n_segments).clip(1)
    y, x = np.indices(segments.shape).reshape(2, -1)
    centred_x = x - (segment_sums(x) / sizes)[ids]
    centred_y = y - (segment_sums(y) / sizes)[ids]
    basis = [np.ones(len(ids)), centred_x, centred_y]
    reliability = np.where(reliable.ravel(), 1.0, _UNRELIABLE_WEIGHT)

    fitted = np.asarray(median(values, ids, np.arange(n_segments)))[ids]
    for scale in _RESIDUAL_SCALES:
        weights = reliability / (1 + ((values - fitted) / scale) ** 2) ** 2  # Geman-McClure
        # The normal equations, of shapes (n_segments, 3, 3) and (n_segments, 3).
        matrices = np.array([[segment_sums(weights * a * b) for a in basis] for b in basis]).T
        right_sides = np.array([segment_sums(weights * a * values) for a in basis]).T
        planes = np.linalg.solve(matrices + np.diag(_RIDGE), right_sides[..., None])[..., 0]
        fitted = np.einsum("ik,ki->i", planes[ids], basis)
    return np.asarray(fitted).reshape(segments.shape)
