"""Turning arguments into arrays and numbers, or into an error that names the fault."""

import math
import numbers
import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The entries that `is_whole` tests at a time. As float64 they take 256 KiB, and stay in the cache.
_PIECE = 2**15


def unlabelled(value: Any) -> Any:
    """Return the NumPy or Dask array inside an xarray object, and anything else as it is."""
    return value.data if hasattr(type(value), "dims") and hasattr(type(value), "data") else value


def listed(values: Any) -> Any:
    """Return a collection in a form that NumPy reads. Iterating over a DataFrame would give its header."""
    return values if hasattr(values, "__array__") else list(values)


def real_array(name: str, value: Any) -> NDArray[Any]:
    """Return `value` as an array of its own real dtype, without a copy if possible.

    Here and below, `name` is the argument's name, for the error message.
    """
    if isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be an array of real numbers, found {value!r}; read any file first")
    if np.ma.is_masked(value):
        raise ValueError(
            f"{name} is a masked array; fill it (inf forbids a label), and leave variables out "
            "with Model(unary, mask=...)"
        )
    if hasattr(value, "detach"):  # a tensor: it may track gradients, or have a dtype that NumPy lacks
        value = value.detach()
        value = value.float() if str(value.dtype).endswith("bfloat16") else value
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} has rows of unequal length; expected a rectangular array") from None
    if array.dtype.kind == "O" and hasattr(value, "isna"):  # pandas boxes nullable and mixed dtypes
        array = _unboxed(array, np.asarray(value.isna()))
    if array.dtype.kind not in "biuf":
        found = type(value).__name__ if array.dtype.kind == "O" else array.dtype
        raise TypeError(f"{name} must be an array of real numbers, found {found}")
    return array


def _unboxed(boxed: NDArray[Any], missing: NDArray[Any]) -> NDArray[Any]:
    """Return an array of objects as one of numbers, with NaN where `missing`, if it holds only numbers."""
    entries = np.where(missing, math.nan, boxed).ravel().tolist()
    if not all(issubclass(kind, numbers.Real | np.bool_) for kind in set(map(type, entries))):
        return boxed
    return np.array(entries).reshape(boxed.shape)


def refuse_where(name: str, array: NDArray[Any], wrong: NDArray[Any], expected: str) -> None:
    """Raise for the first entry of `array` at which `wrong` is true."""
    if np.count_nonzero(wrong):  # several times quicker than `any` on a small array
        position = np.unravel_index(wrong.argmax(), wrong.shape)
        index = f"[{', '.join(map(str, position))}]" if position else ""
        raise ValueError(f"{name}{index} is {array[position]}; expected {expected}")


def cost_array(name: str, value: Any) -> NDArray[np.float64]:
    """Return a private float64 copy of costs, which may hold inf but not NaN or -inf."""
    array = real_array(name, value).astype(np.float64, order="C")
    refuse_where(name, array, ~(array > -np.inf), "a number, or inf to forbid")
    return array


def finite_array(name: str, value: Any) -> NDArray[np.float64]:
    """Return a private float64 copy of finite numbers."""
    array = real_array(name, value).astype(np.float64, order="C")
    refuse_where(name, array, ~np.isfinite(array), "a finite number")
    return array


def whole_array(name: str, value: Any) -> NDArray[Any]:
    """Return `value` as an array of integers. Floats are accepted if they are whole."""
    array = real_array(name, value)
    if array.dtype.kind in "iu":
        return array
    is_integer = (array == np.floor(array)) & (np.abs(array) < np.float64(2**62))
    refuse_where(name, array, ~is_integer, "an integer")
    return array.astype(np.int64)


def is_whole(array: NDArray[Any]) -> bool:
    """Return True if no entry has a fraction. The search ends soon after the first that has."""
    if array.dtype.kind != "f":
        return True
    flat = array.ravel()
    pieces = (flat[start : start + _PIECE] for start in range(0, len(flat), _PIECE))
    return all((piece == np.floor(piece)).all() for piece in pieces)


def number(name: str, value: Any, *, minimum: float = -math.inf, finite: bool = True) -> float:
    """Return `value` as one float of at least `minimum`. It may be inf only if `finite` is False."""
    array = real_array(name, value)
    if array.ndim:
        raise TypeError(f"{name} must be one number, found an array of shape {array.shape}")
    if not array >= minimum or (finite and not np.isfinite(array)):
        bound = f" of at least {minimum:g}" if minimum > -math.inf else ""
        raise ValueError(f"{name} is {value}; expected a {'finite ' * finite}number{bound}")
    return float(array)


def integer(name: str, value: Any, *, minimum: int) -> int:
    """Return `value` as an int of at least `minimum`. Floats and bools are refused."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, found {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} is {value}; expected at least {minimum}")
    return int(value)


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    """Return the option that `value` names, whatever its letter case, hyphens, spaces and underscores."""
    known = {option.replace("_", ""): option for option in options}
    key = re.sub("[-_ ]", "", value.lower()) if isinstance(value, str) else ""
    if key not in known:
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(map(repr, known.values()))}")
    return known[key]
