"""gco-wrapper's errors, and the reading of the arguments that its functions and its class share."""

import functools
import warnings

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import real_array, whole_array
from cliquecut.compat._moves import (
    UNTIL_CONVERGED,
    Array,
    Schedule,
    all_expansions,
    all_swaps,
    checked_sweeps,
)


class PyGcoError(ValueError):
    """The base of gco-wrapper's errors."""


class ShapeMismatchError(PyGcoError):
    """The shapes of two arguments disagree."""


class DataTypeNotSupportedError(PyGcoError):
    """The pair costs are not square and symmetric."""


class IndexOutOfBoundError(PyGcoError, IndexError):
    """A vertex or a label does not exist."""


def checked_table(name: str, costs: ArrayLike, n_labels: int) -> Array:
    """Return a symmetric (n_labels, n_labels) table."""
    table = real_array(name, costs)
    is_square = table.ndim == 2 and table.shape[0] == table.shape[1]
    # Comparing the bytes settles most tables, in a small part of the time that `allclose` takes.
    if not is_square or not (
        table.tobytes() == table.T.tobytes() or np.allclose(table, table.T, rtol=1e-6, atol=0, equal_nan=True)
    ):
        raise DataTypeNotSupportedError(f"{name}, of shape {table.shape}, must be square and symmetric")
    if len(table) != n_labels:
        raise ShapeMismatchError(f"{name} has {len(table)} labels, but the unary costs have {n_labels}")
    return table


def checked_indices(name: str, indices: ArrayLike, count: int) -> Array:
    """Return an array of vertices or labels, of which there are `count`."""
    array = whole_array(name, indices)
    if array.size and not (array.min() >= 0 and array.max() < count):
        raise IndexOutOfBoundError(
            f"{name} runs from {array.min()} to {array.max()}; expected 0 to {count - 1}"
        )
    return array


def rising_edges(edges: Array, weights: Array, n_vertices: int) -> tuple[Array, Array]:
    """Keep the edges (i, j) with i < j, as gco-wrapper does, and warn if that loses one."""
    is_rising = edges[:, 0] < edges[:, 1]
    if is_rising.all():
        return edges, weights
    tails, heads = edges.astype(np.int64).T
    is_listed_back = np.isin(heads * n_vertices + tails, tails * n_vertices + heads)
    lost = np.count_nonzero((tails > heads) & ~is_listed_back)
    if lost:
        warnings.warn(
            f"{lost} edges are listed only as (i, j) with i > j, and are left out as in gco-wrapper; "
            "to count them, pass np.sort(edges, axis=1)",
            stacklevel=3,
        )
    return edges[is_rising], weights[is_rising]


def schedule_of(algorithm: str, n_labels: int, n_iter: int) -> Schedule:
    """Return gco's sweeps of expansions, or for any other `algorithm`, of swaps."""
    moves = all_expansions(n_labels) if algorithm == "expansion" else _swaps(n_labels)
    sweeps = checked_sweeps("n_iter", n_iter)
    # Breaking ties as gco does is slower. Without a count gco takes the labels in another order anyway.
    return Schedule(moves, sweeps, expands_ties=sweeps != UNTIL_CONVERGED or n_labels == 2)


@functools.lru_cache(maxsize=16)
def _swaps(n_labels: int) -> Array:
    """List the swaps in gco's order: the lower label rises, and for each the higher one falls."""
    swaps = all_swaps(n_labels)
    return swaps[np.lexsort((-swaps[:, 1], swaps[:, 0]))]
