"""The functions of gco-wrapper and pygco. gco-wrapper keeps its own in a module of this name."""

import math
import numbers
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cliquecut._checks import choice, real_array
from cliquecut.compat._moves import Array, PairEnergy, Step, grid_edges, minimise
from cliquecut.compat.gco._arguments import (
    DataTypeNotSupportedError,
    IndexOutOfBoundError,
    PyGcoError,
    ShapeMismatchError,
    checked_indices,
    checked_table,
    rising_edges,
    schedule_of,
)
from cliquecut.compat.gco._gco import GCO

__all__ = [
    "GCO",
    "DataTypeNotSupportedError",
    "IndexOutOfBoundError",
    "PyGcoError",
    "ShapeMismatchError",
    "cut_from_graph",
    "cut_general_graph",
    "cut_grid_graph",
    "cut_grid_graph_simple",
    "cut_simple",
    "cut_simple_vh",
    "get_images_edges_diag",
    "get_images_edges_vh",
]

_Labels = NDArray[np.int32]
_DOWN = (1, 0)
_RIGHT = (0, 1)
_DOWN_RIGHT = (1, 1)
_DOWN_LEFT = (1, -1)
_FOUR_CONNECTED = (_DOWN, _RIGHT)
_EIGHT_CONNECTED = (*_FOUR_CONNECTED, _DOWN_RIGHT, _DOWN_LEFT)
_ALGORITHMS = ("expansion", "swap")


class _WeightCountError(ShapeMismatchError, AssertionError):
    """gco-wrapper asserts the number of a grid's weights."""


def cut_general_graph(
    edges: ArrayLike,
    edge_weights: ArrayLike,
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike | None = None,
    n_iter: int = -1,
    algorithm: str = "expansion",
    init_labels: ArrayLike | None = None,
    down_weight_factor: float | None = None,
) -> _Labels:
    """Label the vertices of any graph, as gco-wrapper does.

    Args:
        edges: rows (i, j). As in gco-wrapper only those with i < j count; a warning tells if that loses one.
        edge_weights: one for each row.
        unary_cost: (vertices, labels).
        pairwise_cost: a symmetric (labels, labels) table; by default 1 where labels differ.
        n_iter: the most sweeps over all moves; -1 runs until no move helps.
        algorithm: `"expansion"`; anything else means swaps.
        init_labels: the start.
        down_weight_factor: has no effect, since nothing can overflow.

    Returns:
        (vertices,) int32 labels.
    """
    unary = _unary(unary_cost, 1)
    n_vertices, n_labels = unary.shape
    pairs = _edge_rows(edges, (2,), n_vertices)
    weights = real_array("edge_weights", edge_weights).ravel()
    if len(weights) != len(pairs):
        raise ShapeMismatchError(
            f"edge_weights has {len(weights)} entries; expected {len(pairs)}, one an edge"
        )
    pairs, weights = rising_edges(pairs, weights, n_vertices)
    table = None if pairwise_cost is None else _table(pairwise_cost, unary)
    start = None
    if init_labels is not None:
        start = checked_indices("init_labels", init_labels, n_labels).ravel()
        if len(start) != n_vertices:
            raise IndexOutOfBoundError(f"init_labels has {len(start)} entries; expected {n_vertices}")
    return _minimise(PairEnergy(unary, table, pairs, [weights]), n_iter, algorithm, start)


def cut_grid_graph(
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    cost_v: ArrayLike,
    cost_h: ArrayLike,
    cost_dr: ArrayLike | None = None,
    cost_dl: ArrayLike | None = None,
    n_iter: int = -1,
    algorithm: str = "expansion",
) -> _Labels:
    """Label a grid that has a weight on each edge, as gco-wrapper does.

    Args:
        unary_cost: (height, width, labels).
        pairwise_cost: a symmetric (labels, labels) table.
        cost_v: (height - 1, width), from (y, x) to (y + 1, x).
        cost_h: (height, width - 1), from (y, x) to (y, x + 1).
        cost_dr: (height - 1, width - 1), from (y, x) to (y + 1, x + 1).
        cost_dl: (height - 1, width - 1), from (y, x + 1) to (y + 1, x). Give both diagonals or neither.
        n_iter: the most sweeps over all moves; -1 runs until no move helps.
        algorithm: `"expansion"`; anything else means swaps.

    Returns:
        (height * width,) int32 labels, in row-major order.
    """
    unary = _unary(unary_cost, 2)
    table = _table(pairwise_cost, unary)
    if (cost_dr is None) != (cost_dl is None):
        warnings.warn(
            "one diagonal alone is left out, as in gco-wrapper; give zeros for the other", stacklevel=2
        )
    weights = [_grid_weights("cost_v", cost_v, unary, _DOWN), _grid_weights("cost_h", cost_h, unary, _RIGHT)]
    if cost_dr is None or cost_dl is None:
        return _minimise(PairEnergy(unary, table, _FOUR_CONNECTED, weights), n_iter, algorithm)
    weights.append(_grid_weights("cost_dr", cost_dr, unary, _DOWN_RIGHT))
    weights.append(_grid_weights("cost_dl", cost_dl, unary, _DOWN_LEFT))
    return _minimise(PairEnergy(unary, table, _EIGHT_CONNECTED, weights), n_iter, algorithm)


def cut_grid_graph_simple(
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    n_iter: int = -1,
    connect: int = 4,
    algorithm: str = "expansion",
) -> _Labels:
    """Label a grid that has the weight 1 on every edge. The other arguments are those of `cut_grid_graph`.

    `connect=8` adds the diagonals. As in gco-wrapper they weigh √2, or 1 if the unaries are integers.

    Returns:
        (height * width,) int32 labels, in row-major order.
    """
    unary = _unary(unary_cost, 2)
    steps = _EIGHT_CONNECTED if connect == 8 else _FOUR_CONNECTED
    diagonal = math.sqrt(2) if unary.dtype.kind == "f" else 1.0
    weights = [1.0, 1.0, diagonal, diagonal][: len(steps)]
    return _minimise(PairEnergy(unary, _table(pairwise_cost, unary), steps, weights), n_iter, algorithm)


def get_images_edges_vh(height: int, width: int) -> tuple[Array, Array, Array, Array]:
    """List a grid's vertical and horizontal edges.

    Returns:
        Four vectors of flat indices: the vertical edges' starts, the horizontal ones', and then their ends.
    """
    down, right = (grid_edges((height, width), step) for step in _FOUR_CONNECTED)
    return down[:, 0], right[:, 0], down[:, 1], right[:, 1]


def get_images_edges_diag(height: int, width: int) -> tuple[Array, Array, Array, Array]:
    """List a grid's diagonal edges.

    Returns:
        Four vectors of flat indices: the starts of the edges down to the right, the starts of those down to
        the left, and then their ends.
    """
    right, left = (grid_edges((height, width), step) for step in (_DOWN_RIGHT, _DOWN_LEFT))
    return right[:, 0], left[:, 0], right[:, 1], left[:, 1]


def cut_simple(
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    n_iter: int = 5,
    algorithm: str = "expansion",
    *,
    label_cost: ArrayLike = 0,
) -> _Labels:
    """Label a grid with four neighbours, as pygco does.

    Args:
        unary_cost: (height, width, labels).
        pairwise_cost: a symmetric (labels, labels) table.
        n_iter: the most sweeps over all moves; -1 runs until no move helps.
        algorithm: `"expansion"` or `"swap"`.
        label_cost: paid once for each label in use.

    Returns:
        (height, width) int32 labels.
    """
    unary = _unary(unary_cost, 2)
    energy = PairEnergy(unary, _table(pairwise_cost, unary), _FOUR_CONNECTED, [1.0, 1.0])
    return _minimise_as_pygco(energy, n_iter, algorithm, label_cost)


def cut_simple_vh(
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    costV: ArrayLike,
    costH: ArrayLike,
    n_iter: int = 5,
    algorithm: str = "expansion",
    *,
    label_cost: ArrayLike = 0,
) -> _Labels:
    """Label a grid with weighted edges, as pygco does. The other arguments are those of `cut_simple`.

    Args:
        costV: (height, width), the weight of the edge down from each pixel.
        costH: (height, width), the weight of the edge to its right.

    Returns:
        (height, width) int32 labels.
    """
    unary = _unary(unary_cost, 2)
    table = _table(pairwise_cost, unary)
    down = real_array("costV", costV)
    right = real_array("costH", costH)
    for name, weights in (("costV", down), ("costH", right)):
        if weights.shape != unary.shape[:2]:
            raise ShapeMismatchError(f"{name} has shape {weights.shape}; expected {unary.shape[:2]}")
    energy = PairEnergy(unary, table, _FOUR_CONNECTED, [down[:-1], right[:, :-1]])
    return _minimise_as_pygco(energy, n_iter, algorithm, label_cost)


def cut_from_graph(
    edges: ArrayLike,
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    n_iter: int = 5,
    algorithm: str = "expansion",
    *,
    label_cost: ArrayLike = 0,
) -> _Labels:
    """Label the vertices of any graph, as pygco does. The other arguments are those of `cut_simple`.

    Args:
        edges: rows (i, j) or (i, j, weight). Every row counts.
        unary_cost: (vertices, labels).

    Returns:
        (vertices,) int32 labels.
    """
    unary = _unary(unary_cost, 1)
    rows = real_array("edges", edges)
    pairs = _edge_rows(rows, (2, 3), len(unary))
    weights = rows[:, 2] if rows.shape[-1] == 3 else np.ones(len(pairs))
    energy = PairEnergy(unary, _table(pairwise_cost, unary), pairs, [weights])
    return _minimise_as_pygco(energy, n_iter, algorithm, label_cost)


def _unary(unary_cost: ArrayLike, n_axes: int) -> Array:
    unary = real_array("unary_cost", unary_cost)
    if unary.ndim != n_axes + 1:
        expected = "vertices" if n_axes == 1 else "height, width"
        raise ShapeMismatchError(f"unary_cost has shape {unary.shape}; expected ({expected}, labels)")
    return unary


def _table(pairwise_cost: ArrayLike, unary: Array) -> Array:
    return checked_table("pairwise_cost", pairwise_cost, unary.shape[-1])


def _edge_rows(edges: ArrayLike, widths: tuple[int, ...], n_vertices: int) -> Array:
    """Return the (n_edges, 2) ends of edges that are given as rows of one of these widths."""
    rows = real_array("edges", edges)
    rows = rows if rows.size else rows.reshape(0, 2)
    if rows.ndim != 2 or rows.shape[1] not in widths:
        raise ShapeMismatchError(
            f"edges has shape {rows.shape}; expected {' or '.join(map(str, widths))} columns"
        )
    return checked_indices("edges", rows[:, :2], n_vertices)


def _grid_weights(name: str, costs: ArrayLike, unary: Array, step: Step) -> Array:
    """Return the weights of a grid's edges along one step, in the shape that those edges have."""
    weights = real_array(name, costs)
    shape = unary.shape[0] - abs(step[0]), unary.shape[1] - abs(step[1])
    if weights.size != math.prod(shape):
        raise _WeightCountError(f"{name} has shape {weights.shape}; expected {shape}")
    return weights.reshape(shape)


def _minimise_as_pygco(energy: PairEnergy, n_iter: Any, algorithm: Any, label_cost: ArrayLike) -> _Labels:
    """Check pygco's options, and return labels in the shape of the grid or graph."""
    # Some forks of pygco take a label cost before these two.
    if not isinstance(n_iter, numbers.Integral) or not isinstance(algorithm, str):
        raise TypeError(
            f"n_iter is {n_iter!r} and algorithm is {algorithm!r}; expected an integer and a name. "
            "Give a label cost by keyword, as label_cost=..."
        )
    if algorithm not in _ALGORITHMS:
        algorithm = choice("algorithm", algorithm, _ALGORITHMS)
    if np.count_nonzero(label_cost):
        energy = energy._replace(label_cost=label_cost)
    return _minimise(energy, int(n_iter), algorithm).reshape(energy.unary.shape[:-1])


def _minimise(energy: PairEnergy, n_iter: int, algorithm: str, start: Array | None = None) -> _Labels:
    *shape, n_labels = energy.unary.shape
    if start is None:
        start = np.zeros(math.prod(shape), np.int32)
    return minimise(energy, start, schedule_of(algorithm, n_labels, n_iter))
