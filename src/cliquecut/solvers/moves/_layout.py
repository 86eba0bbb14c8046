"""Where each variable and clique of a model lies in the network. This is fixed for a whole run."""

from typing import Literal, NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.flow._tables import new_tables
from cliquecut.flow._topology import Topology, new_graph, new_grid
from cliquecut.model._cliques import Cliques
from cliquecut.model._model import Model

# Work is tracked by chunks of 2**shift consecutive variables. A small model is one chunk.
_SHIFT = 5
_SMALL = 1024

Form = Literal["single", "edge", "star", "table"]


class Part(NamedTuple):
    cliques: Cliques  # ordered by the chunk of their lowest member
    form: Form
    starts: Array  # chunk c owns the cliques starts[c] to starts[c + 1]
    place: Array  # by clique: its edge's slot (one for all on a grid), its star's hub, or its table


class Layout:
    """Variables are the first nodes. A pair is an edge, a triple a star round a hub node, and a larger
    clique a table.
    """

    def __init__(self, model: Model, *, all_tables: bool = False) -> None:
        n = self.n_nodes = model.n_variables
        self.shift = _SHIFT if n > _SMALL else _SMALL.bit_length()
        self.n_chunks = (n - 1 >> self.shift) + 1
        self.parts = [self._part(cliques, all_tables) for cliques in model._parts()]
        self.topology = self._topology()
        groups, placed = [], 0
        for index, part in enumerate(self.parts):
            if part.form == "table":
                ids = part.cliques.ids()
                groups.append(part.cliques.members(ids))
                self._place(index, ids, placed + np.arange(len(ids)))
                placed += len(ids)
        self.tables = new_tables(groups, self.n_nodes) if groups else None

    def load(self) -> int:
        """How many clamped costs can pile up on one node, their growth under a bound included."""
        load = 1
        for part in self.parts:
            cliques = part.cliques
            most = cliques.size if cliques.is_stencil else np.bincount(cliques.scopes.ravel()).max()
            load += int(most) * cliques.size**3
        return load

    def _part(self, cliques: Cliques, all_tables: bool) -> Part:
        forms: dict[int, Form] = {} if all_tables else {1: "single", 2: "edge", 3: "star"}
        if self.n_chunks == 1:
            starts = np.array([0, len(cliques.present)])
        elif cliques.is_stencil:
            starts = np.minimum(np.arange(self.n_chunks + 1) << self.shift, len(cliques.present))
        else:
            ids = cliques.ids()
            chunks = cliques.members(ids).min(axis=0) >> self.shift
            cliques = cliques.subset(ids[np.argsort(chunks, kind="stable")])
            starts = np.concatenate([[0], np.bincount(chunks, minlength=self.n_chunks).cumsum()])
        return Part(cliques, forms.get(cliques.size, "table"), starts, np.zeros(1, np.uint32))

    def _topology(self) -> Topology:
        wired = [(index, part) for index, part in enumerate(self.parts) if part.form in ("edge", "star")]
        if all(part.form == "edge" and part.cliques.is_stencil for _, part in wired):
            for t, (_, part) in enumerate(wired):
                part.place[0] = 2 * t
            offsets = (part.cliques.offsets.tolist() for _, part in wired)
            return new_grid([head - tail for tail, head in offsets], self.n_nodes)
        tails: list[Array] = []
        heads, placed = [], []
        for index, part in wired:
            ids = part.cliques.ids()
            members = part.cliques.members(ids)
            if part.form == "edge":
                placed.append((index, ids, sum(map(len, tails))))
                tails.append(members[0])
                heads.append(members[1])
            else:
                hubs = np.arange(self.n_nodes, self.n_nodes + len(ids), dtype=np.uint32)
                self.n_nodes += len(ids)
                self._place(index, ids, hubs)
                tails.append(hubs.repeat(3))
                heads.append(members.T.ravel())
        graph, slots = new_graph(np.concatenate(tails), np.concatenate(heads), self.n_nodes)
        for index, ids, start in placed:
            self._place(index, ids, slots[start : start + len(ids)])
        return graph

    def _place(self, index: int, ids: Array, places: Array) -> None:
        place = np.zeros(len(self.parts[index].cliques.present), np.uint32)
        place[ids] = places
        self.parts[index] = self.parts[index]._replace(place=place)
