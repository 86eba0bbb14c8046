"""The bins of colour histograms, which model each class's colours."""

import math

import numpy as np

from cliquecut.vision._arrays import Array, robust_range

# The most pixels from which the range of the colours is estimated. A round choice that bounds the time.
_SAMPLE_SIZE = 2**16
# The most bins along one channel, so that a grey image's bins are not mostly empty. A round choice.
_MAX_LEVELS = 64
# A space of more colour channels would be mostly empty, so more are reduced to their principal components.
MAX_CHANNELS = 3


def sample_of(image: Array, mask: Array | None) -> Array:
    """Return an evenly spaced (n, channels) sample of a (*shape, channels) image, from inside the mask."""
    inside = image.reshape(-1, image.shape[-1]) if mask is None else image[mask]
    return inside[:: len(inside) // _SAMPLE_SIZE + 1]


def principal_components(sample: Array) -> Array:
    """Return the (channels, MAX_CHANNELS) directions in which (n, channels) colours vary most."""
    _, eigenvectors = np.linalg.eigh(np.cov(sample, rowvar=False, bias=True))
    return np.asarray(eigenvectors[:, -MAX_CHANNELS:], np.float32)


class ColourBins:
    """A regular grid over an image's colours, and the bin of each pixel.

    Args:
        guide: (*shape, channels).
        target_count: about how many bins to make.
        mask: (*shape) bool, the pixels whose colours set the grid's range.

    Attributes:
        count: the number of bins.
        of_pixel: (*shape), each pixel's bin.
    """

    def __init__(self, guide: Array, target_count: int, mask: Array | None = None) -> None:
        sample = sample_of(guide, mask)
        self._components = None
        if sample.shape[1] > MAX_CHANNELS:
            self._components = principal_components(sample)
            sample = sample @ self._components
        self._ranges = [robust_range(channel) for channel in sample.T]

        n_channels = sample.shape[1]
        n_levels = min(_MAX_LEVELS, round(target_count ** (1 / n_channels)))
        self._shape = (n_levels,) * n_channels
        self.count = math.prod(self._shape)
        self.of_pixel = self.bins_of(guide)

    def bins_of(self, image: Array) -> Array:
        """Return the (*shape) bin of each pixel of any (*shape, channels) image."""
        pixels = image.reshape(-1, image.shape[-1])
        if self._components is not None:
            pixels = pixels @ self._components
        n_levels = self._shape[0]
        bins = np.zeros(len(pixels), np.intp)
        for channel, (low, high) in zip(pixels.T, self._ranges, strict=True):
            levels_per_unit = n_levels / ((high - low) or 1.0)
            bins *= n_levels
            bins += ((channel - low) * levels_per_unit).clip(0, n_levels - 1).astype(np.intp)
        return bins.reshape(image.shape[:-1])

    def smoothed(self, histograms: Array, sigma: float) -> Array:
        """Blur (n_bins,) or (n_bins, k) histograms by `sigma` bins along each channel, giving (n_bins, k)."""
        from scipy.ndimage import gaussian_filter

        cube = histograms.astype(np.float64).reshape(*self._shape, -1)
        blurred = gaussian_filter(cube, [sigma] * len(self._shape) + [0], mode="nearest", truncate=3)
        return np.asarray(blurred).reshape(self.count, -1)

    def standard_error(self, histogram: Array) -> float:
        """Return the standard error, in bins, of the mean colour of an (n_bins,) histogram of counts."""
        cube = histogram.reshape(self._shape)
        n_pixels = max(1, int(histogram.sum()))
        levels = np.arange(len(cube))
        variance = 0.0  # the mean over the channels
        for axis in range(cube.ndim):
            marginal = np.moveaxis(cube, axis, 0).reshape(len(cube), -1).sum(axis=1) / n_pixels
            mean = marginal @ levels
            variance += marginal @ (levels - mean) ** 2 / cube.ndim
        return float(np.sqrt(variance / n_pixels))
