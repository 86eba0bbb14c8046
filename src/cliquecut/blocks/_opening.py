"""The opening round, in which each block is solved by itself and then compared with its neighbours."""

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Tile
from cliquecut.blocks._block import Block, cost_range
from cliquecut.blocks._block_solver import BlockSolver
from cliquecut.blocks._disputes import Dispute, Rim, disputes_in, rim_of
from cliquecut.blocks._graphs import Tasks
from cliquecut.blocks._rounds import solve_afresh
from cliquecut.blocks._tiling import Tiling, tiles_of

# The margin, in reaches of a clique. On noisy volumes a wider one costs more than it saves.
_MARGIN = 3


class _Seam(NamedTuple):
    """The face between two tiles."""

    axis: int
    position: int  # where the upper tile starts along that axis
    slab: Tile  # the overlap of the two blocks


class _Opened(NamedTuple):
    """What is kept of a solved block."""

    labels: Array  # those of its tile
    rims: dict[_Seam, Rim]


def opening_round(tiling: Tiling, allowed: Array, solver: BlockSolver) -> tuple[Any, Any]:
    """Solve each block with a margin. Nothing is fixed, since walls of the cheapest labels would mislead it.

    Returns:
        A Dask array of the labels, and a delayed list of `Dispute`. They share the solves, so compute them
        together.
    """
    chunks = tiling.chunks()
    n_labels = len(allowed)
    ranges = [cost_range(potential, len(offsets), n_labels) for potential, offsets in tiling.stencils]
    tiles = dict(zip(np.ndindex(*map(len, chunks)), tiles_of(chunks), strict=True))
    seams: dict[tuple[int, ...], list[_Seam]] = {index: [] for index in tiles}
    for (index, tile), axis in itertools.product(tiles.items(), range(len(chunks))):
        if index[axis] > 0 and tiling.reach[axis]:
            seam = _seam_before(tiling, tile, axis)
            seams[index].append(seam)
            seams[(*index[:axis], index[axis] - 1, *index[axis + 1 :])].append(seam)

    tasks = Tasks("open", tiling.arrays())
    cores = []
    rims: dict[_Seam, list[Any]] = {}  # the lower block's, and then the upper one's
    for index, tile in tiles.items():
        work = partial(_open, tile, seams[index], ranges, allowed, solver)
        opened = tasks.call(tiling.call(work, tile, before=_MARGIN, after=_MARGIN))
        cores.append((_labels_of, opened))
        for seam in seams[index]:  # a task of its own, so that the block need not wait for its neighbours
            rims.setdefault(seam, []).append(tasks.add(partial(_rim_at, seam), opened))
    disputes = [
        tasks.add(partial(disputes_in, seam.slab, seam.axis, seam.position, tiling.reach), *pair)
        for seam, pair in rims.items()
    ]
    all_disputes = tasks.add(_chained, disputes)
    return tasks.array(cores, chunks), tasks.delayed(all_disputes)


def _seam_before(tiling: Tiling, tile: Tile, axis: int) -> _Seam:
    shape = list(tile.shape)
    shape[axis] = 0
    face = Tile(tile.origin, tuple(shape))
    return _Seam(axis, tile.origin[axis], tiling.grown(face, before=_MARGIN, after=_MARGIN))


def _open(
    tile: Tile,
    seams: list[_Seam],
    cost_ranges: list[float],
    allowed: Array,
    solver: BlockSolver,
    block: Block,
) -> _Opened:
    solved = solve_afresh(allowed, solver, block)
    rims = {seam: rim_of(block, solved, seam.slab, seam.axis, cost_ranges) for seam in seams}
    return _Opened(np.array(solved[block.window_of(tile)]), rims)


def _labels_of(opened: _Opened) -> Array:
    return opened.labels


def _rim_at(seam: _Seam, opened: _Opened) -> Rim:
    return opened.rims[seam]


def _chained(by_seam: list[list[Dispute]]) -> list[Dispute]:
    return list(itertools.chain.from_iterable(by_seam))
