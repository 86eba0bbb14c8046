"""The orientation tag of Exif and TIFF, which says how to turn the stored pixels for viewing."""

from dataclasses import replace
from typing import Any

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import Raster

ORIENTATION_TAG = 274  # the same number in TIFF and in Exif
# The orientations that exchange rows and columns, and the axes that each orientation then flips.
TRANSPOSING = (5, 6, 7, 8)
_FLIPS = {1: "", 2: "X", 3: "YX", 4: "Y", 5: "", 6: "X", 7: "YX", 8: "Y"}


def turned(array: Array, axes: str, orientation: int) -> Array:
    """View an array, among whose axes are Y and X, as an orientation from 1 to 8 asks."""
    if orientation in TRANSPOSING:
        array = array.swapaxes(axes.index("Y"), axes.index("X"))
    return np.flip(array, tuple(axes.index(axis) for axis in _FLIPS[orientation]))


def unturned(array: Array, axes: str, orientation: int) -> Array:
    """View an upright array as it was stored. Only the two quarter turns are not their own inverse."""
    return turned(array, axes, {6: 8, 8: 6}.get(orientation, orientation))


def upright(stored: Raster, tag: Any) -> Raster:
    """Turn a raster's pixels as the value of its tag asks, and record that. An invalid value is ignored."""
    if tag not in range(2, 9) or not {"X", "Y"} <= set(stored.axes):
        return stored
    orientation = int(tag)
    geometry = stored.geometry
    if geometry is not None and orientation in TRANSPOSING:
        sizes = dict(zip("XYZ", geometry.spacing("YXZ"), strict=True))
        geometry = geometry.of_spacing(sizes, geometry.unit)
    return replace(
        stored,
        array=turned(stored.array, stored.axes, orientation),
        geometry=geometry,
        no_data=None if stored.no_data is None else turned(stored.no_data, stored.pixel_axes, orientation),
        alpha=None if stored.alpha is None else turned(stored.alpha, stored.pixel_axes, orientation),
        orientation=orientation,
    )
