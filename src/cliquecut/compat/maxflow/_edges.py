"""A graph's edges, as they were added and as the arcs of a network."""

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cliquecut.flow._topology import Graph, Grid, new_graph, new_grid

Array = NDArray[Any]
Step = tuple[int, ...]  # the offset on a grid from an edge's tail to its head


class EdgeList(NamedTuple):
    """A batch of edges, given by the numbers of their nodes."""

    tails: Array  # (n_edges,)
    heads: Array  # (n_edges,)
    forward: Array  # (n_edges,) capacities from tail to head
    backward: Array  # (n_edges,) capacities from head to tail


class EdgeStore:
    """The edges of a graph, in three forms: steps on a grid, lists, and single edges.

    Edges are stored by step, without indices, if their grid holds the nodes 0, 1, 2, ... in row-major order.
    No stored array is ever changed, so copies of a store share them.
    """

    def __init__(self, dtype: type[np.generic]) -> None:
        self.dtype = dtype
        self._array_count = 0
        self.grid: tuple[int, ...] | None = None
        # The forward and backward capacities along each step, in the shape of that step's edges.
        self._by_step: dict[Step, tuple[Array, Array]] = {}
        self._batches: list[EdgeList] = []
        # Four numbers for each edge that was added alone: tail, head, backward and forward capacity.
        self.reversed_singles: list[float] = []

    def copy(self) -> "EdgeStore":
        duplicate = EdgeStore(self.dtype)
        vars(duplicate).update({name: copy.copy(value) for name, value in vars(self).items()})
        return duplicate

    @property
    def count(self) -> int:
        return self._array_count + len(self.reversed_singles) // 4

    def has_arrays(self) -> bool:
        """Return True if any edges were added other than one at a time."""
        return bool(self._by_step or self._batches)

    def add(self, edges: EdgeList) -> None:
        """Add a list of edges, leaving out loops and edges at a negative node."""
        is_edge = (edges.tails != edges.heads) & (np.minimum(edges.tails, edges.heads) >= 0)
        self._batches.append(EdgeList(*(np.broadcast_to(each, is_edge.shape)[is_edge] for each in edges)))
        self._array_count += len(self._batches[-1].tails)

    def add_steps(
        self, nodes: Array, capacities: dict[Step, Array], periodic: Array, *, symmetric: bool
    ) -> None:
        """Add an edge from each node of a grid along each step.

        Args:
            nodes: (*shape) node numbers.
            capacities: for each step, the capacity at each edge's tail; it broadcasts against the nodes.
            periodic: (n_axes,) bool, the axes along which the grid wraps around.
            symmetric: give each edge the same capacity back, instead of none.
        """
        is_same_shape = self.grid in (None, nodes.shape)
        is_whole_grid = is_same_shape and np.array_equal(nodes.ravel(), np.arange(nodes.size))
        for step, given in capacities.items():
            wraps = periodic & (np.array(step) != 0)
            tails, heads = _ends(np.where(wraps, 0, step), nodes.shape)
            forward = np.broadcast_to(given, nodes.shape)[tails]
            backward = forward if symmetric else np.broadcast_to(self.dtype(0), forward.shape)
            if not is_whole_grid or wraps.any():
                rolled = np.roll(nodes, -np.where(wraps, step, 0), tuple(range(nodes.ndim)))
                self.add(EdgeList(nodes[tails], rolled[heads], forward, backward))
            elif forward.size:
                self.grid = nodes.shape
                self._array_count += forward.size
                self._add_on_grid(step, forward, backward)

    def _add_on_grid(self, step: Step, forward: Array, backward: Array) -> None:
        """Store the edges along a step. Opposite steps share one entry."""
        if step < (0,) * len(step):
            step = tuple(-offset for offset in step)
            forward, backward = backward, forward
        if step in self._by_step:
            forward = _add_capacities(forward, self._by_step[step][0])
            backward = _add_capacities(backward, self._by_step[step][1])
        self._by_step[step] = forward, backward

    def batches(self) -> Iterator[EdgeList]:
        """Yield all edges as lists. Parallel ones along a step of the grid are merged."""
        yield from self._batches
        if self.reversed_singles:
            rows = np.array(self.reversed_singles, self.dtype).reshape(-1, 4)
            ends = rows[:, :2].astype(np.int64)
            yield EdgeList(ends[:, 0], ends[:, 1], forward=rows[:, 3], backward=rows[:, 2])
        for step, (forward, backward) in self._by_step.items():
            assert self.grid is not None
            nodes = np.arange(math.prod(self.grid)).reshape(self.grid)
            tails, heads = _ends(np.array(step), self.grid)
            yield EdgeList(*map(np.ravel, (nodes[tails], nodes[heads], forward, backward)))

    def reversed_network(self, size: int) -> tuple[Grid | Graph, Array]:
        """Return a topology on `size` nodes, and its (n_arcs,) capacities with every edge turned round."""
        if self._by_step and not self._batches and not self.reversed_singles:
            return self._reversed_grid(size)
        ends = np.empty((2, self.count), np.uint32)
        capacity = np.empty(2 * self.count, self.dtype)
        stop = 0
        for batch in self.batches():
            start = stop
            stop += len(batch.tails)
            ends[0, start:stop] = batch.tails
            ends[1, start:stop] = batch.heads
            capacity[2 * start : 2 * stop : 2] = batch.backward
            capacity[2 * start + 1 : 2 * stop : 2] = batch.forward
        return new_graph(ends[:, :stop], size), capacity[: 2 * stop]

    def _reversed_grid(self, size: int) -> tuple[Grid, Array]:
        """Build the reversed network without indices, when all edges are steps on the grid."""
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
    """Return the slices of a grid that hold the tails and the heads of the edges along a step."""

    def starts_of(offsets: Array) -> tuple[slice, ...]:
        return tuple(
            slice(max(0, -offset), max(0, size - max(0, offset)))
            for offset, size in zip(offsets.tolist(), shape, strict=True)
        )

    return starts_of(step), starts_of(-step)


def _add_capacities(first: Array, second: Array) -> Array:
    """Add the capacities of parallel edges. Integers saturate, since no cut may sever so large an edge."""
    if first.dtype.kind == "i":
        second = np.minimum(second, np.iinfo(np.int64).max - np.maximum(first, 0))
    return np.asarray(first + second)
