"""The roof dual of a problem with two labels and pairs of either sign."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check, no_check
from cliquecut.flow._exact import ExactCut
from cliquecut.flow._listed import LARGEST, Edges, minimum_cut
from cliquecut.flow._network import SOURCE
from cliquecut.flow._topology import new_graph
from cliquecut.model._model import Model, check_model
from cliquecut.problem._problem import prepare
from cliquecut.problem._quadratic import Quadratic, is_quadratic, quadratic_form
from cliquecut.problem._scale import Scale

UNDECIDED = -1
_QUANTUM = 2.0**-27  # of a typical cost: a tenth of what a proof may lose on each
_NUDGE = 0.01  # quanta, so that costs such as tenths round down to what they stand for, and ties stay ties


class Roof(NamedTuple):
    labels: Array  # that every optimum has, or UNDECIDED
    bound: float


def _implications(form: Quadratic) -> tuple[Array, Array, Array]:
    """Return each pair's edge without its mirror image: tails, heads, and (2, pairs) capacities both ways."""
    # In normal form a pair has costs on one diagonal only. Each says: this label of u implies that of v.
    repels = (form.tables[0, 0] > 0) | (form.tables[1, 1] > 0)
    costs = np.where(repels, form.tables[[0, 1], [0, 1]], form.tables[[0, 1], [1, 0]])
    return 2 * form.ends[0], 2 * form.ends[1] + repels, costs


def _exactly_forced(form: Quadratic) -> Array:
    """Return (variables, 2) flags of the labels that roof duality forces when no cost is rounded."""
    tails, heads, costs = _implications(form)
    ends = np.hstack([[tails, heads], [heads ^ 1, tails ^ 1]])
    cut = ExactCut(new_graph(ends, form.unary.size), np.tile(costs.T.ravel(), 2))
    return cut.solve((form.unary[:, ::-1] - form.unary).ravel()).reshape(-1, 2)


def roof_dual(form: Quadratic, scale: Scale, check: Check) -> Roof:
    """Hammer, Hansen and Simeone (1984). Node `2u + a` is on the source side if u must have the label a."""
    undecided = np.full(len(form.unary), UNDECIDED, np.int32)
    if form.constant == math.inf:
        return Roof(undecided, math.inf)
    tails, heads, costs = _implications(form)
    per_cost, bound = 1 / scale.quantum(_QUANTUM * scale.typical), -math.inf
    most = min(
        LARGEST / 4, 2.0**61 // (1 + np.count_nonzero(form.unary * per_cost > 2.0**61 / form.unary.size))
    )
    for _ in range(3):
        (forward, backward), unary = (
            np.floor(np.minimum(each * per_cost + _NUDGE, most)) for each in (costs, form.unary)
        )
        mirrored = (tails, heads ^ 1), (heads, tails ^ 1), (forward, forward), (backward, backward)
        excess = (unary[:, ::-1] - unary).ravel()
        network = minimum_cut(excess, Edges(*map(np.concatenate, mirrored)), check)
        is_forced, left = network.side[:-1] == SOURCE, network.excess[:-1].clip(0)
        flow = int((excess.clip(0).astype(np.int64) - left).sum())
        bound = max(
            bound, form.constant - form.error + (flow / 2 - _NUDGE * (len(unary) + len(forward))) / per_cost
        )
        if flow < most or max(costs.max(initial=0), form.unary.max(initial=0)) * per_cost <= most:
            return Roof(np.where(is_forced[::2], 0, np.where(is_forced[1::2], 1, undecided)), bound)
        per_cost *= 2.0**-12  # a cost that was lowered may have been used up
    return Roof(undecided, bound)


def persistent_labels(model: Model) -> Array:
    """The labels that roof duality (QPBO) decides: every optimum has them. The others are -1.

    The model must have two labels, and cliques of at most two members.
    """
    check_model(model)
    problem = prepare(model)
    if not is_quadratic(problem):
        raise ValueError(
            f"model is {model!r}; roof duality takes two labels, cliques of at most two members, "
            "and no label-set cost"
        )
    form = quadratic_form(problem, no_check)
    labels = roof_dual(form, problem.scale, no_check).labels
    # Rounding keeps ties such as 0.1 + 0.2 and 0.3 open, but loses tiny costs. So both cuts must agree.
    decided = np.flatnonzero(labels != UNDECIDED)
    if len(decided):
        is_confirmed = _exactly_forced(form)[decided, labels[decided]]
        labels[decided[~is_confirmed]] = UNDECIDED
    return problem.unary.shaped_labels(labels)
