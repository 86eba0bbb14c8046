"""A problem's terms as factors. Its variables come first; some terms add auxiliary variables after them.

Equation numbers are those of the supplement to Ladický, Russell, Kohli and Torr (2010).
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, MAX_MESSAGE_ENTRIES, MAX_SUPPORT, check_limit
from cliquecut._memory import spare_bytes
from cliquecut._pace import Check, no_check, paced
from cliquecut.factors._candidates import listed_factors, listed_rows, places_of
from cliquecut.factors._graph import DENSE, LINEAR, POTTS, QUADRATIC, Builder, DeferredTables
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model.potentials._smoothness import Potts
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.problem._pair_costs import PairCost
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import table_entries, unweighted
from cliquecut.problem._terms import CliqueTerm

_MOVES = "'expansion', 'fusion' and 'sospd' take it"
_IMPLIES = np.array([[0.0, 0.0], [math.inf, 0.0]])  # by whether a variable has a label, and its presence


def _refuse_past(what: str, size: float, limit: float) -> None:
    check_limit(what, size, limit, _MOVES)


def without_auxiliaries(problem: Problem, labels: Array) -> Array:
    """The problem's labelling within one of its factor graph, as a copy."""
    if (rows := listed_rows(problem)) is not None:
        return np.asarray(rows.labels[rows.start[:-1] + labels])
    return labels[: problem.n_variables].copy()


def graph_labels(problem: Problem, labels: Array) -> Array:
    """Return a copy of the problem's labelling, in its factor graph's numbers."""
    rows = listed_rows(problem)
    return labels.copy() if rows is None else places_of(rows, labels)


def clique_factors(problem: Problem, check: Check = no_check) -> Builder:
    """Everything but the label-set cost. Limits are checked here; tables are filled by `build`."""
    if (rows := listed_rows(problem)) is not None:
        return listed_factors(problem, rows, check)
    problem.unary.require_dense("message passing and programs")
    seats = sum(len(part.present) * part.size for part in problem.parts())
    seats += sum(2 * len(groups.members) for groups in problem.groups())
    _refuse_past(
        "entries of unaries and messages",
        (problem.n_variables + seats) * problem.n_labels,
        MAX_MESSAGE_ENTRIES,
    )
    needed = 24 * problem.n_variables * problem.n_labels + seats * (8 * problem.n_labels + 110)
    spare_bytes(needed, 0, "message passing", _MOVES)
    builder, counts = Builder(check), problem.unary.allowed_extents.clip(1)
    builder.add_variables(problem.unary.dense(), counts)
    for term in problem.terms:
        if term.groups is not None:
            _add_groups(builder, term, term.groups, counts)
        elif (
            isinstance(term.potential, Potts)
            and term.parts
            and max(p.size for p in term.parts) > 2
            and problem.n_labels > 6
        ):
            for part in term.parts:
                _add_groups(builder, term, _as_groups(part, problem.n_labels), counts)
        else:
            for part in term.parts:
                _add_cliques(builder, term, part, counts, problem.pair_cost(term, part))
    return builder


def _kind_and_cap(distance: PairCost | None) -> tuple[int, float]:
    """Return the kind and the cap of factors that cost this distance, or that are plain tables."""
    if distance is None:
        return DENSE, 1.0
    if distance.power == 2:
        return QUADRATIC, distance.cap
    return (POTTS if distance.cap == 1 else LINEAR), distance.cap


def _add_cliques(
    builder: Builder, term: CliqueTerm, part: Cliques, counts: Array, distance: PairCost | None
) -> None:
    ids = part.ids()
    members, weights, lookup = part.members(ids), part.weights_of(ids), term.lookup
    rows = part.rows[ids] if len(part.rows) else np.zeros(1, np.int64)
    if lookup is not None and len(part.arguments) == part.size:
        stored, origins, shapes = lookup
        builder.add_factors(members.T, stored, shapes[rows], origins[rows], weights)
        return
    builder.check()
    shape = counts[members].max(axis=1)
    size = math.prod(shape.tolist())
    _refuse_past(f"table entries of {term.potential!r}", size * len(rows), MAX_FACTOR_ENTRIES)

    check = builder.check  # `fill` must not refer to the builder that holds it

    def fill(values: Array) -> None:
        for place, table, labels, costs in table_entries(
            unweighted(part), ids[: len(rows)], shape.tolist(), check
        ):
            values[place] = costs
            if len(rows) > 1:  # tables are padded to one shape, with labels that their variables lack
                values[place][(labels >= counts[members[:, table]]).any(axis=0)] = 0.0
        tables = values.reshape(len(rows), *shape)
        if weights.min() < 0 and _reaches_inf(tables, weights < 0, counts[members].T):
            raise ValueError(f"{term.potential!r} is inf under a negative weight")

    values = DeferredTables(size * len(rows), fill)
    kind, cap = _kind_and_cap(distance)
    kinds = np.where(weights > 0, kind, DENSE)  # quick messages need a positive weight
    builder.add_factors(members.T, values, shape, np.arange(len(rows)) * size, weights, kinds, cap)


def _reaches_inf(tables: Array, chosen: Array, counts: Array) -> bool:
    """Whether a chosen clique has labels that cost inf. There is a table for each clique, or one for all."""
    if tables.max() < math.inf:
        return False
    if len(tables) > 1:
        return bool(np.isinf(tables[chosen]).any())
    return any(
        tables[0][tuple(map(slice, box))].max() == math.inf for box in np.unique(counts[chosen], axis=0)
    )


def _as_groups(part: Cliques, n_labels: int) -> Groups:
    ids = part.ids()
    start = np.arange(len(ids) + 1) * part.size
    return Groups(
        start, part.members(ids).T.ravel(), part.weights_of(ids), np.ones(len(ids)), np.zeros((1, n_labels))
    )


def _add_groups(builder: Builder, term: CliqueTerm, groups: Groups, counts: Array) -> None:
    """A new variable names the label that the group agrees on, or none. Each dissenter pays its edge."""
    repulsive = np.flatnonzero(groups.weights < 0).tolist()
    for g in repulsive:
        _add_repulsive_group(builder, term, groups, g, counts, len(repulsive))
    groups = groups.subset(groups.weights > 0)
    n_labels, sizes = groups.gamma.shape[1], groups.sizes
    _refuse_past(f"table entries of {term.potential!r}", len(groups.gamma) * n_labels**2, MAX_FACTOR_ENTRIES)
    gamma = np.pad(groups.gamma, ((0, 0), (0, 1)), constant_values=1)
    auxiliaries = builder.add_variables(groups.weights[:, None] * gamma)
    shape = n_labels, n_labels + 1
    check = builder.check

    def fill(values: Array) -> None:
        rows = values.reshape(-1, n_labels + 1)
        for step in paced(len(rows), check):
            table, label = np.divmod(np.arange(step.start, step.stop), n_labels)
            rows[step] = 1 - gamma[table]
            rows[step][np.arange(len(label)), label] = 0.0

    tables = DeferredTables(len(gamma) * math.prod(shape), fill)
    origins = (np.arange(len(sizes)) * n_labels * (n_labels + 1)).repeat(sizes) if len(gamma) > 1 else 0
    scopes = np.column_stack([groups.members, auxiliaries.repeat(sizes)])
    builder.add_factors(scopes, tables, shape, origins, (groups.weights / groups.tolerance).repeat(sizes))


def _add_repulsive_group(
    builder: Builder, term: CliqueTerm, groups: Groups, g: int, counts: Array, among: int
) -> None:
    """Under a negative weight the least over labels becomes a greatest, which only a table can state."""
    members = np.unique(groups.members[groups.start[g] : groups.start[g + 1]])
    size = math.prod(counts[members].tolist()[:64])
    _refuse_past(f"table entries of {term.potential!r} under a negative weight", size * among, 2**24)
    table = DeferredTables(size, lambda values: np.copyto(values, groups.table(g, counts).ravel()))
    builder.add_factors(members[None], table, counts[members])


def add_presence(builder: Builder, cost: LabelSetTerm, n_labels: int, *, full: bool = False) -> Array:
    """A binary variable for each label, and the cost as factors on those. Nothing yet ties them to labels.

    The cost is a sum as in (30): presences (37) with their own costs (38), pair costs (41), and tables.
    With `full`, it is one table over all labels, whose entries are the z_L of (3).
    """
    summands = [] if full else cost.summands()
    each = [part.singles for part in summands if part.singles is not None]
    singles = list(map(math.fsum, zip(np.zeros(n_labels), *each, strict=True)))
    presence = builder.add_variables(np.column_stack([np.zeros(n_labels), singles]))
    for part in [cost] if full else summands:
        if (matrix := part.pairs) is not None:
            pairs = np.argwhere(np.triu(matrix) != 0)
            tables = np.pad(matrix[tuple(pairs.T)][:, None], ((0, 0), (3, 0)))
            builder.add_factors(presence[pairs], tables, (2, 2), 4 * np.arange(len(pairs)))
        elif part.once is not None and len(part.support) > 1:
            _add_any(builder, presence[part.support], part.once)
        elif part.singles is None:
            _add_label_set_table(builder, part, presence)
    return presence


def _add_label_set_table(builder: Builder, cost: LabelSetTerm, presence: Array) -> None:
    labels = cost.support
    _refuse_past(f"labels that {cost!r} depends on", len(labels), MAX_SUPPORT)
    if len(labels):
        check = builder.check
        table = DeferredTables(2 ** len(labels), lambda out: np.copyto(out, cost.table(check)))
        builder.add_factors(presence[None, labels[::-1]], table, (2,) * len(labels))
    else:
        builder.constant += cost.table()[0]


def _add_any(builder: Builder, presence: Array, amount: float) -> None:
    """A chain of new variables carries the 'or' of the presences along, and the last one pays."""
    costs = np.zeros((len(presence) - 1, 2))
    costs[-1, 1] = amount
    chain = np.concatenate([presence[:1], builder.add_variables(costs)])
    before, label, after = np.indices((2, 2, 2))
    table = np.where(after == before | label, 0.0, math.inf)
    builder.add_factors(np.column_stack([chain[:-1], presence[1:], chain[1:]]), table, table.shape)


def add_implications(builder: Builder, problem: Problem, presence: Array) -> None:
    """A variable may take a label only if that is present: (15) with λ = inf, for each label apart.

    This is the relaxed energy (20), whose least value is that under the cost's monotone closure (24).
    """
    n_labels = problem.n_labels
    _refuse_past("entries of messages", problem.n_variables * n_labels * (n_labels + 2), MAX_MESSAGE_ENTRIES)
    allowed = np.isfinite(problem.unary.dense())
    variables, labels = np.nonzero(
        allowed if problem.unary.inside is None else allowed & problem.unary.inside[:, None]
    )
    builder.check()
    tables = _IMPLIES[np.eye(n_labels, dtype=np.intp)]
    builder.add_factors(
        np.column_stack([variables, presence[labels]]), tables, (n_labels, 2), labels * 2 * n_labels
    )


def relaxed_factors(problem: Problem, check: Check = no_check) -> Builder:
    """All terms. Its least energy is a lower bound, exact for a monotone label-set cost (Theorem 1)."""
    builder, cost = clique_factors(problem, check), problem.label_set_cost
    if cost is not None:
        add_implications(builder, problem, add_presence(builder, cost, problem.n_labels))
    return builder
