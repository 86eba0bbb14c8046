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

# Work is tracked by chunks of 2 ** _SHIFT consecutive variables. Smaller chunks skip more idle variables but
# take more book-keeping; the size is a round choice.
_SHIFT = 5
# A model of up to this many variables is one chunk, as there is too little to skip. It is a round choice.
_SMALL = 1024

# Variables are renumbered if a clique's members are, on average, this share of all variables apart or more.
# In a random numbering they are a third apart.
_SCATTERED_SHARE = 1 / 16
_SAMPLED_CLIQUES = 1000  # about as many are looked at for that average; a round choice

# The peak memory of a network, in bytes, as estimated from the arrays that it takes.
_BYTES_PER_VARIABLE = 56
_BYTES_PER_GRID_EDGE = 17
_BYTES_PER_GRAPH_EDGE = 80
_BYTES_PER_STAR = 220
_BYTES_PER_TABLE_MEMBER = 30  # beside 8 for each entry
_BYTES_PER_GROUP_MEMBER = 200
_ROOF_FACTOR = 6  # roof duality builds a doubled network, as a general graph

Form = Literal["single", "edge", "star", "table"]
_NO_TABLES = np.empty(0, np.uint32)


class Part(NamedTuple):
    """Cliques of one size and potential, with their place in the network.

    Clique c has the edges from `first_edge + stride * c` on, and if it is a star, the hub `first_hub + c`.
    """

    cliques: Cliques  # ordered by the chunk of their lowest member
    form: Form
    starts: Array  # (n_chunks + 1,) chunk c owns the cliques starts[c] to starts[c + 1]
    largest: float  # a bound on the absolute value of the weighted costs
    pair_cost: PairCost | None  # if they are pairs that `write_pairs` takes
    first_edge: int = 0
    stride: int = 0
    first_hub: int = 0
    tables: Array = _NO_TABLES  # (cliques,) each one's number in `Layout.tables`, if the form is "table"


class Layout:
    """The nodes, edges and tables of a problem's network.

    Variables are the first nodes. Node u is the variable `order[u]`, or u itself if `order` is None. A pair
    is an edge, a triple is a star round a hub, and a larger clique is a table. With `all_tables`, every
    clique is a table.
    """

    def __init__(self, problem: Problem, *, all_tables: bool = False) -> None:
        n = problem.n_variables
        self.n_variables = n
        self.n_nodes = n  # the hubs of stars are added later
        self.shift = _SHIFT if n > _SMALL else _SMALL.bit_length()
        self.n_chunks = ((n - 1) >> self.shift) + 1
        terms = [term for term in problem.terms if all_tables or term.groups is None for _ in term.parts]
        parts = problem.parts(tables=all_tables)
        self.groups = problem.groups(tables=all_tables)
        keeps_order = all_tables or self.groups or n <= _SMALL
        self.order = None if keeps_order else _local_order(parts, n)
        if self.order is not None:
            node = np.empty(n, np.uint32)
            node[self.order] = np.arange(n)
            self._node = node
            parts = [part._replace(scopes=node[part.scopes]) for part in parts]
        self.parts = [self._part(problem, *each, all_tables) for each in zip(terms, parts, strict=True)]
        edge_parts = [index for index, part in enumerate(self.parts) if part.form in ("edge", "star")]
        is_grid = all(self.parts[i].form == "edge" and self.parts[i].cliques.is_stencil for i in edge_parts)
        self.topology: Topology = self._grid(edge_parts) if is_grid else self._graph(edge_parts)
        # Chunk c owns the edges edge_starts[r, c] to edge_starts[r, c + 1] of each row r.
        owners = [self.parts[index] for index in (edge_parts[:1] if is_grid else edge_parts)]
        starts = [part.first_edge + part.stride * part.starts for part in owners]
        self.edge_starts = np.array(starts, np.int64).reshape(len(owners), self.n_chunks + 1)
        groups = self._place_tables()
        self.tables = new_tables(groups, self.n_nodes) if groups else None

    def load(self) -> int:
        """Return how many clamped costs can pile up on one node, their growth under a bound included."""
        load = 1 + sum(int(np.bincount(groups.members).max()) for groups in self.groups)
        for part in self.parts:
            cliques = part.cliques
            if cliques.is_stencil:
                cliques_per_node = cliques.size
            else:
                cliques_per_node = int(_most_cliques(cliques.scopes, np.zeros(self.n_nodes, np.uint32)))
            load += cliques_per_node * cliques.size**3
        return load

    def to_nodes(self, values: Array) -> Array:
        """Reorder `values`, (n_variables, ...), from the variables' order into the nodes'."""
        return values if self.order is None else values[self.order]

    def nodes_of(self, variables: Array) -> Array:
        """Return the node of each of `variables`, (count,)."""
        return variables if self.order is None else np.asarray(self._node[variables])

    def chunks_of(self, nodes: Array) -> Array:
        """Return flags, (n_chunks,), of the chunks that hold `nodes`, (count,)."""
        flags = np.zeros(self.n_chunks, bool)
        flags[nodes >> self.shift] = True
        return flags

    def reweighted_chunks(self, old: "Layout") -> Array | None:
        """Return flags, (n_chunks,), of the chunks with a clique that had another weight in `old`.

        The result is None if the two layouts differ in more than their weights.
        """
        flags = np.zeros(self.n_chunks, bool)
        if len(old.parts) != len(self.parts) or not np.array_equal(old.order, self.order):  # type: ignore[arg-type]
            return None
        for new, before in ((a.cliques, b.cliques) for a, b in zip(self.parts, old.parts, strict=True)):
            fields = "scopes", "offsets", "rows", "arguments", "function", "params", "data"
            if not all(np.array_equal(getattr(new, name), getattr(before, name)) for name in fields):
                return None
            ids = np.flatnonzero(new.weights * new.present != before.weights * before.present)
            members = new.members(ids.astype(np.uint32)).ravel()
            flags |= self.chunks_of(members)
        return flags

    def to_variables(self, values: Array) -> Array:
        """Reorder `values`, (n_variables, ...), from the nodes' order into the variables'."""
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def _part(self, problem: Problem, term: CliqueTerm, cliques: Cliques, all_tables: bool) -> Part:
        """Choose the cliques' form, and sort them by the chunk that owns them."""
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

    def _grid(self, edge_parts: list[int]) -> Topology:
        """Number the edges of these parts, all stencils of pairs, and return their grid."""
        pairs = [tuple(self.parts[index].cliques.offsets.tolist()) for index in edge_parts]
        grid, first, self.n_edges = new_grid(pairs, self.n_nodes)
        for t, index in enumerate(edge_parts):
            self.parts[index] = self.parts[index]._replace(first_edge=first + t, stride=len(edge_parts))
        return grid

    def _graph(self, edge_parts: list[int]) -> Topology:
        """Number the edges and hubs of these parts, and return their general graph."""
        edges = []
        self.n_edges = 0
        for index in edge_parts:
            part = self.parts[index]
            count = len(self.parts[index].cliques.present)
            cliques = part.cliques
            stride = 1 if part.form == "edge" else 3
            first_hub = self.n_nodes
            if cliques.is_stencil:
                ends = cliques.members(np.arange(count, dtype=np.uint32))
            else:
                ends = cliques.scopes
            if part.form == "star":
                hubs = np.arange(first_hub, first_hub + count, dtype=np.uint32)
                ends = np.stack([hubs.repeat(3), ends.T.ravel()])
                self.n_nodes += count
            # The edges of absent cliques become loops at node 0, which the graph leaves out.
            edges.append(ends if cliques.present.all() else ends * cliques.present.repeat(stride))
            self.parts[index] = part._replace(first_edge=self.n_edges, stride=stride, first_hub=first_hub)
            self.n_edges += ends.shape[1]
        return new_graph(edges[0] if len(edges) == 1 else np.hstack(edges), self.n_nodes)

    def _place_tables(self) -> list[Array]:
        """Number the cliques that are tables, and return their members, (size, cliques), for each part."""
        groups = []
        placed = 0
        for index, part in enumerate(self.parts):
            if part.form == "table":
                tables = (placed + np.cumsum(part.cliques.present) - 1).astype(np.uint32)
                self.parts[index] = part._replace(tables=tables)
                groups.append(part.cliques.members(part.cliques.ids()))
                placed += groups[-1].shape[1]
        return groups


def estimated_bytes(problem: Problem, all_tables: bool, roof: bool) -> int:
    """Estimate the peak memory of a problem's network, without kept flows."""
    parts = problem.parts(tables=all_tables)
    is_grid = all(part.is_stencil and part.size != 3 for part in parts)
    edge_bytes = _BYTES_PER_GRID_EDGE if is_grid else _BYTES_PER_GRAPH_EDGE
    bytes_by_size = {1: 0, 2: edge_bytes, 3: _BYTES_PER_STAR}
    total = _BYTES_PER_VARIABLE * problem.n_variables
    for part in parts:
        if all_tables or part.size > 3:
            clique_bytes = 8 * 2**part.size + _BYTES_PER_TABLE_MEMBER * part.size
        else:
            clique_bytes = bytes_by_size[part.size] * (_ROOF_FACTOR if roof else 1)
        total += clique_bytes * len(part.present)
    if problem.groups() or problem.label_set_cost:
        total *= 2  # hubs are attached to a copy of the network
    return total + sum(_BYTES_PER_GROUP_MEMBER * len(groups.members) for groups in problem.groups())


def _local_order(parts: list[Cliques], n: int) -> Array | None:
    """Return an order, (n,), that keeps neighbours close in memory, or None if they are close already."""
    if not parts or any(part.is_stencil for part in parts):
        return None
    total = sum(len(part.present) for part in parts)
    step = max(1, total // _SAMPLED_CLIQUES)
    first, last = np.hstack([part.scopes[:, ::step][[0, -1]] for part in parts]).astype(np.int64)
    if np.abs(first - last).mean() < _SCATTERED_SHARE * n:
        return None
    from scipy.sparse import csgraph, csr_array

    # Each clique's first member is joined to its others, or to itself if it is alone.
    ends = np.hstack([part.scopes[[0, j]] for part in parts for j in range(part.size > 1, part.size)])
    ends = np.hstack([ends, ends[::-1]]).astype(np.int32)
    matrix = csr_array((np.ones(ends.shape[1], bool), (ends[0], ends[1])), shape=(n, n))
    return np.asarray(csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))


@helper
def _owner(scopes: Array, c: int, shift: int) -> int:
    """Return the chunk of clique c's lowest member. `scopes` is (size, cliques)."""
    lowest = scopes[0, c]
    for j in range(1, len(scopes)):
        lowest = min(lowest, scopes[j, c])
    return u32(lowest >> shift)


@kernel
def _count_owned(scopes: Array, shift: int, starts: Array) -> bool:
    """Write where each chunk's cliques start into `starts`, (n_chunks + 1,), which must be zeros.

    Returns True if `scopes`, (size, cliques), is in the order of the chunks already.
    """
    in_order = True
    last = u32(0)
    for c in range(scopes.shape[1]):
        owner = _owner(scopes, c, shift)
        starts[u32(owner + 1)] += 1
        in_order = in_order & (owner >= last)
        last = owner
    for chunk in range(len(starts) - 1):
        starts[chunk + 1] += starts[chunk]
    return in_order


@kernel
def _sort_by_owner(scopes: Array, shift: int, places: Array, ids: Array) -> None:
    """Write the cliques of `scopes`, (size, cliques), into `ids`, (cliques,), in the order of the chunks.

    `places`, (n_chunks + 1,), holds the chunks' starts, and is overwritten.
    """
    for c in range(scopes.shape[1]):
        owner = _owner(scopes, c, shift)
        ids[places[owner]] = c
        places[owner] += 1


@kernel
def _most_cliques(scopes: Array, counts: Array) -> int:
    """Return the most cliques on one node. `scopes` is (size, cliques); `counts`, (nodes,), must be zeros."""
    most = 0
    for row in scopes:
        for u in row:
            counts[u] += 1
            most = max(most, counts[u])
    return most
