"""Unary costs that are stored for each variable's candidates only."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from cliquecut._checks import is_whole
from cliquecut._jit import Array, kernel
from cliquecut._limits import check_limit
from cliquecut.model._candidates import Candidates
from cliquecut.model._rows import SparseRows, cost_of, entry_of, length_of
from cliquecut.model._unary_base import UnaryCosts

# A dense table may be made with this many entries, or with this many for each candidate if that is more.
_DENSE_ENTRIES, _DENSE_FOR_EACH = 2**24, 4


class SparseUnary(UnaryCosts):
    """A variable outside the mask has the one candidate 0, at no cost."""

    def __init__(self, candidates: Candidates, mask: Any) -> None:
        super().__init__(candidates._shape, candidates._n_labels, mask)
        self._start, self._labels, self._costs = candidates._start, candidates._labels, candidates._costs
        self._check_all_listed(candidates._listed)
        if self.inside is not None:
            lengths = np.ones(self.n, np.int64)
            is_kept, given = self.inside[candidates._listed], np.diff(self._start)
            lengths[self.inside] = given[is_kept]
            source, target = is_kept.repeat(given), self.inside.repeat(lengths)
            labels, costs = np.zeros(len(target), np.int32), np.zeros(len(target))
            labels[target], costs[target] = self._labels[source], self._costs[source]
            self._start, self._labels, self._costs = np.append(0, lengths.cumsum()), labels, costs

    def _check_all_listed(self, listed: Array) -> None:
        is_missing = np.ones(self.n, bool) if self.inside is None else self.inside.copy()
        is_missing[listed] = False
        if is_missing.any():
            raise ValueError(
                f"variable {is_missing.argmax()} has no candidate ({np.count_nonzero(is_missing):,} in all "
                "have none); list a label for each variable, or leave it out with Model(..., mask=...)"
            )

    @property
    def rows(self) -> SparseRows:
        return SparseRows(self._start, self._labels, self._costs)

    @property
    def costs(self) -> Array:
        """(n, labels), made anew."""
        return self.dense()

    def _lengths(self, variables: Array) -> Array:
        return np.asarray(self._start[1:][variables] - self._start[variables])

    def _indices(self, variables: Array) -> Array:
        """Where the variables' rows lie in `values`, one after another."""
        lengths = self._lengths(variables)
        indices = (self._start[variables] - (lengths.cumsum() - lengths)).repeat(lengths)
        indices += np.arange(len(indices))
        return np.asarray(indices)

    def entries(self, variables: Array) -> tuple[Array, Array, Array]:
        indices = self._indices(variables)
        return indices, np.arange(len(variables)).repeat(self._lengths(variables)), self._labels[indices]

    def at(self, variables: Array, labels: Array) -> Array:
        variables, labels = np.broadcast_arrays(variables, labels)
        costs = np.empty(variables.size)
        _look_up(self.rows, variables.astype(np.int64).ravel(), labels.astype(np.int32).ravel(), costs)
        return costs.reshape(variables.shape)

    def chosen(self, labels: Array) -> Array:
        return self.at(np.arange(self.n), labels if self.inside is None else labels * self.inside)

    def cheapest(self, variables: Array | None = None) -> Array:
        variables = np.arange(self.n) if variables is None else variables.astype(np.int64)
        labels = np.empty(len(variables), np.int32)
        _cheapest(self.rows, variables, labels)
        return labels

    def drawn(self, variables: Array, fractions: Array) -> Array:
        places = (fractions * self._lengths(variables)).astype(np.int64)
        return np.asarray(self._labels[self._start[variables] + places])

    def packed(self, variables: Array) -> Array:
        lengths = self._lengths(variables)
        costs = np.full((len(variables), lengths.max(initial=1)), np.inf)
        costs[np.arange(costs.shape[1]) < lengths[:, None]] = self._costs[self._indices(variables)]
        return costs

    def packed_blocks(self) -> Iterator[Array]:
        bits = np.frexp(np.diff(self._start))[1]  # rows of about one length need little padding
        return (self.packed(np.flatnonzero(bits == each)) for each in np.unique(bits))

    def dense(self, rows: Any = slice(None)) -> Array:
        variables = np.arange(*rows.indices(self.n)) if isinstance(rows, slice) else np.arange(self.n)[rows]
        self._check_dense("a dense table", len(variables))
        indices, places, labels = self.entries(variables)
        costs = np.full((len(variables), self.n_labels), np.inf)
        costs[places, labels] = self._costs[indices]
        return costs

    def require_dense(self, what: str) -> None:
        self._check_dense(what, self.n)

    def _check_dense(self, what: str, n_rows: int) -> None:
        check_limit(
            f"variables times labels of Candidates, for {what}",
            n_rows * self.n_labels,
            max(_DENSE_ENTRIES, _DENSE_FOR_EACH * len(self._costs)),
            "'auto', 'expansion', 'swap', and 'fusion' and 'sospd' with their defaults take any number",
        )

    def permuted(self, order: Array) -> Self:
        indices = self._indices(order)
        other = self._with_costs(self._costs[indices])
        other._start, other._labels = np.append(0, self._lengths(order).cumsum()), self._labels[indices]
        other.inside = None if self.inside is None else self.inside[order]
        return other

    @cached_property
    def is_whole(self) -> bool:
        return is_whole(self._costs)

    @cached_property
    def allowed_extents(self) -> Array:
        """For each variable, one more than its last label that is not forbidden."""
        extents = (self._labels + 1) * (self._costs < np.inf)
        return np.asarray(np.maximum.reduceat(extents, self._start[:-1]), np.int64)


@kernel
def _look_up(rows: SparseRows, variables: Array, labels: Array, costs: Array) -> None:
    """Write the cost of each variable's label to `costs`."""
    for i in range(len(costs)):
        costs[i] = cost_of(rows, variables[i], labels[i])


@kernel
def _cheapest(rows: SparseRows, variables: Array, labels: Array) -> None:
    """Write the first cheapest candidate of each variable to `labels`."""
    for i, u in enumerate(variables):
        best, lowest = entry_of(rows, u, 0)
        for place in range(1, length_of(rows, u)):
            label, cost = entry_of(rows, u, place)
            if cost < lowest:
                best, lowest = label, cost
        labels[i] = best
