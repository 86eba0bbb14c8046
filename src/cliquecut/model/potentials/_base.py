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

# A cost function `costs(x, rows, params, data, out)` prices a batch of cliques, and writes only `out`:
#   x       (size, width): column b holds the labels of the b-th clique
#   rows    (width,): that clique's row of `data`
#   params  (any length,): numbers that all cliques share
#   data    (cliques, any length): numbers of each clique's own
#   out     (count,), with count <= width: the unweighted costs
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

    # Solvers call the cost function by address, so none of them is compiled for a particular potential.
    _costs: ClassVar[CostFunction]
    _costs_of_values: ClassVar[CostFunction]  # optional: the cost function under `Valued`
    _params: Array = np.empty(0)
    _data: Array | None = None
    _size: int | None = None  # the clique size that it needs, if any
    _whole_for_whole_params: ClassVar[bool] = True  # integer `_params` give integer costs
    _has_costs: ClassVar[bool] = True  # false if there is no `_costs`, and it is priced only as `Groups`
    _is_agreement: ClassVar[bool] = False  # it has the form of `Groups`, so cliques may have any size
    _arguments: str = ""  # what `repr` shows in brackets

    def _address(self, size: int) -> int:
        """Return the address of the compiled cost function for cliques of `size` members."""
        return _own_address(type(self)._costs)

    def _takes_values(self) -> bool:
        """Return True if it can price what labels stand for."""
        return hasattr(self, "_costs_of_values")

    def _address_for_values(self, size: int, value_shape: tuple[int, ...]) -> int:
        """Return `_address` under `Valued`. `value_shape` is () for numbers, or (components,)."""
        return _own_address(type(self)._costs_of_values)

    def _for(self, size: int, count: int) -> "Potential":
        """Return the potential for `count` cliques of `size` members.

        That is this one, unless its data has several leading axes of cliques, which a copy then flattens.
        """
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
        """Return the `tolerance` and `gamma` of `Groups` for cliques of these sizes, if `_is_agreement`."""
        raise NotImplementedError

    def _distance(self) -> tuple[int, float] | None:
        """Return the power and the cap if a pair costs `min(|a - b| ** power, cap)`, else None."""
        return None

    def _extents(self) -> Array | None:
        """Return the shape of each table, (1 or cliques, size), or None if any label can be priced."""
        return None

    def _lookup(self) -> tuple[Array, Array, Array] | None:
        """Return the tables' flat entries, starts (1 or cliques,) and `_extents`, or None without tables."""
        return None

    def _forbids(self) -> Array:
        """Return flags (1 or cliques,) that are true where the cost is known to take the value inf."""
        return np.zeros(1, bool)

    def _largest(self, n_labels: int) -> float:
        """Return an upper bound on the absolute value of any cost."""
        lookup = self._lookup()
        return math.inf if lookup is None else float(np.abs(lookup[0]).max(initial=0))

    def _is_whole(self) -> bool:
        """Return True if every finite cost is known to be an integer."""
        return self._whole_for_whole_params and is_whole(self._params)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments})"


def compile_potentials(kind: type[Potential] = Potential) -> None:
    """Compile the cost function of every built-in potential."""
    for name in ("_costs", "_costs_of_values"):
        if name in vars(kind):
            address_of(getattr(kind, name), COST_ARGUMENTS)
    for subclass in kind.__subclasses__():
        compile_potentials(subclass)
