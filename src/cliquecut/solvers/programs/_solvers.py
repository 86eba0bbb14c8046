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
# In table entries. Up to this, elimination is tried before any moves or messages. A round choice.
_QUICK_ELIMINATION = 2**21
# Message passing first ends early and then, if exact search finds too much undecided, goes on far longer.
# These are its two values of `stall`, and its most iterations each time. All are round choices.
_STALLS = (0.05, 0.001)
_MOST_ITERATIONS = 2000


@dataclass(frozen=True, kw_only=True)
class _ProgramSolver(Solver):
    """The option that `LP` and `Exact` share."""

    formulation: str = "compact"

    def __post_init__(self) -> None:
        object.__setattr__(self, "formulation", choice("formulation", self.formulation, _FORMULATIONS))


@dataclass(frozen=True, kw_only=True)
class LP(_ProgramSolver):
    """The linear relaxation over the local polytope, solved by HiGHS.

    It gives a lower bound. For the labelling, its solution is rounded and then improved by expansions.

    Attributes:
        formulation: how a label-set cost is written. `"compact"` has a table for each summand, over the
            labels that it depends on. `"full"` has a variable for each label set; it is tighter, but only
            for few labels.

    Examples:
        The relaxation has no gap on a chain.

        >>> model = cc.Model([[0, 3], [1, 0], [0, 3]]).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> result = cc.solve(model, cc.LP())
        >>> result.energy, result.lower_bound
        (1.0, 1.0)

    References:
        T. Werner, "A Linear Programming Approach to Max-Sum Problem: A Review", IEEE TPAMI, 2007.

        L. Ladický, C. Russell, P. Kohli and P. H. S. Torr, "Graph Cut Based Inference with Co-occurrence
        Statistics", ECCV 2010. Its supplement has the programs for label-set costs.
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
class Exact(_ProgramSolver):
    """Find the optimum, and prove it.

    Ordered labels are solved by cuts. Other models get moves and message passing first, and then exact search
    on what those leave undecided. The problem is NP-hard, so give `solve` a `time_limit`.

    Attributes:
        formulation: as for `LP`. `"full"` always hands HiGHS the whole program, (4) to (11) of the
            supplement that `LP` cites.

    Examples:
        Two labels cannot colour a triangle, so one of its three edges stays uncut.

        >>> model = cc.Model(np.zeros((3, 2))).add(cc.Potts(), [(0, 1), (1, 2), (0, 2)], -1.0)
        >>> result = cc.solve(model, cc.Exact(), time_limit=60)
        >>> result.energy, result.status
        (-2.0, 'optimal')

    References:
        B. Savchynskyy, J. H. Kappes, P. Swoboda and C. Schnörr, "Global MAP-Optimality by Shrinking the
        Combinatorial Search Area with Convex Relaxation", NIPS 2013.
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
                for stall in _STALLS:
                    search.pass_messages(_MOST_ITERATIONS, stall)
                    search.close(effort)


def _solve_by_order(run: Run) -> bool:
    """Return True if a method for ordered labels has reached the optimum."""
    structure = Structure(run.problem, run.check)
    if run.energy == math.inf and ONE_LABEL.applies(run.problem, structure):
        run.offer(ONE_LABEL.labels(run.problem, run.check))
    return solve_ordered(run, structure, lambda _: not run.is_solved, must_prove=True)
