"""How smooth the cliques' costs are, judged from a sample: before descent, and at its result."""

import enum
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import USER_FUNCTION_ERRORS

# Cliques sampled from each part. These are round choices.
_SHAPE_SAMPLE = 16
_ROUGHNESS_SAMPLE = 1024

# The least share of a cost at a third of the label range that comes from the second half of the way there.
# A logarithm, as in a Field of Experts, has 0.1 or more.
_LEAST_LATE_GROWTH = 0.05
_WIDE = 4  # labels: the spacing of the second differences that those of adjacent labels are compared with


class Growth(enum.IntEnum):
    """How a clique's cost changes as one member strays from the others. Later ones suit descent better."""

    UNORDERED = enum.auto()  # a short way costs about as much as a long one, or is forbidden
    CAPPED = enum.auto()  # it levels off, so that a far member feels no pull
    STEADY = enum.auto()


class Roughness(NamedTuple):
    """How far the cliques' costs around a labelling are from a smooth function of real values."""

    paid: float  # the energy above that of the cheapest unary costs and of cliques that agree
    rounding: float  # the energy that rounding real values adds, on average
    kink: float  # the curvature over one label, by that over several: 1 if smooth, up to 4 at a corner


def growth(problem: Problem) -> Growth:
    """Return the least suitable growth among the problem's terms."""
    for term in problem.terms:
        is_ragged = term.lookup is not None and term.lookup.shapes.min() < problem.n_labels
        if term.groups is not None or is_ragged:
            return Growth.UNORDERED
    try:
        growths = [_growth_of(part, problem.n_labels) for part in problem.parts() if part.present.any()]
    except USER_FUNCTION_ERRORS:  # a function need not price labels that the unaries forbid
        return Growth.UNORDERED
    return min(growths, default=Growth.UNORDERED)


def _growth_of(part: Cliques, n_labels: int) -> Growth:
    ids = _sample(part, _SHAPE_SAMPLE)
    flat = np.full((part.size, len(ids)), n_labels // 2)
    with np.errstate(invalid="ignore", over="ignore"):
        near, midway, far = (
            np.abs(_rises(part, ids, flat, step)).sum() + np.abs(_rises(part, ids, flat, -step)).sum()
            for step in (1, n_labels // 6, n_labels // 3)
        )
    if not 0 < far < np.inf or not near <= far / 2:
        return Growth.UNORDERED
    return Growth.STEADY if far - midway >= _LEAST_LATE_GROWTH * far else Growth.CAPPED


def roughness(problem: Problem, labels: Array, cheapest: Array) -> Roughness:
    """Measure the costs around `labels`, given the `cheapest` labels. Both are (n_variables,).

    The figures are NaN if some cost nearby is infinite, or cannot be computed.
    """
    paid = float((problem.unary.chosen(labels) - problem.unary.chosen(cheapest)).sum())
    curvatures = np.zeros(2)  # over one label, and over `_WIDE`
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            for part in problem.parts():
                ids = _sample(part, _ROUGHNESS_SAMPLE)
                factor = np.count_nonzero(part.present) / max(len(ids), 1)
                own = labels[part.members(ids)].clip(_WIDE, problem.n_labels - 1 - _WIDE)
                agreeing = np.broadcast_to(own[0], own.shape)
                paid += factor * np.abs(part.costs(ids, own) - part.costs(ids, agreeing)).sum()
                for i, step in enumerate((1, _WIDE)):
                    second_differences = _rises(part, ids, own, step) + _rises(part, ids, own, -step)
                    curvatures[i] += factor * np.abs(second_differences).sum() / step**2
    except USER_FUNCTION_ERRORS:
        curvatures[:] = np.nan
    if not np.isfinite(paid + curvatures.sum()):
        return Roughness(np.nan, np.nan, np.nan)
    narrow, wide = curvatures
    # A rounding error has the variance 1/12, and costs half the curvature times that.
    return Roughness(paid, narrow / 24, narrow / wide if wide else 1.0)


def _sample(part: Cliques, count: int) -> Array:
    """Return the ids of up to `count` cliques. They are random, since a stride may follow a grid's column."""
    ids = part.ids()
    return np.random.default_rng(0).choice(ids, min(count, len(ids)), replace=False)


def _rises(part: Cliques, ids: Array, labels: Array, step: int) -> Array:
    """Return the rise of cost (size, len(ids)) as each member alone adds `step` to its label in `labels`."""
    shifts = step * np.eye(part.size, dtype=np.int32)
    shifted = labels[:, None, :] + shifts[:, :, None]  # (member, member that moves, clique)
    costs = part.costs(np.tile(ids, part.size), shifted.reshape(part.size, -1))
    return np.asarray(costs.reshape(labels.shape) - part.costs(ids, labels))
