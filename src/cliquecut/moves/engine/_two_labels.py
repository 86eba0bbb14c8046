"""Problems of two labels, where one cut ranges over all labellings, so that an exact cut is a proof."""

import math

import numpy as np

from cliquecut.moves._colouring import known_labels
from cliquecut.moves._finer_cut import UNDECIDED, cut_finer, needs_finer_cut
from cliquecut.moves._kinds import Exchange, Expand
from cliquecut.moves.engine._engine import Engine


def cut_two_labels(engine: Engine) -> None:
    """Solve a problem of two labels as far as cuts can. Do nothing to any other problem."""
    if engine.problem.n_labels != 2:
        return
    # Only an editable engine keeps flows for two labels.
    can_repair = engine._n_budgeted_flows > 0 and not engine.has_hubs and engine.problem.is_submodular
    if can_repair:
        _repair_after_edits(engine)
    if engine.run.is_solved:
        return
    _cut_whole(engine)
    _finish_exactly(engine)
    if can_repair:
        _prepare_for_edits(engine)


def _repair_after_edits(engine: Engine) -> None:
    """Find and prove the minimum by expansions around the edits, if the last run left certified flows.

    A submodular function is least where no subset and no superset is lower: where neither label can expand.
    """
    flows = engine._flows
    if engine._cut_error == math.inf or not (flows.is_certified(0) and flows.is_certified(1)):
        return
    _expand_both(engine)
    if engine._cut_error < math.inf:
        engine.run.exhaust(engine.energy.value - 2 * engine._cut_error)


def _cut_whole(engine: Engine) -> None:
    """Cut the whole problem, and again while that helps: once huge costs are gone, the next cut is finer."""
    run = engine.run
    engine.forget_proofs()
    has_helped = True
    while has_helped and not run.is_solved:
        engine._cut_error = 0.0
        has_helped = engine.move(Exchange(0, 1))
        if engine._cut_error < math.inf:
            run.exhaust(engine.energy.value - engine._cut_error)
            if engine._decided is not None:
                break


def _finish_exactly(engine: Engine) -> None:
    """Go from the minimum of the rounded costs to the true one."""
    run = engine.run
    decided = engine._decided if engine._cut_error < math.inf else None
    engine._decided = None
    if not needs_finer_cut(engine.problem, engine._cut_error):
        return
    if decided is None:
        if not engine.problem.is_submodular:
            return
        decided = np.full(engine.problem.n_variables, UNDECIDED, np.int8)
    cut_finer(run, decided)
    if run.best < engine.energy:
        engine.impose(run.labels)


def _prepare_for_edits(engine: Engine) -> None:
    """Turn the whole cut's flow into certified flows of both expansions, for `_repair_after_edits`."""
    flows = engine._flows
    if not len(flows.of(0)):
        return
    np.negative(flows.of(1), out=flows.of(0))  # label 0's network is the mirror image of label 1's
    engine._cut_error = 0.0
    _expand_both(engine)


def _expand_both(engine: Engine) -> None:
    engine.converge([(alpha, Expand(alpha)) for alpha in known_labels(engine.problem).tolist()])
