"""The slope of the energy at real values, from cost functions that take only whole labels.

A variable's value lies between two labels: its own, which is the nearer, and its neighbour. Its slope is that
of the line through the energies of those two, while all other variables have their own labels. So a clique
of k members is priced k + 1 times, and a variable comes to rest where neither label beside it is cheaper.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut._pace import Check
from cliquecut.model._cliques import Batch, Cliques, gather, load, new_batch, price, price_labelling
from cliquecut.problem._problem import Mapper, Problem

# Cliques priced between two checks. It is fixed, since the order of a sum must not depend on the clock.
_CLIQUES_A_CALL = 2**12
# The cliques of a part are split into shares, one for a thread at a time. These are round choices.
_LEAST_SHARE = 2**14  # cliques, which take longer than waking a thread
_MOST_SHARES = 8  # each may need a float for every variable


class _Share(NamedTuple):
    """Some cliques of one part, with sums of their own, so that threads do not change the result."""

    cliques: Cliques
    ids: Array  # uint32 (count,)
    batch: Batch
    first: int  # the lowest variable among their members
    rises: Array  # (variables from `first` to the highest member,)


class CliqueRises:
    """Finds how much the cliques' cost rises as each variable alone takes its neighbouring label."""

    def __init__(self, problem: Problem, check: Check, mapper: Mapper) -> None:
        self._check = check
        self._mapper = mapper if problem.n_variables >= _LEAST_SHARE else map
        self._shares = [share for part in problem.parts() for share in _shares(part.widened())]

    def add(self, labels: Array, neighbours: Array, rises: Array) -> None:
        """Add to `rises`. All three arrays are (n_variables,). A cost that is infinite adds nothing."""

        def sum_share(share: _Share) -> _Share:
            share.rises.fill(0.0)
            for start in range(0, len(share.ids), _CLIQUES_A_CALL):
                self._check()
                ids = share.ids[start : start + _CLIQUES_A_CALL]
                _add_rises(share.cliques, ids, labels, neighbours, share.batch, share.first, share.rises)
            return share

        for share in self._mapper(sum_share, self._shares):
            rises[share.first : share.first + len(share.rises)] += share.rises


def _shares(part: Cliques) -> Iterator[_Share]:
    present = part.ids()
    if not len(present):
        return
    count = min(max(len(present) // _LEAST_SHARE, 1), _MOST_SHARES)
    for ids in np.array_split(present, count):
        members = part.members(ids[[0, -1]] if part.is_stencil else ids)
        first = int(members.min())
        yield _Share(part, ids, new_batch(part), first, np.empty(int(members.max()) + 1 - first))


@kernel
def _add_rises(
    cliques: Cliques, ids: Array, labels: Array, neighbours: Array, batch: Batch, first: int, rises: Array
) -> None:
    """Add the rise of each clique's cost as each member alone goes from its label to its neighbour.

    Args:
        ids: (n_cliques,) the cliques to price.
        labels: (n_variables,).
        neighbours: (n_variables,).
        batch: scratch space, overwritten.
        rises: updated in place. Its entry 0 belongs to the variable `first`.
    """
    width = len(batch.weights)
    for start in range(0, len(ids), width):
        count = min(width, len(ids) - start)
        load(cliques, ids[start : start + count], batch)
        before = batch.costs[0, :count]
        after = batch.costs[1, :count]
        weights = batch.weights
        price_labelling(cliques, batch, labels, before)
        for member in range(len(batch.members)):
            _set_member(cliques, batch, member, neighbours, count)
            price(cliques, batch, after)
            _set_member(cliques, batch, member, labels, count)
            for b in range(count):
                rise = (after[b] - before[b]) * weights[b]
                after[b] = rise if abs(rise) < math.inf else 0.0
            variables = batch.members[member]
            for b in range(count):
                rises[u32(variables[b] - first)] += after[b]


@helper
def _set_member(cliques: Cliques, batch: Batch, member: int, labels: Array, count: int) -> None:
    """Write one member's entries of `labels` (n_variables,) to the arguments in `batch.x` that it feeds."""
    for argument in range(len(cliques.arguments)):
        if cliques.arguments[argument] == member:
            gather(labels, batch.members[member], count, batch.x[argument])
