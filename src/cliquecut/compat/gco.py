"""The functions of gco-wrapper and pygco.

Each starts from label 0 everywhere, as they do. Costs are never rounded, and any `n_iter` but 0 runs until
no move helps.
"""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import cliquecut as cc
from cliquecut._checks import choice, real_array, whole_array

__all__ = [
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
]

_Labels = NDArray[np.int32]
_DOWN, _RIGHT, _DOWN_RIGHT, _DOWN_LEFT = (1, 0), (0, 1), (1, 1), (1, -1)


class PyGcoError(ValueError):
    """The base of gco-wrapper's errors."""


class ShapeMismatchError(PyGcoError):
    """The shapes of two arguments disagree."""


class DataTypeNotSupportedError(PyGcoError):
    """The pair costs are not square and symmetric."""


class IndexOutOfBoundError(PyGcoError, IndexError):
    """A vertex or a label does not exist."""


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
    """gco-wrapper's labelling of any graph, as a vector.

    Args:
        edges: rows (i, j). As in gco-wrapper only those with i < j count; a warning tells if that loses one.
        edge_weights: one for each row.
        unary_cost: (vertices, labels).
        pairwise_cost: a symmetric (labels, labels) table; by default 1 where labels differ.
        n_iter: 0 returns the start.
        algorithm: `"expansion"`; anything else means swaps.
        init_labels: the start.
        down_weight_factor: has no effect, since nothing can overflow.
    """
    model = _model(unary_cost, 1)
    pairs, weights = _pairs(edges, (2,), model), real_array("edge_weights", edge_weights).ravel()
    if len(weights) != len(pairs):
        raise ShapeMismatchError(
            f"edge_weights has {len(weights)} entries; expected {len(pairs)}, one an edge"
        )
    counts = pairs[:, 0] < pairs[:, 1]
    if not counts.all():
        _warn_of_lost(pairs, model.n_variables)
        pairs, weights = pairs[counts], weights[counts]
    model.add(cc.Potts() if pairwise_cost is None else _table(pairwise_cost, model), pairs, weights)
    return _minimised(model, n_iter, _wrapper_method(algorithm), init_labels)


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
    """gco-wrapper's labelling of a grid with a weight on each edge, as a vector in row-major order.

    Args:
        unary_cost: (height, width, labels).
        pairwise_cost: a symmetric (labels, labels) table.
        cost_v: (height - 1, width), from (y, x) to (y + 1, x).
        cost_h: (height, width - 1), from (y, x) to (y, x + 1).
        cost_dr: (height - 1, width - 1), from (y, x) to (y + 1, x + 1).
        cost_dl: (height - 1, width - 1), from (y, x + 1) to (y + 1, x). Give both diagonals or neither.
        n_iter: 0 returns the start.
        algorithm: `"expansion"`; anything else means swaps.
    """
    model = _model(unary_cost, 2)
    table = _table(pairwise_cost, model)
    if (cost_dr is None) != (cost_dl is None):
        warnings.warn(
            "one diagonal alone is left out, as in gco-wrapper; give zeros for the other", stacklevel=2
        )
        cost_dr = cost_dl = None
    given = {
        "v": (_DOWN, cost_v),
        "h": (_RIGHT, cost_h),
        "dr": (_DOWN_RIGHT, cost_dr),
        "dl": (_DOWN_LEFT, cost_dl),
    }
    for name, (step, costs) in given.items():
        if costs is not None:
            weights, shape = real_array(f"cost_{name}", costs), np.subtract(model.shape, np.abs(step))
            if weights.size != shape.prod():
                raise _WeightCountError(
                    f"cost_{name} has shape {weights.shape}; expected {tuple(shape.tolist())}"
                )
            model.add(table, cc.Stencil([(0, 0), step]), weights.reshape(shape))
    return _minimised(model, n_iter, _wrapper_method(algorithm)).ravel()


def cut_grid_graph_simple(
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    n_iter: int = -1,
    connect: int = 4,
    algorithm: str = "expansion",
) -> _Labels:
    """As `cut_grid_graph`, with the weight 1 on every edge.

    `connect=8` adds the diagonals. As in gco-wrapper they weigh √2, or 1 if the unaries are integers.
    """
    unary = real_array("unary_cost", unary_cost)
    model = _model(unary, 2)
    table = _table(pairwise_cost, model)
    model.add(table, cc.Neighbors(4))
    for step in (_DOWN_RIGHT, _DOWN_LEFT) if connect == 8 else ():
        model.add(table, cc.Stencil([(0, 0), step]), math.sqrt(2) if unary.dtype.kind == "f" else 1)
    return _minimised(model, n_iter, _wrapper_method(algorithm)).ravel()


def cut_simple(
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    label_cost: ArrayLike = 0,
    n_iter: int = 5,
    algorithm: str = "expansion",
) -> _Labels:
    """pygco's labelling of a grid with four neighbours, of shape (height, width).

    Args:
        unary_cost: (height, width, labels).
        pairwise_cost: a symmetric (labels, labels) table.
        label_cost: paid once for each label in use.
        n_iter: 0 returns the start.
        algorithm: `"expansion"` or `"swap"`.
    """
    model = _model(unary_cost, 2)
    model.add(_table(pairwise_cost, model), cc.Neighbors(4))
    return _as_pygco(model, label_cost, n_iter, algorithm)


def cut_simple_vh(
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    costV: ArrayLike,
    costH: ArrayLike,
    label_cost: ArrayLike = 0,
    n_iter: int = 5,
    algorithm: str = "expansion",
) -> _Labels:
    """As `cut_simple`, with weights of the grid's shape on the edges down from and right of each pixel."""
    model = _model(unary_cost, 2)
    table, (height, width) = _table(pairwise_cost, model), model.shape
    for name, costs, step in (("costV", costV, _DOWN), ("costH", costH, _RIGHT)):
        weights = real_array(name, costs)
        if weights.shape != model.shape:
            raise ShapeMismatchError(f"{name} has shape {weights.shape}; expected {model.shape}")
        model.add(table, cc.Stencil([(0, 0), step]), weights[: height - step[0], : width - step[1]])
    return _as_pygco(model, label_cost, n_iter, algorithm)


def cut_from_graph(
    edges: ArrayLike,
    unary_cost: ArrayLike,
    pairwise_cost: ArrayLike,
    label_cost: ArrayLike = 0,
    n_iter: int = 5,
    algorithm: str = "expansion",
) -> _Labels:
    """As `cut_simple` on (vertices, labels) costs, with edges (i, j) or (i, j, weight). Every row counts."""
    model = _model(unary_cost, 1)
    pairs, rows = _pairs(edges, (2, 3), model), np.asarray(edges)
    model.add(_table(pairwise_cost, model), pairs, rows[:, 2] if rows.shape[-1] == 3 else 1)
    return _as_pygco(model, label_cost, n_iter, algorithm)


def _model(unary_cost: ArrayLike, space: int) -> cc.Model:
    unary = real_array("unary_cost", unary_cost)
    if unary.ndim != space + 1:
        expected = "vertices" if space == 1 else "height, width"
        raise ShapeMismatchError(f"unary_cost has shape {unary.shape}; expected ({expected}, labels)")
    return cc.Model(unary)


def _table(pairwise_cost: ArrayLike, model: cc.Model) -> cc.Table:
    table = real_array("pairwise_cost", pairwise_cost)
    if table.ndim != 2 or table.shape != table.T.shape or not np.allclose(table, table.T, 1e-6, 0, True):
        raise DataTypeNotSupportedError(
            f"pairwise_cost, of shape {table.shape}, must be square and symmetric"
        )
    if len(table) != model.n_labels:
        raise ShapeMismatchError(
            f"pairwise_cost has {len(table)} labels, but unary_cost has {model.n_labels}"
        )
    return cc.Table(table)


def _pairs(edges: ArrayLike, widths: tuple[int, ...], model: cc.Model) -> NDArray[Any]:
    rows = real_array("edges", edges)
    rows = rows if rows.size else rows.reshape(0, 2)
    if rows.ndim != 2 or rows.shape[1] not in widths:
        raise ShapeMismatchError(
            f"edges has shape {rows.shape}; expected {' or '.join(map(str, widths))} columns"
        )
    pairs = whole_array("edges", rows[:, :2])
    if pairs.size and not 0 <= pairs.min() <= pairs.max() < model.n_variables:
        raise IndexOutOfBoundError(
            f"edges run from {pairs.min()} to {pairs.max()}; expected vertices below {model.n_variables}"
        )
    return pairs


def _warn_of_lost(pairs: NDArray[Any], n: int) -> None:
    tails, heads = pairs.astype(np.int64).T
    lost = np.count_nonzero((tails > heads) & ~np.isin(heads * n + tails, tails * n + heads))
    if lost:
        warnings.warn(
            f"{lost} edges are listed only as (i, j) with i > j, and are left out as in gco-wrapper; "
            "to count them, pass np.sort(edges, axis=1)",
            stacklevel=3,
        )


def _wrapper_method(algorithm: str) -> str:
    return "expansion" if algorithm == "expansion" else "swap"


def _as_pygco(model: cc.Model, label_cost: ArrayLike, n_iter: int, algorithm: str) -> _Labels:
    if np.any(label_cost):
        model.add(cc.LabelCosts(label_cost))
    return _minimised(model, n_iter, choice("algorithm", algorithm, ("expansion", "swap")))


def _minimised(model: cc.Model, n_iter: int, method: str, init: ArrayLike | None = None) -> _Labels:
    start = np.zeros(model.shape, np.int32) if init is None else whole_array("init_labels", init).ravel()
    if start.size != model.n_variables or not 0 <= start.min() <= start.max() < model.n_labels:
        raise IndexOutOfBoundError(f"init_labels must be {model.n_variables} labels below {model.n_labels}")
    return (cc.solve(model, method, init=start).labels if n_iter else start).astype(np.int32)
