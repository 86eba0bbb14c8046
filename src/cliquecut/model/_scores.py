"""Unary costs from a classifier's output."""

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import integer, number, real_array, refuse_where
from cliquecut._jit import Array


def unary_from_probabilities(probabilities: ArrayLike, *, axis: int = -1, floor: float = 1e-12) -> Array:
    """Turn a classifier's probabilities into unary costs.

    Args:
        probabilities: non-negative. They need not sum to 1, since a factor on a variable's changes nothing.
        axis: the axis of the classes.
        floor: smaller probabilities count as this one. With 0, a zero probability forbids its class.

    Returns:
        A new array of the costs `-ln(probabilities)`, with the classes on the last axis.

    Examples:
        >>> cc.unary_from_probabilities([[0.5, 0.5], [0.9, 0.1]]).round(2).tolist()
        [[0.69, 0.69], [0.11, 2.3]]
    """
    array = real_array("probabilities", probabilities)
    wrong = ~((array >= 0) & np.isfinite(array))
    refuse_where("probabilities", array, wrong, "a probability; for logits use unary_from_logits")
    costs = _classes_last("probabilities", array, axis)
    with np.errstate(divide="ignore"):
        np.log(np.maximum(costs, number("floor", floor, minimum=0), out=costs), out=costs)
    return np.negative(costs, out=costs)


def unary_from_logits(logits: ArrayLike, *, axis: int = -1) -> Array:
    """Turn a classifier's logits into unary costs.

    Args:
        logits: scores or log-probabilities, where higher is likelier; `-inf` forbids a class.
        axis: the axis of the classes.

    Returns:
        A new array of the costs `-ln(softmax(logits))`, with the classes on the last axis.

    Examples:
        >>> cc.unary_from_logits([[2.0, 0.0]]).round(2).tolist()
        [[0.13, 2.13]]
        >>> cc.unary_from_logits(np.zeros((21, 4, 6)), axis=0).shape
        (4, 6, 21)
    """
    array = real_array("logits", logits)
    refuse_where("logits", array, ~(array < np.inf), "a number, or -inf to forbid")
    costs = _classes_last("logits", array, axis)
    highest = costs.max(axis=-1, keepdims=True)
    costs -= np.where(highest > -np.inf, highest, 0)
    total = np.exp(costs).sum(axis=-1, keepdims=True)
    np.subtract(np.log(np.maximum(total, 1)), costs, out=costs)
    return costs


def _classes_last(name: str, array: Array, axis: int) -> Array:
    """Return a C-ordered copy with `axis` last, in float32 unless the scores need more."""
    if array.ndim < 2 or not array.size:
        raise ValueError(f"{name} has shape {array.shape}; expected an axis of classes and at least one more")
    if integer("axis", axis, minimum=-array.ndim) >= array.ndim:
        raise ValueError(f"axis is {axis}, but {name} has shape {array.shape}")
    return np.moveaxis(array, axis, -1).astype(np.result_type(array.dtype, np.float32), order="C")
