"""One move as a network: build it where needed, cut it, and price the cut."""

import copy
import functools
import itertools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from cliquecut._jit import Array
from cliquecut.flow._cut import Cut
from cliquecut.flow._hubs import Hubs
from cliquecut.flow._network import SOURCE, Network, new_network, save_flows
from cliquecut.flow._roof import new_repulsions, solve_roof
from cliquecut.flow._search import new_search
from cliquecut.model._rows import Rows
from cliquecut.moves._driver import Driver
from cliquecut.moves._kinds import NodeMove
from cliquecut.moves.network._change import Change, Sums, listed_change, unary_change
from cliquecut.moves.network._group_hubs import add_group_hubs
from cliquecut.moves.network._label_set_hubs import add_label_set_hubs
from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._quanta import PEAK_GAIN, Quanta
from cliquecut.moves.network._region import ChunkRange, Region, all_chunks
from cliquecut.moves.network._slabs import Slabs, slab_boundaries, slab_cuts
from cliquecut.moves.network._variables import Variables, join_chunks, read_cut
from cliquecut.moves.network._worker import Task, Worker
from cliquecut.moves.network._writers import Target

# A move on more than this share of the chunks takes in all, which needs no book-keeping. A round choice.
_WHOLE_SHARE = 0.8
# The most slabs that are solved as models of their own. Each needs one spare place in the search's lists.
MOST_ZONES = 64


class CurrentLabelling(Protocol):
    """The labelling that moves start from."""

    variables: Variables
    rows: Rows
    current_unary: Array  # (n_variables,) or empty; see `current_cost`


class MoveNetwork:
    """The network of an engine. Each move calls `build`, `cut`, `read` and `price`, in that order.

    If flows are kept, every capacity is zero between moves, so a move need only write the chunks that it
    works on. Otherwise each move writes them all.
    """

    def __init__(
        self,
        run: Driver,
        layout: Layout,
        labelling: CurrentLabelling,
        new_worker: Callable[..., Worker],
        dtype: type[np.integer],
        *,
        threads: int,
        roof: bool,
    ) -> None:
        self._run = run
        self._layout = layout
        self._labelling = labelling
        self.singles = np.empty(0, np.int64)  # see write_tables
        self._network = new_network(layout.topology, layout.n_nodes, layout.n_edges, dtype)
        self.region = Region(all_chunks(layout))
        uses_roof = roof and layout.tables is None
        self._repulsions = new_repulsions(layout.n_edges if uses_roof else 0)
        # All repulsions go into one list, so they need a single thread.
        boundaries = None if len(self._repulsions.rows) else slab_boundaries(layout, self.region, threads)
        search = new_search(layout.n_nodes + max(threads, MOST_ZONES))
        self._cut = Cut(self._network, search, layout.tables, run.check)
        new_worker = functools.partial(new_worker, layout, labelling.variables)
        self._worker = new_worker(self._cut)
        self._new_worker = new_worker
        self._slabs = (
            None if boundaries is None else Slabs(run, layout, self.region, boundaries, self._cut, new_worker)
        )
        self.label_set_cost = run.problem.label_set_cost
        self.leaves_supply = False  # whether the last cut had a gain before any hubs joined

    def zones(self, boundaries: Array) -> list["MoveNetwork"]:
        """Return a view of this network for each slab, without the chunks' cliques that reach another slab.

        Slab s has the chunks `boundaries[s]` to `boundaries[s + 1]`.
        """
        crossing, _ = self.region.seams(boundaries)
        cuts = slab_cuts(self._layout, self._cut, boundaries)
        views = []
        for (first, end), cut in zip(itertools.pairwise(boundaries.tolist()), cuts, strict=True):
            view = copy.copy(self)
            view.narrow_to(self.region.span._replace(first=first, end=end, dropped=crossing), cut)
            views.append(view)
        return views

    def narrow_to(self, span: ChunkRange, cut: Cut) -> None:
        """Restrict this copy of a network to a range of chunks, with a cut of its own and one thread."""
        self.region = Region(span)
        self._cut = cut
        self._worker = self._new_worker(cut)
        self._slabs = None

    def clear(self) -> None:
        """Let the last move's nodes leave the network."""
        self.region.clear()
        self._cut.clear()

    def serve(self, run: Driver) -> None:
        """Take checks, threads and random numbers from another run from now on."""
        self._run = run
        self._cut.check = run.check
        if self._slabs is not None:
            self._slabs.run = run

    @property
    def residuals(self) -> Network:
        """The network as the last cut left it, until `read`."""
        return self._network

    @property
    def has_hubs(self) -> bool:
        """True if groups or a label-set cost are priced. They tie distant variables, so moves take in all."""
        return self.label_set_cost is not None or bool(self._layout.groups)

    def build(self, move: NodeMove, chunks: Array | None, flows: Array, quanta: Quanta) -> None:
        """Write a move into the network.

        Args:
            chunks: (n_chunks,) flags of those to start with, or None for all.
            flows: (edges,) the kept flow to start from, or empty.
        """
        target = Target(self._network.capacity, self._network.excess, flows, self._repulsions)
        self._task = Task(move, self._labelling.rows, self._labelling.current_unary, target, self.singles)
        self._quanta = quanta
        self.clear()
        quanta.notes.fill(0)
        self._repulsions.size[0] = 0
        self._take_in(chunks, self._slabs)

    def _take_in(self, chunks: Array | None, slabs: Slabs | None = None) -> None:
        """Add the flagged chunks, (n_chunks,), or all, to the move. With `slabs`, threads cut them too."""
        span = self.region.span
        if chunks is not None and np.count_nonzero(chunks) > _WHOLE_SHARE * (span.end - span.first):
            chunks = None
        variables = self._labelling.variables
        lists = self.region.extend(chunks)
        opened, written, inside = lists
        if slabs is not None and slabs.is_worthwhile(inside):
            opened, written, inside = slabs.cut(self._task, variables, lists, self._quanta)
        self._worker.build(self._task, opened, written, self._quanta)
        join_chunks(variables, inside, self._cut.search)

    def cut(self, *, clamp_gains: bool) -> bool:
        """Find the minimum cut. With kept flows, the move spreads as far as that reaches.

        Returns False, with no cut to read, if a gain is too large for the quanta and may not be clamped.
        """
        layout = self._layout
        region = self.region
        cut = self._cut
        rings = 1

        def must_give_up() -> bool:
            if clamp_gains or not self._quanta.notes[PEAK_GAIN]:
                return False
            self._save(region.written, self._task.target.flows[:0])  # only zeroes the capacities
            return True

        while not must_give_up():
            cut.solve()
            if region.is_whole or not len(self._task.target.flows):
                break
            frontier = np.zeros(layout.n_chunks, bool)
            if not cut.mark_frontier(frontier, layout.shift):
                break
            # The source side has reached the region's edge. Doubling the margin keeps the rounds few.
            self._take_in(region.widen(frontier, rings))
            rings *= 2
        else:
            return False
        if self.has_hubs:
            cut = self._with_hubs()
            if must_give_up():
                return False
            cut.solve()
        if self._repulsions.size[0]:
            order = self._run.rng.permutation(self._run.problem.n_variables)
            solve_roof(cut, self._repulsions, order, self._run.check)
        if cut is not self._cut:
            self._network.side[:] = cut.network.side[: len(self._network.side)]
        return True

    def _with_hubs(self) -> Cut:
        """Return a cut that goes on from the solved one, with the hubs of groups and label-set costs."""
        variables = self._labelling.variables
        quanta = self._quanta
        self.leaves_supply = bool((self._network.side == SOURCE).any())
        hubs = Hubs(self._network)
        for groups in self._layout.groups:
            add_group_hubs(groups, variables, quanta, hubs)
        cost = self.label_set_cost
        if cost is not None:
            excess = None if hubs else self._network.excess
            add_label_set_hubs(cost, cost.n_labels, self._task.move, variables, excess, quanta, hubs)
        return hubs.attach(self._cut) if hubs else self._cut

    def _save(self, chunks: Array, flows: Array) -> bool:
        """Save the listed chunks' flows and zero their capacities. Return False if a flow did not fit."""
        limit = 2 ** (8 * flows.itemsize - 1) - 1
        return save_flows(self._network.capacity, self._layout.edge_starts, chunks, flows, limit)

    def _each(self, function: Callable[..., Any], *chunks: Array) -> list[Any]:
        """Call a function with a worker and lists of chunks, shared among threads if they are many."""
        if self._slabs is not None and self._slabs.is_worthwhile(chunks[0][::4]):
            return self._slabs.each(function, *chunks)
        return [function(self._worker, *chunks)]

    def read(self, flows: Array | None) -> tuple[Array, bool]:
        """Fix the variables that the cut does not move, and save the flow in `flows`, (edges,), if given.

        Returns:
            Flags, (n_chunks,), of the chunks with a variable that moves, and True if the flow was saved
            exactly.
        """
        changed = np.zeros(self._layout.n_chunks, bool)

        def read(_: Worker, opened: Array, written: Array) -> bool:
            read_cut(self._labelling.variables, opened, self._network.side, changed)
            return flows is not None and self._save(written, flows) and len(flows) > 0

        return changed, all(self._each(read, self.region.opened, self.region.written))

    def price(self, changed: Array) -> Change:
        """Return the change of the unaries, cliques and groups if the variables that `read` left free move.

        `changed`, (n_chunks,), flags their chunks.
        """
        labelling = self._labelling
        touched = changed.copy()
        variables = labelling.variables
        chunks = changed.nonzero()[0].astype(np.uint32)

        def price(worker: Worker, owners: Array, chunks: Array) -> list[Sums]:
            unary = unary_change(variables, chunks, labelling.rows, labelling.current_unary)
            return [unary, *worker.price(owners, touched)]

        shares = self._each(price, self.region.owners(chunks), chunks)
        sums = list(itertools.chain.from_iterable(shares))
        for groups in self._layout.groups:
            sums.append(listed_change(groups.costs(variables.label), groups.costs(variables.other)))
        return Change(chunks, touched, sums)
