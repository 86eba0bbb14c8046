"""With two labels one cut ranges over all labellings, so an exact one is a proof."""

import numpy as np

from cliquecut.moves._engine import Engine
from cliquecut.moves._finer_cut import UNDECIDED, cut_finer, needs_finer_cut
from cliquecut.moves._kinds import Exchange
from cliquecut.moves._schedules import expand


def cut_two_labels(engine: Engine) -> None:
    """Solve a problem of two labels as far as cuts can. Does nothing to any other."""
    if engine.problem.n_labels != 2:
        return
    run = engine.run
    is_local = engine.room_for_flows > 0 and not engine.network.has_hubs and engine.problem.is_submodular
    if is_local and engine.slack < np.inf and engine.flows.is_certified(0) and engine.flows.is_certified(1):
        # A submodular function is least where no subset and no superset is lower: where neither label
        # can expand. Those moves work only around what has changed.
        expand(engine)
        if engine.slack < np.inf:
            run.exhaust(engine.energy.value - 2 * engine.slack)
    if run.is_solved:
        return
    engine.flows.doubt_all()
    changed = True
    while changed and not run.is_solved:  # once huge costs are gone, the next cut is finer
        engine.slack = 0.0
        changed = engine.move(Exchange(0, 1))
        if engine.slack < np.inf:
            run.exhaust(engine.energy.value - engine.slack)
            if engine.decided is not None:
                break
    _finish_exactly(engine)
    if is_local and len(engine.flows.of(0)):
        np.negative(engine.flows.of(1), out=engine.flows.of(0))  # its network is the mirror image
        engine.slack = 0.0
        expand(engine)


def _finish_exactly(engine: Engine) -> None:
    """Go from the minimum of the rounded costs to the true one."""
    run = engine.run
    decided = engine.decided if engine.slack < np.inf else None
    engine.decided = None
    if not needs_finer_cut(engine.problem, engine.slack):
        return
    if decided is None:
        if not engine.problem.is_submodular:
            return
        decided = np.full(engine.problem.n_variables, UNDECIDED, np.int8)
    cut_finer(run, decided)
    if run.best < engine.energy:
        engine.impose(run.labels)
