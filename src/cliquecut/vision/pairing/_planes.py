"""The files of `denoise` and `stereo`, which work on pictures of shape (height, width, n_bands)."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cliquecut._checks import real_array, refuse_where
from cliquecut.vision._arrays import Array
from cliquecut.vision._plots import disparity_picture
from cliquecut.vision.files import Raster, missing_pixels, read, suffix_of
from cliquecut.vision.files._raster import rearranged
from cliquecut.vision.pairing._axes import stated_axes
from cliquecut.vision.pairing._no_data import filled

_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")  # formats that cannot hold floats
_MAX_COLOURS = 4  # an axis of an array that is up to this long holds bands, as in RGBA


class Planes:
    """An image file as (height, width, n_planes), with a plane for each band of each slice.

    Attributes:
        raster: the file as it was read.
        pixels: the planes, with harmless values where there is no data.
    """

    def __init__(self, path: Path, band_axis: int | None) -> None:
        self.raster = replace(_with_rows_and_columns(read(path), path, band_axis), orientation=1)
        self._rows_and_columns = (self.raster.axes.index("Y"), self.raster.axes.index("X"))
        array = self.raster.array
        self._missing = np.isnan(array) if array.dtype.kind == "f" else np.zeros(array.shape, bool)
        if self.raster.no_data is not None:
            self._missing |= rearranged(self.raster.no_data, self.raster.pixel_axes, self.raster.axes)
        refuse_where(str(path), array, np.isinf(array) & ~self._missing, "a finite number")
        self.pixels = self._planes(array)
        if self._missing.any():
            missing = self._planes(self._missing)
            self.pixels = np.where(missing, array.dtype.type(0), self.pixels)
            for plane in np.flatnonzero(~missing.all(axis=(0, 1))):
                self.pixels[..., plane] = filled(self.pixels[..., plane], missing[..., plane])

    def with_pixels(self, pixels: Array) -> Raster:
        """Return the file's raster with other planes. Values that stand for no data are kept."""
        array = self.raster.array.copy()
        view = np.moveaxis(array, self._rows_and_columns, (0, 1))
        view[...] = pixels.reshape(view.shape)
        np.copyto(array, self.raster.array, where=self._missing)
        return replace(self.raster, array=array)

    def _planes(self, array: Array) -> Array:
        """Rearrange an array of the file's shape as planes."""
        array = np.moveaxis(array, self._rows_and_columns, (0, 1))
        return array.reshape(*array.shape[:2], -1)


def _with_rows_and_columns(raster: Raster, path: Path, band_axis: int | None) -> Raster:
    """Name Y and X, and any C, if the file does not. An array's bands are last or first if they are few."""
    real_array(str(path), raster.array)
    if band_axis is not None:
        raster = stated_axes(raster, path, band_axis, "--band-axis")
    shape = raster.array.shape
    # tifffile calls the last two axes of any array Y and X, even if the last holds the bands.
    may_hold_bands = raster.axes == "?YX" and shape[-1] <= _MAX_COLOURS < shape[0]
    if {"X", "Y"} <= set(raster.axes) and not may_hold_bands:
        return raster

    letters = ["C" if axis == "C" else "?" for axis in raster.axes]
    unknown = [axis for axis, letter in enumerate(letters) if letter == "?"]
    if len(shape) > 3:
        unknown = [axis for axis in unknown if shape[axis] > 1]
    for end in (-1, 0):
        if len(unknown) == 3 and "C" not in letters and shape[unknown[end]] <= _MAX_COLOURS:
            letters[unknown.pop(end)] = "C"
    if len(unknown) != 2 or not raster.array.size:
        raise ValueError(
            f"{path} has shape {shape}; expected (height, width), and up to {_MAX_COLOURS} bands "
            "or a stated axis of bands"
        )
    letters[unknown[0]] = "Y"
    letters[unknown[1]] = "X"
    return Raster(raster.array, "".join(letters))


def read_view(path: Path, band_axis: int | None) -> Raster:
    """Read one view of a stereo pair as YXC in grey or three colours, with NaN where it has no data."""
    view = _with_rows_and_columns(read(path), path, band_axis)
    if any(size > 1 for axis, size in zip(view.axes, view.array.shape, strict=True) if axis not in "YXC"):
        raise ValueError(f"{path} is a stack of shape {view.array.shape}; expected one picture")
    view = replace(view.transposed("YXC"), alpha=None)
    missing = missing_pixels(view)
    pixels = view.array
    if view.n_bands not in (1, 3):
        pixels = pixels.mean(axis=-1, keepdims=True, dtype=np.float32)
    if missing is not None:
        pixels = np.where(missing[..., None], np.float32("nan"), pixels)
    return replace(view, array=pixels)


def disparity_raster(path: Path, disparity: Array, left: Raster, lowest: int, highest: int) -> Raster:
    """Return (height, width) disparities in the left view's place: as floats, or else in colours."""
    if suffix_of(path, _PICTURES):
        return Raster(disparity_picture(disparity, lowest, highest), "YXC")
    no_data = np.isnan(disparity)
    return Raster(disparity, "YX", left.geometry, no_data if no_data.any() else None, header=left.header)
