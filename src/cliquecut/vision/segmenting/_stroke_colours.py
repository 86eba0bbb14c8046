"""An image's colours, rescaled to show what tells the labels of some strokes apart.

`seeds` has the image's shape, and holds labels from 0 to n_labels - 1, or -1 if unknown.
"""

import numpy as np

from cliquecut.vision._arrays import Array, robust_range
from cliquecut.vision.segmenting._boundaries import axis_steps, edge_ends
from cliquecut.vision.segmenting._colours import MAX_CHANNELS, principal_components

# These were chosen on a chest CT and benchmarks/phantoms.py.
_N_QUANTILES = 33  # of a band's values on the strokes, between which it is rescaled linearly
_MAX_GAP = 30.0  # a wider gap between two quantiles is narrowed to this many times the noise
_LEAST_GAP = 0.02  # but not to less than this share of the strokes' range, as if there is no noise
_MARGIN = 0.5  # a band is clipped this far outside the strokes' range, as a share of that range
_LEAST_SPREAD = 0.1  # of a band within the labels, as a share of its spread over all strokes

# These were chosen on the validation split of MSRC-21 (docs/benchmarks.md).
_BLUR_PER_NOISE = 2.5  # the image's blur, in pixels, for noise as large as the contrast between labels
_MIN_BLUR = 0.5  # a smaller blur is skipped
_MAX_BLUR = 1.5  # a larger blur is cut to this


def stroke_colours(image: Array, seeds: Array, spacing: Array, mask: Array | None) -> Array:
    """Return (*shape, at most 3) float32 colours, whose standard deviation over the strokes is about 1.

    Args:
        image: (*shape, bands), finite.
        spacing: (n_axes,), with 1 as its least entry.
        mask: (*shape) bool, True for the pixels to label.
    """
    is_seeded = seeds >= 0
    colours = np.empty(image.shape, np.float32)
    for band in range(image.shape[-1]):
        values = _without_gaps(image[..., band].astype(np.float64), seeds)
        colours[..., band] = values / _spread_within_labels(values[is_seeded], seeds[is_seeded])
    if image.shape[-1] > MAX_CHANNELS:
        colours = colours @ principal_components(colours[is_seeded])
    colours = _blur_if_noisy(colours, seeds, spacing, mask)
    colours /= float(np.sqrt(colours[is_seeded].var(axis=0, dtype=np.float64).sum())) or 1.0
    return colours


def _without_gaps(band: Array, seeds: Array) -> Array:
    """Clip a band near the strokes' range, and narrow the stretches of it in which they have few values.

    Otherwise outliers, such as a CT's metal and padding, would dwarf the differences that matter.
    """
    knots = np.unique(np.quantile(band[seeds >= 0], np.linspace(0, 1, _N_QUANTILES)))
    if len(knots) == 1:  # the band tells no labels apart, but its edges may still bound them
        knots = np.unique(robust_range(band))
    if len(knots) == 1:
        return np.zeros(band.shape)
    span = knots[-1] - knots[0]
    widest_gap = max(_MAX_GAP * _noise(band[..., None], seeds) / span, _LEAST_GAP)
    gaps = np.minimum(np.diff(knots) / span, widest_gap)
    margin = _MARGIN * gaps.sum()
    knots = np.r_[knots[0] - margin * span, knots, knots[-1] + margin * span]
    return np.asarray(np.interp(band, knots, np.cumsum([0, margin, *gaps, margin])))


def _spread_within_labels(values: Array, labels: Array) -> float:
    """Return the standard deviation of (n,) values about their labels' means, as a unit for their band."""
    means = np.bincount(labels, values) / np.bincount(labels)
    if not np.ptp(values):
        return 1.0
    return float(max(np.std(values - means[labels]), _LEAST_SPREAD * values.std()))


def _noise(colours: Array, seeds: Array) -> float:
    """Return the median change of (*shape, channels) colours from a stroke's pixel to a neighbour."""
    is_seeded = seeds >= 0
    changes = []
    for step in axis_steps(seeds.ndim):
        first, second = edge_ends(colours, step)
        touches_stroke = np.logical_or(*edge_ends(is_seeded, step))
        changes.append(np.linalg.norm(first[touches_stroke] - second[touches_stroke], axis=-1))
    return float(np.median(np.concatenate(changes)))


def _blur_if_noisy(colours: Array, seeds: Array, spacing: Array, mask: Array | None) -> Array:
    """Return the colours, blurred if their noise rivals the differences between the labels' means."""
    from scipy.ndimage import gaussian_filter

    labels = seeds[seeds >= 0]
    sums = np.array([np.bincount(labels, channel) for channel in colours[seeds >= 0].T])
    contrast = float(np.linalg.norm(np.ptp(sums / np.bincount(labels), axis=1)))
    if not contrast:
        return colours
    blur = min(_MAX_BLUR, _BLUR_PER_NOISE * _noise(colours, seeds) / contrast)
    if blur < _MIN_BLUR:
        return colours
    sigmas = (*blur / spacing, 0)
    if mask is None:
        return np.asarray(gaussian_filter(colours, sigmas))
    # The mean is taken over the pixels inside alone.
    weights = mask[..., None].astype(np.float32)
    blurred = gaussian_filter(colours * weights, sigmas)
    return np.asarray(np.divide(blurred, gaussian_filter(weights, sigmas), out=blurred, where=weights > 0))
