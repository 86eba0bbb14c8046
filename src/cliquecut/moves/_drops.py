"""The search over label sets that surrounds a solver's own moves."""

import heapq
import math
from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array, f64, kernel
from cliquecut.moves._engine import Engine
from cliquecut.moves._schedules import by_popularity, expand

_HEIRS = 8  # labels that compete, by expansion, for a dropped label's variables
_OPTIMISM = 0.5  # a drop is tried if it would gain at this share of its estimated price


def with_drops(engine: Engine, converge: Callable[[], None], *, settle: bool = True) -> None:
    """Run a solver's moves to convergence. Under a label-set cost, alternate them with drop moves.

    A move removes a label only if one other takes all its variables. A drop shares them among all.
    """
    if engine.network.label_set_cost is None:
        converge()
        return
    if settle and engine.run.is_cold and engine.problem.has_cliques:
        # The cheapest labels are noise that uses every label. The other terms clear most of it quickly.
        with engine.ignoring_label_set():
            expand(engine, by_popularity(engine))
    _drop_greedily(engine)
    if engine.run.best < engine.energy:
        engine.impose(engine.run.labels)
    while True:
        before = engine.energy[:2]
        converge()
        if engine.energy[:2] == before or not _drop_greedily(engine):
            return


def _drop_greedily(engine: Engine) -> bool:
    """Drop the label that gains most, while any does. Gains seldom grow, so old ones rank the trials."""
    queue, start = _promising(engine), engine.energy[:2]
    heapq.heapify(queue)
    while queue:
        label, before, cost = heapq.heappop(queue)[1], engine.labels.copy(), engine.energy
        if not _drop(engine, label):
            continue
        change = -math.inf if engine.energy.forbidden < cost.forbidden else engine.energy.finite - cost.finite
        gains = engine.energy.forbidden <= cost.forbidden and change < -engine.problem.scale.tolerance(
            cost.finite
        )
        if not gains or (queue and change > queue[0][0]):
            engine.impose(before)
            if gains:
                heapq.heappush(queue, (change, label))
        engine.run.check()
    return engine.energy[:2] != start


def _promising(engine: Engine) -> list[tuple[float, int]]:
    """An optimistic change of energy, if negative, for dropping each label in use."""
    problem, cost = engine.problem, engine.network.label_set_cost
    assert cost is not None
    used = problem.unary.used(engine.labels)
    optimism, now, queue = _OPTIMISM if problem.has_cliques else 1.0, cost.cost(used), []
    for label in np.flatnonzero(used).tolist():
        used[label] = False
        without = cost.cost(used)
        saving = math.inf if without[1] < now[1] else now[0] - without[0]
        if saving > 0 and (price := _reassign(engine, label, used)[1]) < math.inf:
            queue.append((optimism * price - saving, label))
        used[label] = True
        engine.run.check()
    return [entry for entry in queue if entry[0] < 0]


def _reassign(engine: Engine, label: int, heirs: Array) -> tuple[Array, float]:
    """The labelling with the label's variables given to their cheapest heirs, and what the unaries lose.

    Where cliques will make neighbours agree, the loss is that of giving each short run to one heir.
    """
    problem, labels = engine.problem, engine.labels.copy()
    holders = np.flatnonzero(
        (labels == label) & (True if problem.unary.inside is None else problem.unary.inside)
    )
    if not heirs.any() or not len(holders):
        return labels, math.inf
    candidates, run = np.flatnonzero(heirs), 8 if problem.has_cliques else 1
    return labels, _bequeath(problem.unary.costs, holders, candidates, run, labels, np.zeros(len(candidates)))


@kernel
def _bequeath(unary: Array, holders: Array, heirs: Array, run: int, labels: Array, sums: Array) -> float:
    total, alone, length = 0.0, 0.0, 0
    for position, u in enumerate(holders):
        held, least = f64(unary[u, labels[u]]), math.inf
        for k, heir in enumerate(heirs):
            loss = f64(unary[u, heir]) - held
            sums[k] += loss
            if loss < least:
                least, labels[u] = loss, heir
        alone, length = alone + least, length + 1
        if length == run or position + 1 == len(holders) or holders[position + 1] != u + 1:
            together = math.inf
            for k in range(len(sums)):
                together, sums[k] = min(together, sums[k]), 0.0
            total, alone, length = total + (together if together < math.inf else alone), 0.0, 0
    return total


def _drop(engine: Engine, label: int) -> bool:
    """Forbid a label and solve again without the label-set cost. False if that cannot be done."""
    problem = engine.problem
    heirs = problem.unary.used(engine.labels)
    heirs[label] = False
    labels, price = _reassign(engine, label, heirs)
    if price == math.inf:
        return False
    inherited = np.bincount(labels[labels != engine.labels], minlength=len(heirs))
    with engine.ignoring_label_set():
        engine.impose(labels)
        if problem.has_cliques:
            expand(engine, sorted(np.flatnonzero(heirs).tolist(), key=lambda heir: -inherited[heir])[:_HEIRS])
    return True
