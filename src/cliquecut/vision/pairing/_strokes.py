"""Reading strokes as people paint them: as numbers or colours, on a blank sheet or a transparent layer."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.files import Raster, read_label_image
from cliquecut.vision.files._class_tables import Classes
from cliquecut.vision.files._colour_tables import colour_codes, hex_names, labels_of_colours
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.pairing._pairs import Pair, pair

# A round limit. With more colours than this, the strokes have soft edges or lie on a photograph.
_MAX_COLOURS = 24
_MAX_CODE = 2**31 - 2  # codes are held as int32, and raised by one while they are aligned
_BLANKS = (0, 255)  # the numbers of a black and of a white sheet


class StrokeFiles(NamedTuple):
    """Strokes on the grid of an image."""

    pair: Pair
    seeds: Array  # (*shape) int32 codes, with -1 where unknown
    names: dict[int, str]  # of each code


def read_strokes(
    path: Path, image: Path, hints: Hints, unknown: int | None, classes: Classes | None
) -> StrokeFiles:
    """Read strokes, and put them on one grid with the image.

    Args:
        unknown: the number of the blank sheet, if the user gave it.
    """
    strokes, names = _strokes(path, unknown, classes)
    # Aligning puts 0 where a raster does not reach, so 0 stands for unknown meanwhile.
    raised = replace(strokes, array=strokes.array + 1, no_data=None, alpha=None)
    paired = pair(raised, path, image, hints, is_map=True, is_drawn=True)
    return StrokeFiles(paired, paired.companion.array[..., 0] - 1, names)


def _strokes(path: Path, unknown: int | None, classes: Classes | None) -> tuple[Raster, dict[int, str]]:
    """Return int32 codes with -1 where unknown, and a name for each."""
    numbers, rgb = read_label_image(path)
    source = numbers or rgb
    assert source is not None
    is_blank = np.zeros(source.array.shape[: len(source.pixel_axes)], bool)
    if source.no_data is not None:
        is_blank |= source.no_data
    if source.alpha is not None:
        is_blank |= source.alpha == 0

    names = {} if classes is None else dict(zip(classes.codes, classes.names, strict=True))
    if rgb is not None and classes is not None and classes.colours and not source.names:
        codes, _ = labels_of_colours(rgb.array, classes.colours)
    elif numbers is None:
        codes, colours = _codes_of_colours(path, source.array, is_blank)
        names = dict(enumerate(colours))
    else:
        codes = np.where(is_blank, -1, numbers.array.astype(np.int64))
        if unknown is None:
            unknown = _blank_number(path, codes, is_segmentation=bool(numbers.names))
        codes[codes == unknown] = -1
        found = np.unique(codes[codes >= 0]).tolist()
        for code in found:
            if code > _MAX_CODE or (names and code not in names):
                raise ValueError(f"{path} holds {code}, which is no class")
        names = names or {code: numbers.names.get(code, str(code)) for code in found}
    codes = np.where(is_blank | (codes < 0), -1, codes).astype(np.int32)
    return replace(source, array=codes, axes=source.pixel_axes), names


def _blank_number(path: Path, codes: Array, is_segmentation: bool) -> int:
    """Tell the number of the blank sheet from codes that are negative where the file marks them as blank."""
    if is_segmentation:
        return 0
    for number in _BLANKS:
        if 2 * np.count_nonzero(codes == number) >= codes.size:
            return number
    if codes.min() >= 0:
        raise ValueError(f"{path} is not mostly 0 or 255; say with --unknown which number is blank")
    return -1


def _codes_of_colours(path: Path, rgb: Array, is_blank: Array) -> tuple[Array, list[str]]:
    """Number the colours in the order of their hex codes. The commonest is blank, unless transparency is."""
    painted, counts = np.unique(colour_codes(rgb[~is_blank]), return_counts=True)
    if len(painted) > _MAX_COLOURS:
        raise ValueError(
            f"{path} has {len(painted)} colours; paint with a hard brush on a blank sheet, "
            "or give --classes a table of the strokes' colours"
        )
    if not is_blank.any() or 2 * counts.max() > is_blank.size:
        painted = np.delete(painted, counts.argmax())
    codes, _ = labels_of_colours(rgb, {colour: code for code, colour in enumerate(painted.tolist())})
    return codes, hex_names(painted)
