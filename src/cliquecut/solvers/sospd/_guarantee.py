"""SoSPD's approximation ratio ρ, and its lower bound.

Let no cost be negative, and let every mixed labelling of a clique cost something. Let each move's bound meet
the supplement's fourth condition, if need be by the flat bound. Once no expansion helps, the energy is then
at most ρ times the optimum, where ρ = max |C| · f_max / f_min. The supplement does not state this theorem; it
is reconstructed.

The final duals λ need not be feasible, but under those premises λ/ρ is ("dual fitting"). The bound here
evaluates the dual function at λ/ρ, with each clique's minimum bounded from below, so it holds for any λ.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import by_work
from cliquecut.model._cliques import Cliques
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._smoothness import Potts
from cliquecut.problem._tables import table_entries, unweighted
from cliquecut.solvers._run import Run
from cliquecut.solvers.sospd._primal_dual import PrimalDual

# The most costs of one part that are enumerated, which limits the time; past it nothing is claimed.
_MOST_ENTRIES = 2**27
_STEP = 2**21  # duals that are handled between checks of the clock
# The bound is the best over this many ratios, spaced geometrically from 1 to ρ. Both are round choices.
_N_TRIAL_RATIOS = 9
_LARGEST_TRIAL_RATIO = 64  # stands for ρ where the theorem gives none
_FLOAT_ERROR = 1e-13  # relative to the summed sizes of the bound's terms: about 500 roundings of a float64


class _CostRange(NamedTuple):
    """What the theorem needs to know of the weighted costs of one part's cliques."""

    uniform: Array  # (n_labels, n_cliques): the cost if all members have that label
    least_mixed: Array  # (n_cliques,): the least cost if they differ, f_min
    largest: Array  # (n_cliques,): the largest cost of all, f_max


class _Block(NamedTuple):
    """A few cliques of one part, with their costs and sums of their duals over labels that are allowed."""

    uniform_costs: Array  # (n_labels, n_cliques)
    least_mixed_costs: Array  # (n_cliques,)
    uniform_duals: Array  # (n_labels, n_cliques): Σ_i λ_i(a); -inf if some member may not have a
    largest_duals: Array  # (n_cliques,): Σ_i max_a λ_i(a)

    def least_reduced_costs(self, ratio: float) -> Array:
        """Return (n_cliques,) lower bounds on min_x f(x) - Σ_i λ_i(x_i) / ratio."""
        allowed_costs = np.where(self.uniform_duals > -math.inf, self.uniform_costs, math.inf)
        if_uniform = (allowed_costs - self.uniform_duals / ratio).min(axis=0)
        if_mixed = self.least_mixed_costs - self.largest_duals / ratio
        return np.asarray(np.minimum(if_uniform, if_mixed))


class Guarantee:
    """The approximation theorem, applied to one problem.

    Attributes:
        ratio: ρ, or None if the theorem's premises fail or the costs are too many to check.
    """

    def __init__(self, run: Run, parts: list[Cliques]) -> None:
        """Measure the costs of `parts`, which are those of all the problem's terms, in their order."""
        self._run = run
        self._unary = run.problem.unary.dense()  # (n_variables, n_labels)
        potentials = [term.potential for term in run.problem.terms for _ in term.parts]
        self._ranges = [
            self._cost_range(part, potential) for part, potential in zip(parts, potentials, strict=True)
        ]
        self.ratio = self._ratio(parts)

    def _cost_range(self, part: Cliques, potential: Potential) -> _CostRange | None:
        """Return the range of a part's costs, or None if they are too many to enumerate."""
        n_labels = self._run.problem.n_labels
        ids = part.ids()
        weights = part.weights_of(ids)
        if isinstance(potential, Potts) and part.size > 1:
            return _CostRange(np.zeros((n_labels, len(ids))), weights, np.maximum(weights, 0.0))

        shares_one_table = not len(part.rows)
        distinct = ids[:1] if shares_one_table else ids
        if len(distinct) * n_labels**part.size > _MOST_ENTRIES:
            return None
        uniform = np.empty((n_labels, len(distinct)))
        least_mixed = np.full(len(distinct), math.inf)
        largest_mixed = np.full(len(distinct), -math.inf)
        shape = (n_labels,) * part.size
        for _, clique, labels, costs in table_entries(unweighted(part), distinct, shape, self._run.check):
            is_mixed = (labels != labels[0]).any(axis=0)
            uniform[labels[0, ~is_mixed], clique[~is_mixed]] = costs[~is_mixed]
            np.minimum.at(least_mixed, clique[is_mixed], costs[is_mixed])
            np.maximum.at(largest_mixed, clique[is_mixed], costs[is_mixed])

        uniform = uniform * weights
        if part.size == 1:
            return _CostRange(uniform, np.full(len(ids), math.inf), uniform.max(axis=0))
        # A negative weight exchanges the two ends.
        least_mixed, largest_mixed = np.sort([least_mixed * weights, largest_mixed * weights], axis=0)
        return _CostRange(uniform, least_mixed, np.maximum(largest_mixed, uniform.max(axis=0)))

    def _ratio(self, parts: list[Cliques]) -> float | None:
        """Return max |C|·f_max / f_min, if no cost is negative or infinite and all mixed labellings cost."""
        ratio = 1.0
        for part, costs in zip(parts, self._ranges, strict=True):
            self._run.check()
            if costs is None or costs.uniform.min() < 0 or costs.least_mixed.min() <= 0:
                return None
            if costs.largest.max() == math.inf:
                return None
            ratio = max(ratio, part.size * float((costs.largest / costs.least_mixed).max()))
        return ratio if self._unary.min() >= 0 else None

    def lower_bound(self, engine: PrimalDual) -> float:
        """Return the best dual value of λ/ρ over a few ρ. It is valid whatever the theorem's premises."""
        ranges = [costs for costs in self._ranges if costs is not None]
        has_impossible_variable = self._unary.min(axis=1).max() == math.inf
        if len(ranges) < len(self._ranges) or has_impossible_variable:
            return -math.inf
        blocks, duals_by_variable, size_of_duals = self._sum_duals(engine, ranges)

        best = -math.inf
        for ratio in np.geomspace(1, self.ratio or _LARGEST_TRIAL_RATIO, _N_TRIAL_RATIOS):
            minima = [
                (self._unary[variables] + duals_by_variable[variables] / ratio).min(axis=1)
                for variables in self._slices(len(self._unary), 1)
            ]
            for block in blocks:
                self._run.check()
                minima.append(block.least_reduced_costs(ratio))
            terms = np.concatenate(minima)
            if np.isfinite(terms).all():
                float_error = _FLOAT_ERROR * (np.abs(terms).sum() + size_of_duals)
                best = max(best, terms.sum() - float_error)
        return best

    def _sum_duals(self, engine: PrimalDual, ranges: list[_CostRange]) -> tuple[list[_Block], Array, float]:
        """Sum the duals by clique and by variable.

        Returns:
            The blocks of all cliques; Σ_C λ_C,i(a), (n_variables, n_labels); and Σ_C,i max_a |λ_C,i(a)|.
        """
        blocks = []
        by_variable = np.zeros(self._unary.shape)
        size = 0.0
        for index, ((part, ids), costs) in enumerate(zip(engine.parts, ranges, strict=True)):
            duals_of_part = engine.duals_of_part(index)
            for cliques in self._slices(len(ids), part.size):
                duals = duals_of_part[:, cliques]  # (n_labels, n_cliques, clique size)
                members = part.members(ids[cliques]).T  # (n_cliques, clique size)
                size += np.abs(duals).max(axis=0).sum()
                np.add.at(by_variable, members, duals.transpose(1, 2, 0))
                is_allowed = np.isfinite(self._unary[members]).transpose(2, 0, 1)
                allowed_duals = np.where(is_allowed, duals, -math.inf)
                block = _Block(
                    uniform_costs=costs.uniform[:, cliques],
                    least_mixed_costs=costs.least_mixed[cliques],
                    uniform_duals=allowed_duals.sum(axis=2),
                    largest_duals=allowed_duals.max(axis=0).sum(axis=1),
                )
                blocks.append(block)
        return blocks, by_variable, size

    def _slices(self, count: int, size: int) -> Iterator[slice]:
        """Yield slices of `count` items that each have `size` duals for each label, checking the clock."""
        return by_work(np.full(count, size * self._run.problem.n_labels), _STEP, self._run.check)
