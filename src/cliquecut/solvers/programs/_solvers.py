"""The linear relaxation, and the exact method."""

import math
from dataclasses import dataclass

import numpy as np

from cliquecut._checks import choice
from cliquecut._jit import Array
from cliquecut._limits import MAX_PROGRAM_ENTRIES
from cliquecut.model._model import Model
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.factors._build import add_presence, clique_factors, refuse_past
from cliquecut.solvers.factors._capping import capped
from cliquecut.solvers.factors._graph import Graph
from cliquecut.solvers.factors._restrict import restrict
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.messages._solvers import raise_by_messages
from cliquecut.solvers.moves._engine import Engine
from cliquecut.solvers.moves._graph_cuts import Expansion
from cliquecut.solvers.moves._variables import Move
from cliquecut.solvers.programs._core import Core, Effort, solve_graph
from cliquecut.solvers.programs._highs import Outcome, solve_integer, solve_relaxation
from cliquecut.solvers.programs._presence import PresenceSearch
from cliquecut.solvers.programs._program import Presence, build_program, program_size

_FORMULATIONS = ("compact", "full")
_QUICK_ELIMINATION = 2**21
_MOST_BRANCHED_LABELS = 64


def _tied_graph(model: Model, *, full: bool) -> tuple[Graph, Presence | None]:
    """All terms; the presence variables are tied to the labels by rows of the program, not by factors."""
    builder, cost = clique_factors(model), model._label_set_cost()
    if cost is None:
        return builder.build(), None
    inside = model._unary.inside
    counted = np.arange(model.n_variables) if inside is None else np.flatnonzero(inside)
    ties = Presence(counted, add_presence(builder, cost, model.n_labels, full=full))
    return builder.build(), ties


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
        graph, ties = _tied_graph(run.model, full=self.formulation == "full")
        refuse_past(
            "entries of the program", program_size(graph), MAX_PROGRAM_ENTRIES, "'trws' gives a like bound"
        )
        run.delegate(Expansion())
        program = build_program(graph, ties)
        outcome = Outcome(None, math.inf, True) if program is None else solve_relaxation(program, run)
        run.raise_bound(outcome.bound)
        if outcome.labels is not None:
            rounded = outcome.labels[: run.model.n_variables].copy()
            run.offer(rounded)
            run.step()
            run.delegate(Expansion(), init=rounded)


@dataclass(frozen=True, kw_only=True)
class Exact(_Programmed):
    """Prove the optimum: moves and message passing first, then exact search on what they leave undecided.

    The problem is NP-hard, so give it a `time_limit`.

    Attributes:
        formulation: as for `LP`. `"full"` always hands HiGHS the supplement's whole integer program.
    """

    _name = "exact"

    def _minimize(self, run: Run) -> None:
        effort = Effort()
        if self.formulation == "full":
            _solve_whole(run, effort, full=True)
        elif run.model._label_set_cost() is not None:
            search_label_sets(run, effort)
        else:
            search = Search(run, clique_factors(run.model).build())
            if not search.eliminate(_QUICK_ELIMINATION):
                run.delegate(Expansion())
                for stall in (0.05, 0.001):
                    search.pass_messages(2000, stall)
                    search.close(effort)


class Search:
    """The steps of an exact search on a model's factor graph. Each does nothing once the run is solved."""

    def __init__(self, run: Run, graph: Graph) -> None:
        self._run, self.graph = run, capped(graph, run)
        self._messages: Messages | None = None
        self._engine: Engine | None = None
        self._roundings = 0

    @property
    def messages(self) -> Messages:
        self._messages = self._messages or Messages(self.graph, self._run.check)
        return self._messages

    def _offer(self, labels: Array) -> None:
        self._run.offer(labels[: self._run.model.n_variables].copy())

    def eliminate(self, budget: float) -> bool:
        """Solve the whole graph by elimination if that is cheap enough; tell whether the run is solved."""
        if not self._run.is_solved:
            outcome = solve_graph(self.graph, self._run, Effort(elimination=budget, program=0))
            if outcome.labels is not None:
                self._offer(outcome.labels)
                self._run.prove(outcome.bound - self._run.scale.rounding(outcome.bound))
                self._run.step()
        return self._run.is_solved

    def pass_messages(self, iterations: float, stall: float, until: float = math.inf) -> None:
        if not self._run.is_solved:
            raise_by_messages(self._run, self.messages, iterations, stall, self._fuse, until)

    def _fuse(self, labels: Array) -> None:
        run = self._run
        run.offer(labels)
        self._roundings += 1
        if not run.is_solved and self._roundings % 3 == 2:
            self._engine = self._engine or Engine(run, roof=True)
            self._engine.impose(run.labels)
            self._engine.move(Move(proposal=labels))

    def completed(self, labels: Array) -> Array:
        """A labelling of the model, with the best labels for the graph's further variables."""
        graph, n = self.graph, len(labels)
        if graph.n == n:
            return labels.copy()
        unary = graph.unary.copy()
        unary[: graph.offset[n]] = math.inf
        unary[graph.offset[:n] + labels] = 0.0
        part = restrict(graph, np.arange(graph.n_factors), np.arange(graph.n), unary)
        return part.lift(Messages(part.graph, self._run.check).best())

    def close(self, effort: Effort) -> None:
        run = self._run
        if not run.is_solved:
            core = Core(run, effort, self._offer, run.raise_bound, lambda: run.is_solved)
            if core.search(self.messages, self.completed(run.labels))[1]:
                run.prove(run.bound)


def search_label_sets(run: Run, effort: Effort) -> None:
    model, cost = run.model, run.model._label_set_cost()
    assert cost is not None
    graph = _tied_graph(model, full=False)[0]  # refuses a cost that cannot be enumerated
    monotone = model.n_labels <= _MOST_BRANCHED_LABELS and all(
        p.is_monotone(model.n_labels) for p in cost._summands()
    )
    if not monotone or not model._has_cliques():
        refuse_past(
            "entries of the program", program_size(graph), effort.program, "'auto' gives a good labelling"
        )
    run.delegate(Expansion())
    if run.is_solved:
        return
    if monotone and model._has_cliques():
        PresenceSearch(
            capped(clique_factors(model).build(), run, cost._value(np.zeros(model.n_labels, bool))),
            cost,
            run,
            effort,
        ).search()
    else:
        _solve_whole(run, effort, full=False)


def _solve_whole(run: Run, effort: Effort, *, full: bool) -> None:
    graph, ties = _tied_graph(run.model, full=full)
    refuse_past(
        "entries of the program", program_size(graph), effort.program, "'auto' gives a good labelling"
    )

    def report(outcome: Outcome) -> None:
        if outcome.labels is not None:
            run.offer(outcome.labels[: run.model.n_variables].copy())
        run.raise_bound(min(outcome.bound, run.energy - run.scale.rounding(run.energy)))
        run.step()

    before = None
    while not run.is_solved and run.energy != before:  # a better labelling may rule out huge costs
        before = run.energy
        program = build_program(graph, ties, before + run.tolerance() + 1e-9 * abs(before))
        outcome = Outcome(None, math.inf, True)
        if program is not None:
            outcome = solve_integer(program, run, None, report, effort.until, effort.nodes)
        report(outcome)
        if outcome.is_optimal:
            run.prove(run.bound)
