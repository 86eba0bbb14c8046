"""A model's terms as explicit tables, for writing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, check_limit
from cliquecut.model._cliques import Cliques
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import tabulate
from cliquecut.problem._terms import CliqueTerm

_MOST_GROUP_ENTRIES = 2**24


class FactorBatch(NamedTuple):
    """Factors of one shape. Factor f has the weighted table `tables[which[f]]`."""

    name: str
    scopes: Array
    tables: Array
    which: Array


def counts_of(problem: Problem) -> Array:
    unary = problem.unary
    counts = np.full(unary.n, unary.n_labels) if unary.counts is None else unary.counts
    return counts if unary.inside is None else np.where(unary.inside, counts, 1)


def refuse_label_sets(problem: Problem, format_name: str) -> None:
    if (cost := problem.label_set_cost) is not None:
        raise ValueError(
            f"{cost!r} cannot be written to {format_name}; write the model of pairwise_form(model) instead"
        )


def unary_batches(problem: Problem) -> Iterator[FactorBatch]:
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
    """Each distinct row, and where it stands."""
    distinct, which = np.unique(keys, axis=0, return_inverse=True)
    places = np.split(np.argsort(which.ravel(), kind="stable"), np.bincount(which.ravel()).cumsum()[:-1])
    return zip(distinct, places, strict=True)


def clique_batches(name: str, part: Cliques, counts: Array) -> Iterator[FactorBatch]:
    ids = part.ids()
    scopes = part.members(ids).T.astype(np.int64)
    for shape, places in by_rows(counts[scopes]):
        some, size = ids[places], math.prod(shape.tolist())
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
    name = repr(term.potential)
    if term.parts or term.groups is None:
        for part in term.parts:
            yield from clique_batches(name, part, counts)
        return
    for g in range(len(term.groups.weights)):
        members = np.unique(term.groups.members[term.groups.start[g] : term.groups.start[g + 1]])
        if (
            len(members) > 16
            or math.prod(counts[members].tolist()) * len(term.groups.weights) > _MOST_GROUP_ENTRIES
        ):
            raise ValueError(f"this format cannot hold {name} on cliques of {len(members)} members")
        yield FactorBatch(
            name, members[None].astype(np.int64), term.groups.table(g, counts)[None], np.zeros(1, np.int64)
        )
