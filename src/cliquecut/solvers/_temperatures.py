"""The temperatures of annealing, from the costs themselves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array

# Of the median rise at a local minimum. Spin glasses freeze at about a third of that.
_HOT = 0.4
_COLD = 1 / 6  # of a small rise, which is then made in one visit of 400
_BLOCKED = 1e3  # small rises: such a change breaks a constraint, and says nothing of the scale


class Cooling(NamedTuple):
    """A temperature for each sweep, falling geometrically from `hot` to `cold`."""

    hot: float
    cold: float
    sweeps: int

    def batches(self, size: int, first: int = 0) -> Iterator[Array]:
        """Yield the temperatures from the sweep `first` on. A long schedule is never held whole."""
        for start in range(first, self.sweeps, size):
            progress = np.arange(start, min(start + size, self.sweeps)) / max(1, self.sweeps - 1)
            yield self.hot * (self.cold / self.hot) ** progress


def cooling(rises: Array, sweeps: int, typical: float) -> Cooling:
    """Falling temperatures. `rises` is what each variable's cheapest change costs at a local minimum."""
    rises = rises[(rises > 1e-6 * typical) & np.isfinite(rises)]
    small = min(float(np.quantile(rises, 0.1)), _BLOCKED * typical) if len(rises) else typical
    rises = rises[rises <= _BLOCKED * small]
    usual = float(np.median(rises)) if len(rises) else small
    return Cooling(_HOT * usual, _COLD * small, sweeps)
