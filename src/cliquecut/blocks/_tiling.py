"""The blocks of a model of Dask arrays, and its energy as a sum over them."""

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


def tiles_of(chunks: Chunks) -> Iterator[Tile]:
    return tiles(itertools.accumulate(sizes, initial=0) for sizes in chunks)


class Tally(NamedTuple):
    costs: list[float]  # the unaries', then each stencil's
    counts: Array  # by label

    def energy(self, label_set_cost: LabelSetTerm | None) -> float:
        return sum(self.costs) + (0.0 if label_set_cost is None else label_set_cost.value(self.counts > 0))


class Tiling:
    def __init__(
        self, unary: Any, mask: Any, terms: list[StencilTerm], block: tuple[int, ...] | None = None
    ) -> None:
        self.unary, self.mask, self.shape = unary, mask, unary.shape[:-1]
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
        self.block = tuple(min(n, max(side, 4 * self.n_shifts * reach)) for side, reach, n in sides)

    def _padded(self, weights: Any) -> Any:
        """A number, or an array of the grid's shape, which can be cut as the unaries are."""
        import dask.array as da

        if not np.ndim(weights):
            return weights
        if not isinstance(weights, da.Array):
            weights = da.from_array(weights, self.unary.chunksize[:-1], name=False)
        if weights.shape == self.shape:
            return weights
        return da.pad(weights, [(0, n - m) for n, m in zip(self.shape, weights.shape, strict=True)])

    def chunks(self, shift: int = 0) -> Chunks:
        """Block sizes along each axis. No block is thinner than a clique."""
        chunks = []
        for side, reach, n in zip(self.block, self.reach, self.shape, strict=True):
            cuts = range(side * (shift % self.n_shifts) // self.n_shifts, n, side) if side < n else []
            chunks.append(tuple(np.diff([0, *(cut for cut in cuts if reach < cut < n - reach), n]).tolist()))
        return tuple(chunks)

    def arrays(self, *labellings: Any) -> list[Any]:
        """List what the tasks of `call` read: the model's arrays, and these Dask arrays of its shape."""
        return [self.unary, self.mask, *self._weights, *labellings]

    def call(self, function: Callable[..., Any], tile: Tile, *, before: int = 0, after: int = 0) -> Call:
        """Return the task of `function(block, *labellings)` for a tile.

        On each axis the block extends `before` and `after` the tile by so many reaches of a clique.
        """
        window = tuple(
            slice(max(0, start - reach * before), start + size + reach * after)
            for start, size, reach in zip(tile.origin, tile.shape, self.reach, strict=True)
        )
        origin = tuple(side.start for side in window)
        return Call(partial(_call_on_block, function, origin, self.stencils), window)

    def over_blocks(self, name: str, function: Callable[..., Any], *labellings: Any) -> Any:
        """Return a delayed list of `function(tile, block, *labellings)` for each tile.

        A block holds every clique whose first corner lies in its tile.
        """
        calls = (self.call(partial(function, tile), tile, after=1) for tile in tiles_of(self.chunks()))
        return list_of(name, calls, self.arrays(*labellings))

    def tally(self, labels: Any, compute: Callable[..., Any] | None = None) -> Tally:
        """`compute` takes the place of `dask.compute`."""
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
    """`rest` has each stencil's weights, and then the labellings."""
    terms = [(*stencil, weights) for stencil, weights in zip(stencils, rest, strict=False)]
    return function(Block(origin, unary, mask, terms), *rest[len(stencils) :])
