"""The kernel that makes all the moves of a small model of pairs, and the workspace in which it does so.

It strings together the engine's own kernels, and makes the moves that the engine would make. It gives up on
whatever needs more care, such as a broken constraint or a clamped gain.
"""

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
from cliquecut.model._rows import DenseRows, cost_of, length_of
from cliquecut.model._sums import Running, accumulate
from cliquecut.moves._kinds import Exchange, Expand
from cliquecut.moves.network._change import is_gain, unary_change
from cliquecut.moves.network._pairs import (
    PairBatch,
    Pairs,
    new_pair_batch,
    pair_change,
    pair_cost,
    write_pairs,
)
from cliquecut.moves.network._quanta import (
    PEAK_GAIN,
    VIOLATION,
    Quanta,
    exact_quanta,
)
from cliquecut.moves.network._variables import (
    FLIPPED,
    Opening,
    Variables,
    commit,
    discard,
    join_chunks,
    new_cost_buffer,
    open_chunks,
    read_cut,
)
from cliquecut.moves.network._writers import Target
from cliquecut.problem._pair_costs import PairCost

CHUNK_BITS = 13  # a chunk has 2 ** this many nodes, so all variables are one chunk
# The size of the workspace.
MOST_VARIABLES = 2**CHUNK_BITS
MOST_PAIRS = 2**15
MOST_DISTANCE_LABELS = 64  # the most labels for which a pair cost may be a distance, and not a table

_MOST_WORK = 2**25  # steps of the max-flow after which the kernel gives up, so that Ctrl-C is heard
_LARGEST_EXACT = 2.0**29  # whole costs below this are used as they are; the engine has the same limit

# The outcomes of `make_moves`.
DONE = 0
NEEDS_ROUNDING = 1  # it was given exact quanta, but the costs are not all small integers
GAVE_UP = 2


class _Workspace(NamedTuple):
    """Room for the largest small model. Its content means nothing between calls, but for the last cut."""

    network: Network
    search: Search
    target: Target  # the network's arrays, as `write_pairs` takes them
    batch: PairBatch
    scratch: Array  # for `open_chunks`
    other: Array  # (MOST_VARIABLES,) int32, for `Variables.other`
    role: Array  # (MOST_VARIABLES,) uint8, for `Variables.role`
    starts: Array  # (2,) the one chunk's first pair, and the end of its pairs
    chunks: Array  # (1,) the list of all chunks
    changed: Array  # (1,) bool: the last cut moved some variable
    current_unary: Array  # empty, since unary costs are read from their rows
    offsets: Array  # (2,) zeros, unused since the pairs are listed


class _PerThread(threading.local):
    """What each thread keeps from call to call, since making it takes as long as a solve."""

    def __init__(self) -> None:
        graph = Graph(np.empty(MOST_VARIABLES + 3, np.uint32), np.empty((2 * MOST_PAIRS, 2), np.uint32))
        network = new_network(graph, MOST_VARIABLES, MOST_PAIRS)
        self.workspace = _Workspace(
            network=network,
            search=new_search(MOST_VARIABLES),
            target=Target(network.capacity, network.excess, np.empty(0, np.int32), new_repulsions(0)),
            batch=new_pair_batch(),
            scratch=new_cost_buffer(),
            other=np.empty(MOST_VARIABLES, np.int32),
            role=np.empty(MOST_VARIABLES, np.uint8),
            starts=np.zeros(2, np.int64),
            chunks=np.zeros(1, np.uint32),
            changed=np.zeros(1, bool),
            current_unary=np.empty(0),
            offsets=np.zeros(2, np.uint32),
        )
        self.exact_quanta = exact_quanta()


PER_THREAD = _PerThread()


@kernel
def make_moves(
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
    workspace: _Workspace,
) -> tuple[int, Running, Running, float]:
    """Improve a labelling by expansions and swaps, until none helps or the sweeps are used up.

    Args:
        movable: (n_variables,) bool, or empty if all are.
        scopes: (2, n_pairs) uint32.
        present: (n_pairs,) bool.
        weights: (n_pairs,), or (1,) if all are equal.
        quanta: its notes are overwritten.
        labels: (n_variables,) int32, updated in place.
        moves, sweeps, expands_ties: the fields of a `Schedule`; `moves` is (n_moves, 2).
        workspace: overwritten. It ends with the residual capacities of the last cut.

    Returns:
        The outcome, the energy before and after, and the largest rise of any one cost that a cut chose.
    """
    n = len(labels)
    network = workspace.network
    search = workspace.search
    chunks = workspace.chunks
    variables = Variables(labels, workspace.other[:n], workspace.role[:n], movable, CHUNK_BITS)
    workspace.starts[1] = len(present)
    pairs = Pairs(scopes, workspace.offsets, present, weights, cost, workspace.starts, 0, 1)
    first_energy = _energy(variables, unary, pairs)
    if not math.isfinite(first_energy[0]):
        return GAVE_UP, first_energy, first_energy, 0.0
    if quanta.are_exact and not _are_small_integers(variables, unary, pairs):
        return NEEDS_ROUNDING, first_energy, first_energy, 0.0
    _reset(workspace, n, scopes, quanta)

    opening = Opening(unary, workspace.current_unary, quanta, network.excess)
    n_useless = 0  # moves in a row that are known to gain nothing
    work_left = _MOST_WORK
    largest_rise = 0.0
    for turn in range(sweeps * len(moves)):
        if n_useless == len(moves):
            break
        n_useless += 1
        alpha = moves[turn % len(moves), 0]
        beta = moves[turn % len(moves), 1]
        is_swap = alpha != beta

        # Build the move's network.
        if is_swap:
            open_chunks(variables, chunks, Exchange(alpha, beta), opening, workspace.scratch)
        else:
            open_chunks(variables, chunks, Expand(alpha), opening, workspace.scratch)
        join_chunks(variables, chunks, search)
        n_free = search.counters[N_NODES]
        if not n_free:
            continue
        if expands_ties and not is_swap:
            _flip_roles(variables, search.nodes[:n_free], network.excess)
        has_flipped_roles = is_swap or expands_ties
        write_pairs(pairs, chunks, variables, quanta, workspace.target, has_flipped_roles, workspace.batch)

        # Cut it.
        plant(network, search)
        if work_left < 0 or quanta.notes[PEAK_GAIN] or not grow(network, search, work_left):
            return GAVE_UP, first_energy, first_energy, 0.0
        # Passing over a fixed variable or pair takes about an eighth of the time that writing one does.
        writing_work = (n + len(present)) * max(n_free, n // 8) // n
        work_left -= search.counters[WORK] + writing_work

        has_helped, rise = _conclude(workspace, variables, unary, pairs)
        largest_rise = max(largest_rise, rise)
        if has_helped:  # an exact move leaves nothing for the same one to gain
            n_useless = int(quanta.are_exact and not quanta.notes[VIOLATION])
    return DONE, first_energy, _energy(variables, unary, pairs), largest_rise


@helper
def _is_inside(variables: Variables, u: int) -> bool:
    return not len(variables.movable) or bool(variables.movable[u])


@helper
def _energy(variables: Variables, unary: DenseRows, pairs: Pairs) -> Running:
    """Return the energy of the current labels, as a compensated sum."""
    labels = variables.label
    total = (0.0, 0.0, 0.0)
    for u in range(len(labels)):
        if _is_inside(variables, u):
            total = accumulate(total, cost_of(unary, u, labels[u]))
    for pair in range(len(pairs.present)):
        if pairs.present[pair]:
            total = accumulate(total, pair_cost(pairs, pair, labels))
    return total


@helper
def _is_small_integer(cost: float) -> bool:
    return (cost == np.floor(cost)) & (abs(cost) < _LARGEST_EXACT)  # type: ignore[no-any-return]


@helper
def _are_small_integers(variables: Variables, unary: DenseRows, pairs: Pairs) -> bool:
    """Return True if every cost is a small integer, but for unary costs of inf."""
    all_fit = True
    for u in range(len(variables.label)):
        if _is_inside(variables, u):
            for label in range(length_of(unary, u)):
                cost = cost_of(unary, u, label)
                all_fit &= _is_small_integer(cost) | (cost == math.inf)
    largest_pair_cost = min(pairs.cost.cap, MOST_DISTANCE_LABELS**pairs.cost.power)
    for cost in pairs.cost.table.flat:
        all_fit &= _is_small_integer(cost)
        largest_pair_cost = max(largest_pair_cost, abs(cost))
    for weight in pairs.weights:
        all_fit &= _is_small_integer(weight) & _is_small_integer(weight * largest_pair_cost)
    return all_fit and _is_small_integer(largest_pair_cost)


@helper
def _reset(workspace: _Workspace, n_variables: int, scopes: Array, quanta: Quanta) -> None:
    """Give the workspace an empty network on the pairs `scopes`, (2, n_pairs), and zero `quanta.notes`."""
    quanta.notes[:] = 0
    workspace.search.counters[:] = 0
    workspace.search.queued[:n_variables] = False
    workspace.network.side[:n_variables] = OUTSIDE
    workspace.network.capacity[: scopes.size] = 0
    graph: Graph = workspace.network.topology  # type: ignore[assignment]
    start = graph.start[: n_variables + 3]
    start[:] = 0
    sort_arcs(scopes, Graph(start, graph.links))


@helper
def _flip_roles(variables: Variables, nodes: Array, excess: Array) -> None:
    """Let `nodes`, (n,), take their other label on the sink side, which is where a cut leaves ties.

    This writes their roles, and negates their entries of `excess`, (n_nodes,).
    """
    for u in nodes:
        variables.role[u] = FLIPPED
        excess[u] = -excess[u]


@helper
def _conclude(
    workspace: _Workspace, variables: Variables, unary: DenseRows, pairs: Pairs
) -> tuple[bool, float]:
    """Read the cut, take the nodes out of the network, and accept the new labels if they gain.

    Returns:
        True if they did, and the largest rise of any one cost.
    """
    chunks = workspace.chunks
    read_cut(variables, chunks, workspace.network.side, workspace.changed)
    workspace.network.side[: len(variables.label)] = OUTSIDE
    workspace.search.counters[:] = 0
    if not workspace.changed[0]:
        return False, 0.0

    unary_sum, unary_lost, unary_size, unary_forbidden, unary_rise = unary_change(
        variables, chunks, unary, workspace.current_unary
    )
    pair_sum, pair_lost, pair_size, pair_forbidden, pair_rise = pair_change(
        pairs, chunks, variables, workspace.changed
    )
    change = unary_sum + unary_lost + (pair_sum + pair_lost)
    has_helped = is_gain(change, unary_size + pair_size, unary_forbidden + pair_forbidden)
    if has_helped:
        commit(variables, chunks, unary, workspace.current_unary)
    else:
        discard(variables, chunks)
    return has_helped, max(unary_rise, pair_rise)
