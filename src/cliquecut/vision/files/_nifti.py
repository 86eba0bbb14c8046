"""NIfTI files, through nibabel. Their arrays have the axes x, y, z, then time, then a vector's components."""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._memory import spare_bytes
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
    """Write a volume. Bands become a vector's components, and integers without bands are marked as labels."""
    import nibabel

    raster = for_writing(raster)
    if "C" in raster.axes:
        raster = raster.transposed("XYZTC")
    elif "T" in raster.axes:
        raster = raster.transposed("XYZT")
    voxels = raster.array
    source = raster.header
    image: Any
    if isinstance(source, nibabel.Nifti1Header) and _is_same(_geometry(source), raster.geometry):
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
    if "C" in raster.axes:
        image.header.set_intent("vector")
    else:
        image.header.set_intent("none" if voxels.dtype.kind == "f" else "label")
    nibabel.save(image, path)


def _is_same(geometry: Geometry, other: Geometry | None) -> bool:
    return (
        other is not None and geometry.space == other.space and np.array_equal(geometry.affine, other.affine)
    )


NIFTI = (".nii", ".nii.gz")
# How far apart two volumes' corners may lie, in voxel diagonals. A round choice that allows for resampling.
_CORNER_TOLERANCE = 1.5


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI)


def _load(path: Path) -> Any:
    import nibabel

    return nibabel.load(path, mmap=False)


def read_nifti(path: Path) -> Array:
    """Read the voxels, with the file's slope and intercept applied. RGB becomes a last axis."""
    from numpy.lib.recfunctions import structured_to_unstructured

    proxy = _load(path).dataobj
    is_scaled = (proxy.slope, proxy.inter) != (1, 0)
    bytes_per_voxel = 8 if is_scaled else proxy.dtype.itemsize
    spare_bytes(2 * np.prod(proxy.shape, dtype=float) * bytes_per_voxel, 0, "decoding it", "cut out a part")
    voxels = np.asarray(proxy)
    return np.asarray(structured_to_unstructured(voxels)) if voxels.dtype.names else voxels


def nifti_spacing(path: Path) -> Array:
    """Return the size of a voxel along each of the file's axes of space."""
    return np.array(_load(path).header.get_zooms()[:3], float)


def check_same_place(path: Path, reference_path: Path) -> None:
    """Raise unless both files cover the same space in the same orientation, or `path` has no geometry."""
    volume = _load(path)
    reference = _load(reference_path)
    has_transform = volume.header["qform_code"] or volume.header["sform_code"]
    if not has_transform or np.array_equal(volume.affine, np.eye(4)):
        return
    distance = np.linalg.norm(_corners(volume) - _corners(reference), axis=0).max()
    voxel_diagonal = np.linalg.norm(volume.affine[:3, :3])
    if distance > _CORNER_TOLERANCE * voxel_diagonal:
        raise ValueError(
            f"{path} and {reference_path} differ in place or orientation; resample one to the other"
        )


def _corners(volume: Any) -> Array:
    """Return a volume's first corner and the three next to it, as (4, 4) homogeneous world columns."""
    sizes = np.array([*volume.shape, 1][:3])
    in_voxels = np.column_stack([np.zeros(3), np.diag(sizes)]) - 0.5
    return np.asarray(volume.affine @ np.vstack([in_voxels, np.ones(4)]))


def write_nifti(path: Path, values: Array, like: Path | None, spacing: Array | None) -> None:
    """Write values with the affines and units of the file `like` or, if that is None, with this spacing.

    Integers are marked as labels.
    """
    import nibabel

    if like is None:
        diagonal = np.ones(4)
        if spacing is not None:
            diagonal[: len(spacing)] = spacing
        image = nibabel.Nifti1Image(values, np.diag(diagonal))
    else:
        source = _load(like)
        voxels = values.reshape(source.shape[:3])
        image = type(source)(voxels, source.affine, source.header, dtype=values.dtype)
        # The image's display window would hide the values.
        image.header["cal_min"] = 0
        image.header["cal_max"] = 0
    image.header.set_intent("none" if values.dtype.kind == "f" else "label")
    nibabel.save(image, path)
