"""Putting one raster on the grid of another, its partner, by what their files say of where they lie.

`_resampling` explains the words cells, voxels and `to_cells`.
"""

from dataclasses import replace

import numpy as np

from cliquecut._extras import optional_import
from cliquecut._tiles import Window
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import RAS, UNNAMED_CRS, Geometry, Raster, Source
from cliquecut.vision.files._resampling import (
    SAME_GRID,
    corner_error,
    face_error,
    grid_of,
    nearest_cells,
    nearest_turn,
    sampled,
    stretch,
    turned,
)

# Coarse scores cover the same extent if no face is off by more than this share of a voxel. Resampling to
# half the size moves the faces by half a voxel, if it keeps the first voxel's centre as ITK does.
_SAME_EXTENT = 0.5 + SAME_GRID
# Rasters that share less than this part of the smaller one are taken for a mix-up. A round choice.
_LEAST_OVERLAP = 0.5
# For a picture that is read by windows, the overlap is measured at this many points along each axis.
_PROBES = 1024


def align(
    raster: Raster,
    onto: Raster,
    *,
    is_scores: bool = False,
    may_stay_coarse: bool = False,
    names: tuple[object, object] = ("it", "the image"),
) -> Raster:
    """Return the raster on its partner's grid, with its axes of space in the partner's order.

    Flips, exchanges of axes, crops and shifts by whole voxels are exact. Other grids are resampled. Where the
    raster does not reach, it gets `no_data`; but a segmentation with named segments is 0 there.

    If either file does not say where it lies, only the order of the axes changes, or nothing if they have no
    names. The caller must then check that the shapes fit.

    Args:
        is_scores: interpolate linearly, not by the nearest cell.
        may_stay_coarse: a coarser grid over the same extent is turned, but not resampled.
        names: what errors call the raster and its partner, such as their paths.

    Raises:
        ValueError: the two have different coordinate systems, or hardly overlap.
    """
    if not {"X", "Y"} <= set(raster.axes) & set(onto.axes):
        return raster
    if is_scores and _has_classes_as_slices(raster, onto, names):
        raster = replace(raster, axes=raster.axes.replace("Z", "C"))
    to_cells = _index_map(raster, onto, names)
    if to_cells is None:
        return _on_partners_grid(raster, onto)

    # The work is done on the axes X, Y, Z and then any others.
    others = "".join(axis for axis in raster.axes if axis not in "XYZ")
    moved, to_cells = turned(raster.transposed("XYZ" + others), to_cells)
    cells = grid_of(moved)
    voxels = grid_of(onto)
    if may_stay_coarse and _is_coarser_over_same_extent(to_cells, cells, voxels):
        affine = _placed(onto).affine @ np.linalg.inv(stretch(cells, voxels))
        moved = replace(moved, geometry=replace(_placed(onto), affine=affine))
    else:
        moved, is_covered = sampled(moved, to_cells, voxels, is_scores)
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


def align_source(
    source: Source,
    onto: Raster,
    *,
    is_scores: bool = False,
    may_stay_coarse: bool = False,
    names: tuple[object, object],
) -> Source:
    """Do as `align` does for a picture that is read by windows. The outline's axes are YXC."""
    outline = source.outline
    to_cells = _index_map(outline, onto, names)
    if to_cells is None:
        return source
    cells = grid_of(outline)
    voxels = grid_of(onto)
    turn = nearest_turn(to_cells, cells)
    turned_cells = (np.abs(turn[:3, :3]) @ cells).astype(int)
    if may_stay_coarse and _is_coarser_over_same_extent(turn @ to_cells, turned_cells, voxels):
        to_cells = np.linalg.inv(turn)
        voxels = turned_cells

    probes = np.minimum(voxels, _PROBES)
    _, is_covered = nearest_cells(to_cells @ stretch(voxels, probes), cells, probes, 0)
    size_in_voxels = cells.prod() / abs(np.linalg.det(to_cells))
    if is_covered.mean() < _LEAST_OVERLAP * min(size_in_voxels / voxels.prod(), 1):
        raise ValueError(
            f"{names[0]} and {names[1]} differ in place or orientation: the first covers "
            f"{is_covered.mean():.0%} of the second, and lies mostly outside it"
        )

    def read(window: Window) -> Raster:
        rows, columns = window
        corners = [(x, y, 0, 1) for x in (columns.start, columns.stop) for y in (rows.start, rows.stop)]
        reached = (to_cells @ np.transpose(corners))[:3]
        start = (np.floor(reached.min(axis=1)) - 1).clip(0, cells - 1).astype(int)
        stop = (np.ceil(reached.max(axis=1)) + 2).clip(1, cells).astype(int)
        part = source.read((slice(start[1], stop[1]), slice(start[0], stop[0])))
        to_part = to_cells.copy()
        to_part[:3, 3] = reached[:, 0] - start
        size = np.array([columns.stop - columns.start, rows.stop - rows.start, 1])
        moved, _ = sampled(*turned(part.transposed("XYZC"), to_part), size, is_scores)
        return moved.transposed("YXC")

    values = np.broadcast_to(outline.array[0, 0], (voxels[1], voxels[0], outline.array.shape[-1]))
    return Source(replace(outline, array=values, no_data=None, alpha=None), read)


def _is_coarser_over_same_extent(to_cells: Array, cells: Array, voxels: Array) -> bool:
    is_coarser = (cells <= voxels).all() and (cells < voxels).any()
    return bool(is_coarser and face_error(to_cells, cells, voxels) <= _SAME_EXTENT)


def _placed(raster: Raster) -> Geometry:
    assert raster.geometry is not None
    return raster.geometry


def _has_classes_as_slices(scores: Raster, onto: Raster, names: tuple[object, object]) -> bool:
    """Return True for a picture's scores whose third axis is called Z, as it is in any 3D NIfTI file."""
    if grid_of(onto)[2] > 1 or sorted(scores.axes) != ["X", "Y", "Z"] or scores.no_data is not None:
        return False
    # A picture that lies further along Z is one slice of a volume of scores.
    to_cells = _index_map(scores, onto, names)
    return "Z" not in onto.axes or to_cells is None or abs(to_cells[2, 3]) < 0.5


def _partners_order(raster: Raster, onto: Raster) -> str:
    """Return the raster's axes, with those of space replaced by the partner's."""
    space = "".join(axis for axis in onto.axes if axis in "XYZ")
    first = min(raster.axes.index(axis) for axis in "XYZ" if axis in raster.axes)
    others = "".join(axis for axis in raster.axes if axis not in "XYZ")
    return others[:first] + space + others[first:]


def _on_partners_grid(raster: Raster, onto: Raster) -> Raster:
    """Match the axes by their names alone, and take the partner's geometry if the sizes are equal."""
    is_same_size = (grid_of(raster) == grid_of(onto)).all()
    if not is_same_size and ("Z" in raster.axes) != ("Z" in onto.axes):
        return raster
    ordered = raster.transposed(_partners_order(raster, onto))
    return replace(ordered, geometry=onto.geometry) if is_same_size else ordered


def _index_map(raster: Raster, onto: Raster, names: tuple[object, object]) -> Array | None:
    """Return `to_cells`, or None if either file does not say where it lies."""
    own = raster.geometry
    partner = onto.geometry
    if own is None or partner is None:
        return None
    if own.space is not None and partner.space is not None:
        _check_same_space(own.space, partner.space, names)
    elif RAS in (own.space, partner.space) or not (_has_origin(own) and _has_origin(partner)):
        return None  # but a map with an origin and no coordinate system is taken to have its partner's
    if own.space == RAS and own.unit and partner.unit:
        own = own.in_millimetres()
        partner = partner.in_millimetres()
    for name, geometry in zip(names, (own, partner), strict=True):
        if not np.isfinite(geometry.affine).all() or np.linalg.matrix_rank(geometry.affine[:3, :3]) < 3:
            raise ValueError(f"the voxels of {name} have no size; its affine is {geometry.affine.tolist()}")
    to_cells = np.linalg.inv(own.affine) @ partner.affine
    cells = grid_of(raster)
    voxels = grid_of(onto)
    if cells[2] == voxels[2] == 1 and not ("Z" in raster.axes and "Z" in onto.axes):
        # A 2D file need not keep its slice's position or thickness.
        to_cells[2] = to_cells[:, 2] = (0, 0, 1, 0)
        if np.linalg.matrix_rank(to_cells[:2, :2]) < 2:
            raise ValueError(f"{names[0]} and {names[1]} differ in orientation: they lie in different planes")

    is_unplaced = own.space == RAS and _was_saved_without_place(raster, onto, to_cells)
    return None if is_unplaced else np.asarray(to_cells)


def _has_origin(geometry: Geometry) -> bool:
    return bool(geometry.affine[:3, 3].any())


def _was_saved_without_place(raster: Raster, onto: Raster, to_cells: Array) -> bool:
    """Return True if two scans lie differently only because one has its writer's default geometry."""
    own = _placed(raster)
    partner = _placed(onto)
    cells = grid_of(raster)
    voxels = grid_of(onto)
    turn = nearest_turn(to_cells, cells)
    if face_error(turn @ to_cells, np.abs(turn[:3, :3]) @ cells, voxels) <= _SAME_EXTENT:
        return False
    has_same_steps = corner_error(to_cells[:3, :3] - np.eye(3), 0, voxels) <= SAME_GRID
    if (cells != voxels).any():
        # Slicer always saves a segmentation's place, and a crop's origin tells where it was cut out.
        is_partner_a_crop = has_same_steps and _has_origin(partner) and (cells >= voxels).all()
        return own.is_default() and not raster.names and not is_partner_a_crop
    if has_same_steps:
        return not _has_origin(own)
    return own.is_default() or own.is_default(partner.spacing("XYZ")) or partner.is_default()


def _check_same_space(own: str, partner: str, names: tuple[object, object]) -> None:
    """Raise unless both are anatomical, or both are the same coordinate system of maps."""
    if own == partner:
        return
    if RAS in (own, partner):
        raise ValueError(f"of {names[0]} and {names[1]}, one is a scan and the other is a map")
    if UNNAMED_CRS in (own, partner):
        return
    with optional_import():
        from rasterio.crs import CRS

    own_crs = CRS.from_wkt(own)
    partner_crs = CRS.from_wkt(partner)
    if own_crs != partner_crs and own_crs.to_string() != partner_crs.to_string():
        raise ValueError(
            f"{names[0]} and {names[1]} have different coordinate systems, {own_crs.to_string():.60} and "
            f"{partner_crs.to_string():.60}; reproject one to the other's, as gdalwarp does"
        )
