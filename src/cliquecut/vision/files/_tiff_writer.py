"""Writing TIFF files that keep their axes and their spacing."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquecut._extras import optional_import
from cliquecut._files import through_memory
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import Geometry, Raster

_IMAGEJ_DTYPES = ("uint8", "uint16", "int16", "float32")
_OME_DTYPES = (*_IMAGEJ_DTYPES, "int8", "uint32", "int32", "float64")
_OME_SUFFIXES = (".ome.tif", ".ome.tiff")


class _Pages(NamedTuple):
    """An array as tifffile is to write it."""

    array: Array
    axes: str  # tifffile's letters: S for the samples of a pixel, and Q for unknown
    options: dict[str, Any]

    def with_options(self, **more: Any) -> "_Pages":
        return self._replace(options=self.options | more)


def write(path: Path, raster: Raster) -> None:
    """Write pages of Y and X.

    Named slices, times and a spacing are written for ImageJ, or as OME if the name or the values ask for it.
    """
    with optional_import():
        import tifffile

    # Microscopes give each band its own pages. So do we in a described file, except for 8-bit RGB.
    came_as_channels = raster.n_bands > 1 and not raster.axes.endswith("C")
    is_rgb = raster.n_bands == 3 and raster.array.dtype == np.uint8 and not came_as_channels
    lay_out = _as_samples if raster.n_bands == 1 or is_rgb or raster.alpha is not None else _as_channels
    raster = raster.as_pages()
    dtype = raster.array.dtype.name
    geometry = raster.geometry
    is_stack = "Z" in raster.axes or "T" in raster.axes or came_as_channels
    # The tags of a plain picture hold its resolution in centimetres, which every program reads.
    needs_description = is_stack or (geometry is not None and geometry.unit != "mm")
    asks_for_ome = path.name.lower().endswith(_OME_SUFFIXES)
    fits_imagej = dtype in _IMAGEJ_DTYPES and raster.alpha is None and "?" not in raster.axes
    if needs_description and fits_imagej and not asks_for_ome:
        pages = _for_imagej(lay_out(raster), geometry)
    elif (needs_description or asks_for_ome) and dtype in _OME_DTYPES:
        pages = _for_ome(lay_out(raster), geometry)
    else:
        pages = _plain(_as_samples(raster), geometry)
    with through_memory(path) as file:
        tifffile.imwrite(file, pages.array, **pages.options)


def _as_samples(raster: Raster) -> _Pages:
    """Store the bands as the samples of a pixel.

    Left to guess, tifffile would take any axis of length 3 or 4 for colours, and a fourth colour for alpha.
    """
    axes = raster.pixel_axes.replace("?", "Q")
    if raster.n_bands == 1 and raster.alpha is None:
        array = raster.transposed(raster.pixel_axes).array
        palette = raster.full_palette()
        if palette is None:
            return _Pages(array, axes, {"photometric": "minisblack"})
        colormap = palette.T.astype(np.uint16) * 257  # from 8 bits a colour to 16
        return _Pages(array, axes, {"photometric": "palette", "colormap": colormap})
    is_rgb = raster.n_bands == 3
    extras = [] if is_rgb else ["unspecified"] * (raster.n_bands - 1)
    if raster.alpha is not None:
        extras.append("unassalpha")
    options = {
        "photometric": "rgb" if is_rgb else "minisblack",
        "planarconfig": "contig",
        "extrasamples": extras or None,
    }
    return _Pages(raster.with_alpha_band(), axes + "S", options)


def _as_channels(raster: Raster) -> _Pages:
    """Store each band on its own pages."""
    axes = raster.pixel_axes[:-2] + "CYX"
    return _Pages(raster.transposed(axes).array, axes.replace("?", "Q"), {"photometric": "minisblack"})


def _plain(pages: _Pages, geometry: Geometry | None) -> _Pages:
    """Add no description but tifffile's own."""
    pages = pages.with_options(metadata={"axes": pages.axes})
    if geometry is None or geometry.unit is None:
        return pages
    pixels_a_centimetre = 10 / geometry.in_millimetres().spacing("XY")
    return pages.with_options(resolution=tuple(pixels_a_centimetre), resolutionunit="centimeter")


def _for_imagej(pages: _Pages, geometry: Geometry | None) -> _Pages:
    """Describe a hyperstack."""
    metadata: dict[str, Any] = {"axes": pages.axes}
    if geometry is not None:
        pages = pages.with_options(resolution=tuple(1 / geometry.spacing("XY")))
        metadata["spacing"] = float(geometry.spacing("Z")[0])
        metadata["unit"] = geometry.unit or "unit"  # ImageJ's word for a unit that it does not know
    return pages.with_options(imagej=True, metadata=metadata)


def _for_ome(pages: _Pages, geometry: Geometry | None) -> _Pages:
    """Describe the pages in OME-XML, where every axis has a name."""
    axes = pages.axes
    for letter in "ZT":
        if letter not in axes:
            axes = letter.join(axes.rsplit("Q", 1))
    metadata: dict[str, Any] = {"axes": axes}
    if geometry is not None:
        unit = {"um": "\u00b5m", None: "reference frame"}.get(geometry.unit, geometry.unit)
        for axis, size in zip("XYZ", geometry.spacing("XYZ").tolist(), strict=True):
            metadata[f"PhysicalSize{axis}"] = size
            metadata[f"PhysicalSize{axis}Unit"] = unit
    return pages.with_options(ome=True, metadata=metadata)
