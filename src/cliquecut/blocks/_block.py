"""One block of a model of Dask arrays, as a worker sees it."""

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
    origin: tuple[int, ...]
    unary: Array
    mask: Array | None
    terms: list[tuple[Potential, Array, Any]]

    def model(self, unary: Array, anchors: tuple[slice, ...] | None = None) -> Model:
        """The cliques within the block; with `anchors`, those whose first corner lies there."""
        try:
            model = Model(unary, self.mask)
            for potential, offsets, weights in self.terms:
                if anchors is not None or np.ndim(weights):
                    kept = np.zeros(model.shape)
                    kept[anchors or ...] = np.broadcast_to(weights, model.shape)[anchors or ...]
                    weights = kept[tuple(map(slice, placements_shape(offsets, model.shape)))]
                model.add(potential, Stencil(offsets), weights)
        except ValueError as error:
            raise ValueError(f"in the block that starts at {self.origin}: {error}") from None
        return model

    def inside(self) -> Array:
        return np.ones(self.unary.shape[:-1], bool) if self.mask is None else self.mask.astype(bool)

    def window_of(self, tile: Tile) -> Window:
        """Return the place in this block of a tile of the whole grid."""
        return Tile(tuple(np.subtract(tile.origin, self.origin).tolist()), tile.shape).window()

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


def tally(tile: Tile, block: Block, labels: Array) -> tuple[Array, Array]:
    """Return each term's cost and the label counts for the tile, past which the block overlaps the next."""
    core, n_labels, inside = block.window_of(tile), block.unary.shape[-1], block.inside()
    refuse_where(
        f"in the block that starts at {block.origin}: labels",
        labels,
        inside & ((labels < 0) | (labels >= n_labels)),
        "a label",
    )
    labels = np.where(inside, labels, 0).astype(np.int32)
    costs = list(block.model(block.unary, core).energy_by_term(labels).values())
    chosen = np.take_along_axis(block.unary[core], labels[core][..., None], -1)[..., 0]
    costs[0] = chosen[inside[core]].sum(dtype=np.float64)
    return np.array(costs), np.bincount(labels[core][inside[core]], minlength=n_labels)
