"""The `proposals` option of SoSPD and fusion: checking it, and fusing its proposals until they stall."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import choice
from cliquecut._jit import Array
from cliquecut.moves._jumps import jump
from cliquecut.moves._kinds import Fuse
from cliquecut.moves._proposal_streams import (
    STRETCHES,
    blurred_and_random,
    gradient_steps,
    random_descents,
    random_jumps,
    random_smoothings,
    snapped_to_candidates,
    user_proposals,
)
from cliquecut.moves._schedules import expand
from cliquecut.moves.engine import Engine
from cliquecut.problem._problem import Problem

Proposals = str | Iterable[ArrayLike] | Callable[[Array, np.random.Generator], Any]
SCHEMES = ("expansion", "best_height", "gradient", "blur_random", "jump")

# When an endless stream stalls. These are round choices: a smaller share or a longer window runs longer.
_NEGLIGIBLE_SHARE = 1e-3  # of what all moves have gained; a window of moves that gains no more ends the run
_BLUR_WINDOW = 20  # moves
_RANDOM_WINDOW = 100  # moves
_TINY_GAIN = 1e-300  # stands for a gain that is too small to show in the energy, so that it still counts


def checked_proposals(proposals: Any) -> Proposals:
    if isinstance(proposals, str):
        return choice("proposals", proposals, SCHEMES)
    if not callable(proposals) and not isinstance(proposals, Iterable):
        raise TypeError(
            f"proposals must be a name, a list of labellings or a generator, found {type(proposals).__name__}"
        )
    return proposals  # type: ignore[no-any-return]


def is_best_height(proposals: Proposals) -> bool:
    return isinstance(proposals, str) and proposals == "best_height"


def pool_of(proposals: Proposals, problem: Problem) -> list[Array] | None:
    """Return the checked flat labellings if the proposals are a fixed collection of them, or else None."""
    if isinstance(proposals, str | Iterator) or callable(proposals):
        return None
    return [problem.unary.flat_labels(f"proposals[{i}]", labels) for i, labels in enumerate(proposals)]


def propose(engine: Engine, proposals: Proposals, patience: int, order: Iterable[int] | None = None) -> None:
    """Make the moves that `proposals` asks for. `"best_height"` needs duals, and is plain expansion here.

    Args:
        patience: a user's stream ends after this many useless proposals in a row.
        order: the labels to expand, if the moves are expansions; by default all, in numerical order.
    """
    pool = pool_of(proposals, engine.problem)
    if pool is not None:
        engine.forget_proofs()  # the user may have changed the labellings since the last run
        engine.converge([(("pool", i), Fuse(labels)) for i, labels in enumerate(pool)])
    elif not isinstance(proposals, str):
        _fuse_until_stalled(engine, user_proposals(engine, proposals), window=patience)
    elif proposals == "gradient":
        stream = snapped_to_candidates(engine, gradient_steps(engine))
        _fuse_until_stalled(engine, stream, window=len(STRETCHES), share=_NEGLIGIBLE_SHARE)
    elif proposals == "blur_random":
        stream = snapped_to_candidates(engine, blurred_and_random(engine))
        _fuse_until_stalled(engine, stream, window=_BLUR_WINDOW, share=_NEGLIGIBLE_SHARE)
    elif proposals == "jump":
        jump(engine)
    else:
        expand(engine, order)


def fuse_random_proposals(engine: Engine, until: float) -> None:
    """Fuse ever new proposals, until the run has taken `until` seconds or many in a row are of no use."""

    def in_turn() -> Iterator[Array]:
        streams = itertools.cycle([random_jumps(engine), random_descents(engine), random_smoothings(engine)])
        while engine.run.elapsed() < until:
            yield next(next(streams))

    _fuse_until_stalled(engine, snapped_to_candidates(engine, in_turn()), window=_RANDOM_WINDOW)


def fuse_with_opposite(engine: Engine) -> None:
    """With two labels, apply roof duality to the whole model until that gains next to nothing.

    In a large model each random improve step finds a little more, so waiting for no gain would take long.
    """

    def opposites() -> Iterator[Array]:
        while not engine.run.is_solved:
            yield 1 - engine.labels

    _fuse_until_stalled(engine, opposites(), window=1, share=2 * _NEGLIGIBLE_SHARE)


def _fuse_until_stalled(
    engine: Engine, proposals: Iterator[Array], *, window: int, share: float = 0.0
) -> None:
    """Fuse proposals until the last `window` of them gain at most `share` of what all have gained."""
    recent_gains: deque[float] = deque(maxlen=window)
    total_gain = 0.0
    # The total counts only up to this, so that leaving one huge cost does not make all else look negligible.
    typical_energy = engine.problem.n_variables * engine.problem.scale.typical
    for proposal in proposals:
        gain = _fuse(engine, proposal)
        recent_gains.append(gain)
        if gain < math.inf:
            total_gain += gain
        if len(recent_gains) == window and sum(recent_gains) <= share * min(total_gain, typical_energy):
            return


def _fuse(engine: Engine, proposal: Array) -> float:
    """Make one fusion move, and return by how much the energy fell."""
    old_energy = engine.energy.value
    if not engine.move(Fuse(proposal)):
        return 0.0
    if old_energy == math.inf:
        return math.inf
    return max(old_energy - engine.energy.value, _TINY_GAIN)
