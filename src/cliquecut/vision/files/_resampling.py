"""Looking a raster up at the voxels of another grid, its partner's.

Everything follows from one matrix, `to_cells`: (4, 4), from the partner's indices along X, Y and Z to the
raster's. To tell the two grids apart, the partner's has voxels and the raster's has cells.
"""

from dataclasses import replace

import numpy as np

from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import Raster, rearranged

# Grids that differ by less than this share of a voxel, on every axis, are the same. A round choice that
# allows for headers in single precision or with few digits.
SAME_GRID = 0.05
# Resampled scores reach this many cells past their faces, since a resampler rounds its grid's size.
_SCORE_MARGIN = 1.0


def grid_of(raster: Raster) -> Array:
    """Return the (3,) lengths of X, Y and Z. A missing axis has length 1."""
    lengths = dict(zip(raster.axes, raster.array.shape, strict=True))
    return np.array([lengths.get(axis, 1) for axis in "XYZ"])


def nearest_turn(to_cells: Array, cells: Array) -> Array:
    """Find the exchange and flips of the raster's axes that bring them nearest to the partner's.

    Returns:
        (4, 4), from the raster's indices to those of the turned raster.
    """
    from scipy.optimize import linear_sum_assignment

    # The assignment with the greatest product of steps does not depend on the sizes of the voxels.
    steps = np.maximum(np.abs(to_cells[:3, :3]), np.finfo(float).tiny)
    turn = np.diag([0, 0, 0, 1.0])
    for old_axis, new_axis in zip(*linear_sum_assignment(np.log(steps), maximize=True), strict=True):
        is_flipped = to_cells[old_axis, new_axis] < 0
        turn[new_axis, old_axis] = -1 if is_flipped else 1
        turn[new_axis, 3] = cells[old_axis] - 1 if is_flipped else 0
    return turn


def turned(raster: Raster, to_cells: Array) -> tuple[Raster, Array]:
    """View a raster, whose first axes are X, Y and Z, as `nearest_turn` says. Return `to_cells` too."""
    turn = nearest_turn(to_cells, grid_of(raster))
    old_axes = np.abs(turn[:3, :3]).argmax(axis=1).tolist()
    flipped = tuple(np.flatnonzero(turn[:3, :3].sum(axis=1) < 0).tolist())

    def view(array: Array) -> Array:
        return np.flip(np.moveaxis(array, old_axes, (0, 1, 2)), flipped)

    no_data = None if raster.no_data is None else view(raster.no_data)
    alpha = None if raster.alpha is None else view(raster.alpha)
    return replace(raster, array=view(raster.array), no_data=no_data, alpha=alpha), turn @ to_cells


def stretch(cells: Array, voxels: Array) -> Array:
    """Return the `to_cells` of two grids that have the same faces."""
    to_cells = np.diag([*(cells / voxels), 1])
    to_cells[:3, 3] = (cells / voxels - 1) / 2
    return to_cells


def corner_error(linear: Array, offset: Array | float, voxels: Array) -> float:
    """Return the largest entry of `linear @ corner + offset`, over the outer corners of a grid."""
    at_centre = linear @ (voxels - 1) / 2 + offset
    return float((np.abs(at_centre) + np.abs(linear) @ voxels / 2).max())


def face_error(to_cells: Array, cells: Array, voxels: Array) -> float:
    """Return how far the raster's corners are from the partner's, in voxels along the worst axis."""
    error = (to_cells - stretch(cells, voxels))[:3] * (voxels / cells)[:, None]
    return corner_error(error[:, :3], error[:, 3], voxels)


def sampled(raster: Raster, to_cells: Array, voxels: Array, is_scores: bool) -> tuple[Raster, Array]:
    """Look a turned raster up at the partner's voxels.

    Returns:
        The new raster, and (*voxels) bool that is True where the old one reaches.
    """
    cells = grid_of(raster)
    shift = np.eye(4)
    shift[:3, 3] = np.rint((to_cells[:3, :3] - np.eye(3)) @ (voxels - 1) / 2 + to_cells[:3, 3])
    error = (to_cells - shift)[:3]
    is_exact = corner_error(error[:, :3], error[:, 3], voxels) <= SAME_GRID
    start = shift[:3, 3].astype(int)
    if is_exact and (start >= 0).all() and (start + voxels <= cells).all():
        # A view, so that a file that is mapped to memory stays unread.
        window = tuple(map(slice, start, start + voxels))
        no_data = None if raster.no_data is None else raster.no_data[window]
        alpha = None if raster.alpha is None else raster.alpha[window]
        cropped = replace(raster, array=raster.array[window], no_data=no_data, alpha=alpha)
        return cropped, np.broadcast_to(True, tuple(voxels))

    # For each voxel there are its values, and about 32 bytes for indices and one interpolated band.
    bytes_per_voxel = raster.array[0, 0, 0].nbytes + 32
    spare_bytes(bytes_per_voxel * voxels.prod(dtype=float), 0, "resampling", "cut out a part")
    is_smooth = is_scores and not is_exact
    nearest, is_covered = nearest_cells(to_cells, cells, voxels, _SCORE_MARGIN if is_smooth else 0)
    array = raster.array[nearest]
    if is_smooth:
        _interpolate(raster, to_cells, array)
    if not is_scores:
        array[~is_covered] = 0
    no_data = None if raster.no_data is None else raster.no_data[nearest]
    if not is_covered.all() and (is_scores or not raster.names):
        is_outside = rearranged(~is_covered, "XYZ", raster.pixel_axes)
        if no_data is None:
            lengths = zip(raster.axes, array.shape, strict=True)
            no_data = np.zeros([length for axis, length in lengths if axis != "C"], bool)
        no_data |= is_outside
    alpha = None if raster.alpha is None else raster.alpha[nearest]
    return replace(raster, array=array, no_data=no_data, alpha=alpha), is_covered


def nearest_cells(
    to_cells: Array, cells: Array, voxels: Array, margin: float
) -> tuple[tuple[Array, ...], Array]:
    """Find the cell that is nearest to each voxel.

    Returns:
        Three arrays of indices that broadcast to (*voxels), and (*voxels) bool that is True where a voxel
        lies at most `margin` cells outside the raster.
    """
    indices = np.indices(tuple(voxels), sparse=True)
    nearest = []
    is_covered = np.ones(voxels, bool)
    for row, n_cells in zip(to_cells[:3], cells, strict=True):
        # Zero terms are left out, so that the arrays of parallel grids stay one-dimensional.
        terms = (step * index for step, index in zip(row[:3], indices, strict=True) if step)
        from_face = np.asarray(sum(terms, row[3] + 0.5))
        is_covered &= (from_face >= -margin) & (from_face < n_cells + margin)
        nearest.append(from_face.clip(0, n_cells - 1).astype(np.intp))
    return tuple(nearest), is_covered


def _interpolate(scores: Raster, to_cells: Array, output: Array) -> None:
    """Overwrite the nearest scores in `output` with linear ones, except next to cells without a number."""
    from scipy.ndimage import affine_transform

    for band in np.ndindex(scores.array.shape[3:]):
        values = scores.array[..., *band].astype(np.result_type(scores.array.dtype, np.float32))
        if scores.no_data is not None:
            values[scores.no_data.any(axis=tuple(range(3, scores.no_data.ndim)))] = np.nan
        linear = affine_transform(values, to_cells, output_shape=output.shape[:3], order=1, mode="nearest")
        if output.dtype.kind != "f":
            linear = np.rint(linear)
        np.copyto(output[..., *band], linear, casting="unsafe", where=np.isfinite(linear))
