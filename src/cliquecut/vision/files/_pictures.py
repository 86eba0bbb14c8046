"""PNG, JPEG and the other formats of one picture, through Pillow."""

from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._files import through_memory
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._raster import Raster
from cliquecut.vision.files._tiff import ORIENTATION_TAG, upright

WRITABLE = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
READABLE = (*WRITABLE, ".gif", ".pgm", ".ppm")

# Of JPEG and WebP, from 0 to 100. Pillow's manual advises against higher values for JPEG.
_QUALITY = 95


def read(path: Path, as_seen: bool) -> Raster:
    """Read a picture as YX or YXC."""
    import imagecodecs
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(path)
    except UnidentifiedImageError:
        raise ValueError("expected PNG, JPEG, TIFF, NIfTI or NumPy's .npy") from None
    with image:
        palette = None
        if image.format == "PNG" and ";16" in image.tile[0][3]:  # type: ignore[operator]
            pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow keeps only 8 bits of a colour
        elif as_seen:
            colour_mode = "RGBA" if image.has_transparency_data else "RGB"
            conversions = {"CMYK": "RGB", "1": "L", "P": colour_mode, "PA": colour_mode}
            pixels = np.asarray(image.convert(conversions.get(image.mode, image.mode)))
        else:
            pixels = _stored_values(image)
            entries = image.getpalette() if image.mode == "P" else None
            if entries:
                palette = np.array(entries, np.uint8).reshape(-1, 3)
        orientation = image.getexif().get(ORIENTATION_TAG, 1)
    pixels = upright(pixels, orientation)
    alpha = None
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        alpha = pixels[..., -1]
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    return Raster(pixels, "YXC"[: pixels.ndim], alpha=alpha, palette=palette, orientation=orientation)


def _stored_values(image: Any) -> Array:
    """Return the numbers in a Pillow image's file. Pillow itself stretches those of a shallow PNG or PGM."""
    decoder, _, _, decoder_arguments = image.tile[0]
    full_scale = 65535 if image.mode == "I" else 255
    stored_scale = full_scale
    if decoder in ("ppm", "ppm_plain") and image.mode != "1":
        stored_scale = decoder_arguments[-1]
    elif image.format == "PNG":
        stored_scale = {"L;2": 3, "L;4": 15}.get(decoder_arguments, full_scale)
    pixels = np.asarray(image)
    if stored_scale == full_scale:
        return pixels
    return np.asarray(np.rint(pixels * (stored_scale / full_scale)), pixels.dtype)


def write(path: Path, raster: Raster) -> None:
    """Write a picture."""
    import imagecodecs
    from PIL import Image

    pixels = raster.with_alpha_band()
    suffix = path.suffix.lower()
    with through_memory(path) as file:
        if suffix == ".png":
            file.write(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
        else:
            Image.fromarray(pixels).save(file, Image.registered_extensions()[suffix], quality=_QUALITY)
