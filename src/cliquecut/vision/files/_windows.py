"""Reading and writing a picture by windows, so that it need not fit in memory."""

import contextlib
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from cliquecut._extras import optional_import
from cliquecut._tiles import Tile, Window
from cliquecut.vision._arrays import Array
from cliquecut.vision.files import _geotiff
from cliquecut.vision.files._formats import decoding, read, suffix_of
from cliquecut.vision.files._raster import Raster, Source

_TIFF = (".tif", ".tiff")
_MAX_PAGES = 256  # a TIFF with more pages is taken for a volume. A round choice: as many classes fit a byte


def picture_size(path: Path) -> tuple[int, int]:
    """Estimate the numbers of pixels and of bands from the header of a TIFF or a .npy. Others give 0."""
    shape: tuple[int, ...] = (0,)
    if suffix_of(path) == ".npy":
        shape = read(path).array.shape
    elif suffix_of(path, _TIFF):
        with decoding(path), _geotiff.open_tags(path) as file:
            shape = file.series[0].shape
    lengths = sorted(shape)
    return math.prod(lengths[-2:]), math.prod(lengths[:-2])


def _reads_by_windows(path: Path) -> bool:
    """Return True for a .npy, a map, and an upright TIFF of plain numbers with at most a few pages."""
    if not suffix_of(path, _TIFF):
        return suffix_of(path) == ".npy"
    with optional_import():
        import tifffile

    with decoding(path), _geotiff.open_tags(path) as file:
        if _geotiff.is_map_file(path):
            return True
        kinds = tifffile.PHOTOMETRIC
        page = file.pages.first
        is_jpeg = page.compression == tifffile.COMPRESSION.JPEG and page.photometric == kinds.YCBCR
        is_plain = is_jpeg or page.photometric in (kinds.MINISBLACK, kinds.RGB, kinds.PALETTE)
        is_upright = page.tags.valueof("Orientation", 1) == 1
        if not (is_plain and is_upright) or len(file.pages) > _MAX_PAGES:
            return False
        series = file.series[0].get_axes(squeeze=True)
        return series in ("YX", "YXS", "SYX", "CYX", "QYX", "IYX") and not file.series[0].is_truncated


def open_source(
    path: Path, stack: contextlib.ExitStack, *, as_seen: bool, band_axis: int | None = None
) -> Source:
    """Open a file until `stack` closes. One that cannot be read by windows is read whole.

    The outline's axes are YXC if the file is known to be a picture. Only then can windows be read.

    Args:
        band_axis: says that an array with unknown axes is a picture, and where its bands are.
    """
    if not _reads_by_windows(path):
        whole = _as_picture(read(path, as_seen=as_seen), band_axis)
        return Source(whole, lambda window: _cut(whole, window))
    if suffix_of(path, _TIFF):
        return _open_tiff(path, stack, as_seen, band_axis)

    def mapped() -> Raster:
        return _as_picture(read(path), band_axis)

    # Each window maps the file anew, so that what was read does not stay in the process's memory.
    return Source(mapped(), lambda window: _cut(mapped(), window))


def _open_tiff(path: Path, stack: contextlib.ExitStack, as_seen: bool, band_axis: int | None) -> Source:
    with decoding(path):
        file = stack.enter_context(_geotiff.open_map(path, as_seen))

    def read_window(window: Window) -> Raster:
        with decoding(path):
            return file.read(window).transposed("YXC")

    middle = read_window(tuple(slice(size // 2, size // 2 + 1) for size in file.shape))
    values = np.broadcast_to(middle.array, (*file.shape, middle.array.shape[-1]))
    outline = replace(middle, array=values, no_data=None, alpha=None)
    if file.n_pages > 1 and not _geotiff.is_map_file(path) and band_axis != 0:
        outline = replace(outline.transposed("CYX"), axes="???")
    return Source(outline, read_window)


def _as_picture(raster: Raster, band_axis: int | None) -> Raster:
    """View a raster with the axes YXC, or return it as it is if it is not known to be a picture."""
    axes = raster.axes
    if set(axes) == {"?"}:
        bands = None if band_axis is None else band_axis % len(axes)
        space = [axis for axis, size in enumerate(raster.array.shape) if size > 1 and axis != bands]
        if len(space) == 2:
            letters = {space[0]: "Y", space[1]: "X", bands: "C"}
            axes = "".join(letters.get(axis, "?") for axis in range(len(axes)))
    is_picture = axes.replace("C", "").replace("?", "") == "YX" and all(
        size == 1 for axis, size in zip(axes, raster.array.shape, strict=True) if axis == "?"
    )
    return replace(raster, axes=axes).transposed("YXC") if is_picture else raster


def _cut(raster: Raster, window: Window) -> Raster:
    no_data = None if raster.no_data is None else raster.no_data[window]
    alpha = None if raster.alpha is None else raster.alpha[window]
    return replace(raster, array=raster.array[window].copy(), no_data=no_data, alpha=alpha)


class Canvas:
    """A (rows, columns) array in a nameless file beside an output, which is filled tile by tile.

    It is written with plain calls, since a full disk under a memory map would kill the process.
    """

    def __init__(
        self, beside: Path, shape: tuple[int, ...], dtype: DTypeLike, stack: contextlib.ExitStack
    ) -> None:
        self._file = stack.enter_context(tempfile.TemporaryFile(dir=beside.resolve().parent))  # noqa: SIM115
        self._shape = shape
        self._dtype = np.dtype(dtype)

    def put(self, tile: Tile, values: Array) -> None:
        top, left = tile.origin
        for row, line in enumerate(values.astype(self._dtype), top):
            self._file.seek((row * self._shape[1] + left) * self._dtype.itemsize)
            self._file.write(line.tobytes())

    def array(self) -> Array:
        """Map the finished array to memory, for reading."""
        self._file.flush()
        return np.asarray(np.memmap(self._file, self._dtype, "r", shape=self._shape))
