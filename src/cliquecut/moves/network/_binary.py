"""One move as a binary problem: build its network where needed, and cut it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from cliquecut._jit import Array
from cliquecut.flow._cut import Cut
from cliquecut.flow._hubs import Hubs
from cliquecut.flow._network import NO_FLOWS, SOURCE, new_network, save_flows
from cliquecut.flow._roof import new_repulsions, solve_roof
from cliquecut.flow._search import new_search
from cliquecut.moves._change import add_clique_change, add_steps, add_unary_change, combined
from cliquecut.moves.network._group_hubs import add_group_hubs
from cliquecut.moves.network._label_set_hubs import add_label_set_hubs
from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._quanta import PEAK_GAIN, Quanta
from cliquecut.moves.network._region import Region
from cliquecut.moves.network._slabs import Slabs, slab_edges
from cliquecut.moves.network._variables import Move, Variables, commit, join_chunks, read_cut
from cliquecut.moves.network._worker import Task, Worker
from cliquecut.moves.network._writers import Target
from cliquecut.solvers._run import Run


class BinaryProblem:
    """The network of a model, and the labelling (by node) that its moves start from."""

    def __init__(self, run: Run, layout: Layout, bound: str, *, guaranteed: bool, roof: bool) -> None:
        self._run, self._layout, unary = run, layout, run.problem.unary
        self._unary = layout.to_nodes(unary.costs)
        self._unary.flags.writeable = False
        labels = layout.to_nodes(run.labels).copy()
        self._held = np.take_along_axis(self._unary, labels[:, None], 1).ravel()
        movable = np.empty(0, bool) if unary.inside is None else layout.to_nodes(unary.inside)
        self.variables = Variables(
            labels, labels.copy(), np.zeros(len(labels), np.uint8), movable, layout.shift
        )
        self.singles = np.empty(0, np.int64)  # see write_tables
        self._network = new_network(layout.topology, layout.n_nodes, layout.n_edges)
        self._region = Region(layout)
        self._repulsions = new_repulsions(layout.n_edges if roof and layout.tables is None else 0)
        edges = None if len(self._repulsions.rows) else slab_edges(layout, self._region, run.threads)
        search = new_search(layout.n_nodes + (0 if edges is None else len(edges)))
        self._cut = Cut(self._network, search, layout.tables, run.check)
        new_worker = functools.partial(Worker, layout, self.variables, bound=bound, guaranteed=guaranteed)
        self._worker = new_worker(self._cut)
        self._slabs = (
            None if edges is None else Slabs(run, layout, self._region, edges, self._cut, new_worker)
        )
        self.label_set_cost = run.problem.label_set_cost
        self.leaves_supply = False  # whether the last cut had a gain before any hubs joined

    def solve(
        self, move: Move, wanted: Array | None, flows: Array, quanta: Quanta, *, clamp_gains: bool
    ) -> bool:
        """Cut the move on the flagged chunks, or all. With `flows`, it spreads as far as it must.

        Returns False, with no cut to read, if a gain is too large for the quanta and may not be clamped.
        """
        layout, region, cut, rings = self._layout, self._region, self._cut, 1
        target = Target(self._network.capacity, self._network.excess, flows, self._repulsions)
        task = Task(move, self._unary, self._held, target, self.singles)
        region.clear()
        cut.clear()
        quanta.notes.fill(0)
        self._repulsions.size[0] = 0
        while True:
            if wanted is not None and np.count_nonzero(wanted) > 0.8 * len(wanted):
                wanted = None
            opened, written, inside = lists = region.extend(wanted)
            if rings == 1 and self._slabs is not None and self._slabs.is_worthwhile(inside):
                opened, written, inside = self._slabs.cut(task, self.variables, lists, quanta)
            self._worker.build(task, opened, written, quanta)
            join_chunks(self.variables, inside, cut.search)
            cut.solve()
            if quanta.notes[PEAK_GAIN] and not clamp_gains:
                self._save(region.written, NO_FLOWS)
                return False
            wanted = np.zeros(layout.n_chunks, bool)
            if region.is_whole or not len(flows) or not cut.mark_frontier(wanted, layout.shift):
                break
            wanted, rings = region.widened(wanted, rings), 2 * rings
        if self.has_hubs:
            cut = self._with_hubs(move, quanta)
            if quanta.notes[PEAK_GAIN] and not clamp_gains:
                self._save(region.written, NO_FLOWS)
                return False
            cut.solve()
        if self._repulsions.size[0]:
            solve_roof(cut, self._repulsions, self._run.rng.permutation(len(self._held)), self._run.check)
        if cut is not self._cut:
            self._network.side[:] = cut.network.side[: len(self._network.side)]
        return True

    @property
    def has_hubs(self) -> bool:
        """Whether some term is priced by hubs. Those tie distant variables, so moves take in all."""
        return self.label_set_cost is not None or bool(self._layout.groups)

    def _with_hubs(self, move: Move, quanta: Quanta) -> Cut:
        self.leaves_supply = bool((self._network.side == SOURCE).any())
        hubs = Hubs(self._network)
        for groups in self._layout.groups:
            add_group_hubs(groups, self.variables, quanta, hubs)
        if self.label_set_cost is not None:
            excess = None if hubs else self._network.excess
            add_label_set_hubs(
                self.label_set_cost, self._unary.shape[1], move, self.variables, excess, quanta, hubs
            )
        return hubs.attach(self._cut) if hubs else self._cut

    def impose(self, labels: Array) -> tuple[Array, Array, Array] | None:
        """The outcome of giving the nodes these labels, whatever that costs."""
        variables = self.variables
        variables.other[:], variables.role[:] = labels, labels != variables.label
        changed = np.zeros(self._layout.n_chunks, bool)
        changed[np.flatnonzero(variables.role) >> self._layout.shift] = True
        return self._priced(changed) if changed.any() else None

    def _save(self, chunks: Array, flows: Array) -> bool:
        return save_flows(self._network.capacity, self._layout.edge_starts, chunks, flows)

    def _each(self, function: Callable[..., Any], *chunks: Array) -> list[Any]:
        """Call a function with a worker and lists of chunks, shared among threads if they are many."""
        if self._slabs is not None and self._slabs.is_worthwhile(chunks[0][::4]):
            return self._slabs.each(function, *chunks)
        return [function(self._worker, *chunks)]

    def finish(self, flows: Array | None) -> tuple[bool, tuple[Array, Array, Array] | None]:
        """Keep the last cut's flow, if there is room, and tell whether that was exact. Then its outcome.

        The outcome is the change of energy, the chunks that change, and those that share a clique with
        a change; None if nothing changes.
        """
        changed = np.zeros(self._layout.n_chunks, bool)

        def read(_: Worker, opened: Array, written: Array) -> bool:
            read_cut(self.variables, opened, self._network.side, changed)
            return flows is not None and self._save(written, flows)

        kept = all(self._each(read, self._region.opened, self._region.written))
        return kept, self._priced(changed) if changed.any() else None

    def _priced(self, changed: Array) -> tuple[Array, Array, Array]:
        touched = changed.copy()

        def price(worker: Worker, chunks: Array) -> Array:
            change = np.zeros(4)
            add_unary_change(self.variables, chunks, changed, self._unary, change)
            for part, source in zip(self._layout.parts, worker.sources, strict=True):
                for ids in worker.select(part, chunks):
                    add_clique_change(
                        part.cliques, ids, self.variables, source.corners.batch, change, touched
                    )
            return change

        change = functools.reduce(combined, self._each(price, self._region.owners(changed)))
        before, after = self.variables.label, self.variables.other
        for groups in self._layout.groups:
            add_steps(change, groups.costs(after) - groups.costs(before))
        if self.label_set_cost is not None:
            (old, was_forbidden), (new, is_forbidden) = map(self.label_set_of, (before, after))
            add_steps(change, np.array([new - old]), is_forbidden - was_forbidden)
        return change, changed, touched

    def label_set_of(self, labels: Array) -> tuple[float, int]:
        cost = self._run.problem.label_set_cost
        used = self._run.problem.unary.used(self._layout.to_variables(labels))
        return (0.0, 0) if cost is None else cost.cost(used)

    def accept(self, changed: Array) -> None:
        commit(self.variables, changed, self._unary, self._held)
