"""The move engine: it offers every variable a second label, and keeps the best mixture that a cut finds."""

import math
from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array
from cliquecut.flow._cut import Cut
from cliquecut.flow._network import NO_FLOWS, new_network, save_flows
from cliquecut.flow._search import new_search
from cliquecut.flow._topology import count_edges
from cliquecut.solvers._run import Run
from cliquecut.solvers.moves._change import (
    FORBIDDEN,
    LARGEST_RISE,
    MAGNITUDE,
    TOTAL,
    add_clique_change,
    add_unary_change,
    is_gain,
)
from cliquecut.solvers.moves._corners import Bounding, new_bounding, new_corners
from cliquecut.solvers.moves._layout import Layout
from cliquecut.solvers.moves._quanta import PEAK_GAIN, VIOLATION, Quanta, coarser, fine_quanta
from cliquecut.solvers.moves._region import Region
from cliquecut.solvers.moves._variables import (
    Move,
    Variables,
    commit,
    join_chunks,
    open_chunks,
    read_cut,
)
from cliquecut.solvers.moves._writers import Source, write_edges, write_singles, write_stars, write_tables

_FLOW_BUDGET = 2**30  # bytes
_ROUNDING = 2  # quanta by which rounding four entries can break submodularity


class Engine:
    """Holds the current labelling of a run and improves it.

    A move that is made again and again, such as one label's expansion, has a key. Its last flow is
    kept, and that flow still proves that nothing is to be gained where nothing has changed. So the move
    is redone only around the changes, and spreads from there as far as the cut needs.
    """

    def __init__(self, run: Run, bound: str, *, guaranteed: bool = False, all_tables: bool = False) -> None:
        self.run, model = run, run.model
        self.layout = layout = Layout(model, all_tables=all_tables)
        self.unary = model._unary.costs
        labels, inside = run.labels.copy(), model._unary.inside
        movable = np.empty(0, bool) if inside is None else inside
        self.variables = Variables(
            labels, labels.copy(), np.zeros(len(labels), np.uint8), movable, layout.shift
        )
        self.network = new_network(layout.topology, layout.n_nodes)
        self.cut = Cut(self.network, new_search(layout.n_nodes), layout.tables, run.check)
        self._region = Region(layout)
        self._sources = [
            Source(p.cliques, p.place, new_corners(p.cliques), self.variables) for p in layout.parts
        ]
        self._bound, self._guaranteed = bound, guaranteed
        self._boundings: dict[tuple[int, bool], Bounding] = {}
        self.singles = np.empty(0, np.int64)
        self.on_cut: Callable[[float], None] | None = None
        self.on_change: Callable[[], None] | None = None
        self._finite, self._forbidden = run.start_cost
        self._drift = 0.0
        # How far the last move may have missed its best result: rounding, or inf if a table was bounded.
        self.slack = math.inf

        self._keeps_flows = layout.n_chunks > 1 and layout.tables is None and model.n_labels > 2
        self._quanta = fine_quanta(run.scale, layout.load(), stores_flows=self._keeps_flows)
        self._flows: dict[object, Array] = {}
        self._certified: set[object] = set()
        self._version = 0
        self._visited: dict[object, int] = {}
        self._changed_at = np.zeros(layout.n_chunks, np.int32)

    @property
    def labels(self) -> Array:
        return self.variables.label

    @property
    def energy(self) -> float:
        return math.inf if self._forbidden else self._finite

    def is_settled(self, key: object) -> bool:
        """Whether the move with this key was made, and nothing has changed since it began."""
        return self._visited.get(key) == self._version

    def move(self, move: Move, key: object = None) -> bool:
        """Make a move if it lowers the energy, and tell whether it did."""
        version = self._version
        flows, wanted = self._flows_for(key), None
        if key in self._certified:
            wanted = self._changed_at > self._visited[key]
        exact = self._attempt(move, wanted, flows, self._quanta, may_coarsen=True)
        if key is not None:
            self._visited[key] = version
            (self._certified.add if exact else self._certified.discard)(key)
        if self._version > version:
            self.run.offer(lambda: self.labels, self.energy)
        self.run.step()
        return self._version > version

    def _flows_for(self, key: object) -> Array:
        edges = count_edges(self.layout.topology)
        affordable = 4 * edges * (len(self._flows) + 1) <= _FLOW_BUDGET
        if key is not None and key not in self._flows and self._keeps_flows and affordable:
            self._flows[key] = np.zeros(edges, np.int32)
        return self._flows.get(key, NO_FLOWS)

    def _attempt(
        self, move: Move, wanted: Array | None, flows: Array, quanta: Quanta, may_coarsen: bool
    ) -> bool:
        """Returns whether `flows` now proves the move useless wherever nothing changes."""
        quanta.notes.fill(0)
        self._solve(move, wanted, flows, quanta, may_coarsen)
        if may_coarsen and quanta.notes[PEAK_GAIN]:
            self.cut.clear()
            self._attempt(move, None, NO_FLOWS, coarser(quanta), may_coarsen=True)
            slack = self.slack
            exact = self._attempt(move, None, flows, quanta, may_coarsen=False)
            self.slack = slack if quanta.notes[VIOLATION] <= _ROUNDING else math.inf
            return exact
        exact = bool(len(flows)) and save_flows(self.network, self.cut.nodes, flows)
        if self.on_cut is not None:
            self.on_cut(1 / quanta.per_cost)
        changed = np.zeros(self.layout.n_chunks, bool)
        moved = read_cut(self.variables, self._region.opened, self.network.side, changed)
        self.cut.clear()
        change, touched = self._change(changed) if moved else (np.zeros(4), changed)
        clamped = self._forbidden or change[LARGEST_RISE] >= quanta.loss_limit / quanta.per_cost
        bounded = quanta.notes[VIOLATION] > _ROUNDING
        self.slack = math.inf if clamped or bounded else self._roundings(quanta) / quanta.per_cost
        if not (moved and is_gain(change)):
            return exact and not moved
        commit(self.variables, changed)
        self._version += 1
        self._changed_at[touched] = self._version
        self._finite += float(change[TOTAL])
        self._drift += float(change[MAGNITUDE])
        self._forbidden += int(change[FORBIDDEN])
        if self._drift > 1e3 * abs(self._finite):  # huge costs have come and gone, and left their rounding
            self._finite, self._drift = self.run.model._cost(self.labels)[0], 0.0
        if self.on_change is not None:
            self.on_change()
        return exact

    def _roundings(self, quanta: Quanta) -> float:
        raised = float(quanta.notes[VIOLATION])
        cliques = sum(len(p.cliques.present) * (1 + raised * p.cliques.size**3) for p in self.layout.parts)
        return len(self.labels) + cliques

    def _solve(
        self, move: Move, wanted: Array | None, flows: Array, quanta: Quanta, may_coarsen: bool
    ) -> None:
        region, rings = self._region, 1
        region.clear()
        while True:
            if wanted is not None and 2 * np.count_nonzero(wanted) > len(wanted):
                wanted = None
            opened, written, inside = region.extend(wanted)
            open_chunks(self.variables, opened, move, self.unary, quanta, self.network.excess)
            for index, part in enumerate(self.layout.parts):
                for ids in region.select(part, written, self.variables.role):
                    self._write(index, ids, quanta, flows, move.beta >= 0)
                    self.run.check()
            if may_coarsen and quanta.notes[PEAK_GAIN]:
                return
            join_chunks(self.variables, inside, self.cut.search)
            self.cut.solve()
            if region.is_whole:
                return
            wanted = np.zeros(self.layout.n_chunks, bool)
            if not self.cut.mark_frontier(wanted, self.layout.shift):
                return
            wanted, rings = region.widened(wanted, rings), 2 * rings

    def _write(self, index: int, ids: Array, quanta: Quanta, flows: Array, swapping: bool) -> None:
        source, form = self._sources[index], self.layout.parts[index].form
        if form == "edge":
            write_edges(source, ids, quanta, self.network, flows)
        elif form == "single":
            write_singles(source, ids, quanta, self.network.excess)
        elif form == "star":
            write_stars(
                source, ids, quanta, self._bounding(index, swapping), self.network, flows, self.cut.search
            )
        elif self.layout.tables is not None:
            bounding = self._bounding(index, swapping)
            write_tables(source, ids, quanta, bounding, self.network.excess, self.layout.tables, self.singles)

    def _bounding(self, index: int, swapping: bool) -> Bounding:
        if (index, swapping) not in self._boundings:
            # In a swap the current labelling is a mixed entry, which only the pairwise bound can keep.
            options = ("pairwise", False) if swapping else (self._bound, self._guaranteed)
            self._boundings[index, swapping] = new_bounding(self._sources[index].corners, *options)
        return self._boundings[index, swapping]

    def _change(self, changed: Array) -> tuple[Array, Array]:
        change, touched, chunks = np.zeros(4), changed.copy(), self._region.owners(changed)
        add_unary_change(self.variables, changed, self.unary, change)
        for part, source in zip(self.layout.parts, self._sources, strict=True):
            for ids in self._region.select(part, chunks, self.variables.role):
                add_clique_change(part.cliques, ids, self.variables, source.corners.batch, change, touched)
        return change, touched
