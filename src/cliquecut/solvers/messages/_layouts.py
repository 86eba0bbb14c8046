"""What message passing needs of a graph, whether that is a grid or a list of factors."""

from typing import NamedTuple, Protocol

from cliquecut._jit import Array
from cliquecut.solvers.messages._pairs import SharedPairs
from cliquecut.solvers.messages._rows import PairSizes, Precision
from cliquecut.solvers.messages._seats import Seating

STEP = 2**25  # table entries between checks of the clock
LEAST_WORK = 2**22  # table entries for which a thread pays

Task = list[Array]  # steps that one thread takes in order, each (n, 2) ranges of positions
Wave = list[Task]  # tasks that can run at once


class Seated(NamedTuple):
    """A graph whose rows have been given places, for one width of vector."""

    seating: Seating
    unary_blocks: int
    shift_blocks: int
    shift_starts: Array  # (factor graph's seats,): the first number of each shift; empty for a grid


class Layout(Protocol):
    n_variables: int
    n_labels: int  # the most that a variable has
    constant: float  # of the energy
    negative_pairs: (
        float  # all that pairs could take off the energy, unless `constant` allows for its rounding
    )
    widest_factor: int
    is_forest: bool  # and its order goes from the leaves to the roots
    pairs: list[SharedPairs]
    sizes: PairSizes | None  # None if some factor is no shared pair
    waves: list[Wave]  # a forward sweep
    is_pipeline: (
        bool  # each step of a task follows the same step of the task before; else they share no factor
    )

    def seated(self, precision: Precision) -> Seated: ...
