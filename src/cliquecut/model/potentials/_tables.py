"""Costs that are looked up in tables. Each kernel is a `CostFunction`, which gives the arrays' shapes."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import cost_array, real_array
from cliquecut._jit import Array, i64, kernel, u32
from cliquecut._limits import MAX_TABLE_ENTRIES, check_limit
from cliquecut.model.potentials._base import Potential

_AT_THE_START = np.zeros(1, np.int64)  # the origins of a single table


def _table_array(name: str, costs: ArrayLike) -> Array:
    array = real_array(name, costs)
    check_limit(f"entries of {name}", array.size, MAX_TABLE_ENTRIES, "use a Function")
    return cost_array(name, array)


@kernel
def _table(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` from one table. `params` is its shape, then its entries. Labels past an axis cost inf."""
    out[:] = 0.0  # first each clique's flat index, then its cost
    for j in range(len(x)):
        labels = x[j]
        extent = params[j]
        for b in range(len(out)):
            out[b] = out[b] * extent + labels[b] if labels[b] < extent else math.inf
    entries = params[len(x) :]
    for b in range(len(out)):
        if out[b] < math.inf:
            out[b] = entries[u32(out[b])]


class Table(Potential):
    """The cost `costs[x_0, ..., x_k-1]`: one table, with an axis for each member, shared by all cliques.

    Examples:
        >>> model = cc.Model(np.zeros((3, 2))).add(cc.Table([[0, 1], [7, 0]]), [(0, 1), (1, 2)])
        >>> model.energy([0, 0, 1]), model.energy([1, 0, 0])
        (1.0, 7.0)

        A parity check forbids an odd number of ones. To decode a word, give each bit's log-likelihood
        ratio as its cost of being 1. Here Hamming's code corrects the third bit.

        >>> even = cc.Table(np.where(np.indices((2, 2, 2, 2)).sum(axis=0) % 2, np.inf, 0))
        >>> checks = [(0, 2, 4, 6), (1, 2, 5, 6), (3, 4, 5, 6)]
        >>> ratios = [-2, -3, 1, 2, 3, 2, 2]
        >>> model = cc.Model(np.column_stack([np.zeros(7), ratios])).add(even, checks)
        >>> cc.solve(model).labels.tolist()
        [1, 1, 1, 0, 0, 0, 0]
    """

    _costs = _table

    def __init__(self, costs: ArrayLike) -> None:
        table = _table_array("costs", costs)
        if not table.ndim or not table.size:
            raise ValueError(f"costs has shape {table.shape}; expected an axis of labels for each member")
        self._size = table.ndim
        self._params = np.concatenate((table.shape, table.ravel()))
        self._arguments = f"shape={table.shape}"

    def _extents(self) -> Array:
        return self._params[None, : self._size]

    def _lookup(self) -> tuple[Array, Array, Array]:
        return self._params[self._size :], _AT_THE_START, self._extents()

    def _forbids(self) -> Array:
        return np.array([np.isinf(self._params).any()])


@kernel
def _tables(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` from each clique's table. Its row of `data` is its start in `params`, then its shape."""
    for b in range(len(out)):
        row = rows[b]
        entry = 0
        inside = True
        for j in range(len(x)):
            extent = i64(data[row, j + 1])
            entry = entry * extent + x[j, b]
            inside &= x[j, b] < extent
        out[b] = params[u32(i64(data[row, 0]) + entry)] if inside else math.inf


class Tables(Potential):
    """The cost `costs[c][x_0, ..., x_k-1]` for clique c: a table for each clique.

    Args:
        costs: an array (cliques, labels, ..., labels), or a list of tables, whose shapes and numbers
            of axes may differ. For a stencil, the cliques may keep the axes of its placements.

    Examples:
        The first edge prefers equal labels, and the second different ones.

        >>> tables = cc.Tables([[[0, 1], [1, 0]], [[5, 0], [0, 5]]])
        >>> model = cc.Model(np.zeros((3, 2))).add(tables, [(0, 1), (1, 2)])
        >>> model.energy([0, 0, 1]), model.energy([0, 0, 0])
        (0.0, 5.0)

        In a panorama, a label is the photograph that a pixel comes from. A seam costs the difference of
        two photographs at both ends of its edge, so it runs where they agree: here, in columns 14 and 15.

        >>> shots = np.stack([np.zeros((10, 30)), np.ones((10, 30))], axis=-1)
        >>> shots[:, 14:16] = 0.5
        >>> unary = np.zeros(shots.shape)
        >>> unary[:, 20:, 0] = unary[:, :10, 1] = np.inf  # where a photograph does not reach
        >>> apart = abs(shots[..., :, None] - shots[..., None, :])
        >>> model = cc.Model(unary).add(cc.Tables(apart[:-1] + apart[1:]), cc.Stencil([(0, 0), (1, 0)]))
        >>> model = model.add(cc.Tables(apart[:, :-1] + apart[:, 1:]), cc.Stencil([(0, 0), (0, 1)]))
        >>> labels = cc.solve(model).labels
        >>> labels[0, 13:17].tolist()
        [0, 0, 1, 1]
        >>> panorama = np.take_along_axis(shots, labels[..., None], axis=-1)[..., 0]
    """

    _costs = _tables
    _data: Array
    # The tables, if their cliques differ in size. Only `_subset` reads them.
    _mixed: list[Array] | None = None

    def __init__(self, costs: ArrayLike | Sequence[ArrayLike]) -> None:
        if isinstance(costs, (list, tuple)) and len({np.shape(table) for table in costs}) > 1:
            tables = [_table_array(f"costs[{c}]", table) for c, table in enumerate(costs)]
            if len({table.ndim for table in tables}) > 1:
                self._mixed = tables
                self._arguments = f"{len(tables)} tables"
            else:
                self._set_tables(*_laid_end_to_end(tables))
            return
        stack = _table_array("costs", costs)  # type: ignore[arg-type]
        if stack.ndim < 2:
            raise ValueError(f"costs has shape {stack.shape}; expected (cliques, labels, ..., labels)")
        if len(stack) and not stack.size:
            raise ValueError("costs[0] is empty; expected at least one label on each axis")
        origins = np.arange(0, stack.size, math.prod(stack.shape[1:]) or 1)
        self._set_tables(stack.ravel(), origins, np.array(stack.shape[1:], ndmin=2))

    def _set_tables(self, entries: Array, origins: Array, shapes: Array) -> None:
        """Store flat `entries`, and the tables' `origins` (cliques,) and `shapes` (cliques, size)."""
        self._size = shapes.shape[1]
        self._params = entries
        self._data = np.empty((len(origins), 1 + self._size))
        self._data[:, 0] = origins
        self._data[:, 1:] = shapes
        self._arguments = f"{len(origins)} tables"

    def _subset(self, cliques: Array, count: int) -> Potential:
        if self._mixed is None:
            return super()._subset(cliques, count)
        self._check_count(len(self._mixed), count)
        return Tables([self._mixed[c] for c in cliques])

    def _for(self, size: int, count: int) -> Potential:
        if self._mixed is not None:
            raise ValueError(
                f"costs mixes tables with different numbers of axes, for cliques of {size} members"
            )
        if self._size == size:
            return self
        shapes = self._extents()
        if not len(shapes) or shapes.shape[1] < size or (shapes != shapes[0]).any():
            return self
        shape = shapes[0, -size:].astype(np.int64).tolist()
        if len(self._params) != count * math.prod(shape):
            return self
        return Tables(self._params.reshape(count, *shape))

    def _extents(self) -> Array:
        return self._data[:, 1:]

    def _lookup(self) -> tuple[Array, Array, Array]:
        return self._params, self._data[:, 0].astype(np.int64), self._extents()

    def _forbids(self) -> Array:
        infinite = np.concatenate([[0], np.cumsum(np.isinf(self._params))])
        starts = self._data[:, 0].astype(np.int64)
        ends = starts + self._extents().prod(axis=1).astype(np.int64)
        return np.asarray(infinite[ends] > infinite[starts])


def _laid_end_to_end(tables: list[Array]) -> tuple[Array, Array, Array]:
    """Concatenate tables that differ in shape, and return the entries, origins and shapes."""
    shapes = np.array([table.shape for table in tables])
    sizes = shapes.prod(axis=1)
    if not sizes.all():
        raise ValueError(f"costs[{sizes.argmin()}] is empty; expected at least one label on each axis")
    check_limit("entries of costs", int(sizes.sum()), MAX_TABLE_ENTRIES, "use a Function")
    return np.concatenate([table.ravel() for table in tables]), sizes.cumsum() - sizes, shapes


def shared_tables(entries: Array, origins: Array, shapes: Array) -> Tables:
    """Build `Tables` over entries that are already checked. Cliques with equal `origins` share a table."""
    tables = Tables.__new__(Tables)
    tables._set_tables(entries, origins, shapes)
    return tables
