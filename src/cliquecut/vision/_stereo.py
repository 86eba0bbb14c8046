"""Stereo matching under a curvature prior.

1. TRW-S with a first-order prior gives each view whole disparities.
2. Pixels on which the two views disagree count as occluded.
3. Planar proposals are fused into the left view under a second-order prior, at sub-pixel disparities.
"""

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import integer
from cliquecut._limits import check_limit
from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import MAX_COSTS, Array, byte_scale, image_array, without_alpha
from cliquecut.vision._disparity_range import check_range
from cliquecut.vision._job import Job
from cliquecut.vision._matching import matching_cost, right_view_cost, subpixel_cost
from cliquecut.vision._occlusion import filled_from_behind, left_right_consistent
from cliquecut.vision._planes import planar_proposals

_COLUMN_TRIPLE = ((0, 0), (1, 0), (2, 0))
_ROW_TRIPLE = ((0, 0), (0, 1), (0, 2))

# The energy's parameters are round values, chosen by hand. Matching costs run from 0 to 100.
_SMOOTHNESS = 30  # the first-order cost for each pixel of difference between neighbours' disparities
_SMOOTHNESS_CAP = 3  # the difference, in pixels, past which that cost stops growing
_CURVATURE = 30  # the second-order cost of a second difference of one pixel, which counts squared
_CURVATURE_CAP = 1.5  # the squared second difference past which that cost stops growing
_OCCLUSION_WEIGHT = 2  # an occluded pixel's cost for each pixel of disparity away from the background's
_OCCLUSION_CAP = 4  # the distance, in pixels, past which that cost stops growing
_CONTRAST = 10  # the colour difference, in grey levels, around which both priors weaken
_EDGE_FLOOR = 0.25  # the share of their weight that is left at a sharp edge

# Of TRW-S on each view. On the Middlebury pairs, neither more of them nor expansions get more pixels right.
_ITERATIONS = 6

# Estimates of peak memory, without the flows that are kept if there is room. Larger jobs are refused.
_BYTES_PER_COST = 17
_BYTES_PER_PIXEL = 700


def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    time_limit: float | None = None,
    progress: bool = False,
    min_disparity: int = 0,
    threads: int | None = None,
) -> Array:
    """Find the disparity of each pixel of a rectified pair's left image.

    The cost of a match adds a colour difference and a census distance, both of which saturate. Each view is
    matched by TRW-S. Where the two disagree, a pixel is taken as occluded and leans to the surface behind.
    Planes are then fitted to the segments of several segmentations, and SoSPD fuses them under a prior on
    curvature.

    Args:
        left: a rectified image, grey or colour. NaN marks a missing pixel, whose disparity is NaN too.
        right: the other one, of the same size.
        max_disparity: the largest disparity to consider.
        time_limit: seconds for solving.
        progress: show a progress bar.
        min_disparity: the smallest, which may be negative.
        threads: the most threads to use; by default, the cores that the process may use. The result is the
            same for any.

    Returns:
        (height, width) float32 disparities d, to a quarter pixel: `left[y, x]` matches `right[y, x - d]`.

    Raises:
        ValueError: if the views match much better the other way round, unless `min_disparity` is negative.

    Warns:
        UserWarning: if over 5% of the pixels match clearly better outside the range.

    Examples:
        Two views of a random texture, three pixels apart.

        >>> texture = np.random.default_rng(0).integers(256, size=(16, 43), dtype=np.uint8)
        >>> disparity = vision.stereo(texture[:, :40], texture[:, 3:], max_disparity=6)
        >>> disparity.shape, float(np.median(disparity))
        ((16, 40), 3.0)

    References:
        O. Woodford, P. Torr, I. Reid and A. Fitzgibbon, "Global Stereo Reconstruction under Second-Order
        Smoothness Priors", PAMI 2009.
    """
    return run_stereo(Job(time_limit, progress, threads), left, right, max_disparity, min_disparity)


def run_stereo(
    job: Job, left: ArrayLike, right: ArrayLike, max_disparity: int, min_disparity: int = 0
) -> Array:
    """Run the three stages. A label is a disparity minus the lowest one."""
    lowest = integer("min_disparity", min_disparity, minimum=-MAX_COSTS)
    highest = integer("max_disparity", max_disparity, minimum=lowest + 1)
    disparities = range(lowest, highest + 1)
    left, right = checked_pair(left, right, disparities)
    check_range(left, right, disparities)
    cost = matching_cost(left, right, disparities)
    is_missing = np.isnan(left).any(axis=2)
    left = np.nan_to_num(left)
    right = np.nan_to_num(right)

    # Each view gets about 30% of the time limit, and the last stage gets the rest.
    labels = _solve_first_order(job, cost, left, time_share=0.3)
    if not job.interrupted:
        right_labels = _solve_first_order(job, right_view_cost(cost, disparities), right, time_share=0.4)
        reliable = left_right_consistent(labels + lowest, right_labels + lowest) & ~is_missing
    if not job.interrupted:
        filled = filled_from_behind(labels, reliable)
        # An occluded pixel has no match, so its costs only draw it towards the background.
        cost[~reliable] = _occlusion_costs(len(disparities))[filled[~reliable]]
        labels = _solve_second_order(job, cost, left, filled, reliable)
    return job.finish(np.where(is_missing, np.nan, labels + lowest).astype(np.float32))


def _occlusion_costs(n_labels: int) -> Array:
    """Return the (n_labels, n_labels) unary costs of an occluded pixel, by the background's label."""
    labels = np.arange(n_labels)
    distance = np.abs(labels - labels[:, None])
    return np.asarray(_OCCLUSION_WEIGHT * np.minimum(distance, _OCCLUSION_CAP), np.uint8)


def _solve_first_order(job: Job, cost: Array, image: Array, time_share: float) -> Array:
    """Return (height, width) labels under a contrast-sensitive truncated linear prior."""
    edges = cc.Neighbors(4, guide=image, sigma=_CONTRAST * np.sqrt(image.shape[2]), floor=_EDGE_FLOOR)
    model = cc.Model(cost).add(cc.TruncatedLinear(_SMOOTHNESS_CAP), edges, _SMOOTHNESS)
    return job.solve(model, cc.TRWS(iterations=_ITERATIONS), share=time_share)


def _solve_second_order(job: Job, cost: Array, image: Array, start: Array, reliable: Array) -> Array:
    """Refine the (height, width) labels `start` under the curvature prior, and return fractional labels."""
    # Quarter pixels, or coarser steps if the cost volume would grow too large.
    steps = next((steps for steps in (4, 2) if steps * cost.size <= MAX_COSTS // 2), 1)
    model = cc.Model(subpixel_cost(cost, steps))
    for axis, triple in enumerate((_COLUMN_TRIPLE, _ROW_TRIPLE)):
        curvature = cc.Curvature(cap=_CURVATURE_CAP * steps**2, max_step=2 * steps)
        model.add(curvature, cc.Stencil(triple), _CURVATURE / steps**2 * _triple_weights(image, axis))
    planes = planar_proposals(image, start, reliable)
    proposals = (np.rint(steps * disparity).clip(0, model.n_labels - 1) for disparity in planes)
    return job.solve(model, cc.SoSPD(proposals=proposals), init=steps * start) / steps


def _triple_weights(image: Array, axis: int) -> Array:
    """Weigh each three pixels in a line along an axis, from 1 down to the floor across a sharp edge."""
    contrast = (np.diff(image, axis=axis) ** 2).mean(axis=2)
    if axis == 0:
        strongest = np.maximum(contrast[:-1], contrast[1:])
    else:
        strongest = np.maximum(contrast[:, :-1], contrast[:, 1:])
    return np.asarray(_EDGE_FLOOR + (1 - _EDGE_FLOOR) * np.exp(-strongest / (2 * _CONTRAST**2)))


def checked_pair(left: ArrayLike, right: ArrayLike, disparities: range) -> tuple[Array, Array]:
    """Check a pair, and return both images as (height, width, channels) float32 from 0 to 255."""
    left = without_alpha(image_array("left", left, allow_nan=True))
    right = without_alpha(image_array("right", right, allow_nan=True))
    height, width = left.shape[:2]
    if right.shape[:2] != (height, width):
        raise ValueError(
            f"left is {width}×{height} pixels but right is {right.shape[1]}×{right.shape[0]}; "
            "expected one size"
        )
    for name, disparity in (("max_disparity", disparities[-1]), ("min_disparity", disparities[0])):
        if abs(disparity) >= width:
            raise ValueError(f"{name} is {disparity}; expected a size of less than the width, {width}")
    n_costs = height * width * len(disparities)
    check_limit("pixels times disparities", n_costs, MAX_COSTS, "shrink the images")
    needed = n_costs * _BYTES_PER_COST + height * width * _BYTES_PER_PIXEL
    spare_bytes(needed, 0, "matching this pair", "shrink the images, or narrow the range of disparities")

    if left.dtype == right.dtype:
        left_scale = right_scale = byte_scale(left, right)
    else:
        left_scale = byte_scale(left)
        right_scale = byte_scale(right)
    left = _as_grey_levels(left, *left_scale)
    right = _as_grey_levels(right, *right_scale)
    if left.shape != right.shape:  # one is grey and the other is colour
        return left.mean(axis=2, keepdims=True), right.mean(axis=2, keepdims=True)
    return left, right


def _as_grey_levels(image: Array, black: float, step: float) -> Array:
    return np.asarray(((image - black) / step).clip(0, 255), np.float32)
