"""PyMaxflow's moves on grids with any number of axes. Any `max_cycles` but 0 runs until no move helps."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import cliquecut as cc
from cliquecut._checks import real_array

__all__ = ["abswap_grid", "aexpansion_grid", "energy_of_grid_labeling"]


def aexpansion_grid(
    unary: ArrayLike, binary: ArrayLike, max_cycles: int | None = None, labels: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Labels by α-expansion, with edges between the nearest neighbours along each axis.

    Args:
        unary: (*shape, labels).
        binary: (labels, labels).
        max_cycles: 0 returns the start.
        labels: the start, which is changed in place and returned; by default the cheapest labels.
    """
    return _minimised(unary, binary, max_cycles, labels, "expansion")


def abswap_grid(
    unary: ArrayLike, binary: ArrayLike, max_cycles: int | None = None, labels: NDArray[Any] | None = None
) -> NDArray[Any]:
    """As `aexpansion_grid`, by α-β swaps."""
    return _minimised(unary, binary, max_cycles, labels, "swap")


def energy_of_grid_labeling(unary: ArrayLike, binary: ArrayLike, labels: ArrayLike) -> Any:
    """The energy that those minimise, as an integer if the costs are integers."""
    costs, table = _checked(unary, binary)
    energy = _model(costs, table).energy(np.atleast_1d(labels)) if costs.size else 0
    return np.result_type(costs, table, np.int64).type(energy)


def _checked(unary: ArrayLike, binary: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    costs, table = real_array("unary", unary), real_array("binary", binary)
    if not costs.ndim or not costs.shape[-1]:
        raise ValueError(f"unary has shape {costs.shape}; expected a last axis of at least one label")
    if table.shape != costs.shape[-1:] * 2:
        raise ValueError(f"binary has shape {table.shape}; expected {costs.shape[-1:] * 2}")
    return costs, table


def _model(costs: NDArray[Any], table: NDArray[Any]) -> cc.Model:
    return cc.Model(np.atleast_2d(costs)).add(cc.Table(table), cc.Neighbors())


def _minimised(
    unary: ArrayLike, binary: ArrayLike, max_cycles: int | None, labels: NDArray[Any] | None, method: str
) -> NDArray[Any]:
    costs, table = _checked(unary, binary)
    if labels is None:
        labels = np.array(costs.argmin(axis=-1), np.int8 if len(table) < 128 else np.int64)
    if not isinstance(labels, np.ndarray):
        raise TypeError(f"labels must be an array, which is changed in place; found {type(labels).__name__}")
    if labels.size and not 0 <= labels.min() <= labels.max() < len(table):
        raise ValueError(f"labels run from {labels.min()} to {labels.max()}; expected 0 to {len(table) - 1}")
    if labels.dtype.kind not in "iu" or np.iinfo(labels.dtype).max < len(table) - 1:
        raise RuntimeError(
            f"labels has the type {labels.dtype}; expected integers that hold {len(table) - 1}"
        )
    if labels.shape != costs.shape[:-1]:
        raise RuntimeError(f"labels has shape {labels.shape}; expected {costs.shape[:-1]}")
    if labels.size and max_cycles != 0:
        labels[...] = cc.solve(_model(costs, table), method, init=np.atleast_1d(labels)).labels.reshape(
            labels.shape
        )
    return labels
