"""Conversion of terms to plain stencils, the only form that a model of lazy arrays takes."""

import math
from typing import Any

import numpy as np

from cliquecut._checks import finite_array
from cliquecut._jit import Array
from cliquecut.model._deferred import Deferred, StencilTerm, deferred_kind
from cliquecut.model._mixed import MixedTerm
from cliquecut.model._neighbors import Neighbors
from cliquecut.model._scopes import Stencil, placements_shape
from cliquecut.model._term import Term
from cliquecut.model.potentials._base import Potential


def stencil_term(potential: Potential, on: Any, weights: Any, grid: Deferred) -> StencilTerm:
    """Build a `StencilTerm` from the arguments of `Model.add`."""
    weights = weights if deferred_kind(weights) else finite_array("weights", weights)
    if not isinstance(on, Stencil | Neighbors) or potential._data is not None:
        raise _unsupported(potential, grid)
    if isinstance(on, Stencil):
        stencils = [(on._offsets, weights)]
    else:
        stencils = on._stencils(weights, grid.shape, grid.mask)
    checked = [_checked(potential, offsets, weight, grid.shape) for offsets, weight in stencils]
    return StencilTerm(potential, checked)


def as_stencil_term(term: Term | MixedTerm, grid: Deferred) -> StencilTerm:
    """Convert a term that was added while the model was still in memory."""
    if isinstance(term, MixedTerm):
        raise _unsupported(term.potential, grid)
    if term.groups is not None or any(not part.is_stencil or len(part.rows) for part in term.parts):
        raise _unsupported(term.potential, grid)
    stencils = []
    for part in term.parts:
        offsets = np.transpose(np.unravel_index(part.offsets[part.arguments], grid.shape))
        weights = part.widened().weights.reshape(grid.shape) if len(part.weights) > 1 else part.weights[0]
        stencils.append((offsets, weights))
    return StencilTerm(term.potential, stencils)


def _checked(potential: Potential, offsets: Array, weights: Any, shape: tuple[int, ...]) -> tuple[Array, Any]:
    """Check a stencil against the potential and the grid, and return it in the form of `StencilTerm`."""
    room = placements_shape(offsets, shape)
    potential._check(len(offsets), math.prod(room))
    if math.prod(np.shape(weights)) == 1 or not math.prod(room):
        weights = float(np.sum(weights))
    elif weights.shape != room:
        raise ValueError(f"weights has shape {weights.shape}; expected one number, or one a clique: {room}")
    return offsets - offsets.min(axis=0), weights


def _unsupported(potential: Potential, grid: Deferred) -> TypeError:
    return TypeError(
        f"a model of {grid.arrays} cannot take this {potential!r}: it takes one shared potential "
        "on a Stencil or Neighbors, and label-set costs"
    )
