"""Expansions and swaps in a given order, a given number of times.

Other libraries count their work so. This is the one private module of the solvers that `compat` imports.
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
    """Follow a schedule. Under a label-set cost, follow it again after each round of drops.

    The engine takes the smallest of equally good expansions, whatever the schedule prefers.
    """

    _name = "sweeps"
    schedule: Schedule

    def _minimize(self, run: Run) -> None:
        moves: list[KeyedMove] = [
            (alpha, Expand(alpha)) if alpha == beta else (frozenset((alpha, beta)), Exchange(alpha, beta))
            for alpha, beta in self.schedule.moves.tolist()
        ]
        engine = run.engine()
        with_drops(engine, lambda: engine.converge(moves, sweeps=self.schedule.sweeps))
