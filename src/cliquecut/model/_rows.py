"""Unary costs in the forms that kernels read. `cost_of(rows, u, label)` serves them all."""

from typing import NamedTuple

from cliquecut._jit import Array, by_type, f64, u32


class DenseRows(NamedTuple):
    costs: Array  # (variables, labels), read-only, in the user's dtype


Rows = DenseRows


def _dense_cost(rows: DenseRows, u: int, label: int) -> float:
    return f64(rows.costs[u32(u), u32(label)])


cost_of = by_type({DenseRows: _dense_cost})
