"""GeoTIFF. GDAL, through rasterio, reads the pixels and interprets the place.

A map is written by tifffile with its source's own tags of place, which keeps even what GDAL would reword.
"""

import contextlib
import io
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._memory import spare_bytes
from cliquecut._tiles import Window
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import RAS, UNNAMED_CRS, Geometry, Raster

Tag = tuple[int | str, int | str, int | None, Any]  # code, type, count and value, as tifffile takes them

# Pixel scale, tie points, transformation, the three lists of GeoTIFF keys, and a sensor's coefficients.
_PLACE_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_METADATA_TAG = 42112  # GDAL's, with the bands' scales and offsets
_NO_DATA_TAG = 42113  # GDAL's
_WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".wld", ".TFW")

_TILE_SIDE = 256  # pixels; GDAL's default
# Of decoded blocks: a row of windows of a satellite tile that is stored in strips.
_CACHE_BYTES = 2**29
_BIG_BYTES = 2**31  # from half of a classic TIFF's limit on, a BigTIFF is written


@dataclass(frozen=True)
class MapHeader:
    """What is needed to write a map like one that was read.

    Attributes:
        geometry: what `tags` stand for. It is None if they hold only control points.
        tags: the tags of place. There are none if the place came from a file beside the map.
        no_data_value: the number that marks a pixel without data.
    """

    geometry: Geometry | None = None
    tags: tuple[Tag, ...] = ()
    no_data_value: float | None = None


def is_map_file(path: Path) -> bool:
    """Return True if a TIFF has a place on the earth, or GDAL's marks of scale or of missing data."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        has_tags = any(code in file.pages.first.tags for code in (*_PLACE_TAGS, _METADATA_TAG, _NO_DATA_TAG))
    beside = [*map(path.with_suffix, _WORLD_FILES), Path(f"{path}.aux.xml"), Path(f"{path}.msk")]
    return has_tags or any(other.exists() for other in beside)


def is_map(raster: Raster) -> bool:
    """Return True if a raster is to be written as a GeoTIFF."""
    if raster.geometry is not None and raster.geometry.space not in (None, RAS):
        return True
    return isinstance(raster.header, MapHeader)


class MapFile:
    """An open TIFF of one picture, which is read by windows. Further pages of its size are further bands.

    Attributes:
        shape: the numbers of rows and of columns.
        header: its place and its value for no data.
    """

    def __init__(self, path: Path, pages: list[Any], as_seen: bool) -> None:
        self._pages = pages
        self._as_seen = as_seen
        self.n_pages = len(pages)
        self.shape: tuple[int, int] = pages[0].shape
        self.header = MapHeader(_geometry(pages[0]), _place_tags(path), pages[0].nodata)

    def read(self, window: Window = (slice(None), slice(None))) -> Raster:
        """Read some rows and columns. The result has the geometry and the header of the whole file."""
        from rasterio.enums import ColorInterp

        first = self._pages[0]
        spans = tuple(part.indices(size)[:2] for part, size in zip(window, self.shape, strict=True))
        roles = [role for page in self._pages for role in page.colorinterp]
        n_values = len(roles) * math.prod(stop - start for start, stop in spans)
        spare_bytes(2 * n_values * np.dtype(first.dtypes[0]).itemsize, 0, "decoding it", "cut out a part")
        try:
            bands = np.concatenate([page.read(window=spans) for page in self._pages])
        except OSError as error:  # rasterio's own message only points to GDAL's
            raise ValueError(f"it may be damaged or cut short: {error.__cause__ or error}") from None

        alpha = None
        signal = list(range(len(bands)))
        # Unless told otherwise, tifffile calls any four bands of floats RGBA, as GDAL never does.
        is_misnamed = bands.dtype.kind == "f" and roles[0] == ColorInterp.red
        if ColorInterp.alpha in roles[1:] and not is_misnamed:
            signal.remove(roles.index(ColorInterp.alpha, 1))
            alpha = bands[roles.index(ColorInterp.alpha, 1)]
            bands = bands[signal]
        no_data = _missing_pixels(first, spans, bands, alpha)

        scales = np.concatenate([page.scales for page in self._pages])[signal]
        offsets = np.concatenate([page.offsets for page in self._pages])[signal]
        if (scales != 1).any() or offsets.any():
            bands = bands.astype(np.result_type(bands.dtype, np.float32))
            with np.errstate(over="ignore"):  # the value for no data may be the type's greatest
                bands *= scales[:, None, None]
                bands += offsets[:, None, None]

        array = bands[0] if len(bands) == 1 else np.moveaxis(bands, 0, -1)
        palette = None
        if roles[0] == ColorInterp.palette and len(bands) == 1 and array.dtype.kind == "u":
            palette = np.array(list(first.colormap(1).values()), np.uint8)[:, :3]
        if palette is not None and self._as_seen:
            array = palette.take(array, axis=0, mode="clip")
            palette = None
        axes = "YXC"[: array.ndim]
        return Raster(array, axes, self.header.geometry, no_data, alpha, palette, header=self.header)


@contextlib.contextmanager
def open_map(path: Path, as_seen: bool) -> Iterator[MapFile]:
    """Open a TIFF for reading by windows."""
    import rasterio

    with contextlib.ExitStack() as stack:
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, GDAL_DISABLE_READDIR_ON_OPEN="TRUE"))
        first = stack.enter_context(_open_page(str(path.absolute())))
        _check_companions(path)
        pages = [stack.enter_context(_open_page(name)) for name in first.subdatasets[1:]]
        yield MapFile(path, [first, *(page for page in pages if page.shape == first.shape)], as_seen)


def read(path: Path, as_seen: bool) -> Raster:
    """Read a whole map."""
    with open_map(path, as_seen) as file:
        return file.read()


def _open_page(name: str) -> Any:
    """Open a dataset as a TIFF, and as no other of GDAL's formats, some of which name remote files."""
    import rasterio

    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        page = rasterio.open(name, driver="GTiff")
    if page.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
        page.close()
        raise ValueError("its metadata names another file for overviews; remove the item OVERVIEW_FILE")
    return page


def _check_companions(path: Path) -> None:
    """Raise unless the overviews and the mask beside a map are TIFFs, since GDAL would open any format."""
    for ending in (".ovr", ".OVR", ".msk", ".MSK"):
        companion = Path(f"{path.absolute()}{ending}")
        if companion.exists():
            _open_page(str(companion)).close()
            _check_companions(companion)


def _missing_pixels(page: Any, spans: Any, bands: Array, alpha: Array | None) -> Array | None:
    """Return where (n_bands, rows, columns) values are no data, or None if the file cannot mark any."""
    from rasterio.enums import MaskFlags

    marks = []
    if page.nodata is not None:
        with np.errstate(over="ignore"):
            is_marked = np.isnan(bands) if math.isnan(page.nodata) else bands == page.nodata
        # One band may well be black, white or a probability of 0, but no band is honestly -9999.
        may_be_signal = 0 <= page.nodata <= 255
        marks.append(is_marked.all(axis=0) if may_be_signal else is_marked.any(axis=0))
    if alpha is not None:
        marks.append(alpha == 0)
    if page.mask_flag_enums[0] == [MaskFlags.per_dataset]:  # a mask page, or a mask beside the file
        marks.append(page.read_masks(1, window=spans) == 0)
    return np.logical_or.reduce(marks) if marks else None


def _geometry(page: Any) -> Geometry | None:
    """Convert GDAL's transform, which starts at a pixel's corner even if the file's starts at its centre."""
    from rasterio.crs import CRS

    if page.transform.is_identity or page.transform.is_degenerate:
        return None
    affine = np.eye(4)
    affine[:2, [0, 1, 3]] = np.reshape(page.transform[:6], (2, 3))
    affine[:2, 3] += affine[:2, :2].sum(axis=1) / 2
    if not page.crs:
        return Geometry(affine, UNNAMED_CRS)
    # Programs word one system differently. Its EPSG code gives one text, so that spaces can be compared.
    code = page.crs.to_epsg()
    crs = page.crs if code is None else CRS.from_epsg(code)
    return Geometry(affine, crs.to_wkt(), "m" if crs.linear_units == "metre" else None)


def _place_tags(source: Path | io.BytesIO) -> tuple[Tag, ...]:
    import tifffile

    with tifffile.TiffFile(source) as file:
        tags = [tag for tag in file.pages.first.tags.values() if tag.code in _PLACE_TAGS]
        return tuple(tag.astuple()[:4] for tag in tags)


def _tags_for(raster: Raster) -> tuple[Tag, ...]:
    """Return the header's tags if they give the raster's place, or else those that GDAL writes for it."""
    import rasterio

    geometry = raster.geometry
    header = raster.header if isinstance(raster.header, MapHeader) else MapHeader()
    if geometry is None or geometry.space in (None, RAS):
        return header.tags if header.geometry is None else ()
    if header.tags:
        buffer = io.BytesIO()
        _write_tiles(buffer, np.zeros((1, 1, 1), np.uint8), header.tags)
        with rasterio.MemoryFile(buffer.getvalue()) as memory, _open_page(memory.name) as page:
            tagged = _geometry(page)  # a file beside the map may have overruled its tags
        if tagged and tagged.space == geometry.space and np.array_equal(tagged.affine, geometry.affine):
            return header.tags

    corner = geometry.affine @ [-0.5, -0.5, 0, 1]
    transform = rasterio.Affine(*np.column_stack([geometry.affine[:2, :2], corner[:2]]).ravel())
    crs = None if geometry.space == UNNAMED_CRS else rasterio.CRS.from_wkt(geometry.space)
    with rasterio.MemoryFile() as memory:
        memory.open("GTiff", width=1, height=1, count=1, dtype="uint8", crs=crs, transform=transform).close()
        return _place_tags(io.BytesIO(memory.read()))


def write(path: Path, raster: Raster) -> None:
    """Write a tiled, compressed map. Its array is read tile by tile, so it may be a large memory map."""
    raster = raster.transposed("YXC")
    bands = raster.array if raster.alpha is None else raster.with_alpha_band()
    if bands.dtype == bool:
        bands = bands.view(np.uint8)
    tags = _tags_for(raster)
    no_data_value = _no_data_value(raster)
    if no_data_value is not None:
        tags += ((_NO_DATA_TAG, 2, 0, f"{no_data_value:.17g}"),)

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
