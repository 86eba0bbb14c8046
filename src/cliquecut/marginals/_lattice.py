"""A Gaussian blur in a space of features: the permutohedral lattice of Adams, Baek and Davis (2010).

Each point is *splatted* on the d + 1 corners of its simplex, the vertices are blurred along each of the
lattice's d + 1 directions, and each point is *sliced*, or read back, from its corners.

Only corners in use are kept. So where points are sparse, as they are among many features, the blur is
narrower than the Gaussian.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._jit.vectors import (
    blocks_in_row,
    filled,
    lanes_of,
    load,
    load_run,
    plus_product,
    product,
    store,
)
from cliquecut._limits import MAX_FEATURES, check_limit
from cliquecut.marginals._simplices import Simplices
from cliquecut.marginals._vertices import STARTS_LINE, Vertices
from cliquecut.marginals._work import VectorRows, flat_view, on_threads, ranges, require_memory, tasks
from cliquecut.solvers._drive import checked_threads

# Points that are placed at a time, and that one thread may splat by itself. All are round choices: the first
# keeps its arrays in the cache, and the last is still a small fraction of a second's work.
_PLACED_POINTS = 2**12
_SHARE_POINTS = (2**16, 2**18, 2**20)


class _Share(NamedTuple):
    """Some points, and a range of vertices that holds all their corners."""

    points: slice
    vertices: slice


def check_dimension(d: int) -> None:
    """Raise unless a lattice can have `d` features."""
    if d < 1:
        raise ValueError("features has none for each variable; expected at least one")
    check_limit("features of a kernel", d, MAX_FEATURES, "keep the first few principal components")


def lattice_bytes(n: int, d: int) -> int:
    """Return the memory that a lattice takes for its points. That of the vertices is known only later."""
    return n * (8 * (d + 1) + 4)


class Lattice:
    """The lattice around some points.

    Args:
        features: (n, d) real numbers, in standard deviations of the Gaussian.
        inside: (n,) bool, true for the points that take part, or None for all.
        threads: the most threads to use, or None for one on each core.

    Attributes:
        gain: the factor of the standard filter, which `blur` applies and `slice_into` does not.
    """

    def __init__(self, features: Array, inside: Array | None = None, threads: int | None = None) -> None:
        n, d = features.shape
        check_dimension(d)
        require_memory(lattice_bytes(n, d))
        self.gain = 1 / (1 + 2.0**-d)
        self._threads = checked_threads(threads)
        self._inside = inside
        self._corners = np.zeros((n, d + 1), np.uint32)
        self._weights = np.zeros((n, d + 1), np.float32)
        simplices = Simplices(features, inside)
        vertices = Vertices(simplices.steps.shape[1])
        self._shares = _shares(self._place_points(simplices, vertices))
        self._n_vertices = vertices.count
        self._lines = [vertices.lines(step, self._threads) for step in simplices.steps]

    def _place_points(self, simplices: Simplices, vertices: Vertices) -> list[_Share]:
        """Fill in every point's corners and weights, and return the shares of the batches."""
        batches = ranges(len(self._corners), _PLACED_POINTS)
        shares = []
        for wave in ranges(len(batches), 4 * self._threads - 3):
            found = on_threads(simplices.around, batches[wave], self._threads)
            for rows, (keys, weights) in zip(batches[wave], found, strict=True):
                corners = vertices.number(keys)
                kept = slice(None) if self._inside is None else self._inside[rows]
                self._corners[rows][kept] = corners.reshape(weights.shape)
                self._weights[rows][kept] = weights
                shares.append(_Share(rows, slice(int(corners.min(initial=vertices.count)), vertices.count)))
        return shares

    def unit_scales(self) -> Array:
        """Return float32 (n,): 1 for the points that take part, and 0 for the others."""
        inside = self._inside
        return np.ones(len(self._corners), np.float32) if inside is None else inside.astype(np.float32)

    def blur(self, values: Array, *, transposed: bool = False) -> Array:
        """Return the blur of `values` (n, k), as float32 (n, k). Points outside give and get nothing."""
        scales = self.unit_scales()
        blurred = np.zeros(values.shape, np.float32)
        at_vertices = self.blur_to_vertices(values, scales, transposed=transposed)
        self.add_slices(at_vertices, scales, VectorRows.of(np.full((1, values.shape[1]), self.gain)), blurred)
        return blurred

    def blur_to_vertices(self, values: Array, scales: Array, *, transposed: bool = False) -> VectorRows:
        """Splat `values` (n, k) times `scales` (n,), blur them, and return the vertices' rows."""
        sums = self._splat_all(np.ascontiguousarray(values, np.float32), scales)
        for batches in reversed(self._lines) if transposed else self._lines:
            on_threads(partial(_blur_lines, sums.blocks), batches, self._threads)
        return sums

    def slice_into(
        self, at_vertices: VectorRows, scales: Array, factors: VectorRows, rows: slice, totals: Array
    ) -> None:
        """Add some points' slices, times `scales` (n,) and `factors` (1, k), to their blocks `totals`."""
        corners = self._corners[rows]
        _slice(at_vertices.blocks, corners, self._weights[rows], scales[rows], factors.blocks, totals)

    def add_slices(self, at_vertices: VectorRows, scales: Array, factors: VectorRows, totals: Array) -> None:
        """Do as `slice_into` for all points, with `totals` a plain array (n, k)."""

        def add(rows: slice) -> None:
            slices = VectorRows(*totals[rows].shape)
            self.slice_into(at_vertices, scales, factors, rows, slices.blocks)
            totals[rows] += slices.numbers

        on_threads(add, tasks(*totals.shape), self._threads)

    def _splat_all(self, values: Array, scales: Array) -> VectorRows:
        """Return the sums at the vertices. Each is added up in one order, whatever the threads."""
        n, k = values.shape
        sums = VectorRows(self._n_vertices, k)

        def splat(points: slice, first_vertex: int, target: VectorRows) -> VectorRows:
            numbers = flat_view(values[points])
            corners = self._corners[points]
            _splat(numbers, k, scales[points], corners, self._weights[points], first_vertex, target.blocks)
            return target

        def splat_apart(share: _Share) -> VectorRows:
            first = share.vertices.start
            return splat(share.points, first, VectorRows(share.vertices.stop - first, k))

        if not self._shares:
            for points in tasks(n, k):
                splat(points, 0, sums)
        for wave in ranges(len(self._shares), self._threads):
            shares = self._shares[wave]
            for share, own in zip(shares, on_threads(splat_apart, shares, self._threads), strict=True):
                sums.padded[share.vertices] += own.padded
        return sums


def _shares(batches: list[_Share]) -> list[_Share]:
    """Join batches into shares that threads can splat apart, or return none if merging would cost too much.

    Vertices are numbered as points first reach them, so a part of an image has a narrow range of them.
    """
    for size in _SHARE_POINTS:
        shares = []
        for group in ranges(len(batches), size // _PLACED_POINTS):
            joined = batches[group]
            points = slice(joined[0].points.start, joined[-1].points.stop)
            vertices = slice(min(batch.vertices.start for batch in joined), joined[-1].vertices.stop)
            shares.append(_Share(points, vertices))
        merged_rows = sum(share.vertices.stop - share.vertices.start for share in shares)
        if len(shares) > 2 and merged_rows <= shares[-1].points.stop / 2:
            return shares
    return []


@kernel
def _splat(
    values: Array, k: int, scales: Array, corners: Array, weights: Array, first_vertex: int, sums: Array
) -> None:
    """Add the flat `values` (points · k,), times `scales` (points,), to their corners.

    Args:
        corners: (points, d + 1) numbers of vertices. `weights` has the same shape.
        sums: (vertices, blocks in a row), from the vertex `first_vertex` on.
    """
    in_row = blocks_in_row(sums, sums.shape[1])
    zeros = filled(sums, 0.0)
    for point in range(len(scales)):
        if scales[point] == 0:
            continue
        for block in range(in_row):
            column = block * lanes_of(sums)
            value = product(load_run(values, point * k + column, k - column, zeros), scales[point])
            for corner in range(corners.shape[1]):
                place = (corners[point, corner] - first_vertex) * in_row + block
                store(sums, place, plus_product(load(sums, place), value, weights[point, corner]))


@kernel
def _blur_lines(sums: Array, lines: Array) -> None:
    """Add half of each neighbour to the vertices of some `lines`, in `sums` (vertices, blocks in a row)."""
    in_row = blocks_in_row(sums, sums.shape[1])
    for block in range(in_row):
        place = (lines[0] - STARTS_LINE) * in_row + block
        value = load(sums, place)
        blurred = value
        for i in range(1, len(lines)):
            tie = np.float32(0.5) * np.float32(lines[i] < STARTS_LINE)
            next_place = (lines[i] & (STARTS_LINE - 1)) * in_row + block
            next_value = load(sums, next_place)
            store(sums, place, plus_product(blurred, next_value, tie))
            blurred = plus_product(next_value, value, tie)
            value = next_value
            place = next_place
        store(sums, place, blurred)


@kernel
def _slice(sums: Array, corners: Array, weights: Array, scales: Array, factors: Array, totals: Array) -> None:
    """Add to `totals` (points, blocks in a row) what each point reads from `sums` (vertices, the same).

    That is multiplied by the point's entry of `scales` (points,) and by the one row of `factors`.
    """
    in_row = blocks_in_row(sums, sums.shape[1])
    for point in range(len(scales)):
        if scales[point] == 0:
            continue
        for block in range(in_row):
            value = filled(sums, 0.0)
            for corner in range(corners.shape[1]):
                at_corner = load(sums, corners[point, corner] * in_row + block)
                value = plus_product(value, at_corner, weights[point, corner])
            factor = product(load(factors, block), scales[point])
            place = point * in_row + block
            store(totals, place, plus_product(load(totals, place), value, factor))
