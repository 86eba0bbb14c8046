"""All the moves of a small model of pairs in one call, since Python would take longer than the cuts.

The kernel strings together the engine's own kernels, and makes the moves that the engine would make.
Whatever needs more care, such as a broken constraint or a clamped gain, is left to the engine.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut.flow._network import OUTSIDE, Network, new_network
from cliquecut.flow._roof import new_repulsions
from cliquecut.flow._search import WORK, Search, new_search
from cliquecut.flow._topology import Graph, sort_arcs
from cliquecut.flow._trees import grow, plant
from cliquecut.model._rows import DenseRows, cost_of, length_of
from cliquecut.model._sums import Energy, Running, Subtotal, accumulate
from cliquecut.moves._kinds import Exchange, Expand
from cliquecut.moves.network._change import is_gain, unary_change
from cliquecut.moves.network._pairs import (
    Lanes,
    PairCost,
    Pairs,
    new_lanes,
    pair_change,
    pair_cost,
    shared_cost,
    write_pairs,
)
from cliquecut.moves.network._quanta import PEAK_GAIN, VIOLATION, Quanta, exact_quanta, fine_quanta, slack_of
from cliquecut.moves.network._variables import (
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
from cliquecut.problem._problem import Problem

_SHIFT = 10
_MOST_VARIABLES = 1 << _SHIFT  # they are one chunk; past this many, kept flows pay
_MOST_PAIRS, _MOST_LABELS = 2**13, 64
_WORK = 2**25  # steps after which the kernel gives up, so that Ctrl-C is heard
_LARGEST_EXACT = 2.0**29
_DONE, _NEEDS_QUANTA, _GAVE_UP = range(3)
_ALL = np.empty(0, bool)


class Moved(NamedTuple):
    labels: Array
    first: Energy  # of the start
    energy: Energy
    slack: float  # the most by which the labels can miss the optimum; inf if that is not known


class _Bench(NamedTuple):
    """Room for the largest small model. Each thread keeps one, since making it takes as long as a solve."""

    network: Network
    search: Search
    target: Target
    lanes: Lanes
    room: Array
    other: Array
    role: Array
    counts: Array  # by label
    order: Array
    starts: Array
    chunks: Array
    changed: Array
    held: Array
    offsets: Array


class _Benches(threading.local):
    def __init__(self) -> None:
        n = _MOST_VARIABLES
        graph = Graph(np.empty(n + 3, np.uint32), np.empty((2 * _MOST_PAIRS, 2), np.uint32))
        network = new_network(graph, n, _MOST_PAIRS)
        target = Target(network.capacity, network.excess, np.empty(0, np.int32), new_repulsions(0))
        self.bench = _Bench(
            network,
            new_search(n),
            target,
            new_lanes(),
            new_room(),
            other=np.empty(n, np.int32),
            role=np.empty(n, np.uint8),
            counts=np.empty(_MOST_LABELS, np.int64),
            order=np.empty(_MOST_LABELS, np.int64),
            starts=np.zeros(2, np.int64),
            chunks=np.zeros(1, np.uint32),
            changed=np.zeros(1, bool),
            held=np.empty(0),
            offsets=np.zeros(2, np.uint32),
        )
        self.exact = exact_quanta()


_BENCHES = _Benches()


def move_at_once(problem: Problem, start: Array | None) -> Moved | None:
    """From a labelling or the cheapest labels: one cut if there are two labels, else all expansions.

    Returns None if the engine must do it.
    """
    n, unary = problem.n_variables, problem.unary
    if (
        n > _MOST_VARIABLES
        or not 1 < problem.n_labels <= _MOST_LABELS
        or (pairs := _pairs_of(problem)) is None
    ):
        return None
    if not isinstance(rows := unary.rows, DenseRows):
        return None
    labels = unary.cheapest() if start is None else start.copy()
    model = rows, _ALL if unary.inside is None else unary.inside, *pairs
    quanta = _BENCHES.exact
    outcome, first, last, rise = _make_moves(*model, quanta, labels, _BENCHES.bench)
    if outcome == _NEEDS_QUANTA:
        quanta = fine_quanta(
            problem.scale, 1 + 8 * int(np.bincount(pairs[0].ravel()).max()), stores_flows=False
        )
        outcome, first, last, rise = _make_moves(*model, quanta, labels, _BENCHES.bench)
    if outcome != _DONE:
        return None
    slack = math.inf
    if problem.n_labels == 2 and rise < quanta.loss_limit / quanta.per_cost:
        slack = slack_of(quanta, n + 2, [(len(pairs[1]), 2)])
    return Moved(labels, Energy().plus([Subtotal(first, 0)]), Energy().plus([Subtotal(last, 0)]), slack)


def _pairs_of(problem: Problem) -> tuple[Array, Array, Array, PairCost] | None:
    """The scopes, presence, weights and cost of all cliques, if they are few, and pairs of one cost."""
    parts, cost = [], None
    for term in problem.terms:
        if term.groups is not None:
            return None
        for part in term.parts:
            own = shared_cost(term, part, problem.n_labels) if part.size == 2 else None
            if own is None or not (cost is None or own.is_like(cost)):
                return None
            cost = own
            parts.append(part)
    if (
        cost is None
        or problem.label_set_cost is not None
        or sum([len(p.present) for p in parts]) > _MOST_PAIRS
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
    bench: _Bench,
) -> tuple[int, Running, Running, float]:
    """Improve `labels`. Returns how that went, the energy before and after, and a cost's largest rise."""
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
    order = bench.order[: length_of(unary, 0)]
    _by_popularity(labels, bench.counts, order)
    quiet, turn, left, rise = 0, 0, _WORK, 0.0
    opening, is_swap = Opening(unary, bench.held, quanta, bench.network.excess), len(order) == 2
    while quiet < len(order):
        if is_swap:
            open_chunks(variables, bench.chunks, Exchange(0, 1), opening, bench.room)
        else:
            open_chunks(variables, bench.chunks, Expand(order[turn % len(order)]), opening, bench.room)
        write_pairs(pairs, bench.chunks, variables, quanta, bench.target, is_swap, bench.lanes)
        join_chunks(variables, bench.chunks, bench.search)
        plant(bench.network, bench.search)
        if left < 0 or quanta.notes[PEAK_GAIN] or not grow(bench.network, bench.search, left):
            return _GAVE_UP, first, first, 0.0
        left -= bench.search.counters[WORK] + n + len(present)
        gains, risen = _conclude(bench, variables, unary, pairs)
        # An exact expansion leaves nothing for the same one to gain.
        is_exact = quanta.are_exact and not quanta.notes[VIOLATION]
        quiet = len(order) if is_swap else int(is_exact) if gains else quiet + 1
        turn, rise = turn + 1, max(rise, risen)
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
def _by_popularity(labels: Array, counts: Array, order: Array) -> None:
    """The order of `by_popularity`, by an insertion sort."""
    counts[: len(order)] = 0
    for label in labels:
        counts[u32(label)] += 1
    for label in range(len(order)):
        place = label
        while place and counts[order[place - 1]] < counts[label]:
            order[place], place = order[place - 1], place - 1
        order[place] = label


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
