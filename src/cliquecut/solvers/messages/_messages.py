"""Sequential message passing on a factor graph (Kolmogorov, 2006 and 2015).

Messages move cost between factors and variables without changing any labelling's energy. The sum of all
their least costs is then a lower bound, which no tree-reweighted sweep lowers.
"""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import by_work
from cliquecut.factors._build import graph_labels
from cliquecut.factors._graph import DENSE, FactorGraph, seats_by_variable, starts
from cliquecut.factors._restrict import restrict
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._marginals import REACH, Shifts
from cliquecut.solvers.messages._sweeps import (
    BALANCED,
    EARLIER,
    LATER,
    PROPAGATING,
    TREE_REWEIGHTED,
    SweepState,
    beliefs,
    choose,
    floors,
    peel,
    sweep,
)

_STEP = 2**25  # table entries between checks of the clock
_LEAST_WORK = 2**22  # for a thread
_EPSILON = 1e-15


class Slack(NamedTuple):
    """The energy as `bound` plus non-negative costs: `unary`, and each factor's cost above its `floor`."""

    bound: float
    unary: Array
    floor: Array
    error: float


class Messages:
    def __init__(self, graph: FactorGraph, run: Run, damping: float | None = None) -> None:
        """With `damping` this is belief propagation, which gives no bound. On a forest both are exact."""
        self.graph, self._run, self._check = graph, run, run.check
        self.n_roundings = 0
        counts, factor = graph.counts(), graph.factor_of_seats()
        at, most = starts(counts[graph.variable]), int(counts.max())
        widest = int(np.diff(graph.first).max(initial=1))
        shifts = Shifts(
            np.zeros(at[-1]), at, np.zeros(widest, np.int32), np.full((3, most + 2 * REACH), np.inf)
        )
        run.check()
        self.seats = seats_by_variable(graph)
        flags = np.zeros(len(graph.variable), np.uint8)
        run.check()
        order = np.empty(graph.n, np.int32)
        self.is_forest = (
            peel(graph, self.seats, np.diff(graph.first), np.zeros(graph.n, np.int64), order) == graph.n
        )
        run.check()
        work = np.where(graph.kind[factor] == DENSE, graph.entries()[factor], 16 * counts[graph.variable])
        run.check()
        work = np.bincount(graph.variable, work + 32, graph.n) + 32
        slabs = [order] if self.is_forest else _dissected(graph, work, run.threads)
        run.check()
        self._damping = 0.0 if self.is_forest or damping is None else damping
        self._rule = PROPAGATING if self.is_forest or damping is not None else TREE_REWEIGHTED
        self.state = SweepState(
            graph.unary.copy(), shifts, flags, np.zeros(at[-1] if self._damping else 0), np.empty((2, most))
        )
        if graph.n_factors:
            rank = np.empty(graph.n, np.int32)
            rank[np.concatenate(slabs)] = np.arange(graph.n)
            rank = rank[graph.variable]
            run.check()
            first, last = (
                extreme.reduceat(rank, graph.first[:-1])[factor] for extreme in (np.minimum, np.maximum)
            )
            run.check()
            flags[:] = (EARLIER * (rank > first) + LATER * (rank < last))[self.seats.seat]
        run.check()
        # Each slab, and the seam last, in steps between which the clock is checked.
        self._steps = [
            np.split(slab, np.flatnonzero(np.diff(work[slab].cumsum() // _STEP)) + 1) for slab in slabs
        ]
        self._forward = [step for steps in self._steps for step in steps]

    def copy(self) -> Self:
        other = copy.copy(self)
        shifts = self.state.shifts._replace(costs=self.state.shifts.costs.copy())
        other.state = self.state._replace(unary=self.state.unary.copy(), shifts=shifts)
        return other

    def without(self, dead: Array) -> Self:
        """A copy in which the labels with these indices are forbidden."""
        other = self.copy()
        other.state.unary[dead] = math.inf
        return other

    def _sweep(self, ahead: int, rule: int) -> float:
        def visit(steps: list[Array]) -> float:
            # Each thread shares the costs, and has scratch space of its own.
            unary, (costs, at, counter, hull), flags, previous, rows = self.state
            shifts = Shifts(costs, at, counter.copy(), hull.copy())
            state = SweepState(unary, shifts, flags, previous, np.empty_like(rows))
            total = 0.0
            for step in steps if ahead == LATER else _backwards(steps):
                self._check()
                total += sweep(self.graph, self.seats, state, step, ahead, rule, self._damping)
                if total == math.inf:
                    break
            return total

        *slabs, seam = self._steps
        total = self.graph.constant + (visit(seam) if ahead == EARLIER else 0.0)
        if slabs and total < math.inf:
            total += sum(self._run.map(visit, slabs))
        return total + visit(seam) if ahead == LATER and total < math.inf else total

    def iterate(self) -> float:
        """One sweep each way, and the bound before rounding errors; inf if no labelling is allowed."""
        forward = self._sweep(LATER, self._rule)
        return forward if self.is_forest or forward == math.inf else self._sweep(EARLIER, self._rule)

    def labels(self) -> Array:
        """A labelling read from the last iteration."""
        self.n_roundings += 1
        labels = np.full(self.graph.n, -1, np.int32)
        for part in _backwards(self._forward) if self.is_forest else self._forward:
            self._check()
            choose(self.graph, self.seats, self.state, part, EARLIER if self.is_forest else LATER, labels)
        return labels

    def best(self) -> Array:
        self.iterate()
        return self.labels()

    def error(self) -> float:
        """How far rounding may have lifted a bound."""
        return _EPSILON * beliefs(self.graph, self.state, np.empty(len(self.graph.unary)))

    def balanced(self) -> tuple[Self, Slack]:
        """A copy that spreads the evidence against each label over its variable and all its factors."""
        other = self.copy()
        return other, other.balance()

    def balance(self) -> Slack:
        """`balanced`, in place."""
        graph = self.graph
        unary, floor = np.empty(len(graph.unary)), np.empty(graph.n_factors)
        if math.inf in (self._sweep(LATER, BALANCED), self._sweep(EARLIER, BALANCED)):
            return Slack(math.inf, unary, floor, 0.0)
        error = _EPSILON * beliefs(graph, self.state, unary)
        self._floors(np.arange(len(floor)), floor, np.empty(0))
        lowest = np.minimum.reduceat(unary, graph.offset[:-1])
        unary -= lowest.repeat(graph.counts())
        return Slack(graph.constant + math.fsum(lowest) + math.fsum(floor), unary, floor, error)

    def factor_costs(self, labels: Array) -> Array:
        """Each factor's cost with its seats' shifts."""
        graph, shifts = self.graph, self.state.shifts
        by_seat = shifts.costs[shifts.at[:-1] + labels[graph.variable]]
        return np.asarray(
            graph.factor_costs(labels) + np.bincount(graph.factor_of_seats(), by_seat, graph.n_factors)
        )

    def add_support(self, factors: Array, support: Array) -> None:
        self._floors(factors, np.empty(len(factors)), support)

    def _floors(self, factors: Array, out: Array, support: Array) -> None:
        work = (self.graph.entries()[factors] + 32) * np.diff(self.graph.first)[factors]
        for step in by_work(work, _STEP, self._check):
            floors(self.graph, self.state, factors[step], out[step], support)


def completed(graph: FactorGraph, labels: Array, run: Run) -> Array:
    """A labelling of the model, with the best labels for the graph's auxiliary variables."""
    labels = graph_labels(run.problem, labels)
    n = len(labels)
    if graph.n == n:
        return labels
    unary = graph.unary.copy()
    unary[: graph.offset[n]] = math.inf
    unary[graph.offset[:n] + labels] = 0.0
    part = restrict(graph, np.arange(graph.n_factors), np.arange(graph.n), unary, check=run.check)
    return part.lift(Messages(part.graph, run).best())


def _backwards(steps: list[Array]) -> Iterator[Array]:
    return (step[::-1].copy() for step in reversed(steps))


def _dissected(graph: FactorGraph, work: Array, threads: int) -> list[Array]:
    """Slabs of variables that share no factor, and last the seam between them. Slabs can run at once."""
    variables, count = np.arange(graph.n, dtype=np.int32), int(min(threads, work.sum() // _LEAST_WORK))
    if count > 1:
        slab = ((work.cumsum() - work) * (count / work.sum())).astype(np.int32)
        seated = slab[graph.variable]
        lowest = np.minimum.reduceat(seated, graph.first[:-1])[graph.factor_of_seats()]
        slab[graph.variable[seated > lowest]] = count
        if work[slab == count].sum() < work.sum() / 4:
            return np.split(
                variables[np.argsort(slab, kind="stable")],
                np.bincount(slab, minlength=count + 1).cumsum()[:-1],
            )
    return [variables]
