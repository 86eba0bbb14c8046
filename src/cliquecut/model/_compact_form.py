"""A sum of label-set costs as pair costs, at polynomial size (section 3 of the co-occurrence supplement).

The cost is a sum of terms C_f(f(L)), equation (30). In place of one Z with a state for each label set,
each label β has a binary presence, which is f_β of (37), and each term is a cost on presences.

`LabelCosts` are unaries of the presences, (38), and `Cooccurrence` adds pair costs between them, (41). A
`SubsetCost` takes one more binary variable, and a tree of pointers if it is negative. A `LabelSetFunction`
takes a Z over its own labels, and `MaxLabels` a chain that counts. The exact form adds a tree of pointers for
each label that may lower the cost. Pointers form trees because a model pads every unary to the widest. The
penalty λ is twice the sum of the terms' ranges.
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, MAX_SUPPORT, check_limit
from cliquecut.model._model import Model
from cliquecut.model.label_sets._budget import MaxLabels
from cliquecut.model.label_sets._costs import Cooccurrence, LabelCosts, LabelSetCost
from cliquecut.model.label_sets._subsets import SubsetCost
from cliquecut.model.potentials._tables import Tables, shared_tables

_ADVICE = "the solvers take label-set costs directly"
# The most children of a node in a tree of pointers. More make fewer nodes but larger tables. A round choice.
_MOST_BRANCHES = 8
# An estimate, in table entries, of the memory for one pair's scope, weight and place in a shared table.
_ENTRIES_OF_A_PAIR = 8
_ON = np.array([False, True])  # a mask of the state 1 of a binary variable


class CompactForm:
    """The extra variables and pair costs that stand for a model's label-set cost.

    Attributes:
        labels: those that the cost depends on. Their presences are the first extra variables.
        rows: the unary costs of the extra variables.
        penalty: λ of (13), the cost of each violated constraint.
    """

    def __init__(self, model: Model, cost: LabelSetCost, variables: Array, *, exact: bool) -> None:
        n_labels = model.n_labels
        support = cost._support()
        self.labels = np.arange(n_labels) if support is None else support
        self.rows: list[Array] = []
        self._n = model.n_variables
        self._n_labels = n_labels
        self._width = n_labels  # the most states of any variable so far
        self._n_pairs = 0
        self._constraints: list[
            tuple[Array, Array]
        ] = []  # a table that is true where violated, and its scopes
        self._pair_costs: list[tuple[Array, Array]] = []  # scopes, and what each costs if both are on
        self._range = 0.0  # an upper bound on the range of the whole cost
        self._may_lower = np.zeros(n_labels, bool)  # true for a label whose presence may lower the cost

        self._reserve(len(self.labels), 2, len(self.labels) * len(variables))
        self._presence = np.zeros(n_labels, np.int64)  # the presence variable of each label
        self._presence[self.labels] = self._add_variables([np.zeros(2) for _ in self.labels])
        for part in cost._summands():
            self._add_cost(part)
        for label in self.labels:
            is_label = np.arange(n_labels) == label
            self._forbid(variables, is_label, self._presence[label], ~_ON)  # T1, by (15) and (16)
            # By Theorem 1, only a label that may lower the cost needs T2.
            if exact and self._may_lower[label]:
                self._require_witness(self._presence[label], variables, is_label)
        self.penalty = 2 * self._range or 1.0

    def add_pairs_to(self, form: Model) -> None:
        """Add the pair costs to a model whose last variables are `rows`."""
        for scopes, costs in self._pair_costs:
            form.add(Tables(np.where(np.outer(_ON, _ON), costs[:, None, None], 0.0)), scopes)
        if self._constraints:
            broken = np.concatenate([table.ravel() for table, _ in self._constraints])
            shapes = np.array([table.shape for table, _ in self._constraints])
            uses = [len(scopes) for _, scopes in self._constraints]
            sizes = shapes.prod(axis=1)
            tables = shared_tables(
                np.where(broken, self.penalty, 0.0),
                (sizes.cumsum() - sizes).repeat(uses),
                shapes.repeat(uses, axis=0),
            )
            form.add(tables, np.concatenate([scopes for _, scopes in self._constraints]))

    def _add_cost(self, cost: LabelSetCost) -> None:
        if isinstance(cost, LabelCosts):
            self._add_singles(cost._singles(self._n_labels))
            self._may_lower |= cost._singles(self._n_labels) < 0
        elif isinstance(cost, Cooccurrence):
            self._add_singles(cost.singles)
            self._add_pairs(cost.pairs)
            self._may_lower |= cost.singles + np.minimum(cost.pairs, 0).sum(axis=1) < 0
        elif isinstance(cost, SubsetCost):
            self._add_subset(cost._labels, cost._amount)
        elif isinstance(cost, MaxLabels):
            self._add_budget(cost)
        else:
            self._add_function(cost)

    def _add_singles(self, costs: Array) -> None:
        """Add the first order, (36) and (38): k_β is paid where β is present."""
        self._widen_range(costs)
        for row, cost in zip(self.rows, costs, strict=False):
            row[1] += cost

    def _add_pairs(self, costs: Array) -> None:
        """Add the second order, (39) and (41): each unordered pair is paid where both are present."""
        first, second = np.nonzero(np.triu(costs))
        self._reserve(0, 2, len(first))
        self._widen_range(costs[first, second])
        if len(first):
            self._pair_costs.append((self._presence[np.column_stack([first, second])], costs[first, second]))

    def _add_subset(self, labels: Array, cost: float) -> None:
        """Add an f with two states, as in (28) and (29), which is on if any of the labels is present."""
        self._reserve(1, 2, len(labels))
        self._widen_range(np.array([cost]))
        (paid,) = self._add_variables([np.array([0.0, cost])])
        self._forbid(self._presence[labels], _ON, paid, ~_ON)
        if cost < 0:
            self._require_witness(paid, self._presence[labels], _ON)
            self._may_lower[labels] = True

    def _add_budget(self, cost: MaxLabels) -> None:
        """Add a chain that counts the presences. A link's state is a count so far, and its own presence."""
        if cost._k >= self._n_labels:
            return
        n_states = 2 * (cost._k + 1)
        check_limit(f"table entries of {cost!r}", n_states**2, MAX_FACTOR_ENTRIES, _ADVICE)
        self._reserve(self._n_labels, n_states, 2 * self._n_labels)
        self._range = math.inf
        count, is_present = np.divmod(np.arange(n_states), 2)
        first_row = np.where(count == is_present, 0.0, math.inf)
        chain = self._add_variables([first_row, *np.zeros((self._n_labels - 1, n_states))])
        self._constraints.append((is_present[:, None] != _ON, np.column_stack([chain, self._presence])))
        miscounts = count[:, None] + is_present != count
        self._constraints.append((miscounts, np.column_stack([chain[:-1], chain[1:]])))

    def _add_function(self, cost: LabelSetCost) -> None:
        """Add any other C_f, with f(L) = L ∩ its labels. It gets its own Z, tied to their presences."""
        support = cost._support()
        size = self._n_labels if support is None else len(support)
        check_limit(f"labels that {cost!r} depends on", size, MAX_SUPPORT, "use second_order(), or a sum")
        self._reserve(1, 2**size, 2 * size)
        labels, values = cost._table(self._n_labels)
        self._range += math.inf if values.max() == math.inf else float(np.ptp(values))
        (state,) = self._add_variables([values])
        for bit, label in enumerate(labels):
            in_set = (np.arange(len(values)) >> bit) & 1 == 1
            self._constraints.append((in_set[:, None] != _ON, np.array([[state, self._presence[label]]])))
            self._may_lower[label] |= (values[in_set] < values[~in_set]).any()

    def _require_witness(self, claim: int, candidates: Array, accepted: Array) -> None:
        """Let the binary `claim` be on only if some candidate is in an accepted state: T2, by (17) to (19).

        The supplement's Y points at any candidate, and a model pads every row to Y's width. So Y is a tree
        here: state 0 of a node points nowhere, and state j at its j-th child, which must then point on.
        """
        while True:
            branches = max(1, min(len(candidates), max(2, self._n_labels - 1), _MOST_BRANCHES))
            firsts = range(0, max(1, len(candidates)), branches)
            self._reserve(len(firsts), branches + 1, len(candidates))
            nodes = self._add_variables([np.zeros(1 + min(branches, len(candidates) - i)) for i in firsts])
            states = np.arange(branches + 1)
            for j in range(branches):
                children = candidates[j::branches]
                self._forbid(children, ~accepted, nodes[: len(children)], states == j + 1)
            candidates = nodes
            accepted = states > 0
            if len(nodes) == 1:
                self._forbid(nodes, ~accepted, claim, _ON)
                return

    def _forbid(self, first: Array, states: Array, second: Array | int, other_states: Array) -> None:
        """Charge λ where a variable of `first` is in `states` and its partner in `other_states` (masks)."""
        if len(first):
            scopes = np.column_stack(np.broadcast_arrays(first, second))
            self._constraints.append((np.outer(states, other_states), scopes))

    def _add_variables(self, rows: list[Array]) -> Array:
        """Add a variable for each row of unary costs, and return their indices."""
        self.rows += rows
        return self._n + np.arange(len(self.rows) - len(rows), len(self.rows))

    def _widen_range(self, costs: Array) -> None:
        self._range += sum(np.abs(costs).tolist())

    def _reserve(self, n_variables: int, width: int, n_pairs: int) -> None:
        """Refuse what would take the form past the limit, before it is built."""
        self._width = max(self._width, width)
        self._n_pairs += n_pairs
        padded = (self._n + len(self.rows) + n_variables) * self._width
        entries = padded + _ENTRIES_OF_A_PAIR * self._n_pairs + 2 * len(self.labels) * self._n_labels
        check_limit("entries of the form", entries, MAX_FACTOR_ENTRIES, _ADVICE)
