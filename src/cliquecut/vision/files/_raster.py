"""What every reader returns and every writer takes: an array, and what its file says about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from cliquecut._tiles import Window
from cliquecut.vision._arrays import Array

RAS = "RAS"  # the anatomical frame: x grows to the patient's right, y to the front, z to the head
UNNAMED_CRS = 'LOCAL_CS["unnamed"]'  # the space of a map that has coordinates, but names no system
_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "um": 1e-3, "nm": 1e-6}  # in each unit


@dataclass(frozen=True, eq=False)
class Geometry:
    """Where the voxels lie. It goes by the names of the axes, so it stays true when an array is transposed.

    Attributes:
        affine: (4, 4), from a voxel centre's indices along X, Y and Z to the world.
        space: `RAS`, whatever frame the file used; a map's coordinate system, as WKT; or None if the affine
            is not known to lie in any frame, as when only the spacing is given.
        unit: of the world's coordinates, such as "mm" or "um", or None if the file does not say.
    """

    affine: Array
    space: str | None = None
    unit: str | None = None

    @classmethod
    def of_spacing(cls, sizes: Mapping[str, float], unit: str | None = None) -> "Geometry":
        """Make a geometry from the size of a voxel along some of X, Y and Z. The others get 1."""
        return cls(np.diag([*(float(sizes.get(axis, 1)) for axis in "XYZ"), 1.0]), None, unit)

    def spacing(self, axes: str) -> Array:
        """Return the size of a voxel along each of these axes, which are among X, Y and Z."""
        sizes = np.linalg.norm(self.affine[:3, :3], axis=0)
        return np.array([sizes["XYZ".index(axis)] for axis in axes])

    def in_millimetres(self) -> "Geometry":
        """Convert the world's coordinates to millimetres, if their unit is a known length."""
        if self.unit not in _MILLIMETRES:
            return self
        scale = np.diag([_MILLIMETRES[self.unit]] * 3 + [1])
        return Geometry(scale @ self.affine, self.space, "mm")

    def is_default(self, spacing: Array | float = 1) -> bool:
        """Return True if this is what nibabel or ITK saves when told nothing, or only this (3,) spacing."""
        return any(
            np.allclose(self.affine[:3], np.eye(3, 4) * np.multiply(signs, spacing)[:, None])
            for signs in ((1, 1, 1), (-1, -1, 1))  # the identity in RAS, and in ITK's LPS
        )


@dataclass(frozen=True, eq=False)
class Raster:
    """A picture, a volume or a map.

    Attributes:
        array: the values, without alpha.
        axes: a letter for each axis: X, Y and Z for space, C for bands or classes, T for time, and ? where
            the file does not say. Only ? may repeat.
        geometry: None if the file gives neither a place nor a spacing.
        no_data: bool, True where the file has no value. It has the array's axes without C.
        alpha: the opacity, if the file calls a band so. It has the array's axes without C.
        palette: (n_entries, 3) uint8, the colour of each value, if the values are indices.
        names: the name of each value of a label map, as far as the file gives them.
        orientation: the Exif or TIFF orientation, from 1 to 8, by which the stored pixels have been turned.
        header: whatever else the format's own writer needs to write a file like this one.
        holds_labels: the values are to be marked as the codes of classes, in a format that has such a mark.
    """

    array: Array
    axes: str
    geometry: Geometry | None = None
    no_data: Array | None = None
    alpha: Array | None = None
    palette: Array | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    orientation: int = 1
    header: Any = None
    holds_labels: bool = False

    def __post_init__(self) -> None:
        if len(self.axes) != self.array.ndim:
            raise ValueError(f"the axes {self.axes} do not fit an array of shape {self.array.shape}")

    @property
    def pixel_axes(self) -> str:
        """The axes without C, which are those of `no_data` and `alpha`."""
        return self.axes.replace("C", "")

    @property
    def n_bands(self) -> int:
        """The length of C, or 1 without that axis."""
        return int(self.array.shape[self.axes.index("C")]) if "C" in self.axes else 1

    def transposed(self, axes: str) -> "Raster":
        """View the raster with its axes in another order. Those named ? keep their order among themselves.

        An axis of length 1 may be left out, and a new letter becomes an axis of length 1.
        """
        pixel_axes = axes.replace("C", "")
        return replace(
            self,
            array=rearranged(self.array, self.axes, axes),
            axes=axes,
            no_data=None if self.no_data is None else rearranged(self.no_data, self.pixel_axes, pixel_axes),
            alpha=None if self.alpha is None else rearranged(self.alpha, self.pixel_axes, pixel_axes),
        )

    def bands_last(self) -> "Raster":
        """View the raster with C, if it has that axis, as its last."""
        return self.transposed(self.pixel_axes + "C") if "C" in self.axes else self

    def as_pages(self) -> "Raster":
        """View the raster in the order of picture files: ?, T, Z, Y, X, C.

        If X or Y is missing, the last axes named ? stand for them, and with a geometry also for Z.
        """
        axes = self.axes
        for letter in "XY" if self.geometry is None else "XYZ":
            if letter not in axes and "?" in axes:
                before, _, after = axes.rpartition("?")
                axes = before + letter + after
        missing = [letter for letter in "YX" if letter not in axes]
        return replace(self, axes=axes).transposed("".join(sorted([*axes, *missing], key="?TZYXC".index)))

    def full_palette(self) -> Array | None:
        """Return a colour for each of 256 values, as (256, 3), if the array is uint8 and has a palette."""
        if self.palette is None or self.array.dtype != np.uint8:
            return None
        return np.pad(self.palette[:256], [(0, max(0, 256 - len(self.palette))), (0, 0)])

    def with_alpha_band(self) -> Array:
        """Return the array with its bands last, and alpha, if there is any, as the last of them."""
        if self.alpha is None:
            return self.bands_last().array
        bands = rearranged(self.array, self.axes, self.pixel_axes + "C")
        return np.concatenate([bands, self.alpha[..., None].astype(bands.dtype)], axis=-1)


def rearranged(array: Array, axes: str, wanted: str) -> Array:
    """View an array, whose axes have these letters, with the wanted ones. See `Raster.transposed`."""
    unused = list(axes)
    order = []
    new_axes = []
    for position, letter in enumerate(wanted):
        if letter in unused:
            order.append(unused.index(letter))
            unused[order[-1]] = ""
        else:
            new_axes.append(position)
    dropped = [axis for axis, letter in enumerate(unused) if letter]
    if any(array.shape[axis] != 1 for axis in dropped):
        raise ValueError(f"found the axes {axes} with shape {array.shape}; expected only {wanted}")
    kept = array.transpose(order + dropped).reshape([array.shape[axis] for axis in order])
    return np.expand_dims(kept, new_axes)


class Source(NamedTuple):
    """A picture that is read by windows.

    Attributes:
        outline: has the shape, dtype, geometry and header of the whole, but not always its values.
        read: takes slices of the rows and the columns, and returns a raster with the axes YXC.
    """

    outline: Raster
    read: Callable[[Window], Raster]


def missing_pixels(raster: Raster) -> Array | None:
    """Return where a raster with its channels last has no data or NaN, or None if it is complete."""
    missing = raster.no_data
    if raster.array.dtype.kind == "f" and np.isnan(raster.array.max(initial=0)):  # max passes NaN on
        is_nan = np.isnan(raster.array.max(axis=-1))
        missing = is_nan if missing is None else missing | is_nan
    return missing if missing is not None and missing.any() else None
