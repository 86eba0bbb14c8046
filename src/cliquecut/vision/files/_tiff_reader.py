"""Reading TIFF files, ImageJ's and OME's among them. tifffile decodes the samples and names the axes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._orientation import ORIENTATION_TAG, unturned, upright
from cliquecut.vision.files._raster import Raster, rearranged
from cliquecut.vision.files._tiff_spacing import tiff_geometry

# The neighbouring colours of a ramp differ by less than this many levels a band, on average. A round choice:
# a grey ramp has 1, the spectrum 2, and the palette of a photograph tens.
_RAMP_STEP = 4


def read(path: Path, as_seen: bool) -> Raster:
    """Read a picture or a stack. The samples of a pixel come last, and channels stay where the file has them.

    CMYK, YCbCr and Lab always become RGB.
    """
    with optional_import():
        import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        images = _full_images(file.series)
        page = images[0].keyframe
        orientation = page.tags.valueof(ORIENTATION_TAG, 1)
        # The JPEG decoder turns YCbCr into RGB by itself.
        is_jpeg = "JPEG" in tifffile.COMPRESSION(page.compression).name
        if page.photometric == kinds.CIELAB or (page.photometric == kinds.YCBCR and not is_jpeg):
            raster = _converted_by_pillow(path, images, orientation)
        else:
            raster = _samples(images)
        if page.photometric == kinds.SEPARATED and raster.n_bands == 4:
            raster = _inks_as_rgb(raster)
        elif page.photometric == kinds.MINISWHITE and as_seen:
            raster = replace(raster, array=_inverted(raster.array, page.bitspersample))
        elif page.photometric == kinds.PALETTE and page.colormap is not None and "C" not in raster.axes:
            raster = _with_palette(raster, page.colormap, as_seen, file.is_imagej)
        if raster.palette is None:
            raster = replace(raster, array=_calibrated(raster.array, file.imagej_metadata or {}))
        raster = replace(raster, geometry=tiff_geometry(file, page), no_data=_masked(file.series, raster))
    return upright(raster, orientation)


def _is_mask(series: Any) -> bool:
    return bool(series.keyframe.is_mask)


def _full_images(all_series: list[Any]) -> list[Any]:
    """Return the series that make up the image, without masks, overviews and previews.

    Pages that were appended one at a time are a series each.
    """
    images = [series for series in all_series if not _is_mask(series)] or all_series
    images = [series for series in images if not series.keyframe.is_reduced] or images
    if not images:
        raise ValueError("it holds no image")
    first = images[0]
    alike = [series for series in images if series.shape == first.shape and series.dtype == first.dtype]
    if sum(series.size >= first.size / 2 for series in images) > len(alike):
        shapes = ", ".join(str(series.shape) for series in images[:4])
        raise ValueError(f"it holds images of unlike sizes: {shapes}")
    spare_bytes(first.nbytes * (2 * len(alike) - 1), 0, "decoding it", "cut out a part")
    return alike


def _stacked(images: list[Any]) -> tuple[Array, str]:
    """Return the values of like series, and tifffile's letters for their axes."""
    if len(images) == 1:
        return images[0].asarray(), images[0].axes.upper()
    return np.stack([series.asarray() for series in images]), "I" + images[0].axes.upper()


def _samples(images: list[Any]) -> Raster:
    """Read the stored numbers, and set alpha aside. tifffile calls the samples of a pixel S."""
    with optional_import():
        import tifffile

    array, axes = _stacked(images)
    alpha = None
    if "S" in axes:
        array = np.moveaxis(array, axes.index("S"), -1)
        axes = axes.replace("S", "")
        # The tag ExtraSamples describes the last samples.
        roles = images[0].keyframe.extrasamples
        alphas = [i - len(roles) for i, role in enumerate(roles) if role != tifffile.EXTRASAMPLE.UNSPECIFIED]
        if alphas and "C" not in axes and array.shape[-1] == images[0].keyframe.samplesperpixel:
            alpha = array[..., alphas[0]]
            array = np.delete(array, alphas[0], axis=-1)
        if "C" in axes:  # channels that are each in colour
            array = np.moveaxis(array, axes.index("C"), -2)
            array = array.reshape(*array.shape[:-2], -1)
            axes = axes.replace("C", "")
        if array.shape[-1] == 1:
            array = array[..., 0]
        else:
            axes += "C"
    elif "C" not in axes:
        axes = axes.replace("E", "C")  # wavelengths
    letters = "".join(axis if axis in "XYZCT" and axes.count(axis) == 1 else "?" for axis in axes)
    return Raster(array, letters, alpha=alpha)


def _converted_by_pillow(path: Path, images: list[Any], orientation: Any) -> Raster:
    """Read Lab or YCbCr as RGB, as it is stored. tifffile converts neither, and decodes no subsampling."""
    with optional_import():
        from PIL import Image

    pages = []
    # Given a name, Pillow maps an uncompressed file to memory, and garbles it if it has to be turned.
    with path.open("rb") as stream, Image.open(stream) as image:
        for page in (page for series in images for page in series.pages):
            image.seek(page.index)
            pixels = np.asarray(image.convert("RGB"))
            pages.append(unturned(pixels, "YXC", orientation) if orientation in range(2, 9) else pixels)
    return Raster(pages[0], "YXC") if len(pages) == 1 else Raster(np.stack(pages), "?YXC")


def _inks_as_rgb(cmyk: Raster) -> Raster:
    """Convert without a colour profile: each colour is what both its own ink and the black let through."""
    cmyk = cmyk.bands_last()
    dtype = cmyk.array.dtype
    full = 1 if dtype.kind == "f" else np.iinfo(dtype).max
    light = (full - cmyk.array).astype(np.float32)
    rgb = light[..., :3] * (light[..., 3:] / full)
    return replace(cmyk, array=(rgb if dtype.kind == "f" else np.rint(rgb)).astype(dtype))


def _inverted(pixels: Array, n_bits: int) -> Array:
    """Exchange black and white."""
    if pixels.dtype.kind in "bi":
        return ~pixels
    white = 1 if pixels.dtype.kind == "f" else 2**n_bits - 1
    return np.asarray(white - pixels)


def _with_palette(indices: Raster, colormap: Array, as_seen: bool, is_imagej: bool) -> Raster:
    """Apply or attach a (3, n_entries) colour map. It should have 16 bits, but some writers store 8."""
    shift = 8 if colormap.max() > 255 else 0
    palette = (colormap.T >> shift).astype(np.uint8)
    if not as_seen:
        return replace(indices, palette=palette)
    # ImageJ saves the look-up table that it shows measurements in, such as Green or Fire, as a palette.
    colours = palette[: int(indices.array.max()) + 1].astype(int)
    if is_imagej and len(colours) > 1 and np.abs(np.diff(colours, axis=0)).mean() < _RAMP_STEP:
        return indices
    return replace(indices, array=palette.take(indices.array, axis=0, mode="clip"), axes=indices.axes + "C")


def _calibrated(values: Array, imagej: dict[str, Any]) -> Array:
    """Apply ImageJ's calibration if it is a straight line, which is also how ImageJ stores signed 16 bits."""
    if imagej.get("cf") != 0 or values.dtype.kind != "u":
        return values
    offset = float(imagej.get("c0", 0))
    slope = float(imagej.get("c1", 1))
    if (offset, slope) == (-32768, 1) and values.dtype == np.uint16:
        return np.asarray(values ^ np.uint16(32768)).view(np.int16)
    return values if (offset, slope) == (0, 1) else values * np.float32(slope) + np.float32(offset)


def _masked(all_series: list[Any], raster: Raster) -> Array | None:
    """Return where the file's mask pages are 0, or None if it has none of the image's size."""
    shape = rearranged(raster.array, raster.axes, raster.pixel_axes + "C").shape[:-1]
    masks = [series for series in all_series if _is_mask(series) and series.shape[-2:] == shape[-2:]]
    if not masks or len(masks) == len(all_series):
        return None
    has_data, _ = _stacked(masks)
    return np.broadcast_to(has_data == 0, shape) if has_data.shape in (shape, shape[-2:]) else None
