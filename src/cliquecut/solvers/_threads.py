"""The threads of a run."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any

from cliquecut.solvers._control import Stop


class Threads:
    """A pool that starts when it is first needed. The calling thread is one of its workers."""

    def __init__(self, count: int | Callable[[], int]) -> None:
        self._count = count
        self._pool: ThreadPoolExecutor | None = None
        self.closed = threading.Event()

    @cached_property
    def count(self) -> int:
        """Counting the cores takes as long as solving a tiny model, so it waits until they are needed."""
        return self._count() if callable(self._count) else self._count

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Call a function as the built-in `map` does, on all threads, and return the results in order."""
        listed = list(enumerate(zip(*arguments, strict=True)))
        calls = iter(listed)
        results = {}

        def work() -> None:
            for index, each in calls:  # one iterator serves all threads, so each takes the next call
                results[index] = function(*each)

        n_helpers = min(self.count, len(listed)) - 1
        helpers: list[Future[None]] = []
        try:
            helpers += [self._submit(work) for _ in range(n_helpers)]
            work()
            while helpers:
                if not helpers[-1].cancel():
                    helpers[-1].result()
                helpers.pop()
        except BaseException:
            self.close()  # no thread may go on writing behind the caller's back
            helpers.clear()  # a future's exception refers to this frame, which would make a cycle
            raise
        return [results[index] for index in range(len(results))]

    def _submit(self, work: Callable[[], None]) -> Future[None]:
        self._pool = self._pool or ThreadPoolExecutor(self.count - 1, "cliquecut")
        try:
            return self._pool.submit(work)
        except RuntimeError as error:
            if self.closed.is_set():
                raise Stop("stopped") from None
            raise MemoryError("no room for another thread; pass threads=1") from error

    def close(self) -> None:
        """End the threads, so that none outlives the solve or is lost in a fork."""
        self.closed.set()
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
