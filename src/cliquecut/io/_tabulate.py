"""A model's terms as explicit tables, for writing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_CLIQUE_SIZE, MAX_FACTOR_ENTRIES, check_limit
from cliquecut.model._cliques import Cliques
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import tabulate
from cliquecut.problem._terms import CliqueTerm

# The most entries that the tables of one term's groups may have together: 128 MiB. A round choice.
_MOST_GROUP_ENTRIES = 2**24


class FactorBatch(NamedTuple):
    """Factors of one shape. Factor f has the weighted table `tables[which[f]]`."""

    name: str  # for error messages
    scopes: Array  # (factors, size)
    tables: Array  # (distinct tables, *shape)
    which: Array  # (factors,)


def counts_of(problem: Problem) -> Array:
    """Return the number of labels of each variable in a file, (n,). A masked variable has one."""
    unary = problem.unary
    counts = np.full(unary.n, unary.n_labels) if unary.counts is None else unary.counts
    return counts if unary.inside is None else np.where(unary.inside, counts, 1)


def refuse_label_sets(problem: Problem, format_name: str) -> None:
    cost = problem.label_set_cost
    if cost is not None:
        raise ValueError(
            f"{cost!r} cannot be written to {format_name}; write the model of pairwise_form(model) instead"
        )


def unary_batches(problem: Problem) -> Iterator[FactorBatch]:
    """Yield the unary costs as factors, in a batch for each number of labels."""
    counts = counts_of(problem)
    for count in np.unique(counts):
        variables = np.flatnonzero(counts == count)
        yield FactorBatch(
            "the unary costs",
            variables[:, None],
            problem.unary.dense(variables)[:, :count],
            np.arange(len(variables)),
        )


def by_rows(keys: Array) -> Iterator[tuple[Array, Array]]:
    """Group equal rows of `keys` (count, width). Yield each distinct row with the indices that hold it."""
    distinct, which = np.unique(keys, axis=0, return_inverse=True)
    places = np.split(np.argsort(which.ravel(), kind="stable"), np.bincount(which.ravel()).cumsum()[:-1])
    return zip(distinct, places, strict=True)


def clique_batches(name: str, part: Cliques, counts: Array) -> Iterator[FactorBatch]:
    """Yield a part's cliques as tables, in a batch for each shape. Equal data and weight share a table."""
    ids = part.ids()
    scopes = part.members(ids).T.astype(np.int64)
    for shape, places in by_rows(counts[scopes]):
        some = ids[places]
        size = math.prod(shape.tolist())
        if len(part.rows):
            keys = np.column_stack([part.data[part.rows[some]], part.weights_of(some)])
            _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        else:
            _, first, which = np.unique(part.weights_of(some), return_index=True, return_inverse=True)
        check_limit(f"table entries of {name}", size * len(first), MAX_FACTOR_ENTRIES, "it cannot be written")
        tables = tabulate(part, some[first], shape.tolist())
        # A table that is too short for forbidden labels is inf there, which a negative weight turns round.
        yield FactorBatch(
            name,
            scopes[places],
            np.where(tables == -np.inf, np.inf, tables),
            which.ravel(),
        )


def term_batches(term: CliqueTerm, counts: Array) -> Iterator[FactorBatch]:
    """Yield a term as tables. If it has only groups, each is a batch of its own."""
    name = repr(term.potential)
    groups = term.groups
    if term.parts or groups is None:
        for part in term.parts:
            yield from clique_batches(name, part, counts)
        return
    n_groups = len(groups.weights)
    for g in range(n_groups):
        members = np.unique(groups.members[groups.start[g] : groups.start[g + 1]])
        if (
            len(members) > MAX_CLIQUE_SIZE
            or math.prod(counts[members].tolist()) * n_groups > _MOST_GROUP_ENTRIES
        ):
            raise ValueError(f"this format cannot hold {name} on cliques of {len(members)} members")
        scopes = members[None].astype(np.int64)
        yield FactorBatch(name, scopes, groups.table(g, counts)[None], np.zeros(1, np.int64))
