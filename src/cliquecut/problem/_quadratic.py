"""Two labels and pairs of either sign, as a quadratic pseudo-Boolean function in normal form."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import folded_unary, pair_tables


class Quadratic(NamedTuple):
    """`constant`, plus non-negative costs. Every row and column of a table has a 0, as has each unary row."""

    constant: float  # inf if nothing is allowed
    error: float  # of the constant's rounding
    unary: Array
    ends: Array  # (2, pairs)
    tables: Array  # (2, 2, pairs)


def is_quadratic(problem: Problem) -> bool:
    plain = problem.n_labels == 2 and problem.label_set_cost is None and not problem.groups()
    return plain and all(part.size <= 2 for part in problem.parts())


def quadratic_form(problem: Problem, check: Check) -> Quadratic:
    unary, n = folded_unary(problem.unary, problem.parts(), check), problem.n_variables
    listed, stacks = [np.empty((2, 0), np.int64)], [np.empty((2, 2, 0))]
    for part in problem.parts():
        for ids, tables, weights in pair_tables(part, 2, check) if part.size == 2 else ():
            listed.append(part.members(ids))
            stacks.append(tables.transpose(1, 2, 0) * weights)
    ends, tables, size = np.hstack(listed), np.concatenate(stacks, axis=2), 0.0
    for variables, rows in zip(ends, (tables, tables.swapaxes(0, 1)), strict=True):
        for label in range(2):
            check()
            least = _take_least(rows[label])
            unary[:, label] += np.bincount(variables, least, n)
            size -= least.sum(where=least < 0)
    least = _take_least(unary.T)
    return Quadratic(math.fsum(least), 1e-14 * (size - least.sum(where=least < 0)), unary, ends, tables)


def _take_least(costs: Array) -> Array:
    """Subtract from each column of two costs its least, and return those."""
    least = np.minimum(costs[0], costs[1])
    with np.errstate(invalid="ignore"):
        costs[...] = np.where(least < math.inf, costs - least, 0.0)
    return np.asarray(least)
