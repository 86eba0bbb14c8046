"""How large a model's cost differences are, judged from a sample. Everything here scales with the costs."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut.model._cliques import Cliques
from cliquecut.model._model import Model

_SAMPLE = 256
_DRAWS = np.random.default_rng(0).random((17, _SAMPLE))
_FINEST_DIVISOR = 2.0**-16


class Scale(NamedTuple):
    typical: float  # the median difference in the term where that is least
    strongest: float  # ... and in the clique term where it is greatest
    unit: float  # divides all sampled differences, if anything does

    def quantum(self, finest: float) -> float:
        """A step just above `finest` in which multiples of `unit` are exact."""
        return math.ldexp(self.unit, math.ceil(math.log2(finest / self.unit) - 1e-6))

    def rounding(self, energy: float) -> float:
        """What to take from an energy that is optimal but for the rounding of its sum, to get a bound."""
        return 1e-3 * self.tolerance(energy) if energy < math.inf else 0.0

    def tolerance(self, energy: float) -> float:
        return min(1e-9 * abs(energy), 1e-4 * self.typical) + 1e-9 * self.typical + 4e-14 * abs(energy)


def measure_scale(model: Model) -> Scale:
    n, n_labels = model.n_variables, model.n_labels
    if not n:
        return Scale(1.0, 1.0, 1.0)
    labels = (_DRAWS[1:] * n_labels).astype(np.int32)
    rows = model._unary.dense((_DRAWS[0, : max(4, _SAMPLE * 4 // n_labels)] * n).astype(np.intp))
    samples = [rows.ravel()]
    for part in model._parts():
        ids = (_DRAWS[0] * len(part.present)).astype(np.uint32)
        ids = ids[part.present[ids]]
        ids = np.resize(ids if len(ids) else part.ids(), _SAMPLE)
        # Rows of four: one clique under an even labelling and three random ones.
        x = labels[np.arange(part.size) % len(labels)]
        x[:, ::4] = x[0, ::4]
        ids = np.repeat(ids[::4], 4)
        samples.append(_sample_costs(model, part, ids, x))
    samples += [np.outer(groups.weights[:_SAMPLE], (0, 1, 0, 1)).ravel() for groups in model._groups()]
    label_set_cost = model._label_set_cost()
    if label_set_cost is not None and not any(
        np.ptp(sample[np.isfinite(sample)]) for sample in samples if np.isfinite(sample).any()
    ):
        samples.append(
            np.array(
                [
                    label_set_cost._value(_DRAWS[1, np.arange(n_labels) * k % _SAMPLE] < k / 16)
                    for k in range(1, 17)
                ]
            )
        )
    medians, unit = [], 0.0
    for index, sample in enumerate(samples):
        steps = np.empty(len(sample))
        steps = np.sort(steps[: _spreads(sample, 4 if index else n_labels, steps)])
        medians.append(float(steps[len(steps) // 2]) if len(steps) else 0.0)
        samples[index] = steps
    typical = min((median for median in medians if median), default=1.0)
    for steps in samples:
        unit = _common_divisor(steps, unit, typical)
    divides = unit > _FINEST_DIVISOR * typical
    return Scale(
        typical, max([typical, *medians[1:]]), typical / round(typical / unit) if divides else typical
    )


def _sample_costs(model: Model, part: Cliques, ids: Array, x: Array) -> Array:
    # Only allowed labels are priced: a user's function need not cope with the others.
    members = part.members(ids)
    forbidden = model._unary.costs[members, x] == math.inf
    if forbidden.any():
        x[forbidden] = model._unary.dense(members[forbidden]).argmin(axis=1)
    return part.costs(ids, x)


@kernel
def _spreads(costs: Array, width: int, out: Array) -> int:
    """List how far each finite cost lies above the least of its row, leaving out rounding noise."""
    count = 0
    for start in range(0, len(costs), width):
        row, least = costs[start : start + width], math.inf
        for cost in row:
            least = min(least, cost)
        for cost in row:
            if 1e-13 * abs(least) < cost - least < math.inf:
                out[count] = cost - least
                count += 1
    return count


@kernel
def _common_divisor(values: Array, divisor: float, typical: float) -> float:
    """Euclid's algorithm, forgiving rounding noise. A result near zero means that there is no divisor."""
    noise = 1e-7 * typical
    for value in values:
        if value < 1e4 * typical:
            while value > noise:
                divisor, value = value, abs(divisor - value * np.rint(divisor / value))
            if (
                divisor > _FINEST_DIVISOR * typical
                and abs(typical / divisor - np.rint(typical / divisor)) < 1e-3
            ):
                divisor = typical / max(1.0, np.rint(typical / divisor))
    return divisor
