"""Writing TIFF files that keep their axes and their spacing."""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._files import through_memory
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import Raster

_IMAGEJ_DTYPES = ("uint8", "uint16", "int16", "float32")
_OME_DTYPES = (*_IMAGEJ_DTYPES, "int8", "uint32", "int32", "float64")
_OME_SUFFIXES = (".ome.tif", ".ome.tiff")


def write(path: Path, raster: Raster) -> None:
    """Write pages of Y and X.

    Named slices, times and a spacing are written for ImageJ, or as OME if the name or the values ask for it.
    """
    import tifffile

    raster = raster.as_pages()
    dtype = raster.array.dtype.name
    geometry = raster.geometry
    is_stack = "Z" in raster.axes or "T" in raster.axes
    # The tags of a plain picture hold its resolution in centimetres, which every program reads.
    needs_description = is_stack or (geometry is not None and geometry.unit != "mm")
    asks_for_ome = path.name.lower().endswith(_OME_SUFFIXES)
    fits_imagej = dtype in _IMAGEJ_DTYPES and raster.alpha is None and "?" not in raster.axes
    if needs_description and fits_imagej and not asks_for_ome:
        array, options = _for_imagej(raster)
    elif (needs_description or asks_for_ome) and dtype in _OME_DTYPES:
        array, options = _for_ome(raster)
    else:
        array, options = _plain(raster)
    with through_memory(path) as file:
        tifffile.imwrite(file, array, **options)


def _as_samples(raster: Raster) -> tuple[Array, str, dict[str, Any]]:
    """Return an array whose bands are the samples of a pixel, its axes in tifffile's letters, and options.

    Left to guess, tifffile would take any axis of length 3 or 4 for colours, and a fourth colour for alpha.
    """
    axes = raster.pixel_axes.replace("?", "Q")
    if raster.n_bands == 1 and raster.alpha is None:
        array = raster.transposed(raster.pixel_axes).array
        palette = raster.full_palette()
        if palette is None:
            return array, axes, {"photometric": "minisblack"}
        colormap = palette.T.astype(np.uint16) * 257  # from 8 bits a colour to 16
        return array, axes, {"photometric": "palette", "colormap": colormap}
    is_rgb = raster.n_bands == 3
    extras = [] if is_rgb else ["unspecified"] * (raster.n_bands - 1)
    if raster.alpha is not None:
        extras.append("unassalpha")
    options = {
        "photometric": "rgb" if is_rgb else "minisblack",
        "planarconfig": "contig",
        "extrasamples": extras or None,
    }
    return raster.with_alpha_band(), axes + "S", options


def _as_channels(raster: Raster) -> tuple[Array, str, dict[str, Any]]:
    """Like `_as_samples`, but give each band its own pages, as microscopes do, unless they are 8-bit RGB."""
    is_rgb = raster.n_bands == 3 and raster.array.dtype == np.uint8
    if raster.n_bands == 1 or is_rgb or raster.alpha is not None:
        return _as_samples(raster)
    axes = raster.pixel_axes[:-2] + "CYX"
    return raster.transposed(axes).array, axes.replace("?", "Q"), {"photometric": "minisblack"}


def _plain(raster: Raster) -> tuple[Array, dict[str, Any]]:
    """Return the array and tifffile's options for a file with no description but tifffile's own."""
    array, axes, options = _as_samples(raster)
    options["metadata"] = {"axes": axes}
    if raster.geometry is not None and raster.geometry.unit is not None:
        options["resolution"] = tuple(10 / raster.geometry.in_millimetres().spacing("XY"))
        options["resolutionunit"] = "centimeter"
    return array, options


def _for_imagej(raster: Raster) -> tuple[Array, dict[str, Any]]:
    """Return the array and tifffile's options for a hyperstack."""
    array, axes, options = _as_channels(raster)
    metadata: dict[str, Any] = {"axes": axes}
    if raster.geometry is not None:
        options["resolution"] = tuple(1 / raster.geometry.spacing("XY"))
        metadata["spacing"] = float(raster.geometry.spacing("Z")[0])
        metadata["unit"] = raster.geometry.unit or "unit"  # ImageJ's word for a unit that it does not know
    return array, {**options, "imagej": True, "metadata": metadata}


def _for_ome(raster: Raster) -> tuple[Array, dict[str, Any]]:
    """Return the array and tifffile's options for an OME-TIFF."""
    array, axes, options = _as_channels(raster)
    if axes.count("Q") == 1 and "Z" not in axes and "T" not in axes:
        axes = axes.replace("Q", "Z")  # every axis has a name in OME
    metadata: dict[str, Any] = {"axes": axes}
    if raster.geometry is not None:
        unit = {"um": "\u00b5m", None: "reference frame"}.get(raster.geometry.unit, raster.geometry.unit)
        for axis, size in zip("XYZ", raster.geometry.spacing("XYZ").tolist(), strict=True):
            metadata[f"PhysicalSize{axis}"] = size
            metadata[f"PhysicalSize{axis}Unit"] = unit
    return array, {**options, "ome": True, "metadata": metadata}
