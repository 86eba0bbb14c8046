"""Reading and writing images and label maps, through the imaging libraries."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquecut._checks import whole_array
from cliquecut._files import through_memory
from cliquecut.vision._arrays import Array, without_alpha
from cliquecut.vision.files._colour_tables import Classes, hex_names, labels_of_colours
from cliquecut.vision.files._nifti import NIFTI, is_nifti, read_nifti
from cliquecut.vision.files._tiff import ORIENTATION_TAG, read_tiff, upright, write_tiff

# The endings of file names.
TIFF = (".tif", ".tiff")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", *TIFF)
LABEL_MAPS = (".png", ".bmp", ".gif", ".pgm", ".ppm", ".npy", *TIFF, *NIFTI)
ARRAYS = (".npy", ".npz")

# Of JPEG and WebP, from 0 to 100. Pillow's manual advises against higher values for JPEG.
_QUALITY = 95


class LabelImage(NamedTuple):
    """The two ways to read a label map. A palette image allows both, and every file allows at least one."""

    numbers: Array | None  # (*shape): grey values or palette indices
    rgb: Array | None  # (*shape, 3)


def files_in(source: Path, suffixes: tuple[str, ...], what: str) -> list[Path]:
    """List a folder's visible files that have one of the endings. A path that is no folder stands alone."""
    if not source.is_dir():
        return [source]
    visible = (path for path in sorted(source.iterdir()) if not path.name.startswith("."))
    files = [path for path in visible if path.name.lower().endswith(suffixes)]
    if not files:
        raise ValueError(f"{source} holds no {what}; expected files that end in {', '.join(suffixes)}")
    return files


def read_image(path: Path, *, keep_axes: bool = False) -> Array:
    """Read pixels as they are meant to be seen: palettes applied, upright, and at their own bit depth.

    The channels of a TIFF hyperstack are moved last, unless `keep_axes` is set.
    """
    with _decoding(path):
        if path.suffix.lower() in ARRAYS:
            return _read_numpy(path)
        if is_nifti(path):
            return read_nifti(path)
        if path.suffix.lower() in TIFF:
            pixels, axes, _ = read_tiff(path, as_seen=True)
            if "C" in axes and not keep_axes:
                return np.moveaxis(pixels, axes.index("C"), -1)
            return pixels
        return _read_picture(path)


def read_label_map(path: Path, classes: Classes | None = None) -> Array:
    """Read the class of each pixel: its stored number, or in a palette image its index.

    If both the classes and the map have colours, the colours decide, and unlabelled pixels become -1.
    """
    numbers, rgb = read_label_image(path)
    if rgb is not None and classes is not None and classes.colours:
        labels, unlisted = labels_of_colours(rgb, classes.colours)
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


def read_label_image(path: Path) -> LabelImage:
    """Read a label map's stored numbers and its colours, as far as it has them."""
    from PIL import Image

    if not path.name.lower().endswith(LABEL_MAPS):
        raise ValueError(f"{path} is no label map; expected a name that ends in {', '.join(LABEL_MAPS)}")
    has_channels = False
    palette = None
    with _decoding(path):
        if path.suffix.lower() in TIFF:
            stored, axes, palette = read_tiff(path, as_seen=False)
            has_channels = "S" in axes
        elif path.suffix.lower() == ".npy":
            stored = _read_numpy(path)
        elif is_nifti(path):
            stored = read_nifti(path)
        else:
            with Image.open(path) as image:
                stored = upright(_stored_values(image), image.getexif().get(ORIENTATION_TAG, 1))
                has_channels = stored.ndim == 3
                entries = image.getpalette() if image.mode == "P" else None
                if entries:
                    palette = np.array(entries, np.uint8).reshape(-1, 3)
    stored = whole_array(str(path), stored)

    if palette is not None and not has_channels:
        return LabelImage(stored, palette.take(stored, axis=0, mode="clip"))
    if not has_channels:
        return LabelImage(stored, None)
    if stored.shape[-1] in (2, 4):  # a transparent pixel counts as black
        stored = stored * (stored[..., -1:] > 0)
    channels = without_alpha(stored)
    is_grey = (channels == channels[..., :1]).all()
    return LabelImage(
        numbers=channels[..., 0] if is_grey else None,
        rgb=channels if channels.shape[-1] == 3 else None,
    )


@contextlib.contextmanager
def _decoding(path: Path) -> Iterator[None]:
    """Turn any decoder's failure into a `ValueError` that names the file."""
    from PIL import UnidentifiedImageError

    path.open("rb").close()  # a missing file stays an `OSError`
    try:
        yield
    except UnidentifiedImageError:
        raise ValueError(f"{path} cannot be read: expected PNG, JPEG, TIFF, NIfTI or NumPy's .npy") from None
    except Exception as error:  # decoders raise anything
        raise ValueError(f"{path} cannot be read: {error}") from None


def _read_numpy(path: Path) -> Array:
    """Read a file's one array. A .npy is memory-mapped, so that a job too large is refused before loading."""
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return np.asarray(loaded)
    with loaded:
        if len(loaded.files) != 1:
            raise ValueError(f"it holds {len(loaded.files)} arrays; expected one")
        return np.asarray(loaded[loaded.files[0]])


def _read_picture(path: Path) -> Array:
    """Read a file that Pillow opens as grey or RGB, with alpha if it has any."""
    import imagecodecs
    from PIL import Image

    with Image.open(path) as image:
        if image.format == "PNG" and ";16" in image.tile[0][3]:  # type: ignore[operator]
            pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow keeps only 8 bits of a colour
        else:
            colour_mode = "RGBA" if image.has_transparency_data else "RGB"
            conversions = {"CMYK": "RGB", "1": "L", "P": colour_mode, "PA": colour_mode}
            pixels = np.asarray(image.convert(conversions.get(image.mode, image.mode)))
        return upright(pixels, image.getexif().get(ORIENTATION_TAG, 1))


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


def check_format_holds(path: Path, image: Array) -> None:
    """Raise if the format of `path` would lose the image's bit depth or its alpha."""
    suffix = path.suffix.lower()
    if suffix in (".npy", *TIFF):
        return
    dtypes = (np.uint8, np.uint16) if suffix == ".png" else (np.uint8,)
    has_alpha = image.ndim == 3 and image.shape[2] in (2, 4)
    if image.dtype not in dtypes or (has_alpha and suffix != ".png"):
        pixels = "pixels with alpha" if has_alpha else "pixels"
        raise ValueError(f"a {suffix} file cannot hold {image.dtype} {pixels}; write .tif or .npy")


def write_image(path: Path, image: Array) -> None:
    """Write an array in the format that the name ends in."""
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
        else:
            Image.fromarray(image).save(file, Image.registered_extensions()[suffix], quality=_QUALITY)


def write_labels(path: Path, labels: Array, n_labels: int) -> None:
    """Write a label map. A .npy keeps the labels as they are, and other formats get `unsigned_labels`."""
    if path.suffix.lower() == ".npy":
        write_image(path, labels)
    elif path.suffix.lower() in TIFF:
        write_tiff(path, unsigned_labels(labels, n_labels), has_channels=False)
    else:
        write_image(path, unsigned_labels(labels, n_labels))


def unsigned_labels(labels: Array, n_labels: int) -> Array:
    """Cast labels to the smallest unsigned type. A masked -1 becomes its greatest value, such as 255."""
    n_values = n_labels + int(labels.min() < 0)
    return labels.astype(np.min_scalar_type(n_values - 1))
