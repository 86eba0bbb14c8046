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
from functools import cached_property

import numpy as np

from cliquecut._jit import Array
from cliquecut.problem._quadratic import is_quadratic, quadratic_form
from cliquecut.problem._structure import Structure
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.annealing import anneal_spins, cool_once
from cliquecut.solvers.sospd._sospd import SoSPD
from cliquecut.solvers.structured._clusters import clustered, components, potts_graph, pulls_of
from cliquecut.solvers.structured._ordered import solve_ordered
from cliquecut.solvers.structured._quadratic import UNDECIDED, roof_dual

_SPIN_SWEEPS = 2500  # twice as many gain under 0.1% on spin glasses
_CLUSTER_SWEEPS = 40  # only borders need to move, so the cooling is short and starts half way down


class Remedies:
    """The methods that the structure of the costs suggests. Only a checked structure settles the run."""

    def __init__(self, run: Run) -> None:
        self._run, self._problem, self._note = run, run.problem, run.note_step
        self.is_settled = False  # by a method that suits the costs, so that a second opinion is of no use
        self.is_hard = False  # the pairs repel so much that relaxations say little

    @cached_property
    def structure(self) -> Structure:
        return Structure(self._problem, self._run.check)

    def apply(self) -> None:
        run = self._run
        if self._problem.n_labels > 2:
            self._ordered()
            if self.is_settled or run.is_solved:
                return
            if self.structure.is_signed_potts:
                run.attempt("contraction", self._cluster)
        self.moves()
        if is_quadratic(self._problem) and not run.is_solved:
            run.attempt("roof duality", self._repel)
        if not self.is_settled and not run.is_solved and not run.has_bounded_moves:
            self.is_settled = self.structure.is_metric

    def _ordered(self) -> None:
        run = self._run
        start, steps = run.labels, run.steps
        if run.lasting is not None:  # the lasting engine changes its labels in place
            start = start.copy()
        self.is_settled = solve_ordered(run, self.structure, self._note)
        if not self.is_settled and run.steps > steps:
            self.moves(start)  # a wrong guess may have led where moves get stuck

    def moves(self, start: Array | None = None) -> None:
        """Make the moves that suit the cliques, from `start` or else from the best labelling."""
        problem = self._problem
        name = "expansion"
        solvers: list[Solver] = [Expansion()]
        if any(part.size > 2 for part in problem.parts()) and problem.label_set_cost is None:
            name = "sospd"
            solvers = [SoSPD()]
            if self.structure.seems_grey_levels:
                gradient = SoSPD(proposals="gradient")
                solvers = [gradient] if self.structure.is_sloped else [SoSPD(), gradient]
        for solver in solvers:
            if self._note("cut" if problem.n_labels == 2 else name):
                self._run.delegate(solver, start)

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
            run.fuse(np.where(run.labels == cooled, before, cooled), roof=False)
            self.moves()
        self.is_settled, self.is_hard = run.energy < math.inf, True

    def _cluster(self) -> None:
        """Contraction knows nothing of the unaries, so it serves where the pairs outweigh them."""
        run, problem = self._run, self._problem
        ends, pulls = pulls_of(problem)
        if _usual_spread(run) * problem.n_variables > np.abs(pulls).sum() or not self._note("contraction"):
            return
        labels = clustered(problem, ends, pulls, np.arange(problem.n_variables), run.check)
        run.offer(labels)
        run.step()
        run.attempt("annealing", lambda: self._move_borders(ends, pulls))

    def _move_borders(self, ends: Array, pulls: Array) -> None:
        run, problem = self._run, self._problem
        graph = potts_graph(problem, ends, pulls, run.check)
        self._note("annealing")
        for _ in range(2):
            cooled = cool_once(run, graph, run.labels, _CLUSTER_SWEEPS, heat=0.5)
            # Pieces on which both labellings agree can be joined in ways that neither has.
            pieces = components(ends, run.labels * np.int64(problem.n_labels) + cooled)
            run.offer(clustered(problem, ends, pulls, components(ends, cooled), run.check))
            run.offer(clustered(problem, ends, pulls, pieces, run.check))
        self.is_settled, self.is_hard = run.energy < math.inf, True


def _usual_spread(run: Run) -> float:
    """Return the median, over the variables that have a choice, of the range of their unary costs."""
    unary = run.problem.unary
    spreads = []
    for slab in unary.slabs():
        run.check()
        rows = unary.dense(slab)
        rows = rows[np.count_nonzero(rows < math.inf, axis=1) > 1]
        spreads.append(rows.max(axis=1, where=rows < math.inf, initial=-math.inf) - rows.min(axis=1))
    spread = np.concatenate(spreads)
    return float(np.median(spread)) if len(spread) else math.inf
