"""Copies of a user's function that are cut off from later changes to what it reads."""

import functools
import inspect
import types
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from cliquecut._jit import JitSettings, fingerprint, is_library, is_overloaded, names_in, settings_of

# A function that reads an array of more entries is copied anew each time, since the array's bytes would be
# too slow to compare and too large to keep as a cache key. A round choice.
_LARGEST_KEY_ARRAY = 2**12
# Numba's options for a function that the user did not decorate.
_PLAIN = JitSettings({"nopython": True, "forceinline": True, "no_cfunc_wrapper": True}, ())


@dataclass(frozen=True)
class FrozenFunction:
    """A frozen function, equal to any other that compiles to the same code."""

    function: Any = field(compare=False)
    key: Any


def frozen(function: Any) -> FrozenFunction:
    """Copy a function, and those that it calls, so that it means the same later and after pickling.

    A model may wrap one function for each clique, so the copy is reused while what it reads is unchanged.
    """
    try:
        return _frozen_again(FrozenFunction(function, _function_summary(function, frozenset())))
    except LookupError:
        return _frozen(function)


def _frozen(function: Any) -> FrozenFunction:
    copy = _Copier(None).function(function, None)
    return FrozenFunction(copy, fingerprint(copy))


@functools.lru_cache(256)
def _frozen_again(summarised: FrozenFunction) -> FrozenFunction:
    """Freeze a function, or reuse the copy of one that had the same summary."""
    return _frozen(summarised.function)


@functools.lru_cache(256)
def _sorted_names(code: types.CodeType) -> list[str]:
    return sorted(names_in(code))


def _summary(value: Any, callers: frozenset[Any]) -> Any:
    """Return a cheap cache key that changes if the value does. Raise `LookupError` if there is none."""
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    if (
        isinstance(value, np.ndarray | np.generic)
        and value.size <= _LARGEST_KEY_ARRAY
        and value.dtype.kind in "biuf"
    ):
        return type(value), value.dtype, value.shape, value.tobytes()
    if type(value) is tuple:
        return tuple(_summary(item, callers) for item in value)
    if isinstance(value, types.ModuleType | types.FunctionType) and is_library(value):
        return value
    if not inspect.isfunction(value) or value in callers or is_overloaded(value):
        raise LookupError
    return _function_summary(value, callers)


def _function_summary(value: Any, callers: frozenset[Any]) -> Any:
    """Return a cache key of a function's code and all that it reads. `callers` guards against recursion."""
    if value.__kwdefaults__ or vars(value):
        raise LookupError
    scope = value.__globals__
    names = [name for name in _sorted_names(value.__code__) if name in scope]
    read = [scope[name] for name in names] + [cell.cell_contents for cell in value.__closure__ or ()]
    read += value.__defaults__ or ()
    return (
        value.__module__,
        value.__code__,
        tuple(names),
        *[_summary(each, callers | {value}) for each in read],
    )


def jitted(function: Any, compiler: type) -> Any:
    """Hand a frozen function, and those that it calls, to Numba with bounds checks on.

    `compiler` is for the plain ones. Those that the user decorated keep Numba's own arithmetic.
    """
    return _Copier(compiler).function(function, None)


class _Copier:
    """A deep copier for functions and what they read. Given a `compiler`, it also jits each function."""

    def __init__(self, compiler: type | None) -> None:
        self._compiler = compiler
        self._compiling = compiler is not None
        self._done: dict[Any, Any] = {}  # functions and modules may refer to each other in a circle

    def value(self, value: Any, names: frozenset[str]) -> Any:
        """Copy a value. `names` are the globals and attributes named by the function that reads it."""
        if isinstance(value, np.ndarray | np.void):
            return value if self._compiling else value.copy()
        if isinstance(value, tuple):
            items = [self.value(item, names) for item in value]
            return getattr(value, "_make", tuple)(items)
        if inspect.ismodule(value) and not is_library(value):
            return self._module(value, names)
        if is_jitted(value) and "objmode" not in names_in(value.py_func.__code__):
            return self.function(value.py_func, settings_of(value))
        if inspect.isfunction(value) and not is_library(value) and not is_overloaded(value):
            return self.function(value, getattr(value, "jit_settings", None))
        return value

    def _module(self, module: types.ModuleType, names: frozenset[str]) -> types.ModuleType:
        """Copy those attributes of a user's module that are among `names`."""
        if (module, names) not in self._done:
            # Under a name that cannot be imported, a module is pickled with its contents.
            copy = types.ModuleType(module.__name__.removesuffix(" (frozen)") + " (frozen)")
            self._done[module, names] = copy
            for name in names:
                if not name.startswith("__") and hasattr(module, name):
                    setattr(copy, name, self.value(getattr(module, name), names))
        return self._done[module, names]  # type: ignore[no-any-return]

    def function(self, function: Any, settings: JitSettings | None) -> Any:
        """Copy a function. `settings` are those of the user's own Numba decorator, if there was one."""
        key = (function, repr(settings))
        if key in self._done:
            return self._done[key]
        code, defaults = _without_keyword_only(function)
        names = frozenset(names_in(code))
        scope = {"__builtins__": __builtins__, "__name__": function.__module__}
        cells = tuple(types.CellType() for _ in function.__closure__ or ())
        copy: Any = types.FunctionType(code, scope, None, self.value(defaults, names) or None, cells)
        copy.jit_settings = settings
        options, signatures = settings or _PLAIN
        if settings is None:
            options = {**options, "pipeline_class": self._compiler}
        result = numba.jit(**{**options, "boundscheck": True})(copy) if self._compiling else copy
        self._done[key] = result
        for name in names & function.__globals__.keys():
            scope[name] = self.value(function.__globals__[name], names)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.value(original.cell_contents, names)
        if self._compiling and signatures:
            for signature in signatures:
                result.compile(signature)
            result.disable_compile()
        return result


def _without_keyword_only(function: Any) -> tuple[types.CodeType, tuple[Any, ...]]:
    """Return the code and defaults, with keyword-only arguments made ordinary ones that Numba can bind."""
    code = function.__code__
    defaults = function.__defaults__ or ()
    given = function.__kwdefaults__ or {}
    keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    if code.co_flags & inspect.CO_VARARGS or any(name not in given for name in keywords):
        return code, defaults
    code = code.replace(co_argcount=code.co_argcount + len(keywords), co_kwonlyargcount=0)
    return code, (*defaults, *(given[name] for name in keywords))
