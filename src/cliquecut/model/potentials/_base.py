"""What a potential is: one compiled function that prices a batch of cliques."""

import copy
import functools
import math
from collections.abc import Callable
from typing import ClassVar

import numba
import numpy as np

from cliquecut._checks import is_whole
from cliquecut._jit import Array, address_of

CostFunction = Callable[[Array, Array, Array, Array, Array], None]
COST_ARGUMENTS = (
    numba.int32[:, ::1],
    numba.uint32[::1],
    numba.float64[::1],
    numba.float64[:, ::1],
    numba.float64[::1],
)


@functools.cache
def _own_address(costs: CostFunction) -> int:
    return address_of(costs, COST_ARGUMENTS)


class Potential:
    """The cost of a clique as a function of its members' labels; the base of all potentials.

    To price cliques in a way of your own, use `Function`.
    """

    # _costs(x, rows, params, data, out) sets out[b] to the cost of the labels x[:, b], for b < len(out).
    # data[rows[b]] is that clique's own data. Solvers call it by address, so none is compiled again.
    _costs: ClassVar[CostFunction]
    _params: Array = np.empty(0)
    _data: Array | None = None
    _size: int | None = None  # the clique size that it needs, if any
    _whole_for_whole_params: ClassVar[bool] = True
    _has_costs: ClassVar[bool] = True
    _is_agreement: ClassVar[bool] = False  # it has the form of `Groups`, so cliques may have any size
    _arguments: str = ""

    def _address(self, size: int) -> int:
        return _own_address(type(self)._costs)

    def _for(self, size: int, count: int) -> "Potential":
        """Itself, or a copy that reads several leading axes of its data as the `count` cliques."""
        return self

    def _subset(self, cliques: Array, count: int) -> "Potential":
        """Return the potential for some of the `count` cliques that it was made for."""
        if self._data is None:
            return self
        self._check_count(len(self._data), count)
        other = copy.copy(self)
        other._data = self._data[cliques]
        return other

    def _check_count(self, own: int, count: int) -> None:
        if own != count:
            raise ValueError(f"{self!r} is made for {own} cliques, but there are {count}")

    def _check(self, size: int, count: int) -> None:
        """Raise unless this potential can price `count` cliques of `size` members."""
        if self._size not in (None, size):
            raise ValueError(f"{self!r} takes cliques of {self._size} members, but these have {size}")
        if self._data is not None:
            self._check_count(len(self._data), count)

    def _agreement(self, sizes: Array, n_labels: int) -> tuple[Array, Array]:
        """Its tolerance and γ as `Groups`, if `_is_agreement`."""
        raise NotImplementedError

    def _distance(self) -> tuple[int, float] | None:
        """The power and the cap, if a pair costs `min(|a - b| ** power, cap)`."""
        return None

    def _extents(self) -> Array | None:
        """How many labels it covers for each member, (1 or cliques, size); None if there is no end."""
        return None

    def _lookup(self) -> tuple[Array, Array, Array] | None:
        """If it is tables: their entries in C order, and each one's start and shape (one, or by clique)."""
        return None

    def _forbids(self) -> Array:
        """Whether it is known to take the value inf: one flag, or one for each clique."""
        return np.zeros(1, bool)

    def _largest(self, n_labels: int) -> float:
        """A size that no cost of it passes."""
        lookup = self._lookup()
        return math.inf if lookup is None else float(np.abs(lookup[0]).max(initial=0))

    def _is_whole(self) -> bool:
        """Whether every finite cost is known to be an integer."""
        return self._whole_for_whole_params and is_whole(self._params)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments})"


def compile_potentials(kind: type[Potential] = Potential) -> None:
    """Compile the cost function of every built-in potential."""
    if "_costs" in vars(kind):
        address_of(kind._costs, COST_ARGUMENTS)
    for subclass in kind.__subclasses__():
        compile_potentials(subclass)
