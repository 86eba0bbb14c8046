"""The steps of an exact search on a whole model."""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._model import Model
from cliquecut.solvers._run import Run
from cliquecut.solvers.factors._build import add_presence, clique_factors, refuse_past
from cliquecut.solvers.factors._capping import capped, with_margin
from cliquecut.solvers.factors._graph import Graph
from cliquecut.solvers.factors._restrict import restrict
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.messages._solvers import Fuser, raise_by_messages
from cliquecut.solvers.moves._graph_cuts import Expansion
from cliquecut.solvers.programs._core import Core, solve_graph
from cliquecut.solvers.programs._highs import Effort, Outcome, solve_integer
from cliquecut.solvers.programs._presence import PresenceSearch
from cliquecut.solvers.programs._program import Presence, build_program, program_size

_MOST_BRANCHED_LABELS = 64


def tied_graph(model: Model, *, full: bool) -> tuple[Graph, Presence | None]:
    """All terms; the presence variables are tied to the labels by rows of the program, not by factors."""
    builder, cost = clique_factors(model), model._label_set_cost()
    if cost is None:
        return with_margin(builder.build()), None
    inside = model._unary.inside
    counted = np.arange(model.n_variables) if inside is None else np.flatnonzero(inside)
    ties = Presence(counted, add_presence(builder, cost, model.n_labels, full=full))
    return with_margin(builder.build()), ties


class Search:
    """The steps of an exact search on a model's factor graph. Each does nothing once the run is solved."""

    def __init__(self, run: Run, graph: Graph) -> None:
        self._run, self.graph = run, capped(graph, run)
        self._messages: Messages | None = None
        self._fuse = Fuser(run)

    @property
    def messages(self) -> Messages:
        self._messages = self._messages or Messages(self.graph, self._run)
        return self._messages

    def _offer(self, labels: Array) -> None:
        self._run.offer(labels[: self._run.model.n_variables].copy())

    def eliminate(self, budget: float) -> bool:
        """Solve the whole graph by elimination if that is cheap enough; tell whether the run is solved."""
        if not self._run.is_solved:
            outcome = solve_graph(self.graph, self._run, Effort(elimination=budget, program=0))
            if outcome.labels is not None:
                self._offer(outcome.labels)
                self._run.exhaust(outcome.bound - self._run.scale.rounding(outcome.bound))
                self._run.step()
        return self._run.is_solved

    def pass_messages(self, iterations: float, stall: float, until: float = math.inf) -> None:
        if not self._run.is_solved:
            raise_by_messages(self._run, self.messages, iterations, stall, self._fuse, until)

    def completed(self, labels: Array) -> Array:
        """A labelling of the model, with the best labels for the graph's further variables."""
        graph, n = self.graph, len(labels)
        if graph.n == n:
            return labels.copy()
        unary = graph.unary.copy()
        unary[: graph.offset[n]] = math.inf
        unary[graph.offset[:n] + labels] = 0.0
        part = restrict(graph, np.arange(graph.n_factors), np.arange(graph.n), unary)
        return part.lift(Messages(part.graph, self._run).best())

    def close(self, effort: Effort) -> None:
        run = self._run
        if not run.is_solved:
            core = Core(run, effort, self._offer, run.raise_bound, lambda: run.is_solved)
            if core.search(self.messages, self.completed(run.labels))[1]:
                run.exhaust(run.bound)


def search_label_sets(run: Run, effort: Effort) -> None:
    model, cost = run.model, run.model._label_set_cost()
    assert cost is not None
    graph = tied_graph(model, full=False)[0]  # refuses a cost that cannot be enumerated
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
        solve_whole(run, effort, full=False)


def solve_whole(run: Run, effort: Effort, *, full: bool) -> None:
    graph, ties = tied_graph(run.model, full=full)
    refuse_past(
        "entries of the program", program_size(graph), effort.program, "'auto' gives a good labelling"
    )

    def report(outcome: Outcome) -> None:
        if outcome.labels is not None:
            run.offer(outcome.labels[: run.model.n_variables].copy())
        run.raise_bound(outcome.bound)
        run.step()

    before = None
    while not run.is_solved and run.energy != before:  # a better labelling may rule out huge costs
        before = run.true_energy()
        program = build_program(graph, ties, before + run.tolerance() + 1e-9 * abs(before))
        outcome = Outcome(None, math.inf, True)
        if program is not None:
            outcome = solve_integer(program, run, None, report, effort)
        report(outcome)
        if outcome.is_optimal:
            run.exhaust(run.bound)
