"""The steps of an exact search on a whole model."""

import math
from functools import cached_property, partial

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._build import clique_factors
from cliquecut.factors._capping import has_huge_costs, with_margin
from cliquecut.factors._graph import FactorGraph
from cliquecut.solvers._factor_graphs import fit_for_bounds, offer_graph_labels
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._factor_messages import FactorMessages, completed
from cliquecut.solvers.messages._solvers import raise_by_messages
from cliquecut.solvers.programs._core import Core, solve_graph
from cliquecut.solvers.programs._highs import Effort, Outcome, solve_integer
from cliquecut.solvers.programs._presence import PresenceSearch
from cliquecut.solvers.programs._program import build_program, check_program_size, program_size, tied_factors

# With more labels, a label-set cost goes to HiGHS if its program is small enough. A round choice.
_MOST_BRANCHED_LABELS = 64


class ExactSearch:
    """The steps of an exact search on a model's factor graph. Each does nothing once the run is solved."""

    def __init__(self, run: Run, graph: FactorGraph) -> None:
        self._run = run
        self.graph = fit_for_bounds(graph, run)

    @cached_property
    def messages(self) -> FactorMessages:
        """The state of message passing, which later steps go on from."""
        return FactorMessages(self.graph, self._run)

    def eliminate(self, budget: float) -> bool:
        """Solve by elimination if that takes at most `budget` table entries. Return True if solved."""
        if not self._run.is_solved:
            outcome = solve_graph(self.graph, self._run, Effort(elimination=budget, program=0))
            if outcome.labels is not None:
                offer_graph_labels(self._run, outcome.labels)
                self._run.exhaust(outcome.bound - self._run.scale.rounding(outcome.bound))
                self._run.step()
        return self._run.is_solved

    def pass_messages(self, iterations: float, stall: float, until: float = math.inf) -> None:
        """Raise the bound and improve the labelling by TRW-S. The arguments are `raise_by_messages`'s."""
        if not self._run.is_solved:
            raise_by_messages(self._run, self.messages, iterations, stall, until)

    def completed(self, labels: Array) -> Array:
        """Extend a labelling of the problem to one of the graph, with the best auxiliary labels."""
        return completed(self.graph, labels, self._run)

    def close(self, effort: Effort) -> None:
        """Try to close the gap, by exact search on what message passing has left undecided."""
        run = self._run
        if run.is_solved:
            return
        core = Core(run, effort, partial(offer_graph_labels, run), run.raise_bound, lambda: run.is_solved)
        _, is_optimal = core.search(self.messages, self.completed(run.labels))
        if is_optimal:
            run.exhaust(run.bound)


def search_label_sets(run: Run, effort: Effort) -> None:
    """Search exactly under a label-set cost: by branching on labels if it is monotone, else by HiGHS."""
    problem = run.problem
    cost = problem.label_set_cost
    assert cost is not None
    builder, _ = tied_factors(problem, run.check, full=False)  # refuses a cost that cannot be enumerated
    suits_highs = (
        problem.n_labels > _MOST_BRANCHED_LABELS and program_size(builder.outline()) <= effort.program
    )
    can_branch = not suits_highs and cost.is_monotone(run.check) and problem.has_cliques
    if not can_branch:
        check_program_size(builder.outline(), effort.program)
    run.delegate(Expansion())
    if run.is_solved:
        return
    if can_branch:
        least_cost = cost.value(np.zeros(problem.n_labels, bool))
        graph = fit_for_bounds(clique_factors(problem, run.check).build(), run, least_cost)
        PresenceSearch(graph, cost, run, effort).search()
    else:
        solve_whole(run, effort, full=False)


def solve_whole(run: Run, effort: Effort, *, full: bool) -> None:
    """Hand HiGHS the integer program of the whole problem, in the full or the compact formulation."""
    builder, ties = tied_factors(run.problem, run.check, full=full)
    check_program_size(builder.outline(), effort.program)
    graph = with_margin(builder.build())

    def report(outcome: Outcome) -> None:
        if outcome.labels is not None:
            offer_graph_labels(run, outcome.labels)
        run.raise_bound(outcome.bound)
        run.step()

    # A better labelling may rule out huge costs, so the program is built again until there is none.
    before = None
    while not run.is_solved and run.energy != before:
        before = run.energy
        cutoff = before + run.tolerance() + 1e-9 * abs(before)
        program = build_program(graph, ties, cutoff, check=run.check)
        outcome = Outcome(None, math.inf, True)
        if program is not None:
            outcome = solve_integer(program, run, None, report, effort)
        report(outcome)
        # Beside huge costs the bound is loose, so it waits for a program that has ruled them out.
        if outcome.is_optimal and (run.energy == before or not has_huge_costs(graph, run.scale.typical)):
            run.exhaust(run.bound)
