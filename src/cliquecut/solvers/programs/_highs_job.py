"""One call of HiGHS, and the loop of the child process that makes such calls.

The child runs this module's code alone, so it imports nothing of cliquecut, and messages are plain data.

HiGHS is called through highspy if that is installed, and otherwise through SciPy, which has its own copy.
SciPy takes no start, reports nothing on the way, and cannot be interrupted except by ending its process.
"""

import functools
import math
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

# A job has these keys:
#   "model": the arguments of `Highs.passModel`.
#   "options": HiGHS's options, by name.
#   "start": a solution, (n_columns,), or None.
#   "deadline": when to give up, by `time.monotonic`.
HighsJob = dict[str, Any]
# A message is ("ready", None), ("progress", (solution or None, bound)), ("answer", fields) or
# ("error", exception).
Message = tuple[str, Any]

# Both are in seconds, and are round choices.
_BOUND_INTERVAL = 0.05  # between messages that only raise the bound, which would otherwise flood the pipe
_PARENT_INTERVAL = 0.1  # between the child's checks that its parent lives


@functools.cache
def load() -> str:
    """Import HiGHS, and return the name of the package that has it."""
    try:
        import highspy  # noqa: F401
    except ModuleNotFoundError:
        import scipy.optimize  # noqa: F401

        return "scipy"
    return "highspy"


def work(job: HighsJob, send: Callable[[Message], None], stop: threading.Event | None = None) -> None:
    """Solve, and send every improving solution. The last message is the answer or an error.

    HiGHS keeps one scheduler for each thread that calls it, and refuses another thread count for it
    later. So call this on a new thread, which also leaves a user's own HiGHS alone.
    """
    try:
        send(("answer", _solve(job, send, stop) if load() == "highspy" else _solve_by_scipy(job)))
    except Exception as error:
        send(("error", error))


def _solve(job: HighsJob, send: Callable[[Message], None], stop: threading.Event | None) -> dict[str, Any]:
    """Run HiGHS on a job, and return the fields of an `Answer`."""
    import highspy

    highs: Any = highspy.Highs()
    for name, value in {"output_flag": False, **job["options"]}.items():
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            raise RuntimeError(f"HiGHS refused the option {name}={value!r}")
    if highs.passModel(*job["model"]) == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the program")
    if job["start"] is not None:
        highs.setSolution(len(job["start"]), np.arange(len(job["start"]), dtype=np.int32), job["start"])
    bound = 0.0
    sent_at = 0.0

    def on_solution(event: Any) -> None:
        send(("progress", (np.array(event.data_out.mip_solution), bound)))

    def on_node(event: Any) -> None:
        nonlocal bound, sent_at
        if event.data_out.mip_dual_bound > bound and time.monotonic() > sent_at + _BOUND_INTERVAL:
            bound = event.data_out.mip_dual_bound
            sent_at = time.monotonic()
            send(("progress", (None, bound)))

    highs.cbMipImprovingSolution.subscribe(on_solution)
    highs.cbMipInterrupt.subscribe(on_node)
    if stop is not None:
        for callback in (highs.cbSimplexInterrupt, highs.cbIpmInterrupt, highs.cbMipInterrupt):
            callback.subscribe(lambda event: event.interrupt() if stop.is_set() else None)
    highs.setOptionValue("time_limit", max(job["deadline"] - time.monotonic(), 1e-3))
    try:
        highs.run()
    finally:
        highspy.Highs.resetGlobalScheduler(True)  # ends this thread's helpers
    solution = highs.getSolution()
    info = highs.getInfo()
    return {
        "status": highs.getModelStatus().name,
        "values": np.array(solution.col_value) if solution.value_valid else None,
        "duals": np.array(solution.row_dual) if solution.dual_valid else None,
        "is_feasible": info.primal_solution_status == 2,  # kSolutionStatusFeasible
        "bound": info.mip_dual_bound,
    }


def _solve_by_scipy(job: HighsJob) -> dict[str, Any]:
    """Run SciPy's HiGHS on a job, and return the fields of an `Answer`."""
    from scipy.optimize import linprog
    from scipy.sparse import csc_array

    n_columns, n_rows = job["model"][:2]
    costs, column_lower, column_upper, lower, upper, starts, rows, entries, is_integer = job["model"][6:]
    matrix = csc_array((entries, rows, starts), (n_rows, n_columns)).tocsr()
    n_equations = np.count_nonzero(lower == upper)  # they come first, and other rows have no lower bound
    # SciPy cannot be told to stop at the first solution, but any solution closes a gap that is infinite.
    takes_first = "mip_max_improving_sols" in job["options"]
    found = linprog(
        costs,
        matrix[n_equations:],
        upper[n_equations:],
        matrix[:n_equations],
        upper[:n_equations],
        np.column_stack([column_lower, column_upper]),
        integrality=is_integer,
        options={
            "time_limit": max(job["deadline"] - time.monotonic(), 1e-3),
            "mip_rel_gap": math.inf if takes_first else job["options"]["mip_rel_gap"],
            "mip_max_nodes": job["options"].get("mip_max_nodes"),
        },
    )
    status = {0: "kOptimal", 1: "kTimeLimit", 2: "kInfeasible"}.get(found.status, "kSolutionLimit")
    if not is_integer.any() and found.x is not None:
        duals = np.concatenate([found.eqlin.marginals, found.ineqlin.marginals])
        return {"status": status, "values": found.x, "duals": duals}
    bound = found.get("mip_dual_bound", -math.inf)
    if takes_first and found.x is not None and found.mip_gap > 0:
        status = "kSolutionLimit"
        bound = -math.inf
    solutions = [values for values in (found.x, job["start"]) if values is not None]
    best = min(solutions, key=costs.dot, default=None)
    return {"status": status, "values": best, "is_feasible": best is not None, "bound": bound}


def _exit_with(parent: int) -> None:
    """End this process once it has another parent, which is how POSIX shows that the first has ended."""
    while os.getppid() == parent:
        time.sleep(_PARENT_INTERVAL)
    os._exit(0)


def _serve() -> None:
    """Work on the jobs from stdin, until that closes or the parent ends.

    The parent's end alone does not close stdin if a process that it forked still holds the pipe.
    """
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    load()  # on Windows, loading a library waits for a pending read of stdin

    channel = os.fdopen(os.dup(1), "wb")
    lock = threading.Lock()
    os.dup2(2, 1)  # so that nothing printed gets among the messages

    def send(message: Message) -> None:
        with lock:
            pickle.dump(message, channel, pickle.HIGHEST_PROTOCOL)
            channel.flush()

    try:
        send(("ready", None))
        while True:
            threading.Thread(target=work, args=(pickle.load(sys.stdin.buffer), send)).start()
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
