"""Solving one block's model on a worker, so that the process that drives the run can stop it."""

import threading
from dataclasses import dataclass

from cliquecut._jit import Array
from cliquecut.blocks._scheduler import POLL_SECONDS, Flag
from cliquecut.model._model import Model
from cliquecut.problem._problem import prepare
from cliquecut.solvers._drive import drive, name_of
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver, at_every_scale
from cliquecut.solvers.auto._auto import STEPS
from cliquecut.solvers.auto._facts import Facts, is_unsettled
from cliquecut.solvers.auto._messages_first import messages_then_moves
from cliquecut.solvers.auto._rows import Row, follow

_MESSAGES = [row for row in STEPS if row.step is messages_then_moves]


def _expand(facts: Facts, until: float) -> None:
    facts.run.delegate(Expansion())


@dataclass(frozen=True, kw_only=True)
class QuickExpansion(Solver):
    """Expansion, which begins with messages wherever the default method in memory does.

    The default's other steps search for second opinions and proofs, which a block has no use for.

    Attributes:
        n_blocks: the number of blocks, since the size of the whole decides whether messages pay.
    """

    _name = "expansion"
    n_blocks: int

    @at_every_scale
    def _minimize(self, run: Run) -> None:
        follow([Row((), self._note_size), *_MESSAGES, Row((is_unsettled,), _expand, is_optional=False)], run)

    def _note_size(self, facts: Facts, until: float) -> None:
        facts.n_parts = self.n_blocks


@dataclass(frozen=True)
class BlockSolver:
    """A solver, with all that a worker needs to run it.

    Attributes:
        stop: the driving process sets it to make every block hand in what it has.
        refused: a worker sets it if a limit or a lack of memory ended its method early.
        short_of_memory: a worker sets it if its method, or a step of that, lacked memory.
    """

    method: Solver
    seed: int
    stop: Flag
    refused: Flag
    short_of_memory: Flag

    def solve(self, model: Model, init: Array | None) -> Array:
        """Return the best labels, in the model's shape, once the method ends or `stop` is set."""
        problem = prepare(model)
        start = None if init is None else problem.unary.flat_labels("init", init)
        run = Run(problem, name_of(self.method), init=start, seed=self.seed, threads=1)
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(2 * POLL_SECONDS):
                if self.stop.is_set():
                    run.close()
                    return

        threading.Thread(target=watch, name="cliquecut-watch", daemon=True).start()
        try:
            result = drive(self.method, run)
        finally:
            finished.set()
        if "short of memory" in result.method:
            self.short_of_memory.set()
        if result.status == "stopped" and not self.stop.is_set():
            self.refused.set()
        return result.labels
