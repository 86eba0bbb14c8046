"""Contrast-sensitive weights for the edges of a grid: a boundary costs less where the image changes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import finite_array, refuse_where
from cliquecut.vision._arrays import Array

Step = tuple[int, ...]  # the offset from an edge's first pixel to its second; no entry is negative

# The most by which the local mean of d² may exceed a mean that is robust against a few huge values, such as
# those of a hot pixel or of metal in CT. It was chosen on MSRC-21.
_MAX_OVER_ROBUST_MEAN = 2.5


class GridEdges(NamedTuple):
    """The weighted edges of a grid along one step."""

    step: Step
    weights: Array  # the grid's shape minus the step

    @property
    def stencil(self) -> cc.Stencil:
        return cc.Stencil([(0,) * len(self.step), self.step])


def checked_spacing(spacing: ArrayLike | None, n_axes: int) -> Array:
    """Return the (n_axes,) sides of a voxel, scaled so that the shortest is 1."""
    lengths = finite_array("spacing", 1 if spacing is None else spacing)
    refuse_where("spacing", lengths, lengths <= 0, "a positive length")
    if lengths.shape not in ((), (n_axes,)):
        raise ValueError(f"spacing has shape {lengths.shape}; expected a length for each of {n_axes} axes")
    return np.asarray(np.broadcast_to(lengths, n_axes) / lengths.min())


def axis_steps(n_axes: int) -> list[Step]:
    """List the unit step along each axis."""
    return [tuple(row) for row in np.eye(n_axes, dtype=int).tolist()]


def edge_ends(grid: Array, step: Step) -> tuple[Array, Array]:
    """View the values at the first end and at the second end of every edge along a step."""
    first = tuple(slice(-offset or None) for offset in step)
    second = tuple(slice(offset, None) for offset in step)
    return grid[first], grid[second]


def edge_similarities(guide: Array, steps: list[Step], radii: Array, mask: Array | None) -> list[Array]:
    """Compute `exp(-d² / 2σ²)` for every edge, where d is the image's difference across the edge.

    σ² is the local mean of d², and d counts as 0 outside the image and the mask. So an edge's weight depends
    on nothing that is far from it, nor on how much of the array is empty. A few huge differences cannot
    raise σ² far.

    Args:
        guide: (*shape, channels).
        radii: (n_axes,), the pixels along each axis over which the mean is taken.
        mask: (*shape) bool, True for the pixels to label.

    Returns:
        For each step, a float32 array of the grid's shape minus the step.
    """
    # Scaling by a power of two is exact, and keeps the squares within float32.
    magnitude = max(abs(float(guide.max())), abs(float(guide.min()))) or 1.0
    scale = 2.0 ** -np.round(np.log2(magnitude))
    dtype = np.result_type(guide.dtype, np.float32)
    channels = np.multiply(np.moveaxis(guide, -1, 0), scale, dtype=dtype, order="C")

    squares_by_step = []
    pixel_sums = np.zeros(guide.shape[:-1], np.float32)  # of d² over the edges at each pixel
    for step in steps:
        squares = np.zeros(edge_ends(pixel_sums, step)[0].shape, np.float32)
        for channel in channels:
            squares += np.square(np.subtract(*edge_ends(channel, step)))
        if mask is not None:
            squares *= np.logical_and(*edge_ends(mask, step))
        for end in edge_ends(pixel_sums, step):
            end += squares
        squares_by_step.append(squares)

    variance = _bounded_mean(pixel_sums, 2 * np.rint(radii).astype(int) + 1)
    variance = np.maximum(variance / (2 * len(steps)), 1e-30)
    # The variances at an edge's two ends add up to its 2σ².
    return [
        np.exp(-squares / np.add(*edge_ends(variance, step)))
        for step, squares in zip(steps, squares_by_step, strict=True)
    ]


def _bounded_mean(squares: Array, window: Array) -> Array:
    """Return the mean of (*shape) squares in a window, but at most a few times their robust mean.

    The robust one is the power mean, with exponent 1/4, of the squares that are not 0.
    """
    from scipy.ndimage import uniform_filter

    share = uniform_filter(squares > 0, window, np.float32, mode="constant")
    bound = uniform_filter(np.sqrt(np.sqrt(squares)), window, mode="constant")
    bound /= np.maximum(share, 1e-12, out=share)
    np.square(np.square(bound, out=bound), out=bound)
    bound *= _MAX_OVER_ROBUST_MEAN
    return np.asarray(np.minimum(uniform_filter(squares, window, mode="constant"), bound, out=bound))
