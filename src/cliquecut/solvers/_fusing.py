"""Fusing a labelling into the best one of a run."""

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._rows import DenseRows
from cliquecut.moves._kinds import Fuse
from cliquecut.moves.engine import Engine, NetworkOptions
from cliquecut.problem._conditioning import conditioned
from cliquecut.solvers._run import Run

_MANY_VARIABLES = 2**16  # below which a whole network is too cheap to be worth avoiding. A round choice.
_FEW_DIFFERING = 1 / 8  # of the variables: with their neighbours, about half as many as a whole network has


def fuse_into_best(run: Run, labels: Array, *, roof: bool = True) -> None:
    """Offer a labelling, then fuse the worse of it and the former best into the better.

    Args:
        labels: (n_variables,).
        roof: solve the fusion by roof duality, which needs no bound on pairs that repel.
    """
    former = run.labels.copy()
    former_energy = run.best
    run.offer(labels)
    if run.is_solved:
        return
    worse = labels if run.best is former_energy else former
    if _differs_in_few(run, worse):
        _fuse_differing(run, worse, roof=roof)
    else:
        _fuse_all(run, worse, roof=roof)


def _differs_in_few(run: Run, labels: Array) -> bool:
    """Return True if the variables that differ from the best labelling make a far smaller problem."""
    problem = run.problem
    is_plain = isinstance(problem.unary.rows, DenseRows) and problem.label_set_cost is None
    if problem.n_variables < _MANY_VARIABLES or not is_plain or problem.groups():
        return False
    return bool(np.count_nonzero(labels != run.labels) <= _FEW_DIFFERING * problem.n_variables)


def _fuse_differing(run: Run, labels: Array, *, roof: bool) -> None:
    """Fuse in a problem of only the variables that differ, and their neighbours."""
    fused = run.labels.copy()
    differing = np.flatnonzero(labels != fused)
    if len(differing):
        smaller, variables = conditioned(run.problem, fused, differing)
        smaller.scale = run.scale
        with Run.under(run, smaller, fused[variables]) as part:
            part.begin()
            Engine(part, NetworkOptions(roof=roof)).move(Fuse(labels[variables]))
        fused[variables] = part.labels
        run.offer(fused)
    run.step()


def _fuse_all(run: Run, labels: Array, *, roof: bool) -> None:
    if roof not in run.fusing_engines:
        run.fusing_engines[roof] = Engine(run, NetworkOptions(roof=roof))
    engine = run.fusing_engines[roof]
    engine.impose(run.labels)
    engine.move(Fuse(labels))
