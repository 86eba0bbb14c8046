"""The clock, the callback and the history of a run, whatever it works on."""

import math
import threading
from collections.abc import Callable
from typing import Any

from cliquecut.solvers._clock import CLOCK
from cliquecut.solvers._result import Record, Result, Status

# Seconds after which the callback is called even within a step. `solve` promises twice a second.
_CALLBACK_INTERVAL = 0.5


class Stop(Exception):
    """The exception that ends a run early, from however deep in a solver."""

    def __init__(self, status: Status) -> None:
        self.status = status


class Control:
    """The part of a run that stops it at its time limit, or when its callback says so.

    A subclass holds the labels.
    """

    def __init__(self, method: str, time_limit: float, callback: Callable[[Result], Any] | None) -> None:
        self.method = method
        self.time_limit = time_limit
        self.energy = math.inf
        self.bound = -math.inf
        self.steps = 0
        self.history: list[Record] = []
        self._started = CLOCK.now()
        self._callback = callback
        self._called_at = 0.0  # the elapsed time at which the callback last returned
        self._thread = threading.get_ident()  # only the thread that began the run calls the callback

    def result(self, status: Status) -> Result:
        """Return the best labelling so far as a result."""
        raise NotImplementedError

    def reprice(self) -> None:
        """Compute the energy again. Ctrl-C may have come between a change of the labels and its update."""

    def close(self) -> None:
        """End the threads and processes that the run has started."""

    def elapsed(self) -> float:
        """Return the seconds since the run began, without the time spent compiling."""
        return max(0.0, CLOCK.now() - self._started)

    def record(self) -> None:
        """Add the current energy and bound to the history."""
        self.history.append(Record(self.elapsed(), self.energy, self.bound))

    def check(self) -> None:
        """Raise `Stop` if the run must end. Long work calls this often."""
        if self.elapsed() >= self.time_limit:
            raise Stop("time_limit")
        self.call_back_if_due()

    def step(self) -> None:
        """End one unit of work, such as a move."""
        self.steps += 1
        self._call_back()
        self.check()

    def call_back_if_due(self) -> None:
        """Call the callback if it has not been called for a while."""
        if self._callback is not None and self.elapsed() > self._called_at + _CALLBACK_INTERVAL:
            self._call_back()

    def _call_back(self) -> None:
        if self._callback is None or threading.get_ident() != self._thread or not self.history:
            return
        wants_to_stop = self._callback(self.result("running"))
        self._called_at = self.elapsed()
        if wants_to_stop:
            raise Stop("stopped")
