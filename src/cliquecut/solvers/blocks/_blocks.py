"""Rounds of block moves on a model of Dask arrays."""

import math
import os
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from cliquecut._checks import integer
from cliquecut._jit import Array
from cliquecut.model._model import Model
from cliquecut.model._tiling import Tally, Tiling
from cliquecut.solvers._result import Record, Result, Status
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.blocks._rounds import first_labels, improved
from cliquecut.solvers.blocks._store import InMemory, InZarr

# Rounds end when one of each shift gains no more than this share of what all have gained.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True, kw_only=True)
class Blocks(Solver):
    """Solve a grid model block by block on Dask's current scheduler. The labels are a Dask array.

    `solve` uses this, with its defaults, for any model that holds a Dask array.

    Attributes:
        method: solves each block, with the block's surroundings fixed.
        block: the size of a block, for all axes or for each; by default that of the unaries' chunks.
        store: a Zarr store, or its path, that the workers can reach. The labels end in its array
            `labels`. A run on the store of an earlier one goes on from its last finished round.
    """

    _name = "blocks"
    method: str | Solver = "expansion"
    block: int | tuple[int, ...] | None = None
    store: Any = None

    def _minimize(self, run: Run) -> None:
        assert isinstance(run, BlockRun)
        run.settle()
        while run.model._label_set_cost() is not None and run.change_label_set():
            run.settle()


def _tiling_of(model: Model, block: int | tuple[int, ...] | None = None) -> Tiling:
    sides = None
    if block is not None:
        sides = tuple(integer("block", side, minimum=1) for side in np.ravel(np.array(block, object)))
        if len(sides) not in (1, len(model.shape)):
            raise ValueError(
                f"block is {block}; expected one size, or one for each of {len(model.shape)} axes"
            )
        sides *= len(model.shape) // len(sides)
    return Tiling(model._as_chunked(), sides)


class BlockRun(Run):
    """A run whose labellings are Dask arrays. A round is kept only if the true energy falls."""

    def configure(self, options: Blocks, method: Solver, init: Any) -> None:
        if isinstance(method, Blocks):
            raise TypeError("the method of Blocks must be one that solves a block in memory")
        self._tiling, self._solver = _tiling_of(self.model, options.block), method
        self._current: Any = None if init is None else self._tiling.model.checked_labels("init", init)
        self.method, self._rounds, self._tally = f"blocks of {method._name}", 0, Tally([], np.empty(0))
        store = os.fspath(options.store) if isinstance(options.store, os.PathLike) else options.store
        self._store = InMemory() if store is None else InZarr(store, self.model.shape, self._tiling.block)

    def begin(self) -> None:
        resumed = self._store.resumed()
        if resumed is None:
            labels = first_labels(self._tiling) if self._current is None else self._current
            labels = self._store.hold(labels)
        else:
            labels, self._rounds = resumed
        self._accept(labels, self._tiling.tally(labels), stored=resumed is not None)

    def _accept(self, labels: Any, tally: Tally, *, stored: bool = False) -> None:
        if not stored:
            self._store.keep(self._rounds)
        self._current, self._tally, self.energy = labels, tally, tally.energy(self.model._label_set_cost())
        self._record()

    def _try(self, allowed: Array, rounds: int) -> float:
        """Make some rounds with these labels, and return what they gained."""
        labels, before = self._current, self.energy
        for _ in range(rounds):
            left = self.time_limit - self.elapsed()
            labels = self._store.hold(
                improved(self._tiling, labels, self._rounds, allowed, self._solver, left, self._seed)
            )
            self._rounds += 1
        if (
            labels != self._current.rechunk(labels.chunks, method="tasks")
        ).any():  # spares reading the unaries
            tally = self._tiling.tally(labels)
            if tally.energy(self.model._label_set_cost()) < before or before == math.inf:
                self._accept(labels, tally)
        self.step()
        return before - self.energy if self.energy < before else 0.0

    def settle(self) -> None:
        """Under a label-set cost no label is brought in here, so blocks need not know of each other."""
        recent: deque[float] = deque(maxlen=self._tiling.n_shifts)
        total, free = 0.0, self.model._label_set_cost() is None
        while len(recent) < self._tiling.n_shifts or sum(recent) > _NEGLIGIBLE * total:
            recent.append(self._try((self._tally.counts > 0) | free, 1))
            total += recent[-1] if recent[-1] < math.inf else 0.0

    def change_label_set(self) -> bool:
        """Try to drop each label that costs something, rarest first, and to bring in the unused ones."""
        cost, gained = self.model._label_set_cost(), 0.0
        assert cost is not None
        for label in np.argsort(self._tally.counts):
            used = self._tally.counts > 0
            others = used & (np.arange(len(used)) != label)
            if used[label] and others.any() and not cost._cost(others)[::-1] >= cost._cost(used)[::-1]:
                gained += self._try(others, 2)
        if not gained and not self._tally.counts.all():
            gained = self._try(np.ones(self.model.n_labels, bool), 2)
        return gained > 0

    def result(self, status: Status) -> Result:
        if not self._history:
            raise KeyboardInterrupt
        if status not in ("running", "stopped"):
            self._current = self._store.finish(self._current)
        history = (*self._history, Record(self.elapsed(), self.energy, self.bound))
        return Result(
            labels=self._current,
            energy=self.energy,
            lower_bound=self.bound,
            status=status,
            method=self.method,
            history=history,
        )
