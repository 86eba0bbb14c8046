"""The one place that says "optimal" or "infeasible". Solvers give bounds, never verdicts."""

import math
from typing import NamedTuple

from cliquecut.solvers._result import Status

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
