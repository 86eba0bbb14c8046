"""The image that a command labels, and the arrays that go with it in and out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from cliquecut._checks import choice
from cliquecut._files import replacing
from cliquecut.cli._output import write_figure
from cliquecut.vision._images import TIFF, narrowed, read_image, write_labels
from cliquecut.vision._job import Array
from cliquecut.vision._nifti import NIFTI, check_same_place, is_nifti, nifti_spacing, write_nifti
from cliquecut.vision._plots import overlay_figure
from cliquecut.vision.segmenting._layout import Fit

LABEL_OUTPUTS = (".npy", ".png", *TIFF, *NIFTI)


class Subject:
    """An image, with its axes in the order of a companion array, such as the scores.

    nibabel gives a NIfTI file's axes as x, y, z, and SimpleITK as z, y, x. Arrays in other formats may have
    come from either. `misfit(pixels)` is the `Fit` of the companion to one order, or more if it has none.
    """

    def __init__(self, path: Path, companion: Path, axes: str | None, misfit: Callable[[Array], int]) -> None:
        self.path, self.pixels, self._is_reversed = path, read_image(path), False
        self._lengths: Array | None = None
        if not is_nifti(path):
            return
        lengths = nifti_spacing(path)
        self._space = len(lengths)
        self._lengths = lengths[np.array(self.pixels.shape[: self._space]) > 1]
        if is_nifti(companion):
            check_same_place(companion, path)
        elif axes is not None:
            self._is_reversed = choice("--axes", axes, ("xyz", "zyx")) == "zyx"
        else:
            as_stored, reversed_ = misfit(self.pixels), misfit(self._reversed(self.pixels))
            if as_stored == reversed_ < Fit.DOUBTFUL:
                raise ValueError(
                    f"{companion} fits the NIfTI image {path} in either order of axes; "
                    "give --axes xyz if it came through nibabel, or zyx for SimpleITK and nnU-Net"
                )
            self._is_reversed = reversed_ < as_stored
        if self._is_reversed:
            self.pixels, self._lengths = self._reversed(self.pixels), self._lengths[::-1]
        self.pixels = self.pixels.squeeze()

    def _reversed(self, array: Array) -> Array:
        return array.swapaxes(0, self._space - 1)

    def spacing(self, given: tuple[float, ...] | None) -> Array | None:
        return self._lengths if given is None else np.array(given)

    def aligned(self, path: Path, array: Array) -> Array:
        """A label map or mask from that file, in the order of `pixels`."""
        if is_nifti(path) and is_nifti(self.path):
            check_same_place(path, self.path)
            return self._reversed(array) if self._is_reversed else array
        return array

    def write(self, path: Path, labels: Array, n_labels: int, spacing: Array | None) -> None:
        """NIfTI gets the image's own order of axes and its affine."""
        with replacing(path) as draft:
            if is_nifti(path):
                stored = narrowed(labels.squeeze().T if self._is_reversed else labels, n_labels)
                write_nifti(draft, stored, self.path if is_nifti(self.path) else None, spacing)
            else:
                write_labels(draft, labels, n_labels)


def check_holds_labels(path: Path, shape: tuple[int, ...]) -> None:
    if path.suffix.lower() == ".png" and len(shape) > 2:
        raise ValueError("a .png file cannot hold a volume; write .tif, .nii.gz or .npy")


def draw_overlay(path: Path | None, guide: Array, labels: Array, names: list[str]) -> None:
    if path is not None:
        write_figure(path, overlay_figure(guide, labels, names))
