"""A label-set cost as pair costs on extra variables (sections 2 and 3 of the co-occurrence supplement).

The full form has one variable Z, with a state for each label set and the cost C as its unary. A pair ties
each of the n variables to Z, (15). The exact form adds a pointer of n + 1 states for each label, (17) to
(19). The penalty λ is twice the range of C, or inf if C forbids a set. Where that is too large,
`_compact_form.py` takes over. `docs/papers.md` lists corrections to the equations.
"""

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
    """A model whose label-set cost has become pair costs on extra variables; see `pairwise_form`.

    Attributes:
        model: the new model, which is flat. The original variables come first, then Z, whose label is a bit
            mask over `label_set`, then in the exact form one Y for each of those labels. In the compact form
            they are followed by a binary presence for each label of `label_set`, then by helper variables.
        original: the model that it was made from.
        label_set: the labels that the cost depends on.
        penalty: λ, the cost of each disagreement between the extra variables and the labels in use.

    Examples:
        >>> form = cc.pairwise_form(cc.Model([[0, 1], [1, 0]]).add(cc.LabelCosts(5)))
        >>> form.label_set
        (0, 1)
        >>> form.labels([1, 1, 0b10]).tolist()
        [1, 1]
    """

    model: Model
    original: Model
    label_set: tuple[int, ...]
    penalty: float

    def labels(self, labels: ArrayLike) -> Array:
        """Drop the extra variables from a labelling of `model`.

        Returns:
            The labelling of the original model, in that model's shape.
        """
        flat = self.model._unary.flat_labels("labels", labels)
        return self.original._unary.shaped_labels(flat[: self.original.n_variables])


def pairwise_form(model: Model, *, exact: bool = False) -> PairwiseForm:
    """Replace a model's label-set cost C by a variable Z, with a state for each label set S, at cost C(S).

    In the relaxed form S must hold every label in use, so the least energy over Z is that under C's
    monotone closure: the same energy, if C is monotone. In the `exact` form a variable Y for each label
    of S must also point at a variable that has it, so any C is kept.

    Where C depends on over 16 labels, or Z would make the model too large, the form is compact: a binary
    variable for each label tells whether S holds it, and the least energies are the same. Its size is
    polynomial for `LabelCosts`, `SubsetCost`, `Cooccurrence`, `MaxLabels`, functions of few labels, and
    their sums.

    Returns:
        A `PairwiseForm`, with the new `model` and a way to get the original `labels` back.

    Examples:
        Z is the last variable. Its state 0b11 stands for the set {0, 1}.

        >>> model = cc.Model([[0, 1], [1, 0]]).add(cc.LabelCosts(5))
        >>> form = cc.pairwise_form(model)
        >>> model.energy([0, 1]), form.model.energy([0, 1, 0b11])
        (10.0, 10.0)

    References:
        Ľ. Ladický, C. Russell, P. Kohli and P. H. S. Torr, "Graph Cut based Inference with Co-occurrence
        Statistics", ECCV 2010, sections 2 and 3 of the supplement.
    """
    check_model(model)
    model._unary.check_unchanged()
    cost = model._label_set_cost()
    if cost is None:
        raise ValueError("model has no label-set cost to replace")
    if _full_form_fits(model, cost, exact=exact):
        return _full_form(model, cost, exact=exact)
    compact = CompactForm(model, cost, np.flatnonzero(_inside(model)), exact=exact)
    form = _extended(model, compact.rows)
    compact.add_pairs_to(form)
    return PairwiseForm(
        model=form, original=model, label_set=tuple(compact.labels.tolist()), penalty=compact.penalty
    )


def _full_form_fits(model: Model, cost: LabelSetCost, *, exact: bool) -> bool:
    """Return True if a variable Z with a state for each label set keeps the tables within the limit."""
    support = cost._support()
    size = model.n_labels if support is None else len(support)
    if size > MAX_SUPPORT:
        return False
    most_states = max(2**size, model.n_labels)
    n_tables = 1
    if exact:
        most_states = max(most_states, model.n_variables + 1)
        n_tables += size * model.n_labels
    return (model.n_variables + 1 + size) * most_states * n_tables <= MAX_FACTOR_ENTRIES


def _inside(model: Model) -> Array:
    """Return the model's mask (n,), which is all true if it was given none."""
    return np.ones(model.n_variables, bool) if model._unary.inside is None else model._unary.inside


def _extended(model: Model, extra: list[Array]) -> Model:
    """Copy the model, flat and without label-set costs, and add a variable for each row of `extra`."""
    inside = _inside(model)
    counts = model.label_counts.ravel()
    unary = [*(row[:count] for row, count in zip(model._unary.dense(), counts, strict=True)), *extra]
    form = Model(
        unary or np.zeros((0, model.n_labels)),
        mask=None if inside.all() else np.pad(inside, (0, len(extra)), constant_values=True),
    )
    form._added = [t.widened(form.n_labels) for t in model._added if isinstance(t, Term | MixedTerm)]
    form._ceiling = model._ceiling
    return form


def _full_form(model: Model, cost: LabelSetCost, *, exact: bool) -> PairwiseForm:
    """Build equation (20), with T1 of (15) and (16); or, if `exact`, (13), which adds T2 of (17) to (19)."""
    n = model.n_variables
    n_labels = model.n_labels
    inside = _inside(model)
    variables = np.flatnonzero(inside)
    labels, values = cost._table(n_labels)
    size = len(labels)
    # λ exceeds the range of C, so that breaking a constraint never pays.
    spread = math.inf if values.max() == math.inf else float(np.ptp(values))
    penalty = 2 * spread or 1.0

    # Z is variable n. Each Y points at a variable inside the mask, or in its last state at none.
    pointer_unary = np.append(np.where(inside, 0.0, math.inf), 0.0)
    pointers = [pointer_unary] * size if exact else []
    form = _extended(model, [values, *pointers])

    # T1: a variable's label must be in the set that Z stands for.
    in_set = (np.arange(2**size) >> np.arange(size)[:, None]) & 1 == 1  # (size, states of Z)
    missing = np.zeros((n_labels, 2**size))
    missing[labels] = np.where(in_set, 0.0, penalty)
    form.add(Table(missing), np.column_stack([variables, np.full(len(variables), n)]))

    # T2: for each label of that set, Y must point somewhere, and at a variable that has the label.
    for j, label in enumerate(labels if exact else []):
        pointer = n + 1 + j
        nowhere = np.zeros((n + 1, 2**size))
        nowhere[n, in_set[j]] = penalty
        form.add(Table(nowhere), [(pointer, n)])
        wrong = np.zeros((len(variables), n + 1, n_labels))
        wrong[np.arange(len(variables)), variables] = np.where(np.arange(n_labels) == label, 0.0, penalty)
        form.add(Tables(wrong), np.column_stack([np.full(len(variables), pointer), variables]))
    return PairwiseForm(model=form, original=model, label_set=tuple(labels.tolist()), penalty=penalty)
