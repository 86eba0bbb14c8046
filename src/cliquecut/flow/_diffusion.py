"""A first flow for cliques that share a table: excess diffuses between the members of each clique.

A clique's flow is a share of its cost for each member, a point of the base polytope. Its residual table is
its cost less those shares. It is rebuilt in the cache, for a batch of cliques at a time, and never stored.

Diffusion cancels nearby supply and demand, which is most of a max-flow's work on noisy data. It searches for
nothing, so its loops run across cliques and vectorise.
"""

import itertools
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut._pace import Check

# Each sweep makes as many exchanges in a clique as that has members. Tuned on noisy images and volumes,
# where 6 to 8 sweeps do equally well.
_SWEEPS = 7
# The entries of one batch's tables, which should stay in the first-level cache. A round choice.
_BATCH_ENTRIES = 2**12
_MIN_WIDTH = 128  # cliques in a batch, so that the vectorised loops repay their set-up
_STEP_ENTRIES = 2**22  # table entries between two checks for an interrupt; a round choice


class SharedTable(NamedTuple):
    """Cliques that cost `weights[c] * table[S]`, where S is the bit mask of their members on the source side.

    Clique c has the distinct members `scopes[:, c]`, or `c + offsets` if it belongs to a stencil. The table,
    the weights and the shares have one type: int64, or int32 where no sum can overflow it.
    """

    scopes: Array  # (size, cliques) uint32; empty for a stencil
    offsets: Array  # (size,) uint32
    table: Array  # (2**size,) submodular, even, and 0 for the empty set
    weights: Array  # (cliques,) non-negative
    shares: Array  # (size, cliques) the flow, which `diffuse` writes

    def members(self, ids: Array) -> Array:
        """Return the nodes of the cliques `ids`, (count,), as (size, count)."""
        if len(self.scopes):
            return self.scopes.take(ids, axis=1)
        return np.asarray(self.offsets[:, None] + ids.astype(np.uint32))

    def count_members(self, flags: Array) -> Array:
        """Return how many members of each clique, (cliques,), are set in `flags`, (nodes,) bool."""
        ones = flags.view(np.uint8)
        counts = np.zeros(len(self.weights), np.uint8)
        for j, offset in enumerate(self.offsets.tolist()):
            counts += ones.take(self.scopes[j]) if len(self.scopes) else ones[offset : offset + len(counts)]
        return counts


def diffuse(parts: list[SharedTable], excess: Array, check: Check) -> None:
    """Write a feasible flow into the parts' shares, and take those from `excess`, (nodes,)."""
    for part in parts:
        _start_centrally(part, excess)
    for sweep in range(_SWEEPS):
        for part in parts:
            _sweep(part, _pairs_of_sweep(len(part.offsets), sweep), excess, check)


def _start_centrally(part: SharedTable, excess: Array) -> None:
    """Start midway between two opposite greedy vertices (Edmonds, 1970), with room to flow either way."""
    prefixes = (1 << np.arange(len(part.offsets) + 1)) - 1
    forwards = np.diff(part.table[prefixes])
    backwards = -np.diff(part.table[prefixes[-1] - prefixes])
    centre = (forwards + backwards) // 2
    np.outer(centre, part.weights, out=part.shares)
    if centre.any():
        np.subtract.at(excess, part.members(np.arange(len(part.weights))).ravel(), part.shares.ravel())


def _pairs_of_sweep(size: int, sweep: int) -> Array:
    """Return the pairs of members, (count, 2), that exchange flow in a sweep. All pairs take turns."""
    pairs = np.array(list(itertools.combinations(range(size), 2)), np.int64).reshape(-1, 2)
    shuffled = np.random.default_rng(0).permutation(pairs)  # so that each sweep reaches most members
    return np.asarray(np.roll(shuffled, -sweep * size, axis=0)[:size])


def _sweep(part: SharedTable, pairs: Array, excess: Array, check: Check) -> None:
    """Let the listed `pairs` of members, (count, 2), exchange flow in every clique."""
    n_cliques = len(part.weights)
    width = max(_MIN_WIDTH, _BATCH_ENTRIES // len(part.table))
    residual = np.empty((len(part.table), width), excess.dtype)
    spare = np.empty((3, width), excess.dtype)
    step = max(width, _STEP_ENTRIES // len(part.table))
    for first in range(0, n_cliques, step):
        check()
        _sweep_range(part, first, min(first + step, n_cliques), pairs, excess, residual, spare)


@kernel
def _sweep_range(
    part: SharedTable, first: int, end: int, pairs: Array, excess: Array, residual: Array, spare: Array
) -> None:
    """Sweep the cliques `first` to `end`, writing their shares and `excess`, (nodes,).

    `residual`, (2**size, width), and `spare`, (3, width), are scratch space.
    """
    width = residual.shape[1]
    for start in range(first, end, width):
        count = min(width, end - start)
        forward = spare[0, :count]
        backward = spare[1, :count]
        amounts = spare[2, :count]
        _write_residuals(part, start, count, residual)
        for p in range(len(pairs)):
            i = pairs[p, 0]
            j = pairs[p, 1]
            _exchange_capacities(residual, i, j, forward)
            _exchange_capacities(residual, j, i, backward)
            if len(part.scopes):
                tails = part.scopes[i, start:]
                heads = part.scopes[j, start:]
                _level_listed(excess, tails, heads, forward, backward, amounts)
            else:
                tail_excess = excess[start + part.offsets[i] :]
                head_excess = excess[start + part.offsets[j] :]
                _level_stencil(tail_excess, head_excess, forward, backward, amounts)
            _transfer(amounts, part.shares[j, start:], part.shares[i, start:])
            if p + 1 < len(pairs):
                _update_residuals(residual, i, j, amounts)


@helper
def _write_residuals(part: SharedTable, start: int, count: int, residual: Array) -> None:
    """Write the tables of `count` cliques from `start` on as columns of `residual`, (2**size, width)."""
    weights = part.weights[start:]
    for b in range(count):
        residual[0, b] = 0
    for j in range(len(part.shares)):
        shares = part.shares[j, start:]
        for subset in range(1 << j):
            without_j = residual[subset]
            with_j = residual[subset + (1 << j)]
            rise = part.table[subset + (1 << j)] - part.table[subset]
            for b in range(count):
                with_j[b] = without_j[b] + rise * weights[b] - shares[b]


@helper
def _exchange_capacities(residual: Array, i: int, j: int, out: Array) -> None:
    """Write the most that each clique can carry from member i to member j into `out`, (count,)."""
    others = len(residual) - 1 - (1 << i) - (1 << j)
    row = residual[1 << i]
    for b in range(len(out)):
        out[b] = row[b]
    subset = others
    while subset:
        row = residual[subset + (1 << i)]
        for b in range(len(out)):
            out[b] = min(out[b], row[b])
        subset = (subset - 1) & others


@helper
def _update_residuals(residual: Array, i: int, j: int, amounts: Array) -> None:
    """Change the tables in `residual` for a flow of `amounts`, (count,), from member i to member j."""
    others = len(residual) - 1 - (1 << i) - (1 << j)
    subset = 0
    for _ in range(len(residual) // 4):
        _transfer(amounts, residual[subset + (1 << i)], residual[subset + (1 << j)])
        subset = (subset - others) & others


@helper
def _level_listed(
    excess: Array, tails: Array, heads: Array, forward: Array, backward: Array, amounts: Array
) -> None:
    """Make the excesses of each tail and head as equal as the capacities allow, and write the `amounts`."""
    for b in range(len(amounts)):
        wanted = (excess[tails[b]] - excess[heads[b]]) >> 1
        amount = max(-backward[b], min(forward[b], wanted))
        excess[tails[b]] -= amount
        excess[heads[b]] += amount
        amounts[b] = amount


@helper
def _level_stencil(
    tail_excess: Array, head_excess: Array, forward: Array, backward: Array, amounts: Array
) -> None:
    """Do as `_level_listed` for all cliques at once, given two views of the excess that may overlap.

    A node may be one clique's tail and the next one's head. Moving half of each difference would then make
    the excess oscillate, so 3/8 are moved.
    """
    for b in range(len(amounts)):
        amounts[b] = 3 * ((tail_excess[b] - head_excess[b]) >> 3)
    for b in range(len(amounts)):
        amounts[b] = max(-backward[b], min(forward[b], amounts[b]))
    _transfer(amounts, tail_excess, head_excess)


@helper
def _transfer(amounts: Array, source: Array, target: Array) -> None:
    """Move `amounts`, (count,), from the start of `source` to that of `target`. The two may overlap."""
    for b in range(len(amounts)):
        source[b] -= amounts[b]
    for b in range(len(amounts)):
        target[b] += amounts[b]
