"""The default under a label-set cost: solve the other terms first, and then choose which labels to keep."""

import math
from collections.abc import Sequence

import numpy as np

from cliquecut._jit import Array
from cliquecut.moves._drops import drop_labels
from cliquecut.moves._levels import merge_levels, slide_levels, step_between_levels
from cliquecut.moves._schedules import expand
from cliquecut.moves.engine import Engine
from cliquecut.problem._problem import Problem
from cliquecut.solvers._relaxed import without_label_set
from cliquecut.solvers._run import Run
from cliquecut.solvers.auto._facts import Facts
from cliquecut.solvers.auto._messages_first import SETTLED_GAP
from cliquecut.solvers.auto._rows import Row, follow
from cliquecut.solvers.starts._label_set import confined, promising_label_sets
from cliquecut.solvers.starts.chains._start import CurvatureStart
from cliquecut.solvers.starts.descent._smoothness import Growth, growth

# These are round choices.
_TIME_SHARE = 0.6  # of the time left, after which a step here gives way to those that pay the label-set cost
_NEGLIGIBLE = 1e-4  # of what the other terms cost above the least unaries
_MINOR = 0.005  # of the same: a smaller gain is not worth another round of merging, or full moves
_LEAST_LOSS = 0.05  # of the same, for each variable: about the least that one loses by leaving its level
_MOST_ROUNDS = 4
_MANY_LEVELS = 16
_MOST_SETS = 3  # that are tried at their true energy, as long as they hold fewer labels than there are


def solve_other_terms(rows: Sequence[Row], facts: Facts) -> None:
    """Follow the table without the label-set cost, leaving out the rows that only spend a time limit."""
    run = facts.run
    untimed = [row for row in rows if row.time_share is None]
    with without_label_set(
        run, None if run.is_still_cold else run.labels.copy(), _deadline(facts)
    ) as relaxed:
        found = follow(untimed, relaxed)
        while relaxed.refine_scale():
            found = follow(untimed, relaxed)
        facts.bound_vouches_for_moves = found.bound_vouches_for_moves
        facts.is_settled = _is_label_set_negligible(run, relaxed)
    run.is_cold = run.is_still_cold  # or else each trial of a drop would expand labels everywhere
    facts.relaxed_bound = relaxed.bound
    facts.relaxed_labels = relaxed.labels.copy()


def _deadline(facts: Facts) -> float:
    return facts.run.elapsed() + _TIME_SHARE * facts.time_left


def _is_label_set_negligible(run: Run, relaxed: Run) -> bool:
    """Return True if all that other labels could save is too little to show, or to move the rarest label."""
    unary = run.problem.unary
    cost = run.problem.label_set_cost
    assert cost is not None
    if relaxed.energy == math.inf or not cost.is_never_negative:
        return False
    counts = np.bincount(relaxed.labels if unary.inside is None else relaxed.labels[unary.inside])
    rarest = counts.min(where=counts > 0, initial=unary.n)
    at_stake = cost.value(unary.used(relaxed.labels))
    excess = _excess(run.problem, relaxed.labels)
    return bool(at_stake <= min(_NEGLIGIBLE * excess, rarest * relaxed.scale.typical))


def _excess(problem: Problem, labels: Array) -> float:
    """Return what a labelling's finite costs, but for the label-set cost, lie above the least unaries."""
    cost = problem.label_set_cost
    unary = problem.unary
    assert cost is not None
    paid, _ = cost.cost(unary.used(labels))
    return float(problem.price(labels).finite - paid - unary.chosen(unary.cheapest()).sum())


def has_little_at_stake(facts: Facts) -> bool:
    """A large model's other terms are near their bound, and beside them the label-set cost is minor."""
    run = facts.run
    problem = facts.problem
    cost = problem.label_set_cost
    assert cost is not None
    if run.energy == math.inf or not cost.is_never_negative or not facts.is_large:
        return False
    excess = _excess(problem, run.labels)
    at_stake = cost.value(problem.unary.used(run.labels))
    gap = run.energy - at_stake - facts.relaxed_bound
    return bool(at_stake <= _MINOR * excess and gap <= SETTLED_GAP * excess)


def drop_rare_labels(facts: Facts, until: float) -> None:
    """Make only drop moves, which are local. With little at stake, full moves gain next to nothing more."""
    drop_labels(Engine(facts.run))
    facts.is_settled = True


def has_levels(facts: Facts) -> bool:
    """The labels are many levels under a higher-order prior, where moves are far slower than the starts."""
    is_costly = facts.is_higher_order and facts.problem.n_labels >= _MANY_LEVELS
    return is_costly and (growth(facts.problem) is not Growth.UNORDERED or _has_tight_curvature(facts))


def _has_tight_curvature(facts: Facts) -> bool:
    """A curvature cost can reach its cap at the first step, and still leaves slopes free."""
    return CurvatureStart.of(facts.problem) is not None and not facts.structure.is_metric


def thin_levels(facts: Facts, until: float) -> None:
    """Merge levels and move those that stay, until that gains little or little is left to gain."""
    run = facts.run
    assert facts.relaxed_labels is not None
    engine = Engine(run)
    engine.impose(facts.relaxed_labels)
    problem = facts.problem
    excess = _excess(problem, facts.relaxed_labels)
    for turn in range(_MOST_ROUNDS):
        before = engine.energy.value
        if not merge_levels(engine, _LEAST_LOSS * excess / problem.n_variables):
            break
        step_between_levels(engine)
        if before - engine.energy.value <= _MINOR * excess:
            break
        slide_levels(engine)
        if not turn and growth(problem) is not Growth.STEADY:  # a whole region may gain from a distant level
            with engine.ignoring_label_set():
                expand(engine, np.flatnonzero(problem.unary.used(engine.labels)).tolist(), sweeps=1)
    facts.is_settled = run.energy < math.inf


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
