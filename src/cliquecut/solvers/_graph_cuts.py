"""Expansion, swap and fusion (Boykov, Veksler and Zabih, 2001; Lempitsky et al., 2010)."""

import math
from dataclasses import dataclass

from cliquecut._checks import integer
from cliquecut.moves._drops import with_drops
from cliquecut.moves._finer_cut import cut_finer
from cliquecut.moves._patch_cut import cut_patches
from cliquecut.moves._proposals import (
    Proposals,
    checked_proposals,
    fuse_with_opposite,
    is_best_height,
    pool_of,
)
from cliquecut.moves._schedules import by_popularity, expand, swap
from cliquecut.moves._small import move_at_once
from cliquecut.moves.engine import NetworkOptions, cut_two_labels
from cliquecut.problem._problem import Problem
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver, at_every_scale
from cliquecut.solvers.sospd._primal_dual import check_duals_fit
from cliquecut.solvers.sospd._sospd import engine_for, run_proposals


@dataclass(frozen=True, kw_only=True)
class Expansion(Solver):
    """α-expansion: offer one label to all variables at a time, until no label helps.

    Each move is exact for metric costs, such as `Potts` and `TruncatedLinear`; other costs are replaced by
    an upper bound, so that a move never raises the energy. The most used labels are offered first.

    Examples:
        The middle variable prefers label 1, but its neighbours outvote it.

        >>> unary = [[0, 3, 3], [1, 0, 3], [0, 3, 3]]
        >>> model = cc.Model(unary).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> result = cc.solve(model, cc.Expansion())
        >>> result.labels.tolist(), result.energy
        ([0, 0, 0], 1.0)

    References:
        Y. Boykov, O. Veksler and R. Zabih, "Fast Approximate Energy Minimization via Graph Cuts", IEEE
        Transactions on Pattern Analysis and Machine Intelligence 23(11), 2001.
    """

    _name = "expansion"

    @at_every_scale
    def _minimize(self, run: Run) -> None:
        if _move_at_once(run) or cut_patches(run):
            return
        engine = run.engine()
        cut_two_labels(engine)
        if not run.is_solved:
            order = by_popularity(engine)
            with_drops(engine, lambda: expand(engine, order))


def _move_at_once(run: Run, *, expansions: bool = True, swaps: bool = False) -> bool:
    """Make all moves in one step, if the model is small. Return True if that leaves nothing to do."""
    if run.warm_start is not None or run.is_watched or run.best.forbidden:
        return False
    moved = move_at_once(run.problem, run.labels, expansions=expansions, swaps=swaps)
    if moved is None:
        return False
    run.offer(moved.labels, moved.energy)
    if moved.cut_error < math.inf:
        run.exhaust(moved.energy.value - moved.cut_error)
    if moved.decided is not None:
        cut_finer(run, moved.decided)
    run.step()
    return run.problem.n_labels > 2 or run.is_solved


@dataclass(frozen=True, kw_only=True)
class Swap(Solver):
    """α-β swap: let the variables of two labels choose between them, until no pair helps.

    Each move is exact for any pair cost that is least where the labels agree, such as
    `TruncatedQuadratic`. The number of moves grows with the square of the number of labels.
    Swaps alone stall on a noisy start, so without `init` they start from the result of expansions.

    Examples:
        >>> unary = [[0, 3, 3], [1, 0, 3], [0, 3, 3]]
        >>> model = cc.Model(unary).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> result = cc.solve(model, cc.Swap(), init=[2, 1, 2])
        >>> result.labels.tolist(), result.energy
        ([0, 0, 0], 1.0)

    References:
        Y. Boykov, O. Veksler and R. Zabih, "Fast Approximate Energy Minimization via Graph Cuts", IEEE
        Transactions on Pattern Analysis and Machine Intelligence 23(11), 2001.
    """

    _name = "swap"

    @at_every_scale
    def _minimize(self, run: Run) -> None:
        if _move_at_once(run, expansions=run.is_cold, swaps=True) or cut_patches(run):
            return
        engine = run.engine()
        cut_two_labels(engine)
        if run.is_solved:
            return
        order = by_popularity(engine)
        if run.is_cold:
            with_drops(engine, lambda: expand(engine, order))
        with_drops(engine, lambda: swap(engine, order), denoise=False)


@dataclass(frozen=True, kw_only=True)
class Fusion(Solver):
    """Fusion moves: each variable chooses between its own label and its label in a proposal.

    Moves are solved by roof duality (QPBO) with an improve step, so pair costs need not be submodular.
    Cliques of three are replaced by a submodular upper bound. In a model with larger ones, or with
    `"best_height"`, pairs are too.

    Attributes:
        proposals: what each move offers the variables; `SoSPD` lists the choices.
        patience: your own iterator or function is dropped after this many useless proposals in a row.

    Examples:
        Each labelling is right at one end, and their fusion is right at both.

        >>> unary = [[0, 3, 3], [0, 3, 3], [3, 3, 0]]
        >>> model = cc.Model(unary).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> result = cc.solve(model, cc.Fusion(proposals=[[1, 1, 2]]), init=[0, 0, 1])
        >>> result.labels.tolist(), result.energy
        ([0, 0, 2], 1.0)

        A function can make each proposal from the current labels.

        >>> def shifted(labels, rng):
        ...     return np.roll(labels, rng.choice([-1, 1]))
        >>> cc.solve(model, cc.Fusion(proposals=shifted, patience=8), init=[0, 2, 2]).labels.tolist()
        [0, 0, 2]

    References:
        V. Lempitsky, C. Rother, S. Roth and A. Blake, "Fusion Moves for Markov Random Field Optimization",
        IEEE Transactions on Pattern Analysis and Machine Intelligence 32(8), 2010.

        C. Rother, V. Kolmogorov, V. Lempitsky and M. Szummer, "Optimizing Binary MRFs via Extended Roof
        Duality", CVPR 2007.
    """

    _name = "fusion"
    proposals: Proposals = "expansion"
    patience: int = 100

    def __post_init__(self) -> None:
        object.__setattr__(self, "proposals", checked_proposals(self.proposals))
        integer("patience", self.patience, minimum=1)

    def _check(self, problem: Problem) -> None:
        pool_of(self.proposals, problem)
        if is_best_height(self.proposals):
            check_duals_fit(problem)

    @at_every_scale
    def _minimize(self, run: Run) -> None:
        options = NetworkOptions(roof=True, all_tables=is_best_height(self.proposals))
        engine = engine_for(run, options)
        cut_two_labels(engine)
        if run.problem.n_labels == 2:
            fuse_with_opposite(engine)
        if not run.is_solved:
            run_proposals(engine, self.proposals, self.patience, by_popularity(engine))
