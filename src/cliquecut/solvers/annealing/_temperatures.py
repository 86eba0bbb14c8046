"""The temperatures of annealing, chosen from the costs.

A variable's *rise* is what its cheapest change of label costs at a local minimum. A *small rise* is the
one at the tenth percentile.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array

# The first temperature, as a share of the median rise. Spin glasses freeze at about a third of it, and
# sweeps far above that point are wasted.
_HOT = 0.4
# The last temperature, as a share of a small rise. Such a change is then made in one visit of e⁶, or 400.
_COLD = 1 / 6
# In small rises. A larger rise is taken to break a constraint, and is ignored. This is far below the limit
# for huge costs elsewhere, since a penalty of 1e4 must not set the temperature either.
_CONSTRAINT_RISE = 1e3
# In typical costs. A smaller rise is a tie up to rounding, and is ignored. A round choice.
_TIE = 1e-6


class Schedule(NamedTuple):
    """One temperature for each of `sweeps` sweeps, falling geometrically from `hot` to `cold`."""

    hot: float
    cold: float
    sweeps: int
    first_sweep: int = 0  # the sweeps before this one are skipped

    def batches(self, size: int) -> Iterator[Array]:
        """Yield the temperatures, up to `size` at a time, so that a long schedule takes little memory."""
        for start in range(self.first_sweep, self.sweeps, size):
            progress = np.arange(start, min(start + size, self.sweeps)) / max(1, self.sweeps - 1)
            yield self.hot * (self.cold / self.hot) ** progress


def schedule_from_rises(rises: Array, sweeps: int, typical_cost: float) -> Schedule:
    """Return a schedule that melts a local minimum with these `rises`, (n,), and freezes it again."""
    rises = rises[(rises > _TIE * typical_cost) & np.isfinite(rises)]
    small_rise = typical_cost
    if len(rises):
        small_rise = min(float(np.quantile(rises, 0.1)), _CONSTRAINT_RISE * typical_cost)
    rises = rises[rises <= _CONSTRAINT_RISE * small_rise]
    median_rise = float(np.median(rises)) if len(rises) else small_rise
    return Schedule(_HOT * median_rise, _COLD * small_rise, sweeps)
