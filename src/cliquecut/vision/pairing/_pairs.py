"""Putting an image and its companion, which is scores, a label map or strokes, on one grid."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import choice
from cliquecut.vision._arrays import Array
from cliquecut.vision.files import RAS, Raster, align, read, read_label_image
from cliquecut.vision.files._orientation import TRANSPOSING
from cliquecut.vision.pairing._axes import (
    guessed_axes,
    is_named,
    is_placed,
    is_x_first,
    space_axes,
    stated_axes,
    with_space_axes,
    without_depth,
)
from cliquecut.vision.pairing._grid import Grid
from cliquecut.vision.pairing._no_data import missing_pixels
from cliquecut.vision.pairing._turning import needs_turning, turned
from cliquecut.vision.segmenting._layout import GridMatch, best_match, find_layout, find_score_axes
from cliquecut.vision.segmenting._scores import normalised_kind


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What the user says of the files, where they do not say it themselves. Each is a command's option."""

    class_axis: int | None = None
    band_axis: int | None = None
    axes: str | None = None  # "xyz" or "zyx": the order of an array beside a scan
    orientation: str | None = None  # "upright" or "stored": the picture that the companion was made from
    spacing: ArrayLike | None = None
    stretch: bool = False

    def __post_init__(self) -> None:
        if self.axes is not None:
            choice("--axes", self.axes, ("xyz", "zyx"))
        if self.orientation is not None:
            choice("--orientation", self.orientation, ("upright", "stored"))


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
        raster = stated_axes(raster, path)
        shape = raster.array.shape
        if is_named(raster) and is_named(like):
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
        elif array.shape != wanted and like.geometry is not None and like.geometry.space == RAS:
            raster = Raster(array.T, raster.axes, no_data=None if no_data is None else no_data.T)
        if raster.array.shape != wanted:
            raise ValueError(f"{path} has shape {shape}; expected that of {self.paths[1]}, {self.grid.shape}")
        no_data = None if raster.no_data is None else raster.no_data.reshape(self.grid.shape)
        return replace(like, array=raster.array.reshape(self.grid.shape), no_data=no_data)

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
            numbers = replace(rgb, array=rgb.array.any(axis=-1), axes=rgb.pixel_axes)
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
    if image_path is None:
        companion = _alone(without_depth(companion), is_map)
        return Pair(companion, None, Grid.of(companion, hints.spacing), (path, path), hints)

    paths = (path, image_path)
    image = stated_axes(read(image_path), image_path, hints.band_axis, "--band-axis")
    image = replace(image, alpha=None)
    is_resampled = False
    if all(is_named(raster) and is_placed(raster) for raster in (companion, image)):
        aligned = align(companion, image, is_scores=not is_map, names=paths)
        covers_image = aligned.geometry is not companion.geometry
        hints = replace(hints, stretch=hints.stretch or covers_image)
        is_resampled = not np.may_share_memory(aligned.array, companion.array)
        companion = aligned
    image = without_depth(image)
    if "Z" not in image.axes:
        companion = without_depth(companion)

    companion, image = _matched(companion, image, paths, hints, is_map, is_drawn)
    source = image
    if companion.array.shape[:-1] == image.array.shape[:-1] and companion.geometry is not None:
        if image.geometry is None or (is_placed(companion) and not is_placed(image)):
            source = companion
    elif image.geometry is None and companion.geometry is not None:
        source = with_finer_geometry(image, companion)
    grid = Grid.of(replace(source, orientation=image.orientation), hints.spacing)
    return Pair(companion, image, grid, paths, hints, is_resampled)


def _alone(companion: Raster, is_map: bool) -> Raster:
    """Put the channels of scores or a label map last, when there is no image."""
    if not is_map and sorted(companion.axes) == ["X", "Y", "Z"]:
        depth = companion.axes.index("Z")
        if normalised_kind(np.moveaxis(companion.array, depth, -1)):  # the slices are classes
            return guessed_axes(companion, find_score_axes(companion.array, depth))
    array, class_axis = _with_channels(companion, is_known=is_map or is_named(companion))
    return guessed_axes(companion, find_score_axes(array, class_axis))


def _with_channels(raster: Raster, is_known: bool) -> tuple[Array, int | None]:
    """Return an array and its axis of channels, or None if that is to be guessed.

    Args:
        is_known: the raster has no channels unless it has the axis C. A last one of length 1 is then added.
    """
    if "C" in raster.axes:
        return raster.array, raster.axes.index("C")
    return (raster.array[..., None], -1) if is_known else (raster.array, None)


def _matched(
    companion: Raster, image: Raster, paths: tuple[Path, Path], hints: Hints, is_map: bool, is_drawn: bool
) -> tuple[Raster, Raster]:
    """Name all axes of both, with the channels last and the image's axes in the companion's order."""
    # ImageJ and NIfTI often hold a picture's classes as slices.
    may_hold_classes = "Z" in companion.axes and "Z" not in image.axes
    values, class_axis = _with_channels(companion, is_map or (is_named(companion) and not may_hold_classes))
    if is_named(companion) and is_named(image):
        order = "".join(axis for axis in space_axes(companion) if axis in image.axes)
        is_scan = is_x_first(image) and not is_x_first(companion)
        if len(order) == len(space_axes(image)):
            image = image.transposed(order + "C")
        has_two_orders = is_scan and not is_placed(companion)
    else:
        has_two_orders = is_x_first(image) or (is_x_first(companion) and not is_named(image))
        has_two_orders |= hints.axes is not None and (is_named(image) or is_named(companion))
    may_be_turned = image.orientation != 1 and companion.orientation == 1 and image.pixel_axes in ("YX", "XY")

    def match(candidate: Raster) -> GridMatch:
        pixels, band_axis = _with_channels(candidate, is_named(candidate))
        return best_match(values, pixels, class_axis, band_axis)

    is_stored: bool | None = False
    is_reversed = False
    if may_be_turned:
        as_stored = _reversed(image) if image.orientation in TRANSPOSING else image
        is_stored = None if match(as_stored) == match(image) else match(as_stored) < match(image)
        if hints.orientation is not None:
            is_stored = hints.orientation == "stored"
        laid_out = as_stored if is_stored else image
    else:
        if has_two_orders:
            is_reversed = _is_reversed(
                companion, image, (match(image), match(_reversed(image))), paths, hints
            )
        laid_out = _reversed(image) if is_reversed else image

    pixels, band_axis = _with_channels(laid_out, is_named(laid_out))
    if is_drawn and match(laid_out) is not GridMatch.EXACT:
        raise ValueError(
            f"{paths[0]} has shape {companion.array.shape} and {paths[1]} {image.array.shape}; "
            "expected the same 2 or 3 axes, and any bands"
        )
    layout = find_layout(values, pixels, class_axis, hints.stretch, band_axis)
    companion = guessed_axes(companion, layout.scores)
    if may_be_turned:
        image = image.transposed("YXC")
        if is_stored is None and not is_drawn:
            is_stored = _is_stored(companion, image, paths)
        return with_space_axes(turned(companion, image.orientation) if is_stored else companion, "YX"), image

    was_named = is_named(laid_out)
    image = guessed_axes(laid_out, layout.image)
    letters = image.pixel_axes
    if is_named(companion) and not (was_named or (is_named(image) and not is_x_first(companion))):
        letters = companion.pixel_axes
    elif "?" in letters and hints.axes is not None:
        letters = "".join(axis for axis in hints.axes.upper() if axis in "XYZ"[: len(letters)])
    return with_space_axes(companion, letters), with_space_axes(image, letters)


def _reversed(image: Raster) -> Raster:
    """View an image with all its axes in the opposite order."""
    no_data = None if image.no_data is None else image.no_data.T
    return replace(image, array=image.array.T, axes=image.axes[::-1], no_data=no_data)


def _is_reversed(
    companion: Raster,
    image: Raster,
    matches: tuple[GridMatch, GridMatch],
    paths: tuple[Path, Path],
    hints: Hints,
) -> bool:
    """Tell whether an array that goes with a scan has the opposite order of axes.

    Args:
        matches: how well the shapes fit as they are, and with the image reversed.
    """
    as_given, if_reversed = matches
    are_named = is_named(companion) and is_named(image)
    if hints.axes is not None:
        return is_x_first(image if is_named(image) else companion) != (hints.axes == "xyz")
    if as_given == if_reversed and as_given < GridMatch.DOUBTFUL and not are_named:
        array, scan = paths if is_x_first(image) else paths[::-1]
        raise ValueError(
            f"{array} fits the scan {scan} in either order of axes; give --axes xyz if it came through "
            "nibabel or pynrrd, or zyx for SimpleITK and nnU-Net"
        )
    return if_reversed < as_given


def _is_stored(companion: Raster, image: Raster, paths: tuple[Path, Path]) -> bool:
    """Tell whether scores were made from the stored pixels of a photograph, when the shapes do not."""
    is_stored = needs_turning(companion.array, image.array, image.orientation)
    if is_stored is None:
        raise ValueError(
            f"{paths[1]} is turned by its orientation tag, and {paths[0]} fits it either way; give "
            "--orientation stored if the classifier read it with Pillow, or upright if with OpenCV"
        )
    warnings.warn(
        f"{paths[1]} is turned by its orientation tag. By its colours, {paths[0]} was made from the "
        f"{'stored' if is_stored else 'upright'} picture; --orientation overrides that",
        stacklevel=2,
    )
    return is_stored


def with_finer_geometry(image: Raster, companion: Raster) -> Raster:
    """Give an image the place of coarser scores that cover it."""
    assert companion.geometry is not None
    ratios = np.divide(companion.array.shape[:-1], image.array.shape[:-1])
    to_cells = np.eye(4)
    for letter, ratio in zip(companion.pixel_axes, ratios, strict=True):
        if letter != "?":
            axis = "XYZ".index(letter)
            to_cells[axis, axis] = ratio
            to_cells[axis, 3] = (ratio - 1) / 2
    geometry = replace(companion.geometry, affine=companion.geometry.affine @ to_cells)
    return replace(image, geometry=geometry)
