"""Programs as jobs for HiGHS, and its answers as labellings and bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_PROGRAM_ENTRIES
from cliquecut.solvers._run import Run
from cliquecut.solvers.programs._highs_hosts import run_highs
from cliquecut.solvers.programs._highs_job import Job
from cliquecut.solvers.programs._program import Program

# HiGHS's tolerances are absolute, about 1e-7. Costs are scaled so that a typical one is _TYPICAL, and
# lowered to _LARGEST, which keeps every bound valid.
_TYPICAL, _LARGEST = 1e2, 1e11
_TRUSTED = 1e8  # an optimum above this is too coarse to tell typical costs apart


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


def _job(program: Program, unit: float, *, integral: bool) -> tuple[Job, Array]:
    """The job, and its costs: the program's, in the unit."""
    import highspy

    costs, matrix = np.minimum(program.costs / unit, _LARGEST), program.matrix
    whole = (np.arange(len(costs)) < len(program.graph.unary)) & integral
    model = (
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
    return {"model": model, "options": {"mip_rel_gap": 0.0, "mip_abs_gap": 1e-7}, "start": None}, costs


def _is_infeasible(status: str) -> bool:
    # Every column is bounded, so the program cannot be unbounded.
    return status in ("kInfeasible", "kUnboundedOrInfeasible")


def solve_relaxation(program: Program, run: Run) -> Outcome:
    """The bound is worked out here from HiGHS's duals. Any duals give one, so it rests on no tolerance."""
    unit = run.scale.typical / _TYPICAL
    job, costs = _job(program, unit, integral=False)
    answer = run_highs(job, run, math.inf)
    if _is_infeasible(answer.status):
        return Outcome(None, math.inf, True)
    duals, bound = answer.duals, 0.0
    if duals is not None:
        duals = np.where(program.lower > -math.inf, duals, np.minimum(duals, 0))
        reduced = np.minimum(costs - program.matrix.T @ duals, 0) * program.column_upper
        rounding = 1e-15 * (abs(program.matrix).T @ np.abs(duals)).sum()
        bound = max(0.0, math.fsum(duals * program.upper) + math.fsum(reduced) - rounding)
    labels = None if answer.values is None else program.labels(answer.values)
    return Outcome(labels, program.constant + bound * unit, answer.status == "kOptimal")


def solve_integer(
    program: Program, run: Run, start: Array | None, report: Callable[[Outcome], None], effort: Effort
) -> Outcome:
    """Branch and bound within the effort. `report` gets each improvement on the way."""
    # Large costs may hide small ones that the sample missed, so they get the finest unit that is trusted.
    room = min(program.room, float(program.costs.sum()))
    unit = min(run.scale.typical / _TYPICAL, max(run.scale.fine / _TYPICAL, 10 * room / _TRUSTED))
    job, costs = _job(program, unit, integral=True)
    if effort.nodes is not None:
        job["options"]["mip_max_nodes"] = effort.nodes
    if effort.first_solution:
        job["options"]["mip_max_improving_sols"] = 1
    if start is not None:
        job["start"] = program.solution(start)

    def lowered(bound: float) -> float:
        """Columns are whole and rows hold only to within 1e-6, which moves the bound by that share."""
        return (
            program.constant + unit * max(0.0, bound * (1 - 1e-6) - 1e-6) if bound < math.inf else -math.inf
        )

    def progress(values: Array | None, bound: float) -> None:
        report(Outcome(None if values is None else program.labels(values), lowered(bound), False))

    answer = run_highs(job, run, effort.until, progress)
    if _is_infeasible(answer.status):
        return Outcome(None, math.inf, True)
    if answer.status not in ("kOptimal", "kTimeLimit", "kSolutionLimit", "kInterrupt"):
        return Outcome(None, -math.inf, False)
    labels = program.labels(answer.values) if answer.is_feasible and answer.values is not None else None
    exact = labels is not None and float(costs @ program.solution(labels)) <= _TRUSTED
    return Outcome(labels, lowered(answer.bound), answer.status == "kOptimal" and exact)
