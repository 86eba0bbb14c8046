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
    """Chunk c is linked to `chunks[start[c] : start[c + 1]]`, in rising order."""

    start: Array
    chunks: Array


class Span(NamedTuple):
    """The chunks `first` to `end`, less the cliques of those that are flagged as `dropped`."""

    first: int
    end: int
    dropped: Array
    reached: Links  # by a chunk's cliques
    owners: Links  # of the cliques on a chunk


def whole_span(layout: Layout) -> Span:
    return Span(0, layout.n_chunks, np.zeros(layout.n_chunks, bool), *_links(layout))


class Region:
    def __init__(self, span: Span) -> None:
        self.span, size = span, span.end - span.first
        self._marks = np.zeros(size, np.uint8)
        self._lists, self._sizes = np.empty((3, size), np.uint32), (0, 0, 0)
        chunks = np.arange(span.first, span.end, dtype=np.uint32)
        self._everything = [chunks, chunks[~span.dropped[span.first : span.end]], chunks]
        self.opened, self.written, self.is_whole = chunks[:0], chunks[:0], False

    def clear(self) -> None:
        if self._sizes[OPEN]:
            self._marks.fill(0)
        self._sizes, self.is_whole = (0, 0, 0), False

    def extend(self, wanted: Array | None) -> list[Array]:
        """Take in the flagged chunks, or all. Returns those newly open, newly written and newly inside."""
        before = self._sizes
        if wanted is None and not before[OPEN]:
            self.opened, self.written, self.is_whole = self._everything[OPEN], self._everything[WRITTEN], True
            return self._everything
        wanted = np.ones(len(self.span.dropped), bool) if wanted is None else wanted
        sizes = self._sizes = _extend(self.span, wanted, self._marks, self._lists, before)
        self.opened, self.written = self._lists[OPEN, : sizes[OPEN]], self._lists[WRITTEN, : sizes[WRITTEN]]
        self.is_whole = sizes[INSIDE] == len(self._marks)
        return [self._lists[i, before[i] : sizes[i]] for i in range(3)]

    def widen(self, chunks: Array, rings: int) -> Array:
        """Flag also the chunks within some cliques of the flagged ones, and return the flags."""
        _widen(self.span, chunks, rings, np.empty(len(self._marks), np.uint32))
        return chunks

    def owners(self, chunks: Array) -> Array:
        """A list of the chunks that own cliques on the listed ones."""
        if len(self._marks) == 1:
            return self._everything[WRITTEN]
        flags = np.zeros(len(self._marks), bool)
        _flag_owners(self.span, chunks, flags)
        return flags.nonzero()[0].astype(np.uint32) + np.uint32(self.span.first)

    def seams(self, edges: Array) -> tuple[Array, Array]:
        """For slabs of chunks: those whose cliques reach another slab, and those that such cliques are on."""
        crossing, seam = np.zeros((2, len(self.span.dropped)), bool)
        _flag_seams(self.span.reached, edges, crossing, seam)
        return crossing, seam


@helper
def _links_of(links: Links, chunk: int) -> tuple[int, int]:
    return links.start[u32(chunk)], links.start[u32(chunk + 1)]


@helper
def _counts(span: Span, owner: int) -> bool:
    return span.first <= owner < span.end and not span.dropped[owner]


@kernel
def _extend(
    span: Span, wanted: Array, marks: Array, lists: Array, sizes: tuple[int, int, int]
) -> tuple[int, int, int]:
    """Append, in order, what the wanted chunks add to each of the three lists. Returns their new sizes.

    `marks` has a bit for each list that a chunk is needed in, and three more for those that it is in.
    """
    low, high, first = span.end, span.first, span.first
    for chunk in range(span.first, span.end):
        if wanted[u32(chunk)] and not marks[u32(chunk - first)] & 1 << INSIDE:
            marks[u32(chunk - first)] |= 1 << INSIDE | 1 << OPEN
            low, high = min(low, chunk), max(high, chunk)
            for o in range(*_links_of(span.owners, chunk)):
                owner = span.owners.chunks[o]
                if _counts(span, owner) and not marks[u32(owner - first)] & 1 << WRITTEN:
                    marks[u32(owner - first)] |= 1 << WRITTEN
                    for r in range(*_links_of(span.reached, owner)):
                        reached = span.reached.chunks[r]
                        marks[u32(reached - first)] |= 1 << OPEN
                        low, high = min(low, reached), max(high, reached)
    opened, written, inside = sizes
    for chunk in range(low, high + 1):
        new = marks[u32(chunk - first)] & ~(marks[u32(chunk - first)] >> 3) & 7
        if new:
            marks[u32(chunk - first)] |= new << 3
            opened = _append_if(new & 1 << OPEN, lists[OPEN], opened, chunk)
            written = _append_if(new & 1 << WRITTEN, lists[WRITTEN], written, chunk)
            inside = _append_if(new & 1 << INSIDE, lists[INSIDE], inside, chunk)
    return opened, written, inside


@helper
def _append_if(condition: int, listed: Array, size: int, chunk: int) -> int:
    if not condition:
        return size
    listed[u32(size)] = chunk
    return size + 1


@kernel
def _widen(span: Span, flags: Array, rings: int, found: Array) -> None:
    """Flag the chunks within `rings` cliques of the flagged ones. `found` is scratch space."""
    done = size = 0
    for chunk in range(span.first, span.end):
        size = _append_if(flags[u32(chunk)], found, size, chunk)
    for _ in range(rings):
        ring, done = found[done:size], size
        for chunk in ring:
            for o in range(*_links_of(span.owners, chunk)):
                owner = span.owners.chunks[o]
                if _counts(span, owner):
                    for r in range(*_links_of(span.reached, owner)):
                        reached = span.reached.chunks[r]
                        size = _append_if(not flags[reached], found, size, reached)
                        flags[reached] = True


@kernel
def _flag_owners(span: Span, chunks: Array, flags: Array) -> None:
    """Flag, counting from the span's first, the chunks that own a clique on one of `chunks`."""
    for chunk in chunks:
        for o in range(*_links_of(span.owners, chunk)):
            owner = span.owners.chunks[o]
            if _counts(span, owner):
                flags[u32(owner - span.first)] = True


@kernel
def _flag_seams(reached: Links, edges: Array, crossing: Array, seam: Array) -> None:
    """Flag as `crossing` the chunks whose cliques leave their slab, and as `seam` all that they reach."""
    for slab in range(len(edges) - 1):
        for chunk in range(edges[slab], edges[slab + 1]):
            if reached.chunks[reached.start[chunk + 1] - 1] >= edges[slab + 1]:
                crossing[chunk] = True
                for o in range(*_links_of(reached, chunk)):
                    other = reached.chunks[o]
                    seam[other] = True


class Selector:
    def __init__(self, parts: list[Part], role: Array) -> None:
        most = max((len(part.cliques.present) for part in parts), default=0)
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
            found = np.empty(part.cliques.scopes.size, np.int64)  # mostly left untouched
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
