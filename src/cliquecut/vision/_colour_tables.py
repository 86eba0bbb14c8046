"""Lists of classes that may give each a colour, and label maps painted in those colours."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut.vision._class_tables import cells_of, distinct, read_names
from cliquecut.vision._job import Array

_VOID = re.compile(r"void|unlabell?ed|ignored?", re.I)
_HEX = re.compile(r"#([0-9a-f]{6})\b", re.I)
_NUMBERS = re.compile(r"[(\[]?\s*-?\d+(\.0*)?([\s,;]+\d+(\.0*)?)*\s*[)\]]?")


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
    lines = [(line, _words(cells)) for line, cells in cells_of(path)]
    parsed = [(line, _row(cells)) for line, cells in lines]
    first = next((i for i, (_, row) in enumerate(parsed) if row.name and len(row.numbers) >= 3), None)
    if first is None or len(lines) == 1:
        return Classes(read_names(path), {})
    rows = [row for _, row in parsed[first:]]
    for line, row in parsed[first:]:
        if not row.name or len(row.numbers) != len(rows[0].numbers):
            raise ValueError(
                f"{path}, line {line}: expected a name and a colour, as in line {parsed[first][0]}"
            )
    columns = _channel_columns(lines[first - 1][1] if first else [], np.array([row.numbers for row in rows]))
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


def _words(cells: list[str]) -> list[str]:
    """Some tables are parted by spaces, wholly or in part."""
    return [word for cell in cells for word in ([cell] if _NUMBERS.fullmatch(cell) else cell.split())]


def _row(words: list[str]) -> _Row:
    names: list[str] = []
    numbers: list[int] = []
    for word in words:
        if colour := _HEX.fullmatch(word):
            numbers += bytes.fromhex(colour[1])
        elif _NUMBERS.fullmatch(word):
            numbers += [int(float(each)) for each in re.findall(r"-?[\d.]+", word)]
        else:
            names.append(word)
    return _Row(" ".join(names), numbers)


def _channel_columns(header: list[str], numbers: Array) -> list[int]:
    """Which of a row's numbers are red, green and blue. A first that differs in every row is the label."""
    order = [word[0] for word in map(str.lower, header) if word in ("r", "g", "b", "red", "green", "blue")]
    has_alpha_only = numbers.shape[1] == 4 and (numbers[:, 3] == 255).all()
    start = int(numbers.shape[1] > 3 and not has_alpha_only and len(set(numbers[:, 0])) == len(numbers))
    return [start + (order if sorted(order) == ["b", "g", "r"] else "rgb").index(each) for each in "rgb"]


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
