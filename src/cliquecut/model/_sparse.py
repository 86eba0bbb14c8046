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

# Methods that need a dense table of unaries are refused once it passes both limits. They are round choices.
_DENSE_ENTRIES = 2**24  # entries in all, which take 128 MiB
_DENSE_ENTRIES_PER_CANDIDATE = 4  # so that memory stays in proportion to the input


class SparseUnary(UnaryCosts):
    """The costs of `Candidates`, in compressed rows. A masked variable has the one label 0, at no cost."""

    def __init__(self, candidates: Candidates, mask: Any) -> None:
        super().__init__(candidates._shape, candidates._n_labels, mask)
        self._start = candidates._start
        self._labels = candidates._labels
        self._costs = candidates._costs
        self._check_all_listed(candidates._listed)
        if self.inside is not None:
            self._apply_mask(self.inside, candidates._listed)

    def _apply_mask(self, inside: Array, listed: Array) -> None:
        """Replace the rows of the `listed` variables by a row for every variable, masked ones included."""
        is_kept = inside[listed]
        old_lengths = np.diff(self._start)
        lengths = np.ones(self.n, np.int64)
        lengths[inside] = old_lengths[is_kept]
        source = is_kept.repeat(old_lengths)
        target = inside.repeat(lengths)
        labels = np.zeros(len(target), np.int32)
        labels[target] = self._labels[source]
        costs = np.zeros(len(target))
        costs[target] = self._costs[source]
        self._start = np.append(0, lengths.cumsum())
        self._labels = labels
        self._costs = costs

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
        """The costs as a new dense array (n, labels)."""
        return self.dense()

    def _lengths(self, variables: Array) -> Array:
        return np.asarray(self._start[1:][variables] - self._start[variables])

    def _indices(self, variables: Array) -> Array:
        """Return the indices into `values` of these variables' entries, row after row."""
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
            max(_DENSE_ENTRIES, _DENSE_ENTRIES_PER_CANDIDATE * len(self._costs)),
            "'auto', 'expansion', 'swap', and 'fusion' and 'sospd' with their defaults take any number",
        )

    def permuted(self, order: Array) -> Self:
        indices = self._indices(order)
        other = self._with_costs(self._costs[indices])
        other._start = np.append(0, self._lengths(order).cumsum())
        other._labels = self._labels[indices]
        other.inside = None if self.inside is None else self.inside[order]
        return other

    @cached_property
    def is_whole(self) -> bool:
        return is_whole(self._costs)

    @cached_property
    def allowed_extents(self) -> Array:
        """The index after each variable's last allowed label, (n,)."""
        extents = (self._labels + 1) * (self._costs < np.inf)
        return np.asarray(np.maximum.reduceat(extents, self._start[:-1]), np.int64)


@kernel
def _look_up(rows: SparseRows, variables: Array, labels: Array, costs: Array) -> None:
    """Write the cost of `labels[i]` for `variables[i]` to `costs[i]`. All three are (count,)."""
    for i in range(len(costs)):
        costs[i] = cost_of(rows, variables[i], labels[i])


@kernel
def _cheapest(rows: SparseRows, variables: Array, labels: Array) -> None:
    """Write the first cheapest candidate of each of `variables` (count,) to `labels` (count,)."""
    for i, u in enumerate(variables):
        best, lowest = entry_of(rows, u, 0)
        for place in range(1, length_of(rows, u)):
            label, cost = entry_of(rows, u, place)
            if cost < lowest:
                best = label
                lowest = cost
        labels[i] = best
