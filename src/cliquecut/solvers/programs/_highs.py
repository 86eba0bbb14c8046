"""Programs as jobs for HiGHS, and its answers as labellings and bounds."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cliquecut._extras import how_to_install
from cliquecut._jit import Array
from cliquecut._limits import MAX_PROGRAM_ENTRIES
from cliquecut.solvers._run import Run
from cliquecut.solvers.programs._highs_hosts import Answer, run_highs
from cliquecut.solvers.programs._highs_job import HighsJob, load
from cliquecut.solvers.programs._program import Program

# HiGHS's tolerances are absolute, about 1e-7, so it gets the costs in a unit of our choice.
# A typical cost is this many units, which resolves it to nine digits.
_TYPICAL = 1e2
# In units. Larger costs are lowered to this, which keeps every bound valid.
_LARGEST = 1e8
# In units. Beside a larger cost, HiGHS's own arithmetic is trusted to six digits only.
_WELL_SCALED = 1e6
_UNFINISHED = "scipy (unfinished)"  # the name of a step in the result


@dataclass(frozen=True)
class Effort:
    """The limits of one exact search.

    Attributes:
        until: the run's time, in seconds, at which to give up.
        elimination: the most table entries for variable elimination.
        program: the most entries of an integer program.
        nodes: the most nodes of a branch and bound, whether HiGHS's or that on the labels present.
        first_solution: stop HiGHS at its first improving solution.
    """

    until: float = math.inf
    elimination: float = 2**26
    program: float = MAX_PROGRAM_ENTRIES
    nodes: int | None = None
    first_solution: bool = False


class Outcome(NamedTuple):
    """What a search on a factor graph has found."""

    labels: Array | None  # (graph.n,)
    bound: float  # inf if the program has no solution
    is_optimal: bool  # to HiGHS's tolerances


def _job(program: Program, unit: float, *, integral: bool) -> tuple[HighsJob, Array]:
    """Return a job for HiGHS, and its costs, (n_columns,): the program's in `unit`, up to `_LARGEST`."""
    costs = np.minimum(program.costs / unit, _LARGEST)
    matrix = program.matrix
    n_rows, n_columns = matrix.shape
    # (11) makes the labels' columns integers, and the others follow. Without it this is the relaxation (12).
    is_integer = (np.arange(n_columns) < len(program.graph.unary)) & integral
    arguments = (  # of `Highs.passModel`
        n_columns,
        n_rows,
        matrix.nnz,
        1,  # MatrixFormat.kColwise
        1,  # ObjSense.kMinimize
        0.0,  # the objective's constant
        costs,
        np.zeros(n_columns),  # the columns' lower bounds
        program.column_upper,
        program.lower,
        program.upper,
        matrix.indptr.astype(np.int32),
        matrix.indices.astype(np.int32),
        matrix.data,
        is_integer.astype(np.int32),
    )
    options = {"mip_rel_gap": 0.0, "mip_abs_gap": 1e-7}
    return {"model": arguments, "options": options, "start": None}, costs


def _is_infeasible(status: str) -> bool:
    # Every column is bounded, so the program cannot be unbounded.
    return status in ("kInfeasible", "kUnboundedOrInfeasible")


def solve_relaxation(program: Program, run: Run) -> Outcome:
    """Solve the linear relaxation, and round its solution.

    The bound is worked out here from HiGHS's duals. Any duals give a bound, so it rests on no tolerance.
    """
    unit = run.scale.typical / _TYPICAL
    job, costs = _job(program, unit, integral=False)
    answer = run_highs(job, run, math.inf)
    if _is_infeasible(answer.status):
        return Outcome(None, math.inf, True)
    bound = 0.0
    if answer.duals is not None:
        is_equation = program.lower > -math.inf
        duals = np.where(is_equation, answer.duals, np.minimum(answer.duals, 0))
        reduced = np.minimum(costs - program.matrix.T @ duals, 0) * program.column_upper
        rounding = 1e-15 * (abs(program.matrix).T @ np.abs(duals)).sum()
        bound = max(0.0, math.fsum(duals * program.upper) + math.fsum(reduced) - rounding)
    labels = None if answer.values is None else program.labels(answer.values)
    return Outcome(labels, program.constant + bound * unit, answer.status == "kOptimal")


def solve_integer(
    program: Program, run: Run, start: Array | None, report: Callable[[Outcome], None], effort: Effort
) -> Outcome:
    """Solve the integer program by branch and bound, within the effort.

    Args:
        start: (graph.n,) a labelling to start from.
        report: gets each improvement on the way.
    """
    # Large costs may hide small ones that the sample missed, so they get the finest unit that is trusted.
    largest_objective = min(program.objective_limit, float(program.costs.sum()))
    unit = min(run.scale.typical / _TYPICAL, max(run.scale.fine / _TYPICAL, largest_objective / _WELL_SCALED))
    outcome = _branch(program, unit, run, start, report, effort)
    if outcome.labels is None or not outcome.is_optimal:
        return outcome
    largest_paid = (program.costs * program.solution(outcome.labels)).max()
    if largest_paid < _LARGEST * unit:
        return outcome
    return _among_huge_costs(program, unit, outcome, run, effort)


def _among_huge_costs(
    program: Program, fine_unit: float, found: Outcome, run: Run, effort: Effort
) -> Outcome:
    """Improve on `found`, which pays a cost that was lowered to `_LARGEST`, and so may not be optimal.

    First the huge costs are chosen, in coarser units. Then they are fixed, and the others are chosen.
    """
    assert found.labels is not None
    best = found.labels
    bound = found.bound

    def paid(labels: Array | None) -> float:
        return math.inf if labels is None else float(program.costs @ program.solution(labels))

    # Solve again while the best labelling allows a unit that is at least 100 times finer than the last.
    unit = math.inf
    while fine_unit < paid(best) / _WELL_SCALED < unit / 100:
        unit = paid(best) / _WELL_SCALED
        visible_costs = np.where(program.costs < 1e-3 * unit, 0.0, program.costs)
        coarse = _branch(program._replace(costs=visible_costs), unit, run, None, lambda _: None, effort)
        bound = max(bound, coarse.bound)
        if coarse.labels is not None and paid(coarse.labels) < paid(best):
            best = coarse.labels

    is_huge = program.costs >= _LARGEST * fine_unit
    rest = program._replace(
        costs=np.where(is_huge, 0.0, program.costs),
        column_upper=np.where(is_huge, program.solution(best), program.column_upper),
    )
    polished = _branch(rest, fine_unit, run, best, lambda _: None, effort).labels
    return Outcome(polished if paid(polished) < paid(best) else best, bound, False)


def _branch(
    program: Program,
    unit: float,
    run: Run,
    start: Array | None,
    report: Callable[[Outcome], None],
    effort: Effort,
) -> Outcome:
    """Run HiGHS's branch and bound once, on the costs as `_job` lowers them."""
    job, costs = _job(program, unit, integral=True)
    if effort.nodes is not None:
        job["options"]["mip_max_nodes"] = effort.nodes
    if effort.first_solution:
        job["options"]["mip_max_improving_sols"] = 1
    if start is not None:
        job["start"] = program.solution(start)

    largest = float(costs.max(initial=0))
    relative_error = 1e-9 if largest <= _WELL_SCALED else 1e-6

    def safe_bound(bound: float) -> float:
        """Convert a bound of HiGHS to one on the energy.

        It is lowered, since HiGHS drops nodes that are within 1e-6 of its best solution, and its sums round.
        """
        safe = bound * (1 - relative_error) - 2e-6 - 1e-14 * largest
        return program.constant + unit * max(0.0, safe) if bound < math.inf else -math.inf

    def progress(values: Array | None, bound: float) -> None:
        labels = None if values is None else program.labels(values)
        report(Outcome(labels, safe_bound(bound), False))

    answer = Answer("abandoned")  # if the run ends meanwhile
    try:
        answer = run_highs(job, run, effort.until, progress)
    finally:
        if load() == "scipy" and answer.status != "kOptimal" and not _is_infeasible(answer.status):
            _recommend_highspy(run)
    if _is_infeasible(answer.status):
        return Outcome(None, math.inf, True)
    if answer.status not in ("kOptimal", "kTimeLimit", "kSolutionLimit", "kInterrupt"):
        return Outcome(None, -math.inf, False)
    labels = program.labels(answer.values) if answer.is_feasible and answer.values is not None else None
    return Outcome(labels, safe_bound(answer.bound), answer.status == "kOptimal" and labels is not None)


def _recommend_highspy(run: Run) -> None:
    """Tell of a search that SciPy left unfinished. highspy goes on from our labels, so it may get further."""
    if _UNFINISHED not in run.method:
        run.list_step(_UNFINISHED)
        message = "SciPy left an exact search unfinished; highspy may find a better labelling or bound"
        warnings.warn(f"{message}. {how_to_install('highspy')}", stacklevel=1)
