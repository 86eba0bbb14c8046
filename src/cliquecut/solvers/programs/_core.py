"""Exact search on the part of a graph that message passing leaves undecided (as in CombiLP).

After message passing the energy is a bound plus non-negative slacks. The least total slack of any set of
factors can be added to the bound. The set starts as the factors in which the best labelling has slack,
and grows until its own optimum leaves no slack outside it.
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
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.programs._highs import Effort, Outcome, solve_integer
from cliquecut.solvers.programs._program import build_program, program_size


def solve_graph(
    graph: FactorGraph,
    run: Run,
    effort: Effort,
    start: Array | None = None,
    report: Callable[[Outcome], None] = lambda _: None,
) -> Outcome:
    """By elimination if the graph is narrow enough, else by HiGHS if it is small enough."""
    order = elimination_order(graph, effort.elimination, run.check)
    if order is not None:
        labels = eliminate(graph, order, run.check)
        return Outcome(labels, graph.energy(labels), True)
    if program_size(graph) > effort.program or run.elapsed() >= effort.until:
        return Outcome(None, -math.inf, False)
    cutoff = math.inf if start is None else graph.energy(start)
    margin = run.scale.tolerance(cutoff) + 1e-9 * abs(cutoff)
    program = build_program(graph, cutoff=cutoff + margin, check=run.check)
    if program is None:
        return Outcome(None, math.inf, True)
    return solve_integer(program, run, start if cutoff < math.inf else None, report, effort)


@dataclass
class Core:
    """`offer` and `raise_bound` hear of progress. `is_enough` may end the search early."""

    run: Run
    effort: Effort
    offer: Callable[[Array], None]
    raise_bound: Callable[[float], None]
    is_enough: Callable[[], bool]
    _solved: dict[bytes, Outcome] = field(default_factory=dict)

    def search(self, messages: Messages, labels: Array) -> tuple[Array, bool]:
        """The best labelling of the graph that was found, and whether it is optimal."""
        graph = self._graph = messages.graph
        self._messages, self._slack = messages.balanced()
        self._best, self._energy = labels.copy(), graph.energy(labels)
        self._solved.clear()
        self.raise_bound(self._slack.bound - self._slack.error)
        if self._slack.bound == math.inf:
            return self._best, True
        owner, chosen = graph.factor_of_seats(), np.zeros(graph.n_factors, bool)
        labels, alone = labels.copy(), np.bincount(graph.variable, minlength=graph.n) == 0
        labels[alone] = [
            self._slack.unary[labels_of(graph, i)].argmin() for i in np.flatnonzero(alone)[:, None]
        ]
        noise = (self._slack.error + 0.1 * self.run.scale.tolerance(self._slack.bound)) / (
            graph.n + graph.n_factors
        )
        while not self.is_enough():
            unary, factors = self._slacks(labels)
            inside = np.zeros(graph.n, bool)
            inside[graph.variable[chosen[owner]]] = True
            has_slack = (unary > noise) & ~inside
            has_slack[graph.variable[((factors > noise) & ~chosen)[owner]]] = True
            self._keep(labels)
            if not has_slack.any():
                return self._best, True
            before = np.count_nonzero(chosen)
            chosen[owner[has_slack[graph.variable]]] = True
            if self._solved:  # what keeps spreading gets a wider margin
                has_slack[
                    graph.variable[(chosen & (np.bincount(owner, has_slack[graph.variable]) > 0))[owner]]
                ] = True
                chosen[owner[has_slack[graph.variable]]] = True
            if np.count_nonzero(chosen) > graph.n_factors / 2:
                chosen[:] = True
            if np.count_nonzero(chosen) == before or not self._solve(np.flatnonzero(chosen), labels):
                break
            self.run.step()
        return self._best, False

    def _slacks(self, labels: Array) -> tuple[Array, Array]:
        unary = self._slack.unary[self._graph.offset[:-1] + labels]
        return unary, self._messages.factor_costs(labels) - self._slack.floor

    def _keep(self, labels: Array) -> None:
        energy = self._graph.energy(labels)
        if energy < self._energy:
            self._best, self._energy = labels.copy(), energy
            self.offer(self._best)

    def _entries(self, factors: Array, variables: Array, unary: Array) -> float:
        """The size of some factors' tables over the labels where `unary` is finite."""
        graph = self._graph.with_factors(factors)
        counts = np.zeros(graph.n)
        counts[variables] = np.add.reduceat(
            unary < math.inf, starts(graph.counts()[variables])[:-1], dtype=int
        )
        return float(np.multiply.reduceat(counts[graph.variable], graph.first[:-1]).sum())

    def _solve(self, chosen: Array, labels: Array) -> bool:
        """Set `labels` to the optimum of each connected part. False if one could not be solved."""
        graph, slack, shifts = self._graph, self._slack, self._messages.state.shifts
        support, known = slack.unary.copy(), (self._best.copy(), labels.copy())
        self._messages.add_support(chosen, support)
        slacks, bound, complete = [self._slacks(start) for start in known], slack.bound - slack.error, True
        for factors, variables in components(graph, chosen):
            key = factors.tobytes()
            if key not in self._solved:
                costs = [unary[variables].sum() + each[factors].sum() for unary, each in slacks]
                indices, floor = labels_of(graph, variables), math.fsum(slack.floor[factors])
                room = min(costs) * (1 + 1e-9) + slack.error + 1e-9 * self.run.scale.typical
                unary = np.where(support[indices] <= room, slack.unary[indices], math.inf)
                if self._entries(factors, variables, unary) > max(
                    self.effort.program, self.effort.elimination / 4
                ):
                    complete = False
                    continue
                part = restrict(
                    graph, factors, variables, unary, (shifts.costs, shifts.at), check=self.run.check
                )
                part = part._replace(graph=part.graph._replace(constant=part.graph.constant - floor))

                def report(outcome: Outcome, part: Restricted = part, bound: float = bound) -> None:
                    self.raise_bound(bound + max(0.0, outcome.bound))
                    if outcome.labels is not None:
                        labels[part.variables] = part.lift(outcome.labels)
                        if len(part.variables) > graph.n / 8:
                            self._keep(labels)

                start = part.project(known[int(np.argmin(costs))])
                outcome = solve_graph(part.graph, self.run, self.effort, start, report)
                self._solved[key] = (
                    outcome if outcome.labels is None else outcome._replace(labels=part.lift(outcome.labels))
                )
            outcome = self._solved[key]
            if outcome.labels is not None:
                labels[variables] = outcome.labels
            bound, complete = bound + max(0.0, outcome.bound), complete and outcome.is_optimal
            if bound == math.inf:
                break
        self.raise_bound(bound)
        self._keep(labels)
        return complete and bound < math.inf
