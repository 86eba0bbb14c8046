"""The image that a command labels, and keeping the other arrays in the same order of axes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from cliquecut._checks import choice
from cliquecut._files import replacing
from cliquecut.vision._arrays import Array
from cliquecut.vision._images import TIFF, read_image, unsigned_labels, write_image, write_labels
from cliquecut.vision.files._nifti import NIFTI, check_same_place, is_nifti, nifti_spacing, write_nifti
from cliquecut.vision.files._tiff import write_tiff
from cliquecut.vision.segmenting._layout import GridMatch

LABEL_OUTPUTS = (".npy", ".png", *TIFF, *NIFTI)
FLOAT_OUTPUTS = (".npy", *TIFF, *NIFTI)


class InputImage:
    """An image file, with its axes in the order of a companion array: the scores or the strokes.

    Only NIfTI needs care. nibabel gives such a file's axes as x, y, z, and SimpleITK as z, y, x. A companion
    in another format may have come from either.

    Args:
        path: the image.
        companion: the companion's file.
        axes: the user's `--axes`, which states the companion's order.
        match: tells how well the companion's shape matches some pixels. It decides if `axes` is None.
    """

    def __init__(
        self, path: Path, companion: Path, axes: str | None, match: Callable[[Array], GridMatch]
    ) -> None:
        self.path = path
        self.pixels = read_image(path)
        self._is_reversed = False
        self._file_spacing: Array | None = None
        if not is_nifti(path):
            return

        spacing = nifti_spacing(path)
        self._n_space_axes = len(spacing)
        self._file_spacing = spacing[np.array(self.pixels.shape[: self._n_space_axes]) > 1]
        if is_nifti(companion):
            check_same_place(companion, path)
        elif axes is not None:
            self._is_reversed = choice("--axes", axes, ("xyz", "zyx")) == "zyx"
        else:
            as_stored = match(self.pixels)
            as_reversed = match(self._reversed(self.pixels))
            if as_stored == as_reversed and as_stored < GridMatch.DOUBTFUL:
                raise ValueError(
                    f"{companion} fits the NIfTI image {path} in either order of axes; "
                    "give --axes xyz if it came through nibabel, or zyx for SimpleITK and nnU-Net"
                )
            self._is_reversed = as_reversed < as_stored
        if self._is_reversed:
            self.pixels = self._reversed(self.pixels)
            self._file_spacing = self._file_spacing[::-1]
        self.pixels = self.pixels.squeeze()

    def _reversed(self, array: Array) -> Array:
        """View an array with its 2 or 3 axes of space in the opposite order."""
        return array.swapaxes(0, self._n_space_axes - 1)

    def spacing(self, given: tuple[float, ...] | None) -> Array | None:
        """Return the user's voxel size, or else the file's if it has one."""
        return self._file_spacing if given is None else np.array(given)

    def aligned(self, path: Path, array: Array) -> Array:
        """Return a label map or a mask, which was read from `path`, with its axes in the pixels' order."""
        if is_nifti(path) and is_nifti(self.path):
            check_same_place(path, self.path)
            if self._is_reversed:
                return self._reversed(array)
        return array

    def write_labels(self, path: Path, labels: Array, n_labels: int, spacing: Array | None) -> None:
        """Write this image's labels."""
        with replacing(path) as draft:
            if is_nifti(path):
                self._write_nifti(draft, unsigned_labels(labels, n_labels), spacing)
            else:
                write_labels(draft, labels, n_labels)

    def write_floats(self, path: Path, values: Array, spacing: Array | None) -> None:
        """Write one float for each of this image's pixels, in one of `FLOAT_OUTPUTS`."""
        with replacing(path) as draft:
            if is_nifti(path):
                self._write_nifti(draft, values, spacing)
            elif path.suffix.lower() in TIFF:
                write_tiff(draft, values, has_channels=False)
            else:
                write_image(draft, values)

    def _write_nifti(self, path: Path, values: Array, spacing: Array | None) -> None:
        """Write a NIfTI file with the image's own order of axes and its affine."""
        in_file_order = values.squeeze().T if self._is_reversed else values
        write_nifti(path, in_file_order, self.path if is_nifti(self.path) else None, spacing)


def check_holds_labels(path: Path, shape: tuple[int, ...]) -> None:
    """Raise if the format of `path` cannot hold labels of this shape."""
    if path.suffix.lower() == ".png" and len(shape) > 2:
        raise ValueError("a .png file cannot hold a volume; write .tif, .nii.gz or .npy")
