"""Convex unaries, and pairs that cost a convex function of a - b: jumps, and their proof."""

import math

from cliquecut.moves._engine import Engine
from cliquecut.moves._jumps import bisect, jump, jump_by
from cliquecut.moves.network._quanta import Quanta, fine_quanta
from cliquecut.solvers._run import Run

_FINER = 2**6  # a proof multiplies one cut's rounding by the number of labels


def descend(run: Run, dent: float | None, *, is_linear: bool) -> None:
    """Reach the optimum of convex costs, and prove it if `dent`, their error of convexity, is known."""
    engine = Engine(run)
    if is_linear:
        bisect(engine)
    else:
        jump(engine)
    if dent is None:
        jump_by(engine, 1)
        return
    engine.flows.doubt_all()
    engine.tracks_slack, engine.quanta = True, _proving_quanta(engine)
    jump_by(engine, 1, keyed=engine.quanta.are_exact)  # finer quanta would overflow the kept flows
    # The optimum is at most `steps` unit jumps away, and convexity lets none gain more than the first.
    steps = 2 * (run.problem.n_labels - 1)
    if engine.slack < math.inf and run.energy < math.inf:
        run.exhaust(run.energy - steps * engine.slack - 2 * (steps + 1) * dent)


def _proving_quanta(engine: Engine) -> Quanta:
    if engine.quanta.are_exact:
        return engine.quanta
    quanta = fine_quanta(engine.problem.scale, engine.layout.load(), stores_flows=False)
    if engine.problem.is_whole and quanta.per_cost >= 1:
        return quanta._replace(per_cost=1.0, are_exact=True)
    return quanta._replace(per_cost=quanta.per_cost * _FINER)
