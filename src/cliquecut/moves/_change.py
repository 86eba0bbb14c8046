"""What a move does to the true energy, in float64 from the model's own costs."""

import math

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel, u32
from cliquecut.model._cliques import Batch, Cliques, load, price_labelling
from cliquecut.moves.network._variables import FIXED, Variables, span

# Entries of a change: the sum over finite costs, the sum of its terms' sizes (a measure of its rounding
# error), the change in the number of infinite costs, and the largest rise of any one cost.
TOTAL, MAGNITUDE, FORBIDDEN, LARGEST_RISE = range(4)


@helper
def _count(
    before: float, after: float, weight: float, sums: tuple[float, float, float, float]
) -> tuple[float, float, float, float]:
    step = (after - before) * weight
    rise, forbidden = max(sums[3], step) if step == step else sums[3], sums[2]
    if not abs(step) < math.inf:
        forbidden += f64(after == math.inf) - f64(before == math.inf)
        step = ((0.0 if after == math.inf else after) - (0.0 if before == math.inf else before)) * weight
    return sums[0] + step, sums[1] + abs(step), forbidden, rise


@kernel
def add_unary_change(
    variables: Variables, chunks: Array, changed: Array, unary: Array, change: Array
) -> None:
    sums = change[0], change[1], change[2], change[3]
    for chunk in chunks:
        if changed[chunk]:
            first, end = span(variables, chunk)
            for u in range(first, end):
                if variables.role[u] != FIXED:
                    before, after = unary[u, u32(variables.label[u])], unary[u, u32(variables.other[u])]
                    sums = _count(f64(before), f64(after), 1.0, sums)
    change[0], change[1], change[2], change[3] = sums


@kernel
def add_clique_change(
    cliques: Cliques, ids: Array, variables: Variables, batch: Batch, change: Array, touched: Array
) -> None:
    """Also flags, in `touched`, the chunk of every member."""
    sums = change[0], change[1], change[2], change[3]
    for start in range(0, len(ids), len(batch.weights)):
        some = ids[start : start + len(batch.weights)]
        before, after = batch.costs[0, : len(some)], batch.costs[1, : len(some)]
        load(cliques, some, batch)
        price_labelling(cliques, batch, variables.label, before)
        price_labelling(cliques, batch, variables.other, after)
        for b in range(len(some)):
            sums = _count(before[b], after[b], batch.weights[b], sums)
        for j in range(len(batch.members)):
            for u in batch.members[j, : len(some)]:
                touched[u32(u >> variables.shift)] = True
    change[0], change[1], change[2], change[3] = sums


def combined(first: Array, second: Array) -> Array:
    return np.append((first + second)[:LARGEST_RISE], max(first[LARGEST_RISE], second[LARGEST_RISE]))


def add_steps(change: Array, steps: Array, forbidden: int = 0) -> None:
    change[TOTAL] += steps.sum()
    change[MAGNITUDE] += abs(steps).sum()
    change[FORBIDDEN] += forbidden
    change[LARGEST_RISE] = max(change[LARGEST_RISE], steps.max(), math.inf if forbidden > 0 else 0.0)


def is_gain(change: Array) -> bool:
    """Fewer infinite costs, or as many and a fall beyond rounding: so no series of gains can be a cycle."""
    return bool(
        change[FORBIDDEN] < 0 or (change[FORBIDDEN] == 0 and change[TOTAL] < -1e-13 * change[MAGNITUDE])
    )
