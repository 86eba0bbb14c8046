"""SoSPD's approximation ratio ρ, and the lower bound from fitting its duals."""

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

# Costs are enumerated up to this many in all; past that nothing is claimed.
_MOST_ENTRIES = 2**27
_STEP = 2**21  # duals between checks of the clock


class _Range(NamedTuple):
    """What the theorem asks of each clique's costs."""

    even: Array  # (labels, cliques): all members on one label
    least_mixed: Array
    largest: Array


class Guarantee:
    def __init__(self, run: Run, parts: list[Cliques]) -> None:
        """`parts` are those of all the problem's terms, in their order."""
        self._run, self._unary = run, run.problem.unary.dense()
        potentials = [term.potential for term in run.problem.terms for _ in term.parts]
        self._ranges = [self._range(*each) for each in zip(parts, potentials, strict=True)]
        self.ratio = self._ratio(parts)

    def _range(self, part: Cliques, potential: Potential) -> _Range | None:
        n_labels, ids = self._run.problem.n_labels, part.ids()
        weights = part.weights_of(ids)
        if isinstance(potential, Potts) and part.size > 1:
            return _Range(np.zeros((n_labels, len(ids))), weights, np.maximum(weights, 0.0))
        shared = not len(part.rows)
        distinct, entries = ids[:1] if shared else ids, n_labels**part.size
        if len(distinct) * entries > _MOST_ENTRIES:
            return None
        even = np.empty((n_labels, len(distinct)))
        low, high = np.full(len(distinct), math.inf), np.full(len(distinct), -math.inf)
        shape = (n_labels,) * part.size
        for _, clique, x, costs in table_entries(unweighted(part), distinct, shape, self._run.check):
            mixed = (x != x[0]).any(axis=0)
            even[x[0, ~mixed], clique[~mixed]] = costs[~mixed]
            np.minimum.at(low, clique[mixed], costs[mixed])
            np.maximum.at(high, clique[mixed], costs[mixed])
        even = even * weights
        if part.size == 1:
            return _Range(even, np.full(len(ids), math.inf), even.max(axis=0))
        low, high = np.sort([low * weights, high * weights], axis=0)
        return _Range(even, low, np.maximum(high, even.max(axis=0)))

    def _ratio(self, parts: list[Cliques]) -> float | None:
        """max |C|·f_max / f_min, if no cost is negative or infinite and every mixed labelling costs."""
        ratio = 1.0
        for part, costs in zip(parts, self._ranges, strict=True):
            self._run.check()
            if costs is None or costs.even.min() < 0 or costs.least_mixed.min() <= 0:
                return None
            if costs.largest.max() == math.inf:
                return None
            ratio = max(ratio, part.size * float((costs.largest / costs.least_mixed).max()))
        return ratio if self._unary.min() >= 0 else None

    def lower_bound(self, engine: PrimalDual) -> float:
        """The best dual value of λ/ρ over a few ρ. It is valid for any λ, whatever the theorem's premises."""
        ranges = [costs for costs in self._ranges if costs is not None]
        if len(ranges) < len(self._ranges):
            return -math.inf
        shares, size, pieces = np.zeros(self._unary.shape), 0.0, []
        for index, ((part, ids), costs) in enumerate(zip(engine.parts, ranges, strict=True)):
            of_part = engine.duals_of_part(index)
            for step in self._steps(len(ids), part.size):
                values, members = of_part[:, step], part.members(ids[step]).T
                size += np.abs(values).max(axis=0).sum()
                np.add.at(shares, members, values.transpose(1, 2, 0))
                values = np.where(np.isfinite(self._unary[members]).transpose(2, 0, 1), values, -math.inf)
                pieces.append((costs, step, values.sum(axis=2), values.max(axis=0).sum(axis=1)))
        best = -math.inf
        for ratio in np.geomspace(1, self.ratio or 64, 9) if self._unary.min(axis=1).max() < math.inf else []:
            terms = [
                (self._unary[step] + shares[step] / ratio).min(axis=1) for step in self._steps(len(shares), 1)
            ]
            for costs, step, even, most in pieces:
                self._run.check()
                allowed = np.where(even > -math.inf, costs.even[:, step], math.inf)
                terms.append(
                    np.minimum((allowed - even / ratio).min(axis=0), costs.least_mixed[step] - most / ratio)
                )
            every = np.concatenate(terms)
            if np.isfinite(every).all():
                best = max(best, every.sum() - 1e-13 * (np.abs(every).sum() + size))
        return best

    def _steps(self, count: int, size: int) -> Iterator[slice]:
        """Over items that each have `size` numbers for each label."""
        return by_work(np.full(count, size * self._run.problem.n_labels), _STEP, self._run.check)
