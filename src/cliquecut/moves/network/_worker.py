"""One thread's share of a move: writing some chunks' cliques into the network, and cutting them."""

from typing import NamedTuple

from cliquecut._jit import Array
from cliquecut.flow._cut import Cut
from cliquecut.model._rows import Rows
from cliquecut.moves._kinds import Exchange, NodeMove, NodeOffer
from cliquecut.moves.network._change import Sums, clique_change
from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._move_tables import UpperBound, new_move_tables, new_upper_bound
from cliquecut.moves.network._pairs import Pairs, new_pair_batch, pair_change, write_pairs
from cliquecut.moves.network._quanta import Quanta
from cliquecut.moves.network._selection import Selector
from cliquecut.moves.network._variables import Opening, Variables, new_cost_buffer, open_chunks, open_offer
from cliquecut.moves.network._writers import (
    PartView,
    Target,
    write_edges,
    write_singles,
    write_stars,
    write_tables,
)

# The chunks whose pairs are written between two checks for an interrupt. Their nodes stay in the cache while
# all parts pass over them. The number is a round choice.
_STEP = 2**10


class Task(NamedTuple):
    """What all workers on a move share."""

    move: NodeMove
    unary: Rows
    current_unary: Array  # (n_variables,) or empty; see `current_cost`
    target: Target
    singles: Array  # (incidences,) or empty; see `write_tables`


class Worker:
    """One thread's cut and scratch space. `bound` and `guaranteed` are as for `SoSPD`."""

    def __init__(self, layout: Layout, variables: Variables, cut: Cut, bound: str, guaranteed: bool) -> None:
        self._layout = layout
        self._variables = variables
        self.cut = cut
        self._bound = bound
        self._guaranteed = guaranteed
        self._upper_bounds: dict[tuple[int, bool], UpperBound] = {}
        self._pairs: list[Pairs] = []
        self._pair_batch = new_pair_batch()
        self._cost_buffer = new_cost_buffer()
        self._views: dict[int, PartView] = {}  # by index, the parts that `write_pairs` does not take
        for index, part in enumerate(layout.parts):
            cliques = part.cliques
            edges = (part.first_edge, part.stride)
            if part.pair_cost is None:
                self._views[index] = PartView(
                    cliques, *edges, part.first_hub, new_move_tables(cliques), variables
                )
            else:
                self._pairs.append(Pairs(*cliques[:4], part.pair_cost, part.starts, *edges))
        self._select = Selector([layout.parts[index] for index in self._views], variables.role)

    def build(self, task: Task, opened: Array, written: Array, quanta: Quanta) -> None:
        """Open the variables of the chunks `opened`, and write the cliques of the chunks `written`."""
        opening = Opening(task.unary, task.current_unary, quanta, task.target.excess)
        if isinstance(task.move, NodeOffer):
            open_offer(self._variables, opened, task.move, opening)
        else:
            open_chunks(self._variables, opened, task.move, opening, self._cost_buffer)
        is_swap = isinstance(task.move, Exchange)
        for start in range(0, len(written), _STEP):
            chunks = written[start : start + _STEP]
            for pairs in self._pairs:
                write_pairs(pairs, chunks, self._variables, quanta, task.target, is_swap, self._pair_batch)
            self.cut.check()
        for index in self._views:
            for ids in self._select(self._layout.parts[index], written):
                self._write(task, index, ids, quanta)
                self.cut.check()

    def price(self, owners: Array, touched: Array) -> list[Sums]:
        """Sum the changes of the cliques of the chunks `owners`, (count,), if the free variables move.

        The chunks of those cliques' members are flagged in `touched`, (n_chunks,).
        """
        sums = [pair_change(pairs, owners, self._variables, touched) for pairs in self._pairs]
        for index, view in self._views.items():
            for ids in self._select(self._layout.parts[index], owners):
                sums.append(
                    clique_change(view.cliques, ids, self._variables, view.move_tables.batch, touched)
                )
        return sums

    def _write(self, task: Task, index: int, ids: Array, quanta: Quanta) -> None:
        """Write the cliques `ids`, (count,), of the part `index`, in that part's form."""
        view = self._views[index]
        part = self._layout.parts[index]
        tables = self._layout.tables
        target = task.target
        is_swap = isinstance(task.move, Exchange)
        if part.form == "edge":
            write_edges(view, ids, quanta, target, is_swap)
        elif part.form == "single":
            write_singles(view, ids, quanta, target.excess)
        elif part.form == "star":
            write_stars(view, ids, quanta, self._upper_bound(index, is_swap), target, self.cut.search)
        elif tables is not None:
            upper_bound = self._upper_bound(index, is_swap)
            write_tables(view, ids, quanta, upper_bound, target.excess, tables, part.tables, task.singles)

    def _upper_bound(self, index: int, is_swap: bool) -> UpperBound:
        """Return the submodular upper bound for a part, which is made on first use."""
        if (index, is_swap) not in self._upper_bounds:
            # In a swap the current labelling is a mixed entry, which only the pairwise bound can keep.
            options = ("pairwise", False) if is_swap else (self._bound, self._guaranteed)
            self._upper_bounds[index, is_swap] = new_upper_bound(self._views[index].move_tables, *options)
        return self._upper_bounds[index, is_swap]
