"""Two labels and pairs of either sign, as a quadratic pseudo-Boolean function in normal form."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import folded_unary, pair_tables

# The error of a sum, as a share of the sizes of its terms: about 50 roundings of float64.
_ROUNDING = 1e-14


class Quadratic(NamedTuple):
    """An energy in normal form: a constant, plus costs that are not negative.

    Every variable has a label of cost 0, and every row and column of a table has a 0.
    """

    constant: float  # inf if no labelling is allowed
    error: float  # a bound on the constant's rounding error where negative costs cancel positive ones
    unary: Array  # (n_variables, 2)
    ends: Array  # (2, n_pairs): the variables of each pair
    tables: Array  # (2, 2, n_pairs)


def is_quadratic(problem: Problem) -> bool:
    """Return True if the problem has two labels, and nothing but unary costs and pairs."""
    if problem.n_labels != 2 or problem.label_set_cost is not None or problem.groups():
        return False
    return all(part.size <= 2 for part in problem.parts())


def quadratic_form(problem: Problem, check: Check) -> Quadratic:
    """Reparametrise a problem that `is_quadratic` into normal form."""
    unary = folded_unary(problem.unary, problem.parts(), check)
    ends, tables = _all_pairs(problem, check)
    negative_total = 0.0
    # Move the least cost of each row to the first variable, and then that of each column to the second.
    for variables, rows in zip(ends, (tables, tables.swapaxes(0, 1)), strict=True):
        for label in range(2):
            check()
            least = _subtract_least(rows[label])
            unary[:, label] += np.bincount(variables, least, problem.n_variables)
            negative_total -= least.sum(where=least < 0)
    least = _subtract_least(unary.T)
    negative_total -= least.sum(where=least < 0)
    return Quadratic(math.fsum(least), _ROUNDING * negative_total, unary, ends, tables)


def _all_pairs(problem: Problem, check: Check) -> tuple[Array, Array]:
    """Return the variables (2, n_pairs) and the weighted tables (2, 2, n_pairs) of all pairs."""
    all_ends = [np.empty((2, 0), np.int64)]
    all_tables = [np.empty((2, 2, 0))]
    for part in problem.parts():
        if part.size == 2:
            for ids, tables, weights in pair_tables(part, 2, check):
                all_ends.append(part.members(ids))
                all_tables.append(tables.transpose(1, 2, 0) * weights)
    return np.hstack(all_ends), np.concatenate(all_tables, axis=2)


def _subtract_least(costs: Array) -> Array:
    """Subtract from each column of (2, n) costs its least, in place, and return those (n,)."""
    least = np.minimum(costs[0], costs[1])
    with np.errstate(invalid="ignore"):
        costs[...] = np.where(least < math.inf, costs - least, 0.0)
    return np.asarray(least)
