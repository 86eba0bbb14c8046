"""The message-passing methods."""

import math
from dataclasses import dataclass

from cliquecut._checks import integer, number
from cliquecut.factors._build import relaxed_factors, without_auxiliaries
from cliquecut.solvers._factor_graphs import fit_for_bounds, offer_graph_labels
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.messages._messages import Messages

ROUND = 5  # iterations between labellings


def raise_by_messages(
    run: Run,
    messages: Messages,
    iterations: float,
    stall: float,
    until: float = math.inf,
    *,
    fuses: bool = True,
) -> None:
    """Iterate until the gap is closed, the clock reaches `until`, or twenty iterations close less than
    the share `stall` of it.
    """
    bounds: list[float] = []
    while len(bounds) < iterations:
        bounds.append(messages.iterate())
        if bounds[-1] == math.inf:
            run.raise_bound(math.inf)
            return
        stalled = len(bounds) > 20 and bounds[-1] - bounds[-21] <= max(
            stall * min(run.energy - bounds[-1], bounds[-1] - bounds[0]), run.scale.tolerance(bounds[-1])
        )
        last = stalled or messages.is_forest or len(bounds) == iterations or run.elapsed() > until
        if last or len(bounds) % ROUND == 1:
            run.raise_bound(bounds[-1] - messages.error())
            labels = without_auxiliaries(run.problem, messages.labels())
            # The first rounding is poor, and on a forest it is the optimum. Neither is worth a cut.
            (run.fuse if fuses and messages.n_roundings > 1 else run.offer)(labels)
        run.step()
        if last or run.is_solved:
            return


@dataclass(frozen=True, kw_only=True)
class TRWS(Solver):
    """Sequential tree-reweighted message passing, for cliques of any order. Its lower bound never falls.

    Labellings are read from the messages, and improved by fusing them with each other.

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
        graph = fit_for_bounds(relaxed_factors(run.problem, run.check).build(), run)
        raise_by_messages(run, Messages(graph, run), self.iterations, 0.01)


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
        graph = fit_for_bounds(relaxed_factors(run.problem, run.check).build(), run)
        messages, quiet = Messages(graph, run, float(self.damping)), 0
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
            quiet = 0 if run.energy < before else quiet + 1
            if quiet == 30:
                return
