"""The blocks of a model of Dask arrays, and its energy as a sum over them."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._block import new_block, tally
from cliquecut.model._chunked import Chunked
from cliquecut.model.label_sets._base import LabelSetCost

Chunks = tuple[tuple[int, ...], ...]


def origins(chunks: Chunks) -> Iterator[tuple[int, ...]]:
    """The first corner of each block, in row-major order."""
    return itertools.product(*(np.cumsum([0, *sizes[:-1]]).tolist() for sizes in chunks))


class Tally(NamedTuple):
    costs: list[float]  # the unaries', then each stencil's
    counts: Array  # by label

    def energy(self, label_set_cost: LabelSetCost | None) -> float:
        return sum(self.costs) + (0.0 if label_set_cost is None else label_set_cost._value(self.counts > 0))

    def by_term(self, model: Chunked, label_set_costs: list[LabelSetCost]) -> dict[str, float]:
        costs = iter(self.costs[1:])
        named = [(repr(each[0].potential), sum(next(costs) for _ in each)) for each in model.terms if each]
        named += [(repr(cost), cost._value(self.counts > 0)) for cost in label_set_costs]
        return {"unary": self.costs[0]} | {f"{t}: {name}": cost for t, (name, cost) in enumerate(named)}


class Tiling:
    def __init__(self, model: Chunked, block: tuple[int, ...] | None = None) -> None:
        self.model, self._terms = model, [term for terms in model.terms for term in terms]
        reaches = [np.zeros(len(model.shape), np.int64), *(term.offsets.max(axis=0) for term in self._terms)]
        self.reach = np.minimum(np.max(reaches, axis=0), np.subtract(model.shape, 1)).tolist()
        # A variable lies in a wall of at most one shift on each axis, so one more shift frees them all.
        self.n_shifts = len(model.shape) + 1
        sides = zip(block or model.unary.chunksize[:-1], self.reach, model.shape, strict=True)
        self.block = tuple(min(n, max(side, 4 * self.n_shifts * reach)) for side, reach, n in sides)

    def chunks(self, shift: int = 0) -> Chunks:
        """Block sizes along each axis. No block is thinner than a clique."""
        chunks = []
        for side, reach, n in zip(self.block, self.reach, self.model.shape, strict=True):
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

    def blocks(self, labels: Any, chunks: Chunks, *, overlap: bool) -> list[tuple[Any, Any, Any, Any]]:
        """Each block, its labels, its origin and its shape."""
        import dask

        arrays = [labels, self.model.unary, self.model.mask, *(term.weights for term in self._terms)]
        terms = dask.delayed([(term.potential, term.offsets) for term in self._terms], traverse=False)
        pieces = zip(
            origins(chunks),
            itertools.product(*chunks),
            *(self.split(a, chunks, overlap) for a in arrays),
            strict=False,
        )
        return [
            (dask.delayed(new_block)(origin, terms, *rest), own, origin, shape)
            for origin, shape, own, *rest in pieces
        ]

    def tally(self, labels: Any, compute: Callable[..., Any] | None = None) -> Tally:
        """`compute` takes the place of `dask.compute`."""
        import dask

        blocks = self.blocks(labels, self.chunks(), overlap=True)
        tallies = (dask.delayed(tally)(block, own, shape) for block, own, _, shape in blocks)
        costs, counts = zip(*(compute or dask.compute)(*tallies), strict=True)
        return Tally(np.sum(costs, axis=0).tolist(), np.sum(counts, axis=0))
