"""Naming all axes of a raster: by its file, then by the user's options, and only then by its shape."""

from dataclasses import replace

import numpy as np

from cliquecut._checks import integer, real_array
from cliquecut.vision._arrays import Array
from cliquecut.vision.files import Raster
from cliquecut.vision.segmenting._layout import Axes


def is_named(raster: Raster) -> bool:
    """Return True if the role of every axis is known."""
    return "?" not in raster.axes


def is_placed(raster: Raster) -> bool:
    """Return True if the file says where in the world it lies."""
    return raster.geometry is not None and raster.geometry.space is not None


def space_axes(raster: Raster) -> str:
    """Return the letters of the axes of space, in the array's order."""
    return "".join(axis for axis in raster.axes if axis in "XYZ")


def is_x_first(raster: Raster) -> bool:
    """Return True for a scan's order of axes, which some libraries keep and others reverse."""
    return space_axes(raster).startswith("X")


def stated_axes(raster: Raster, name: object, channel_axis: int | None = None, option: str = "") -> Raster:
    """Name the axes that the file and the user settle, so that only X, Y, Z, C and ? are left.

    Time is a third axis of space if there is none, and otherwise stands for bands or classes.

    Args:
        name: what errors call the raster.
        channel_axis: the axis of bands or classes, as the user gave it with `option`.
    """
    shape = real_array(str(name), raster.array).shape
    if channel_axis is not None:
        if integer(option, channel_axis, minimum=-len(shape)) >= len(shape):
            raise ValueError(f"{option} is {channel_axis}, but {name} has shape {shape}")
        raster = _with_channel_axis(raster, channel_axis % len(shape))
    if not {"X", "Y"} <= set(raster.axes):
        return _relettered(raster, raster.axes.replace("T", "?"))

    lengths = zip(raster.axes, shape, strict=True)
    kept = "".join(axis for axis, length in lengths if axis not in "T?" or length > 1)
    pixels = tuple(n for axis, n in zip(raster.axes, shape, strict=True) if axis in "XYZC" or n > 1)
    raster = _reshaped(raster, pixels, kept)
    if "T" in kept and "Z" in kept and pixels[kept.index("Z")] == 1 and "C" in kept:
        raster = without_depth(raster)
    letters = raster.axes if "Z" in raster.axes else raster.axes.replace("T", "Z")
    if "Z" in letters:
        letters = letters.replace("T", "C").replace("?", "C")
    if letters.count("C") > 1:
        raise ValueError(
            f"{name} has the axes {raster.axes}, of shape {raster.array.shape}; expected one picture or "
            "volume, with bands or classes. Save each point in time as a file of its own"
        )
    return _relettered(raster, letters)


def without_depth(raster: Raster) -> Raster:
    """View a volume of one slice as a picture."""
    is_one_slice = "Z" in raster.axes and raster.array.shape[raster.axes.index("Z")] == 1
    return raster.transposed(raster.axes.replace("Z", "")) if is_one_slice else raster


def guessed_axes(raster: Raster, guess: Axes) -> Raster:
    """View a raster as (*grid, n_channels). Its axes of space keep their names if the guess agrees with them.

    Otherwise they are all unknown: tifffile, for one, calls the last two axes of any array Y and X.
    """
    space = [axis for axis in guess.space if axis < raster.array.ndim]
    letters = "".join(raster.axes[axis] for axis in space)
    if not {"X", "Y"} <= set(letters):
        letters = "?" * len(space)
    elif "C" in letters or "?" in letters:
        letters = letters.replace("?", "Z").replace("C", "Z")
    of_pixels = Axes(tuple(space), None)
    array = of_pixels.channels_last(raster.array)
    no_data = None
    if raster.no_data is not None:
        no_data = of_pixels.channels_last(_over_channels(raster)).max(axis=-1)
    return replace(raster, array=array, axes=letters + "C", no_data=no_data, alpha=None)


def with_space_axes(raster: Raster, letters: str) -> Raster:
    """Give new names to the axes of space of a raster whose channels are last."""
    return replace(raster, axes=letters + "C")


def _with_channel_axis(raster: Raster, channel_axis: int) -> Raster:
    """Call one axis C, whatever the file calls it."""
    letters = list(raster.axes.replace("C", "?"))
    if letters[channel_axis] in "XY":
        letters = ["?"] * len(letters)
    letters[channel_axis] = "C"
    return _relettered(raster, "".join(letters))


def _relettered(raster: Raster, letters: str) -> Raster:
    """Rename the axes. If C moves, a pixel has no data where any of its new channels has none."""
    if letters.find("C") == raster.axes.find("C"):
        return replace(raster, axes=letters)
    no_data = None
    if raster.no_data is not None:
        no_data = _over_channels(raster)
        no_data = no_data.max(axis=letters.index("C")) if "C" in letters else no_data
    return replace(raster, axes=letters, no_data=no_data, alpha=None)


def _over_channels(raster: Raster) -> Array:
    """View `no_data` in the shape of the array."""
    assert raster.no_data is not None
    no_data = np.expand_dims(raster.no_data, raster.axes.index("C")) if "C" in raster.axes else raster.no_data
    return np.broadcast_to(no_data, raster.array.shape)


def _reshaped(raster: Raster, shape: tuple[int, ...], letters: str) -> Raster:
    """Drop axes of length 1."""
    pixels = tuple(length for axis, length in zip(letters, shape, strict=True) if axis != "C")
    return replace(
        raster,
        array=raster.array.reshape(shape),
        axes=letters,
        no_data=None if raster.no_data is None else raster.no_data.reshape(pixels),
        alpha=None if raster.alpha is None else raster.alpha.reshape(pixels),
    )
