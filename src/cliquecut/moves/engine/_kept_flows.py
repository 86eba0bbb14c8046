"""The flows that moves ended with, and what they still prove.

A move that is made again and again, such as one label's expansion, has a key. If its last flow left no
supply, that flow is *certified*: it proves that nothing is to be gained where nothing has changed since.
The move is then redone only around the changes.
"""

import copy
from collections.abc import Hashable, Iterable

import numpy as np

from cliquecut._jit import Array


class KeptFlows:
    """Room for a fixed number of flows, with a record of when each move was made and each chunk changed.

    Attributes:
        version: the clock of that record. It rises with every change of the labels or the costs.
        none: the empty array that stands for no flow.
    """

    def __init__(self, n_flows: int, n_edges: int, dtype: type[np.integer], n_chunks: int) -> None:
        self.version = 0
        self.none = np.empty(0, dtype)
        self._storage = np.zeros((n_flows, n_edges), dtype)  # one block, so that it gets huge pages
        self._by_owner: dict[Hashable, Array] = {}  # rows of the storage, by a label or a key
        self._changed_at = np.zeros(n_chunks, np.int32)  # the version of each chunk's last change
        self._chunks = slice(0, n_chunks)  # all, or those of one zone
        self._made_at: dict[Hashable, int] = {}  # the version at which each move last began
        self._certified: set[Hashable] = set()

    @property
    def has_room(self) -> bool:
        """True if at least one flow is kept."""
        return len(self._storage) > 0

    def of(self, owner: Hashable) -> Array:
        """Return an owner's flow, (n_edges,), or `none` if earlier owners took all the room.

        Which owners get room has no effect on any labels.
        """
        if owner not in self._by_owner and len(self._by_owner) < len(self._storage):
            self._by_owner[owner] = self._storage[len(self._by_owner)]
        return self._by_owner.get(owner, self.none)

    def mirror(self, source: Hashable, owner: Hashable) -> None:
        """Start an owner that has no flow yet from the negated flow of `source`."""
        if owner in self._by_owner or not len(self._by_owner.get(source, self.none)):
            return
        flow = self.of(owner)
        if len(flow):
            np.negative(self._by_owner[source], out=flow)

    def start_from(self, other: "KeptFlows", factor: float) -> None:
        """Start from the flows of a network with the same edges, multiplied to suit these quanta."""
        limit = np.iinfo(self._storage.dtype).max // 2
        for owner, old_flow in other._by_owner.items():
            flow = self.of(owner)
            if len(flow):
                flow[:] = np.clip(old_flow * factor, -limit, limit)

    def is_settled(self, key: Hashable) -> bool:
        """Return True if the move was made, and nothing has changed since it began."""
        return self._made_at.get(key) == self.version

    def is_certified(self, key: Hashable) -> bool:
        return key in self._certified

    def unproved_chunks(self, key: Hashable) -> Array | None:
        """Return (n_chunks,) flags of the chunks for which a move's flow proves nothing, or None for all."""
        if key not in self._certified:
            return None
        flags = np.zeros(len(self._changed_at), bool)
        np.greater(self._changed_at[self._chunks], self._made_at[key], out=flags[self._chunks])
        return flags

    def note_move(self, key: Hashable, version: int, *, is_certified: bool) -> None:
        """Record a move that began at `version`."""
        self._made_at[key] = version
        if is_certified:
            self._certified.add(key)
        else:
            self._certified.discard(key)

    def note_change(self, touched: Array | None = None) -> None:
        """Advance the version, and record a change of the chunks flagged in `touched`, (n_chunks,)."""
        self.version += 1
        if touched is not None:
            self._changed_at[self._chunks][touched[self._chunks]] = self.version

    def forget_proofs(self) -> None:
        """Keep the flows as starts, but let them prove nothing."""
        self._made_at.clear()
        self._certified.clear()

    def zone(self, first: int, end: int) -> "KeptFlows":
        """Return a view of the same flows, with a record of its own for chunks `first` to `end - 1`."""
        view = copy.copy(self)
        view._chunks = slice(first, end)
        view._made_at = {}
        view._certified = set()
        return view

    def join(self, zones: list["KeptFlows"], keys: Iterable[Hashable], seams: Array) -> None:
        """Go on from zones in which no move helps.

        A flow that every zone certifies is certified but for the chunks flagged in `seams`, (n_chunks,).
        """
        self.version = max(zone.version for zone in zones) + 1
        self._certified = {key for key in keys if all(zone.is_certified(key) for zone in zones)}
        self._made_at = dict.fromkeys(self._certified, self.version)
        self.note_change(seams)
