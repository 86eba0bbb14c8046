"""Run control: the best labelling and bound so far, the clock and the callback."""

import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._model import Model
from cliquecut.solvers._clock import CLOCK
from cliquecut.solvers._result import Record, Result, Status
from cliquecut.solvers._scale import Scale, measure_scale

if TYPE_CHECKING:
    from cliquecut.solvers._solver import Solver


class Stop(Exception):
    """Ends a run early, from however deep in a solver."""

    def __init__(self, status: Status) -> None:
        self.status = status


class Run:
    """What a solver is given. It offers labellings and bounds, and calls `step` or `check` often."""

    def __init__(
        self,
        model: Model,
        method: str,
        init: Array | None = None,
        time_limit: float = math.inf,
        seed: int = 0,
        threads: int = 1,
        callback: Callable[[Result], Any] | None = None,
    ) -> None:
        self.model, self.method, self.init = model, method, init
        self.time_limit, self.threads = time_limit, threads
        self.energy, self.bound = math.inf, -math.inf
        self.ratio: float | None = None
        self.steps = 0
        self._seed, self._callback = seed, callback
        self._started = CLOCK.now()
        self._history: list[Record] = []
        self._labels: Callable[[], Array] = lambda: np.zeros(model.n_variables, np.int32)
        self._proved = False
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
            self.model,
            solver._name,
            init if init is not None or untouched else labels.copy(),
            threads=self.threads,
        )
        child._parent, child._started, child.time_limit = self, self._started, self.time_limit
        child._closed = self._closed
        child.__dict__.update(rng=self.rng, scale=self.scale)
        child.begin()
        solver._minimize(child)
        if child._proved:
            self.prove(child.bound)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    @cached_property
    def scale(self) -> Scale:
        return measure_scale(self.model)

    @cached_property
    def is_whole(self) -> bool:
        return self.model._is_whole()

    @property
    def labels(self) -> Array:
        """The best flat labelling. Not to be changed."""
        return self._labels()

    def elapsed(self) -> float:
        return max(0.0, CLOCK.now() - self._started)

    def begin(self) -> None:
        """Start from `init`, its forbidden labels replaced, or else from each variable's cheapest label."""
        unary = self.model._unary
        labels = unary.cheapest() if self.init is None else self.init
        self._start_cost, stuck = self.model._cost(labels), False
        if self._start_cost[1]:
            labels = np.where(unary.chosen(labels) == math.inf, unary.cheapest(), labels)
            self._start_cost, stuck = self.model._cost(labels), bool((unary.chosen(labels) == math.inf).any())
        self._labels = lambda: labels
        self.energy = math.inf if self._start_cost[1] else self._start_cost[0]
        self._start = labels, self.energy
        if stuck:
            self.raise_bound(math.inf)
        self._record()
        if unary.n_labels == 1 or self.model._is_separable():
            self.offer(unary.cheapest())
            self.prove(self.energy - self.scale.rounding(self.energy))

    def cost(self) -> tuple[float, int]:
        """Of the best labelling: the sum of its finite costs, and the number of its infinite ones."""
        labels = self.labels
        return self._start_cost if labels is self._start[0] else self.model._cost(labels)

    def offer(self, labels: Array | Callable[[], Array], energy: float | None = None) -> None:
        """Keep a labelling if it is the best. A function is called later, and may give a better one."""
        source = labels if callable(labels) else lambda: labels
        energy = self.model._energy(source()) if energy is None else energy
        if self._parent is not None:
            self._parent.offer(labels, energy)
        # A tie may hide a gain too small for the sum to show, or, from an engine, one inf fewer.
        if energy < self.energy or (energy == self.energy and (energy < math.inf or callable(labels))):
            self._labels, self.energy = source, energy
            self._record()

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

    def prove(self, bound: float) -> None:
        """The best labelling is optimal, up to a rounding error that `bound` allows for."""
        self.raise_bound(bound)
        self._proved = self.energy < math.inf

    def tolerance(self) -> float:
        """A gap that is put down to rounding."""
        return self.scale.tolerance(self.energy)

    @property
    def is_solved(self) -> bool:
        if self._proved or self.bound >= self.energy:
            return True
        return math.isfinite(self.energy - self.bound) and self.energy - self.bound <= self.tolerance()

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
        if self.elapsed() >= self.time_limit:
            raise Stop("time_limit")

    def step(self) -> None:
        """End one unit of work, such as a move."""
        if self._parent is not None:
            self._parent.step()
        self.steps += 1
        if self._callback is not None and self._callback(self.result("running")):
            raise Stop("stopped")
        self.check()

    def result(self, status: Status) -> Result:
        labels = self.labels
        energy = self.model._energy(labels)
        if self._history and energy > self._start[1]:  # gains too small for the sum to show
            labels, energy = self._start
        if status != "running":
            self.energy = energy
            if self.is_solved:
                status = "optimal" if energy < math.inf else "infeasible"
        bound = min(self.bound, energy)
        # Running totals differ from the true energy by rounding; they must not seem to beat it.
        past = (Record(time, max(e, energy), min(b, bound)) for time, e, b in self._history)
        return Result(
            labels=self.model._unary.shaped_labels(labels),
            energy=energy,
            lower_bound=bound,
            status=status,
            method=self.method,
            history=(*past, Record(self.elapsed(), energy, bound)),
            ratio=self.ratio,
        )

    def _record(self) -> None:
        self._history.append(Record(self.elapsed(), self.energy, self.bound))
