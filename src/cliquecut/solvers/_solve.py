"""The public functions `solve` and `fuse`."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from cliquecut._checks import integer
from cliquecut._host import usable_cores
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
    """Minimise a model's energy.

    Args:
        model: the energy; it is not changed.
        method: `"auto"` inspects the costs and chooses. The others are `"expansion"`, `"swap"`, `"fusion"`
            and `"sospd"` (graph cuts), `"trws"` and `"bp"` (message passing), `"lp"`, `"exact"` and
            `"annealing"`. To set options, pass the solver itself, such as `SoSPD(proposals="gradient")`.
        init: a labelling to start from; the result is never worse. By default each variable starts
            at its cheapest label.
        time_limit: seconds after which the best labelling so far is returned. Compiling does not count.
        seed: the seed of the random choices that some methods make.
        threads: the most threads to use; by default, the cores that the process may use.
        callback: gets the `Result` so far after each step, and twice a second within a long one. It
            stops the run by returning true.
        progress: show a progress bar on stderr.

    Returns:
        A `Result` with the best `labels`, their `energy`, a `lower_bound` and a `status`. The status is
        `"optimal"` only if the bound proves it.

    Raises:
        KeyboardInterrupt: on Ctrl-C, with the best result so far as its attribute `result`.

    Notes:
        The same input, `seed` and `threads` give the same labels, unless a time limit intervenes. A time
        limit, the callback and Ctrl-C end any method, even during its set-up.

        If a step is refused as too large, or runs out of memory, the best labelling so far is returned, and
        `result.method` names the step, as in `"expansion+trws too large+fusion (short of memory)"`. `"auto"`
        goes on with its other steps, while a named method ends as `"stopped"`. Only a refusal before any
        work was done raises an error.

        Linear programs are solved by HiGHS in a child process, which ends with the run or with its parent.
        A tiny program first gets 0.4 s on one thread, with the same result; others use `threads`. If the
        child is killed, as for lack of memory, a `RuntimeWarning` says so and its program stays unsolved.

    Examples:
        The middle variable prefers label 1, but its neighbours outvote it.

        >>> model = cc.Model([[0, 3], [1, 0], [0, 3]]).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> result = cc.solve(model)
        >>> result.labels.tolist(), result.energy, result.status
        ([0, 0, 0], 1.0, 'optimal')
    """
    check_model(model)
    solver = solver_of(method)
    options = SolveOptions(
        init=init,
        seed=integer("seed", seed, minimum=0),
        threads=usable_cores if threads is None else checked_threads(threads),
        time_limit=checked_time_limit(time_limit),
        callback=checked_callback(callback),
        progress=progress,
    )
    return solve_with(solver_for(variables_of(model), solver), model, options)


def fuse(model: Model, first: ArrayLike, second: ArrayLike) -> Result:
    """Combine two labellings, variable by variable, into one that is at least as good as either.

    Args:
        model: the energy; it is not changed.
        first: a labelling, in the model's shape.
        second: another labelling.

    Returns:
        A `Result` whose `labels` are the fused labelling.

    Examples:
        Each labelling is right about one end of the chain.

        >>> model = cc.Model([[0, 3], [0, 1], [3, 0]]).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> cc.fuse(model, [0, 0, 0], [1, 1, 1]).labels.tolist()
        [0, 0, 1]

    References:
        V. Lempitsky, C. Rother, S. Roth and A. Blake, "Fusion Moves for Markov Random Field Optimization",
        IEEE TPAMI, 2010.
    """
    check_model(model)
    problem = prepare(model)
    labellings = [problem.unary.flat_labels("first", first), problem.unary.flat_labels("second", second)]
    better, worse = sorted(labellings, key=problem.energy)
    return solve(model, Fusion(proposals=[worse]), init=better)
