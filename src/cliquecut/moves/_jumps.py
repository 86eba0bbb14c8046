"""Moves for convex costs: adding one step to any set of variables (Kolmogorov and Shioura, 2009).

If the unaries are convex and pairs cost a convex function of a - b, a labelling that no jump improves is
optimal. For pairs that cost w · |a - b|, `bisect` halves the range of every variable with each cut.
"""

import numpy as np

from cliquecut.moves._kinds import Fuse
from cliquecut.moves.engine import Engine

# One variable in this many tries a long step, to see if the step is worth a full cut. It is a prime, so that
# the probes do not line up in the columns of an image; its size is a round choice.
_PROBE_SPACING = 31


def _jump(engine: Engine, step: int, spacing: int = 1) -> Fuse:
    """Return the move that offers `label + step`, where that is a label, to one variable in `spacing`."""
    labels = engine.labels
    stepped = labels[::spacing] + np.int32(step)
    is_label = (stepped >= 0) & (stepped < engine.problem.n_labels)
    proposal = labels.copy()
    np.copyto(proposal[::spacing], stepped, where=is_label)
    return Fuse(proposal)


def jump_by(engine: Engine, step: int) -> None:
    """Jump up until that does not help, then down, and so on until neither does."""
    n_failures = 0  # directions in a row
    while n_failures < 2:
        n_failures += 1
        while engine.move(_jump(engine, step), ("jump", step)):
            n_failures = 1
        engine.mirror_flow(("jump", step), ("jump", -step))
        step = -step


def jump(engine: Engine) -> None:
    """Jump by steps that halve down to 1, from the longest at which single variables gain.

    A cut that finds nothing is the slowest, so long steps are not tried blindly.
    """
    # The longest step is the largest power of two within an eighth of the labels.
    step = 1 << max(0, (engine.problem.n_labels // 8).bit_length() - 1)
    while step > 1 and not _probe(engine, step):
        step //= 2
    while step:
        jump_by(engine, step)
        step //= 2


def _probe(engine: Engine, step: int) -> bool:
    """Offer a step up, or else down, to a few variables. Return True if any took it."""
    return any(engine.move(_jump(engine, sign * step, _PROBE_SPACING)) for sign in (1, -1))


def bisect(engine: Engine) -> None:
    """Halve every variable's range of labels with each cut (Hochbaum, 2001).

    That ends at the optimum if unaries are convex and pairs cost `w · |a - b|`.
    """
    problem = engine.problem
    low = np.zeros(problem.n_variables, np.int32)
    high = low + np.int32(problem.n_labels - 1)
    if problem.unary.inside is not None:
        high *= problem.unary.inside  # variables outside the mask stay at 0
    with engine.exploring() as place:
        while (low < high).any():
            is_open = low < high
            middle = (low + high) >> 1
            place(middle)
            engine.move(Fuse(middle + is_open), ("jump", 1))  # the key starts each cut from the last's flow
            has_risen = engine.labels > middle
            low = np.where(has_risen, middle + 1, low)
            high = np.where(has_risen, high, middle)
        place(low)
