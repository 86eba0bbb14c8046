"""Variable elimination: exact, in time exponential in the width of the order."""

import heapq
import itertools
import math

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.factors._graph import FactorGraph

# An estimate of the Python overhead of eliminating one variable, in table entries. A factor costs a quarter.
_OVERHEAD = 2000
# The table entries between checks of the clock. It also bounds each temporary table at 16 MB.
_STEP = 2**21
# A graph within both of these is eliminated in any order, which is quicker than searching for a good one.
_ANY_ORDER_VARIABLES = 16
_ANY_ORDER_ENTRIES = 2**17
# A variable with more neighbours than this would make a table of over 2**30 entries.
_MOST_NEIGHBOURS = 30

# The tables whose earliest variable is the same. Each comes with the ascending ranks of its axes' variables.
_Bucket = list[tuple[list[int], Array]]


def elimination_order(graph: FactorGraph, budget: float, check: Check) -> list[int] | None:
    """Return an order whose tables have at most `budget` entries in all, or None if min-fill finds none."""
    if graph.n * _OVERHEAD + graph.n_factors * _OVERHEAD / 4 > budget:
        return None
    counts = graph.counts().tolist()
    if graph.n <= _ANY_ORDER_VARIABLES and 2 * math.prod(counts) <= min(budget, _ANY_ORDER_ENTRIES):
        return list(range(graph.n))
    neighbours = _neighbours(graph, counts, check)

    def score(i: int) -> tuple[float, float, int]:
        """Return the edges that eliminating i would add (counted twice), its table's entries, and i."""
        check()
        around = neighbours[i]
        if len(around) > _MOST_NEIGHBOURS:
            entries = math.inf
        else:
            entries = counts[i] * math.prod(counts[j] for j in around)
        if entries > budget:
            return math.inf, entries, i
        fill_in = sum(len(around - neighbours[j]) - 1 for j in around)
        return fill_in, entries, i

    scores = [score(i) for i in range(graph.n)]
    queue = sorted(scores)
    order = []
    while queue:
        best = heapq.heappop(queue)
        _, entries, i = best
        if best is not scores[i]:  # the variable has been scored again since
            continue
        if entries > budget:
            return None
        budget -= entries
        order.append(i)
        for j in neighbours[i]:
            neighbours[j] |= neighbours[i]
            neighbours[j] -= {i, j}
        for j in neighbours[i]:
            scores[j] = score(j)
            heapq.heappush(queue, scores[j])
    return order


def _neighbours(graph: FactorGraph, counts: list[int], check: Check) -> list[set[int]]:
    """Return the variables that share a factor with each one. Those with a single label are left out."""
    neighbours: list[set[int]] = [set() for _ in counts]
    variables = graph.variable.tolist()
    for start, end in itertools.pairwise(graph.first.tolist()):
        check()
        scope = [i for i in variables[start:end] if counts[i] > 1]
        for i in scope:
            neighbours[i].update(scope)
    for i, around in enumerate(neighbours):
        around.discard(i)
    return neighbours


def eliminate(graph: FactorGraph, order: list[int], check: Check) -> Array:
    """Return an optimal labelling (n,) by bucket elimination; any labelling if none has finite energy.

    A variable's *rank* is its place in `order`.
    """
    rank = np.argsort(order).tolist()
    counts = graph.counts().tolist()
    buckets = _fill_buckets(graph, rank, counts, check)

    # Forwards: minimise each bucket's sum over its own variable, and pass the result to a later bucket.
    for bucket in buckets:
        scope = sorted({r for ranks, _ in bucket for r in ranks})
        if len(scope) > 1:
            smallest_first = sorted(bucket, key=lambda item: (item[1].size, -item[0][-1]))
            tables = [
                table.reshape([counts[order[r]] if r in ranks else 1 for r in scope])
                for ranks, table in smallest_first
            ]
            message = np.empty([counts[order[r]] for r in scope[1:]])
            _least_sum(tables, message, check)
            # Without its least entry a message stays small, so that a huge cost blurs no others.
            least = message.min()
            buckets[scope[1]].append((scope[1:], message - least if least < math.inf else message))

    # Backwards: give each variable its best label, given those of the later ones.
    label_by_rank = [0] * len(order)
    for r in reversed(range(len(order))):
        check()
        rows = [table.T[tuple(label_by_rank[later] for later in ranks[:0:-1])] for ranks, table in buckets[r]]
        label_by_rank[r] = int(sum(rows[1:], rows[0]).argmin())
    return np.array([label_by_rank[r] for r in rank], np.int32)


def _fill_buckets(graph: FactorGraph, rank: list[int], counts: list[int], check: Check) -> list[_Bucket]:
    """Put each unary cost and each factor into the bucket of its earliest variable."""
    buckets: list[_Bucket] = [[] for _ in rank]
    offset = graph.offset.tolist()
    for i in range(graph.n):
        buckets[rank[i]].append(([rank[i]], graph.unary[offset[i] : offset[i + 1]]))
    variables = graph.variable.tolist()
    first = graph.first.tolist()
    for f in range(graph.n_factors):
        check()
        scope = [rank[i] for i in variables[first[f] : first[f + 1]] if counts[i] > 1]
        if scope:
            axes = sorted(range(len(scope)), key=scope.__getitem__)
            buckets[min(scope)].append((sorted(scope), graph.table(f).squeeze().transpose(axes)))
    return buckets


def _least_sum(tables: list[Array], out: Array, check: Check) -> None:
    """Set `out` to the least, along their first axis, of the sum of tables that broadcast together."""
    if out.size > 1 and out.size * len(tables[0]) > _STEP:
        # The sum is too large for one step, so halve it along the first axis that can be halved.
        axis = next(k for k, length in enumerate(out.shape) if length > 1)
        for half in slice(out.shape[axis] // 2), slice(out.shape[axis] // 2, None):
            index = (*[slice(None)] * axis, half)
            halves = [
                table[(slice(None), *index)] if table.shape[axis + 1] > 1 else table for table in tables
            ]
            _least_sum(halves, out[index], check)
        return
    total = tables[0]
    for table in tables[1:]:
        check()
        total = total + table
    total.min(axis=0, out=out)
