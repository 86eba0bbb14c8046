"""Segmentation from a few strokes, which refits its colour models as GrabCut does.

Inside this module `seeds` has the image's shape, and holds labels from 0 to n_labels - 1, or -1 if unknown.
`guide` is the image as (*shape, channels), and `spacing` is (n_axes,) with 1 as its least entry.
"""

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import real_array, whole_array
from cliquecut._limits import check_limit
from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import MAX_COSTS, Array, guide_image
from cliquecut.vision._job import Job
from cliquecut.vision.segmenting._boundaries import GridEdges, axis_steps, checked_spacing, edge_similarities
from cliquecut.vision.segmenting._colours import ColourBins
from cliquecut.vision.segmenting._layout import image_axes
from cliquecut.vision.segmenting._nearness import nearness_costs
from cliquecut.vision.segmenting._scene import on_grid
from cliquecut.vision.segmenting._stroke_colours import stroke_colours

# These were chosen on the validation split of MSRC-21 (docs/benchmarks.md). Costs are in nats.
_MIN_BOUNDARY_WEIGHT = 8.0  # an edge's weight if the strokes are tiny
_MAX_BOUNDARY_WEIGHT = 40.0  # an edge's weight if they are large
_EDGE_FLOOR = 0.03  # the share of that weight that is left at a sharp edge
_CONTRAST_RADIUS = 16  # contrast is measured against its mean within this many pixels
_COLOUR_BINS = 32**3  # the size of each label's colour histogram
_COLOUR_SIGMA = 0.5  # its least blur, in bins
_STANDARD_ERRORS = 2.0  # its further blur, in standard errors of the label's mean colour
_UNIFORM_SHARE = 0.1  # the weight of a uniform distribution that is added to it, for colours not yet seen
_COLOUR_FLOOR = 0.01  # added to a label's probability given a colour, which bounds the cost

_WHITE = 255  # the blank of a painted sheet, which must not pass for a label

# Estimates of peak memory. Larger jobs are refused.
_BYTES_PER_COST = 25
_BYTES_PER_PIXEL = 200


def scribble(
    image: ArrayLike,
    seeds: ArrayLike,
    spacing: ArrayLike | None = None,
    threads: int | None = None,
    *,
    mask: ArrayLike | None = None,
    time_limit: float | None = None,
) -> Array:
    """Label every pixel or voxel, from strokes of two or more labels.

    A pixel leans towards the label whose strokes it resembles, and can be reached from without crossing an
    edge or another label's colours. No label passes a closed stroke of another, or a gap in the mask.
    Boundaries cost more if even the least painted label has large strokes.

    Args:
        image: 2D or 3D, with any number of bands, first or last.
        seeds: for each pixel a label from 0 up, or -1 where it is unknown. Labels need not be consecutive.
            If no entry is negative, 0 stands for unknown, as in scikit-image.
        spacing: the size of a voxel along each axis.
        threads: the most threads to use; by default, the cores that the process may use.
        mask: true for the pixels to label; the others get -1, and strokes on them are ignored.
        time_limit: seconds for solving.

    Returns:
        Integer labels in the shape of `seeds`. Seeded pixels keep their labels.

    Examples:
        One stroke in the dark half of an image, and one in the bright half.

        >>> image = np.zeros((8, 10))
        >>> image[:, 5:] = 1
        >>> seeds = np.full((8, 10), -1)
        >>> seeds[2:6, 1] = 0
        >>> seeds[2:6, 8] = 7
        >>> vision.scribble(image, seeds)[0].tolist()
        [0, 0, 0, 0, 0, 7, 7, 7, 7, 7]

    References:
        C. Rother, V. Kolmogorov and A. Blake, "GrabCut: Interactive Foreground Extraction using Iterated
        Graph Cuts", SIGGRAPH 2004.
    """
    return run_scribble(Job(time_limit, threads=threads), image, seeds, spacing, mask)


def run_scribble(
    job: Job,
    image: ArrayLike,
    seeds: ArrayLike,
    spacing: ArrayLike | None,
    mask: ArrayLike | None = None,
    *,
    arranged: bool = False,
) -> Array:
    """Fit colour models to the strokes and solve; then refit them to that labelling and solve again.

    Args:
        arranged: the image is (*seeds.shape, n_bands), and every band is signal.
    """
    given_seeds = whole_array("seeds", seeds)
    image = real_array("image", image)
    if not arranged:
        image = image_axes(image, given_seeds.shape, "seeds").channels_last(image)
    shape = image.shape[:-1]
    inside = None if mask is None else on_grid("mask", mask, shape) != 0
    guide = guide_image(image, inside, may_have_alpha=not arranged)
    spacing = checked_spacing(spacing, len(shape))
    user_labels, seeds = _numbered_strokes(given_seeds.reshape(shape), inside)
    n_labels = len(user_labels)
    _check_size(seeds.size, n_labels)

    guide = stroke_colours(guide, seeds, spacing, inside)
    bins = ColourBins(guide, _COLOUR_BINS, inside)
    bin_costs = _colour_costs(bins, seeds, n_labels)
    leans = nearness_costs(guide, seeds, bins.of_pixel, bin_costs, spacing, inside)
    all_edges = _edges(guide, seeds, spacing, inside)

    def solve(bin_costs: Array, init: Array | None) -> Array:
        unary = bin_costs[bins.of_pixel]
        unary += leans
        model = cc.Model(unary, inside)
        for edges in all_edges:
            model.add(cc.Potts(), edges.stencil, edges.weights)
        return job.solve(model, "expansion", init=init)

    labels = solve(bin_costs, None)
    if not job.interrupted:  # a third round gains nothing
        labels = solve(_colour_costs(bins, labels, n_labels), labels)
    # Pixels outside the mask have the label -1, which picks the last code.
    return job.finish(np.append(user_labels, np.int32(-1))[labels].reshape(given_seeds.shape))


def _numbered_strokes(strokes: Array, mask: Array | None) -> tuple[Array, Array]:
    """Return the user's (n_labels,) label codes, and seeds that number them from 0, with -1 for unknown."""
    is_zero_unknown = strokes.min() >= 0
    if is_zero_unknown and 2 * np.count_nonzero(strokes == _WHITE) > strokes.size:
        raise ValueError(f"seeds is mostly {_WHITE}; expected -1 where it is unknown, or else 0")
    is_seeded = strokes > 0 if is_zero_unknown else strokes >= 0
    if is_seeded.all(where=True if mask is None else mask) and (mask is None or mask.any()):
        raise ValueError("seeds leaves no pixel unknown; expected -1 where it is unknown, or else 0")
    if mask is not None:
        is_seeded &= mask

    codes, numbers = np.unique(strokes[is_seeded], return_inverse=True)
    if len(codes) < 2:
        where = "" if mask is None else " inside the mask"
        hint = ". With no -1 in seeds, 0 stands for unknown" if is_zero_unknown else ""
        raise ValueError(
            f"seeds holds the labels {codes.tolist()}{where}; expected strokes of two or more, "
            f"such as an object and its background{hint}"
        )
    seeds = np.full(strokes.shape, -1, np.int32)
    seeds[is_seeded] = numbers
    return codes.astype(np.int64) if codes.dtype == np.uint64 else codes, seeds


def _check_size(n_pixels: int, n_labels: int) -> None:
    """Refuse a job that is too large."""
    check_limit("pixels times labels", n_pixels * n_labels, MAX_COSTS, "shrink the image")
    needed = n_pixels * (_BYTES_PER_COST * n_labels + _BYTES_PER_PIXEL)
    spare_bytes(needed, 0, "this segmentation", "shrink the image, or segment it in parts")


def _edges(guide: Array, seeds: Array, spacing: Array, mask: Array | None) -> list[GridEdges]:
    """Return contrast-sensitive edges along each axis, weighted by the size of the smallest label's strokes.

    Strokes are the only sign of how large the objects are, and a costly boundary would erase a small one.
    """
    n_axes = len(spacing)
    smallest_volume = np.bincount(seeds[seeds >= 0]).min() * spacing.prod()
    side = smallest_volume ** (1 / n_axes)
    weight = np.clip(side, _MIN_BOUNDARY_WEIGHT, _MAX_BOUNDARY_WEIGHT) / (n_axes - 1)
    steps = axis_steps(n_axes)
    similarities = edge_similarities(guide, steps, _CONTRAST_RADIUS / spacing, mask)
    return [
        GridEdges(step, float(weight / length) * (_EDGE_FLOOR + (1 - _EDGE_FLOOR) * similarity))
        for step, length, similarity in zip(steps, spacing, similarities, strict=True)
    ]


def _colour_costs(bins: ColourBins, labels: Array, n_labels: int) -> Array:
    """Return the (n_bins, n_labels) costs `-ln P(label | colour)`, as if all labels were equally common.

    Args:
        labels: (*shape), the pixels to learn from, with -1 for the others.
    """
    is_known = labels >= 0
    joint_index = bins.of_pixel[is_known] * n_labels + labels[is_known]
    histograms = np.bincount(joint_index, minlength=bins.count * n_labels).reshape(-1, n_labels)
    densities = []
    for histogram in histograms.T:
        sigma = _COLOUR_SIGMA + _STANDARD_ERRORS * bins.standard_error(histogram)
        densities.append(bins.smoothed(histogram / max(1, histogram.sum()), sigma))
    likelihood = np.hstack(densities) + _UNIFORM_SHARE / bins.count
    posterior = likelihood / likelihood.sum(axis=1, keepdims=True)
    return np.asarray(-np.log(_COLOUR_FLOOR + posterior), np.float32)
