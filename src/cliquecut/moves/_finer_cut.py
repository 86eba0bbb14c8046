"""The true minimum of a binary submodular problem of pairs, after a cut of its rounded costs.

A residual that exceeds all rounding errors together is never cut, which decides nearly every variable. The
few others are cut again from the model's own costs, at scales as fine as they need.
"""

import numpy as np

from cliquecut._jit import Array
from cliquecut.flow._exact import ExactCut
from cliquecut.flow._network import Network
from cliquecut.flow._quanta import decide
from cliquecut.flow._topology import new_graph
from cliquecut.moves._driver import Driver
from cliquecut.problem._conditioning import conditioned
from cliquecut.problem._problem import Problem
from cliquecut.problem._quadratic import is_quadratic, quadratic_form

UNDECIDED = -1
# The label of a node on each side of the cut: OUTSIDE, FREE, SOURCE and SINK.
_LABEL_BY_SIDE = np.array([UNDECIDED, UNDECIDED, 1, 0], np.int8)


def needs_finer_cut(problem: Problem, cut_error: float) -> bool:
    """Return True if a cut that may be off by `cut_error` is no proof, and a finer one would be."""
    is_proof = cut_error <= 0 or (cut_error < 1 and problem.is_whole)
    return not is_proof and is_quadratic(problem)


def decided_labels(network: Network, n_nodes: int, error_in_quanta: float) -> Array:
    """Return (n_nodes,) labels that rounding cannot have changed, or UNDECIDED, from a solved network."""
    side = np.empty(n_nodes + 1, np.uint8)
    decide(network, int(min(error_in_quanta + 1, 2**62)), side, np.empty(n_nodes, np.uint32))
    return np.asarray(_LABEL_BY_SIDE.take(side[:-1]))


def cut_finer(run: Driver, decided: Array) -> None:
    """Offer the run the minimum, with its proof.

    Args:
        decided: (n_variables,) the label that each variable has at the minimum, or UNDECIDED.
    """
    problem = run.problem
    labels = run.labels
    # The free variables are those that may have another label at the minimum, and are allowed to.
    free = np.flatnonzero(decided != labels)
    if problem.unary.inside is not None:
        free = free[problem.unary.inside[free]]
    free = free[problem.unary.at(free, 1 - labels[free]) < np.inf]
    if not len(free):
        run.exhaust(run.best.value)
        return

    form = quadratic_form(conditioned(problem, labels, free)[0], run.check)
    if form.constant == np.inf:
        run.exhaust(np.inf)
        return
    capacity = np.column_stack([form.tables[1, 0], form.tables[0, 1]]).ravel()
    cut = ExactCut(new_graph(form.ends, len(form.unary)), capacity, run.check)
    chosen = cut.solve(form.unary[:, 0] - form.unary[:, 1]).astype(np.int32)
    if cut.value == np.inf:
        run.exhaust(np.inf)
        return
    if (chosen[: len(free)] != labels[free]).any():
        labels = labels.copy()
        labels[free] = chosen[: len(free)]
        energy = run.price(labels)
        if energy < run.best:
            run.offer(labels, energy)

    # Pairs may repel by less than the first cut could see. This cut left those costs out, so the
    # bound is lower by as much.
    tails, heads = chosen[form.ends]
    left_out = form.tables[tails, heads, np.arange(len(tails))].sum(where=tails == heads)
    if left_out < np.inf:
        run.exhaust(run.best.value - float(left_out) - form.error)
