"""Label-set costs, through a probability that each label is present (Vineet, Warrell and Torr, 2012).

A label's *price* is its own cost, plus its co-occurrence costs times the other labels' presence. Its
*evidence* is -log of the chance that no variable would take it, were it free. The label stays if the evidence
exceeds the price. The paper ties variables to the presence by a penalty that needs tuning. Here the tie is
exact: a variable pays the price as far as no other variable is likely to pay it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.problem._label_sets import LabelSetTerm

# Prices are clipped here, which also stands for inf.
_HIGHEST_PRICE = 1e20
# The cost of a label that a variable cannot take. It outweighs all prices, and sums of it fit in float32.
_IMPOSSIBLE = 1e30
# In float32, exp(-this) is lost beside 1.
_NEGLIGIBLE_LOG = 20.0


class _Subset(NamedTuple):
    labels: Array  # (labels,) bool
    price: float


class Presence:
    """Turns label-set costs into a charge for each variable and label.

    Args:
        cost: a sum of `LabelCosts`, `Cooccurrence` and `SubsetCost`.
        unary: float32 (n, labels), for the variables inside the mask.
    """

    def __init__(self, cost: LabelSetTerm, unary: Array) -> None:
        n_labels = cost.n_labels
        self._unary = unary
        self._singles = np.zeros(n_labels)
        self._pairs: Array | None = None
        self._subsets: list[_Subset] = []
        for part in cost.summands():
            if part.once is not None:
                labels = np.isin(np.arange(n_labels), part.support)
                if labels.any() and not labels.all():  # otherwise all labellings pay the same
                    self._subsets.append(_Subset(labels, float(_clipped(np.array(part.once)))))
                continue
            singles = part.singles
            if singles is None:
                raise TypeError(
                    f"mean_field cannot take {part!r}; of label-set costs it takes LabelCosts, Cooccurrence "
                    "and SubsetCost, and second_order() approximates others by a Cooccurrence"
                )
            self._singles += _clipped(singles)
            if (pairs := part.pairs) is not None:
                self._pairs = _clipped(pairs) + (0.0 if self._pairs is None else self._pairs)

    def charges(self, costs: Array) -> Array:
        """Return float32 charges (n, labels), given each variable's expected `costs` under all other terms.

        Labels are judged one after the other, the weakest first. So of two that exclude each other, or that
        stand in for each other, one stays.
        """
        # A region of one label supports itself through its pairs and kernels, but they would support its
        # replacement as well. So a variable's odds count only as far as its unary costs bear them out.
        scores = np.empty((costs.shape[1], 2, len(costs)), np.float32)
        for label in range(len(scores)):
            scores[label, 0] = -np.minimum(costs[:, label], _IMPOSSIBLE)
            scores[label, 1] = -np.minimum(self._unary[:, label], _IMPOSSIBLE)
        charges = np.zeros((len(scores), len(costs)), np.float32)
        self._charge_subsets(scores, charges)
        if self._singles.any() or self._pairs is not None:
            self._charge_labels(scores, charges)
        # What a variable pays for every label that it can take would only blur its other costs.
        charges -= charges.min(axis=0, where=np.isfinite(costs.T), initial=_IMPOSSIBLE)
        return charges.T

    def _charge_subsets(self, scores: Array, charges: Array) -> None:
        """Add the subset costs to `charges` (labels, n), and take them from `scores` (labels, 2, n)."""

        def support_of(subset: _Subset) -> Array:
            return _support(_total(scores, subset.labels), _total(scores, ~subset.labels))

        for subset in sorted(self._subsets, key=lambda subset: support_of(subset).sum() - subset.price):
            charge = _charge(support_of(subset), subset.price)
            for label in np.flatnonzero(subset.labels):
                charges[label] += charge
                scores[label] -= charge

    def _charge_labels(self, scores: Array, charges: Array) -> None:
        """Add the costs of labels and their pairs to `charges`, and take them from `scores`."""
        n_labels = len(scores)
        evidence = np.zeros(n_labels)
        presence = np.zeros(n_labels)

        def weigh(label: int, support: Array) -> None:
            evidence[label] = support.sum()

        def price_of_pairs(label: int) -> float:
            return 0.0 if self._pairs is None else float((self._pairs[label] * presence).sum())

        def judge(label: int, support: Array) -> None:
            price = self._singles[label] + price_of_pairs(label)
            presence[label] = _presence(support.sum(), price)
            charge = _charge(support, price)
            charges[label] += charge
            scores[label] -= charge

        _visit(scores, np.arange(n_labels), weigh)
        weakest_first = np.argsort(evidence - self._singles, kind="stable")
        # Guess which of the labels that are judged later will stay.
        for label in weakest_first[::-1]:
            presence[label] = _presence(evidence[label], price_of_pairs(label))
        _visit(scores, weakest_first, judge)


def _clipped(prices: Array) -> Array:
    return np.asarray(prices.clip(-_HIGHEST_PRICE, _HIGHEST_PRICE))


def _log_add(first: Array, second: Array) -> Array:
    """Return `np.logaddexp`, by functions that NumPy vectorises, as it does not log1p. One term is finite."""
    gap = np.minimum(np.abs(first - second), _NEGLIGIBLE_LOG)
    return np.asarray(np.maximum(first, second) + np.log(1 + np.exp(-gap)))


def _total(scores: Array, labels: Array) -> Array:
    """Return the logarithm of the summed exp(scores) of some `labels` (labels,) bool, as (2, n)."""
    total = np.full_like(scores[0], -np.inf)
    for label in np.flatnonzero(labels):
        total = _log_add(total, scores[label])
    return np.asarray(total)


def _visit(scores: Array, order: Array, visitor: Callable[[int, Array], None]) -> None:
    """Call `visitor` with each label and its `_support`. It may change that label's `scores`."""
    later = np.empty_like(scores)  # the total of the labels after each place in the order
    later[-1] = -2 * _IMPOSSIBLE
    for place in range(len(order) - 1, 0, -1):
        later[place - 1] = _log_add(later[place], scores[order[place]])
    earlier = later[-1]
    for place, label in enumerate(order.tolist()):
        visitor(label, _support(scores[label], _log_add(earlier, later[place])))
        earlier = _log_add(earlier, scores[label])


def _support(own: Array, others: Array) -> Array:
    """Return each variable's part of the evidence, float64 (n,), from the total scores (2, n) of two sets."""
    log_odds = (own - others).min(axis=0)
    odds = np.exp(-np.minimum(np.abs(log_odds), 2 * _NEGLIGIBLE_LOG))  # or their inverse, if that is less
    # This is log1p(odds). Small odds must keep their digits, since they add up over a million variables.
    tail = np.where(odds < 0.01, odds * (1 - odds / 2), np.log(1 + odds))
    return np.asarray(np.maximum(log_odds, 0) + tail, np.float64)


def _presence(evidence: float, price: float) -> float:
    """Return the probability that some variable takes a label. The odds are `(e^evidence - 1) / e^price`."""
    if evidence == 0:
        return 0.0
    log_odds = evidence + np.log(-np.expm1(-evidence)) - price
    return float(np.exp(-np.logaddexp(0, -log_odds)))


def _charge(support: Array, price: float) -> Array:
    """Return what each variable pays for a label, float32 (n,).

    That is `log(1 - alone + alone · e^price)`, where `alone` is the chance that no other variable takes it.
    """
    of_others = np.maximum(support.sum() - support, 0)
    if of_others.min(initial=np.inf) > max(price, 0) + _NEGLIGIBLE_LOG:
        return np.zeros(len(support), np.float32)
    log_not_alone = np.zeros(len(support), np.float32)
    doubtful = of_others < _NEGLIGIBLE_LOG
    with np.errstate(divide="ignore"):
        log_not_alone[doubtful] = np.log(-np.expm1(-of_others[doubtful]))
    return _log_add(log_not_alone, (price - of_others).astype(np.float32))
