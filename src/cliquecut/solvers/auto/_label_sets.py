"""The default under a label-set cost: solve the other terms first, and then choose which labels to keep."""

import math
from collections.abc import Sequence

import numpy as np

from cliquecut._jit import Array
from cliquecut.moves._schedules import expand
from cliquecut.moves.engine import Engine
from cliquecut.problem._problem import Problem
from cliquecut.solvers._relaxed import without_label_set
from cliquecut.solvers._run import Run
from cliquecut.solvers.auto._facts import Facts
from cliquecut.solvers.auto._rows import Row, follow
from cliquecut.solvers.starts._label_set import confined, promising_label_sets
from cliquecut.solvers.starts.descent._smoothness import Growth, growth

# These are round choices.
_TIME_SHARE = 0.6  # of the time left, after which a step here gives way to those that pay the label-set cost
_NEGLIGIBLE = 1e-4  # of what the other terms cost above the least unaries
_MINOR = 0.02  # of the same: once levels are merged, what moves could save of it is not worth their time
_MANY_LEVELS = 16
_MOST_SETS = 3  # that are tried at their true energy, as long as they hold fewer labels than there are


def solve_other_terms(rows: Sequence[Row], facts: Facts) -> None:
    """Follow the table without the label-set cost, leaving out the rows that only spend a time limit."""
    run = facts.run
    untimed = [row for row in rows if row.time_share is None]
    with without_label_set(
        run, None if run.is_still_cold else run.labels.copy(), _deadline(facts)
    ) as relaxed:
        follow(untimed, relaxed)
        while relaxed.refine_scale():
            follow(untimed, relaxed)
        facts.is_settled = _is_label_set_negligible(run, relaxed)
    facts.relaxed_labels = relaxed.labels.copy()


def _deadline(facts: Facts) -> float:
    return facts.run.elapsed() + _TIME_SHARE * facts.time_left


def _is_label_set_negligible(run: Run, relaxed: Run) -> bool:
    """Return True if all that other labels could save is too little to show, or to move the rarest label."""
    unary = run.problem.unary
    at_stake, excess = _stakes(run.problem, relaxed.labels)
    counts = np.bincount(relaxed.labels if unary.inside is None else relaxed.labels[unary.inside])
    rarest = counts.min(where=counts > 0, initial=unary.n)
    return bool(at_stake <= min(_NEGLIGIBLE * excess, rarest * relaxed.scale.typical))


def _stakes(problem: Problem, labels: Array) -> tuple[float, float]:
    """Return the most that the label-set cost can fall, and what the others cost above the least unaries."""
    cost = problem.label_set_cost
    unary = problem.unary
    assert cost is not None
    energy = problem.energy(labels)
    if energy == math.inf or not cost.is_never_negative:
        return math.inf, 0.0
    paid = cost.value(unary.used(labels))
    return paid, energy - paid - unary.chosen(unary.cheapest()).sum()


def has_levels(facts: Facts) -> bool:
    """The labels are many levels under a higher-order prior, where moves are far slower than the starts."""
    is_costly = facts.is_higher_order and facts.problem.n_labels >= _MANY_LEVELS
    return is_costly and growth(facts.problem) is not Growth.UNORDERED


def merge_levels(facts: Facts, until: float) -> None:
    """Merge each label, the rarest first, into the next in use below or above it, if the energy falls."""
    run = facts.run
    unary = facts.problem.unary
    inside = np.ones(unary.n, bool) if unary.inside is None else unary.inside
    levels, counts = np.unique(run.labels[inside], return_counts=True)
    for level in levels[np.argsort(counts, kind="stable")]:
        labels = run.labels.copy()
        used = np.flatnonzero(unary.used(labels))
        for other in np.concatenate([used[used < level][-1:], used[used > level][:1]]):
            run.offer(np.where(inside & (labels == level), np.int32(other), labels))
        run.step()
    at_stake, excess = _stakes(facts.problem, run.labels)
    facts.is_settled = at_stake <= _MINOR * excess


def choose_label_set(facts: Facts, until: float) -> None:
    """Confine the labelling of the other terms to each of the most promising label sets."""
    run = facts.run
    problem = facts.problem
    labels = facts.relaxed_labels
    assert labels is not None
    problem.unary.require_dense("choosing a label set")
    in_use = problem.unary.used(labels)
    n_tried = 0  # labels, over all sets
    for used in promising_label_sets(problem, labels, run.check)[:_MOST_SETS]:
        n_tried += int(used.sum())
        if n_tried > problem.n_labels or used[in_use].all() or not run.note_step("label set"):
            return
        _expand_within(facts, confined(problem, labels, used), used)


def _expand_within(facts: Facts, start: Array, used: Array) -> None:
    with without_label_set(facts.run, start, _deadline(facts)) as relaxed:
        expand(Engine(relaxed), np.flatnonzero(used).tolist())
