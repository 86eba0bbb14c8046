"""CSV files about classes: lists of names, label sets and co-occurrence costs."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cliquecut as cc
from cliquecut._files import replacing
from cliquecut.vision._arrays import Array
from cliquecut.vision.files._spreadsheets import (
    escape_formula,
    parse_number,
    read_rows,
    read_sheet,
    read_text,
    unescape_formula,
)

LABEL_SETS = (".csv", ".tsv", ".txt")  # the endings of a table of label sets
# The first cell of a table of costs tells its format. In the second, the classes are named by their codes.
_CORNER_CELL = "cost per pixel"
_CORNER_CELL_OF_CODES = "cost per pixel by code"
_MAX_PALETTE = 2**16  # entries, in a TIFF


class Classes(NamedTuple):
    """The classes in label order, and how label maps show them."""

    names: list[str]
    codes: list[int]  # the value that stands for each class in a label map
    colours: dict[int, int]  # the code of each colour 0xRRGGBB, or -1 for unlabelled; may be empty
    unlabelled: tuple[int, ...] = ()  # the codes that are listed as no class

    @classmethod
    def numbered(cls, names: list[str]) -> "Classes":
        """Return classes that have only names, and so the codes 0, 1, 2 and so on."""
        return cls(names, list(range(len(names))), {})

    @classmethod
    def of_codes(cls, codes: Iterable[int]) -> "Classes":
        """Return classes that have only codes, which serve as their names."""
        listed = [int(code) for code in codes]
        return cls([str(code) for code in listed], listed, {})

    @property
    def is_numbered(self) -> bool:
        """True if the codes are the labels themselves."""
        return self.codes == list(range(len(self.codes)))

    def palette(self) -> Array | None:
        """Return the colour of each code from 0 up, if there are colours and a file can hold that many."""
        if not self.colours or max(self.codes) >= _MAX_PALETTE:
            return None
        palette = np.zeros((max(self.codes) + 1, 3), np.uint8)
        for colour, code in self.colours.items():
            if code >= 0:
                palette[code] = list(colour.to_bytes(3))
        return palette


def classes_of_maps(codes: Array) -> Classes:
    """Return the classes of label maps that come with no table, given the codes that they hold.

    Codes that fill over half of the range from 0 are labels, some of which happen not to occur.
    """
    found = np.unique(codes[codes >= 0])
    n_labels = int(found.max(initial=0)) + 1
    return Classes.of_codes(range(n_labels) if 2 * max(1, len(found)) > n_labels else found)


def _normalised(name: str) -> str:
    """Return the form in which class names are compared: letter case and spacing do not count."""
    return " ".join(name.casefold().split())


def checked_names(path: Path, names: list[str]) -> list[str]:
    """Return the class names of a file, after checking that none is empty or repeated."""
    if not names or not all(names):
        raise ValueError(f"{path}: a class has no name")
    name, count = Counter(map(_normalised, names)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path}: the class {name!r} is listed {count} times")
    return names


def match_names(names: Sequence[str], wanted: Sequence[str], source: str, wanted_source: str) -> list[int]:
    """Return the index in `names` of each wanted name. Both lists must hold the same classes.

    Args:
        source: where `names` came from, for the error message.
        wanted_source: where `wanted` came from.
    """
    index_of = {_normalised(name): i for i, name in enumerate(names)}
    needed = set(map(_normalised, wanted))
    missing = [name for name in wanted if _normalised(name) not in index_of]
    extra = [name for name in names if _normalised(name) not in needed]
    faults = [
        f"only in {place}: {', '.join(map(repr, unmatched))}"
        for place, unmatched in ((wanted_source, missing), (source, extra))
        if unmatched
    ]
    if faults:
        raise ValueError(f"the classes do not match; {'; '.join(faults)}")
    return [index_of[_normalised(name)] for name in wanted]


def read_names(path: Path) -> list[str]:
    """Read class names in label order: one on each line, or all on one line with commas."""
    names = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if len(names) == 1:
        names = [unescape_formula(cell) for cell in read_rows(path)[0].cells if cell]
    return checked_names(path, names)


def read_label_sets(path: Path) -> tuple[Array, list[str]]:
    """Read which classes occur in which example. One column may name the examples.

    Returns:
        An (n_examples, n_classes) bool array, and the class names.
    """
    sheet = read_sheet(path, has_row_names=False)
    names = checked_names(path, sheet.column_names)
    if all(parse_number(name) in (0, 1) for name in names) and names != ["0", "1"]:
        raise ValueError(f"{path} has no header; expected a first row of class names")
    values = np.nan_to_num(sheet.values, posinf=np.inf)
    sheet.refuse_where((values != 0) & (values != 1), "0 or 1")
    return values.astype(bool), names


def read_cooccurrence(
    path: str | Path, classes: Sequence[str] | None = None
) -> tuple[cc.Cooccurrence, list[str]]:
    """Read the costs that `write_cooccurrence` or `cliquecut learn` wrote.

    Args:
        path: a CSV file, as written or as a spreadsheet saves it. One of two mirrored cells may be empty.
        classes: names in the order of your labels; by default, the order of the file's columns.

    Returns:
        The costs, and the class names in label order.

    Examples:
        Classes are matched by name, so they can be read in another order.

        >>> import pathlib, tempfile
        >>> cost = cc.Cooccurrence([[0, 0, 5], [0, 0, 1], [5, 1, 0]])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "costs.csv")
        ...     vision.write_cooccurrence(path, cost, ["cow", "grass", "boat"])
        ...     cost, classes = vision.read_cooccurrence(path, ["boat", "cow", "grass"])
        >>> cost.pairs[0].tolist()
        [0.0, 5.0, 1.0]
    """
    sheet = read_sheet(Path(path), has_row_names=True)
    names = checked_names(sheet.path, sheet.column_names)
    row_names = checked_names(sheet.path, sheet.row_names or [])
    row_order = match_names(row_names, names, f"the rows of {path}", "its header")
    sheet = sheet._replace(values=sheet.values[row_order], lines=[sheet.lines[i] for i in row_order])

    pairs = np.where(np.isnan(sheet.values), sheet.values.T, sheet.values)
    singles = np.nan_to_num(pairs.diagonal(), posinf=np.inf, neginf=-np.inf)
    np.fill_diagonal(pairs, 0)
    sheet.refuse_where(np.isnan(pairs) | np.isneginf(pairs) | np.diag(np.isneginf(singles)), "a cost")
    is_symmetric = np.isclose(pairs, pairs.T, rtol=1e-6, atol=0)
    sheet.refuse_where(~is_symmetric, "the same cost as in the mirrored cell, or none")

    classes = names if classes is None else list(classes)
    order = match_names(names, classes, str(path), "the list of classes")
    return cc.Cooccurrence(pairs[np.ix_(order, order)], singles[order]), classes


def read_costs(path: Path, classes: Classes | None) -> tuple[cc.Cooccurrence, Classes]:
    """Read co-occurrence costs in the order of some classes, by default the file's own.

    A file that names its classes by their codes is matched by code, and any other by name. A code
    that it lacks was never seen, and costs nothing.
    """
    cost, names = read_cooccurrence(path)
    is_by_code = any(_normalised(row.cells[0]) == _CORNER_CELL_OF_CODES for row in read_rows(path))
    if is_by_code and not all(name.isdecimal() for name in names):
        raise ValueError(f"{path}: under {_CORNER_CELL_OF_CODES!r}, expected a whole number for each class")
    if classes is None:
        classes = Classes.of_codes(sorted(map(int, names))) if is_by_code else Classes.numbered(names)
    wanted = Classes.of_codes(classes.codes).names if is_by_code else classes.names
    if is_by_code:
        unseen = [name for name in wanted if name not in names]
        names += unseen
        cost = cc.Cooccurrence(np.pad(cost.pairs, (0, len(unseen))), np.pad(cost.singles, (0, len(unseen))))
    order = match_names(names, wanted, str(path), "the list of classes")
    return cc.Cooccurrence(cost.pairs[np.ix_(order, order)], cost.singles[order]), classes


def write_costs(path: Path, cost: cc.Cooccurrence, classes: Classes) -> None:
    """Write co-occurrence costs. Classes that have no names but their codes are marked as such."""
    is_by_code = not classes.is_numbered and classes.names == Classes.of_codes(classes.codes).names
    _write_matrix(path, cost, classes.names, _CORNER_CELL_OF_CODES if is_by_code else _CORNER_CELL)


def write_cooccurrence(path: str | Path, cost: cc.Cooccurrence, classes: Sequence[str]) -> None:
    """Write co-occurrence costs as a CSV matrix that can be edited in a spreadsheet.

    Args:
        path: the file to write.
        cost: the costs. Those of single classes go on the diagonal.
        classes: a name for each label.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "costs.csv")
        ...     vision.write_cooccurrence(path, cc.Cooccurrence([[0, 5], [5, 0]]), ["cow", "boat"])
        ...     print(path.read_text("utf-8-sig"))
        cost per pixel,cow,boat
        cow,0,5
        boat,5,0
        <BLANKLINE>
    """
    _write_matrix(Path(path), cost, classes, _CORNER_CELL)


def _write_matrix(path: Path, cost: cc.Cooccurrence, classes: Sequence[str], corner_cell: str) -> None:
    matrix = cost.pairs + np.diag(cost.singles)
    if len(classes) != len(matrix):
        raise ValueError(f"classes has {len(classes)} names, but the cost has {len(matrix)} labels")
    names = [escape_formula(name) for name in checked_names(path, list(classes))]
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([corner_cell, *names])
        for name, row in zip(names, matrix, strict=True):
            writer.writerow([name, *(f"{value:.9g}" for value in row)])
