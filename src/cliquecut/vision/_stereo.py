"""Stereo matching under a curvature prior."""

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import integer
from cliquecut._limits import check_limit
from cliquecut.vision._job import MAX_COSTS, Array, Job, byte_range, colours, image_array
from cliquecut.vision._matching import matching_cost

_ROW, _COLUMN = ((0, 0), (0, 1), (0, 2)), ((0, 0), (1, 0), (2, 0))


def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    time_limit: float | None = None,
    progress: bool = False,
) -> Array:
    """The float32 disparity d of each pixel: `left[y, x]` shows what `right[y, x - d]` does.

    Args:
        left: a rectified image, grey or colour.
        right: the other one, of the same size.
        max_disparity: the largest disparity to consider; the smallest is 0.
        time_limit: seconds for solving.
        progress: show a progress bar.
    """
    return run_stereo(Job(time_limit, progress), left, right, max_disparity)


def run_stereo(job: Job, left: ArrayLike, right: ArrayLike, max_disparity: int) -> Array:
    model = cc.Model(matching_cost(*checked_pair(left, right, max_disparity), max_disparity))
    for offsets in (_COLUMN, _ROW):
        model.add(cc.Curvature(cap=4, max_step=10), cc.Stencil(offsets), weights=10)
    return job.finish(job.solve(model, "sospd").astype(np.float32))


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
