"""Finding the cliques of three variables in a line, and reading their costs as a function of two slopes."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import USER_FUNCTION_ERRORS

_SAMPLE = 1024  # labellings of a clique that its cost function is tried on; a round number
_TOLERANCE = 1e-6  # of a jump's cost: differences below this are rounding
# Messages have 16 bits, so the next two limit the range of costs. With both, a bend of median weight still
# costs about one unit.
_DEAREST_JUMP = 256  # times the cheapest bend
_HEAVIEST = 8  # times the median weight


class Line(NamedTuple):
    """A stencil of three evenly spaced members, whose cost stays the same if all labels rise together.

    A slope is the label of a member less that of the one before it. Costs count from the cheapest.
    """

    step: int  # from a member's flat index to the next one's
    weights: Array  # (n_variables,) float32, from 0 to 1: the weight of the clique around each variable
    bends: Array  # (slopes, slopes): the cost at weight 1, by the first and second slope; 0 is in the middle
    jump: float  # the cost at weight 1 that stands for all steeper slopes, and caps `bends`
    is_capped: bool  # no labelling seems to cost more than `jump`, and no weight was clipped


def lines_of(problem: Problem, steepest: int) -> list[Line]:
    """Return the parts that are such stencils, with their costs for slopes of up to `steepest` labels."""
    if problem.n_labels < 3:
        return []
    steepest = min(steepest, (problem.n_labels - 1) // 2)
    try:
        lines = [_line(problem, part, steepest) for part in problem.parts() if _is_straight(part)]
    except USER_FUNCTION_ERRORS:
        return []
    return [line for line in lines if line is not None]


def _is_straight(part: Cliques) -> bool:
    if part.size != 3 or not part.is_stencil or len(part.rows):
        return False
    first, middle, last = sorted(part.offsets.tolist())
    return bool(middle - first == last - middle and part.weights.min() >= 0 and part.present.any())


def _line(problem: Problem, part: Cliques, steepest: int) -> Line | None:
    """Return None unless the costs seem to follow from the slopes, and to be lowest if nothing bends."""
    n_labels = problem.n_labels
    slopes = np.arange(-steepest, steepest + 1)
    before, after = np.meshgrid(slopes, slopes, indexing="ij")
    shapes = np.stack([-before.ravel(), np.zeros(before.size, int), after.ravel()])
    bends = _costs(part, n_labels // 2 + shapes).reshape(before.shape)
    flat = bends[steepest, steepest]
    if flat == math.inf:
        return None

    rng = np.random.default_rng(0)
    anywhere = rng.integers(n_labels, size=(3, _SAMPLE))
    sampled = _costs(part, anywhere) - flat
    bends -= flat
    dearest = max(sampled.max(), bends.max())
    cheapest_bend = bends[bends > 0].min(initial=math.inf)
    if cheapest_bend == math.inf:
        cheapest_bend = sampled[sampled > 0].min(initial=math.inf)
    jump = min(dearest, _DEAREST_JUMP * cheapest_bend)
    if not 0 < jump < math.inf or min(sampled.min(), bends.min()) < -_TOLERANCE * jump:
        return None
    lowered = _costs(part, anywhere - anywhere.min(axis=0)) - flat
    if not np.allclose(lowered, sampled, rtol=_TOLERANCE, atol=_TOLERANCE * jump):
        return None

    first, middle, _ = sorted(part.offsets.tolist())
    own = np.where(part.present, part.weights, 0)[: problem.n_variables - middle]
    heaviest = float(part.weights.max())
    if len(part.weights) > 1:
        heaviest = min(heaviest, _HEAVIEST * float(np.median(own[own > 0])))
    weights = np.zeros(problem.n_variables, np.float32)
    weights[middle : middle + len(own)] = np.minimum(own, heaviest) / heaviest
    is_capped = bool(jump == dearest and heaviest >= own.max())
    return Line(middle - first, weights, heaviest * bends.clip(0, jump), heaviest * jump, is_capped)


def _costs(part: Cliques, labels: Array) -> Array:
    """Return the unweighted costs of (3, count) labels, which are in the order of the variables."""
    ranks = np.argsort(np.argsort(part.offsets))
    return part._replace(weights=np.ones(1)).costs(np.zeros(labels.shape[1], np.uint32), labels[ranks])
