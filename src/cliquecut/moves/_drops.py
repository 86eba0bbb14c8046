"""The search over label sets that surrounds a solver's own moves."""

import heapq
import math
from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut.model._rows import Rows, cost_of, entry_of, length_of
from cliquecut.moves._schedules import by_popularity, expand
from cliquecut.moves.engine import Engine

_HEIRS = 8  # labels that compete, by expansion, for a dropped label's variables
_OPTIMISM = 0.5  # a drop is tried if it would gain at this share of its estimated price


def with_drops(engine: Engine, converge: Callable[[], None], *, settle: bool = True) -> None:
    """Run a solver's moves to convergence. Under a label-set cost, alternate them with drop moves.

    A move removes a label only if one other takes all its variables. A drop shares them among all.
    """
    if engine.label_set_cost is None:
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
    problem, cost = engine.problem, engine.label_set_cost
    assert cost is not None
    labels, inside = engine.labels.copy(), problem.unary.inside
    used = problem.unary.used(labels)
    variables = np.arange(len(labels)) if inside is None else np.flatnonzero(inside)
    by_label = variables[np.argsort(labels[variables], kind="stable")]
    each = np.split(by_label, np.bincount(labels[variables], minlength=len(used))[used].cumsum())[:-1]
    optimism, now, queue = _OPTIMISM if problem.has_cliques else 1.0, cost.cost(used), []
    for label, holders in zip(np.flatnonzero(used).tolist(), each, strict=True):
        used[label] = False
        without = cost.cost(used)
        saving = math.inf if without[1] < now[1] else now[0] - without[0]
        if saving > 0 and (price := _reassign(engine, holders, used, labels)) < math.inf:
            queue.append((optimism * price - saving, label))
        used[label] = True
        engine.run.check()
    return [entry for entry in queue if entry[0] < 0]


def _reassign(engine: Engine, holders: Array, heirs: Array, labels: Array) -> float:
    """Give the holders of one label, in `labels`, to their cheapest heirs. Returns what the unaries lose.

    Where cliques will make neighbours agree, the loss is that of giving each short run to one heir.
    """
    run = 8 if engine.problem.has_cliques else 1
    return _bequeath(engine.problem.unary.rows, holders, heirs, run, labels) if len(holders) else math.inf


@kernel
def _bequeath(unary: Rows, holders: Array, heirs: Array, run: int, labels: Array) -> float:
    """As `_reassign`, for runs of up to `run` consecutive variables. `heirs` is a mask of labels."""
    total, alone, first, dropped = 0.0, 0.0, 0, labels[holders[0]]
    for position, u in enumerate(holders):
        labels[u], loss = _best_heir(unary, holders[position : position + 1], heirs, dropped)
        alone, end = alone + loss, position + 1
        if end - first == run or end == len(holders) or holders[end] != u + 1:
            together = _best_heir(unary, holders[first:end], heirs, dropped)[1] if end > first + 1 else alone
            total, alone, first = total + (together if together < math.inf else alone), 0.0, end
    return total


@helper
def _best_heir(unary: Rows, holders: Array, heirs: Array, dropped: int) -> tuple[int, float]:
    """The one heir to which these holders lose least, and that loss; inf if none suits them all."""
    best, least = dropped, math.inf
    for place in range(length_of(unary, holders[0])):
        heir = entry_of(unary, holders[0], place)[0]
        if heirs[heir]:
            loss = 0.0
            for u in holders:
                loss += cost_of(unary, u, heir) - cost_of(unary, u, dropped)
            if loss < least:
                best, least = heir, loss
    return best, least


def _drop(engine: Engine, label: int) -> bool:
    """Forbid a label and solve again without the label-set cost. False if that cannot be done."""
    problem = engine.problem
    labels, inside = engine.labels.copy(), problem.unary.inside
    heirs = problem.unary.used(labels)
    heirs[label] = False
    holders = np.flatnonzero((labels == label) & (True if inside is None else inside))
    if _reassign(engine, holders, heirs, labels) == math.inf:
        return False
    inherited = np.bincount(labels[holders], minlength=len(heirs))
    ranked = np.flatnonzero(heirs)[np.argsort(-inherited[heirs], kind="stable")]
    with engine.ignoring_label_set():
        engine.impose(labels)
        if problem.has_cliques:
            expand(engine, ranked[:_HEIRS].tolist())
    return True
