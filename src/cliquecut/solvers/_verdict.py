"""The one place that says "optimal" or "infeasible". Solvers give bounds, never verdicts."""

import dataclasses
import math
from typing import NamedTuple

from cliquecut.model._sums import under_ceiling
from cliquecut.solvers._result import Record, Result, Status

# No proof leaves a wider gap than this share of the costs that the labelling pays, whatever seems typical.
WIDEST_GAP = 1e-7


class Verdict(NamedTuple):
    status: Status | None  # None if nothing is proved
    lower_bound: float


def judge(energy: float, bound: float, rounding: float) -> Verdict:
    """Hold a bound for the user's own model against the true energy of a labelling.

    A gap of up to `rounding` is put down to floating point. A bound further than that above the energy
    is refuted: the arithmetic behind it has failed, so nothing of it is kept.
    """
    if energy == math.inf:
        return Verdict("infeasible" if bound == math.inf else None, bound)
    if bound > energy + rounding:
        return Verdict(None, -math.inf)
    return Verdict("optimal" if energy - bound <= rounding else None, min(bound, energy))


def held_to_ceiling(result: Result, ceiling: float) -> Result:
    """Turn a result for the plain sum of costs into one for a model that forbids totals from `ceiling` on."""
    if ceiling == math.inf:
        return result
    history = tuple(
        Record(time, under_ceiling(energy, ceiling), under_ceiling(bound, ceiling))
        for time, energy, bound in result.history
    )
    if result.energy < ceiling:
        return dataclasses.replace(result, history=history)
    bound = under_ceiling(result.lower_bound, ceiling)
    status = result.status
    if bound == math.inf and status != "running":
        status = "infeasible"
    elif status == "optimal":  # the gap passed for rounding, but an allowed total may lie within it
        status = "converged"
    return dataclasses.replace(
        result, energy=math.inf, lower_bound=bound, status=status, history=history, ratio=None
    )
