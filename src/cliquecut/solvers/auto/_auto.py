"""Choosing methods by a model's structure."""

import contextlib
import math
from dataclasses import dataclass

import numpy as np

from cliquecut._limits import TooLarge
from cliquecut.factors._build import clique_factors, relaxed_factors
from cliquecut.model.potentials._smoothness import Potts
from cliquecut.moves._engine import Engine, Writing
from cliquecut.moves._proposals import fuse_random_proposals
from cliquecut.problem._problem import Problem
from cliquecut.solvers._annealing import anneal
from cliquecut.solvers._factor_graphs import fit_for_bounds
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._neighbourhoods import Neighbourhoods
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.messages._solvers import raise_by_messages
from cliquecut.solvers.programs._highs import Effort
from cliquecut.solvers.programs._search import ExactSearch, search_label_sets
from cliquecut.solvers.sospd._sospd import SoSPD

# Up to this many variables, or this many labellings, the optimum is proved even without a time limit.
_FEW_VARIABLES, _FEW_LABELLINGS = 12, 2**32
_MEDIUM = 2**21  # work of one sweep up to which a bound is sought without a time limit
_WORK_PER_SECOND = 2**26  # a tenth, roughly, of what message passing gets through
_PROGRAM_PER_SECOND = 2**17  # entries


@dataclass(frozen=True, kw_only=True)
class Auto(Solver):
    """Use what fits the model: elimination, one cut, moves, message passing, then exact search.

    Without a `time_limit` it takes about as long as moves do on large models, and proves small ones
    optimal. With one, it goes on improving the energy and the bound.
    """

    _name = "auto"

    def _minimize(self, run: Run) -> None:
        _Plan(run).follow()


def _sweep_work(problem: Problem) -> float:
    """About how many table entries one sweep of messages reads."""
    work = sum(2.0 * len(groups.members) * problem.n_labels**2 for groups in problem.groups())
    for term in problem.terms:
        lookup = term.lookup
        for part in term.parts if term.groups is None else []:
            entries = (
                float(problem.n_labels) ** part.size if lookup is None else lookup[2].prod(axis=1).mean()
            )
            if term.distance is not None and part.weights.min() >= 0:
                entries = min(entries, 8 * problem.n_labels if part.size == 2 else problem.n_labels**2)
            work += int(np.count_nonzero(part.present)) * part.size * (entries + 32)
    return work


def _could_be_forest(problem: Problem) -> bool:
    ties = sum(int(np.count_nonzero(part.present)) * (part.size - 1) for part in problem.parts())
    return (
        ties + sum(len(groups.members) - len(groups.weights) for groups in problem.groups())
        < problem.n_variables
    )


def _has_many_ordered_labels(problem: Problem) -> bool:
    """Grey levels under a higher-order prior: expansions are many, and each is of little use."""
    smooth = (term for term in problem.terms if term.lookup is None and not isinstance(term.potential, Potts))
    return problem.unary.width > 100 and any(part.size > 2 for term in smooth for part in term.parts)


class _Plan:
    def __init__(self, run: Run) -> None:
        self._run, self._problem = run, run.problem
        self._work = _sweep_work(run.problem)
        self._ran: list[str] = []
        self._timed, n = math.isfinite(run.time_limit), run.problem.n_variables
        self._small = n <= _FEW_VARIABLES or n * math.log2(run.problem.n_labels) <= math.log2(_FEW_LABELLINGS)
        self._search: ExactSearch | None = None

    def _note(self, name: str) -> bool:
        """Record that a step runs, unless the run is solved."""
        if not self._run.is_solved and name not in self._ran:
            self._ran.append(name)
            self._run.method = "+".join(self._ran)
        return not self._run.is_solved

    def _after(self, share: float) -> float:
        """The time when a share of what is left has gone."""
        return self._run.elapsed() + share * (self._run.time_limit - self._run.elapsed())

    @property
    def search(self) -> ExactSearch:
        self._search = self._search or ExactSearch(
            self._run, clique_factors(self._problem, self._run.check).build()
        )
        return self._search

    def _is_affordable(self) -> bool:
        if self._timed:
            return self._work <= _WORK_PER_SECOND * (self._run.time_limit - self._run.elapsed())
        return self._small or self._work <= _MEDIUM or self._run.energy == math.inf

    def follow(self) -> None:
        plain = self._problem.label_set_cost is None
        with contextlib.suppress(TooLarge):
            if plain:
                self._directly()
        resumes = self._run.lasting is not None and self._run.lasting.engine is not None
        self._moves()
        if resumes and self._run.energy < math.inf and not self._small:  # an edit's answer must come soon
            return
        with contextlib.suppress(TooLarge):
            if not self._run.is_solved and self._is_affordable():
                (self._close_gap if plain else self._close_gap_of_label_sets)()
        if self._timed and self._note("fusion"):
            fuse_random_proposals(Engine(self._run, Writing(roof=True)), self._after(1))
        if self._run.lasting is not None:  # the next edit goes on from where the moves end
            self._moves()

    def _directly(self) -> None:
        """Narrow models need no search."""
        if self._small and self._work <= _MEDIUM and self.search.eliminate(2**22):
            self._ran, self._run.method = [], "elimination"
        elif (
            _could_be_forest(self._problem)
            and self._work <= 2**30
            and (not self._timed or self._is_affordable())
        ):
            forest = self.search.messages.is_forest
            if forest and self._note("dynamic programming"):
                self.search.pass_messages(1, 0.0)

    def _moves(self) -> None:
        problem = self._problem
        solver: Solver = Expansion()
        name = "expansion"
        if any(part.size > 2 for part in problem.parts()) and problem.label_set_cost is None:
            solver = SoSPD(proposals="gradient" if _has_many_ordered_labels(problem) else "expansion")
            name = "sospd"
        if self._note("cut" if problem.n_labels == 2 else name):
            self._run.delegate(solver)

    def _effort(self, share: float) -> Effort:
        if self._timed:
            left = self._run.time_limit - self._run.elapsed()
            return Effort(self._after(share), min(2**26, 2**24 * left), _PROGRAM_PER_SECOND * left)
        if self._small:
            return Effort()
        if self._run.energy == math.inf:
            return Effort(first_solution=True)
        return Effort(elimination=2**23, program=2**13, nodes=20)

    def _is_frustrated(self) -> bool:
        """The gap is that of many typical costs, and of a fair share of one for each variable."""
        gap = (self._run.energy - self._run.bound) / self._run.scale.typical
        return max(20, self._problem.n_variables / 10) < gap < math.inf

    def _close_gap(self) -> None:
        run, search = self._run, self.search
        if self._note("trws"):
            search.pass_messages(2000 if self._timed else 100, 0.05, self._after(0.93))
        if not run.is_solved and search.eliminate(self._effort(1).elimination):
            self._ran.append("elimination")
            run.method = "+".join(self._ran)
        if not self._timed:
            if self._note("exact"):
                search.close(self._effort(1))
            return
        neighbourhoods = Neighbourhoods(run, search.graph)
        if self._is_frustrated() and self._note("annealing"):
            anneal(run, search.graph, search.completed(run.labels), self._after(0.3))
        for stall, share, patience in ((0.002, 0.15, 2), (0.0, 1.0, math.inf)):
            if run.energy < math.inf and self._note("neighbourhoods"):
                neighbourhoods.search(search.completed(run.labels), self._after(share), patience)
            search.pass_messages(2000, stall, self._after(0.3))
            if self._note("exact"):
                search.close(self._effort(0.8 if run.energy < math.inf else 1))

    def _close_gap_of_label_sets(self) -> None:
        run = self._run
        if self._timed or self._small or run.energy == math.inf:
            with contextlib.suppress(TooLarge):
                if self._note("exact"):
                    search_label_sets(run, self._effort(0.9))
        if self._timed and run.bound == -math.inf and self._note("trws"):
            graph = fit_for_bounds(relaxed_factors(self._problem, run.check).build(), run)
            raise_by_messages(run, Messages(graph, run), 1000, 0.01, run.offer)
