"""The linear relaxation, and the exact method."""

import math
from dataclasses import dataclass

from cliquecut._checks import choice
from cliquecut.factors._build import clique_factors, without_auxiliaries
from cliquecut.factors._capping import with_margin
from cliquecut.problem._structure import Structure
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver, at_every_scale
from cliquecut.solvers.programs._highs import Effort, Outcome, solve_relaxation
from cliquecut.solvers.programs._program import build_program, check_program_size, tied_factors
from cliquecut.solvers.programs._search import ExactSearch, search_label_sets, solve_whole
from cliquecut.solvers.starts._one_label import ONE_LABEL
from cliquecut.solvers.structured._ordered import solve_ordered

_FORMULATIONS = ("compact", "full")
_QUICK_ELIMINATION = 2**21


@dataclass(frozen=True, kw_only=True)
class _Programmed(Solver):
    formulation: str = "compact"

    def __post_init__(self) -> None:
        object.__setattr__(self, "formulation", choice("formulation", self.formulation, _FORMULATIONS))


@dataclass(frozen=True, kw_only=True)
class LP(_Programmed):
    """The linear relaxation, on HiGHS: a lower bound, and its solution rounded and polished by expansions.

    Attributes:
        formulation: of label-set costs. `"compact"` has a table for each summand, over the labels that
            it depends on. `"full"` has a variable for each label set; it is tighter, for few labels.
    """

    _name = "lp"

    def _minimize(self, run: Run) -> None:
        builder, ties = tied_factors(run.problem, run.check, full=self.formulation == "full")
        check_program_size(builder.outline())
        run.delegate(Expansion())
        program = build_program(with_margin(builder.build()), ties, check=run.check)
        outcome = Outcome(None, math.inf, True) if program is None else solve_relaxation(program, run)
        run.raise_bound(outcome.bound)
        if outcome.labels is not None:
            rounded = without_auxiliaries(run.problem, outcome.labels)
            run.offer(rounded)
            run.step()
            run.delegate(Expansion(), init=rounded)


@dataclass(frozen=True, kw_only=True)
class Exact(_Programmed):
    """Prove the optimum: by cuts if the labels are ordered, or else by moves and message passing first,
    then exact search on what they leave undecided.

    The problem is NP-hard, so give it a `time_limit`.

    Attributes:
        formulation: as for `LP`. `"full"` always hands HiGHS the supplement's whole program, (4) to (11).
    """

    _name = "exact"

    @at_every_scale
    def _minimize(self, run: Run) -> None:
        effort = Effort()
        run.note_step(self._name)
        if self.formulation == "full":
            solve_whole(run, effort, full=True)
        elif run.problem.label_set_cost is not None:
            search_label_sets(run, effort)
        elif not _solve_by_order(run):
            search = ExactSearch(run, clique_factors(run.problem, run.check).build())
            if not search.eliminate(_QUICK_ELIMINATION):
                run.delegate(Expansion())
                for stall in (0.05, 0.001):
                    search.pass_messages(2000, stall)
                    search.close(effort)


def _solve_by_order(run: Run) -> bool:
    """Return True if a method for ordered labels has reached the optimum."""
    structure = Structure(run.problem, run.check)
    if run.energy == math.inf and ONE_LABEL.applies(run.problem, structure):
        run.offer(ONE_LABEL.labels(run.problem, run.check))
    return solve_ordered(run, structure, lambda _: not run.is_solved, must_prove=True)
