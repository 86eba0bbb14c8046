"""One move: offer every variable a second label, and keep the best mixture that a minimum cut finds.

A move has five steps:

1. Select the chunks of nodes that changed since it was last made (`_kept_flows.py`).
2. Build its network there, starting from the flow that it last ended with (`network/_writers.py`).
3. Cut it, and take in more chunks while the flow reaches their border (`network/_move_network.py`).
4. Price the cut at the true costs, in float64 (`network/_change.py`).
5. Accept it if the energy falls (`_labelling.py`). The flow is kept either way.

The old flow proves that nothing can be gained elsewhere, so the labels are those of a move on all nodes.
"""

import contextlib
import copy
import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._memory import spare_bytes
from cliquecut.model._rows import DenseRows, SparseRows
from cliquecut.model._sums import Energy
from cliquecut.moves._colouring import Colouring, colouring_of, known_labels, ranks_among
from cliquecut.moves._driver import Driver
from cliquecut.moves._finer_cut import decided_labels, needs_finer_cut
from cliquecut.moves._kinds import Exchange, Expand, Fuse, Move, NodeMove, NodeOffer, Offer, Relabel
from cliquecut.moves.engine._kept_flows import KeptFlows
from cliquecut.moves.engine._labelling import Labelling
from cliquecut.moves.engine._zones import zone_boundaries
from cliquecut.moves.network._change import Change, subtotal_change
from cliquecut.moves.network._layout import Layout, estimated_bytes
from cliquecut.moves.network._move_network import MoveNetwork
from cliquecut.moves.network._precision import choose_precision
from cliquecut.moves.network._quanta import Quanta, coarser, cut_error_bound, fine_quanta, has_bounded
from cliquecut.moves.network._variables import MOVING, keep_chunks_with
from cliquecut.moves.network._worker import Worker
from cliquecut.problem._label_sets import LabelSetTerm

# A move that recurs, with the key under which its flow is kept.
KeyedMove = tuple[Hashable, Move]

# The budget for kept flows, in edges summed over all flows, is the larger of the next two. Moves past it
# are cut from zero flow, which is slower. The first is 45 or 90 MB, at 2 or 4 bytes an edge.
_FLOW_BUDGET = 22_500_000
# Edges for each unary cost. A little over three keep every label's flow on a 6-connected volume,
# and so a voxel's cost level. Candidates need more, since their colours outnumber one variable's labels.
_FLOWS_PER_UNARY = {DenseRows: 3.1, SparseRows: 6}
# How many times finer the quanta of a proof are. It multiplies one cut's error by about twice the number
# of labels, which this makes up for. A round choice.
_PROOF_REFINEMENT = 2**6
# The relative error of a float64 sum of label-set costs: about 50 roundings.
_FLOAT_ERROR = 1e-14
# The length of a zone's `Quanta.notes`: 256 bytes, so that no two threads write to one cache line.
_PADDED_NOTES = 32

_MEMORY_ADVICE = "give the unaries as a Dask array, to solve block by block"


class NetworkOptions(NamedTuple):
    """The way in which cliques that are not submodular enter a move's network."""

    bound: str = "auto"  # the name of their submodular upper bound
    guaranteed: bool = False  # keep to the premises of SoSPD's theorem
    all_tables: bool = False  # write every clique as a table, so that it has duals to read
    roof: bool = False  # solve pairs that repel by roof duality, without a bound


class Engine:
    """A labelling that moves improve. It starts at the run's best, and offers the run what it finds.

    Attributes:
        run: the run that it serves. Read-only.
        problem: the run's problem. Read-only.
    """

    def __init__(
        self,
        run: Driver,
        options: NetworkOptions = NetworkOptions(),  # noqa: B008
        *,
        is_editable: bool = False,
    ) -> None:
        """Allocate the network. An editable engine is one that a `WarmStart` can take to the next run."""
        problem = run.problem
        self.run = run
        self.problem = problem
        self._options = options

        network_bytes = estimated_bytes(problem, options.all_tables, options.roof)
        spare_bytes(network_bytes, 0, "each move", _MEMORY_ADVICE)
        layout = Layout(problem, all_tables=options.all_tables)
        self._layout = layout
        self._labelling = Labelling(problem, layout, run.labels, run.best, is_editable=is_editable)
        if problem.label_set_cost is None:
            run.offer(self._labelling.view, run.best)  # which frees the run's own copy

        keeps_flows = layout.n_chunks > 1 and layout.tables is None and not options.roof
        keeps_flows &= is_editable or problem.n_labels > 2
        may_narrow = not is_editable and not options.roof
        self._precision = choose_precision(problem, layout, keeps_flows=keeps_flows, may_narrow=may_narrow)
        self._quanta = self._precision.quanta(problem)
        self._network = self._new_network()

        # Moves are chosen by the budget alone. Free memory may allow fewer flows, which only slows them.
        self._n_budgeted_flows = self._count_flows(is_editable=is_editable) if keeps_flows else 0
        flow_bytes = max(1, self._precision.flow().itemsize * layout.n_edges)
        room = spare_bytes(network_bytes, self._n_budgeted_flows * flow_bytes, "each move", _MEMORY_ADVICE)
        n_flows = int(room) // flow_bytes
        self._flows = KeptFlows(n_flows, layout.n_edges, self._precision.flow, layout.n_chunks)

        # A bound on (energy after a cut) - (best energy that the move could reach), over all cuts since the
        # last reset. It comes from rounding costs to integers, and is inf if a cost was clamped or made
        # submodular.
        self._cut_error = 0.0
        self._tracks_cut_error = problem.n_labels == 2
        # (n_variables,) after a cut of two labels that was no proof: the labels that rounding cannot have
        # changed, or UNDECIDED.
        self._decided: Array | None = None
        self._is_mid_change = False  # true within a move, and so after one was interrupted
        self._is_silent = False  # labels change without an update of their energy, and the run is not told
        self._uses_kept_flows = True

    def _new_network(self) -> MoveNetwork:
        options = self._options
        new_worker = functools.partial(Worker, bound=options.bound, guaranteed=options.guaranteed)
        threads = 1 if options.all_tables else self.run.threads  # duals depend on which maximal flow is found
        return MoveNetwork(
            self.run,
            self._layout,
            self._labelling,
            new_worker,
            self._precision.capacity,
            threads=threads,
            roof=options.roof,
        )

    def _count_flows(self, *, is_editable: bool) -> int:
        """Return how many flows to keep: one for each label or colour, as far as the budget goes."""
        problem = self.problem
        colouring = colouring_of(problem, self.run.check)
        wanted = problem.n_labels if colouring is None else len(colouring.labels)
        if is_editable:
            return wanted
        budget = max(
            _FLOW_BUDGET, int(_FLOWS_PER_UNARY[type(problem.unary.rows)] * len(problem.unary.values))
        )
        return min(wanted, budget // max(1, self._layout.n_edges))

    # What callers may read

    @property
    def labels(self) -> Array:
        """The current labelling, (n_variables,). Do not change it, and copy it to keep it."""
        return self._labelling.view()

    @property
    def energy(self) -> Energy:
        return self._labelling.energy

    @property
    def label_set_cost(self) -> LabelSetTerm | None:
        """The label-set cost that moves now pay: None if there is none, or within `ignoring_label_set`."""
        return self._network.label_set_cost

    @property
    def label_counts(self) -> Array:
        """The number of variables that have each of the problem's `known_labels`."""
        known = known_labels(self.problem)
        return np.bincount(ranks_among(known, self._labelling.variables.label), minlength=len(known))

    @property
    def has_hubs(self) -> bool:
        """True if groups or a label-set cost tie distant variables, so that every move takes in all."""
        return self._network.has_hubs

    @property
    def keeps_all_flows(self) -> bool:
        """True if the budget has room for the flow of every label's expansion."""
        return self._n_budgeted_flows == self.problem.n_labels

    # What callers may do

    def move(self, move: Move, key: Hashable = None) -> bool:
        """Make a move if it lowers the energy, and return True if it did.

        Give a move that recurs a key. It is then redone only around changes, from the flow that it left.
        """
        if not self._uses_kept_flows:
            key = None
        version = self._flows.version
        self._is_mid_change = True
        by_node = self._by_node(move)
        chunks = self._select(by_node, key)
        is_certified = self._flows.is_certified(key)
        if chunks is None or chunks.any():
            is_certified = self._attempt(by_node, chunks, self._flow_of(move, key), self._quanta)
        if key is not None:
            self._flows.note_move(key, version, is_certified=is_certified)
        self._is_mid_change = False
        if self._is_silent:
            self.run.check()
        else:
            self.run.step()
        return self._flows.version > version

    def converge(
        self, moves: Sequence[KeyedMove], *, sweeps: int | None = None, in_zones: bool = False
    ) -> None:
        """Repeat moves in order until none helps, or until each has been made `sweeps` times.

        With `in_zones`, a large problem that starts cold first converges slab by slab, on many threads.
        """
        moves = [(key, self._by_node(move) if isinstance(move, Offer) else move) for key, move in moves]
        if in_zones:
            self._converge_in_zones(moves)
        n_useless = 0  # moves in a row
        n_turns = None if sweeps is None else sweeps * len(moves)
        for key, move in itertools.islice(itertools.cycle(moves), n_turns):
            has_helped = not self._flows.is_settled(key) and self.move(move, key)
            n_useless = 0 if has_helped else n_useless + 1
            if n_useless == len(moves):
                return

    def impose(self, labels: Array) -> None:
        """Go to another labelling, (n_variables,), even a worse one."""
        by_node = self._layout.to_nodes(labels)
        nodes = np.flatnonzero(by_node != self._labelling.variables.label)
        was_mid_change = self._is_mid_change
        self._is_mid_change = True
        if len(nodes):
            self._accept(self._price_relabelling(nodes, by_node[nodes]))
        self._is_mid_change = was_mid_change

    def offers_by_colour(self, colouring: Colouring) -> list[NodeOffer]:
        """Return, for each colour, the move that offers its labels to all variables that list them."""
        return self._labelling.offers_by_colour(colouring)

    def forget_proofs(self) -> None:
        """Make every keyed move in full next time, since its key may now stand for another move."""
        self._flows.forget_proofs()

    def mirror_flow(self, key: Hashable, opposite: Hashable) -> None:
        """Start `opposite`, if it has no flow yet, from the negated flow of `key`, its mirror image."""
        self._flows.mirror(key, opposite)

    @contextlib.contextmanager
    def ignoring_label_set(self) -> Iterator[None]:
        """Let moves minimise the other terms alone. The energy stays the true one, and may rise."""
        self._network.label_set_cost = None
        self._flows.note_change()
        try:
            yield
        finally:
            self._network.label_set_cost = self.problem.label_set_cost
            self._flows.note_change()

    @contextlib.contextmanager
    def exploring(self) -> Iterator[Callable[[Array], None]]:
        """Let the labels go anywhere, unpriced. Afterwards take the better of their end and the run's best.

        Yields:
            A function that goes to a labelling, (n_variables,), without pricing it.
        """

        def place(labels: Array) -> None:
            self._labelling.place(self._layout.to_nodes(labels))
            self._flows.forget_proofs()

        self.run.offer(self.labels.copy(), self.energy)
        self._is_silent = True
        try:
            yield place
        finally:
            self._is_silent = False
            self._labelling.energy = self.run.price(self.labels)
            self.run.offer(self.labels.copy(), self.energy)
        self.impose(self.run.labels)

    @contextlib.contextmanager
    def proving(self) -> Iterator[Callable[[], float]]:
        """Make moves in full and in finer quanta, so that one which fails to help is a proof.

        Yields:
            A function that returns the most energy that any cut may have missed; inf if that is unknown.
        """
        usual_quanta = self._quanta
        tracked_cut_error = self._tracks_cut_error
        self._flows.forget_proofs()
        self._quanta = self._proving_quanta()
        self._tracks_cut_error = True
        self._uses_kept_flows = self._quanta.are_exact  # finer quanta would overflow the kept flows
        try:
            yield lambda: self._cut_error
        finally:
            self._quanta = usual_quanta
            self._tracks_cut_error = tracked_cut_error
            self._uses_kept_flows = True
            self._flows.forget_proofs()

    def _proving_quanta(self) -> Quanta:
        if self._quanta.are_exact:
            return self._quanta
        quanta = fine_quanta(self.problem.scale, self._layout.load(), stores_flows=False)
        if self.problem.is_whole and quanta.per_cost >= 1:
            return quanta._replace(per_cost=1.0, are_exact=True)
        return quanta._replace(per_cost=quanta.per_cost * _PROOF_REFINEMENT)

    # The steps of a move. `PrimalDual` extends `_cut` and `_accept`.

    def _by_node(self, move: Move) -> NodeMove:
        """Renumber a move from the problem's variables to the network's nodes."""
        if isinstance(move, Offer):
            return self._labelling.offer_by_node(move)
        if isinstance(move, Fuse):
            return Fuse(self._layout.to_nodes(move.proposal))
        return move

    def _select(self, move: NodeMove, key: Hashable) -> Array | None:
        """Return (n_chunks,) flags of the chunks where a move must start, or None for all."""
        if self._network.has_hubs:
            return None
        chunks = self._flows.unproved_chunks(key)
        if isinstance(move, NodeOffer):
            return move.chunks if chunks is None else chunks & move.chunks
        if isinstance(move, Exchange | Relabel) and self._layout.n_chunks > 1:
            if chunks is None:
                chunks = np.ones(self._layout.n_chunks, bool)
            first = move.alpha if isinstance(move, Exchange) else move.beta
            keep_chunks_with(self._labelling.variables, first, move.beta, chunks)
        return chunks

    def _flow_of(self, move: Move, key: Hashable) -> Array:
        """Return the kept flow that a move starts from, (n_edges,), or an empty array if it has none."""
        if isinstance(move, Exchange):  # with two labels, the expansions go on from its flow
            return self._flows.of(move.beta) if self.problem.n_labels == 2 else self._flows.none
        if key is None:
            return self._flows.none
        if isinstance(move, Expand | Relabel):  # moves to one label share a flow, each on its own edges
            return self._flows.of(move.alpha)
        return self._flows.of(key)

    def _attempt(self, move: NodeMove, chunks: Array | None, flow: Array, quanta: Quanta) -> bool:
        """Cut and conclude a move. Return True if its flow now proves it useless wherever nothing changes."""
        if self._cut(move, chunks, flow, quanta, clamp_gains=False):
            return self._conclude(move, flow, quanta)

        # Some gain is too large for these quanta. Take it in coarser ones, then cut again with it clamped.
        self._attempt(move, None, flow[:0], coarser(quanta))
        coarse_error = self._cut_error  # the finer cut can only improve on the coarse one
        self._cut(move, None, flow, quanta, clamp_gains=True)
        is_certified = self._conclude(move, flow, quanta)
        self._cut_error = coarse_error if isinstance(move, Exchange) else math.inf
        self._decided = None
        return is_certified

    def _cut(
        self, move: NodeMove, chunks: Array | None, flow: Array, quanta: Quanta, *, clamp_gains: bool
    ) -> bool:
        """Build a move's network and cut it. Return False if a gain is too large and may not be clamped."""
        self._network.build(move, chunks, flow, quanta)
        return self._network.cut(clamp_gains=clamp_gains)

    def _conclude(self, move: NodeMove, flow: Array, quanta: Quanta) -> bool:
        """Read the cut, price it, and accept it if it gains. Return True if the flow is certified."""
        network = self._network
        if isinstance(move, Exchange) and self.problem.n_labels == 2:
            self._decided = self._decided_labels(quanta)
        changed_chunks, is_certified = network.read(flow if self._flows.has_room else None)
        if isinstance(move, Exchange) or (network.has_hubs and network.leaves_supply):
            is_certified = False
        if has_bounded(quanta):
            self.run.note_bounded_move()
        if self._tracks_cut_error:
            self._cut_error = max(self._cut_error, self._last_cut_error(quanta))
        if not changed_chunks.any():
            return is_certified

        change = self._price(changed_chunks, with_label_set=network.label_set_cost is not None)
        if change.largest_rise >= quanta.loss_limit / quanta.per_cost:  # the cut paid a clamped cost
            self._cut_error = math.inf
        if not change.is_gain:
            self._labelling.reject(change)
            return is_certified and network.has_hubs
        if network.label_set_cost is not self.problem.label_set_cost:  # it was ignored, but is still paid
            self._add_label_set_change(change)
        self._accept(change)
        return is_certified

    def _price(self, changed_chunks: Array, *, with_label_set: bool) -> Change:
        change = self._network.price(changed_chunks)
        if with_label_set:
            self._add_label_set_change(change)
        return change

    def _add_label_set_change(self, change: Change) -> None:
        before = self._labelling.label_set_costs(self._labelling.variables.label)
        after = self._labelling.label_set_costs(self._labelling.variables.other)
        change.sums.append(subtotal_change(before, after))

    def _price_relabelling(self, nodes: Array, labels: Array) -> Change:
        """Mark some nodes as moving to `labels`, as a cut would, and return the change to accept."""
        self._labelling.variables.other[nodes] = labels
        self._labelling.variables.role[nodes] = MOVING
        with_label_set = self.problem.label_set_cost is not None
        return self._price(self._layout.chunks_of(nodes), with_label_set=with_label_set)

    def _accept(self, change: Change) -> None:
        self._flows.note_change(change.touched)
        if self._is_silent:
            self._labelling.commit(change)
            return
        self._labelling.accept(change)
        if self.problem.label_set_cost is None:
            self.run.offer(self._labelling.view, self.energy)
        elif self.energy <= self.run.best:  # a copy, since dropping labels may take the engine uphill later
            self.run.offer(self.labels.copy(), self.energy)

    def _decided_labels(self, quanta: Quanta) -> Array | None:
        """Return the last cut's certain labels, by variable; None if none are needed or known."""
        error = self._last_cut_error(quanta)
        if error == math.inf or self._layout.tables is not None or not needs_finer_cut(self.problem, error):
            return None
        by_node = decided_labels(self._network.residuals, self._layout.n_nodes, error * quanta.per_cost)
        return self._layout.to_variables(by_node)

    def _last_cut_error(self, quanta: Quanta) -> float:
        """Return the most energy by which rounding may have made the last cut miss its best result."""
        if self.energy.forbidden:
            return math.inf
        cliques = [(len(part.cliques.present), part.cliques.size) for part in self._layout.parts]
        n_group_costs = sum(3 * len(groups.members) for groups in self._layout.groups)
        n_other_costs = self.problem.n_variables + n_group_costs + 2
        label_set = self._labelling.label_set_costs(self._labelling.variables.label)
        float_error = _FLOAT_ERROR * sum(abs(part.finite[0]) for part in label_set)
        return cut_error_bound(quanta, n_other_costs, cliques) + float_error

    # Zones, which `_zones.py` explains

    def _converge_in_zones(self, moves: Sequence[KeyedMove]) -> None:
        """From a cold start, let each zone converge by itself. Do nothing where zones do not pay."""
        run = self.run
        keys = [key for key, _ in moves]
        is_cold = run.is_cold and not self._flows.version
        if not is_cold or self._n_budgeted_flows < len(keys) or self.has_hubs or self.problem.n_labels == 2:
            return
        boundaries = zone_boundaries(self._layout, self._network.region)
        if boundaries is None:
            return

        run.offer(self.labels.copy(), self.energy)  # the labels are about to change without their energy
        zones = self._split_into_zones(boundaries, keys)
        try:
            run.map(lambda zone: zone.converge(moves), zones)
        except BaseException:
            run.offer(self.labels.copy())  # what was reached so far
            raise
        self._join_zones(zones, boundaries, keys)
        if run.best < self.energy:
            self.impose(run.labels)

    def _split_into_zones(self, boundaries: Array, keys: list[Hashable]) -> list["Engine"]:
        """Return a silent engine for each zone. They share this one's arrays, and can move at once."""
        for key in keys:
            self._flows.of(key)  # the flows are given out now, so that no threads race for them
        self._network.clear()
        self._is_mid_change = True
        zones = []
        for network in self._network.zones(boundaries):
            span = network.region.span
            zone = copy.copy(self)
            zone._network = network
            zone._flows = self._flows.zone(span.first, span.end)
            zone._quanta = self._quanta._replace(notes=np.zeros(_PADDED_NOTES))
            zone._is_silent = True
            zones.append(zone)
        return zones

    def _join_zones(self, zones: list["Engine"], boundaries: Array, keys: list[Hashable]) -> None:
        for zone in zones:
            zone._network.clear()
        seams = self._network.region.seams(boundaries)[1]
        self._flows.join([zone._flows for zone in zones], keys, seams)
        self._labelling.energy = self.run.price(self.labels)
        self._is_mid_change = False
        self.run.offer(self._labelling.view, self.energy)
