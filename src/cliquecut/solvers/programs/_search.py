"""The steps of an exact search on a whole model."""

import math
from functools import partial

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._build import clique_factors
from cliquecut.factors._capping import has_huge_costs, with_margin
from cliquecut.factors._graph import FactorGraph
from cliquecut.solvers._factor_graphs import fit_for_bounds, offer_graph_labels
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._messages import Messages, completed
from cliquecut.solvers.messages._solvers import raise_by_messages
from cliquecut.solvers.programs._core import Core, solve_graph
from cliquecut.solvers.programs._highs import Effort, Outcome, solve_integer
from cliquecut.solvers.programs._presence import PresenceSearch
from cliquecut.solvers.programs._program import build_program, check_program_size, tied_factors

_MOST_BRANCHED_LABELS = 64


class ExactSearch:
    """The steps of an exact search on a model's factor graph. Each does nothing once the run is solved."""

    def __init__(self, run: Run, graph: FactorGraph) -> None:
        self._run, self.graph = run, fit_for_bounds(graph, run)
        self._messages: Messages | None = None

    @property
    def messages(self) -> Messages:
        self._messages = self._messages or Messages(self.graph, self._run)
        return self._messages

    def eliminate(self, budget: float) -> bool:
        """Solve the whole graph by elimination if that is cheap enough; tell whether the run is solved."""
        if not self._run.is_solved:
            outcome = solve_graph(self.graph, self._run, Effort(elimination=budget, program=0))
            if outcome.labels is not None:
                offer_graph_labels(self._run, outcome.labels)
                self._run.exhaust(outcome.bound - self._run.scale.rounding(outcome.bound))
                self._run.step()
        return self._run.is_solved

    def pass_messages(self, iterations: float, stall: float, until: float = math.inf) -> None:
        if not self._run.is_solved:
            raise_by_messages(self._run, self.messages, iterations, stall, until)

    def completed(self, labels: Array) -> Array:
        return completed(self.graph, labels, self._run)

    def close(self, effort: Effort) -> None:
        run = self._run
        if not run.is_solved:
            core = Core(run, effort, partial(offer_graph_labels, run), run.raise_bound, lambda: run.is_solved)
            if core.search(self.messages, self.completed(run.labels))[1]:
                run.exhaust(run.bound)


def search_label_sets(run: Run, effort: Effort) -> None:
    problem, cost = run.problem, run.problem.label_set_cost
    assert cost is not None
    builder, _ = tied_factors(problem, run.check, full=False)  # refuses a cost that cannot be enumerated
    monotone = problem.n_labels <= _MOST_BRANCHED_LABELS and cost.is_monotone(run.check)
    if not monotone or not problem.has_cliques:
        check_program_size(builder.outline(), effort.program)
    run.delegate(Expansion())
    if run.is_solved:
        return
    if monotone and problem.has_cliques:
        least_cost = cost.value(np.zeros(problem.n_labels, bool))
        graph = fit_for_bounds(clique_factors(problem, run.check).build(), run, least_cost)
        PresenceSearch(graph, cost, run, effort).search()
    else:
        solve_whole(run, effort, full=False)


def solve_whole(run: Run, effort: Effort, *, full: bool) -> None:
    builder, ties = tied_factors(run.problem, run.check, full=full)
    check_program_size(builder.outline(), effort.program)
    graph = with_margin(builder.build())

    def report(outcome: Outcome) -> None:
        if outcome.labels is not None:
            offer_graph_labels(run, outcome.labels)
        run.raise_bound(outcome.bound)
        run.step()

    before = None
    while not run.is_solved and run.energy != before:  # a better labelling may rule out huge costs
        before = run.energy
        program = build_program(graph, ties, before + run.tolerance() + 1e-9 * abs(before), check=run.check)
        outcome = Outcome(None, math.inf, True)
        if program is not None:
            outcome = solve_integer(program, run, None, report, effort)
        report(outcome)
        # Beside huge costs the bound is loose, so it waits for a program that has ruled them out.
        if outcome.is_optimal and (run.energy == before or not has_huge_costs(graph, run.scale.typical)):
            run.exhaust(run.bound)
