"""A run that leaves out the label-set cost, on behalf of a run that pays it."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._sums import Energy
from cliquecut.problem._problem import Problem
from cliquecut.solvers._control import Stop
from cliquecut.solvers._run import Run


class _RelaxedRun(Run):
    """A run whose supervisor pays a label-set cost. They share the callback, but not their energies."""

    _shown: Energy | None = None  # of the labelling that the whole run was last offered

    @property
    def _whole(self) -> Run:
        assert self._supervisor is not None
        return self._supervisor

    def begin_afresh(self) -> None:
        """Begin with the random numbers that a solve of the other terms alone would draw."""
        self.rng = np.random.default_rng(self._seed)
        self.begin()

    @property
    def is_watched(self) -> bool:
        return self._whole.is_watched

    def step(self) -> None:
        if self.is_watched and self.best is not self._shown:
            self._shown = self.best
            self._whole.offer(self.labels.copy())
        self._whole.step()
        super().step()

    def hand_over(self) -> None:
        """Give the whole run the best labelling and the names of the steps."""
        whole = self._whole
        whole.list_steps_of(self)
        whole.offer(self.labels.copy())
        if self.bound == math.inf:
            whole.raise_bound(math.inf)


@contextlib.contextmanager
def without_label_set(run: Run, init: Array | None, until: float) -> Iterator[Run]:
    """Yield a run on the other terms. However the block ends, `run` is then offered its best labelling.

    Args:
        init: (n_variables,) its first labelling, or None for the cheapest labels.
        until: the time on the run's clock at which the block is left quietly.
    """
    problem = Problem(run.problem.unary, run.problem.terms, None)
    with _RelaxedRun.under(run, problem, init, until) as relaxed:
        relaxed.begin_afresh()
        try:
            yield relaxed
        except Stop as stop:
            if stop.status != "time_limit":
                raise
        finally:
            relaxed.hand_over()
    run.check()
