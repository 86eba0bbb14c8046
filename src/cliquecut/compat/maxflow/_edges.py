"""A graph's edges, as they were added and as the arcs of a network."""

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cliquecut.flow._topology import Graph, Grid, new_graph, new_grid

Array = NDArray[Any]
Step = tuple[int, ...]


class Listed(NamedTuple):
    tails: Array
    heads: Array
    forward: Array  # capacities
    backward: Array


class EdgeStore:
    """Edges on a grid of all the first nodes are kept by step, without indices. No array is ever changed."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self.dtype = dtype
        self._array_count = 0
        self.grid: tuple[int, ...] | None = None
        self._by_step: dict[Step, tuple[Array, Array]] = {}
        self._batches: list[Listed] = []
        # The edges that were added alone, flat: a tail, a head and the capacities backward and forward.
        self.reversed_singles: list[float] = []

    def copy(self) -> "EdgeStore":
        twin = EdgeStore(self.dtype)
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    @property
    def count(self) -> int:
        return self._array_count + len(self.reversed_singles) // 4

    def has_arrays(self) -> bool:
        return bool(self._by_step or self._batches)

    def add(self, edges: Listed) -> None:
        """Here and below, loops and edges at a negative node are passed over."""
        is_edge = (edges.tails != edges.heads) & (np.minimum(edges.tails, edges.heads) >= 0)
        self._batches.append(Listed(*(np.broadcast_to(each, is_edge.shape)[is_edge] for each in edges)))
        self._array_count += len(self._batches[-1].tails)

    def add_steps(
        self, nodes: Array, capacities: dict[Step, Array], periodic: Array, *, symmetric: bool
    ) -> None:
        """From each node of a grid, an edge along each step with the capacity at that node."""
        is_whole_grid = self.grid in (None, nodes.shape) and np.array_equal(
            nodes.ravel(), np.arange(nodes.size)
        )
        for step, given in capacities.items():
            wraps = periodic & (np.array(step) != 0)
            tails, heads = _ends(np.where(wraps, 0, step), nodes.shape)
            forward = np.broadcast_to(given, nodes.shape)[tails]
            backward = forward if symmetric else np.broadcast_to(self.dtype(0), forward.shape)
            if not is_whole_grid or wraps.any():
                rolled = np.roll(nodes, -np.where(wraps, step, 0), tuple(range(nodes.ndim)))
                self.add(Listed(nodes[tails], rolled[heads], forward, backward))
            elif forward.size:
                self.grid = nodes.shape
                self._array_count += forward.size
                self._add_on_grid(step, forward, backward)

    def _add_on_grid(self, step: Step, forward: Array, backward: Array) -> None:
        if step < (0,) * len(step):
            step, forward, backward = tuple(-s for s in step), backward, forward
        if step in self._by_step:
            forward = _sum(forward, self._by_step[step][0])
            backward = _sum(backward, self._by_step[step][1])
        self._by_step[step] = forward, backward

    def all(self) -> Iterator[Listed]:
        """The edges in batches. Parallel ones along a step of the grid are merged."""
        yield from self._batches
        if self.reversed_singles:
            rows = np.array(self.reversed_singles, self.dtype).reshape(-1, 4)
            ends = rows[:, :2].astype(np.int64)
            yield Listed(ends[:, 0], ends[:, 1], forward=rows[:, 3], backward=rows[:, 2])
        for step, (forward, backward) in self._by_step.items():
            assert self.grid is not None
            nodes = np.arange(math.prod(self.grid)).reshape(self.grid)
            tails, heads = _ends(np.array(step), self.grid)
            yield Listed(*map(np.ravel, (nodes[tails], nodes[heads], forward, backward)))

    def reversed_network(self, size: int) -> tuple[Grid | Graph, Array]:
        """The topology on that many nodes, and for each arc, (arcs,), the capacity of its opposite."""
        if self._by_step and not self._batches and not self.reversed_singles:
            return self._reversed_grid(size)
        ends = np.empty((2, self.count), np.uint32)
        capacity = np.empty(2 * self.count, self.dtype)
        stop = 0
        for batch in self.all():
            start = stop
            stop += len(batch.tails)
            ends[0, start:stop] = batch.tails
            ends[1, start:stop] = batch.heads
            capacity[2 * start : 2 * stop : 2] = batch.backward
            capacity[2 * start + 1 : 2 * stop : 2] = batch.forward
        return new_graph(ends[:, :stop], size), capacity[: 2 * stop]

    def _reversed_grid(self, size: int) -> tuple[Grid, Array]:
        shape = self.grid
        assert shape is not None
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        offsets = [int(np.dot(step, strides)) for step in self._by_step]
        grid, first, count = new_grid([(0, offset) for offset in offsets], size)
        capacity = np.zeros((count, 2), self.dtype)
        by_tail = capacity[first : first + math.prod(shape) * len(offsets)].reshape(*shape, len(offsets), 2)
        for slot, (step, (forward, backward)) in enumerate(self._by_step.items()):
            tails, _ = _ends(np.array(step), shape)
            by_tail[tails][..., slot, 0] = backward
            by_tail[tails][..., slot, 1] = forward
        return grid, capacity.ravel()


def _ends(step: Array, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Where the tails and the heads of the edges along a step are."""
    tails, heads = (
        tuple(slice(max(0, -s), max(0, n - max(0, s))) for s, n in zip(way.tolist(), shape, strict=True))
        for way in (step, -step)
    )
    return tails, heads


def _sum(first: Array, second: Array) -> Array:
    """The capacities of parallel edges. Integers stop at the end of their range, which no cut may sever."""
    if first.dtype.kind == "i":
        second = np.minimum(second, np.iinfo(np.int64).max - np.maximum(first, 0))
    return np.asarray(first + second)
