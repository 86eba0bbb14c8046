"""Convex unaries with pairs that cost a convex function of a - b: jump moves, and their proof."""

import math

from cliquecut.moves._jumps import bisect, jump, jump_by
from cliquecut.moves.engine import Engine
from cliquecut.solvers._run import Run


def descend(run: Run, convexity_error: float | None, *, is_linear: bool) -> None:
    """Reach the optimum of convex costs, and prove it if possible.

    Args:
        convexity_error: a bound on the energy by which the costs miss being convex. If it is None,
            nothing is proved.
        is_linear: the pairs cost `w · |a - b|`, so that bisection applies.
    """
    engine = Engine(run)
    if is_linear:
        bisect(engine)
    else:
        jump(engine)
    if convexity_error is None:
        jump_by(engine, 1)
        return

    with engine.proving() as cut_error:
        jump_by(engine, 1)
    # The optimum is at most this many unit jumps away, and convexity lets none gain more than the first.
    n_jumps = 2 * (run.problem.n_labels - 1)
    if cut_error() < math.inf and run.energy < math.inf:
        run.exhaust(run.energy - n_jumps * cut_error() - 2 * (n_jumps + 1) * convexity_error)
