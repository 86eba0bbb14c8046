"""The default method's step that exchanges labels of the set in use for others.

Expansions and drops change the set by one label, so they stop where a label pays only in place of another.
Here a search on the unary costs proposes whole sets. With cliques, expansions then put each to the test.
"""

import math
from collections.abc import Iterator

import numpy as np

from cliquecut._jit import Array
from cliquecut.moves._interchange import Interchange
from cliquecut.moves._schedules import expand
from cliquecut.moves.engine import Engine
from cliquecut.problem._problem import Problem
from cliquecut.solvers._run import Run
from cliquecut.solvers.auto._facts import Facts, lacks_a_guarantee
from cliquecut.solvers.auto._steps import moves

# The search's work, in entries read: a fixed quarter of a second or so, and some passes over its matrix.
_WORK = 2**28
_PASSES = 200
_PASSES_WITH_CLIQUES = 30  # there the matrix is only a guide, and there is no fixed part

# The matrix holds a sample of the variables, if all of them would make more entries than this.
_MOST_ENTRIES = 2**25  # 256 MB
_MOST_ENTRIES_WITH_CLIQUES = 2**19
_FEWEST_ROWS = 1024  # of a sample
# `Candidates` are searched if a cost for every label makes at most this many entries, or 8 for each pair.
_MOST_FILLED_ENTRIES = 2**22

# With cliques, neighbours tend to move together. So unaries are summed over the variables of one label
# within tiles of these sizes, in turn. The fine ones can split a region, and the coarse ones see past noise.
_TILE_SIZES = (1, 64, math.inf)
# Trials may expand as many labels as there are, and this many more, so they take about as long as the moves.
_SPARE_EXPANSIONS = 32
_NEGLIGIBLE_FEES = 1e-3  # as a share of what the labelling pays


def may_gain(facts: Facts) -> bool:
    """There is a label-set cost that keeps labels out, in a model that is too large for exact search."""
    problem = facts.problem
    if facts.is_plain or problem.n_labels <= 2 or (facts.is_small and facts.has_few_label_sets):
        return False
    if not len(problem.unary.variables_inside()):
        return False
    if problem.n_variables * problem.n_labels > max(_MOST_FILLED_ENTRIES, 8 * len(problem.unary.values)):
        return False
    if not problem.has_cliques or facts.run.energy == math.inf:
        return True
    # An exchange is an addition and a drop. If additions are all but free, moves have found its gain.
    labels = facts.run.labels
    fees = _fees(facts.run).max(initial=0.0) * problem.unary.used(labels).sum()
    return bool(fees > _NEGLIGIBLE_FEES * problem.paid(labels).total)


def suit_first(facts: Facts) -> bool:
    """A budget binds, so that moves would only drop labels blindly, or offer ones that are forbidden."""
    if not may_gain(facts):
        return False
    return _is_full(facts.run) if facts.problem.has_cliques else facts.run.energy == math.inf


def _is_full(run: Run) -> bool:
    """Return True if the best labelling is allowed, and would not be with any further label."""
    return run.energy < math.inf and bool((_fees(run) == math.inf).all())


def _fees(run: Run) -> Array:
    """Return what a move is charged for each label that the best labelling does not use."""
    cost = run.problem.label_set_cost
    assert cost is not None
    used = run.problem.unary.used(run.labels)
    return cost.fees(used, np.flatnonzero(~used))


def first(facts: Facts, until: float) -> None:
    """Exchange labels, and settle the run if expansions of other labels would all be forbidden."""
    run = facts.run
    problem = facts.problem
    if problem.has_cliques:
        _move_to_set(run, Engine(run), np.flatnonzero(problem.unary.used(run.labels)))
        _try_sets(run)
    else:
        _search_unaries(run)
    facts.is_settled = _is_full(run) and not lacks_a_guarantee(facts)


def after_moves(facts: Facts, until: float) -> None:
    """Exchange labels, and make moves again if that has opened new ones."""
    run = facts.run
    if not facts.problem.has_cliques:
        _search_unaries(run)
        return
    before = run.best
    _try_sets(run, after_moves=True)
    if run.best < before and not _is_full(run):
        moves(facts, until)


def _search_unaries(run: Run) -> None:
    """Search a model without cliques, where a set's energy is just what the search computes."""
    costs = _sampled_unaries(run.problem, _MOST_ENTRIES)
    for chosen in _better_sets(run, costs, _WORK + _PASSES * costs.size):
        run.offer(_cheapest_among(run, chosen))
        run.step()


def _try_sets(run: Run, *, after_moves: bool = False) -> None:
    """Try the best set for each size of tile in turn, until none gains.

    Args:
        after_moves: leave out sets that only add labels, or only drop some, as moves have tried that.
    """
    problem = run.problem
    engine = Engine(run)
    tried = {problem.unary.used(run.labels).tobytes()}
    n_expansions = 0
    n_vain = 0
    turn = 0
    while n_vain < len(_TILE_SIZES) and n_expansions < problem.n_labels + _SPARE_EXPANSIONS:
        tile_size = _TILE_SIZES[turn % len(_TILE_SIZES)]
        turn += 1
        n_vain += 1
        if tile_size == 1:
            costs = _sampled_unaries(problem, _MOST_ENTRIES_WITH_CLIQUES)
        else:
            costs = _pooled_unaries(run, tile_size)
        *_, chosen = _better_sets(run, costs, _PASSES_WITH_CLIQUES * costs.size)
        is_chosen = np.isin(np.arange(problem.n_labels), chosen)
        used = problem.unary.used(run.labels)
        is_exchange = (is_chosen & ~used).any() and (used & ~is_chosen).any()
        if is_chosen.tobytes() not in tried and (is_exchange or not after_moves):
            tried.add(is_chosen.tobytes())
            n_expansions += len(chosen)
            before = run.best
            _move_to_set(run, engine, chosen)
            if run.best < before:
                n_vain = 0


def _move_to_set(run: Run, engine: Engine, chosen: Array) -> None:
    """Go from the best labelling to one of the labels `chosen` (k,). The run keeps it if it is better."""
    labels = run.labels
    is_old = run.problem.unary.used(labels)[chosen]
    with engine.ignoring_label_set():
        engine.impose(np.where(np.isin(labels, chosen), labels, _cheapest_among(run, chosen)))
        expand(engine, [*chosen[~is_old].tolist(), *chosen[is_old].tolist()])


def _better_sets(run: Run, costs: Array, most_work: float) -> Iterator[Array]:
    """Search from the set in use, on `costs` (n_rows, n_labels). Yield at least one set, the best last."""
    cost = run.problem.label_set_cost
    assert cost is not None
    used = np.flatnonzero(run.problem.unary.used(run.labels))
    has_a_label = costs.min(axis=1) < math.inf
    if not has_a_label.any():
        return iter([used])
    if not has_a_label.all():  # the variables of a pool may allow no label in common
        costs = costs[has_a_label]
    return Interchange(costs, cost, run.check).search(used, most_work)


def _sampled_unaries(problem: Problem, most_entries: int) -> Array:
    """Return the unary costs (n_rows, n_labels) of all variables, or of a sample that is scaled up to all."""
    variables = problem.unary.variables_inside()
    n_rows = max(_FEWEST_ROWS, most_entries // problem.n_labels)
    if len(variables) <= n_rows:
        return problem.unary.dense(variables)
    costs = problem.unary.dense(np.sort(np.random.default_rng(0).choice(variables, n_rows, replace=False)))
    costs *= len(variables) / n_rows
    return costs


def _pooled_unaries(run: Run, tile_size: float) -> Array:
    """Sum the unary costs over the variables of each label in each tile. Return (n_pools, n_labels)."""
    from scipy.sparse import csr_array

    problem = run.problem
    variables = problem.unary.variables_inside()
    keys = run.labels[variables].astype(np.int64)
    if tile_size < math.inf:
        side = round(tile_size ** (1 / len(problem.shape)))
        for coordinates, length in zip(
            np.unravel_index(variables, problem.shape), problem.shape, strict=True
        ):
            keys = keys * (length // side + 1) + coordinates // side
    distinct, pools = np.unique(keys, return_inverse=True)

    pooled = np.zeros((len(distinct), problem.n_labels))
    n_slabs = 1 + len(variables) * problem.n_labels // _MOST_ENTRIES_WITH_CLIQUES
    for slab in np.array_split(np.arange(len(variables)), min(n_slabs, len(variables))):
        run.check()
        touched, rows = np.unique(pools[slab], return_inverse=True)
        membership = csr_array((np.ones(len(slab)), (rows, np.arange(len(slab)))))
        pooled[touched] += membership @ problem.unary.dense(variables[slab])
    return pooled


def _cheapest_among(run: Run, chosen: Array) -> Array:
    """Return the labelling (n_variables,) in which each variable takes its cheapest label of `chosen`."""
    problem = run.problem
    variables = problem.unary.variables_inside()
    labels = np.zeros(problem.n_variables, np.int32)
    labels[variables] = chosen[0]
    least = np.full(len(variables), math.inf)
    for label in chosen:
        run.check()
        costs = problem.unary.at(variables, np.full(len(variables), label, np.int32))
        labels[variables[costs < least]] = label
        np.minimum(least, costs, out=least)
    return labels
