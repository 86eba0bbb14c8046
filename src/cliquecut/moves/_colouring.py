"""Colouring the labels of sparse unaries, so that many can move at once.

Two labels meet if both are candidates of one variable, or of members of one clique or group. Labels of one
colour never meet, so their expansions share no node and no edge, and one cut makes them all.
"""

import weakref
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check
from cliquecut.model._rows import SparseRows
from cliquecut.moves._kinds import Offer
from cliquecut.problem._problem import Problem

_UNCOLOURED = -1
_ROUND = 63  # colours that are given out at a time: the bits of an int64, without its sign
_ALL_TAKEN = 2**_ROUND - 1


class _Lists(NamedTuple):
    """List i is `items[start[i] : start[i + 1]]`."""

    start: Array
    items: Array


def known_labels(problem: Problem) -> Array:
    """Return all labels in order, or only the listed ones if the labels outnumber the candidates."""
    rows = problem.unary.rows
    if isinstance(rows, SparseRows) and problem.n_labels > len(rows.labels):
        return np.unique(rows.labels)
    return np.arange(problem.n_labels, dtype=np.int32)


def ranks_among(known: Array, labels: Array) -> Array:
    """Return the positions of labels in `known`, which has them all."""
    has_gaps = known[-1] >= len(known)
    return known.searchsorted(labels).astype(np.int32) if has_gaps else labels


class Colouring:
    """A greedy colouring. It depends on which candidates are listed, and not on their costs."""

    def __init__(self, problem: Problem, rows: SparseRows, check: Check) -> None:
        # Arrays go by a label's rank among the known ones, so that gaps between label numbers cost nothing.
        self.known = known_labels(problem)
        takers = _takers(self._ranked(rows), len(self.known))
        sizes = np.diff(takers.start)
        self._colours = _colours(takers, *_meeting_places(problem), check)
        # All candidates by colour and then by label, so that the offer of either is a slice.
        ranks = np.flatnonzero(sizes)
        ranks = ranks[np.argsort(self._colours[ranks], kind="stable")]
        labels = self.known[ranks]
        self._first, self._sizes = np.zeros(len(self.known), np.int64), sizes
        self._first[ranks] = sizes[ranks].cumsum() - sizes[ranks]
        self._all = Offer(np.empty_like(takers.items), labels.repeat(sizes[ranks]))
        _place(takers, self._first, self._all.variables)
        self.labels = np.split(labels, np.flatnonzero(np.diff(self._colours[ranks])) + 1)  # by colour

    def _ranked(self, rows: SparseRows) -> SparseRows:
        return rows._replace(labels=ranks_among(self.known, rows.labels))

    def colour_of(self, labels: Array) -> Array:
        """Return the colours of known labels; negative for one that no variable lists."""
        return np.asarray(self._colours[ranks_among(self.known, labels)])

    def of_label(self, label: int) -> Offer:
        """The label, to all that list it."""
        return self._between(label, label)

    def of_colour(self, colour: int) -> Offer:
        """Each label of the colour, to all that list it."""
        return self._between(self.labels[colour][0], self.labels[colour][-1])

    def deal(self, rows: SparseRows) -> list[tuple[Array, Array, Array]]:
        """For each colour, the row, label and cost of its candidates, by rising row."""
        firsts = self._first[ranks_among(self.known, np.array([labels[0] for labels in self.labels]))]
        dealt = np.empty(len(rows.labels), np.uint32), np.empty_like(rows.labels), np.empty_like(rows.costs)
        _deal(rows, self.colour_of(rows.labels), firsts.copy(), *dealt)
        return list(zip(*(np.split(each, firsts[1:]) for each in dealt), strict=True))

    def _between(self, first: int, last: int) -> Offer:
        first, last = ranks_among(self.known, np.array([first, last], np.int32))
        span = slice(self._first[first], self._first[last] + self._sizes[last])
        return Offer(self._all.variables[span], self._all.labels[span])


_known: "weakref.WeakKeyDictionary[Problem, Colouring]" = weakref.WeakKeyDictionary()


def colouring_of(problem: Problem, check: Check) -> Colouring | None:
    """Made once for a problem. None if its labels move one by one: they are dense, or only two."""
    rows = problem.unary.rows
    if not isinstance(rows, SparseRows) or problem.n_labels <= 2:
        return None
    if problem not in _known:
        _known[problem] = Colouring(problem, rows, check)
    return _known[problem]


def _transposed(lists: _Lists, n_items: int) -> _Lists:
    """For each item, the lists that hold it, in rising order."""
    from scipy.sparse import csr_array

    index = np.int32 if len(lists.items) < 2**31 else np.int64
    stored = np.ones(len(lists.items), bool), lists.items.astype(index, copy=False), lists.start.astype(index)
    matrix = csr_array(stored, shape=(len(lists.start) - 1, n_items)).tocsc()
    return _Lists(matrix.indptr.astype(np.int64), matrix.indices)


def _takers(rows: SparseRows, n_labels: int) -> _Lists:
    """For each label, the variables that list it."""
    return _transposed(_Lists(rows.start, rows.labels), n_labels)


def _meeting_places(problem: Problem) -> tuple[_Lists, int]:
    """For each variable, where its labels meet others: itself, its cliques and groups. Then their number."""
    n = problem.n_variables
    members, sizes = [np.arange(n, dtype=np.int32)], [np.zeros(1, np.int64), np.ones(n, np.int64)]
    for part in problem.parts():
        scopes = part.members(part.ids()).T
        members.append(scopes.astype(np.int32).ravel())
        sizes.append(np.full(len(scopes), part.size))
    for groups in problem.groups():
        members.append(groups.members.astype(np.int32))
        sizes.append(groups.sizes)
    places = _Lists(np.concatenate(sizes).cumsum(), np.concatenate(members))
    return _transposed(places, n), len(places.start) - 1


def _colours(takers: _Lists, places: _Lists, n_places: int, check: Check) -> Array:
    """Each label's colour. Those with most takers choose first, which keeps the colours few."""
    sizes = np.diff(takers.start)
    colour_of, lowest = np.full(len(sizes), _UNCOLOURED, np.int32), 0
    waiting = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while len(waiting):
        _colour_round(takers, places, waiting, lowest, np.zeros(n_places, np.int64), colour_of)
        waiting, lowest = waiting[colour_of[waiting] == _UNCOLOURED], lowest + _ROUND
        check()
    return colour_of


@kernel
def _colour_round(
    takers: _Lists, places: _Lists, labels: Array, lowest: int, taken: Array, colour_of: Array
) -> None:
    """Write to `colour_of` each label's first free colour of the round that starts at `lowest`, if any.

    `taken` holds, for each meeting place, a bit for each colour of the round that has reached it.
    """
    for label in labels:
        variables, met = takers.items[takers.start[label] : takers.start[label + 1]], 0
        for u in variables:
            for place in places.items[places.start[u] : places.start[u + 1]]:
                met |= taken[place]
            if met == _ALL_TAKEN:
                break
        if met != _ALL_TAKEN:
            bit = 0
            while met >> bit & 1:
                bit += 1
            colour_of[label] = lowest + bit
            for u in variables:
                for place in places.items[places.start[u] : places.start[u + 1]]:
                    taken[place] |= 1 << bit


@kernel
def _place(lists: _Lists, firsts: Array, out: Array) -> None:
    """Copy each list i into `out`, from `firsts[i]` on."""
    for i in range(len(firsts)):
        for k in range(lists.start[i + 1] - lists.start[i]):
            out[firsts[i] + k] = lists.items[lists.start[i] + k]


@kernel
def _deal(
    rows: SparseRows, colours: Array, places: Array, owners: Array, labels: Array, costs: Array
) -> None:
    """Sort the entries by `colours` into the last three arrays. `places`, the colours' starts, is used up."""
    for u in range(len(rows.start) - 1):
        for entry in range(rows.start[u], rows.start[u + 1]):
            colour = colours[entry]
            place, places[colour] = places[colour], places[colour] + 1
            owners[place], labels[place], costs[place] = u, rows.labels[entry], rows.costs[entry]
