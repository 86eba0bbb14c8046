"""OpenGM's sparse and generalised Potts functions, as potentials that look a key up.

Each kernel is a `CostFunction`, which gives the arrays' shapes.
"""

import functools

import numpy as np

from cliquecut._jit import Array, helper, i64, kernel
from cliquecut.model.potentials._base import Potential


class Keyed(Potential):
    """A potential that turns a clique's labels into an integer key, and looks its cost up by that.

    `params` holds, for each function, its default cost, its sorted keys and their costs. A row of `data`
    holds where the clique's function starts, its number of keys, and its shape.

    Args:
        functions: the default cost, the keys (k,) and their costs (k,) of each function.
        which: (cliques,) the function of each clique.
        shapes: (cliques, size) the number of labels of each member.
    """

    _data: Array

    def __init__(self, functions: list[tuple[float, Array, Array]], which: Array, shapes: Array) -> None:
        packed = [
            np.concatenate([[default], np.sort(keys), values[keys.argsort()]])
            for default, keys, values in functions
        ]
        sizes = np.array(list(map(len, packed)))
        origins = sizes.cumsum() - sizes
        n_keys = sizes // 2
        self._params = np.concatenate(packed)
        self._size = shapes.shape[1]
        self._data = np.column_stack([origins[which], n_keys[which], shapes]).astype(np.float64)
        self._arguments = f"{len(functions)} functions"


@helper
def _look_up(params: Array, start: int, count: int, key: int) -> float:
    """Search the `count` keys of the function at `start`, and return the key's cost or else the default."""
    first_key = start + 1
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if params[first_key + middle] < key:
            low = middle + 1
        else:
            high = middle
    if low < count and params[first_key + low] == key:
        return float(params[first_key + count + low])
    return float(params[start])


@kernel
def _sparse(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
    """Set `out` to the entries listed under each clique's labels, read as digits of one key."""
    for b in range(len(out)):
        row = data[rows[b]]
        key = 0
        for j in range(len(x) - 1, -1, -1):
            key = key * i64(row[2 + j]) + x[j, b]
        out[b] = _look_up(params, i64(row[0]), i64(row[1]), key)


class SparseTables(Keyed):
    """Tables that list only some entries. The key is an entry's index, with the first member fastest."""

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
    """Costs that depend on which members agree. Digit j of the key is the first member with j's label."""

    _costs = _partition


@functools.cache
def partition_keys(size: int) -> Array:
    """Return the key of every partition of `size` members, in OpenGM's order.

    OpenGM sorts partitions by a mask that has a bit for each pair of members that agree.
    """
    # Partitions of the first j members. firsts[p, i] is the first member of i's block in partition p.
    firsts = np.zeros((1, 0), np.int64)
    keys = np.zeros(1, np.int64)
    masks = np.zeros(1, np.int64)
    for j in range(size):
        # Member j joins a block, which is named by its first member, or starts its own.
        choices = np.column_stack([firsts == np.arange(j), np.ones(len(firsts), bool)])
        parents, first = np.nonzero(choices)
        agrees = firsts[parents] == first[:, None]
        pair_bits = 1 << (j * (j - 1) // 2 + np.arange(j))
        masks = masks[parents] | (agrees @ pair_bits)
        firsts = np.column_stack([firsts[parents], first])
        keys = keys[parents] * (j + 1) + first
    return keys[masks.argsort()]
