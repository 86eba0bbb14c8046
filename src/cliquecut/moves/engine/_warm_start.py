"""Carrying an engine, with its labels and flows, from one run to the next across edits of the problem."""

from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._sums import Energy
from cliquecut.moves._driver import Driver
from cliquecut.moves.engine._engine import Engine, NetworkOptions
from cliquecut.moves.network._quanta import Quanta
from cliquecut.problem._problem import Problem

# Old quanta are kept while their number per unit of cost is between these multiples of a fresh choice.
# Changing them loses every kept flow's proof, so small edits must not. Both are round choices.
_COARSEST_KEPT_SCALE = 0.95
_FINEST_KEPT_SCALE = 4


class WarmStart:
    """The engine that the last run left, if any."""

    def __init__(self) -> None:
        self._engine: Engine | None = None

    @property
    def has_engine(self) -> bool:
        return self._engine is not None

    def engine(self, run: Driver, options: NetworkOptions, kind: type[Engine] = Engine) -> Engine:
        """Return an engine at the run's best labelling, and keep it for the next run.

        It is the last engine if that can go on. A new one starts from the last one's flows where it can.
        """
        old = self._engine
        if old is not None and old._options != options:
            old = None
        if old is not None and _can_go_on(old, run.problem):
            old.run = run
            old._network.serve(run)
            if run.best is not old.energy:
                old.impose(run.labels)
            return old
        new = kind(run, options, is_editable=True)
        if old is not None:
            _transfer_flows(old, new)
        self._engine = new
        return new

    def discard(self) -> None:
        """Drop the engine, which an exception may have left half way through a change."""
        self._engine = None

    def copy_labels(self) -> Array | None:
        """Return the engine's labels, (n_variables,), or None if there is no engine."""
        return None if self._engine is None else self._engine.labels.copy()

    def is_at(self, best: Energy) -> bool:
        """Return True if the engine's labelling is the very one whose energy a run holds as `best`."""
        engine = self._engine
        return engine is not None and engine.energy is best and not engine._is_mid_change

    def priced_labels(self, problem: Problem) -> tuple[Callable[[], Array], Energy] | None:
        """Return a view of the engine's labels and their energy, if a run on `problem` can begin there."""
        engine = self._engine
        if engine is None or not _can_go_on(engine, problem) or engine.energy.forbidden:
            return None
        return engine._labelling.view, engine.energy

    def reload_unaries(self, variables: Array) -> None:
        """Take in edits of the unary costs of some distinct variables."""
        engine = self._engine
        if engine is None or engine._is_mid_change:
            return
        engine._is_mid_change = True
        labelling = engine._labelling
        nodes = engine._layout.nodes_of(variables)
        labelling.reload(variables)
        engine._flows.note_change(_chunks_around(engine, nodes))

        # A cut would clamp the gain of leaving a label that has become very dear, so those are left here.
        cheapest = labelling.unary.cheapest(nodes)
        with np.errstate(invalid="ignore"):
            gains = labelling.current_unary[nodes] - labelling.unary.at(nodes, cheapest)
            must_move = gains > engine._quanta.largest_gain / 2
        if must_move.any():
            change = engine._price_relabelling(nodes[must_move], cheapest[must_move])
            labelling.accept(change)
            engine._flows.note_change(change.touched)
        engine._is_mid_change = False


def _can_go_on(engine: Engine, problem: Problem) -> bool:
    return problem is engine.problem and not engine._is_mid_change and _can_keep_scale(engine, engine._quanta)


def _can_keep_scale(engine: Engine, old: Quanta) -> bool:
    """Return True if an old integer scale still fits the engine's edited costs."""
    fresh = engine._precision.quanta(engine.problem)
    ratio = old.per_cost / fresh.per_cost
    return _COARSEST_KEPT_SCALE <= ratio <= _FINEST_KEPT_SCALE and old.loss_limit <= fresh.loss_limit


def _transfer_flows(old: Engine, new: Engine) -> None:
    """Start a new engine from the flows of one whose problem had other weights, or that was interrupted."""
    reweighted = new._layout.reweighted_chunks(old._layout)
    if reweighted is None:  # the networks have different edges
        return
    if not _can_keep_scale(new, old._quanta):
        new._flows.start_from(old._flows, new._quanta.per_cost / old._quanta.per_cost)
        return
    new._quanta = old._quanta
    new._cut_error = old._cut_error
    new._flows = old._flows
    moved = np.flatnonzero(old._labelling.variables.label != new._labelling.variables.label)
    new._flows.note_change(reweighted | _chunks_around(new, moved))
    if old._is_mid_change:
        new.forget_proofs()


def _chunks_around(engine: Engine, nodes: Array) -> Array:
    """Return (n_chunks,) flags of the chunks of some nodes, and of those chunks' neighbours."""
    return engine._network.region.widen(engine._layout.chunks_of(nodes), 1)
