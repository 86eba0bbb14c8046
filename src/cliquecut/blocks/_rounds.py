"""Dask graphs of rounds of block moves, and what a worker does with one block in them.

In a round, every block in which something changed is solved with a wall around it held fixed, as thick as a
clique reaches. No clique joins the moving parts of two blocks, so the energy cannot rise. The borders shift
each round, so no seam remains.

Here `labels` have the shape of the grid or of the block, with -1 outside the mask, and `allowed` is a mask of
the labels that may be used, (n_labels,).
"""

import math
from functools import partial
from typing import Any

import numpy as np

from cliquecut._checks import refuse_where
from cliquecut._jit import Array
from cliquecut._tiles import Tile, Window
from cliquecut.blocks._block import Block
from cliquecut.blocks._block_solver import BlockSolver
from cliquecut.blocks._graphs import Call, array_of
from cliquecut.blocks._tiling import Tiling, tiles_of


def first_labels(tiling: Tiling, given: Any = None, *, strict: bool = False) -> Any:
    """Return a Dask array of the `given` labels where the model allows them, and elsewhere the cheapest.

    If `strict`, a given number that is no label of the model is an error.
    """
    chunks = tiling.chunks()
    calls = (Call(partial(_first_labels, tile.origin, strict), tile.window()) for tile in tiles_of(chunks))
    return array_of("first", calls, [tiling.unary, tiling.mask, given], chunks)


def walled_round(
    tiling: Tiling, labels: Any, shift: int, stale: set[Tile], allowed: Array, solver: BlockSolver
) -> Any:
    """Return a Dask array of the labels after the `stale` blocks of one shift are solved.

    Each block keeps a wall fixed that is as thick as a clique reaches, so no clique changes in two blocks.
    """
    chunks = tiling.chunks(shift)
    calls = []
    for tile in tiles_of(chunks):
        if tile in stale:
            calls.append(tiling.call(partial(solve_block, within_wall(tiling, tile), allowed, solver), tile))
        else:
            calls.append(copy_of_labels(tile))
    return array_of("improve", calls, tiling.arrays(labels), chunks)


def copy_of_labels(tile: Tile) -> Call:
    """Return the call that gives a tile of the labels, which are the last array, and reads nothing else."""
    return Call(np.asarray, tile.window(), reads=slice(-1, None))


def within_wall(tiling: Tiling, tile: Tile) -> Window:
    """Return the part of a tile that may change. There is no wall at the border of the grid."""
    window = []
    for start, size, reach, n in zip(tile.origin, tile.shape, tiling.reach, tiling.shape, strict=True):
        wall_before = reach if start > 0 else 0
        wall_after = reach if start + size < n else 0
        window.append(slice(wall_before, size - wall_after))
    return tuple(window)


def _first_labels(
    origin: tuple[int, ...], strict: bool, unary: Array, mask: Array | None, given: Array | None
) -> Array:
    labels = unary.argmin(axis=-1)
    inside = np.ones(labels.shape, bool) if mask is None else mask.astype(bool)
    if given is not None:
        is_label = (given >= 0) & (given < unary.shape[-1])
        if strict:
            refuse_where(f"in the block that starts at {origin}: init", given, inside & ~is_label, "a label")
        given = np.where(is_label, given.astype(np.intp), labels)
        given_costs = np.take_along_axis(unary, given[..., None], -1)[..., 0]
        labels = np.where(given_costs < math.inf, given, labels)
    return np.where(inside, labels, -1).astype(np.int32)


def solve_afresh(allowed: Array, solver: BlockSolver, block: Block) -> Array:
    """Solve for all variables of a block, from no labels in particular."""
    unary = block.unary if allowed.all() else _restricted(block.unary, allowed)
    if not block.inside().any() or solver.stop.is_set():
        return _first_labels(block.origin, False, unary, block.mask, None)
    return solver.solve(block.model(unary), None)


def solve_block(free: Window, allowed: Array, solver: BlockSolver, block: Block, labels: Array) -> Array:
    """Solve for the variables in `free`. The others form the wall, and only give up labels not `allowed`."""
    inside = block.inside()
    if not inside.any() or solver.stop.is_set():
        return labels
    unary = _restricted(block.unary, allowed)
    labels = np.where(inside, labels, 0).astype(np.int32)
    if not allowed.all():
        labels = np.where(allowed[labels], labels, unary.argmin(axis=-1))
    wall = np.ones(labels.shape, bool)
    wall[free] = False
    unary[wall] = np.where(labels[wall, None] == np.arange(unary.shape[-1]), 0, math.inf)
    return solver.solve(block.model(unary), labels)


def _restricted(unary: Array, allowed: Array) -> Array:
    """Return a floating-point copy that forbids the labels not `allowed`, wherever that leaves one."""
    unary = unary.astype(np.result_type(unary.dtype, np.float32))
    if not allowed.all():
        restricted = np.where(allowed, unary, math.inf)
        has_allowed_label = (restricted < math.inf).any(axis=-1)
        unary[has_allowed_label] = restricted[has_allowed_label]
    return unary
