"""Lists of classes that may give each a colour, and label maps painted in those colours."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut.vision._class_tables import cells_of, distinct, read_names
from cliquecut.vision._job import Array

_VOID = re.compile(r"void|unlabell?ed|ignored?", re.I)
_HEX = re.compile(r"#([0-9a-f]{6})\b", re.I)
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e\+?\d+)?", re.I)
_CHANNELS = {"r": 0, "red": 0, "g": 1, "green": 1, "b": 2, "blue": 2}
_NAMING = ("name", "class", "label", "category")


class Classes(NamedTuple):
    names: list[str]
    colours: dict[int, int]  # the label of each colour 0xRRGGBB, or -1 for unlabelled; may be empty


class _Row(NamedTuple):
    name: str
    numbers: list[int]


def read_classes(path: Path) -> Classes:
    """Names in label order, or a table of names and colours, with the label first if it gives one.

    Rows named void or the like that end a table are unlabelled, and so is black if it is not listed.
    """
    lines = cells_of(path)
    # A title may hold a number, and a header holds none.
    first = next((i for i, (_, cells) in enumerate(lines) if len(_row(cells).numbers) >= 2), len(lines))
    if len(lines) < 2 or all(len(_row(cells).numbers) < 3 for _, cells in lines):
        return Classes(read_names(path), {})
    header, rows = [cell.lower() for cell in lines[first - 1][1]] if first else [], []
    for line, cells in lines[first:]:
        rows.append(_row(cells, header))
        if not rows[-1].name or len(rows[-1].numbers) != max(3, len(rows[0].numbers)):
            raise ValueError(
                f"{path}, line {line}: expected a name and a colour, in the columns of every row"
            )
    columns = _channel_columns(" ".join(header).split(), np.array([row.numbers for row in rows]))
    if 0 not in columns:
        rows.sort(key=lambda row: (row.numbers[0] < 0, row.numbers[0]))
    count = max((i + 1 for i, row in enumerate(rows) if not _VOID.fullmatch(row.name)), default=0)
    if 0 not in columns and [row.numbers[0] for row in rows[:count]] != list(range(count)):
        raise ValueError(f"{path}: expected the classes to be numbered from 0 to {count - 1}")
    rgb = np.array([row.numbers for row in rows])[:, columns]
    if not 0 <= rgb.min() <= rgb.max() <= 255 or len(np.unique(rgb, axis=0)) < len(rgb):
        raise ValueError(f"{path}: expected a different colour for each class, of r, g and b from 0 to 255")
    colours = {code: label if label < count else -1 for label, code in enumerate(codes_of(rgb).tolist())}
    return Classes(distinct(path, [row.name for row in rows[:count]]), {0: -1} | colours)


def _row(cells: list[str], header: Sequence[str] = ()) -> _Row:
    """Cells may be parted by spaces too, and a colour may be in brackets."""
    words = [word for cell in cells for word in cell.split()]
    parts = [re.split("[,;]", word.strip("()[],;")) for word in words]
    names: list[str] = []
    numbers: list[int] = []
    for word, pieces in zip(words, parts, strict=True):
        if colour := _HEX.fullmatch(word):
            numbers += bytes.fromhex(colour[1])
        elif all(map(_NUMBER.fullmatch, pieces)):
            numbers += [int(min(float(piece), 2**31)) for piece in pieces]
        else:
            names.append(word)
    for title in _NAMING if len(header) == len(cells) else ():
        if title in header and not _NUMBER.fullmatch(cells[at := header.index(title)]):
            return _Row(cells[at], _row(cells[:at] + cells[at + 1 :]).numbers)
    return _Row(" ".join(names), numbers)


def _channel_columns(header: list[str], numbers: Array) -> list[int]:
    """Which of a row's numbers are red, green and blue. A first that differs in every row is the label."""
    order = [_CHANNELS[word] for word in header if word in _CHANNELS]
    has_alpha_only = numbers.shape[1] == 4 and (numbers[:, 3] == 255).all()
    start = int(numbers.shape[1] > 3 and not has_alpha_only and len(set(numbers[:, 0])) == len(numbers))
    return [start + (order.index(channel) if sorted(order) == [0, 1, 2] else channel) for channel in range(3)]


def codes_of(rgb: Array) -> Array:
    """0xRRGGBB."""
    return np.asarray(rgb.astype(np.int64) @ [1 << 16, 1 << 8, 1])


def hex_names(codes: Array) -> list[str]:
    return [f"#{code:06x}" for code in codes]


def labels_of_colours(rgb: Array, colours: dict[int, int]) -> tuple[Array, Array]:
    """Each pixel's label, which is -1 for a colour that is not listed, and those colours."""
    used, places = np.unique(codes_of(rgb), return_inverse=True)
    labels = np.array([colours.get(code, -1) for code in used.tolist()], np.int32)
    return labels[places].reshape(rgb.shape[:-1]), used[~np.isin(used, list(colours))]
