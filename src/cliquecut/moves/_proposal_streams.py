"""Endless streams of proposals for fusion moves. Each is made from the engine's labels at that moment.

A proposal is a labelling, (n_variables,) int32. The built-in streams treat labels as ordered values.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut.model._rows import SparseRows, entry_of, length_of, place_of
from cliquecut.moves._gradient import Gradient
from cliquecut.moves.engine import Engine

# Gradient steps. These values are estimates for denoising images.
# A typical variable's step before stretching, as a share of the label range: noise is seldom more than that.
_FIRST_STEP_SHARE = 1 / 25 / 1.25
_LEAST_FIRST_STEP = 0.8  # in labels; less would round to no step
STRETCHES = (1.2, 0.7, 0.3)  # factors on the step, used in turn, since no one length suits all variables
_HALF_LIFE = 30  # steps after which they are half as long: about as many as a denoising takes
_STEEPEST = 10  # in median slopes; clipping there keeps a few steep variables from stalling all the others

# Blurred proposals. These values change the search's speed and its end, but never its validity.
_BLUR_SIGMAS = (0.5625, 2.0)  # in pixels, used in turn: one for fine detail and one for coarse
_NOISE_SHARE = 1 / 8  # the first noise's amplitude, as a share of the label range
_NOISE_HALF_LIFE = 7  # blurred proposals after which the noise is half as strong


def gradient_steps(engine: Engine) -> Iterator[Array]:
    """Yield steps against the gradient, which shrink over time and vary in length."""
    problem = engine.problem
    gradient = Gradient(problem)
    rate = 0.0  # labels per unit of slope, set by the first slope that is not zero
    for t, stretch in enumerate(itertools.cycle(STRETCHES)):
        slope = gradient(engine.labels)
        if not rate and slope.any():
            steepness = np.abs(slope[slope != 0])
            typical_slope = np.minimum(steepness, _STEEPEST * np.median(steepness)).mean()
            rate = max(_LEAST_FIRST_STEP, problem.n_labels * _FIRST_STEP_SHARE) / typical_slope
        step = np.rint(slope * (rate * stretch * _HALF_LIFE / (_HALF_LIFE + t)))
        yield np.clip(engine.labels - step, 0, problem.n_labels - 1).astype(np.int32)


def blurred_and_random(engine: Engine) -> Iterator[Array]:
    """Yield in turn the labelling blurred, with noise that shrinks, and uniformly random labels."""
    from scipy.ndimage import gaussian_filter

    problem = engine.problem
    rng = engine.run.rng
    for t, sigma in enumerate(itertools.cycle(_BLUR_SIGMAS)):
        blurred = gaussian_filter(engine.labels.reshape(problem.shape).astype(np.float32), sigma)
        amplitude = max(1.0, problem.n_labels * _NOISE_SHARE * _NOISE_HALF_LIFE / (_NOISE_HALF_LIFE + t))
        noisy = blurred.ravel() + rng.uniform(-amplitude, amplitude, problem.n_variables)
        yield np.clip(np.rint(noisy), 0, problem.n_labels - 1).astype(np.int32)
        yield rng.integers(problem.n_labels, size=problem.n_variables, dtype=np.int32)


def random_jumps(engine: Engine) -> Iterator[Array]:
    """Yield every label plus one random step, up and down in turn. Most steps are short."""
    last_label = engine.problem.n_labels - 1
    longest = max(2, last_label / 8)
    rng = engine.run.rng
    for sign in itertools.cycle((1, -1)):
        step = sign * int(longest ** (rng.random() ** 2))
        yield np.clip(engine.labels + np.int32(step), 0, last_label)


def random_descents(engine: Engine) -> Iterator[Array]:
    """Yield steps against the gradient, of a random length that averages about one label."""
    problem = engine.problem
    gradient = Gradient(problem)
    while True:
        slope = gradient(engine.labels)
        mean_slope = np.abs(slope).mean() or 1.0
        length = engine.run.rng.uniform(0.3, 2)  # in labels, at the mean slope
        step = np.rint(slope / mean_slope * length)
        yield np.clip(engine.labels - step, 0, problem.n_labels - 1).astype(np.int32)


def random_smoothings(engine: Engine) -> Iterator[Array]:
    """Yield labellings part of the way towards a blurred copy, or away from it."""
    from scipy.ndimage import gaussian_filter

    problem = engine.problem
    rng = engine.run.rng
    while True:
        labels = engine.labels.reshape(problem.shape).astype(np.float32)
        sigma = rng.uniform(0.4, 2)  # in pixels
        share = rng.uniform(-1, 1)  # of the way to the blurred copy
        labels += (gaussian_filter(labels, sigma) - labels) * share
        yield np.rint(labels).clip(0, problem.n_labels - 1).astype(np.int32).ravel()


def user_proposals(engine: Engine, source: Any) -> Iterator[Array]:
    """Yield the checked labellings of a user's iterator, function or generator function, until a None."""
    unary = engine.problem.unary
    current = unary.shaped_labels(engine.labels)
    read_only = current.view()  # what the user's function sees; it follows the engine
    read_only.flags.writeable = False
    labellings = source
    if callable(source):
        first = source(read_only, engine.run.rng)
        if isinstance(first, Iterator):
            labellings = first
        else:
            later = (source(read_only, engine.run.rng) for _ in itertools.count())
            labellings = itertools.chain([first], later)
    for labels in labellings:
        if labels is None:
            return
        yield unary.flat_labels("proposal", labels)
        current[...] = unary.shaped_labels(engine.labels)


def snapped_to_candidates(engine: Engine, proposals: Iterator[Array]) -> Iterator[Array]:
    """Yield the proposals, moved to listed labels if the unaries are sparse, since few would be listed."""
    rows = engine.problem.unary.rows
    for proposal in proposals:
        if isinstance(rows, SparseRows):
            _snap(rows, engine.labels, proposal)
        yield proposal


@kernel
def _snap(rows: SparseRows, labels: Array, proposal: Array) -> None:
    """Replace each proposed change by the nearest candidate in its direction, if there is one.

    Args:
        labels: (n_variables,) the current labels.
        proposal: (n_variables,), updated in place.
    """
    for u in range(len(labels)):
        label = labels[u]
        wanted = proposal[u]
        place = place_of(rows, u, wanted)
        below = entry_of(rows, u, place)[0]
        above = entry_of(rows, u, min(place + 1, length_of(rows, u) - 1))[0]
        if wanted != label:
            is_above_nearer = above != label and above - wanted < wanted - below
            goes_above = wanted > below and (below == label or is_above_nearer)
            proposal[u] = above if goes_above else below
