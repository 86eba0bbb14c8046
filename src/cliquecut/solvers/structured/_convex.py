"""Convex unaries, and pairs that cost a convex function of a - b: jumps, and their proof."""

import math

from cliquecut.model._rows import DenseRows
from cliquecut.moves._engine import Engine
from cliquecut.moves._jumps import bisect, jump, jump_by
from cliquecut.moves.network._quanta import Quanta, fine_quanta
from cliquecut.problem._convexity import table_dents, unary_dent
from cliquecut.problem._tables import pair_tables
from cliquecut.solvers._run import Run

_FINER = 2**6  # a proof multiplies one cut's rounding by the number of labels


def dent_of_unaries(run: Run) -> float:
    """How far they are from convex ones, in all; inf if they are not convex."""
    unary = run.problem.unary
    return unary_dent(unary.rows, unary.inside, run.check) if isinstance(unary.rows, DenseRows) else math.inf


def descend(run: Run, dent: float, *, is_linear: bool, most_entries: float) -> None:
    """Reach the optimum. It is proved unless over `most_entries` costs would have to be looked at."""
    engine = Engine(run)
    if is_linear:
        bisect(engine)
    else:
        jump(engine)
    dent += _dent_of_pairs(run, most_entries)
    if dent == math.inf:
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


def _dent_of_pairs(run: Run, most_entries: float) -> float:
    problem, total = run.problem, 0.0
    # A distance that seemed convex is so: that was no matter of sampling.
    parts = [part for term in problem.terms if term.distance is None for part in term.parts]
    if sum(len(part.rows) for part in parts) * problem.n_labels**2 > most_entries:
        return math.inf
    for part in parts:
        for _, tables, weights in pair_tables(part, problem.n_labels, run.check):
            total += float((table_dents(tables) * weights).sum())
    return total
