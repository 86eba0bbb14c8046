"""Merging small terms of one kind, since solvers pay an overhead for each term, however few its cliques."""

from collections import defaultdict

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model.potentials._tables import shared_tables
from cliquecut.problem._terms import CliqueTerm

# A term with more cliques or parameters than this is worth its own overhead, and is not copied. It is a
# round choice.
_LARGEST_MERGED = 2**12


def merged(terms: list[CliqueTerm]) -> list[CliqueTerm]:
    """Return terms with the same energy, in which those of one kind have become one."""
    if len(terms) == 1:
        return terms
    by_kind: dict[object, list[CliqueTerm]] = defaultdict(list)
    for term in terms:
        by_kind[_kind(term)].append(term)
    return [alike[0] if len(alike) == 1 else _joined(alike) for alike in by_kind.values()]


def _kind(term: CliqueTerm) -> object:
    """Return a key that is equal for terms that can be joined. Tables are of one kind whatever they hold."""
    potential = term.potential
    if _stays_apart(term):
        return id(term)
    arguments = [part.arguments.tobytes() for part in term.parts]
    if term.parts and potential._extents() is not None:
        return tuple(arguments)
    functions = [(part.function, part.data.shape[1]) for part in term.parts]
    return type(potential), potential._params.tobytes(), *arguments, *functions, term.groups is None


def _stays_apart(term: CliqueTerm) -> bool:
    """Return True if the term is large, or has a stencil, whose cliques would have to be listed."""
    if len(term.potential._params) > _LARGEST_MERGED:
        return True
    if term.groups is not None and len(term.groups.members) > _LARGEST_MERGED:
        return True
    return any(part.is_stencil or len(part.present) > _LARGEST_MERGED for part in term.parts)


def _joined(terms: list[CliqueTerm]) -> CliqueTerm:
    """Join terms of one kind. Part k of the result has the cliques of part k of each."""
    potential = terms[0].potential
    matching_parts = list(zip(*(term.parts for term in terms), strict=True))
    parts = [_joined_cliques(matching) for matching in matching_parts]
    if parts and potential._extents() is not None and not _share_one_table(terms):
        return _with_table_for_each_clique(terms, parts)
    if potential._data is not None:
        for index, matching in enumerate(matching_parts):
            data = np.concatenate([part.data.take(part.rows, axis=0) for part in matching])
            parts[index] = parts[index]._replace(data=data, rows=np.arange(len(data), dtype=np.uint32))
    groups = [term.groups for term in terms if term.groups is not None]
    return CliqueTerm(potential, parts, _joined_groups(groups) if groups else None)


def _share_one_table(terms: list[CliqueTerm]) -> bool:
    if any(term.potential._data is not None for term in terms):
        return False
    return len({term.potential._params.tobytes() for term in terms}) == 1


def _joined_cliques(parts: tuple[Cliques, ...]) -> Cliques:
    """Return the first part with the scopes and weights of all."""
    return parts[0]._replace(
        scopes=np.concatenate([part.scopes for part in parts], axis=1),
        present=np.concatenate([part.present for part in parts]),
        weights=np.concatenate([_weight_of_each(part) for part in parts], dtype=np.float64),
    )


def _weight_of_each(part: Cliques) -> Array:
    n_cliques = len(part.present)
    return part.weights if len(part.weights) == n_cliques else part.weights.repeat(n_cliques)


def _with_table_for_each_clique(terms: list[CliqueTerm], parts: list[Cliques]) -> CliqueTerm:
    """Point each clique of the joined `parts` at its table, in one array that holds equal tables once."""
    lookups = [lookup for lookup in (term.lookup for term in terms) if lookup is not None]
    entries, starts = _pooled([lookup.entries for lookup in lookups])
    n_tables = np.array([len(lookup.origins) for lookup in lookups])
    origins = np.concatenate([lookup.origins for lookup in lookups]) + np.repeat(starts, n_tables)
    shapes = np.concatenate([lookup.shapes for lookup in lookups]).astype(np.int64)

    # A clique's table is its term's first, plus its row if the term has a table for each row.
    sources = [term.parts[index] for index in range(len(parts)) for term in terms]
    n_cliques = [len(part.present) for part in sources]
    table = np.tile(n_tables.cumsum() - n_tables, len(parts)).repeat(n_cliques)
    has_row = np.repeat([len(part.rows) > 0 for part in sources], n_cliques)
    table[has_row] += np.concatenate([part.rows for part in sources])

    potential = shared_tables(entries, origins[table], shapes[table])
    fields = {"function": potential._address(0), "params": potential._params, "data": potential._data}
    ends = np.cumsum([len(part.present) for part in parts])
    parts = [
        part._replace(rows=np.arange(end - len(part.present), end, dtype=np.uint32), **fields)  # type: ignore[arg-type]
        for part, end in zip(parts, ends, strict=True)
    ]
    return CliqueTerm(potential, parts, None)


def _pooled(arrays: list[Array]) -> tuple[Array, list[int]]:
    """Return the distinct arrays one after the other, and where each of `arrays` starts among them."""
    start_by_content: dict[bytes, int] = {}
    distinct = []
    starts = []
    size = 0
    for array in arrays:
        start = start_by_content.setdefault(array.tobytes(), size)
        starts.append(start)
        if start == size:
            distinct.append(array)
            size += len(array)
    return np.concatenate(distinct), starts


def _joined_groups(all_groups: list[Groups]) -> Groups:
    gamma = all_groups[0].gamma
    if any(len(groups.gamma) > 1 or groups.gamma.tobytes() != gamma.tobytes() for groups in all_groups):
        n_labels = gamma.shape[1]
        gamma = np.concatenate(
            [np.broadcast_to(groups.gamma, (len(groups.weights), n_labels)) for groups in all_groups]
        )
    sizes = np.diff(np.concatenate([groups.start for groups in all_groups]))
    sizes = sizes[sizes >= 0]  # the others are the steps from one term's end to the next one's start
    return Groups(
        np.concatenate([[0], sizes]).cumsum(),
        np.concatenate([groups.members for groups in all_groups]),
        np.concatenate([groups.weights for groups in all_groups]),
        np.concatenate([groups.tolerance for groups in all_groups]),
        np.ascontiguousarray(gamma),
    )
