"""What every method has in common."""

from dataclasses import dataclass
from typing import ClassVar

from cliquecut.problem._problem import Problem
from cliquecut.solvers._run import Run


@dataclass(frozen=True, kw_only=True)
class Solver:
    """The base of all methods. A solver holds its options and nothing of any run, so it can be reused."""

    _name: ClassVar[str]

    def _check(self, problem: Problem) -> None:
        """Raise if the options do not fit the model."""

    def _minimize(self, run: Run) -> None:
        """Offer labellings and bounds to the run, and return on convergence."""
        raise NotImplementedError
