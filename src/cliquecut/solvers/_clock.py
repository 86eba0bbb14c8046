"""Solving time, which leaves out the time that Numba spends compiling."""

import os
import threading
import time

from cliquecut._jit import watch_compiler


class _SolvingClock:
    """A clock that stands still while any thread compiles."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0  # compilations under way, nested or in other threads
        self._paused_at = 0.0
        self._paused_seconds = 0.0  # in all finished pauses

    def on_start(self) -> None:
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self._paused_at = time.perf_counter()

    def on_end(self) -> None:
        with self._lock:
            if self._depth == 1:
                self._paused_seconds += time.perf_counter() - self._paused_at
            self._depth = max(0, self._depth - 1)

    def now(self) -> float:
        """Return the time in seconds, from an arbitrary origin."""
        wall_time = self._paused_at if self.is_compiling else time.perf_counter()
        return wall_time - self._paused_seconds

    @property
    def is_compiling(self) -> bool:
        return self._depth > 0


CLOCK = _SolvingClock()
if hasattr(os, "register_at_fork"):  # a forked child has none of the threads that were compiling
    os.register_at_fork(after_in_child=CLOCK.__init__)  # type: ignore[misc]
watch_compiler(CLOCK.on_start, CLOCK.on_end)
