"""The interface through which moves report to a solver's run, which they may not import."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._sums import Energy
from cliquecut.problem._problem import Problem


class Driver(Protocol):
    """The part of `solvers._run.Run` that moves use. That class documents each member."""

    problem: Problem
    best: Energy  # the energy of `labels`
    is_cold: bool  # the run began at the cheapest labels, and not at a labelling that someone chose

    @property
    def threads(self) -> int: ...

    @property
    def labels(self) -> Array: ...

    @property
    def rng(self) -> np.random.Generator: ...

    @property
    def is_solved(self) -> bool: ...

    def offer(self, labels: Array | Callable[[], Array], energy: Energy | None = None) -> None: ...

    def price(self, labels: Array) -> Energy: ...

    def note_bounded_move(self) -> None: ...

    def exhaust(self, bound: float) -> None: ...

    def elapsed(self) -> float: ...

    def check(self) -> None: ...

    def step(self) -> None: ...

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]: ...
