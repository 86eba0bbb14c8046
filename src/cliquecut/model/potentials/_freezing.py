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

_SMALL = 2**12  # entries of an array that is quick to compare
_PLAIN = JitSettings({"nopython": True, "forceinline": True, "no_cfunc_wrapper": True}, ())


@dataclass(frozen=True)
class FrozenFunction:
    """A frozen function, equal to any other that compiles to the same code."""

    function: Any = field(compare=False)
    key: Any


def frozen(function: Any) -> FrozenFunction:
    """A plain copy that means the same later and after pickling. So do the functions that it calls.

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
    return _frozen(summarised.function)


@functools.lru_cache(256)
def _sorted_names(code: types.CodeType) -> list[str]:
    return sorted(names_in(code))


def _summary(value: Any, callers: frozenset[Any]) -> Any:
    """A quick key that differs if the meaning does. Raises `LookupError` for what has none."""
    if value is None or type(value) in (bool, int, float, str):
        return repr(value)
    if isinstance(value, np.ndarray | np.generic) and value.size <= _SMALL and value.dtype.kind in "biuf":
        return type(value), value.dtype, value.shape, value.tobytes()
    if type(value) is tuple:
        return tuple(_summary(item, callers) for item in value)
    if isinstance(value, types.ModuleType | types.FunctionType) and is_library(value):
        return value
    if not inspect.isfunction(value) or value in callers or is_overloaded(value):
        raise LookupError
    return _function_summary(value, callers)


def _function_summary(value: Any, callers: frozenset[Any]) -> Any:
    if value.__kwdefaults__ or vars(value):
        raise LookupError
    scope, names = (
        value.__globals__,
        [name for name in _sorted_names(value.__code__) if name in value.__globals__],
    )
    read = [scope[name] for name in names] + [cell.cell_contents for cell in value.__closure__ or ()]
    read += value.__defaults__ or ()
    return (
        value.__module__,
        value.__code__,
        tuple(names),
        *[_summary(each, callers | {value}) for each in read],
    )


def jitted(function: Any, compiler: type) -> Any:
    """A frozen function, and those that it calls, handed to Numba with bounds checks on.

    `compiler` is for the plain ones. Those that the user decorated keep Numba's own arithmetic.
    """
    return _Copier(compiler).function(function, None)


class _Copier:
    def __init__(self, compiler: type | None) -> None:
        self._compiler = compiler
        self._compiling = compiler is not None
        self._done: dict[Any, Any] = {}  # functions and modules may refer to each other in a circle

    def value(self, value: Any, names: frozenset[str]) -> Any:
        """`names` are those in the function that reads `value`."""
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
        if (module, names) not in self._done:
            # Under a name that cannot be imported, a module is pickled with its contents.
            copy = types.ModuleType(module.__name__.removesuffix(" (frozen)") + " (frozen)")
            self._done[module, names] = copy
            for name in names:
                if not name.startswith("__") and hasattr(module, name):
                    setattr(copy, name, self.value(getattr(module, name), names))
        return self._done[module, names]  # type: ignore[no-any-return]

    def function(self, function: Any, settings: JitSettings | None) -> Any:
        """`settings` are those of the user's own decorator, if there was one."""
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
    """Code and defaults with keyword-only defaults made ordinary ones, which Numba can bind."""
    code, defaults, given = function.__code__, function.__defaults__ or (), function.__kwdefaults__ or {}
    keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    if code.co_flags & inspect.CO_VARARGS or any(name not in given for name in keywords):
        return code, defaults
    code = code.replace(co_argcount=code.co_argcount + len(keywords), co_kwonlyargcount=0)
    return code, (*defaults, *(given[name] for name in keywords))
