"""Putting one raster on the grid of another, its partner, by what their files say of where they lie.

Everything follows from one matrix, `to_cells`: (4, 4), from the partner's indices along X, Y and Z to the
raster's. To tell the two grids apart, the partner's has voxels and the raster's has cells.
"""

from dataclasses import replace

import numpy as np

from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import RAS, Geometry, Raster, rearranged

# Grids that differ by less than this share of a voxel, on every axis, are the same. A round choice that
# allows for headers in single precision or with few digits.
_SAME_GRID = 0.05
# Coarse scores cover the same extent if no face is off by more than this share of a voxel. Resampling to
# half the size moves the faces by half a voxel, if it keeps the first voxel's centre as ITK does.
_SAME_EXTENT = 0.5 + _SAME_GRID
# Resampled scores reach this many cells past their faces, since a resampler rounds its grid's size.
_SCORE_MARGIN = 1.0
# Rasters that share less than this part of the smaller one are taken for a mix-up. A round choice.
_LEAST_OVERLAP = 0.5


def align(
    raster: Raster,
    onto: Raster,
    *,
    is_scores: bool = False,
    names: tuple[object, object] = ("it", "the image"),
) -> Raster:
    """Return the raster on its partner's grid, with its axes of space in the partner's order.

    Flips, exchanges of axes, crops and shifts by whole voxels are exact. Other grids are resampled. Where the
    raster does not reach, it gets `no_data`; but a segmentation with named segments is 0 there.

    If either file does not say where it lies, only the order of the axes changes, or nothing if they have no
    names. The caller must then check that the shapes fit.

    Args:
        is_scores: interpolate linearly, not by the nearest cell, and leave a coarser grid over the same
            extent coarse.
        names: what errors call the raster and its partner, such as their paths.

    Raises:
        ValueError: the two have different coordinate systems, or hardly overlap.
    """
    if not {"X", "Y"} <= set(raster.axes) & set(onto.axes):
        return raster
    if is_scores:
        raster = _slices_as_classes(raster, onto)
    to_cells = _index_map(raster, onto, names)
    if to_cells is None:
        return _on_partners_grid(raster, onto)

    # The work is done on the axes X, Y, Z and then any others.
    others = "".join(axis for axis in raster.axes if axis not in "XYZ")
    moved, to_cells = _turned(raster.transposed("XYZ" + others), to_cells)
    cells = _grid(moved)
    voxels = _grid(onto)
    is_same_extent = _face_error(to_cells, cells, voxels) <= _SAME_EXTENT
    if is_scores and is_same_extent and (cells <= voxels).all() and (cells < voxels).any():
        affine = _placed(onto).affine @ np.linalg.inv(_stretch(cells, voxels))
        moved = replace(moved, geometry=replace(_placed(onto), affine=affine))
    else:
        moved, is_covered = _sampled(moved, to_cells, voxels, is_scores)
        size_in_voxels = cells.prod() / abs(np.linalg.det(to_cells))
        n_covered = np.count_nonzero(is_covered)
        # A raster that is thinner than a voxel may cover few centres, but has to cover some.
        if n_covered < max(1, int(_LEAST_OVERLAP * min(size_in_voxels, voxels.prod()))):
            raise ValueError(
                f"{names[0]} and {names[1]} differ in place or orientation: the first covers "
                f"{n_covered / voxels.prod():.0%} of the second, and lies mostly outside it"
            )
        moved = replace(moved, geometry=onto.geometry)
    return moved.transposed(_partners_order(raster, onto))


def _grid(raster: Raster) -> Array:
    """Return the (3,) lengths of X, Y and Z. A missing axis has length 1."""
    lengths = dict(zip(raster.axes, raster.array.shape, strict=True))
    return np.array([lengths.get(axis, 1) for axis in "XYZ"])


def _placed(raster: Raster) -> Geometry:
    assert raster.geometry is not None
    return raster.geometry


def _slices_as_classes(scores: Raster, onto: Raster) -> Raster:
    """Read Z as the classes if a picture's scores have no other axis for them, as in a 3D NIfTI file."""
    if "Z" in onto.axes or sorted(scores.axes) != ["X", "Y", "Z"] or scores.no_data is not None:
        return scores
    return replace(scores, axes=scores.axes.replace("Z", "C"))


def _partners_order(raster: Raster, onto: Raster) -> str:
    """Return the raster's axes, with those of space replaced by the partner's."""
    space = "".join(axis for axis in onto.axes if axis in "XYZ")
    first = min(raster.axes.index(axis) for axis in "XYZ" if axis in raster.axes)
    others = "".join(axis for axis in raster.axes if axis not in "XYZ")
    return others[:first] + space + others[first:]


def _on_partners_grid(raster: Raster, onto: Raster) -> Raster:
    """Match the axes by their names alone, and take the partner's geometry if the sizes are equal."""
    is_same_size = (_grid(raster) == _grid(onto)).all()
    if not is_same_size and ("Z" in raster.axes) != ("Z" in onto.axes):
        return raster
    ordered = raster.transposed(_partners_order(raster, onto))
    return replace(ordered, geometry=onto.geometry) if is_same_size else ordered


def _index_map(raster: Raster, onto: Raster, names: tuple[object, object]) -> Array | None:
    """Return `to_cells`, or None if either file does not say where it lies."""
    own = raster.geometry
    partner = onto.geometry
    if own is None or partner is None or own.space is None or partner.space is None:
        return None
    _check_same_space(own.space, partner.space, names)
    if own.space == RAS and own.unit and partner.unit:
        own = own.in_millimetres()
        partner = partner.in_millimetres()
    for name, geometry in zip(names, (own, partner), strict=True):
        if not np.isfinite(geometry.affine).all() or np.linalg.matrix_rank(geometry.affine[:3, :3]) < 3:
            raise ValueError(f"the voxels of {name} have no size; its affine is {geometry.affine.tolist()}")
    to_cells = np.linalg.inv(own.affine) @ partner.affine
    cells = _grid(raster)
    voxels = _grid(onto)
    if cells[2] == voxels[2] == 1 and not ("Z" in raster.axes and "Z" in onto.axes):
        # A 2D file need not keep its slice's position or thickness.
        to_cells[2] = to_cells[:, 2] = (0, 0, 1, 0)
        if np.linalg.matrix_rank(to_cells[:2, :2]) < 2:
            raise ValueError(f"{names[0]} and {names[1]} differ in orientation: they lie in different planes")

    turn = _turn(to_cells, cells)
    if _face_error(turn @ to_cells, np.abs(turn[:3, :3]) @ cells, voxels) <= _SAME_EXTENT or own.space != RAS:
        return np.asarray(to_cells)
    # The two lie differently, unless one was saved with what its writer puts in when it is told nothing.
    if (cells == voxels).all():
        has_same_steps = _corner_error(to_cells[:3, :3] - np.eye(3), 0, voxels) <= _SAME_GRID
        lost_origin = not own.affine[:3, 3].any() and has_same_steps
        lost_direction = _placed(raster).is_default(_placed(onto).spacing("XYZ"))
        partner_is_bare = _placed(onto).is_default() and not has_same_steps
        is_unplaced = lost_origin or lost_direction or partner_is_bare or _placed(raster).is_default()
    else:
        is_unplaced = _placed(raster).is_default() and not raster.names
    return None if is_unplaced else np.asarray(to_cells)


def _check_same_space(own: str, partner: str, names: tuple[object, object]) -> None:
    """Raise unless both are anatomical, or both are the same coordinate system of maps."""
    if own == partner:
        return
    if RAS in (own, partner):
        raise ValueError(f"of {names[0]} and {names[1]}, one is a scan and the other is a map")
    from rasterio.crs import CRS

    own_crs = CRS.from_wkt(own)
    partner_crs = CRS.from_wkt(partner)
    if own_crs != partner_crs and own_crs.to_string() != partner_crs.to_string():
        raise ValueError(
            f"{names[0]} and {names[1]} have different coordinate systems, {own_crs.to_string():.60} and "
            f"{partner_crs.to_string():.60}; reproject one to the other's, as gdalwarp does"
        )


def _turn(to_cells: Array, cells: Array) -> Array:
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


def _turned(raster: Raster, to_cells: Array) -> tuple[Raster, Array]:
    """View a raster, whose first axes are X, Y and Z, as `_turn` says. Return its new `to_cells` too."""
    turn = _turn(to_cells, _grid(raster))
    old_axes = np.abs(turn[:3, :3]).argmax(axis=1).tolist()
    flipped = np.flatnonzero(turn[:3, :3].sum(axis=1) < 0).tolist()

    def view(array: Array) -> Array:
        return np.flip(np.moveaxis(array, old_axes, (0, 1, 2)), flipped)

    no_data = None if raster.no_data is None else view(raster.no_data)
    alpha = None if raster.alpha is None else view(raster.alpha)
    return replace(raster, array=view(raster.array), no_data=no_data, alpha=alpha), turn @ to_cells


def _stretch(cells: Array, voxels: Array) -> Array:
    """Return the `to_cells` of two grids that have the same faces."""
    stretch = np.diag([*(cells / voxels), 1])
    stretch[:3, 3] = (cells / voxels - 1) / 2
    return stretch


def _corner_error(linear: Array, offset: Array | float, voxels: Array) -> float:
    """Return the largest entry of `linear @ corner + offset`, over the outer corners of a grid."""
    at_centre = linear @ (voxels - 1) / 2 + offset
    return float((np.abs(at_centre) + np.abs(linear) @ voxels / 2).max())


def _face_error(to_cells: Array, cells: Array, voxels: Array) -> float:
    """Return how far the raster's corners are from the partner's, in voxels along the worst axis."""
    error = (to_cells - _stretch(cells, voxels))[:3] * (voxels / cells)[:, None]
    return _corner_error(error[:, :3], error[:, 3], voxels)


def _sampled(raster: Raster, to_cells: Array, voxels: Array, is_scores: bool) -> tuple[Raster, Array]:
    """Look a turned raster up at the partner's voxels.

    Returns:
        The new raster, and (*voxels) bool that is True where the old one reaches.
    """
    cells = _grid(raster)
    shift = np.eye(4)
    shift[:3, 3] = np.rint((to_cells[:3, :3] - np.eye(3)) @ (voxels - 1) / 2 + to_cells[:3, 3])
    error = (to_cells - shift)[:3]
    is_exact = _corner_error(error[:, :3], error[:, 3], voxels) <= _SAME_GRID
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
    nearest, is_covered = _nearest_cells(to_cells, cells, voxels, _SCORE_MARGIN if is_smooth else 0)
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


def _nearest_cells(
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
