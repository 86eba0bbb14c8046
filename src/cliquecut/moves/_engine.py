"""The move engine: it offers every variable a second label, and keeps the best mixture that a cut finds."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from cliquecut._jit import Array
from cliquecut._memory import spare_bytes
from cliquecut.flow._network import NO_FLOWS
from cliquecut.moves._change import FORBIDDEN, LARGEST_RISE, MAGNITUDE, TOTAL, add_steps, is_gain
from cliquecut.moves.network._binary import BinaryProblem
from cliquecut.moves.network._layout import Layout, estimated_bytes
from cliquecut.moves.network._quanta import VIOLATION, Quanta, coarser, fine_quanta
from cliquecut.moves.network._variables import Move, keep_holders
from cliquecut.solvers._run import Run

# Bytes for kept flows: this many, or 8 for each variable and each label past the second if that is more.
_FLOW_BUDGET = 90 * 10**6
_WAY_OUT = "give the unaries as a Dask array, to solve block by block"
_ROUNDING = 2  # quanta by which rounding four entries can break submodularity


class Engine:
    """Holds the current labelling of a run and improves it.

    A move that is made again and again, such as one label's expansion, has a key. Its last flow is
    kept, and that flow still proves that nothing is to be gained where nothing has changed. So the move
    is redone only around the changes, and spreads from there as far as the cut needs.
    """

    def __init__(
        self,
        run: Run,
        bound: str = "auto",
        *,
        guaranteed: bool = False,
        all_tables: bool = False,
        roof: bool = False,
    ) -> None:
        self.run = run
        n, n_labels = run.problem.n_variables, run.problem.n_labels
        budget: float = max(_FLOW_BUDGET, 8 * n * (n_labels - 2))
        budget = spare_bytes(estimated_bytes(run.problem, all_tables, roof), budget, "each move", _WAY_OUT)
        self.layout = layout = Layout(run.problem, all_tables=all_tables)
        self.network = BinaryProblem(run, layout, bound, guaranteed=guaranteed, roof=roof)
        self.on_cut: Callable[[float], None] | None = None
        self.on_change: Callable[[], None] | None = None
        # How far the last move may have missed its best result: rounding, or inf if a table was bounded.
        self.slack = math.inf
        self._finite, self._forbidden = run.cost()
        self._drift = 0.0
        self._wanders = self.network.label_set_cost is not None

        keeps_flows = layout.n_chunks > 1 and layout.tables is None and run.problem.n_labels > 2 and not roof
        self._quanta = fine_quanta(run.scale, layout.load(), stores_flows=keeps_flows)
        rows = min(run.problem.n_labels, int(budget) // max(1, 4 * layout.n_edges)) if keeps_flows else 0
        self._room = np.zeros((rows, layout.n_edges), np.int32)  # one block, so that it gets huge pages
        self._flows: dict[object, Array] = {}
        self._certified: set[object] = set()
        self._version = 0
        self._visited: dict[object, int] = {}
        self._changed_at = np.zeros(layout.n_chunks, np.int32)

    @property
    def labels(self) -> Array:
        """Flat, and not to be changed or kept."""
        return self.layout.to_variables(self.network.variables.label)

    @property
    def energy(self) -> float:
        return math.inf if self._forbidden else self._finite

    @property
    def keeps_every_flow(self) -> bool:
        return len(self._room) == self.run.problem.n_labels

    @property
    def cost(self) -> tuple[int, float]:
        """The number of infinite costs and the sum of the others, which moves lower in that order."""
        return self._forbidden, self._finite

    @cost.setter
    def cost(self, cost: tuple[int, float]) -> None:
        self._forbidden, self._finite = cost

    @contextlib.contextmanager
    def ignoring_label_set(self) -> Iterator[None]:
        """Let moves minimise the other terms alone. The energy stays the true one, and may rise."""
        cost, self.network.label_set_cost = self.network.label_set_cost, None
        self._version += 1
        yield
        self.network.label_set_cost = cost
        self._version += 1

    def impose(self, labels: Array) -> None:
        """Go to another labelling, even a worse one."""
        outcome = self.network.impose(self.layout.to_nodes(labels))
        if outcome is not None:
            self._accept(*outcome)

    def is_settled(self, key: object) -> bool:
        """Whether the move with this key was made, and nothing has changed since it began."""
        return self._visited.get(key) == self._version

    def move(self, move: Move, key: object = None) -> bool:
        """Make a move if it lowers the energy, and tell whether it did."""
        version = self._version
        if len(move.proposal):
            move = move._replace(proposal=self.layout.to_nodes(move.proposal))
        wanted = self._wanted(move, key)
        exact = key in self._certified
        if wanted is None or wanted.any():
            exact = self._attempt(move, wanted, self._flows_for(move, key), self._quanta)
        if key is not None:
            self._visited[key] = version
            (self._certified.add if exact else self._certified.discard)(key)
        self.run.step()
        return self._version > version

    def _wanted(self, move: Move, key: object) -> Array | None:
        """Flags for the chunks where a move must start, or None for all."""
        if self.network.has_hubs:
            return None
        wanted = self._changed_at > self._visited[key] if key in self._certified else None
        if max(move.beta, move.holder) >= 0 and self.layout.n_chunks > 1:
            wanted = np.ones(self.layout.n_chunks, bool) if wanted is None else wanted
            labels = (move.alpha, move.beta) if move.beta >= 0 else (move.holder, move.holder)
            keep_holders(self.network.variables, *labels, wanted)
        return wanted

    def _flows_for(self, move: Move, key: object) -> Array:
        """The first moves get the room there is. Moves to one label share theirs, each on its own edges."""
        owner = move.alpha if move.alpha >= 0 else key
        if key is None or move.beta >= 0:
            return NO_FLOWS
        if owner not in self._flows and len(self._flows) < len(self._room):
            self._flows[owner] = self._room[len(self._flows)]
        return self._flows.get(owner, NO_FLOWS)

    def _attempt(self, move: Move, wanted: Array | None, flows: Array, quanta: Quanta) -> bool:
        """Returns whether the kept flow now proves the move useless wherever nothing changes."""
        slack = None
        if not self.network.solve(move, wanted, flows, quanta, clamp_gains=False):
            self._attempt(move, None, NO_FLOWS, coarser(quanta))
            slack = self.slack
            self.network.solve(move, None, flows, quanta, clamp_gains=True)
        if self.on_cut is not None:
            self.on_cut(1 / quanta.per_cost)
        kept, outcome = self.network.finish(flows if len(self._room) else None)
        exact = kept and len(flows) > 0 and not (self.network.has_hubs and self.network.leaves_supply)
        rise = 0.0 if outcome is None else outcome[0][LARGEST_RISE]
        if (
            quanta.notes[VIOLATION] > _ROUNDING
            or self._forbidden
            or rise >= quanta.loss_limit / quanta.per_cost
        ):
            self.slack = math.inf
        elif move.beta >= 0:
            self.slack = self._rounding(quanta) if slack is None else slack
        if outcome is None:
            return exact
        gains = is_gain(outcome[0])
        if gains:
            self._accept(*outcome)
        return exact and (gains or self.network.has_hubs)

    def _rounding(self, quanta: Quanta) -> float:
        raised = float(quanta.notes[VIOLATION])
        cliques = sum(len(p.cliques.present) * (1 + raised * p.cliques.size**3) for p in self.layout.parts)
        members = sum(3 * len(groups.members) for groups in self.layout.groups)
        label_set = self.network.label_set_of(self.network.variables.label)[0] if self._wanders else 0.0
        return (self.run.problem.n_variables + cliques + members + 2) / quanta.per_cost + 1e-14 * abs(
            label_set
        )

    def _accept(self, change: Array, changed: Array, touched: Array) -> None:
        ignored = self._wanders and self.network.label_set_cost is None
        old = self.network.label_set_of(self.network.variables.label) if ignored else (0.0, 0)
        self.network.accept(changed)
        if ignored:
            new = self.network.label_set_of(self.network.variables.label)
            add_steps(change, np.array([new[0] - old[0]]), new[1] - old[1])
        self._version += 1
        self._changed_at[touched] = self._version
        self._finite += float(change[TOTAL])
        self._forbidden += int(change[FORBIDDEN])
        self._drift += float(change[MAGNITUDE])
        if self._drift > 1e3 * abs(self._finite):  # huge costs have come and gone, and left their rounding
            self._finite, self._drift = self.run.problem.cost(self.labels)[0], 0.0
        if self.on_change is not None:
            self.on_change()
        if not self._wanders:
            self.run.offer(
                functools.partial(self.layout.to_variables, self.network.variables.label), self.energy
            )
        elif self.energy <= self.run.energy:
            self.run.offer(self.labels.copy(), self.energy)
