"""The energy to minimise."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import is_dask
from cliquecut._jit import Array
from cliquecut.model._chunked import Chunked
from cliquecut.model._misread import checked_scopes
from cliquecut.model._sums import Energy, Subtotal
from cliquecut.model._term import Term
from cliquecut.model._tiling import Tiling
from cliquecut.model._unary import Unary
from cliquecut.model.label_sets._base import LabelSetCost
from cliquecut.model.label_sets._costs import Sum
from cliquecut.model.potentials._base import Potential


class Model:
    """The energy `E(x) = Σ_i unary[i, x_i] + Σ_C w_C · f_C(x_C) + C(L(x))` of a labelling x.

    Lower is better. L(x) is the set of labels in use.

    Args:
        unary: costs of shape `(*shape, labels)`, or a list with one row of costs for each variable,
            where rows may differ in length. `inf` forbids a label. An array of over a million entries
            is read in place, so leave it unchanged while the model is in use.
        mask: true for the variables to keep, with the shape `shape`. Cliques that reach outside it
            are dropped, and labels there are reported as -1.

    If the unaries, the mask, weights or a guide image are Dask arrays, the model is solved by `Blocks`.
    """

    def __init__(self, unary: ArrayLike | Sequence[ArrayLike], mask: ArrayLike | None = None) -> None:
        self._variables = Chunked(unary, mask) if is_dask(unary) or is_dask(mask) else Unary(unary, mask)
        self._added: list[Term | LabelSetCost] = []

    def __copy__(self) -> Self:
        """A model that shares the arrays, but to which terms are added separately."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _added=list(self._added))
        if isinstance(self._variables, Chunked):
            twin._variables = dataclasses.replace(self._variables, terms=list(self._variables.terms))
        return twin

    @property
    def _is_chunked(self) -> bool:
        return isinstance(self._variables, Chunked)

    @property
    def _unary(self) -> Unary:
        if isinstance(self._variables, Chunked):
            raise TypeError("this needs a model in memory, but the model holds Dask arrays")
        return self._variables

    def _as_chunked(self) -> Chunked:
        if isinstance(self._variables, Chunked):
            return self._variables
        unary = self._variables
        mask = None if unary.inside is None else unary.inside.reshape(self.shape)
        chunked = Chunked(unary.costs.reshape(*self.shape, -1), mask)
        for term in self._terms:
            chunked.adopt(term)
        return chunked

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a labelling."""
        return self._variables.shape

    @property
    def n_variables(self) -> int:
        """The number of variables, those outside the mask included."""
        return self._variables.n

    @property
    def n_labels(self) -> int:
        """The number of labels; the largest, if it differs by variable."""
        return self._variables.n_labels

    @property
    def label_counts(self) -> Array:
        """The number of labels of each variable."""
        counts = None if self._is_chunked else self._unary.counts
        return np.full(self.shape, self.n_labels) if counts is None else counts.copy()

    def add(self, potential: Potential | LabelSetCost, on: Any = None, weights: ArrayLike = 1) -> Self:
        """Add a potential on some cliques, or a label-set cost by itself, and return the model.

        Args:
            potential: the cost of one clique, such as `Potts()`.
            on: `Neighbors`, a `Stencil`, `Regions`, a (cliques, members) array of flat C-order variable
                indices, or a SciPy sparse matrix, whose entries are edges with their weights. A clique
                counts each time that it is listed, so a symmetric matrix counts every edge twice.
            weights: a factor for all cliques, or one for each.
        """
        if isinstance(potential, LabelSetCost):
            if on is not None or np.any(np.not_equal(weights, 1)):
                raise TypeError(
                    f"{potential!r} is paid once for the whole model; it takes no cliques or weights"
                )
            potential._size(self.n_labels)
            self._added.append(potential)
            return self
        if not isinstance(potential, Potential) or type(potential) is Potential:
            raise TypeError(
                f"potential must be such as Potts(), Table(costs) or Function(f), found {_name(potential)}"
            )
        if isinstance(on, type):
            raise TypeError(f"on must be such as Neighbors(4) or an array of scopes, found {_name(on)}")
        if on is None:
            raise TypeError(f"on is missing; {potential!r} needs Neighbors, a Stencil or an array of scopes")
        if self._is_chunked or is_dask(weights) or is_dask(getattr(on, "_guide", None)):
            chunked = self._as_chunked()
            chunked.add(potential, on, weights)
            self._variables, self._added = chunked, [t for t in self._added if isinstance(t, LabelSetCost)]
            return self
        on = checked_scopes(on, potential._size, weights, self.n_variables)
        self._added.append(Term(potential, on, weights, self._unary))
        return self

    def energy(self, labels: ArrayLike) -> float:
        """The energy of a labelling, in float64; `inf` if it is forbidden."""
        if self._is_chunked:
            return sum(self.energy_by_term(labels).values())
        costs = self._costs(self._unary.flat_labels("labels", labels))
        return Energy().plus(subtotal for term in costs for subtotal in term).value

    def energy_by_term(self, labels: ArrayLike) -> dict[str, float]:
        """The energy split into `"unary"` and one entry for each call of `add`, in order."""
        if isinstance(self._variables, Chunked):
            tally = Tiling(self._variables).tally(self._variables.checked_labels("labels", labels))
            return tally.by_term(self._variables, [t for t in self._added if isinstance(t, LabelSetCost)])
        names = ["unary", *(f"{t}: {_title(term)}" for t, term in enumerate(self._added))]
        costs = self._costs(self._unary.flat_labels("labels", labels))
        return {name: Energy().plus(term).value for name, term in zip(names, costs, strict=True)}

    @property
    def _terms(self) -> list[Term]:
        return [term for term in self._added if isinstance(term, Term)]

    def _costs(self, labels: Array) -> list[list[Subtotal]]:
        """For the unaries, and for each call of `add`."""
        unary = self._unary.cost(labels)
        used = self._unary.used(labels) if len(self._added) > len(self._terms) else labels
        return [
            [unary],
            *(t.costs(labels) if isinstance(t, Term) else t._costs_of(used) for t in self._added),
        ]

    def _label_set_cost(self) -> Sum | None:
        costs = [term for term in self._added if isinstance(term, LabelSetCost)]
        return Sum(costs) if costs else None

    def __repr__(self) -> str:
        terms = "".join(
            f", {_title(term)}" + (f" on {term.count:,} cliques" if isinstance(term, Term) else "")
            for term in self._added
        )
        if isinstance(self._variables, Chunked):
            terms = (
                "".join(f", {each[0].potential!r} in blocks" for each in self._variables.terms if each)
                + terms
            )
        return f"Model(shape={self.shape}, {self.n_labels} labels{terms})"


def check_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model, found {_name(model)}")


def _title(term: Term | LabelSetCost) -> str:
    return repr(term.potential if isinstance(term, Term) else term)


def _name(value: Any) -> str:
    return f"the class {value.__name__}, not called" if isinstance(value, type) else type(value).__name__
