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
from cliquecut.solvers.programs._highs_job import HighsJob
from cliquecut.solvers.programs._program import Program

# HiGHS's tolerances are absolute, about 1e-7. Costs are scaled so that a typical one is _TYPICAL, and
# lowered to _LARGEST, which keeps every bound valid.
_TYPICAL, _LARGEST = 1e2, 1e8
_WELL_SCALED = 1e6  # beside a larger cost, HiGHS's own arithmetic is trusted to six digits only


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


def _job(program: Program, unit: float, *, integral: bool) -> tuple[HighsJob, Array]:
    """The job, and its costs: the program's, in the unit."""
    import highspy

    costs, matrix = np.minimum(program.costs / unit, _LARGEST), program.matrix
    # (11) makes the labels' columns whole, and the others follow. Without it this is the relaxation (12).
    whole = (np.arange(len(costs)) < len(program.graph.unary)) & integral
    problem = (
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
    return {"model": problem, "options": {"mip_rel_gap": 0.0, "mip_abs_gap": 1e-7}, "start": None}, costs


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
    unit = min(run.scale.typical / _TYPICAL, max(run.scale.fine / _TYPICAL, room / _WELL_SCALED))
    outcome = _branch(program, unit, run, start, report, effort)
    if outcome.labels is None or not outcome.is_optimal:
        return outcome
    if (program.costs * program.solution(outcome.labels)).max() < _LARGEST * unit:
        return outcome
    return _among_huge_costs(program, unit, outcome, run, effort)


def _among_huge_costs(program: Program, fine: float, found: Outcome, run: Run, effort: Effort) -> Outcome:
    """The optimum pays a cost that was lowered. Choose the huge costs in coarser units, then the others."""
    assert found.labels is not None
    best, bound, unit = found.labels, found.bound, math.inf

    def paid(labels: Array | None) -> float:
        return math.inf if labels is None else float(program.costs @ program.solution(labels))

    while fine < paid(best) / _WELL_SCALED < unit / 100:
        unit = paid(best) / _WELL_SCALED
        visible = np.where(program.costs < 1e-3 * unit, 0.0, program.costs)
        coarse = _branch(program._replace(costs=visible), unit, run, None, lambda _: None, effort)
        bound = max(bound, coarse.bound)
        best = coarse.labels if coarse.labels is not None and paid(coarse.labels) < paid(best) else best
    huge = program.costs >= _LARGEST * fine
    upper = np.where(huge, program.solution(best), program.column_upper)
    rest = program._replace(costs=np.where(huge, 0.0, program.costs), column_upper=upper)
    polished = _branch(rest, fine, run, best, lambda _: None, effort).labels
    return Outcome(polished if paid(polished) < paid(best) else best, bound, False)


def _branch(
    program: Program,
    unit: float,
    run: Run,
    start: Array | None,
    report: Callable[[Outcome], None],
    effort: Effort,
) -> Outcome:
    """One run of HiGHS, on the costs as `_job` lowers them."""
    job, costs = _job(program, unit, integral=True)
    if effort.nodes is not None:
        job["options"]["mip_max_nodes"] = effort.nodes
    if effort.first_solution:
        job["options"]["mip_max_improving_sols"] = 1
    if start is not None:
        job["start"] = program.solution(start)

    largest = float(costs.max(initial=0))
    share = 1e-9 if largest <= _WELL_SCALED else 1e-6

    def lowered(bound: float) -> float:
        """HiGHS drops nodes that are within 1e-6 of its best solution, and its sums round."""
        safe = bound * (1 - share) - 2e-6 - 1e-14 * largest
        return program.constant + unit * max(0.0, safe) if bound < math.inf else -math.inf

    def progress(values: Array | None, bound: float) -> None:
        report(Outcome(None if values is None else program.labels(values), lowered(bound), False))

    answer = run_highs(job, run, effort.until, progress)
    if _is_infeasible(answer.status):
        return Outcome(None, math.inf, True)
    if answer.status not in ("kOptimal", "kTimeLimit", "kSolutionLimit", "kInterrupt"):
        return Outcome(None, -math.inf, False)
    labels = program.labels(answer.values) if answer.is_feasible and answer.values is not None else None
    return Outcome(labels, lowered(answer.bound), answer.status == "kOptimal" and labels is not None)
