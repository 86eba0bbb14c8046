"""Moves for convex costs: adding one step to any set of variables (Kolmogorov and Shioura, 2009)."""

import numpy as np

from cliquecut.moves._kinds import Fuse
from cliquecut.moves.engine import Engine

_PROBED = 31  # one variable in this many tries a long step by itself; a prime, so that it follows no row


def _jump(engine: Engine, step: int, every: int = 1) -> Fuse:
    labels = engine.labels
    proposal, moved = labels.copy(), labels[::every] + np.int32(step)
    np.copyto(proposal[::every], moved, where=(moved >= 0) & (moved < engine.problem.n_labels))
    return Fuse(proposal)


def jump_by(engine: Engine, step: int) -> None:
    """Jump up until that does not help, then down, and so on until neither does."""
    failures = 0
    while failures < 2:
        failures += 1
        while engine.move(_jump(engine, step), ("jump", step)):
            failures = 1
        engine.mirror_flow(("jump", step), ("jump", -step))
        step = -step


def jump(engine: Engine) -> None:
    """Steps that halve down to 1, from the longest at which single variables gain.

    A cut that finds nothing is the slowest, so long steps are not tried blindly.
    """
    step = 1 << max(0, (engine.problem.n_labels // 8).bit_length() - 1)
    while step > 1 and not any(engine.move(_jump(engine, way * step, _PROBED)) for way in (1, -1)):
        step //= 2
    while step:
        jump_by(engine, step)
        step //= 2


def bisect(engine: Engine) -> None:
    """Halve every variable's range of labels with each cut (Hochbaum, 2001).

    That ends at the optimum if unaries are convex and pairs cost `w · |a - b|`.
    """
    low = np.zeros(engine.problem.n_variables, np.int32)
    high = low + np.int32(engine.problem.n_labels - 1)
    if (inside := engine.problem.unary.inside) is not None:
        high *= inside
    with engine.exploring() as place:
        while (is_open := low < high).any():
            middle = (low + high) >> 1
            place(middle)
            engine.move(Fuse(middle + is_open), ("jump", 1))  # from the flow of the last
            rose = engine.labels > middle
            low, high = np.where(rose, middle + 1, low), np.where(rose, high, middle)
        place(low)
