"""A copy of a plain Python function that is cut off from later changes to the data that it reads."""

import contextlib
import dis
import functools
import types
from typing import Any

from cliquecut._jit import names_in


def snapshot(function: Any) -> Any:
    """Copy a callable with the numbers, arrays and containers that it reads. Other objects stay shared."""
    inner = function.func if isinstance(function, functools.partial) else function
    return _Snapshots(getattr(inner, "__globals__", None)).of(function)


class _Snapshots:
    """A deep copier for one function and the data that it reads. It copies each object once."""

    def __init__(self, home: dict[str, Any] | None) -> None:
        self._home = home  # the globals of the user's module; a library's functions are left alone
        self._done: dict[int, Any] = {}  # by id, since functions and containers may refer to themselves

    def of(self, value: Any) -> Any:
        """Return the copy of a value."""
        if id(value) not in self._done:
            self._done[id(value)] = value
            self._done[id(value)] = self._copy(value)
        return self._done[id(value)]

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if hasattr(kind, "__array__") and hasattr(kind, "copy"):
            return value.copy()
        if kind in (list, tuple, set, dict) and not value:
            return value  # it holds no costs, but may be a log that the function fills for its author
        if kind in (list, tuple, set):
            return kind(map(self.of, value))
        if kind is dict:
            return {key: self.of(item) for key, item in value.items()}
        if kind is functools.partial:
            keywords = self.of(value.keywords)
            return functools.partial(self.of(value.func), *self.of(value.args), **keywords)
        if kind is types.BuiltinMethodType and type(value.__self__) is dict:  # such as `costs.get`
            return getattr(self.of(value.__self__), value.__name__)
        if kind is types.FunctionType and value.__globals__ is self._home:
            return self._function(value)
        return value

    def _function(self, function: Any) -> Any:
        """Rebuild a function on copies of its globals, closure and defaults."""
        code = function.__code__
        steps = list(dis.get_instructions(code))
        known = {*function.__globals__, *function.__builtins__}
        for step in steps:
            if step.opname == "STORE_GLOBAL" or (step.opname == "LOAD_GLOBAL" and step.argval not in known):
                return function  # it needs its module as it will be later
        assigned = {step.argval for step in steps if step.opname == "STORE_DEREF"}
        scope = {"__builtins__": function.__builtins__, "__name__": function.__module__}
        scope["__package__"] = function.__globals__.get("__package__")
        for name in names_in(code) & function.__globals__.keys():
            scope[name] = self.of(function.__globals__[name])
        cells = list(function.__closure__ or ())
        for place, name in enumerate(code.co_freevars):
            if name not in assigned:
                with contextlib.suppress(ValueError):  # the variable has no value yet
                    cells[place] = types.CellType(self.of(cells[place].cell_contents))
        twin = types.FunctionType(code, scope, None, self.of(function.__defaults__), tuple(cells))
        twin.__kwdefaults__ = self.of(function.__kwdefaults__)
        return twin
