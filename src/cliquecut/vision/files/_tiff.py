"""TIFF files. tifffile decodes the samples; Pillow converts the colour spaces that tifffile leaves alone."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquecut._files import through_memory
from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import Raster

ORIENTATION_TAG = 274  # the same number in TIFF and in Exif


class TiffImage(NamedTuple):
    """The pixels of a TIFF file, upright, with the samples of a pixel last."""

    pixels: Array  # one axis for each letter of `axes`
    axes: str  # tifffile's letters: Y and X, S for samples, C for channels, I for pages
    palette: Array | None  # (n_entries, 3) uint8, if the pixels are indices


def upright(pixels: Array, orientation: int, row_axis: int = 0) -> Array:
    """Turn an image as its orientation tag, from 1 to 8, asks. The axis of columns follows `row_axis`."""
    rows = row_axis
    columns = row_axis + 1
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(rows, columns)
    flipped = {2: [columns], 3: [rows, columns], 4: [rows], 6: [columns], 7: [rows, columns], 8: [rows]}
    return np.flip(pixels, tuple(flipped.get(orientation, [])))


def read_tiff(path: Path, *, as_seen: bool) -> TiffImage:
    """Read a picture or a stack of them.

    Args:
        as_seen: return grey levels that start at black, or RGB. Otherwise return the stored numbers.
    """
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        # The JPEG decoder turns YCbCr into RGB by itself.
        is_jpeg = page.photometric == kinds.YCBCR and "JPEG" in tifffile.COMPRESSION(page.compression).name
        if page.photometric in (kinds.SEPARATED, kinds.CIELAB, kinds.YCBCR) and not is_jpeg:
            return _read_as_rgb(path)

        pixels, axes = _read_series(file.series)
        if "S" in axes:
            pixels = np.moveaxis(pixels, axes.index("S"), -1)
            axes = axes.replace("S", "") + "S"
        orientation = int(page.tags.valueof(ORIENTATION_TAG, 1))
        pixels = upright(pixels, orientation, row_axis=max(0, axes.find("Y")))
        if as_seen and page.photometric == kinds.MINISWHITE:
            pixels = _inverted(pixels, page.bitspersample)
        if page.photometric != kinds.PALETTE or page.colormap is None:
            return TiffImage(pixels, axes, None)

        # The standard asks for 16 bits a colour, but some writers store 8.
        shift = 8 if page.colormap.max() > 255 else 0
        palette = (page.colormap.T >> shift).astype(np.uint8)
        if as_seen:
            return TiffImage(palette[pixels.astype(np.intp)], axes + "S", None)
        return TiffImage(pixels, axes, palette)


def _inverted(pixels: Array, n_bits: int) -> Array:
    """Exchange black and white."""
    if pixels.dtype.kind in "bi":
        return ~pixels
    white = 1 if pixels.dtype.kind == "f" else 2**n_bits - 1
    return np.asarray(white - pixels)


def _read_series(all_series: list[Any]) -> tuple[Array, str]:
    """Return a file's pixels and the letters of their axes.

    Pages that were appended one at a time are a series each, and are stacked. Previews are skipped.
    """
    first = all_series[0]
    alike = []
    for series in all_series:
        is_preview = series.keyframe.is_reduced or series.size < first.size / 2
        if series.shape == first.shape and series.dtype == first.dtype:
            alike.append(series)
        elif not is_preview:
            shapes = ", ".join(str(each.shape) for each in all_series[:4])
            raise ValueError(f"it holds images of unlike sizes: {shapes}")
    spare_bytes(first.nbytes * (2 * len(alike) - 1), 0, "decoding it", "cut out a part")
    if len(alike) == 1:
        return first.asarray(), first.axes
    return np.stack([series.asarray() for series in alike]), "I" + first.axes


def _read_as_rgb(path: Path) -> TiffImage:
    """Convert all pages with Pillow, which also turns them upright."""
    from PIL import Image, ImageSequence

    with Image.open(path) as image:
        pages = [np.asarray(page.convert("RGB")) for page in ImageSequence.Iterator(image)]
    if len(pages) == 1:
        return TiffImage(pages[0], "YXS", None)
    return TiffImage(np.stack(pages), "IYXS", None)


def write_tiff(path: Path, pixels: Array, *, has_channels: bool) -> None:
    """Write a picture or a stack.

    Args:
        has_channels: the last axis holds 1 to 4 channels. Left to guess, tifffile would take any axis of
            length 3 or 4 for colours, and one of length 2 for pages.
    """
    import tifffile

    n_channels = pixels.shape[-1] if has_channels else 1
    with through_memory(path) as file:
        tifffile.imwrite(
            file,
            pixels,
            photometric="rgb" if n_channels in (3, 4) else "minisblack",
            planarconfig="contig" if n_channels > 1 else None,
            extrasamples=["unassalpha"] if n_channels in (2, 4) else None,
        )


def read(path: Path, as_seen: bool) -> Raster:
    """Read a picture or a stack."""
    pixels, axes, palette = read_tiff(path, as_seen=as_seen)
    letters = "".join(axis if axis in "XYZCT" else "?" for axis in axes.replace("S", "C"))
    return Raster(pixels, letters, palette=palette)


def write(path: Path, raster: Raster) -> None:
    """Write a picture or a stack."""
    write_tiff(path, raster.with_alpha_band(), has_channels="C" in raster.axes or raster.alpha is not None)
