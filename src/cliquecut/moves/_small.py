"""All the moves of a small model of pairs in one kernel call, since Python would take longer than the cuts.

This module decides which models qualify, and prepares their arrays for `_small_kernel.py`.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._rows import DenseRows, dense_rows
from cliquecut.model._sums import Energy, Subtotal
from cliquecut.moves._finer_cut import decided_labels, needs_finer_cut
from cliquecut.moves._small_kernel import (
    DONE,
    MOST_DISTANCE_LABELS,
    MOST_PAIRS,
    MOST_VARIABLES,
    NEEDS_ROUNDING,
    PER_THREAD,
    make_moves,
)
from cliquecut.moves._spread import quanta_for_arrays
from cliquecut.moves.network._pairs import (
    most_table_labels,
)
from cliquecut.moves.network._quanta import (
    cut_error_bound,
    fine_quanta,
)
from cliquecut.problem._pair_costs import PairCost
from cliquecut.problem._problem import Problem


class _Size(NamedTuple):
    """Limits on the size of a model."""

    n_variables: int
    n_labels: int
    n_pairs: int

    def holds(self, n_variables: int, n_labels: int, n_pairs: int) -> bool:
        return n_variables <= self.n_variables and 1 < n_labels <= self.n_labels and n_pairs <= self.n_pairs


# Up to this size the engine keeps no flows either, so both make the same moves.
_LARGEST_PROBLEM = _Size(n_variables=2**10, n_labels=MOST_DISTANCE_LABELS, n_pairs=2**13)
# Bare arrays need not end as the engine would. At about this size, its kept flows make up for its Python.
_LARGEST_ARRAYS = _Size(n_variables=MOST_VARIABLES, n_labels=256, n_pairs=MOST_PAIRS)

_ALL_MOVABLE = np.empty(0, bool)
_ALL_PRESENT = np.ones(MOST_PAIRS, bool)
UNTIL_CONVERGED = 2**40  # a number of sweeps that no run reaches


class Schedule(NamedTuple):
    """Moves to repeat in order, until none helps or the sweeps are used up."""

    moves: Array  # (n_moves, 2) int64: a row (α, β) swaps two labels, and a row (α, α) expands one
    sweeps: int = UNTIL_CONVERGED
    expands_ties: bool = False  # of equally good expansions take the largest, not the smallest


_ONE_CUT = Schedule(np.array([[0, 1]], np.int64), 1)


class Moved(NamedTuple):
    """The end of all moves."""

    labels: Array  # (n_variables,) int32
    first: Energy  # the energy of the start
    energy: Energy
    cut_error: float  # the most by which `energy` can miss the optimum; inf if that is not known
    decided: Array | None = None  # (n_variables,) for `cut_finer`, if a finer cut must follow


class _ListedPairs(NamedTuple):
    """All the pairs of a model, in the order of `make_moves`'s arguments."""

    scopes: Array  # (2, n_pairs) uint32
    present: Array  # (n_pairs,) bool
    weights: Array  # (n_pairs,), or (1,) if all are equal
    cost: PairCost


def is_small(n_variables: int, n_labels: int, n_pairs: int = 0) -> bool:
    """Return True if `move_arrays` takes a model of this size."""
    return _LARGEST_ARRAYS.holds(n_variables, n_labels, n_pairs)


def move_at_once(
    problem: Problem, start: Array | None, *, expansions: bool = True, swaps: bool = False
) -> Moved | None:
    """Make one cut if there are two labels, or else expansions and then swaps until none helps.

    Args:
        start: (n_variables,), not changed; by default the cheapest labels.

    Returns:
        The labels and their energy, or None if the model is one for the engine.
    """
    n = problem.n_variables
    unary = problem.unary
    if not _LARGEST_PROBLEM.holds(n, problem.n_labels, 0):
        return None
    pairs = _pairs_of(problem)
    rows = unary.rows
    if pairs is None or not isinstance(rows, DenseRows):
        return None
    labels = unary.cheapest() if start is None else start.copy()
    movable = _ALL_MOVABLE if unary.inside is None else unary.inside
    model = (rows, movable, *pairs)

    workspace = PER_THREAD.workspace
    quanta = PER_THREAD.exact_quanta
    energies = []
    for schedule in _schedules(labels, problem.n_labels, expansions=expansions, swaps=swaps):
        outcome, before, after, largest_rise = make_moves(*model, quanta, labels, *schedule, workspace)
        if outcome == NEEDS_ROUNDING:
            # At most this many rounded costs meet at a node: its unary one, and 8 for each of its pairs.
            load = 1 + 8 * int(np.bincount(pairs.scopes.ravel()).max())
            quanta = fine_quanta(problem.scale, load, stores_flows=False)
            outcome, before, after, largest_rise = make_moves(*model, quanta, labels, *schedule, workspace)
        if outcome != DONE:
            return None
        energies += [before, after]

    cut_error = math.inf
    decided = None
    paid_clamped_cost = largest_rise >= quanta.loss_limit / quanta.per_cost
    if problem.n_labels == 2 and not paid_clamped_cost:
        cut_error = cut_error_bound(quanta, n + 2, [(len(pairs.present), 2)])
        if cut_error < math.inf and needs_finer_cut(problem, cut_error):
            decided = decided_labels(workspace.network, n, cut_error * quanta.per_cost)
    first_energy = Energy().plus([Subtotal(energies[0], 0)])
    last_energy = Energy().plus([Subtotal(energies[-1], 0)])
    return Moved(labels, first_energy, last_energy, cut_error, decided)


def move_arrays(
    unary: Array, scopes: Array, weights: Array, table: Array, start: Array, schedule: Schedule
) -> Array | None:
    """Follow a schedule on bare arrays, which spares building a `Model` and measuring its scale.

    The sizes must pass `is_small`, and the indices must be in range. No argument is changed.

    Args:
        unary: (n_variables, n_labels).
        scopes: (2, n_pairs).
        weights: (n_pairs,).
        table: (n_labels, n_labels); the label of a pair's first member chooses the row.
        start: (n_variables,).

    Returns:
        The int32 labels, or None if the costs need the checks or the care that a `Model` gets.
    """
    unary = unary.astype(np.float64, order="C")
    scopes = scopes.astype(np.uint32, order="C")
    weights = weights.astype(np.float64)
    table = table.astype(np.float64, order="C")
    quanta = quanta_for_arrays(unary, scopes, weights, table)
    if quanta is None:
        return None
    labels = start.astype(np.int32)
    pairs = _ListedPairs(scopes, _ALL_PRESENT[: len(weights)], weights, PairCost(table))
    workspace = PER_THREAD.workspace
    outcome = make_moves(dense_rows(unary), _ALL_MOVABLE, *pairs, quanta, labels, *schedule, workspace)[0]
    return labels if outcome == DONE else None


@functools.lru_cache(maxsize=16)
def all_expansions(n_labels: int) -> Array:
    """List the expansion of each label, as `Schedule.moves`. The array is shared, so do not change it."""
    return np.repeat(np.arange(n_labels, dtype=np.int64), 2).reshape(-1, 2)


@functools.lru_cache(maxsize=16)
def all_swaps(n_labels: int) -> Array:
    """List the swaps (0, 1), (0, 2), ..., (1, 2), ..., as `Schedule.moves`. The array is shared."""
    return np.stack(np.triu_indices(n_labels, 1), axis=1).astype(np.int64, order="C")


def _schedules(labels: Array, n_labels: int, *, expansions: bool, swaps: bool) -> list[Schedule]:
    """Order the moves as the engine does: labels that many variables have go first."""
    if n_labels == 2:
        return [_ONE_CUT]
    order = (-np.bincount(labels, minlength=n_labels)).argsort(kind="stable")
    schedules = []
    if expansions:
        schedules.append(Schedule(order.take(all_expansions(n_labels))))
    if swaps:
        schedules.append(Schedule(order.take(all_swaps(n_labels))))
    return schedules


def _pairs_of(problem: Problem) -> _ListedPairs | None:
    """Return all cliques as one list, if they are few and are all pairs with the same cost; or else None."""
    if problem.label_set_cost is not None:
        return None
    parts = []
    cost = None
    for term in problem.terms:
        if term.groups is not None:
            return None
        for part in term.parts:
            part_cost = problem.pair_cost(term, part, most_table_labels(part))
            if part_cost is None or (cost is not None and not part_cost.is_like(cost)):
                return None
            cost = part_cost
            parts.append(part)
    if cost is None or sum([len(part.present) for part in parts]) > _LARGEST_PROBLEM.n_pairs:
        return None
    if len(parts) == 1 and not parts[0].is_stencil:
        return _ListedPairs(parts[0].scopes, parts[0].present, parts[0].weights, cost)
    listed = [(part, part.ids()) for part in parts]
    weights = np.concatenate([part.weights_of(ids) for part, ids in listed])
    scopes = np.concatenate([part.members(ids) for part, ids in listed], axis=1)
    return _ListedPairs(scopes, np.ones(len(weights), bool), weights, cost)
