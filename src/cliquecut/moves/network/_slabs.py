"""One cut on several threads.

The chunks are split into slabs. Each thread builds and cuts a slab, less the seams where cliques reach
into another. The main worker then takes over all their flows and search trees, and adds the seams. The
smallest minimum cut is unique, so the labels do not depend on the number of threads.
"""

import itertools
import time
from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array
from cliquecut.flow._cut import Cut
from cliquecut.moves._driver import Driver
from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._quanta import Quanta
from cliquecut.moves.network._region import Region
from cliquecut.moves.network._variables import Variables, join_chunks
from cliquecut.moves.network._worker import Task, Worker

# The fewest nodes for each thread. Less work costs more to hand over than to do. It is a round choice.
_LEAST_NODES = 2**13
# The largest share of the chunks that may lie on seams, which one thread does alone. It is a round choice.
_MOST_SEAM = 0.25
# After a move, a chunk's expected effort is multiplied by its slab's relative time to this power. A small
# power smooths out noise in the timing. It is a round choice.
_LEARNING_RATE = 0.25
# Expected efforts stay within this factor of 1, so that no slab shrinks to nothing. It is a round choice.
_MOST_SKEW = 3.0
# The float64 entries between two threads' notes: 256 bytes, so that they share no cache line.
_PADDING = 32


def slab_boundaries(layout: Layout, region: Region, threads: int) -> Array | None:
    """Return the first chunk of each slab and the end, (slabs + 1,), or None if one thread is best."""
    count = min(threads, layout.n_nodes // (2 * _LEAST_NODES), layout.n_chunks)
    while count > 1:
        boundaries = np.linspace(0, layout.n_chunks, count + 1).astype(np.int64)
        if region.seams(boundaries)[1].mean() <= _MOST_SEAM:
            return boundaries
        count = count * 3 // 4
    return None


def slab_cuts(layout: Layout, main: Cut, boundaries: Array) -> list[Cut]:
    """Return a cut for each slab, which can all be solved at once.

    They borrow the main cut's lists, which need one spare place for each. `boundaries` is (slabs + 1,).
    """
    nodes = np.minimum(boundaries << layout.shift, layout.n_variables)
    nodes += sum(part.starts[boundaries] for part in layout.parts if part.form == "star")
    pairs = enumerate(itertools.pairwise(nodes.tolist()))
    return [main.part(start + slab, end - start) for slab, (start, end) in pairs]


class Slabs:
    """A worker for each slab. The boundaries between slabs move so that all take about the same time."""

    def __init__(
        self,
        run: Driver,
        layout: Layout,
        region: Region,
        boundaries: Array,
        main: Cut,
        new_worker: Callable[[Cut], Worker],
    ) -> None:
        self.run = run
        self._layout = layout
        self._region = region
        self._boundaries = boundaries
        self._main = main
        self._workers = [new_worker(main) for _ in boundaries[1:]]
        self._effort = np.ones(layout.n_chunks)  # for each chunk, as recent moves suggest

    def _balance(self, inside: Array) -> None:
        """Give each slab an equal share of the effort for the chunks `inside`, and each worker its cut."""
        layout = self._layout
        count = len(self._workers)
        effort = self._effort[inside].cumsum()
        self._boundaries[1:-1] = inside[effort.searchsorted(np.arange(1, count) * (effort[-1] / count))]
        for worker, cut in zip(self._workers, slab_cuts(layout, self._main, self._boundaries), strict=True):
            worker.cut = cut

    def _learn(self, shares: list[Array], seconds: list[float]) -> None:
        """Raise the expected effort of the chunks that took longer than the others."""
        mean = sum(seconds) / len(seconds)
        for chunks, elapsed in zip(shares, seconds, strict=True):
            factor = (elapsed / mean) ** _LEARNING_RATE if mean else 1.0
            self._effort[chunks] = np.clip(self._effort[chunks] * factor, 1 / _MOST_SKEW, _MOST_SKEW)

    def is_worthwhile(self, chunks: Array) -> bool:
        """Return True if `chunks`, (count,), hold enough nodes for two threads."""
        return len(chunks) * self._layout.n_nodes >= 2 * _LEAST_NODES * self._layout.n_chunks

    def shares(self, chunks: Array) -> list[Array]:
        """Split `chunks`, (count,) ascending, by slab."""
        ends = np.searchsorted(chunks, self._boundaries).tolist()
        return [chunks[start:end] for start, end in itertools.pairwise(ends)]

    def cut(self, task: Task, variables: Variables, lists: list[Array], quanta: Quanta) -> list[Array]:
        """Build and cut the slabs at the same time, without their seams.

        Args:
            lists: the chunks to open, to write and to join, from `Region.extend`.

        Returns:
            What is left of each of the three lists, for the main worker.
        """
        opened, written, inside = lists
        self._balance(inside)
        crossing, seam = self._region.seams(self._boundaries)
        crossing = crossing[written]
        seam = seam[inside]
        worker_quanta = [
            quanta._replace(notes=notes[:2]) for notes in np.zeros((len(self._workers), _PADDING))
        ]
        frontier = np.zeros(self._layout.n_chunks, bool)

        def work(worker: Worker, opened: Array, written: Array, inside: Array, quanta: Quanta) -> float:
            start = time.perf_counter()
            worker.build(task, opened, written, quanta)
            join_chunks(variables, inside, worker.cut.search)
            worker.cut.solve()
            worker.cut.mark_frontier(frontier, self._layout.shift)
            return time.perf_counter() - start

        shares = [self.shares(chunks) for chunks in (opened, written[~crossing], inside[~seam])]
        self._learn(shares[-1], self.run.map(work, self._workers, *shares, worker_quanta))
        self._main.absorb([worker.cut for worker in self._workers])
        quanta.notes[:] = np.max([each.notes for each in worker_quanta], axis=0)
        return [opened[:0], written[crossing], inside[seam]]

    def each(self, function: Callable[..., object], *chunks: Array) -> list[object]:
        """Call `function` on each thread, with its worker and its share of each list of chunks."""
        return self.run.map(function, self._workers, *(self.shares(np.sort(each)) for each in chunks))
