"""The message-passing methods."""

import itertools
import math
from dataclasses import dataclass

from cliquecut._checks import integer, number
from cliquecut.factors._build import without_auxiliaries
from cliquecut.solvers._factor_graphs import offer_graph_labels
from cliquecut.solvers._fusing import fuse_into_best
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.messages._choice import messages_for
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.messages._rows import FLOAT64

_PATIENCE = 30  # iterations of belief propagation without a better labelling; a round number
_STALL_WINDOW = 20  # iterations over which the bound's rise is judged
# Iterations between roundings. One with its fusion takes as long as a few iterations in float64, but as
# ten or twenty in narrow numbers, where the interval starts at the first figure and doubles to the second.
_ROUNDING_INTERVAL = 5
_NARROW_INTERVALS = (16, 64)
_SPARE_ITERATIONS = 6  # the time that is kept for a last rounding and bound, as so many iterations
_NEARLY_CLOSED = 1e-4  # of the energy: a gap that may be float32's rounding alone, so float64 may close it


def raise_by_messages(
    run: Run,
    messages: Messages,
    iterations: float,
    stall: float,
    until: float = math.inf,
    *,
    fuses: bool = True,
) -> None:
    """Iterate, and offer the run bounds and roundings, until its gap is closed.

    Args:
        iterations: the most to make.
        stall: stop if twenty iterations close less than this share of the gap.
        until: the time on the run's clock at which to stop.
        fuses: fuse each rounding with the best labelling.
    """
    bounds: list[float] = []  # but for rounding, since the precision last changed
    for iteration in itertools.count(1):
        began = run.elapsed()
        bounds.append(messages.iterate())
        if bounds[-1] == math.inf:
            run.raise_bound(math.inf)
            return
        must_end = run.elapsed() > until or (messages.is_narrow and is_late(run, run.elapsed() - began))
        has_stalled = _has_stalled(run, bounds, stall)
        is_last = messages.is_forest or iteration >= iterations or must_end
        if is_last or has_stalled or _is_due(iteration, messages):
            run.raise_bound(messages.lower_bound())
            labels = without_auxiliaries(run.problem, messages.labels())
            # The first iteration's rounding and the cheapest labels are both too poor to be worth a cut.
            is_worth_a_cut = fuses and messages.n_iterations > 1 and not run.is_still_cold
            if is_worth_a_cut:
                fuse_into_best(run, labels)
            else:
                run.offer(labels)
        run.step()
        if is_last or run.is_solved:
            return
        if has_stalled:
            if not _is_worth_refining(run, messages):
                return
            messages.refine()
            bounds = [bounds[0]]


def is_late(run: Run, iteration_seconds: float) -> bool:
    """Return True if the time limit leaves only enough for a last rounding and bound."""
    return run.elapsed() + _SPARE_ITERATIONS * iteration_seconds > run.time_limit


def _has_stalled(run: Run, bounds: list[float], stall: float) -> bool:
    if len(bounds) <= _STALL_WINDOW:
        return False
    latest = bounds[-1]
    scope = min(
        run.energy - latest, latest - bounds[0]
    )  # what is left to close, or was closed if that is less
    return latest - bounds[-1 - _STALL_WINDOW] <= max(stall * scope, run.scale.tolerance(latest))


def _is_due(iteration: int, messages: Messages) -> bool:
    if not messages.is_narrow:
        return iteration % _ROUNDING_INTERVAL == 1
    first, longest = _NARROW_INTERVALS
    return iteration % longest == 0 or (iteration >= first and iteration.bit_count() == 1)


def _is_worth_refining(run: Run, messages: Messages) -> bool:
    if not messages.finer_precisions:
        return False
    return messages.finer_precisions[0] != FLOAT64 or run.energy - run.bound < _NEARLY_CLOSED * abs(
        run.energy
    )


def _find_allowed_label_set(run: Run) -> None:
    """Make moves if the labels in use are forbidden together. Roundings of messages seldom mend that."""
    cost = run.problem.label_set_cost
    if cost is not None and cost.value(run.problem.unary.used(run.labels)) == math.inf:
        run.delegate(Expansion())


@dataclass(frozen=True, kw_only=True)
class TRWS(Solver):
    """Sequential tree-reweighted message passing, for cliques of any order. Its lower bound never falls.

    Labellings are read from the messages, and improved by fusing them with each other. Under a label-set
    cost, the bound is that of the cost's monotone closure.

    Attributes:
        iterations: the most sweeps there and back. It also stops when the bound stalls.

    Examples:
        >>> unary = np.random.default_rng(0).random((8, 8, 3))
        >>> model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.2)
        >>> result = cc.solve(model, cc.TRWS(iterations=50))
        >>> result.gap < 0.01 * result.energy
        True

    References:
        V. Kolmogorov, "Convergent Tree-Reweighted Message Passing for Energy Minimization", PAMI 2006, and
        "A New Look at Reweighted Message Passing", PAMI 2015.
    """

    _name = "trws"
    iterations: int = 1000

    def __post_init__(self) -> None:
        integer("iterations", self.iterations, minimum=1)

    def _minimize(self, run: Run) -> None:
        messages = messages_for(run)
        _find_allowed_label_set(run)
        raise_by_messages(run, messages, self.iterations, 0.01)


@dataclass(frozen=True, kw_only=True)
class BP(Solver):
    """Damped min-sum belief propagation. It is exact on trees, and elsewhere gives no bound.

    Attributes:
        damping: the share of each old message that is kept, from 0 to below 1.
        iterations: the most sweeps there and back. It also stops after thirty without a better labelling.

    Examples:
        A chain is a tree, so the result is proved.

        >>> model = cc.Model([[0, 3], [1, 0], [0, 3]]).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> result = cc.solve(model, cc.BP())
        >>> result.labels.tolist(), result.status
        ([0, 0, 0], 'optimal')

    References:
        J. Pearl, "Probabilistic Reasoning in Intelligent Systems", 1988. P. Felzenszwalb and
        D. Huttenlocher, "Efficient Belief Propagation for Early Vision", IJCV 2006.
    """

    _name = "bp"
    damping: float = 0.5
    iterations: int = 200

    def __post_init__(self) -> None:
        integer("iterations", self.iterations, minimum=1)
        if number("damping", self.damping, minimum=0) >= 1:
            raise ValueError(f"damping is {self.damping}; expected less than 1")

    def _minimize(self, run: Run) -> None:
        messages = messages_for(run, float(self.damping))
        _find_allowed_label_set(run)
        n_useless = 0  # iterations in a row
        if messages.is_forest:
            raise_by_messages(run, messages, 1, 0.0)
            return
        for _ in range(self.iterations):
            before = run.energy
            if messages.iterate() == math.inf:  # only labels that cannot be allowed ever die
                run.raise_bound(math.inf)
                return
            offer_graph_labels(run, messages.labels())
            run.step()
            n_useless = 0 if run.energy < before else n_useless + 1
            if n_useless == _PATIENCE:
                return
