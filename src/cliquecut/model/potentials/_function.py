"""A user's own clique cost, compiled for them."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from cliquecut._checks import real_array
from cliquecut._jit import Array, address_of, fingerprint, read_only, require_jit, return_type
from cliquecut.model.potentials._base import COST_ARGUMENTS, Potential
from cliquecut.model.potentials._freezing import frozen, jitted

_NUMBERS = (numba.types.Integer, numba.types.Float, numba.types.Boolean)


class Function(Potential):
    """A cost written in plain Python: `f(x)`, or `f(x, data[c])` for clique c.

    `x` is an integer array of the clique's labels. `f` returns a number, or `inf` to forbid. Numba
    compiles it, so it may use arithmetic, loops, `math`, most of NumPy and other such functions.

    What it reads from outside keeps the value that it has now: numbers, arrays, tuples, defaults and
    attributes of your modules, also within the plain or `@njit` functions that it calls. Other compiled
    objects (`@vectorize`, `@cfunc`, `@overload`, helpers that use `objmode`) are used as they are.

    Args:
        f: the cost.
        data: a number or an array for each clique, along the first axis or the axes of a stencil's
            placements; `f` gets it as float64.
    """

    _whole_for_whole_params = False

    def __init__(self, f: Callable[..., float], data: ArrayLike | None = None) -> None:
        function = f.py_func if is_jitted(f) else f  # type: ignore[attr-defined]
        if not inspect.isfunction(function):
            raise TypeError(f"f must be a function written with def or lambda, found {type(f).__name__}")
        self._function = frozen(function)
        self._data_shape: tuple[int, ...] | None = None
        if data is not None:
            array = real_array("data", data).astype(np.float64, order="C")
            if not array.ndim:
                raise ValueError("data is a single number; expected one entry for each clique")
            self._data_shape = array.shape[1:]
            self._data = array.reshape(len(array), math.prod(array.shape[1:]))
        self._arguments = function.__name__
        self._batches: dict[int, Any] = {}

    def _for(self, size: int, count: int) -> Potential:
        shape = () if self._data is None else (len(self._data), *(self._data_shape or ()))
        axes = next((k for k in range(1, len(shape) + 1) if math.prod(shape[:k]) == count), 1)
        if self._data is None or axes == 1:
            return self
        return Function(self._function, self._data.reshape(count, *shape[axes:]))

    def _check(self, size: int, count: int) -> None:
        super()._check(size, count)
        self._address(size)

    def _address(self, size: int) -> int:
        require_jit()
        if size not in self._batches:
            source = _Compilable(self._function, fingerprint(self._function))
            self._check_compiles(source)
            self._batches[size] = _shared_batch(source, size, self._data_shape)
        return address_of(self._batches[size], COST_ARGUMENTS)

    def _check_compiles(self, source: "_Compilable") -> None:
        arguments = [numba.int64[::1]]
        if self._data_shape is not None:
            rank = len(self._data_shape)
            arguments.append(numba.types.Array(numba.float64, rank, "C", True) if rank else numba.float64)
        try:
            inspect.signature(self._function).bind(*arguments)
        except TypeError as error:
            call = "f(x)" if self._data is None else "f(x, data[c])"
            raise TypeError(f"{self!r} is called as {call}, where x holds the labels: {error}") from None
        try:
            returned = return_type(_shared_function(source), tuple(arguments))
        except Exception as error:
            raise TypeError(f"{self!r} cannot be compiled: {_reason(error)}") from None
        if not isinstance(returned, _NUMBERS):
            raise TypeError(f"{self!r} must return one real number on every path, but returns {returned}")

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        return {**self.__dict__, "_function": cloudpickle.dumps(self._function), "_batches": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        import cloudpickle

        self.__dict__.update(state, _function=cloudpickle.loads(state["_function"]))


def _reason(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return "\n".join(line for line in lines if line.strip() and not line.startswith(("Failed in", "During")))


@dataclass(frozen=True)
class _Compilable:
    """A frozen function, equal to any other that compiles to the same code."""

    function: Any = field(compare=False)
    key: str


@functools.lru_cache(256)
def _shared_function(source: _Compilable) -> Any:
    return jitted(source.function)


@functools.lru_cache(256)
def _shared_batch(source: _Compilable, size: int, data_shape: tuple[int, ...] | None) -> Any:
    return _batch(_shared_function(source), size, data_shape)


def _batch(f: Any, size: int, data_shape: tuple[int, ...] | None) -> Any:
    """The potential's cost function: a loop around `f`."""

    def plain(labels: Array, data: Array, row: int) -> Any:
        return f(labels)

    def with_number(labels: Array, data: Array, row: int) -> Any:
        return f(labels, data[row, 0])

    def with_array(labels: Array, data: Array, row: int) -> Any:
        return f(labels, read_only(data[row].reshape(data_shape)))

    variant = plain if data_shape is None else with_array if data_shape else with_number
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
            raise ValueError("a Function returned NaN or -inf; expected a number, or inf to forbid")

    return numba.njit(no_cfunc_wrapper=True)(costs)
