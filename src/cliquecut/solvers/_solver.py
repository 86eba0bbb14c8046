"""The base class of all solvers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from cliquecut.problem._problem import Problem
from cliquecut.solvers._run import Run


@dataclass(frozen=True, kw_only=True)
class Solver:
    """The base of all methods. A solver holds its options and nothing of any run, so it can be reused."""

    _name: ClassVar[str]  # what `solve` accepts as `method`

    def _check(self, problem: Problem) -> None:
        """Raise if the options do not fit the model."""

    def _minimize(self, run: Run) -> None:
        """Offer labellings and bounds to the run, and return on convergence."""
        raise NotImplementedError


S = TypeVar("S", bound=Solver)


def at_every_scale(minimize: Callable[[S, Run], None]) -> Callable[[S, Run], None]:
    """Decorate the `_minimize` of a method that rounds costs, so that it repeats at finer scales if need be.

    The scale is first guessed from a sample of the costs. If the result pays costs that rounding at this
    scale has blurred, the scale is lowered and the method runs again.
    """

    @functools.wraps(minimize)
    def repeated(solver: S, run: Run) -> None:
        minimize(solver, run)
        while run.refine_scale():
            minimize(solver, run)

    return repeated
