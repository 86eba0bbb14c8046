"""Enumerating a potential: the cost of every labelling of some cliques."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check, no_check, paced
from cliquecut.model._cliques import Cliques
from cliquecut.model._unary import Unary

_BATCH = 2**18  # entries

# A user's function need not cope with every label, so enumerating it may raise these.
USER_FUNCTION_ERRORS = ArithmeticError, LookupError, ValueError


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


def pair_tables(part: Cliques, n_labels: int, check: Check) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of pairs: their ids, their tables (one for each, or one for all), and positive weights."""
    ids, shape = part.ids(), (n_labels, n_labels)
    weights = part.weights_of(ids)
    if not len(part.rows):
        for sign in (1, -1):
            if (has_sign := sign * weights > 0).any():
                yield (
                    ids[has_sign],
                    sign * tabulate(unweighted(part), ids[:1], shape),
                    sign * weights[has_sign],
                )
        return
    step = max(1, _BATCH // n_labels**2)
    for start in range(0, len(ids), step):
        some = ids[start : start + step]
        yield some, tabulate(part, some, shape, check), np.ones(len(some))


def folded_unary(unary: Unary, parts: list[Cliques], check: Check) -> Array:
    """Dense float64 unary costs, with the cliques of one member added."""
    costs = unary.dense()
    for part in parts:
        if part.size == 1:
            ids = part.ids()
            variables = part.members(ids)[0]
            tables = tabulate(part, ids, (unary.n_labels,), check)
            # A forbidden label stays so, though a table's padding is -inf under a negative weight.
            np.add.at(costs, variables, np.where(costs[variables] < math.inf, tables, 0.0))
    return costs
