"""NIfTI files, through nibabel. Their arrays have the axes x, y, z, and then any others."""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import RAS, Geometry, Raster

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


def read(path: Path, as_seen: bool) -> Raster:
    """Read a volume."""
    voxels = read_nifti(path)
    return Raster(voxels, "XYZ????"[: voxels.ndim], Geometry(_load(path).affine, RAS))


def write(path: Path, raster: Raster) -> None:
    """Write a volume."""
    write_nifti(path, raster.array, None, None)
