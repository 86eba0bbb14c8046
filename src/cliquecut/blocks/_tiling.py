"""The blocks of a model of Dask arrays, and its energy as a sum over them."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Tile, tiles
from cliquecut.blocks._block import new_block, tally
from cliquecut.model._deferred import StencilTerm
from cliquecut.problem._label_sets import LabelSetTerm

Chunks = tuple[tuple[int, ...], ...]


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
        self._stencils = [(term.potential, offsets) for term in terms for offsets, _ in term.stencils]
        self._weights = [self._padded(weights) for term in terms for _, weights in term.stencils]
        reaches = [
            np.zeros(len(self.shape), np.int64),
            *(offsets.max(axis=0) for _, offsets in self._stencils),
        ]
        self.reach = np.minimum(np.max(reaches, axis=0), np.subtract(self.shape, 1)).tolist()
        # A variable lies in a wall of at most one shift on each axis, so one more shift frees them all.
        self.n_shifts = len(self.shape) + 1
        sides = zip(block or unary.chunksize[:-1], self.reach, self.shape, strict=True)
        self.block = tuple(min(n, max(side, 4 * self.n_shifts * reach)) for side, reach, n in sides)

    def _padded(self, weights: Any) -> Any:
        """A number, or an array of the grid's shape, which can be cut as the unaries are."""
        import dask.array as da

        if np.shape(weights) in ((), self.shape):
            return weights
        return da.pad(
            da.asarray(weights), [(0, n - m) for n, m in zip(self.shape, weights.shape, strict=True)]
        )

    def chunks(self, shift: int = 0) -> Chunks:
        """Block sizes along each axis. No block is thinner than a clique."""
        chunks = []
        for side, reach, n in zip(self.block, self.reach, self.shape, strict=True):
            cuts = range(side * (shift % self.n_shifts) // self.n_shifts, n, side) if side < n else []
            chunks.append(tuple(np.diff([0, *(cut for cut in cuts if reach < cut < n - reach), n]).tolist()))
        return tuple(chunks)

    def split(self, array: Any, chunks: Chunks, overlap: bool) -> Any:
        """Delayed blocks, or the value itself for every block if it is no array."""
        import dask.array as da

        if not np.ndim(array):
            return itertools.repeat(array)
        array = da.asarray(array).rechunk((*chunks, -1)[: array.ndim], method="tasks")
        if overlap:
            depth = {
                axis: (0, reach) for axis, reach in enumerate(self.reach) if reach and len(chunks[axis]) > 1
            }
            array = da.overlap.overlap(array, depth, boundary="none") if depth else array
        return array.to_delayed().ravel()

    def blocks(self, labels: Any, chunks: Chunks, *, overlap: bool) -> list[tuple[Any, Any, Tile]]:
        """Each block, its labels and its place."""
        import dask

        arrays = (self.split(a, chunks, overlap) for a in (labels, self.unary, self.mask, *self._weights))
        stencils = dask.delayed(self._stencils, traverse=False)
        return [
            (dask.delayed(new_block)(tile.origin, stencils, *rest), own, tile)
            for tile, own, *rest in zip(tiles_of(chunks), *arrays, strict=False)
        ]

    def tally(self, labels: Any, compute: Callable[..., Any] | None = None) -> Tally:
        """`compute` takes the place of `dask.compute`."""
        import dask

        blocks = self.blocks(labels, self.chunks(), overlap=True)
        tallies = (dask.delayed(tally)(block, own, tile.shape) for block, own, tile in blocks)
        costs, counts = zip(*(compute or dask.compute)(*tallies), strict=True)
        return Tally(np.sum(costs, axis=0).tolist(), np.sum(counts, axis=0))
