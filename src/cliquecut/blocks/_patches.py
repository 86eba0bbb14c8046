"""Mending the flaws at the seams of the opening round, each by solving a small patch around it."""

import bisect
import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Tile, Window, tiles
from cliquecut.blocks._block import Block
from cliquecut.blocks._block_solver import BlockSolver
from cliquecut.blocks._graphs import Chunks, Tasks
from cliquecut.blocks._rounds import copy_of_labels, solve_block, within_wall
from cliquecut.blocks._tiling import Tiling, tiles_of

# A patch extends this many reaches of a clique around its flaw, of which the last is its wall. A round
# choice: one more than the margin that the opening round gave the flaw.
_MARGIN = 4


class Patches(NamedTuple):
    """The patches of one round. Each lies within one tile, so no clique changes in two tiles."""

    chunks: Chunks
    by_tile: dict[Tile, list[Tile]]  # tiles without a patch are left out


def plan_patches(tiling: Tiling, flaws: list[Tile]) -> list[Patches] | None:
    """Return rounds that give each flaw a patch, or None if no tile can be laid around some flaw."""
    rounds = []
    while flaws:
        patches, flaws = _next_round(tiling, flaws)
        if not patches.by_tile:
            return None
        rounds.append(patches)
    return rounds


def patched_round(tiling: Tiling, labels: Any, patches: Patches, allowed: Array, solver: BlockSolver) -> Any:
    """Return a Dask array of the labels after the patches of each tile are solved in turn."""
    tasks = Tasks("mend", tiling.arrays(labels))
    results = []
    for tile in tiles_of(patches.chunks):
        result = tasks.task_of(copy_of_labels(tile))
        if tile in patches.by_tile:
            free = {patch: within_wall(tiling, patch) for patch in patches.by_tile[tile]}
            hull = _hull(list(free))  # no more of the model is read
            mended = tasks.call(tiling.call(partial(_solve_patches, free, allowed, solver), hull))
            place = Tile(tuple(np.subtract(hull.origin, tile.origin).tolist()), hull.shape).window()
            result = (partial(_pasted, place), result, mended)
        results.append(result)
    return tasks.array(results, patches.chunks)


def _next_round(tiling: Tiling, flaws: list[Tile]) -> tuple[Patches, list[Tile]]:
    """Lay tiles whose borders avoid the flaws. Return their patches, and the flaws that a border crosses."""
    wanted = [tiling.grown(flaw, before=_MARGIN, after=_MARGIN) for flaw in flaws]
    needed = [tiling.grown(flaw, before=1, after=1) for flaw in flaws]  # with just a wall
    first_cuts = []
    for axis, side in enumerate(tiling.block):
        # Of the borders that cross the fewest flaws, take those that clip the fewest patches.
        first_cuts.append(int(np.lexsort([_crossings(boxes, axis, side) for boxes in (wanted, needed)])[0]))
    chunks = tiling.chunks_from(first_cuts)
    cuts = [list(itertools.accumulate(sizes, initial=0)) for sizes in chunks]

    by_tile: dict[Tile, list[Tile]] = {}
    waiting = []
    for flaw, patch, least in zip(flaws, wanted, needed, strict=True):
        places = map(bisect.bisect_right, cuts, flaw.origin)
        (tile,) = tiles(along[place - 1 : place + 1] for along, place in zip(cuts, places, strict=True))
        if _overlap(least, tile) == least:
            by_tile.setdefault(tile, []).append(_overlap(patch, tile))
        else:
            waiting.append(flaw)
    return Patches(chunks, by_tile), waiting


def _crossings(boxes: list[Tile], axis: int, side: int) -> Array:
    """Count how often borders `side` apart along an axis cross a box, for each first border, (side,)."""
    inner = [np.arange(1, box.shape[axis]) + box.origin[axis] for box in boxes]
    return np.bincount(np.concatenate(inner) % side, minlength=side)


def _hull(boxes: list[Tile]) -> Tile:
    """Return the least box that holds all of these."""
    start = np.min([box.origin for box in boxes], axis=0)
    stop = np.max([np.add(box.origin, box.shape) for box in boxes], axis=0)
    return Tile(tuple(start.tolist()), tuple((stop - start).tolist()))


def _overlap(box: Tile, other: Tile) -> Tile:
    start = np.maximum(box.origin, other.origin)
    stop = np.minimum(np.add(box.origin, box.shape), np.add(other.origin, other.shape))
    return Tile(tuple(start.tolist()), tuple((stop - start).tolist()))


def _solve_patches(
    patches: dict[Tile, Window], allowed: Array, solver: BlockSolver, block: Block, labels: Array
) -> Array:
    """Solve each patch for the variables in its window, and return the labels of the block."""
    labels = labels.copy()
    for patch, free in patches.items():
        place = block.window_of(patch)
        labels[place] = solve_block(free, allowed, solver, block.part(patch), labels[place])
    return labels


def _pasted(place: Window, labels: Array, part: Array) -> Array:
    labels = labels.copy()
    labels[place] = part
    return labels
