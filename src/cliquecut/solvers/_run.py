"""A run on a problem: the best labelling and the best bound so far, and the steps that led to them."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import TooLarge
from cliquecut._memory import ShortOfMemory
from cliquecut.model._sums import Energy
from cliquecut.moves.engine import Engine, NetworkOptions, WarmStart
from cliquecut.problem._problem import Problem
from cliquecut.problem._scale import Scale
from cliquecut.solvers._control import Control, Stop
from cliquecut.solvers._result import Record, Result, Status
from cliquecut.solvers._threads import Threads
from cliquecut.solvers._verdict import WIDEST_GAP, Verdict, held_to_ceiling, judge

_WORTH_THREADS = 2**16  # variables, below which pricing takes less time than waking a thread
_BOUND_ROUNDING = 1e-14  # of a bound: some 50 roundings of float64, which every bound is lowered by
_FLOAT_GAP = 1e-13  # of the energy: a gap so near that rounding that no finer scale can narrow it
_NO_ENERGY_YET = Energy(forbidden=2**62)


class Minimizer(Protocol):
    def _minimize(self, run: "Run") -> None: ...


class Run(Control):
    """What a solver is given. The solver offers labellings and bounds, and calls `step` or `check` often.

    Attributes:
        best: the energy of `labels`, with its count of broken constraints.
        is_cold: the run began at the cheapest labels, which no one chose.
        warm_start: what an `Incremental` keeps from run to run.
        has_bounded_moves: some move raised a cost to make it submodular, so no guarantee covers the result.
        ratio: ρ of SoSPD's guarantee.
        cancelled: another thread may set this event to stop the run.
        fusing_engines: those that `fuse_into_best` keeps, by whether they use roof duality.
    """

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
        self.problem = problem
        self.best = _NO_ENERGY_YET
        self.is_cold = init is None
        self.warm_start: WarmStart | None = None
        self.has_bounded_moves = False
        self.ratio: float | None = None
        self.cancelled: threading.Event | None = None
        self.fusing_engines: dict[bool, Engine] = {}

        self._init = init
        self._seed = seed
        self._threads = Threads(threads)
        self._supervisor: Run | None = None  # the run that this one works under
        self._parent: Run | None = None  # the supervisor, if it has the same problem and takes all findings
        self._labels: Callable[[], Array] = lambda: np.zeros(problem.n_variables, np.int32)
        self._first = self.best  # the energy at the beginning

        self._is_exhausted = False  # the bound is from a search of all labellings
        self._proved_gap = 0.0  # a gap that passed for a proof before the scale was lowered
        self._last_size = _NO_ENERGY_YET, 0.0  # a result of `_size_of_costs`, with the energy it belongs to

        self._step_names: list[str] = []  # those that `method` lists, if the solver names any
        self._current_step = method  # the one that a refusal would end
        self._was_short_of_memory = False

    # What a solver reads

    @property
    def labels(self) -> Array:
        """The best labelling, (n_variables,). Do not change it."""
        return self._labels()

    @property
    def scale(self) -> Scale:
        return self.problem.scale

    @property
    def is_whole(self) -> bool:
        return self.problem.is_whole

    @property
    def threads(self) -> int:
        return self._threads.count

    @property
    def closed(self) -> threading.Event:
        """An event that is set once the run has ended."""
        return self._threads.closed

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    @property
    def has_begun(self) -> bool:
        return bool(self.history)

    @property
    def is_still_cold(self) -> bool:
        """True if the best labelling is still the cheapest labels."""
        return self.is_cold and self.best is self._first

    @property
    def is_watched(self) -> bool:
        """True if a callback is to hear of each step."""
        return self._callback is not None or (self._parent is not None and self._parent.is_watched)

    @property
    def is_solved(self) -> bool:
        return self._verdict().status is not None

    def tolerance(self) -> float:
        """Return a gap that is too small to search for."""
        return self.scale.tolerance(self.energy)

    # Labellings

    def begin(self, labels: Callable[[], Array] | None = None, energy: Energy | None = None) -> None:
        """Start from a labelling whose energy is known, or else from `init` or the cheapest labels."""
        unary = self.problem.unary
        if labels is None or energy is None:
            start = unary.cheapest() if self._init is None else self._init
            energy = self.price(start)
            if energy.forbidden:
                start = np.where(unary.chosen(start) == math.inf, unary.cheapest(), start)
                energy = self.price(start)
                self.bound = math.inf if (unary.chosen(start) == math.inf).any() else -math.inf
            labels = start.view
        self._init = None  # it may be large
        self._first = energy
        self._keep(labels, energy)
        if unary.n_labels == 1 or self.problem.is_separable:
            self.offer(unary.cheapest())
            self.exhaust(self.energy)

    def offer(self, labels: Array | Callable[[], Array], energy: Energy | None = None) -> None:
        """Keep a labelling if it is the best. A function stands for labels that go on being improved."""
        source = labels if callable(labels) else labels.view
        if energy is None:
            energy = self.price(source())
        if self._parent is not None:
            self._parent.offer(source, energy)
        if energy <= self.best:
            self._keep(source, energy)

    def _keep(self, labels: Callable[[], Array], energy: Energy) -> None:
        self._labels = labels
        self.best = energy
        self.energy = energy.value
        self.record()

    def price(self, labels: Array) -> Energy:
        is_large = self.problem.n_variables >= _WORTH_THREADS and not self.closed.is_set()
        return self.problem.price(labels, self.map if is_large else map)

    def reprice(self) -> None:
        """Price the best labelling again, since Ctrl-C may have come between a change and its energy."""
        self.best = self.price(self.labels)
        self.energy = self.best.value

    def engine(self, options: NetworkOptions = NetworkOptions(), kind: type[Engine] = Engine) -> Engine:  # noqa: B008
        """Return an engine at the best labelling: the last run's, if that left one that is fit to go on."""
        if self.warm_start is None:
            return kind(self, options)
        return self.warm_start.engine(self, options, kind)

    def note_bounded_move(self) -> None:
        self.has_bounded_moves = True
        if self._parent is not None:
            self._parent.note_bounded_move()

    # Bounds

    def raise_bound(self, bound: float) -> None:
        """Note a lower bound, from which the rounding error of its method has already been taken."""
        if self._parent is not None:
            self._parent.raise_bound(bound)
        if math.isfinite(bound):
            bound -= _BOUND_ROUNDING * abs(bound)
            bound = math.ceil(bound) if self.is_whole else bound
        if bound > self.bound:
            self.bound = float(bound)
            self.record()

    def exhaust(self, bound: float) -> None:
        """Note the bound of a search that covered all labellings, so that its gap is only its rounding."""
        self.raise_bound(bound)
        self._is_exhausted = True

    def refine_scale(self) -> bool:
        """Lower the problem's scale if the best labelling shows it to be too coarse. Return True if so."""
        gap = self.energy - self.bound
        if gap <= _FLOAT_GAP * abs(self.energy) < math.inf:
            return False
        was_solved = self.is_solved
        lost_a_proof = self._is_exhausted and not was_solved
        if not self.problem.refine_scale(self._labels, self.energy, for_proof=lost_a_proof):
            return False
        self.fusing_engines.clear()  # their quanta are too coarse now
        if was_solved:
            self._note_proved_gap(gap)
        return True

    def _note_proved_gap(self, gap: float) -> None:
        self._proved_gap = max(self._proved_gap, gap)
        if self._parent is not None:
            self._parent._note_proved_gap(gap)

    def _verdict(self, proved_gap: float = 0.0) -> Verdict:
        """Judge the gap. The sampled scale can narrow what passes for rounding, but never widen it."""
        energy = self.energy
        gap = energy - self.bound
        if not math.isfinite(gap) or gap == 0:
            return judge(energy, self.bound, 0.0)
        rounding = self.scale.proof_tolerance(energy) if self._is_exhausted else self.scale.tolerance(energy)
        rounding = max(rounding, proved_gap)
        if WIDEST_GAP * abs(energy) < gap <= rounding:
            rounding = WIDEST_GAP * self._size_of_costs()
        return judge(energy, self.bound, rounding)

    def _size_of_costs(self) -> float:
        """Return the summed sizes of the best labelling's costs. If it pays none, a better one must gain."""
        if self._last_size[0] is not self.best:
            size = self.problem.paid(self.labels).total or self.problem.weakest_gain()
            self._last_size = self.best, size
        return self._last_size[1]

    # Steps

    def note_step(self, name: str) -> bool:
        """Name a step in the result, unless the run is solved. Return True if the step should run."""
        if self.is_solved:
            return False
        self._current_step = name
        self.list_step(name)
        return True

    def list_step(self, name: str) -> None:
        """Name a step in the result, once."""
        if name not in self._step_names:
            self._step_names.append(name)
        self.method = "+".join(self._step_names) + (" (short of memory)" if self._was_short_of_memory else "")

    def list_steps_of(self, other: "Run") -> None:
        """Name in the result what another run did on this one's behalf."""
        self._was_short_of_memory |= other._was_short_of_memory
        for name in other._step_names:
            self.list_step(name)

    def attempt(self, name: str, step: Callable[[], object], *, is_optional: bool = True) -> bool:
        """Run a step, and return False if a limit or a lack of memory ended it. The best labelling stays.

        The result names the step as "too large" if it had been named already, or if memory was short. A step
        that a fixed limit rules out beforehand is simply no part of the method for this model.

        Raises:
            TooLarge, MemoryError: if the step is not optional and the run has nothing to show.
        """
        outer_step = self._current_step
        self._current_step = name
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
            refused = self._current_step
            self._current_step = outer_step
        # Only here, past the handler, are the step's arrays freed.
        if was_cut_short:  # an engine may be half way through a change
            self.reprice()
            self.fusing_engines.clear()
            if self.warm_start is not None:
                self.warm_start.discard()
        self._was_short_of_memory |= is_short_of_memory
        if refused in self._step_names:
            self._step_names.remove(refused)
        elif is_optional and not is_short_of_memory:
            return False
        self.list_step(f"{refused} too large")
        return False

    # Runs under other runs

    @classmethod
    @contextlib.contextmanager
    def under(
        cls, supervisor: "Run", problem: Problem, init: Array | None, until: float | None = None
    ) -> Iterator[Self]:
        """Yield a run that shares another's clock, threads and random numbers, and stops when that one must.

        Args:
            init: (n_variables,) where `begin`, which is left to the caller, starts by default.
            until: its own time limit on that clock, in place of the supervisor's.
        """
        time_limit = supervisor.time_limit if until is None else until
        child = cls(problem, supervisor.method, init, time_limit, supervisor._seed)
        child._supervisor = supervisor
        child._started = supervisor._started
        child._threads = supervisor._threads
        child.rng = supervisor.rng
        try:
            yield child
        finally:  # engines refer to the child, which would make cycles
            child.warm_start = None
            child.fusing_engines.clear()

    def delegate(self, solver: Minimizer, init: Array | None = None) -> None:
        """Let another solver work from `init`, or else from the best labelling, and take what it finds."""
        if self.is_solved:
            return
        with Run.under(self, self.problem, init) as child:
            child._parent = self
            if init is None:
                child.warm_start = self.warm_start
                child.is_cold = self.is_still_cold
                child.begin(self._labels, self.best)
            else:
                child.begin()
            solver._minimize(child)
        self._is_exhausted |= child._is_exhausted

    # Control

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Call a function on the run's threads, of which this is one."""
        return self._threads.map(function, *arguments)

    def check(self) -> None:
        if self.closed.is_set() or (self.cancelled is not None and self.cancelled.is_set()):
            raise Stop("stopped")
        if self._supervisor is not None:
            self._supervisor.check()
        super().check()

    def step(self) -> None:
        """End one unit of work, such as a move."""
        if self._parent is not None:
            self._parent.step()
        super().step()

    def close(self) -> None:
        self._threads.close()
        self.fusing_engines.clear()  # they refer to this run, which would make a cycle

    def result(self, status: Status) -> Result:
        proved, bound = self._verdict(self._proved_gap)
        past = (Record(time, energy, min(known, bound)) for time, energy, known in self.history)
        result = Result(
            labels=self.problem.unary.shaped_labels(self.labels),
            energy=self.energy,
            lower_bound=bound,
            status=status if status == "running" else proved or status,
            method=self.method,
            history=(*past, Record(self.elapsed(), self.energy, bound)),
            ratio=self.ratio,
        )
        return held_to_ceiling(result, self.problem.ceiling)
