"""The flows that moves ended with, and what they still prove.

A move that is made again and again, such as one label's expansion, has a key. Its last flow proves that
nothing is to be gained where nothing has changed since. So it is redone only around the changes.
"""

import copy
from collections.abc import Hashable, Iterable

import numpy as np

from cliquecut._jit import Array


class KeptFlows:
    def __init__(self, count: int, n_edges: int, dtype: type[np.integer], n_chunks: int) -> None:
        self._room = np.zeros((count, n_edges), dtype)  # one block, so that it gets huge pages
        self.by_owner: dict[Hashable, Array] = {}
        self.none = np.empty(0, dtype)
        self.version = 0  # rises with every change of the labels or the costs
        self._changed_at = np.zeros(n_chunks, np.int32)
        self._span = slice(0, n_chunks)
        self._made_at: dict[Hashable, int] = {}
        self._certified: set[Hashable] = set()

    def __bool__(self) -> bool:
        return len(self._room) > 0

    def of(self, owner: Hashable) -> Array:
        """The first owners get the room there is. Which do has no effect on any labels."""
        if owner not in self.by_owner and len(self.by_owner) < len(self._room):
            self.by_owner[owner] = self._room[len(self.by_owner)]
        return self.by_owner.get(owner, self.none)

    def lend(self, lender: Hashable, owner: Hashable, factor: int) -> None:
        """Start an owner that has no flow yet from a multiple of another's."""
        if owner not in self.by_owner and len(self.by_owner.get(lender, ())) and len(own := self.of(owner)):
            np.multiply(self.by_owner[lender], factor, out=own)

    def is_settled(self, key: Hashable) -> bool:
        """Whether the move was made, and nothing has changed since it began."""
        return self._made_at.get(key) == self.version

    def is_certified(self, key: Hashable) -> bool:
        return key in self._certified

    def doubted(self, key: Hashable) -> Array | None:
        """Flags of the chunks for which the move's flow proves nothing, or None for all."""
        if key not in self._certified:
            return None
        flags = np.zeros(len(self._changed_at), bool)
        np.greater(self._changed_at[self._span], self._made_at[key], out=flags[self._span])
        return flags

    def note_move(self, key: Hashable, version: int, *, certified: bool) -> None:
        self._made_at[key] = version
        (self._certified.add if certified else self._certified.discard)(key)

    def note_change(self, touched: Array | None = None) -> None:
        self.version += 1
        if touched is not None:
            self._changed_at[self._span][touched[self._span]] = self.version

    def doubt_all(self) -> None:
        """The flows stay, as a start, but prove nothing."""
        self._made_at.clear()
        self._certified.clear()

    def zone(self, first: int, end: int) -> "KeptFlows":
        """A view of the same flows, with records of its own for some chunks."""
        view = copy.copy(self)
        vars(view).update(_span=slice(first, end), _made_at={}, _certified=set())
        return view

    def join(self, zones: list["KeptFlows"], keys: Iterable[Hashable], seams: Array) -> None:
        """Go on from zones in which no move helps. What they all certify holds but for the flagged chunks."""
        self.version = max(zone.version for zone in zones) + 1
        self._certified = {key for key in keys if all(zone.is_certified(key) for zone in zones)}
        self._made_at = dict.fromkeys(self._certified, self.version)
        self.note_change(seams)

    def start_from(self, other: "KeptFlows", factor: float) -> None:
        """Take as a start the flows of a network with the same edges and other quanta."""
        most = np.iinfo(self._room.dtype).max // 2
        for owner, flows in other.by_owner.items():
            if len(own := self.of(owner)):
                own[:] = np.clip(flows * factor, -most, most)
