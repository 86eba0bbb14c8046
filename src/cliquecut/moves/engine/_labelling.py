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

# The energy is a running sum of about 32 digits. It is summed afresh once the changes that have passed
# through it are this many times its size, which is long before they could disturb its first 16 digits.
_MOST_DRIFT = 1e9
_CACHE_LINE = 64  # bytes


class Labelling:
    """The current labels in the network's order of nodes, and their energy.

    Attributes:
        unary: the problem's unary costs, by node.
        rows: those costs as kernels take them.
        variables: each node's label, and its part in the move that is under way.
        current_unary: (n_nodes,) the unary cost of each node's label. It is empty unless edits need it,
            or reading it from the node's row would miss the cache.
        view: a function that returns the current labels by variable, (n_variables,), not to be changed.
    """

    def __init__(
        self, problem: Problem, layout: Layout, labels: Array, energy: Energy, *, is_editable: bool
    ) -> None:
        self._problem = problem
        self._layout = layout
        self.unary = problem.unary if layout.order is None else problem.unary.permuted(layout.order)
        self.rows = self.unary.rows

        label = layout.to_nodes(labels).copy()
        movable = np.empty(0, bool) if self.unary.inside is None else self.unary.inside
        self.variables = Variables(label, label.copy(), np.ones(len(label), np.uint8), movable, layout.shift)
        has_long_rows = (
            isinstance(self.rows, SparseRows) or self.unary.width * self.unary.values.itemsize > _CACHE_LINE
        )
        self.current_unary = np.empty(len(label) if has_long_rows or is_editable else 0)
        self.place(label)
        self.view = functools.partial(layout.to_variables, label)

        self.energy = energy
        self._drift = 0.0  # the summed sizes of all changes since the energy was last summed afresh
        self._offers: list[NodeOffer] = []  # by colour

    def offer_by_node(self, move: Offer) -> NodeOffer:
        """Renumber an offer by node, in rising order, and look up its costs."""
        # One sort orders both: the node is in the high half of a key, and its label in the low half.
        keys = np.sort(self._layout.nodes_of(move.variables).astype(np.int64) << 32 | move.labels)
        nodes = (keys >> 32).astype(np.uint32)
        labels = keys.astype(np.int32)
        return NodeOffer(nodes, labels, self.unary.at(nodes, labels), self._layout.chunks_of(nodes))

    def offers_by_colour(self, colouring: Colouring) -> list[NodeOffer]:
        """Return each colour's offer. They are made once, and `reload` keeps their costs up to date."""
        if not self._offers:
            assert isinstance(self.rows, SparseRows)
            self._offers = [
                NodeOffer(nodes, labels, costs, self._layout.chunks_of(nodes))
                for nodes, labels, costs in colouring.split_by_colour(self.rows)
            ]
        return self._offers

    def label_set_costs(self, by_node: Array) -> list[Subtotal]:
        """Return the label-set costs that a labelling, (n_nodes,), pays."""
        cost = self._problem.label_set_cost
        return [] if cost is None else cost.subtotals(self.unary.used(by_node))

    def commit(self, change: Change) -> None:
        """Change the labels, but not the energy."""
        commit(self.variables, change.chunks, self.rows, self.current_unary)

    def place(self, by_node: Array) -> None:
        """Change all labels to `by_node`, (n_nodes,), but not the energy."""
        self.variables.other[:] = by_node
        self.variables.role[:] = MOVING
        commit(
            self.variables, np.arange(self._layout.n_chunks, dtype=np.uint32), self.rows, self.current_unary
        )

    def accept(self, change: Change) -> None:
        """Change the labels and the energy."""
        self.commit(change)
        self._add(change.subtotals(), change.magnitude)

    def reject(self, change: Change) -> None:
        discard(self.variables, change.chunks)

    def reload(self, variables: Array) -> None:
        """Take in the problem's unary costs of some distinct variables, which have been edited."""
        nodes = self._layout.nodes_of(variables)
        source = self._problem.unary
        if self.unary is not source:
            self.unary.values[self.unary.entries(nodes)[0]] = source.values[source.entries(variables)[0]]
        for offer in self._offers:
            # A node that is not in the offer finds a neighbour's place, whose cost is reloaded harmlessly.
            places = offer.nodes.searchsorted(nodes.astype(np.uint32)).clip(max=len(offer.nodes) - 1)
            offer.costs[places] = self.unary.at(offer.nodes[places], offer.labels[places])

        before = self.current_unary[nodes]
        after = self.unary.at(nodes, self.variables.label[nodes])
        self.current_unary[nodes] = after
        total, lost, magnitude, forbidden, _ = listed_change(before, after)
        self._add([Subtotal((total, lost), int(forbidden))], magnitude)

    def _add(self, subtotals: list[Subtotal], magnitude: float) -> None:
        """Add a change to the energy. `magnitude` is the sum of the absolute values of its costs."""
        self.energy = self.energy.plus(subtotals)
        self._drift += magnitude
        if self._drift > _MOST_DRIFT * abs(self.energy.finite):
            self.energy = self._problem.price(self.view())
            self._drift = 0.0
