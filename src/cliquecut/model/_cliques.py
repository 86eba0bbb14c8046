"""Cliques of one size and one potential, in the form that kernels read, and their batched pricing."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, call_address, helper, kernel, subroutine, u32
from cliquecut.model._sums import Running, accumulate

BATCH = 256
_UNIT = np.ones(1)


class Cliques(NamedTuple):
    """Clique c has the distinct members `scopes[:, c]`, or `c + offsets` if it is a stencil's."""

    scopes: Array  # uint32 (size, cliques); empty for a stencil
    offsets: Array  # uint32 (size,)
    present: Array  # bool (cliques,): false off the grid, outside the mask or at weight 0
    weights: Array  # (cliques,), or (1,) if all are equal: float64, or for pairs perhaps float32
    rows: Array  # uint32 (cliques,): the clique's row of `data`; empty if there is no data
    arguments: Array  # uint32: argument a of the potential is member arguments[a]
    function: int  # the address of the potential's cost function
    params: Array
    data: Array

    @property
    def size(self) -> int:
        return len(self.offsets)

    @property
    def is_stencil(self) -> bool:
        return not len(self.scopes)

    def ids(self) -> Array:
        return np.flatnonzero(self.present).astype(np.uint32)

    def members(self, ids: Array) -> Array:
        """(size, len(ids)) variables."""
        return self.offsets[:, None] + ids if self.is_stencil else self.scopes.take(ids, axis=1)

    def weights_of(self, ids: Array) -> Array:
        if len(self.weights) == 1:
            return np.full(len(ids), self.weights[0])
        return self.weights[ids].astype(np.float64, copy=False)

    def widened(self) -> "Cliques":
        """The same cliques with float64 weights, which is what most kernels are compiled for."""
        return self._replace(weights=self.weights.astype(np.float64, copy=False))

    def subset(self, ids: Array, members: Array | None = None) -> "Cliques":
        """The cliques `ids`, with listed scopes: their own, or `members`."""
        return self._replace(
            scopes=np.ascontiguousarray(self.members(ids) if members is None else members, np.uint32),
            present=np.ones(len(ids), bool),
            weights=self.weights[ids] if len(self.weights) > 1 else self.weights,
            rows=self.rows[ids] if len(self.rows) else self.rows,
        )

    def costs(self, ids: Array, labels: Array) -> Array:
        """The weighted cost of clique `ids[b]` when its members have the labels `labels[:, b]`."""
        out = np.empty(len(ids))
        ids, labels = np.ascontiguousarray(ids, np.uint32), np.ascontiguousarray(labels, np.int32)
        _price_labels(self._replace(weights=_UNIT), ids, labels, new_batch(self), out)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(out * self.weights_of(ids))


class Batch(NamedTuple):
    """Scratch space for the cliques that are priced together, one a column."""

    members: Array
    weights: Array
    rows: Array
    x: Array  # the potential's arguments
    costs: Array


def new_batch(cliques: Cliques, width: int = BATCH) -> Batch:
    return Batch(
        np.empty((cliques.size, width), np.uint32),
        np.empty(width),
        np.zeros(width, np.uint32),
        np.empty((len(cliques.arguments), width), np.int32),
        np.empty((2, width)),
    )


@subroutine
def gather(source: Array, indices: Array, count: int, out: Array) -> None:
    for b in range(count):
        out[b] = source[indices[b]]


@subroutine
def load(cliques: Cliques, ids: Array, batch: Batch) -> None:
    """Fill the batch with the members, weights and data rows of the cliques `ids`."""
    count = len(ids)
    for j in range(len(cliques.offsets)):
        members, offset = batch.members[j], cliques.offsets[j]
        if len(cliques.scopes):
            gather(cliques.scopes[j], ids, count, members)
        else:
            for b in range(count):
                members[b] = ids[b] + offset
    if len(cliques.weights) > 1:
        gather(cliques.weights, ids, count, batch.weights)
    else:
        weights, weight = batch.weights, cliques.weights[0]
        for b in range(count):
            weights[b] = weight
    if len(cliques.rows):
        gather(cliques.rows, ids, count, batch.rows)


@helper
def price(cliques: Cliques, batch: Batch, out: Array) -> None:
    """Set `out` to the unweighted costs of the labels `batch.x`."""
    call_address(cliques.function, (batch.x, batch.rows, cliques.params, cliques.data, out))


@subroutine
def price_labelling(cliques: Cliques, batch: Batch, labels: Array, out: Array) -> None:
    """Set `out` to the unweighted costs of the batch under a labelling of all variables."""
    for a in range(len(cliques.arguments)):
        gather(labels, batch.members[cliques.arguments[a]], len(out), batch.x[a])
    price(cliques, batch, out)


@kernel
def _price_labels(cliques: Cliques, ids: Array, labels: Array, batch: Batch, out: Array) -> None:
    """Set `out[b]` to the unweighted cost of the clique `ids[b]` under `labels[:, b]`."""
    width = len(batch.weights)
    for start in range(0, len(ids), width):
        costs = out[start : start + width]
        load(cliques, ids[start : start + width], batch)
        for a in range(len(cliques.arguments)):
            source, target = labels[cliques.arguments[a], start:], batch.x[a]
            for b in range(len(costs)):
                target[b] = source[b]
        price(cliques, batch, costs)


@kernel
def total_cost(cliques: Cliques, labels: Array, batch: Batch, ids: Array) -> tuple[Running, int]:
    """The sum of the finite costs, and the number of forbidden cliques. `ids` is scratch space."""
    total, forbidden, c = (0.0, 0.0, 0.0), 0, 0
    while c < len(cliques.present):
        count = 0
        while c < len(cliques.present) and count < len(ids):
            ids[u32(count)] = c
            count += cliques.present[u32(c)]
            c += 1
        load(cliques, ids[:count], batch)
        costs = batch.costs[0, :count]
        price_labelling(cliques, batch, labels, costs)
        for b in range(count):
            if costs[b] == math.inf and batch.weights[b] > 0:
                forbidden += 1
            else:
                total = accumulate(total, costs[b] * batch.weights[b])
    return total, forbidden
