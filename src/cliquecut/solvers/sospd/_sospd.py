"""SoSPD (Fix, Wang and Zabih, 2014)."""

from dataclasses import dataclass

from cliquecut._checks import choice, integer
from cliquecut.flow._bounds import BOUNDS
from cliquecut.moves._drops import with_drops
from cliquecut.moves._patch_cut import cut_patches
from cliquecut.moves._proposals import Proposals, checked_proposals, is_best_height, pool_of, propose
from cliquecut.moves._schedules import expand
from cliquecut.moves.engine import Engine, NetworkOptions, cut_two_labels
from cliquecut.problem._problem import Problem
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver, at_every_scale
from cliquecut.solvers.sospd._guarantee import Guarantee
from cliquecut.solvers.sospd._primal_dual import PrimalDual, check_duals_fit


@dataclass(frozen=True, kw_only=True)
class SoSPD(Solver):
    """Sum-of-submodular primal-dual (SoSPD), for cliques of three or more variables.

    Each move offers every variable one other label, bounds each clique's cost from above by a submodular
    function, and minimises the sum by max-flow.

    Attributes:
        proposals: what each move offers the variables.

            - `"expansion"`: one label to all, in turn, until none helps.
            - `"best_height"`: likewise, but first the label that the duals favour.
            - `"gradient"`: a step down the energy's slope, for labels that are ordered and many.
            - `"blur_random"`: in turn a blurred copy of the labelling, and random labels.
            - `"jump"`: each label plus or minus one step, for steps that halve to 1. Exact for convex costs.
            - A list or array of labellings: each in turn, until none helps.
            - An iterator of labellings, or a function `f(labels, rng)` that returns one (None to stop)
              or is a generator of them. `labels` is read-only and follows the current labelling.
        bound: how a move's table is raised until it is submodular.

            - `"auto"`: levels for three members, and pairwise for more.
            - `"levels"`: by Algorithm 1 of the supplement, level by level, until nothing is violated.
            - `"pairwise"`: the sets that separate a pair rise by half of that pair's worst violation.
            - `"cardinality"`: by a concave function of the set's size.
            - `"flat"`: all sets but the empty and the full one rise to the largest entry.
        guaranteed: keep to the premises of the approximation theorem, finish with expansions, and
            report `lower_bound` and, where it exists, `ratio`. Slower, and the moves are weaker.
        patience: your own iterator or function is dropped after this many useless proposals in a row.

    Notes:
        The dual variables do not change which move is found, so they are computed only for
        `proposals="best_height"` and `guaranteed=True`. With its defaults this solver is `Expansion` with the
        labels in numerical order.

    Examples:
        One clique of three variables costs 2 unless they all agree.

        >>> unary = [[0, 3, 3], [1, 0, 3], [0, 3, 3]]
        >>> model = cc.Model(unary).add(cc.Potts(), [(0, 1, 2)], 2)
        >>> result = cc.solve(model, cc.SoSPD())
        >>> result.labels.tolist(), result.energy
        ([0, 0, 0], 1.0)

    References:
        A. Fix, C. Wang and R. Zabih, "A Primal-Dual Algorithm for Higher-Order Multilabel Markov Random
        Fields", CVPR 2014. `bound="levels"` is Algorithm 1 of its supplement.
    """

    _name = "sospd"
    proposals: Proposals = "expansion"
    bound: str = "auto"
    guaranteed: bool = False
    patience: int = 100

    def __post_init__(self) -> None:
        object.__setattr__(self, "proposals", checked_proposals(self.proposals))
        object.__setattr__(self, "bound", choice("bound", self.bound, ("auto", *BOUNDS)))
        integer("patience", self.patience, minimum=1)

    def _check(self, problem: Problem) -> None:
        pool_of(self.proposals, problem)
        if self.guaranteed or is_best_height(self.proposals):
            check_duals_fit(problem)

    @at_every_scale
    def _minimize(self, run: Run) -> None:
        if not self.guaranteed and cut_patches(run):
            return
        needs_duals = self.guaranteed or is_best_height(self.proposals)
        engine = engine_for(run, NetworkOptions(self.bound, self.guaranteed, all_tables=needs_duals))
        guarantee = None
        if self.guaranteed and not engine.has_hubs:  # the theorem knows cliques only
            parts = engine.cliques if isinstance(engine, PrimalDual) else []
            guarantee = Guarantee(run, parts)
        cut_two_labels(engine)
        if not run.is_solved:
            run_proposals(engine, self.proposals, self.patience, None)
            if guarantee is not None and isinstance(engine, PrimalDual):
                expand(engine)  # the theorem holds once no expansion helps
                run.raise_bound(guarantee.lower_bound(engine))
        if guarantee is not None:
            run.ratio = guarantee.ratio


def engine_for(run: Run, options: NetworkOptions) -> Engine:
    """Return the run's engine: a `PrimalDual` if all cliques are to be tables, and there are any."""
    has_duals = options.all_tables and bool(run.problem.parts(tables=True))
    return run.engine(options, PrimalDual if has_duals else Engine)


def run_proposals(engine: Engine, proposals: Proposals, patience: int, order: list[int] | None) -> None:
    """Make the moves that `proposals` asks for, with duals and drop moves where those apply."""
    if isinstance(engine, PrimalDual):
        engine.start()
    if is_best_height(proposals) and isinstance(engine, PrimalDual):
        with_drops(engine, engine.expand_by_height)
    elif isinstance(proposals, str):
        with_drops(engine, lambda: propose(engine, proposals, patience, order))
    else:  # the user's own proposals are the only moves
        propose(engine, proposals, patience)
