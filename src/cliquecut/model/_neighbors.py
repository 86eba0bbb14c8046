"""The edges between neighbouring pixels or voxels."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import finite_array, integer, number, real_array, refuse_where, unlabelled
from cliquecut._jit import Array
from cliquecut.model._checksum import LARGEST_COPY, ChecksummedArray
from cliquecut.model._deferred import deferred_kind
from cliquecut.model._scopes import Placement, Scope, place_stencil


class Neighbors(Scope):
    """An edge for each pair of neighbouring variables of a grid.

    `weights` is one number, or an array of the grid's shape, of which an edge takes the mean of its ends.

    Args:
        connectivity: 4 or 8 in 2D; 6, 18 or 26 in 3D. By default, the nearest along each axis.
        spacing: the size of a cell along each axis. If given, an edge's weight is divided by its length.
        guide: an image on the grid, with any channels last. An edge's weight is multiplied by
            `floor + (1 - floor) · exp(-d² / 2σ²)`, where d is the difference across it. It counts as
            it is now; one of over a million entries is not copied, and is refused if it has changed.
        sigma: σ; by default the root mean square of d over all edges.
        floor: the share of its weight that an edge keeps at any contrast.

    Examples:
        A vertical boundary cuts two edges of a 2×2 grid, or four with the diagonals.

        >>> unary = np.zeros((2, 2, 2))
        >>> labels = [[0, 1], [0, 1]]
        >>> cc.Model(unary).add(cc.Potts(), cc.Neighbors(4)).energy(labels)
        2.0
        >>> cc.Model(unary).add(cc.Potts(), cc.Neighbors(8)).energy(labels)
        4.0
    """

    def __init__(
        self,
        connectivity: int | None = None,
        spacing: ArrayLike | None = None,
        guide: ArrayLike | None = None,
        *,
        sigma: float | None = None,
        floor: float = 0.0,
    ) -> None:
        self._connectivity = (
            None if connectivity is None else integer("connectivity", connectivity, minimum=2)
        )
        self._spacing = None if spacing is None else finite_array("spacing", spacing)
        if self._spacing is not None:
            refuse_where("spacing", self._spacing, self._spacing <= 0, "a positive length")
        self._guide: Any = unlabelled(guide)
        self._checksummed: ChecksummedArray | None = None
        if guide is not None and not deferred_kind(self._guide):
            self._guide = real_array("guide", self._guide)
            if self._guide.size <= LARGEST_COPY:
                self._guide = self._guide.copy()
            else:
                self._checksummed = ChecksummedArray("guide", self._guide)
        self._sigma = None if sigma is None else number("sigma", sigma, minimum=1e-150)
        self._floor = number("floor", floor, minimum=0)
        if self._floor > 1:
            raise ValueError(f"floor is {floor}; expected a share from 0 to 1")

    def _steps(self, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
        """Return the offset to each neighbour, keeping one of every two opposite directions."""
        ndim = len(shape)
        # counts[k - 1] neighbours differ from a cell along at most k axes.
        counts = list(itertools.accumulate(math.comb(ndim, k) * 2**k for k in range(1, ndim + 1)))
        if self._connectivity not in (None, *counts):
            expected = " or ".join(map(str, counts))
            raise ValueError(f"connectivity is {self._connectivity}; expected {expected} for shape {shape}")
        axes = 1 if self._connectivity is None else counts.index(self._connectivity) + 1
        forward = (step for step in itertools.product((1, 0, -1), repeat=ndim) if step > (0,) * ndim)
        return [step for step in forward if np.count_nonzero(step) <= axes]

    def _place(self, weights: Any, shape: tuple[int, ...], inside: Array | None) -> list[Placement]:
        mask = None if inside is None else inside.reshape(shape)
        stencils = self._stencils(finite_array("weights", weights), shape, mask)
        return [place_stencil(offsets, weight, shape) for offsets, weight in stencils]

    def _stencils(self, given: Any, shape: tuple[int, ...], mask: Any) -> list[tuple[Array, Any]]:
        """Return the offsets (2, axes) and the weights of each direction. Lazy arrays give lazy weights."""
        steps = self._steps(shape)
        if given.size != 1 and given.shape != shape:
            raise ValueError(
                f"weights has shape {given.shape}; expected one number, or one a variable: {shape}. "
                "For a weight on each edge, add a Stencil for each direction"
            )
        if self._spacing is not None and self._spacing.shape not in ((), (len(shape),)):
            raise ValueError(
                f"spacing has shape {self._spacing.shape}; expected a length for each of {len(shape)} axes"
            )
        stencils = []
        for step, factor in zip(steps, self._contrast_factors(steps, shape, mask), strict=True):
            weight = given.reshape(()) if given.size == 1 else np.add(*_ends(given, step)) / 2
            if self._spacing is not None:
                weight = weight / np.linalg.norm(self._spacing * step)
            stencils.append((np.array([(0,) * len(shape), step]), weight * factor))
        return stencils

    def _contrast_factors(self, steps: list[tuple[int, ...]], shape: tuple[int, ...], mask: Any) -> list[Any]:
        """Return, for each step, the factor by which the guide image scales the weight of each edge."""
        if self._guide is None:
            return [1.0] * len(steps)
        if self._checksummed is not None:
            self._checksummed.check()
        if self._guide.shape[: len(shape)] != shape or self._guide.ndim > len(shape) + 1:
            raise ValueError(f"guide has shape {self._guide.shape}; expected {shape}, with any channels last")
        guide = self._guide if self._guide.ndim > len(shape) else self._guide[..., None]
        guide = guide if mask is None else np.where(mask[..., None], guide, 0)
        if not deferred_kind(guide):
            refuse_where("guide", guide, ~np.isfinite(guide), "a finite number")
        squares = []  # for each step, the squared difference across each edge
        total = 0.0
        n_edges = 0
        for step in steps:
            tails, heads = _ends(guide, step)
            square = ((tails.astype(np.float64) - heads) ** 2).sum(axis=-1)
            if mask is None:
                n_edges = n_edges + square.size
            else:
                both_inside = np.logical_and(*_ends(mask, step))
                square = square * both_inside
                n_edges = n_edges + both_inside.sum()
            squares.append(square)
            total = total + square.sum()
        if self._sigma:
            variance = self._sigma**2
        else:
            mean_square = float(total / np.maximum(n_edges, 1))
            variance = mean_square or 1.0  # for a flat guide, any variance will do
        for index, square in enumerate(squares):  # replaced one by one, to save memory
            squares[index] = self._floor + (1 - self._floor) * np.exp(square / (-2 * variance))
        return squares

    def __repr__(self) -> str:
        return f"Neighbors({self._connectivity or ''})"


def _ends(grid: Array, step: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the values at the tail and at the head of every edge along a step."""
    tails = {1: slice(None, -1), 0: slice(None), -1: slice(1, None)}
    return grid[tuple(tails[s] for s in step)], grid[tuple(tails[-s] for s in step)]
