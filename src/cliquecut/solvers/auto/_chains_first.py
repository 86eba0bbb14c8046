"""The default method's step for second-order priors: messages along chains, and then a trial of moves."""

import math

from cliquecut.moves._jumps import jump
from cliquecut.moves._schedules import by_popularity, expand
from cliquecut.solvers._run import Run
from cliquecut.solvers.auto._facts import Facts
from cliquecut.solvers.auto._steps import move_from
from cliquecut.solvers.starts.chains._start import CurvatureStart

# All moves and a second opinion follow only if a few moves gain much, or if they are quick anyway.
# Tuned on: stereo pairs, where all moves would add much time and gain next to nothing.
_TRIAL_LABELS = 8  # that are expanded
_TRIAL_GAIN = 0.03  # as a share of what the messages gained since their first labelling
_QUICK_OPINION = 2**23  # table entries in a sweep: under a second in all


def chains_then_moves(facts: Facts, until: float) -> None:
    """Pass messages along rows and columns, and settle the model if they have clearly done their job."""
    run = facts.run
    start = CurvatureStart.of(facts.problem)
    if start is None or facts.structure.is_metric or not run.note_step("chains"):
        return
    first = run.labels.copy()
    energies = []
    for labels in start.labellings(run.check):
        energy = run.price(labels)
        energies.append(energy.value)
        run.offer(labels, energy)
        run.step()
    if not start.is_faithful or math.inf in energies:
        move_from(facts, first)  # a wrong guess may have led where moves get stuck
    elif facts.work > _QUICK_OPINION and run.energy == min(energies):
        gain_of_messages = energies[0] - min(energies)
        facts.is_settled = _gain_of_trial_moves(run) <= _TRIAL_GAIN * gain_of_messages


def _gain_of_trial_moves(run: Run) -> float:
    """Make jumps, and expand the most used labels: where messages fail, it is for whole regions."""
    before = run.energy
    if run.note_step("sospd"):
        engine = run.engine()
        expand(engine, by_popularity(engine)[:_TRIAL_LABELS])
        jump(engine)
    return before - run.energy
