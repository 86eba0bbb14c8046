"""Cutting long work into steps, between which a run can stop. The steps never change a result."""

import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np

from cliquecut._jit import Array

Check = Callable[[], None]  # raises if the work must end

# These are round choices, which keep the wait for a stop well below a second.
_FIRST = 2**10  # items in the first step
_MOST = 2**18  # items in any step
_STEP_SECONDS = 0.05  # after a quicker step the next is twice as large, and after a slower one half


def no_check() -> None:
    """Never stop. This is the `Check` for work outside a run."""


def paced(count: int, check: Check) -> Iterator[slice]:
    """Yield slices of `count` items of unknown cost, such as calls of a user's function.

    `check` is called before each, and their size adapts to the time that the caller takes.
    """
    start = 0
    size = _FIRST
    while start < count:
        check()
        began = time.perf_counter()
        yield slice(start, min(start + size, count))
        start += size
        was_quick = time.perf_counter() - began < _STEP_SECONDS
        size = min(2 * size, _MOST) if was_quick else max(size // 2, 1)


def by_work(work: Array, most: float, check: Check) -> Iterator[slice]:
    """Yield slices of items whose `work`, (count,), is known: about `most` in each, or one item.

    `check` is called before each.
    """
    cuts = []
    if work.sum() > most:
        step_of_item = work.cumsum() // most
        cuts = (np.flatnonzero(np.diff(step_of_item)) + 1).tolist()
    for start, stop in itertools.pairwise([0, *cuts, len(work)]):
        check()
        yield slice(start, stop)
