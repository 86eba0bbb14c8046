"""Descent on real values, which are rounded to labels.

As in Adam (Kingma and Ba, 2015), each variable moves by its mean slope over the mean size of its slopes. That
ratio has no unit, so a step's length is a number of labels whatever the costs are, and a variable that its
data hold tightly does not slow one that has none.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import Check
from cliquecut.model._rows import DenseRows, cost_of
from cliquecut.model._sums import Energy
from cliquecut.problem._problem import Mapper, Problem
from cliquecut.solvers.starts._nearest import from_nearest_data
from cliquecut.solvers.starts.descent._slopes import CliqueRises
from cliquecut.solvers.starts.descent._valleys import Valleys

# Tuned on denoising and inpainting under many priors. Denoising ends much the same for weights of 0.1 to 0.3,
# first lengths up to 1/16, and rounds of 4 to 8 steps.
_NEWEST_WEIGHT = 0.2  # of the newest slope in the running means
_FIRST_LENGTH = 1 / 32  # of the label range: the longest step at first
_LAST_LENGTH = 0.1  # in labels: the descent ends when the longest step is shorter
_STEPS_A_ROUND = 8
_STALL = 1e-3  # of all that was gained: a round that gains no more halves the steps
_MOST_ROUNDS = 200  # a dozen is usual


class _State(NamedTuple):
    """The descent's arrays, each (n_variables,)."""

    values: Array  # real numbers within the allowed labels
    labels: Array  # int32: the values, rounded
    neighbours: Array  # int32: the label on the value's other side, or its own if no other is allowed
    rises: Array  # the energy with the neighbour, less that with the label
    mean_slopes: Array
    mean_sizes: Array  # of the slopes


def descend(
    problem: Problem, valleys: Valleys, check: Check, mapper: Mapper = map
) -> Iterator[tuple[Array, Energy]]:
    """Descend from the cheapest labels, and yield a labelling with its energy after each round of steps.

    Args:
        mapper: works like `map`, and may share the cliques among threads.
    """
    rows = problem.unary.rows
    assert isinstance(rows, DenseRows)
    start = from_nearest_data(problem, valleys.bottoms, valleys.has_data, check)
    state = _State(
        values=start.astype(np.float64),
        labels=start.copy(),
        neighbours=start.copy(),
        rises=np.zeros(len(start)),
        mean_slopes=np.zeros(len(start)),
        mean_sizes=np.zeros(len(start)),
    )
    clique_rises = CliqueRises(problem, check, mapper)
    first_energy = problem.energy(start)
    last_energy = first_energy
    length = max(1.0, _FIRST_LENGTH * problem.n_labels)
    _step(rows, valleys, state, 0.0)  # finds the first neighbours
    for _ in range(_MOST_ROUNDS):
        for _ in range(_STEPS_A_ROUND):
            clique_rises.add(state.labels, state.neighbours, state.rises)
            _step(rows, valleys, state, length)
        energy = problem.price(state.labels)
        yield state.labels.copy(), energy
        # The total counts only up to the energy, so that leaving a very poor start dwarfs no later gain.
        total_gain = max(0.0, min(first_energy - energy.value, abs(energy.value)))
        if not last_energy - energy.value > _STALL * total_gain:
            length /= 2
            if length < _LAST_LENGTH:
                return
        last_energy = energy.value


@kernel
def _step(unary: DenseRows, valleys: Valleys, state: _State, length: float) -> None:
    """Move each value by up to `length` labels, round it, and set its rise to that of its unary cost."""
    for u in range(len(state.values)):
        slope = state.rises[u] * (state.neighbours[u] - state.labels[u])
        mean_slope = state.mean_slopes[u] + _NEWEST_WEIGHT * (slope - state.mean_slopes[u])
        mean_size = state.mean_sizes[u] + _NEWEST_WEIGHT * (abs(slope) - state.mean_sizes[u])
        state.mean_slopes[u] = mean_slope
        state.mean_sizes[u] = mean_size
        ratio = mean_slope / mean_size
        state.values[u] -= length * ratio if abs(ratio) < math.inf else 0.0  # it is NaN without any slope
    for u in range(len(state.values)):
        lowest = valleys.lowest[u]
        highest = valleys.highest[u]
        value = min(max(state.values[u], lowest), highest)
        label = np.int32(value + 0.5)
        below = max(min(np.int32(value), highest - 1), lowest)
        above = min(below + 1, highest)
        state.values[u] = value
        state.labels[u] = label
        state.neighbours[u] = below + above - label
    # The costs lie far apart in memory. In a short loop of their own, many are fetched at once.
    for u in range(len(state.values)):
        rise = cost_of(unary, u, state.neighbours[u]) - cost_of(unary, u, state.labels[u])
        state.rises[u] = rise if abs(rise) < math.inf else 0.0
