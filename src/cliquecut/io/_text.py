"""Text files of numbers, plain or compressed.

Line ends, tabs, blank lines, a byte-order mark, letter case and `#` comments make no difference. Nor do lines
of UAI and LG whose first word is `c`.
"""

import codecs
import gzip
import lzma
import re
import warnings
import zlib
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_FILE_BYTES, TooLarge
from cliquecut.io._table_order import count_pyagrum_scopes

COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}
# Bytes that are read at first. A longer file is measured against the limit before it is kept. A round choice.
_FIRST_READ = 2**27
# Bytes that are parsed at a time. Ctrl-C acts between blocks, and an error is searched for in only one.
# A round choice.
_BLOCK = 2**22
# A comment line in the DIMACS style, whose first word is c.
_C_LINE = re.compile(rb"(?<![^\r\n])[ \t]*[cC](?![a-zA-Z])[^\r\n]*")
# A name of any characters, after any lines of comment. A word that four numbers follow is no comment.
_NAME = re.compile(rb"(?:\s*+#(?!\S*+(?:[ \t]+\d+){4})[^\r\n]*+)*+\s*+(\S*)")
_NUMBER = re.compile(rb"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?|nan)", re.IGNORECASE)


def open_binary(path: Path, mode: str) -> IO[bytes]:
    """Open a file, through gzip or xz if its suffix says so."""
    file: IO[bytes] = COMPRESSED.get(path.suffix.lower(), open)(path, mode)
    return file


def _contents(path: Path) -> bytes:
    """Return a file's unpacked bytes, and refuse more than `MAX_FILE_BYTES`."""
    with open_binary(path, "rb") as file:
        try:
            data = file.read(_FIRST_READ)
            if len(data) < _FIRST_READ:
                return data
            file.seek(MAX_FILE_BYTES)  # unpacks without keeping anything
            if file.read(1):
                raise TooLarge(f"{path} holds more than the limit of {MAX_FILE_BYTES // 2**20:,} MiB of text")
            file.seek(0)
            return file.read(MAX_FILE_BYTES)
        except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} cannot be unpacked: {error}") from None


def _without_comments(text: bytes, *, c_lines: bool) -> bytes:
    """Remove comments but keep their line ends, so that errors name the right line."""
    text = re.sub(rb"#[^\r\n]*", b"", text) if b"#" in text else text
    return _C_LINE.sub(b"", text) if c_lines and (b"c" in text or b"C" in text) else text


class Numbers:
    """The numbers of a text file, with checks whose errors name the line.

    Text after #, and a line whose first word is c, are comments.

    Args:
        words: if given, the file must start with one of these, in any case.
        is_named: the file starts with a name, which is skipped. It may hold keywords, so the numbers end at
            the next word that is no number, and c starts no comment.

    Attributes:
        word: the first word, in upper case.
        values: all numbers after it, as flat float64.
        keyword: the word at which the numbers of a named file end, or "" if they end with the file.
        n_pyagrum_scopes: the number of lines that end in a comment as pyAgrum's scopes do.
    """

    def __init__(self, path: Path, words: tuple[str, ...] = (), *, is_named: bool = False) -> None:
        self._path = path
        self._text = _contents(path).removeprefix(codecs.BOM_UTF8)
        self.n_pyagrum_scopes = count_pyagrum_scopes(self._text)
        if is_named:
            self._skip_name()
        self._text = _without_comments(self._text, c_lines=not is_named)
        self.word = ""
        self.keyword = ""
        self._keyword_offset = 0
        start = 0
        if words:
            first = re.match(rb"\s*(\S{0,40})", self._text)
            assert first is not None
            self.word = first[1].decode("latin-1").upper()
            if self.word not in words:
                found = f"starts with {first[1].decode('latin-1')!r}" if first[1] else "is empty"
                raise ValueError(f"{path} {found}; expected the word {' or '.join(words)}, in ASCII or UTF-8")
            start = first.end()
        # For each block: the index of its first number, and where its text starts and ends.
        self._blocks: list[tuple[int, int, int]] = []
        arrays = [np.empty(0)]
        while start < len(self._text) and not self.keyword:
            space = re.compile(rb"\s").search(self._text, start + _BLOCK)
            end = space.end() if space else len(self._text)
            self._blocks.append((sum(map(len, arrays)), start, end))
            arrays.append(self._parse(start, end))
            start = end
        self.values: Array = np.concatenate(arrays)
        if self.keyword and not is_named:
            raise self.fault_at_keyword(f"{self.keyword!r} is not a number")

    def _skip_name(self) -> None:
        name = _NAME.match(self._text)
        assert name is not None
        if not name[1]:
            raise ValueError(f"{self._path} is empty; expected a name, and then numbers")
        self._text = self._text[: name.start(1)] + self._text[name.end(1) :]

    def _parse(self, start: int, end: int) -> Array:
        """Return the numbers of a block up to its first other word, which is noted as the keyword."""
        block = self._text[start:end]
        try:
            with warnings.catch_warnings(action="error"):  # NumPy before 2.3 only warns of a bad number
                return np.empty(0) if block.isspace() or not block else np.fromstring(block, sep=" ")
        except (ValueError, DeprecationWarning):
            word = next((w for w in re.finditer(rb"\S+", block) if not _NUMBER.fullmatch(w[0])), None)
            if word is None:
                raise self._fault_at(start, "something is not a number") from None
        self.keyword = word[0][:40].decode("latin-1")
        self._keyword_offset = start + word.start()
        return self._parse(start, self._keyword_offset)

    def exact(self, indices: Array) -> Array:
        """Return the numbers at some indices as `Decimal`s, with the digits that float64 has lost."""
        exact = np.empty(len(indices), object)
        blocks = np.searchsorted([block[0] for block in self._blocks], indices, side="right") - 1
        for block in np.unique(blocks):
            before, start, end = self._blocks[block]
            words = self._text[start:end].split()
            inside = blocks == block
            exact[inside] = [Decimal(words[index - before].decode()) for index in indices[inside].tolist()]
        return exact

    def _fault_at(self, offset: int, cause: str) -> ValueError:
        line = 1 + max(self._text.count(b"\n", 0, offset), self._text.count(b"\r", 0, offset))
        return ValueError(f"{self._path}, line {line}: {cause}")

    def fault_at_keyword(self, cause: str) -> ValueError:
        """Return an error that names the line of the keyword."""
        return self._fault_at(self._keyword_offset, cause)

    def fault(self, index: int, expected: str) -> ValueError:
        """Return an error that names the line of a number, or says that the file ends before it."""
        if index >= len(self.values) and self.keyword:
            return self.fault_at_keyword(f"found {self.keyword!r}; expected {expected}")
        if index >= len(self.values):
            return self._fault_at(len(self._text.rstrip()), f"the file ends early; expected {expected}")
        before, start, end = max(block for block in self._blocks if block[0] <= index)
        words = [word.start() for word in re.compile(rb"\S+").finditer(self._text, start, end)]
        return self._fault_at(
            words[min(index - before, len(words) - 1)],
            f"found {self.values[index]:.15g}; expected {expected}",
        )

    def require(self, indices: Array, valid: Array, expected: str) -> None:
        """Raise at the first of the numbers at `indices` for which `valid` is false."""
        if not valid.all():
            raise self.fault(int(indices[valid.argmin()]), expected)

    def integers(self, indices: Array, low: float, high: float | Array, expected: str) -> Array:
        """Return the numbers at some indices, which must be whole and from `low` to below `high`."""
        self.require(indices, indices < len(self.values), expected)
        values = self.values[indices]
        self.require(indices, (values >= low) & (values < high) & (values == np.floor(values)), expected)
        return values.astype(np.int64)

    def count(self, index: int, what: str) -> int:
        """Return a number that counts things to come, each of which takes at least one more number."""
        count = int(self.integers(np.array([index]), 0, 2**53, f"the number of {what}")[0])
        if count >= len(self.values) - index:
            if self.keyword:
                raise self.fault(len(self.values), "a number")
            raise self.fault(index, f"the number of {what}, but the file ends too early for so many")
        return count
