"""The base class of dense and sparse unary costs: the variables, their mask, and one interface."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from cliquecut._checks import real_array, refuse_where, whole_array
from cliquecut._jit import Array, kernel
from cliquecut._limits import MAX_VARIABLES, check_limit
from cliquecut.model._checksum import ChecksummedArray
from cliquecut.model._rows import Rows, cost_of
from cliquecut.model._sums import Running, Subtotal, accumulate

# Costs that a pass over all rows converts to float64 at a time, which takes 8 MiB. A round choice.
_SLAB_ENTRIES = 2**20


class UnaryCosts(ABC):
    """A row of stored costs for each variable, by rising label. A label that is not stored is forbidden.

    Attributes:
        shape: the shape of a labelling.
        n: the number of variables, those outside the mask included.
        inside: the mask, (n,) bool, or None if all variables are kept.
    """

    _costs: Array
    _checksummed: ChecksummedArray | None = None  # set if `_costs` is the user's own buffer
    counts: Array | None = None  # each variable's number of labels, if they were given as unequal rows

    def __init__(self, shape: tuple[int, ...], n_labels: int, mask: Any) -> None:
        self.shape = shape
        self.n = math.prod(shape)
        self.n_labels = n_labels
        check_limit("variables", self.n, MAX_VARIABLES, "solve the model in blocks")
        self.inside = _mask(mask, shape)

    @property
    @abstractmethod
    def rows(self) -> Rows:
        """The costs as kernels read them."""

    @property
    def values(self) -> Array:
        """All stored costs, flat. Only those of an `editable` or `permuted` copy may be written."""
        return self._costs.reshape(-1)

    @property
    def width(self) -> int:
        """The mean length of a row."""
        return self._costs.size // self.n if self.n else self.n_labels

    def largest(self) -> float:
        """Return the largest absolute value of a finite cost."""
        values = self.values
        low, high = values.min(initial=0), values.max(initial=0)
        if high == np.inf:
            high = values.max(initial=0, where=values < np.inf)
        return max(float(high), -float(low))

    @abstractmethod
    def entries(self, variables: Array) -> tuple[Array, Array, Array]:
        """List the stored costs of some variables.

        Returns:
            Three arrays (entries,): the index in `values`, the position in `variables`, and the label.
        """

    @abstractmethod
    def at(self, variables: Array, labels: Array) -> Array:
        """Return the float64 cost of `labels[i]` for `variables[i]`. The two arrays are broadcast."""

    @abstractmethod
    def chosen(self, labels: Array) -> Array:
        """Return the float64 cost of each variable in a labelling (n,), with 0 outside the mask."""

    @abstractmethod
    def cheapest(self, variables: Array | None = None) -> Array:
        """Return the cheapest label of every variable, or of some that are inside the mask."""

    @abstractmethod
    def drawn(self, variables: Array, fractions: Array) -> Array:
        """Sample a stored label for each variable, given uniform random `fractions` from 0 to below 1."""

    @abstractmethod
    def packed(self, variables: Array) -> Array:
        """Return a float64 copy of some rows without their labels, padded with inf to one length."""

    @abstractmethod
    def packed_blocks(self) -> Iterator[Array]:
        """Yield all rows as `packed` gives them, a block at a time and in any order."""

    @abstractmethod
    def dense(self, rows: Any = slice(None)) -> Array:
        """Return some rows as float64 (rows, labels). A masked variable has only label 0, at no cost."""

    @abstractmethod
    def require_dense(self, what: str) -> None:
        """Refuse `what`, which needs a cost for every variable and label, if those are too many to make."""

    @abstractmethod
    def permuted(self, order: Array) -> Self:
        """Return a copy for kernels, whose variable u is this one's `order[u]`."""

    def check_unchanged(self) -> None:
        """Raise if the costs are read in place, and the user has written to them since."""
        if self._checksummed is not None:
            self._checksummed.check()

    def editable(self) -> Self:
        """Return a copy with float64 costs of its own."""
        self.check_unchanged()
        return self._with_costs(self._costs.astype(np.float64))

    def _with_costs(self, costs: Array) -> Self:
        other = copy.copy(self)
        other._costs = costs
        other._checksummed = None
        other.note_edit()
        return other

    def note_edit(self) -> None:
        """Forget the properties that were cached from the costs."""
        for cached in ("is_whole", "allowed_extents"):
            self.__dict__.pop(cached, None)

    def slabs(self) -> list[slice]:
        """Split the variables into ranges whose dense rows take little memory."""
        step = max(1, _SLAB_ENTRIES // self.n_labels)
        return [slice(start, start + step) for start in range(0, self.n, step)]

    def cost(self, labels: Array) -> Subtotal:
        """Return the unary energy of a labelling (n,)."""
        inside = np.empty(0, bool) if self.inside is None else self.inside
        return Subtotal(*_total(self.rows, labels, inside))

    def variables_inside(self) -> Array:
        """Return the numbers of the variables inside the model's mask, in rising order."""
        return np.arange(self.n) if self.inside is None else np.flatnonzero(self.inside)

    def used(self, labels: Array) -> Array:
        """Return a mask (labels,) of the labels that a labelling (n,) uses inside the model's mask."""
        used = np.zeros(self.n_labels, bool)
        used[labels if self.inside is None else labels[self.inside]] = True
        return used

    def flat_labels(self, name: str, labels: Any) -> Array:
        """Check a user's labelling, and return it as a new flat int32 array with 0 outside the mask."""
        array = whole_array(name, labels)
        if array.shape not in (self.shape, (self.n,)):
            raise ValueError(f"{name} has shape {array.shape}; expected the model's, {self.shape}")
        if self.inside is not None:
            array = np.where(self.inside.reshape(array.shape), array, 0)
        if self.counts is not None:
            refuse_where(name, array, (array < 0) | (array >= self.counts), "one of that variable's labels")
        elif array.size and not 0 <= array.min() <= array.max() < self.n_labels:
            wrong = (array < 0) | (array >= self.n_labels)
            refuse_where(name, array, wrong, f"a label from 0 to {self.n_labels - 1}")
        return array.astype(np.int32, order="C").ravel()

    def shaped_labels(self, labels: Array) -> Array:
        """Return a flat labelling as users get it: a new array of the model's shape, -1 outside the mask."""
        shown = labels.copy() if self.inside is None else np.where(self.inside, labels, np.int32(-1))
        return shown.reshape(self.shape)


def _mask(mask: Any, shape: tuple[int, ...]) -> Array | None:
    """Check a user's mask, and return it as a flat bool array."""
    if mask is None:
        return None
    array = real_array("mask", mask)
    if array.shape != shape:
        raise ValueError(f"mask has shape {array.shape}; expected that of the variables, {shape}")
    refuse_where("mask", array, np.isnan(array), "true for a variable to keep, or false")
    return array.astype(bool, order="C").ravel()


@kernel
def _total(rows: Rows, labels: Array, inside: Array) -> tuple[Running, int]:
    """Return the sum of the finite costs of `labels` (n,), and the number of infinite ones.

    `inside` is the mask (n,), or is empty if there is none.
    """
    total = (0.0, 0.0, 0.0)
    forbidden = 0
    for i in range(len(labels)):
        cost = cost_of(rows, i, labels[i]) if not len(inside) or inside[i] else 0.0
        if cost == math.inf:
            forbidden += 1
        else:
            total = accumulate(total, cost)
    return total, forbidden
