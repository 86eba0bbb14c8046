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

# Less work than this, in nodes, costs more to hand to a thread than to do.
_LEAST_NODES = 2**13
_MOST_SEAM = 0.25  # of the chunks
_LEARNING, _MOST_SKEW = 0.25, 3.0
_APART = 32  # entries between what two threads write, so that they share no cache line


def slab_edges(layout: Layout, region: Region, threads: int) -> Array | None:
    """The first chunk of each slab, and the end; None if one thread is best."""
    count = min(threads, layout.n_nodes // (2 * _LEAST_NODES), layout.n_chunks)
    while count > 1:
        edges = np.linspace(0, layout.n_chunks, count + 1).astype(np.int64)
        if region.seams(edges)[1].mean() <= _MOST_SEAM:
            return edges
        count = count * 3 // 4
    return None


def slab_cuts(layout: Layout, main: Cut, edges: Array) -> list[Cut]:
    """For slabs of chunks, cuts that can be solved at once. The main one's lists need a spare place each."""
    nodes = np.minimum(edges << layout.shift, layout.n_variables)
    nodes += sum(part.starts[edges] for part in layout.parts if part.form == "star")
    pairs = enumerate(itertools.pairwise(nodes.tolist()))
    return [main.part(start + slab, end - start) for slab, (start, end) in pairs]


class Slabs:
    def __init__(
        self,
        run: Driver,
        layout: Layout,
        region: Region,
        edges: Array,
        main: Cut,
        new_worker: Callable[[Cut], Worker],
    ) -> None:
        self.run, self._layout, self._region, self._edges, self._main = run, layout, region, edges, main
        self._workers = [new_worker(main) for _ in edges[1:]]
        self._effort = np.ones(layout.n_chunks)  # for each chunk, as recent moves suggest

    def _balance(self, inside: Array) -> None:
        """Give each slab an equal share of the expected effort, and each worker its lists."""
        layout, count = self._layout, len(self._workers)
        effort = self._effort[inside].cumsum()
        self._edges[1:-1] = inside[effort.searchsorted(np.arange(1, count) * (effort[-1] / count))]
        for worker, cut in zip(self._workers, slab_cuts(layout, self._main, self._edges), strict=True):
            worker.cut = cut

    def _learn(self, shares: list[Array], seconds: list[float]) -> None:
        """Raise the expected effort of the chunks that took longer than the others."""
        mean = sum(seconds) / len(seconds)
        for chunks, taken in zip(shares, seconds, strict=True):
            factor = (taken / mean) ** _LEARNING if mean else 1.0
            self._effort[chunks] = np.clip(self._effort[chunks] * factor, 1 / _MOST_SKEW, _MOST_SKEW)

    def is_worthwhile(self, chunks: Array) -> bool:
        return len(chunks) * self._layout.n_nodes >= 2 * _LEAST_NODES * self._layout.n_chunks

    def shares(self, chunks: Array) -> list[Array]:
        """Sorted chunks by slab."""
        ends = np.searchsorted(chunks, self._edges).tolist()
        return [chunks[start:end] for start, end in itertools.pairwise(ends)]

    def cut(self, task: Task, variables: Variables, lists: list[Array], quanta: Quanta) -> list[Array]:
        """Do what can be done apart, and return the chunks left to open, to write and to join."""
        opened, written, inside = lists
        self._balance(inside)
        crossing, seam = self._region.seams(self._edges)
        crossing, seam = crossing[written], seam[inside]
        own = [quanta._replace(notes=notes[:2]) for notes in np.zeros((len(self._workers), _APART))]
        frontier = np.zeros(self._layout.n_chunks, bool)

        def work(worker: Worker, opened: Array, written: Array, inside: Array, quanta: Quanta) -> float:
            start = time.perf_counter()
            worker.build(task, opened, written, quanta)
            join_chunks(variables, inside, worker.cut.search)
            worker.cut.solve()
            worker.cut.mark_frontier(frontier, self._layout.shift)
            return time.perf_counter() - start

        shares = [self.shares(chunks) for chunks in (opened, written[~crossing], inside[~seam])]
        self._learn(shares[-1], self.run.map(work, self._workers, *shares, own))
        self._main.absorb([worker.cut for worker in self._workers])
        quanta.notes[:] = np.max([each.notes for each in own], axis=0)
        return [opened[:0], written[crossing], inside[seam]]

    def each(self, function: Callable[..., object], *chunks: Array) -> list[object]:
        return self.run.map(function, self._workers, *(self.shares(np.sort(each)) for each in chunks))
