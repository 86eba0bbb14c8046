"""The pixels that a command labels, and how to write a value for each so that the file lies in place."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cliquecut.vision._arrays import Array
from cliquecut.vision.files import RAS, Geometry, Raster, check_writable, suffix_of, write, write_labels
from cliquecut.vision.pairing._axes import is_placed, is_x_first
from cliquecut.vision.segmenting._boundaries import checked_spacing

_NIFTI = (".nii", ".nii.gz")
_SCANS = (*_NIFTI, ".nrrd", ".nhdr", ".mha", ".mhd")  # formats whose first axis is X


@dataclass(frozen=True)
class Grid:
    """A grid of 2 or 3 axes.

    Attributes:
        like: a raster without C on this grid, with the geometry and header that outputs get. Its axes are all
            named, or all unknown.
        spacing: (n_axes,), the size of a voxel along each axis, or None if it is not known.
    """

    like: Raster
    spacing: Array | None

    @classmethod
    def of(cls, raster: Raster, spacing: ArrayLike | None) -> "Grid":
        """Make the grid of a raster with its channels last.

        Args:
            spacing: the user's, along Z, Y and X; or along the array's axes if they have no names.
        """
        axes = raster.pixel_axes
        blank = np.broadcast_to(np.uint8(0), raster.array.shape[:-1])
        like = Raster(blank, axes, raster.geometry, orientation=raster.orientation, header=raster.header)
        if spacing is None:
            geometry = None if "?" in axes else raster.geometry
            return cls(like, None if geometry is None else geometry.spacing(axes))
        sizes = np.asarray(spacing)
        if sizes.shape == (3,):
            sizes = sizes[-len(axes) :]
        checked_spacing(sizes, len(axes))
        sizes = np.broadcast_to(sizes, len(axes)).astype(float)
        if "?" not in axes:
            sizes = sizes[["ZYX"[-len(axes) :].index(axis) for axis in axes]]
            if not is_placed(raster):
                like = replace(like, geometry=Geometry.of_spacing(dict(zip(axes, sizes, strict=True))))
        return cls(like, sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.like.array.shape

    def check_writable(self, path: Path, dtype: type) -> None:
        """Raise now if the format of `path` cannot hold a value of this type for each pixel."""
        try:
            check_writable(path, self._raster(path, np.broadcast_to(dtype(0), self.shape)))
        except ValueError as error:
            raise ValueError(f"cannot write {path}: {error}") from None

    def check_holds_labels(self, path: Path, codes: Iterable[int]) -> None:
        """Raise now if the format of `path` cannot hold labels with these codes."""
        self.check_writable(path, np.min_scalar_type(max(codes, default=0)).type)

    def write_labels(
        self, path: Path, labels: Array, names: Mapping[int, str], palette: Array | None = None
    ) -> None:
        """Write the (*shape) codes of classes, with -1 for none.

        Args:
            names: of all classes, by their codes.
        """
        given = {code: name for code, name in names.items() if name != str(code)}
        write_labels(path, replace(self._raster(path, labels), names=given, palette=palette), max(names))

    def write_stored_labels(
        self, path: Path, stored: Array, no_data: Array, names: Mapping[int, str], palette: Array | None
    ) -> None:
        """Write labels that have the type of `labels_to_store`, without a copy. They may be a memory map."""
        if stored.dtype.kind == "u" and not no_data.any():
            stored = stored.astype(np.min_scalar_type(max(names)), copy=False)
        given = {code: name for code, name in names.items() if name != str(code)}
        raster = self._raster(path, stored, no_data)
        write(path, replace(raster, names=given, palette=palette, holds_labels=True))

    def write_floats(self, path: Path, values: Array, no_data: Array) -> None:
        """Write (*shape) floats."""
        write(path, self._raster(path, values, no_data))

    def _raster(self, path: Path, values: Array, no_data: Array | None = None) -> Raster:
        """Put values on the grid. Axes without names are taken to be in the format's own order."""
        has_gaps = no_data is not None and no_data.any()
        raster = replace(self.like, array=values, no_data=no_data if has_gaps else None, orientation=1)
        if "?" in raster.axes:
            axes = "XYZ"[: values.ndim] if suffix_of(path, _SCANS) else "ZYX"[-values.ndim :]
            raster = replace(raster, axes=axes)
            if self.spacing is not None:
                sizes = dict(zip(axes, self.spacing, strict=True))
                raster = replace(raster, geometry=Geometry.of_spacing(sizes))
        is_bare_array = is_x_first(raster) and not is_placed(raster) and raster.header is None
        if is_bare_array and suffix_of(path, _NIFTI):
            # It lies where nibabel puts an array. A picture or a stack lies where ITK puts those.
            raster = replace(raster, geometry=replace(raster.geometry or Geometry(np.eye(4)), space=RAS))
        return raster
