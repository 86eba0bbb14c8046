"""Choosing methods by a model's structure."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cliquecut.factors._build import clique_factors, relaxed_factors, without_auxiliaries
from cliquecut.factors._candidates import listed_entries, listed_rows
from cliquecut.moves._proposals import fuse_random_proposals
from cliquecut.moves.engine import Engine, NetworkOptions
from cliquecut.problem._problem import Problem
from cliquecut.solvers._factor_graphs import fit_for_bounds
from cliquecut.solvers._graph_cuts import Fusion
from cliquecut.solvers._neighbourhoods import Neighbourhoods
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.annealing import anneal, cool_once
from cliquecut.solvers.auto._remedies import Remedies
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.messages._solvers import raise_by_messages
from cliquecut.solvers.programs._highs import Effort
from cliquecut.solvers.programs._search import ExactSearch, search_label_sets
from cliquecut.solvers.structured._ordered import solve_ordered

# Up to this many variables, or this many labellings, exact search is quick enough to run without a limit.
_FEW_VARIABLES, _FEW_LABELLINGS = 12, 2**32
# Work is counted in table entries, of which message passing reads about 2**29 a second.
_MEDIUM = 2**21  # a sweep at which a search for a proof adds a fraction of a second
_LARGE = 2**29  # a sweep at which a second opinion by messages takes a minute
_WORK_PER_SECOND = 2**26  # with a time limit, messages are passed if that leaves time for some four rounds
_PROGRAM_PER_SECOND = 2**17  # entries, beyond which HiGHS seldom gets past its first relaxation in time
_OPINION = 16  # iterations of TRW-S: fused, its roundings gain little after that
_STALL = 0.05  # of the gap: messages that close less in twenty iterations will not close it
_ENDLESS = 2000  # iterations; the stall or the clock ends them first
_THIRD = 0.3  # of the time left, for a step that improves steadily but proves nothing
_GIBBS_WORK, _GIBBS_SWEEPS = 2**28, 300  # a second or two of annealing, and sweeps past which it gains little


@dataclass(frozen=True, kw_only=True)
class Auto(Solver):
    """Recognise the structure of the costs and use the method that fits it; see `result.method`.

    Where no guarantee covers the moves that ran, it takes a second opinion, and it proves small models
    optimal. What is left of a `time_limit` then goes into improving the energy and the bound.
    """

    _name = "auto"

    def _minimize(self, run: Run) -> None:
        _Plan(run).follow()


def _sweep_work(problem: Problem) -> float:
    """About how many table entries one sweep of messages reads."""
    if (rows := listed_rows(problem)) is not None:
        seats = sum(len(part.present) * part.size for part in problem.parts())
        widest = max((part.size for part in problem.parts()), default=1)
        return widest * listed_entries(problem, rows) + 32 * seats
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


class _Plan:
    def __init__(self, run: Run) -> None:
        self._run, self._problem = run, run.problem
        self._note = run.note_step
        n = run.problem.n_variables
        self._small = n <= _FEW_VARIABLES or n * math.log2(run.problem.n_labels) <= math.log2(_FEW_LABELLINGS)
        self._search: ExactSearch | None = None

    @cached_property
    def _work(self) -> float:
        return _sweep_work(self._problem)

    def _after(self, share: float) -> float:
        """The time when a share of what is left has gone."""
        return self._run.elapsed() + share * (self._run.time_limit - self._run.elapsed())

    @property
    def search(self) -> ExactSearch:
        self._search = self._search or ExactSearch(
            self._run, clique_factors(self._problem, self._run.check).build()
        )
        return self._search

    def follow(self) -> None:
        """Take the steps in order. Before `_use_the_time`, only the layered cut looks at the clock."""
        run = self._run
        while True:
            scale = self._problem.scale
            is_done = self._without_the_clock()
            run.refine_scale()
            if run.is_solved or self._problem.scale is scale:
                break
            self._search = None  # its costs were capped for the coarser scale
        if is_done:
            return
        if math.isfinite(run.time_limit):
            self._use_the_time()
        if run.lasting is not None:  # the next edit goes on from where the moves end
            run.attempt("moves", Remedies(run).moves)

    def _without_the_clock(self) -> bool:
        """Return True if that answers an edit, which must come soon."""
        run, plain = self._run, self._problem.label_set_cost is None
        resumes = run.lasting is not None and run.lasting.has_engine
        remedies = Remedies(run)
        if plain:
            run.attempt("dynamic programming", self._directly)
        if resumes and not solve_ordered(run, remedies.structure, self._note):
            remedies.moves()
        if resumes and run.energy < math.inf and not self._small:
            return True
        if not run.is_solved:
            remedies.apply()
        if not run.is_solved and not remedies.is_settled:
            self._second_opinion()
        if not run.is_solved and self._is_proof_worth_a_try(remedies):
            prove = self._try_to_prove if plain else self._search_label_sets
            run.attempt("exact", lambda: prove(self._untimed_effort()))
        return False

    def _directly(self) -> None:
        """Narrow models need no search. Each limit is work of a second or two at most."""
        if self._small and self._work <= _MEDIUM and self.search.eliminate(2**22):
            self._run.list_step("elimination")
        elif _could_be_forest(self._problem) and self._work <= 2 * _LARGE:
            forest = self.search.messages.is_forest
            if forest and self._note("dynamic programming"):
                self.search.pass_messages(1, 0.0)

    def _second_opinion(self) -> None:
        """Messages if they fit, since they owe nothing to the moves. Otherwise, moves of other kinds."""
        run = self._run
        messages_suit = self._problem.label_set_cost is None and self._work <= _LARGE
        if messages_suit and run.attempt("trws", self._messages_and_annealing):
            return
        if self._note("fusion"):
            run.attempt("fusion", lambda: run.delegate(Fusion(proposals="jump")))

    def _messages_and_annealing(self) -> None:
        run, search = self._run, self.search
        self._note("trws")
        search.pass_messages(_OPINION, _STALL)
        # A sweep of annealing reads a row of each table, where one of messages reads it all.
        sweeps = min(_GIBBS_SWEEPS, _GIBBS_WORK // (8 * len(search.messages.state.shifts.costs) + 1))
        if sweeps >= _GIBBS_SWEEPS / 10 and self._is_frustrated() and self._note("annealing"):
            before = search.completed(run.labels)
            energy_before = run.energy
            cooled = cool_once(run, search.graph, before, sweeps)
            run.fuse(without_auxiliaries(run.problem, before if run.energy < energy_before else cooled))

    def _is_proof_worth_a_try(self, remedies: Remedies) -> bool:
        if self._small or self._run.energy == math.inf:
            return True
        is_hopeless = remedies.is_hard and self._work > _MEDIUM / 16
        return self._problem.label_set_cost is None and self._work <= _MEDIUM and not is_hopeless

    def _untimed_effort(self) -> Effort:
        if self._small:
            return Effort()
        if self._run.energy == math.inf:
            return Effort(first_solution=True)
        return Effort(elimination=2**23, program=2**13, nodes=20)  # each a tenth of a second or so

    def _timed_effort(self, share: float) -> Effort:
        left = self._run.time_limit - self._run.elapsed()
        # Elimination gets through 2**25 entries a second, and 2**26 take half a gigabyte.
        return Effort(self._after(share), min(2**26, 2**24 * left), _PROGRAM_PER_SECOND * left)

    def _is_frustrated(self) -> bool:
        """The gap is more than exact search can close: 20 typical costs, and one for every ten variables."""
        gap = (self._run.energy - self._run.bound) / self._run.scale.typical
        return max(20, self._problem.n_variables / 10) < gap < math.inf

    def _bound(self, iterations: int, until: float, effort: Effort) -> None:
        run, search = self._run, self.search
        if self._note("trws"):
            search.pass_messages(iterations, _STALL, until)
        if not run.is_solved and search.eliminate(effort.elimination):
            run.list_step("elimination")

    def _try_to_prove(self, effort: Effort) -> None:
        self._bound(100, math.inf, effort)  # the bound of a model this size stalls by then
        if self._note("exact"):
            self.search.close(effort)

    def _search_label_sets(self, effort: Effort) -> None:
        if self._note("exact"):
            search_label_sets(self._run, effort)

    def _use_the_time(self) -> None:
        run = self._run
        is_affordable = self._work <= _WORK_PER_SECOND * (run.time_limit - run.elapsed())
        if not run.is_solved and is_affordable:
            is_plain = self._problem.label_set_cost is None
            run.attempt("trws", self._close_gap if is_plain else self._close_gap_of_label_sets)
        if self._note("fusion"):
            run.attempt(
                "fusion",
                lambda: fuse_random_proposals(Engine(run, NetworkOptions(roof=True)), run.time_limit),
            )

    def _close_gap(self) -> None:
        """No step can tell whether it will be the one that helps, so each gets a share of what is left."""
        run, search = self._run, self.search
        # Messages that have not stalled gain more than any other step. They leave time for a last rounding.
        self._bound(_ENDLESS, self._after(0.93), self._timed_effort(1))
        neighbourhoods = Neighbourhoods(run, search.graph)
        if self._is_frustrated() and self._note("annealing"):
            anneal(run, search.graph, search.completed(run.labels), self._after(_THIRD))
        # First a short search of neighbourhoods, since a lower energy shrinks the core that exact search
        # gets. If that search fails too, the neighbourhoods have the rest.
        for stall, share, patience in ((0.002, _THIRD / 2, 2), (0.0, 1.0, math.inf)):
            if run.energy < math.inf and self._note("neighbourhoods"):
                neighbourhoods.search(search.completed(run.labels), self._after(share), patience)
            search.pass_messages(_ENDLESS, stall, self._after(_THIRD))
            if self._note("exact"):  # a fifth is kept for the neighbourhoods, if they have a start
                search.close(self._timed_effort(0.8 if run.energy < math.inf else 1))

    def _close_gap_of_label_sets(self) -> None:
        run = self._run
        # The last tenth of the time is for a bound, if the search finds none.
        run.attempt("exact", lambda: self._search_label_sets(self._timed_effort(0.9)))
        if run.bound == -math.inf and self._note("trws"):
            graph = fit_for_bounds(relaxed_factors(self._problem, run.check).build(), run)
            raise_by_messages(run, Messages(graph, run), _ENDLESS, 0.01, fuses=False)
