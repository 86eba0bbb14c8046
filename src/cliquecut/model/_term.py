"""One call of `Model.add`: a potential, its cliques and their weights."""

import copy
import math
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_CLIQUE_SIZE, check_limit
from cliquecut.model._cliques import BATCH, Cliques, new_batch, total_cost
from cliquecut.model._groups import Groups
from cliquecut.model._scopes import ListedGroups, Placement, Regions, Scope, place
from cliquecut.model._sums import Subtotal
from cliquecut.model._unary import Unary
from cliquecut.model._values import Values
from cliquecut.model.potentials._base import Potential

# A Potts clique of more members is also stored as a group, whose cost in a move grows with its size and
# not as 2**size. Past twice this size it is stored only as a group. The crossover is an estimate.
LARGEST_TABLE = 6

# The fields of `Cliques` for a stencil, and for a potential without data.
_NO_SCOPES = np.empty((0, 0), np.uint32)
_NO_ROWS = np.empty(0, np.uint32)
_NO_DATA = np.empty((0, 0))


class _Domain(NamedTuple):
    """The variables that a term was placed on. A pairwise form has more, and lays them out flat."""

    shape: tuple[int, ...]
    inside: Array | None  # (n,) bool: the mask, if any
    n_labels: int


class Term:
    """A potential on its cliques, with their weights.

    Attributes:
        parts: the cliques as `Cliques`, which the potential's cost function prices.
        groups: the cliques as `Groups`, for large Potts and robust Pⁿ cliques. If there are parts too,
            both hold the same cliques, and a solver uses whichever form suits it.
        count: the number of cliques that the user gave, those that were dropped included.
    """

    def __init__(
        self,
        potential: Potential,
        on: Any,
        weights: Any,
        unary: Unary,
        domain: _Domain | None = None,
        *,
        values: Values | None = None,
    ) -> None:
        self.potential = potential
        domain = domain or _Domain(unary.shape, unary.inside, unary.n_labels)
        self._domain = domain
        self._parts: list[Cliques] = []
        self.groups: Groups | None = None
        self.on = on  # for `reweighted`; replaced below if the user could change it
        if values is None and _is_one_plain_clique(on, weights, unary):
            self._store_one_clique(on, weights, unary)
            return
        if isinstance(on, Regions | ListedGroups):
            if values is not None:
                raise TypeError("Regions takes no values; list the cliques, or use a Stencil")
            if not potential._is_agreement:
                raise TypeError(f"Regions takes Potts or RobustPn, found {potential!r}")
            self._store_groups(*on._groups(weights, domain.shape, domain.inside))
            return
        placements = place(on, weights, domain.shape, domain.inside)
        self.count = sum(placement.n_cliques for placement in placements)
        size = len(placements[0].members)
        if not isinstance(on, Scope):
            self.on = on.copy() if hasattr(on, "tocoo") else placements[0].members.T
        if size:
            potential = potential._for(size, self.count)
            if values is not None:
                potential = values.placed(potential, placements, domain.inside)
            self.potential = potential
        if potential._is_agreement and (size > LARGEST_TABLE or not potential._has_costs):
            each = [placement.groups(domain.inside) for placement in placements]
            if len(each) == 1:
                self._store_groups(*each[0])
            else:
                self._store_groups(*map(np.concatenate, zip(*each, strict=True)))
            if size > 2 * LARGEST_TABLE or not potential._has_costs:
                return
        self._store_parts(placements, unary)

    def _store_one_clique(self, scope: Array, weight: float, unary: Unary) -> None:
        """Store one clique, `scope` (1, size), in few NumPy calls. Users often add their edges one by one."""
        size = scope.shape[1]
        members = scope.T.astype(np.uint32)
        weights = np.array([weight], np.float64)
        potential = self.potential._for(size, 1)
        self.potential = potential
        self.on = members.T
        self.count = 1
        if potential._is_agreement and not potential._has_costs:
            start = np.array([0, size])
            tolerance, gamma = potential._agreement(start[1:], self._domain.n_labels)
            self.groups = Groups(start, members.ravel(), weights, tolerance, gamma)
            return
        potential._check(size, 1)
        offsets, present, row, arguments = _constants_of_one_clique(size)
        rows = _NO_ROWS if potential._data is None else row
        data = _NO_DATA if potential._data is None else potential._data
        function = potential._address(size)
        part = Cliques(members, offsets, present, weights, rows, arguments, function, potential._params, data)
        extents = potential._extents()
        if extents is not None and not _table_fits(extents.tolist()[0], scope.tolist()[0], unary):
            _check_tables(potential, part, unary)
        self._parts = [part]
        self.parts = self._parts

    def _store_groups(self, sizes: Array, members: Array, weights: Array) -> None:
        """Store the cliques as `groups`, without those that are empty or have weight 0."""
        self.count = len(sizes)
        start = np.zeros(len(sizes) + 1, np.int64)
        sizes.cumsum(out=start[1:])
        tolerance, gamma = self.potential._agreement(sizes, self._domain.n_labels)
        groups = Groups(
            start, members.astype(np.uint32), weights.copy(), tolerance, np.ascontiguousarray(gamma)
        )
        kept = np.logical_and(weights, sizes)
        n_kept = np.count_nonzero(kept)
        if n_kept:
            self.groups = groups if n_kept == len(kept) else groups.subset(kept)

    def _store_parts(self, placements: list[Placement], unary: Unary) -> None:
        """Check the placed cliques against the potential, and store them as parts."""
        potential = self.potential
        first_row = 0
        for placement in placements:
            size = len(placement.members)
            if size:
                check_limit("clique size", size, MAX_CLIQUE_SIZE, "split the cliques")
                potential._check(size, self.count)
            if placement.n_cliques:
                for cliques in _split_by_repeats(
                    _cliques(potential, placement, first_row), placement.members
                ):
                    _drop_unused(cliques, self._domain.inside)
                    if np.count_nonzero(cliques.present):
                        _check_tables(potential, cliques, unary)
                        self._parts.append(cliques)
            first_row += placement.n_cliques

    @cached_property
    def parts(self) -> list[Cliques]:
        """The parts, with the address that their cost function has in this process."""
        address = self.potential._address
        return [part._replace(function=address(len(part.arguments))) for part in self._parts]

    def reweighted(self, weights: Any, unary: Unary) -> "Term":
        """Return the same cliques with other weights, which are given as they were to `Model.add`."""
        return Term(self.potential, self.on, weights, unary, self._domain).widened(unary.n_labels)

    def widened(self, n_labels: int) -> Self:
        """Return the same term for a model of more labels, which its variables never take."""
        if self.groups is None or self.groups.gamma.shape[1] == n_labels:
            return self
        padding = ((0, 0), (0, n_labels - self.groups.gamma.shape[1]))
        other = copy.copy(self)
        other.groups = self.groups._replace(gamma=np.pad(self.groups.gamma, padding, constant_values=1))
        return other

    def check_tables(self, unary: Unary) -> None:
        """Raise unless its tables cover the labels that these unaries allow."""
        for part in self._parts:
            _check_tables(self.potential, part, unary)

    def costs(self, labels: Array) -> list[Subtotal]:
        """Return the term's cost under `labels` (n,)."""
        return [total(labels) for total in cost_functions(self.parts, self.groups)]

    def __getstate__(self) -> dict[str, Any]:
        # Addresses of compiled code mean nothing to another process.
        return {name: value for name, value in self.__dict__.items() if name != "parts"}


def cost_functions(parts: list[Cliques], groups: Groups | None) -> list[Callable[[Array], Subtotal]]:
    """Return functions of a labelling that add up to a term's cost. They price its groups if it has any."""
    if groups is not None:
        return [lambda labels: Subtotal(tuple(groups.costs(labels).tolist()), 0)]
    return [partial(_subtotal, part) for part in parts]


def _subtotal(part: Cliques, labels: Array) -> Subtotal:
    return Subtotal(*total_cost(part, labels, new_batch(part), np.empty(BATCH, np.uint32)))


def _is_one_plain_clique(on: Any, weight: Any, unary: Unary) -> bool:
    """Return True if `on` is one small clique of distinct variables inside the mask, of positive weight."""
    if not (isinstance(on, np.ndarray) and on.ndim == 2 and len(on) == 1 and on.dtype.kind in "iu"):
        return False
    members = on.tolist()[0]
    return (
        isinstance(weight, (int, float, np.floating))
        and 0 < float(weight) < math.inf
        and 0 < len(set(members)) == len(members) <= LARGEST_TABLE
        and 0 <= min(members) <= max(members) < unary.n
        and (unary.inside is None or all(unary.inside[u] for u in members))
    )


@cache
def _constants_of_one_clique(size: int) -> tuple[Array, Array, Array, Array]:
    """Return the `offsets`, `present`, `rows` and `arguments` of one clique. They must not be written."""
    return (
        np.zeros(size, np.uint32),
        np.ones(1, bool),
        np.zeros(1, np.uint32),
        np.arange(size, dtype=np.uint32),
    )


def _table_fits(extents: list[float], members: list[int], unary: Unary) -> bool:
    """Return True if each axis of one clique's table covers its member's allowed labels."""
    return all(
        extent == unary.n_labels or unary.allowed_extents.item(u) <= extent < unary.n_labels
        for extent, u in zip(extents, members, strict=True)
    )


def _cliques(potential: Potential, placement: Placement, first_row: int) -> Cliques:
    """Join a placement with a potential, whose data for these cliques starts at `first_row`."""
    listed = placement.members.ndim == 2
    size = len(placement.members)
    return Cliques(
        scopes=placement.members if listed else _NO_SCOPES,
        offsets=np.zeros(size, np.uint32) if listed else placement.members.astype(np.uint32),
        present=placement.present,
        weights=placement.weights,
        rows=_NO_ROWS if potential._data is None else placement.rows() + first_row,
        arguments=np.arange(size, dtype=np.uint32),
        function=0,
        params=potential._params,
        data=_NO_DATA if potential._data is None else potential._data,
    )


def _split_by_repeats(cliques: Cliques, members: Array) -> Iterator[Cliques]:
    """Split cliques by which of their members repeat, and merge the repeats into one member each."""
    members = members.reshape(len(members), -1)
    repeats = [(j, i, members[j] == members[i]) for j in range(len(members)) for i in reversed(range(j))]
    if not any(np.count_nonzero(same) for _, _, same in repeats):
        yield cliques
        return
    # first[j, c] is the first position in clique c of the variable at position j.
    first = np.repeat(np.arange(len(members))[:, None], members.shape[1], axis=1)
    for j, i, same in repeats:
        first[j, same] = i
    codes = np.ravel_multi_index(tuple(first), range(1, len(members) + 1))
    order = np.argsort(codes, kind="stable")
    for ids in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        kept, arguments = np.unique(first[:, ids[0]], return_inverse=True)
        part = cliques if cliques.is_stencil else cliques.subset(ids, members[np.ix_(kept, ids)])
        yield part._replace(offsets=cliques.offsets[kept], arguments=arguments.astype(np.uint32))


def _drop_unused(cliques: Cliques, inside: Array | None) -> None:
    """Clear `cliques.present` where a clique has weight 0 or reaches outside the mask `inside` (n,)."""
    present = cliques.present
    if np.count_nonzero(cliques.weights) < len(cliques.weights):
        present &= cliques.weights != 0
    if inside is not None and cliques.is_stencil:
        for offset in cliques.offsets.tolist():
            present[: len(inside) - offset] &= inside[offset:]
    elif inside is not None:
        present &= inside[cliques.scopes].all(axis=0)


def _check_tables(potential: Potential, cliques: Cliques, unary: Unary) -> None:
    """Raise if a table does not fit its variables' labels, or if a cost of inf has a negative weight."""

    def per_clique(values: Array, ids: Array) -> Array:
        return values[cliques.rows[ids]] if len(values) > 1 else values

    if np.count_nonzero(cliques.weights < 0):
        ids = cliques.ids()
        if (per_clique(potential._forbids(), ids) & (cliques.weights_of(ids) < 0)).any():
            raise ValueError(f"weights is negative where {potential!r} holds inf, which would give -inf")
    extents = potential._extents()
    if extents is None or not np.count_nonzero(extents != unary.n_labels):
        return
    if np.count_nonzero(extents > unary.n_labels):
        raise ValueError(
            f"{potential!r} has an axis of {extents.max():.0f} labels, but the model has {unary.n_labels}"
        )
    ids = cliques.ids()
    variables = cliques.members(ids).take(cliques.arguments, axis=0).T
    needed = unary.allowed_extents[variables]
    if np.count_nonzero(needed > per_clique(extents, ids)):
        covered = np.broadcast_to(per_clique(extents, ids), needed.shape)
        at = np.unravel_index((needed > covered).argmax(), needed.shape)
        raise ValueError(
            f"axis {at[1]} of {potential!r} has {covered[at]:.0f} labels, "
            f"but variable {variables[at]} has {needed[at]}"
        )
