"""Matching the axes of a companion with those of its image, where the files leave that open."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.files import Raster
from cliquecut.vision.files._orientation import TRANSPOSING
from cliquecut.vision.pairing._axes import (
    guessed_axes,
    is_named,
    is_placed,
    is_x_first,
    space_axes,
    with_space_axes,
)
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.pairing._turning import needs_turning, turned
from cliquecut.vision.segmenting._layout import GridMatch, best_match, find_layout, find_score_axes
from cliquecut.vision.segmenting._scores import normalised_kind

ASK_FOR_AXES = "give --axes xyz if the array came through nibabel or pynrrd, or zyx for SimpleITK and nnU-Net"


def matched_alone(companion: Raster, hints: Hints, is_map: bool) -> Raster:
    """Put the channels of scores or a label map last, when there is no image."""
    values, class_axis = _with_channels(
        companion, is_map or is_named(companion) or _is_said_volume(companion, hints)
    )
    if not is_map and sorted(companion.axes) == ["X", "Y", "Z"]:
        depth = companion.axes.index("Z")
        if normalised_kind(np.moveaxis(companion.array, depth, -1)):  # the slices are classes
            values = companion.array
            class_axis = depth
    companion = guessed_axes(companion, find_score_axes(values, class_axis))
    return with_space_axes(companion, _letters_or_hinted(companion.pixel_axes, hints))


@dataclass(frozen=True)
class Matching:
    """A companion that is to be matched with an image.

    Attributes:
        paths: of the companion and of the image.
        is_map: the companion has one value for each pixel.
        is_drawn: the companion was drawn on the image, so it has its size and is upright if it may be.
    """

    companion: Raster
    image: Raster
    paths: tuple[Path, Path]
    hints: Hints
    is_map: bool
    is_drawn: bool

    def matched(self) -> tuple[Raster, Raster]:
        """Return the companion and the image with their channels last, and the same axes of space."""
        is_photograph = self.image.pixel_axes == "YX" and self.image.orientation != 1
        if is_photograph and self.companion.orientation == 1:
            return self._matched_with_photograph()

        if self._has_slices_as_bands():
            return replace(self, image=replace(self.image, axes="ZYX")).matched()

        laid_out = self._image_in_companions_order()
        companion, image = self._channels_last(laid_out)
        # Only the last two axes of a plain stack have names, and those are a convention.
        is_image_surer = is_named(laid_out) or (is_named(image) and not is_x_first(companion))
        letters = image.pixel_axes if is_image_surer or not is_named(companion) else companion.pixel_axes
        letters = _letters_or_hinted(letters, self.hints)
        return with_space_axes(companion, letters), with_space_axes(image, letters)

    def _has_slices_as_bands(self) -> bool:
        """Return True if only a volume fits. By default tifffile saves one for ImageJ as channels."""
        if self.image.axes != "CYX" or self.image.no_data is not None or self.hints.band_axis is not None:
            return False
        as_volume = replace(self.image, axes="ZYX")
        return self._match(self.image) is GridMatch.IMPOSSIBLE and self._match(as_volume) <= GridMatch.REDUCED

    def _matched_with_photograph(self) -> tuple[Raster, Raster]:
        """Turn the companion as the image has been, if it was made from the stored pixels."""
        image = self.image.transposed("YXC")
        stored = image.transposed("XYC") if image.orientation in TRANSPOSING else image
        is_stored = self._match(stored) < self._match(image)
        is_open = self._match(stored) == self._match(image) and not self.is_drawn
        if self.hints.orientation is not None:
            is_stored = self.hints.orientation == "stored"
            is_open = False
        companion = with_space_axes(self._channels_last(stored if is_stored else image)[0], "YX")
        if is_open:
            is_stored = self._colours_show_stored(companion, image)
        return turned(companion, image.orientation) if is_stored else companion, image

    def _colours_show_stored(self, companion: Raster, image: Raster) -> bool:
        """Tell whether scores were made from the stored pixels of a photograph, when the shapes do not."""
        is_stored = needs_turning(companion.array, image.array, image.orientation)
        cause = f"{self.paths[1]} is turned by its orientation tag"
        if is_stored is None:
            raise ValueError(
                f"{cause}, and {self.paths[0]} fits it either way; give --orientation stored if the "
                "classifier read it with Pillow, or upright if with OpenCV"
            )
        found = "stored" if is_stored else "upright"
        warnings.warn(
            f"{cause}. By its colours, {self.paths[0]} was made from the {found} picture; "
            "--orientation overrides that",
            stacklevel=2,
        )
        return is_stored

    def _image_in_companions_order(self) -> Raster:
        """Order the image's axes by their names or, for an array that goes with a scan, as they fit."""
        companion = self.companion
        image = self.image
        are_named = is_named(companion) and is_named(image)
        if are_named:
            order = "".join(axis for axis in space_axes(companion) if axis in image.axes)
            if len(order) == len(space_axes(image)):
                image = image.transposed(order + "C")
            # A stack or a picture may hold an array as nibabel gave it.
            is_open = is_x_first(self.image) and not is_x_first(companion) and not is_placed(companion)
        else:
            is_either_named = is_named(companion) or is_named(image)
            is_scan = is_x_first(image if is_named(image) else companion)
            is_open = is_either_named and (is_scan or self.hints.axes is not None)
        if not is_open:
            return image

        if self.hints.axes is not None:
            is_xyz = is_x_first(image if is_named(image) else companion)
            return image if is_xyz == (self.hints.axes == "xyz") else _reversed(image)
        as_given = self._match(image)
        if_reversed = self._match(_reversed(image))
        if as_given == if_reversed and as_given < GridMatch.DOUBTFUL and not are_named:
            array, scan = self.paths if is_named(image) else self.paths[::-1]
            raise ValueError(f"{array} fits the scan {scan} in either order of axes; {ASK_FOR_AXES}")
        return _reversed(image) if if_reversed < as_given else image

    def _values(self) -> tuple[Array, int | None]:
        """Return the companion's array and its axis of classes, as `_with_channels` does."""
        # ImageJ and NIfTI often hold a picture's classes as slices.
        may_hold_classes = "Z" in self.companion.axes and "Z" not in self.image.axes
        is_volume = _is_said_volume(self.companion, self.hints) and (
            "Z" in self.image.axes or not is_named(self.image)
        )
        is_known = self.is_map or is_volume or (is_named(self.companion) and not may_hold_classes)
        return _with_channels(self.companion, is_known)

    def _match(self, image: Raster) -> GridMatch:
        """Return how well the companion's shape matches that of a view of the image."""
        values, class_axis = self._values()
        pixels, band_axis = _with_channels(image, is_named(image))
        return best_match(values, pixels, class_axis, band_axis)

    def _channels_last(self, image: Raster) -> tuple[Raster, Raster]:
        """Find the other axes of the companion and of a view of the image, or raise if they are unclear."""
        match = self._match(image)
        are_named = is_named(self.companion) and is_named(image)
        if (self.is_drawn and match is not GridMatch.EXACT) or (are_named and match is GridMatch.IMPOSSIBLE):
            found = [
                f"{path} has shape {raster.array.shape}"
                + (f" along {raster.axes}" if is_named(raster) else "")
                for path, raster in zip(self.paths, (self.companion, self.image), strict=True)
            ]
            size = "the same size" if self.is_drawn else "at most the image's size"
            raise ValueError(f"{' and '.join(found)}; expected the same 2 or 3 axes of space, and {size}")
        values, class_axis = self._values()
        pixels, band_axis = _with_channels(image, is_named(image))
        is_volume = (
            self.hints.spacing is not None or self.hints.axes is not None or is_x_first(self.companion)
        )
        layout = find_layout(values, pixels, class_axis, self.hints.stretch, band_axis, is_volume)
        return guessed_axes(self.companion, layout.scores), guessed_axes(image, layout.image)


def _with_channels(raster: Raster, is_known: bool) -> tuple[Array, int | None]:
    """Return an array and its axis of channels, or None if that is to be guessed.

    Args:
        is_known: the raster has no channels unless it has the axis C. A last one of length 1 is then added.
    """
    if "C" in raster.axes:
        return raster.array, raster.axes.index("C")
    return (raster.array[..., None], -1) if is_known else (raster.array, None)


def _is_said_volume(raster: Raster, hints: Hints) -> bool:
    """Return True if the user has named all three axes of an array as those of space."""
    return hints.axes is not None and raster.array.ndim == 3


def _letters_or_hinted(letters: str, hints: Hints) -> str:
    """Return the names of the axes of space: these, or if they are unknown any that the user gave."""
    if "?" not in letters or hints.axes is None:
        return letters
    return "".join(axis for axis in hints.axes.upper() if axis in "XYZ"[: len(letters)])


def _reversed(image: Raster) -> Raster:
    """View an image with all its axes in the opposite order."""
    no_data = None if image.no_data is None else image.no_data.T
    return replace(image, array=image.array.T, axes=image.axes[::-1], no_data=no_data)
