"""A user's own clique cost, compiled for them."""

import inspect
import math
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from cliquecut._checks import real_array
from cliquecut._jit import Array, address_of, read_only, require_jit
from cliquecut.model.potentials._base import COST_ARGUMENTS, Potential

_NUMBERS = (numba.types.Integer, numba.types.Float, numba.types.Boolean)


class Function(Potential):
    """A cost written in plain Python: `f(x)`, or `f(x, data[c])` for clique c.

    `x` is an integer array of the clique's labels. `f` returns a number, or `inf` to forbid. Numba
    compiles it, so it may use arithmetic, loops, `math`, most of NumPy and
    other such functions. Variables from outside it keep the values that they have now.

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
        self._function = _snapshot(function, {})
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
            self._batches[size] = _batch(self._compiled(), size, self._data_shape)
        return address_of(self._batches[size], COST_ARGUMENTS)

    def _compiled(self) -> Any:
        arguments = [numba.int64[::1]]
        if self._data_shape is not None:
            rank = len(self._data_shape)
            arguments.append(numba.types.Array(numba.float64, rank, "C", True) if rank else numba.float64)
        try:
            signature = inspect.signature(self._function).bind(*arguments)
        except TypeError as error:
            call = "f(x)" if self._data is None else "f(x, data[c])"
            raise TypeError(f"{self!r} is called as {call}, where x holds the labels: {error}") from None
        defaults = list(signature.signature.parameters.values())[len(arguments) :]
        compiled = _jitted(self._function, {})
        try:
            compiled.compile((*arguments, *(numba.types.Omitted(p.default) for p in defaults)))
        except Exception as error:
            raise TypeError(f"{self!r} cannot be compiled: {_reason(error)}") from None
        returned = compiled.nopython_signatures[0].return_type
        if not isinstance(returned, _NUMBERS):
            raise TypeError(f"{self!r} must return one real number on every path, but returns {returned}")
        return compiled

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        return {**self.__dict__, "_function": cloudpickle.dumps(self._function), "_batches": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        import cloudpickle

        self.__dict__.update(state, _function=cloudpickle.loads(state["_function"]))


def _reason(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return "\n".join(line for line in lines if line.strip() and not line.startswith(("Failed in", "During")))


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if inspect.iscode(constant))
    return set(code.co_names).union(*inner)


def _rebuilt(function: Any, convert: Callable[[Any], Any], done: dict[Any, Any], wrap: Any) -> Any:
    """A wrapped copy of `function` that sees `convert(value)` for each value it reads from outside."""
    if function not in done:
        scope = {"__builtins__": __builtins__, "__name__": function.__module__}
        cells = tuple(types.CellType() for _ in function.__closure__ or ())
        copy = types.FunctionType(function.__code__, scope, None, function.__defaults__, cells)
        done[function] = wrap(copy)
        for name in _names(function.__code__) & function.__globals__.keys():
            scope[name] = convert(function.__globals__[name])
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = convert(original.cell_contents)
    return done[function]


def _is_users(value: Any) -> bool:
    return inspect.isfunction(value) and (value.__module__ or "").split(".")[0] not in ("numpy", "numba")


def _snapshot(function: Any, done: dict[Any, Any]) -> Any:
    """Freeze what the function reads, so that a model means the same later and after pickling."""

    def convert(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.copy()
        return _snapshot(value, done) if _is_users(value) else value

    return _rebuilt(function, convert, done, lambda copy: copy)


def _jitted(function: Any, done: dict[Any, Any]) -> Any:
    """Compile the function and the plain functions that it calls, with bounds checks."""
    compiler = numba.njit(boundscheck=True, forceinline=True, no_cfunc_wrapper=True)
    return _rebuilt(function, lambda v: _jitted(v, done) if _is_users(v) else v, done, compiler)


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
