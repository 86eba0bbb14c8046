"""Stereo matching under a curvature prior."""

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import integer
from cliquecut._limits import check_limit
from cliquecut._memory import spare_bytes
from cliquecut.vision._disparity_range import check_range
from cliquecut.vision._job import MAX_COSTS, Array, Job, byte_range, colours, image_array
from cliquecut.vision._matching import interpolated, matching_cost, seen_from_right
from cliquecut.vision._occlusion import consistent, filled_from_behind
from cliquecut.vision._planes import planar_proposals

_ROW, _COLUMN = ((0, 0), (0, 1), (0, 2)), ((0, 0), (1, 0), (2, 0))
# Weights, against matching costs that run from 0 to 100.
_SMOOTHNESS, _CAP = 30, 3
_BENDING, _BEND_CAP = 30, 1.5
_OCCLUDED = 2
# Smoothing falls to this share across differences of colour well above the contrast, in grey levels.
_EDGE_FLOOR, _CONTRAST = 0.25, 10
_BYTES_A_COST, _BYTES_A_PIXEL = 17, 700  # at the peak, without the flows that are kept if there is room


def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    time_limit: float | None = None,
    progress: bool = False,
    min_disparity: int = 0,
) -> Array:
    """Each pixel's float32 disparity d, to a quarter pixel: `left[y, x]` shows what `right[y, x - d]` does.

    Args:
        left: a rectified image, grey or colour. NaN marks a missing pixel, whose disparity is NaN too.
        right: the other one, of the same size.
        max_disparity: the largest disparity to consider.
        time_limit: seconds for solving.
        progress: show a progress bar.
        min_disparity: the smallest, which may be negative.

    Warns:
        UserWarning: if many pixels match best outside that range.
    """
    return run_stereo(Job(time_limit, progress), left, right, max_disparity, min_disparity)


def run_stereo(
    job: Job, left: ArrayLike, right: ArrayLike, max_disparity: int, min_disparity: int = 0
) -> Array:
    """Match each view by expansions, find occlusions where they disagree, then fuse planes into the left."""
    lowest = integer("min_disparity", min_disparity, minimum=-MAX_COSTS)
    disparities = range(lowest, integer("max_disparity", max_disparity, minimum=lowest + 1) + 1)
    left, right = checked_pair(left, right, disparities)
    check_range(left, right, disparities)
    cost, is_missing = matching_cost(left, right, disparities), np.isnan(left).any(axis=2)
    left, right = np.nan_to_num(left), np.nan_to_num(right)
    labels = _first_order(job, cost, left, 0.3)  # a label is a disparity less the lowest
    if not job.interrupted:
        from_right = _first_order(job, seen_from_right(cost, disparities), right, 0.4)
        reliable = consistent(labels + lowest, from_right + lowest) & ~is_missing
    if not job.interrupted:
        filled = filled_from_behind(labels, reliable)
        # Nothing matches an occluded pixel; it leans to the surface behind.
        steps = np.arange(len(disparities))
        leaning = _OCCLUDED * np.minimum(np.abs(steps - steps[:, None]), 4).astype(np.uint8)
        cost[~reliable] = leaning[filled[~reliable]]
        labels = _second_order(job, cost, left, filled, reliable)
    return job.finish(np.where(is_missing, np.nan, labels + lowest).astype(np.float32))


def _first_order(job: Job, cost: Array, image: Array, share: float) -> Array:
    edges = cc.Neighbors(4, guide=image, sigma=_CONTRAST * np.sqrt(image.shape[2]), floor=_EDGE_FLOOR)
    return job.solve(
        cc.Model(cost).add(cc.TruncatedLinear(_CAP), edges, _SMOOTHNESS), "expansion", share=share
    )


def _second_order(job: Job, cost: Array, image: Array, start: Array, reliable: Array) -> Array:
    steps = next((steps for steps in (4, 2) if steps * cost.size <= MAX_COSTS // 2), 1)
    model = cc.Model(interpolated(cost, steps))
    for axis, offsets in enumerate((_COLUMN, _ROW)):
        contrast = (np.diff(image, axis=axis) ** 2).mean(axis=2)
        contrast = (
            np.maximum(contrast[:-1], contrast[1:])
            if axis == 0
            else np.maximum(contrast[:, :-1], contrast[:, 1:])
        )
        weights = (
            _BENDING / steps**2 * (_EDGE_FLOOR + (1 - _EDGE_FLOOR) * np.exp(-contrast / (2 * _CONTRAST**2)))
        )
        model.add(cc.Curvature(cap=_BEND_CAP * steps**2, max_step=2 * steps), cc.Stencil(offsets), weights)
    proposals = (
        np.rint(steps * p).clip(0, model.n_labels - 1) for p in planar_proposals(image, start, reliable)
    )
    return job.solve(model, cc.SoSPD(proposals=proposals), init=steps * start) / steps


def checked_pair(left: ArrayLike, right: ArrayLike, disparities: range) -> tuple[Array, Array]:
    """Both images as float32 from 0 to 255, with the same channels."""
    pair = [colours(image_array(*named, may_lack=True)) for named in (("left", left), ("right", right))]
    (height, width), other = pair[0].shape[:2], pair[1].shape[:2]
    if other != (height, width):
        raise ValueError(
            f"left is {width}×{height} pixels but right is {other[1]}×{other[0]}; expected one size"
        )
    for name, disparity in (("max_disparity", disparities[-1]), ("min_disparity", disparities[0])):
        if abs(disparity) >= width:
            raise ValueError(f"{name} is {disparity}; expected a size of less than the width, {width}")
    costs = height * width * len(disparities)
    check_limit("pixels times disparities", costs, MAX_COSTS, "shrink the images")
    needed = costs * _BYTES_A_COST + height * width * _BYTES_A_PIXEL
    spare_bytes(needed, 0, "matching this pair", "shrink the images, or narrow the range of disparities")
    ranges = [byte_range(*pair)] * 2 if pair[0].dtype == pair[1].dtype else map(byte_range, pair)
    pair = [
        ((image - black) / step).clip(0, 255).astype(np.float32)
        for image, (black, step) in zip(pair, ranges, strict=True)
    ]
    if pair[0].shape != pair[1].shape:
        pair = [image.mean(axis=2, keepdims=True) for image in pair]
    return pair[0], pair[1]
