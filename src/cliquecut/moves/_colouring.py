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
_COLOURS_PER_ROUND = 63  # one for each bit of an int64 but its sign
_ALL_TAKEN = 2**_COLOURS_PER_ROUND - 1


class _Lists(NamedTuple):
    """Lists of integers, stored end to end. List i is `items[start[i] : start[i + 1]]`."""

    start: Array  # (n_lists + 1,) int64
    items: Array  # (start[-1],)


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
    """A greedy colouring. It depends on which candidates are listed, and not on their costs.

    Attributes:
        known: (n_known,) the problem's `known_labels`.
        labels: for each colour, its labels in rising order.
    """

    def __init__(self, problem: Problem, rows: SparseRows, check: Check) -> None:
        # Arrays go by a label's rank among the known ones, so that gaps between label numbers cost nothing.
        self.known = known_labels(problem)
        ranks_by_variable = _Lists(rows.start, ranks_among(self.known, rows.labels))
        variables_by_rank = _transposed(ranks_by_variable, len(self.known))
        self._sizes = np.diff(variables_by_rank.start)  # (n_known,) how many variables list each label
        places, n_places = _meeting_places(problem)
        self._colours = _colour_greedily(variables_by_rank, places, n_places, check)

        # All candidates are stored by colour and then by label, so that the offer of either is a slice.
        ranks = np.flatnonzero(self._sizes)
        ranks = ranks[np.argsort(self._colours[ranks], kind="stable")]
        labels = self.known[ranks]
        sizes = self._sizes[ranks]
        self._starts = np.zeros(len(self.known), np.int64)  # where each label's slice of `_all` starts
        self._starts[ranks] = sizes.cumsum() - sizes
        self._all = Offer(np.empty_like(variables_by_rank.items), labels.repeat(sizes))
        _copy_lists(variables_by_rank, self._starts, self._all.variables)
        self.labels = np.split(labels, np.flatnonzero(np.diff(self._colours[ranks])) + 1)

    def colour_of(self, labels: Array) -> Array:
        """Return the colours of known labels; negative for one that no variable lists."""
        return np.asarray(self._colours[ranks_among(self.known, labels)])

    def of_label(self, label: int) -> Offer:
        """Return the move that offers a label to all variables that list it."""
        return self._between(label, label)

    def of_colour(self, colour: int) -> Offer:
        """Return the move that offers each label of a colour to all variables that list it."""
        return self._between(self.labels[colour][0], self.labels[colour][-1])

    def split_by_colour(self, rows: SparseRows) -> list[tuple[Array, Array, Array]]:
        """Return, for each colour, the row numbers, labels and costs of its candidates, by rising row."""
        first_labels = np.array([labels[0] for labels in self.labels])
        starts = self._starts[ranks_among(self.known, first_labels)]
        row_numbers = np.empty(len(rows.labels), np.uint32)
        labels = np.empty_like(rows.labels)
        costs = np.empty_like(rows.costs)
        _sort_by_colour(rows, self.colour_of(rows.labels), starts.copy(), row_numbers, labels, costs)
        pieces = [np.split(column, starts[1:]) for column in (row_numbers, labels, costs)]
        return list(zip(*pieces, strict=True))

    def _between(self, first_label: int, last_label: int) -> Offer:
        first, last = ranks_among(self.known, np.array([first_label, last_label], np.int32))
        span = slice(self._starts[first], self._starts[last] + self._sizes[last])
        return Offer(self._all.variables[span], self._all.labels[span])


_colourings: "weakref.WeakKeyDictionary[Problem, Colouring]" = weakref.WeakKeyDictionary()


def colouring_of(problem: Problem, check: Check) -> Colouring | None:
    """Return a problem's colouring, which is made once; None if its unaries are dense or its labels two."""
    rows = problem.unary.rows
    if not isinstance(rows, SparseRows) or problem.n_labels <= 2:
        return None
    if problem not in _colourings:
        _colourings[problem] = Colouring(problem, rows, check)
    return _colourings[problem]


def _transposed(lists: _Lists, n_items: int) -> _Lists:
    """Return, for each item, the numbers of the lists that hold it, in rising order."""
    from scipy.sparse import csr_array

    index_type = np.int32 if len(lists.items) < 2**31 else np.int64
    ones = np.ones(len(lists.items), bool)
    columns = lists.items.astype(index_type, copy=False)
    row_starts = lists.start.astype(index_type)
    matrix = csr_array((ones, columns, row_starts), shape=(len(lists.start) - 1, n_items)).tocsc()
    return _Lists(matrix.indptr.astype(np.int64), matrix.indices)


def _meeting_places(problem: Problem) -> tuple[_Lists, int]:
    """Return each variable's meeting places, and the number of all places.

    A place where labels meet is a variable, a clique or a group.
    """
    n = problem.n_variables
    members = [np.arange(n, dtype=np.int32)]
    sizes = [np.zeros(1, np.int64), np.ones(n, np.int64)]  # the 0 is the start of the first list
    for part in problem.parts():
        scopes = part.members(part.ids()).T
        members.append(scopes.astype(np.int32).ravel())
        sizes.append(np.full(len(scopes), part.size))
    for groups in problem.groups():
        members.append(groups.members.astype(np.int32))
        sizes.append(groups.sizes)
    members_by_place = _Lists(np.concatenate(sizes).cumsum(), np.concatenate(members))
    return _transposed(members_by_place, n), len(members_by_place.start) - 1


def _colour_greedily(variables_by_rank: _Lists, places: _Lists, n_places: int, check: Check) -> Array:
    """Return (n_known,) colours. Labels that most variables list choose first, which keeps colours few."""
    sizes = np.diff(variables_by_rank.start)
    colours = np.full(len(sizes), _UNCOLOURED, np.int32)
    waiting = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    first_colour = 0
    while len(waiting):
        _colour_round(variables_by_rank, places, waiting, first_colour, np.zeros(n_places, np.int64), colours)
        waiting = waiting[colours[waiting] == _UNCOLOURED]
        first_colour += _COLOURS_PER_ROUND
        check()
    return colours


@kernel
def _colour_round(
    variables_by_rank: _Lists, places: _Lists, waiting: Array, first_colour: int, taken: Array, colours: Array
) -> None:
    """Give each waiting label the first colour of this round that it does not meet, if there is one.

    Args:
        variables_by_rank: for each label, the variables that list it.
        places: for each variable, its meeting places.
        waiting: (n,) the ranks of the labels to colour, in order.
        taken: (n_places,) zeros, overwritten: a bit for each colour of the round that has reached the place.
        colours: (n_known,), written for the labels that find a colour.
    """
    for rank in waiting:
        variables = variables_by_rank.items[variables_by_rank.start[rank] : variables_by_rank.start[rank + 1]]
        met = 0  # a bit for each colour that this label meets
        for u in variables:
            for place in places.items[places.start[u] : places.start[u + 1]]:
                met |= taken[place]
            if met == _ALL_TAKEN:
                break
        if met != _ALL_TAKEN:
            bit = 0
            while met >> bit & 1:
                bit += 1
            colours[rank] = first_colour + bit
            for u in variables:
                for place in places.items[places.start[u] : places.start[u + 1]]:
                    taken[place] |= 1 << bit


@kernel
def _copy_lists(lists: _Lists, starts: Array, out: Array) -> None:
    """Copy each list i into `out`, (n_items,), from `starts[i]` on. `starts` is (n_lists,)."""
    for i in range(len(starts)):
        for k in range(lists.start[i + 1] - lists.start[i]):
            out[starts[i] + k] = lists.items[lists.start[i] + k]


@kernel
def _sort_by_colour(
    rows: SparseRows, colours: Array, cursors: Array, row_numbers: Array, labels: Array, costs: Array
) -> None:
    """Sort the entries of all rows by colour, with a counting sort.

    Args:
        colours: (n_entries,) the colour of each entry.
        cursors: (n_colours,) where each colour starts in the output; advanced in place.
        row_numbers, labels, costs: (n_entries,), written.
    """
    for u in range(len(rows.start) - 1):
        for entry in range(rows.start[u], rows.start[u + 1]):
            colour = colours[entry]
            position = cursors[colour]
            cursors[colour] = position + 1
            row_numbers[position] = u
            labels[position] = rows.labels[entry]
            costs[position] = rows.costs[entry]
