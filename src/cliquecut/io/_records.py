"""Records of varying length in a flat array of numbers, as both file formats store scopes and tables."""

import numpy as np

from cliquecut._jit import Array, kernel


def records(numbers: Array, position: int, count: float, skip: int = 0) -> tuple[Array, int]:
    """Find up to `count` records from `position` on. Each is `skip` numbers, a length, and that many more.

    The scan stops early at a record that is cut short, or whose length is not a whole number.

    Returns:
        The index of each complete record's length, and the index after the last of those records.
    """
    places = np.empty(int(min(count, len(numbers) - position)), np.int64)
    found, position = _scan(numbers, position, skip, places)
    return places[:found], position


@kernel
def _scan(numbers: Array, position: int, skip: int, places: Array) -> tuple[int, int]:
    """Write the index of each record's length to `places` (count,). Return how many, and where they end."""
    for found in range(len(places)):
        at = position + skip
        if at >= len(numbers) or not 0 <= numbers[at] < len(numbers) - at or numbers[at] % 1:
            return found, position
        places[found] = at
        position = at + 1 + int(numbers[at])
    return len(places), position


def by_length(numbers: Array, places: Array) -> list[tuple[Array, Array]]:
    """Group the records that `records` found by their length.

    Returns:
        For each length, the records' indices (k,) into `places`, and their contents, int64 (k, length).
    """
    lengths = numbers[places].astype(np.int64)
    groups = []
    for length in np.unique(lengths):
        which = np.flatnonzero(lengths == length)
        contents = numbers[places[which, None] + 1 + np.arange(length)]
        groups.append((which, contents.astype(np.int64)))
    return groups
