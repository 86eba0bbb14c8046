"""Cliques of any size whose cost depends only on how many members share a label.

Group g costs `weights[g] · min(1, min_l γ_l + (1 - γ_l) · (members not labelled l) / tolerance[g])`.
The tolerance is at most the size, so only labels that some member has can bring that below 1.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel


class Groups(NamedTuple):
    """Robust Pⁿ cliques of any sizes, in compressed rows. Potts is the case of tolerance 1 and γ = 0."""

    start: Array  # int64 (groups + 1,): group g is members[start[g] : start[g + 1]]
    members: Array  # uint32 (sum of the sizes,); a variable may repeat
    weights: Array  # (groups,)
    tolerance: Array  # (groups,): Q, the number of disagreeing members at which the cost reaches 1
    gamma: Array  # (1 or groups, labels): the cost when all members have that label

    @property
    def sizes(self) -> Array:
        return np.diff(self.start)

    def costs(self, labels: Array) -> Array:
        """Return the weighted cost of each group under `labels` (n,)."""
        out = np.empty(len(self.weights))
        _costs(self, labels, np.zeros(self.gamma.shape[1], np.int64), out)
        return out

    def table(self, g: int, counts: Array) -> Array:
        """Tabulate a group's weighted cost, with an axis for each distinct member, in rising order.

        `counts` (n,) is each variable's number of labels.
        """
        members, repeats = np.unique(self.members[self.start[g] : self.start[g + 1]], return_counts=True)
        labels = np.indices(counts[members], sparse=True)
        table = np.ones(counts[members])
        for label, gamma in enumerate(self.gamma[min(g, len(self.gamma) - 1)]):
            dissent = sum((x != label) * times for x, times in zip(labels, repeats, strict=True))
            table = np.minimum(table, gamma + (1 - gamma) * dissent / self.tolerance[g])
        return np.asarray(self.weights[g] * table)

    def subset(self, kept: Array) -> "Groups":
        """Return the groups for which `kept` (groups,) is true."""
        rows = kept if len(self.gamma) > 1 else slice(None)
        start = np.concatenate([[0], self.sizes[kept].cumsum()])
        members = self.members[kept.repeat(self.sizes)]
        return Groups(start, members, self.weights[kept], self.tolerance[kept], self.gamma[rows])


@helper
def dissent_cost(groups: Groups, g: int, label: int, agreeing: int) -> float:
    """Return a group's cost if `agreeing` members have `label`, before it is capped at 1 and weighted."""
    gamma = groups.gamma[min(g, len(groups.gamma) - 1), label]
    disagreeing = groups.start[g + 1] - groups.start[g] - agreeing
    return float(gamma + (1 - gamma) * disagreeing / groups.tolerance[g])


@kernel
def _costs(groups: Groups, labels: Array, counts: Array, out: Array) -> None:
    """Set `out` (groups,) to each group's weighted cost under `labels` (n,).

    `counts` (labels,) is scratch space, which is zero before and after.
    """
    for g in range(len(out)):
        members = groups.members[groups.start[g] : groups.start[g + 1]]
        cost = 1.0
        for u in members:
            counts[labels[u]] += 1
        for u in members:
            if counts[labels[u]]:
                cost = min(cost, dissent_cost(groups, g, labels[u], counts[labels[u]]))
                counts[labels[u]] = 0
        out[g] = groups.weights[g] * cost
