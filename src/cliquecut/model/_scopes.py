"""Where a potential is placed: on listed variables, or at every position of a stencil."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import finite_array, refuse_where, whole_array
from cliquecut._jit import Array


class Scope:
    """A rule that places cliques on a grid."""

    def _place(self, weights: Any, shape: tuple[int, ...], inside: Array | None) -> list["Placement"]:
        raise NotImplementedError


class Stencil(Scope):
    """A clique at every placement of a pattern that lies wholly inside the grid.

    Args:
        offsets: (members, grid axes) integers; `[(0, 0), (0, 1)]` joins each pixel to the next in its row.

    The placements form a grid of their own, smaller by the pattern's extent on each axis. Weights
    for each placement have that shape.
    """

    def __init__(self, offsets: ArrayLike) -> None:
        array = whole_array("offsets", offsets).astype(np.int64)
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2 or not array.size:
            raise ValueError(f"offsets has shape {array.shape}; expected (members, grid axes)")
        self._offsets = array

    def _place(self, weights: Any, shape: tuple[int, ...], inside: Array | None) -> list["Placement"]:
        return [place_stencil(self._offsets, weights, shape)]

    def __repr__(self) -> str:
        return f"Stencil({[tuple(offset) for offset in self._offsets.tolist()]})"


@dataclass(frozen=True)
class Placement:
    """Cliques of one size, before they meet a potential. Clique c is the `rows[c]`-th that was given."""

    members: Array  # (size, cliques) variables, or a stencil's (size,) flat offsets
    weights: Array  # (cliques,) or (1,)
    present: Array  # (cliques,)
    count: int

    def rows(self) -> Array:
        return np.asarray(np.cumsum(self.present) - self.present, np.uint32)


def place(on: Any, weights: Any, shape: tuple[int, ...], inside: Array | None) -> list[Placement]:
    if isinstance(on, Scope):
        return on._place(weights, shape, inside)
    if hasattr(on, "tocoo"):
        return [_place_sparse(on.tocoo(), weights, math.prod(shape))]
    return [_place_listed(on, weights, math.prod(shape))]


def place_stencil(offsets: Array, weights: Any, shape: tuple[int, ...]) -> Placement:
    """Clique c is the placement whose bounding box starts at variable c."""
    if offsets.shape[1] != len(shape):
        raise ValueError(f"the stencil has {offsets.shape[1]} axes, but the variables have shape {shape}")
    offsets = offsets - offsets.min(axis=0)
    room = tuple(max(0, n - reach) for n, reach in zip(shape, offsets.max(axis=0).tolist(), strict=True))
    window = tuple(map(slice, room))
    present = np.zeros(shape, bool)
    present[window] = True
    values = _weights(weights, room)
    if values.ndim:
        padded = np.zeros(shape)
        padded[window] = values
        values = padded
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return Placement(offsets @ strides, values.ravel(), present.ravel(), math.prod(room))


def _place_listed(on: Any, weights: Any, n: int) -> Placement:
    scopes = whole_array("scopes", on)
    if scopes.shape == (0,):
        scopes = scopes.reshape(0, 0)
    if scopes.ndim != 2 or (len(scopes) and not scopes.shape[1]):
        raise ValueError(f"scopes has shape {scopes.shape}; expected (cliques, members), a clique a row")
    if scopes.size and not 0 <= scopes.min() <= scopes.max() < n:
        refuse_where("scopes", scopes, (scopes < 0) | (scopes >= n), f"a variable from 0 to {n - 1}")
    values = _weights(weights, (len(scopes),))
    members = np.array(scopes.T, np.uint32, order="C")
    return Placement(members, values.ravel(), np.ones(len(scopes), bool), len(scopes))


def _place_sparse(matrix: Any, weights: Any, n: int) -> Placement:
    if matrix.shape != (n, n):
        raise ValueError(f"the sparse matrix has shape {matrix.shape}; expected ({n}, {n})")
    values = finite_array("the sparse matrix's data", matrix.data) * _weights(weights, matrix.data.shape)
    return _place_listed(np.column_stack([matrix.row, matrix.col]), values, n)


def _weights(weights: Any, shape: tuple[int, ...]) -> Array:
    """One number, or an array of `shape`."""
    values = finite_array("weights", weights)
    if values.size == 1:
        return values.reshape(())
    if values.shape in ((math.prod(shape),), (math.prod(shape), 1)):
        return values.reshape(shape)
    if values.ndim == len(shape) and all(n in (1, m) for n, m in zip(values.shape, shape, strict=True)):
        return np.broadcast_to(values, shape)
    raise ValueError(f"weights has shape {values.shape}; expected one number, or one a clique: {shape}")
