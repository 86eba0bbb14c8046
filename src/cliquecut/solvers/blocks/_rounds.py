"""Dask graphs of block moves, and what a worker does with one block."""

import itertools
import math
from typing import Any

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._block import Block
from cliquecut.model._tiling import Chunks, Tiling
from cliquecut.solvers._solver import Solver


def first_labels(tiling: Tiling) -> Any:
    import dask

    chunks = tiling.chunks()
    pieces = zip(
        tiling.split(tiling.model.unary, chunks, False),
        tiling.split(tiling.model.mask, chunks, False),
        strict=False,
    )
    return _assembled([dask.delayed(_cheapest)(*piece) for piece in pieces], chunks)


def improved(
    tiling: Tiling, labels: Any, shift: int, allowed: Array, method: Solver, time_limit: float, seed: int
) -> Any:
    """Each block keeps a wall as thick as a clique reaches, so no clique has two moving parts."""
    import dask

    chunks, solved, solver = tiling.chunks(shift), [], dask.delayed(method, traverse=False)
    for block, own, origin, shape in tiling.blocks(labels, chunks, overlap=False):
        moving = tuple(
            slice(reach * (start > 0), size - reach * (start + size < n))
            for start, size, reach, n in zip(origin, shape, tiling.reach, tiling.model.shape, strict=True)
        )
        solved.append(dask.delayed(_improve)(block, own, moving, allowed, solver, time_limit, seed))
    return _assembled(solved, chunks)


def _assembled(blocks: list[Any], chunks: Chunks) -> Any:
    import dask.array as da

    grid = np.empty(len(blocks), object)
    for index, (block, shape) in enumerate(zip(blocks, itertools.product(*chunks), strict=True)):
        grid[index] = da.from_delayed(block, shape, np.int32)
    return da.block(grid.reshape([len(sizes) for sizes in chunks]).tolist())


def _cheapest(unary: Array, mask: Array | None) -> Array:
    labels = unary.argmin(axis=-1).astype(np.int32)
    return labels if mask is None else np.where(mask, labels, np.int32(-1))


def _improve(
    block: Block,
    labels: Array,
    moving: tuple[slice, ...],
    allowed: Array,
    method: Solver,
    time_limit: float,
    seed: int,
) -> Array:
    """Solve for the variables of `moving`. The others form a wall, and change only if not `allowed`."""
    from cliquecut.solvers._solve import solve

    inside = block.inside()
    if not inside.any():
        return labels
    unary = block.unary.astype(np.result_type(block.unary.dtype, np.float32))
    labels = np.where(inside, labels, 0).astype(np.int32)
    if not allowed.all():
        restricted = np.where(allowed, unary, math.inf)
        possible = (restricted < math.inf).any(axis=-1)
        unary[possible] = restricted[possible]
        labels = np.where(allowed[labels], labels, unary.argmin(axis=-1))
    wall = np.ones(labels.shape, bool)
    wall[moving] = False
    unary[wall] = np.where(labels[wall, None] == np.arange(unary.shape[-1]), 0, math.inf)
    limit = None if time_limit == math.inf else max(0.0, time_limit)
    return solve(block.model(unary), method, init=labels, time_limit=limit, seed=seed, threads=1).labels
