"""Image files in and out, through the imaging libraries."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cliquecut._checks import whole_array
from cliquecut.vision._job import Array, colours

TIFF = (".tif", ".tiff")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", *TIFF)
_LABEL_MAPS = (".png", ".bmp", ".gif", ".pgm", ".npy", *TIFF)


def read_image(path: Path) -> Array:
    """Pixels as they are meant to be seen: palettes applied, upright, at their own bit depth."""
    import imagecodecs
    import imageio.v3 as iio

    with _reading(path):
        if path.suffix.lower() in (".npy", ".npz"):
            return _read_array(path)
        if path.suffix.lower() in TIFF:
            return _read_tiff(path)
        data = path.read_bytes()
        if imagecodecs.png_check(data) and data[24] == 16:  # Pillow keeps only 8 bits of a colour
            return np.asarray(imagecodecs.png_decode(data))
        mode = {"CMYK": "RGB", "1": "L"}.get(iio.immeta(data, index=0, plugin="pillow")["mode"])
        return np.asarray(iio.imread(data, index=0, plugin="pillow", mode=mode, rotate=True))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    path.open("rb").close()  # a missing file is reported as that
    try:
        yield
    except Exception as error:  # decoders raise anything
        raise ValueError(f"{path} cannot be read: {error}") from None


def _read_array(path: Path) -> Array:
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    with loaded:
        if len(loaded.files) != 1:
            raise ValueError(f"it holds {len(loaded.files)} arrays; expected one")
        return np.asarray(loaded[loaded.files[0]])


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
    from PIL import Image

    suffix = path.suffix.lower()
    if suffix == ".npy":
        with path.open("wb") as file:
            np.save(file, image)
    elif suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(image)))
    elif suffix == ".pfm":
        Image.fromarray(image).save(path, "PPM")
    elif suffix in TIFF:
        iio.imwrite(path, image, plugin="tifffile")
    else:
        iio.imwrite(path, image, plugin="pillow", extension=suffix, quality=95)


def label_map_files(sources: list[Path]) -> list[Path]:
    """The files named, and the label maps in the folders named."""
    files = []
    for source in sources:
        inside = sorted(source.iterdir()) if source.is_dir() else None
        maps = (
            [source]
            if inside is None
            else [p for p in inside if p.suffix.lower() in _LABEL_MAPS and p.name[0] != "."]
        )
        if not maps:
            raise ValueError(
                f"{source} holds no label maps; expected files that end in {', '.join(_LABEL_MAPS)}"
            )
        files += maps
    return files


def read_label_map(path: Path) -> Array:
    """The stored numbers of an image; of a palette image, its indices."""
    import tifffile
    from PIL import Image

    if path.suffix.lower() not in _LABEL_MAPS:
        raise ValueError(f"{path} is no label map; expected a name that ends in {', '.join(_LABEL_MAPS)}")
    with _reading(path):
        if path.suffix.lower() in TIFF:
            labels = tifffile.imread(path)
        elif path.suffix.lower() == ".npy":
            labels = np.load(path, allow_pickle=False)
        else:
            with Image.open(path) as image:
                labels = colours(np.atleast_3d(np.asarray(image)))
            if (labels != labels[..., :1]).any():
                raise ValueError("it has colours, where a label map holds a class number for each pixel")
    return whole_array(str(path), labels)


def write_labels(path: Path, labels: Array, n_labels: int) -> None:
    import tifffile

    if path.suffix.lower() in TIFF:
        tifffile.imwrite(path, labels.astype(np.min_scalar_type(n_labels - 1)), photometric="minisblack")
    else:
        write_image(
            path, labels if path.suffix.lower() == ".npy" else labels.astype(np.min_scalar_type(n_labels - 1))
        )
