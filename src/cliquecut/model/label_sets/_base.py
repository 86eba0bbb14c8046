"""The solvers' view of a cost on the set of labels in use: its value, its table, and bounds for moves.

Throughout, `used` is a bool mask (n_labels,) of the labels in use.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_ENUMERATED_LABELS, check_limit
from cliquecut._pace import Check, no_check

# A fall of up to this share of a value is rounding error, not a breach of monotonicity.
# It is about 50 times the precision of float64.
_RELATIVE_TOLERANCE = 1e-14


class Refunds(NamedTuple):
    """Lower bounds on how much a label-set cost falls when labels go out of use."""

    single: Array  # (n_labels,): saved if that label vanishes
    groups: list[tuple[Array, float]]  # some labels (k,), and what is saved if all of them vanish


class SetFunction:
    """A function of the set of labels in use, as solvers see it. `LabelSetCost` adds what users call."""

    _arguments: str = ""

    def _cost(self, used: Array) -> tuple[float, int]:
        """Return the sum of the cost's finite parts, and the number of its infinite ones."""
        raise NotImplementedError

    def _value(self, used: Array) -> float:
        """Return the cost, which is inf if any part is."""
        finite, forbidden = self._cost(used)
        return math.inf if forbidden else finite

    def _support(self) -> Array | None:
        """Return the labels that the cost depends on, or None for all."""
        return None

    def _is_whole(self) -> bool:
        """Return True if every finite value is known to be an integer."""
        return False

    def _refunds(self, used: Array, order: Array) -> Refunds:
        """Bound from below how much C falls, whichever labels of `order` leave `used`.

        This is the nested rule, for any monotone cost: it is exact when a prefix of `order` leaves.
        """
        support = self._support()
        order = order if support is None else order[np.isin(order, support)]
        left = used.copy()
        groups = []
        before = self._value(left)
        for k, label in enumerate(order):
            left[label] = False
            after = min(before, self._value(left))
            if after < before:
                groups.append((order[: k + 1], before - after))
            before = after
        return Refunds(np.zeros(len(used)), groups)

    def _fees(self, used: Array, new: Array) -> Array:
        """Return what a move is charged for each label of `new` that joins `used`.

        The charge is the larger of two rises of C: when the label joins alone, and when it joins after
        those before it in `new`.
        """
        fees = np.zeros(len(new))
        grown = used.copy()
        base = self._value(used)
        before = base
        for k, label in enumerate(new):
            alone = used.copy()
            alone[label] = True
            grown[label] = True
            after = self._value(grown)
            fees[k] = max(_rise(base, self._value(alone)), _rise(before, after))
            before = after
        return fees

    def _table(self, n_labels: int, check: Check = no_check) -> tuple[Array, Array]:
        """Return the k labels that the cost depends on, and its values (2**k,) by the subsets' bit masks."""
        support = self._support()
        labels = np.arange(n_labels) if support is None else support
        advice = "use a sum of costs that each depend on few labels, or second_order()"
        check_limit(f"labels to enumerate for {self!r}", len(labels), MAX_ENUMERATED_LABELS, advice)
        values = self._enumerate(labels, n_labels)
        if values is None:
            used = np.zeros(n_labels, bool)
            bits = 1 << np.arange(len(labels))
            values = np.empty(1 << len(labels))
            for subset in range(len(values)):
                check()
                used[labels] = subset & bits
                values[subset] = self._value(used)
        return labels, values

    def _enumerate(self, labels: Array, n_labels: int) -> Array | None:
        """Return the values for `_table`, or None if they must be computed one subset at a time."""
        return None

    def _is_table_monotone(self, n_labels: int, check: Check = no_check) -> bool:
        """Check, on all subsets, that adding labels never lowers the cost."""
        values = self._table(n_labels, check)[1]
        tolerance = _RELATIVE_TOLERANCE * np.abs(np.where(values < math.inf, values, 0.0))
        return bool((least_over_supersets(values) >= values - tolerance).all())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments})"


def _rise(before: float, after: float) -> float:
    """Return `max(after - before, 0)`, which is 0 and not NaN if both are inf."""
    return after - before if after > before else 0.0


def least_over_supersets(values: Array) -> Array:
    """Return, for each subset, the least of `values` (2**k,) over its supersets."""
    closed = values.copy()
    for bit in range(len(values).bit_length() - 1):
        halves = closed.reshape(-1, 2, 1 << bit)
        np.minimum(halves[:, 0], halves[:, 1], out=halves[:, 0])
    return closed
