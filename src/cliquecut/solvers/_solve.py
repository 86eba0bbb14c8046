"""The one way in to every solver."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from cliquecut._checks import choice, integer, number
from cliquecut._host import usable_cores as _usable_cores
from cliquecut.blocks._blocks import BlockRun, Blocks
from cliquecut.model._model import Model, check_model
from cliquecut.problem._problem import prepare
from cliquecut.solvers._graph_cuts import Expansion, Fusion, Swap
from cliquecut.solvers._progress import progress_bar
from cliquecut.solvers._result import Result, Status
from cliquecut.solvers._run import Run, Stop
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.auto._auto import Auto
from cliquecut.solvers.messages._solvers import BP, TRWS
from cliquecut.solvers.programs._solvers import LP, Exact
from cliquecut.solvers.sospd._sospd import SoSPD

METHODS = {solver._name: solver for solver in (Auto, SoSPD, Expansion, Swap, Fusion, TRWS, BP, LP, Exact)}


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
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function, found {type(callback).__name__}")
    solver = _solver_of(method)
    if model._is_chunked and not isinstance(solver, Blocks):
        solver = Blocks() if isinstance(solver, Auto) else Blocks(method=solver)
    run = (BlockRun if isinstance(solver, Blocks) else Run)(
        model if isinstance(solver, Blocks) else prepare(model),
        solver._name,
        time_limit=math.inf
        if time_limit is None
        else number("time_limit", time_limit, minimum=0, finite=False),
        seed=integer("seed", seed, minimum=0),
        threads=_usable_cores() if threads is None else integer("threads", threads, minimum=1),
        callback=callback,
    )
    if isinstance(solver, Blocks) and isinstance(run, BlockRun):
        run.configure(solver, _solver_of(solver.method), init)
    elif init is not None:
        run.init = model._unary.flat_labels("init", init)
    solver._check(run.problem)
    with progress_bar(run) if progress else contextlib.nullcontext():
        try:
            return run.result(_minimize(solver, run))
        except KeyboardInterrupt as interrupt:
            interrupt.result = run.result("stopped")  # type: ignore[attr-defined]
            raise


def _solver_of(method: str | Solver) -> Solver:
    if isinstance(method, type) or type(method) is Solver:
        raise TypeError(f"method must be a name, or a solver such as Expansion(), found {method!r}")
    return method if isinstance(method, Solver) else METHODS[choice("method", method, METHODS)]()


def _minimize(solver: Solver, run: Run) -> Status:
    try:
        run.begin()
        if not run.is_solved:
            run.check()
            solver._minimize(run)
    except Stop as stop:
        return stop.status
    finally:
        run.close()
    return "time_limit" if run.elapsed() >= run.time_limit else "converged"


def fuse(model: Model, first: ArrayLike, second: ArrayLike) -> Result:
    """Combine two labellings, variable by variable, into one that is at least as good as either."""
    check_model(model)
    flat = model._unary.flat_labels("first", first), model._unary.flat_labels("second", second)
    better, worse = sorted(flat, key=model._energy)
    return solve(model, Fusion(proposals=[worse]), init=better)
