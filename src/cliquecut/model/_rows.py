"""Unary costs in the forms that kernels read, and accessors that work on both forms.

A variable's row holds its entries, each a label and a cost. An entry's place is its index in the row.
"""

import math
from typing import NamedTuple

from cliquecut._jit import (
    Array,
    as_bytes,
    by_type,
    f64,
    gather_numbers,
    helper,
    i64,
    number_at,
    row_numbers,
    u32,
)


class DenseRows(NamedTuple):
    """The costs (variables, labels) as raw bytes, so that one compiled kernel reads every dtype."""

    entries: Array  # uint8 (variables, labels, bytes of one cost), read-only
    dtype_code: int  # tells `number_at` how to decode an entry


def dense_rows(costs: Array) -> DenseRows:
    entries, code = as_bytes(costs)
    entries.flags.writeable = False
    return DenseRows(entries, code)


class SparseRows(NamedTuple):
    """Variable u has the entries `start[u]` to `start[u + 1]`: at least one, by rising label."""

    start: Array  # int64 (variables + 1,)
    labels: Array  # int32 (entries,)
    costs: Array  # float64 (entries,)


Rows = DenseRows | SparseRows


@helper
def read_row(rows: DenseRows, u: int, out: Array) -> None:
    """Write the costs of variable u to `out` (labels,)."""
    row_numbers(rows.entries, rows.dtype_code, u, out)


def _dense_length(rows: DenseRows, u: int) -> int:
    return i64(rows.entries.shape[1])


def _sparse_length(rows: SparseRows, u: int) -> int:
    return i64(rows.start[u32(u + 1)] - rows.start[u32(u)])


def _dense_entry(rows: DenseRows, u: int, place: int) -> tuple[int, float]:
    return i64(place), f64(number_at(rows.entries, rows.dtype_code, u, place))


def _sparse_entry(rows: SparseRows, u: int, place: int) -> tuple[int, float]:
    entry = u32(rows.start[u32(u)] + place)
    return i64(rows.labels[entry]), f64(rows.costs[entry])


def _dense_place(rows: DenseRows, u: int, label: int) -> int:
    return i64(label)


def _sparse_place(rows: SparseRows, u: int, label: int) -> int:
    # A binary search without branches.
    first = rows.start[u32(u)]
    entry = first
    count = rows.start[u32(u + 1)] - first
    while count > 1:
        half = count >> 1
        entry += half * (rows.labels[u32(entry + half)] <= label)
        count -= half
    return i64(entry - first)


def _dense_cost(rows: DenseRows, u: int, label: int) -> float:
    return f64(number_at(rows.entries, rows.dtype_code, u, label))


def _sparse_cost(rows: SparseRows, u: int, label: int) -> float:
    found, cost = entry_of(rows, u, place_of(rows, u, label))
    return f64(cost) if found == label else math.inf


def _dense_costs(rows: DenseRows, first: int, labels: Array, out: Array) -> None:
    gather_numbers(rows.entries, rows.dtype_code, first, labels, out)


def _sparse_costs(rows: SparseRows, first: int, labels: Array, out: Array) -> None:
    for b in range(len(out)):
        out[b] = cost_of(rows, first + b, labels[b])


# length_of(rows, u): the number of entries in u's row.
length_of = by_type({DenseRows: _dense_length, SparseRows: _sparse_length})
# entry_of(rows, u, place): the label and the cost at a place in u's row.
entry_of = by_type({DenseRows: _dense_entry, SparseRows: _sparse_entry})
# place_of(rows, u, label): the last place in u's row whose label is at most this one, or else 0.
place_of = by_type({DenseRows: _dense_place, SparseRows: _sparse_place})
# cost_of(rows, u, label): the cost of that label for u, or inf if the row lacks it.
cost_of = by_type({DenseRows: _dense_cost, SparseRows: _sparse_cost})
# costs_of(rows, first, labels, out): set `out[b]` to the cost of `labels[b]` for the variable `first + b`.
costs_of = by_type({DenseRows: _dense_costs, SparseRows: _sparse_costs})
