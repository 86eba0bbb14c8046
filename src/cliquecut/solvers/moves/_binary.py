"""One move as a binary problem: build its network where needed, and cut it."""

import numpy as np

from cliquecut._jit import Array
from cliquecut.flow._cut import Cut
from cliquecut.flow._hubs import Hubs
from cliquecut.flow._network import NO_FLOWS, SOURCE, new_network, save_flows
from cliquecut.flow._roof import new_repulsions, solve_roof
from cliquecut.flow._search import new_search
from cliquecut.solvers._run import Run
from cliquecut.solvers.moves._change import add_clique_change, add_steps, add_unary_change
from cliquecut.solvers.moves._corners import Bounding, new_bounding, new_corners
from cliquecut.solvers.moves._group_moves import add_group_hubs
from cliquecut.solvers.moves._label_set_moves import add_label_set_hubs
from cliquecut.solvers.moves._layout import Layout
from cliquecut.solvers.moves._quanta import PEAK_GAIN, Quanta
from cliquecut.solvers.moves._region import Region
from cliquecut.solvers.moves._variables import Move, Variables, commit, join_chunks, open_chunks, read_cut
from cliquecut.solvers.moves._writers import (
    Source,
    Target,
    write_edges,
    write_singles,
    write_stars,
    write_tables,
)


class BinaryProblem:
    """The network of a model, and the labelling (by node) that its moves start from."""

    def __init__(self, run: Run, layout: Layout, bound: str, *, guaranteed: bool, roof: bool) -> None:
        self._run, self._layout, unary = run, layout, run.model._unary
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
        self._cut = Cut(self._network, new_search(layout.n_nodes), layout.tables, run.check)
        self._region = Region(layout)
        self._sources = [
            Source(
                part.cliques,
                part.first_edge,
                part.stride,
                part.first_hub,
                new_corners(part.cliques),
                self.variables,
            )
            for part in layout.parts
        ]
        self._repulsions = new_repulsions(layout.n_edges if roof and layout.tables is None else 0)
        self.label_set_cost = run.model._label_set_cost()
        self.leaves_supply = False  # whether the last cut had a gain before any hubs joined
        self._bound, self._guaranteed = bound, guaranteed
        self._boundings: dict[tuple[int, bool], Bounding] = {}

    def solve(
        self, move: Move, wanted: Array | None, flows: Array, quanta: Quanta, *, clamp_gains: bool
    ) -> bool:
        """Cut the move on the flagged chunks, or all. With `flows`, it spreads as far as it must.

        Returns False, with no cut made, if a gain is too large for the quanta and may not be clamped.
        """
        layout, region, cut, rings = self._layout, self._region, self._cut, 1
        target = Target(self._network.capacity, self._network.excess, flows, self._repulsions)
        region.clear()
        cut.clear()
        quanta.notes.fill(0)
        self._repulsions.size[0] = 0
        while True:
            if wanted is not None and np.count_nonzero(wanted) > 0.8 * len(wanted):
                wanted = None
            opened, written, inside = region.extend(wanted)
            open_chunks(self.variables, opened, move, self._unary, self._held, quanta, target.excess)
            for index, part in enumerate(layout.parts):
                for ids in region.select(part, written, self.variables.role):
                    self._write(index, ids, quanta, target, move.beta >= 0)
                    self._run.check()
            if quanta.notes[PEAK_GAIN] and not clamp_gains:
                self.save(NO_FLOWS)
                return False
            join_chunks(self.variables, inside, cut.search)
            cut.solve()
            wanted = np.zeros(layout.n_chunks, bool)
            if region.is_whole or not len(flows) or not cut.mark_frontier(wanted, layout.shift):
                break
            wanted, rings = region.widened(wanted, rings), 2 * rings
        if self.has_hubs:
            cut = self._with_hubs(move, quanta)
            if quanta.notes[PEAK_GAIN] and not clamp_gains:
                self.save(NO_FLOWS)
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

    def save(self, flows: Array) -> bool:
        """Keep the flow of the last cut. False if it could not be kept exactly."""
        return save_flows(self._network.capacity, self._layout.edge_starts, self._region.written, flows)

    def outcome(self) -> tuple[Array, Array, Array] | None:
        """The last cut's change of energy, the chunks that it changes, and those that share a clique with
        a change; None if it changes nothing.
        """
        changed = np.zeros(self._layout.n_chunks, bool)
        if not read_cut(self.variables, self._region.opened, self._network.side, changed):
            return None
        return self._priced(changed)

    def _priced(self, changed: Array) -> tuple[Array, Array, Array]:
        change, touched, chunks = np.zeros(4), changed.copy(), self._region.owners(changed)
        add_unary_change(self.variables, changed, self._unary, change)
        for part, source in zip(self._layout.parts, self._sources, strict=True):
            for ids in self._region.select(part, chunks, self.variables.role):
                add_clique_change(part.cliques, ids, self.variables, source.corners.batch, change, touched)
        before, after = self.variables.label, self.variables.other
        for groups in self._layout.groups:
            add_steps(change, groups.costs(after) - groups.costs(before))
        if self.label_set_cost is not None:
            (old, was_forbidden), (new, is_forbidden) = map(self.label_set_of, (before, after))
            add_steps(change, np.array([new - old]), is_forbidden - was_forbidden)
        return change, changed, touched

    def label_set_of(self, labels: Array) -> tuple[float, int]:
        cost = self._run.model._label_set_cost()
        used = self._run.model._unary.used(self._layout.to_variables(labels))
        return (0.0, 0) if cost is None else cost._cost(used)

    def accept(self, changed: Array) -> None:
        commit(self.variables, changed, self._unary, self._held)

    def _write(self, index: int, ids: Array, quanta: Quanta, target: Target, swapping: bool) -> None:
        source, part, tables = self._sources[index], self._layout.parts[index], self._layout.tables
        if part.form == "edge":
            write_edges(source, ids, quanta, target, swapping)
        elif part.form == "single":
            write_singles(source, ids, quanta, target.excess)
        elif part.form == "star":
            write_stars(source, ids, quanta, self._bounding(index, swapping), target, self._cut.search)
        elif tables is not None:
            bounding = self._bounding(index, swapping)
            write_tables(source, ids, quanta, bounding, target.excess, tables, part.tables, self.singles)

    def _bounding(self, index: int, swapping: bool) -> Bounding:
        if (index, swapping) not in self._boundings:
            # In a swap the current labelling is a mixed entry, which only the pairwise bound can keep.
            options = ("pairwise", False) if swapping else (self._bound, self._guaranteed)
            self._boundings[index, swapping] = new_bounding(self._sources[index].corners, *options)
        return self._boundings[index, swapping]
