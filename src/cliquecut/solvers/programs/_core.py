"""Exact search on the part of a graph that message passing leaves undecided (as in CombiLP).

After message passing the energy is a bound plus non-negative reparametrised costs, the slacks. The least
total slack of any set of factors can be added to the bound. That set, the core, starts as the factors in
which the best labelling has slack. It grows until its own optimum leaves no slack outside it.
A narrow core is solved by elimination, and any other by HiGHS.

B. Savchynskyy, J. H. Kappes, P. Swoboda and C. Schnörr, "Global MAP-Optimality by Shrinking the Combinatorial
Search Area with Convex Relaxation", NIPS 2013.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._elimination import eliminate, elimination_order
from cliquecut.factors._graph import FactorGraph, starts
from cliquecut.factors._restrict import Restricted, components, labels_of, restrict
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._factor_messages import FactorMessages
from cliquecut.solvers.programs._highs import Effort, Outcome, solve_integer
from cliquecut.solvers.programs._program import build_program, program_size

# The relative margin by which a cutoff is widened, so that rounding keeps the labelling that set it.
_MARGIN = 1e-9
# HiGHS's solutions for a component are priced on the way only if it has more than this share of the
# variables, since that reads the whole graph. A round choice.
_PRICED_SHARE = 1 / 8


def solve_graph(
    graph: FactorGraph,
    run: Run,
    effort: Effort,
    start: Array | None = None,
    report: Callable[[Outcome], None] = lambda _: None,
) -> Outcome:
    """Solve a graph by elimination if it is narrow enough, or else by HiGHS if it is small enough.

    Args:
        start: (graph.n,) a labelling that HiGHS starts from, and whose energy rules out worse ones.
        report: gets each improvement that HiGHS finds on the way.
    """
    order = elimination_order(graph, effort.elimination, run.check)
    if order is not None:
        labels = eliminate(graph, order, run.check)
        return Outcome(labels, graph.energy(labels), True)
    if program_size(graph) > effort.program or run.elapsed() >= effort.until:
        return Outcome(None, -math.inf, False)
    cutoff = math.inf if start is None else graph.energy(start)
    margin = run.scale.tolerance(cutoff) + _MARGIN * abs(cutoff)
    program = build_program(graph, cutoff=cutoff + margin, check=run.check)
    if program is None:
        return Outcome(None, math.inf, True)
    return solve_integer(program, run, start if cutoff < math.inf else None, report, effort)


@dataclass
class Core:
    """The search on a growing core. Its labellings are those of the factor graph, (graph.n,).

    Attributes:
        offer: gets each better labelling.
        raise_bound: gets each lower bound.
        is_enough: ends the search early by returning True.
    """

    run: Run
    effort: Effort
    offer: Callable[[Array], None]
    raise_bound: Callable[[float], None]
    is_enough: Callable[[], bool]
    _solved: dict[bytes, Outcome] = field(default_factory=dict)  # by the list of a component's factors

    def search(self, messages: FactorMessages, labels: Array) -> tuple[Array, bool]:
        """Search from `labels`. Return the best labelling found, and True if it is optimal."""
        graph = messages.graph
        self._graph = graph
        self._factor_of_seats = graph.factor_of_seats()
        self._messages, self._slack = messages.balanced()
        self._best = labels.copy()
        self._energy = graph.energy(labels)
        self._solved.clear()
        self.raise_bound(self._slack.bound - self._slack.error)
        if self._slack.bound == math.inf:
            return self._best, True

        # A variable in no factor is never in the core, and simply takes its best label.
        labels = labels.copy()
        isolated = np.flatnonzero(np.bincount(graph.variable, minlength=graph.n) == 0)
        labels[isolated] = [self._slack.unary[labels_of(graph, i)].argmin() for i in isolated[:, None]]

        in_core = np.zeros(graph.n_factors, bool)
        while not self.is_enough():
            has_slack = self._variables_with_slack(labels, in_core)
            self._keep_if_better(labels)
            if not has_slack.any():
                return self._best, True
            old_size = np.count_nonzero(in_core)
            self._grow(in_core, has_slack)
            if np.count_nonzero(in_core) == old_size or not self._solve(np.flatnonzero(in_core), labels):
                break
            self.run.step()
        return self._best, False

    def _slacks(self, labels: Array) -> tuple[Array, Array]:
        """Return a labelling's slack in each variable, (n,), and in each factor, (n_factors,)."""
        unary = self._slack.unary[self._graph.offset[:-1] + labels]
        return unary, self._messages.factor_costs(labels) - self._slack.floor

    def _variables_of(self, factors: Array) -> Array:
        """List the variables, with repeats, of the factors in a mask, (n_factors,)."""
        return np.asarray(self._graph.variable[factors[self._factor_of_seats]])

    def _factors_of(self, variables: Array) -> Array:
        """List the factors, with repeats, of the variables in a mask, (n,)."""
        return np.asarray(self._factor_of_seats[variables[self._graph.variable]])

    def _variables_with_slack(self, labels: Array, in_core: Array) -> Array:
        """Return a mask of the variables that have slack outside the core, or in a factor outside it."""
        graph = self._graph
        # Slacks below this are rounding errors. All of them together stay well within the tolerance.
        total_noise = self._slack.error + 0.1 * self.run.scale.tolerance(self._slack.bound)
        noise = total_noise / (graph.n + graph.n_factors)
        unary_slack, factor_slack = self._slacks(labels)
        has_slack: Array = unary_slack > noise
        has_slack[self._variables_of(in_core)] = False
        has_slack[self._variables_of((factor_slack > noise) & ~in_core)] = True
        return has_slack

    def _grow(self, in_core: Array, has_slack: Array) -> None:
        """Add the factors of the variables `has_slack`, (n,), to `in_core`, (n_factors,), in place."""
        added = np.zeros_like(in_core)
        added[self._factors_of(has_slack)] = True
        in_core |= added
        if self._solved:  # the slack keeps spreading, so take in the next ring of factors too
            is_near = np.zeros_like(has_slack)
            is_near[self._variables_of(added)] = True
            in_core[self._factors_of(is_near)] = True
        if np.count_nonzero(in_core) > len(in_core) / 2:
            in_core[:] = True

    def _keep_if_better(self, labels: Array) -> None:
        energy = self._graph.energy(labels)
        if energy < self._energy:
            self._best = labels.copy()
            self._energy = energy
            self.offer(self._best)

    def _solve(self, core: Array, labels: Array) -> bool:
        """Set `labels` to the optimum of each connected component of the factors `core`.

        Returns:
            False if some component could not be solved, or has no allowed labelling.
        """
        slack = self._slack
        # For each label, a lower bound on the slack in the core of any labelling that uses it.
        least_slack = slack.unary.copy()
        self._messages.add_support(core, least_slack)
        known = [self._best.copy(), labels.copy()]
        known_slacks = [self._slacks(start) for start in known]
        largest_size = max(self.effort.program, self.effort.elimination / 4)
        bound = slack.bound - slack.error
        is_complete = True
        for factors, variables in components(self._graph, core):
            key = factors.tobytes()
            if key not in self._solved:
                # Rule out the labels that have more slack by themselves than a known labelling has in all.
                totals = [
                    unary_slack[variables].sum() + factor_slack[factors].sum()
                    for unary_slack, factor_slack in known_slacks
                ]
                cutoff = min(totals) * (1 + _MARGIN) + slack.error + _MARGIN * self.run.scale.typical
                indices = labels_of(self._graph, variables)
                unary = np.where(least_slack[indices] <= cutoff, slack.unary[indices], math.inf)
                if self._table_entries(factors, variables, unary) > largest_size:
                    is_complete = False
                    continue
                part = self._slack_graph(factors, variables, unary)
                self._solved[key] = self._solve_component(part, known[int(np.argmin(totals))], labels, bound)
            outcome = self._solved[key]
            if outcome.labels is not None:
                labels[variables] = outcome.labels
            bound += max(0.0, outcome.bound)
            is_complete = is_complete and outcome.is_optimal
            if bound == math.inf:
                break
        self.raise_bound(bound)
        self._keep_if_better(labels)
        return is_complete and bound < math.inf

    def _table_entries(self, factors: Array, variables: Array, unary: Array) -> float:
        """Return the size of some factors' tables over the labels of `variables` where `unary` is finite."""
        graph = self._graph.with_factors(factors)
        first_labels = starts(graph.counts()[variables])[:-1]
        counts = np.zeros(graph.n)
        counts[variables] = np.add.reduceat(unary < math.inf, first_labels, dtype=int)
        return float(np.multiply.reduceat(counts[graph.variable], graph.first[:-1]).sum())

    def _slack_graph(self, factors: Array, variables: Array, unary: Array) -> Restricted:
        """Return a component as a graph of its own, whose energy is the component's total slack."""
        shifts = self._messages.state.shifts
        part = restrict(self._graph, factors, variables, unary, (shifts.costs, shifts.at), self.run.check)
        floor = math.fsum(self._slack.floor[factors])
        return part._replace(graph=part.graph._replace(constant=part.graph.constant - floor))

    def _solve_component(self, part: Restricted, start: Array, labels: Array, bound: float) -> Outcome:
        """Return a component's optimum, in the whole graph's labels, and write progress into `labels`.

        Args:
            start: (graph.n,) the labelling to start from.
            bound: the lower bound without this component's slack.
        """

        def report(outcome: Outcome) -> None:
            self.raise_bound(bound + max(0.0, outcome.bound))
            if outcome.labels is not None:
                labels[part.variables] = part.lift(outcome.labels)
                if len(part.variables) > _PRICED_SHARE * self._graph.n:
                    self._keep_if_better(labels)

        outcome = solve_graph(part.graph, self.run, self.effort, part.project(start), report)
        if outcome.labels is None:
            return outcome
        return outcome._replace(labels=part.lift(outcome.labels))
