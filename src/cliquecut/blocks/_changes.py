"""Where the labels have changed since the blocks of each shift were last solved."""

import bisect
import itertools
from functools import partial
from typing import Any

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Tile, Window
from cliquecut.blocks._graphs import Call, list_of
from cliquecut.blocks._scheduler import Scheduler
from cliquecut.blocks._tiling import Tiling, tiles_of


class Changes:
    """A record, for each shift, of the cells that have changed since its last round.

    The block borders of all shifts together cut the grid into cells, so every block is a box of whole cells.
    """

    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        by_axis = zip(*map(tiling.chunks, range(tiling.n_shifts)), strict=True)
        # For each axis, the positions of the cells' borders.
        self._cuts = [
            sorted({cut for sizes in by_shift for cut in itertools.accumulate(sizes, initial=0)})
            for by_shift in by_axis
        ]
        cells_shape = [len(cuts) - 1 for cuts in self._cuts]
        self._is_stale = np.ones((tiling.n_shifts, *cells_shape), bool)

    def between(self, scheduler: Scheduler, labels: Any, others: Any) -> Array:
        """Return a mask of the cells in which two Dask arrays of labels differ."""
        tiles = list(tiles_of(self._tiling.chunks()))
        calls = (Call(partial(_differences, self._starts(tile)), tile.window()) for tile in tiles)
        (parts,) = scheduler.compute(list_of("differ", calls, [labels, others]))
        differs = np.empty(self._is_stale.shape[1:], bool)
        for tile, part in zip(tiles, parts, strict=True):
            differs[self._cells(tile)] = part
        return differs

    def mark(self, cells: Array | bool) -> None:
        """Note that these cells have changed, or with True that all may have."""
        self._is_stale |= cells

    def mark_solved(self, shift: int) -> None:
        """Note that all blocks of this shift have been solved."""
        self._is_stale[shift % self._tiling.n_shifts] = False

    def stale_tiles(self, shift: int) -> set[Tile]:
        """Return the tiles of this shift that hold a change."""
        is_stale = self._is_stale[shift % self._tiling.n_shifts]
        return {tile for tile in tiles_of(self._tiling.chunks(shift)) if is_stale[self._cells(tile)].any()}

    def _cells(self, tile: Tile) -> Window:
        """Return the cells that make up a tile."""
        return tuple(
            slice(bisect.bisect_left(cuts, side.start), bisect.bisect_left(cuts, side.stop))
            for cuts, side in zip(self._cuts, tile.window(), strict=True)
        )

    def _starts(self, tile: Tile) -> list[Array]:
        """Return, for each axis, where the tile's cells start within it."""
        sides = zip(self._cuts, self._cells(tile), tile.origin, strict=True)
        return [np.subtract(cuts[cells], start) for cuts, cells, start in sides]


def _differences(starts: list[Array], labels: Array, others: Array) -> Array:
    """Return a mask of one tile's cells, given by their `starts`, in which two labellings differ."""
    differs: Array = labels != others
    for axis, along in enumerate(starts):
        differs = np.logical_or.reduceat(differs, along, axis)
    return differs
