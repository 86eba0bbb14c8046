"""The move engine: it offers every variable a second label, and keeps the best mixture that a cut finds."""

import contextlib
import copy
import functools
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._memory import spare_bytes
from cliquecut.model._rows import DenseRows, SparseRows
from cliquecut.model._sums import Energy
from cliquecut.moves._colouring import colouring_of
from cliquecut.moves._driver import Driver
from cliquecut.moves._finer_cut import decided_labels, needs_finer_cut
from cliquecut.moves._kept_flows import KeptFlows
from cliquecut.moves._kinds import Exchange, Expand, Fuse, Move, NodeMove, NodeOffer, Offer, Relabel
from cliquecut.moves._labelling import Labelling
from cliquecut.moves.network._change import Change, subtotal_change
from cliquecut.moves.network._layout import Layout, estimated_bytes
from cliquecut.moves.network._move_network import MoveNetwork
from cliquecut.moves.network._precision import choose_precision
from cliquecut.moves.network._quanta import Quanta, coarser, cut_error_bound, has_bounded
from cliquecut.moves.network._variables import keep_chunks_with
from cliquecut.moves.network._worker import Worker
from cliquecut.problem._problem import Problem

# Flows are kept for this many edges in all, or for a few to each unary cost past a variable's second.
# Candidates need more, since their colours outnumber the labels of one variable.
_FLOW_BUDGET, _FLOWS_EACH = 22_500_000, {DenseRows: 2, SparseRows: 6}
_WAY_OUT = "give the unaries as a Dask array, to solve block by block"


class Writing(NamedTuple):
    """How cliques that are not submodular enter the network."""

    bound: str = "auto"  # the name of their upper bound
    guaranteed: bool = False  # it keeps to the premises of SoSPD's theorem
    all_tables: bool = False  # every clique is a table, which has duals to read
    roof: bool = False  # pairs that repel need no bound


class Engine:
    """Improves a labelling by moves. One that `lasts` serves run after run, and is told of edits between."""

    def __init__(self, run: Driver, writing: Writing = Writing(), *, lasts: bool = False) -> None:  # noqa: B008
        self.run, self.problem, self.writing, self.lasts = run, run.problem, writing, lasts
        problem, n = run.problem, run.problem.n_variables
        budget = max(
            _FLOW_BUDGET, _FLOWS_EACH[type(problem.unary.rows)] * (len(problem.unary.values) - 2 * n)
        )
        needed = estimated_bytes(problem, writing.all_tables, writing.roof)
        spare_bytes(needed, 0, "each move", _WAY_OUT)
        self.layout = layout = Layout(problem, all_tables=writing.all_tables)
        self.labelling = Labelling(problem, layout, run.labels, run.best, lasts=lasts)
        if problem.label_set_cost is None:
            run.offer(self.labelling.view, run.best)  # which frees the run's own copy
        keeps_flows = layout.n_chunks > 1 and layout.tables is None and not writing.roof
        keeps_flows &= lasts or problem.n_labels > 2
        may_narrow = not lasts and not writing.roof
        self._precision = choose_precision(problem, layout, keeps_flows=keeps_flows, may_narrow=may_narrow)
        self.quanta = self._precision.quanta(problem)
        self.network = self._new_network()

        colouring = colouring_of(problem, run.check)
        wanted = problem.n_labels if colouring is None else len(colouring.labels)
        wanted = (wanted if lasts else min(wanted, budget // max(1, layout.n_edges))) * keeps_flows
        # Free memory may allow fewer flows than the budget does, but must not change which moves are made.
        self.room_for_flows = wanted
        each = max(1, self._precision.flow().itemsize * layout.n_edges)
        count = int(spare_bytes(needed, wanted * each, "each move", _WAY_OUT)) // each
        self.flows = KeptFlows(count, layout.n_edges, self._precision.flow, layout.n_chunks)
        # The most that any cut since this was reset may have missed: rounding, or inf under a bound or clamp.
        self.slack = 0.0
        # With two labels: those of the last whole cut that rounding cannot have changed, if that is in doubt.
        self.decided: Array | None = None
        self.is_busy = False  # true within a move, and so after one was interrupted
        self.is_silent = False  # it changes labels without keeping their energy or telling the run
        self.tracks_slack = problem.n_labels == 2

    def _new_network(self) -> MoveNetwork:
        bound, guaranteed, all_tables, roof = self.writing
        new_worker = functools.partial(Worker, bound=bound, guaranteed=guaranteed)
        threads = 1 if all_tables else self.run.threads  # duals depend on which maximal flow is found
        return MoveNetwork(
            self.run,
            self.layout,
            self.labelling,
            new_worker,
            self._precision.capacity,
            threads=threads,
            roof=roof,
        )

    @property
    def labels(self) -> Array:
        """Flat, and not to be changed or kept."""
        return self.labelling.view()

    @property
    def energy(self) -> Energy:
        return self.labelling.energy

    def move(self, move: Move, key: Hashable = None) -> bool:
        """Make a move if it lowers the energy, and tell whether it did. A move that recurs has a key."""
        version, self.is_busy = self.flows.version, True
        by_node = self._by_node(move)
        chunks = self._select(by_node, key)
        certified = self.flows.is_certified(key)
        if chunks is None or chunks.any():
            certified = self._attempt(by_node, chunks, self._flows_of(move, key), self.quanta)
        if key is not None:
            self.flows.note_move(key, version, certified=certified)
        self.is_busy = False
        (self.run.check if self.is_silent else self.run.step)()
        return self.flows.version > version

    def _by_node(self, move: Move) -> NodeMove:
        if isinstance(move, Offer):
            return self.labelling.offer(move)
        return Fuse(self.layout.to_nodes(move.proposal)) if isinstance(move, Fuse) else move

    def _select(self, move: NodeMove, key: Hashable) -> Array | None:
        """Flags of the chunks where a move must start, or None for all."""
        if self.network.has_hubs:
            return None
        chunks = self.flows.doubted(key)
        if isinstance(move, NodeOffer):
            return move.chunks if chunks is None else chunks & move.chunks
        if isinstance(move, Exchange | Relabel) and self.layout.n_chunks > 1:
            chunks = np.ones(self.layout.n_chunks, bool) if chunks is None else chunks
            first = move.alpha if isinstance(move, Exchange) else move.beta
            keep_chunks_with(self.labelling.variables, first, move.beta, chunks)
        return chunks

    def _flows_of(self, move: Move, key: Hashable) -> Array:
        """Moves to one label share their flows, each on its own edges."""
        if isinstance(move, Exchange):  # with two labels, its flow is where the expansions go on from
            return self.flows.of(move.beta) if self.problem.n_labels == 2 else self.flows.none
        if key is None:
            return self.flows.none
        return self.flows.of(move.alpha if isinstance(move, Expand | Relabel) else key)

    def _attempt(self, move: NodeMove, chunks: Array | None, flows: Array, quanta: Quanta) -> bool:
        """Returns whether the kept flow now proves the move useless wherever nothing changes."""
        if self._cut(move, chunks, flows, quanta, clamp_gains=False):
            return self._conclude(move, flows, quanta)
        self._attempt(move, None, flows[:0], coarser(quanta))
        slack = self.slack  # the finer cut can only improve on that one
        self._cut(move, None, flows, quanta, clamp_gains=True)
        certified = self._conclude(move, flows, quanta)
        self.slack = slack if isinstance(move, Exchange) else math.inf
        self.decided = None  # the gains were clamped
        return certified

    def _conclude(self, move: NodeMove, flows: Array, quanta: Quanta) -> bool:
        """Read the cut, price it, and accept it if it gains. Returns as `_attempt` does."""
        network = self.network
        if isinstance(move, Exchange) and self.problem.n_labels == 2:
            self.decided = self._decided(quanta)
        changed, certified = network.read(flows if self.flows else None)
        certified &= not (network.has_hubs and network.leaves_supply) and not isinstance(move, Exchange)
        if has_bounded(quanta):
            self.run.note_bounded_move()
        if self.tracks_slack:
            self.slack = max(self.slack, self._rounding(quanta))
        if not changed.any():
            return certified
        change = self._price(changed, with_label_set=network.label_set_cost is not None)
        if change.largest_rise >= quanta.loss_limit / quanta.per_cost:
            self.slack = math.inf
        if not change.is_gain:
            self.labelling.reject(change)
            return certified and network.has_hubs
        if network.label_set_cost is not self.problem.label_set_cost:  # it was ignored, but is still paid
            change = self._with_label_set(change)
        self._accept(change)
        return certified

    def _cut(
        self, move: NodeMove, chunks: Array | None, flows: Array, quanta: Quanta, *, clamp_gains: bool
    ) -> bool:
        self.network.build(move, chunks, flows, quanta)
        return self.network.cut(clamp_gains=clamp_gains)

    def _price(self, changed: Array, *, with_label_set: bool) -> Change:
        change = self.network.price(changed)
        return self._with_label_set(change) if with_label_set else change

    def _with_label_set(self, change: Change) -> Change:
        variables, costs = self.labelling.variables, self.labelling.label_set_costs
        change.sums.append(subtotal_change(costs(variables.label), costs(variables.other)))
        return change

    def _accept(self, change: Change) -> None:
        self.flows.note_change(change.touched)
        if self.is_silent:
            self.labelling.commit(change)
            return
        self.labelling.accept(change)
        if self.problem.label_set_cost is None:
            self.run.offer(self.labelling.view, self.energy)
        elif self.energy <= self.run.best:  # dropping labels may take the engine uphill later
            self.run.offer(self.labels.copy(), self.energy)

    def _decided(self, quanta: Quanta) -> Array | None:
        """Return the last cut's certain labels, by variable; None if none are needed or known."""
        error = self._rounding(quanta)
        if error == math.inf or self.layout.tables is not None or not needs_finer_cut(self.problem, error):
            return None
        by_node = decided_labels(self.network.residuals, self.layout.n_nodes, error * quanta.per_cost)
        return self.layout.to_variables(by_node)

    def _rounding(self, quanta: Quanta) -> float:
        """By how much the last cut may have missed its best result."""
        if self.energy.forbidden:
            return math.inf
        cliques = [(len(part.cliques.present), part.cliques.size) for part in self.layout.parts]
        steps = self.problem.n_variables + sum(3 * len(groups.members) for groups in self.layout.groups) + 2
        label_set = self.labelling.label_set_costs(self.labelling.variables.label)
        return cut_error_bound(quanta, steps, cliques) + 1e-14 * sum(
            abs(part.finite[0]) for part in label_set
        )

    @contextlib.contextmanager
    def ignoring_label_set(self) -> Iterator[None]:
        """Let moves minimise the other terms alone. The energy stays the true one, and may rise."""
        self.network.label_set_cost = None
        self.flows.note_change()
        try:
            yield
        finally:
            self.network.label_set_cost = self.problem.label_set_cost
            self.flows.note_change()

    def impose(self, labels: Array) -> None:
        """Go to another labelling, even a worse one."""
        by_node = self.layout.to_nodes(labels)
        nodes = np.flatnonzero(by_node != self.labelling.variables.label)
        was_busy, self.is_busy = self.is_busy, True
        if (change := self._forced(nodes, by_node[nodes])) is not None:
            self._accept(change)
        self.is_busy = was_busy

    def _forced(self, nodes: Array, labels: Array) -> Change | None:
        if not len(nodes):
            return None
        self.labelling.variables.other[nodes], self.labelling.variables.role[nodes] = labels, 1
        with_label_set = self.problem.label_set_cost is not None
        return self._price(self.layout.chunks_of(nodes), with_label_set=with_label_set)

    @contextlib.contextmanager
    def exploring(self) -> Iterator[None]:
        """Let the labels go anywhere. The engine then takes the better of their end and the run's best."""
        self.run.offer(self.labels.copy(), self.energy)
        self.is_silent = True
        try:
            yield
        finally:
            self.is_silent, self.labelling.energy = False, self.run.price(self.labels)
            self.run.offer(self.labels.copy(), self.energy)
        self.impose(self.run.labels)

    def place(self, labels: Array) -> None:
        """As `impose`, but unpriced: for use while exploring."""
        self.labelling.place(self.layout.to_nodes(labels))
        self.flows.doubt_all()

    def zones(self, edges: Array, keys: Iterable[Hashable]) -> list["Engine"]:
        """Engines for slabs of chunks, which share this one's arrays and can move at once.

        They leave out the cliques between slabs, and tell the run nothing; `join` ends their work.
        """
        for key in keys:
            self.flows.of(key)
        self.network.clear()
        self.is_busy, views = True, []
        for network in self.network.zones(edges):
            span, view = network.region.span, copy.copy(self)
            view.network, view.flows = network, self.flows.zone(span.first, span.end)
            view.quanta, view.is_silent = self.quanta._replace(notes=np.zeros(32)), True
            views.append(view)
        return views

    def join(self, zones: list["Engine"], edges: Array, keys: Iterable[Hashable]) -> None:
        for zone in zones:
            zone.network.clear()
        self.flows.join([zone.flows for zone in zones], keys, self.network.region.seams(edges)[1])
        self.labelling.energy, self.is_busy = self.run.price(self.labels), False
        self.run.offer(self.labelling.view, self.energy)

    # Between runs

    def can_serve(self, problem: Problem) -> bool:
        return problem is self.problem and not self.is_busy and self._suits(self.quanta)

    def _suits(self, quanta: Quanta) -> bool:
        """Whether these are as fine as the costs now ask for, and not much finer."""
        own = self._precision.quanta(self.problem)
        return 0.95 <= quanta.per_cost / own.per_cost <= 4 and quanta.loss_limit <= own.loss_limit

    def serve(self, run: Driver) -> None:
        """Go on under another run, from its best labelling."""
        self.run = run
        self.network.serve(run)
        if run.best is not self.energy:
            self.impose(run.labels)

    def reload(self, variables: Array) -> None:
        """Take in edits of these variables' unary costs, and move those whose label is now out of reach."""
        self.is_busy, labelling, nodes = True, self.labelling, self.layout.nodes_of(variables)
        labelling.reload(variables)
        self.flows.note_change(self.network.region.widen(self.layout.chunks_of(nodes), 1))
        cheapest = labelling.unary.cheapest(nodes)
        with np.errstate(invalid="ignore"):
            far = (
                labelling.current_unary[nodes] - labelling.unary.at(nodes, cheapest)
                > self.quanta.largest_gain / 2
            )
        if (change := self._forced(nodes[far], cheapest[far])) is not None:
            labelling.accept(change)
            self.flows.note_change(change.touched)
        self.is_busy = False

    def inherit(self, old: "Engine") -> None:
        """Go on from the flows of an engine whose problem had other weights, or that was interrupted."""
        differing = self.layout.reweighted_chunks(old.layout)
        if differing is None:
            return
        if not self._suits(old.quanta):
            self.flows.start_from(old.flows, self.quanta.per_cost / old.quanta.per_cost)
            return
        self.quanta, self.slack = old.quanta, old.slack
        self.flows = old.flows
        moved = np.flatnonzero(old.labelling.variables.label != self.labelling.variables.label)
        self.flows.note_change(differing | self.network.region.widen(self.layout.chunks_of(moved), 1))
        if old.is_busy:
            self.flows.doubt_all()
