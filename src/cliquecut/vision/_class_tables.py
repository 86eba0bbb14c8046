"""CSV files with a column for each class: label sets, co-occurrence costs, and lists of class names."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cliquecut as cc
from cliquecut._files import replacing
from cliquecut.vision._job import Array

_MAX_BYTES = 2**28
_CORNER = "cost per pixel"
_WORDS = {"true": 1.0, "yes": 1.0, "x": 1.0, "false": 0.0, "no": 0.0}
# A spreadsheet would run these as formulas. An apostrophe before them keeps them text.
_FORMULA = re.compile(r"^'*[=+\-@\t\r]")
# What people type for an answer or for none: no sign of names, and not read as 0 or 1 either.
_MARKS = {"", "y", "n", "t", "f", "n/a", "#n/a", "na", "nan", "null", "none", "unknown", "?", "-", "✓", "✗"}
_ID_HEADER = re.compile(r"(image|img|file|example|sample|row|case)?[ _-]?(id|name|index|no|number)?", re.I)


class _Sheet(NamedTuple):
    path: Path
    columns: list[str]
    rows: list[str] | None  # the first cell of each row, if those are names
    values: Array  # NaN where a cell is empty
    lines: list[int]


def _key(name: str) -> str:
    return " ".join(name.casefold().split())


def text_of(path: Path) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {_MAX_BYTES // 2**20} MiB for a table")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None


def cells_of(path: Path) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers, under the separator that splits most."""
    text = text_of(path)

    def split(separator: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        return [
            (line, row) for line, row in rows if any(row) and not row[0].lower().startswith(("sep=", "```"))
        ]

    def evenness(rows: list[tuple[int, list[str]]]) -> int:
        return max(Counter(len(row) for _, row in rows if len(row) > 1).values(), default=0)

    try:
        return max(map(split, ";\t|,"), key=evenness)
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as CSV: {error}") from None


def _number(cell: str) -> float | None:
    if not cell:
        return math.nan
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return _WORDS.get(cell.lower())
    return None if math.isnan(value) else value


def _name(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _names_examples(header: str, cells: list[str]) -> bool:
    """Whether a column of a table of label sets holds names, rather than a class with some bad cells."""
    flags = [cell for cell in cells if _number(cell) in (0, 1)]
    others = [cell for cell in cells if cell.lower() not in _MARKS and _number(cell) not in (0, 1)]
    if not header or len(others) == len(cells) or 3 * len(set(others)) > 2 * len(cells):
        return True
    if not others or len(set(flags)) < len(flags):
        return False
    # A few rows, numbered from 0 or 1, look much like a class.
    numbered = len(others) > 1 and all(cell.isdigit() for cell in cells) and len(set(cells)) == len(cells)
    return numbered or bool(_ID_HEADER.fullmatch(header))


def _read(path: Path, *, named_rows: bool) -> _Sheet:
    rows = cells_of(path)
    # Titles and notes fill one cell, or at any rate fewer than the usual row.
    filled = [sum(map(bool, row)) for _, row in rows]
    enough = max(sorted(filled)[len(filled) // 2] - 1, min(2, max(filled))) if rows else 0
    start = next((i for i, count in enumerate(filled) if count >= enough), None)
    if start is None or start + 1 == len(rows):
        raise ValueError(
            f"{path} holds no table; expected a row of class names, and rows of numbers below it"
        )
    header = rows[start][1]
    body = [(line, row + [""] * (len(header) - len(row))) for line, row in rows[start + 1 :]]
    kept = [j for j in range(len(header)) if header[j] or any(row[j] for _, row in body)]
    for line, row in body:
        if any(row[len(header) :]):
            raise ValueError(f"{path}, line {line}: {len(row)} cells, but the header has {len(header)}")
    worded = [j for j in kept if all(_number(row[j]) is None for _, row in body)]
    if not named_rows:
        naming = [j for j in (*worded, kept[0]) if _names_examples(header[j], [row[j] for _, row in body])]
        worded, named_rows = naming, bool(naming)
    kept.sort(key=lambda j: j not in worded[:1])  # the rows' names need not come first
    columns = kept[named_rows:]
    values = np.empty((len(body), len(columns)))
    for i, (line, row) in enumerate(body):
        for k, j in enumerate(columns):
            value = _number(row[j])
            if value is None:
                raise ValueError(f"{path}, line {line}: {row[j]!r} under {header[j]!r} is not a number")
            values[i, k] = value
    names = [_name(row[kept[0]]) for _, row in body] if named_rows else None
    return _Sheet(
        path, distinct(path, [_name(header[j]) for j in columns]), names, values, [line for line, _ in body]
    )


def distinct(path: Path, names: list[str]) -> list[str]:
    if not names or not all(names):
        raise ValueError(f"{path}: a class has no name")
    name, count = Counter(map(_key, names)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path}: the class {name!r} is listed {count} times")
    return names


def positions(names: Sequence[str], wanted: Sequence[str], here: str, there: str) -> list[int]:
    """Where each wanted name is among `names`, whatever its letter case. The two must hold the same."""
    found, needed = {_key(name): i for i, name in enumerate(names)}, set(map(_key, wanted))
    missing = [name for name in wanted if _key(name) not in found]
    extra = [name for name in names if _key(name) not in needed]
    faults = [
        f"only in {place}: {', '.join(map(repr, odd))}"
        for place, odd in ((there, missing), (here, extra))
        if odd
    ]
    if faults:
        raise ValueError(f"the classes do not match; {'; '.join(faults)}")
    return [found[_key(name)] for name in wanted]


def read_names(path: Path) -> list[str]:
    """Class names in label order: one a line, or all on one line with commas."""
    lines = [line.strip() for line in text_of(path).splitlines() if line.strip()]
    return distinct(
        path, [_name(cell) for cell in cells_of(path)[0][1] if cell] if len(lines) == 1 else lines
    )


def read_label_sets(path: Path) -> tuple[Array, list[str]]:
    """A table (examples, classes) of 0 and 1, and the class names. A first column may name the examples."""
    table = _read(path, named_rows=False)
    if all(_number(name) in (0, 1) for name in table.columns) and table.columns != ["0", "1"]:
        raise ValueError(f"{path} has no header; expected a first row of class names")
    values = np.nan_to_num(table.values, posinf=np.inf)
    _refuse(table, (values != 0) & (values != 1), "0 or 1")
    return values.astype(bool), table.columns


def _refuse(table: _Sheet, wrong: Array, expected: str) -> None:
    for i, j in np.argwhere(wrong)[:1]:
        found = "an empty cell" if np.isnan(table.values[i, j]) else f"{table.values[i, j]:g}"
        raise ValueError(
            f"{table.path}, line {table.lines[i]}: {found} under {table.columns[j]!r}; expected {expected}"
        )


def read_cooccurrence(
    path: str | Path, classes: Sequence[str] | None = None
) -> tuple[cc.Cooccurrence, list[str]]:
    """Read the costs that `write_cooccurrence` or `cliquecut learn` wrote, and their class names.

    Args:
        path: a CSV file, as written or as a spreadsheet saves it. One of two mirrored cells may be empty.
        classes: names in the order of your labels; by default, the order of the file's columns.
    """
    table = _read(Path(path), named_rows=True)
    order = positions(
        distinct(table.path, table.rows or []), table.columns, f"the rows of {path}", "its header"
    )
    table = table._replace(values=table.values[order], lines=[table.lines[i] for i in order])
    matrix = np.where(np.isnan(table.values), table.values.T, table.values)
    singles = np.nan_to_num(matrix.diagonal(), posinf=np.inf, neginf=-np.inf)
    np.fill_diagonal(matrix, 0)
    _refuse(table, ~(matrix > -np.inf) | np.diag(singles == -np.inf), "a cost")
    _refuse(
        table,
        ~np.isclose(matrix, matrix.T, rtol=1e-6, atol=0),
        "the same cost as in the mirrored cell, or none",
    )
    classes = table.columns if classes is None else list(classes)
    order = positions(table.columns, classes, str(path), "the list of classes")
    return cc.Cooccurrence(matrix[np.ix_(order, order)], singles[order]), classes


def write_cooccurrence(path: str | Path, cost: cc.Cooccurrence, classes: Sequence[str]) -> None:
    """Write pair costs as a CSV matrix with class names. The diagonal holds the costs of single classes."""
    matrix = cost.pairs + np.diag(cost.singles)
    if len(classes) != len(matrix):
        raise ValueError(f"classes has {len(classes)} names, but the cost has {len(matrix)} labels")
    names = ["'" * bool(_FORMULA.match(name)) + name for name in distinct(Path(path), list(classes))]
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        rows = ([name, *(f"{value:.9g}" for value in row)] for name, row in zip(names, matrix, strict=True))
        csv.writer(file).writerows([[_CORNER, *names], *rows])
