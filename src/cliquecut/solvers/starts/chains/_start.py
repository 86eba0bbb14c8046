"""The start itself: messages for gentle slopes, and then for those that the surfaces seem to have."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.model._rows import DenseRows
from cliquecut.problem._problem import Problem
from cliquecut.solvers.starts.chains._lines import Line, lines_of
from cliquecut.solvers.starts.chains._messages import ChainMessages, message_bytes

_FEWEST_COSTS = 2**12  # unary costs; a smaller model is solved well without compiling these kernels
_STEEPEST = 8  # labels from one variable to the next; time and memory grow in proportion
_ENOUGH_BYTES = 2**30  # steeper slopes get this much memory, or else twice what the gentle ones took

# TRW-S leaves many labels tied, and belief propagation decides too early, so the one turns into the other.
# Tuned on: stereo, depth completion and slanted planes, where a last certainty from 0.5 to 1 does as well.
_LAST_CERTAINTY = 0.8
_READINGS = (4, 8, 12)  # the iterations that give a labelling
_FIRST_READINGS = (1, 2)  # likewise for slopes of one label, which come first in case time is short

# The slopes are estimated on bands of the grid. These are round choices.
_BAND = 8  # rows in a band
_SAMPLED_SHARE = 1 / 12  # of the variables
_LEAST_SAMPLE = 2**12  # variables
_COMMON = 1 / 16  # the share of the straight triples that makes a slope worth its messages


class CurvatureStart:
    """Labellings for a model with stencils of three variables in a line.

    Attributes:
        is_faithful: the messages see all of the energy, and nearly all slopes. Final after `labellings`.
    """

    def __init__(self, problem: Problem, rows: DenseRows, lines: list[Line]) -> None:
        self._rows = rows
        self._inside = problem.unary.inside
        self._lines = lines
        self._widest = len(lines[0].bends) // 2  # the steepest slope whose costs were read
        has_other_terms = len(problem.parts()) > len(lines) or problem.groups() or problem.label_set_cost
        self.is_faithful = not has_other_terms and all(line.is_capped for line in lines)

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
        """Return None if the start does not apply."""
        rows = problem.unary.rows
        if not isinstance(rows, DenseRows) or problem.n_variables * problem.n_labels < _FEWEST_COSTS:
            return None
        lines = lines_of(problem, _STEEPEST)
        return cls(problem, rows, lines) if lines else None

    def labellings(self, check: Check) -> Iterator[Array]:
        """Yield (n_variables,) labellings, which tend to get better."""
        yield from self._decide(1, _FIRST_READINGS, check)
        if self._widest > 1 or len(self._lines) > 1:
            yield from self._decide(self._choose_steepest(check), _READINGS, check)

    def _decide(self, steepest: int, readings: tuple[int, ...], check: Check) -> Iterator[Array]:
        """Pass messages, and yield the labels after each iteration in `readings`."""
        if len(self._lines) == 1:  # one sweep solves chains that never cross
            readings = (1,)
        messages = ChainMessages(self._rows, self._lines, steepest, check)
        for iteration in range(1, readings[-1] + 1):
            messages.iterate(_LAST_CERTAINTY * (iteration / _READINGS[-1]) ** 2)
            if iteration in readings:
                labels = messages.labels()
                yield labels if self._inside is None else labels * self._inside

    def _choose_steepest(self, check: Check) -> int:
        """Return the steepest slope for the messages to have: 2 or more, as far as labels and memory go."""
        if self._widest <= 2 or len(self._lines) == 1:  # all slopes take less time than sampling them
            return self._affordable(self._rows, self._widest)
        needed = self._steepest_common_slope(check)
        steepest = self._affordable(self._rows, max(2, needed))
        self.is_faithful &= needed <= min(steepest, _STEEPEST - 1)
        return steepest

    def _affordable(self, rows: DenseRows, steepest: int) -> int:
        """Lower a slope until the messages for some variables fit the budget of memory."""
        budget = max(_ENOUGH_BYTES, 2 * message_bytes(self._rows, len(self._lines), 1))
        while message_bytes(rows, len(self._lines), steepest) > budget:
            steepest -= 1
        return steepest

    def _steepest_common_slope(self, check: Check) -> int:
        """Allow all slopes on a sample of bands, and see which the labels take."""
        n_variables = len(self._rows.entries)
        band = _BAND * max(line.step for line in self._lines)
        spacing = max(1, int(n_variables / max(_LEAST_SAMPLE, _SAMPLED_SHARE * n_variables)))
        sample = np.flatnonzero(np.arange(n_variables) // band % spacing == 0)
        entries = self._rows.entries[sample]
        entries.flags.writeable = False
        lines = [line._replace(weights=line.weights[sample]) for line in self._lines]
        rows = self._rows._replace(entries=entries)
        widest = self._affordable(rows, self._widest)
        messages = ChainMessages(rows, lines, widest, check)
        messages.iterate()
        labels = messages.labels()

        counts = np.zeros(widest + 1)
        for line in lines:
            slopes = labels[line.step :] - labels[: -line.step]
            after = slopes[line.step :]
            is_straight = (slopes[: -line.step] == after) & (line.weights[line.step : -line.step] > 0)
            counts += np.bincount(np.abs(after[is_straight]), minlength=widest + 1)[: widest + 1]
        return int(np.flatnonzero(counts >= _COMMON * counts.sum())[-1])
