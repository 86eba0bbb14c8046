"""Run control: the best labelling and bound so far, the clock and the callback."""

import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cliquecut._jit import Array
from cliquecut.problem._problem import Problem
from cliquecut.problem._scale import Scale
from cliquecut.solvers._clock import CLOCK
from cliquecut.solvers._result import Record, Result, Status
from cliquecut.solvers._verdict import Verdict, judge

if TYPE_CHECKING:
    from cliquecut.solvers._solver import Solver

_CALLBACK_INTERVAL = 0.5  # seconds after which the callback is heard even within a step


class Stop(Exception):
    """Ends a run early, from however deep in a solver."""

    def __init__(self, status: Status) -> None:
        self.status = status


class Run:
    """What a solver is given. It offers labellings and bounds, and calls `step` or `check` often."""

    def __init__(
        self,
        problem: Problem,
        method: str,
        init: Array | None = None,
        time_limit: float = math.inf,
        seed: int = 0,
        threads: int = 1,
        callback: Callable[[Result], Any] | None = None,
    ) -> None:
        self.problem, self.method, self.init = problem, method, init
        self.time_limit, self.threads = time_limit, threads
        self.energy, self.bound = math.inf, -math.inf
        self.ratio: float | None = None
        self.steps = 0
        self._seed, self._callback = seed, callback
        self._started, self._called_at, self._thread = CLOCK.now(), 0.0, threading.get_ident()
        self._history: list[Record] = []
        self._labels: Callable[[], Array] = lambda: np.zeros(problem.n_variables, np.int32)
        self._exhausted = False
        self._is_priced = False
        self._parent: Run | None = None
        self._pool: ThreadPoolExecutor | None = None
        self._closed = threading.Event()

    def delegate(self, solver: "Solver", init: Array | None = None) -> None:
        """Let another solver work from `init`, or else from the best labelling, and take what it finds."""
        if self.is_solved:
            return
        labels = self.labels
        untouched = self.init is None and labels is self._start[0]
        child = Run(
            self.problem,
            solver._name,
            init if init is not None or untouched else labels.copy(),
            threads=self.threads,
        )
        child._parent, child._started, child.time_limit = self, self._started, self.time_limit
        child._closed = self._closed
        child.rng = self.rng
        child.begin()
        solver._minimize(child)
        self._exhausted |= child._exhausted

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    @property
    def scale(self) -> Scale:
        return self.problem.scale

    @property
    def is_whole(self) -> bool:
        return self.problem.is_whole

    @property
    def labels(self) -> Array:
        """The best flat labelling. Not to be changed."""
        return self._labels()

    def elapsed(self) -> float:
        return max(0.0, CLOCK.now() - self._started)

    def begin(self) -> None:
        """Start from `init`, its forbidden labels replaced, or else from each variable's cheapest label."""
        unary = self.problem.unary
        labels = unary.cheapest() if self.init is None else self.init
        self._start_cost, stuck = self.problem.cost(labels), False
        if self._start_cost[1]:
            labels = np.where(unary.chosen(labels) == math.inf, unary.cheapest(), labels)
            self._start_cost, stuck = (
                self.problem.cost(labels),
                bool((unary.chosen(labels) == math.inf).any()),
            )
        self._labels = lambda: labels
        self.energy = math.inf if self._start_cost[1] else self._start_cost[0]
        self._start, self._is_priced = (labels, self.energy), True
        if stuck:
            self.raise_bound(math.inf)
        self._record()
        if unary.n_labels == 1 or self.problem.is_separable:
            self.offer(unary.cheapest())
            self.exhaust(self.energy)

    def cost(self) -> tuple[float, int]:
        """Of the best labelling: the sum of its finite costs, and the number of its infinite ones."""
        labels = self.labels
        return self._start_cost if labels is self._start[0] else self.problem.cost(labels)

    def offer(self, labels: Array | Callable[[], Array], energy: float | None = None) -> None:
        """Keep a labelling if it is the best. A function is called later, and may give a better one."""
        source = labels if callable(labels) else lambda: labels
        if energy is None:
            self._keep(source, self.problem.energy(source()), is_priced=True)
        else:
            self._keep(source, energy, is_priced=False)

    def _keep(self, labels: Callable[[], Array], energy: float, *, is_priced: bool) -> None:
        if self._parent is not None:
            self._parent._keep(labels, energy, is_priced=is_priced)
        # A tie may hide a gain too small for the sum to show, or, from an engine, one inf fewer.
        if energy < self.energy or (energy == self.energy and (energy < math.inf or not is_priced)):
            self._labels, self.energy, self._is_priced = labels, energy, is_priced
            self._record()

    def true_energy(self) -> float:
        """The best labelling's energy from the model's own costs; `energy` may be a running total."""
        if not self._is_priced:
            labels = self._labels
            self.energy, self._is_priced = self.problem.energy(labels()), True
            if self._parent is not None and self._parent._labels is labels:
                self._parent.energy, self._parent._is_priced = self.energy, True
        return self.energy

    def raise_bound(self, bound: float) -> None:
        """Note a lower bound, from which its rounding error has already been taken."""
        if self._parent is not None:
            self._parent.raise_bound(bound)
        if math.isfinite(bound):
            bound -= 1e-14 * abs(bound)
            bound = float(math.ceil(bound)) if self.is_whole else float(bound)
        if bound > self.bound:
            self.bound = bound
            self._record()

    def exhaust(self, bound: float) -> None:
        """Note the bound of a search that covered all labellings, so that its gap is only its rounding."""
        self.raise_bound(bound)
        self._exhausted = True

    def tolerance(self) -> float:
        """A gap too small to search for."""
        return self.scale.tolerance(self.energy)

    def _verdict(self, energy: float) -> Verdict:
        if not math.isfinite(energy - self.bound):
            return judge(energy, self.bound, 0.0)
        rounding = self.scale.proof_tolerance if self._exhausted else self.scale.tolerance
        return judge(energy, self.bound, rounding(energy))

    @property
    def is_solved(self) -> bool:
        return bool(self._verdict(self.energy).status and self._verdict(self.true_energy()).status)

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Call a function on the run's threads, of which this is one."""
        if self._parent is not None:
            return self._parent.map(function, *arguments)
        self._pool = self._pool or ThreadPoolExecutor(self.threads - 1, "cliquecut")
        calls = list(zip(*arguments, strict=True))
        futures = [self._pool.submit(function, *each) for each in calls[1:]]
        results = {0: function(*calls[0])}
        for index in range(len(futures), 0, -1):  # take over, from the far end, what no thread has begun
            if futures[index - 1].cancel():
                results[index] = function(*calls[index])
        return [results[i] if i in results else futures[i - 1].result() for i in range(len(calls))]

    def close(self) -> None:
        """End the threads, so that none outlives the solve or is lost in a fork."""
        self._closed.set()
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def check(self) -> None:
        if self._closed.is_set():
            raise Stop("stopped")
        if self._parent is not None:
            self._parent.check()
        elif self.elapsed() >= self.time_limit:
            raise Stop("time_limit")
        elif self._callback is not None and self.elapsed() > self._called_at + _CALLBACK_INTERVAL:
            self._call_back()

    def _call_back(self) -> None:
        if self._callback is not None and threading.get_ident() == self._thread and self._history:
            stops, self._called_at = self._callback(self.result("running")), self.elapsed()
            if stops:
                raise Stop("stopped")

    def step(self) -> None:
        """End one unit of work, such as a move."""
        if self._parent is not None:
            self._parent.step()
        self.steps += 1
        self._call_back()
        self.check()

    def result(self, status: Status) -> Result:
        labels = self.labels
        energy = self.energy if self._is_priced else self.problem.energy(labels)
        if self._history and energy > self._start[1]:  # gains too small for the sum to show
            labels, energy = self._start
        proved, bound = self._verdict(energy)
        status = status if status == "running" else proved or status
        # Running totals differ from the true energy by rounding; they must not seem to beat it.
        past = (Record(time, max(e, energy), min(b, bound)) for time, e, b in self._history)
        return Result(
            labels=self.problem.unary.shaped_labels(labels),
            energy=energy,
            lower_bound=bound,
            status=status,
            method=self.method,
            history=(*past, Record(self.elapsed(), energy, bound)),
            ratio=self.ratio,
        )

    def _record(self) -> None:
        self._history.append(Record(self.elapsed(), self.energy, self.bound))
