"""Lists of classes that may give each a code and a colour, and label maps painted in those colours."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut.vision._arrays import Array
from cliquecut.vision.files._class_tables import Classes, checked_names, read_names
from cliquecut.vision.files._spreadsheets import Row, read_rows

_VOID = re.compile(r"void|unlabell?ed|ignored?", re.I)
_NO_DATA = re.compile(r"no[ _-]?data|unclassified", re.I)
_HEX_COLOUR = re.compile(r"#([0-9a-f]{6})\b", re.I)
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e\+?\d+)?", re.I)
_CHANNEL_TITLES = {"r": 0, "red": 0, "g": 1, "green": 1, "b": 2, "blue": 2}
_NAME_TITLES = ("name", "class", "label", "category", "class_name", "classname", "class name", "description")
_CODE_TITLES = ("code", "value", "id", "index", "class", "label")
# Columns that a GIS adds to a raster's attribute table.
_BOOKKEEPING_TITLES = ("oid", "oid_", "objectid", "fid", "rowid", "count", "histogram", "opacity")
_CODE_AND_NAME = re.compile(r"(\d+)[\s:=]+(\S.*)")


class _Entry(NamedTuple):
    """One row of a colour table."""

    name: str
    numbers: list[int]  # the three channels, perhaps with a code before them and others after


def read_classes(path: Path) -> Classes:
    """Read names in label order, or a table of names with codes, colours or both.

    With codes, the classes are in their order. Last rows that are named void or the like mean unlabelled.
    So does black, unless listed.
    """
    rows = _without_bookkeeping(read_rows(path))
    n_numbers = [len(_parse_entry(row.cells, _titles(rows[0])).numbers) for row in rows]
    if len(rows) < 2 or max(n_numbers) < 3:
        return _coded_names(path, rows) or _listed_names(path)

    # A title may hold one number, and a header holds none.
    first = next(i for i, count in enumerate(n_numbers) if count >= 2)
    header = _titles(rows[first - 1]) if first else []
    entries = [_parse_entry(row.cells, header) for row in rows[first:]]
    if all(not entry.name and len(entry.numbers) > 3 for entry in entries):  # a GIS's colour map, or .clr
        entries = [entry._replace(name=str(entry.numbers[0])) for entry in entries]
    for row, entry in zip(rows[first:], entries, strict=True):
        if not entry.name or len(entry.numbers) != max(3, len(entries[0].numbers)):
            raise ValueError(
                f"{path}, line {row.line}: expected a name and a colour, in the columns of every row"
            )

    names = [entry.name for entry in entries]
    numbers = np.array([entry.numbers for entry in entries])
    channels = _channel_columns(" ".join(header).split(), numbers)
    codes = _titled_codes(header, rows[first:])
    if codes is None and 0 not in channels:
        codes = numbers[:, 0].tolist()
    rgb = numbers[:, channels]
    has_repeats = len(np.unique(rgb, axis=0)) < len(rgb)
    if rgb.min() < 0 or rgb.max() > 255 or (has_repeats and codes is None):
        raise ValueError(f"{path}: expected a different colour for each class, of r, g and b from 0 to 255")

    row_codes = list(range(len(names))) if codes is None else codes
    classes = _in_order_of_codes(path, names, row_codes)
    if has_repeats:  # a legend may paint two classes alike, which only their codes then tell apart
        return classes
    colours = {0x000000: -1}
    for code, colour in zip(row_codes, colour_codes(rgb).tolist(), strict=True):
        colours[colour] = code if code in classes.codes else -1
    return classes._replace(colours=colours, unlabelled=() if codes is None else classes.unlabelled)


def _titles(header: Row) -> list[str]:
    return [cell.lower() for cell in header.cells]


def _without_bookkeeping(rows: list[Row]) -> list[Row]:
    """Drop the columns of an attribute table that number its rows and count its pixels."""
    header = _titles(rows[0]) if rows else []
    if "value" not in header or any(len(row.cells) != len(header) for row in rows):
        return rows
    kept = [column for column, title in enumerate(header) if title not in _BOOKKEEPING_TITLES]
    return [Row(row.line, [row.cells[column] for column in kept]) for row in rows]


def _listed_names(path: Path) -> Classes:
    """Read one name a line. Numbers before them all are codes, if both the numbers and the names differ."""
    lines = read_names(path)
    matches = [match for line in lines if (match := _CODE_AND_NAME.fullmatch(line))]
    codes = [_whole_number(match[1]) for match in matches]
    names = [match[2] for match in matches]
    if len(set(codes)) == len(set(names)) == len(lines):
        return _in_order_of_codes(path, names, codes)
    return Classes.numbered(lines)


def _coded_names(path: Path, rows: list[Row]) -> Classes | None:
    """Read a table of codes and names, with or without a header. Return None for any other rows."""
    # Above the first row with a number in a cell of its own lie any titles, and then the header.
    first = next((i for i, row in enumerate(rows) if any(map(_NUMBER.fullmatch, row.cells))), None)
    if first is None or len(rows) < 2 or min(len(row.cells) for row in rows[first:]) < 2:
        return None
    header = _titles(rows[first - 1]) if first else []
    body = rows[first:]
    if len(body) == 1 and len(header) < 2:  # a list of names, of which the last has a comma and a number
        return None
    entries = [_parse_entry(row.cells, header) for row in body]
    names = []
    codes = []
    for row, entry in zip(body, entries, strict=True):
        numbers = [cell for cell in row.cells if _NUMBER.fullmatch(cell)]
        words = [cell for cell in row.cells if cell and cell not in numbers]
        if not numbers or not words:
            raise ValueError(f"{path}, line {row.line}: expected a code and a name")
        names.append(entry.name if entry.name in words else words[0])
        codes.append(_whole_number(numbers[0]))
    return _in_order_of_codes(path, names, _titled_codes(header, body) or codes)


def _titled_codes(header: list[str], rows: list[Row]) -> list[int] | None:
    """Return the numbers in the column that the header marks as the codes, if there is one."""
    if any(len(row.cells) != len(header) for row in rows):
        return None
    for column in (header.index(title) for title in _CODE_TITLES if title in header):
        if all(_NUMBER.fullmatch(row.cells[column]) for row in rows):
            return [_whole_number(row.cells[column]) for row in rows]
    return None


def _in_order_of_codes(path: Path, names: list[str], codes: list[int]) -> Classes:
    """Sort a table's rows by their codes, and set aside those that mean unlabelled."""
    code, count = Counter(codes).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path}: the code {code} is listed {count} times")
    rows = sorted((code, name) for code, name in zip(codes, names, strict=True) if code >= 0)
    while rows and _VOID.fullmatch(rows[-1][1]):
        rows.pop()
    # Among classes numbered from 0, each has a channel of the scores, whatever its name.
    if rows and rows[-1][0] != len(rows) - 1:
        rows = [
            (code, name) for code, name in rows if not (_VOID.fullmatch(name) or _NO_DATA.fullmatch(name))
        ]
    kept = [code for code, _ in rows]
    unlabelled = tuple(code for code in codes if code not in kept)
    return Classes(checked_names(path, [name for _, name in rows]), kept, {}, unlabelled)


def _whole_number(word: str) -> int:
    """Read a number as a spreadsheet may spell it, such as 9.0E+01. A huge one is cut to 2**31."""
    return int(np.clip(float(word), -(2**31), 2**31))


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
            numbers += map(_whole_number, pieces)
        else:
            name_words.append(word)
    return _Entry(" ".join(name_words), numbers)


def _channel_columns(header_words: list[str], numbers: Array) -> list[int]:
    """Return the columns of the (n_rows, n_columns) numbers that are red, green and blue."""
    n_rows, n_columns = numbers.shape
    is_rgba = n_columns == 4 and (numbers[:, 3] == 255).all()
    first_is_code = n_columns > 3 and not is_rgba and len(set(numbers[:, 0])) == n_rows
    titles = [word for word in header_words if word in ("code", "value", "id", *_CHANNEL_TITLES)]
    if n_columns > 3 and len(titles) == 4:
        first_is_code = titles[0] not in _CHANNEL_TITLES
    start = int(first_is_code)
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
    """Look up the class code of each pixel of a (*shape, 3) image.

    Returns:
        (*shape) int32 codes, with -1 for a colour that is not listed; and those colours as 0xRRGGBB.
    """
    used, inverse = np.unique(colour_codes(rgb), return_inverse=True)
    labels = np.array([colours.get(code, -1) for code in used.tolist()], np.int32)
    unlisted = used[~np.isin(used, list(colours))]
    return labels[inverse].reshape(rgb.shape[:-1]), unlisted
