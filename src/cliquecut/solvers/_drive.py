"""What `solve` and `Incremental` share: checking the options of a run, and taking it to its end."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

from cliquecut._checks import choice, integer, number
from cliquecut._host import usable_cores
from cliquecut.solvers._control import Control, Stop
from cliquecut.solvers._graph_cuts import Expansion, Fusion, Swap
from cliquecut.solvers._progress import progress_bar
from cliquecut.solvers._result import Result, Status
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.annealing import Annealing
from cliquecut.solvers.auto._auto import Auto
from cliquecut.solvers.messages._solvers import BP, TRWS
from cliquecut.solvers.programs._solvers import LP, Exact
from cliquecut.solvers.sospd._sospd import SoSPD

_SOLVERS = Auto, SoSPD, Expansion, Swap, Fusion, TRWS, BP, LP, Exact, Annealing
METHODS = {solver._name: solver for solver in _SOLVERS}


def solver_of(method: str | Solver) -> Solver:
    """Return the solver that the argument `method` is or names."""
    if isinstance(method, type) or type(method) is Solver:
        raise TypeError(f"method must be a name, or a solver such as Expansion(), found {method!r}")
    if isinstance(method, Solver):
        return method
    return METHODS[choice("method", method, METHODS)]()


def name_of(solver: Solver) -> str:
    return solver._name


def checked_threads(threads: int | None) -> int:
    return usable_cores() if threads is None else integer("threads", threads, minimum=1)


def checked_time_limit(time_limit: float | None) -> float:
    return math.inf if time_limit is None else number("time_limit", time_limit, minimum=0, finite=False)


def checked_callback(callback: Callable[[Result], Any] | None) -> Callable[[Result], Any] | None:
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function, found {type(callback).__name__}")
    return callback


def drive(solver: Solver, run: Run, *start: Any, progress: bool = False) -> Result:
    """Call `run.begin(*start)`, and let the solver work until it ends or is stopped."""

    def work() -> None:
        run.begin(*start)
        if not run.is_solved:
            run.check()
            if not run.attempt(run.method, lambda: solver._minimize(run), is_optional=False):
                raise Stop("stopped")

    solver._check(run.problem)
    return supervise(run, work, progress=progress)


def supervise(run: Control, work: Callable[[], None], *, progress: bool) -> Result:
    """Do the run's work and return its result. On Ctrl-C, attach the result to the exception."""
    with progress_bar(run) if progress else contextlib.nullcontext():
        try:
            return run.result(_status_after(run, work))
        except KeyboardInterrupt as interrupt:
            run.reprice()
            interrupt.result = run.result("stopped")  # type: ignore[attr-defined]
            raise


def _status_after(run: Control, work: Callable[[], None]) -> Status:
    """Do the work, close the run, and return why it ended."""
    try:
        work()
    except Stop as stop:
        return stop.status
    finally:
        run.close()
    return "time_limit" if run.elapsed() >= run.time_limit else "converged"
