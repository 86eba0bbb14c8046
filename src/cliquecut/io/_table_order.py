"""The orders in which programs lay out a UAI table, and the signs that tell which one a file has.

- `last-fastest` is the format's own, and is taken unless a BAYES file shows another.
- `first-fastest` is pgmpy's. It shows in that the sums over the child are 1 only in this order. The child may
  be last or first in its scope.
- `parents-reversed` is pyAgrum's: the child is fastest, then the first parent. No sum depends on the order of
  the parents, so it shows only in that every scope is followed by three spaces, `#` and a name.

A file that hints at another order without settling it is refused, as is an order that the sums contradict.
"""

import re
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.io._tabulate import by_rows

AUTO = "auto"
STANDARD = "last-fastest"  # the format's own
FIRST_FASTEST = "first-fastest"  # pgmpy's
PARENTS_REVERSED = "parents-reversed"  # pyAgrum's
TABLE_ORDERS = (AUTO, STANDARD, FIRST_FASTEST, PARENTS_REVERSED)

# Thresholds on how far a table's rows miss the sum 1. All three are round choices.
_ROUNDING = 0.05  # a sum of rounded probabilities may miss 1 by this much
_NOISE = 1e-5  # a smaller miss tells nothing
_CLEARLY = 3  # one order fits clearly better if the other misses by this many times as much

# pyAgrum ends each scope with three spaces and the child's name as a comment.
_PYAGRUM_SCOPE = re.compile(rb"\d   # [^\r\n]")


class _RowSums(NamedTuple):
    """The sums over the child's states, under one order. Each array is (tables with a parent,)."""

    miss: Array  # the largest distance of a sum from 1; sums of 0 are left out
    has_zero_row: Array  # bool. Such a row stands for parents that never occur, or is left by evidence


def count_pyagrum_scopes(text: bytes) -> int:
    """Count the lines that end as pyAgrum's scopes do."""
    return len(_PYAGRUM_SCOPE.findall(text)) if b"#" in text else 0


def slowest_first(scopes: Array, order: str) -> Array:
    """Reorder the members of `scopes` (factors, size) to match the axes of their tables in C order."""
    if order == PARENTS_REVERSED:
        return np.hstack([scopes[:, -2::-1], scopes[:, -1:]])
    return scopes[:, ::-1] if order == FIRST_FASTEST else scopes


def network_order(
    costs: Array, factors: list[tuple[Array, Array]], counts: Array, asked: str, *, is_pyagrum: bool
) -> str:
    """Choose the order in which to read a Bayesian network, by where its rows sum to 1.

    Args:
        costs: flat, the negative logarithms of the file's numbers.
        counts: (n,) the number of labels of each variable.
        factors: for each clique size, the scopes as written and where their tables start in `costs`.
        asked: one of `TABLE_ORDERS`.
        is_pyagrum: whether the text has pyAgrum's layout. Sums cannot tell the order of the parents.

    Raises:
        ValueError: if the tables contradict the order asked for, or leave it open.
    """
    child = _place_of_child(factors)
    if child is None:
        return STANDARD if asked == AUTO else asked
    fastest, slowest = _row_sums(costs, factors, counts, child)
    standard, reverse = (fastest, slowest) if child == -1 else (slowest, fastest)
    # `own` is the order that was asked for, or else the format's.
    own, other = (reverse, standard) if asked == FIRST_FASTEST else (standard, reverse)
    for_own = _fits_better(own, other)
    for_other = _fits_better(other, own)
    other_is_certain = (
        (other.miss <= _ROUNDING).all()
        and (for_other & ~other.has_zero_row).any()
        and other.miss.max() * _CLEARLY < own.miss.max()
    )
    if asked != AUTO:
        if other_is_certain:
            right = STANDARD if asked == FIRST_FASTEST else FIRST_FASTEST
            raise ValueError(
                f"the rows of its BAYES tables sum to 1 only in another order than {asked!r}; "
                f"read it with table_order={right!r}, or --table-order {right}"
            )
        return asked
    if other_is_certain:
        return FIRST_FASTEST
    if (for_other & (own.miss > _ROUNDING)).sum() > for_own.sum():
        raise ValueError(
            "some of its BAYES tables sum to 1 only with the first variable fastest, against the format, but "
            f"not all are distributions in that order either; give table_order={FIRST_FASTEST!r} or "
            f"{STANDARD!r}, or --table-order"
        )
    return PARENTS_REVERSED if is_pyagrum and child == -1 else STANDARD


def _place_of_child(factors: list[tuple[Array, Array]]) -> int | None:
    """Return -1 if the scopes end with their child, 0 if they start with it, and None if neither can be.

    The child's place is the one at which no variable occurs twice, since each has one table.
    """
    for place in (-1, 0):
        children = [child for scopes, _ in factors if scopes.size for child in scopes[:, place].tolist()]
        if len(set(children)) == len(children):
            return place
    return None


def _row_sums(
    costs: Array, factors: list[tuple[Array, Array]], counts: Array, child: int
) -> tuple[_RowSums, _RowSums]:
    """Sum each table over its child: as if that ran fastest, and as if it ran slowest."""
    fastest: list[Array] = []  # each (tables of one shape, states of the parents)
    slowest: list[Array] = []
    for scopes, origins in factors:
        if scopes.shape[1] <= 1:
            continue
        for shape, places in by_rows(counts[scopes]):
            with np.errstate(over="ignore"):
                tables = np.exp(-costs[origins[places, None] + np.arange(shape.prod())])
                fastest.append(tables.reshape(len(places), -1, shape[child]).sum(axis=2))
                slowest.append(tables.reshape(len(places), shape[child], -1).sum(axis=1))
    return _summarised(fastest), _summarised(slowest)


def _summarised(sums: list[Array]) -> _RowSums:
    misses = [np.abs(each - 1).max(axis=1, initial=0, where=each > 0) for each in sums]
    zeros = [(each == 0).any(axis=1) for each in sums]
    return _RowSums(np.concatenate([np.empty(0), *misses]), np.concatenate([np.empty(0, bool), *zeros]))


def _fits_better(one: _RowSums, other: _RowSums) -> Array:
    """Mark the tables that are distributions in one order, and clearly less so in the other."""
    return np.asarray((one.miss <= _ROUNDING) & (other.miss > np.maximum(_NOISE, _CLEARLY * one.miss)))
