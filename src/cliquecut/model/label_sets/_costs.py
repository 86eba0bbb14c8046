"""`LabelSetCost`, and the kinds of cost that its sums, closures and approximations are."""

import functools
import itertools
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import cost_array, integer, is_whole, listed, refuse_where, whole_array
from cliquecut._jit import Array
from cliquecut.model._sums import Subtotal
from cliquecut.model.label_sets._base import Refunds, SetFunction, least_over_supersets


def _split(costs: Array) -> tuple[float, int]:
    """Return the sum of the finite costs, and the number of infinite ones."""
    infinite = costs == math.inf
    return math.fsum(costs[~infinite].tolist()), int(np.count_nonzero(infinite))


def _above(size: int) -> Array:
    """Return a mask (size, size) of the entries above the diagonal."""
    return np.asarray(np.arange(size)[:, None] < np.arange(size))


class LabelSetCost(SetFunction):
    """A cost C(L) on the set L of labels in use; the base of all such costs.

    `cost(labels)` evaluates it on a set, and `a + b` is the sum of two costs. The methods take the
    number of labels, `n_labels`, where the cost does not know it.

    A cost is monotone if no further label lowers it. Moves are built for monotone costs; with others
    they still never raise the true energy. `pairwise_form` rewrites a model for software that has only
    pair costs.

    Examples:
        >>> cost = cc.LabelSetFunction(lambda used: len(used) ** 2) + cc.SubsetCost([0, 1], 5)
        >>> cost({0, 2}), cost.is_monotone(4)
        (9.0, True)
        >>> cost.second_order(4)({0, 2})
        9.0
    """

    _n_labels: int | None = None  # the number of labels that the cost is made for, if any

    def _costs_of(self, used: Array) -> list[Subtotal]:
        """Return the cost of each summand."""
        costs = (part._cost(used) for part in self._summands())
        return [Subtotal((finite,), forbidden) for finite, forbidden in costs]

    def _summands(self) -> list["LabelSetCost"]:
        return [self]

    def _needed(self) -> int:
        """Return one more than the largest label that the cost names."""
        supports = (part._support() for part in self._summands())
        return max((int(labels.max(initial=-1)) + 1 for labels in supports if labels is not None), default=0)

    def _size(self, n_labels: int | None) -> int:
        """Check `n_labels` against the cost and return it. If it is None, infer it from the cost."""
        support = self._support()
        needed = self._needed()
        if n_labels is None:
            if self._n_labels is None and support is None:
                raise TypeError(f"n_labels is missing; {self!r} does not know how many labels there are")
            return self._n_labels or needed
        if self._n_labels not in (None, integer("n_labels", n_labels, minimum=1)):
            raise ValueError(f"{self!r} is made for {self._n_labels} labels, but there are {n_labels}")
        if needed > n_labels:
            raise ValueError(f"{self!r} names label {needed - 1}, but there are only {n_labels} labels")
        return n_labels

    def __call__(self, labels: Iterable[int]) -> float:
        given = whole_array("labels", listed(labels)).ravel()
        size = self._n_labels or max(int(given.max(initial=0)) + 1, self._needed())
        if given.size and not 0 <= given.min() <= given.max() < size:
            raise ValueError(
                f"labels holds {given.min()} to {given.max()}; expected labels from 0 to {size - 1}"
            )
        return self._value(np.isin(np.arange(size), given))

    def __add__(self, other: "LabelSetCost") -> "LabelSetCost":
        return Sum([self, other]) if isinstance(other, LabelSetCost) else NotImplemented

    def is_monotone(self, n_labels: int | None = None) -> bool:
        """Test the cost for monotonicity.

        Returns:
            True if adding a label never lowers the cost.
        """
        return self._is_table_monotone(self._size(n_labels))

    def monotone_closure(self, n_labels: int | None = None) -> "LabelSetCost":
        """Find the largest monotone cost that is nowhere above this cost C.

        Returns:
            The cost `C'(A) = min C(S) over S ⊇ A`.

        Examples:
            >>> cost = cc.LabelCosts([3, -1])
            >>> cost({0}), cost.monotone_closure()({0})
            (3.0, 2.0)
        """
        if self.is_monotone(n_labels):
            return self
        labels, values = self._table(self._size(n_labels))
        return Tabulated(labels, least_over_supersets(values), self._size(n_labels))

    def first_order(self, n_labels: int | None = None) -> "LabelCosts":
        """Approximate this cost C by a cost for each label.

        Returns:
            The `LabelCosts` with `C({l}) - C(∅)` for each label l.
        """
        return LabelCosts(self._increments(self._size(n_labels), 1))

    def second_order(self, n_labels: int | None = None) -> "Cooccurrence":
        """Approximate this cost C by costs for labels and pairs of labels.

        Returns:
            The `Cooccurrence` that equals `C - C(∅)` on sets of up to two labels. It need not be monotone.
        """
        size = self._size(n_labels)
        singles = self._increments(size, 1)
        pairs = np.zeros((size, size))
        first, second = np.triu_indices(size, 1)
        # A pair with a forbidden member needs no cost of its own.
        known = np.isfinite(singles[first] + singles[second])
        first, second = first[known], second[known]
        pairs[first, second] = self._increments(size, 2)[known] - singles[first] - singles[second]
        return Cooccurrence(pairs + pairs.T, singles)

    def _increments(self, n_labels: int, size: int) -> Array:
        """Return `C(S) - C(∅)` for all sets S of `size` labels, in lexicographic order."""
        used = np.zeros(n_labels, bool)
        empty = self._value(used)
        values = []
        if empty == math.inf:
            raise ValueError(f"{self!r} forbids the empty set, so it has no approximation around it")
        for subset in itertools.combinations(range(n_labels), size):
            used[list(subset)] = True
            values.append(self._value(used) - empty)
            used[list(subset)] = False
        return np.array(values)


class LabelCosts(LabelSetCost):
    """The cost `costs[l]` for each label l in use. One number stands for the same cost on every label.

    Examples:
        >>> cc.LabelCosts([1, 2, 4])({0, 2})
        5.0
        >>> cc.Model(np.zeros((3, 4))).add(cc.LabelCosts(10)).energy([0, 3, 3])
        20.0

    References:
        A. Delong, A. Osokin, H. N. Isack and Y. Boykov, "Fast Approximate Energy Minimization with Label
        Costs", IJCV 2012.
    """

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
        """Return the cost of each label, (n_labels,)."""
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


class Cooccurrence(LabelSetCost):
    """The cost `pairs[l, m]` once for each unordered pair of labels in use, plus `singles[l]` for each label.

    Args:
        pairs: a symmetric matrix; its diagonal is ignored. Negative costs attract, and `inf` forbids.
        singles: a cost for each label; none by default.

    Examples:
        Labels 0 and 2 rarely occur together.

        >>> cost = cc.Cooccurrence([[0, 1, 9], [1, 0, 1], [9, 1, 0]])
        >>> cost({0, 1}), cost({0, 2}), cost({0, 1, 2})
        (1.0, 9.0, 11.0)

    References:
        Ľ. Ladický, C. Russell, P. Kohli and P. H. S. Torr, "Graph Cut based Inference with Co-occurrence
        Statistics", ECCV 2010.
    """

    _n_labels: int

    def __init__(self, pairs: ArrayLike, singles: ArrayLike | None = None) -> None:
        matrix = cost_array("pairs", pairs)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(f"pairs has shape {matrix.shape}; expected (labels, labels)")
        largest = np.abs(matrix[np.isfinite(matrix)]).max(initial=0)
        asymmetric = ~np.isclose(matrix, matrix.T, rtol=1e-6, atol=1e-12 * largest)  # float32 rounding passes
        refuse_where(
            "pairs", matrix, asymmetric, "a symmetric matrix, with the same cost in the mirrored place"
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
        """Build the table by doubling: each label adds its cost of joining every subset of earlier labels."""
        values = np.zeros(1)
        for label in labels:
            joining = self._singles[[label]]
            for earlier in range(label):
                joining = np.concatenate([joining, joining + self._pairs[label, earlier]])
            values = np.concatenate([values, values + joining])
        return values

    def _refunds(self, used: Array, order: Array) -> Refunds:
        """Apply the ordered rule: a pair's cost is refunded to whichever of its labels is first in `order`.

        A pair of negative cost lowers the refund of both its labels. Its reward is lost only once, so the
        amount is given back when both have gone.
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


class Tabulated(LabelSetCost):
    """The cost `values[mask]`, where bit j of the mask tells whether `labels[j]` is in use."""

    def __init__(self, labels: Array, values: Array, n_labels: int) -> None:
        self._labels = labels
        self._values = values
        self._n_labels = n_labels
        self._arguments = f"{len(labels)} labels"

    def _cost(self, used: Array) -> tuple[float, int]:
        bit_mask = used[self._labels] @ (1 << np.arange(len(self._labels)))
        return _split(self._values[[bit_mask]])

    def _support(self) -> Array:
        return self._labels

    def _enumerate(self, labels: Array, n_labels: int) -> Array:
        return self._values

    def _is_whole(self) -> bool:
        return is_whole(self._values)


class Sum(LabelSetCost):
    """The sum of several label-set costs. Nested sums are flattened."""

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
        if len(known) < len(supports):
            return None
        return functools.reduce(np.union1d, known, np.empty(0, np.int64))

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
