"""Local search over label sets, where each row of a matrix takes its cheapest label of the set.

A step adds a label, drops one, or exchanges one for another (Teitz and Bart, 1968). All steps are priced at
once from each row's two cheapest labels (Whitaker, 1983), and only the sums that a step has touched are
computed again. Random exchanges then lead out of local minima (Hansen and Mladenović, 1997).
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check
from cliquecut.problem._label_sets import LabelSetTerm

# Work is counted in entries of the matrix, of which some 2**30 are read in a second.
_WORK_OF_A_STEP = 2**17  # apart from the entries
_WORK_OF_A_CALL = 2**13  # of a cost that has no closed form
_SPARE_WORK = 2**28  # that the first descent may do beyond the limit
# The numbers of random exchanges in a shake, in turn. A single one is mostly undone at once.
_SHAKES = (2, 3, 4, 6)
# The search ends after this many vain shakes, and two more for each label of the set. Chosen on k-medians
# and facility location in the plane, with 50 to 1,000 sites.
_PATIENCE = 30
_NEGLIGIBLE = 1e-12  # of the total: a smaller gain may be rounding


class _Assignment(NamedTuple):
    """A label set, and what the rows pay under it. A row belongs to its cheapest label of the set."""

    chosen: Array  # (k,) the set, ascending
    owner: Array  # (n_rows,) the label that each row belongs to
    cheapest: Array  # (n_rows, 2) the costs of each row's two cheapest labels
    gains: Array  # (k, n_columns): the change for the rows of a chosen label, if a column's label joins
    losses: Array  # (k, n_columns): their further change, if the chosen label leaves as well


class Interchange:
    """The search on one matrix. What is forbidden costs a penalty that outweighs all else.

    The matrix gets one more column, for "no label", so that a drop is an exchange for that.
    """

    def __init__(self, costs: Array, cost: LabelSetTerm, check: Check) -> None:
        """Take `costs` (n_rows, n_labels), in which each row has a finite entry."""
        self._check = check
        self._n_labels = n_labels = cost.n_labels
        self._work = 0
        self._budget = n_labels
        self._others: list[LabelSetTerm] = []  # summands that must be called set by set
        singles = np.zeros(n_labels + 1)
        pairs = None
        for summand in cost.summands():
            if summand.budget is not None:
                self._budget = min(self._budget, summand.budget)
            elif summand.singles is None:
                self._others.append(summand)
            else:
                singles[:-1] += summand.singles
                if (matrix := summand.pairs) is not None:
                    pairs = np.pad(matrix, (0, 1)) + (0.0 if pairs is None else pairs)

        self._costs = np.full((len(costs), n_labels + 1), math.inf)
        np.subtract(costs, costs.min(axis=1, keepdims=True), out=self._costs[:, :-1])
        spread = self._costs.max(axis=1, where=self._costs < math.inf, initial=0.0).sum()
        for part in [singles] if pairs is None else [singles, pairs]:
            spread += np.abs(part[part < math.inf]).sum()
        spread += sum(abs(summand.cost(np.ones(n_labels, bool))[0]) for summand in self._others)
        self._penalty = 2 * float(spread) or 1.0
        np.minimum(self._costs, self._penalty, out=self._costs)
        self._singles = np.minimum(singles, self._penalty)
        self._pairs = None if pairs is None else np.minimum(pairs, self._penalty)

    def search(self, chosen: Array, most_work: float) -> Iterator[Array]:
        """Descend, and shake until `most_work` is done. Yield ever better sets.

        Args:
            chosen: (k,) the first set, ascending. If it is forbidden, a set is grown from one label.
        """
        descent_work = most_work + _SPARE_WORK
        if len(chosen) > self._budget or self._cost_of_others(chosen) >= self._penalty:
            chosen = (self._costs.sum(axis=0) + self._singles)[:-1].argmin(keepdims=True)
            descent_work = math.inf
            yield chosen
        best = self._descend(self._assign(chosen), descent_work)
        yield best.chosen
        least = self._total(best)
        rng = np.random.default_rng(0)
        n_vain = 0
        for n_exchanges in itertools.cycle(_SHAKES):
            if self._work > most_work or n_vain >= _PATIENCE + 2 * len(best.chosen):
                break
            shaken = self._assign(self._shake(best.chosen, n_exchanges, rng), best)
            found = self._descend(shaken, most_work, known_minimum=best.chosen)
            total = self._total(found)
            n_vain += 1
            if _is_lower(total, least):
                best = found
                least = total
                n_vain = 0
                yield best.chosen

    def _shake(self, chosen: Array, n_exchanges: int, rng: np.random.Generator) -> Array:
        """Exchange some labels at random."""
        unused = np.flatnonzero(~self._mask(chosen))
        n_exchanges = min(n_exchanges, len(chosen), len(unused))
        kept = rng.permutation(chosen)[n_exchanges:]
        return np.sort(np.append(kept, rng.permutation(unused)[:n_exchanges]))

    def _descend(
        self, state: _Assignment, most_work: float, known_minimum: Array | None = None
    ) -> _Assignment:
        """Take steps until none gains, or the search has done `most_work`."""
        total = self._total(state)
        while self._work <= most_work:
            if known_minimum is not None and np.array_equal(state.chosen, known_minimum):
                break
            self._check()
            chosen = next(self._better_sets(state, _NEGLIGIBLE * abs(total)), None)
            if chosen is None:
                break
            after = self._assign(chosen, state)
            total_after = self._total(after)
            if not _is_lower(total_after, total):
                break
            state = after
            total = total_after
        return state

    def _better_sets(self, state: _Assignment, tolerance: float) -> Iterator[Array]:
        """Yield sets that are one step away and cost less, the most promising first."""
        chosen = state.chosen
        changes = self._changes(state)
        if not self._others:
            place, label = divmod(int(changes.argmin()), changes.shape[1])
            if changes[place, label] < -tolerance:
                yield self._stepped(chosen, place, label)
            return

        # If the other summands are monotone, an exchange saves no more of them than its drop alone.
        now = self._cost_of_others(chosen)
        after_drops = [self._cost_of_others(np.delete(chosen, place)) for place in range(len(chosen))]
        hopes = changes + (np.array([*after_drops, now]) - now)[:, None]
        # Additions come last, since under a budget all of them look good and none is allowed.
        for first, last in ((0, len(chosen)), (len(chosen), len(chosen) + 1)):
            places, labels = np.nonzero(hopes[first:last] < -tolerance)
            places += first
            for step in np.argsort(hopes[places, labels], kind="stable")[: self._n_labels]:
                self._check()
                stepped = self._stepped(chosen, places[step], labels[step])
                if changes[places[step], labels[step]] + self._cost_of_others(stepped) - now < -tolerance:
                    yield stepped

    def _changes(self, state: _Assignment) -> Array:
        """Price each step, but for the summands that have no closed form.

        Returns:
            (k + 1, n_labels + 1): the change if `chosen[row]` leaves and the column's label joins. In the
            last row none leaves, and in the last column none joins.
        """
        chosen = state.chosen
        changes = np.zeros((len(chosen) + 1, self._n_labels + 1))
        changes[:-1] = state.losses
        fees = self._singles
        if self._pairs is not None:
            fees = fees + self._pairs[chosen].sum(axis=0)
            changes[:-1] -= self._pairs[chosen]
        changes += state.gains.sum(axis=0) + fees
        changes[:-1] -= fees[chosen, None]
        changes[:, chosen] = math.inf
        if len(chosen) >= self._budget:
            changes[-1] = math.inf
        if len(chosen) == 1:
            changes[:, -1] = math.inf
        return changes

    def _stepped(self, chosen: Array, place: int, label: int) -> Array:
        """Return the set after the step at `[place, label]` of `_changes`."""
        labels = chosen.tolist()
        del labels[place : place + 1]
        if label < self._n_labels:
            labels.append(label)
        return np.array(sorted(labels), np.int64)

    def _assign(self, chosen: Array, before: _Assignment | None = None) -> _Assignment:
        """Assign the rows to a set, and take from `before` the sums that still hold."""
        n_rows, n_columns = self._costs.shape
        is_stale = np.ones(n_columns, bool)
        if before is None:
            sums = np.zeros((2, len(chosen), n_columns))
            state = _Assignment(chosen, np.full(n_rows, chosen[0]), np.zeros((n_rows, 2)), sums[0], sums[1])
        else:
            is_stale[before.chosen] = False
            places = np.minimum(before.chosen.searchsorted(chosen), len(before.chosen) - 1)
            state = _Assignment(
                chosen,
                before.owner.copy(),
                before.cheapest.copy(),
                before.gains[places],
                before.losses[places],
            )
        _find_owners(self._costs, state, is_stale)
        n_summed = _sum_changes(self._costs, state, is_stale)
        self._work += _WORK_OF_A_STEP + n_summed * n_columns + 4 * len(chosen) * (n_rows + n_columns)
        return state

    def _total(self, state: _Assignment) -> float:
        chosen = state.chosen
        total = state.cheapest[:, 0].sum() + self._singles[chosen].sum() + self._cost_of_others(chosen)
        return float(total if self._pairs is None else total + self._pairs[chosen][:, chosen].sum() / 2)

    def _cost_of_others(self, chosen: Array) -> float:
        self._work += _WORK_OF_A_CALL * len(self._others)
        used = self._mask(chosen)
        costs = (summand.cost(used) for summand in self._others)
        return sum(finite + self._penalty * n_infinite for finite, n_infinite in costs)

    def _mask(self, chosen: Array) -> Array:
        used = np.zeros(self._n_labels, bool)
        used[chosen] = True
        return used


def _is_lower(total: float, other: float) -> bool:
    return total < other - _NEGLIGIBLE * abs(other)


@kernel
def _find_owners(costs: Array, state: _Assignment, is_stale: Array) -> None:
    """Update `owner` and `cheapest`, and flag in `is_stale` (n_columns,) the labels whose rows changed."""
    for u in range(len(costs)):
        row = costs[u]
        owner = state.chosen[0]
        first = row[-1]
        second = row[-1]
        for label in state.chosen:
            cost = row[label]
            second = min(second, max(first, cost))
            if cost < first:
                owner = label
                first = cost
        if owner != state.owner[u] or first != state.cheapest[u, 0] or second != state.cheapest[u, 1]:
            is_stale[state.owner[u]] = True
            is_stale[owner] = True
            state.owner[u] = owner
            state.cheapest[u, 0] = first
            state.cheapest[u, 1] = second


@kernel
def _sum_changes(costs: Array, state: _Assignment, is_stale: Array) -> int:
    """Compute `gains` and `losses` anew for the stale labels, and return the number of rows read."""
    n_summed = 0
    for place, label in enumerate(state.chosen):
        if not is_stale[label]:
            continue
        gains = state.gains[place]
        losses = state.losses[place]
        gains[:] = 0.0
        losses[:] = 0.0
        for u in range(len(costs)):
            if state.owner[u] == label:
                n_summed += 1
                row = costs[u]
                first = state.cheapest[u, 0]
                margin = state.cheapest[u, 1] - first
                for column in range(len(row)):
                    rise = row[column] - first
                    gains[column] += min(rise, 0.0)
                    losses[column] += min(max(rise, 0.0), margin)
    return n_summed
