"""The files of `denoise` and `stereo`, which work on pictures of shape (height, width, n_bands)."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cliquecut.vision._arrays import Array, image_array
from cliquecut.vision._plots import disparity_picture
from cliquecut.vision.files import Raster, read, suffix_of
from cliquecut.vision.pairing._axes import is_named, stated_axes, without_depth
from cliquecut.vision.pairing._no_data import filled, missing_pixels

_PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")  # formats that cannot hold floats


class Planes:
    """An image file as (height, width, n_planes), with a plane for each band of each slice.

    Attributes:
        raster: the file as it was read.
        pixels: the planes, with harmless values where there is no data.
    """

    def __init__(self, path: Path) -> None:
        self.raster = read(path)
        self._path = path
        planes = self._planes(self.raster.array)
        missing = np.isnan(planes) if planes.dtype.kind == "f" else np.zeros(planes.shape, bool)
        if self.raster.no_data is not None:
            no_data = Raster(self.raster.no_data, self.raster.pixel_axes).transposed(self.raster.axes)
            missing |= self._planes(np.broadcast_to(no_data.array, self.raster.array.shape))
        self._missing = missing
        self.pixels = planes
        if missing.any():
            self.pixels = np.zeros_like(planes)
            for plane in np.flatnonzero(~missing.all(axis=(0, 1))):
                self.pixels[..., plane] = filled(planes[..., plane], missing[..., plane])

    def with_pixels(self, pixels: Array) -> Raster:
        """Return the file's raster with other planes. Values that stand for no data are kept."""
        pixels = np.where(self._missing, self._planes(self.raster.array), pixels)
        positions = self._planes(np.arange(pixels.size).reshape(self.raster.array.shape))
        array = np.empty(pixels.size, pixels.dtype)
        array[positions] = pixels
        return replace(self.raster, array=array.reshape(self.raster.array.shape), orientation=1)

    def _planes(self, array: Array) -> Array:
        """Rearrange an array of the file's shape as planes."""
        axes = self.raster.axes
        if not {"X", "Y"} <= set(axes) or ("?" in axes and array.shape[-1] <= 4 and "C" not in axes):
            return image_array(str(self._path), array, allow_nan=True)
        array = np.moveaxis(array, (axes.index("Y"), axes.index("X")), (0, 1))
        return array.reshape(*array.shape[:2], -1)


def read_view(path: Path) -> Raster:
    """Read one view of a stereo pair as YXC, with NaN where it has no data."""
    view = without_depth(stated_axes(read(path), path))
    if not is_named(view):
        view = Raster(image_array(str(path), view.array, allow_nan=True), "YXC")
    if "Z" in view.axes:
        raise ValueError(f"{path} is a volume of shape {view.array.shape}; expected one picture")
    view = replace(view.transposed("YXC"), alpha=None)
    missing = missing_pixels(view)
    if missing is None:
        return view
    return replace(view, array=np.where(missing[..., None], np.float32("nan"), view.array))


def disparity_raster(path: Path, disparity: Array, left: Raster, lowest: int, highest: int) -> Raster:
    """Return (height, width) disparities in the left view's place: as floats, or else in colours."""
    if suffix_of(path, _PICTURES):
        return Raster(disparity_picture(disparity, lowest, highest), "YXC")
    no_data = np.isnan(disparity)
    return Raster(disparity, "YX", left.geometry, no_data if no_data.any() else None, header=left.header)
