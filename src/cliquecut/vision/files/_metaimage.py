"""MetaImage files, through SimpleITK, whose arrays have the axes z, y, x and then any components.

The smaller metaimageio (1.3.2) would not do: it fails on the 2D files that ITK writes.
"""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.vision.files._raster import Raster
from cliquecut.vision.files._scans import LPS_TO_RAS, check_fits_in_memory, in_itk_frame, placed_geometry


def read(path: Path, as_seen: bool) -> Raster:
    """Read a file, or a detached header and its data, with the axes X, Y, Z as in NIfTI and NRRD."""
    itk = _simple_itk()
    reader = itk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        one_voxel = itk.Image([1, 1], reader.GetPixelID())
        shape = (*reader.GetSize(), reader.GetNumberOfComponents())
        check_fits_in_memory(shape, one_voxel.GetSizeOfPixelComponent())
        image = reader.Execute()
    except RuntimeError:  # its text is a place in ITK's source, and an unrelated error of the system
        raise ValueError("expected a MetaImage header, and all of the data that it names") from None

    n_axes = image.GetDimension()
    steps = np.reshape(image.GetDirection(), (n_axes, n_axes)) * image.GetSpacing()
    geometry = placed_geometry(steps, np.array(image.GetOrigin()), LPS_TO_RAS, "mm")
    array = itk.GetArrayFromImage(image)
    if array.ndim > n_axes:
        return Raster(np.moveaxis(array.T, 0, -1), "XYZT?"[:n_axes] + "C", geometry)
    return Raster(array.T, "XYZC?"[:n_axes], geometry)


def write(path: Path, raster: Raster) -> None:
    """Write one compressed file. Bands become a vector's components."""
    itk = _simple_itk()
    raster, steps, origin = in_itk_frame(raster)
    has_bands = "C" in raster.axes
    array = raster.transposed(raster.pixel_axes[::-1] + "C" * has_bands).array
    image = itk.GetImageFromArray(array, isVector=has_bands)
    spacing = np.linalg.norm(steps, axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    image.SetOrigin(origin.tolist())
    # ITK takes an ending in capitals for a detached header, and a % for the pattern of a series.
    plain_path = path.with_name("image.mha")
    try:
        itk.WriteImage(image, str(plain_path), useCompression=True)
    except RuntimeError as error:
        raise OSError(f"cannot write {path.name}: {str(error).splitlines()[-1]}") from None
    plain_path.replace(path)


def _simple_itk() -> Any:
    with optional_import():
        import SimpleITK

    return SimpleITK
