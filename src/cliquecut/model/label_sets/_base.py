"""What a label-set cost is, and what can be derived from any such function."""

import itertools
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cliquecut._checks import integer, whole_array
from cliquecut._jit import Array
from cliquecut._limits import MAX_ENUMERATED_LABELS, check_limit
from cliquecut._pace import Check, no_check
from cliquecut.model._sums import Subtotal

if TYPE_CHECKING:
    from cliquecut.model.label_sets._costs import Cooccurrence, LabelCosts


class Refunds(NamedTuple):
    """What a move is sure to save: `single[l]` if label l vanishes, and a group's amount if all of it do."""

    single: Array
    groups: list[tuple[Array, float]]


class LabelSetCost:
    """A cost C(L) on the set L of labels in use; the base of all such costs.

    `cost(labels)` evaluates it on a set, and `a + b` is the sum of two costs. The methods take the
    number of labels, `n_labels`, where the cost does not know it.
    """

    _n_labels: int | None = None  # the number that it is made for, if any
    _arguments: str = ""

    def _cost(self, used: Array) -> tuple[float, int]:
        """For a mask of the labels in use: the sum of the finite parts, and the number of infinite ones."""
        raise NotImplementedError

    def _costs_of(self, used: Array) -> list[Subtotal]:
        return [Subtotal((finite,), bad) for finite, bad in (part._cost(used) for part in self._summands())]

    def _value(self, used: Array) -> float:
        finite, forbidden = self._cost(used)
        return math.inf if forbidden else finite

    def _support(self) -> Array | None:
        """The labels that it depends on; None for all."""
        return None

    def _summands(self) -> list["LabelSetCost"]:
        return [self]

    def _is_whole(self) -> bool:
        return False

    def _refunds(self, used: Array, order: Array) -> Refunds:
        """Amounts that add up to at most what C falls by, whichever labels of `order` leave `used`.

        This is the nested rule, for any monotone cost: it is exact when a prefix of `order` leaves.
        """
        support = self._support()
        order = order if support is None else order[np.isin(order, support)]
        left, groups = used.copy(), []
        before = self._value(left)
        for k, label in enumerate(order):
            left[label] = False
            after = min(before, self._value(left))
            if after < before:
                groups.append((order[: k + 1], before - after))
            before = after
        return Refunds(np.zeros(len(used)), groups)

    def _fees(self, used: Array, new: Array) -> Array:
        """For each label of `new`, a charge for its joining `used`, whichever others join too."""
        fees, grown, base = np.zeros(len(new)), used.copy(), self._value(used)
        before = base
        for k, label in enumerate(new):
            alone = used.copy()
            alone[label] = grown[label] = True
            after = self._value(grown)
            fees[k] = max(_rise(base, self._value(alone)), _rise(before, after))
            before = after
        return fees

    def _needed(self) -> int:
        """One more than the largest label that it names."""
        supports = (part._support() for part in self._summands())
        return max((int(labels.max(initial=-1)) + 1 for labels in supports if labels is not None), default=0)

    def _size(self, n_labels: int | None) -> int:
        support, needed = self._support(), self._needed()
        if n_labels is None:
            if self._n_labels is None and support is None:
                raise TypeError(f"n_labels is missing; {self!r} does not know how many labels there are")
            return self._n_labels or needed
        if self._n_labels not in (None, integer("n_labels", n_labels, minimum=1)):
            raise ValueError(f"{self!r} is made for {self._n_labels} labels, but there are {n_labels}")
        if needed > n_labels:
            raise ValueError(f"{self!r} names label {needed - 1}, but there are only {n_labels} labels")
        return n_labels

    def _table(self, n_labels: int, check: Check = no_check) -> tuple[Array, Array]:
        """The labels that it depends on, and its value on each subset of them, indexed by bit mask."""
        support = self._support()
        labels = np.arange(n_labels) if support is None else support
        remedy = "use a sum of costs that each depend on few labels, or second_order()"
        check_limit(f"labels to enumerate for {self!r}", len(labels), MAX_ENUMERATED_LABELS, remedy)
        values = self._enumerate(labels, n_labels)
        if values is None:
            used, bits, values = (
                np.zeros(n_labels, bool),
                1 << np.arange(len(labels)),
                np.empty(1 << len(labels)),
            )
            for subset in range(len(values)):
                check()
                used[labels] = subset & bits
                values[subset] = self._value(used)
        return labels, values

    def _enumerate(self, labels: Array, n_labels: int) -> Array | None:
        """The values for `_table`, if there is a quicker way than one subset at a time."""
        return None

    def __call__(self, labels: Iterable[int]) -> float:
        listed = whole_array("labels", labels if isinstance(labels, np.ndarray) else list(labels)).ravel()
        size = self._n_labels or max(int(listed.max(initial=0)) + 1, self._needed())
        if listed.size and not 0 <= listed.min() <= listed.max() < size:
            raise ValueError(
                f"labels holds {listed.min()} to {listed.max()}; expected labels from 0 to {size - 1}"
            )
        return self._value(np.isin(np.arange(size), listed))

    def __add__(self, other: "LabelSetCost") -> "LabelSetCost":
        from cliquecut.model.label_sets._costs import Sum

        return Sum([self, other]) if isinstance(other, LabelSetCost) else NotImplemented

    def is_monotone(self, n_labels: int | None = None) -> bool:
        """Whether adding a label never lowers the cost."""
        return self._is_table_monotone(self._size(n_labels))

    def _is_table_monotone(self, n_labels: int, check: Check = no_check) -> bool:
        values = self._table(n_labels, check)[1]
        noise = 1e-14 * np.abs(np.where(values < math.inf, values, 0.0))
        return bool((_closed(values) >= values - noise).all())

    def monotone_closure(self, n_labels: int | None = None) -> "LabelSetCost":
        """The cost `C'(A) = min C(S) over S ⊇ A`: the largest monotone cost that is nowhere above C."""
        from cliquecut.model.label_sets._costs import Tabulated

        if self.is_monotone(n_labels):
            return self
        labels, values = self._table(self._size(n_labels))
        return Tabulated(labels, _closed(values), self._size(n_labels))

    def first_order(self, n_labels: int | None = None) -> "LabelCosts":
        """The costs `C({l}) - C(∅)` for each label."""
        from cliquecut.model.label_sets._costs import LabelCosts

        return LabelCosts(self._increments(self._size(n_labels), 1))

    def second_order(self, n_labels: int | None = None) -> "Cooccurrence":
        """The pair cost that equals `C - C(∅)` on sets of up to two labels. It need not be monotone."""
        from cliquecut.model.label_sets._costs import Cooccurrence

        size = self._size(n_labels)
        singles, pairs = self._increments(size, 1), np.zeros((size, size))
        first, second = np.triu_indices(size, 1)
        # A pair with a forbidden member needs no cost of its own.
        known = np.isfinite(singles[first] + singles[second])
        first, second = first[known], second[known]
        pairs[first, second] = self._increments(size, 2)[known] - singles[first] - singles[second]
        return Cooccurrence(pairs + pairs.T, singles)

    def _increments(self, n_labels: int, size: int) -> Array:
        used = np.zeros(n_labels, bool)
        empty, values = self._value(used), []
        if empty == math.inf:
            raise ValueError(f"{self!r} forbids the empty set, so it has no approximation around it")
        for subset in itertools.combinations(range(n_labels), size):
            used[list(subset)] = True
            values.append(self._value(used) - empty)
            used[list(subset)] = False
        return np.array(values)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments})"


def _rise(before: float, after: float) -> float:
    return after - before if after > before else 0.0


def _closed(values: Array) -> Array:
    """For each subset, the least value over its supersets."""
    closed = values.copy()
    for bit in range(len(values).bit_length() - 1):
        halves = closed.reshape(-1, 2, 1 << bit)
        np.minimum(halves[:, 0], halves[:, 1], out=halves[:, 0])
    return closed
