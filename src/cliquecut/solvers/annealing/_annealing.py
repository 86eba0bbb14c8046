"""The solver `Annealing`."""

import math
from dataclasses import dataclass

import numpy as np

from cliquecut._checks import integer
from cliquecut._limits import check_limit
from cliquecut.factors._build import relaxed_factors
from cliquecut.problem._quadratic import is_quadratic, quadratic_form
from cliquecut.solvers._graph_cuts import Expansion
from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.annealing._cooling import anneal_spins, cool_once
from cliquecut.solvers.messages._factor_messages import completed

# The most sweeps that a user may ask for. A round limit that catches mistakes, not a tuned value.
_MOST_SWEEPS = 10**8


@dataclass(frozen=True, kw_only=True)
class Annealing(Solver):
    """Simulated annealing, for repulsive and frustrated costs.

    The temperatures are chosen from the costs. The method gives no lower bound. It is by far the quickest
    on models of two labels and pairs only, such as QUBO and max-cut.

    Attributes:
        sweeps: how often each variable is visited. More sweeps give lower energies.

    Examples:
        A maximum cut of a triangle separates the ends of two of its three edges.

        >>> model = cc.Model(np.zeros((3, 2))).add(cc.Potts(), [(0, 1), (1, 2), (0, 2)], -1.0)
        >>> cc.solve(model, cc.Annealing(sweeps=100)).energy
        -2.0

    References:
        S. Kirkpatrick, C. D. Gelatt and M. P. Vecchi, "Optimization by Simulated Annealing", Science, 1983.

        S. Geman and D. Geman, "Stochastic Relaxation, Gibbs Distributions, and the Bayesian Restoration of
        Images", IEEE TPAMI, 1984.
    """

    _name = "annealing"
    sweeps: int = 1000

    def __post_init__(self) -> None:
        check_limit("sweeps", integer("sweeps", self.sweeps, minimum=1), _MOST_SWEEPS, "take fewer")

    def _minimize(self, run: Run) -> None:
        if is_quadratic(run.problem):
            form = quadratic_form(run.problem, run.check)
            allows_both_labels = form.unary.max(axis=1) < math.inf
            labels = np.where(allows_both_labels, run.labels, form.unary.argmin(axis=1))
            anneal_spins(run, form, labels, np.flatnonzero(allows_both_labels), self.sweeps)
        else:
            graph = relaxed_factors(run.problem, run.check).build()
            cool_once(run, graph, completed(graph, run.labels, run), self.sweeps)
            if run.problem.label_set_cost is not None:
                run.delegate(Expansion())  # changes of single variables seldom remove a label
