"""Lists of classes that may give each a colour, and label maps painted in those colours."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.files._class_tables import checked_names, read_names
from cliquecut.vision.files._spreadsheets import read_rows

_VOID = re.compile(r"void|unlabell?ed|ignored?", re.I)
_HEX_COLOUR = re.compile(r"#([0-9a-f]{6})\b", re.I)
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e\+?\d+)?", re.I)
_CHANNEL_TITLES = {"r": 0, "red": 0, "g": 1, "green": 1, "b": 2, "blue": 2}
_NAME_TITLES = ("name", "class", "label", "category")


class Classes(NamedTuple):
    """The names of the classes in label order, and their colours if the file gave any."""

    names: list[str]
    colours: dict[int, int]  # the label of each colour 0xRRGGBB, or -1 for unlabelled; may be empty


class _Entry(NamedTuple):
    """One row of a colour table."""

    name: str
    numbers: list[int]  # the three channels, perhaps with a label before them and others after


def read_classes(path: Path) -> Classes:
    """Read names in label order, or a table of names and colours that may give the label first.

    Rows at the end of a table that are named void or the like mean unlabelled. So does black, unless listed.
    """
    rows = read_rows(path)
    n_numbers = [len(_parse_entry(row.cells).numbers) for row in rows]
    if len(rows) < 2 or max(n_numbers) < 3:
        return Classes(read_names(path), {})

    # A title may hold one number, and a header holds none.
    first = next(i for i, count in enumerate(n_numbers) if count >= 2)
    header = [cell.lower() for cell in rows[first - 1].cells] if first else []
    entries = []
    for line, cells in rows[first:]:
        entries.append(_parse_entry(cells, header))
        if not entries[-1].name or len(entries[-1].numbers) != max(3, len(entries[0].numbers)):
            raise ValueError(
                f"{path}, line {line}: expected a name and a colour, in the columns of every row"
            )

    channels = _channel_columns(" ".join(header).split(), np.array([entry.numbers for entry in entries]))
    gives_labels = 0 not in channels
    if gives_labels:
        entries.sort(key=lambda entry: (entry.numbers[0] < 0, entry.numbers[0]))  # negative labels last
    n_classes = max((i + 1 for i, entry in enumerate(entries) if not _VOID.fullmatch(entry.name)), default=0)
    if gives_labels and [entry.numbers[0] for entry in entries[:n_classes]] != list(range(n_classes)):
        raise ValueError(f"{path}: expected the classes to be numbered from 0 to {n_classes - 1}")

    rgb = np.array([entry.numbers for entry in entries])[:, channels]
    if rgb.min() < 0 or rgb.max() > 255 or len(np.unique(rgb, axis=0)) < len(rgb):
        raise ValueError(f"{path}: expected a different colour for each class, of r, g and b from 0 to 255")
    colours = {0x000000: -1}
    for label, code in enumerate(colour_codes(rgb).tolist()):
        colours[code] = label if label < n_classes else -1
    return Classes(checked_names(path, [entry.name for entry in entries[:n_classes]]), colours)


def _parse_entry(cells: list[str], header: Sequence[str] = ()) -> _Entry:
    """Split a row into a name and numbers. Spaces separate too, and a colour may be bracketed or in hex."""
    if len(header) == len(cells):
        # The column that the header marks as the name is taken whole, even if it includes a number.
        for column in (header.index(title) for title in _NAME_TITLES if title in header):
            if not _NUMBER.fullmatch(cells[column]):
                others = cells[:column] + cells[column + 1 :]
                return _Entry(cells[column], _parse_entry(others).numbers)

    name_words: list[str] = []
    numbers: list[int] = []
    for word in " ".join(cells).split():
        hex_colour = _HEX_COLOUR.fullmatch(word)
        pieces = re.split("[,;]", word.strip("()[],;"))
        if hex_colour:
            numbers += bytes.fromhex(hex_colour[1])
        elif all(map(_NUMBER.fullmatch, pieces)):
            numbers += [int(min(float(piece), 2**31)) for piece in pieces]
        else:
            name_words.append(word)
    return _Entry(" ".join(name_words), numbers)


def _channel_columns(header_words: list[str], numbers: Array) -> list[int]:
    """Return the columns of the (n_rows, n_columns) numbers that are red, green and blue."""
    n_rows, n_columns = numbers.shape
    is_rgba = n_columns == 4 and (numbers[:, 3] == 255).all()
    first_is_label = n_columns > 3 and not is_rgba and len(set(numbers[:, 0])) == n_rows
    start = int(first_is_label)
    order = [_CHANNEL_TITLES[word] for word in header_words if word in _CHANNEL_TITLES]
    if sorted(order) != [0, 1, 2]:
        order = [0, 1, 2]
    return [start + order.index(channel) for channel in range(3)]


def colour_codes(rgb: Array) -> Array:
    """Pack (..., 3) colours into integers 0xRRGGBB."""
    return np.asarray(rgb.astype(np.int64) @ [1 << 16, 1 << 8, 1])


def hex_names(codes: Array) -> list[str]:
    """Spell each colour code as `#rrggbb`."""
    return [f"#{code:06x}" for code in codes]


def labels_of_colours(rgb: Array, colours: dict[int, int]) -> tuple[Array, Array]:
    """Look up the label of each pixel of a (*shape, 3) image.

    Returns:
        (*shape) int32 labels, with -1 for a colour that is not listed; and the codes of those colours.
    """
    used, inverse = np.unique(colour_codes(rgb), return_inverse=True)
    labels = np.array([colours.get(code, -1) for code in used.tolist()], np.int32)
    unlisted = used[~np.isin(used, list(colours))]
    return labels[inverse].reshape(rgb.shape[:-1]), unlisted
