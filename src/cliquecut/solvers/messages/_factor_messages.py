"""Messages for an exact search: on a factor graph, in float64, and with every seat's shift kept."""

import copy
import math
from typing import NamedTuple, Self

import numpy as np

from cliquecut._jit import Array, kernel, least, smaller
from cliquecut._jit.vectors import lanes_of, numbers_of
from cliquecut._pace import by_work
from cliquecut.factors._build import graph_labels
from cliquecut.factors._graph import FactorGraph, count_of
from cliquecut.factors._restrict import restrict
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._layouts import STEP
from cliquecut.solvers.messages._lists import ListLayout
from cliquecut.solvers.messages._messages import ROUNDING, Messages
from cliquecut.solvers.messages._pairs import Scratch, new_scratch, pair_message
from cliquecut.solvers.messages._rows import FLOAT64
from cliquecut.solvers.messages._seats import BACKWARD, FORWARD, OWN_TABLE, Lists
from cliquecut.solvers.messages._sweeps import BALANCED, State
from cliquecut.solvers.messages._tables import Shifts, enumerate_message


class Slack(NamedTuple):
    """The energy as `bound` plus non-negative costs: `unary`, and each factor's cost above its `floor`."""

    bound: float
    unary: Array  # as the graph's
    floor: Array  # (factors,)
    error: float  # how far rounding may have lifted the bound


class FactorMessages(Messages):
    """TRW-S whose reparametrisation can be read, copied and restricted."""

    layout: ListLayout

    def __init__(self, graph: FactorGraph, run: Run) -> None:
        self.graph = graph
        self._unary = graph.unary  # with inf for the labels that `without` has ruled out
        super().__init__(ListLayout(graph, run.threads, run.check, own_rows=True), run, [FLOAT64])

    def copy(self) -> Self:
        other = copy.copy(self)
        rows = FLOAT64.zeros(len(self.state.rows))
        numbers_of(rows)[:] = self.state.shifts.costs
        other.state = self.state._replace(
            rows=rows, shifts=self.state.shifts._replace(costs=numbers_of(rows))
        )
        return other

    def without(self, dead: Array) -> Self:
        """Return a copy in which the labels with these indices are forbidden."""
        other = self.copy()
        other.forbid(dead)
        return other

    def forbid(self, dead: Array) -> None:
        """Forbid the labels with these indices."""
        self._unary = self._unary.copy()
        self._unary[dead] = math.inf
        lists = self._seated.seating
        assert isinstance(lists, Lists)
        self._seated = self._seated._replace(
            seating=lists._replace(graph=self.graph._replace(unary=self._unary))
        )
        self.state = self.state._replace(unary=FLOAT64.zeros(len(self.state.unary)))
        if self._constant < math.inf:
            self._load_unaries()

    def balanced(self) -> tuple[Self, Slack]:
        """Return a copy that was balanced, and its slack."""
        other = self.copy()
        return other, other.balance()

    def balance(self) -> Slack:
        """Spread the evidence against each label over its variable and all its factors."""
        graph = self.graph
        unary = self._unary.copy()
        floor = np.empty(graph.n_factors)
        if math.inf in (self._sweep(FORWARD, BALANCED), self._sweep(BACKWARD, BALANCED)):
            return Slack(math.inf, unary, floor, 0.0)
        error = ROUNDING * _subtract_shifts(graph, self.state.shifts, unary)
        self._floors(np.arange(len(floor)), floor, np.empty(0))
        lowest = np.minimum.reduceat(unary, graph.offset[:-1])
        if math.inf in (lowest.max(), floor.max(initial=0)):
            return Slack(math.inf, unary, floor, 0.0)
        unary -= lowest.repeat(graph.counts())
        return Slack(graph.constant + math.fsum(lowest) + math.fsum(floor), unary, floor, error)

    def factor_costs(self, labels: Array) -> Array:
        """Return each factor's cost with its seats' shifts."""
        graph = self.graph
        shifts = self.state.shifts
        by_seat = shifts.costs[shifts.at + labels[graph.variable]]
        by_factor = np.bincount(graph.factor_of_seats(), by_seat, graph.n_factors)
        return np.asarray(graph.factor_costs(labels) + by_factor)

    def add_support(self, factors: Array, support: Array) -> None:
        """Add to `support`, for each label, how much more than their least these factors must then cost."""
        self._floors(factors, np.empty(len(factors)), support)

    def _floors(self, factors: Array, out: Array, support: Array) -> None:
        layout = self.layout
        scratch = new_scratch(FLOAT64, layout.n_labels, layout.widest_factor)
        work = (self.graph.entries()[factors] + 32) * np.diff(self.graph.first)[factors]
        for step in by_work(work, STEP, self._run.check):
            _floors(
                self.graph, self.state, layout.function_of_factor, factors[step], scratch, out[step], support
            )


def completed(graph: FactorGraph, labels: Array, run: Run) -> Array:
    """Return a labelling of the model, with the best labels for the graph's auxiliary variables."""
    labels = graph_labels(run.problem, labels)
    n = len(labels)
    if graph.n == n:
        return labels
    unary = graph.unary.copy()
    unary[: graph.offset[n]] = math.inf
    unary[graph.offset[:n] + labels] = 0.0
    part = restrict(graph, np.arange(graph.n_factors), np.arange(graph.n), unary, check=run.check)
    messages = FactorMessages(part.graph, run)
    messages.iterate()
    return part.lift(messages.labels())


@kernel
def _subtract_shifts(graph: FactorGraph, shifts: Shifts, unary: Array) -> float:
    """Take every seat's shift from `unary`, and forbid dead labels. Return the size of the shifts."""
    size = 0.0
    for seat in range(len(graph.variable)):
        i = graph.variable[seat]
        shift = shifts.costs[shifts.at[seat] :]
        belief = unary[graph.offset[i] :]
        minus_largest = 0.0  # negated, since `smaller` vectorises and `max` does not
        for a in range(count_of(graph, i)):
            is_alive = shift[a] < math.inf
            belief[a] = belief[a] - shift[a] if is_alive else math.inf
            minus_largest = smaller(minus_largest, -abs(shift[a]) if is_alive else 0.0)
        size -= minus_largest
    return size


@kernel
def _floors(
    graph: FactorGraph,
    state: State,
    function: Array,
    factors: Array,
    scratch: Scratch,
    out: Array,
    support: Array,
) -> None:
    """Set `out` to the least cost of each of `factors`, and add their min-marginals above it to `support`.

    Args:
        function: (all factors,) each one's shared pair function, or OWN_TABLE.
        support: as the graph's unaries, or empty.
    """
    shifts = state.shifts
    for position, f in enumerate(factors):
        first = graph.first[f]
        for seat in range(first, graph.first[f + 1] if len(support) else first + 1):
            i = graph.variable[seat]
            marginal = scratch.numbers[: count_of(graph, i)]
            constant = 0.0
            if function[f] == OWN_TABLE:
                enumerate_message(graph, shifts, f, seat, scratch.counter[:0], scratch.counter, marginal)
            else:
                source = shifts.at[2 * first + 1 - seat] // lanes_of(state.rows)
                which = 2 * function[f] + (seat == first)
                constant = pair_message(
                    state.functions, which, graph.weight[f], state.rows, source, len(scratch.belief), scratch
                )
            for a in range(len(marginal)):
                marginal[a] += constant + shifts.costs[shifts.at[seat] + a]
            out[position] = lowest = least(marginal)
            if len(support) and lowest < math.inf:
                for a in range(len(marginal)):
                    support[graph.offset[i] + a] += marginal[a] - lowest
