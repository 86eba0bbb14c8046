"""Factor graphs over `Candidates` alone: a variable's label in the graph is a place in its own list.

Their size follows the number of candidates, however large the label numbers are.
"""

import math
import weakref

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check, paced
from cliquecut.factors._graph import Builder, DeferredTables, starts
from cliquecut.model._cliques import Cliques
from cliquecut.model._rows import SparseRows, place_of
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import unweighted

# Each clique needs a table of its own. With more entries than this in all, 128 MB, all labels are used.
_MOST_ENTRIES = 2**24

# The result of `listed_entries` for each live problem, since every change of labelling asks for it.
_entries: "weakref.WeakKeyDictionary[Problem, float]" = weakref.WeakKeyDictionary()


def listed_rows(problem: Problem) -> SparseRows | None:
    """Return the problem's candidates if its factor graph is over them, and None if it is over all labels."""
    rows = problem.unary.rows
    if not isinstance(rows, SparseRows) or problem.groups() or problem.label_set_cost is not None:
        return None
    dense_entries = problem.n_variables * problem.n_labels
    for part in problem.parts():
        dense_entries += len(part.present) * part.size * problem.n_labels + problem.n_labels**part.size
    return rows if listed_entries(problem, rows) <= min(_MOST_ENTRIES, dense_entries) else None


def listed_entries(problem: Problem, rows: SparseRows) -> float:
    """Return the number of entries in the tables of all cliques, over their members' candidates."""
    if problem not in _entries:
        counts = np.diff(rows.start).astype(np.float64)
        _entries[problem] = sum(
            counts[part.members(part.ids())].prod(axis=0).sum() for part in problem.parts()
        )
    return _entries[problem]


def listed_factors(problem: Problem, rows: SparseRows, check: Check) -> Builder:
    """Collect a problem's terms as factors over its candidates, which `listed_rows` returned."""
    builder = Builder(check)
    builder.add_listed_variables(rows.costs, np.diff(rows.start))
    for part in problem.parts():
        _add_cliques(builder, part, rows)
    return builder


def _add_cliques(builder: Builder, part: Cliques, rows: SparseRows) -> None:
    """Add a factor for each clique, with a table over its members' candidates."""
    check = builder.check  # `fill` must not refer to the builder that holds it
    ids = part.ids()
    members = part.members(ids)
    weights = part.weights_of(ids)
    shapes = np.diff(rows.start)[members]  # (n_members, n_cliques)
    origins = starts(shapes.prod(axis=0))

    def fill(values: Array) -> None:
        for step in paced(len(values), check):
            positions = np.arange(step.start, step.stop)
            cliques = origins.searchsorted(positions, side="right") - 1
            # Unravel each position within its table into one candidate for each member.
            rest = positions - origins[cliques]
            candidates = rows.start[members[:, cliques]]
            for member in reversed(range(part.size)):
                rest, places = np.divmod(rest, shapes[member, cliques])
                candidates[member] += places
            # Only allowed labels are priced: a user's function need not cope with the others.
            allowed = (rows.costs[candidates] < math.inf).all(axis=0)
            costs = unweighted(part).costs(ids[cliques[allowed]], rows.labels[candidates[:, allowed]])
            if (np.isinf(costs) & (weights[cliques[allowed]] < 0)).any():
                raise ValueError("a clique's cost is inf under a negative weight")
            values[step] = 0.0
            values[positions[allowed]] = costs

    builder.add_factors(members.T, DeferredTables(int(origins[-1]), fill), shapes.T, origins[:-1], weights)


def places_of(rows: SparseRows, labels: Array) -> Array:
    """Return the place of each variable's label among its candidates."""
    places = np.empty_like(labels)
    _find_places(rows, labels, places)
    return places


@kernel
def _find_places(rows: SparseRows, labels: Array, places: Array) -> None:
    """Write the place of each of `labels` (n,) among its variable's candidates into `places` (n,)."""
    for u in range(len(labels)):
        places[u] = place_of(rows, u, labels[u])
