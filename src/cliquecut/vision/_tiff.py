"""TIFF files. tifffile decodes the samples; Pillow converts the colour spaces that tifffile leaves alone."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquecut._files import through_memory
from cliquecut._memory import spare_bytes
from cliquecut.vision._job import Array

ORIENTATION = 274  # the number of the tag, in TIFF and in Exif


class Stored(NamedTuple):
    """The numbers of a file, upright, with the samples of a pixel last."""

    pixels: Array
    axes: str  # tifffile's letters: Y and X, S for samples, C for channels
    palette: Array | None  # (entries, 3) uint8


def upright(pixels: Array, orientation: int, row_axis: int = 0) -> Array:
    """Undo a value of the orientation tag. The columns follow `row_axis`."""
    rows, columns = row_axis, row_axis + 1
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(rows, columns)
    flipped = {2: [columns], 3: [rows, columns], 4: [rows], 6: [columns], 7: [rows, columns], 8: [rows]}
    return np.flip(pixels, tuple(flipped.get(orientation, [])))


def read_tiff(path: Path, *, as_seen: bool) -> Stored:
    """With `as_seen`, the values are grey levels from black, or RGB."""
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        is_decoded = page.photometric == kinds.YCBCR and "JPEG" in tifffile.COMPRESSION(page.compression).name
        if page.photometric in (kinds.SEPARATED, kinds.CIELAB, kinds.YCBCR) and not is_decoded:
            return _through_pillow(path)
        pixels, axes = _stack(file.series)
        if "S" in axes:
            pixels, axes = np.moveaxis(pixels, axes.index("S"), -1), axes.replace("S", "") + "S"
        pixels = upright(pixels, int(page.tags.valueof(ORIENTATION, 1)), max(0, axes.find("Y")))
        if as_seen and page.photometric == kinds.MINISWHITE:
            white = 1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1
            pixels = ~pixels if pixels.dtype.kind in "bi" else white - pixels
        if page.photometric != kinds.PALETTE or page.colormap is None:
            return Stored(pixels, axes, None)
        # The standard asks for 16 bits a colour, but some writers store 8.
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return (
            Stored(palette[pixels.astype(np.intp)], axes + "S", None)
            if as_seen
            else Stored(pixels, axes, palette)
        )


def _stack(series: list[Any]) -> tuple[Array, str]:
    """Pages that were appended one at a time are a series each. Smaller ones that follow are previews."""
    first = series[0]
    alike = [each for each in series if (each.shape, each.dtype) == (first.shape, first.dtype)]
    if any(
        each not in alike and not each.keyframe.is_reduced and each.size >= first.size / 2 for each in series
    ):
        raise ValueError(
            f"it holds images of unlike sizes: {', '.join(str(each.shape) for each in series[:4])}"
        )
    spare_bytes(first.nbytes * (2 * len(alike) - 1), 0, "decoding it", "cut out a part")
    if len(alike) == 1:
        return first.asarray(), first.axes
    return np.stack([each.asarray() for each in alike]), "I" + first.axes


def _through_pillow(path: Path) -> Stored:
    from PIL import Image, ImageSequence

    with Image.open(path) as image:  # it turns a TIFF upright by itself
        pages = [np.asarray(page.convert("RGB")) for page in ImageSequence.Iterator(image)]
    return Stored(pages[0], "YXS", None) if len(pages) == 1 else Stored(np.stack(pages), "IYXS", None)


def write_tiff(path: Path, pixels: Array, *, has_channels: bool) -> None:
    """Said outright, since tifffile would take any axis of 3 or 4 for colours, and one of 2 for pages."""
    import tifffile

    channels = pixels.shape[-1] if has_channels else 1
    with through_memory(path) as file:
        tifffile.imwrite(
            file,
            pixels,
            photometric="rgb" if channels in (3, 4) else "minisblack",
            planarconfig="contig" if channels > 1 else None,
            extrasamples=["unassalpha"] if channels in (2, 4) else None,
        )
