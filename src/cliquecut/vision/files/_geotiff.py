"""Reading GeoTIFF. GDAL, through rasterio, reads the pixels and interprets the place."""

import contextlib
import io
import logging
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut._memory import spare_bytes
from cliquecut._tiles import Window
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import UNNAMED_CRS, Geometry, Raster

Tag = tuple[int | str, int | str, int | None, Any]  # code, type, count and value, as tifffile takes them

# Pixel scale, tie points, transformation, the three lists of GeoTIFF keys, and a sensor's coefficients.
_PLACE_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_METADATA_TAG = 42112  # GDAL's, with the bands' scales and offsets
NO_DATA_TAG = 42113  # GDAL's
_WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".wld", ".TFW")

# Of decoded blocks: a row of windows of a satellite tile that is stored in strips.
_CACHE_BYTES = 2**29

# Round choices for telling probabilities from colours.
_SAMPLE_SIDE = 64  # pixels along each axis that are looked at
_LEAST_NORMALISED = 0.95  # the share that must have the right sum; overviews blur the border of the data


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


@contextlib.contextmanager
def open_tags(source: Path | io.BytesIO) -> Iterator[Any]:
    """Open a TIFF with tifffile, which is kept from complaining of GDAL's usual value for missing floats."""
    with optional_import():
        import tifffile

    def is_news(record: logging.LogRecord) -> bool:
        return "GDAL_NODATA" not in record.getMessage()

    tifffile.logger().addFilter(is_news)
    try:
        with tifffile.TiffFile(source) as file:
            yield file
    finally:
        tifffile.logger().removeFilter(is_news)


def is_map_file(path: Path) -> bool:
    """Return True if a TIFF has a place on the earth, or GDAL's marks of scale or of missing data."""
    with open_tags(path) as file:
        has_tags = any(code in file.pages.first.tags for code in (*_PLACE_TAGS, _METADATA_TAG, NO_DATA_TAG))
    beside = [*map(path.with_suffix, _WORLD_FILES), Path(f"{path}.aux.xml"), Path(f"{path}.msk")]
    return has_tags or any(other.exists() for other in beside)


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
        self.header = MapHeader(geometry_of(pages[0]), place_tags(path), pages[0].nodata)
        self._alpha_band = _alpha_band(pages, as_seen)

    def read(self, window: Window = (slice(None), slice(None))) -> Raster:
        """Read some rows and columns. The result has the geometry and the header of the whole file."""
        with optional_import():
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
        if self._alpha_band is not None:
            alpha = bands[signal.pop(self._alpha_band)]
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
    with optional_import():
        import rasterio

    with contextlib.ExitStack() as stack:
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, GDAL_DISABLE_READDIR_ON_OPEN="TRUE"))
        first = stack.enter_context(open_page(str(path.absolute())))
        _check_companions(path)
        # GDAL lists the pages too, but from metadata in which a file may name any other.
        with open_tags(path) as file:
            layouts = [page.keyframe for page in file.pages[1:]]
        numbers = [n for n, layout in enumerate(layouts, 2) if not (layout.is_reduced or layout.is_mask)]
        pages = [stack.enter_context(open_page(f"GTIFF_DIR:{n}:{path.absolute()}")) for n in numbers]
        yield MapFile(path, [first, *(page for page in pages if page.shape == first.shape)], as_seen)


def read(path: Path, as_seen: bool) -> Raster:
    """Read a whole map."""
    with open_map(path, as_seen) as file:
        return file.read()


def open_page(name: str) -> Any:
    """Open a dataset as a TIFF, and as no other of GDAL's formats, some of which name remote files."""
    with optional_import():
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
            open_page(str(companion)).close()
            _check_companions(companion)


def _alpha_band(pages: list[Any], as_seen: bool) -> int | None:
    """Return the index of the band that the file calls alpha, unless that is only its writer's default."""
    with optional_import():
        from rasterio.enums import ColorInterp

    first = pages[0]
    roles = [role for page in pages for role in page.colorinterp]
    if ColorInterp.alpha not in roles[1:]:
        return None
    # Unless told otherwise, tifffile calls any four bands RGBA, and GDAL any four of bytes.
    is_default = roles[0] == ColorInterp.red
    is_float = np.dtype(first.dtypes[0]).kind == "f"
    if is_default and (is_float or (not as_seen and _holds_probabilities(first))):
        return None
    return roles.index(ColorInterp.alpha, 1)


def _holds_probabilities(page: Any) -> bool:
    """Return True if a sample of the pixels with data sums to 100 or 255, but for rounding."""
    sample = page.read(out_shape=(page.count, _SAMPLE_SIDE, _SAMPLE_SIDE)).reshape(page.count, -1)
    pixels = sample[:, (sample != (page.nodata or 0)).any(axis=0)]
    if not pixels[:-1].any():  # black strokes on a transparent layer sum to 255 too
        return False
    sums = pixels.sum(axis=0, dtype=np.int64)
    return any(np.mean(abs(sums - total) <= page.count) >= _LEAST_NORMALISED for total in (100, 255))


def _missing_pixels(page: Any, spans: Any, bands: Array, alpha: Array | None) -> Array | None:
    """Return where (n_bands, rows, columns) values are no data, or None if the file cannot mark any."""
    with optional_import():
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


def geometry_of(page: Any) -> Geometry | None:
    """Convert GDAL's transform, which starts at a pixel's corner even if the file's starts at its centre."""
    with optional_import():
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


def place_tags(source: Path | io.BytesIO) -> tuple[Tag, ...]:
    with open_tags(source) as file:
        tags = [tag for tag in file.pages.first.tags.values() if tag.code in _PLACE_TAGS]
        return tuple(tag.astuple()[:4] for tag in tags)
