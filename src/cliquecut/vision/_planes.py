"""Piecewise-planar disparity maps, as proposals to fuse (Woodford et al., 2009)."""

from collections.abc import Iterator

import numpy as np

from cliquecut.vision._job import Array

_SCALES = (400, 150, 60, 900, 25)  # of the colour segmentations
_ROUNDS = (3.0, 2.0, 1.0, 0.7, 0.5)  # pixels at which a residual counts half, in each round of fitting


def planar_proposals(image: Array, disparity: Array, reliable: Array) -> Iterator[Array]:
    """A plane for each smooth surface of the disparities, then for each segment of several segmentations."""
    from skimage.segmentation import felzenszwalb

    size = max(10, disparity.size // 4000)
    yield _fitted(
        felzenszwalb(disparity.astype(np.float64), 3000, 1.0, size, channel_axis=None), disparity, reliable
    )
    for scale in _SCALES:
        segments = (
            felzenszwalb(image / 255, scale, 0.6, size)
            if image.shape[2] == 3
            else felzenszwalb(image[..., 0] / 255, scale, 0.6, size, channel_axis=None)
        )
        yield _fitted(segments, disparity, reliable)


def _fitted(segments: Array, disparity: Array, reliable: Array) -> Array:
    """Reweighted least squares for all segments at once, starting from each one's median."""
    from scipy.ndimage import median

    ids, count = segments.ravel(), int(segments.max()) + 1
    y, x = np.indices(segments.shape).reshape(2, -1)
    sizes, values = np.bincount(ids, minlength=count).clip(1), disparity.ravel().astype(np.float64)
    basis = [np.ones(len(ids)), *(axis - (np.bincount(ids, axis, count) / sizes)[ids] for axis in (x, y))]
    fitted = np.asarray(median(values, ids, np.arange(count)))[ids]
    trust = np.where(reliable.ravel(), 1.0, 1e-3)
    for width in _ROUNDS:
        weights = trust / (1 + ((values - fitted) / width) ** 2) ** 2
        normal = np.array([[np.bincount(ids, weights * a * b, count) for a in basis] for b in basis]).T
        right = np.array([np.bincount(ids, weights * a * values, count) for a in basis]).T
        planes = np.linalg.solve(normal + np.diag([1e-9, 10, 10]), right[..., None])[..., 0]
        fitted = np.einsum("ik,ki->i", planes[ids], basis)
    return np.asarray(fitted).reshape(segments.shape)
