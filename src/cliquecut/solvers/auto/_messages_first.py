"""The default on a large grid of pairs: TRW-S proposes, moves polish, and the bound says when to stop.

Messages are many times cheaper than cuts, and soon rule out most labels of most variables. Expansions then
offer each label only where it is still plausible.
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.moves._schedules import expand_among
from cliquecut.moves.engine import Engine
from cliquecut.solvers._run import Run
from cliquecut.solvers.auto._facts import Facts
from cliquecut.solvers.messages._choice import precisions_for
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.messages._solvers import is_late

# Gaps are shares of what the energy lies above the sum of the least unaries, so a constant changes nothing.
# All figures were chosen on the Middlebury energies and on noisy volumes.
_METRIC_GAP = 0.011  # messages end when the bound seems this near its limit
_OTHER_GAP = 0.002  # ... and where expansions are inexact, and so mend less
SETTLED_GAP = 0.02  # within this, full moves gain next to nothing
_FEWEST_ITERATIONS = 4
_MOST_ITERATIONS = {True: 32, False: 96}  # by whether the pairs are metric
# A label is plausible if its belief is within one step of a typical pair of the least. A narrower margin
# ends higher, and a wider one no lower. A pair that can cost many steps widens the margin by this power.
_WIDENING = 0.25


def messages_then_moves(facts: Facts, until: float) -> None:
    run = facts.run
    grid = facts.grid
    assert grid is not None and grid.sizes is not None
    messages = Messages(grid, run, precisions_for(grid)[:1])
    _iterate(run, messages, is_metric=facts.structure.seems_metric)
    run.raise_bound(messages.lower_bound())
    if run.is_solved:
        return
    run.offer(messages.labels())
    run.step()
    if not run.note_step("expansion"):
        return
    floor = messages.least_unaries
    most_steps = grid.sizes.load / grid.most_seats / grid.sizes.step
    margin = grid.sizes.step * max(1.0, most_steps) ** _WIDENING
    plausible = _by_label(messages.plausible_labels(margin), run.labels)
    run.check()
    expand_among(Engine(run), plausible)
    facts.bound_vouches_for_moves = run.energy - run.bound <= SETTLED_GAP * (run.bound - floor)
    facts.is_settled = facts.bound_vouches_for_moves


def _iterate(run: Run, messages: Messages, *, is_metric: bool) -> None:
    """Iterate until the bound is near its limit. What is left falls about as 1/k after k iterations."""
    wanted_gap = _METRIC_GAP if is_metric else _OTHER_GAP
    previous = -math.inf
    for iteration in range(1, _MOST_ITERATIONS[is_metric] + 1):
        began = run.elapsed()
        bound = messages.iterate()
        left = iteration * (bound - previous)
        is_near = iteration >= _FEWEST_ITERATIONS and left <= wanted_gap * (bound - messages.least_unaries)
        if bound == math.inf or is_near or is_late(run, run.elapsed() - began):
            return
        previous = bound
        run.step()


def _by_label(is_plausible: Array, labels: Array) -> list[Array]:
    """List, for each label, the variables that have a choice and may take it.

    Args:
        is_plausible: (n_variables, n_labels) bool; it is changed.
        labels: (n_variables,): these stay plausible, so that a variable can return to its own.
    """
    n_variables, n_labels = is_plausible.shape
    is_plausible[np.arange(n_variables), labels] = True
    variables, offered = np.divmod(np.flatnonzero(is_plausible), n_labels)
    is_shared = variables[1:] == variables[:-1]
    has_choice = np.append(is_shared, False) | np.append(False, is_shared)
    offered = offered[has_choice].astype(np.min_scalar_type(n_labels))  # NumPy sorts narrow integers by radix
    by_label = variables[has_choice][np.argsort(offered, kind="stable")]
    return np.split(by_label, np.bincount(offered, minlength=n_labels).cumsum()[:-1])
