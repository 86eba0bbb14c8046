"""NIfTI files, through nibabel. Their arrays have the axes x, y, z, then time, then a vector's components."""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import RAS, Geometry, Raster
from cliquecut.vision.files._scans import (
    LPS_TO_RAS,
    check_fits_in_memory,
    for_writing,
    in_native_order,
    lps_affine,
    placed_geometry,
    without_single_time,
)

_UNITS = {1: "m", 2: "mm", 3: "um"}  # by the lowest three bits of the header's `xyzt_units`
_LONGEST_NIFTI_1_AXIS = 2**15 - 1


def read(path: Path, as_seen: bool) -> Raster:
    """Read the voxels, with the file's slope and intercept applied."""
    with optional_import():
        import nibabel
    from numpy.lib.recfunctions import structured_to_unstructured

    image: Any = nibabel.load(path, mmap=False)
    voxels = _scaled_voxels(image.dataobj)
    geometry = _geometry(image.header)
    alpha = None
    if voxels.dtype.names:  # RGB or RGBA
        alpha = voxels["A"] if "A" in voxels.dtype.names else None
        axes = "XYZT???"[: voxels.ndim] + "C"
        voxels = structured_to_unstructured(voxels)[..., :3]
    elif voxels.ndim == 4:
        axes = _four_axes(voxels.shape, geometry)
    else:
        axes = "XYZTC??"[: voxels.ndim]
    raster = Raster(voxels, axes, geometry, alpha=alpha, header=image.header)
    if axes == "XYZTC" and voxels.shape[2:4] == (1, 1):  # a picture of vectors, padded to five axes
        return raster.transposed("XYC")
    return without_single_time(raster)


def _four_axes(shape: tuple[int, ...], geometry: Geometry) -> str:
    """Name four axes. The standard keeps the last for time, but classes and contrasts are put there too."""
    if shape[3] == 1:
        return "XYZT"
    # An array that was saved without a place may have its classes first, as a network gives them.
    is_placed = geometry.space == RAS and not geometry.is_default()
    return "XYZC" if is_placed or shape[3] <= shape[0] else "????"


def _scaled_voxels(proxy: Any) -> Array:
    """Read nibabel's array proxy. Whole numbers that were stretched over an integer type are restored.

    nibabel does that to a mask or a label map of floats that is saved with the header of an integer image.
    """
    is_scaled = (proxy.slope, proxy.inter) != (1, 0)
    check_fits_in_memory(proxy.shape, 16 if is_scaled else proxy.dtype.itemsize)
    voxels = in_native_order(np.asarray(proxy))
    if proxy.dtype.kind not in "iu" or abs(proxy.slope) >= 1:
        return voxels
    whole = np.rint(voxels)
    largest = np.abs(whole).max()
    # Storing rounds by half a step, and the slope and the intercept have single precision.
    rounding_error = abs(proxy.slope) / 2 + 4 * np.finfo(np.float32).eps * largest
    if largest < 2**31 and np.abs(voxels - whole).max() <= rounding_error:
        return np.asarray(whole, np.int32)
    return voxels


def _geometry(header: Any) -> Geometry:
    """Take the sform if it is set, or else the qform, or else only the spacing, as nibabel does."""
    unit = _UNITS.get(int(header["xyzt_units"]) % 8)
    if header["sform_code"] or header["qform_code"]:
        affine = header.get_best_affine()
        return placed_geometry(affine[:3, :3], affine[:3, 3], np.eye(4), unit)
    return Geometry.of_spacing(dict(zip("XYZ", header.get_zooms(), strict=False)), unit)


def write(path: Path, raster: Raster) -> None:
    """Write a volume. Bands become a vector's components, unless its source had them as a fourth axis."""
    with optional_import():
        import nibabel

    raster = for_writing(raster)
    source = raster.header
    had_four_axes = isinstance(source, nibabel.Nifti1Header) and len(source.get_data_shape()) == 4
    is_vector = "C" in raster.axes and not (had_four_axes and raster.axes == "XYZC")
    if is_vector:
        raster = raster.transposed("XYZTC")
    elif "T" in raster.axes:
        raster = raster.transposed("XYZT")
    voxels = raster.array
    image: Any
    if isinstance(source, nibabel.Nifti1Header) and _is_same(_geometry(source), raster.geometry):
        if raster.axes == "XY" and source.get_data_shape()[2:3] == (1,):
            voxels = voxels[..., None]  # a volume of one slice stays one
        # Both transforms and their codes are kept, since programs differ in which they prefer.
        kind = nibabel.Nifti2Image if isinstance(source, nibabel.Nifti2Header) else nibabel.Nifti1Image
        image = kind(voxels, None, source, dtype=voxels.dtype)
        # The source's display window would hide the values.
        image.header["cal_min"] = 0
        image.header["cal_max"] = 0
    else:
        kind = nibabel.Nifti2Image if max(voxels.shape) > _LONGEST_NIFTI_1_AXIS else nibabel.Nifti1Image
        affine = LPS_TO_RAS @ lps_affine(raster.geometry)
        image = kind(voxels, affine, dtype=voxels.dtype)
        image.set_sform(affine, "scanner")
        image.set_qform(affine, "scanner")
        if raster.geometry is not None and raster.geometry.in_millimetres().unit == "mm":
            image.header.set_xyzt_units("mm")
    if is_vector:
        image.header.set_intent("vector")
    else:
        image.header.set_intent("label" if raster.holds_labels else "none")
    nibabel.save(image, path)


def _is_same(geometry: Geometry, other: Geometry | None) -> bool:
    return (
        other is not None and geometry.space == other.space and np.array_equal(geometry.affine, other.affine)
    )
