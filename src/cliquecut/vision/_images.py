"""Image files in and out, through the imaging libraries."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cliquecut._checks import whole_array
from cliquecut._files import through_memory
from cliquecut.vision._colour_tables import Classes, hex_names, labels_of_colours
from cliquecut.vision._job import Array, colours
from cliquecut.vision._nifti import NIFTI, is_nifti, read_nifti
from cliquecut.vision._tiff import ORIENTATION, read_tiff, upright, write_tiff

TIFF = (".tif", ".tiff")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", *TIFF)
LABEL_MAPS = (".png", ".bmp", ".gif", ".pgm", ".ppm", ".npy", *TIFF, *NIFTI)
ARRAYS = (".npy", ".npz")


def read_image(path: Path, *, keep_axes: bool = False) -> Array:
    """Pixels as they are meant to be seen: palettes applied, upright, at their own bit depth.

    The channels of a TIFF hyperstack come last, unless `keep_axes`.
    """
    import imagecodecs
    from PIL import Image

    with _reading(path):
        if path.suffix.lower() in ARRAYS:
            return _read_array(path)
        if is_nifti(path):
            return read_nifti(path)
        if path.suffix.lower() in TIFF:
            pixels, axes, _ = read_tiff(path, as_seen=True)
            return pixels if keep_axes or "C" not in axes else np.moveaxis(pixels, axes.index("C"), -1)
        with Image.open(path) as image:
            if image.format == "PNG" and ";16" in image.tile[0][3]:  # type: ignore[operator]
                pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow keeps only 8 bits of a colour
            else:
                as_colour = "RGBA" if image.has_transparency_data else "RGB"
                modes = {"CMYK": "RGB", "1": "L", "P": as_colour, "PA": as_colour}
                pixels = np.asarray(image.convert(modes.get(image.mode, image.mode)))
            return upright(pixels, image.getexif().get(ORIENTATION, 1))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    from PIL import UnidentifiedImageError

    path.open("rb").close()  # a missing file is reported as that
    try:
        yield
    except UnidentifiedImageError:
        raise ValueError(f"{path} cannot be read: expected PNG, JPEG, TIFF, NIfTI or NumPy's .npy") from None
    except Exception as error:  # decoders raise anything
        raise ValueError(f"{path} cannot be read: {error}") from None


def _read_array(path: Path) -> Array:
    """Mapped, so that a job can be refused for its size before the file is read."""
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return np.asarray(loaded)
    with loaded:
        if len(loaded.files) != 1:
            raise ValueError(f"it holds {len(loaded.files)} arrays; expected one")
        return np.asarray(loaded[loaded.files[0]])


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
    from PIL import Image

    suffix = path.suffix.lower()
    if suffix in TIFF:
        write_tiff(path, image, has_channels=image.ndim == 3 and image.shape[2] <= 4)
        return
    with through_memory(path) as file:
        if suffix == ".npy":
            np.save(file, image)
        elif suffix == ".png":
            file.write(imagecodecs.png_encode(np.ascontiguousarray(image)))
        elif suffix == ".pfm":
            Image.fromarray(image).save(file, "PPM")
        else:
            Image.fromarray(image).save(file, Image.registered_extensions()[suffix], quality=95)


def files_in(source: Path, suffixes: tuple[str, ...], what: str) -> list[Path]:
    """The file named, or those in the folder named."""
    if not source.is_dir():
        return [source]
    files = [p for p in sorted(source.iterdir()) if p.name.lower().endswith(suffixes) and p.name[0] != "."]
    if not files:
        raise ValueError(f"{source} holds no {what}; expected files that end in {', '.join(suffixes)}")
    return files


def read_label_map(path: Path, classes: Classes | None = None) -> Array:
    """The stored numbers of an image; of a palette image, its indices.

    If the classes have colours and so has the map, those decide, and what is unlabelled becomes -1.
    """
    numbers, painted = read_painting(path)
    if painted is not None and classes is not None and classes.colours:
        labels, unlisted = labels_of_colours(painted, classes.colours)
        if not len(unlisted):
            return labels
        if numbers is None:
            raise ValueError(
                f"{path} has the colour {hex_names(unlisted)[0]}, which the table lacks; "
                "if it means unlabelled, add it in a last row named void"
            )
    if numbers is None:
        raise ValueError(
            f"{path} has colours, where a label map holds a class number for each pixel; "
            "give --classes a table with the columns name, r, g, b"
        )
    return numbers


def read_painting(path: Path) -> tuple[Array | None, Array | None]:
    """A label map's numbers, unless it has only colours; and its RGB colours, if it has any."""
    from PIL import Image

    if not path.name.lower().endswith(LABEL_MAPS):
        raise ValueError(f"{path} is no label map; expected a name that ends in {', '.join(LABEL_MAPS)}")
    with _reading(path):
        if path.suffix.lower() in TIFF:
            stored, axes, palette = read_tiff(path, as_seen=False)
            has_samples = "S" in axes
        elif path.suffix.lower() == ".npy" or is_nifti(path):
            stored, has_samples, palette = (
                read_nifti(path) if is_nifti(path) else _read_array(path),
                False,
                None,
            )
        else:
            with Image.open(path) as image:
                stored = upright(_unscaled(image), image.getexif().get(ORIENTATION, 1))
                has_samples, entries = stored.ndim == 3, image.getpalette() if image.mode == "P" else None
                palette = np.array(entries, np.uint8).reshape(-1, 3) if entries else None
    stored = whole_array(str(path), stored)
    if not has_samples:
        return stored, None if palette is None else palette.take(stored, axis=0, mode="clip")
    if stored.shape[-1] in (2, 4):  # what is transparent counts as black
        stored = stored * (stored[..., -1:] > 0)
    painted = colours(stored)
    is_grey = (painted == painted[..., :1]).all()
    return painted[..., 0] if is_grey else None, painted if painted.shape[-1] == 3 else None


def _unscaled(image: Any) -> Array:
    """Pillow stretches the values of a shallow PNG or PGM to the full range."""
    decoder, _, _, arguments = image.tile[0]
    full = 65535 if image.mode == "I" else 255
    top = arguments[-1] if decoder in ("ppm", "ppm_plain") and image.mode != "1" else full
    top = {"L;2": 3, "L;4": 15}.get(arguments, top) if image.format == "PNG" else top
    pixels = np.asarray(image)
    return pixels if top == full else np.rint(pixels * (top / full)).astype(pixels.dtype)


def write_labels(path: Path, labels: Array, n_labels: int) -> None:
    """Outside .npy, the label -1 of a mask is written as the greatest value of the type, such as 255."""
    if path.suffix.lower() == ".npy":
        write_image(path, labels)
    elif path.suffix.lower() in TIFF:
        write_tiff(path, narrowed(labels, n_labels), has_channels=False)
    else:
        write_image(path, narrowed(labels, n_labels))


def narrowed(labels: Array, n_labels: int) -> Array:
    return labels.astype(np.min_scalar_type(n_labels - 1 + int(labels.min() < 0)))
