"""The reader and the writer for each ending of a file's name."""

import contextlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from cliquecut._extras import MissingExtra
from cliquecut._files import new_draft_folder, replacing
from cliquecut.vision.files import (
    _geotiff,
    _geotiff_writer,
    _hdf5,
    _metaimage,
    _nifti,
    _nrrd,
    _numpy,
    _pictures,
    _tiff_reader,
    _tiff_writer,
)
from cliquecut.vision.files._raster import Raster

_CORNER = 8  # pixels along each axis of a trial file: more than any format takes for colours


def _read_tiff(path: Path, as_seen: bool) -> Raster:
    return _geotiff.read(path, as_seen) if _geotiff.is_map_file(path) else _tiff_reader.read(path, as_seen)


def _write_tiff(path: Path, raster: Raster) -> None:
    writer = _geotiff_writer.write if _geotiff_writer.is_map(raster) else _tiff_writer.write
    writer(path, raster)


# A reader takes the path and `as_seen`.
READERS: dict[str, Callable[[Path, bool], Raster]] = {
    **dict.fromkeys(_pictures.READABLE, _pictures.read),
    ".tif": _read_tiff,
    ".tiff": _read_tiff,
    ".npy": _numpy.read,
    ".npz": _numpy.read,
    ".nii": _nifti.read,
    ".nii.gz": _nifti.read,
    ".nrrd": _nrrd.read,
    ".nhdr": _nrrd.read,
    ".mha": _metaimage.read,
    ".mhd": _metaimage.read,
    **dict.fromkeys(_hdf5.SUFFIXES, _hdf5.read),
}
# A writer is given a draft's path, and raises a ValueError for what its format cannot hold.
WRITERS: dict[str, Callable[[Path, Raster], None]] = {
    **dict.fromkeys(_pictures.WRITABLE, _pictures.write),
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
    ".npy": _numpy.write,
    ".nii": _nifti.write,
    ".nii.gz": _nifti.write,
    # Not .nhdr or .mhd: a header and its data are two files, which cannot be replaced at once.
    ".nrrd": _nrrd.write,
    ".seg.nrrd": _nrrd.write_segmentation,
    ".mha": _metaimage.write,
    **dict.fromkeys(_hdf5.SUFFIXES, _hdf5.write),
}


def suffix_of(path: Path, suffixes: Iterable[str] = READERS) -> str:
    """Return the longest of the endings that the name has, in lower case, or "" if it has none."""
    return max((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), key=len, default="")


def files_in(source: Path, suffixes: tuple[str, ...], what: str) -> list[Path]:
    """List a folder's visible files that have one of the endings. A path that is no folder stands alone."""
    if not source.is_dir():
        return [source]
    visible = (path for path in sorted(source.iterdir()) if not path.name.startswith("."))
    files = [path for path in visible if suffix_of(path, suffixes)]
    if not files:
        raise ValueError(f"{source} holds no {what}; expected files that end in {', '.join(suffixes)}")
    return files


def read(path: Path, *, as_seen: bool = True) -> Raster:
    """Read a file, upright and at its own bit depth. One with an unknown ending is tried as a picture.

    Args:
        as_seen: apply a palette, and let grey levels start at black. Otherwise return the stored numbers.
    """
    reader = READERS.get(suffix_of(_hdf5.file_of(path)), _pictures.read)
    with decoding(path):
        return reader(path, as_seen)


@contextlib.contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn any decoder's failure into a `ValueError` that names the file."""
    _hdf5.file_of(path).open("rb").close()  # a missing file stays an `OSError`
    try:
        yield
    except MissingExtra:
        raise
    except Exception as error:  # decoders raise anything
        raise ValueError(f"{path} cannot be read: {error}") from None


def write(path: Path, raster: Raster) -> None:
    """Write a whole file or none, in the format that the name ends in."""
    with replacing(path) as draft:
        _writer(path)(draft, raster)


def check_writable(path: Path, raster: Raster) -> None:
    """Raise now if the format of `path` cannot hold a raster like this, by writing a corner of it aside."""
    corner = (slice(_CORNER),) * len(raster.axes)
    pixels = corner[: len(raster.pixel_axes)]
    sample = replace(
        raster,
        array=raster.array[corner],
        no_data=None if raster.no_data is None else raster.no_data[pixels],
        alpha=None if raster.alpha is None else raster.alpha[pixels],
    )
    folder = new_draft_folder(path)
    try:
        _writer(path)(folder / path.name, sample)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _writer(path: Path) -> Callable[[Path, Raster], None]:
    suffix = suffix_of(path, WRITERS)
    if not suffix:
        raise ValueError(f"cannot write {path}: expected a name that ends in {', '.join(WRITERS)}")
    return WRITERS[suffix]
