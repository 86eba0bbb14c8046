"""Solving many models in one call."""

import math
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from numpy.typing import ArrayLike

from cliquecut.model._deferred import Deferred
from cliquecut.model._model import Model
from cliquecut.moves._small import move_at_once
from cliquecut.problem._deferred import variables_of
from cliquecut.problem._problem import prepare
from cliquecut.solvers._clock import CLOCK
from cliquecut.solvers._dispatch import SolveOptions, solve_with, solver_for, solves_in_memory
from cliquecut.solvers._drive import checked_threads, solver_of
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._result import Record, Result
from cliquecut.solvers._solver import Solver
from cliquecut.solvers._verdict import held_to_ceiling

# In unary costs. A smaller model spends its time in Python, where threads only wait for each other, and so is
# solved on the calling thread. A round estimate.
_WORTH_A_THREAD = 2**16


def solve_many(
    models: Iterable[Model],
    method: str | Solver = "auto",
    init: Iterable[ArrayLike | None] | None = None,
    *,
    threads: int | None = None,
) -> list[Result]:
    """Solve each model by itself, and return the results in order.

    Args:
        models: they may differ in size, terms and scale. No model affects another's result.
        method: as for `solve`. On small models `"expansion"` is far quicker than `"auto"`, which
            also searches for a proof. With up to 1,024 variables, 8,192 pairs and one pair cost, all
            its moves are one compiled call.
        init: for each model, a labelling to start from as in `solve`, or None. None of them is changed.
        threads: the most models to solve at once; by default, the cores that the process may use.

    Returns:
        A list with one `Result` for each model, equal to what `solve` gives for it on one thread.

    Raises:
        KeyboardInterrupt: on Ctrl-C. Its attribute `results` has the best result so far of each
            model, or None for one that was not begun.

    Examples:
        >>> unary = [[0, 3], [1, 0], [0, 3]]
        >>> models = [cc.Model(unary).add(cc.Potts(), [(0, 1), (1, 2)], weight) for weight in (0.25, 1)]
        >>> [result.labels.tolist() for result in cc.solve_many(models)]
        [[0, 1, 0], [0, 0, 0]]

        Start the first model from a labelling, and the second afresh.

        >>> results = cc.solve_many(models, "expansion", init=[[1, 1, 1], None])
        >>> [(result.history[0].energy, result.energy) for result in results]
        [(6.0, 0.5), (2.0, 1.0)]
    """
    solver = solver_of(method)
    threads = checked_threads(threads)
    models = _checked_models(models)
    batch = _Batch(models, _checked_inits(init, len(models)), solver, threads)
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


def _checked_inits(init: Iterable[ArrayLike | None] | None, n_models: int) -> list[ArrayLike | None]:
    if init is None:
        return [None] * n_models
    expected = "init must hold one labelling, or None, for each model"
    if not isinstance(init, Iterable) or isinstance(init, str | Mapping):
        raise TypeError(f"{expected}, found {type(init).__name__}")
    listed = list(init)
    if len(listed) != n_models:
        raise ValueError(f"{expected}, found {len(listed)} for {n_models} models")
    return listed


def _is_worth_a_thread(model: Model) -> bool:
    variables = variables_of(model)
    return not isinstance(variables, Deferred) and variables.values.size >= _WORTH_A_THREAD


def _expanded_at_once(model: Model, init: ArrayLike | None) -> Result | None:
    """Return what expansion gives on a small model of three or more labels, or None for any other model.

    Such a result has no bound to judge, so the cost of setting up a `Run` is saved.
    """
    began = CLOCK.now()
    if model.n_labels <= 2:
        return None
    problem = prepare(model)
    start = None if init is None else problem.unary.flat_labels("init", init)
    moved = move_at_once(problem, start)
    if moved is None:
        return None
    if start is not None:
        # A run repairs a forbidden start, and keeps one that only rounding makes seem better than the end.
        first = problem.price(start)
        if first.forbidden:
            return None
        if first < moved.energy:
            moved = moved._replace(labels=start, first=first, energy=first)
    energy = moved.energy.value
    if problem.refine_scale(moved.labels.view, energy):
        return None
    result = Result(
        labels=problem.unary.shaped_labels(moved.labels),
        energy=energy,
        lower_bound=-math.inf,
        status="converged",
        method="expansion",
        history=(Record(0.0, moved.first.value, -math.inf), Record(CLOCK.now() - began, energy, -math.inf)),
    )
    return held_to_ceiling(result, problem.ceiling)


class _Batch:
    """The models of one call of `solve_many`, and their results so far."""

    def __init__(
        self, models: list[Model], inits: list[ArrayLike | None], solver: Solver, threads: int
    ) -> None:
        self._models = models
        self._inits = inits
        self._solver = solver
        self._threads = threads
        self._cancelled = threading.Event()
        self._options = SolveOptions(
            init=None,
            time_limit=math.inf,
            seed=0,
            threads=1,
            callback=None,
            progress=False,
            cancelled=self._cancelled,
        )
        self.results: list[Result | None] = [None] * len(models)

    def solve(self) -> None:
        """Solve the small models one after the other, and then the large ones side by side."""
        may_use_threads = self._threads > 1 and solves_in_memory(self._solver)
        large = []
        for position, model in enumerate(self._models):
            if may_use_threads and _is_worth_a_thread(model):
                large.append(position)
            else:
                self._solve_one(position)
        if large:
            self._solve_side_by_side(large)

    def _solve_side_by_side(self, positions: list[int]) -> None:
        pool = ThreadPoolExecutor(self._threads, "cliquecut")
        try:
            list(pool.map(self._solve_one, positions))
        finally:
            self._cancelled.set()
            pool.shutdown(cancel_futures=True)

    def _solve_one(self, position: int) -> None:
        model = self._models[position]
        init = self._inits[position]
        options = self._options if init is None else self._options._replace(init=init)
        try:
            solver = solver_for(variables_of(model), self._solver)
            if not solves_in_memory(solver):  # solving in blocks has threads of its own
                options = options._replace(threads=self._threads)
            result = _expanded_at_once(model, init) if type(solver) is Expansion else None
            self.results[position] = result or solve_with(solver, model, options)
        except KeyboardInterrupt as interrupt:
            self.results[position] = getattr(interrupt, "result", None)
            raise
        except Exception as error:
            if isinstance(error, ValueError | TypeError) and len(error.args) == 1:
                error.args = (f"models[{position}]: {error}",)
            else:
                error.add_note(f"while solving models[{position}]")
            raise
