"""Dask graphs that call one function on each of some windows of Dask arrays.

Dask's own `rechunk`, `overlap` and `delayed` take longer to build such a graph than a block takes to solve.
"""

import bisect
import itertools
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Window

Chunks = tuple[tuple[int, ...], ...]  # as in Dask: for each axis, the sizes of the chunks along it


class Call(NamedTuple):
    """One task: `function` gets this window of each array, whole along any further axis."""

    function: Callable[..., Any]
    window: Window
    reads: slice = slice(None)  # which of the graph's arrays the function gets


class Tasks:
    """A graph under construction, whose calls read some Dask arrays. A number or None is passed as it is."""

    def __init__(self, name: str, arrays: Sequence[Any]) -> None:
        self._name = f"{name}-{uuid.uuid4().hex}"
        self._arrays = arrays
        self._sources = [_Source(array, self._name) if np.ndim(array) else None for array in arrays]
        self._tasks: dict[Any, Any] = {}

    def add(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add a task whose arguments are keys or lists of keys, and return its key."""
        key = (f"block-{self._name}", len(self._tasks))
        self._tasks[key] = (function, *arguments)
        return key

    def task_of(self, call: Call) -> tuple[Any, ...]:
        """Return the task of a call, after adding those that cut its windows."""
        arguments = (
            array if source is None else source.task(call.window, self._tasks)
            for array, source in zip(self._arrays[call.reads], self._sources[call.reads], strict=True)
        )
        return (call.function, *arguments)

    def call(self, call: Call) -> Any:
        """Add a call, and return its key."""
        return self.add(*self.task_of(call))

    def array(self, tasks: Iterable[tuple[Any, ...]], chunks: Chunks) -> Any:
        """Return the int32 Dask array whose chunks, in row-major order, are the results of these tasks."""
        import dask.array as da

        keys = [(self._name, *index) for index in np.ndindex(*map(len, chunks))]
        self._tasks.update(list(zip(keys, tasks, strict=True)))
        return da.Array(self._graph(), self._name, chunks, meta=np.empty((0,) * len(chunks), np.int32))

    def delayed(self, key: Any) -> Any:
        """Return the delayed result of a task."""
        from dask.delayed import Delayed

        return Delayed(key, self._graph(), layer=self._name)

    def _graph(self) -> Any:
        from dask.highlevelgraph import HighLevelGraph

        arrays = [array for array in self._arrays if np.ndim(array)]
        return HighLevelGraph.from_collections(self._name, self._tasks, arrays)


def array_of(name: str, calls: Iterable[Call], arrays: Sequence[Any], chunks: Chunks) -> Any:
    """Return the int32 Dask array whose chunks, in row-major order, are the results of the calls."""
    tasks = Tasks(name, arrays)
    return tasks.array(map(tasks.task_of, calls), chunks)


def list_of(name: str, calls: Iterable[Call], arrays: Sequence[Any]) -> Any:
    """Return the results of the calls as one delayed list."""
    tasks = Tasks(name, arrays)
    return tasks.delayed(tasks.add(list, [tasks.call(call) for call in calls]))


class _Source:
    """A Dask array, from whose chunks windows are put together."""

    def __init__(self, array: Any, graph_name: str) -> None:
        self._name = array.name
        self._piece_name = f"piece-{graph_name}"
        self._cuts = [list(itertools.accumulate(sizes, initial=0)) for sizes in array.chunks]

    def task(self, window: Window, tasks: dict[Any, Any]) -> Any:
        """Return the task that gives the window.

        A part of a chunk is cut by a task of its own, added to `tasks`, so that no more than it is sent.
        """
        sides = itertools.zip_longest(self._cuts, window, fillvalue=slice(None))
        spans = [_spans(cuts, side) for cuts, side in sides]  # type: ignore[arg-type]
        pieces = []
        for along_axes in itertools.product(*spans):
            index, part = zip(*along_axes, strict=True)
            key = (self._name, *index)
            if any(side != slice(None) for side in part):
                piece = (self._piece_name, len(tasks))
                tasks[piece] = (partial(_cut, part), key)
                key = piece
            pieces.append(key)
        return (partial(_joined, tuple(map(len, spans))), pieces)


def _spans(cuts: list[int], side: slice) -> list[tuple[int, slice]]:
    """List the chunks along one axis that meet `side`, each with the part of it that does."""
    start, stop, _ = side.indices(cuts[-1])
    spans = []
    for chunk in range(bisect.bisect_right(cuts, start) - 1, bisect.bisect_left(cuts, stop)):
        first, end = cuts[chunk : chunk + 2]
        is_whole = start <= first and end <= stop
        part = slice(None) if is_whole else slice(max(0, start - first), stop - first)
        spans.append((chunk, part))
    return spans


def _cut(part: Window, chunk: Array) -> Array:
    return np.array(chunk[part])  # a view would keep the whole chunk in memory


def _joined(counts: tuple[int, ...], pieces: list[Array]) -> Array:
    """Join pieces, of which there are `counts` along the axes, in row-major order."""
    if len(pieces) == 1:
        return np.asarray(pieces[0])
    nested: list[Any] = pieces
    for count in reversed(counts[1:]):
        nested = [nested[start : start + count] for start in range(0, len(nested), count)]
    return np.block(nested)
