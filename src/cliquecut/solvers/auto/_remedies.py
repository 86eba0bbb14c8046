"""The first answer of `"auto"`: a method for each structure of the costs.

| structure                                    | method                                     | gives       |
|----------------------------------------------|--------------------------------------------|-------------|
| two labels, submodular                       | one cut                                    | the optimum |
| two labels, some pairs repel                 | roof duality, then annealing of the rest   | a bound     |
| convex unaries, pairs that cost w·abs(a - b) | one cut for each bit of the label          | the optimum |
| convex unaries, pairs convex in a - b        | jumps                                      | the optimum |
| ordered labels, any unaries                  | one cut of a layered network               | the optimum |
| Potts pairs of both signs                    | edge contraction, then moves and annealing |             |
| metric                                       | expansions                                 | a guarantee |
| anything else                                | moves, then a second opinion               | a bound     |
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from cliquecut._limits import TooLarge
from cliquecut.factors._build import clique_factors
from cliquecut.model.potentials._smoothness import Potts
from cliquecut.moves._engine import Engine
from cliquecut.moves._kinds import Fuse
from cliquecut.problem._problem import Problem
from cliquecut.problem._structure import Structure
from cliquecut.solvers._annealing import cool_once
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.sospd._sospd import SoSPD
from cliquecut.solvers.structured._clusters import clustered, components, pulls_of
from cliquecut.solvers.structured._ordered import solve_ordered
from cliquecut.solvers.structured._quadratic import UNDECIDED, is_quadratic, quadratic_form, roof_dual
from cliquecut.solvers.structured._spins import anneal_spins

_SPIN_SWEEPS = 2500  # twice as many gain under 0.1% on spin glasses
_CLUSTER_SWEEPS = 40  # only borders need to move, so the cooling is short and starts half way down
_GREY_LEVELS = 100  # labels past which one round of expansions takes longer than all gradient steps


def has_many_ordered_labels(problem: Problem) -> bool:
    """Grey levels under a higher-order prior: expansions are many, and each is of little use."""
    smooth = (term for term in problem.terms if term.lookup is None and not isinstance(term.potential, Potts))
    return problem.unary.width > _GREY_LEVELS and any(part.size > 2 for term in smooth for part in term.parts)


class Remedies:
    """`note(name)` records that a method is about to run, and tells whether the run still needs one."""

    def __init__(self, run: Run, note: Callable[[str], bool]) -> None:
        self._run, self._problem, self._note = run, run.problem, note
        self.is_settled = False  # by a method that suits the costs, so that a second opinion is of no use
        self.is_hard = False  # the pairs repel so much that relaxations say little

    @cached_property
    def structure(self) -> Structure:
        return Structure(self._problem)

    def apply(self) -> None:
        run = self._run
        self.is_settled = solve_ordered(run, self.structure, self._note)
        if self.is_settled or run.is_solved:
            return
        if self._problem.n_labels > 2 and self.structure.is_signed_potts:
            self._cluster()
        self.moves()
        if is_quadratic(self._problem) and not run.is_solved:
            self._repel()
        self.is_settled |= not run.is_solved and self.structure.is_metric and not run.has_bounded_moves

    def moves(self) -> None:
        problem = self._problem
        solver: Solver = Expansion()
        name = "expansion"
        if any(part.size > 2 for part in problem.parts()) and problem.label_set_cost is None:
            proposals = "gradient" if has_many_ordered_labels(problem) else "expansion"
            name, solver = "sospd", SoSPD(proposals=proposals)
        if self._note("cut" if problem.n_labels == 2 else name):
            self._run.delegate(solver)

    def _repel(self) -> None:
        run = self._run
        self._note("roof duality")
        form = quadratic_form(self._problem, run.check)
        roof = roof_dual(form, run.scale, run.check)
        labels, free = np.where(roof.labels == UNDECIDED, run.labels, roof.labels), roof.labels == UNDECIDED
        run.offer(labels)
        (run.raise_bound if free.any() else run.exhaust)(roof.bound)
        if free.any() and self._note("annealing"):
            before = run.labels.copy()
            cooled = anneal_spins(run, form, labels, np.flatnonzero(free), _SPIN_SWEEPS)
            # Large regions turn over more easily by a cut than by single flips.
            Engine(run).move(Fuse(np.where(run.labels == cooled, before, cooled)))
            self.moves()
        self.is_settled, self.is_hard = run.energy < math.inf, True

    def _cluster(self) -> None:
        """Contraction knows nothing of the unaries, so it serves where the pairs outweigh them."""
        run, problem = self._run, self._problem
        ends, pulls = pulls_of(problem)
        rows = problem.unary.dense(np.linspace(0, problem.n_variables - 1, 256).astype(int))
        spread = np.median(rows.max(axis=1, where=rows < math.inf, initial=0) - rows.min(axis=1))
        if spread * problem.n_variables > np.abs(pulls).sum() or not self._note("contraction"):
            return
        labels = clustered(problem, ends, pulls, np.arange(problem.n_variables), run.check)
        run.offer(labels)
        run.step()
        try:
            graph = clique_factors(problem, run.check).build()
        except TooLarge:
            return
        self._note("annealing")
        for _ in range(2):
            cooled = cool_once(run, graph, run.labels, _CLUSTER_SWEEPS, heat=0.5)
            # Pieces on which both labellings agree can be joined in ways that neither has.
            pieces = components(ends, run.labels * np.int64(problem.n_labels) + cooled)
            run.offer(clustered(problem, ends, pulls, components(ends, cooled), run.check))
            run.offer(clustered(problem, ends, pulls, pieces, run.check))
        self.is_settled, self.is_hard = run.energy < math.inf, True
