"""Label maps, which hold a class for each pixel: as a number, a palette's index or a colour."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut._checks import whole_array
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._class_tables import Classes
from cliquecut.vision.files._colour_tables import hex_names, labels_of_colours
from cliquecut.vision.files._formats import READERS, WRITERS, read, suffix_of, write
from cliquecut.vision.files._hdf5 import file_of
from cliquecut.vision.files._pictures import LOSSY
from cliquecut.vision.files._raster import Raster, missing_pixels

# The endings of the formats that keep every value as it is.
LABEL_MAPS = tuple(suffix for suffix in READERS if suffix not in LOSSY)
LABEL_OUTPUTS = tuple(suffix for suffix in WRITERS if suffix not in LOSSY)


class LabelImage(NamedTuple):
    """The two ways to read a label map. A palette image allows both, and every file allows at least one.

    A transparent pixel, or one with no data, is 0 and black. The rasters' `alpha` and `no_data` tell these
    from a painted black.
    """

    numbers: Raster | None  # grey values or palette indices, without the axis C
    rgb: Raster | None  # uint8, with C last


def read_label_image(path: Path) -> LabelImage:
    """Read a label map's stored numbers and its colours, as far as it has them."""
    if suffix_of(file_of(path), LOSSY):
        raise ValueError(f"{path} is in a lossy format, which blurs labels; save the original as PNG")
    if not suffix_of(file_of(path), LABEL_MAPS):
        raise ValueError(f"{path} is no label map; expected a name that ends in {', '.join(LABEL_MAPS)}")
    stored = read(path, as_seen=False)
    if stored.axes.startswith("C") and stored.n_bands > 4 and stored.no_data is None and stored.alpha is None:
        # ImageJ's format calls the pages of a stack channels, unless their writer was told otherwise.
        stored = replace(stored, axes=stored.axes.replace("C", "?"))
    stored = stored.transposed(stored.pixel_axes + "C")
    bands = stored.array
    if (missing := missing_pixels(stored)) is not None:
        stored = replace(stored, no_data=missing)
    if stored.no_data is not None:
        bands = np.where(stored.no_data[..., None], bands.dtype.type(0), bands)
    if stored.alpha is not None and stored.palette is None:
        bands = bands * (stored.alpha[..., None] > 0)
    bands = whole_array(str(path), bands)
    if stored.n_bands == 4 and (bands[..., 3] == bands[..., 3].flat[0]).all():  # padding, as in RGBX
        bands = bands[..., :3]

    numbers = None
    if bands.shape[-1] == 1 or (bands == bands[..., :1]).all():
        numbers = replace(stored, array=bands[..., 0], axes=stored.pixel_axes)
    rgb = None
    if stored.palette is not None and numbers is not None:
        colours = stored.palette.take(numbers.array, axis=0, mode="clip")
        if stored.alpha is not None:
            colours[stored.alpha == 0] = 0
        if stored.no_data is not None:
            colours[stored.no_data] = 0
        rgb = replace(stored, array=colours, palette=None)
    elif bands.shape[-1] == 3:
        is_deep = bands.max(initial=0) > 255
        rgb = replace(stored, array=(bands >> 8 if is_deep else bands).astype(np.uint8))
    if numbers is None and rgb is None:
        raise ValueError(f"{path} has {stored.n_bands} bands; expected a class number or a colour a pixel")
    return LabelImage(numbers, rgb)


def read_label_map(path: Path, classes: Classes | None = None) -> Raster:
    """Read the class of each pixel: its stored number, or in a palette image its index.

    If both the classes and the map have colours, the colours decide. Pixels of a void colour become -1, and
    so do those with no data.
    """
    numbers, rgb = read_label_image(path)
    if rgb is not None and classes is not None and classes.colours:
        labels, unlisted = labels_of_colours(rgb.array, classes.colours)
        if not len(unlisted):
            numbers = replace(rgb, array=labels, axes=rgb.pixel_axes)
        elif numbers is None:
            raise ValueError(
                f"{path} has the colour {hex_names(unlisted)[0]}, which the table lacks; "
                "if it means unlabelled, add it in a last row named void"
            )
    if numbers is None:
        raise ValueError(
            f"{path} has colours, where a label map holds a class number for each pixel; "
            "give --classes a table with the columns name, r, g, b"
        )
    if numbers.no_data is None:
        return numbers
    signed = np.int64 if numbers.array.dtype.itemsize > 2 else np.int32
    return replace(numbers, array=np.where(numbers.no_data, -1, numbers.array.astype(signed)))


def write_labels(path: Path, labels: Raster, greatest: int) -> None:
    """Write a label map whose classes go up to `greatest`, and which is -1 where it has none."""
    write(path, labels_to_store(path, labels, greatest))


def labels_to_store(path: Path, labels: Raster, greatest: int) -> Raster:
    """Return labels as their file holds them: a .npy as they are, and other formats as `unsigned_labels`."""
    labels = replace(labels, alpha=None, no_data=None, holds_labels=True)
    if suffix_of(path) == ".npy":
        return labels
    unlabelled = labels.array < 0
    no_data = unlabelled if unlabelled.any() else None
    return replace(labels, array=unsigned_labels(labels.array, greatest), no_data=no_data)


def unsigned_labels(labels: Array, greatest: int) -> Array:
    """Cast labels to the smallest unsigned type, in which -1 becomes a value that is no class, like 255."""
    has_unlabelled = labels.min(initial=0) < 0
    return labels.astype(np.min_scalar_type(greatest + int(has_unlabelled)))
