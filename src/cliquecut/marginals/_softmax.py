"""Kernels that turn costs into probabilities. In each, `inside` is the mask (rows,), or empty for none."""

import numpy as np

from cliquecut._jit import Array, kernel, least, row_numbers
from cliquecut._jit.vectors import (
    blocks_in_row,
    decay,
    filled,
    lane_sum,
    lanes_of,
    least_lane,
    lesser,
    load,
    load_run,
    minus,
    plus,
    product,
    store,
    store_run,
)

# A finite cost is clipped here, where float32 can still add it to those of the kernels.
_LARGEST_COST = 1e30


@kernel
def narrow_costs(unary: Array, code: int, row: Array, costs: Array) -> None:
    """Write unary costs to `costs`, float32 (rows, labels), less each row's least.

    That difference is taken in float64, so a large offset loses nothing.

    Args:
        unary: (rows, labels) of any dtype, as `as_bytes` gives them with their `code`.
        row: (labels,) float64 of scratch space.
    """
    for i in range(len(costs)):
        row_numbers(unary, code, i, row)
        lowest = least(row)
        for label in range(len(row)):
            cost = row[label]
            costs[i, label] = cost if cost == np.inf else min(cost - lowest, _LARGEST_COST)


@kernel
def load_costs(costs: Array, n_labels: int, inside: Array, rows: Array) -> int:
    """Copy flat float32 `costs` to `rows` (count, blocks in a row), less each row's least, padded with inf.

    Returns:
        The first row without a finite cost, or -1.
    """
    in_row = blocks_in_row(rows, rows.shape[1])
    lanes = lanes_of(rows)
    forbidden = filled(rows, np.inf)
    for i in range(len(rows)):
        if len(inside) and not inside[i]:
            for block in range(i * in_row, (i + 1) * in_row):
                store(rows, block, filled(rows, 0.0))
            continue
        lowest = forbidden
        for block in range(in_row):
            loaded = load_run(costs, i * n_labels + block * lanes, n_labels - block * lanes, forbidden)
            store(rows, i * in_row + block, loaded)
            lowest = lesser(lowest, loaded)
        offset = least_lane(lowest)
        if offset == np.inf:
            return i
        for block in range(i * in_row, (i + 1) * in_row):
            store(rows, block, minus(load(rows, block), offset))
    return -1


@kernel
def softmax(rows: Array, n_labels: int, inside: Array, probabilities: Array) -> None:
    """Turn the costs in `rows` (count, blocks in a row), which are lost, into flat `probabilities`.

    Each step is a pass of its own, so that the processor works on several rows at once.
    """
    in_row = blocks_in_row(rows, rows.shape[1])
    for i in range(len(rows)):
        lowest = load(rows, i * in_row)
        for block in range(i * in_row + 1, (i + 1) * in_row):
            lowest = lesser(lowest, load(rows, block))
        offset = least_lane(lowest)
        for block in range(i * in_row, (i + 1) * in_row):
            store(rows, block, minus(load(rows, block), offset))
    for block in range(rows.size):
        store(rows, block, decay(load(rows, block)))
    for i in range(len(rows)):
        total = load(rows, i * in_row)
        for block in range(i * in_row + 1, (i + 1) * in_row):
            total = plus(total, load(rows, block))
        factor = np.float32(not len(inside) or inside[i]) / lane_sum(total)
        for block in range(in_row):  # the padding spills into the next row, which is written later
            shares = product(load(rows, i * in_row + block), factor)
            store_run(probabilities, i * n_labels + block * lanes_of(rows), shares)
