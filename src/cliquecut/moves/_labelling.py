"""The labelling that moves start from, by node, with its exact energy."""

import functools

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._rows import SparseRows
from cliquecut.model._sums import Energy, Subtotal
from cliquecut.moves._colouring import Colouring
from cliquecut.moves._kinds import NodeOffer, Offer
from cliquecut.moves.network._change import Change, listed_change
from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._variables import MOVING, Variables, commit, discard
from cliquecut.problem._problem import Problem

# The running sum has 32 digits. Once changes this much larger than it have come and gone, it is made anew.
_MOST_DRIFT = 1e9


class Labelling:
    def __init__(
        self, problem: Problem, layout: Layout, labels: Array, energy: Energy, *, lasts: bool
    ) -> None:
        self._problem, self._layout = problem, layout
        self.unary = problem.unary if layout.order is None else problem.unary.permuted(layout.order)
        self.rows = self.unary.rows
        label = layout.to_nodes(labels).copy()
        movable = np.empty(0, bool) if self.unary.inside is None else self.unary.inside
        self.variables = Variables(label, label.copy(), np.ones(len(label), np.uint8), movable, layout.shift)
        # Each node's current unary cost, where reading its row would miss the cache, or edits need it.
        is_long = isinstance(self.rows, SparseRows) or self.unary.width * self.unary.values.itemsize > 64
        self.current_unary = np.empty(len(label) if is_long or lasts else 0)
        self.place(label)
        self.energy, self._drift = energy, 0.0
        self._offers: list[NodeOffer] = []
        # The flat labelling, as it is whenever this is called; not to be changed.
        self.view = functools.partial(layout.to_variables, label)

    def offer(self, move: Offer) -> NodeOffer:
        keys = np.sort(self._layout.nodes_of(move.variables).astype(np.int64) << 32 | move.labels)
        nodes, labels = (keys >> 32).astype(np.uint32), keys.astype(np.int32)
        return NodeOffer(nodes, labels, self.unary.at(nodes, labels), self._layout.chunks_of(nodes))

    def offers_by_colour(self, colouring: Colouring) -> list[NodeOffer]:
        """For each colour, its labels to all that list them. They are made once, and follow edits."""
        if not self._offers:
            assert isinstance(self.rows, SparseRows)
            dealt = colouring.deal(self.rows)
            self._offers = [NodeOffer(*each, self._layout.chunks_of(each[0])) for each in dealt]
        return self._offers

    def label_set_costs(self, by_node: Array) -> list[Subtotal]:
        cost = self._problem.label_set_cost
        return [] if cost is None else cost.subtotals(self.unary.used(by_node))

    def commit(self, change: Change) -> None:
        """Change the labels, but not the energy."""
        commit(self.variables, change.chunks, self.rows, self.current_unary)

    def place(self, by_node: Array) -> None:
        """Change all labels, but not the energy."""
        self.variables.other[:], self.variables.role[:] = by_node, MOVING
        commit(
            self.variables, np.arange(self._layout.n_chunks, dtype=np.uint32), self.rows, self.current_unary
        )

    def accept(self, change: Change) -> None:
        self.commit(change)
        self._add(change.subtotals(), change.magnitude)

    def reject(self, change: Change) -> None:
        discard(self.variables, change.chunks)

    def reload(self, variables: Array) -> None:
        """Take in the problem's unary costs of these distinct variables, which have been edited."""
        nodes, source = self._layout.nodes_of(variables), self._problem.unary
        if self.unary is not source:
            self.unary.values[self.unary.entries(nodes)[0]] = source.values[source.entries(variables)[0]]
        for offer in self._offers:
            near = offer.nodes.searchsorted(nodes.astype(np.uint32)).clip(max=len(offer.nodes) - 1)
            offer.costs[near] = self.unary.at(offer.nodes[near], offer.labels[near])
        before, after = self.current_unary[nodes], self.unary.at(nodes, self.variables.label[nodes])
        self.current_unary[nodes] = after
        total, lost, magnitude, forbidden, _ = listed_change(before, after)
        self._add([Subtotal((total, lost), int(forbidden))], magnitude)

    def _add(self, subtotals: list[Subtotal], magnitude: float) -> None:
        self.energy, self._drift = self.energy.plus(subtotals), self._drift + magnitude
        if self._drift > _MOST_DRIFT * abs(self.energy.finite):
            self.energy, self._drift = self._problem.price(self.view()), 0.0
