"""Enumerating a potential: the cost of every labelling of some cliques."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check, no_check, paced
from cliquecut.model._cliques import Cliques


class Entries(NamedTuple):
    """Consecutive entries of tables that lie one after the other, each in C order."""

    place: slice  # among the entries of all the tables
    table: Array  # the table that each belongs to
    labels: Array  # (members, entries)
    costs: Array


def table_entries(
    part: Cliques, ids: Array, shape: Sequence[int], check: Check = no_check
) -> Iterator[Entries]:
    """The weighted tables of the cliques `ids`, a batch at a time. Member j has `shape[j]` labels."""
    size = math.prod(shape)
    for place in paced(len(ids) * size, check):
        table, entry = np.divmod(np.arange(place.start, place.stop), size)
        labels = np.array(np.unravel_index(entry, shape))
        yield Entries(place, table, labels, part.costs(ids[table], labels))


def tabulate(part: Cliques, ids: Array, shape: Sequence[int], check: Check = no_check) -> Array:
    """The same tables in one array, (cliques, *shape). The caller checks that its size is within limits."""
    values = np.empty(len(ids) * math.prod(shape))
    for entries in table_entries(part, ids, shape, check):
        values[entries.place] = entries.costs
    return values.reshape(len(ids), *shape)


def unweighted(part: Cliques) -> Cliques:
    return part._replace(weights=np.ones(1))
