"""OpenGM's sparse and generalised Potts functions, as potentials that look a key up."""

import functools

import numpy as np

from cliquecut._jit import Array, helper, i64, kernel
from cliquecut.model.potentials._base import Potential


class Keyed(Potential):
    """`params` holds each function as: its default, its sorted keys, their values.

    A row of `data` is where the clique's function starts, its number of keys, then its shape.
    """

    _data: Array

    def __init__(self, functions: list[tuple[float, Array, Array]], which: Array, shapes: Array) -> None:
        packed = [
            np.concatenate([[default], np.sort(keys), values[keys.argsort()]])
            for default, keys, values in functions
        ]
        sizes = np.array(list(map(len, packed)))
        self._params, self._size = np.concatenate(packed), shapes.shape[1]
        self._data = np.column_stack([(sizes.cumsum() - sizes)[which], sizes[which] // 2, shapes]).astype(
            np.float64
        )
        self._arguments = f"{len(functions)} functions"


@helper
def _look_up(params: Array, start: int, count: int, key: int) -> float:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if params[start + 1 + middle] < key else (low, middle)
    return float(params[start + 1 + count + low if low < count and params[start + 1 + low] == key else start])


@kernel
def _sparse(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the entries listed under each clique's labels, read as digits of one key."""
    for b in range(len(out)):
        row, key = data[rows[b]], 0
        for j in range(len(x) - 1, -1, -1):
            key = key * i64(row[2 + j]) + x[j, b]
        out[b] = _look_up(params, i64(row[0]), i64(row[1]), key)


class SparseTables(Keyed):
    """The key is the entry's index, with the first member running fastest."""

    _costs = _sparse


@kernel
def _partition(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the entries listed under which of each clique's members agree."""
    for b in range(len(out)):
        key = 0
        for j in range(len(x)):
            first = 0
            while x[first, b] != x[j, b]:
                first += 1
            key = key * (j + 1) + first
        out[b] = _look_up(params, i64(data[rows[b], 0]), i64(data[rows[b], 1]), key)


class PartitionTables(Keyed):
    """The key tells, for each member, the first member with the same label."""

    _costs = _partition


@functools.cache
def partition_keys(size: int) -> Array:
    """The key of every partition, in OpenGM's order: by a mask with a bit for each pair that agrees."""
    firsts, keys, masks = np.zeros((1, 0), np.int64), np.zeros(1, np.int64), np.zeros(1, np.int64)
    for j in range(size):
        rows, first = np.nonzero(np.column_stack([firsts == np.arange(j), np.ones(len(firsts), bool)]))
        masks = masks[rows] | (firsts[rows] == first[:, None]) @ (1 << j * (j - 1) // 2 + np.arange(j))
        firsts, keys = np.column_stack([firsts[rows], first]), keys[rows] * (j + 1) + first
    return keys[masks.argsort()]
