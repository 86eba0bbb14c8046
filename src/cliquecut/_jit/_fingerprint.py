"""A hash of all that Numba reads when it compiles a function.

It is taken from the objects in memory, not from source files. So it is the same in a zip or a frozen
application, follows calls into other modules, and ignores code that the function never reaches.
"""

import enum
import hashlib
import inspect
import sys
import types
from typing import Any

import numba
import numpy as np
from numba.core.extending import _Intrinsic
from numba.extending import is_jitted

_NAMED_CLASSES = (tuple, np.generic, BaseException, int, float, numba.types.Type)
_LITERALS = (
    type(None),
    type(...),
    int,
    float,
    complex,
    str,
    bytes,
    slice,
    enum.Enum,
    np.dtype,
    types.GenericAlias,
)


def fingerprint(value: Any) -> str:
    """Return a hash that is equal for values that compile to the same code.

    An object of an unknown kind equals only itself.
    """
    return _digest(value, set(), {})


def names_in(code: types.CodeType) -> set[str]:
    """Return the globals and attributes that code names, in its inner functions too."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*inner)


def is_library(value: types.ModuleType | types.FunctionType) -> bool:
    """Whether Numba has its own version of a module or function, so that the name says it all."""
    if isinstance(value, types.ModuleType):
        package = value.__name__.partition(".")[0]
        return package in ("numpy", "numba", "llvmlite") or package in sys.stdlib_module_names
    return (value.__module__ or "").partition(".")[0] in ("numpy", "numba")


def _digest(value: Any, names: set[str], seen: dict[Any, int]) -> str:
    """Hash a value and all that it holds.

    Args:
        names: those in the function that reads `value`, which are all that it can take from a module.
        seen: a number for each function and module met so far, which ends cycles. It is updated.
    """
    parts = [p if type(p) is str else [_digest(p, names, seen)] for p in _parts(value, names, seen)]
    return hashlib.sha256(repr((type(value).__qualname__, parts)).encode()).hexdigest()


def _parts(value: Any, names: set[str], seen: dict[Any, int]) -> list[Any]:
    """Return strings that describe a value, and the other values that it holds."""
    if isinstance(value, _LITERALS) or value is Any:  # inner functions read the names in their annotations
        return [repr(value)]
    if isinstance(value, tuple | list):
        return [*getattr(value, "_fields", ()), *value]
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray | np.generic):
        return [repr((value.dtype, value.shape, value.strides)), hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, types.CodeType):
        flags = value.co_flags | inspect.CO_OPTIMIZED  # Numba clears this one when a profiler is running
        counts = (value.co_argcount, value.co_kwonlyargcount, flags)
        variables = (value.co_names, value.co_varnames, value.co_freevars)
        return [repr((value.co_code, value.co_exceptiontable, counts, variables)), value.co_consts]
    if isinstance(value, types.FunctionType | types.ModuleType):
        return _what_it_reads(value, names, seen)
    if is_jitted(value):
        return [value.targetoptions, dict(value.locals), value.py_func]
    if isinstance(value, _Intrinsic):
        return [value._defn]
    if isinstance(value, numba.types.BaseTuple):  # its name leaves out the names of a NamedTuple's fields
        return [getattr(value, "instance_class", None), *value]
    if isinstance(value, numba.types.Type | numba.core.typing.Signature):
        return [str(value)]
    if isinstance(value, enum.EnumType):
        return [value.__module__, value.__qualname__, *value.__members__.items()]
    if isinstance(value, type) and issubclass(value, _NAMED_CLASSES):
        fields = [getattr(value, name, None) for name in ("_fields", "_field_defaults")]
        return [value.__module__, value.__qualname__, *fields]
    if isinstance(value, types.BuiltinFunctionType | np.ufunc) and _is_exported(value):
        return [repr(getattr(value, "__module__", None)), value.__name__]
    return [f"object {id(value)}"]


def _is_exported(function: Any) -> bool:
    """Return True if a built-in function or ufunc is what its module has under its name."""
    module = sys.modules.get(getattr(function, "__module__", None) or "numpy")
    return getattr(module, function.__name__, None) is function


def _what_it_reads(value: Any, names: set[str], seen: dict[Any, int]) -> list[Any]:
    """Return the parts of a function, with its globals and closure, or of a module, with its `names`."""
    is_module = isinstance(value, types.ModuleType)
    title = value.__name__ if is_module else f"{value.__module__}.{value.__qualname__}"
    if is_library(value):
        return [title]
    key = (value, frozenset(names)) if is_module else value
    if key in seen:
        return [f"as number {seen[key]}"]
    seen[key] = len(seen)
    if is_module:
        return [title, {name: getattr(value, name) for name in sorted(names) if hasattr(value, name)}]
    names = names_in(value.__code__)
    read = {name: value.__globals__[name] for name in sorted(names) if name in value.__globals__}
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    contents = [value.__code__, value.__defaults__, value.__kwdefaults__, value.__dict__, read, cells]
    return [title, _digest(contents, names, seen)]
