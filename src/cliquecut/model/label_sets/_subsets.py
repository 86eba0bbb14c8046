"""Label-set costs that name the labels on which they depend."""

import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from cliquecut._checks import cost_array, is_whole, listed, refuse_where, whole_array
from cliquecut._jit import Array, cloudpickle
from cliquecut.model.label_sets._base import Refunds
from cliquecut.model.label_sets._costs import LabelSetCost
from cliquecut.model.label_sets._snapshot import snapshot


def _label_list(labels: Iterable[int]) -> Array:
    """Check a user's collection of labels, and return them sorted and without repeats."""
    if not isinstance(labels, Iterable):
        raise TypeError(f"labels must be a collection of labels, found {labels!r}")
    array = whole_array("labels", listed(labels))
    refuse_where("labels", array, array < 0, "a label, from 0 up")
    return np.unique(array).astype(np.int64)


class SubsetCost(LabelSetCost):
    """A `cost` that is paid once if any of `labels` is in use.

    Examples:
        >>> cost = cc.SubsetCost({1, 2}, 5)
        >>> cost({0}), cost({0, 1}), cost({1, 2})
        (0.0, 5.0, 5.0)

    References:
        A. Delong, A. Osokin, H. N. Isack and Y. Boykov, "Fast Approximate Energy Minimization with Label
        Costs", IJCV 2012.
    """

    def __init__(self, labels: Iterable[int], cost: float) -> None:
        self._labels = _label_list(labels)
        amount = cost_array("cost", cost)
        if amount.ndim:
            raise TypeError(f"cost must be one number, found an array of shape {amount.shape}")
        self._amount = float(amount)
        self._arguments = f"{len(self._labels)} labels, {self._amount:g}"

    def _cost(self, used: Array) -> tuple[float, int]:
        paid = self._amount if used[self._labels].any() else 0.0
        return (0.0, 1) if paid == math.inf else (paid, 0)

    def _support(self) -> Array:
        return self._labels

    def _is_whole(self) -> bool:
        return is_whole(np.array(self._amount))

    def _refunds(self, used: Array, order: Array) -> Refunds:
        paying = self._labels[used[self._labels]]
        can_vanish = len(paying) and self._amount > 0 and np.isin(paying, order).all()
        return Refunds(np.zeros(len(used)), [(paying, self._amount)] if can_vanish else [])

    def is_monotone(self, n_labels: int | None = None) -> bool:
        return self._amount >= 0 or not len(self._labels)


class LabelSetFunction(LabelSetCost):
    """The cost `f(labels in use)`, for any Python function of a frozenset that returns a number or `inf`.

    Args:
        f: the cost. It must give the same value whenever it is given the same set. The numbers, arrays,
            lists and dicts that it reads from outside keep the values that they have now. Other objects
            are shared with you.
        labels: the only labels that it depends on, if they are few; it is shown no others. Exact
            methods enumerate the subsets of these.

    Examples:
        Allow at most two labels.

        >>> at_most_two = cc.LabelSetFunction(lambda used: 0 if len(used) <= 2 else np.inf)
        >>> at_most_two({0, 4}), at_most_two({0, 1, 4})
        (0.0, inf)
    """

    def __init__(self, f: Callable[[frozenset[int]], float], labels: Iterable[int] | None = None) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of a frozenset of labels, found {type(f).__name__}")
        self._function = snapshot(f)
        self._labels = None if labels is None else _label_list(labels)
        self._arguments = getattr(f, "__name__", type(f).__name__)

    def _cost(self, used: Array) -> tuple[float, int]:
        labels = np.flatnonzero(used) if self._labels is None else self._labels[used[self._labels]]
        value = self._function(frozenset(labels.tolist()))
        if not isinstance(value, numbers.Real | np.bool_) or not float(value) > -math.inf:
            raise ValueError(
                f"{self!r} returned {value!r} for the labels {labels.tolist()}; expected a number or inf"
            )
        return (0.0, 1) if value == math.inf else (float(value), 0)

    def _support(self) -> Array | None:
        return self._labels

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_function": cloudpickle.dumps(self._function)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _function=cloudpickle.loads(state["_function"]))
