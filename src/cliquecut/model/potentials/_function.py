"""A user's own clique cost, compiled for them."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from cliquecut._checks import real_array
from cliquecut._jit import (
    Array,
    RealPowerCompiler,
    WholePowerCompiler,
    address_of,
    cloudpickle,
    fingerprint,
    read_only,
    require_jit,
    return_type,
)
from cliquecut.model.potentials._base import COST_ARGUMENTS, Potential
from cliquecut.model.potentials._freezing import FrozenFunction, frozen, jitted
from cliquecut.model.potentials._valued import value_place

_NUMBERS = (numba.types.Integer, numba.types.Float, numba.types.Boolean)
_INVALID_COST = "a Function returned NaN or -inf; expected a number, or inf to forbid"

# The shape of one clique's data, or of one label's value; None if there is none.
_Shape = tuple[int, ...] | None


class _Compiled(NamedTuple):
    """A compiled cost function."""

    owner: Any  # keeps the code alive
    address: int


class Function(Potential):
    """A cost written in plain Python: `f(x)`, or `f(x, data[c])` for clique c.

    `x` is an integer array of the clique's labels. `f` returns a number, or `inf` to forbid. Numba
    compiles it, so it may use arithmetic, loops, `math`, most of NumPy and other such functions.
    It may be asked about any labels below the model's number of labels.

    Single integers behave as Python's do, whatever array they come from: `2 ** -1` is 0.5, and the
    difference of two `uint8` may be negative. One past 64 bits raises `ValueError`. Arithmetic on whole
    arrays follows NumPy, and a helper that you decorated with `@njit` follows Numba.

    Under `Model.add(..., values=...)`, `x` holds the labels' values as float64: `(members,)`, or
    `(members, components)` for vectors.

    What it reads from outside keeps the value that it has now: numbers, arrays, tuples, defaults and
    attributes of your modules, also within the plain or `@njit` functions that it calls. Other compiled
    objects (`@vectorize`, `@cfunc`, `@overload`, helpers that use `objmode`) are used as they are.
    Potentials with the same function and the same outside values share one compilation.

    Args:
        f: the cost.
        data: a number or an array for each clique, along the first axis or the axes of a stencil's
            placements; `f` gets it as float64.

    Examples:
        Charge for each step down.

        >>> def step_down(x):
        ...     return max(0, x[0] - x[1])
        >>> model = cc.Model(np.zeros((3, 5))).add(cc.Function(step_down), [(0, 1), (1, 2)])
        >>> model.energy([0, 4, 1])
        3.0
    """

    _whole_for_whole_params = False

    def __init__(self, f: Callable[..., float], data: ArrayLike | None = None) -> None:
        function = f.py_func if is_jitted(f) else f  # type: ignore[attr-defined]
        if not inspect.isfunction(function):
            raise TypeError(f"f must be a function written with def or lambda, found {type(f).__name__}")
        self._source = frozen(function)
        self._data_shape: tuple[int, ...] | None = None
        if data is not None:
            array = real_array("data", data).astype(np.float64, order="C")
            if not array.ndim:
                raise ValueError("data is a single number; expected one entry for each clique")
            self._data_shape = array.shape[1:]
            self._data = array.reshape(len(array), math.prod(array.shape[1:]))
        self._arguments = function.__name__
        self._batches: dict[tuple[int, _Shape], _Compiled] = {}

    def _for(self, size: int, count: int) -> Potential:
        if self._data is None or len(self._data) == count:
            return self
        shape = (len(self._data), *(self._data_shape or ()))
        # The number of leading axes that together run over the cliques.
        axes = next((k for k in range(1, len(shape) + 1) if math.prod(shape[:k]) == count), 1)
        if axes == 1:
            return self
        return Function(self._source.function, self._data.reshape(count, *shape[axes:]))

    def _subset(self, cliques: Array, count: int) -> Potential:
        if self._data is None:
            return self
        self._check_count(len(self._data), count)
        return Function(self._source.function, self._data[cliques].reshape(-1, *(self._data_shape or ())))

    def _check(self, size: int, count: int) -> None:
        super()._check(size, count)
        self._address(size)

    def _address(self, size: int) -> int:
        return self._address_for_values(size, None)

    def _takes_values(self) -> bool:
        return True

    def _address_for_values(self, size: int, value_shape: _Shape) -> int:
        require_jit()
        key = (size, value_shape)
        if key not in self._batches:
            self._batches[key] = _shared_batch(repr(self), self._source, size, self._data_shape, value_shape)
        return self._batches[key].address

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_source": cloudpickle.dumps(self._source.function), "_batches": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        function = cloudpickle.loads(state["_source"])
        self.__dict__.update(state, _source=FrozenFunction(function, fingerprint(function)))


def _reason(error: Exception) -> str:
    """Return Numba's error message without the lines about its own pipeline."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return "\n".join(line for line in lines if line.strip() and not line.startswith(("Failed in", "During")))


@functools.lru_cache(256)
def _shared_function(source: FrozenFunction, arguments: tuple[Any, ...]) -> Any:
    """Compile with powers as floats, or as integers if one is used where only an integer will do."""
    try:
        function = jitted(source.function, RealPowerCompiler)
        return_type(function, arguments)
    except numba.NumbaError:
        function = jitted(source.function, WholePowerCompiler)
    return function


@functools.lru_cache(256)
def _shared_batch(
    name: str, source: FrozenFunction, size: int, data_shape: _Shape, value_shape: _Shape
) -> _Compiled:
    """Compile the cost function once for all potentials that wrap the same code."""
    costs = _batch(_compiled(name, source, data_shape, value_shape), size, data_shape, value_shape)
    return _Compiled(costs, address_of(costs, COST_ARGUMENTS))


def _compiled(name: str, source: FrozenFunction, data_shape: _Shape, value_shape: _Shape) -> Any:
    """Compile the user's function, or say why it cannot price a clique."""
    arguments = [numba.int64[::1]]
    if value_shape is not None:
        arguments = [numba.float64[:, ::1] if value_shape else numba.float64[::1]]
    if data_shape is not None:
        rank = len(data_shape)
        arguments.append(numba.types.Array(numba.float64, rank, "C", True) if rank else numba.float64)
    try:
        inspect.signature(source.function).bind(*arguments)
    except TypeError as error:
        call = "f(x)" if data_shape is None else "f(x, data[c])"
        raise TypeError(f"{name} is called as {call}, where x holds the labels: {error}") from None
    try:
        function = _shared_function(source, tuple(arguments))
        returned = return_type(function, tuple(arguments))
    except Exception as error:
        raise TypeError(f"{name} cannot be compiled: {_reason(error)}") from None
    if not isinstance(returned, _NUMBERS):
        raise TypeError(f"{name} must return one real number on every path, but returns {returned}")
    return function


def _batch(f: Any, size: int, data_shape: _Shape, value_shape: _Shape) -> Any:
    """Wrap `f` in a loop over a batch of cliques, which makes it a `CostFunction`."""
    data_width = math.prod(data_shape or ())  # under `Valued`, a row of `data` goes on past this
    n_components = math.prod(value_shape or ())
    argument_shape = (size, *(value_shape or ()))

    def plain(labels: Array, data: Array, row: int) -> Any:
        return f(labels)

    def with_number(labels: Array, data: Array, row: int) -> Any:
        return f(labels, data[row, 0])

    def with_array(labels: Array, data: Array, row: int) -> Any:
        return f(labels, read_only(data[row, :data_width].reshape(data_shape)))

    if data_shape is None:
        variant = plain
    elif data_shape == ():
        variant = with_number
    else:
        variant = with_array
    cost = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(variant)

    def costs(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
        labels = np.empty(size, np.int64)
        valid = True
        for b in range(len(out)):
            for j in range(size):
                labels[j] = x[j, b]
            out[b] = cost(labels, data, rows[b])
            valid &= out[b] > -math.inf
        if not valid:
            raise ValueError(_INVALID_COST)

    def costs_of_values(x: Array, rows: Array, params: Array, data: Array, out: Array) -> None:
        flat = np.empty(size * n_components)
        values = flat.reshape(argument_shape)
        valid = True
        for b in range(len(out)):
            for j in range(size):
                place = value_place(x, rows, params, data, j, b)
                for k in range(n_components):
                    flat[j * n_components + k] = params[place + k]
            out[b] = cost(values, data, rows[b])
            valid &= out[b] > -math.inf
        if not valid:
            raise ValueError(_INVALID_COST)

    return numba.njit(no_cfunc_wrapper=True)(costs if value_shape is None else costs_of_values)
