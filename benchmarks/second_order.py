"""The default call under second-order priors, beside a named method, on one thread"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage, spatial
from skimage import data, segmentation, transform

import cliquecut as cc
from benchmarks.measure import header, in_turns, row

_SHRINK = 4  # the stereo pair is used at this fraction of its size
_DISPARITIES = 16  # its range at that size


class Job(NamedTuple):
    model: cc.Model
    reference_name: str
    reference: Callable  # takes the model, and returns a result


def _on_rows_and_columns(unary, potential, weight, values=None):
    model = cc.Model(unary)
    for line in ([(0, 0), (0, 1), (0, 2)], [(0, 0), (1, 0), (2, 0)]):
        model.add(potential, cc.Stencil(line), weight, values=values)
    return model


def _named(method):
    return method, partial(cc.solve, method=method, threads=1)


def _moves_from(start, model):
    labels = cc.solve(model, "expansion", init=start, threads=1).labels
    return cc.solve(model, cc.SoSPD(proposals="jump"), init=labels, threads=1)


def _motorcycle():
    """Both views, and the true disparities."""
    *views, truth = data.stereo_motorcycle()
    left, right = (transform.downscale_local_mean(view[:496, :736], (_SHRINK, _SHRINK, 1)) for view in views)
    return left, right, truth[_SHRINK // 2 : 496 : _SHRINK, _SHRINK // 2 : 736 : _SHRINK] / _SHRINK


def _matching(left, right, disparity):
    """Truncated differences of colour and gradient, at real disparities."""
    y, x = np.indices(left.shape[:2])
    warp = partial(ndimage.map_coordinates, coordinates=[y, x - disparity], order=1, mode="nearest")
    warped = np.stack([warp(right[..., channel]) for channel in range(3)], axis=-1)
    left_slope, right_slope = (np.gradient(view.mean(axis=-1), axis=1) for view in (left, right))
    colour = np.abs(left - warped).mean(axis=-1)
    return 0.3 * colour.clip(max=20) + np.abs(left_slope - warp(right_slope)).clip(max=6)


def _plane_proposals(left, right, count):
    """Disparity maps (height, width, count), which are planar on segmentations of growing scale."""
    rng = np.random.default_rng(0)
    costs = [ndimage.uniform_filter(_matching(left, right, d), 5) for d in np.arange(0, _DISPARITIES, 0.5)]
    local = np.argmin(costs, axis=0) / 2
    places = np.dstack([*np.indices(local.shape), np.ones(local.shape)])
    maps = np.zeros((*local.shape, count))
    for k, scale in enumerate(np.geomspace(20, 1500, count)):
        segments = segmentation.felzenszwalb(left / 255, scale, 0.5, int(scale / 4) + 15)
        for segment in range(segments.max() + 1):
            inside = segments == segment
            maps[inside, k] = _robust_plane(places[inside], local[inside], rng)
    return maps.clip(0, _DISPARITIES)


def _robust_plane(places, heights, rng):
    """RANSAC: the heights at `places` (n, 3) of the plane that most of `heights` (n,) are near."""
    picks = rng.integers(len(heights), size=(30, 3))
    planes = (np.linalg.pinv(places[picks]) @ heights[picks][..., None])[..., 0]
    is_near = np.abs(planes @ places.T - heights) < 0.6
    inliers = is_near[is_near.sum(axis=1).argmax()]
    return places @ np.linalg.lstsq(places[inliers], heights[inliers], rcond=None)[0]


def _capped_bend(depths):
    return min(abs(depths[0] - 2 * depths[1] + depths[2]), 1.0)


def plane_stereo(count=14):
    """Woodford et al., 2008: a label is a proposal, and a clique bends with the real disparities chosen."""
    left, right, _ = _motorcycle()
    maps = _plane_proposals(left, right, count)
    unary = np.stack([_matching(left, right, maps[..., k]) for k in range(count)], axis=-1)
    return Job(_on_rows_and_columns(unary, cc.Function(_capped_bend), 6, maps), *_named("sospd"))


def wide_stereo(n_labels=101):
    left, right, _ = (image[30:110, 40:160] for image in _motorcycle())
    unary = np.stack([_matching(left, right, d) for d in np.linspace(0, _DISPARITIES, n_labels)], axis=-1)
    return Job(_on_rows_and_columns(unary, cc.Curvature(8), 1), *_named("expansion"))


def depth_completion(n_labels=128):
    """One pixel in twenty has a noisy depth, some of them wild, and the rest have none."""
    rng = np.random.default_rng(0)
    depth = _motorcycle()[2] * (n_labels - 1) / _DISPARITIES
    is_seen = np.isfinite(depth) & (rng.random(depth.shape) < 0.05)
    is_wild = rng.random(depth.shape) < 0.05
    wild = rng.uniform(0, n_labels - 1, depth.shape)
    seen = np.where(is_wild, wild, depth + rng.normal(0, 0.5, depth.shape))
    unary = np.zeros((*depth.shape, n_labels))
    unary[is_seen] = 8 * np.abs(seen[is_seen][:, None] - np.arange(n_labels)).clip(max=8)
    nearest = ndimage.distance_transform_edt(~is_seen, return_indices=True)[1]
    moves = partial(_moves_from, unary.argmin(axis=-1)[tuple(nearest)])
    return Job(_on_rows_and_columns(unary, cc.Curvature(9), 0.2), "moves from the nearest depth", moves)


def slanted_planes(side=120, n_labels=64):
    """Noisy matching costs around planes of whole slopes, where a first-order prior misleads."""
    rng = np.random.default_rng(0)
    places = np.indices((side, side)).transpose(1, 2, 0)
    centres = rng.integers(side, size=(side * side // 500, 2))
    slopes = rng.integers(-1, 2, centres.shape)
    cell = spatial.KDTree(centres).query(places)[1]
    truth = (n_labels // 2 + ((places - centres[cell]) * slopes[cell]).sum(axis=-1)).clip(0, n_labels - 1)
    errors = np.abs(truth[..., None] - np.arange(n_labels))
    unary = 6 * rng.random(errors.shape) + errors.clip(max=2)
    moves = partial(_moves_from, truth)
    return Job(_on_rows_and_columns(unary, cc.Curvature(4), 1), "moves from the truth", moves)


def _bend_of_vectors(v):
    return abs(v[0, 0] - 2 * v[1, 0] + v[2, 0]) + abs(v[0, 1] - 2 * v[1, 1] + v[2, 1])


def registration(nodes=30, reach=6, spacing=6):
    """Kwon et al., 2008: control points choose displacements in the plane, under a bending prior."""
    rng = np.random.default_rng(0)
    side = spacing * nodes
    moving = data.camera()[120 : 120 + side, 170 : 170 + side].astype(float)
    field = ndimage.gaussian_filter(rng.normal(size=(2, side, side)), (0, 25, 25))
    field *= 4.5 / np.abs(field).max()
    fixed = ndimage.map_coordinates(moving, np.indices(moving.shape) + field, order=1, mode="nearest")
    fixed += rng.normal(0, 8, fixed.shape)
    vectors = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    shifted = (ndimage.shift(moving, -vector, order=0, mode="nearest") for vector in vectors)
    unary = np.stack(
        [transform.downscale_local_mean(np.abs(image - fixed), spacing) for image in shifted], -1
    )
    model = _on_rows_and_columns(unary, cc.Function(_bend_of_vectors), 1, tuple(vectors.T))
    return Job(model, *_named("expansion"))


def run(problems):
    header("job", "method", "energy", "seconds", "reference", "its energy", "its seconds")
    for make in (plane_stereo, wide_stereo, depth_completion, slanted_planes, registration):
        job = make()
        ours, theirs = in_turns(
            [partial(cc.solve, job.model, threads=1), partial(job.reference, job.model)], 1
        )
        figures = [(f"{result.energy:,.1f}", f"{seconds:.2f}") for seconds, result in (ours, theirs)]
        row(make.__name__, ours[1].method, *figures[0], job.reference_name, *figures[1])
