"""What moves need of the run that they serve."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._sums import Energy
from cliquecut.problem._problem import Problem


class Driver(Protocol):
    problem: Problem
    best: Energy  # of `labels`
    is_cold: bool  # it began at the cheapest labels, which no one chose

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
