"""The clock, the callback and the history of a run, whatever it works on."""

import math
import threading
from collections.abc import Callable
from typing import Any

from cliquecut.solvers._clock import CLOCK
from cliquecut.solvers._result import Record, Result, Status

_CALLBACK_INTERVAL = 0.5  # seconds after which the callback is heard even within a step


class Stop(Exception):
    """Ends a run early, from however deep in a solver."""

    def __init__(self, status: Status) -> None:
        self.status = status


class Control:
    """Stops a run at its time limit, or when its callback says so. A subclass holds the labels."""

    def __init__(self, method: str, time_limit: float, callback: Callable[[Result], Any] | None) -> None:
        self.method, self.time_limit, self._callback = method, time_limit, callback
        self.energy, self.bound, self.steps = math.inf, -math.inf, 0
        self.history: list[Record] = []
        self._started, self._called_at, self._thread = CLOCK.now(), 0.0, threading.get_ident()

    def result(self, status: Status) -> Result:
        raise NotImplementedError

    def reprice(self) -> None:
        """Called after Ctrl-C, which may have come between a change of labels and that of the energy."""

    def close(self) -> None:
        """Let go of whatever the run has started."""

    def elapsed(self) -> float:
        return max(0.0, CLOCK.now() - self._started)

    def record(self) -> None:
        self.history.append(Record(self.elapsed(), self.energy, self.bound))

    def check(self) -> None:
        if self.elapsed() >= self.time_limit:
            raise Stop("time_limit")
        self.call_back_if_due()

    def step(self) -> None:
        """End one unit of work, such as a move."""
        self.steps += 1
        self._call_back()
        self.check()

    def call_back_if_due(self) -> None:
        if self._callback is not None and self.elapsed() > self._called_at + _CALLBACK_INTERVAL:
            self._call_back()

    def _call_back(self) -> None:
        if self._callback is not None and threading.get_ident() == self._thread and self.history:
            stops, self._called_at = self._callback(self.result("running")), self.elapsed()
            if stops:
                raise Stop("stopped")
