"""Choosing the set of labels first, on unary costs that are pooled over regions.

Moves add or drop one label at a time, so under strong co-occurrence costs they stay with the first scene that
they find. Pooled costs are so few that a set can be grown greedily from every label.

The regions are the connected ones of a labelling that was found without the label-set cost.
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.problem._problem import Problem

# These are round choices. Work is counted in pooled costs read, of which NumPy reads about 2**29 a second.
_MOST_REGIONS = 512  # of more, a sample stands for all
_WORK_PER_UNARY = 256  # no further set is begun past this much for each unary cost: about one sweep of moves
_WORK_PER_CALL = 2**13  # of the label-set cost


def promising_label_sets(problem: Problem, labels: Array, check: Check) -> list[Array]:
    """Return distinct label sets, each (n_labels,) bool, the most promising first.

    Args:
        labels: (n_variables,) a labelling that suits the cliques. Its regions are taken to move as one.
    """
    assert problem.label_set_cost is not None
    pooled = _pooled_unaries(problem, _regions(problem, labels, check), check)
    growth = _Growth(pooled, problem.label_set_cost, check)
    for first in np.argsort(pooled.sum(axis=0), kind="stable"):
        growth.grow_from(int(first))
        if growth.work > _WORK_PER_UNARY * problem.n_variables * problem.n_labels:
            break
    return [used for _, used in sorted(growth.found, key=lambda found: found[0])]


def confined(problem: Problem, labels: Array, used: Array) -> Array:
    """Replace each label that is not in `used` by the cheapest that is, if any of those is allowed."""
    unary = problem.unary
    labels = labels.copy()
    kept = np.flatnonzero(used)
    for rows in unary.slabs():
        costs = unary.dense(rows)[:, kept]
        must_move = ~used[labels[rows]] & (costs.min(axis=1) < math.inf)
        labels[rows] = np.where(must_move, kept[costs.argmin(axis=1)], labels[rows])
    return labels


def _regions(problem: Problem, labels: Array, check: Check) -> Array:
    """Number the connected regions of one label, (n_variables,). A clique joins consecutive members."""
    from scipy.sparse import coo_array, csgraph

    links = []
    for part in problem.parts():
        scopes = part.subset(np.flatnonzero(part.present).astype(np.uint32)).scopes
        links.append(np.stack([scopes[:-1].ravel(), scopes[1:].ravel()]))
    for groups in problem.groups():
        followers = np.setdiff1d(np.arange(len(groups.members)), groups.start, assume_unique=True)
        links.append(groups.members[np.stack([followers - 1, followers])])
    tails, heads = np.hstack([ends[:, labels[ends[0]] == labels[ends[1]]] for ends in links])
    check()
    graph = coo_array((np.ones(len(tails), bool), (tails, heads)), shape=(len(labels), len(labels)))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])


def _pooled_unaries(problem: Problem, regions: Array, check: Check) -> Array:
    """Return what each label costs each region, (n_regions, n_labels). All of these are finite."""
    from scipy.sparse import csr_array

    unary = problem.unary
    is_inside = np.ones(unary.n, bool) if unary.inside is None else unary.inside
    sizes = np.bincount(regions, is_inside)
    weights = (sizes > 0).astype(float)
    if weights.sum() > _MOST_REGIONS:  # a systematic sample, in which a region's chance grows with its size
        spacing = sizes.sum() / _MOST_REGIONS
        hits = np.diff(np.floor(sizes.cumsum() / spacing + 0.5), prepend=0)
        weights = hits * spacing / np.maximum(sizes, 1)
    row_of = np.cumsum(weights > 0) - 1

    pooled = np.zeros((row_of[-1] + 1, problem.n_labels))
    for rows in unary.slabs():
        members = np.flatnonzero(weights[regions[rows]])
        owners = regions[rows][members]
        costs = unary.dense(rows)
        pooling = csr_array((weights[owners], (row_of[owners], members)), shape=(len(pooled), len(costs)))
        pooled += pooling @ costs
        check()
    # A forbidden label costs more than all else, so sets that leave fewer regions without one rank first.
    is_allowed = np.isfinite(pooled)
    ceiling = 2 * np.abs(pooled).max(axis=1, where=is_allowed, initial=0).sum() + problem.scale.typical
    return np.where(is_allowed, pooled, ceiling)


class _Growth:
    """Sets that grow by their most useful label while that helps. No set is pursued twice."""

    def __init__(self, pooled: Array, cost: LabelSetTerm, check: Check) -> None:
        self.found: list[tuple[float, Array]] = []  # full-grown sets, after their estimated energies
        self.work = 0
        self._pooled = pooled
        self._cost = cost
        self._check = check
        self._met: set[bytes] = set()
        n_calls = sum(cost.n_labels if part.singles is None else 1 for part in cost.summands())
        self._work_per_step = pooled.size + _WORK_PER_CALL * n_calls

    def grow_from(self, label: int) -> None:
        used = np.zeros(self._cost.n_labels, bool)
        least = np.full(len(self._pooled), math.inf)  # (n_regions,) the cost of each one's best label so far
        while True:
            used[label] = True
            if used.tobytes() in self._met:
                return
            self._met.add(used.tobytes())
            self.work += self._work_per_step
            self._check()
            paid = self._cost.value(used)
            if paid == math.inf:
                return
            least = np.minimum(least, self._pooled[:, label])
            savings = np.maximum(least[:, None] - self._pooled, 0).sum(axis=0)
            gains = savings - self._cost.rises(used)
            label = int(gains.argmax())
            if gains[label] <= 0:
                self.found.append((least.sum() + paid, used))
                return
