"""Roof duality (QPBO): a lower bound and persistent labels, for two labels and pairs of either sign.

The implication network has two nodes for each variable. Node `2u + a` is on the source side of the minimum
cut if variable u must have the label a. Every edge has a mirror image, which is its contrapositive.
"""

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
from cliquecut.problem._huge import floored, steps_per_cost
from cliquecut.problem._problem import prepare
from cliquecut.problem._quadratic import Quadratic, is_quadratic, quadratic_form
from cliquecut.problem._scale import Scale

UNDECIDED = -1

# In integer steps, added before rounding down. Costs such as tenths then round to what they stand for, so
# ties stay ties. It is a round choice: far above float64's error, and far below a step.
_NUDGE = 0.01
# In integer steps. The excess of all nodes together must fit int64.
_MOST_TOTAL_UNARY = 2.0**61
# If the flow may have filled a clipped cost, the cut is made again with steps this many times as large.
_COARSENING = 2.0**12
# The last of these cuts has steps of an eighth of a typical cost, so another would see nothing.
_MOST_CUTS = 3


class Roof(NamedTuple):
    """The result of roof duality."""

    labels: Array  # (n_variables,): the label that every optimum has, or UNDECIDED
    bound: float


def persistent_labels(model: Model) -> Array:
    """Find the labels that every optimum shares, as far as roof duality (QPBO) can tell.

    Args:
        model: it must have two labels, cliques of at most two members, and no label-set cost. Pairs need
            not be submodular.

    Returns:
        An integer array of the model's shape: 0 or 1 where the label is decided, and -1 elsewhere.

    Examples:
        The first variable prefers label 1, and its neighbour wants to differ. The last has no preference.

        >>> model = cc.Model([[3, 0], [0, 0], [0, 0]]).add(cc.Potts(), [(0, 1)], -1.0)
        >>> cc.persistent_labels(model).tolist()
        [1, 0, -1]

    References:
        P. L. Hammer, P. Hansen and B. Simeone, "Roof duality, complementation and persistency in quadratic
        0-1 optimization", Mathematical Programming 28, 1984.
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


def roof_dual(form: Quadratic, scale: Scale, check: Check) -> Roof:
    """Compute the roof dual with costs that are rounded down, so that its bound holds for the true ones."""
    undecided = np.full(len(form.unary), UNDECIDED, np.int32)
    if form.constant == math.inf:
        return Roof(undecided, math.inf)
    tails, heads, costs = _implications(form)
    per_cost = steps_per_cost(scale)
    n_large_unaries = np.count_nonzero(form.unary * per_cost > _MOST_TOTAL_UNARY / form.unary.size)
    most = min(LARGEST / 4, _MOST_TOTAL_UNARY // (1 + n_large_unaries))
    bound = -math.inf
    for _ in range(_MOST_CUTS):
        forward, backward = floored(costs, per_cost, most, _NUDGE)
        unary = floored(form.unary, per_cost, most, _NUDGE)
        edges = Edges(
            np.concatenate([tails, heads ^ 1]),
            np.concatenate([heads, tails ^ 1]),
            np.tile(forward, 2),
            np.tile(backward, 2),
        )
        excess = _excess(unary)
        network = minimum_cut(excess, edges, check)
        flow = int((excess.clip(0).astype(np.int64) - network.excess[:-1].clip(0)).sum())
        # Every cost is in the network twice.
        steps = flow / 2 - _NUDGE * (len(unary) + len(forward))
        bound = max(bound, form.constant - form.error + steps / per_cost)
        # Clipping changes nothing if the flow is too small to fill a clipped cost, or if none was clipped.
        if flow < most or max(costs.max(initial=0), form.unary.max(initial=0)) * per_cost <= most:
            is_forced = network.side[:-1] == SOURCE
            return Roof(np.where(is_forced[::2], 0, np.where(is_forced[1::2], 1, undecided)), bound)
        per_cost /= _COARSENING
    return Roof(undecided, bound)


def _implications(form: Quadratic) -> tuple[Array, Array, Array]:
    """Return each pair's edge without its mirror image: tails, heads, and (2, pairs) capacities both ways."""
    # In normal form a pair has costs on one diagonal only. Each says: this label of u implies that of v.
    repels = (form.tables[0, 0] > 0) | (form.tables[1, 1] > 0)
    costs = np.where(repels, form.tables[[0, 1], [0, 1]], form.tables[[0, 1], [1, 0]])
    return 2 * form.ends[0], 2 * form.ends[1] + repels, costs


def _excess(unary: Array) -> Array:
    """Return each node's excess, given (n_variables, 2) costs: what its label saves over the other."""
    return np.asarray(unary[:, ::-1] - unary).ravel()


def _exactly_forced(form: Quadratic) -> Array:
    """Return (n_variables, 2) flags of the labels that roof duality forces when no cost is rounded."""
    tails, heads, costs = _implications(form)
    ends = np.hstack([[tails, heads], [heads ^ 1, tails ^ 1]])
    cut = ExactCut(new_graph(ends, form.unary.size), np.tile(costs.T.ravel(), 2))
    return cut.solve(_excess(form.unary)).reshape(-1, 2)
