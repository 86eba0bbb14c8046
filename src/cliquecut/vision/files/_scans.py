"""What the formats of scans share: axes in the order X, Y, Z, the types of number, and ITK's frame."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import RAS, Geometry, Raster

# In LPS, the frame of ITK and DICOM, x grows to the left and y to the back. The matrix is its own inverse.
LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])


def check_fits_in_memory(shape: Iterable[int], bytes_per_value: int) -> None:
    """Refuse a file whose values, and a decoder's copy of them, would not fit."""
    spare_bytes(2 * np.prod(list(shape), dtype=float) * bytes_per_value, 0, "decoding it", "cut out a part")


def in_native_order(array: Array) -> Array:
    """Return the values in this machine's order of bytes."""
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def without_single_time(raster: Raster) -> Raster:
    """Drop the axis of time if it has length 1."""
    if "T" in raster.axes and raster.array.shape[raster.axes.index("T")] == 1:
        return raster.transposed(raster.axes.replace("T", ""))
    return raster


def for_writing(raster: Raster) -> Raster:
    """Return the raster with its axes in the order X, Y, Z, T, C, and a type that every format has.

    Axes without a name become X, Y, Z and C in turn, as nibabel and pynrrd take them. Alpha becomes a band.
    """
    axes = raster.axes
    for letter in "XYZC":
        if letter not in axes:
            axes = axes.replace("?", letter, 1)
    if "?" in axes or not {"X", "Y"} <= set(axes):
        raise ValueError(f"a scan has 2 or 3 axes of space, but the array has shape {raster.array.shape}")
    if "C" in axes and "C" not in raster.axes:
        raster = replace(raster, no_data=None, alpha=None)  # they have one axis too many
    raster = replace(raster, axes=axes)
    if raster.alpha is not None:
        raster = replace(raster, array=raster.with_alpha_band(), axes=raster.pixel_axes + "C", alpha=None)
    raster = raster.transposed("".join(letter for letter in "XYZTC" if letter in raster.axes))
    array = in_native_order(raster.array)
    wider_types = {"bool": "uint8", "float16": "float32"}
    return replace(raster, array=array.astype(wider_types.get(array.dtype.name, array.dtype), copy=False))


def lps_affine(geometry: Geometry | None) -> Array:
    """Return the (4, 4) affine to LPS, in millimetres.

    What has no anatomical frame keeps only its spacing, and so lies where ITK puts a picture or a TIFF stack.
    """
    if geometry is None:
        return np.eye(4)
    geometry = geometry.in_millimetres()
    if geometry.space == RAS:
        return np.asarray(LPS_TO_RAS @ geometry.affine)
    return np.diag([*geometry.spacing("XYZ"), 1])


def in_itk_frame(raster: Raster) -> tuple[Raster, Array, Array]:
    """Prepare a raster for a format that has as many coordinates as axes of space.

    Returns:
        The raster with the axes X, Y, Z and C, as far as it needs them: a slice gets Z unless it lies in the
        plane z = 0. Then, in LPS, the (n, n) steps with a column for each axis, and the (n,) origin.
    """
    raster = for_writing(raster)
    affine = lps_affine(raster.geometry)
    space = "XYZ" if "Z" in raster.axes or affine[2, [0, 1, 3]].any() else "XY"
    n_axes = len(space)
    raster = raster.transposed(space + "C" if "C" in raster.axes else space)
    return raster, affine[:n_axes, :n_axes], affine[:n_axes, 3]


def placed_geometry(steps: Array, origin: Array, to_ras: Array, unit: str | None) -> Geometry:
    """Make a geometry in RAS from a file's own frame.

    Args:
        steps: (n_coordinates, n_axes), a column for each of the 2 or 3 axes of space.
        origin: (n_coordinates,), the centre of the first voxel.
        to_ras: (4, 4), from the file's frame.
    """
    steps = steps[:3, :3]
    affine = np.diag([0, 0, 0, 1.0])
    affine[: len(steps), : steps.shape[1]] = steps
    affine[: len(steps), 3] = origin[:3]
    if not affine[:3, 2].any():  # a slice gets a thickness of 1
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        normal *= -1 if normal[2] < 0 else 1
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise ValueError(f"its voxels have no size or place: the affine is {affine.tolist()}")
    return Geometry(to_ras @ affine, RAS, unit)
