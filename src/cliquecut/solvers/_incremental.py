"""`Incremental`: solving a model again after edits, from the last solve's labels and flows."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import integer
from cliquecut._jit import Array
from cliquecut.model._model import Model, check_model
from cliquecut.moves.engine import WarmStart
from cliquecut.problem._edited import EditedModel
from cliquecut.solvers._drive import checked_callback, checked_threads, checked_time_limit, drive, solver_of
from cliquecut.solvers._result import Result
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver


class Incremental:
    """A model that is edited and solved again. Moves keep their flows, and work only where an edit reaches.

    It has its own float64 copy of the unaries, so the model and its arrays are never changed.

    Args:
        model: the energy to begin with.
        method: any that `solve` takes, except `Blocks`. Each solve starts from the last one's labels. After
            its first solve, `"auto"` makes moves only, unless the model is tiny or a tree, or a hard
            constraint is broken.
        seed: the seed of the random choices that some methods make.
        threads: the most threads to use; by default, the cores that the process may use.

    Notes:
        A binary submodular model ends at its optimum, with `"optimal"`. Any other ends at a local optimum
        of the method's moves, which may differ from that of a fresh solve. An earlier `Result` never changes.

        With cliques of up to three members, the work stays around the edit, though `set_weights` reads its
        whole term once. Larger cliques, regions, label-set costs, `"fusion"` and proposals other than
        expansions take whole moves from the last labels.

        A bad edit raises an error and changes nothing, and one that Ctrl-C interrupts is made whole or not
        at all. Edits outside the mask are passed over. After a time limit or Ctrl-C, the next solve goes on
        from the best labels; after Ctrl-C it also finds its flows anew.

    Examples:
        Fixing the first variable at label 1 pulls its neighbours along.

        >>> live = cc.Incremental(cc.Model([[0, 1], [0, 1], [0, 1]]).add(cc.Potts(), [(0, 1), (1, 2)], 3))
        >>> live.solve().labels.tolist()
        [0, 0, 0]
        >>> live.fix(0, 1)
        >>> live.solve().labels.tolist()
        [1, 1, 1]
    """

    def __init__(
        self, model: Model, method: str | Solver = "auto", seed: int = 0, threads: int | None = None
    ) -> None:
        check_model(model)
        self._solver = solver_of(method)
        if self._solver._name == "blocks":
            raise TypeError("method must be one that solves in memory, found Blocks")
        self._seed = integer("seed", seed, minimum=0)
        self._threads = checked_threads(threads)
        self._edited = EditedModel(model)
        self._warm_start = WarmStart()
        self._solver._check(self._edited.problem)
        self._labels: Array | None = None  # the last solve's labels, unless the engine holds them
        self._was_interrupted = False  # the last solve was ended by an exception, such as Ctrl-C
        self._lock = threading.Lock()

    @property
    def model(self) -> Model:
        """A new model of the energy as it now stands. A fixed variable's other labels cost `inf`."""
        return self._edited.model()

    def fix(self, where: Any, label: ArrayLike) -> None:
        """Hold variables at a label until they are released. Those outside the mask are passed over.

        Args:
            where: any NumPy index into the model's shape.
            label: one label, or one for each variable. It must not be one that the unaries forbid.
        """
        with self._idle_lock():
            self._edited.fix(where, label)

    def release(self, where: Any) -> None:
        """Let fixed variables choose again."""
        with self._idle_lock():
            self._edited.release(where)

    def set_unary(self, where: Any, costs: ArrayLike) -> None:
        """Replace unary costs. Fixed variables stay fixed.

        Args:
            where: any NumPy index into the model's shape.
            costs: a cost for each label, or such a row for each variable. With `Candidates`, rows are
                still full, and must be `inf` outside the listed labels. So list the pairs that you may
                want later at a cost of `inf`.
        """
        with self._idle_lock():
            self._edited.set_unary(where, costs)

    def set_weights(self, term: int, weights: ArrayLike) -> None:
        """Replace a term's weights.

        Args:
            term: the position of its call of `add`, from 0.
            weights: the new weights, in any form that `add` takes.
        """
        with self._idle_lock():
            self._edited.set_weights(term, weights)

    def solve(
        self,
        time_limit: float | None = None,
        callback: Callable[[Result], Any] | None = None,
        progress: bool = False,
    ) -> Result:
        """Solve the model as it now stands. The options and Ctrl-C act as in `cliquecut.solve`.

        Returns:
            A `Result` for the edited model.
        """
        seconds = checked_time_limit(time_limit)
        callback = checked_callback(callback)
        with self._idle_lock():
            if self._was_interrupted:
                self._drop_engine()
            self._was_interrupted = True  # until this call has ended
            start = self._catch_up()
            problem = self._edited.problem
            run = Run(problem, self._solver._name, self._labels, seconds, self._seed, self._threads, callback)
            run.warm_start = self._warm_start
            run.is_cold = self._labels is None and not start
            try:
                result = drive(self._solver, run, *start, progress=progress)
            finally:
                run.warm_start = None  # the engine refers to the run, which would make a cycle
                if self._warm_start.is_at(run.best):
                    self._labels = None
                elif run.has_begun:
                    self._labels = run.labels.copy()
            self._was_interrupted = False
            return result

    def _drop_engine(self) -> None:
        """Keep only the labels of an engine that may have been stopped half way through any change."""
        if self._labels is None:
            self._labels = self._warm_start.copy_labels()
        self._warm_start.discard()

    def _catch_up(self) -> tuple[Any, ...]:
        """Tell the engine of the edits. Return its labels and their energy, if the run can begin there."""
        edits = self._edited.edited
        if edits and self._warm_start.has_engine:
            variables = edits[0] if len(edits) == 1 else np.unique(np.concatenate(edits))
            self._warm_start.reload_unaries(variables)
        edits.clear()
        if self._labels is not None:
            return ()
        start = self._warm_start.priced_labels(self._edited.problem)
        if start is None:
            self._labels = self._warm_start.copy_labels()
            return ()
        return start

    def _idle_lock(self) -> AbstractContextManager[bool]:
        """Return the lock, or raise if it is held, as it is when a callback tries to edit.

        It is the bare lock, since Ctrl-C can leave it held under a wrapper written in Python.
        """
        if self._lock.locked():
            raise RuntimeError("this Incremental is busy solving; edit or solve it when that has returned")
        return self._lock
