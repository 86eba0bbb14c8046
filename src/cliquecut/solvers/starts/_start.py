"""What every start consists of."""

from collections.abc import Callable
from typing import NamedTuple

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.problem._problem import Problem
from cliquecut.problem._structure import Structure


class Start(NamedTuple):
    """A wrong guess that a start applies costs time and never quality, since the run keeps its best."""

    applies: Callable[[Problem, Structure], bool]
    labels: Callable[[Problem, Check], Array]  # returns (n_variables,) int32, with 0 outside the mask
