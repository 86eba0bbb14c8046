"""NIfTI files, through nibabel. Their arrays have the axes x, y, z, and then any others."""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._memory import spare_bytes
from cliquecut.vision._job import Array

NIFTI = (".nii", ".nii.gz")


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI)


def _load(path: Path) -> Any:
    import nibabel

    return nibabel.load(path, mmap=False)


def read_nifti(path: Path) -> Array:
    """With the file's slope and intercept applied."""
    from numpy.lib.recfunctions import structured_to_unstructured

    proxy = _load(path).dataobj
    is_scaled = (proxy.slope, proxy.inter) != (1, 0)
    spare_bytes(
        2 * np.prod(proxy.shape, dtype=float) * (8 if is_scaled else proxy.dtype.itemsize),
        0,
        "decoding it",
        "cut out a part",
    )
    voxels = np.asarray(proxy)
    return np.asarray(structured_to_unstructured(voxels)) if voxels.dtype.names else voxels  # RGB


def nifti_spacing(path: Path) -> Array:
    """The size of a voxel along each of the file's axes of space."""
    return np.array(_load(path).header.get_zooms()[:3], float)


def check_same_place(path: Path, image: Path) -> None:
    """Raise unless both files cover the same part of space the same way round, or `path` does not say."""
    own, other = _load(path), _load(image)
    if np.array_equal(own.affine, np.eye(4)) or not (own.header["qform_code"] or own.header["sform_code"]):
        return
    apart = np.linalg.norm(_corners(own) - _corners(other), axis=0).max()
    if apart > 1.5 * np.linalg.norm(own.affine[:3, :3]):
        raise ValueError(f"{path} and {image} differ in place or orientation; resample one to the other")


def _corners(image: Any) -> Array:
    sizes = np.array([*image.shape, 1][:3])
    return np.asarray(image.affine @ np.vstack([np.c_[np.zeros(3), np.diag(sizes)] - 0.5, np.ones(4)]))


def write_nifti(path: Path, labels: Array, like: Path | None, spacing: Array | None) -> None:
    """Labels with the affines and units of the file `like`; without one, with that spacing."""
    import nibabel

    if like is None:
        lengths = [*([] if spacing is None else spacing), 1, 1, 1][:3]
        image = nibabel.Nifti1Image(labels, np.diag([*lengths, 1]))
    else:
        source = _load(like)
        image = type(source)(
            labels.reshape(source.shape[:3]), source.affine, source.header, dtype=labels.dtype
        )
        image.header["cal_min"] = image.header["cal_max"] = 0  # the image's window would hide the labels
    image.header.set_intent("label")
    nibabel.save(image, path)
