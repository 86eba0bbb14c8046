"""Reading pydensecrf's arguments, whatever their dtype and memory layout."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cliquecut._checks import finite_array, number, real_array, refuse_where, whole_array


def count(name: str, value: Any, *, minimum: float) -> int:
    """Return `value` as an int of at least `minimum`. Whole floats are accepted, as in pydensecrf."""
    number(name, value, minimum=minimum)
    return int(whole_array(name, value))


def matrix(name: str, value: ArrayLike, rows: tuple[str, int | None], n_points: int) -> NDArray[Any]:
    """Return `value`, which has a column for each point, without a copy.

    Args:
        rows: what the rows stand for, and their number, or None for any.
    """
    array = real_array(name, value)
    meaning, n_rows = rows

    def fits(shape: tuple[int, ...]) -> bool:
        return len(shape) == 2 and shape[1] == n_points and shape[0] > 0 and n_rows in (None, shape[0])

    if not fits(array.shape):
        expected = f"({meaning}, points) = ({n_rows or '1 or more'}, {n_points})"
        advice = ", so transpose it" if fits(array.shape[::-1]) else ""
        raise ValueError(f"{name} has shape {array.shape}; expected {expected}{advice}")
    return array


def unary_rows(name: str, energy: NDArray[Any]) -> NDArray[np.float32]:
    """Return a private float32 copy (points, labels) of unary costs (labels, points)."""
    with np.errstate(over="ignore"):  # a cost too large for float32 forbids its label
        rows = energy.T.astype(np.float32, order="C")
    if not np.isfinite(rows).all():
        refuse_where(name, energy, ~(rows > -np.inf).T, "a float32 number, or inf to forbid")
        hopeless = np.flatnonzero(np.isinf(rows).all(axis=1))
        if len(hopeless):
            raise ValueError(f"{name}[:, {hopeless[0]}] is inf for every label; expected a finite cost")
    return rows


def label_costs(compat: ArrayLike, n_labels: int) -> NDArray[np.float64]:
    """Return `compat` as the costs of a `DenseKernel`.

    A number is a reward for equal labels, but a vector is their cost. Only a matrix's symmetric part counts.
    """
    costs = finite_array("compat", compat)
    if costs.shape not in ((), (n_labels,), (n_labels, n_labels)):
        raise ValueError(
            f"compat has shape {costs.shape}; expected a number, ({n_labels},) or ({n_labels}, {n_labels})"
        )
    return (costs + costs.T) / 2 if costs.ndim else -costs


def widths(
    name: str, value: ArrayLike, n_features: int, *, pad: bool = False, trim: bool = False
) -> NDArray[np.float32]:
    """Return the standard deviations (n_features,) that one number or a sequence gives.

    Args:
        pad: give features past the end of the sequence a width of 1, with a warning.
        trim: leave out widths past the last feature, with a warning.
    """
    array = real_array(name, value).astype(np.float32)
    refuse_where(name, array, ~(np.abs(array) > 0), "a standard deviation other than 0")
    if array.shape in ((), (n_features,)):
        return np.broadcast_to(array, n_features)
    fault = f"{name} has shape {array.shape}; expected a number or {n_features} of them"
    if array.ndim == 1 and len(array) < n_features and pad:
        warnings.warn(f"{fault}. As in pydensecrf, the missing ones are 1", stacklevel=3)
        return np.pad(array, (0, n_features - len(array)), constant_values=1)
    if array.ndim == 1 and len(array) > n_features and trim:
        warnings.warn(f"{fault}. As in pydensecrf, the rest are left out", stacklevel=3)
        return array[:n_features]
    raise ValueError(fault)
