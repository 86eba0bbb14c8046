"""How large a model's cost differences are, judged from a sample.

A *difference* is how far a cost lies above the least of the costs that it competes with: those of one
variable, or of one clique. Rounding and tolerances follow the typical difference, so that they do not depend
on the unit of cost. `_huge.py` lists the rules that build on it.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut.model._cliques import Cliques
from cliquecut.model._unary import Unary
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.problem._terms import CliqueTerm

# The costs that are sampled from each part. It is a round choice.
_SAMPLE = 256
# The labellings under which a sampled clique is priced: a uniform one, and three random ones.
_LABELLINGS = 4
# Fixed uniform numbers, so that the scale does not depend on the seed. Row 0 picks variables and cliques,
# and each other row picks the labels of one member.
_DRAWS = np.random.default_rng(0).random((17, _SAMPLE))
# In typical costs. A common divisor of the differences that is smaller than this counts as none.
_FINEST_DIVISOR = 2.0**-16

# Huge costs that stand for constraints may outnumber the others. Ratios alone cannot tell that case from
# ordinary costs among negligible ones, so sizes decide. The first three of these are in the user's units of
# cost, and results near such sizes can depend on the unit. All are round choices.
_SUSPECT_CONSTRAINT = 1e5  # a median difference this large may stand for inf; look for smaller costs
_SMALLEST_REAL_COST = 1e-3  # in that search, ignore differences below this
_LARGEST_FINE_COST = 1e3  # proofs heed costs of this size even if the typical one is larger
_CONSTRAINT_RATIO = 1e4  # a gap of this factor separates real costs from constraints


class Scale(NamedTuple):
    """The sizes of a model's cost differences, and the tolerances that follow from them."""

    typical: float  # the median difference, in the term where that is least
    strongest: float  # the median difference, in the clique term where that is greatest; at least `typical`
    unit: float  # a divisor of all sampled differences, or `typical` if they have none
    n_costs: int  # how many costs a cut rounds: one for each variable, and one or more for each clique
    small: float  # the lowest decile of the differences, in the term where that is least

    @property
    def fine(self) -> float:
        """A size of cost that a proof must heed, whatever the sample shows."""
        return min(self.typical, _LARGEST_FINE_COST)

    def lowered_to(self, typical: float) -> "Scale":
        """Return the scale of the same model if costs of this size, or less, are the ones that matter."""
        return self._replace(typical=typical, strongest=typical) if typical < self.typical else self

    def quantum(self, finest: float) -> float:
        """Return the smallest step, from about `finest` up, that is `unit` times a power of two."""
        exponent = math.ceil(math.log2(finest / self.unit) - 1e-6)  # rounding must not raise an exact power
        return math.ldexp(self.unit, exponent)

    def rounding(self, energy: float) -> float:
        """Return what to take from an energy that is optimal but for the rounding of its sum, for a bound."""
        return min(1e-3 * self.tolerance(energy), 1e-12 * abs(energy)) if energy < math.inf else 0.0

    def tolerance(self, energy: float) -> float:
        """Return a gap that is too small to search for."""
        relative = min(1e-9 * abs(energy), 1e-4 * self.fine)  # limited, lest a large constant hide real costs
        absolute = 1e-9 * self.fine
        float64_error = 4e-14 * abs(energy)
        return relative + absolute + float64_error

    def proof_tolerance(self, energy: float) -> float:
        """Return the widest gap that a finished search may put down to rounding: 1e-7 of each cost."""
        share = 1e-7 * self.n_costs
        return self.tolerance(energy) + min(share * self.typical, share * self.fine + 1e-7 * abs(energy))


def measure_scale(unary: Unary, terms: list[CliqueTerm], label_set_cost: LabelSetTerm | None) -> Scale:
    """Estimate the scale from a sample of each term. The same model always gives the same scale."""
    if not unary.n:
        return Scale(typical=1.0, strongest=1.0, unit=1.0, n_costs=0, small=1.0)
    parts = [part for term in terms if term.groups is None for part in term.parts]
    all_groups = [term.groups for term in terms if term.groups is not None]

    n_rows = max(4, _SAMPLE * 4 // unary.width)
    rows = unary.packed((_DRAWS[0, :n_rows] * unary.n).astype(np.intp))
    clique_samples = [_sample_costs(unary, part) for part in parts]
    # A group costs nothing if it agrees, and at most its weight.
    clique_samples += [np.outer(groups.weights[:_SAMPLE], (0, 1, 0, 1)).ravel() for groups in all_groups]
    clique_differences = [_differences(sample, _LABELLINGS) for sample in clique_samples]
    differences = [_differences(rows.ravel(), rows.shape[1]), *clique_differences]

    typical = min(map(_median_without_constraints, differences))
    if typical >= _SUSPECT_CONSTRAINT:  # the costs that matter may be so few that the sample missed them
        differences += _stored_differences(unary, terms, label_set_cost, clique_samples)
        typical = min(map(_median_without_constraints, differences))
    if typical == math.inf:  # no costs differ, so only their size gives a unit
        largest = float(np.abs(rows[np.isfinite(rows)]).max(initial=0))
        typical = min(largest, 1.0) or 1.0

    strongest = max((float(each[len(each) // 2]) for each in clique_differences if len(each)), default=0.0)
    small = min((float(each[len(each) // 10]) for each in differences if len(each)), default=typical)
    n_costs = unary.n + sum(len(part.present) * max(1, part.size**3 // 50) for part in parts)
    n_costs += sum(3 * len(groups.members) for groups in all_groups)
    return Scale(typical, max(typical, strongest), _unit(differences, typical), n_costs, small)


def _sample_costs(unary: Unary, part: Cliques) -> Array:
    """Return (_SAMPLE,) costs: each sampled clique under `_LABELLINGS` labellings, the first uniform."""
    ids = (_DRAWS[0] * len(part.present)).astype(np.uint32)
    ids = ids[part.present[ids]]
    if not len(ids):
        ids = part.ids()
    ids = np.resize(ids, _SAMPLE)[::_LABELLINGS].repeat(_LABELLINGS)
    members = part.members(ids)
    labels = unary.drawn(members, _DRAWS[1 + np.arange(part.size) % (len(_DRAWS) - 1)])
    labels[:, ::_LABELLINGS] = labels[0, ::_LABELLINGS]
    # Only allowed labels are priced: a user's function need not cope with the others.
    is_forbidden = unary.at(members, labels) == math.inf
    if is_forbidden.any():
        labels[is_forbidden] = unary.cheapest(members[is_forbidden])
    return part.costs(ids, labels)


def _stored_differences(
    unary: Unary, terms: list[CliqueTerm], label_set_cost: LabelSetTerm | None, samples: list[Array]
) -> list[Array]:
    """Return, for each stored set of costs, the sorted differences between costs that are next in size."""
    cost_rows = list(unary.packed_blocks())
    cost_rows += [sample[None] for sample in samples]
    for term in terms:
        lookup = term.lookup
        for form in term.forms:
            weights = np.abs(form.weights[form.weights != 0], dtype=np.float64)
            costs = np.append(weights, 0.0) if lookup is None else lookup.entries * weights.min()
            cost_rows.append(costs[None])
    if label_set_cost is not None:
        labels = np.arange(unary.n_labels)
        # Sixteen random sets of growing size, and single labels.
        label_sets = [_DRAWS[1, labels * k % _SAMPLE] < k / 16 for k in range(1, 17)]
        label_sets += [labels == label for label in labels[:_SAMPLE]]
        for summand in label_set_cost.summands():
            cost_rows.append(np.array([[summand.value(used) for used in label_sets]]))
    differences = []
    for rows in cost_rows:
        ordered = np.sort(rows, axis=1)
        neighbours = np.stack([ordered[:, :-1], ordered[:, 1:]], axis=-1)
        differences.append(_differences(neighbours.ravel(), 2))
    return differences


def _differences(costs: Array, width: int) -> Array:
    """Return the sorted positive differences within each run of `width` costs."""
    differences = np.empty(len(costs))
    count = _list_differences(costs, width, differences)
    return np.sort(differences[:count])


def _median_without_constraints(differences: Array) -> float:
    """Return the median of sorted differences, or, if that is suspect, of those below the first jump."""
    if len(differences) and differences[len(differences) // 2] >= _SUSPECT_CONSTRAINT:
        differences = differences[differences >= _SMALLEST_REAL_COST]
        jumps = np.flatnonzero(differences[1:] / _CONSTRAINT_RATIO > differences[:-1])
        if len(jumps):
            differences = differences[: jumps[0] + 1]
    return float(differences[len(differences) // 2]) if len(differences) else math.inf


def _unit(differences: list[Array], typical: float) -> float:
    """Return the greatest common divisor of all differences, or `typical` if they have none."""
    divisor = 0.0
    for each in differences:
        divisor = _common_divisor(each, divisor, typical)
    if divisor > _FINEST_DIVISOR * typical:
        return typical / round(typical / divisor)
    return typical


@kernel
def _list_differences(costs: Array, width: int, out: Array) -> int:
    """List how far each finite cost lies above the least of its row, leaving out rounding noise.

    Args:
        costs: (n_rows · width,).
        out: (n_rows · width,), written from the start.

    Returns:
        The number of differences that were written.
    """
    count = 0
    for start in range(0, len(costs), width):
        row = costs[start : start + width]
        least = math.inf
        for cost in row:
            least = min(least, cost)
        for cost in row:
            if 1e-13 * abs(least) < cost - least < math.inf:
                out[count] = cost - least
                count += 1
    return count


@kernel
def _common_divisor(values: Array, divisor: float, typical: float) -> float:
    """Return the greatest common divisor of `divisor` and the (n,) values, by Euclid's algorithm.

    Rounding noise is forgiven, and constraints are left out. A result near zero means that there is none.
    """
    noise = 1e-7 * typical
    for value in values:
        if value < _CONSTRAINT_RATIO * typical:
            while value > noise:
                divisor, value = value, abs(divisor - value * np.rint(divisor / value))
            if divisor > _FINEST_DIVISOR * typical:
                # Snap to an exact fraction of the typical cost, so that errors do not build up.
                ratio = typical / divisor
                if abs(ratio - np.rint(ratio)) < 1e-3:
                    divisor = typical / max(1.0, np.rint(ratio))
    return divisor
