"""The unary costs: the variables, their labels and their mask."""

import copy
import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from cliquecut._checks import is_whole, real_array, refuse_where, whole_array
from cliquecut._jit import Array, f64, kernel
from cliquecut._limits import MAX_TABLE_ENTRIES, MAX_VARIABLES, check_limit
from cliquecut.model._rows import DenseRows, Rows
from cliquecut.model._sums import Running, Subtotal, accumulate

# Up to this many entries the costs are copied; larger arrays are read in place, in their own dtype.
_COPIED_ENTRIES = 2**20
_SLAB_ENTRIES = 2**20


class Unary:
    def __init__(self, unary: Any, mask: Any) -> None:
        array, self.counts = _padded(unary)
        if array.ndim < 2 or not array.shape[-1]:
            raise ValueError(
                f"unary has shape {array.shape}; expected (*shape, labels), with at least one label"
            )
        self.shape: tuple[int, ...] = array.shape[:-1]
        self.n, self.n_labels = math.prod(self.shape), int(array.shape[-1])
        check_limit("variables", self.n, MAX_VARIABLES, "solve the model in blocks")
        self.inside = _mask(mask, self.shape)
        if array.size <= _COPIED_ENTRIES:
            array = array.astype(np.float64, order="C")
        else:
            array = np.ascontiguousarray(array, _kernel_dtype(array.dtype))
        self._costs = array.reshape(self.n, self.n_labels)
        if array.dtype.kind == "f" and array.size and not array.min() > -np.inf:
            wrong = ~(self._costs > -np.inf)
            if self.inside is not None:
                wrong &= self.inside[:, None]
            refuse_where("unary", array, wrong.reshape(array.shape), "a number, or inf to forbid")

    @property
    def costs(self) -> Array:
        """(n, labels), read-only. Rows outside the mask may hold anything."""
        view = self._costs.view()
        view.flags.writeable = False
        return view

    @property
    def rows(self) -> Rows:
        return DenseRows(self.costs)

    @property
    def values(self) -> Array:
        """All stored costs, flat. Only those of an `editable` or `permuted` copy may be written."""
        return self._costs.reshape(-1)

    def entries(self, variables: Array) -> tuple[Array, Array, Array]:
        """Each stored cost of these variables: its index in `values`, its place in `variables`, its label."""
        places, labels = np.divmod(np.arange(len(variables) * self.n_labels), self.n_labels)
        return variables.astype(np.int64)[places] * self.n_labels + labels, places, labels

    def at(self, variables: Array, labels: Array) -> Array:
        """The float64 cost of each variable's label."""
        return np.asarray(self._costs[variables, labels], np.float64)

    def editable(self) -> Self:
        """A copy with float64 costs of its own."""
        return self._with_costs(self._costs.astype(np.float64))

    def permuted(self, order: Array) -> Self:
        """A copy for kernels, whose variable u is `order[u]`."""
        other = self._with_costs(self._costs[order])
        other.inside = None if self.inside is None else self.inside[order]
        return other

    def _with_costs(self, costs: Array) -> Self:
        other = copy.copy(self)
        other._costs = costs
        other.note_edit()
        return other

    def note_edit(self) -> None:
        for cached in ("is_whole", "allowed_extents"):
            self.__dict__.pop(cached, None)

    def slabs(self) -> list[slice]:
        step = max(1, _SLAB_ENTRIES // self.n_labels)
        return [slice(start, start + step) for start in range(0, self.n, step)]

    def dense(self, rows: Any = slice(None)) -> Array:
        """A float64 copy of some rows, in which a variable outside the mask has the one free label 0."""
        costs: Array = self._costs[rows].astype(np.float64)
        if self.inside is not None:
            costs[~self.inside[rows]] = np.where(np.arange(self.n_labels), np.inf, 0.0)
        return costs

    def require_dense(self, what: str) -> None:
        """Refuse `what`, which needs a cost for every variable and label, if those are too many to make."""

    @cached_property
    def is_whole(self) -> bool:
        return self._costs.dtype.kind != "f" or all(is_whole(self.dense(rows)) for rows in self.slabs())

    @cached_property
    def allowed_extents(self) -> Array:
        """For each variable, one more than its last label that is not forbidden."""
        extents = np.empty(self.n, np.int64)
        for rows in self.slabs():
            extents[rows] = (np.isfinite(self.dense(rows)) * np.arange(1, self.n_labels + 1)).max(axis=1)
        return extents

    def cheapest(self, variables: Array | None = None) -> Array:
        """The cheapest label of each variable, or of some that are inside the mask."""
        if variables is not None:
            return np.asarray(self._costs[variables].argmin(axis=1), np.int32)
        labels = np.empty(self.n, np.int32)
        _cheapest(self.costs, labels)
        if self.inside is not None:
            labels *= self.inside
        return labels

    def chosen(self, labels: Array) -> Array:
        """The float64 cost of each variable's label."""
        costs = np.take_along_axis(self._costs, labels[:, None], 1).ravel().astype(np.float64)
        if self.inside is not None:
            costs[~self.inside] = 0.0
        return costs

    def cost(self, labels: Array) -> Subtotal:
        inside = np.empty(0, bool) if self.inside is None else self.inside
        return Subtotal(*_total(self.costs, labels, inside))

    def used(self, labels: Array) -> Array:
        """A mask of the labels in use."""
        used = np.zeros(self.n_labels, bool)
        used[labels if self.inside is None else labels[self.inside]] = True
        return used

    def flat_labels(self, name: str, labels: Any) -> Array:
        """A user's labelling as a new flat int32 array, with 0 outside the mask."""
        array = whole_array(name, labels)
        if array.shape not in (self.shape, (self.n,)):
            raise ValueError(f"{name} has shape {array.shape}; expected the model's, {self.shape}")
        if self.inside is not None:
            array = np.where(self.inside.reshape(array.shape), array, 0)
        if self.counts is not None:
            refuse_where(name, array, (array < 0) | (array >= self.counts), "one of that variable's labels")
        elif array.size and not 0 <= array.min() <= array.max() < self.n_labels:
            wrong = (array < 0) | (array >= self.n_labels)
            refuse_where(name, array, wrong, f"a label from 0 to {self.n_labels - 1}")
        return array.astype(np.int32, order="C").ravel()

    def shaped_labels(self, labels: Array) -> Array:
        """A flat labelling as users get it: a new array of the model's shape, -1 outside the mask."""
        shown = labels.copy() if self.inside is None else np.where(self.inside, labels, np.int32(-1))
        return shown.reshape(self.shape)


def new_unary(unary: Any, mask: Any) -> Unary:
    """The unary costs of a model in memory, from what the user gave."""
    return Unary(unary, mask)


def _padded(unary: Any) -> tuple[Array, Array | None]:
    """The costs as one array; rows of unequal length are padded with inf, and their lengths returned."""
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


def _kernel_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


def _mask(mask: Any, shape: tuple[int, ...]) -> Array | None:
    if mask is None:
        return None
    array = real_array("mask", mask)
    if array.shape != shape:
        raise ValueError(f"mask has shape {array.shape}; expected that of the variables, {shape}")
    refuse_where("mask", array, np.isnan(array), "true for a variable to keep, or false")
    return array.astype(bool, order="C").ravel()


@kernel
def _cheapest(costs: Array, labels: Array) -> None:
    for i in range(len(labels)):
        row, best, lowest = costs[i], 0, costs[i, 0]
        for label in range(len(row)):
            if row[label] < lowest:
                best, lowest = label, row[label]
        labels[i] = best


@kernel
def _total(costs: Array, labels: Array, inside: Array) -> tuple[Running, int]:
    total, forbidden = (0.0, 0.0, 0.0), 0
    for i in range(len(labels)):
        cost = f64(costs[i, labels[i]]) if not len(inside) or inside[i] else 0.0
        if cost == math.inf:
            forbidden += 1
        else:
            total = accumulate(total, cost)
    return total, forbidden
