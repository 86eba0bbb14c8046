"""A label-set cost as pair costs on extra variables (sections 2 and 3 of the co-occurrence supplement)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, MAX_SUPPORT
from cliquecut.model._compact_form import CompactForm
from cliquecut.model._mixed import MixedTerm
from cliquecut.model._model import Model, check_model
from cliquecut.model._term import Term
from cliquecut.model.label_sets._costs import LabelSetCost
from cliquecut.model.potentials._tables import Table, Tables


@dataclass(frozen=True, eq=False, kw_only=True)
class PairwiseForm:
    """A model without label-set costs, and the way back.

    Attributes:
        model: flat. The original variables come first, then Z, whose label is a bit mask over
            `label_set`, then in the exact form one Y for each of those labels. In the compact form
            they are followed by a binary presence for each label of `label_set`, then by helper variables.
        original: the model that it was made from.
        label_set: the labels that the cost depends on.
        penalty: λ, the cost of each disagreement between the extra variables and the labels in use.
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

    Where C depends on over 16 labels, or Z would make the model too large, the form is compact: a binary
    variable for each label tells whether S holds it, and the least energies are the same. Its size is
    polynomial for `LabelCosts`, `SubsetCost`, `Cooccurrence`, functions of few labels, and their sums.
    """
    check_model(model)
    model._unary.check_unchanged()
    cost, n, n_labels = model._label_set_cost(), model.n_variables, model.n_labels
    if cost is None:
        raise ValueError("model has no label-set cost to replace")
    support = cost._support()
    size = n_labels if support is None else len(support)
    if size <= MAX_SUPPORT:
        width = max(2**size, n_labels, (n + 1) * exact)
        if (n + 1 + size) * width * (1 + exact * size * n_labels) <= MAX_FACTOR_ENTRIES:
            return _full_form(model, cost, exact=exact)
    compact = CompactForm(model, cost, np.flatnonzero(_inside(model)), exact=exact)
    form = _extended(model, compact.rows)
    compact.add_pairs_to(form)
    return PairwiseForm(
        model=form, original=model, label_set=tuple(compact.labels.tolist()), penalty=compact.penalty
    )


def _inside(model: Model) -> Array:
    return np.ones(model.n_variables, bool) if model._unary.inside is None else model._unary.inside


def _extended(model: Model, extra: list[Array]) -> Model:
    """The model, flat and without its label-set costs, with a new variable for each row of `extra`."""
    inside, counts = _inside(model), model.label_counts.ravel()
    unary = [*(row[:count] for row, count in zip(model._unary.dense(), counts, strict=True)), *extra]
    form = Model(
        unary or np.zeros((0, model.n_labels)),
        mask=None if inside.all() else np.pad(inside, (0, len(extra)), constant_values=True),
    )
    form._added = [t.widened(form.n_labels) for t in model._added if isinstance(t, Term | MixedTerm)]
    return form


def _full_form(model: Model, cost: LabelSetCost, *, exact: bool) -> PairwiseForm:
    """Equation (20), with T1 of (15) and (16); if `exact`, (13), with T2 of (17) to (19) too."""
    n, n_labels, inside = model.n_variables, model.n_labels, _inside(model)
    labels, values = cost._table(n_labels)
    size, variables = len(labels), np.flatnonzero(inside)
    penalty = math.inf if values.max() == math.inf else 2 * float(np.ptp(values)) or 1.0
    pointers = [np.append(np.where(inside, 0.0, math.inf), 0.0)] * (size * exact)
    form = _extended(model, [values, *pointers])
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
