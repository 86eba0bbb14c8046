"""Cliques of one size and one potential, in the form that kernels read, and their batched pricing."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, call_address, helper, kernel, subroutine, u32
from cliquecut.model._sums import Running, accumulate

# Cliques priced in one call of a cost function: enough to vectorise and to hide the cost of the call, and
# few enough for a `Batch` to stay in the first-level cache. A round choice.
BATCH = 256
_UNIT = np.ones(1)  # the weights of unweighted cliques


class Cliques(NamedTuple):
    """Cliques of one size that share a potential.

    Clique c has the distinct members `scopes[:, c]`, or `c + offsets` if it belongs to a stencil. A variable
    that the user listed twice in a clique is one member, which feeds two of the potential's arguments.
    """

    scopes: Array  # uint32 (size, cliques); empty for a stencil
    offsets: Array  # uint32 (size,); zeros unless it is a stencil
    present: Array  # bool (cliques,): false off the grid, outside the mask or at weight 0
    weights: Array  # (cliques,), or (1,) if all are equal: float64, or for pairs perhaps float32
    rows: Array  # uint32 (cliques,): the clique's row of `data`; empty if there is no data
    arguments: Array  # uint32 (arguments,): argument a of the potential is member arguments[a]
    function: int  # the address of the potential's cost function
    params: Array  # float64 (any length,): the potential's numbers that all cliques share
    data: Array  # float64 (rows, any length): its numbers for single cliques

    @property
    def size(self) -> int:
        return len(self.offsets)

    @property
    def is_stencil(self) -> bool:
        return not len(self.scopes)

    def ids(self) -> Array:
        """Return the indices of the cliques that are present."""
        return np.flatnonzero(self.present).astype(np.uint32)

    def members(self, ids: Array) -> Array:
        """Return the variables of the cliques `ids`, as (size, len(ids))."""
        return self.offsets[:, None] + ids if self.is_stencil else self.scopes.take(ids, axis=1)

    def weights_of(self, ids: Array) -> Array:
        """Return the float64 weights of the cliques `ids`."""
        if len(self.weights) == 1:
            return np.full(len(ids), self.weights[0])
        return self.weights[ids].astype(np.float64, copy=False)

    def widened(self) -> "Cliques":
        """Return the same cliques with float64 weights, which most kernels are compiled for."""
        return self._replace(weights=self.weights.astype(np.float64, copy=False))

    def subset(self, ids: Array, members: Array | None = None) -> "Cliques":
        """Return the cliques `ids` with explicit scopes: their own, or else `members` (size, len(ids))."""
        return self._replace(
            scopes=np.ascontiguousarray(self.members(ids) if members is None else members, np.uint32),
            offsets=np.zeros_like(self.offsets),
            present=np.ones(len(ids), bool),
            weights=self.weights[ids] if len(self.weights) > 1 else self.weights,
            rows=self.rows[ids] if len(self.rows) else self.rows,
        )

    def costs(self, ids: Array, labels: Array) -> Array:
        """Return the weighted cost of each clique `ids[b]` when its members have `labels[:, b]`."""
        out = np.empty(len(ids))
        ids = np.ascontiguousarray(ids, np.uint32)
        labels = np.ascontiguousarray(labels, np.int32)
        _price_labels(self._replace(weights=_UNIT), ids, labels, new_batch(self), out)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(out * self.weights_of(ids))


class Batch(NamedTuple):
    """Scratch space for the cliques that are priced together, one a column."""

    members: Array  # uint32 (size, width)
    weights: Array  # float64 (width,)
    rows: Array  # uint32 (width,): each clique's row of the potential's data
    x: Array  # int32 (arguments, width): the labels that the potential is called with
    costs: Array  # float64 (2, width): room for two sets of results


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
    """Set `out[:count]` to `source[indices[:count]]`. All three arrays are flat."""
    for b in range(count):
        out[b] = source[indices[b]]


@subroutine
def load(cliques: Cliques, ids: Array, batch: Batch) -> None:
    """Write the members, weights and data rows of the cliques `ids` (count,) to the batch."""
    count = len(ids)
    for j in range(len(cliques.offsets)):
        members = batch.members[j]
        offset = cliques.offsets[j]
        if len(cliques.scopes):
            gather(cliques.scopes[j], ids, count, members)
        else:
            for b in range(count):
                members[b] = ids[b] + offset
    if len(cliques.weights) > 1:
        gather(cliques.weights, ids, count, batch.weights)
    else:
        weights = batch.weights
        weight = cliques.weights[0]
        for b in range(count):
            weights[b] = weight
    if len(cliques.rows):
        gather(cliques.rows, ids, count, batch.rows)


@helper
def price(cliques: Cliques, batch: Batch, out: Array) -> None:
    """Set `out` (count,) to the unweighted costs of the labels `batch.x`."""
    call_address(cliques.function, (batch.x, batch.rows, cliques.params, cliques.data, out))


@subroutine
def price_labelling(cliques: Cliques, batch: Batch, labels: Array, out: Array) -> None:
    """Set `out` (count,) to the loaded cliques' unweighted costs under `labels` (n,). Writes `batch.x`."""
    for a in range(len(cliques.arguments)):
        gather(labels, batch.members[cliques.arguments[a]], len(out), batch.x[a])
    price(cliques, batch, out)


@kernel
def _price_labels(cliques: Cliques, ids: Array, labels: Array, batch: Batch, out: Array) -> None:
    """Set `out[b]` to the unweighted cost of the clique `ids[b]` under `labels[:, b]`.

    Args:
        ids: (count,).
        labels: (size, count).
        batch: scratch space.
        out: (count,), written.
    """
    width = len(batch.weights)
    for start in range(0, len(ids), width):
        costs = out[start : start + width]
        load(cliques, ids[start : start + width], batch)
        for a in range(len(cliques.arguments)):
            source = labels[cliques.arguments[a], start:]
            target = batch.x[a]
            for b in range(len(costs)):
                target[b] = source[b]
        price(cliques, batch, costs)


@kernel
def total_cost(cliques: Cliques, labels: Array, batch: Batch, ids: Array) -> tuple[Running, int]:
    """Return the sum of the finite costs under `labels` (n,), and the number of forbidden cliques.

    `batch` and `ids` (width,) are scratch space.
    """
    total = (0.0, 0.0, 0.0)
    forbidden = 0
    c = 0
    while c < len(cliques.present):
        # Collect a batch of present cliques without a branch: an absent one is overwritten by the next.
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
