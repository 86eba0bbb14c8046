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
from cliquecut.factors._graph import DENSE, LINEAR, POTTS, QUADRATIC, SHARED_TABLE, Builder, DeferredTables
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model.potentials._smoothness import Potts
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.problem._pair_costs import PairCost
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import table_entries, unweighted
from cliquecut.problem._terms import CliqueTerm

_FEWEST_SHARING = 64  # pairs for which it pays to copy their table into vectors; a round choice
_ADVICE = "'expansion', 'fusion' and 'sospd' take it"
# The cost of the implication (15), by whether a variable has a label, and whether that label is present.
_IMPLIES = np.array([[0.0, 0.0], [math.inf, 0.0]])
# With more labels than this, Potts cliques of three or more get an auxiliary variable in place of a table,
# whose size grows as a power of the number of labels.
_MOST_POTTS_TABLE_LABELS = 6
# The table entries of all groups under a negative weight, in one term. That is 128 MB.
_MOST_REPULSIVE_ENTRIES = 2**24
# Estimates of the memory that message passing takes.
_BYTES_A_UNARY_COST = 24
_BYTES_A_MESSAGE_ENTRY = 8
_BYTES_A_SEAT = 110


def _refuse_past(what: str, size: float, limit: float) -> None:
    """Raise `TooLarge` if `size` is past the limit, and name the methods that need no factor graph."""
    check_limit(what, size, limit, _ADVICE)


def without_auxiliaries(problem: Problem, labels: Array) -> Array:
    """Turn a labelling of the problem's factor graph into a new labelling of the problem."""
    rows = listed_rows(problem)
    if rows is not None:
        return np.asarray(rows.labels[rows.start[:-1] + labels])
    return labels[: problem.n_variables].copy()


def graph_labels(problem: Problem, labels: Array) -> Array:
    """Return a copy of the problem's labelling, in its factor graph's numbers."""
    rows = listed_rows(problem)
    return labels.copy() if rows is None else places_of(rows, labels)


def clique_factors(problem: Problem, check: Check = no_check) -> Builder:
    """Collect all terms but the label-set cost. Limits are checked here, and `build` fills the tables."""
    rows = listed_rows(problem)
    if rows is not None:
        return listed_factors(problem, rows, check)
    problem.unary.require_dense("message passing and programs")
    _check_size(problem)
    counts = problem.unary.allowed_extents.clip(1)  # (n_variables,): labels past these are all forbidden
    builder = Builder(check)
    builder.add_variables(problem.unary.dense(), counts)
    for term in problem.terms:
        if term.groups is not None:
            _add_groups(builder, term, term.groups, counts)
        elif _is_large_potts(term, problem.n_labels):
            for part in term.parts:
                _add_groups(builder, term, _as_groups(part, problem.n_labels), counts)
        else:
            for part in term.parts:
                _add_cliques(builder, term, part, counts, problem.pair_cost(term, part))
    return builder


def _check_size(problem: Problem) -> None:
    """Raise `TooLarge` if the unary costs and the messages are too many, or would not fit in memory."""
    n_seats = sum(len(part.present) * part.size for part in problem.parts())
    n_seats += sum(2 * len(groups.members) for groups in problem.groups())
    n_unary_costs = problem.n_variables * problem.n_labels
    n_message_entries = n_seats * problem.n_labels
    _refuse_past("entries of unaries and messages", n_unary_costs + n_message_entries, MAX_MESSAGE_ENTRIES)
    needed = _BYTES_A_UNARY_COST * n_unary_costs + _BYTES_A_MESSAGE_ENTRY * n_message_entries
    spare_bytes(needed + _BYTES_A_SEAT * n_seats, 0, "message passing", _ADVICE)


def _is_large_potts(term: CliqueTerm, n_labels: int) -> bool:
    is_higher_order = any(part.size > 2 for part in term.parts)
    return isinstance(term.potential, Potts) and is_higher_order and n_labels > _MOST_POTTS_TABLE_LABELS


def _table_kind(part: Cliques, shape: Array) -> int:
    """Return the kind of the factors of a part whose first table has this shape."""
    is_square = part.size == 2 and shape[0] == shape[1]
    is_shared = not len(part.rows) and len(part.present) >= _FEWEST_SHARING
    return SHARED_TABLE if is_square and is_shared else DENSE


def _kind_and_cap(distance: PairCost) -> tuple[int, float]:
    """Return the kind and the cap of factors that cost this distance."""
    if distance.power == 2:
        return QUADRATIC, distance.cap
    return (POTTS if distance.cap == 1 else LINEAR), distance.cap


def _add_cliques(
    builder: Builder, term: CliqueTerm, part: Cliques, counts: Array, distance: PairCost | None
) -> None:
    """Add a factor for each clique, with the potential's stored tables or with enumerated ones."""
    ids = part.ids()
    members = part.members(ids)
    weights = part.weights_of(ids)
    lookup = term.lookup
    rows = part.rows[ids] if len(part.rows) else np.zeros(1, np.int64)
    if lookup is not None and len(part.arguments) == part.size:
        shapes = lookup.shapes[rows]
        kinds = np.where(weights > 0, _table_kind(part, shapes[0]), DENSE)
        builder.add_factors(members.T, lookup.entries, shapes, lookup.origins[rows], weights, kinds)
        return
    builder.check()
    n_tables = len(rows)
    shape = counts[members].max(axis=1)
    size = math.prod(shape.tolist())
    _refuse_past(f"table entries of {term.potential!r}", size * n_tables, MAX_FACTOR_ENTRIES)

    check = builder.check  # `fill` must not refer to the builder that holds it

    def fill(values: Array) -> None:
        for entries in table_entries(unweighted(part), ids[:n_tables], shape.tolist(), check):
            values[entries.place] = entries.costs
            if n_tables > 1:  # tables are padded to one shape, with labels that their variables lack
                is_padding = (entries.labels >= counts[members[:, entries.table]]).any(axis=0)
                values[entries.place][is_padding] = 0.0
        tables = values.reshape(n_tables, *shape)
        if weights.min() < 0 and _reaches_inf(tables, weights < 0, counts[members].T):
            raise ValueError(f"{term.potential!r} is inf under a negative weight")

    values = DeferredTables(size * n_tables, fill)
    kind, cap = (_table_kind(part, shape), 1.0) if distance is None else _kind_and_cap(distance)
    kinds = np.where(weights > 0, kind, DENSE)  # quick messages need a positive weight
    builder.add_factors(members.T, values, shape, np.arange(n_tables) * size, weights, kinds, cap)


def _reaches_inf(tables: Array, chosen: Array, counts: Array) -> bool:
    """Return True if a chosen clique has labels that cost inf.

    Args:
        tables: (n_cliques, *shape), or (1, *shape) if the cliques share one.
        chosen: (n_cliques,) bool.
        counts: (n_cliques, n_members), the number of labels of each member.
    """
    if tables.max() < math.inf:
        return False
    if len(tables) > 1:
        return bool(np.isinf(tables[chosen]).any())
    shapes = np.unique(counts[chosen], axis=0)
    return any(tables[0][tuple(map(slice, shape))].max() == math.inf for shape in shapes)


def _as_groups(part: Cliques, n_labels: int) -> Groups:
    """Return Potts cliques as groups, which pay their whole weight as soon as one member differs."""
    ids = part.ids()
    return Groups(
        start=np.arange(len(ids) + 1) * part.size,
        members=part.members(ids).T.ravel(),
        weights=part.weights_of(ids),
        tolerance=np.ones(len(ids)),
        gamma=np.zeros((1, n_labels)),
    )


def _add_groups(builder: Builder, term: CliqueTerm, groups: Groups, counts: Array) -> None:
    """Add robust Pⁿ Potts cliques as pairs with an auxiliary variable for each group.

    The auxiliary variable names the label that the group agrees on, and its extra last label stands for none.
    Each member that differs from the named label pays through its pair.
    """
    repulsive = np.flatnonzero(groups.weights < 0).tolist()
    for g in repulsive:
        _add_repulsive_group(builder, term, groups, g, counts, len(repulsive))
    groups = groups.subset(groups.weights > 0)
    n_labels = groups.gamma.shape[1]
    sizes = groups.sizes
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
    has_own_tables = len(gamma) > 1
    origins = (np.arange(len(sizes)) * math.prod(shape)).repeat(sizes) if has_own_tables else 0
    scopes = np.column_stack([groups.members, auxiliaries.repeat(sizes)])
    builder.add_factors(scopes, tables, shape, origins, (groups.weights / groups.tolerance).repeat(sizes))


def _add_repulsive_group(
    builder: Builder, term: CliqueTerm, groups: Groups, g: int, counts: Array, n_repulsive: int
) -> None:
    """Add group g as one table. A negative weight turns the auxiliary variable's minimum into a maximum."""
    members = np.unique(groups.members[groups.start[g] : groups.start[g + 1]])
    size = math.prod(counts[members].tolist()[:64])  # more members would only make a longer number
    what = f"table entries of {term.potential!r} under a negative weight"
    _refuse_past(what, size * n_repulsive, _MOST_REPULSIVE_ENTRIES)
    table = DeferredTables(size, lambda values: np.copyto(values, groups.table(g, counts).ravel()))
    builder.add_factors(members[None], table, counts[members])


def add_presence(builder: Builder, cost: LabelSetTerm, n_labels: int, *, full: bool = False) -> Array:
    """Add a binary presence variable for each label, and the cost as factors on those.

    The cost is a sum as in (30): presences (37) with their own costs (38), pair costs (41), and tables.
    With `full`, it is one table over all labels, whose entries are the z_L of (3).

    Returns:
        The presence variables, (n_labels,). Nothing ties them to the problem's variables yet.
    """
    summands = [] if full else cost.summands()
    all_singles = [summand.singles for summand in summands if summand.singles is not None]
    singles = [math.fsum(costs) for costs in zip(np.zeros(n_labels), *all_singles, strict=True)]
    presence = builder.add_variables(np.column_stack([np.zeros(n_labels), singles]))
    for summand in [cost] if full else summands:
        matrix = summand.pairs
        if matrix is not None:
            pairs = np.argwhere(np.triu(matrix) != 0)
            tables = np.zeros((len(pairs), 2, 2))
            tables[:, 1, 1] = matrix[tuple(pairs.T)]
            builder.add_factors(presence[pairs], tables, (2, 2), 4 * np.arange(len(pairs)))
        elif summand.once is not None and len(summand.support) > 1:
            _add_subset_cost(builder, presence[summand.support], summand.once)
        elif summand.budget is not None:
            _add_budget(builder, presence, summand.budget)
        elif summand.singles is None:
            _add_label_set_table(builder, summand, presence)
    return presence


def _add_label_set_table(builder: Builder, cost: LabelSetTerm, presence: Array) -> None:
    """Add a label-set cost as one table over the presence of the labels that it depends on."""
    labels = cost.support
    _refuse_past(f"labels that {cost!r} depends on", len(labels), MAX_SUPPORT)
    if len(labels):
        check = builder.check
        table = DeferredTables(2 ** len(labels), lambda out: np.copyto(out, cost.table(check)))
        builder.add_factors(presence[None, labels[::-1]], table, (2,) * len(labels))
    else:
        builder.constant += cost.table()[0]


def _add_subset_cost(builder: Builder, presence: Array, amount: float) -> None:
    """Charge `amount` if any label is present. A chain of new variables carries the logical or along."""
    costs = np.zeros((len(presence) - 1, 2))
    costs[-1, 1] = amount
    chain = np.concatenate([presence[:1], builder.add_variables(costs)])
    before, label, after = np.indices((2, 2, 2))
    table = np.where(after == before | label, 0.0, math.inf)
    builder.add_factors(np.column_stack([chain[:-1], presence[1:], chain[1:]]), table, table.shape)


def _add_budget(builder: Builder, presence: Array, budget: int) -> None:
    """Forbid more than `budget` labels to be present. A chain of new variables carries their count along."""
    if budget >= len(presence):
        return
    n_counts = budget + 1
    _refuse_past(f"table entries of MaxLabels({budget})", 2 * n_counts**2 * len(presence), MAX_FACTOR_ENTRIES)
    costs = np.zeros((len(presence) + 1, n_counts))
    costs[0, 1:] = math.inf  # the count starts at 0
    chain = builder.add_variables(costs)
    before, label, after = np.indices((n_counts, 2, n_counts), sparse=True)
    table = np.where(after == before + label, 0.0, math.inf)
    builder.add_factors(np.column_stack([chain[:-1], presence, chain[1:]]), table, table.shape)


def add_implications(builder: Builder, problem: Problem, presence: Array) -> None:
    """Let a variable take a label only if that is present: (15) with λ = inf, for each label apart.

    This is the relaxed energy (20), whose least value is that under the cost's monotone closure (24).
    """
    n_labels = problem.n_labels
    _refuse_past("entries of messages", problem.n_variables * n_labels * (n_labels + 2), MAX_MESSAGE_ENTRIES)
    allowed = np.isfinite(problem.unary.dense())
    if problem.unary.inside is not None:
        allowed &= problem.unary.inside[:, None]
    variables, labels = np.nonzero(allowed)
    builder.check()
    tables = _IMPLIES[np.eye(n_labels, dtype=np.intp)]  # (n_labels, n_labels, 2): one for each presence
    scopes = np.column_stack([variables, presence[labels]])
    builder.add_factors(scopes, tables, (n_labels, 2), labels * 2 * n_labels)


def relaxed_factors(problem: Problem, check: Check = no_check) -> Builder:
    """Collect all terms, with the label-set cost relaxed.

    The least energy is a lower bound, and is exact if that cost is monotone (Theorem 1).
    """
    builder = clique_factors(problem, check)
    cost = problem.label_set_cost
    if cost is not None:
        add_implications(builder, problem, add_presence(builder, cost, problem.n_labels))
    return builder
