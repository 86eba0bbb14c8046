"""Partitioning a block into regions whose variables are likely to share a label.

This is the aggregation of algebraic multigrid. In each pass a region joins the neighbour that it is most
strongly tied to, unless that tie is a small share of all its ties. So regions end at weak edges, and a thin
object that is attached from outside the block stays apart from its surroundings.
"""

import itertools
from typing import Any

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Window
from cliquecut.blocks._block import Block, cost_range

# A region joins no other while its strongest tie's share of all its ties is under this much of the median
# share. With more, regions respect weaker edges but need more passes. A round choice.
_WEAK_SHARE = 0.5
# Merging ends after this many passes. An ordinary one at least halves the regions, so it is seldom reached.
_MOST_PASSES = 40
# Equal ties are told apart by this fraction, so that even weights give boxes and not ragged regions.
_TIE_BREAK = 1e-3


def regions_of(block: Block, labels: Array, core: Window, most: int) -> Array:
    """Number the regions of the block's core from 0. Each has one label, and there are at most `most`.

    Args:
        labels: the labels of the whole block, which has a margin of one clique's reach around `core`.

    Returns:
        An array of the core's shape. It is -1 outside the mask, and for variables that are to keep their
        label: those whose unary costs leave no choice, and the smallest regions past `most`.
    """
    is_member = np.zeros(labels.shape, bool)
    is_member[core] = block.inside()[core]
    regions = _Regions(block, labels, is_member)
    for _ in range(_MOST_PASSES):
        regions.drop_decided()
        if regions.count <= most or not regions.merge(regions.count - most):
            break
    regions.keep_largest(most)
    numbers = np.full(labels.shape, -1, np.int32)
    numbers[is_member] = regions.of_members()
    return numbers[core]


class _Regions:
    """The regions of a block, which start as its single variables, the members.

    A tie between two variables is the most that their disagreement can cost. Between regions, ties add up.
    """

    def __init__(self, block: Block, labels: Array, is_member: Array) -> None:
        self._labels = labels[is_member]  # (count,)
        self._unary = block.unary[is_member].astype(np.float64)  # (count, n_labels)
        self._sizes = np.ones(len(self._labels))  # (count,) in variables
        # `_ties`, (count, count), is sparse and symmetric, and joins only regions that may merge.
        # `_outer`, (count,), is the sum of each region's other ties.
        self._ties, self._outer = _ties(block, labels, is_member)
        self._renumberings: list[Array] = []  # for each step, the regions' new numbers, or -1 if dropped

    @property
    def count(self) -> int:
        return len(self._labels)

    def of_members(self) -> Array:
        """Return each member's region, (n_members,), or -1 if that was dropped."""
        numbers = np.arange(self.count)
        for renumbering in reversed(self._renumberings):
            numbers = np.append(numbers, -1)[renumbering]
        return numbers

    def drop_decided(self) -> None:
        """Drop the regions that would lose more by any other label than all their ties could save."""
        own = self._unary[np.arange(self.count), self._labels]
        limit = own + self._outer + self._ties.sum(axis=1)
        self._keep(np.count_nonzero(self._unary <= limit[:, None], axis=1) > 1)

    def keep_largest(self, most: int) -> None:
        """Drop all but the `most` largest regions."""
        is_kept = np.ones(self.count, bool)
        is_kept[np.argsort(-self._sizes, kind="stable")[most:]] = False
        self._keep(is_kept)

    def merge(self, most_merges: int) -> bool:
        """Join regions to their strongest neighbours, and return False if none had a neighbour."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        ties = self._ties
        counts = np.diff(ties.indptr)
        tied = np.flatnonzero(counts)
        if not len(tied):
            return False
        rows = np.repeat(np.arange(self.count), counts)
        strongest = np.maximum.reduceat(ties.data, ties.indptr[tied])
        is_strongest = ties.data == np.repeat(strongest, counts[tied])
        partner = np.empty(self.count, np.intp)
        partner[rows[is_strongest]] = ties.indices[is_strongest]

        share = strongest / (self._outer + ties.sum(axis=1))[tied]
        least = _WEAK_SHARE * np.median(share)
        if 2 * most_merges < len(share):  # two that choose each other make one merge
            least = max(least, np.partition(share, -2 * most_merges)[-2 * most_merges])
        joining = tied[share >= least]
        joins = coo_array((np.ones(len(joining)), (joining, partner[joining])), ties.shape)
        count, merged = connected_components(joins, directed=False)

        self._contract(merged, count, rows)
        return True

    def _contract(self, merged: Array, count: int, rows: Array) -> None:
        """Make `count` new regions. `merged` has each old region's new one, and `rows` each tie's row."""
        from scipy.sparse import csr_array

        ties = self._ties
        summing = csr_array((np.ones(self.count), (merged, np.arange(self.count))), (count, self.count))
        self._unary = summing @ self._unary
        self._outer = summing @ self._outer
        self._sizes = summing @ self._sizes
        labels = np.empty(count, self._labels.dtype)
        labels[merged] = self._labels
        self._labels = labels
        tails = merged[rows]
        heads = merged[ties.indices]
        apart = tails != heads
        self._ties = csr_array((ties.data[apart], (tails[apart], heads[apart])), (count, count))
        self._renumberings.append(merged)

    def _keep(self, is_kept: Array) -> None:
        """Drop the regions outside the mask `is_kept`, (count,). Ties to them become outer ties."""
        if is_kept.all():
            return
        kept = np.flatnonzero(is_kept)
        ties = self._ties[kept]
        self._outer = self._outer[kept] + ties @ (~is_kept).astype(np.float64)
        self._ties = ties[:, kept]
        self._labels = self._labels[kept]
        self._unary = self._unary[kept]
        self._sizes = self._sizes[kept]
        self._renumberings.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1))


def _ties(block: Block, labels: Array, is_member: Array) -> tuple[Any, Array]:
    """Return the ties among members of one label as a sparse matrix, and each member's sum of other ties."""
    from scipy.sparse import csr_array

    count = np.count_nonzero(is_member)
    numbers = np.full(labels.shape, -1, np.int32)
    numbers[is_member] = np.arange(count)
    outer = np.zeros(labels.shape)
    tails = [np.empty(0, np.int32)]
    heads = [np.empty(0, np.int32)]
    strengths = [np.empty(0)]
    for potential, windows, weights in block.cliques():
        ties = np.abs(weights) * cost_range(potential, len(windows), block.unary.shape[-1])
        for tail, head in itertools.pairwise(windows):
            if tail == head:
                continue
            is_inner = is_member[tail] & is_member[head] & (labels[tail] == labels[head]) & (ties > 0)
            others = np.where(is_inner, 0, ties)
            outer[tail] += others
            outer[head] += others
            tails.append(numbers[tail][is_inner])
            heads.append(numbers[head][is_inner])
            strengths.append((ties * _box_preference(tail, head))[is_inner])
    ends = (np.concatenate(tails + heads), np.concatenate(heads + tails))
    return csr_array((np.concatenate(strengths * 2), ends), (count, count)), outer[is_member]


def _box_preference(tail: Window, head: Window) -> Any:
    """Return a factor just under 1 for each pair: the lower, the larger the least aligned box around it."""
    penalty: Any = 0.0
    for axis, (first, second) in enumerate(zip(np.ogrid[tail], np.ogrid[head], strict=True)):
        if tail[axis] != head[axis]:
            _, level = np.frexp(first ^ second)  # the box has 2 ** level variables along this axis
            penalty = penalty + level + axis / len(tail)
    return 1 - _TIE_BREAK * penalty
