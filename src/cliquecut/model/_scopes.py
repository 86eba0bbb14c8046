"""Where a potential is placed: on listed variables, or at every position of a stencil."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import finite_array, real_array, refuse_where, whole_array
from cliquecut._jit import Array
from cliquecut._limits import MAX_TABLE_ENTRIES, check_limit

# More pair weights than this stay float32 if that is exact, which halves their memory. Fewer become float64,
# so that small models need no second compilation of each kernel. A round choice.
_MOST_WIDENED_WEIGHTS = 2**16


class Scope:
    """A rule that places cliques on a grid."""

    def _place(self, weights: Any, shape: tuple[int, ...], inside: Array | None) -> list["Placement"]:
        """Return the cliques on a grid of this shape. `inside` (n,) is the model's mask, if it has one."""
        raise NotImplementedError


class Stencil(Scope):
    """A clique at every placement of a pattern that lies wholly inside the grid.

    Args:
        offsets: (members, grid axes) integers; `[(0, 0), (0, 1)]` joins each pixel to the next in its row.

    The placements form a grid of their own, smaller by the pattern's extent on each axis. Weights
    for each placement have that shape: on a 30×40 grid, the stencil above has 30×39.

    Examples:
        Each row of four pixels has two horizontal triples.

        >>> triples = cc.Stencil([(0, 0), (0, 1), (0, 2)])
        >>> cc.Model(np.zeros((3, 4, 2))).add(cc.Potts(), triples)
        Model(shape=(3, 4), 2 labels, Potts() on 6 cliques)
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


class Regions:
    """A clique for each region, such as a superpixel. It takes `Potts` or `RobustPn`.

    Args:
        ids: an integer for each variable, in the model's shape; negative for none. Weights for each
            region follow the ids that occur, in rising order. Masked variables leave their region.

    Examples:
        Only the second region holds more than one label.

        >>> regions = cc.Regions([[0, 0, 1], [0, 1, 1]])
        >>> model = cc.Model(np.zeros((2, 3, 2))).add(cc.Potts(), regions, weights=[10, 3])
        >>> model.energy([[0, 0, 1], [0, 0, 1]])
        3.0
    """

    def __init__(self, ids: ArrayLike) -> None:
        self._ids = whole_array("ids", ids).copy()

    def _groups(
        self, weights: Any, shape: tuple[int, ...], inside: Array | None
    ) -> tuple[Array, Array, Array]:
        """Return the regions' sizes, their members laid end to end, and their weights."""
        if self._ids.shape != shape:
            raise ValueError(f"ids has shape {self._ids.shape}; expected that of the variables, {shape}")
        members = np.flatnonzero(self._ids >= 0)
        names, regions = np.unique(self._ids.ravel()[members], return_inverse=True)
        if inside is not None:
            is_kept = inside[members]
            members = members[is_kept]
            regions = regions[is_kept]
        each = np.broadcast_to(clique_weights(weights, names.shape), names.shape)
        return np.bincount(regions, minlength=len(names)), members[np.argsort(regions, kind="stable")], each

    def __repr__(self) -> str:
        return f"Regions(shape={self._ids.shape})"


class ListedGroups(NamedTuple):
    """Listed cliques of any sizes, for `Potts` or `RobustPn`. One that leaves the mask gets the weight 0."""

    sizes: Array  # (cliques,), none of them 0
    members: Array  # (sum of the sizes,)

    def _groups(
        self, weights: Any, shape: tuple[int, ...], inside: Array | None
    ) -> tuple[Array, Array, Array]:
        """Return the sizes, members and weights, in the form of `Regions._groups`."""
        each = np.broadcast_to(clique_weights(weights, self.sizes.shape), self.sizes.shape)
        if inside is not None:
            each = each * np.logical_and.reduceat(inside[self.members], self.sizes.cumsum() - self.sizes)
        return self.sizes, self.members, each


class Placement(NamedTuple):
    """Cliques of one size with their weights, but as yet without a potential.

    A stencil has a slot for every variable, and the slots at which it does not fit are not present.
    """

    members: Array  # (size, slots) variables, or a stencil's (size,) flat offsets
    weights: Array  # (slots,), or (1,) if all are equal
    present: Array  # (slots,) bool
    n_cliques: int  # the number of slots that are present

    def groups(self, inside: Array | None) -> tuple[Array, Array, Array]:
        """Return sizes, members and weights as regions do. A clique that leaves the mask gets weight 0."""
        (ids,) = self.present.nonzero()
        check_limit("members of all cliques", len(ids) * len(self.members), MAX_TABLE_ENTRIES, "use Regions")
        members = self.scopes()
        weights = self.weights[ids] if len(self.weights) > 1 else self.weights.repeat(len(ids))
        weights = weights.astype(np.float64, copy=False)
        if inside is not None:
            weights = weights * inside[members].all(axis=1)
        return np.full(len(ids), len(self.members)), members.ravel(), weights

    def scopes(self) -> Array:
        """Return the members of the cliques that are present, (n_cliques, size)."""
        if self.members.ndim == 2:
            return self.members.T
        return np.asarray(np.flatnonzero(self.present)[:, None] + self.members)

    def rows(self) -> Array:
        """Return (slots,) each clique's number among those present, which is its row of per-clique data."""
        return np.asarray(self.present.cumsum(dtype=np.uint32) - self.present)


def place(on: Any, weights: Any, shape: tuple[int, ...], inside: Array | None) -> list[Placement]:
    """Turn the arguments `on` and `weights` of `Model.add` into placements."""
    if isinstance(on, Scope):
        return on._place(weights, shape, inside)
    if hasattr(on, "tocoo"):
        return [_place_sparse(on.tocoo(), weights, math.prod(shape))]
    return [_place_listed(on, weights, math.prod(shape))]


def placements_shape(offsets: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of the grid of positions at which a stencil (members, axes) fits."""
    if offsets.shape[1] != len(shape):
        raise ValueError(f"the stencil has {offsets.shape[1]} axes, but the variables have shape {shape}")
    return tuple(max(0, n - reach) for n, reach in zip(shape, np.ptp(offsets, axis=0).tolist(), strict=True))


def place_stencil(offsets: Array, weights: Any, shape: tuple[int, ...]) -> Placement:
    """Place a stencil everywhere. Clique c is the one whose bounding box starts at variable c."""
    room = placements_shape(offsets, shape)
    offsets = offsets - offsets.min(axis=0)
    window = tuple(map(slice, room))
    present = np.zeros(shape, bool)
    present[window] = True
    values = clique_weights(weights, room, may_narrow=len(offsets) == 2)
    if values.ndim:
        padded = np.zeros(shape, values.dtype)
        padded[window] = values
        values = padded
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return Placement(offsets @ strides, values.ravel(), present.ravel(), math.prod(room))


def _place_listed(on: Any, weights: Any, n: int) -> Placement:
    """Check and place a (cliques, members) list of indices into `n` variables."""
    scopes = whole_array("scopes", on)
    if scopes.shape == (0,):
        scopes = scopes.reshape(0, 0)
    if scopes.ndim != 2 or (len(scopes) and not scopes.shape[1]):
        raise ValueError(f"scopes has shape {scopes.shape}; expected (cliques, members), a clique a row")
    if scopes.size and not 0 <= scopes.min() <= scopes.max() < n:
        refuse_where("scopes", scopes, (scopes < 0) | (scopes >= n), f"a variable from 0 to {n - 1}")
    values = np.array(clique_weights(weights, (len(scopes),), may_narrow=scopes.shape[1] == 2))
    members = np.array(scopes.T, np.uint32, order="C")
    return Placement(members, values.ravel(), np.ones(len(scopes), bool), len(scopes))


def _place_sparse(matrix: Any, weights: Any, n: int) -> Placement:
    """Place an edge for each entry of an (n, n) COO matrix, weighted by that entry."""
    if matrix.shape != (n, n):
        raise ValueError(f"the sparse matrix has shape {matrix.shape}; expected ({n}, {n})")
    values = finite_array("the sparse matrix's data", matrix.data) * clique_weights(
        weights, matrix.data.shape
    )
    return _place_listed(np.column_stack([matrix.row, matrix.col]), values, n)


def clique_weights(weights: Any, shape: tuple[int, ...], *, may_narrow: bool = False) -> Array:
    """Check a user's weights, and return one number or an array of `shape`.

    They are float64. With `may_narrow`, a large array is float32 where that loses nothing.
    """
    if isinstance(weights, int | float) and math.isfinite(weights):
        return np.array(weights, np.float64)
    values = real_array("weights", weights)
    if may_narrow and values.size > _MOST_WIDENED_WEIGHTS and _fits_float32(values):
        values = values.astype(np.float32, copy=False)
        refuse_where("weights", values, ~np.isfinite(values), "a finite number")
    else:
        values = finite_array("weights", values)
    if values.size == 1:
        return values.reshape(())
    if values.shape in ((math.prod(shape),), (math.prod(shape), 1)):
        return values.reshape(shape)
    if values.ndim == len(shape) and all(n in (1, m) for n, m in zip(values.shape, shape, strict=True)):
        return np.broadcast_to(values, shape)
    raise ValueError(f"weights has shape {values.shape}; expected one number, or one a clique: {shape}")


def _fits_float32(values: Array) -> bool:
    """Return True if float32, with its 24 significant bits, holds every value exactly."""
    if values.dtype.kind == "f":
        return values.dtype.itemsize <= 4
    return bool(values.min() >= -(2**24) and values.max() <= 2**24)
