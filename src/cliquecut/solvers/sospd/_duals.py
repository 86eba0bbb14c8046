"""SoSPD's dual variables. They do not steer a move, so they are kept only for those who read them."""

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_DUALS, check_limit
from cliquecut.moves._engine import Engine
from cliquecut.moves.network._variables import FIXED, Move
from cliquecut.problem._problem import Problem


def check_duals_fit(problem: Problem) -> None:
    seats = sum(int(part.present.sum()) * part.size for part in problem.parts(tables=True))
    remedy = "use proposals other than 'best_height', without guaranteed=True"
    check_limit("dual variables", (seats + problem.n_variables) * problem.n_labels, MAX_DUALS, remedy)


class Duals:
    """λ for each member of each clique and each label, and the heights `h_i(a) = f_i(a) + Σ_C λ_C,i(a)`.

    Between moves each clique is tight: the λ of its members' current labels add up to its cost.
    """

    def __init__(self, engine: Engine) -> None:
        tables = engine.layout.tables
        assert tables is not None, "duals need an engine that keeps every clique as a table"
        self._engine, self._tables = engine, tables
        self.parts = [(part.cliques, part.cliques.ids()) for part in engine.layout.parts]
        self.values = np.zeros((engine.run.problem.n_labels, len(tables.node)))  # by label and seat
        self.heights = np.ascontiguousarray(engine.run.problem.unary.dense().T)
        position = np.arange(len(tables.node)) - tables.first[tables.clique]
        self._alone = tables.origin[tables.clique] + (1 << position)
        engine.network.singles = np.zeros(len(tables.node), np.int64)
        engine.on_cut, engine.on_change = self._update, self._tighten
        self._tighten()

    def of_part(self, index: int) -> Array:
        """A view (labels, cliques, members) of one part's λ."""
        first = sum(len(ids) * cliques.size for cliques, ids in self.parts[:index])
        cliques, ids = self.parts[index]
        return self.values[:, first : first + len(ids) * cliques.size].reshape(-1, len(ids), cliques.size)

    def _update(self, quantum: float) -> None:
        """Pre-edit and update in one: λ of each proposed label is λ of the current one plus its share."""
        variables, tables = self._engine.network.variables, self._tables
        seats = np.flatnonzero(variables.role[tables.node] != FIXED)
        nodes = tables.node[seats]
        shares = (self._engine.network.singles[seats] - tables.residual[self._alone[seats]]) * quantum
        proposed = variables.other[nodes]
        self._add(
            proposed,
            seats,
            self.values[variables.label[nodes], seats] + shares - self.values[proposed, seats],
        )

    def _tighten(self) -> None:
        """Initial duals and post-edit: spread each clique's surplus equally over its current labels."""
        labels, tables = self._engine.labels, self._tables
        costs = np.concatenate([part.costs(ids, labels[part.members(ids)]) for part, ids in self.parts])
        current, seats = labels[tables.node], np.arange(len(tables.node))
        surplus = np.add.reduceat(self.values[current, seats], tables.first[:-1]) - costs
        surplus[np.isinf(costs)] = 0.0
        self._add(current, seats, -(surplus / np.diff(tables.first))[tables.clique])

    def _add(self, labels: Array, seats: Array, amounts: Array) -> None:
        self.values[labels, seats] += amounts
        places = labels.astype(np.int64) * self.heights.shape[1] + self._tables.node[seats]
        np.add.at(self.heights.ravel(), places, amounts)

    def expand_by_height(self) -> None:
        """Always expand the label that undercuts the current heights most, until none changes anything."""
        engine, variables = self._engine, np.arange(self.heights.shape[1])
        while waiting := [alpha for alpha in range(len(self.heights)) if not engine.is_settled(alpha)]:
            current = self.heights[engine.labels, variables]
            alpha = max(waiting, key=lambda a: np.maximum(current - self.heights[a], 0.0).sum())
            engine.move(Move(alpha), alpha)
