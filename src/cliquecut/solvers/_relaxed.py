"""A run that leaves out the label-set cost, on behalf of a run that pays it."""

import contextlib
import math
from collections.abc import Iterator

from cliquecut._jit import Array
from cliquecut.problem._problem import Problem
from cliquecut.solvers._control import Stop
from cliquecut.solvers._run import Run


class _RelaxedRun(Run):
    """It shares the clock, the threads and the callback of the `whole` run, but not its energies."""

    def __init__(self, whole: Run, init: Array | None, until: float) -> None:
        problem = Problem(whole.problem.unary, whole.problem.terms, None)
        super().__init__(problem, whole.method, init, until)
        self._whole = whole
        self._share_with(whole)
        self._shown = self.best  # the energy of the labelling that the whole run was last offered

    @property
    def is_watched(self) -> bool:
        return self._whole.is_watched

    def check(self) -> None:
        self._whole.check()
        super().check()

    def step(self) -> None:
        if self.is_watched and self.best is not self._shown:
            self._shown = self.best
            self._whole.offer(self.labels.copy())
        self._whole.step()
        super().step()

    def hand_over(self) -> None:
        """Give the whole run the best labelling and the names of the steps."""
        whole = self._whole
        self._fusing_engines.clear()  # they refer to this run, which would make a cycle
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
    relaxed = _RelaxedRun(run, init, until)
    relaxed.begin()
    try:
        yield relaxed
    except Stop as stop:
        if stop.status != "time_limit":
            raise
    finally:
        relaxed.hand_over()
    run.check()
