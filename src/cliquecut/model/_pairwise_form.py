"""A label-set cost as pair costs on extra variables (section 2 of the co-occurrence supplement)."""

import copy
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, MAX_SUPPORT, check_limit
from cliquecut.model._model import Model, check_model
from cliquecut.model.potentials._tables import Table, Tables


@dataclass(frozen=True, eq=False, kw_only=True)
class PairwiseForm:
    """A model without label-set costs, and the way back.

    Attributes:
        model: flat. The original variables come first, then Z, whose label is a bit mask over
            `label_set`, then in the exact form one Y for each of those labels.
        original: the model that it was made from.
        label_set: the labels that the cost depends on.
        penalty: λ, the cost of each disagreement between Z and the labels in use.
    """

    model: Model
    original: Model
    label_set: tuple[int, ...]
    penalty: float

    def labels(self, labels: ArrayLike) -> Array:
        """The labelling of the original model within a labelling of `model`."""
        flat = self.model._unary.flat_labels("labels", labels)
        return self.original._unary.shaped_labels(flat[: self.original.n_variables])


def pairwise_form(model: Model, *, exact: bool = False) -> PairwiseForm:
    """Replace a model's label-set cost C by a variable Z, with a state for each label set S, at cost C(S).

    In the relaxed form S must hold every label in use, so the least energy over Z is that under C's
    monotone closure: the same energy, if C is monotone. In the `exact` form a variable Y for each label
    of S must also point at a variable that has it, so any C is kept.
    """
    check_model(model)
    cost, n, n_labels = model._label_set_cost(), model.n_variables, model.n_labels
    if cost is None:
        raise ValueError("model has no label-set cost to replace")
    remedy = "the solvers take label-set costs directly"
    support = cost._support()
    size = n_labels if support is None else len(support)
    check_limit("labels that the cost depends on", size, MAX_SUPPORT, remedy)
    width = max(2**size, n_labels, (n + 1) * exact)
    check_limit(
        "entries of the form",
        (n + 1 + size) * width * (1 + exact * size * n_labels),
        MAX_FACTOR_ENTRIES,
        remedy,
    )
    labels, values = cost._table(n_labels)
    penalty = math.inf if values.max() == math.inf else 2 * float(np.ptp(values)) or 1.0
    inside = np.ones(n, bool) if model._unary.inside is None else model._unary.inside
    variables, rows = np.flatnonzero(inside), model._unary.dense()
    pointers = [np.append(np.where(inside, 0.0, math.inf), 0.0)] * (size * exact)
    counts = model.label_counts.ravel()
    unary = [*(row[:count] for row, count in zip(rows, counts, strict=True)), values, *pointers]
    form = Model(
        unary, mask=None if inside.all() else np.pad(inside, (0, len(unary) - n), constant_values=True)
    )
    for term in model._terms:
        form._added.append(copy.copy(term))
        if term.groups is not None:
            gamma = np.pad(term.groups.gamma, ((0, 0), (0, form.n_labels - n_labels)), constant_values=1)
            form._terms[-1].groups = term.groups._replace(gamma=gamma)
    holds = np.arange(2**size) >> np.arange(size)[:, None] & 1 == 1  # (label, state of Z)
    missing = np.zeros((n_labels, 2**size))
    missing[labels] = np.where(holds, 0.0, penalty)
    form.add(Table(missing), np.column_stack([variables, np.full(len(variables), n)]))
    for j, label in enumerate(labels if exact else []):
        nowhere = np.zeros((n + 1, 2**size))
        nowhere[n, holds[j]] = penalty
        form.add(Table(nowhere), [(n + 1 + j, n)])
        wrong = np.zeros((len(variables), n + 1, n_labels))
        wrong[np.arange(len(variables)), variables] = np.where(np.arange(n_labels) == label, 0.0, penalty)
        form.add(Tables(wrong), np.column_stack([np.full(len(variables), n + 1 + j), variables]))
    return PairwiseForm(model=form, original=model, label_set=tuple(labels.tolist()), penalty=penalty)
