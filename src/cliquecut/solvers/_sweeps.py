"""Expansions and swaps in a given order, a given number of times.

Other libraries count their work in such sweeps. This is the one private module of the solvers that `compat`
imports.
"""

from dataclasses import dataclass

from cliquecut.moves._drops import with_drops
from cliquecut.moves._kinds import Exchange, Expand
from cliquecut.moves._small import UNTIL_CONVERGED, Schedule, all_expansions, all_swaps, is_small, move_arrays
from cliquecut.moves.engine import KeyedMove
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver

__all__ = ["UNTIL_CONVERGED", "Schedule", "Sweeps", "all_expansions", "all_swaps", "is_small", "move_arrays"]


@dataclass(frozen=True, eq=False)
class Sweeps(Solver):
    """A solver that follows a schedule, again after each round of drops if there is a label-set cost.

    Of equally good expansions it takes the smallest, whatever `Schedule.expands_ties` says.
    """

    _name = "sweeps"
    schedule: Schedule

    def _minimize(self, run: Run) -> None:
        moves = [_keyed_move(alpha, beta) for alpha, beta in self.schedule.moves.tolist()]
        engine = run.engine()
        with_drops(engine, lambda: engine.converge(moves, sweeps=self.schedule.sweeps))


def _keyed_move(alpha: int, beta: int) -> KeyedMove:
    """Return the move that a row of `Schedule.moves` stands for."""
    if alpha == beta:
        return alpha, Expand(alpha)
    return frozenset((alpha, beta)), Exchange(alpha, beta)
