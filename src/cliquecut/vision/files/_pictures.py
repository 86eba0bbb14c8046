"""PNG, JPEG and the other formats of one picture, through Pillow."""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut._files import through_memory
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._orientation import ORIENTATION_TAG, upright
from cliquecut.vision.files._raster import Raster

WRITABLE = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".pfm")
READABLE = (*WRITABLE, ".gif", ".pgm", ".ppm")
LOSSY = (".jpg", ".jpeg", ".webp")

# What a format holds, if that is not uint8 alone.
_DTYPES = {".png": ("uint8", "uint16"), ".pfm": ("float32",)}
# Of JPEG and WebP, from 0 to 100. Pillow's manual advises against higher values for JPEG.
_QUALITY = 95


def read(path: Path, as_seen: bool) -> Raster:
    """Read a picture as YX or YXC."""
    with optional_import():
        from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(path)
    except UnidentifiedImageError:
        raise ValueError("expected an image, such as PNG, JPEG, TIFF, NIfTI or NumPy's .npy") from None
    with image:
        has_palette = image.mode in ("P", "PA")
        raster = _indices(image) if has_palette and not as_seen else _bands(path, image, as_seen)
        return upright(raster, image.getexif().get(ORIENTATION_TAG))


def _indices(image: Any) -> Raster:
    """Return a palette image's stored numbers, with the palette."""
    alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
    palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    return Raster(np.atleast_3d(image)[..., 0], "YX", alpha=alpha, palette=palette)


def _bands(path: Path, image: Any, as_seen: bool) -> Raster:
    """Return grey levels or RGB. In these formats a second or a fourth band is always alpha."""
    pixels = _deep_colours(path, image)
    if pixels is None:
        stretch = 1.0 if as_seen else _stretch(image)
        mode = {"1": "L" if as_seen else "1"}.get(image.mode, image.mode)
        if mode not in ("1", "L", "LA", "I", "I;16", "I;16B", "F"):
            mode = "RGBA" if image.has_transparency_data else "RGB"
        pixels = np.asarray(image if mode == image.mode else image.convert(mode))
        if stretch != 1:
            pixels = np.rint(pixels / stretch).astype(pixels.dtype)
    if pixels.ndim == 2:
        # GDAL stores a map's value for no data as the transparent grey level.
        blank = None if as_seen or image.mode == "1" else image.info.get("transparency")
        return Raster(pixels, "YX", no_data=None if blank is None else pixels == blank)
    if pixels.shape[2] == 2:
        return Raster(pixels[..., 0], "YX", alpha=pixels[..., 1])
    return Raster(pixels[..., :3], "YXC", alpha=pixels[..., 3] if pixels.shape[2] == 4 else None)


def _deep_colours(path: Path, image: Any) -> Array | None:
    """Return the pixels if the file has 16 bits a band, of which Pillow would keep only 8."""
    with optional_import():
        import imagecodecs

    if image.format not in ("PNG", "PPM"):
        return None
    decoder, _, offset, arguments = image.tile[0]
    if image.format == "PNG" and ";16" in arguments:
        return np.asarray(imagecodecs.png_decode(path.read_bytes()))
    if decoder == "ppm" and image.mode == "RGB" and arguments[-1] > 255:
        samples = np.fromfile(path, ">u2", 3 * image.height * image.width, offset=offset)
        return samples.astype(np.uint16).reshape(image.height, image.width, 3)
    return None


def _stretch(image: Any) -> float:
    """Return the factor by which Pillow stretches the numbers of a shallow PNG or PGM to its full scale."""
    if image.format not in ("PNG", "PPM"):
        return 1.0
    decoder, _, _, arguments = image.tile[0]
    if decoder in ("ppm", "ppm_plain") and image.mode != "1":
        return float((65535 if image.mode == "I" else 255) / arguments[-1])
    return {"L;2": 255 / 3, "L;4": 255 / 15}.get(arguments, 1.0)


def write(path: Path, raster: Raster) -> None:
    """Write a picture. PNG and BMP keep a palette."""
    with optional_import():
        import imagecodecs
        from PIL import Image

    suffix = path.suffix.lower()
    pixels = _one_picture(raster, suffix)
    palette = raster.full_palette()
    has_palette = palette is not None and pixels.ndim == 2 and suffix not in LOSSY
    with through_memory(path) as file:
        if suffix == ".png" and not has_palette:
            file.write(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
            return
        image = Image.fromarray(pixels)
        if palette is not None and has_palette:
            image.putpalette(palette.tobytes())
        image.save(file, Image.registered_extensions()[suffix], quality=_QUALITY)


def _one_picture(raster: Raster, suffix: str) -> Array:
    """Return (height, width) or (height, width, bands and alpha), or raise if the format cannot hold them."""
    raster = raster.as_pages()
    shape = list(raster.array.shape[: len(raster.pixel_axes)])
    while len(shape) > 2 and 1 in shape:
        shape.remove(1)
    if len(shape) > 2:
        raise ValueError(f"a {suffix} file cannot hold a volume; write .tif, .nii.gz or .npy")

    dtype = raster.array.dtype
    found = None
    if raster.n_bands not in ((1,) if suffix == ".pfm" else (1, 3)):
        found = f"{raster.n_bands} bands"
    elif dtype.name not in _DTYPES.get(suffix, ("uint8",)):
        found = f"{dtype.name} pixels"
    elif raster.alpha is not None and suffix != ".png":
        found = f"{dtype.name} pixels with alpha"
    if found:
        raise ValueError(f"a {suffix} file cannot hold {found}; write .tif or .npy")
    pixels = raster.with_alpha_band().astype(dtype.name, copy=False).reshape(*shape, -1)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels
