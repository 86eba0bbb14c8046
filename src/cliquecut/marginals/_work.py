"""How mean field cuts its work into tasks, and lays rows out as vectors. Threads never change the cuts."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

import numpy as np

from cliquecut._jit import Array
from cliquecut._jit.vectors import new_blocks, numbers_of
from cliquecut._memory import spare_bytes
from cliquecut.solvers._threads import Threads

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Kernels are compiled for each of these layouts. A row that would fill most of one of the first widths is
# one vector, and any other is a series of vectors of the last.
_WHOLE_ROW_LANES = {4: range(5), 8: range(5, 9), 24: range(17, 25)}
_PART_LANES = 16
# Numbers that one task handles. As float32 they take 1 MiB, which stays in the cache. A round choice.
_TASK_NUMBERS = 2**18


def ranges(count: int, size: int) -> list[slice]:
    """Cut `count` items into ranges of `size`; the last may be shorter."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def tasks(count: int, numbers_each: int) -> list[slice]:
    """Cut `count` rows into ranges that are each a fraction of a millisecond's work."""
    return ranges(count, max(1, _TASK_NUMBERS // max(numbers_each, 16)))


def on_threads(function: Callable[[Task], Outcome], listed: Sequence[Task], threads: int) -> list[Outcome]:
    """Call a function for each task, and return the results in order. After Ctrl-C no further task starts."""
    if threads == 1 or len(listed) < 2:
        return [function(task) for task in listed]
    with closing(Threads(threads)) as pool:
        return pool.map(lambda task: None if pool.closed.is_set() else function(task), listed)


def require_memory(needed: float) -> None:
    """Raise `ShortOfMemory` unless so many bytes are free."""
    spare_bytes(needed, 0, "mean field", "use fewer variables or labels, or wider kernels")


def flat_view(array: Array) -> Array:
    """View a C-ordered array as flat and read-only, so that a kernel is compiled for one kind only."""
    view = array.reshape(-1)
    view.flags.writeable = False
    return view


class VectorRows:
    """A float32 matrix of zeros, whose rows are padded to a whole number of vectors.

    Attributes:
        blocks: (rows, blocks in a row), as kernels take them.
        padded: the same memory as float32 (rows, lanes in a row).
        numbers: its first columns, (rows, columns).
    """

    def __init__(self, rows: int, columns: int) -> None:
        lanes = next((lanes for lanes, served in _WHOLE_ROW_LANES.items() if columns in served), _PART_LANES)
        in_row = -(-columns // lanes)
        require_memory(4 * rows * in_row * lanes)
        blocks = new_blocks(rows * in_row, np.float32, lanes, is_whole_row=lanes != _PART_LANES)
        self.blocks = blocks.reshape(rows, in_row)
        self.padded = numbers_of(blocks).reshape(rows, in_row * lanes)
        self.numbers = self.padded[:, :columns]

    @classmethod
    def of(cls, matrix: Array) -> "VectorRows":
        """Return a copy of a matrix."""
        rows = cls(*matrix.shape)
        rows.numbers[:] = matrix
        return rows
