"""The blocks of a model of Dask arrays, and its energy as a sum over them.

A *tile* is a box of the grid, and a *block* is a tile with its costs, perhaps with a margin. The *reach*
along an axis is the furthest that a clique extends from its first corner. Each *shift* cuts the grid into
tiles at other places, so that the seams of one round lie inside the blocks of another.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Tile, tiles
from cliquecut.blocks._block import Block, tally
from cliquecut.blocks._graphs import Call, Chunks, list_of
from cliquecut.model._deferred import StencilTerm
from cliquecut.problem._label_sets import LabelSetTerm

# The least distance between the seams of two shifts, in reaches. A seam's walls are two reaches thick, so
# this leaves as much room between the walls as they take.
_REACHES_PER_SHIFT = 4


def tiles_of(chunks: Chunks) -> Iterator[Tile]:
    """Yield the tile of each chunk, in row-major order."""
    return tiles(itertools.accumulate(sizes, initial=0) for sizes in chunks)


class Tally(NamedTuple):
    """The sums from which the energy of a labelling follows."""

    costs: list[float]  # the unaries', then each stencil's
    counts: Array  # (n_labels,) the number of variables with each label

    def energy(self, label_set_cost: LabelSetTerm | None) -> float:
        return sum(self.costs) + (0.0 if label_set_cost is None else label_set_cost.value(self.counts > 0))


class Tiling:
    """A model of Dask arrays, cut into blocks.

    Attributes:
        unary: a Dask array, (*shape, n_labels).
        mask: a Dask array, (*shape,), or None.
        stencils: each stencil's potential and offsets, (members, axes).
        reach: the reach along each axis.
        block: the shape of a tile. It is raised from the one asked for if walls would fill too much of it.
    """

    def __init__(
        self, unary: Any, mask: Any, terms: list[StencilTerm], block: tuple[int, ...] | None = None
    ) -> None:
        self.unary = unary
        self.mask = mask
        self.shape = unary.shape[:-1]
        self.stencils = [(term.potential, offsets) for term in terms for offsets, _ in term.stencils]
        self._weights = [self._padded(weights) for term in terms for _, weights in term.stencils]
        reaches = [
            np.zeros(len(self.shape), np.int64),
            *(offsets.max(axis=0) for _, offsets in self.stencils),
        ]
        self.reach = np.minimum(np.max(reaches, axis=0), np.subtract(self.shape, 1)).tolist()
        # A variable lies in a wall of at most one shift on each axis, so one more shift frees them all.
        self.n_shifts = len(self.shape) + 1
        sides = zip(block or unary.chunksize[:-1], self.reach, self.shape, strict=True)
        self.block = tuple(
            min(n, max(side, _REACHES_PER_SHIFT * self.n_shifts * reach)) for side, reach, n in sides
        )

    def _padded(self, weights: Any) -> Any:
        """Return the weights as a number, or as a Dask array of the grid's shape like the unaries."""
        import dask.array as da

        if not np.ndim(weights):
            return weights
        if not isinstance(weights, da.Array):
            weights = da.from_array(weights, self.unary.chunksize[:-1], name=False)
        if weights.shape == self.shape:
            return weights
        return da.pad(weights, [(0, n - m) for n, m in zip(self.shape, weights.shape, strict=True)])

    def chunks(self, shift: int = 0) -> Chunks:
        """Return the sizes of one shift's tiles along each axis. No tile is thinner than a clique."""
        return self.chunks_from([side * (shift % self.n_shifts) // self.n_shifts for side in self.block])

    def chunks_from(self, first_cuts: list[int]) -> Chunks:
        """Return the sizes of the tiles along each axis, if the first border on each lies here."""
        chunks = []
        for first_cut, side, reach, n in zip(first_cuts, self.block, self.reach, self.shape, strict=True):
            cuts = range(first_cut, n, side) if side < n else []
            inner_cuts = [cut for cut in cuts if reach < cut < n - reach]
            chunks.append(tuple(np.diff([0, *inner_cuts, n]).tolist()))
        return tuple(chunks)

    def arrays(self, *labellings: Any) -> list[Any]:
        """List what the tasks of `call` read: the model's arrays, and these Dask arrays of its shape."""
        return [self.unary, self.mask, *self._weights, *labellings]

    def call(self, function: Callable[..., Any], tile: Tile, *, before: int = 0, after: int = 0) -> Call:
        """Return the task of `function(block, *labellings)` for a tile.

        On each axis the block extends `before` and `after` the tile by so many reaches of a clique.
        """
        box = self.grown(tile, before=before, after=after)
        return Call(partial(_call_on_block, function, box.origin, self.stencils), box.window())

    def grown(self, box: Tile, *, before: int, after: int) -> Tile:
        """Return a box with so many reaches more `before` and `after` it on each axis, within the grid."""
        reach = np.array(self.reach)
        start = np.maximum(box.origin - before * reach, 0)
        stop = np.minimum(np.add(box.origin, box.shape) + after * reach, self.shape)
        return Tile(tuple(start.tolist()), tuple((stop - start).tolist()))

    def over_blocks(self, name: str, function: Callable[..., Any], *labellings: Any) -> Any:
        """Return a delayed list of `function(tile, block, *labellings)` for each tile.

        A block holds every clique whose first corner lies in its tile.
        """
        calls = (self.call(partial(function, tile), tile, after=1) for tile in tiles_of(self.chunks()))
        return list_of(name, calls, self.arrays(*labellings))

    def tally(self, labels: Any, compute: Callable[..., Any] | None = None) -> Tally:
        """Sum the costs and count the labels of a Dask array, with `compute` or else `dask.compute`."""
        import dask

        (tallies,) = (compute or dask.compute)(self.over_blocks("tally", tally, labels))
        costs, counts = zip(*tallies, strict=True)
        return Tally(np.sum(costs, axis=0).tolist(), np.sum(counts, axis=0))


def _call_on_block(
    function: Callable[..., Any],
    origin: tuple[int, ...],
    stencils: list[Any],
    unary: Array,
    mask: Array | None,
    *rest: Any,
) -> Any:
    """Call `function(block, *labellings)`. `rest` has each stencil's weights, and then the labellings."""
    terms = [(*stencil, weights) for stencil, weights in zip(stencils, rest, strict=False)]
    return function(Block(origin, unary, mask, terms), *rest[len(stencils) :])
