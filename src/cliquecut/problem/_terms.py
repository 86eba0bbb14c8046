"""A model's clique terms, with like ones merged: solvers pay for each term, however few its cliques."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cliquecut._checks import is_whole
from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._tables import shared_tables

# A term with more cliques or parameters than this is worth its own overhead, and is not copied.
_FEW = 2**12


class CliqueTerm(NamedTuple):
    """Its cliques are `parts`, or `groups`, or, where either form will do, the same cliques in both."""

    potential: Potential
    parts: list[Cliques]
    groups: Groups | None

    @property
    def lookup(self) -> tuple[Array, Array, Array] | None:
        """If it is tables: their entries in C order, and each one's start and shape (one, or by row)."""
        return self.potential._lookup()

    @property
    def distance(self) -> tuple[int, float] | None:
        """The power and the cap, if a pair costs `min(|a - b| ** power, cap)`. Its messages are quick."""
        return self.potential._distance()

    def largest_cost(self, part: Cliques, n_labels: int) -> float:
        """A size that no weighted cost of a part passes; inf if none is known."""
        return self.potential._largest(n_labels) * float(max(part.weights.max(), -part.weights.min()))

    @property
    def is_whole(self) -> bool:
        forms = self.parts if self.groups is None else [self.groups]
        return self.potential._is_whole() and all(is_whole(form.weights) for form in forms)


def merged(terms: list[CliqueTerm]) -> list[CliqueTerm]:
    if len(terms) == 1:
        return terms
    alike: dict[object, list[CliqueTerm]] = defaultdict(list)
    for term in terms:
        alike[_kind(term)].append(term)
    return [each[0] if len(each) == 1 else _joined(each) for each in alike.values()]


def _kind(term: CliqueTerm) -> object:
    """Terms of one kind can be joined. Tables are of one kind whatever they hold."""
    potential = term.potential
    if len(potential._params) > _FEW or (term.groups is not None and len(term.groups.members) > _FEW):
        return id(term)
    forms, functions = [], []
    for part in term.parts:
        if part.is_stencil or len(part.present) > _FEW:
            return id(term)
        forms.append(part.arguments.tobytes())
        functions.append((part.function, part.data.shape[1]))
    if forms and potential._extents() is not None:
        return tuple(forms)
    return type(potential), potential._params.tobytes(), *forms, *functions, term.groups is None


def _joined(terms: list[CliqueTerm]) -> CliqueTerm:
    first = terms[0]
    columns = list(zip(*(term.parts for term in terms), strict=True))
    parts = [_joined_cliques(column) for column in columns]
    if first.potential._extents() is not None and parts:
        shared = {
            term.potential._params.tobytes() if term.potential._data is None else None for term in terms
        }
        if None in shared or len(shared) > 1:
            return _as_tables(terms, parts)
    if first.potential._data is not None:
        for index, column in enumerate(columns):
            data = np.concatenate([part.data.take(part.rows, axis=0) for part in column])
            parts[index] = parts[index]._replace(data=data, rows=np.arange(len(data), dtype=np.uint32))
    groups = [term.groups for term in terms if term.groups is not None]
    return CliqueTerm(first.potential, parts, _joined_groups(groups) if groups else None)


def _joined_cliques(parts: tuple[Cliques, ...]) -> Cliques:
    """The scopes and weights of them all."""
    weights = [
        p.weights if len(p.weights) == len(p.present) else p.weights.repeat(len(p.present)) for p in parts
    ]
    return parts[0]._replace(
        scopes=np.concatenate([part.scopes for part in parts], axis=1),
        present=np.concatenate([part.present for part in parts]),
        weights=np.concatenate(weights, dtype=np.float64),
    )


def _as_tables(terms: list[CliqueTerm], parts: list[Cliques]) -> CliqueTerm:
    """Point each clique of the joined parts at its table, in one array that holds equal tables once."""
    lookups = [lookup for term in terms if (lookup := term.lookup) is not None]
    stored, starts, size = [], [], 0
    places: dict[bytes, int] = {}
    for entries, _, _ in lookups:
        starts.append(places.setdefault(entries.tobytes(), size))
        if starts[-1] == size:
            stored.append(entries)
            size += len(entries)
    n_tables = np.array([len(origins) for _, origins, _ in lookups])
    origins = np.concatenate([origins for _, origins, _ in lookups]) + np.repeat(starts, n_tables)
    shapes = np.concatenate([shapes for _, _, shapes in lookups]).astype(np.int64)
    cliques = [term.parts[index] for index in range(len(parts)) for term in terms]
    counts = [len(part.present) for part in cliques]
    which = np.tile(n_tables.cumsum() - n_tables, len(parts)).repeat(counts)  # each clique's table
    has_rows = np.repeat([len(part.rows) > 0 for part in cliques], counts)
    which[has_rows] += np.concatenate([part.rows for part in cliques])
    tables = shared_tables(np.concatenate(stored), origins[which], shapes[which])
    ends = np.cumsum([len(part.present) for part in parts])
    fields = {"function": tables._address(0), "params": tables._params, "data": tables._data}
    parts = [
        part._replace(rows=np.arange(end - len(part.present), end, dtype=np.uint32), **fields)  # type: ignore[arg-type]
        for part, end in zip(parts, ends, strict=True)
    ]
    return CliqueTerm(tables, parts, None)


def _joined_groups(each: list[Groups]) -> Groups:
    gamma = each[0].gamma
    if any(len(groups.gamma) > 1 or groups.gamma.tobytes() != gamma.tobytes() for groups in each):
        gamma = np.concatenate([np.broadcast_to(g.gamma, (len(g.weights), gamma.shape[1])) for g in each])
    steps = np.diff(np.concatenate([groups.start for groups in each]))  # negative from one to the next
    return Groups(
        np.concatenate([[0], steps[steps >= 0]]).cumsum(),
        np.concatenate([groups.members for groups in each]),
        np.concatenate([groups.weights for groups in each]),
        np.concatenate([groups.tolerance for groups in each]),
        np.ascontiguousarray(gamma),
    )
