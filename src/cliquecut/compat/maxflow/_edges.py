"""A network's edges, and the terms that they are in a model whose label 1 is the sink's side."""

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import cliquecut as cc

Array = NDArray[Any]
Step = tuple[int, ...]


class Listed(NamedTuple):
    tails: Array
    heads: Array
    forward: Array  # capacities
    backward: Array


class EdgeStore:
    """Edges on a grid of all the first nodes are kept by step, without indices. No array is ever changed."""

    def __init__(self) -> None:
        self.count = 0
        self.grid: tuple[int, ...] | None = None
        self._by_step: dict[Step, tuple[Array, Array]] = {}
        self._batches: list[Listed] = []
        self._singles: list[tuple[int, int, float, float]] = []

    def copy(self) -> "EdgeStore":
        twin = EdgeStore()
        self._listed()
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    def add_one(self, tail: int, head: int, forward: float, backward: float) -> None:
        """Here and below, loops and edges at a negative node are passed over."""
        if tail != head and tail >= 0 <= head:
            self._singles.append((tail, head, forward, backward))
            self.count += 1

    def add(self, edges: Listed) -> None:
        is_edge = (edges.tails != edges.heads) & (np.minimum(edges.tails, edges.heads) >= 0)
        self._batches.append(Listed(*(np.broadcast_to(each, is_edge.shape)[is_edge] for each in edges)))
        self.count += len(self._batches[-1].tails)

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
            backward = forward if symmetric else np.broadcast_to(0.0, forward.shape)
            if not is_whole_grid or wraps.any():
                rolled = np.roll(nodes, -np.where(wraps, step, 0), tuple(range(nodes.ndim)))
                self.add(Listed(nodes[tails], rolled[heads], forward, backward))
            elif forward.size:
                self.grid, self.count = nodes.shape, self.count + forward.size
                self._add_on_grid(step, forward, backward)

    def _add_on_grid(self, step: Step, forward: Array, backward: Array) -> None:
        if step < (0,) * len(step):
            step, forward, backward = tuple(-s for s in step), backward, forward
        if step in self._by_step:
            forward, backward = forward + self._by_step[step][0], backward + self._by_step[step][1]
        self._by_step[step] = forward, backward

    def capacities(self) -> Iterator[Array]:
        for pair in (*self._by_step.values(), *(batch[2:] for batch in self._listed())):
            yield from pair

    def all(self) -> Iterator[Listed]:
        yield from self._listed()
        for step, (forward, backward) in self._by_step.items():
            assert self.grid is not None
            nodes = np.arange(math.prod(self.grid)).reshape(self.grid)
            tails, heads = _ends(np.array(step), self.grid)
            yield Listed(*map(np.ravel, (nodes[tails], nodes[heads], forward, backward)))

    def _listed(self) -> list[Listed]:
        """At most one batch."""
        if self._singles:
            tails, heads, forward, backward = np.array(self._singles, float).T
            self._batches.append(Listed(tails.astype(np.int64), heads.astype(np.int64), forward, backward))
            self._singles = []
        if len(self._batches) > 1:
            self._batches = [Listed(*map(np.concatenate, zip(*self._batches, strict=True)))]
        return self._batches

    def model(self, unary: Array) -> cc.Model:
        """With those (nodes, 2) costs."""
        is_grid = self.grid is not None and math.prod(self.grid) == len(unary)
        model = cc.Model(unary.reshape(*self.grid, 2) if self.grid and is_grid else unary)
        for step, pair in self._by_step.items() if is_grid else ():
            _add_terms(model, cc.Stencil([(0,) * len(step), step]), *pair)
        for batch in self._listed() if is_grid else self.all():
            _add_terms(model, np.stack(batch[:2], axis=1), batch.forward, batch.backward)
        return model


def _ends(step: Array, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Where the tails and the heads of the edges along a step are."""
    tails, heads = (
        tuple(slice(max(0, -s), max(0, n - max(0, s))) for s, n in zip(way.tolist(), shape, strict=True))
        for way in (step, -step)
    )
    return tails, heads


def _add_terms(model: cc.Model, on: Any, forward: Array, backward: Array) -> None:
    """What both directions share is a Potts term. Moving the rest into the unaries would round it."""
    if not forward.size:
        return
    if not (least := min(forward.min(), backward.min())) >= 0 or np.isnan(backward).any():
        raise ValueError(f"an edge has the capacity {least if least < 0 else np.nan}; expected at least 0")
    finite = []
    for capacity, way in ((forward, [[0, 1], [0, 0]]), (backward, [[0, 0], [1, 0]])):
        if (is_infinite := np.isinf(capacity)).any():
            model.add(cc.Table(np.where(way, np.inf, 0)), on, is_infinite)
            capacity = np.where(is_infinite, 0, capacity)
        finite.append((capacity, way))
    shared = np.minimum(finite[0][0], finite[1][0])
    if shared.any():
        model.add(cc.Potts(), on, shared)
    for capacity, way in finite:
        if (capacity != shared).any():
            model.add(cc.Table(way), on, capacity - shared)
