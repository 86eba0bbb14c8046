"""Sequential message passing (Kolmogorov, 2006 and 2015), as TRW-S or as belief propagation.

Messages move cost between factors and variables without changing any labelling's energy. The sum of all
their least costs is then a lower bound, which no tree-reweighted sweep lowers.
"""

import math
import threading
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from cliquecut._jit import Array
from cliquecut._jit.vectors import numbers_of
from cliquecut._memory import spare_bytes
from cliquecut.solvers.messages._bound import TrueCosts, sum_bound, true_costs
from cliquecut.solvers.messages._layouts import Layout, Task
from cliquecut.solvers.messages._pairs import Scratch, new_scratch, pair_functions
from cliquecut.solvers.messages._rows import FLOAT64, Precision
from cliquecut.solvers.messages._seats import BACKWARD, FORWARD
from cliquecut.solvers.messages._sweeps import (
    PROPAGATING,
    TREE_REWEIGHTED,
    State,
    choose,
    sweep,
    write_unaries,
)
from cliquecut.solvers.messages._tables import Shifts

ROUNDING = 1e-15  # of the numbers behind a bound: what float64 may have added to it
_BROKEN = {np.float64: 1e290, np.float32: 1e32, np.int16: math.inf}  # far above any cost, yet safe to add up
_COPIED_BLOCKS = 2**16  # at a time, when the precision changes


_Visit = Callable[[Array, Scratch], float]  # a kernel's work on some spans


class Workers(Protocol):
    """What messages need of a run."""

    @property
    def threads(self) -> int: ...

    def check(self) -> None: ...

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]: ...


class Messages:
    """With `damping` this is belief propagation, which gives no bound. On a forest both are exact.

    Args:
        precisions: the first is used until `refine` takes the next.
    """

    def __init__(
        self, layout: Layout, run: Workers, precisions: list[Precision], damping: float | None = None
    ) -> None:
        self.layout = layout
        self.is_forest = layout.is_forest
        self.n_iterations = 0
        self._run = run
        self._damping = 0.0 if layout.is_forest or damping is None else damping
        self._rule = PROPAGATING if layout.is_forest or damping is not None else TREE_REWEIGHTED
        self.precision, *self.finer_precisions = precisions
        self._allocate()
        self._load_unaries()

    def _allocate(self) -> None:
        layout = self.layout
        precision = self.precision
        self._seated = seated = layout.seated(precision)
        n_previous = 2 * seated.shift_blocks if self._damping else 0
        needed = (seated.unary_blocks + seated.shift_blocks + n_previous) * precision.zeros(0).itemsize
        spare_bytes(needed, 0, "message passing", "'expansion', 'fusion' and 'sospd' need less")
        rows = precision.zeros(seated.shift_blocks)
        self.state = State(
            precision.zeros(seated.unary_blocks),
            rows,
            Shifts(numbers_of(rows), seated.shift_starts),
            precision.zeros(n_previous),
            pair_functions(layout.pairs, layout.n_labels, precision),
            precision.zeros(0),
        )
        self._scratches: list[Scratch] = []
        self._true_costs: dict[int, TrueCosts] = {}  # by the id of a thread's scratch

    def _load_unaries(self) -> None:
        precision = self.precision
        units = precision.per_cost, precision.ceiling, precision.forbidden
        numbers = numbers_of(self.state.unary)

        def write(spans: Array, scratch: Scratch) -> float:
            return write_unaries(
                self._seated.seating, spans, units, scratch.reals[0], precision.lanes, numbers
            )

        self._constant = self.layout.constant + sum(self._in_any_order(write))

    def refine(self) -> None:
        """Go on, from the same messages, in the next precision. The layout must have shared pairs only."""
        old = self.precision
        self.precision = new = self.finer_precisions.pop(0)
        n_labels = self.layout.n_labels
        rows = numbers_of(self.state.rows).reshape(-1, int(old.n_blocks(n_labels)) * old.lanes)
        del self.state  # its unaries make room
        self._allocate()
        copies = numbers_of(self.state.rows).reshape(len(rows), -1)
        for start in range(0, len(rows), _COPIED_BLOCKS):
            some = slice(start, start + _COPIED_BLOCKS)
            copies[some, :n_labels] = rows[some, :n_labels] * (new.per_cost / old.per_cost)
            self._run.check()
        del rows
        self._load_unaries()

    @property
    def is_narrow(self) -> bool:
        return self.precision != FLOAT64

    def iterate(self) -> float:
        """Sweep there and back. Return the bound but for rounding, or inf if no labelling is allowed."""
        self.n_iterations += 1
        forward = self._sweep(FORWARD, self._rule)
        return forward if self.is_forest or forward == math.inf else self._sweep(BACKWARD, self._rule)

    def _sweep(self, way: int, rule: int) -> float:
        def visit(spans: Array, scratch: Scratch) -> float:
            return sweep(self._seated.seating, self.state, spans, way, rule, self._damping, scratch)

        if self._constant < math.inf:
            total = self._constant + math.fsum(self._in_order(visit, way)) / self.precision.per_cost
            if total < math.inf:
                return total
        self._constant = math.inf  # the sweep was broken off, so the messages mean nothing now
        return math.inf

    @property
    def _next_way(self) -> int:
        """The opposite of the way that the last sweep went."""
        return BACKWARD if self.is_forest else FORWARD

    def labels(self) -> Array:
        """Read a labelling from the last iteration."""
        labels = np.full(self.layout.n_variables, -1, np.int32)
        broken = _BROKEN[self.precision.dtype]

        def visit(spans: Array, scratch: Scratch) -> float:
            choose(self._seated.seating, self.state, spans, self._next_way, broken, scratch, labels)
            return 0.0

        self._in_order(visit, self._next_way)
        return labels

    @property
    def least_unaries(self) -> float:
        """The bound before any message was passed, if no factor is negative."""
        return self._constant

    def plausible_labels(self, margin: float) -> Array:
        """Use the messages up, and flag the labels whose belief is within `margin` of their variable's least.

        Returns:
            (n_variables, n_labels) bool. All variables must have the same number of labels.
        """
        beliefs = self.state.unary
        self.state = self.state._replace(beliefs=beliefs)
        self._sweep(self._next_way, self._rule)
        del self.state
        rows = numbers_of(beliefs).reshape(self.layout.n_variables, -1)[:, : self.layout.n_labels]
        return np.asarray(
            rows <= rows.dtype.type(min(margin * self.precision.per_cost, self.precision.ceiling - 1))
        )

    def lower_bound(self) -> float:
        """Return a bound from the last iteration, summed from the true costs and safe from rounding."""
        if self._constant == math.inf:
            return math.inf
        layout = self.layout
        sizes = []

        def visit(spans: Array, scratch: Scratch) -> float:
            true = self._true_costs_beside(scratch)
            total, size = sum_bound(self._seated.seating, self.state, spans, self._next_way, true)
            sizes.append(size)
            return total

        total = math.fsum([layout.constant, *self._in_any_order(visit)])
        return total - ROUNDING * (math.fsum(sizes) + layout.negative_pairs)

    def _true_costs_beside(self, scratch: Scratch) -> TrueCosts:
        """Return one thread's float64 rows. Making them takes longer than summing a small model's bound."""
        if id(scratch) not in self._true_costs:
            layout = self.layout
            functions = self.state.functions
            if self.is_narrow:
                functions = pair_functions(layout.pairs, layout.n_labels, self.precision.widened())
            true = true_costs(functions, self.precision, layout.n_labels, layout.widest_factor)
            self._true_costs[id(scratch)] = true
        return self._true_costs[id(scratch)]

    def _in_order(self, visit: _Visit, way: int) -> list[float]:
        """Call `visit` on every step of a sweep, and list its results. An inf among them ends the sweep."""
        totals: list[float] = []
        step = 1 if way == FORWARD else -1
        for wave in self.layout.waves[::step]:
            tasks = [task[::step] for task in wave[::step]]
            totals += self._side_by_side(visit, tasks, is_pipeline=self.layout.is_pipeline)
            if math.inf in totals:
                break
        return totals

    def _in_any_order(self, visit: _Visit) -> list[float]:
        return [total for wave in self.layout.waves for total in self._side_by_side(visit, wave)]

    def _side_by_side(self, visit: _Visit, tasks: list[Task], *, is_pipeline: bool = False) -> list[float]:
        """Give each task a thread. In a pipeline, a step waits for the same step of the task before."""
        layout = self.layout
        while len(self._scratches) < len(tasks):
            self._scratches.append(new_scratch(self.precision, layout.n_labels, layout.widest_factor))
        steps_done = [threading.Semaphore(0) for _ in tasks] if is_pipeline and len(tasks) > 1 else []

        def work(index: int) -> list[float]:
            totals: list[float] = []
            try:
                for spans in tasks[index]:
                    if steps_done and index:
                        steps_done[index - 1].acquire()
                    self._run.check()
                    totals.append(visit(spans, self._scratches[index]))
                    if totals[-1] == math.inf:
                        break
                    if steps_done:
                        steps_done[index].release()
            finally:
                if steps_done:  # however this task ended, the next must not wait for ever
                    steps_done[index].release(len(tasks[index]))
            return totals

        return [total for totals in self._run.map(work, range(len(tasks))) for total in totals]
