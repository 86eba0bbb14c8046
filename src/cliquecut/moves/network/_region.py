"""The chunks of variables that a move works on, and the cliques that they need.

A chunk is INSIDE when its variables take part in the cut. For that, every chunk that owns a clique on
them must be WRITTEN, and for that, every chunk with a member of those cliques must be OPEN.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut.model._cliques import Cliques
from cliquecut.moves.network._layout import Layout, Part

OPEN, WRITTEN, INSIDE = range(3)
_SELECTION = 2**17


class Links(NamedTuple):
    """Chunk c is linked to `chunks[start[c] : start[c + 1]]`."""

    start: Array
    chunks: Array


class Region:
    def __init__(self, layout: Layout) -> None:
        self._reached, self._owners = _links(layout)
        self._marks = np.zeros((3, layout.n_chunks), bool)
        self._lists = np.empty((3, layout.n_chunks), np.uint32)
        self._sizes = [0, 0, 0]
        self._everything = np.arange(layout.n_chunks, dtype=np.uint32)

    @property
    def is_whole(self) -> bool:
        return self._sizes[INSIDE] == len(self._everything)

    @property
    def opened(self) -> Array:
        return self._lists[OPEN, : self._sizes[OPEN]]

    @property
    def written(self) -> Array:
        return self._lists[WRITTEN, : self._sizes[WRITTEN]]

    def clear(self) -> None:
        self._marks.fill(False)
        self._sizes = [0, 0, 0]

    def extend(self, wanted: Array | None) -> list[Array]:
        """Take in the flagged chunks, or all. Returns those newly open, newly written and newly inside."""
        before = self._sizes
        if wanted is None and not before[OPEN]:
            self._lists[:], self._sizes = self._everything, [len(self._everything)] * 3
            return [self._everything] * 3
        inside = np.ones(len(self._everything), bool) if wanted is None else wanted
        written = _spread(inside, self._owners)
        flags = _spread(written, self._reached), written, inside
        self._sizes = [_append(flags[i], self._marks[i], self._lists[i], before[i]) for i in range(3)]
        return [self._lists[i, before[i] : self._sizes[i]] for i in range(3)]

    def widened(self, chunks: Array, rings: int) -> Array:
        for _ in range(rings):
            chunks = _spread(_spread(chunks, self._owners), self._reached)
        return chunks

    def owners(self, chunks: Array) -> Array:
        """A list of the chunks that own cliques on the flagged ones."""
        if len(chunks) == 1:
            return self._everything
        return _spread(chunks, self._owners).nonzero()[0].astype(np.uint32)

    def seams(self, edges: Array) -> tuple[Array, Array]:
        """For slabs of chunks: those whose cliques reach another slab, and those that such cliques are on."""
        slab = np.arange(len(edges) - 1).repeat(np.diff(edges))
        crossing = slab[np.maximum.reduceat(self._reached.chunks, self._reached.start[:-1])] != slab
        return crossing, _spread(crossing, self._reached)


class Selector:
    def __init__(self, layout: Layout, role: Array) -> None:
        most = max((len(part.cliques.present) for part in layout.parts), default=0)
        self._role, self._ids = role, np.empty(min(most, _SELECTION) + 1, np.uint32)
        self._flags = np.empty(len(self._ids), np.uint8)

    def __call__(self, part: Part, chunks: Array) -> Iterator[Array]:
        """Those cliques of the chunks that have a member with a role, a bounded amount of work at a time."""
        room = max(2, min(len(self._ids), 16 * _SELECTION >> part.cliques.size))
        ids, position, resume = self._ids[:room], 0, 0
        while position < len(chunks):
            count, position, resume = _select(
                part.cliques, part.starts, chunks, position, resume, self._role, self._flags, ids
            )
            if count:
                yield ids[:count]


def _links(layout: Layout) -> tuple[Links, Links]:
    """From each chunk to those that its cliques reach, and the reverse. Each is linked to itself."""
    n = layout.n_chunks
    if n == 1:
        alone = Links(np.arange(2, dtype=np.uint32), np.zeros(1, np.uint32))
        return alone, alone
    chunks = np.arange(n)
    keys = [chunks * n + chunks]
    for part in layout.parts:
        if part.cliques.is_stencil:
            offsets = part.cliques.offsets.astype(np.int64)
            for step in {*(offsets >> layout.shift).tolist(), *(-(-offsets >> layout.shift)).tolist()} - {0}:
                keys.append(keys[0][: max(0, n - step)] + step)
        else:
            found = np.empty(part.cliques.scopes.size, np.int64)
            count = _reaches(part.cliques.scopes, part.starts, layout.shift, np.full(n, -1), found)
            keys.append(found[:count])
    merged = np.sort(np.concatenate(keys), kind="stable")
    owner, reached = np.divmod(merged[np.diff(merged, prepend=-1) > 0], n)

    def grouped(source: Array, target: Array) -> Links:
        start = np.concatenate([[0], np.bincount(source, minlength=n).cumsum()])
        return Links(start.astype(np.uint32), target[np.argsort(source, kind="stable")].astype(np.uint32))

    return grouped(owner, reached), grouped(reached, owner)


@kernel
def _reaches(scopes: Array, starts: Array, shift: int, seen_by: Array, keys: Array) -> int:
    """List in `keys` each owner × chunks + a chunk that its cliques reach, once. Returns their number."""
    count = 0
    for owner in range(len(seen_by)):
        for j in range(len(scopes)):
            for u in scopes[j, starts[owner] : starts[owner + 1]]:
                if seen_by[u >> shift] != owner:
                    seen_by[u >> shift] = owner
                    keys[count] = owner * len(seen_by) + u32(u >> shift)
                    count += 1
    return count


def _spread(flags: Array, links: Links) -> Array:
    out = np.zeros(len(flags), bool)
    _flag_linked(flags, links, out)
    return out


@kernel
def _flag_linked(flags: Array, links: Links, out: Array) -> None:
    """Flag in `out` the chunks that are linked to a flagged one."""
    for c in range(len(flags)):
        if flags[c]:
            for link in range(links.start[c], links.start[c + 1]):
                out[links.chunks[link]] = True


@kernel
def _append(flags: Array, marks: Array, listed: Array, size: int) -> int:
    """Mark the flagged chunks, and append the new ones to `listed[:size]`. Returns its new size."""
    for c in range(len(flags)):
        if flags[c] and not marks[c]:
            marks[c], listed[size] = True, c
            size += 1
    return size


@kernel
def _select(
    cliques: Cliques,
    starts: Array,
    chunks: Array,
    position: int,
    resume: int,
    role: Array,
    flags: Array,
    ids: Array,
) -> tuple[int, int, int]:
    """Fill `ids` from `chunks[position:]`, skipping cliques below `resume`. Returns where to go on."""
    count = 0
    while position < len(chunks) and count < len(ids) - 1:
        first, end = max(resume, starts[chunks[position]]), position + 1
        room = first + len(ids) - 1 - count
        while end < len(chunks) and chunks[end] == chunks[end - 1] + 1 and starts[chunks[end] + 1] <= room:
            end += 1
        last = starts[chunks[end - 1] + 1]
        position, resume = (end, 0) if last <= room else (position, room)
        present = cliques.present[first : min(last, room)]
        _flag_active(cliques, first, role, flags[: len(present)])
        for t in range(len(present)):
            ids[u32(count)] = first + t
            count += present[t] & (flags[t] != 0)
    return count, position, resume


@helper
def _flag_active(cliques: Cliques, first: int, role: Array, flags: Array) -> None:
    flags[:] = 0
    for j in range(len(cliques.offsets)):
        if len(cliques.scopes):
            members = cliques.scopes[j, first:]
            for t in range(len(flags)):
                flags[t] |= role[members[t]]
        else:
            shifted = role[first + cliques.offsets[j] :]
            for t in range(min(len(flags), len(shifted))):
                flags[t] |= shifted[t]
