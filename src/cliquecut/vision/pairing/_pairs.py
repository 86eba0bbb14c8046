"""Putting an image and its companion, which is scores, a label map or strokes, on one grid."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.files import RAS, Raster, align, missing_pixels, read, read_label_image
from cliquecut.vision.files._resampling import SAME_GRID, grid_of, stretch
from cliquecut.vision.pairing._axes import (
    is_named,
    is_placed,
    is_x_first,
    stated_axes,
    without_depth,
)
from cliquecut.vision.pairing._grid import Grid
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.pairing._matching import ASK_FOR_AXES, Matching, matched_alone
from cliquecut.vision.pairing._turning import turned
from cliquecut.vision.segmenting._scores import normalised_kind


class Pair(NamedTuple):
    """Two rasters with their channels last, and the same axes of space in the companion's order."""

    companion: Raster  # (*cells, n_channels), with at most the image's resolution
    image: Raster | None  # (*shape, n_bands), without alpha
    grid: Grid
    paths: tuple[Path, Path]  # of the companion and of the image, or of the companion twice
    hints: Hints
    is_resampled: bool = False  # True if aligning gave the companion new values

    def on_grid(self, path: Path, raster: Raster) -> Raster:
        """Put a further raster with one value for each pixel, such as a mask, on the grid, without C."""
        like = self.grid.like
        raster = _uncropped(stated_axes(raster, path), like)
        shape = raster.array.shape
        has_scan = any(is_x_first(each) or _is_anatomical(each) for each in (raster, like))
        are_named = is_named(raster) and is_named(like)
        named = raster if is_named(raster) else like
        if are_named:
            raster = without_depth(align(raster, like, names=(path, self.paths[1])))
            if sorted(raster.axes) == sorted(like.axes):
                raster = raster.transposed(like.axes)
        array = raster.array.squeeze()
        no_data = None if raster.no_data is None else raster.no_data.squeeze()
        wanted = like.array.squeeze().shape
        may_be_stored = like.orientation != 1 and raster.orientation == 1
        raster = Raster(array, "?" * array.ndim, no_data=no_data)
        is_stored = array.shape != wanted or self.hints.orientation == "stored"
        if may_be_stored and is_stored and array.ndim == 2:
            raster = turned(raster, like.orientation)
        elif has_scan and (
            array.shape != wanted
            or (not are_named and array.T.shape == wanted and self._is_reversed(path, named))
        ):
            raster = Raster(array.T, raster.axes, no_data=None if no_data is None else no_data.T)
        if raster.array.shape != wanted:
            raise ValueError(f"{path} has shape {shape}; expected that of {self.paths[1]}, {self.grid.shape}")
        no_data = None if raster.no_data is None else raster.no_data.reshape(self.grid.shape)
        return replace(like, array=raster.array.reshape(self.grid.shape), no_data=no_data)

    def _is_reversed(self, path: Path, named: Raster) -> bool:
        """Return True if an array's axes run the other way than a raster's, which it fits either way."""
        if self.hints.axes is None:
            raise ValueError(f"{path} fits {self.paths[1]} in either order of axes; {ASK_FOR_AXES}")
        return is_x_first(named) != (self.hints.axes == "xyz")

    def mask(self, path: Path | None) -> Array | None:
        """Return (*shape) bool for the pixels that have image data and lie in any mask, or None for all."""
        missing = None if self.image is None else missing_pixels(self.image)
        if missing is not None and missing.all():
            raise ValueError(f"{self.paths[1]} has no pixel with data")
        if path is None:
            return None if missing is None else ~missing
        numbers, rgb = read_label_image(path)
        if numbers is None:
            assert rgb is not None
            numbers = replace(rgb, array=rgb.array.max(axis=-1), axes=rgb.pixel_axes)
        inside = self.on_grid(path, numbers).array != 0
        return np.asarray(inside if missing is None else inside & ~missing)


def pair(
    companion: Raster,
    path: Path,
    image_path: Path | None,
    hints: Hints,
    *,
    is_map: bool,
    is_drawn: bool = False,
) -> Pair:
    """Read an image, and put it on one grid with a companion that was read from `path`.

    Args:
        is_map: the companion has one value for each pixel, which must not be interpolated.
        is_drawn: the companion was drawn on the image, so it has its size and is upright if it may be.
    """
    companion = stated_axes(companion, path, hints.class_axis, "--class-axis")
    image = None
    if image_path is not None:
        image = stated_axes(read(image_path), image_path, hints.band_axis, "--band-axis")
    if hints.class_axis is None and _has_classes_first(companion, image):
        companion = replace(companion, axes="CXYZ")
    if image is None or image_path is None:
        companion = matched_alone(without_depth(companion), hints, is_map)
        return Pair(companion, None, Grid.of(companion, hints.spacing), (path, path), hints)

    paths = (path, image_path)
    image = replace(image, alpha=None)
    is_volume = companion.array.squeeze().ndim == (3 if is_map else 4)
    if is_volume and image.axes == "CYX" and image.no_data is None and hints.band_axis is None:
        # In ImageJ's format, tifffile calls the slices of a stack channels unless it is told their axes.
        image = replace(image, axes="ZYX")
    companion = _uncropped(companion, image)
    is_resampled = False
    if all(is_named(raster) and is_placed(raster) for raster in (companion, image)):
        is_map_of_a_picture = is_map and not is_drawn and "Z" not in image.axes
        may_stay_coarse = not is_map or is_map_of_a_picture
        aligned = align(companion, image, is_scores=not is_map, may_stay_coarse=may_stay_coarse, names=paths)
        covers_image = aligned.geometry is not companion.geometry
        hints = replace(hints, stretch=hints.stretch or covers_image)
        is_resampled = not np.may_share_memory(aligned.array, companion.array)
        companion = aligned
    image = without_depth(image)
    if "Z" not in image.axes:
        companion = without_depth(companion)

    companion, image = Matching(companion, image, paths, hints, is_map, is_drawn).matched()
    says_more = is_placed(companion) if image.geometry else companion.geometry is not None
    in_place = with_finer_geometry(image, companion) if says_more and not is_placed(image) else image
    grid = Grid.of(in_place, hints.spacing)
    return Pair(companion, image, grid, paths, hints, is_resampled)


def with_finer_geometry(image: Raster, companion: Raster) -> Raster:
    """Give an image the place of scores that cover it, and may be coarser."""
    assert companion.geometry is not None
    if companion.array.shape[:-1] == image.array.shape[:-1]:
        return replace(image, geometry=companion.geometry, header=companion.header)
    to_cells = stretch(grid_of(companion), grid_of(replace(image, axes=companion.axes)))
    return replace(image, geometry=replace(companion.geometry, affine=companion.geometry.affine @ to_cells))


def _uncropped(segments: Raster, image: Raster) -> Raster:
    """Pad a cropped segmentation of Slicer's to the picture or stack that it was drawn on.

    Slicer puts such an image's first voxel at the origin, so the segmentation's place tells its offset.
    """
    if not segments.names or segments.axes != "XYZ" or segments.geometry is None or is_placed(image):
        return segments
    if not {"X", "Y"} <= set(image.axes) or image.axes.count("?") > 1:
        return segments
    affine = segments.geometry.affine.copy()
    offset = np.linalg.solve(affine[:3, :3], affine[:3, 3])
    before = np.rint(offset).astype(int)
    after = grid_of(replace(image, axes=image.axes.replace("?", "Z"))) - grid_of(segments) - before
    if not before.any() or min(*before, *after) < 0 or np.abs(offset - before).max() > SAME_GRID:
        return segments
    affine[:3, 3] = 0
    array = np.pad(segments.array, np.transpose([before, after]))
    return replace(segments, array=array, geometry=replace(segments.geometry, affine=affine))


def _is_anatomical(raster: Raster) -> bool:
    return raster.geometry is not None and raster.geometry.space == RAS


def _has_classes_first(scores: Raster, image: Raster | None) -> bool:
    """Return True for a network's (n_classes, x, y, z) that was saved with its scan's affine."""
    if scores.axes != "XYZC" or scores.no_data is not None:
        return False
    shape = scores.array.shape
    if image is not None and is_named(image):
        return shape[:3] != shape[1:] == tuple(grid_of(image))
    is_shorter = 1 < shape[0] < shape[3]
    return is_shorter and bool(normalised_kind(np.moveaxis(scores.array, 0, -1)))
