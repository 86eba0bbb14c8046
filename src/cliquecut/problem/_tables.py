"""Enumerating a potential: the cost of every labelling of some cliques."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check, no_check, paced
from cliquecut.model._cliques import Cliques
from cliquecut.model._unary import Unary

# The table entries in one batch of `pair_tables`. It bounds the memory at 2 MB for each array.
_BATCH = 2**18

# A user's function need not cope with every label, so enumerating it may raise these.
USER_FUNCTION_ERRORS = ArithmeticError, LookupError, ValueError


class Entries(NamedTuple):
    """Consecutive entries of tables that lie one after the other, each in C order."""

    place: slice  # where they are among the entries of all the tables
    table: Array  # (n_entries,): the table that each belongs to
    labels: Array  # (n_members, n_entries)
    costs: Array  # (n_entries,)


def table_entries(
    part: Cliques, ids: Array, shape: Sequence[int], check: Check = no_check
) -> Iterator[Entries]:
    """Yield the weighted tables of the cliques `ids`, a batch at a time. Member j has `shape[j]` labels."""
    size = math.prod(shape)
    for place in paced(len(ids) * size, check):
        table, entry = np.divmod(np.arange(place.start, place.stop), size)
        labels = np.array(np.unravel_index(entry, shape))
        yield Entries(place, table, labels, part.costs(ids[table], labels))


def tabulate(part: Cliques, ids: Array, shape: Sequence[int], check: Check = no_check) -> Array:
    """Return the weighted tables of the cliques `ids`, (len(ids), *shape). The caller limits their size."""
    values = np.empty(len(ids) * math.prod(shape))
    for entries in table_entries(part, ids, shape, check):
        values[entries.place] = entries.costs
    return values.reshape(len(ids), *shape)


def unweighted(part: Cliques) -> Cliques:
    """Return the same cliques with a weight of 1."""
    return part._replace(weights=np.ones(1))


def pair_tables(part: Cliques, n_labels: int, check: Check) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the costs of pairs in batches, with the sign of each weight moved into its table.

    Yields:
        The ids (n,), the tables (n, n_labels, n_labels), and positive weights (n,). If the pairs share one
        table, the first axis of the tables has length 1.
    """
    ids = part.ids()
    shape = n_labels, n_labels
    if len(part.rows):
        step = max(1, _BATCH // n_labels**2)
        for start in range(0, len(ids), step):
            batch = ids[start : start + step]
            yield batch, tabulate(part, batch, shape, check), np.ones(len(batch))
        return
    weights = part.weights_of(ids)
    for sign in (1, -1):
        has_sign = sign * weights > 0
        if has_sign.any():
            shared = tabulate(unweighted(part), ids[:1], shape)
            yield ids[has_sign], sign * shared, sign * weights[has_sign]


def folded_unary(unary: Unary, parts: list[Cliques], check: Check) -> Array:
    """Return the float64 unary costs (n_variables, n_labels), with the cliques of one member added."""
    costs = unary.dense()
    for part in parts:
        if part.size == 1:
            ids = part.ids()
            variables = part.members(ids)[0]
            tables = tabulate(part, ids, (unary.n_labels,), check)
            # A forbidden label stays so, though a table's padding is -inf under a negative weight.
            np.add.at(costs, variables, np.where(costs[variables] < math.inf, tables, 0.0))
    return costs
