"""The form of the default method's table, and the one loop that follows it."""

import enum
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from cliquecut.solvers._run import Run
from cliquecut.solvers.auto._facts import Facts
from cliquecut.solvers.auto._steps import Step
from cliquecut.solvers.starts._start import Start

Condition = Callable[[Facts], bool]


class Jump(enum.Enum):
    """In place of a step."""

    STOP = enum.auto()
    START_OVER = enum.auto()


class Row(NamedTuple):
    """A step, and when to take it."""

    conditions: tuple[Condition, ...]  # all must hold; later ones are asked only if earlier ones do
    step: Step | Start | Jump
    name: str = ""  # in `result.method`; a step without one names what it does itself
    time_share: float | None = None  # its budget, as a share of the time left; without one, it has no clock
    is_optional: bool = True  # if it is refused as too large, the next row follows


def after(step: Step | Start) -> Condition:
    """Return the condition that a step has run to its end."""
    return lambda facts: step in facts.completed


def unless(condition: Condition) -> Condition:
    return lambda facts: not condition(facts)


def follow(rows: Sequence[Row], run: Run) -> Facts:
    """Take each step whose conditions hold, until the run is solved. Return what the steps found out."""
    facts = Facts(run)
    while _follow_once(rows, facts) is Jump.START_OVER:
        facts = Facts(run)
    return facts


def _follow_once(rows: Sequence[Row], facts: Facts) -> Jump:
    run = facts.run
    for row in rows:
        if run.is_solved:
            break
        if isinstance(row.step, Jump):
            if _applies(row, facts):
                return row.step
        elif row.is_optional:
            name = row.name or getattr(row.step, "__name__", "start").replace("_", " ")
            run.attempt(name, partial(_take, row, facts))
        else:
            _take(row, facts)
    return Jump.STOP


def _applies(row: Row, facts: Facts) -> bool:
    if not all(condition(facts) for condition in row.conditions):
        return False
    return not isinstance(row.step, Start) or row.step.applies(facts.problem, facts.structure)


def _take(row: Row, facts: Facts) -> None:
    run = facts.run
    if isinstance(row.step, Jump) or not _applies(row, facts):
        return
    if row.name and not run.note_step(row.name):
        return
    if isinstance(row.step, Start):
        run.offer(row.step.labels(facts.problem, run.check))
        run.step()
    else:
        until = math.inf if row.time_share is None else run.elapsed() + row.time_share * facts.time_left
        row.step(facts, until)
    facts.completed.add(row.step)
