"""Rounds of block moves on a model of Dask arrays."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cliquecut._checks import integer
from cliquecut._jit import Array
from cliquecut._limits import MAX_CLIQUE_SIZE
from cliquecut._tiles import Tile
from cliquecut.blocks._changes import Changes
from cliquecut.blocks._chunked import Chunked
from cliquecut.blocks._coarse import coarse_labels, coarse_nodes, relabelled
from cliquecut.blocks._rounds import first_labels, improved, opening
from cliquecut.blocks._scheduler import Flag, Scheduler
from cliquecut.blocks._store import InMemory, InZarr, StoredLabels
from cliquecut.blocks._tiling import Tally, Tiling, tiles_of
from cliquecut.model._model import Model
from cliquecut.problem._deferred import DeferredProblem, prepare_deferred
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.solvers._control import Control, Stop
from cliquecut.solvers._dispatch import SolveOptions, solve_with, solver_for
from cliquecut.solvers._drive import name_of, solver_of, supervise
from cliquecut.solvers._result import Record, Result, Status
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.auto._auto import Auto

# Rounds end when one of each shift gains no more than this share of the energy, and of what all have gained.
_NEGLIGIBLE = 1e-5
# Rounds of each shift after which regions are moved, even if blocks still gain.
_MOST_CYCLES = 3
# Seconds past the time limit in which the last round may still be gathered and priced.
_GRACE = 0.7
# Seconds in which a round may end before the callback, which could drop it, is heard.
_UNDISTURBED = 1.0


@dataclass(frozen=True, kw_only=True)
class Blocks(Solver):
    """Solve a grid model block by block on Dask's current scheduler. The labels are a Dask array.

    `solve` uses this, with its defaults, for any model that holds a Dask array.

    Attributes:
        method: solves each block, with the block's surroundings fixed.
        block: the size of a block, for all axes or for each; by default that of the unaries' chunks.
        store: a Zarr store, or its path, that the workers can reach. The labels end in its array
            `labels`. A run on the store of an earlier one goes on from its last finished round,
            or from `init` if that is better. Nothing else in the store is changed.
    """

    _name = "blocks"
    method: str | Solver = "expansion"
    block: int | tuple[int, ...] | None = None
    store: Any = None


@solver_for.register
def _blocks_for(variables: Chunked, solver: Solver) -> Solver:
    if isinstance(solver, Blocks):
        return solver
    return Blocks() if isinstance(solver, Auto) else Blocks(method=solver)


@solve_with.register
def _solve_in_blocks(solver: Blocks, model: Model, options: SolveOptions) -> Result:
    run = BlockRun(prepare_deferred(model, Chunked), solver, options)
    return supervise(run, run.minimize, progress=options.progress)


def _block_shape(block: int | tuple[int, ...] | None, ndim: int) -> tuple[int, ...] | None:
    if block is None:
        return None
    sides = tuple(integer("block", side, minimum=1) for side in np.ravel(np.array(block, object)))
    if len(sides) not in (1, ndim):
        raise ValueError(f"block is {block}; expected one size, or one for each of {ndim} axes")
    return sides * (ndim // len(sides))


class _Priced(NamedTuple):
    held: StoredLabels
    tally: Tally
    energy: float
    rounds: int  # that led to it


class BlockRun(Control):
    """A run whose labellings are Dask arrays. A round is kept only if the true energy falls."""

    def __init__(self, problem: DeferredProblem, blocks: Blocks, options: SolveOptions) -> None:
        grid, self._solver = problem.grid, solver_of(blocks.method)
        assert isinstance(grid, Chunked)
        if isinstance(self._solver, Blocks):
            raise TypeError("the method of Blocks must be one that solves a block in memory")
        super().__init__(f"blocks of {name_of(self._solver)}", options.time_limit, options.callback)
        self._tiling = Tiling(
            grid.unary, grid.mask, problem.terms, _block_shape(blocks.block, len(grid.shape))
        )
        self._changes = Changes(self._tiling)
        self._label_set_cost, self._seed = problem.label_set_cost, options.seed
        self._given = None if options.init is None else grid.checked_labels("init", options.init)
        self._rounds, self._was_hurried = 0, False
        self._best: _Priced | None = None
        self._stop_blocks: Flag | None = None  # of the rounds under way
        self._hurry_at, self._began_at, self._pass_seconds = math.inf, 0.0, 0.0
        self._scheduler = Scheduler(self._poll)
        self._store = (
            InMemory(self._scheduler)
            if blocks.store is None
            else InZarr(self._scheduler, blocks.store, grid.shape, self._tiling.block)
        )

    def minimize(self) -> None:
        self._begin()
        self.check()
        if self._rounds == 0 and self._given is None and self._has_seams():
            self._try(self._open)
        self._settle()
        while self._label_set_cost is not None and self._change_label_set(self._label_set_cost):
            self._settle()
        if self._was_hurried:
            raise Stop("time_limit")

    def _begin(self) -> None:
        """Start from the better of `init` and the store's labels, or else from the cheapest labels."""
        stored, self._rounds = self._store.resumed()
        starts = [] if stored is None else [first_labels(self._tiling, stored)]
        if self._given is not None or stored is None:
            starts.append(first_labels(self._tiling, self._given, strict=True))
        began = self.elapsed()
        priced = [self._priced(self._store.hold(labels)) for labels in starts]
        self._pass_seconds = (self.elapsed() - began) / len(starts)
        self._accept(min(priced, key=lambda start: start.energy))

    @property
    def _counts(self) -> Array:
        assert self._best is not None
        return self._best.tally.counts

    def _priced(self, held: StoredLabels) -> _Priced:
        tally = self._tiling.tally(held.labels, self._scheduler.compute)
        return _Priced(held, tally, tally.energy(self._label_set_cost), self._rounds)

    def _accept(self, priced: _Priced) -> None:
        self._best, self.energy = priced, priced.energy
        self.record()
        self._store.keep(priced.held, priced.rounds)

    def _poll(self) -> None:
        """Called while Dask works. Outside rounds any result needs that work, so only Ctrl-C ends it."""
        if self._stop_blocks is None:
            return
        now = self.elapsed()
        if now >= self.time_limit + _GRACE:
            raise Stop("time_limit")
        if now >= self._hurry_at:
            self._hurry_at, self._was_hurried = math.inf, True
            self._stop_blocks.set()
        if now >= self._began_at + _UNDISTURBED:
            self.call_back_if_due()

    @contextmanager
    def _stoppable(self) -> Iterator[Flag]:
        """The flag at which blocks hand in what they have. It is set early enough to price that in time."""
        now, reserve = self.elapsed(), max(0.0, 2 * self._pass_seconds - _GRACE / 2)
        self._hurry_at = max(self.time_limit - reserve, (now + self.time_limit) / 2)
        self._began_at = now
        flag = self._stop_blocks = self._scheduler.new_flag()
        try:
            yield flag
        except BaseException:
            flag.set()
            raise
        finally:
            self._stop_blocks = None

    def _try(self, move: Callable[[StoredLabels, Flag], StoredLabels]) -> float:
        """Make a move from the best labels, keep it if it is better, and return what it gained."""
        assert self._best is not None
        before = self._best
        with self._stoppable() as stop:
            held = move(before.held, stop)
            differs = self._changes.between(self._scheduler, held.labels, before.held.labels)
            if differs.any():  # spares reading the unaries
                after = self._priced(held)
                if after.energy < before.energy or before.energy == math.inf:
                    self._accept(after)
                    self._changes.mark(differs)
        self._store.sweep()
        self.step()
        return before.energy - self.energy if self.energy < before.energy else 0.0

    def _open(self, held: StoredLabels, stop: Flag) -> StoredLabels:
        self._rounds += 1
        return self._store.hold(
            opening(self._tiling, held.labels, self._allowed(), self._solver, stop, self._seed)
        )

    def _round(self) -> float:
        """Solve the blocks of the next shift that have changed since its last round, and return the gain."""
        shift = self._rounds
        stale = self._changes.stale_tiles(shift)
        if not stale:
            self._rounds += 1
            return 0.0
        gain = self._try(partial(self._move_blocks, self._allowed(), stale))
        self._changes.mark_solved(shift)
        return gain

    def _move_blocks(self, allowed: Array, tiles: set[Tile], held: StoredLabels, stop: Flag) -> StoredLabels:
        labels = improved(
            self._tiling, held.labels, self._rounds, tiles, allowed, self._solver, stop, self._seed
        )
        self._rounds += 1
        return self._store.hold(labels)

    def _move_to_labels(self, allowed: Array, held: StoredLabels, stop: Flag) -> StoredLabels:
        """Make two rounds of all blocks with another set of labels."""
        for _ in range(2):
            held = self._move_blocks(allowed, set(tiles_of(self._tiling.chunks(self._rounds))), held, stop)
        return held

    def _move_regions(self, allowed: Array, held: StoredLabels, stop: Flag) -> StoredLabels:
        nodes = self._store.hold(coarse_nodes(self._tiling, held.labels, stop)).labels
        (table,) = self._scheduler.compute(
            coarse_labels(self._tiling, held.labels, nodes, allowed, stop, self._seed)
        )
        return held if table is None else self._store.hold(relabelled(self._tiling, nodes, table))

    def _allowed(self) -> Array:
        """Under a label-set cost no label is brought in, so blocks need not know of each other."""
        return (self._counts > 0) | (self._label_set_cost is None)

    def _settle(self) -> None:
        """Move blocks and regions in turn, until neither gains."""
        n_shifts = self._tiling.n_shifts
        gains: list[float] = []
        self._changes.mark(True)  # the allowed labels may be new

        def is_negligible(gain: float) -> bool:
            first = next((record.energy for record in self.history if record.energy < math.inf), math.inf)
            scale = min(first - self.energy, abs(self.energy)) if self.energy < math.inf else 0.0
            return gain <= _NEGLIGIBLE * scale

        def is_settled() -> bool:
            return len(gains) >= n_shifts and is_negligible(sum(gains[-n_shifts:]))

        while True:
            for _ in range(_MOST_CYCLES * n_shifts):
                gains.append(self._round())
                if is_settled():
                    break
            gain = self._try(partial(self._move_regions, self._allowed())) if self._has_regions() else 0.0
            if is_settled() and is_negligible(gain):
                return
            if not is_negligible(gain):
                gains.append(gain)

    def _has_seams(self) -> bool:
        return self._tiling.block != self._tiling.shape and any(self._tiling.reach)

    def _has_regions(self) -> bool:
        """Return whether cliques cross blocks, and expansion can take them."""
        return self._has_seams() and all(
            len(offsets) <= MAX_CLIQUE_SIZE for _, offsets in self._tiling.stencils
        )

    def _change_label_set(self, cost: LabelSetTerm) -> bool:
        """Try to drop each label that costs something, rarest first, and to bring in the unused ones."""
        gained = 0.0
        for label in np.argsort(self._counts):
            used = self._counts > 0
            others = used & (np.arange(len(used)) != label)
            if used[label] and others.any() and not cost.cost(others)[::-1] >= cost.cost(used)[::-1]:
                gained += self._try(partial(self._move_to_labels, others))
        if not gained and not self._counts.all():
            gained = self._try(partial(self._move_to_labels, np.ones(len(self._counts), bool)))
        return gained > 0

    def result(self, status: Status) -> Result:
        if self._best is None:  # interrupted before any energy was known
            raise KeyboardInterrupt
        if status in ("stopped", "time_limit"):
            self._store.keep(self._best.held, self._best.rounds, for_good=True)
        if status not in ("running", "stopped"):
            published = self._store.publish(self._best.held)
            if status != "time_limit":  # else a later run is likely, and will write over it
                self._best = self._best._replace(held=published)
            self._store.keep(published, self._best.rounds)
            self._store.sweep()
        return Result(
            labels=self._best.held.labels,
            energy=self._best.energy,
            lower_bound=self.bound,
            status=status,
            method=self.method,
            history=(*self.history, Record(self.elapsed(), self._best.energy, self.bound)),
        )
