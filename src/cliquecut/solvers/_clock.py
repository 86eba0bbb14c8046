"""Solving time, which leaves out the time that Numba spends compiling."""

import os
import threading
import time

from cliquecut._jit import watch_compiler


class _CompilerWatch:
    """Adds up the time during which any thread compiles."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth, self._since, self._total = 0, 0.0, 0.0

    def on_start(self) -> None:
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self._since = time.perf_counter()

    def on_end(self) -> None:
        with self._lock:
            if self._depth == 1:
                self._total += time.perf_counter() - self._since
            self._depth = max(0, self._depth - 1)

    def now(self) -> float:
        return (self._since if self._depth else time.perf_counter()) - self._total

    @property
    def is_compiling(self) -> bool:
        return self._depth > 0


CLOCK = _CompilerWatch()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=CLOCK.__init__)  # type: ignore[misc]
watch_compiler(CLOCK.on_start, CLOCK.on_end)
