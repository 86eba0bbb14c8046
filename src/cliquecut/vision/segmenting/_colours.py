"""Models of each class's colours: smoothed histograms."""

import math

import numpy as np

from cliquecut.vision._job import Array, bulk_range

_SAMPLE = 2**16  # pixels from which the range of the colours is taken


class Palette:
    """Sorts pixels into about `size` bins of like colour. `bins` has the image's shape."""

    def __init__(self, guide: Array, size: int, mask: Array | None = None) -> None:
        pixels = guide.reshape(-1, guide.shape[-1])
        inside = pixels if mask is None else pixels[mask.ravel()]
        sample = inside[:: len(inside) // _SAMPLE + 1]
        if pixels.shape[1] > 3:  # a histogram in more dimensions would be mostly empty
            axes = np.linalg.eigh(np.cov(sample, rowvar=False, bias=True))[1][:, -3:].astype(np.float32)
            pixels, sample = pixels @ axes, sample @ axes
        side = min(64, round(size ** (1 / pixels.shape[1])))
        self._shape = (side,) * pixels.shape[1]
        self.size = math.prod(self._shape)
        bins = np.zeros(len(pixels), np.intp)
        for channel, values in zip(pixels.T, sample.T, strict=True):
            low, high = bulk_range(values)
            bins *= side
            bins += ((channel - low) * (side / (high - low or 1.0))).clip(0, side - 1).astype(np.intp)
        self.bins = bins.reshape(guide.shape[:-1])

    def smoothed(self, counts: Array, width: float) -> Array:
        """(bins, classes) counts, each spread over about `width` bins along each channel."""
        from scipy.ndimage import gaussian_filter

        cube = counts.astype(np.float64).reshape(*self._shape, -1)
        spread = gaussian_filter(cube, [width] * len(self._shape) + [0], mode="nearest", truncate=3)
        return np.asarray(spread).reshape(self.size, -1)

    def standard_error(self, counts: Array) -> float:
        """Of the mean colour of the pixels counted, in bins."""
        cube, total = counts.reshape(self._shape), max(1, int(counts.sum()))
        levels, variance = np.arange(len(cube)), 0.0
        for axis in range(cube.ndim):
            shares = np.moveaxis(cube, axis, 0).reshape(len(cube), -1).sum(axis=1) / total
            variance += shares @ (levels - shares @ levels) ** 2 / cube.ndim
        return float(np.sqrt(variance / total))
