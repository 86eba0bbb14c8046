"""A run of `Blocks`: which moves are made in which order, which are kept, and when it ends.

A move makes new labels from the best ones. It is the opening round (`_opening.py`), patches along its seams
(`_patches.py`), a round of blocks (`_rounds.py`), a move of regions across blocks (`_coarse.py`), or two
rounds with another set of labels. If the opening leaves only small flaws, the run ends with the patches.
Under a label-set cost, each label is dropped from all blocks on trial, and priced from the counts of labels.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_CLIQUE_SIZE, TooLarge
from cliquecut._memory import ShortOfMemory
from cliquecut._tiles import Tile
from cliquecut.blocks._block_solver import BlockSolver, QuickExpansion
from cliquecut.blocks._changes import Changes
from cliquecut.blocks._chunked import Chunked
from cliquecut.blocks._coarse import coarse_labels, coarse_nodes, relabelled
from cliquecut.blocks._opening import opening_round
from cliquecut.blocks._patches import Patches, patched_round, plan_patches
from cliquecut.blocks._rounds import first_labels, walled_round
from cliquecut.blocks._scheduler import Flag, Scheduler
from cliquecut.blocks._store import InMemory, InZarr, StoredLabels
from cliquecut.blocks._tiling import Tally, Tiling, tiles_of
from cliquecut.model._sums import Energy
from cliquecut.problem._deferred import DeferredProblem
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.solvers._control import Control, Stop
from cliquecut.solvers._dispatch import SolveOptions
from cliquecut.solvers._drive import name_of
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._result import Record, Result, Status
from cliquecut.solvers._solver import Solver
from cliquecut.solvers._verdict import held_to_ceiling

# A gain is negligible up to this share of the energy, or of all gains so far if that is less. The run ends
# when a round of each shift, and a move of regions, gain no more. A round choice.
_NEGLIGIBLE = 1e-5
# Patches settle a run only if they gain no more than this share, measured in the same way. On noisy volumes
# and images they gain far less, and whole rounds after them less again.
_SMALL_FLAWS = 3e-4
# Rounds of each shift after which regions are moved, even if blocks still gain. A round choice.
_MOST_CYCLES = 3
# Seconds past the time limit in which the last round may still be gathered and priced. With it, a run
# still ends within a second of its limit.
_GRACE = 0.7
# Seconds in which a round may end before the callback, which could drop it, is called. A round choice.
_UNDISTURBED = 1.0

_Move = Callable[[StoredLabels, BlockSolver], StoredLabels]


class _Priced(NamedTuple):
    """A labelling with its true energy."""

    stored: StoredLabels
    tally: Tally
    energy: float
    rounds: int  # the number of rounds that led to it


class BlockRun(Control):
    """A run whose labellings are Dask arrays. A move is kept only if the true energy falls."""

    def __init__(
        self,
        problem: DeferredProblem,
        solver: Solver | None,
        block: tuple[int, ...] | None,
        store: Any,
        options: SolveOptions,
    ) -> None:
        grid = problem.grid
        assert isinstance(grid, Chunked)
        self._tiling = Tiling(grid.unary, grid.mask, problem.terms, block)
        self._solver = solver or QuickExpansion(n_blocks=math.prod(map(len, self._tiling.chunks())))
        super().__init__(f"blocks of {name_of(self._solver)}", options.time_limit, options.callback)
        self._seed = options.seed
        self._label_set_cost = problem.label_set_cost
        self._ceiling = problem.ceiling
        self._changes = Changes(self._tiling)
        self._init = None if options.init is None else grid.checked_labels("init", options.init)
        self._rounds = 0
        self._best: _Priced | None = None

        self._stop_blocks: Flag | None = None  # None unless a move is under way
        self._move_began_at = 0.0
        self._hurry_at = math.inf  # when the blocks of this move must hand in what they have
        self._was_hurried = False
        self._pricing_seconds = 0.0  # how long it took to store and price the first labels

        self._scheduler = Scheduler(self._poll)
        self._refused = self._scheduler.new_flag()
        self._short_of_memory = self._scheduler.new_flag()
        if store is None:
            self._store = InMemory(self._scheduler)
        else:
            self._store = InZarr(self._scheduler, store, grid.shape, self._tiling.block)

    def minimize(self) -> None:
        """Make moves until none gains, or until one is refused for its size or for lack of memory."""
        self._begin()
        self.check()
        try:
            self._make_moves()
        except (TooLarge, MemoryError) as refusal:
            if not self.steps:  # there is nothing to show
                raise
            self._refused.set()
            if isinstance(refusal, MemoryError | ShortOfMemory):
                self._short_of_memory.set()
            self._stop_if_refused()

    def result(self, status: Status) -> Result:
        """Return the best labelling, and leave it in the store where docs/formats.md says for its status."""
        if self._best is None:  # interrupted before any energy was known
            raise KeyboardInterrupt
        if status in ("stopped", "time_limit"):
            self._store.keep(self._best.stored, self._best.rounds, for_good=True)
        if status not in ("running", "stopped"):
            published = self._store.publish(self._best.stored)
            if status != "time_limit":  # else a later run is likely, and will write over the published copy
                self._best = self._best._replace(stored=published)
            self._store.keep(published, self._best.rounds)
            self._store.delete_scratch()
        result = Result(
            labels=self._best.stored.labels,
            energy=self._best.energy,
            lower_bound=self.bound,
            status=status,
            method=self.method,
            history=(*self.history, Record(self.elapsed(), self._best.energy, self.bound)),
        )
        return held_to_ceiling(result, self._ceiling)

    # The order of the moves.

    def _make_moves(self) -> None:
        is_settled = False
        if self._rounds == 0 and self._init is None:
            gain = self._try(self._open, everywhere=True)
            is_settled = gain > 0 and self._label_set_cost is None and self._mend_seams()
        if not is_settled:
            self._converge()
        while self._label_set_cost is not None and self._change_label_set(self._label_set_cost):
            self._converge()
        if self._was_hurried:
            raise Stop("time_limit")

    def _begin(self) -> None:
        """Start from the better of `init` and the store's labels, or else from the cheapest labels."""
        resumed, self._rounds = self._store.resumed()
        starts = []
        if resumed is not None:
            starts.append(first_labels(self._tiling, resumed))
        if self._init is not None or resumed is None:
            starts.append(first_labels(self._tiling, self._init, strict=True))
        began = self.elapsed()
        priced = [self._priced(self._store.save(labels)) for labels in starts]
        self._pricing_seconds = (self.elapsed() - began) / len(starts)
        self._accept(min(priced, key=lambda start: start.energy))

    def _mend_seams(self) -> bool:
        """Solve a patch around each dispute of the opening round. Return True if that settles the run."""
        assert self._best is not None
        disputes = self._best.stored.findings
        if self.energy == math.inf or any(dispute.reaches_far for dispute in disputes):
            return False
        rounds = plan_patches(self._tiling, [dispute.box for dispute in disputes])
        if rounds is None:
            return False
        gain = self._try(partial(self._move_patches, rounds), everywhere=True) if rounds else 0.0
        return self._is_negligible(gain, _SMALL_FLAWS)

    def _converge(self) -> None:
        """Move blocks and regions in turn, until neither gains."""
        n_shifts = self._tiling.n_shifts
        gains: list[float] = []
        self._changes.mark(True)  # the allowed labels may be new

        def blocks_have_converged() -> bool:
            return len(gains) >= n_shifts and self._is_negligible(sum(gains[-n_shifts:]))

        while True:
            for _ in range(_MOST_CYCLES * n_shifts):
                gains.append(self._next_round())
                if blocks_have_converged():
                    break
            gain = 0.0
            if self._can_move_regions():
                gain = self._try(partial(self._move_regions, self._allowed()))
            if not self._is_negligible(gain):
                gains.append(gain)
            elif blocks_have_converged():
                return

    def _is_negligible(self, gain: float, share: float = _NEGLIGIBLE) -> bool:
        if self.energy == math.inf:
            return gain <= 0
        first_energy = next(record.energy for record in self.history if record.energy < math.inf)
        return gain <= share * min(first_energy - self.energy, abs(self.energy))

    def _next_round(self) -> float:
        """Solve the blocks of the next shift that have changed since its last round, and return the gain."""
        shift = self._rounds
        stale = self._changes.stale_tiles(shift)
        if not stale:
            self._rounds += 1
            return 0.0
        gain = self._try(partial(self._move_blocks, self._allowed(), stale))
        self._changes.mark_solved(shift)
        return gain

    def _change_label_set(self, cost: LabelSetTerm) -> bool:
        """Try to drop each label that costs something, rarest first, or else to bring in the unused ones.

        Returns:
            True if the energy fell.
        """
        gain = 0.0
        for label in np.argsort(self._label_counts):
            used = self._label_counts > 0
            others = used & (np.arange(len(used)) != label)
            if used[label] and others.any() and _energy_of(cost, others) < _energy_of(cost, used):
                gain += self._try(partial(self._move_to_labels, others))
        if not gain and not self._label_counts.all():
            every_label = np.ones(len(self._label_counts), bool)
            gain = self._try(partial(self._move_to_labels, every_label))
        return gain > 0

    @property
    def _label_counts(self) -> Array:
        assert self._best is not None
        return self._best.tally.counts

    def _allowed(self) -> Array:
        """Return a mask of the labels that blocks may use, (n_labels,).

        Under a label-set cost no label is brought in, so that blocks need not know of each other.
        """
        return (self._label_counts > 0) | (self._label_set_cost is None)

    def _has_seams(self) -> bool:
        """Return True if some cliques cross from one block into another."""
        return self._tiling.block != self._tiling.shape and any(self._tiling.reach)

    def _can_move_regions(self) -> bool:
        expansion_applies = all(len(offsets) <= MAX_CLIQUE_SIZE for _, offsets in self._tiling.stencils)
        return self._has_seams() and expansion_applies

    # The moves. Each takes the best labels and returns new ones, which may be worse.

    def _open(self, stored: StoredLabels, solver: BlockSolver) -> StoredLabels:
        self._rounds += 1
        return self._store.save(*opening_round(self._tiling, self._allowed(), solver))

    def _move_patches(self, rounds: list[Patches], stored: StoredLabels, solver: BlockSolver) -> StoredLabels:
        for patches in rounds:
            labels = patched_round(self._tiling, stored.labels, patches, self._allowed(), solver)
            self._rounds += 1
            stored = self._store.save(labels)
        return stored

    def _move_blocks(
        self, allowed: Array, tiles: set[Tile], stored: StoredLabels, solver: BlockSolver
    ) -> StoredLabels:
        labels = walled_round(self._tiling, stored.labels, self._rounds, tiles, allowed, solver)
        self._rounds += 1
        return self._store.save(labels)

    def _move_to_labels(self, allowed: Array, stored: StoredLabels, solver: BlockSolver) -> StoredLabels:
        """Make two rounds of all blocks with another set of labels."""
        for _ in range(2):
            all_tiles = set(tiles_of(self._tiling.chunks(self._rounds)))
            stored = self._move_blocks(allowed, all_tiles, stored, solver)
        return stored

    def _move_regions(self, allowed: Array, stored: StoredLabels, solver: BlockSolver) -> StoredLabels:
        nodes = self._store.save(coarse_nodes(self._tiling, stored.labels, solver.stop)).labels
        expansion = replace(solver, method=Expansion())
        (table,) = self._scheduler.compute(
            coarse_labels(self._tiling, stored.labels, nodes, allowed, expansion)
        )
        if table is None:
            return stored
        return self._store.save(relabelled(self._tiling, nodes, table))

    # Making one move, within the time limit.

    def _try(self, move: _Move, *, everywhere: bool = False) -> float:
        """Make a move from the best labels, keep it if it is better, and return what it gained.

        Args:
            everywhere: take all labels for changed, which spares comparing them.
        """
        assert self._best is not None
        before = self._best
        with self._stoppable() as stop:
            solver = BlockSolver(self._solver, self._seed, stop, self._refused, self._short_of_memory)
            stored = move(before.stored, solver)
            differs: Array | bool = True
            if not everywhere:
                differs = self._changes.between(self._scheduler, stored.labels, before.stored.labels)
            if np.any(differs):  # else the unaries need not be read again
                after = self._priced(stored)
                if after.energy < before.energy or before.energy == math.inf:
                    self._accept(after)
                    self._changes.mark(differs)
        self._store.delete_scratch()
        self._stop_if_refused()
        self.step()
        return before.energy - self.energy if self.energy < before.energy else 0.0

    def _stop_if_refused(self) -> None:
        """Say in `method` what the workers have reported, and stop if some block was left unfinished."""
        was_refused = self._refused.is_set()
        self.method = f"blocks of {name_of(self._solver)}"
        if was_refused:
            self.method += " too large"
        if self._short_of_memory.is_set():
            self.method += " (short of memory)"
        if was_refused:
            raise Stop("stopped")

    def _priced(self, stored: StoredLabels) -> _Priced:
        tally = self._tiling.tally(stored.labels, self._scheduler.compute)
        return _Priced(stored, tally, tally.energy(self._label_set_cost), self._rounds)

    def _accept(self, priced: _Priced) -> None:
        self._best = priced
        self.energy = priced.energy
        self.record()
        self._store.keep(priced.stored, priced.rounds)

    @contextmanager
    def _stoppable(self) -> Iterator[Flag]:
        """Yield the flag at which blocks hand in what they have.

        `_poll` sets it early enough to price their labels in time, but leaves them half of the time left.
        """
        now = self.elapsed()
        reserve = max(0.0, 2 * self._pricing_seconds - _GRACE / 2)
        self._hurry_at = max(self.time_limit - reserve, (now + self.time_limit) / 2)
        self._move_began_at = now
        flag = self._scheduler.new_flag()
        self._stop_blocks = flag
        try:
            yield flag
        except BaseException:
            flag.set()
            raise
        finally:
            self._stop_blocks = None

    def _poll(self) -> None:
        """Look at the clock and call the callback, while Dask works on a move.

        Any result needs the work that is done outside moves, so only Ctrl-C ends that.
        """
        if self._stop_blocks is None:
            return
        now = self.elapsed()
        if now >= self.time_limit + _GRACE:
            raise Stop("time_limit")
        if now >= self._hurry_at:
            self._hurry_at = math.inf
            self._was_hurried = True
            self._stop_blocks.set()
        if now >= self._move_began_at + _UNDISTURBED:
            self.call_back_if_due()


def _energy_of(cost: LabelSetTerm, used: Array) -> Energy:
    """Return the cost of the label set `used`, (n_labels,) bool, in a form that also orders infinite ones."""
    finite, n_infinite = cost.cost(used)
    return Energy(n_infinite, finite)
