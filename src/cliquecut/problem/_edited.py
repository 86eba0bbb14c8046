"""A private copy of a model whose costs can be edited. An edit is checked first, and made whole or not."""

import copy
import math
from typing import Any

import numpy as np

from cliquecut._checks import integer, real_array, refuse_where, whole_array
from cliquecut._jit import Array
from cliquecut.model._mixed import MixedTerm
from cliquecut.model._model import Model
from cliquecut.model._term import Term
from cliquecut.problem._problem import prepare

_FREE = -1  # in place of a label, for a variable that is not fixed


class EditedModel:
    """The model behind `Incremental`, whose methods of the same names describe the edits.

    The unary costs are stored flat. An *entry* is a place among them, and so one label of one variable.

    Attributes:
        problem: the energy as it stands. A fixed variable's other labels cost inf there.
        edited: arrays of the variables whose unary costs have changed. The reader clears the list.
    """

    def __init__(self, model: Model) -> None:
        unary = model._unary.editable()
        self._unary = unary
        self._model = copy.copy(model)
        self._model._variables = unary
        self.problem = prepare(self._model)
        self._ids = np.arange(unary.n, dtype=np.int32).reshape(unary.shape)
        self._fixed = np.full(unary.n, _FREE, np.int32)  # (n_variables,): the label that each is fixed to
        # (n_entries,): the costs that fixed variables get back on release. Other entries are never read.
        self._saved_costs = np.empty(len(unary.values))
        self.edited: list[Array] = []

    def model(self) -> Model:
        """Return a copy of the model as it stands, which later edits leave alone."""
        snapshot = copy.copy(self._model)
        snapshot._variables = self._unary.editable()
        return snapshot

    def fix(self, where: Any, label: Any) -> None:
        chosen = self._select(where)
        given = _broadcast("label", whole_array("label", label), chosen.shape)
        variables, labels = self._distinct(chosen, given)
        n_labels = self._unary.n_labels
        if len(labels) and not 0 <= labels.min() <= labels.max() < n_labels:
            wrong = labels[(labels < 0) | (labels >= n_labels)][0]
            raise ValueError(f"label holds {wrong}; expected a label from 0 to {n_labels - 1}")
        self._write(variables, self._own_costs(variables), labels)

    def release(self, where: Any) -> None:
        chosen = self._select(where)
        variables = np.unique(chosen[self._fixed[chosen] != _FREE])
        self._write(variables, self._own_costs(variables), np.full(len(variables), _FREE))

    def set_unary(self, where: Any, costs: Any) -> None:
        unary = self._unary
        chosen = self._select(where)
        given = real_array("costs", costs)
        refuse_where("costs", given, ~(given > -np.inf), "a number, or inf to forbid")
        given = _broadcast("costs", given, (*chosen.shape, unary.n_labels))
        variables, rows = self._distinct(chosen, given)
        _, places, labels = unary.entries(variables)
        own = rows[places, labels].astype(np.float64)
        if np.count_nonzero(own < math.inf) < np.count_nonzero(rows < math.inf):
            raise ValueError("costs is finite for a label that is no candidate of its variable; expected inf")
        if unary.counts is not None:
            own[labels >= unary.counts[variables][places]] = math.inf
        is_newly_allowed = (own < math.inf) & (self._own_costs(variables) == math.inf)
        if is_newly_allowed.any():
            self._check_tables(variables, own)
        self._write(variables, own, self._fixed[variables])

    def set_weights(self, term: Any, weights: Any) -> None:
        added = self._model._added
        if integer("term", term, minimum=0) >= len(added):
            raise ValueError(f"term is {term}; expected the position of one of {len(added)} calls of add")
        old = added[term]
        if not isinstance(old, Term | MixedTerm):
            raise TypeError(f"term {term} is {old!r}, which is paid once and has no weights")
        model = copy.copy(self._model)
        model._added[term] = old.reweighted(weights, self._released())
        problem = prepare(model)
        self._model, self.problem = model, problem  # one statement, so that Ctrl-C cannot part them

    def _select(self, where: Any) -> Array:
        """Return the variables that a NumPy index selects, in the shape of the selection."""
        where = tuple(map(_plain_index, where)) if isinstance(where, tuple) else _plain_index(where)
        try:
            return np.asarray(self._ids[where])
        except IndexError as error:
            raise ValueError(f"where is no index into the shape {self._ids.shape}: {error}") from None

    def _distinct(self, chosen: Array, values: Array) -> tuple[Array, Array]:
        """Return the chosen variables inside the mask, each once, and the last value given for each."""
        variables, from_end = np.unique(chosen.ravel()[::-1], return_index=True)
        if self._unary.inside is not None:
            is_inside = self._unary.inside[variables]
            variables = variables[is_inside]
            from_end = from_end[is_inside]
        flat_values = values.reshape(chosen.size, *values.shape[chosen.ndim :])
        return variables, flat_values[::-1][from_end]

    def _own_costs(self, variables: Array) -> Array:
        """Return the costs of the variables' entries, as they would be if none were fixed."""
        entries, places, _ = self._unary.entries(variables)
        costs = self._unary.values[entries]
        is_fixed = (self._fixed[variables] != _FREE)[places]
        costs[is_fixed] = self._saved_costs[entries[is_fixed]]
        return np.asarray(costs)

    def _released(self) -> Any:
        """Return the unary costs as they would be if no variable were fixed."""
        variables = np.flatnonzero(self._fixed != _FREE)
        unary = self._unary.editable() if len(variables) else self._unary
        entries, _, _ = unary.entries(variables)
        unary.values[entries] = self._own_costs(variables)
        return unary

    def _check_tables(self, variables: Array, own: Array) -> None:
        """Raise if these costs would allow a label that lies past the end of a clique's table."""
        unary = self._released().editable()
        entries, _, _ = unary.entries(variables)
        unary.values[entries] = own
        for term in self._model._terms:
            term.check_tables(unary)

    def _write(self, variables: Array, own: Array, fixed: Array) -> None:
        """Set the costs of some variables, and fix or release them.

        Args:
            variables: (n,) distinct.
            own: the costs of their entries if they are not fixed.
            fixed: (n,) labels, or _FREE.
        """
        values = self._unary.values
        entries, places, labels = self._unary.entries(variables)
        is_free = (fixed == _FREE)[places]
        costs = np.where(is_free | (labels == fixed[places]), own, math.inf)
        stuck = (np.bincount(places, costs < math.inf, len(variables)) == 0) & (fixed != _FREE)
        if stuck.any():
            position = tuple(map(int, np.unravel_index(variables[stuck.argmax()], self._ids.shape)))
            raise ValueError(
                f"the variable at {position} would be fixed to the label {fixed[stuck.argmax()]}, "
                "which its unary costs forbid"
            )
        fixed_entries = entries[~is_free]
        old_costs = values[entries]
        old_saved_costs = self._saved_costs[fixed_entries]
        old_fixed = self._fixed[variables]
        self.edited.append(variables[np.bincount(places, costs != old_costs, len(variables)) > 0])
        # What is cached of the costs goes first, since Ctrl-C may prevent anything that follows the writing.
        self.problem.note_edit(own)
        self._unary.note_edit()
        try:
            self._saved_costs[fixed_entries] = own[~is_free]
            self._fixed[variables] = fixed
            values[entries] = costs
        except BaseException:  # Ctrl-C
            self._saved_costs[fixed_entries] = old_saved_costs
            self._fixed[variables] = old_fixed
            values[entries] = old_costs
            raise


def _plain_index(index: Any) -> Any:
    """Turn a pandas or xarray object, or a tensor, into the array that it holds."""
    return real_array("where", index) if hasattr(index, "__array__") else index


def _broadcast(name: str, values: Array, shape: tuple[int, ...]) -> Array:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ValueError(f"{name} has shape {values.shape}; expected one that fits where, {shape}") from None
