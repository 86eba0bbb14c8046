"""Variable elimination: exact, in time exponential in the width of the order."""

import heapq
import itertools
import math

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.factors._graph import FactorGraph

_OVERHEAD = 2000  # of eliminating one variable, in table entries
_STEP = 2**21  # table entries between checks of the clock
_ANY_ORDER = 2**17  # entries that take less time than the search for a good order


def elimination_order(graph: FactorGraph, budget: float, check: Check) -> list[int] | None:
    """An order whose tables have at most `budget` entries in all, if the greedy rule finds one."""
    if graph.n * _OVERHEAD + graph.n_factors * _OVERHEAD / 4 > budget:
        return None
    sizes = graph.counts().tolist()
    if graph.n <= 16 and 2 * math.prod(sizes) <= min(budget, _ANY_ORDER):
        return list(range(graph.n))
    neighbours: list[set[int]] = [set() for _ in sizes]
    variables, first = graph.variable.tolist(), graph.first.tolist()
    for start, end in itertools.pairwise(first):
        check()
        scope = [i for i in variables[start:end] if sizes[i] > 1]
        for i in scope:
            neighbours[i].update(scope)
    for i, around in enumerate(neighbours):
        around.discard(i)

    def entries(i: int) -> float:
        return math.inf if len(neighbours[i]) > 30 else sizes[i] * math.prod(sizes[j] for j in neighbours[i])

    def score(i: int) -> tuple[float, float, int]:
        """Fewest new edges first (min-fill), then the smallest table."""
        check()
        around, size = neighbours[i], entries(i)
        return math.inf if size > budget else sum(len(around - neighbours[j]) - 1 for j in around), size, i

    scores, order = [score(i) for i in range(graph.n)], []
    queue = sorted(scores)
    while queue:
        top = heapq.heappop(queue)
        _, size, i = top
        if top is not scores[i]:
            continue
        if size > budget:
            return None
        budget -= size
        order.append(i)
        for j in neighbours[i]:
            neighbours[j] |= neighbours[i]
            neighbours[j] -= {i, j}
        for j in neighbours[i]:
            scores[j] = score(j)
            heapq.heappush(queue, scores[j])
    return order


def eliminate(graph: FactorGraph, order: list[int], check: Check) -> Array:
    """An optimal labelling; any labelling if there is none of finite energy."""
    rank, sizes, offset = np.argsort(order).tolist(), graph.counts().tolist(), graph.offset.tolist()
    # A bucket holds the tables whose earliest variable is its own, with their axes in order of rank.
    buckets: list[list[tuple[list[int], Array]]] = [[] for _ in order]
    for i in range(graph.n):
        buckets[rank[i]].append(([rank[i]], graph.unary[offset[i] : offset[i + 1]]))
    variables, first = graph.variable.tolist(), graph.first.tolist()
    for f in range(graph.n_factors):
        check()
        scope = [rank[i] for i in variables[first[f] : first[f + 1]] if sizes[i] > 1]
        if scope:
            axes = sorted(range(len(scope)), key=scope.__getitem__)
            buckets[min(scope)].append((sorted(scope), graph.table(f).squeeze().transpose(axes)))
    for bucket in buckets:
        scope = sorted({r for ranks, _ in bucket for r in ranks})
        if len(scope) > 1:
            tables = [
                table.reshape([sizes[order[r]] if r in ranks else 1 for r in scope])
                for ranks, table in sorted(bucket, key=lambda item: (item[1].size, -item[0][-1]))
            ]
            message = np.empty([sizes[order[r]] for r in scope[1:]])
            _least_sum(tables, message, check)
            # Without its least entry a message stays small, so that a huge cost blurs no others.
            least = message.min()
            buckets[scope[1]].append((scope[1:], message - least if least < math.inf else message))
    chosen = [0] * len(order)
    for r in reversed(range(len(order))):
        check()
        rows = [table.T[tuple(chosen[later] for later in ranks[:0:-1])] for ranks, table in buckets[r]]
        chosen[r] = int(sum(rows[1:], rows[0]).argmin())
    return np.array([chosen[r] for r in rank], np.int32)


def _least_sum(tables: list[Array], out: Array, check: Check) -> None:
    """Set `out` to the least, along their first axis, of the sum of tables that broadcast together."""
    if out.size > 1 and out.size * len(tables[0]) > _STEP:  # in halves, along the first axis that has two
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
