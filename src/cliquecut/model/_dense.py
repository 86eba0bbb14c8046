"""Unary costs with a cost for every variable and label."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from cliquecut._checks import is_whole, real_array, refuse_where
from cliquecut._jit import Array, kernel
from cliquecut._limits import MAX_TABLE_ENTRIES, check_limit
from cliquecut.model._checksum import LARGEST_COPY, ChecksummedArray
from cliquecut.model._rows import DenseRows, dense_rows
from cliquecut.model._unary_base import UnaryCosts


class DenseUnary(UnaryCosts):
    """An (n, labels) array of costs: a float64 copy if it is small, and otherwise the user's own buffer."""

    def __init__(self, unary: Any, mask: Any) -> None:
        array, self.counts = _padded(unary)
        if array.ndim < 2 or not array.shape[-1]:
            raise ValueError(
                f"unary has shape {array.shape}; expected (*shape, labels), with at least one label"
            )
        super().__init__(array.shape[:-1], int(array.shape[-1]), mask)
        given = array
        if array.size <= LARGEST_COPY:
            array = array.astype(np.float64, order="C")
        else:
            array = np.ascontiguousarray(array, kernel_dtype(array.dtype))
        self._costs = array.reshape(self.n, self.n_labels)
        if array.dtype.kind == "f" and array.size and not array.min() > -np.inf:
            wrong = ~(self._costs > -np.inf)
            if self.inside is not None:
                wrong &= self.inside[:, None]
            refuse_where("unary", array, wrong.reshape(array.shape), "a number, or inf to forbid")
        if np.may_share_memory(array, given) and not isinstance(unary, list | tuple):
            self._checksummed = ChecksummedArray("unary", self._costs)

    @property
    def costs(self) -> Array:
        """The costs (n, labels), read-only. Rows outside the mask may hold anything."""
        view = self._costs.view()
        view.flags.writeable = False
        return view

    @property
    def rows(self) -> DenseRows:
        return dense_rows(self._costs)

    def entries(self, variables: Array) -> tuple[Array, Array, Array]:
        places, labels = np.divmod(np.arange(len(variables) * self.n_labels), self.n_labels)
        return variables.astype(np.int64)[places] * self.n_labels + labels, places, labels

    def at(self, variables: Array, labels: Array) -> Array:
        return np.asarray(self._costs[variables, labels], np.float64)

    def drawn(self, variables: Array, fractions: Array) -> Array:
        return (fractions * self.n_labels).astype(np.int32)

    def packed(self, variables: Array) -> Array:
        return self.dense(variables)

    def packed_blocks(self) -> Iterator[Array]:
        return map(self.dense, self.slabs())

    def permuted(self, order: Array) -> Self:
        other = self._with_costs(self._costs[order])
        other.inside = None if self.inside is None else self.inside[order]
        return other

    def dense(self, rows: Any = slice(None)) -> Array:
        costs: Array = self._costs[rows].astype(np.float64)
        if self.inside is not None:
            costs[~self.inside[rows]] = np.where(np.arange(self.n_labels), np.inf, 0.0)
        return costs

    def require_dense(self, what: str) -> None:
        """Do nothing, since the costs are dense already."""

    @cached_property
    def is_whole(self) -> bool:
        if self.inside is None or self._costs.dtype.kind != "f":
            return is_whole(self._costs)
        return all(is_whole(self.dense(rows)) for rows in self.slabs())

    @cached_property
    def allowed_extents(self) -> Array:
        """The index after each variable's last allowed label, (n,)."""
        extents = np.empty(self.n, np.int64)
        for rows in self.slabs():
            extents[rows] = (np.isfinite(self.dense(rows)) * np.arange(1, self.n_labels + 1)).max(axis=1)
        return extents

    def cheapest(self, variables: Array | None = None) -> Array:
        if variables is not None:
            return np.asarray(self._costs[variables].argmin(axis=1), np.int32)
        labels = np.empty(self.n, np.int32)
        _cheapest(self.costs, labels)
        if self.inside is not None:
            labels *= self.inside
        return labels

    def chosen(self, labels: Array) -> Array:
        costs = np.take_along_axis(self._costs, labels[:, None], 1).ravel().astype(np.float64)
        if self.inside is not None:
            costs[~self.inside] = 0.0
        return costs


def _padded(unary: Any) -> tuple[Array, Array | None]:
    """Return the costs as one array and, if rows of unequal length were padded with inf, their lengths."""
    if isinstance(unary, list | tuple) and unary and np.ndim(unary[0]) == 1:
        counts = np.array([np.size(row) for row in unary])
        if counts.min() < counts.max():
            rows = [real_array(f"unary[{i}]", row) for i, row in enumerate(unary)]
            for i, row in enumerate(rows):
                if row.ndim != 1 or not row.size:
                    raise ValueError(f"unary[{i}] has shape {row.shape}; expected a cost for each label")
            entries = len(rows) * int(counts.max())
            check_limit("variables times most labels", entries, MAX_TABLE_ENTRIES, "use fewer labels")
            padded = np.full((len(rows), counts.max()), np.inf)
            padded[np.arange(counts.max()) < counts[:, None]] = np.concatenate(rows)
            return padded, counts
    return real_array("unary", unary), None


def kernel_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the closest dtype that kernels can read."""
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


@kernel
def _cheapest(costs: Array, labels: Array) -> None:
    """Write the first cheapest label of each row of `costs` (n, labels) to `labels` (n,)."""
    for i in range(len(labels)):
        row = costs[i]
        best = 0
        lowest = costs[i, 0]
        for label in range(len(row)):
            if row[label] < lowest:
                best = label
                lowest = row[label]
        labels[i] = best
