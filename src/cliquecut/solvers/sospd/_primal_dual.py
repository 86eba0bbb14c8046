"""SoSPD with its duals: initial duals, then for each move pre-edit, update and post-edit.

There is a dual λ_C,i(a) for each member i of each clique C and each label a. The height of a label is
h_i(a) = f_i(a) + Σ_C λ_C,i(a). Between moves each clique is tight: the λ of its members' current labels add
up to its cost.

The cut that a move finds does not depend on the λ that it starts from. So the plain engine makes the same
moves, and this one runs only where the duals are read: for `"best_height"` and for the guarantee.
"""

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_DUALS, check_limit
from cliquecut.model._cliques import Cliques
from cliquecut.moves._kinds import Exchange, Expand, NodeMove
from cliquecut.moves.engine import Engine
from cliquecut.moves.network._change import Change
from cliquecut.moves.network._quanta import Quanta
from cliquecut.moves.network._variables import FIXED
from cliquecut.problem._problem import Problem


def check_duals_fit(problem: Problem) -> None:
    """Raise `TooLarge` if the duals and heights would pass their limit."""
    n_members = sum(int(part.present.sum()) * part.size for part in problem.parts(tables=True))
    n_duals = (n_members + problem.n_variables) * problem.n_labels
    advice = "use proposals other than 'best_height', without guaranteed=True"
    check_limit("dual variables", n_duals, MAX_DUALS, advice)


class PrimalDual(Engine):
    """An engine that writes every clique as a table, and keeps the duals once `start` has been called.

    A seat is one member's place in one clique. Nodes are numbered as the variables are.

    Attributes:
        duals: (n_labels, n_seats) λ.
        heights: (n_labels, n_variables) h.
        parts: for each part, its cliques and the ids of those that are present.
    """

    _has_duals = False

    @property
    def cliques(self) -> list[Cliques]:
        """The parts of all the problem's terms, in their order."""
        return [part.cliques for part in self._layout.parts]

    def start(self) -> None:
        """Set the initial duals: split each clique's cost equally among its members' current labels."""
        tables = self._layout.tables
        assert tables is not None, "duals need every clique as a table"
        self._tables = tables
        self.parts = [(part.cliques, part.cliques.ids()) for part in self._layout.parts]
        self.duals = np.zeros((self.problem.n_labels, len(tables.node)))
        self.heights = np.ascontiguousarray(self.problem.unary.dense().T)
        position = np.arange(len(tables.node)) - tables.first[tables.clique]
        # For each seat, the entry of its clique's table in which it alone moves.
        self._entry_alone = tables.origin[tables.clique] + (1 << position)
        self._network.singles = np.zeros(len(tables.node), np.int64)
        self._has_duals = True
        self._tighten()

    def _cut(
        self, move: NodeMove, chunks: Array | None, flow: Array, quanta: Quanta, *, clamp_gains: bool
    ) -> bool:
        if not self._has_duals or isinstance(move, Exchange):
            return super()._cut(move, chunks, flow, quanta, clamp_gains=clamp_gains)
        # Pre-edit: bound each clique's table by a submodular g, and choose the λ of the proposed labels so
        # that no subset of the members is charged more than g allows. What is left of g is its capacity.
        self._network.build(move, chunks, flow, quanta)
        self._set_proposed_duals(quanta)
        # Update: a sum-of-submodular flow moves height between the members of each clique. The variables
        # whose proposed label ends lower than their current one take it.
        if not self._network.cut(clamp_gains=clamp_gains):
            return False
        self._set_proposed_duals(quanta)
        return True

    def _accept(self, change: Change) -> None:
        super()._accept(change)
        # Post-edit: where g was above the clique's true cost, lower the λ of the new labels to match.
        if self._has_duals:
            self._tighten()

    def _set_proposed_duals(self, quanta: Quanta) -> None:
        """Set λ(proposed label) = λ(current label) + g(moving alone) - residual capacity of moving alone."""
        variables = self._labelling.variables
        tables = self._tables
        seats = np.flatnonzero(variables.role[tables.node] != FIXED)
        current = variables.label[tables.node[seats]]
        proposed = variables.other[tables.node[seats]]
        residuals = tables.residual[self._entry_alone[seats]]
        shares = (self._network.singles[seats] - residuals) / quanta.per_cost
        self._add_to_duals(proposed, seats, self.duals[current, seats] + shares - self.duals[proposed, seats])

    def _tighten(self) -> None:
        """Make each clique tight, by taking its surplus in equal shares from its members' current labels."""
        labels = self.labels
        tables = self._tables
        costs = np.concatenate([part.costs(ids, labels[part.members(ids)]) for part, ids in self.parts])
        seats = np.arange(len(tables.node))
        current = labels[tables.node]
        surplus = np.add.reduceat(self.duals[current, seats], tables.first[:-1]) - costs
        surplus[np.isinf(costs)] = 0.0
        sizes = np.diff(tables.first)
        self._add_to_duals(current, seats, -(surplus / sizes)[tables.clique])

    def _add_to_duals(self, labels: Array, seats: Array, amounts: Array) -> None:
        """Add to the duals of distinct seats, and to their heights. All three arrays are (n,)."""
        self.duals[labels, seats] += amounts
        flat_indices = labels.astype(np.int64) * self.heights.shape[1] + self._tables.node[seats]
        np.add.at(self.heights.ravel(), flat_indices, amounts)

    def duals_of_part(self, index: int) -> Array:
        """Return a view of one part's λ, (n_labels, n_cliques, clique size)."""
        first = sum(len(ids) * cliques.size for cliques, ids in self.parts[:index])
        cliques, ids = self.parts[index]
        return self.duals[:, first : first + len(ids) * cliques.size].reshape(-1, len(ids), cliques.size)

    def expand_by_height(self) -> None:
        """Always expand the label that undercuts the current heights most, until none changes anything."""
        n_labels, n_variables = self.heights.shape
        variables = np.arange(n_variables)
        while True:
            unsettled = [alpha for alpha in range(n_labels) if not self._flows.is_settled(alpha)]
            if not unsettled:
                return
            current = self.heights[self.labels, variables]
            undercuts = {alpha: np.maximum(current - self.heights[alpha], 0.0).sum() for alpha in unsettled}
            best = max(unsettled, key=undercuts.__getitem__)
            self.move(Expand(best), best)
