"""The kinds of label-set cost."""

import functools
import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import cost_array, is_whole, refuse_where, whole_array
from cliquecut._jit import Array
from cliquecut.model.label_sets._base import LabelSetCost, Refunds


def _split(costs: Array) -> tuple[float, int]:
    infinite = costs == math.inf
    return math.fsum(costs[~infinite].tolist()), int(np.count_nonzero(infinite))


def _above(size: int) -> Array:
    """A mask of the entries above the diagonal."""
    return np.asarray(np.arange(size)[:, None] < np.arange(size))


def _label_list(labels: Iterable[int]) -> Array:
    if not isinstance(labels, Iterable):
        raise TypeError(f"labels must be a collection of labels, found {labels!r}")
    array = whole_array("labels", list(labels))
    refuse_where("labels", array, array < 0, "a label, from 0 up")
    return np.unique(array).astype(np.int64)


class LabelCosts(LabelSetCost):
    """`costs[l]` for each label l in use. One number stands for the same cost on every label."""

    def __init__(self, costs: ArrayLike) -> None:
        self._costs = cost_array("costs", costs)
        if self._costs.ndim > 1 or not self._costs.size:
            raise ValueError(f"costs has shape {self._costs.shape}; expected a cost for each label")
        self._n_labels = len(self._costs) if self._costs.ndim else None
        self._arguments = f"{self._n_labels} labels" if self._costs.ndim else f"{self._costs:g}"

    @property
    def costs(self) -> Array:
        """A copy of the costs."""
        return self._costs.copy()

    def _singles(self, n_labels: int) -> Array:
        return self._costs if self._costs.ndim else np.full(n_labels, self._costs)

    def _cost(self, used: Array) -> tuple[float, int]:
        return _split(self._singles(len(used))[used])

    def _is_whole(self) -> bool:
        return is_whole(self._costs)

    def _refunds(self, used: Array, order: Array) -> Refunds:
        return Refunds(np.maximum(self._singles(len(used)), 0.0), [])

    def _fees(self, used: Array, new: Array) -> Array:
        return np.asarray(np.maximum(self._singles(len(used))[new], 0.0))

    def is_monotone(self, n_labels: int | None = None) -> bool:
        return bool((self._costs >= 0).all())


class SubsetCost(LabelSetCost):
    """`cost`, paid once if any of `labels` is in use."""

    def __init__(self, labels: Iterable[int], cost: float) -> None:
        self._labels, amount = _label_list(labels), cost_array("cost", cost)
        if amount.ndim:
            raise TypeError(f"cost must be one number, found an array of shape {amount.shape}")
        self._amount = float(amount)
        self._arguments = f"{len(self._labels)} labels, {self._amount:g}"

    def _cost(self, used: Array) -> tuple[float, int]:
        return _split(np.array([self._amount])) if used[self._labels].any() else (0.0, 0)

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


class Cooccurrence(LabelSetCost):
    """`pairs[l, m]` once for each unordered pair of labels in use, plus `singles[l]` for each label.

    Args:
        pairs: a symmetric matrix; its diagonal is ignored. Negative costs attract, and `inf` forbids.
        singles: a cost for each label; none by default.
    """

    _n_labels: int

    def __init__(self, pairs: ArrayLike, singles: ArrayLike | None = None) -> None:
        matrix = cost_array("pairs", pairs)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(f"pairs has shape {matrix.shape}; expected (labels, labels)")
        lopsided = ~np.isclose(
            matrix, matrix.T, rtol=1e-6, atol=1e-12 * np.abs(matrix[np.isfinite(matrix)]).max(initial=0)
        )
        refuse_where(
            "pairs", matrix, lopsided, "a symmetric matrix, with the same cost in the mirrored place"
        )
        self._pairs = np.triu(matrix, 1) + np.triu(matrix, 1).T
        self._n_labels = len(matrix)
        self._singles = np.zeros(len(matrix)) if singles is None else cost_array("singles", singles)
        if self._singles.shape != (len(matrix),):
            raise ValueError(f"singles has shape {self._singles.shape}; expected ({len(matrix)},)")
        self._arguments = f"{len(matrix)} labels"

    @property
    def pairs(self) -> Array:
        """A copy of the pair costs, with zeros on the diagonal."""
        return np.array(self._pairs)

    @property
    def singles(self) -> Array:
        """A copy of the costs of single labels."""
        return self._singles.copy()

    def _cost(self, used: Array) -> tuple[float, int]:
        return _split(np.append(self._singles[used], self._pairs[used][:, used][_above(used.sum())]))

    def _is_whole(self) -> bool:
        return is_whole(self._pairs) and is_whole(self._singles)

    def _enumerate(self, labels: Array, n_labels: int) -> Array:
        values = np.zeros(1)
        for label in labels:
            joining = self._singles[[label]]
            for earlier in range(label):
                joining = np.concatenate([joining, joining + self._pairs[label, earlier]])
            values = np.concatenate([values, values + joining])
        return values

    def _refunds(self, used: Array, order: Array) -> Refunds:
        """The ordered rule: a pair's cost goes to the label that comes first. A pair that attracts
        costs each label its reward, and gets it back once when both have gone.
        """
        staying = used.copy()
        staying[order] = False
        among = self._pairs[order][:, order]
        single = np.zeros(len(used))
        single[order] = self._singles[order] + self._pairs[order][:, staying].sum(axis=1)
        single[order] += np.triu(np.maximum(among, 0.0)).sum(axis=1) + np.minimum(among, 0.0).sum(axis=1)
        attracting = np.argwhere(np.triu(among < 0))
        return Refunds(np.maximum(single, 0.0), [(order[pair], -among[tuple(pair)]) for pair in attracting])

    def _fees(self, used: Array, new: Array) -> Array:
        among = np.tril(np.maximum(self._pairs[new][:, new], 0.0)).sum(axis=1)
        return np.asarray(np.maximum(self._singles[new] + self._pairs[new][:, used].sum(axis=1) + among, 0.0))

    def is_monotone(self, n_labels: int | None = None) -> bool:
        if not np.isfinite(self._pairs).all() or not np.isfinite(self._singles).all():
            return (self._pairs.min() >= 0 and self._singles.min() >= 0) or super().is_monotone(n_labels)
        return bool((self._singles + np.minimum(self._pairs, 0.0).sum(axis=1) >= 0).all())


class LabelSetFunction(LabelSetCost):
    """`f(labels in use)`, for any Python function of a frozenset that returns a number or `inf`.

    Args:
        f: the cost. It must give the same value whenever it is given the same set.
        labels: the only labels that it depends on, if they are few; it is shown no others. Exact
            methods enumerate the subsets of these.
    """

    def __init__(self, f: Callable[[frozenset[int]], float], labels: Iterable[int] | None = None) -> None:
        if not callable(f):
            raise TypeError(f"f must be a function of a frozenset of labels, found {type(f).__name__}")
        self._function = f
        self._labels = None if labels is None else _label_list(labels)
        self._arguments = getattr(f, "__name__", type(f).__name__)

    def _cost(self, used: Array) -> tuple[float, int]:
        labels = np.flatnonzero(used) if self._labels is None else self._labels[used[self._labels]]
        value = self._function(frozenset(labels.tolist()))
        if not isinstance(value, numbers.Real | np.bool_) or not value > -math.inf:
            raise ValueError(
                f"{self!r} returned {value!r} for the labels {labels.tolist()}; expected a number or inf"
            )
        return (0.0, 1) if value == math.inf else (float(value), 0)

    def _support(self) -> Array | None:
        return self._labels

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        return {**self.__dict__, "_function": cloudpickle.dumps(self._function)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        import cloudpickle

        self.__dict__.update(state, _function=cloudpickle.loads(state["_function"]))


class Tabulated(LabelSetCost):
    """`values[mask]`, where bit j of the mask tells whether `labels[j]` is in use."""

    def __init__(self, labels: Array, values: Array, n_labels: int) -> None:
        self._labels, self._values, self._n_labels = labels, values, n_labels
        self._arguments = f"{len(labels)} labels"

    def _cost(self, used: Array) -> tuple[float, int]:
        return _split(self._values[[used[self._labels] @ (1 << np.arange(len(self._labels)))]])

    def _support(self) -> Array:
        return self._labels

    def _enumerate(self, labels: Array, n_labels: int) -> Array:
        return self._values

    def _is_whole(self) -> bool:
        return is_whole(self._values)


class Sum(LabelSetCost):
    def __init__(self, costs: Iterable[LabelSetCost]) -> None:
        self._parts = [part for cost in costs for part in cost._summands()]
        self._n_labels = max((part._n_labels or 0 for part in self._parts), default=0) or None
        if self._n_labels:
            for part in self._parts:
                part._size(self._n_labels)

    def _summands(self) -> list[LabelSetCost]:
        return self._parts

    def _cost(self, used: Array) -> tuple[float, int]:
        costs = [part._cost(used) for part in self._parts]
        return math.fsum(finite for finite, _ in costs), sum(forbidden for _, forbidden in costs)

    def _support(self) -> Array | None:
        supports = [part._support() for part in self._parts]
        known = [support for support in supports if support is not None]
        return (
            functools.reduce(np.union1d, known, np.empty(0, np.int64))
            if len(known) == len(supports)
            else None
        )

    def _is_whole(self) -> bool:
        return all(part._is_whole() for part in self._parts)

    def _refunds(self, used: Array, order: Array) -> Refunds:
        each = [part._refunds(used, order) for part in self._parts]
        single = sum((refunds.single for refunds in each), np.zeros(len(used)))
        return Refunds(single, [group for refunds in each for group in refunds.groups])

    def _fees(self, used: Array, new: Array) -> Array:
        return sum((part._fees(used, new) for part in self._parts), np.zeros(len(new)))

    def is_monotone(self, n_labels: int | None = None) -> bool:
        size = self._size(n_labels)
        return all(part.is_monotone(size) for part in self._parts) or super().is_monotone(size)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self._parts))
