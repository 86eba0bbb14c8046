"""Numbering the vertices of a lattice that are in use, and finding the lines that they form."""

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut._limits import MAX_VERTICES, check_limit
from cliquecut.marginals._work import on_threads, ranges, require_memory

STARTS_LINE = MAX_VERTICES  # a flag on a vertex's number
_ABSENT = 2**32 - 1  # in place of a vertex's number
_ODD_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_HALF_BITS = np.uint64(32)
_TASK_VERTICES = 2**15  # about a millisecond's work; a round choice


class Vertices:
    """A hash table that numbers keys of some `words` in the order of their first appearance."""

    def __init__(self, words: int) -> None:
        self.count = 0
        self._keys = np.empty((0, words), np.int64)
        self._slots = np.empty(0, np.uint32)

    def number(self, keys: Array) -> Array:
        """Return the numbers, uint32 (count,), of `keys` (count, words). New ones are added."""
        if self.count + len(keys) > len(self._keys):
            self._grow(self.count + len(keys))
        numbers = np.empty(len(keys), np.uint32)
        self.count = _look_up(self._slots, self._keys, self.count, keys, True, numbers)
        return numbers

    def lines(self, step: Array, threads: int) -> list[Array]:
        """List the runs of two or more vertices whose keys differ by `step` (words,).

        Returns:
            Batches of whole lines. Each is uint32 (vertices,), with `STARTS_LINE` set on a line's first.
        """
        require_memory(13 * self.count)
        following = np.empty(self.count, np.uint32)
        batches = ranges(self.count, _TASK_VERTICES)

        def find(rows: slice) -> None:
            _look_up(self._slots, self._keys, self.count, self._keys[rows] + step, False, following[rows])

        on_threads(find, batches, threads)
        is_first = following != _ABSENT
        for rows in batches:
            is_first[following[rows][following[rows] != _ABSENT]] = False
        room = np.empty(self.count, np.uint32)
        lines = []
        for rows in batches:
            length = _walk(np.flatnonzero(is_first[rows]) + rows.start, following, room)
            if length:
                lines.append(room[:length].copy())
        return lines

    def _grow(self, needed: int) -> None:
        """Make room for so many keys, with at least half of the slots free."""
        check_limit("vertices of a kernel's lattice", needed, MAX_VERTICES, "use wider kernels")
        known = self._keys[: self.count]
        capacity = 1 << (needed - 1).bit_length()
        require_memory(8 * capacity * (known.shape[1] + 1))
        self._keys = np.empty((capacity, known.shape[1]), np.int64)
        self._slots = np.full(2 * capacity, _ABSENT, np.uint32)
        self.count = 0
        for rows in ranges(len(known), _TASK_VERTICES):
            self.number(known[rows])


@kernel
def _look_up(slots: Array, known: Array, count: int, keys: Array, adds: bool, numbers: Array) -> int:
    """Write the number of each key to `numbers`, and return how many keys are then known.

    Args:
        slots: (a power of two,) uint32, numbers or `_ABSENT`. A taken slot passes a key on to the next.
        known: (capacity, words) int64, of which the first `count` are the keys by number.
        keys: (len(numbers), words) int64.
        adds: an unknown key is added. Otherwise its number is `_ABSENT`.
    """
    words = keys.shape[1]
    last_slot = len(slots) - 1
    for i in range(len(numbers)):
        first_word = keys[i, 0]
        mixed = np.uint64(first_word) * _ODD_FACTOR
        for word in range(1, words):
            mixed = (mixed ^ (mixed >> _HALF_BITS) ^ np.uint64(keys[i, word])) * _ODD_FACTOR
        mixed = (mixed ^ (mixed >> _HALF_BITS)) * _ODD_FACTOR
        slot = u32(u32(mixed >> _HALF_BITS) & last_slot)
        number = slots[slot]
        while number != _ABSENT:
            if known[number, 0] == first_word and _same_after_first(known[number], keys[i]):
                break
            slot = u32((slot + 1) & last_slot)
            number = slots[slot]
        if number == _ABSENT and adds:
            number = u32(count)
            slots[slot] = number
            for word in range(words):
                known[count, word] = keys[i, word]
            count += 1
        numbers[i] = number
    return count


@helper
def _same_after_first(key: Array, other: Array) -> bool:
    word = 1
    while word < len(key) and key[u32(word)] == other[u32(word)]:
        word += 1
    return word >= len(key)


@kernel
def _walk(firsts: Array, following: Array, lines: Array) -> int:
    """Write the lines that start at the vertices `firsts` to `lines`, and return their total length."""
    length = 0
    for first in firsts:
        lines[length] = first + STARTS_LINE
        length += 1
        vertex = following[first]
        while vertex != _ABSENT:
            lines[length] = vertex
            length += 1
            vertex = following[vertex]
    return length
