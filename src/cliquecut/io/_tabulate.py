"""A model's terms as explicit tables, for writing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, check_limit
from cliquecut.model._cliques import Cliques
from cliquecut.model._model import Model
from cliquecut.model._term import Term

_STEP = 2**20


class Block(NamedTuple):
    """Factors of one shape. Factor f has the weighted table `tables[which[f]]`."""

    name: str
    scopes: Array
    tables: Array
    which: Array


def counts_of(model: Model) -> Array:
    counts = model.label_counts.ravel()
    return counts if model._unary.inside is None else np.where(model._unary.inside, counts, 1)


def refuse_label_sets(model: Model, format_name: str) -> None:
    if (cost := model._label_set_cost()) is not None:
        raise ValueError(
            f"{format_name} cannot hold {cost!r}; write the model of pairwise_form(model) instead"
        )


def unary_blocks(model: Model) -> Iterator[Block]:
    counts = counts_of(model)
    for count in np.unique(counts):
        variables = np.flatnonzero(counts == count)
        yield Block(
            "the unary costs",
            variables[:, None],
            model._unary.dense(variables)[:, :count],
            np.arange(len(variables)),
        )


def by_rows(keys: Array) -> Iterator[tuple[Array, Array]]:
    """Each distinct row, and where it stands."""
    distinct, which = np.unique(keys, axis=0, return_inverse=True)
    places = np.split(np.argsort(which.ravel(), kind="stable"), np.bincount(which.ravel()).cumsum()[:-1])
    return zip(distinct, places, strict=True)


def clique_blocks(name: str, part: Cliques, counts: Array) -> Iterator[Block]:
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
        tables = np.empty(size * len(first))
        for start in range(0, len(tables), _STEP):
            clique, entry = np.divmod(np.arange(start, min(start + _STEP, len(tables))), size)
            tables[start : start + _STEP] = part.costs(
                some[first[clique]], np.array(np.unravel_index(entry, shape))
            )
        # A table that is too short for forbidden labels is inf there, which a negative weight turns round.
        yield Block(
            name,
            scopes[places],
            np.where(tables == -np.inf, np.inf, tables).reshape(-1, *shape),
            which.ravel(),
        )


def term_blocks(term: Term, counts: Array) -> Iterator[Block]:
    name = repr(term.potential)
    if term.parts or term.groups is None:
        for part in term.parts:
            yield from clique_blocks(name, part, counts)
        return
    for g in range(len(term.groups.weights)):
        members = np.unique(term.groups.members[term.groups.start[g] : term.groups.start[g + 1]])
        if len(members) > 16 or math.prod(counts[members].tolist()) * len(term.groups.weights) > _STEP * 16:
            raise ValueError(f"this format cannot hold {name} on cliques of {len(members)} members")
        yield Block(
            name, members[None].astype(np.int64), term.groups.table(g, counts)[None], np.zeros(1, np.int64)
        )
