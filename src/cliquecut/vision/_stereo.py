"""Stereo matching under a curvature prior."""

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import integer
from cliquecut._limits import check_limit
from cliquecut.vision._job import MAX_COSTS, Array, Job, byte_range, colours, image_array
from cliquecut.vision._matching import interpolated, matching_cost, refuse_swapped, seen_from_right
from cliquecut.vision._occlusion import consistent, filled_from_behind
from cliquecut.vision._planes import planar_proposals

_ROW, _COLUMN = ((0, 0), (0, 1), (0, 2)), ((0, 0), (1, 0), (2, 0))
# Weights, against matching costs that run from 0 to 100.
_SMOOTHNESS, _CAP = 30, 3
_BENDING, _BEND_CAP = 30, 1.5
_OCCLUDED = 2
# Smoothing falls to this share across differences of colour well above the contrast, in grey levels.
_EDGE_FLOOR, _CONTRAST = 0.25, 10


def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    time_limit: float | None = None,
    progress: bool = False,
) -> Array:
    """Each pixel's float32 disparity d, to a quarter pixel: `left[y, x]` shows what `right[y, x - d]` does.

    Args:
        left: a rectified image, grey or colour.
        right: the other one, of the same size.
        max_disparity: the largest disparity to consider; the smallest is 0.
        time_limit: seconds for solving.
        progress: show a progress bar.
    """
    return run_stereo(Job(time_limit, progress), left, right, max_disparity)


def run_stereo(job: Job, left: ArrayLike, right: ArrayLike, max_disparity: int) -> Array:
    """Match each view by expansions, find occlusions where they disagree, then fuse planes into the left."""
    left, right = checked_pair(left, right, max_disparity)
    refuse_swapped(left, right, max_disparity)
    cost = matching_cost(left, right, max_disparity)
    disparity = _first_order(job, cost, left, 0.3)
    if not job.interrupted:
        reliable = consistent(disparity, _first_order(job, seen_from_right(cost), right, 0.4))
    if not job.interrupted:
        filled = filled_from_behind(disparity, reliable)
        # Nothing matches an occluded pixel; it leans to the surface behind.
        leaning = np.minimum(np.abs(np.arange(max_disparity + 1) - filled[~reliable, None]), 4)
        cost[~reliable] = _OCCLUDED * leaning
        disparity = _second_order(job, cost, left, filled, reliable)
    return job.finish(disparity.astype(np.float32))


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


def checked_pair(left: ArrayLike, right: ArrayLike, max_disparity: int) -> tuple[Array, Array]:
    """Both images as float32 from 0 to 255, with the same channels."""
    pair = [colours(image_array("left", left)), colours(image_array("right", right))]
    (height, width), other = pair[0].shape[:2], pair[1].shape[:2]
    if other != (height, width):
        raise ValueError(
            f"left is {width}×{height} pixels but right is {other[1]}×{other[0]}; expected one size"
        )
    if integer("max_disparity", max_disparity, minimum=1) >= width:
        raise ValueError(f"max_disparity is {max_disparity}; expected less than the width, {width}")
    check_limit(
        "pixels times disparities", height * width * (max_disparity + 1), MAX_COSTS, "shrink the images"
    )
    ranges = [byte_range(*pair)] * 2 if pair[0].dtype == pair[1].dtype else map(byte_range, pair)
    pair = [
        ((image - black) / step).astype(np.float32) for image, (black, step) in zip(pair, ranges, strict=True)
    ]
    if pair[0].shape != pair[1].shape:
        pair = [image.mean(axis=2, keepdims=True) for image in pair]
    return pair[0], pair[1]
