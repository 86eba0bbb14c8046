"""Writing GeoTIFF. tifffile writes a map with its source's own tags of place, which GDAL would reword."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._geotiff import NO_DATA_TAG, MapHeader, Tag, geometry_of, open_page, place_tags
from cliquecut.vision.files._raster import RAS, UNNAMED_CRS, Raster

_TILE_SIDE = 256  # pixels; GDAL's default
_BIG_BYTES = 2**31  # from half of a classic TIFF's limit on, a BigTIFF is written


def is_map(raster: Raster) -> bool:
    """Return True if a raster is to be written as a GeoTIFF."""
    if raster.geometry is not None and raster.geometry.space not in (None, RAS):
        return True
    return isinstance(raster.header, MapHeader)


def _tags_for(raster: Raster) -> tuple[Tag, ...]:
    """Return the header's tags if they give the raster's place, or else those that GDAL writes for it."""
    with optional_import():
        import rasterio

    geometry = raster.geometry
    header = raster.header if isinstance(raster.header, MapHeader) else MapHeader()
    if geometry is None or geometry.space in (None, RAS):
        return header.tags if header.geometry is None else ()
    if header.tags:
        buffer = io.BytesIO()
        _write_tiles(buffer, np.zeros((1, 1, 1), np.uint8), header.tags)
        with rasterio.MemoryFile(buffer.getvalue()) as memory, open_page(memory.name) as page:
            tagged = geometry_of(page)  # a file beside the map may have overruled its tags
        if tagged and tagged.space == geometry.space and np.array_equal(tagged.affine, geometry.affine):
            return header.tags

    corner = geometry.affine @ [-0.5, -0.5, 0, 1]
    transform = rasterio.Affine(*np.column_stack([geometry.affine[:2, :2], corner[:2]]).ravel())
    crs = None if geometry.space == UNNAMED_CRS else rasterio.CRS.from_wkt(geometry.space)
    with rasterio.MemoryFile() as memory:
        memory.open("GTiff", width=1, height=1, count=1, dtype="uint8", crs=crs, transform=transform).close()
        return place_tags(io.BytesIO(memory.read()))


def write(path: Path, raster: Raster) -> None:
    """Write a tiled, compressed map. Its array is read tile by tile, so it may be a large memory map."""
    raster = raster.transposed("YXC")
    bands = raster.array if raster.alpha is None else raster.with_alpha_band()
    if bands.dtype == bool:
        bands = bands.view(np.uint8)
    tags = _tags_for(raster)
    no_data_value = _no_data_value(raster)
    if no_data_value is not None:
        tags += ((NO_DATA_TAG, 2, 0, f"{no_data_value:.17g}"),)

    colormap = None
    if raster.palette is not None and bands.shape[-1] == 1 and bands.dtype in (np.uint8, np.uint16):
        colormap = np.zeros((3, np.iinfo(bands.dtype).max + 1), np.uint16)
        palette = raster.palette[: colormap.shape[1]]
        colormap[:, : len(palette)] = palette.T.astype(np.uint16) * 257  # from 8 bits a colour to 16

    with path.open("wb") as file:
        _write_tiles(file, bands, tags, colormap, has_alpha=raster.alpha is not None)
    if no_data_value is None and raster.no_data is not None and raster.no_data.any():
        _append_mask(path, ~raster.no_data)


def _no_data_value(raster: Raster) -> float | None:
    """Return the number that all pixels without data hold, and no others; or None if there is none.

    A raster that marks no pixels keeps its header's number, if that is out of the way.
    """
    array = raster.array
    if raster.no_data is not None and raster.no_data.any():
        value = float(array[(*np.unravel_index(raster.no_data.argmax(), raster.no_data.shape), 0)])
        for row, is_missing in zip(array, raster.no_data, strict=True):
            holds_it = np.isnan(row) if math.isnan(value) else row == value
            if not np.array_equal(holds_it.all(axis=-1), is_missing):
                return None
        return value
    stated = raster.header.no_data_value if isinstance(raster.header, MapHeader) else None
    if stated is None or array.dtype.kind not in "iu":
        return None
    limits = np.iinfo(array.dtype)
    is_free = limits.min <= stated <= limits.max and not any((row == stated).any() for row in array)
    return stated if is_free else None


def _write_tiles(
    file: Any, bands: Array, tags: tuple[Tag, ...], colormap: Array | None = None, has_alpha: bool = False
) -> None:
    """Write (rows, columns, n_bands) values as one page."""
    with optional_import():
        import tifffile

    n_bands = bands.shape[-1]
    is_rgb = n_bands - has_alpha == 3 and bands.dtype == np.uint8
    n_extra = n_bands - (3 if is_rgb else 1)
    tifffile.imwrite(
        file,
        bands if n_bands > 1 else bands[..., 0],
        bigtiff=bands.nbytes >= _BIG_BYTES,
        photometric="palette" if colormap is not None else "rgb" if is_rgb else "minisblack",
        planarconfig="contig" if n_bands > 1 else None,
        extrasamples=["unspecified"] * (n_extra - has_alpha) + ["unassalpha"] * has_alpha or None,
        colormap=colormap,
        tile=(_TILE_SIDE, _TILE_SIDE),
        compression="zlib",
        metadata=None,
        extratags=[(*tag, True) for tag in tags],
    )


def _append_mask(path: Path, has_data: Array) -> None:
    """Add a page of one bit a pixel, which GDAL takes for the mask of the first."""
    with optional_import():
        import tifffile

    tifffile.imwrite(
        path,
        has_data,
        append=True,
        photometric="mask",
        subfiletype=tifffile.FILETYPE.MASK,
        compression="zlib",
        metadata=None,
    )
