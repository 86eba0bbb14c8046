"""Running HiGHS on a program. It works in a thread, so that the clock and Ctrl-C are heeded meanwhile."""

import contextlib
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_PROGRAM_ENTRIES
from cliquecut.solvers._run import Run
from cliquecut.solvers.programs._program import Program

# HiGHS's tolerances are absolute, about 1e-7. Costs are scaled so that a typical one is _TYPICAL, and
# lowered to _LARGEST, which keeps every bound valid.
_TYPICAL, _LARGEST = 1e2, 1e11
_TRUSTED = 1e8  # an optimum above this is too coarse to tell typical costs apart
_POLL = 0.02


@dataclass(frozen=True)
class Effort:
    """How far one exact search may go."""

    until: float = math.inf  # on the run's clock
    elimination: float = 2**26  # table entries
    program: float = MAX_PROGRAM_ENTRIES
    nodes: int | None = None
    first_solution: bool = False


class Outcome(NamedTuple):
    labels: Array | None
    bound: float  # inf if the program has no solution
    is_optimal: bool  # to HiGHS's tolerances


def _load(program: Program, unit: float, seconds: float, *, integral: bool) -> tuple[Any, Array]:
    import highspy

    costs, matrix = np.minimum(program.costs / unit, _LARGEST), program.matrix
    highs: Any = highspy.Highs()
    options = {
        "output_flag": False,
        "time_limit": max(seconds, 1e-3),
        "mip_rel_gap": 0.0,
        "mip_abs_gap": 1e-7,
    }
    for name, value in options.items():
        highs.setOptionValue(name, value)
    whole = (np.arange(len(costs)) < len(program.graph.unary)) & integral
    status = highs.passModel(
        *matrix.shape[::-1],
        matrix.nnz,
        int(highspy.MatrixFormat.kColwise),
        int(highspy.ObjSense.kMinimize),
        0.0,
        costs,
        np.zeros(len(costs)),
        program.column_upper,
        program.lower,
        program.upper,
        matrix.indptr.astype(np.int32),
        matrix.indices.astype(np.int32),
        matrix.data,
        whole.astype(np.int32),
    )
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the program")
    return highs, costs


def _wait(highs: Any, run: Run, poll: Callable[[], None] = lambda: None) -> str:
    """Solve, and name the status. If the run ends first, HiGHS is told to stop and is not waited for."""
    stop = threading.Event()

    def interrupt(event: Any) -> None:
        if stop.is_set():
            event.interrupt()

    for callback in (highs.cbSimplexInterrupt, highs.cbIpmInterrupt, highs.cbMipInterrupt):
        callback.subscribe(interrupt)
    worker = threading.Thread(target=highs.run, name="cliquecut-highs")
    worker.start()
    try:
        while worker.is_alive():
            worker.join(_POLL)
            poll()
            if worker.is_alive() and run.elapsed() > run.time_limit + 0.2:
                run.check()
    finally:
        stop.set()
    return str(highs.getModelStatus().name)


def _is_infeasible(status: str) -> bool:
    # Every column is bounded, so the program cannot be unbounded.
    return status in ("kInfeasible", "kUnboundedOrInfeasible")


def solve_relaxation(program: Program, run: Run) -> Outcome:
    """The bound is worked out here from HiGHS's duals. Any duals give one, so it rests on no tolerance."""
    unit = run.scale.typical / _TYPICAL
    highs, costs = _load(program, unit, run.time_limit - run.elapsed(), integral=False)
    status = _wait(highs, run)
    if _is_infeasible(status):
        return Outcome(None, math.inf, True)
    solution, bound = highs.getSolution(), 0.0
    if solution.dual_valid:
        duals = np.array(solution.row_dual)
        duals = np.where(program.lower > -math.inf, duals, np.minimum(duals, 0))
        reduced = np.minimum(costs - program.matrix.T @ duals, 0) * program.column_upper
        rounding = 1e-15 * (abs(program.matrix).T @ np.abs(duals)).sum()
        bound = max(0.0, math.fsum(duals * program.upper) + math.fsum(reduced) - rounding)
    labels = program.labels(np.array(solution.col_value)) if solution.value_valid else None
    return Outcome(labels, program.constant + bound * unit, status == "kOptimal")


def solve_integer(
    program: Program, run: Run, start: Array | None, report: Callable[[Outcome], None], effort: Effort
) -> Outcome:
    """Branch and bound within the effort. `report` gets each improvement on the way."""
    # Large costs may hide small ones that the sample missed, so they get the finest unit that is trusted.
    room = min(program.room, float(program.costs.sum()))
    unit = min(run.scale.typical / _TYPICAL, max(run.scale.fine / _TYPICAL, 10 * room / _TRUSTED))
    highs, costs = _load(program, unit, min(effort.until, run.time_limit) - run.elapsed(), integral=True)
    if effort.nodes is not None:
        highs.setOptionValue("mip_max_nodes", effort.nodes)
    if effort.first_solution:
        highs.setOptionValue("mip_max_improving_sols", 1)
    if start is not None:
        values = program.solution(start)
        highs.setSolution(len(values), np.arange(len(values), dtype=np.int32), values)

    def lowered(bound: float) -> float:
        """Columns are whole and rows hold only to within 1e-6, which moves the bound by that share."""
        return (
            program.constant + unit * max(0.0, bound * (1 - 1e-6) - 1e-6) if bound < math.inf else -math.inf
        )

    found: list[Array] = []
    bounds = [0.0, 0.0]  # the latest, and the last one reported
    highs.cbMipImprovingSolution.subscribe(lambda event: found.append(np.array(event.data_out.mip_solution)))
    highs.cbMipInterrupt.subscribe(lambda event: bounds.__setitem__(0, event.data_out.mip_dual_bound))

    def poll() -> None:
        labels = None
        with contextlib.suppress(IndexError):
            while True:
                labels = program.labels(found.pop(0))
        if labels is not None or bounds[0] > bounds[1]:
            bounds[1] = bounds[0]
            report(Outcome(labels, lowered(bounds[1]), False))

    status = _wait(highs, run, poll)
    if _is_infeasible(status):
        return Outcome(None, math.inf, True)
    solution, info = highs.getSolution(), highs.getInfo()
    if status not in ("kOptimal", "kTimeLimit", "kSolutionLimit", "kInterrupt"):
        return Outcome(None, -math.inf, False)
    labels = program.labels(np.array(solution.col_value)) if info.primal_solution_status == 2 else None
    exact = labels is not None and float(costs @ program.solution(labels)) <= _TRUSTED
    return Outcome(labels, lowered(info.mip_dual_bound), status == "kOptimal" and exact)
