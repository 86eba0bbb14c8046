"""Drop moves, which search over the set of labels in use under a label-set cost.

An expansion removes a label only if one other label takes all its variables. A drop forbids the label, shares
its variables among all labels that remain, and is undone unless the energy falls.
"""

import heapq
import math
from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut.model._rows import Rows, cost_of, entry_of, length_of
from cliquecut.model._sums import Energy
from cliquecut.moves._kinds import Offer
from cliquecut.moves._schedules import by_popularity, expand
from cliquecut.moves.engine import Engine
from cliquecut.problem._problem import Problem

# These three are round choices. Raising the first, or lowering the others, searches harder and more slowly.
_N_COMPETITORS = 8  # labels that compete, by expansion, for a dropped label's variables
_OPTIMISM = 0.5  # with cliques, a drop is tried if it would gain at this share of its estimated price
_SEGMENT = 8  # with cliques, the estimate supposes that this many adjacent variables share one label

# A change of energy: the sign of the change in broken hard constraints, and then the change in finite costs.
Rise = tuple[int, float]


def with_drops(engine: Engine, converge: Callable[[], None], *, denoise: bool = True) -> None:
    """Run a solver's moves to convergence. Under a label-set cost, alternate them with drop moves.

    Args:
        converge: makes the solver's moves until none helps.
        denoise: on a cold start, first make expansions that ignore the label-set cost.
    """
    run = engine.run
    if engine.label_set_cost is None:
        converge()
        return
    if denoise and run.is_cold and engine.problem.has_cliques:
        # The cheapest labels are noise that uses every label. The other terms clear most of it quickly.
        with engine.ignoring_label_set():
            expand(engine, by_popularity(engine))
    drop_labels(engine)
    if run.best < engine.energy:
        engine.impose(run.labels)
    while True:
        old_energy = engine.energy
        converge()
        if _is_same(engine.energy, old_energy) or not drop_labels(engine):
            return


def _is_same(energy: Energy, other: Energy) -> bool:
    """Return True if two energies are equal but for what rounding lost."""
    return energy.forbidden == other.forbidden and energy.finite == other.finite


def drop_labels(engine: Engine) -> bool:
    """Drop labels while that gains, and return True if any did."""
    return drop_greedily(engine, _promising_drops(engine), _drop)


def drop_greedily(engine: Engine, queue: list[tuple[Rise, int]], drop: Callable[[Engine, int], bool]) -> bool:
    """Drop the label that gains most, while any gains. Return True if the energy changed.

    This is the lazy greedy method: gains seldom grow, so old ones rank the trials.

    Args:
        queue: labels, each after an estimate of its drop. It is used up.
        drop: takes a label out of use, or returns False and changes nothing.
    """
    first_energy = engine.energy
    heapq.heapify(queue)
    while queue:
        _, label = heapq.heappop(queue)
        old_labels = engine.labels.copy()
        old_energy = engine.energy
        if not drop(engine, label):
            continue
        rise = _rise(old_energy, engine.energy)
        is_gain = rise < (0, -engine.problem.scale.tolerance(old_energy.finite))
        if not is_gain:
            engine.impose(old_labels)
        elif queue and rise > queue[0][0]:  # another drop may gain more, so this one waits its turn
            engine.impose(old_labels)
            heapq.heappush(queue, (rise, label))
        engine.run.check()
    return not _is_same(engine.energy, first_energy)


def _rise(old: Energy, new: Energy) -> Rise:
    return int(np.sign(new.forbidden - old.forbidden)), new.finite - old.finite


def _promising_drops(engine: Engine) -> list[tuple[Rise, int]]:
    """Return an optimistic rise of the energy, and the label, for each label whose drop might gain."""
    problem = engine.problem
    label_set_cost = engine.label_set_cost
    assert label_set_cost is not None
    labels = engine.labels.copy()
    used = problem.unary.used(labels)
    finite_now, n_infinite_now = label_set_cost.cost(used)
    optimism = _OPTIMISM if problem.has_cliques else 1.0

    drops = []
    used_labels = np.flatnonzero(used).tolist()
    for label, variables in zip(used_labels, _variables_by_label(problem, labels, used), strict=True):
        used[label] = False
        finite, n_infinite = label_set_cost.cost(used)
        mends = n_infinite < n_infinite_now
        saving = finite_now - finite
        if mends or saving > 0:
            rise = optimism * _reassign(problem, variables, used, labels) - saving
            if rise < (math.inf if mends else 0):
                drops.append(((-int(mends), rise), label))
        used[label] = True
        engine.run.check()
    return drops


def _variables_by_label(problem: Problem, labels: Array, used: Array) -> list[Array]:
    """Return the variables inside the mask that have each used label, in rising order."""
    variables = problem.unary.variables_inside()
    by_label = variables[np.argsort(labels[variables], kind="stable")]
    counts = np.bincount(labels[variables], minlength=len(used))
    return np.split(by_label, counts[used].cumsum())[:-1]


def _drop(engine: Engine, label: int) -> bool:
    """Forbid a label and solve again without the label-set cost. Return False if that cannot be done."""
    problem = engine.problem
    labels = engine.labels.copy()
    allowed = problem.unary.used(labels)
    allowed[label] = False
    has_label = labels == label
    if problem.unary.inside is not None:
        has_label &= problem.unary.inside
    variables = np.flatnonzero(has_label)
    if _reassign(problem, variables, allowed, labels) == math.inf:
        return False

    n_received = np.bincount(labels[variables], minlength=len(allowed))
    competitors = np.flatnonzero(allowed)[np.argsort(-n_received[allowed], kind="stable")]
    with engine.ignoring_label_set():
        engine.impose(labels)
        if problem.has_cliques:
            _compete(engine, competitors[:_N_COMPETITORS].tolist(), variables)
    return True


def _compete(engine: Engine, labels: list[int], variables: Array) -> None:
    """Let some labels compete for the `variables` of a dropped one."""
    if engine.run.is_cold:
        expand(engine, labels)
        return
    # After a start, the rest of the labelling has settled, and a second sweep seldom gains.
    for label in labels:
        engine.move(Offer(variables, np.full(len(variables), label, np.int32)))


def _reassign(problem: Problem, variables: Array, allowed: Array, labels: Array) -> float:
    """Call `_relabel_variables` with the segment that suits the problem. Return inf for no variables."""
    if not len(variables):
        return math.inf
    segment = _SEGMENT if problem.has_cliques else 1
    return _relabel_variables(problem.unary.rows, variables, allowed, segment, labels)


@kernel
def _relabel_variables(unary: Rows, variables: Array, allowed: Array, segment: int, labels: Array) -> float:
    """Move the variables of a dropped label to their cheapest allowed labels, and estimate the cost.

    Args:
        variables: (n,) ascending; all have the dropped label.
        allowed: (n_labels,) bool.
        segment: up to this many adjacent variables are priced as if they had to share one label.
        labels: (n_variables,), updated in place.

    Returns:
        The estimated rise of the unary costs; inf if some variable has no allowed label.
    """
    dropped = labels[variables[0]]
    total = 0.0
    first = 0  # the position at which the current segment starts
    rise_apart = 0.0  # of the current segment, if each variable chooses for itself
    for position, u in enumerate(variables):
        end = position + 1
        label, rise = _cheapest_shared_label(unary, variables[position:end], allowed, dropped)
        labels[u] = label
        rise_apart += rise
        if end - first == segment or end == len(variables) or variables[end] != u + 1:
            rise_together = math.inf
            if end > first + 1:
                _, rise_together = _cheapest_shared_label(unary, variables[first:end], allowed, dropped)
            total += rise_together if rise_together < math.inf else rise_apart
            first = end
            rise_apart = 0.0
    return total


@helper
def _cheapest_shared_label(unary: Rows, variables: Array, allowed: Array, dropped: int) -> tuple[int, float]:
    """Return the allowed label that costs `variables`, (n,), least in all, and the rise from `dropped`.

    If no label suits them all, return `dropped` and inf. `allowed` is (n_labels,) bool.
    """
    best = dropped
    least_rise = math.inf
    for place in range(length_of(unary, variables[0])):
        label = entry_of(unary, variables[0], place)[0]
        if allowed[label]:
            rise = 0.0
            for u in variables:
                rise += cost_of(unary, u, label) - cost_of(unary, u, dropped)
            if rise < least_rise:
                best = label
                least_rise = rise
    return best, least_rise
