"""The smaller problem that is left when most variables keep their labels."""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._dense import DenseUnary
from cliquecut.problem._problem import Problem


def conditioned(problem: Problem, labels: Array, free: Array) -> tuple[Problem, Array]:
    """Return the problem of the `free` variables if all others keep their `labels`, and its variables.

    Its first variables are those of `free`. Then come their neighbours, each of which may take its own
    label only. The problem must have no groups and no label-set cost.

    Args:
        labels: (n_variables,).
        free: (n_free,) distinct variables inside the mask.
    """
    is_free = np.zeros(problem.n_variables, bool)
    is_free[free] = True
    touched = [[part.subset(_cliques_on(part, is_free)) for part in term.parts] for term in problem.terms]
    members = np.concatenate([free, *(part.scopes.ravel() for parts in touched for part in parts)])
    neighbours = np.unique(members[~is_free[members]])

    position = np.empty(problem.n_variables, np.uint32)
    position[free] = np.arange(len(free))
    position[neighbours] = len(free) + np.arange(len(neighbours))
    terms = []
    for term, parts in zip(problem.terms, touched, strict=True):
        renumbered = [part._replace(scopes=position[part.scopes]) for part in parts if len(part.present)]
        terms.append(term._replace(parts=renumbered))

    neighbour_costs = np.where(np.arange(problem.n_labels) == labels[neighbours, None], 0.0, math.inf)
    unary = DenseUnary(np.vstack([problem.unary.dense(free), neighbour_costs]), None)
    return Problem(unary, terms, None), np.concatenate([free, neighbours])


def _cliques_on(part: Cliques, is_free: Array) -> Array:
    """List the cliques that have a free member, given (n_variables,) flags."""
    if not part.is_stencil:
        return np.flatnonzero(is_free[part.scopes].any(axis=0) & part.present).astype(np.uint32)
    is_touched = np.zeros(len(part.present), bool)
    for offset in part.offsets.tolist():
        shifted = is_free[offset : offset + len(is_touched)]
        is_touched[: len(shifted)] |= shifted
    return np.flatnonzero(is_touched & part.present).astype(np.uint32)
