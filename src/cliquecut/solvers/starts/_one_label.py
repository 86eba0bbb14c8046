"""One label for all variables. The cheapest labels often break a band of allowed steps; this seldom does."""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.problem._problem import Problem
from cliquecut.problem._structure import Structure
from cliquecut.solvers.starts._start import Start

_SAMPLE = 256  # variables whose unary costs choose the label; a round number, not tuned


def _applies(problem: Problem, structure: Structure) -> bool:
    return problem.n_labels > 2 and (structure.seems_convex or structure.seems_ordered)


def _one_label(problem: Problem, check: Check) -> Array:
    """Take the label that is forbidden least often, and then cheapest. Who forbids it takes another."""
    unary = problem.unary
    rows = unary.dense(np.linspace(0, unary.n - 1, _SAMPLE).astype(int))
    is_allowed = rows < math.inf
    label = np.lexsort((rows.sum(axis=0, where=is_allowed), -is_allowed.sum(axis=0)))[0]
    labels = np.full(unary.n, label, np.int32)
    labels = np.where(unary.chosen(labels) < math.inf, labels, unary.cheapest())
    return labels if unary.inside is None else labels * unary.inside


ONE_LABEL = Start(_applies, _one_label)
