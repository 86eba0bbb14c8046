"""Cutting long work into steps, between which a run can stop. The steps never change a result."""

import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np

from cliquecut._jit import Array

Check = Callable[[], None]  # raises if the work must end

_FIRST, _MOST = 2**10, 2**18  # items in a step
_SHORT = 0.05  # seconds


def no_check() -> None:
    """For work outside a run."""


def paced(count: int, check: Check) -> Iterator[slice]:
    """Steps over items of unknown cost, such as calls of a user's function. Short steps grow."""
    start, size = 0, _FIRST
    while start < count:
        check()
        began = time.perf_counter()
        yield slice(start, min(start + size, count))
        start += size
        size = min(2 * size, _MOST) if time.perf_counter() - began < _SHORT else max(size // 2, 1)


def by_work(work: Array, most: float, check: Check) -> Iterator[slice]:
    """Steps over items whose work is known: about `most` in each, or one item."""
    cuts = np.flatnonzero(np.diff(work.cumsum() // most)) + 1 if work.sum() > most else np.empty(0, int)
    for start, stop in itertools.pairwise([0, *cuts.tolist(), len(work)]):
        check()
        yield slice(start, stop)
