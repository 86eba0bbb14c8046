"""Submodular cliques in a network, as residual tables.

A clique with k members holds r(S) for each subset S, written as a bit mask. It adds r(S) to the cost of
a cut; r is submodular, non-negative, and zero for no member and for all. Member u has an arc to member v
of capacity `min r(S) over u ∈ S, v ∉ S`.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, i64, kernel, trailing_zeros, u32
from cliquecut._limits import MAX_TABLE_ENTRIES, check_limit

# For each of up to five members, a 32-bit mask with a bit for every subset that holds that member.
_SUBSETS_WITH = tuple(sum(((subset >> j) & 1) << subset for subset in range(32)) for j in range(5))


class Residuals(NamedTuple):
    """The residual tables of all cliques.

    An incidence is one member's place in one clique. Clique c has the incidences `first[c]` to `first[c +
    1]`, and node u has `incidences[start[u] : start[u + 1]]`.
    """

    residual: Array  # (entries,) int64: all tables, end to end
    origin: Array  # (cliques + 1,) where each table starts
    first: Array  # (cliques + 1,)
    node: Array  # (incidences,)
    clique: Array  # (incidences,)
    reach: Array  # (incidences,) the mask of the members that this one has an arc to, and itself
    start: Array  # (nodes + 2,)
    incidences: Array  # (incidences,) sorted by node


def new_tables(groups: list[Array], size: int) -> Residuals:
    """Allocate tables for `size` nodes and groups of cliques, each (members, cliques) of distinct nodes."""
    entries = sum(group.shape[1] << len(group) for group in groups)
    check_limit("entries of the cliques' move tables", entries, MAX_TABLE_ENTRIES, "use smaller cliques")
    sizes = np.repeat([0, *map(len, groups)], [1, *(group.shape[1] for group in groups)])
    node = np.concatenate([np.empty(0, np.uint32), *(group.T.ravel() for group in groups)])
    tables = Residuals(
        residual=np.empty(entries, np.int64),
        origin=(np.cumsum(1 << sizes) - 1).astype(np.uint32),
        first=np.cumsum(sizes).astype(np.uint32),
        node=node,
        clique=np.repeat(np.arange(len(sizes) - 1, dtype=np.uint32), sizes[1:]),
        reach=np.zeros(len(node), np.uint16),
        start=np.zeros(size + 2, np.uint32),
        incidences=np.empty(len(node), np.uint32),
    )
    if groups:
        _sort_incidences(tables)
    return tables


@kernel
def _sort_incidences(tables: Residuals) -> None:
    """Fill `tables.start` and `tables.incidences` from `tables.node`, by a counting sort."""
    for u in tables.node:
        tables.start[u] += 1
    for u in range(len(tables.start) - 1):
        tables.start[u + 1] += tables.start[u]
    for incidence in range(len(tables.node) - 1, -1, -1):
        u = tables.node[incidence]
        tables.start[u] -= 1
        tables.incidences[tables.start[u]] = incidence


@helper
def size_of(tables: Residuals, c: int) -> int:
    """Return the number of members of clique c."""
    return i64(tables.first[u32(c + 1)]) - i64(tables.first[c])


@helper
def refresh(tables: Residuals, c: int, size: int) -> None:
    """Recompute `reach` for clique c: a member reaches the smallest set around it with zero residual."""
    origin = i64(tables.origin[c])
    first = i64(tables.first[c])
    if size > len(_SUBSETS_WITH):
        # Such sets are closed under intersection, so a member's smallest is the first that holds it.
        residual = tables.residual[origin:]
        pending = (1 << size) - 1  # the members whose set is still to be found
        for subset in range(1 << size):
            if residual[subset] == 0:
                while subset & pending:
                    j = trailing_zeros(subset & pending)
                    tables.reach[u32(first + j)] = subset
                    pending -= 1 << j
        return
    zeros = 0  # a bit for each subset
    for subset in range(1 << size):
        zeros |= (tables.residual[origin + subset] == 0) << subset
    for j in range(size):
        smallest = 0
        for k in range(size):
            # Member j reaches k unless some set with zero residual holds j but not k.
            smallest |= ((zeros & _SUBSETS_WITH[j] & ~_SUBSETS_WITH[k]) == 0) << k
        tables.reach[u32(first + j)] = smallest


@helper
def exchange(tables: Residuals, c: int, size: int, i: int, j: int, most: int) -> int:
    """Push up to `most` from member i to member j of clique c. Update its table, and return the amount."""
    residual = tables.residual
    origin = i64(tables.origin[c])
    with_i = origin + (1 << i)
    with_j = origin + (1 << j)
    others = (1 << size) - 1 - (1 << i) - (1 << j)
    amount = most
    subset = 0
    for _ in range(1 << (size - 2)):  # the subsets of the other members, and round to the empty one again
        amount = min(amount, residual[u32(with_i + subset)])
        subset = (subset - others) & others
    for _ in range(1 << (size - 2)):
        residual[u32(with_i + subset)] -= amount
        residual[u32(with_j + subset)] += amount
        subset = (subset - others) & others
    refresh(tables, c, size)
    return amount
