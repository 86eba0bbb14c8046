"""Image files in and out, through the imaging libraries."""

from pathlib import Path

import numpy as np

from cliquecut.vision._job import Array

TIFF = (".tif", ".tiff")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", *TIFF)


def read_image(path: Path) -> Array:
    """Pixels as they are meant to be seen: palettes applied, upright, at their own bit depth."""
    import imagecodecs
    import imageio.v3 as iio

    data = path.read_bytes()
    try:
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, allow_pickle=False))
        if path.suffix.lower() in TIFF:
            return _read_tiff(path)
        if imagecodecs.png_check(data) and data[24] == 16:  # Pillow keeps only 8 bits of a colour
            return np.asarray(imagecodecs.png_decode(data))
        mode = {"CMYK": "RGB", "1": "L"}.get(iio.immeta(data, index=0, plugin="pillow")["mode"])
        return np.asarray(iio.imread(data, index=0, plugin="pillow", mode=mode, rotate=True))
    except Exception as error:  # decoders raise anything
        raise ValueError(f"{path} cannot be read as an image: {error}") from None


def _read_tiff(path: Path) -> Array:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page, series = file.pages.first, file.series[0]
        pixels = series.asarray()
        if "S" in series.axes:
            pixels = np.moveaxis(pixels, series.axes.index("S"), -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            return np.asarray((page.colormap.T >> 8).astype(np.uint8)[pixels])
        return pixels


def check_holds(path: Path, image: Array) -> None:
    """Raise if the format of `path` would lose the image's bit depth or its alpha."""
    suffix = path.suffix.lower()
    dtypes = {".png": (np.uint8, np.uint16)}.get(suffix, (np.uint8,))
    alpha = image.ndim == 3 and image.shape[2] in (2, 4)
    if suffix not in (".npy", *TIFF) and (image.dtype not in dtypes or (alpha and suffix != ".png")):
        kind = f"{image.dtype} pixels{' with alpha' * alpha}"
        raise ValueError(f"a {suffix} file cannot hold {kind}; write .tif or .npy")


def write_image(path: Path, image: Array) -> None:
    import imagecodecs
    import imageio.v3 as iio

    suffix = path.suffix.lower()
    if suffix == ".npy":
        with path.open("wb") as file:
            np.save(file, image)
    elif suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(image)))
    elif suffix in TIFF:
        iio.imwrite(path, image, plugin="tifffile")
    else:
        iio.imwrite(path, image, plugin="pillow", extension=suffix, quality=95)
