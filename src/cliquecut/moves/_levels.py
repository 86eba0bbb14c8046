"""Moves on labels that are ordered levels, such as disparities, under a label-set cost.

A variable seldom gains from a distant level. So these moves offer it only the next levels in use, and take
far less time than expanding every label.

A level is dropped by sharing its variables between those two, and a level that stays may slide to an unused
neighbour.
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.moves._drops import Rise, drop_greedily
from cliquecut.moves._kinds import Fuse, Offer
from cliquecut.moves.engine import Engine

_SLIDING_LEVELS = 12  # the most used; each takes some four pricings. A round choice


def merge_levels(engine: Engine, least_loss: float) -> bool:
    """Drop the levels that do not pay for themselves. Return True if any went.

    Args:
        least_loss: what a variable is taken to lose by leaving its level. It rules out hopeless trials.
    """
    cost = engine.problem.label_set_cost
    assert cost is not None
    counts = _counts(engine)
    used = counts > 0
    finite_now, n_infinite_now = cost.cost(used)
    queue: list[tuple[Rise, int]] = []
    for level in np.flatnonzero(used).tolist():
        used[level] = False
        finite, n_infinite = cost.cost(used)
        used[level] = True
        if n_infinite < n_infinite_now:  # some levels must go, so all are priced before the cheapest does
            queue.append(((-1, -math.inf), level))
        elif finite_now - finite > least_loss * counts[level]:  # each goes if it gains, the rarest first
            queue.append(((0, counts[level]), level))
    with engine.ignoring_label_set():
        return drop_greedily(engine, queue, _share_out)


def _counts(engine: Engine) -> Array:
    """Return the number of variables at each level, (n_labels,)."""
    inside = engine.problem.unary.variables_inside()
    return np.bincount(engine.labels[inside], minlength=engine.problem.n_labels)


def _share_out(engine: Engine, level: int) -> bool:
    """Share a level's variables between the next levels in use on either side. Return False if none is."""
    used = np.flatnonzero(engine.problem.unary.used(engine.labels))
    beside = np.concatenate([used[used < level][-1:], used[used > level][:1]])
    if not len(beside):
        return False
    variables = _replace(engine, level, beside[0])
    engine.move(Offer(variables, np.full(len(variables), beside[-1], np.int32)))
    return True


def _replace(engine: Engine, level: int, other: int) -> Array:
    """Give the variables of one level another, whatever that costs. Return those variables."""
    inside = engine.problem.unary.variables_inside()
    labels = engine.labels.copy()
    variables = inside[labels[inside] == level]
    labels[variables] = other
    engine.impose(labels)
    return np.asarray(variables)


def step_between_levels(engine: Engine) -> None:
    """Offer every variable the next level in use above its own, and then the next below."""
    with engine.ignoring_label_set():
        for direction in (1, -1):
            levels = np.flatnonzero(_counts(engine)).astype(np.int32)
            ranks = np.searchsorted(levels, engine.labels) + direction
            engine.move(Fuse(levels[ranks.clip(0, len(levels) - 1)]))


def slide_levels(engine: Engine) -> None:
    """Replace each of the most used levels by an unused one next to it, for as long as the energy falls."""
    counts = _counts(engine)
    used = counts > 0
    for level in np.argsort(-counts, kind="stable")[: min(_SLIDING_LEVELS, used.sum())].tolist():
        for direction in (1, -1):
            while 0 <= (target := level + direction) < len(used) and not used[target]:
                if not _try_in_place_of(engine, level, target):
                    break
                used[level] = False
                used[target] = True
                level = target


def _try_in_place_of(engine: Engine, level: int, unused: int) -> bool:
    """Give the variables of one level another, and return True, if that lowers the energy."""
    old_energy = engine.energy
    _replace(engine, level, unused)
    engine.run.check()
    if engine.energy < old_energy:
        return True
    _replace(engine, unused, level)
    return False
