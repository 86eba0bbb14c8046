"""How large a model's cost differences are, judged from a sample."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut.model._cliques import Cliques
from cliquecut.model._unary import Unary
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.problem._terms import CliqueTerm

_SAMPLE = 256
_DRAWS = np.random.default_rng(0).random((17, _SAMPLE))
_FINEST_DIVISOR = 2.0**-16
# Huge costs that stand for constraints may outnumber the others. Ratios alone cannot tell that case from
# ordinary costs among negligible ones, so sizes decide.
_NEGLIGIBLE, _HUGE, _JUMP = 1e-3, 1e5, 1e4
_FINE = 1e3


class Scale(NamedTuple):
    typical: float  # the median difference in the term where that is least
    strongest: float  # ... and in the clique term where it is greatest
    unit: float  # divides all sampled differences, if anything does
    n_costs: int  # of variables and cliques
    small: float  # the lowest decile of the differences, in the term where that is least

    @property
    def fine(self) -> float:
        """A size of cost that a proof must heed, whatever the sample shows."""
        return min(self.typical, _FINE)

    def lowered_to(self, typical: float) -> "Scale":
        """Return the scale of the same model if costs of this size, or less, are the ones that matter."""
        return self._replace(typical=typical, strongest=typical) if typical < self.typical else self

    def quantum(self, finest: float) -> float:
        """A step just above `finest` in which multiples of `unit` are exact."""
        return math.ldexp(self.unit, math.ceil(math.log2(finest / self.unit) - 1e-6))

    def rounding(self, energy: float) -> float:
        """What to take from an energy that is optimal but for the rounding of its sum, to get a bound."""
        return min(1e-3 * self.tolerance(energy), 1e-12 * abs(energy)) if energy < math.inf else 0.0

    def tolerance(self, energy: float) -> float:
        """A gap that is too small to search for."""
        return min(1e-9 * abs(energy), 1e-4 * self.fine) + 1e-9 * self.fine + 4e-14 * abs(energy)

    def proof_tolerance(self, energy: float) -> float:
        """The widest gap that a finished search may put down to rounding: 1e-7 of a cost for each cost."""
        share = 1e-7 * self.n_costs
        return self.tolerance(energy) + min(share * self.typical, share * self.fine + 1e-7 * abs(energy))


def measure_scale(unary: Unary, cliques: list[CliqueTerm], label_set_cost: LabelSetTerm | None) -> Scale:
    n = unary.n
    parts = [part for term in cliques if term.groups is None for part in term.parts]
    grouped = [term.groups for term in cliques if term.groups is not None]
    if not n:
        return Scale(1.0, 1.0, 1.0, 0, 1.0)
    rows = unary.packed((_DRAWS[0, : max(4, _SAMPLE * 4 // unary.width)] * n).astype(np.intp))
    samples = [rows.ravel()]
    for part in parts:
        ids = (_DRAWS[0] * len(part.present)).astype(np.uint32)
        ids = ids[part.present[ids]]
        ids = np.resize(ids if len(ids) else part.ids(), _SAMPLE)
        samples.append(_sample_costs(unary, part, np.repeat(ids[::4], 4)))
    samples += [np.outer(groups.weights[:_SAMPLE], (0, 1, 0, 1)).ravel() for groups in grouped]
    terms = [_steps(sample, 4 if index else rows.shape[1]) for index, sample in enumerate(samples)]
    strongest = max((float(steps[len(steps) // 2]) for steps in terms[1:] if len(steps)), default=0.0)
    typical = min(map(_ordinary, terms))
    if typical >= _HUGE:  # the costs that matter may be so few that the sample missed them
        terms += _all_steps(unary, cliques, label_set_cost, samples[1:])
        typical = min(map(_ordinary, terms))
    if typical == math.inf:  # no costs differ, so only their size gives a unit
        typical = min(float(np.abs(rows[np.isfinite(rows)]).max(initial=0)), 1.0) or 1.0
    unit = 0.0
    for steps in terms:
        unit = _common_divisor(steps, unit, typical)
    divides = unit > _FINEST_DIVISOR * typical
    count = n + sum(len(part.present) * max(1, part.size**3 // 50) for part in parts)
    count += sum(3 * len(groups.members) for groups in grouped)
    unit = typical / round(typical / unit) if divides else typical
    small = min((float(steps[len(steps) // 10]) for steps in terms if len(steps)), default=typical)
    return Scale(typical, max(typical, strongest), unit, count, small)


def _all_steps(
    unary: Unary, cliques: list[CliqueTerm], cost: LabelSetTerm | None, samples: list[Array]
) -> list[Array]:
    """For each stored set of costs, the differences between those that are next in size."""
    stored = list(unary.packed_blocks())
    stored += [sample[None] for sample in samples]
    for term in cliques:
        lookup = term.lookup
        for form in term.parts if term.groups is None else [term.groups]:
            weights = np.abs(form.weights[form.weights != 0], dtype=np.float64)
            costs = np.append(weights, 0.0) if lookup is None else lookup[0] * weights.min()
            stored.append(costs[None])
    if cost is not None:
        labels = np.arange(unary.n_labels)
        sets = [_DRAWS[1, labels * k % _SAMPLE] < k / 16 for k in range(1, 17)]
        sets += [labels == label for label in labels[:_SAMPLE]]
        stored += [np.array([[part.value(used) for used in sets]]) for part in cost.summands()]
    ordered = (np.sort(rows, axis=1) for rows in stored)
    return [_steps(np.stack([rows[:, :-1], rows[:, 1:]], axis=-1).ravel(), 2) for rows in ordered]


def _steps(costs: Array, width: int) -> Array:
    steps = np.empty(len(costs))
    return np.sort(steps[: _spreads(costs, width, steps)])


def _ordinary(steps: Array) -> float:
    """The median of sorted differences; if that is huge, of those below the first jump."""
    if len(steps) and steps[len(steps) // 2] >= _HUGE:
        steps = steps[steps >= _NEGLIGIBLE]
        jumps = np.flatnonzero(steps[1:] / _JUMP > steps[:-1])
        steps = steps[: jumps[0] + 1] if len(jumps) else steps
    return float(steps[len(steps) // 2]) if len(steps) else math.inf


def _sample_costs(unary: Unary, part: Cliques, ids: Array) -> Array:
    """Rows of four: one clique under an even labelling and three random ones."""
    members = part.members(ids)
    x = unary.drawn(members, _DRAWS[1 + np.arange(part.size) % (len(_DRAWS) - 1)])
    x[:, ::4] = x[0, ::4]
    # Only allowed labels are priced: a user's function need not cope with the others.
    forbidden = unary.at(members, x) == math.inf
    if forbidden.any():
        x[forbidden] = unary.cheapest(members[forbidden])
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
