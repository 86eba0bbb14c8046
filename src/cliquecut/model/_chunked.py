"""A grid model whose arrays are Dask's. Nothing is computed until a block of it is needed."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cliquecut._checks import finite_array, is_dask
from cliquecut._jit import Array
from cliquecut.model._neighbors import Neighbors
from cliquecut.model._scopes import Stencil, placements_shape
from cliquecut.model._term import Term
from cliquecut.model.potentials._base import Potential


class StencilTerm(NamedTuple):
    potential: Potential
    offsets: Array  # none is negative
    weights: Any  # a number, or an array of the grid's shape: a placement's weight is at its first corner


@dataclass
class Chunked:
    unary: Any
    mask: Any
    terms: list[list[StencilTerm]] = field(default_factory=list)  # for each call of `add`

    def __post_init__(self) -> None:
        import dask.array as da

        self.unary, self.mask = da.asarray(self.unary), None if self.mask is None else da.asarray(self.mask)
        if self.unary.ndim < 2 or not self.unary.size > 0:
            raise ValueError(
                f"unary has shape {self.unary.shape}; expected (*shape, labels), known and not empty"
            )
        if self.unary.dtype.kind not in "biuf":
            raise TypeError(f"unary must be an array of real numbers, found {self.unary.dtype}")
        self.shape: tuple[int, ...] = self.unary.shape[:-1]
        self.n, self.n_labels = math.prod(self.shape), int(self.unary.shape[-1])
        if self.mask is not None and self.mask.shape != self.shape:
            raise ValueError(
                f"mask has shape {self.mask.shape}; expected that of the variables, {self.shape}"
            )

    def add(self, potential: Potential, on: Any, weights: Any) -> None:
        weights = weights if is_dask(weights) else finite_array("weights", weights)
        if not isinstance(on, Stencil | Neighbors) or potential._data is not None:
            raise _unsupported(potential)
        each = (
            [(on._offsets, weights)]
            if isinstance(on, Stencil)
            else on._stencils(weights, self.shape, self.mask)
        )
        self.terms.append([self._term(potential, offsets, weight) for offsets, weight in each])

    def adopt(self, term: Term) -> None:
        """A term that was added while the model was in memory."""
        if term.groups is not None or any(not part.is_stencil or len(part.rows) for part in term._parts):
            raise _unsupported(term.potential)
        self.terms.append([])
        for part in term._parts:
            offsets = np.transpose(np.unravel_index(part.offsets[part.arguments], self.shape))
            weights = part.weights.reshape(self.shape) if len(part.weights) > 1 else part.weights[0]
            self.terms[-1].append(StencilTerm(term.potential, offsets, weights))

    def checked_labels(self, name: str, labels: Any) -> Any:
        import dask.array as da

        labels = da.asarray(labels)
        if labels.shape != self.shape or labels.dtype.kind not in "iu":
            raise ValueError(
                f"{name} holds {labels.dtype} of shape {labels.shape}; expected integers of {self.shape}"
            )
        return labels if self.mask is None else da.where(self.mask, labels.astype(np.int64), -1)

    def _term(self, potential: Potential, offsets: Array, weights: Any) -> StencilTerm:
        import dask.array as da

        room = placements_shape(offsets, self.shape)
        potential._check(len(offsets), math.prod(room))
        if math.prod(np.shape(weights)) == 1 or not math.prod(room):
            weights = float(np.sum(weights))
        elif weights.shape == room:
            weights = da.pad(da.asarray(weights), [(0, n - m) for n, m in zip(self.shape, room, strict=True)])
        else:
            raise ValueError(
                f"weights has shape {weights.shape}; expected one number, or one a clique: {room}"
            )
        return StencilTerm(potential, offsets - offsets.min(axis=0), weights)


def _unsupported(potential: Potential) -> TypeError:
    return TypeError(
        f"a model of Dask arrays cannot take this {potential!r}: it takes one shared potential "
        "on a Stencil or Neighbors, and label-set costs"
    )
