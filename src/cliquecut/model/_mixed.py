"""One call of `Model.add` on a list of cliques that differ in size."""

import copy
from collections.abc import Sized
from typing import Any, NamedTuple, Self

import numpy as np

from cliquecut._checks import whole_array
from cliquecut._jit import Array
from cliquecut.model._scopes import ListedGroups, clique_weights
from cliquecut.model._sums import Subtotal
from cliquecut.model._term import LARGEST_TABLE, Term
from cliquecut.model._unary import Unary
from cliquecut.model._values import Values
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._smoothness import Potts


class MixedScopes(NamedTuple):
    """Cliques of any sizes, laid end to end."""

    sizes: Array  # (cliques,)
    members: Array  # (sum of the sizes,)


def mixed_scopes(on: Any, potential: Potential, n: int) -> MixedScopes | None:
    """Read a list whose rows differ in length, or are sets. Return None for anything else."""
    holds_objects = getattr(on, "dtype", None) == np.dtype(object) and on.ndim == 1
    if not (holds_objects or isinstance(on, list | tuple)):
        return None
    kinds = set(map(type, on))
    if not kinds or not all(issubclass(kind, Sized) for kind in kinds):
        return None
    has_sets = any(issubclass(kind, set | frozenset) for kind in kinds)
    if not (has_sets or holds_objects or len(set(map(len, on))) > 1):
        return None
    if has_sets and not potential._is_agreement:
        raise TypeError(f"scopes holds sets, but the order of the members matters to {potential!r}")
    rows = [
        whole_array(f"scopes[{c}]", list(row) if isinstance(row, set | frozenset) else row)
        for c, row in enumerate(on)
    ]
    for c, row in enumerate(rows):
        if row.ndim != 1 or not row.size:
            raise ValueError(f"scopes[{c}] has shape {row.shape}; expected a list of one or more variables")
    sizes = np.array([len(row) for row in rows])
    if isinstance(potential, Potts) and not has_sets and set(sizes.tolist()) == {1, 2}:
        raise ValueError(
            f"scopes has rows of unequal length, and scopes[{sizes.argmin()}] looks like an edge that lacks "
            "an end; complete it, or leave it out, since Potts on one variable costs nothing"
        )
    members = np.concatenate(rows, dtype=np.int64, casting="unsafe")
    wrong = (members < 0) | (members >= n)
    if wrong.any():
        c = int(np.searchsorted(sizes.cumsum(), wrong.argmax(), "right"))
        raise ValueError(f"scopes[{c}] holds {members[wrong][0]}; expected a variable from 0 to {n - 1}")
    return MixedScopes(sizes, members)


class MixedTerm:
    """A `Term` for each size of clique, so that pairs stay edges. Large agreement cliques share one."""

    def __init__(
        self,
        potential: Potential,
        scopes: MixedScopes,
        weights: Any,
        unary: Unary,
        *,
        values: Values | None = None,
    ) -> None:
        self.potential = potential
        self.count = len(scopes.sizes)
        sizes, members = scopes
        starts = sizes.cumsum() - sizes
        may_group = potential._is_agreement and values is None
        is_group = may_group & ((sizes > LARGEST_TABLE) | (not potential._has_costs))
        kinds = np.where(is_group, 0, sizes)  # cliques of one kind share a term
        # For each term, the positions of its cliques in the user's list.
        self._cliques = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
        self.terms = []
        for cliques, some_weights in zip(self._cliques, self._split(weights), strict=True):
            on: Any
            if is_group[cliques[0]]:
                on = ListedGroups(sizes[cliques], members[is_group.repeat(sizes)])
            else:
                on = members[starts[cliques, None] + np.arange(sizes[cliques[0]])]
            own_potential = potential._subset(cliques, self.count)
            self.terms.append(Term(own_potential, on, some_weights, unary, values=values))

    def _split(self, weights: Any) -> list[Array]:
        """Check the user's weights, and return each term's share of them."""
        values = clique_weights(weights, (self.count,))
        return [values[cliques] if values.ndim else values for cliques in self._cliques]

    def reweighted(self, weights: Any, unary: Unary) -> Self:
        """Return the same cliques with other weights."""
        other = copy.copy(self)
        pairs = zip(self.terms, self._split(weights), strict=True)
        other.terms = [term.reweighted(some_weights, unary) for term, some_weights in pairs]
        return other

    def widened(self, n_labels: int) -> Self:
        """Return the same term for a model of more labels, which its variables never take."""
        other = copy.copy(self)
        other.terms = [term.widened(n_labels) for term in self.terms]
        return other

    def costs(self, labels: Array) -> list[Subtotal]:
        return [subtotal for term in self.terms for subtotal in term.costs(labels)]
