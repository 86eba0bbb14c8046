"""One thread's share of a move: writing some chunks' cliques into the network, and cutting them."""

from typing import NamedTuple

from cliquecut._jit import Array
from cliquecut.flow._cut import Cut
from cliquecut.model._rows import Rows
from cliquecut.moves._kinds import Exchange, NodeMove, NodeOffer
from cliquecut.moves.network._change import Sums, clique_change
from cliquecut.moves.network._corners import Bounding, new_bounding, new_corners
from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._pairs import Pairs, new_pair_batch, pair_change, write_pairs
from cliquecut.moves.network._quanta import Quanta
from cliquecut.moves.network._region import Selector
from cliquecut.moves.network._variables import Opening, Variables, new_room, open_chunks, open_offer
from cliquecut.moves.network._writers import (
    Source,
    Target,
    write_edges,
    write_singles,
    write_stars,
    write_tables,
)

_STEP = 2**10  # chunks


class Task(NamedTuple):
    """What all workers on a move share."""

    move: NodeMove
    unary: Rows
    current_unary: Array
    target: Target
    singles: Array


class Worker:
    def __init__(self, layout: Layout, variables: Variables, cut: Cut, bound: str, guaranteed: bool) -> None:
        self._layout, self._variables, self.cut = layout, variables, cut
        self._bound, self._guaranteed = bound, guaranteed
        self._boundings: dict[tuple[int, bool], Bounding] = {}
        self._pairs: list[Pairs] = []
        self._lanes, self._room = new_pair_batch(), new_room()
        self._sources: dict[int, Source] = {}  # by part, for the others
        for index, part in enumerate(layout.parts):
            cliques, edges = part.cliques, (part.first_edge, part.stride)
            if part.pair_cost is None:
                self._sources[index] = Source(
                    cliques, *edges, part.first_hub, new_corners(cliques), variables
                )
            else:
                self._pairs.append(Pairs(*cliques[:4], part.pair_cost, part.starts, *edges))
        self._select = Selector([layout.parts[index] for index in self._sources], variables.role)

    def build(self, task: Task, opened: Array, written: Array, quanta: Quanta) -> None:
        opening = Opening(task.unary, task.current_unary, quanta, task.target.excess)
        if isinstance(task.move, NodeOffer):
            open_offer(self._variables, opened, task.move, opening)
        else:
            open_chunks(self._variables, opened, task.move, opening, self._room)
        for start in range(0, len(written), _STEP):  # all parts of a step meet the same nodes, in the cache
            some, swapping = written[start : start + _STEP], isinstance(task.move, Exchange)
            for pairs in self._pairs:
                write_pairs(pairs, some, self._variables, quanta, task.target, swapping, self._lanes)
            self.cut.check()
        for index in self._sources:
            for ids in self._select(self._layout.parts[index], written):
                self._write(task, index, ids, quanta)
                self.cut.check()

    def price(self, owners: Array, touched: Array) -> list[Sums]:
        """The change of these chunks' cliques, if the variables with a role move."""
        sums = [pair_change(pairs, owners, self._variables, touched) for pairs in self._pairs]
        for index, source in self._sources.items():
            for ids in self._select(self._layout.parts[index], owners):
                sums.append(
                    clique_change(source.cliques, ids, self._variables, source.corners.batch, touched)
                )
        return sums

    def _write(self, task: Task, index: int, ids: Array, quanta: Quanta) -> None:
        source, part, tables = self._sources[index], self._layout.parts[index], self._layout.tables
        target, swapping = task.target, isinstance(task.move, Exchange)
        if part.form == "edge":
            write_edges(source, ids, quanta, target, swapping)
        elif part.form == "single":
            write_singles(source, ids, quanta, target.excess)
        elif part.form == "star":
            write_stars(source, ids, quanta, self._bounding(index, swapping), target, self.cut.search)
        elif tables is not None:
            bounding = self._bounding(index, swapping)
            write_tables(source, ids, quanta, bounding, target.excess, tables, part.tables, task.singles)

    def _bounding(self, index: int, swapping: bool) -> Bounding:
        if (index, swapping) not in self._boundings:
            # In a swap the current labelling is a mixed entry, which only the pairwise bound can keep.
            options = ("pairwise", False) if swapping else (self._bound, self._guaranteed)
            self._boundings[index, swapping] = new_bounding(self._sources[index].corners, *options)
        return self._boundings[index, swapping]
