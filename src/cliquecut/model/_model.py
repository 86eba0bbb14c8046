"""The energy to minimise."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import unlabelled
from cliquecut._jit import Array
from cliquecut.model._ambiguous_scopes import checked_scopes
from cliquecut.model._deferred import Deferred, StencilTerm, deferred_kind
from cliquecut.model._mixed import MixedScopes, MixedTerm
from cliquecut.model._stencil_terms import as_stencil_term, stencil_term
from cliquecut.model._sums import Energy, Subtotal, under_ceiling
from cliquecut.model._term import Term
from cliquecut.model._unary import Unary, new_unary
from cliquecut.model._values import Values
from cliquecut.model.label_sets._costs import LabelSetCost, Sum
from cliquecut.model.potentials._base import Potential

Added = Term | MixedTerm | StencilTerm | LabelSetCost  # the record of one call of `add`


class Model:
    """The energy `E(x) = Σ_i unary[i, x_i] + Σ_C w_C · f_C(x_C) + C(L(x))` of a labelling x.

    Lower is better. L(x) is the set of labels in use. If the unaries, the mask, weights or a guide image
    are Dask arrays, the model is solved by `Blocks`.

    Args:
        unary: costs of shape `(*shape, labels)`, or a list with one row of costs for each variable,
            where rows may differ in length. `inf` forbids a label. An array of over a million entries
            is read in place; if it changes, the model is refused from then on. Where each variable has
            few of many labels, give `Candidates`.
        mask: true for the variables to keep, with the shape `shape`. Cliques that reach outside it
            are dropped, and labels there are reported as -1.

    Notes:
        Any real dtype or memory order gives the same answer. Negative costs and weights are legal, but NaN
        and `-inf` are errors. xarray and pandas objects count as their arrays: by position, whatever their
        index or the names of their axes.

        A model keeps the meaning that it had when it was built, so you may reuse your buffers. Arrays are
        copied, except unaries and guides of over a million entries. Those are checked against a checksum
        when a solve, `energy` or `write` begins, and a guide also in `Incremental.set_weights`. If one has
        changed, the call raises `ValueError`; pass a copy instead. Dask arrays are read at each solve.

    Examples:
        The middle variable prefers label 1, but its neighbours outvote it.

        >>> model = cc.Model([[0, 3], [1, 0], [0, 3]]).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> model.energy([0, 1, 0])
        2.0
        >>> cc.solve(model).labels.tolist()
        [0, 0, 0]
    """

    def __init__(self, unary: ArrayLike | Sequence[ArrayLike], mask: ArrayLike | None = None) -> None:
        unary = unlabelled(unary)
        mask = unlabelled(mask)
        self._variables: Unary | Deferred = (deferred_kind(unary, mask) or new_unary)(unary, mask)
        self._added: list[Added] = []
        self._ceiling = math.inf  # a total that reaches it is forbidden; only a file sets one

    def __copy__(self) -> Self:
        """Return a model that shares the arrays, but has its own list of terms."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _added=list(self._added))
        return twin

    @property
    def _unary(self) -> Unary:
        """The unary costs of a model in memory. A model of Dask arrays raises `TypeError`."""
        if isinstance(self._variables, Deferred):
            raise TypeError(
                f"model holds {self._variables.arrays}, which only solve and energy take; "
                "expected a model in memory, so compute the arrays first"
            )
        return self._variables

    def _deferred(self, kind: type[Deferred]) -> tuple[Deferred, list[Added]]:
        """Return the variables and terms, converted to the form for lazy arrays of this kind."""
        unary = self._variables
        if isinstance(unary, Deferred):
            return unary, self._added
        unary.check_unchanged()
        mask = None if unary.inside is None else unary.inside.reshape(self.shape)
        grid = kind(unary.costs.reshape(*self.shape, -1), mask)
        added: list[Added] = [
            as_stencil_term(term, grid) if isinstance(term, Term | MixedTerm) else term
            for term in self._added
        ]
        return grid, added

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
        counts = None if isinstance(self._variables, Deferred) else self._variables.counts
        return np.full(self.shape, self.n_labels) if counts is None else counts.copy()

    def add(
        self,
        potential: Potential | LabelSetCost,
        on: Any = None,
        weights: ArrayLike = 1,
        *,
        values: ArrayLike | tuple[ArrayLike, ...] | None = None,
    ) -> Self:
        """Add a potential on some cliques, or a label-set cost by itself.

        Args:
            potential: the cost of one clique, such as `Potts()`.
            on: `Neighbors`, a `Stencil`, `Regions`, a (cliques, members) array of flat C-order variable
                indices, a list of such rows of any lengths, or a SciPy sparse matrix, whose entries are
                edges with their weights. A clique counts each time that it is listed, so a symmetric
                matrix counts every edge twice.
            weights: a factor for all cliques, or one for each.
            values: what each label stands for in this term: an array that broadcasts against
                `(*shape, labels)`, or a tuple of such arrays for a vector. The potential then prices the
                values in place of the labels. Tables and `RobustPn` take none.

        Returns:
            This model, so that calls can be chained.

        Notes:
            Rows of different lengths suit `Potts`, `RobustPn`, `Tables` and `Function`, and the first two
            also take sets. A variable that is repeated in a row takes the table's diagonal.

            A graph object is refused, and so is an array that looks like an adjacency matrix or like
            transposed edges, such as two rows of over 16 entries. If such rows really are cliques, give
            a weight for each. Two short rows without the pattern of a graph are two cliques.

            `values` are copied, and must be finite inside the mask. `Regions` take none, and a model of Dask
            arrays takes only those that all variables share. Files hold such a term as tables. On vectors,
            `Potts` costs 1 unless all are equal. The other built-in potentials sum their cost over the
            components before any cap, and `Curvature`'s `max_step` limits each component.

        Examples:
            >>> model = cc.Model(np.zeros((2, 3, 4)))
            >>> model.add(cc.Potts(), cc.Neighbors(4), weights=2).add(cc.LabelCosts(5))
            Model(shape=(2, 3), 4 labels, Potts() on 7 cliques, LabelCosts(5))

            Each of two variables has its own two candidates for a depth.

            >>> depths = [[1.0, 4.0], [3.5, 9.0]]
            >>> model = cc.Model(np.zeros((2, 2))).add(cc.TruncatedLinear(), [(0, 1)], values=depths)
            >>> model.energy([1, 0])
            0.5
        """
        if isinstance(potential, LabelSetCost):
            if on is not None or values is not None or np.any(np.not_equal(weights, 1)):
                raise TypeError(
                    f"{potential!r} is paid once for the whole model; "
                    "it takes no cliques or weights, nor values"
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
        if values is not None and not potential._takes_values():
            raise TypeError(
                f"{potential!r} prices the labels themselves, and takes no values; "
                "expected such as TruncatedLinear(cap), Curvature(cap) or Function(f)"
            )
        label_values = None if values is None else Values(values, self.shape, self.n_labels)
        weights = unlabelled(weights)
        kind = deferred_kind(weights, getattr(on, "_guide", None))
        if isinstance(self._variables, Deferred):
            kind = type(self._variables)
        if kind is not None:
            grid, added = self._deferred(kind)
            if label_values is not None:
                if not label_values.is_shared:
                    raise TypeError(
                        f"values differs by variable, which a model of {grid.arrays} cannot take; "
                        f"expected the shape ({self.n_labels},)"
                    )
                potential = label_values.shared(potential)
            self._added = [*added, stencil_term(potential, on, weights, grid)]
            self._variables = grid
            return self
        on = checked_scopes(on, potential, weights, self.n_variables)
        term_class = MixedTerm if isinstance(on, MixedScopes) else Term
        self._added.append(term_class(potential, on, weights, self._unary, values=label_values))
        return self

    def energy(self, labels: ArrayLike) -> float:
        """Evaluate a labelling.

        Args:
            labels: a label for each variable, in the model's shape or flat.

        Returns:
            The energy, summed in float64; `inf` if the labelling is forbidden, as it is when the sum reaches
            the upper bound of the WCSP file that the model was read from.
        """
        total = Energy().plus(subtotal for term in self._costs(labels) for subtotal in term).value
        return under_ceiling(total, self._ceiling)

    def energy_by_term(self, labels: ArrayLike) -> dict[str, float]:
        """Evaluate a labelling, term by term.

        Returns:
            The cost of `"unary"`, and then of each call of `add`, in order.

        Examples:
            >>> model = cc.Model([[0, 3], [2, 1]]).add(cc.Potts(), [(0, 1)], 5)
            >>> model.energy_by_term([0, 1])
            {'unary': 1.0, '0: Potts()': 5.0}
        """
        names = ["unary", *(f"{t}: {_title(term)}" for t, term in enumerate(self._added))]
        return {
            name: Energy().plus(term).value for name, term in zip(names, self._costs(labels), strict=True)
        }

    @property
    def _terms(self) -> list[Term]:
        """All terms on cliques, with each `MixedTerm` split into its terms."""
        terms: list[Term] = []
        for added in self._added:
            if isinstance(added, Term):
                terms.append(added)
            elif isinstance(added, MixedTerm):
                terms += added.terms
        return terms

    def _costs(self, labels: ArrayLike) -> list[list[Subtotal]]:
        """Return what a labelling costs: first its unaries, then each call of `add`."""
        variables = self._variables
        if isinstance(variables, Deferred):
            stencil_terms = [term for term in self._added if isinstance(term, StencilTerm)]
            totals, used = variables.price(stencil_terms, labels)
            costs = [[Subtotal((), 1) if total == np.inf else Subtotal((total,), 0)] for total in totals]
        else:
            variables.check_unchanged()
            flat = variables.flat_labels("labels", labels)
            terms = [term for term in self._added if isinstance(term, Term | MixedTerm)]
            costs = [[variables.cost(flat)], *(term.costs(flat) for term in terms)]
            if len(terms) == len(self._added):
                return costs
            used = variables.used(flat)
        for position, term in enumerate(self._added, start=1):
            if isinstance(term, LabelSetCost):
                costs.insert(position, term._costs_of(used))
        return costs

    def _label_set_cost(self) -> Sum | None:
        """Return the sum of the model's label-set costs, or None if it has none."""
        costs = [term for term in self._added if isinstance(term, LabelSetCost)]
        return Sum(costs) if costs else None

    def __repr__(self) -> str:
        terms = "".join(f", {_title(term)}{_extent(term)}" for term in self._added)
        return f"Model(shape={self.shape}, {self.n_labels} labels{terms})"


def ragged_model(unary: Array, counts: Array, ceiling: float = math.inf) -> Model:
    """Build a model whose variable i has `counts[i]` labels. `unary` (n, labels) is inf past them.

    A labelling whose costs add up to `ceiling` or more is forbidden.
    """
    model = Model(unary)
    model._unary.counts = counts if (counts < model.n_labels).any() else None
    model._ceiling = ceiling
    return model


def check_model(model: Any) -> None:
    """Raise `TypeError` unless the argument is a `Model`."""
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model, found {_name(model)}")


def _title(term: Added) -> str:
    return repr(term if isinstance(term, LabelSetCost) else term.potential)


def _extent(term: Added) -> str:
    """Say, for `repr`, how many cliques a term has."""
    if isinstance(term, Term | MixedTerm):
        return f" on {term.count:,} cliques"
    return " in blocks" if isinstance(term, StencilTerm) else ""


def _name(value: Any) -> str:
    """Name the type of a wrong argument, and point out a class that was not instantiated."""
    return f"the class {value.__name__}, not called" if isinstance(value, type) else type(value).__name__
