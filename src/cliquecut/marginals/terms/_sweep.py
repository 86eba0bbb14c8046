"""Updating the variables one at a time, under a model's own terms.

If all variables were updated at once, strong pairs would make neighbours swap labels for ever. One at a time,
each update lowers the free energy.
"""

import math
from collections.abc import Sequence

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._pace import by_work, no_check
from cliquecut.marginals._dense_kernel import DenseKernel
from cliquecut.marginals._iteration import MeanField
from cliquecut.marginals._work import require_memory
from cliquecut.marginals.terms._agreement import (
    Agreements,
    add_group_costs,
    as_agreements,
    choose_jumps,
    tally,
    work_of_groups,
)
from cliquecut.marginals.terms._pairs import Arcs, Pairs, add_pair_costs
from cliquecut.marginals.terms._presence import Presence
from cliquecut.model._cliques import Cliques
from cliquecut.model._groups import Groups
from cliquecut.model._unary import Unary, new_unary
from cliquecut.model.potentials._smoothness import Potts
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import folded_unary
from cliquecut.problem._terms import CliqueTerm
from cliquecut.solvers._drive import drive
from cliquecut.solvers._run import Run
from cliquecut.solvers.auto._auto import Auto

# In row-major order, the first label would flood a strongly coupled grid. So the variables are dealt at
# random into this many passes. More passes are no better, and miss the processor's cache more often.
_PASSES = 4
_WORK_PER_STEP = 2**24  # operations between chances for Ctrl-C, some hundredths of a second
_WORK_PER_LABEL = 16  # operations for one probability, beside its terms
_ARRAYS = 3  # of float32 (n, labels) that are held at once
_ARRAYS_WITH_LABEL_SETS = 10
_LARGEST_COST = 1e30  # finite costs are clipped here, so that their sums fit in float32

# Strong cliques would freeze the first noisy labels in place, before the kernels have had their say. So the
# first sweeps count these shares of their costs. The last two sweeps, at least, count them in full.
_WARM_UP = (0.125, 0.25, 0.5)

# Under probabilities that are all positive, a pair's inf would forbid nearly every label. So it is a penalty
# that rises with each sweep, and the labels settle before it binds. Both are round choices.
_FIRST_PENALTY = 4.0  # in median costs of the strongest term, or in units of 1 if that is more
_PENALTY_GROWTH = 8.0
_SWEEPS_AFTER_MENDING = 2  # which turn a solver's labels into probabilities again; a round choice


class Sweeper:
    """A problem's terms, and the state that they keep between iterations.

    Raises:
        TypeError: for a term that mean field cannot take.
    """

    def __init__(self, problem: Problem) -> None:
        singles, pairs, groups = _by_form(problem)
        self._problem = problem
        n_arrays = _ARRAYS if problem.label_set_cost is None else _ARRAYS_WITH_LABEL_SETS
        require_memory(4 * n_arrays * problem.n_variables * problem.n_labels)
        self._unary = _shifted_unary(problem.unary, singles)
        inside = problem.unary.variables_inside()
        self._inside = slice(None) if problem.unary.inside is None else inside
        self._pairs = Pairs(problem, pairs)
        self._agreements = as_agreements(groups, problem.n_variables, problem.n_labels)
        self._penalty = 0.0  # until a table holds inf

        self._presence = None
        self._charges = np.empty((0, 0), np.float32)
        if problem.label_set_cost is not None:
            self._presence = Presence(problem.label_set_cost, self._unary[self._inside])
            self._charges = np.zeros_like(self._unary)

        passes = np.random.default_rng(0).integers(_PASSES, size=len(inside), dtype=np.uint8)
        order = np.concatenate([inside[passes == each] for each in range(_PASSES)])
        work = self._pairs.work + problem.n_labels * (_WORK_PER_LABEL + work_of_groups(self._agreements))
        self._batches = [order[batch] for batch in by_work(work[order], _WORK_PER_STEP, no_check)]

    def run(self, kernels: Sequence[DenseKernel], iterations: int, threads: int | None) -> Array:
        """Return float32 probabilities (n, labels). The dense kernels are applied once before each sweep."""
        inside = self._problem.unary.inside
        probabilities = MeanField(self._unary, [], inside, threads).start()
        costs = np.empty_like(probabilities)
        warm_up = _WARM_UP[: max(iterations - 2, 0)]
        for iteration in range(iterations):
            _set_dense_costs(kernels, probabilities, costs)
            share = warm_up[iteration] if iteration < len(warm_up) else 1.0
            self._update(probabilities, costs, share)
            # Which labels are present is judged only when the noise has been smoothed away.
            if self._presence is not None and iteration >= len(warm_up) - 1:
                self._charges[self._inside] = self._presence.charges(costs[self._inside])
                costs += self._charges
                probabilities = MeanField(costs, [], inside, threads).start()
        if self._penalty:
            self._mend_constraints(kernels, probabilities, costs)
        return probabilities

    def _mend_constraints(self, kernels: Sequence[DenseKernel], probabilities: Array, costs: Array) -> None:
        """If the likeliest labels break a pair's inf, start again from labels that a solver finds.

        Single updates cannot move a variable whose neighbours forbid all its labels, but they keep to the
        constraints once those hold. `probabilities` is updated in place, and `costs` is scratch space.
        """
        problem = self._problem
        likeliest = probabilities.argmax(axis=1).astype(np.int32)
        with np.errstate(over="ignore"):
            if not Problem(problem.unary, problem.terms, None).price(likeliest).forbidden:
                return
        _set_dense_costs(kernels, probabilities, costs)
        # The cliques of one variable are among the terms, so these are the unary costs without them.
        rows = problem.unary.dense() + costs + (self._charges if len(self._charges) else 0)
        mask = None if problem.unary.inside is None else problem.unary.inside.reshape(problem.shape)
        frozen = Problem(new_unary(rows.reshape(*problem.shape, -1), mask), problem.terms, None)
        result = drive(Auto(), Run(frozen, "auto"))
        if result.energy == math.inf:
            return
        probabilities[:] = result.labels.reshape(-1, 1) == np.arange(problem.n_labels)
        self._penalty = _LARGEST_COST
        for _ in range(_SWEEPS_AFTER_MENDING):
            _set_dense_costs(kernels, probabilities, costs)
            self._update(probabilities, costs, 1.0)

    def _update(self, probabilities: Array, costs: Array, share: float) -> None:
        """Update every variable once.

        Args:
            probabilities: float32 (n, labels), updated in place.
            costs: float32 (n, labels), the expected costs of the dense kernels. They are replaced by
                those of all terms but the label-set costs.
            share: a factor for the cliques' costs.
        """
        agreements = self._agreements
        if len(agreements.tallies):
            agreements.tallies[:] = 0
            for batch in self._batches:
                _tally_all(agreements, batch, probabilities)
            if share == 1:
                choose_jumps(agreements, probabilities)

        arcs = self._pairs.arcs
        scratch = np.empty((6, self._problem.n_labels + 1))
        chances = np.empty(math.ceil(agreements.tolerances.max(initial=1)))
        self._note_constraints(arcs.tables)
        for batch in self._batches:
            own_tables = self._pairs.own_tables(batch, self._unary)
            self._note_constraints(own_tables)
            terms = (self._unary, arcs, own_tables, self._penalty, agreements, self._charges)
            _sweep(batch, *terms, share, scratch, chances, costs, probabilities)
        self._penalty = min(self._penalty * _PENALTY_GROWTH, _LARGEST_COST)

    def _note_constraints(self, tables: Array) -> None:
        """Set the first penalty, if these are the first tables that hold inf."""
        if not self._penalty and np.isinf(tables).any():
            with np.errstate(over="ignore"):
                usual_cost = max(self._problem.scale.strongest, 1)
            self._penalty = min(_FIRST_PENALTY * usual_cost, _LARGEST_COST)


def _set_dense_costs(kernels: Sequence[DenseKernel], probabilities: Array, costs: Array) -> None:
    """Set `costs` (n, labels) to the kernels' expected costs."""
    costs[:] = 0
    for dense in kernels:
        dense.add_costs(probabilities, costs)


def _by_form(problem: Problem) -> tuple[list[Cliques], list[tuple[CliqueTerm, Cliques]], list[Groups]]:
    """Split a problem's cliques into those of one variable, pairs, and groups."""
    singles = []
    pairs = []
    groups = problem.groups()
    for term in problem.terms:
        for part in term.parts if term.groups is None else []:
            if part.size == 1:
                singles.append(part)
            elif part.size == 2:
                pairs.append((term, part))
            elif isinstance(term.potential, Potts):
                groups.append(_potts_groups(part, problem.n_labels))
            else:
                raise TypeError(
                    f"mean_field cannot take {term.potential!r} on cliques of {part.size} variables; "
                    "it takes any potential on pairs, and Potts or RobustPn on larger cliques"
                )
    return singles, pairs, groups


def _potts_groups(part: Cliques, n_labels: int) -> Groups:
    ids = part.ids()
    start = np.arange(len(ids) + 1) * part.size
    members = part.members(ids).T.ravel()
    return Groups(start, members, part.weights_of(ids), np.ones(len(ids)), np.zeros((1, n_labels)))


def _shifted_unary(unary: Unary, singles: list[Cliques]) -> Array:
    """Return float32 costs (n, labels), with the cliques `singles` added and each row's least taken off."""
    folded = folded_unary(unary, singles, no_check) if singles else None
    shifted = np.empty((unary.n, unary.n_labels), np.float32)
    for batch in unary.slabs():
        rows = unary.dense(batch) if folded is None else folded[batch]
        least = rows.min(axis=1, keepdims=True)
        if np.isinf(least).any():
            variable = batch.start + np.isinf(least).argmax()
            raise ValueError(f"every label of variable {variable} costs inf; expected an allowed label")
        with np.errstate(over="ignore"):
            shifted[batch] = np.where(rows < math.inf, np.minimum(rows - least, _LARGEST_COST), math.inf)
    return shifted


@kernel
def _tally_all(agreements: Agreements, variables: Array, probabilities: Array) -> None:
    """Add `variables` (count,) to the tallies of their groups."""
    for u in variables:
        tally(agreements, u, probabilities, 1.0)


@kernel
def _sweep(
    variables: Array,
    unary: Array,
    arcs: Arcs,
    own_tables: Array,
    penalty: float,
    agreements: Agreements,
    charges: Array,
    share: float,
    scratch: Array,
    chances: Array,
    costs: Array,
    probabilities: Array,
) -> None:
    """Update `variables` (count,) in order, each from the others' latest probabilities.

    Args:
        unary: (n, labels).
        own_tables: `Pairs.own_tables` of these variables.
        penalty: the cost that stands for inf in a table.
        charges: (n, labels) of the label-set costs, or empty.
        share: a factor for the costs of pairs and groups.
        scratch: (6, labels + 1).
        chances: scratch space, as long as the largest tolerance.
        costs: (n, labels), the dense kernels' costs. They are replaced by all costs but the charges.
        probabilities: (n, labels), updated in place.
    """
    n_labels = unary.shape[1]
    totals = scratch[5, :n_labels]
    n_used = 0
    for u in variables:
        totals[:] = 0.0
        n_used += add_pair_costs(arcs, u, probabilities, own_tables[n_used:], penalty, scratch, totals)
        tally(agreements, u, probabilities, -1.0)
        add_group_costs(agreements, u, probabilities, scratch[0, :n_labels], chances, totals)

        least = math.inf
        for a in range(n_labels):
            totals[a] = share * totals[a] + unary[u, a] + costs[u, a]
            least = min(least, totals[a])
        for a in range(n_labels):
            totals[a] -= least
            costs[u, a] = min(totals[a], _LARGEST_COST) if totals[a] < math.inf else math.inf
        if len(charges):
            least = math.inf
            for a in range(n_labels):
                totals[a] += charges[u, a]
                least = min(least, totals[a])
        else:
            least = 0.0

        total_odds = 0.0
        for a in range(n_labels):
            # Past this gap, a probability would be a subnormal float32, and those are slow.
            totals[a] = math.exp(least - totals[a]) if totals[a] - least < 80 else 0.0
            total_odds += totals[a]
        for a in range(n_labels):
            probabilities[u, a] = totals[a] / total_odds
        tally(agreements, u, probabilities, 1.0)
