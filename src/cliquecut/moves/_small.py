"""All the moves of a small model of pairs in one call, since Python would take longer than the cuts.

The kernel strings together the engine's own kernels, and makes the moves that the engine would make.
Whatever needs more care, such as a broken constraint or a clamped gain, is left to the engine.
"""

import functools
import math
import threading
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut.flow._network import OUTSIDE, Network, new_network
from cliquecut.flow._roof import new_repulsions
from cliquecut.flow._search import N_NODES, WORK, Search, new_search
from cliquecut.flow._topology import Graph, sort_arcs
from cliquecut.flow._trees import grow, plant
from cliquecut.model._rows import DenseRows, cost_of, dense_rows, length_of
from cliquecut.model._sums import Energy, Running, Subtotal, accumulate
from cliquecut.moves._finer_cut import decided_labels, needs_finer_cut
from cliquecut.moves._kinds import Exchange, Expand
from cliquecut.moves._spread import quanta_for_arrays
from cliquecut.moves.network._change import is_gain, unary_change
from cliquecut.moves.network._pairs import (
    PairBatch,
    Pairs,
    most_table_labels,
    new_pair_batch,
    pair_change,
    pair_cost,
    write_pairs,
)
from cliquecut.moves.network._quanta import (
    PEAK_GAIN,
    VIOLATION,
    Quanta,
    cut_error_bound,
    exact_quanta,
    fine_quanta,
)
from cliquecut.moves.network._variables import (
    FLIPPED,
    Opening,
    Variables,
    commit,
    discard,
    join_chunks,
    new_room,
    open_chunks,
    read_cut,
)
from cliquecut.moves.network._writers import Target
from cliquecut.problem._pair_costs import PairCost
from cliquecut.problem._problem import Problem


class _Size(NamedTuple):
    n_variables: int
    n_labels: int
    n_pairs: int

    def holds(self, n_variables: int, n_labels: int, n_pairs: int) -> bool:
        return n_variables <= self.n_variables and 1 < n_labels <= self.n_labels and n_pairs <= self.n_pairs


_SHIFT = 13  # all variables are one chunk
# Up to this size the engine keeps no flows either, so both make the same moves.
_LARGEST_PROBLEM = _Size(n_variables=2**10, n_labels=64, n_pairs=2**13)
# Bare arrays need not end as the engine would. At about this size, its kept flows make up for its Python.
_LARGEST_ARRAYS = _Size(n_variables=2**_SHIFT, n_labels=256, n_pairs=2**15)
_MOST_LABELS = _LARGEST_PROBLEM.n_labels
_MOST_PAIRS = _LARGEST_ARRAYS.n_pairs
_WORK = 2**25  # steps after which the kernel gives up, so that Ctrl-C is heard
_LARGEST_EXACT = 2.0**29
_DONE, _NEEDS_QUANTA, _GAVE_UP = range(3)
_ALL = np.empty(0, bool)
_PRESENT = np.ones(_MOST_PAIRS, bool)
UNTIL_CONVERGED = 2**40  # a number of sweeps that no run reaches


class Schedule(NamedTuple):
    """Moves to repeat in order, until none helps or the sweeps are used up."""

    moves: Array  # (n_moves, 2) int64: a row (α, β) swaps two labels, and a row (α, α) expands one
    sweeps: int = UNTIL_CONVERGED
    expands_ties: bool = False  # of equally good expansions take the largest, not the smallest


_ONE_CUT = Schedule(np.array([[0, 1]], np.int64), 1)


class Moved(NamedTuple):
    labels: Array
    first: Energy  # of the start
    energy: Energy
    slack: float  # the most by which the labels can miss the optimum; inf if that is not known
    decided: Array | None = None  # (n_variables,) if a finer cut must follow: as `cut_finer` takes them


class _Bench(NamedTuple):
    """Room for the largest small model. Each thread keeps one, since making it takes as long as a solve."""

    network: Network
    search: Search
    target: Target
    lanes: PairBatch
    room: Array
    other: Array
    role: Array
    starts: Array
    chunks: Array
    changed: Array
    held: Array
    offsets: Array


class _Benches(threading.local):
    def __init__(self) -> None:
        n = _LARGEST_ARRAYS.n_variables
        graph = Graph(np.empty(n + 3, np.uint32), np.empty((2 * _MOST_PAIRS, 2), np.uint32))
        network = new_network(graph, n, _MOST_PAIRS)
        target = Target(network.capacity, network.excess, np.empty(0, np.int32), new_repulsions(0))
        self.bench = _Bench(
            network,
            new_search(n),
            target,
            new_pair_batch(),
            new_room(),
            other=np.empty(n, np.int32),
            role=np.empty(n, np.uint8),
            starts=np.zeros(2, np.int64),
            chunks=np.zeros(1, np.uint32),
            changed=np.zeros(1, bool),
            held=np.empty(0),
            offsets=np.zeros(2, np.uint32),
        )
        self.exact = exact_quanta()


_BENCHES = _Benches()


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
        None if the engine must do it.
    """
    n = problem.n_variables
    unary = problem.unary
    if not _LARGEST_PROBLEM.holds(n, problem.n_labels, 0) or (pairs := _pairs_of(problem)) is None:
        return None
    if not isinstance(rows := unary.rows, DenseRows):
        return None
    labels = unary.cheapest() if start is None else start.copy()
    model = rows, _ALL if unary.inside is None else unary.inside, *pairs
    schedules = _schedules(labels, problem.n_labels, expansions=expansions, swaps=swaps)
    quanta = _BENCHES.exact
    energies = []
    for schedule in schedules:
        outcome, before, after, rise = _make_moves(*model, quanta, labels, *schedule, _BENCHES.bench)
        if outcome == _NEEDS_QUANTA:
            load = 1 + 8 * int(np.bincount(pairs[0].ravel()).max())
            quanta = fine_quanta(problem.scale, load, stores_flows=False)
            outcome, before, after, rise = _make_moves(*model, quanta, labels, *schedule, _BENCHES.bench)
        if outcome != _DONE:
            return None
        energies += [before, after]
    first = energies[0]
    last = energies[-1]
    slack = math.inf
    decided = None
    if problem.n_labels == 2 and rise < quanta.loss_limit / quanta.per_cost:
        slack = cut_error_bound(quanta, n + 2, [(len(pairs[1]), 2)])
        if slack < math.inf and needs_finer_cut(problem, slack):
            decided = decided_labels(_BENCHES.bench.network, n, slack * quanta.per_cost)
    return Moved(
        labels, Energy().plus([Subtotal(first, 0)]), Energy().plus([Subtotal(last, 0)]), slack, decided
    )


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
    pairs = scopes, _PRESENT[: len(weights)], weights, PairCost(table)
    outcome = _make_moves(dense_rows(unary), _ALL, *pairs, quanta, labels, *schedule, _BENCHES.bench)[0]
    return labels if outcome == _DONE else None


@functools.lru_cache(maxsize=16)
def all_expansions(n_labels: int) -> Array:
    """List the expansion of each label, as `Schedule.moves`. The array is shared, so do not change it."""
    return np.repeat(np.arange(n_labels, dtype=np.int64), 2).reshape(-1, 2)


@functools.lru_cache(maxsize=16)
def all_swaps(n_labels: int) -> Array:
    """List the swaps (0, 1), (0, 2), ..., (1, 2), ..., as `all_expansions` does the expansions."""
    return np.stack(np.triu_indices(n_labels, 1), axis=1).astype(np.int64, order="C")


def _schedules(labels: Array, n_labels: int, *, expansions: bool, swaps: bool) -> list[Schedule]:
    """Order the moves as the engine does: labels that many variables hold go first."""
    if n_labels == 2:
        return [_ONE_CUT]
    order = (-np.bincount(labels, minlength=n_labels)).argsort(kind="stable")
    kinds = [all_expansions] * expansions + [all_swaps] * swaps
    return [Schedule(order.take(moves_of(n_labels))) for moves_of in kinds]


def _pairs_of(problem: Problem) -> tuple[Array, Array, Array, PairCost] | None:
    """The scopes, presence, weights and cost of all cliques, if they are few, and pairs of one cost."""
    parts, cost = [], None
    for term in problem.terms:
        if term.groups is not None:
            return None
        for part in term.parts:
            own = problem.pair_cost(term, part, most_table_labels(part))
            if own is None or not (cost is None or own.is_like(cost)):
                return None
            cost = own
            parts.append(part)
    if (
        cost is None
        or problem.label_set_cost is not None
        or sum([len(p.present) for p in parts]) > _LARGEST_PROBLEM.n_pairs
    ):
        return None
    if len(parts) == 1 and not parts[0].is_stencil:
        return parts[0].scopes, parts[0].present, parts[0].weights, cost
    listed = [(part, part.ids()) for part in parts]
    weights = np.concatenate([part.weights_of(ids) for part, ids in listed])
    scopes = np.concatenate([part.members(ids) for part, ids in listed], axis=1)
    return scopes, np.ones(len(weights), bool), weights, cost


@kernel
def _make_moves(
    unary: DenseRows,
    movable: Array,
    scopes: Array,
    present: Array,
    weights: Array,
    cost: PairCost,
    quanta: Quanta,
    labels: Array,
    moves: Array,
    sweeps: int,
    expands_ties: bool,
    bench: _Bench,
) -> tuple[int, Running, Running, float]:
    """Improve `labels` in place by a `Schedule`, whose fields are arguments here.

    Returns:
        How that went, the energy before and after, and the largest rise of one cost.
    """
    n = len(labels)
    variables = Variables(labels, bench.other[:n], bench.role[:n], movable, _SHIFT)
    bench.starts[1] = len(present)
    pairs = Pairs(scopes, bench.offsets, present, weights, cost, bench.starts, 0, 1)
    first = _energy(variables, unary, pairs)
    if not math.isfinite(first[0]):
        return _GAVE_UP, first, first, 0.0
    if quanta.are_exact and not _are_small_integers(variables, unary, pairs):
        return _NEEDS_QUANTA, first, first, 0.0
    _clear(bench, variables, scopes, quanta)
    opening = Opening(unary, bench.held, quanta, bench.network.excess)
    quiet = 0  # moves in a row that are known to gain nothing
    left = _WORK
    rise = 0.0
    for turn in range(sweeps * len(moves)):
        if quiet == len(moves):
            break
        alpha = moves[turn % len(moves), 0]
        beta = moves[turn % len(moves), 1]
        is_swap = alpha != beta
        if is_swap:
            open_chunks(variables, bench.chunks, Exchange(alpha, beta), opening, bench.room)
        else:
            open_chunks(variables, bench.chunks, Expand(alpha), opening, bench.room)
        join_chunks(variables, bench.chunks, bench.search)
        n_free = bench.search.counters[N_NODES]
        quiet += 1
        if not n_free:
            continue
        if expands_ties and not is_swap:
            _flip_roles(variables, bench.search.nodes[:n_free], bench.network.excess)
        write_pairs(
            pairs, bench.chunks, variables, quanta, bench.target, is_swap or expands_ties, bench.lanes
        )
        plant(bench.network, bench.search)
        if left < 0 or quanta.notes[PEAK_GAIN] or not grow(bench.network, bench.search, left):
            return _GAVE_UP, first, first, 0.0
        # Passing over a fixed variable or pair takes a small part of the time that writing one does.
        left -= bench.search.counters[WORK] + (n + len(present)) * max(n_free, n // 8) // n
        gains, risen = _conclude(bench, variables, unary, pairs)
        rise = max(rise, risen)
        if gains:  # an exact move leaves nothing for the same one to gain
            quiet = int(quanta.are_exact and not quanta.notes[VIOLATION])
    return _DONE, first, _energy(variables, unary, pairs), rise


@helper
def _is_inside(variables: Variables, u: int) -> bool:
    return not len(variables.movable) or bool(variables.movable[u])


@helper
def _energy(variables: Variables, unary: DenseRows, pairs: Pairs) -> Running:
    total, label = (0.0, 0.0, 0.0), variables.label
    for u in range(len(label)):
        if _is_inside(variables, u):
            total = accumulate(total, cost_of(unary, u, label[u]))
    for c in range(len(pairs.present)):
        if pairs.present[c]:
            total = accumulate(total, pair_cost(pairs, c, label))
    return total


@helper
def _is_small_integer(cost: float) -> bool:
    return (cost == np.floor(cost)) & (abs(cost) < _LARGEST_EXACT)  # type: ignore[no-any-return]


@helper
def _are_small_integers(variables: Variables, unary: DenseRows, pairs: Pairs) -> bool:
    """Whether every cost is, but for unary ones that forbid."""
    fits, largest = True, min(pairs.cost.cap, _MOST_LABELS**pairs.cost.power)
    for u in range(len(variables.label)):
        if _is_inside(variables, u):
            for label in range(length_of(unary, u)):
                cost = cost_of(unary, u, label)
                fits &= _is_small_integer(cost) | (cost == math.inf)
    for cost in pairs.cost.table.flat:
        fits, largest = fits & _is_small_integer(cost), max(largest, abs(cost))
    for weight in pairs.weights:
        fits &= _is_small_integer(weight) & _is_small_integer(weight * largest)
    return fits and _is_small_integer(largest)


@helper
def _clear(bench: _Bench, variables: Variables, scopes: Array, quanta: Quanta) -> None:
    """Set the bench up for a model, whatever the last one left."""
    n = len(variables.label)
    graph: Graph = bench.network.topology  # type: ignore[assignment]
    start = graph.start[: n + 3]
    start[:], quanta.notes[:], bench.search.counters[:] = 0, 0, 0
    bench.search.queued[:n], bench.network.side[:n], bench.network.capacity[: scopes.size] = False, OUTSIDE, 0
    sort_arcs(scopes, Graph(start, graph.links))


@helper
def _flip_roles(variables: Variables, nodes: Array, excess: Array) -> None:
    """Let these nodes take their other label on the sink side, which is where a cut leaves ties."""
    for u in nodes:
        variables.role[u] = FLIPPED
        excess[u] = -excess[u]


@helper
def _conclude(bench: _Bench, variables: Variables, unary: DenseRows, pairs: Pairs) -> tuple[bool, float]:
    """Read the cut, empty the network, and accept a gain. Tells if it was one, and the largest rise."""
    chunks = bench.chunks
    read_cut(variables, chunks, bench.network.side, bench.changed)
    bench.network.side[: len(variables.label)], bench.search.counters[:] = OUTSIDE, 0
    if not bench.changed[0]:
        return False, 0.0
    own = unary_change(variables, chunks, unary, bench.held)
    shared = pair_change(pairs, chunks, variables, bench.changed)
    gains = is_gain(own[0] + own[1] + (shared[0] + shared[1]), own[2] + shared[2], own[3] + shared[3])
    if gains:
        commit(variables, chunks, unary, bench.held)
    else:
        discard(variables, chunks)
    return gains, max(own[4], shared[4])
