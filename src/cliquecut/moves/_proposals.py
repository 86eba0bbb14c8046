"""Where moves come from. Each scheme makes moves on an engine until it has nothing more to offer."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import choice
from cliquecut._jit import Array, kernel
from cliquecut.model._rows import SparseRows, entry_of, length_of, place_of
from cliquecut.moves._gradient import Gradient
from cliquecut.moves._jumps import jump
from cliquecut.moves._kinds import Fuse
from cliquecut.moves._schedules import expand
from cliquecut.moves.engine import Engine
from cliquecut.problem._problem import Problem

Proposals = str | Iterable[ArrayLike] | Callable[[Array, np.random.Generator], Any]
SCHEMES = ("expansion", "best_height", "gradient", "blur_random", "jump")

# A scheme that never repeats itself ends once its last few moves gain this share of what all have gained.
_NEGLIGIBLE = 1e-3
# Gradient steps. Noise is seldom more than a few hundredths of the range, so the first moves that far.
_FIRST_STEP = 1 / 25 / 1.25
_STRETCHES = (1.2, 0.7, 0.3)  # in turn, since no one length suits all variables; a round of no use ends it
_HALF_LIFE = 30  # steps after which they are half as long, about as many as a denoising takes
_STEEPEST = 10  # medians: clipping there keeps a few very steep variables from stalling all the others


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
    """The flat labellings, if the proposals are a fixed collection of them."""
    if isinstance(proposals, str | Iterator) or callable(proposals):
        return None
    return [problem.unary.flat_labels(f"proposals[{i}]", labels) for i, labels in enumerate(proposals)]


def fuse_random_proposals(engine: Engine, until: float) -> None:
    """Fuse ever new proposals, until the clock says so or a hundred in a row are of no use."""
    streams = itertools.cycle([_jumps(engine), _descents(engine), _smoothed(engine)])
    labellings = (
        next(stream) for stream in itertools.takewhile(lambda _: engine.run.elapsed() < until, streams)
    )
    _until_stalled(engine, _among_candidates(engine, labellings), 100, 0.0)


def fuse_with_opposite(engine: Engine) -> None:
    """With two labels, apply roof duality to the whole model until that gains next to nothing.

    In a large model each random improve step finds a little more, so waiting for no gain would take long.
    """
    rounds = itertools.takewhile(lambda _: not engine.run.is_solved, itertools.count())
    _until_stalled(engine, (1 - engine.labels for _ in rounds), 1, 2 * _NEGLIGIBLE)


def _jumps(engine: Engine) -> Iterator[Array]:
    """Every variable's label plus one step: mostly a small one."""
    last, rng = engine.problem.n_labels - 1, engine.run.rng
    for sign in itertools.cycle((1, -1)):
        step = sign * int(max(2, last / 8) ** (rng.random() ** 2))
        yield np.clip(engine.labels + np.int32(step), 0, last)


def _descents(engine: Engine) -> Iterator[Array]:
    """Steps of about one label against the gradient."""
    problem, gradient = engine.problem, Gradient(engine.problem)
    while True:
        slope = gradient(engine.labels)
        step = np.rint(slope / (np.abs(slope).mean() or 1.0) * engine.run.rng.uniform(0.3, 2))
        yield np.clip(engine.labels - step, 0, problem.n_labels - 1).astype(np.int32)


def _smoothed(engine: Engine) -> Iterator[Array]:
    """Part of the way towards a blurred labelling, or away from it."""
    from scipy.ndimage import gaussian_filter

    problem, rng = engine.problem, engine.run.rng
    while True:
        labels = engine.labels.reshape(problem.shape).astype(np.float32)
        labels += (gaussian_filter(labels, rng.uniform(0.4, 2)) - labels) * rng.uniform(-1, 1)
        yield np.rint(labels).clip(0, problem.n_labels - 1).astype(np.int32).ravel()


def propose(engine: Engine, proposals: Proposals, patience: int, order: Iterable[int] | None = None) -> None:
    """Run any scheme but best height, which needs duals."""
    pool = pool_of(proposals, engine.problem)
    if pool is not None:
        engine.forget_proofs()  # the user may have changed the labellings since the last run
        engine.converge([(("pool", i), Fuse(labels)) for i, labels in enumerate(pool)])
    elif not isinstance(proposals, str):
        _until_stalled(engine, _users(engine, proposals), patience, 0.0)
    elif proposals == "gradient":
        _until_stalled(
            engine, _among_candidates(engine, gradient_steps(engine)), len(_STRETCHES), _NEGLIGIBLE
        )
    elif proposals == "blur_random":
        _until_stalled(engine, _among_candidates(engine, _blurred_and_random(engine)), 20, _NEGLIGIBLE)
    elif proposals == "jump":
        jump(engine)
    else:
        expand(engine, order)


def _until_stalled(engine: Engine, labellings: Iterator[Array], window: int, share: float) -> None:
    recent: deque[float] = deque(maxlen=window)
    total, ordinary = 0.0, engine.problem.n_variables * engine.problem.scale.typical
    for labels in labellings:
        before = engine.energy.value
        changed = engine.move(Fuse(labels))
        gain = (
            0.0 if not changed else np.inf if before == np.inf else max(before - engine.energy.value, 1e-300)
        )
        recent.append(gain)
        total += gain if gain < np.inf else 0.0
        if len(recent) == window and sum(recent) <= share * min(total, ordinary):
            return


def _among_candidates(engine: Engine, labellings: Iterator[Array]) -> Iterator[Array]:
    """With sparse unaries few proposed labels are candidates, so each gives way to one that is."""
    rows = engine.problem.unary.rows
    for proposal in labellings:
        if isinstance(rows, SparseRows):
            _snap(rows, engine.labels, proposal)
        yield proposal


@kernel
def _snap(rows: SparseRows, labels: Array, proposal: Array) -> None:
    """Overwrite each proposed change with the nearest candidate in its direction, if there is one."""
    for u in range(len(labels)):
        label, wanted = labels[u], proposal[u]
        place = place_of(rows, u, wanted)
        below = entry_of(rows, u, place)[0]
        above = entry_of(rows, u, min(place + 1, length_of(rows, u) - 1))[0]
        if wanted != label:
            goes_above = below == label or (above != label and above - wanted < wanted - below)
            proposal[u] = above if goes_above and wanted > below else below


def gradient_steps(engine: Engine) -> Iterator[Array]:
    """Steps against the gradient that shrink, and vary in length."""
    problem = engine.problem
    gradient, rate = Gradient(problem), 0.0
    for t, stretch in enumerate(itertools.cycle(_STRETCHES)):
        slope = gradient(engine.labels)
        if not rate and slope.any():
            steepness = np.abs(slope[slope != 0])
            usual = np.minimum(steepness, _STEEPEST * np.median(steepness)).mean()
            rate = max(0.8, problem.n_labels * _FIRST_STEP) / usual  # less would round to no step
        step = np.rint(slope * (rate * stretch * _HALF_LIFE / (_HALF_LIFE + t)))
        yield np.clip(engine.labels - step, 0, problem.n_labels - 1).astype(np.int32)


def _blurred_and_random(engine: Engine) -> Iterator[Array]:
    """In turn: the labelling blurred, with noise that shrinks, and uniformly random labels."""
    from scipy.ndimage import gaussian_filter

    problem, rng = engine.problem, engine.run.rng
    for t in itertools.count():
        blurred = gaussian_filter(
            engine.labels.reshape(problem.shape).astype(np.float32), (0.5625, 2.0)[t % 2]
        )
        spread = max(1.0, problem.n_labels / 8 * 7 / (7 + t))
        noisy = blurred.ravel() + rng.uniform(-spread, spread, problem.n_variables)
        yield np.clip(np.rint(noisy), 0, problem.n_labels - 1).astype(np.int32)
        yield rng.integers(problem.n_labels, size=problem.n_variables, dtype=np.int32)


def _users(engine: Engine, source: Any) -> Iterator[Array]:
    unary = engine.problem.unary
    current = unary.shaped_labels(engine.labels)
    shown = current.view()
    shown.flags.writeable = False
    if callable(source):
        first = source(shown, engine.run.rng)
        again = (source(shown, engine.run.rng) for _ in itertools.count())
        labellings = first if isinstance(first, Iterator) else itertools.chain([first], again)
    else:
        labellings = source
    for labels in labellings:
        if labels is None:
            return
        yield unary.flat_labels("proposal", labels)
        current[...] = unary.shaped_labels(engine.labels)
