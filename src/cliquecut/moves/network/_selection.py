"""Listing the cliques that a move can change: those with a member that is not fixed."""

from collections.abc import Iterator

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut.model._cliques import Cliques
from cliquecut.moves.network._layout import Part

# The most cliques that are listed at a time. It bounds the scratch space and the wait for an interrupt, and
# is a round choice.
_SELECTION = 2**17


class Selector:
    """Scratch space for listing the cliques of any of `parts`. It reads `role`, (n_variables,), as it
    changes.
    """

    def __init__(self, parts: list[Part], role: Array) -> None:
        most = max((len(part.cliques.present) for part in parts), default=0)
        self._role = role
        self._ids = np.empty(min(most, _SELECTION) + 1, np.uint32)
        self._flags = np.empty(len(self._ids), np.uint8)

    def __call__(self, part: Part, chunks: Array) -> Iterator[Array]:
        """Yield the ids of the cliques that have a free member and are owned by `chunks`, (count,).

        They come a bounded amount of work at a time, in an array that the next step overwrites.
        """
        # Cliques of over four members come fewer at a time, in proportion to their tables.
        limit = max(2, min(len(self._ids), (16 * _SELECTION) >> part.cliques.size))
        ids = self._ids[:limit]
        position = 0
        resume = 0
        while position < len(chunks):
            count, position, resume = _select(
                part.cliques, part.starts, chunks, position, resume, self._role, self._flags, ids
            )
            if count:
                yield ids[:count]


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
    """List the cliques with a free member, until `ids` is full or the chunks are done.

    Args:
        starts: (n_chunks + 1,) as in `Part`.
        chunks: (count,) ascending.
        position: the place in `chunks` to start at.
        resume: the clique to start at, if the last call stopped within a chunk; else 0.
        role: (n_variables,).
        flags: scratch space, at least as long as `ids`.
        ids: (limit,), written.

    Returns:
        The number of cliques listed, and the `position` and `resume` of the next call.
    """
    count = 0
    while position < len(chunks) and count < len(ids) - 1:
        first = max(resume, starts[chunks[position]])
        end = position + 1
        limit = first + len(ids) - 1 - count
        while end < len(chunks) and chunks[end] == chunks[end - 1] + 1 and starts[chunks[end] + 1] <= limit:
            end += 1
        last = starts[chunks[end - 1] + 1]
        if last <= limit:
            position = end
            resume = 0
        else:
            resume = limit
        present = cliques.present[first : min(last, limit)]
        _flag_active(cliques, first, role, flags[: len(present)])
        for t in range(len(present)):
            ids[u32(count)] = first + t
            count += present[t] & (flags[t] != 0)
    return count, position, resume


@helper
def _flag_active(cliques: Cliques, first: int, role: Array, flags: Array) -> None:
    """Make `flags`, (count,), non-zero for those of the cliques from `first` on that have a free member."""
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
