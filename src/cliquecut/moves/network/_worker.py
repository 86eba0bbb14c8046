"""One thread's share of a move: writing some chunks' cliques into the network, and cutting them."""

from typing import NamedTuple

from cliquecut._jit import Array
from cliquecut.flow._cut import Cut
from cliquecut.model._rows import Rows
from cliquecut.moves._kinds import Exchange, NodeMove
from cliquecut.moves.network._corners import Bounding, new_bounding, new_corners
from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._quanta import Quanta
from cliquecut.moves.network._region import Selector
from cliquecut.moves.network._variables import Variables, open_chunks
from cliquecut.moves.network._writers import (
    Source,
    Target,
    write_edges,
    write_singles,
    write_stars,
    write_tables,
)


class Task(NamedTuple):
    """What all workers on a move share."""

    move: NodeMove
    unary: Rows
    held: Array
    target: Target
    singles: Array


class Worker:
    def __init__(self, layout: Layout, variables: Variables, cut: Cut, bound: str, guaranteed: bool) -> None:
        self._layout, self._variables, self.cut = layout, variables, cut
        self.select = Selector(layout, variables.role)
        self.sources = [
            Source(
                part.cliques,
                part.first_edge,
                part.stride,
                part.first_hub,
                new_corners(part.cliques),
                variables,
            )
            for part in layout.parts
        ]
        self._bound, self._guaranteed = bound, guaranteed
        self._boundings: dict[tuple[int, bool], Bounding] = {}

    def build(self, task: Task, opened: Array, written: Array, quanta: Quanta) -> None:
        open_chunks(self._variables, opened, task.move, task.unary, task.held, quanta, task.target.excess)
        for index, part in enumerate(self._layout.parts):
            for ids in self.select(part, written):
                self._write(task, index, ids, quanta)
                self.cut.check()

    def _write(self, task: Task, index: int, ids: Array, quanta: Quanta) -> None:
        source, part, tables = self.sources[index], self._layout.parts[index], self._layout.tables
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
            self._boundings[index, swapping] = new_bounding(self.sources[index].corners, *options)
        return self._boundings[index, swapping]
