"""Where each variable and clique of a model lies in the network. This is fixed for an engine's life."""

from typing import Literal, NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel, u32
from cliquecut.flow._tables import new_tables
from cliquecut.flow._topology import Topology, new_graph, new_grid
from cliquecut.model._cliques import Cliques
from cliquecut.moves.network._pairs import most_table_labels
from cliquecut.problem._pair_costs import PairCost
from cliquecut.problem._problem import Problem
from cliquecut.problem._terms import CliqueTerm

# Work is tracked by chunks of 2**shift consecutive variables. A small model is one chunk.
_SHIFT = 5
_SMALL = 1024

Form = Literal["single", "edge", "star", "table"]
_NO_TABLES = np.empty(0, np.uint32)


class Part(NamedTuple):
    """Clique c has the edges from `first_edge + stride * c` on, and a star the hub `first_hub + c`."""

    cliques: Cliques  # ordered by the chunk of their lowest member
    form: Form
    starts: Array  # chunk c owns the cliques starts[c] to starts[c + 1]
    largest: float  # a size that no weighted cost passes
    pair_cost: PairCost | None  # if they are pairs that `write_pairs` takes
    first_edge: int = 0
    stride: int = 0
    first_hub: int = 0
    tables: Array = _NO_TABLES  # by clique


class Layout:
    """Variables are the first nodes. A pair is an edge, a triple a star round a hub node, and a larger
    clique a table.

    Node u is the variable `order[u]`, or u itself if `order` is None.
    """

    def __init__(self, problem: Problem, *, all_tables: bool = False) -> None:
        n = self.n_nodes = self.n_variables = problem.n_variables
        self.shift = _SHIFT if n > _SMALL else _SMALL.bit_length()
        self.n_chunks = (n - 1 >> self.shift) + 1
        terms = [term for term in problem.terms if all_tables or term.groups is None for _ in term.parts]
        parts, self.groups = problem.parts(tables=all_tables), problem.groups(tables=all_tables)
        self.order = None if all_tables or self.groups or n <= _SMALL else _local_order(parts, n)
        if self.order is not None:
            node = self._node = np.empty(n, np.uint32)
            node[self.order] = np.arange(n)
            parts = [part._replace(scopes=node[part.scopes]) for part in parts]
        self.parts = [self._part(problem, *each, all_tables) for each in zip(terms, parts, strict=True)]
        wired = [index for index, part in enumerate(self.parts) if part.form in ("edge", "star")]
        is_grid = all(self.parts[i].form == "edge" and self.parts[i].cliques.is_stencil for i in wired)
        self.topology: Topology = self._grid(wired) if is_grid else self._graph(wired)
        # Chunk c owns the edges edge_starts[r, c] to edge_starts[r, c + 1] of each row r.
        owners = [self.parts[index] for index in (wired[:1] if is_grid else wired)]
        starts = [part.first_edge + part.stride * part.starts for part in owners]
        self.edge_starts = np.array(starts, np.int64).reshape(len(owners), self.n_chunks + 1)
        groups = self._place_tables()
        self.tables = new_tables(groups, self.n_nodes) if groups else None

    def load(self) -> int:
        """How many clamped costs can pile up on one node, their growth under a bound included."""
        load = 1 + sum(int(np.bincount(groups.members).max()) for groups in self.groups)
        for part in self.parts:
            cliques = part.cliques
            most = (
                cliques.size
                if cliques.is_stencil
                else _most_cliques(cliques.scopes, np.zeros(self.n_nodes, np.uint32))
            )
            load += int(most) * cliques.size**3
        return load

    def to_nodes(self, values: Array) -> Array:
        return values if self.order is None else values[self.order]

    def nodes_of(self, variables: Array) -> Array:
        return variables if self.order is None else np.asarray(self._node[variables])

    def chunks_of(self, nodes: Array) -> Array:
        """Flags of the chunks that hold these nodes."""
        flags = np.zeros(self.n_chunks, bool)
        flags[nodes >> self.shift] = True
        return flags

    def reweighted_chunks(self, old: "Layout") -> Array | None:
        """Flags of the chunks with a clique whose weight was another; None if the edges differ too."""
        flags = np.zeros(self.n_chunks, bool)
        if len(old.parts) != len(self.parts) or not np.array_equal(old.order, self.order):  # type: ignore[arg-type]
            return None
        for new, before in ((a.cliques, b.cliques) for a, b in zip(self.parts, old.parts, strict=True)):
            shape = "scopes", "offsets", "rows", "arguments", "function", "params", "data"
            if not all(np.array_equal(getattr(new, name), getattr(before, name)) for name in shape):
                return None
            ids = np.flatnonzero(new.weights * new.present != before.weights * before.present)
            members = new.members(ids.astype(np.uint32)).ravel()
            flags |= self.chunks_of(members)
        return flags

    def to_variables(self, values: Array) -> Array:
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def _part(self, problem: Problem, term: CliqueTerm, cliques: Cliques, all_tables: bool) -> Part:
        forms: dict[int, Form] = {} if all_tables else {1: "single", 2: "edge", 3: "star"}
        form = forms.get(cliques.size, "table")
        pair_cost = problem.pair_cost(term, cliques, most_table_labels(cliques)) if form == "edge" else None
        if self.n_chunks == 1:
            starts = np.array([0, len(cliques.present)])
        elif cliques.is_stencil:
            starts = np.minimum(np.arange(self.n_chunks + 1) << self.shift, len(cliques.present))
        else:
            starts = np.zeros(self.n_chunks + 1, np.int64)
            if not _count_owned(cliques.scopes, self.shift, starts):
                ids = np.empty(len(cliques.present), np.uint32)
                _sort_by_owner(cliques.scopes, self.shift, starts.copy(), ids)
                cliques = cliques.subset(ids)._replace(present=cliques.present[ids])
        cliques = cliques.widened() if pair_cost is None else cliques
        return Part(cliques, form, starts, term.largest_cost(cliques, problem.n_labels), pair_cost)

    def _grid(self, wired: list[int]) -> Topology:
        pairs = [tuple(self.parts[index].cliques.offsets.tolist()) for index in wired]
        grid, first, self.n_edges = new_grid(pairs, self.n_nodes)
        for t, index in enumerate(wired):
            self.parts[index] = self.parts[index]._replace(first_edge=first + t, stride=len(wired))
        return grid

    def _graph(self, wired: list[int]) -> Topology:
        edges, self.n_edges = [], 0
        for index in wired:
            part, count = self.parts[index], len(self.parts[index].cliques.present)
            stride, first_hub, cliques = 1 if part.form == "edge" else 3, self.n_nodes, part.cliques
            ends = (
                cliques.members(np.arange(count, dtype=np.uint32)) if cliques.is_stencil else cliques.scopes
            )
            if part.form == "star":
                hubs = np.arange(first_hub, first_hub + count, dtype=np.uint32)
                ends = np.stack([hubs.repeat(3), ends.T.ravel()])
                self.n_nodes += count
            edges.append(ends if cliques.present.all() else ends * cliques.present.repeat(stride))
            self.parts[index] = part._replace(first_edge=self.n_edges, stride=stride, first_hub=first_hub)
            self.n_edges += ends.shape[1]
        return new_graph(edges[0] if len(edges) == 1 else np.hstack(edges), self.n_nodes)

    def _place_tables(self) -> list[Array]:
        groups, placed = [], 0
        for index, part in enumerate(self.parts):
            if part.form == "table":
                tables = (placed + np.cumsum(part.cliques.present) - 1).astype(np.uint32)
                self.parts[index] = part._replace(tables=tables)
                groups.append(part.cliques.members(part.cliques.ids()))
                placed += groups[-1].shape[1]
        return groups


def estimated_bytes(problem: Problem, all_tables: bool, roof: bool) -> int:
    """What a network for the model takes at its peak, without kept flows."""
    parts, total = problem.parts(tables=all_tables), 56 * problem.n_variables
    is_grid = all(part.is_stencil and part.size != 3 for part in parts)
    for part in parts:
        if all_tables or part.size > 3:
            each = (8 << part.size) + 30 * part.size
        else:
            each = (0, 17 if is_grid else 80, 220)[part.size - 1] * (6 if roof else 1)
        total += each * len(part.present)
    if problem.groups() or problem.label_set_cost:
        total *= 2
    return total + sum(200 * len(groups.members) for groups in problem.groups())


def _local_order(parts: list[Cliques], n: int) -> Array | None:
    """Variables in an order that keeps neighbours close in memory, unless they are close already."""
    if not parts or any(part.is_stencil for part in parts):
        return None
    total = sum(len(part.present) for part in parts)
    sample = np.hstack([part.scopes[:, :: max(1, total // 1000)][[0, -1]] for part in parts]).astype(np.int64)
    if np.abs(sample[0] - sample[1]).mean() < n / 16:
        return None
    from scipy.sparse import csgraph, csr_array

    ends = np.hstack([part.scopes[[0, j]] for part in parts for j in range(part.size > 1, part.size)])
    ends = np.hstack([ends, ends[::-1]]).astype(np.int32)
    matrix = csr_array((np.ones(ends.shape[1], bool), (ends[0], ends[1])), shape=(n, n))
    return np.asarray(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))


@helper
def _owner(scopes: Array, c: int, shift: int) -> int:
    lowest = scopes[0, c]
    for j in range(1, len(scopes)):
        lowest = min(lowest, scopes[j, c])
    return u32(lowest >> shift)


@kernel
def _count_owned(scopes: Array, shift: int, starts: Array) -> bool:
    """Turn zeros into where each chunk's cliques start. Tells whether they are in that order already."""
    in_order, last = True, u32(0)
    for c in range(scopes.shape[1]):
        owner = _owner(scopes, c, shift)
        starts[u32(owner + 1)] += 1
        in_order, last = in_order & (owner >= last), owner
    for chunk in range(len(starts) - 1):
        starts[chunk + 1] += starts[chunk]
    return in_order


@kernel
def _sort_by_owner(scopes: Array, shift: int, places: Array, ids: Array) -> None:
    """List the cliques in `ids` by chunk. `places` holds the chunks' starts, and is used up."""
    for c in range(scopes.shape[1]):
        owner = _owner(scopes, c, shift)
        ids[places[owner]] = c
        places[owner] += 1


@kernel
def _most_cliques(scopes: Array, counts: Array) -> int:
    """The most cliques that one node is in. `counts` is scratch space, of zeros."""
    most = 0
    for row in scopes:
        for u in row:
            counts[u] += 1
            most = max(most, counts[u])
    return most
