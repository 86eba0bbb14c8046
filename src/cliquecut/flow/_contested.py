"""A sum-of-submodular cut that builds tables only for the cliques whose members disagree.

Under any flow, a clique's residual is non-negative, and zero if its members are all on one side. So leaving
cliques out can only lower the cost of a cut, and a minimum cut that splits none of those left out is a
minimum of the whole. After diffusion the sign of the excess is the right side nearly everywhere, and few
cliques are *contested*: split by the cut so far. They are taken in, round by round, until none is left.

Savchynskyy, Kappes, Swoboda and Schnörr (2013) confine an integer program in a like way.
"""

import numpy as np

from cliquecut._jit import Array, kernel, u32
from cliquecut._pace import Check
from cliquecut.flow._cut import Cut
from cliquecut.flow._diffusion import SharedTable, diffuse
from cliquecut.flow._network import SOURCE, new_network
from cliquecut.flow._search import N_NODES, new_search
from cliquecut.flow._tables import Residuals, new_tables, refresh
from cliquecut.flow._topology import new_grid

# The rings of neighbouring cliques that each round takes in with the contested ones. One more round takes in
# all, which bounds the waste where flow must travel far. Tuned on noisy images, from weak to strong cliques.
_MARGINS = (0, 1, 1, 2, 2, 4, 4, 8, 16, 32)
# That last round comes at once if the cut is still shifting with this share of the cliques taken in, since
# further rounds would each cost much of a whole cut. Tuned on pure noise.
_MOST_UNSETTLED_SHARE = 1 / 3
_STEP_ENTRIES = 2**22  # table entries written between two checks for an interrupt; a round choice


def cut_shared_tables(parts: list[SharedTable], excess: Array, check: Check) -> Array:
    """Return the smallest source side, (nodes,) bool, of a minimum cut. `excess`, (nodes,), is written."""
    diffuse(parts, excess, check)
    network = _PartialNetwork(parts, excess, check)
    contested = network.contested()
    for margin in _MARGINS:
        n_contested = sum(map(len, contested))
        if not n_contested:
            break
        network.take_in(contested, margin)
        network.solve()
        contested = network.contested()
        is_settling = 2 * sum(map(len, contested)) < n_contested
        if not is_settling and network.share_taken_in > _MOST_UNSETTLED_SHARE:
            break
    if any(map(len, contested)):
        network.take_in([np.flatnonzero(flags) for flags in network.is_left_out], 0)
        network.solve()
    return network.is_source


class _PartialNetwork:
    """The network of the cliques that have been taken in. Its flow is kept as it grows.

    Attributes:
        is_source: (nodes,) the side of each node in the last cut.
        is_left_out: for each part, (cliques,) flags of those that have a weight but no table yet.
    """

    def __init__(self, parts: list[SharedTable], excess: Array, check: Check) -> None:
        n_nodes = len(excess)
        self.is_source = excess > 0
        self.is_left_out = [part.weights > 0 for part in parts]
        self._parts = parts
        self._check = check
        no_edges, _, _ = new_grid([], n_nodes)
        self._network = new_network(no_edges, n_nodes, 0)
        self._network.excess[:n_nodes] = excess
        self._search = new_search(n_nodes)
        self._has_joined = np.zeros(n_nodes, bool)
        self._members: list[Array] = []  # (size, count) for each batch of cliques that was taken in
        # There is room for all tables, so that none is ever copied. What is not written takes no memory.
        n_entries = sum(len(part.weights) * len(part.table) for part in parts)
        self._residual = np.empty(n_entries, np.int64)
        self._tables = new_tables([], n_nodes)

    @property
    def share_taken_in(self) -> float:
        """The share of the cliques that have a table."""
        n_taken_in = len(self._tables.first) - 1
        return n_taken_in / (n_taken_in + sum(int(np.count_nonzero(flags)) for flags in self.is_left_out))

    def contested(self) -> list[Array]:
        """Return, for each part, the cliques that are left out and have members on both sides."""
        found = []
        for part, is_left_out in zip(self._parts, self.is_left_out, strict=True):
            counts = part.count_members(self.is_source)
            found.append(np.flatnonzero(is_left_out & (counts > 0) & (counts < len(part.offsets))))
        return found

    def take_in(self, cliques: list[Array], margin: int) -> None:
        """Write the tables of each part's listed cliques, and of `margin` rings of cliques around them."""
        cliques = self._claim(cliques, margin)
        old = self._tables
        self._members += [part.members(ids) for part, ids in zip(self._parts, cliques, strict=True)]
        tables = new_tables(self._members, len(self.is_source))
        tables = tables._replace(residual=self._residual[: len(tables.residual)])
        tables.reach[: len(old.reach)] = old.reach
        place = len(old.first) - 1
        for part, ids in zip(self._parts, cliques, strict=True):
            step = max(1, _STEP_ENTRIES // len(part.table))
            for start in range(0, len(ids), step):
                self._check()
                _write_tables(part, ids[start : start + step], tables, place + start)
            place += len(ids)
        self._tables = tables

    def _claim(self, cliques: list[Array], margin: int) -> list[Array]:
        """Add `margin` rings to each part's cliques, flag them and their nodes as taken in, and list them."""
        was_left_out = [flags.copy() for flags in self.is_left_out]
        is_near = np.zeros(len(self.is_source), bool)
        for ring in range(margin + 1):
            self._check()
            for part, ids, is_left_out in zip(self._parts, cliques, self.is_left_out, strict=True):
                is_left_out[ids] = False
                is_near[part.members(ids)] = True
            if ring < margin:
                cliques = [
                    np.flatnonzero(is_left_out & (part.count_members(is_near) > 0))
                    for part, is_left_out in zip(self._parts, self.is_left_out, strict=True)
                ]
        self._has_joined |= is_near
        return [np.flatnonzero(old != new) for old, new in zip(was_left_out, self.is_left_out, strict=True)]

    def solve(self) -> None:
        """Go on with the flow until it is maximal, and update `is_source`."""
        nodes = np.flatnonzero(self._has_joined)
        self._search.nodes[: len(nodes)] = nodes
        self._search.counters[N_NODES] = len(nodes)
        Cut(self._network, self._search, self._tables, self._check).solve()
        self.is_source[nodes] = self._network.side[nodes] == SOURCE


@kernel
def _write_tables(part: SharedTable, ids: Array, tables: Residuals, place: int) -> None:
    """Write the residuals and arcs of the cliques `ids`, (count,), as the tables from number `place` on."""
    size = len(part.offsets)
    for b in range(len(ids)):
        c = ids[b]
        residual = tables.residual[tables.origin[place + b] :]
        # First each subset's sum of shares, from that of the subset without its last member.
        residual[0] = 0
        for j in range(size):
            share = part.shares[j, c]
            with_j = residual[1 << j :]
            for subset in range(1 << j):
                with_j[subset] = residual[subset] + share
        weight = part.weights[c]
        for subset in range(len(part.table)):
            residual[subset] = weight * part.table[subset] - residual[subset]
        refresh(tables, u32(place + b), size)
