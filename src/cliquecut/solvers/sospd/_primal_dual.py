"""SoSPD as its paper states it: initial duals, then for each move pre-edit, update and post-edit.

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
    members = sum(int(part.present.sum()) * part.size for part in problem.parts(tables=True))
    remedy = "use proposals other than 'best_height', without guaranteed=True"
    check_limit("dual variables", (members + problem.n_variables) * problem.n_labels, MAX_DUALS, remedy)


class PrimalDual(Engine):
    """An engine that writes every clique as a table, and keeps the duals once `start` has been called."""

    _has_duals = False

    @property
    def cliques(self) -> list[Cliques]:
        """The parts of all the problem's terms, in their order."""
        return [part.cliques for part in self._layout.parts]

    def start(self) -> None:
        """Initial duals: each clique's cost is split equally among its members' current labels."""
        tables = self._layout.tables
        assert tables is not None, "duals need every clique as a table"
        self._tables = tables
        self.parts = [(part.cliques, part.cliques.ids()) for part in self._layout.parts]
        self.duals = np.zeros((self.problem.n_labels, len(tables.node)))  # by label and seat
        self.heights = np.ascontiguousarray(self.problem.unary.dense().T)
        position = np.arange(len(tables.node)) - tables.first[tables.clique]
        self._alone = tables.origin[tables.clique] + (1 << position)  # the entry where only that seat moves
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
        """λ of each proposed label is λ of the current one, plus g of moving alone, less its capacity."""
        variables, tables = self._labelling.variables, self._tables
        seats = np.flatnonzero(variables.role[tables.node] != FIXED)
        current, proposed = variables.label[tables.node[seats]], variables.other[tables.node[seats]]
        shares = (self._network.singles[seats] - tables.residual[self._alone[seats]]) / quanta.per_cost
        self._add(proposed, seats, self.duals[current, seats] + shares - self.duals[proposed, seats])

    def _tighten(self) -> None:
        """Spread each clique's surplus equally over its members' current labels."""
        labels, tables = self.labels, self._tables
        costs = np.concatenate([part.costs(ids, labels[part.members(ids)]) for part, ids in self.parts])
        current, seats = labels[tables.node], np.arange(len(tables.node))
        surplus = np.add.reduceat(self.duals[current, seats], tables.first[:-1]) - costs
        surplus[np.isinf(costs)] = 0.0
        self._add(current, seats, -(surplus / np.diff(tables.first))[tables.clique])

    def _add(self, labels: Array, seats: Array, amounts: Array) -> None:
        self.duals[labels, seats] += amounts
        places = labels.astype(np.int64) * self.heights.shape[1] + self._tables.node[seats]
        np.add.at(self.heights.ravel(), places, amounts)

    def duals_of_part(self, index: int) -> Array:
        """A view (labels, cliques, members) of one part's λ."""
        first = sum(len(ids) * cliques.size for cliques, ids in self.parts[:index])
        cliques, ids = self.parts[index]
        return self.duals[:, first : first + len(ids) * cliques.size].reshape(-1, len(ids), cliques.size)

    def expand_by_height(self) -> None:
        """Always expand the label that undercuts the current heights most, until none changes anything."""
        variables = np.arange(self.heights.shape[1])
        while waiting := [alpha for alpha in range(len(self.heights)) if not self._flows.is_settled(alpha)]:
            current = self.heights[self.labels, variables]
            alpha = max(waiting, key=lambda a: np.maximum(current - self.heights[a], 0.0).sum())
            self.move(Expand(alpha), alpha)
