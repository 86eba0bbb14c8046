"""Solving many models in one call."""

import math
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from cliquecut.model._deferred import Deferred
from cliquecut.model._model import Model
from cliquecut.moves._small import move_at_once
from cliquecut.problem._deferred import variables_of
from cliquecut.problem._problem import prepare
from cliquecut.solvers._clock import CLOCK
from cliquecut.solvers._dispatch import SolveOptions, solve_with, solver_for
from cliquecut.solvers._drive import checked_threads, solver_of
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._result import Record, Result
from cliquecut.solvers._solver import Solver

# A model with fewer unary costs spends its time in Python, where threads only wait for each other.
_WORTH_A_THREAD = 2**16


def solve_many(
    models: Iterable[Model], method: str | Solver = "auto", *, threads: int | None = None
) -> list[Result]:
    """Solve each model by itself, and return the results in order.

    Args:
        models: they may differ in size, terms and scale. None has any effect on another's result.
        method: as for `solve`. On small models `"expansion"` is far quicker than `"auto"`, which
            also searches for a proof.
        threads: the most models to solve at once; by default, the cores that the process may use.

    Raises:
        KeyboardInterrupt: on Ctrl-C. Its attribute `results` has the best result so far of each
            model, or None for one that was not begun.
    """
    solver, threads = solver_of(method), checked_threads(threads)
    batch = _Many(_checked_models(models), solver, threads)
    try:
        batch.solve()
    except KeyboardInterrupt as interrupt:
        interrupt.results = batch.results  # type: ignore[attr-defined]
        raise
    return [result for result in batch.results if result is not None]


def _checked_models(models: Iterable[Model]) -> list[Model]:
    if not isinstance(models, Iterable):
        raise TypeError(f"models must be a list or other iterable of Models, found {type(models).__name__}")
    listed = list(models)
    for position, model in enumerate(listed):
        if not isinstance(model, Model):
            raise TypeError(f"models[{position}] must be a Model, found {type(model).__name__}")
    return listed


def _expanded_at_once(model: Model) -> Result | None:
    """What `solve` gives for a small model of many labels. With no bound to judge, that needs no run."""
    began = CLOCK.now()
    if model.n_labels <= 2 or (moved := move_at_once(problem := prepare(model), None)) is None:
        return None
    energy = moved.energy.value
    if problem.refine_scale(moved.labels.view, energy):
        return None
    return Result(
        labels=problem.unary.shaped_labels(moved.labels),
        energy=energy,
        lower_bound=-math.inf,
        status="converged",
        method="expansion",
        history=(Record(0.0, moved.first.value, -math.inf), Record(CLOCK.now() - began, energy, -math.inf)),
    )


class _Many:
    def __init__(self, models: list[Model], solver: Solver, threads: int) -> None:
        self._models, self._solver, self._threads = models, solver, threads
        self._cancelled = threading.Event()
        self._options = SolveOptions(None, math.inf, 0, 1, None, False, self._cancelled)
        self.results: list[Result | None] = [None] * len(models)

    def solve(self) -> None:
        """Small models one after the other, then large ones side by side."""
        # Solving in blocks has threads of its own.
        may_share = self._threads > 1 and solve_with.dispatch(type(self._solver)) is solve_with.dispatch(
            Solver
        )
        shared = []
        for position, model in enumerate(self._models):
            variables = variables_of(model)
            if may_share and not isinstance(variables, Deferred) and variables.values.size >= _WORTH_A_THREAD:
                shared.append(position)
            else:
                self._solve_one(position)
        if shared:
            self._side_by_side(shared)

    def _side_by_side(self, positions: list[int]) -> None:
        pool = ThreadPoolExecutor(self._threads, "cliquecut")
        try:
            list(pool.map(self._solve_one, positions))
        finally:
            self._cancelled.set()
            pool.shutdown(cancel_futures=True)

    def _solve_one(self, position: int) -> None:
        model, options = self._models[position], self._options
        try:
            solver = solver_for(variables_of(model), self._solver)
            if type(solver) is Expansion and (result := _expanded_at_once(model)) is not None:
                self.results[position] = result
                return
            if solve_with.dispatch(type(solver)) is not solve_with.dispatch(Solver):
                options = options._replace(threads=self._threads)
            self.results[position] = solve_with(solver, model, options)
        except KeyboardInterrupt as interrupt:
            self.results[position] = getattr(interrupt, "result", None)
            raise
        except Exception as error:
            if isinstance(error, ValueError | TypeError) and len(error.args) == 1:
                error.args = (f"models[{position}]: {error}",)
            else:
                error.add_note(f"while solving models[{position}]")
            raise
