"""Reading a table of numbers from a CSV file, as spreadsheets and people write them.

The separator is detected, titles and notes above the header are skipped, and a decimal comma is accepted.
"""

import csv
import io
import math
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut.vision._arrays import Array

# The largest file that is read, in bytes. A round limit, since the whole text is parsed in memory.
_MAX_BYTES = 2**28
_BOOLEAN_WORDS = {"true": 1.0, "yes": 1.0, "x": 1.0, "false": 0.0, "no": 0.0}
# A spreadsheet would run these as formulas. An apostrophe before them keeps them text.
_FORMULA = re.compile(r"^'*[=+\-@\t\r]")
# What people type for an answer or a missing one. These are not read as 0 or 1, but are not names either.
_ANSWERS = {"", "y", "n", "t", "f", "n/a", "#n/a", "na", "nan", "null", "none", "unknown", "?", "-", "✓", "✗"}
_ID_HEADER = re.compile(r"(image|img|file|example|sample|row|case)?[ _-]?(id|name|index|no|number)?", re.I)


class Row(NamedTuple):
    """One row of a CSV file, as text."""

    line: int  # counted from 1, for error messages
    cells: list[str]


class Sheet(NamedTuple):
    """A table of numbers with named columns."""

    path: Path
    column_names: list[str]
    row_names: list[str] | None
    values: Array  # (n_rows, n_columns) float64; NaN where a cell is empty
    lines: list[int]  # the line number of each row

    def refuse_where(self, is_wrong: Array, expected: str) -> None:
        """Raise an error that names the first cell at which the (n_rows, n_columns) mask is True."""
        if not is_wrong.any():
            return
        row, column = np.argwhere(is_wrong)[0]
        value = self.values[row, column]
        found = "an empty cell" if np.isnan(value) else f"{value:g}"
        place = f"{self.path}, line {self.lines[row]}"
        raise ValueError(f"{place}: {found} under {self.column_names[column]!r}; expected {expected}")


def read_text(path: Path) -> str:
    """Read a UTF-8 file of limited size, with or without a byte order mark."""
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {_MAX_BYTES // 2**20} MiB for a table")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None


def read_rows(path: Path) -> list[Row]:
    """Read the rows that are not blank, with the separator that gives the most rows of one length."""
    text = read_text(path)

    def split(separator: str) -> list[Row]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        markup = ("sep=", "```")  # Excel's hint, and Markdown's fence
        return [row for row in rows if any(row.cells) and not row.cells[0].lower().startswith(markup)]

    def count_equally_long(rows: list[Row]) -> int:
        lengths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        return max(lengths.values(), default=0)

    try:
        return max(map(split, ";\t|,"), key=count_equally_long)
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as CSV: {error}") from None


def parse_number(cell: str) -> float | None:
    """Return a cell's number, NaN if it is empty, or None if it holds other text."""
    if not cell:
        return math.nan
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return _BOOLEAN_WORDS.get(cell.lower())
    return None if math.isnan(value) else value


def escape_formula(name: str) -> str:
    """Return a name in a form that a spreadsheet will not run as a formula."""
    return "'" + name if _FORMULA.match(name) else name


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_sheet(path: Path, *, has_row_names: bool) -> Sheet:
    """Read a header, and the rows of numbers below it.

    Args:
        has_row_names: one column is sure to name the rows. If False, the table is one of 0 and 1, and such a
            column is looked for.
    """
    header, body = _header_and_body(path)
    cells = {j: [row.cells[j] for row in body] for j in range(len(header))}
    columns = [j for j in cells if header[j] or any(cells[j])]
    text_columns = [j for j in columns if all(parse_number(cell) is None for cell in cells[j])]

    # The rows' names are in the first column of text, or else in the first column.
    candidates = [*text_columns, columns[0]]
    if not has_row_names:
        candidates = [j for j in candidates if _holds_row_names(header[j], cells[j])]
    row_names = None
    if candidates:
        columns.remove(candidates[0])
        row_names = [unescape_formula(cell) for cell in cells[candidates[0]]]

    values = np.empty((len(body), len(columns)))
    for i, (line, row) in enumerate(body):
        for k, j in enumerate(columns):
            value = parse_number(row[j])
            if value is None:
                raise ValueError(f"{path}, line {line}: {row[j]!r} under {header[j]!r} is not a number")
            values[i, k] = value
    column_names = [unescape_formula(header[j]) for j in columns]
    return Sheet(path, column_names, row_names, values, [row.line for row in body])


def _header_and_body(path: Path) -> tuple[list[str], list[Row]]:
    """Return the header's cells, and the rows below it, padded to its length."""
    rows = read_rows(path)
    if rows:
        # Titles and notes fill one cell, or at any rate fewer than the median row does.
        n_filled = [sum(map(bool, row.cells)) for row in rows]
        median = sorted(n_filled)[len(rows) // 2]
        enough = max(median - 1, min(2, max(n_filled)))
        start = next(i for i, count in enumerate(n_filled) if count >= enough)
        rows = rows[start:]
    if len(rows) < 2:
        raise ValueError(
            f"{path} holds no table; expected a row of class names, and rows of numbers below it"
        )
    header = rows[0].cells
    body = []
    for line, cells in rows[1:]:
        if any(cells[len(header) :]):
            raise ValueError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(header)}")
        body.append(Row(line, cells + [""] * (len(header) - len(cells))))
    return header, body


def _holds_row_names(title: str, cells: list[str]) -> bool:
    """Return True if a column in a table of 0 and 1 names the rows, and is not data with some bad cells.

    It does if its header is empty, if no cell is 0, 1 or a mark such as `n/a` or `y`, or if most cells are
    distinct. In a short table, a header such as `image` or `id` settles it.
    """
    flags = [cell for cell in cells if parse_number(cell) in (0, 1)]
    others = [cell for cell in cells if cell.lower() not in _ANSWERS and parse_number(cell) not in (0, 1)]
    is_mostly_unique = 3 * len(set(others)) > 2 * len(cells)
    if not title or len(others) == len(cells) or is_mostly_unique:
        return True
    repeats_a_flag = len(set(flags)) < len(flags)
    if not others or repeats_a_flag:
        return False
    # A few rows that are numbered from 0 or 1 look much like data.
    is_numbering = len(others) > 1 and all(cell.isdigit() for cell in cells) and len(set(cells)) == len(cells)
    return is_numbering or bool(_ID_HEADER.fullmatch(title))
