"""The two steps of `solve` that dispatch on type, so that `blocks` can register its own for Dask arrays."""

import threading
from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from cliquecut.model._model import Model
from cliquecut.problem._problem import prepare
from cliquecut.solvers._drive import drive, name_of
from cliquecut.solvers._result import Result
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver


class SolveOptions(NamedTuple):
    """The options of `solve`. All but `init` have been checked."""

    init: ArrayLike | None
    time_limit: float
    seed: int
    threads: int | Callable[[], int]  # a function is called only once threads are needed
    callback: Callable[[Result], Any] | None
    progress: bool
    cancelled: threading.Event | None = None  # another thread sets it to stop the run


@singledispatch
def solver_for(variables: object, solver: Solver) -> Solver:
    """Return the solver that runs when `solver` is asked for on a model with this kind of variables."""
    return solver


@singledispatch
def solve_with(solver: Solver, model: Model, options: SolveOptions) -> Result:
    """Prepare the model, and run the solver on it."""
    problem = prepare(model)
    start = None if options.init is None else problem.unary.flat_labels("init", options.init)
    run = Run(
        problem, name_of(solver), start, options.time_limit, options.seed, options.threads, options.callback
    )
    run.cancelled = options.cancelled
    return drive(solver, run, progress=options.progress)


def solves_in_memory(solver: Solver) -> bool:
    """Return True unless another package has registered its own `solve_with` for this solver."""
    return solve_with.dispatch(type(solver)) is solve_with.dispatch(Solver)
