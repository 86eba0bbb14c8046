"""One block of a model of Dask arrays, as a worker sees it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cliquecut._checks import refuse_where
from cliquecut._jit import Array
from cliquecut._tiles import Tile, Window
from cliquecut.model._model import Model
from cliquecut.model._scopes import Stencil, placements_shape
from cliquecut.model.potentials._base import Potential


class Block(NamedTuple):
    """A box of the grid with its costs, in memory. Below, `shape` is the shape of that box."""

    origin: tuple[int, ...]  # its first corner in the whole grid
    unary: Array  # (*shape, n_labels)
    mask: Array | None  # (*shape,)
    # For each stencil: the potential, the offsets (members, axes), and a weight or weights (*shape,).
    terms: list[tuple[Potential, Array, Any]]

    def model(self, unary: Array, anchors: Window | None = None) -> Model:
        """Return a model of `unary`, (*shape, n_labels), and the cliques within the block.

        With `anchors`, only the cliques whose first corner lies in that window count.
        """
        counted = anchors or ...
        try:
            model = Model(unary, self.mask)
            for potential, offsets, weights in self.terms:
                if anchors is not None or np.ndim(weights):
                    kept = np.zeros(model.shape)
                    kept[counted] = np.broadcast_to(weights, model.shape)[counted]
                    weights = kept[tuple(map(slice, placements_shape(offsets, model.shape)))]
                model.add(potential, Stencil(offsets), weights)
        except ValueError as error:
            raise ValueError(f"in the block that starts at {self.origin}: {error}") from None
        return model

    def inside(self) -> Array:
        """Return the mask, (*shape,) bool, which is all true if the model has none."""
        return np.ones(self.unary.shape[:-1], bool) if self.mask is None else self.mask.astype(bool)

    def window_of(self, tile: Tile) -> Window:
        """Return the place in this block of a tile of the whole grid."""
        return Tile(tuple(np.subtract(tile.origin, self.origin).tolist()), tile.shape).window()

    def part(self, box: Tile) -> "Block":
        """Return a view of a box of the whole grid, which lies within this block."""
        window = self.window_of(box)
        terms = [
            (potential, offsets, weights[window] if np.ndim(weights) else weights)
            for potential, offsets, weights in self.terms
        ]
        return Block(box.origin, self.unary[window], None if self.mask is None else self.mask[window], terms)

    def cliques(
        self, anchors: tuple[int, ...] | None = None
    ) -> Iterator[tuple[Potential, list[Window], Array]]:
        """Yield each stencil's potential, a window for each member, and weights of the windows' shape.

        A clique that leaves the mask has weight 0. With `anchors`, first corners lie within that shape.
        """
        shape = self.unary.shape[:-1]
        inside = self.inside()
        for potential, offsets, weights in self.terms:
            room = tuple(map(min, placements_shape(offsets, shape), anchors or shape))
            windows = [Tile(tuple(offset), room).window() for offset in offsets.tolist()]
            is_inside = np.all([inside[window] for window in windows], axis=0)
            kept = np.broadcast_to(weights, shape)[tuple(map(slice, room))]
            yield potential, windows, np.where(is_inside, kept, 0).astype(np.float64, copy=False)


def cost_range(potential: Potential, size: int, n_labels: int) -> float:
    """Estimate how far a clique's finite costs differ, from a few labellings of two labels each."""
    model = Model(np.zeros((size, n_labels))).add(potential, [list(range(size))])
    samples = {0, n_labels // 2, n_labels - 1}
    costs = [model.energy([first] + [rest] * (size - 1)) for first in samples for rest in samples]
    finite = [cost for cost in costs if cost < math.inf]
    spread = max(finite, default=0) - min(finite, default=0)
    return spread if spread else 1.0


def tally(tile: Tile, block: Block, labels: Array) -> tuple[Array, Array]:
    """Price the part of a labelling that belongs to one tile.

    Args:
        block: the tile, extended so that it holds every clique whose first corner lies in the tile.
        labels: the labels of that block.

    Returns:
        The cost of the unaries and of each stencil, (1 + n_stencils,), and the label counts, (n_labels,).
    """
    core = block.window_of(tile)
    n_labels = block.unary.shape[-1]
    inside = block.inside()
    refuse_where(
        f"in the block that starts at {block.origin}: labels",
        labels,
        inside & ((labels < 0) | (labels >= n_labels)),
        "a label",
    )
    labels = np.where(inside, labels, 0).astype(np.int32)
    costs = list(block.model(block.unary, core).energy_by_term(labels).values())
    chosen = np.take_along_axis(block.unary[core], labels[core][..., None], -1)[..., 0]
    # The model's unary cost covers the whole block, and only the tile's is wanted.
    costs[0] = chosen[inside[core]].sum(dtype=np.float64)
    return np.array(costs), np.bincount(labels[core][inside[core]], minlength=n_labels)
