"""The expected costs of pairs. Each pair is two arcs, one into each of its members."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel, subroutine
from cliquecut._pace import no_check, paced
from cliquecut.marginals._work import require_memory
from cliquecut.model._cliques import Cliques
from cliquecut.problem._problem import Problem
from cliquecut.problem._terms import CliqueTerm

# Weights and finite table entries are clipped to this size, so that no sum of their products overflows.
LARGEST_FACTOR = 1e100
# Past this many labels, a shared table would take over 128 MiB. Only the allowed labels are then priced.
_MOST_TABLED_LABELS = 2**12
_BYTES_PER_ENTRY = 64  # about the most that tabulating a pair's own costs takes

# What a kind of arc has in place of the power of a distance.
_SHARED_TABLE = 0
_OWN_TABLE = -1


class Arcs(NamedTuple):
    """The arcs into each variable, in compressed rows. Within a row, arcs of one kind are adjacent."""

    start: Array  # int64 (n + 1,): the arcs into u are start[u] to start[u + 1]
    tails: Array  # uint32 (arcs,): the other member of the pair
    weights: Array  # float64 (arcs,)
    kinds: Array  # int32 (arcs,)
    powers: Array  # int64 (kinds,): 1 or 2 for a distance, else `_SHARED_TABLE` or `_OWN_TABLE`
    caps: Array  # float64 (kinds,): the finite cap of a distance
    table_of_kind: Array  # int64 (kinds,): a shared table's index in `tables`
    tables: Array  # float64 (shared tables, the tail's labels, the head's labels)


class Pairs:
    """Builds the `Arcs` of a problem, and tabulates on demand the pairs that have costs of their own.

    Attributes:
        work: (n,), about how many operations each variable's arcs take.
    """

    def __init__(self, problem: Problem, parts: list[tuple[CliqueTerm, Cliques]]) -> None:
        self._n_labels = problem.n_labels
        self._kind_by_key: dict[tuple[int, float, bytes], int] = {}
        self._tables: list[Array] = []
        self._table_of_kind: list[int] = []
        self._own: dict[int, tuple[Cliques, int]] = {}  # by kind: the part, and which member is the head
        directions = [
            (kind, part, head)
            for term, part in parts
            for head, kind in enumerate(self._kinds_of(problem, term, part))
        ]
        directions.sort(key=lambda direction: direction[0])
        self._link(problem.n_variables, directions)

    def _kinds_of(self, problem: Problem, term: CliqueTerm, part: Cliques) -> list[int]:
        """Return the kinds of the arcs into a part's first members, and into its second."""
        cost = problem.pair_cost(term, part, _MOST_TABLED_LABELS)
        if cost is None:
            # The number in place of a cap only keeps these kinds apart.
            kinds = [self._kind(_OWN_TABLE, len(self._own) + head) for head in (0, 1)]
            self._own.update({kind: (part, head) for head, kind in enumerate(kinds)})
            return kinds
        if cost.table.size:
            return [self._kind(_SHARED_TABLE, 0, _clipped(table)) for table in (cost.table.T, cost.table)]
        return 2 * [self._kind(cost.power, min(cost.cap, (self._n_labels - 1) ** cost.power))]

    def _kind(self, power: int, cap: float, table: Array | None = None) -> int:
        """Return the number of a kind of arc, which is new unless an equal kind is known."""
        key = (power, cap, b"" if table is None else table.tobytes())
        if key not in self._kind_by_key:
            self._kind_by_key[key] = len(self._kind_by_key)
            self._table_of_kind.append(len(self._tables))
            if table is not None:
                self._tables.append(table)
        return self._kind_by_key[key]

    def _link(self, n: int, directions: list[tuple[int, Cliques, int]]) -> None:
        """Sort the arcs by their heads, with a counting sort. A direction is a kind, a part and a member."""
        powers = np.array([power for power, _, _ in self._kind_by_key], np.int64)
        start = np.zeros(n + 1, np.int64)
        self.work = np.zeros(n)
        for kind, part, head in directions:
            ids = part.ids()
            for batch in paced(len(ids), no_check):
                heads = part.members(ids[batch])[head]
                np.add.at(start[1:], heads, 1)
                np.add.at(self.work, heads, self._work_of_arc(powers[kind]))
        start.cumsum(out=start)
        self.arcs = Arcs(
            start=start,
            tails=np.empty(start[-1], np.uint32),
            weights=np.empty(start[-1]),
            kinds=np.empty(start[-1], np.int32),
            powers=powers,
            caps=np.array([cap for _, cap, _ in self._kind_by_key], np.float64),
            table_of_kind=np.array(self._table_of_kind, np.int64),
            tables=np.array(self._tables).reshape(-1, self._n_labels, self._n_labels),
        )
        self._cliques = np.empty(start[-1] if self._own else 0, np.uint32)  # each arc's pair, in its part
        cursors = start.copy()
        for kind, part, head in directions:
            ids = part.ids()
            for batch in paced(len(ids), no_check):
                members = part.members(ids[batch])
                places = np.empty(members.shape[1], np.int64)
                _take_places(np.ascontiguousarray(members[head], np.uint32), cursors, places)
                self.arcs.tails[places] = members[1 - head]
                self.arcs.weights[places] = _clipped(part.weights_of(ids[batch]))
                self.arcs.kinds[places] = kind
                if self._own:
                    self._cliques[places] = ids[batch]

    def _work_of_arc(self, power: int) -> float:
        if power == _OWN_TABLE:
            return 16.0 * self._n_labels**2  # tabulating an entry takes about 16 times as long as using it
        return float(self._n_labels ** (2 if power == _SHARED_TABLE else 1))

    def own_tables(self, heads: Array, unary: Array) -> Array:
        """Tabulate the arcs into `heads` that have costs of their own, in order.

        A user's function need not cope with labels that `unary` (n, labels) forbids, so those are left at 0.

        Returns:
            Unweighted costs, float64 (arcs, the tail's labels, the head's labels).
        """
        if not self._own:
            return np.empty((0, 0, 0))
        first = self.arcs.start[heads]
        degrees = self.arcs.start[heads + 1] - first
        places = np.arange(degrees.sum()) + (first - degrees.cumsum() + degrees).repeat(degrees)
        places = places[self.arcs.powers[self.arcs.kinds[places]] == _OWN_TABLE]
        kinds = self.arcs.kinds[places]
        require_memory(_BYTES_PER_ENTRY * len(places) * self._n_labels**2)
        tables = np.zeros((len(places), self._n_labels, self._n_labels))
        for kind in np.unique(kinds).tolist():
            part, head = self._own[kind]
            of_kind = np.flatnonzero(kinds == kind)
            ids = self._cliques[places[of_kind]]
            allowed = unary[part.members(ids)] < math.inf
            arc, tail_label, head_label = np.nonzero(allowed[1 - head, :, :, None] & allowed[head, :, None])
            labels = np.array((tail_label, head_label) if head else (head_label, tail_label), np.int32)
            costs = part._replace(weights=np.ones(1)).costs(ids[arc], labels)
            tables[of_kind[arc], tail_label, head_label] = _clipped(costs)
        return tables


def _clipped(costs: Array) -> Array:
    """Return a copy in C order whose finite numbers are at most `LARGEST_FACTOR` in size."""
    clipped = np.where(costs == math.inf, costs, costs.clip(-LARGEST_FACTOR, LARGEST_FACTOR))
    return np.ascontiguousarray(clipped)


@kernel
def _take_places(heads: Array, cursors: Array, places: Array) -> None:
    """Set `places` (count,) to the next free place in each head's row, and advance `cursors` (n + 1,)."""
    for i in range(len(heads)):
        places[i] = cursors[heads[i]]
        cursors[heads[i]] += 1


@subroutine
def _add_distances(power: int, cap: float, pooled: Array, moments: Array, costs: Array) -> None:
    """Add `Σ_b pooled[b] · min(|a - b| ** power, cap)`, less a constant, to `costs[a]`, in linear time.

    `pooled` and `costs` are (labels,). `moments` (3, labels + 1) is scratch space.
    """
    n_labels = len(costs)
    if cap <= 1:
        for a in range(n_labels):
            costs[a] -= cap * pooled[a]
        return
    # Running sums of pooled[b] times 1, b and b² give the sum over any range of labels.
    mass = moments[0]
    first = moments[1]
    second = moments[2]
    mass[0] = first[0] = second[0] = 0.0
    for b in range(n_labels):
        mass[b + 1] = mass[b] + pooled[b]
        first[b + 1] = first[b] + pooled[b] * b
        second[b + 1] = second[b] + pooled[b] * b * b
    reach = int(cap if power == 1 else math.sqrt(cap))  # labels that are further apart cost the cap
    for a in range(n_labels):
        low = max(a - reach, 0)
        high = min(a + reach + 1, n_labels)
        near = mass[high] - mass[low]
        if power == 1:
            below = a * (mass[a] - mass[low]) - (first[a] - first[low])
            above = (first[high] - first[a]) - a * (mass[high] - mass[a])
            costs[a] += below + above - cap * near
        else:
            squares = a * a * near - 2 * a * (first[high] - first[low]) + (second[high] - second[low])
            costs[a] += squares - cap * near


@subroutine
def _add_table(table: Array, pooled: Array, unweighted: Array, penalty: float, costs: Array) -> None:
    """Add `pooled @ table` to `costs` (labels,). An entry of inf counts as `penalty`, whatever the weight."""
    for b in range(len(costs)):
        if unweighted[b] > 0:
            row = table[b]
            weight = pooled[b]
            breach = penalty * unweighted[b]
            for a in range(len(costs)):
                costs[a] += breach if row[a] == math.inf else weight * row[a]


@subroutine
def add_pair_costs(
    arcs: Arcs, u: int, probabilities: Array, own_tables: Array, penalty: float, scratch: Array, costs: Array
) -> int:
    """Add the expected costs of variable u's pairs to `costs` (labels,).

    The probabilities of all neighbours of one kind are pooled first, so a shared table is applied once.

    Args:
        probabilities: (n, labels).
        own_tables: as from `Pairs.own_tables`, starting with those of u.
        penalty: the cost that stands for inf.
        scratch: (5, labels + 1).

    Returns:
        The number of own tables that were used.
    """
    pooled = scratch[3]
    unweighted = scratch[4]
    n_used = 0
    arc = arcs.start[u]
    end = arcs.start[u + 1]
    while arc < end:
        kind = arcs.kinds[arc]
        power = arcs.powers[kind]
        last = arc + 1 if power == _OWN_TABLE else end
        for b in range(len(costs)):
            pooled[b] = 0.0
            unweighted[b] = 0.0
        while arc < last and arcs.kinds[arc] == kind:
            neighbour = probabilities[arcs.tails[arc]]
            weight = arcs.weights[arc]
            for b in range(len(costs)):
                pooled[b] += weight * neighbour[b]
                unweighted[b] += neighbour[b]
            arc += 1
        if power == _OWN_TABLE:
            _add_table(own_tables[n_used], pooled, unweighted, penalty, costs)
            n_used += 1
        elif power == _SHARED_TABLE:
            _add_table(arcs.tables[arcs.table_of_kind[kind]], pooled, unweighted, penalty, costs)
        else:
            _add_distances(power, arcs.caps[kind], pooled, scratch, costs)
    return n_used
