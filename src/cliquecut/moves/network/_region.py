"""The chunks of variables that a move works on, and the cliques that they need.

A chunk is INSIDE when its variables take part in the cut. For that, every chunk that owns a clique on
them must be WRITTEN, and for that, every chunk with a member of those cliques must be OPEN.
"""

from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut.moves.network._layout import Layout

OPEN, WRITTEN, INSIDE = range(3)


class Links(NamedTuple):
    """Chunk c is linked to `chunks[start[c] : start[c + 1]]`, in rising order."""

    start: Array  # (n_chunks + 1,)
    chunks: Array  # (links,)


class ChunkRange(NamedTuple):
    """The chunks `first` to `end`, less the cliques of those that are flagged as `dropped`."""

    first: int
    end: int
    dropped: Array  # (n_chunks,) bool
    reached: Links  # from a chunk to those that hold a member of its cliques
    owners: Links  # from a chunk to those that own a clique on it


def all_chunks(layout: Layout) -> ChunkRange:
    """Return the range of all chunks, with all their cliques."""
    return ChunkRange(0, layout.n_chunks, np.zeros(layout.n_chunks, bool), *_links(layout))


class Region:
    """The chunks of a range that the current move has taken in. It grows until it is cleared.

    Attributes:
        opened: (count,) the chunks that are OPEN.
        written: (count,) the chunks that are WRITTEN.
        is_whole: True if all chunks are INSIDE.
    """

    def __init__(self, span: ChunkRange) -> None:
        self.span = span
        size = span.end - span.first
        self._marks = np.zeros(size, np.uint8)
        self._lists = np.empty((3, size), np.uint32)
        self._sizes = (0, 0, 0)
        chunks = np.arange(span.first, span.end, dtype=np.uint32)
        self._everything = [chunks, chunks[~span.dropped[span.first : span.end]], chunks]
        self.opened = chunks[:0]
        self.written = chunks[:0]
        self.is_whole = False

    def clear(self) -> None:
        """Start a new move, with no chunk."""
        if self._sizes[OPEN]:
            self._marks.fill(0)
        self._sizes = (0, 0, 0)
        self.is_whole = False

    def extend(self, wanted: Array | None) -> list[Array]:
        """Take in the chunks flagged in `wanted`, (n_chunks,), or all.

        Returns:
            Three lists of chunks: those newly OPEN, newly WRITTEN and newly INSIDE.
        """
        before = self._sizes
        if wanted is None and not before[OPEN]:
            self.opened = self._everything[OPEN]
            self.written = self._everything[WRITTEN]
            self.is_whole = True
            return self._everything
        wanted = np.ones(len(self.span.dropped), bool) if wanted is None else wanted
        sizes = _extend(self.span, wanted, self._marks, self._lists, before)
        self._sizes = sizes
        self.opened = self._lists[OPEN, : sizes[OPEN]]
        self.written = self._lists[WRITTEN, : sizes[WRITTEN]]
        self.is_whole = sizes[INSIDE] == len(self._marks)
        return [self._lists[i, before[i] : sizes[i]] for i in range(3)]

    def widen(self, chunks: Array, rings: int) -> Array:
        """Flag also, in `chunks`, (n_chunks,), those within `rings` cliques of a flagged one. Return it."""
        _widen(self.span, chunks, rings, np.empty(len(self._marks), np.uint32))
        return chunks

    def owners(self, chunks: Array) -> Array:
        """Return a list of the chunks that own a clique on one of `chunks`, (count,)."""
        if len(self._marks) == 1:
            return self._everything[WRITTEN]
        flags = np.zeros(len(self._marks), bool)
        _flag_owners(self.span, chunks, flags)
        return flags.nonzero()[0].astype(np.uint32) + np.uint32(self.span.first)

    def seams(self, boundaries: Array) -> tuple[Array, Array]:
        """Find where slabs meet. Slab s has the chunks `boundaries[s]` to `boundaries[s + 1]`.

        Returns:
            Two sets of flags, each (n_chunks,): the chunks whose cliques reach another slab, and all that
            those chunks' cliques are on.
        """
        crossing, seam = np.zeros((2, len(self.span.dropped)), bool)
        _flag_seams(self.span.reached, boundaries, crossing, seam)
        return crossing, seam


@helper
def _links_of(links: Links, chunk: int) -> tuple[int, int]:
    """Return the start and the end of a chunk's entries in `links.chunks`."""
    return links.start[u32(chunk)], links.start[u32(chunk + 1)]


@helper
def _is_in_range(span: ChunkRange, owner: int) -> bool:
    """Return True if the cliques of this chunk belong to the range."""
    return span.first <= owner < span.end and not span.dropped[owner]


@kernel
def _extend(
    span: ChunkRange, wanted: Array, marks: Array, lists: Array, sizes: tuple[int, int, int]
) -> tuple[int, int, int]:
    """Append, in order, what the wanted chunks add to the three lists. Return the lists' new sizes.

    Args:
        wanted: (n_chunks,) bool.
        marks: (chunks in the range,), updated. Bits 0 to 2 tell which lists a chunk is needed in, and bits 3
            to 5 which it is in already.
        lists: (3, chunks in the range), written: the OPEN, WRITTEN and INSIDE chunks.
        sizes: the lengths of the lists so far.
    """
    low = span.end
    high = span.first
    first = span.first
    for chunk in range(span.first, span.end):
        if wanted[u32(chunk)] and not marks[u32(chunk - first)] & (1 << INSIDE):
            marks[u32(chunk - first)] |= (1 << INSIDE) | (1 << OPEN)
            low = min(low, chunk)
            high = max(high, chunk)
            for owner_link in range(*_links_of(span.owners, chunk)):
                owner = span.owners.chunks[owner_link]
                if _is_in_range(span, owner) and not marks[u32(owner - first)] & (1 << WRITTEN):
                    marks[u32(owner - first)] |= 1 << WRITTEN
                    for reached_link in range(*_links_of(span.reached, owner)):
                        reached = span.reached.chunks[reached_link]
                        marks[u32(reached - first)] |= 1 << OPEN
                        low = min(low, reached)
                        high = max(high, reached)
    opened, written, inside = sizes
    for chunk in range(low, high + 1):
        new = marks[u32(chunk - first)] & ~(marks[u32(chunk - first)] >> 3) & 7
        if new:
            marks[u32(chunk - first)] |= new << 3
            opened = _append_if(new & (1 << OPEN), lists[OPEN], opened, chunk)
            written = _append_if(new & (1 << WRITTEN), lists[WRITTEN], written, chunk)
            inside = _append_if(new & (1 << INSIDE), lists[INSIDE], inside, chunk)
    return opened, written, inside


@helper
def _append_if(condition: int, listed: Array, size: int, chunk: int) -> int:
    """Append a chunk to the first `size` entries of `listed` if the condition holds. Return the new size."""
    if not condition:
        return size
    listed[u32(size)] = chunk
    return size + 1


@kernel
def _widen(span: ChunkRange, flags: Array, rings: int, found: Array) -> None:
    """Flag also, in `flags`, (n_chunks,), the chunks within `rings` cliques of a flagged one.

    `found`, (chunks in the range,), is scratch space.
    """
    done = 0
    size = 0
    for chunk in range(span.first, span.end):
        size = _append_if(flags[u32(chunk)], found, size, chunk)
    for _ in range(rings):
        ring = found[done:size]
        done = size
        for chunk in ring:
            for owner_link in range(*_links_of(span.owners, chunk)):
                owner = span.owners.chunks[owner_link]
                if _is_in_range(span, owner):
                    for reached_link in range(*_links_of(span.reached, owner)):
                        reached = span.reached.chunks[reached_link]
                        size = _append_if(not flags[reached], found, size, reached)
                        flags[reached] = True


@kernel
def _flag_owners(span: ChunkRange, chunks: Array, flags: Array) -> None:
    """Flag, in `flags`, (chunks in the range,), the chunks that own a clique on one of `chunks`, (count,)."""
    for chunk in chunks:
        for owner_link in range(*_links_of(span.owners, chunk)):
            owner = span.owners.chunks[owner_link]
            if _is_in_range(span, owner):
                flags[u32(owner - span.first)] = True


@kernel
def _flag_seams(reached: Links, boundaries: Array, crossing: Array, seam: Array) -> None:
    """Write the two results of `Region.seams`, each (n_chunks,), for `boundaries`, (slabs + 1,)."""
    for slab in range(len(boundaries) - 1):
        for chunk in range(boundaries[slab], boundaries[slab + 1]):
            if reached.chunks[reached.start[chunk + 1] - 1] >= boundaries[slab + 1]:
                crossing[chunk] = True
                for owner_link in range(*_links_of(reached, chunk)):
                    other = reached.chunks[owner_link]
                    seam[other] = True


def _links(layout: Layout) -> tuple[Links, Links]:
    """Return the links from each chunk to those that its cliques reach, and the reverse links.

    Each chunk is linked to itself. A link is sorted and merged as the key `owner * n_chunks + reached`.
    """
    n = layout.n_chunks
    if n == 1:
        alone = Links(np.arange(2, dtype=np.uint32), np.zeros(1, np.uint32))
        return alone, alone
    chunks = np.arange(n)
    keys = [chunks * n + chunks]
    for part in layout.parts:
        if part.cliques.is_stencil:
            offsets = part.cliques.offsets.astype(np.int64)
            # An offset leads from a chunk into at most two others.
            steps_down = (offsets >> layout.shift).tolist()
            steps_up = (-(-offsets >> layout.shift)).tolist()
            for step in {*steps_down, *steps_up} - {0}:
                keys.append(keys[0][: max(0, n - step)] + step)
        else:
            found = np.empty(part.cliques.scopes.size, np.int64)  # mostly left untouched
            count = _list_links(part.cliques.scopes, part.starts, layout.shift, np.full(n, -1), found)
            keys.append(found[:count])
    merged = np.sort(np.concatenate(keys), kind="stable")
    owner, reached = np.divmod(merged[np.diff(merged, prepend=-1) > 0], n)

    def grouped(source: Array, target: Array) -> Links:
        start = np.concatenate([[0], np.bincount(source, minlength=n).cumsum()])
        return Links(start.astype(np.uint32), target[np.argsort(source, kind="stable")].astype(np.uint32))

    return grouped(owner, reached), grouped(reached, owner)


@kernel
def _list_links(scopes: Array, starts: Array, shift: int, seen_by: Array, keys: Array) -> int:
    """List the links of one part, each once, and return their number.

    Args:
        scopes: (size, cliques).
        starts: (n_chunks + 1,) as in `Part`.
        seen_by: (n_chunks,) scratch space, filled with -1.
        keys: (size * cliques,), written: `owner * n_chunks + reached` for each link.
    """
    count = 0
    for owner in range(len(seen_by)):
        for j in range(len(scopes)):
            for u in scopes[j, starts[owner] : starts[owner + 1]]:
                if seen_by[u >> shift] != owner:
                    seen_by[u >> shift] = owner
                    keys[count] = owner * len(seen_by) + u32(u >> shift)
                    count += 1
    return count
