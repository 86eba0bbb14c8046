"""A run on a problem: the best labelling and bound so far, and the threads."""

import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import TooLarge
from cliquecut._memory import ShortOfMemory
from cliquecut.model._sums import Energy
from cliquecut.moves._kinds import Fuse
from cliquecut.moves.engine import Engine, NetworkOptions, WarmStart
from cliquecut.problem._problem import Problem
from cliquecut.problem._scale import Scale
from cliquecut.solvers._control import Control, Stop
from cliquecut.solvers._result import Record, Result, Status
from cliquecut.solvers._verdict import WIDEST_GAP, Verdict, judge

_WORTH_THREADS = 2**16  # variables
_FLOAT_GAP = 1e-13  # of the energy: a gap that no finer scale can narrow


class Minimizer(Protocol):
    def _minimize(self, run: "Run") -> None: ...


class Run(Control):
    """What a solver is given. It offers labellings and bounds, and calls `step` or `check` often."""

    def __init__(
        self,
        problem: Problem,
        method: str,
        init: Array | None = None,
        time_limit: float = math.inf,
        seed: int = 0,
        threads: int | Callable[[], int] = 1,
        callback: Callable[[Result], Any] | None = None,
    ) -> None:
        super().__init__(method, time_limit, callback)
        self.problem, self.init, self._threads, self._seed = problem, init, threads, seed
        self.best = Energy(2**62)
        self.is_cold = init is None  # the best labelling is the cheapest labels, which no one chose
        self.lasting: WarmStart | None = None
        self.has_bounded_moves = False  # so no guarantee covers their result
        self.ratio: float | None = None
        self._labels: Callable[[], Array] = lambda: np.zeros(problem.n_variables, np.int32)
        self._exhausted = False
        self._fusing_engines: dict[bool, Engine] = {}  # by whether they use roof duality
        self._proved_gap = 0.0
        self._measured: tuple[Energy | None, float] = None, 0.0  # of `_size_of_costs`
        self._parent: Run | None = None
        self._pool: ThreadPoolExecutor | None = None
        self.closed = threading.Event()
        self.cancelled: threading.Event | None = None
        self._listed: list[str] = []  # the steps that `method` names, if the solver names any
        self._running = method  # the step that a refusal would end
        self._was_short_of_memory = False

    def note_step(self, name: str) -> bool:
        """Name a step in the result, unless the run is solved. Returns whether the step should run."""
        if self.is_solved:
            return False
        self._running = name
        self.list_step(name)
        return True

    def list_step(self, name: str) -> None:
        """Name a step in the result, once."""
        if name not in self._listed:
            self._listed.append(name)
        self.method = "+".join(self._listed) + (" (short of memory)" if self._was_short_of_memory else "")

    def attempt(self, name: str, step: Callable[[], object], *, is_optional: bool = True) -> bool:
        """Run a step, and return False if a limit or a lack of memory ended it. The best labelling stays.

        The result names the step as "too large" if it had been named already, or if memory was short. A step
        that a fixed limit rules out beforehand is simply no part of the method for this model.

        Raises:
            TooLarge, MemoryError: if the step is not optional and the run has nothing to show.
        """
        outer = self._running
        self._running = name
        try:
            step()
        except (TooLarge, MemoryError) as refusal:
            if not is_optional and not self.steps and not self.best < self._first:
                raise
            was_cut_short = isinstance(refusal, MemoryError)
            is_short_of_memory = was_cut_short or isinstance(refusal, ShortOfMemory)
        else:
            return True
        finally:
            refused = self._running
            self._running = outer
        # Only here, past the handler, are the step's arrays freed.
        if was_cut_short:
            self.reprice()
            self._fusing_engines.clear()
            if self.lasting is not None:
                self.lasting.discard()  # it may be half way through a change
        self._was_short_of_memory |= is_short_of_memory
        if refused in self._listed:
            self._listed.remove(refused)
        elif is_optional and not is_short_of_memory:
            return False
        self.list_step(f"{refused} too large")
        return False

    def delegate(self, solver: Minimizer, init: Array | None = None) -> None:
        """Let another solver work from `init`, or else from the best labelling, and take what it finds."""
        if self.is_solved:
            return
        child = Run(self.problem, self.method, init, self.time_limit, threads=self._threads)
        child._parent, child._started, child.closed, child.rng = self, self._started, self.closed, self.rng
        if init is None:
            child.lasting, child.is_cold = self.lasting, self.is_cold and self.best is self._first
            child.begin(self._labels, self.best)
        else:
            child.begin()
        try:
            solver._minimize(child)
        finally:
            child.lasting = None  # the lasting engine refers to the child, which would make a cycle
            child._fusing_engines.clear()
        self._exhausted |= child._exhausted

    @property
    def is_watched(self) -> bool:
        """Whether a callback is to hear of each step."""
        return self._callback is not None or (self._parent is not None and self._parent.is_watched)

    def engine(self, options: NetworkOptions = NetworkOptions(), kind: type[Engine] = Engine) -> Engine:  # noqa: B008
        """An engine at the best labelling: the last run's, if that left one that is fit to go on."""
        if self.lasting is None:
            return kind(self, options)
        return self.lasting.engine(self, options, kind)

    @cached_property
    def threads(self) -> int:
        """Counting the cores takes as long as solving a tiny model, so it waits until they are needed."""
        return self._threads() if callable(self._threads) else self._threads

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

    @property
    def has_begun(self) -> bool:
        return bool(self.history)

    def begin(self, labels: Callable[[], Array] | None = None, energy: Energy | None = None) -> None:
        """Start from a labelling whose energy is known, or else from `init` or the cheapest labels."""
        unary = self.problem.unary
        if labels is None or energy is None:
            start = unary.cheapest() if self.init is None else self.init
            energy = self.price(start)
            if energy.forbidden:
                start = np.where(unary.chosen(start) == math.inf, unary.cheapest(), start)
                energy = self.price(start)
                self.bound = math.inf if (unary.chosen(start) == math.inf).any() else -math.inf
            labels = start.view
        self.init = None  # it may be large
        self._labels, self.best, self._first, self.energy = labels, energy, energy, energy.value
        self.record()
        if unary.n_labels == 1 or self.problem.is_separable:
            self.offer(unary.cheapest())
            self.exhaust(self.energy)

    def offer(self, labels: Array | Callable[[], Array], energy: Energy | None = None) -> None:
        """Keep a labelling if it is the best. A function stands for labels that go on being improved."""
        source = labels if callable(labels) else labels.view
        energy = self.price(source()) if energy is None else energy
        if self._parent is not None:
            self._parent.offer(source, energy)
        if energy <= self.best:
            self._labels, self.best, self.energy = source, energy, energy.value
            self.record()

    def fuse(self, labels: Array, *, roof: bool = True) -> None:
        """Offer a labelling, then fuse the worse of it and the former best into the better.

        Args:
            roof: solve the fusion by roof duality, which needs no bound on pairs that repel.
        """
        former = self.labels.copy()
        former_energy = self.best
        self.offer(labels)
        worse = labels if self.best is former_energy else former
        if self.is_solved:
            return
        if roof not in self._fusing_engines:
            self._fusing_engines[roof] = Engine(self, NetworkOptions(roof=roof))
        engine = self._fusing_engines[roof]
        engine.impose(self.labels)
        engine.move(Fuse(worse))

    def price(self, labels: Array) -> Energy:
        is_large = self.problem.n_variables >= _WORTH_THREADS and not self.closed.is_set()
        return self.problem.price(labels, self.map if is_large else map)

    def reprice(self) -> None:
        """Ctrl-C may have come between a change of the labels and the note of their energy."""
        self.best = self.price(self.labels)
        self.energy = self.best.value

    def raise_bound(self, bound: float) -> None:
        """Note a lower bound, from which its rounding error has already been taken."""
        if self._parent is not None:
            self._parent.raise_bound(bound)
        if math.isfinite(bound):
            bound -= 1e-14 * abs(bound)
            bound = float(math.ceil(bound)) if self.is_whole else float(bound)
        if bound > self.bound:
            self.bound = bound
            self.record()

    def exhaust(self, bound: float) -> None:
        """Note the bound of a search that covered all labellings, so that its gap is only its rounding."""
        self.raise_bound(bound)
        self._exhausted = True

    def note_bounded_move(self) -> None:
        self.has_bounded_moves = True
        if self._parent is not None:
            self._parent.note_bounded_move()

    def tolerance(self) -> float:
        """A gap too small to search for."""
        return self.scale.tolerance(self.energy)

    def refine_scale(self) -> bool:
        """Lower the problem's scale if the best labelling shows it to be too coarse. Return True if so."""
        if self.energy - self.bound <= _FLOAT_GAP * abs(self.energy) < math.inf:
            return False
        was_solved = self.is_solved
        if not self.problem.refine_scale(
            self._labels, self.energy, for_proof=self._exhausted and not was_solved
        ):
            return False
        self._fusing_engines.clear()
        if was_solved:
            self.note_proved_gap(self.energy - self.bound)
        return True

    def note_proved_gap(self, gap: float) -> None:
        """Note a gap that passed for a proof, and so still does in the result, whatever the scale becomes."""
        self._proved_gap = max(self._proved_gap, gap)
        if self._parent is not None:
            self._parent.note_proved_gap(gap)

    def _verdict(self, proved_gap: float = 0.0) -> Verdict:
        energy, gap = self.energy, self.energy - self.bound
        if not math.isfinite(gap) or gap == 0:
            return judge(energy, self.bound, 0.0)
        rounding = self.scale.proof_tolerance(energy) if self._exhausted else self.scale.tolerance(energy)
        rounding = max(rounding, proved_gap)
        if WIDEST_GAP * abs(energy) < gap <= rounding:
            rounding = WIDEST_GAP * self._size_of_costs()
        return judge(energy, self.bound, rounding)

    def _size_of_costs(self) -> float:
        """Return the summed sizes of the best labelling's costs. If it pays none, a better one must gain."""
        if self._measured[0] is not self.best:
            self._measured = self.best, self.problem.paid(self.labels).total or self.problem.weakest_gain()
        return self._measured[1]

    @property
    def is_solved(self) -> bool:
        return self._verdict().status is not None

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Call a function on the run's threads, of which this is one."""
        if self._parent is not None:
            return self._parent.map(function, *arguments)
        listed, results = list(enumerate(zip(*arguments, strict=True))), {}
        calls = iter(listed)

        def work() -> None:
            for index, each in calls:  # one iterator serves all threads, so each takes the next call
                results[index] = function(*each)

        count = min(self.threads, len(listed)) - 1
        helpers: list[Future[None]] = []
        try:
            helpers += [self._on_helper_thread(work) for _ in range(count)]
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

    def _on_helper_thread(self, work: Callable[[], None]) -> Future[None]:
        self._pool = self._pool or ThreadPoolExecutor(self.threads - 1, "cliquecut")
        try:
            return self._pool.submit(work)
        except RuntimeError as error:
            if self.closed.is_set():
                raise Stop("stopped") from None
            raise MemoryError("no room for another thread; pass threads=1") from error

    def close(self) -> None:
        """End the threads, so that none outlives the solve or is lost in a fork."""
        self.closed.set()
        self._fusing_engines.clear()  # they refer to this run, which would make a cycle
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def check(self) -> None:
        if self.closed.is_set() or (self.cancelled is not None and self.cancelled.is_set()):
            raise Stop("stopped")
        if self._parent is not None:
            self._parent.check()
        else:
            super().check()

    def step(self) -> None:
        """End one unit of work, such as a move."""
        if self._parent is not None:
            self._parent.step()
        super().step()

    def result(self, status: Status) -> Result:
        energy, (proved, bound) = self.energy, self._verdict(self._proved_gap)
        status = status if status == "running" else proved or status
        past = (Record(time, e, min(b, bound)) for time, e, b in self.history)
        return Result(
            labels=self.problem.unary.shaped_labels(self.labels),
            energy=energy,
            lower_bound=bound,
            status=status,
            method=self.method,
            history=(*past, Record(self.elapsed(), energy, bound)),
            ratio=self.ratio,
        )
