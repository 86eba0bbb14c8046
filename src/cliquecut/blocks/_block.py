"""One block of a model of Dask arrays, as a worker sees it."""

from typing import Any, NamedTuple

import numpy as np

from cliquecut._checks import refuse_where
from cliquecut._jit import Array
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


def new_block(
    origin: tuple[int, ...], terms: list[Any], unary: Array, mask: Array | None, *weights: Any
) -> Block:
    return Block(origin, unary, mask, [(*term, weight) for term, weight in zip(terms, weights, strict=True)])


def tally(block: Block, labels: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """For the block's first `shape`, past which it overlaps the next: each term's cost, and label counts."""
    core, n_labels, inside = tuple(map(slice, shape)), block.unary.shape[-1], block.inside()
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
