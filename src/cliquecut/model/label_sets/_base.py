"""What can be derived from any function of a set of labels."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_ENUMERATED_LABELS, check_limit
from cliquecut._pace import Check, no_check


class Refunds(NamedTuple):
    """What a move is sure to save: `single[l]` if label l vanishes, and a group's amount if all of it do."""

    single: Array
    groups: list[tuple[Array, float]]


class SetFunction:
    """A function of the set of labels in use, as solvers see it. `LabelSetCost` adds what users call."""

    _arguments: str = ""

    def _cost(self, used: Array) -> tuple[float, int]:
        """For a mask of the labels in use: the sum of the finite parts, and the number of infinite ones."""
        raise NotImplementedError

    def _value(self, used: Array) -> float:
        finite, forbidden = self._cost(used)
        return math.inf if forbidden else finite

    def _support(self) -> Array | None:
        """The labels that it depends on; None for all."""
        return None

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

    def _is_table_monotone(self, n_labels: int, check: Check = no_check) -> bool:
        values = self._table(n_labels, check)[1]
        noise = 1e-14 * np.abs(np.where(values < math.inf, values, 0.0))
        return bool((least_over_supersets(values) >= values - noise).all())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments})"


def _rise(before: float, after: float) -> float:
    return after - before if after > before else 0.0


def least_over_supersets(values: Array) -> Array:
    """For each subset, the least value over its supersets."""
    closed = values.copy()
    for bit in range(len(values).bit_length() - 1):
        halves = closed.reshape(-1, 2, 1 << bit)
        np.minimum(halves[:, 0], halves[:, 1], out=halves[:, 0])
    return closed
