"""The one way in to every solver."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from cliquecut._checks import integer
from cliquecut._host import usable_cores as _usable_cores
from cliquecut.model._model import Model, check_model
from cliquecut.problem._deferred import variables_of
from cliquecut.problem._problem import prepare
from cliquecut.solvers._dispatch import SolveOptions, solve_with, solver_for
from cliquecut.solvers._drive import checked_callback, checked_threads, checked_time_limit, solver_of
from cliquecut.solvers._graph_cuts import Fusion
from cliquecut.solvers._result import Result
from cliquecut.solvers._solver import Solver


def solve(
    model: Model,
    method: str | Solver = "auto",
    *,
    init: ArrayLike | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    callback: Callable[[Result], Any] | None = None,
    progress: bool = False,
) -> Result:
    """Find a labelling of low energy.

    Args:
        model: the energy; it is not changed.
        method: a solver, such as `SoSPD(proposals="gradient")`, or the name of one with its defaults.
        init: a labelling to start from; the result is never worse. By default each variable starts
            at its cheapest label.
        time_limit: seconds after which the best labelling so far is returned. Compiling does not count.
        seed: of the random choices that some methods make.
        threads: the most threads to use; by default, the cores that the process may use.
        callback: gets the `Result` so far after each step, and twice a second within a long one. It
            stops the run by returning true.
        progress: show a progress bar on stderr.

    Raises:
        KeyboardInterrupt: on Ctrl-C, with the best result so far as its attribute `result`.
    """
    check_model(model)
    solver, seed = solver_of(method), integer("seed", seed, minimum=0)
    cores = _usable_cores if threads is None else checked_threads(threads)
    options = SolveOptions(
        init, checked_time_limit(time_limit), seed, cores, checked_callback(callback), progress
    )
    return solve_with(solver_for(variables_of(model), solver), model, options)


def fuse(model: Model, first: ArrayLike, second: ArrayLike) -> Result:
    """Combine two labellings, variable by variable, into one that is at least as good as either."""
    check_model(model)
    problem = prepare(model)
    flat = problem.unary.flat_labels("first", first), problem.unary.flat_labels("second", second)
    better, worse = sorted(flat, key=problem.energy)
    return solve(model, Fusion(proposals=[worse]), init=better)
