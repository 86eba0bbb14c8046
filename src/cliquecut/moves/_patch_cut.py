"""The minimum of a binary submodular problem whose cliques share tables, such as a prior on image patches.

The engine writes a table for every clique, since a move gives each its own. Here one table serves a whole
part, so `flow/_contested.py` can leave most of them unwritten. This module rounds the costs for that cut.

The gain shrinks as the cliques outweigh the data, since flow must then travel far; on pure noise there is
none. The cut is left to the engine if the model is small, has no clique of four or more members, or has
`Tables`, inf in a clique, groups or a label-set cost.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from cliquecut._checks import is_whole
from cliquecut._jit import Array
from cliquecut._limits import MAX_TABLE_ENTRIES
from cliquecut._memory import spare_bytes
from cliquecut.flow._contested import cut_shared_tables
from cliquecut.flow._diffusion import SharedTable
from cliquecut.model._cliques import Cliques
from cliquecut.moves._driver import Driver
from cliquecut.moves.network._layout import estimated_bytes
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import USER_FUNCTION_ERRORS, tabulate, unweighted

_MOST_SMALL = 1024  # variables, up to which the engine is quick and no more kernels need be compiled
_SMALLEST_TABLE = 4  # members; the engine cuts smaller cliques as plain edges
# The load (see `_load`) in quanta is below 2 ** this. Two excesses then differ by at most 8 loads, and fit.
_LOAD_BITS: dict[type[np.integer], int] = {np.int32: 27, np.int64: 59}
_NARROW_LOAD = 2**23  # whole costs up to this load get int32, with 16 quanta or more for diffusion to divide
_LOAD_RANGE = (1e-200, 1e200)  # outside it, the quanta could leave the range of float64
_FLOAT_ERROR = 2.0**-51  # of a few float64 operations, as a share of their operands


class _Costs(NamedTuple):
    """A part whose clique c costs `weights[c] * table[S]`, for the bit mask S of members with label 1."""

    cliques: Cliques
    table: Array  # (2**size,) float64, less the cost for no member
    weights: Array  # (cliques,) non-negative, and 0 for absent cliques
    float_error: float  # the most by which an entry of `table` is off


def cut_patches(run: Driver) -> bool:
    """Offer the run the minimum and a bound, if this cut suits the problem. Return True if it is solved."""
    problem = run.problem
    parts = _shared_costs(problem)
    load = sum(_load(part) for part in parts)
    if not _LOAD_RANGE[0] < load < _LOAD_RANGE[1]:
        return False
    dtype = np.int32 if problem.is_whole and load < _NARROW_LOAD else np.int64
    _, load_bits = math.frexp(load)
    per_cost = math.ldexp(1.0, _LOAD_BITS[dtype] - load_bits)  # quanta in one unit of cost

    # The most by which rounding changes any labelling's energy.
    error = problem.n_variables * _FLOAT_ERROR * load
    if dtype is np.int64:
        error += problem.n_variables / per_cost
    tables = []
    for part in parts:
        table, part_error = _rounded(part, per_cost, dtype)
        tables.append(table)
        error += part_error
    gap = 2 * error
    if not (problem.is_whole and gap < 1) and not gap <= problem.scale.proof_tolerance(0.0):
        return False  # the costs span too wide a range for one size of quantum

    advice = "give the unaries as a Dask array, to solve block by block"
    spare_bytes(estimated_bytes(problem, all_tables=False, roof=False), 0, "the cut", advice)
    excess = _excess(problem, load, per_cost, dtype)
    labels = cut_shared_tables(tables, excess, run.check).astype(np.int32)
    energy = run.price(labels)
    if energy < run.best:
        run.offer(labels, energy)
    run.exhaust(energy.value - gap)
    run.step()
    return run.is_solved


def _shared_costs(problem: Problem) -> list[_Costs]:
    """Return the costs of all parts, or an empty list if this cut does not suit the problem."""
    if problem.n_labels != 2 or problem.n_variables <= _MOST_SMALL:
        return []
    parts = problem.parts()
    if problem.label_set_cost is not None or problem.groups() or any(len(part.rows) for part in parts):
        return []
    if all(part.size < _SMALLEST_TABLE for part in parts):
        return []
    if sum(len(part.present) << part.size for part in parts) > MAX_TABLE_ENTRIES:
        return []
    found = []
    for part in parts:
        costs = _costs_of(part, problem.n_variables)
        if costs is None:
            return []
        found.append(costs)
    return found


def _costs_of(part: Cliques, n_variables: int) -> _Costs | None:
    """Return a part's costs, or None unless they are finite, submodular multiples of one table."""
    if 2 * np.count_nonzero(part.present) < len(part.present):  # absent cliques would take most of the time
        part = part.subset(part.ids())
    has_one_weight = len(part.weights) == 1  # it then goes into the table, and is not rounded by itself
    weights = part.present if has_one_weight else part.widened().weights * part.present
    first_clique = np.array([part.present.argmax()], np.uint32)
    try:
        table = tabulate(part if has_one_weight else unweighted(part), first_clique, (2,) * part.size)
    except USER_FUNCTION_ERRORS:
        return None
    largest = float(np.abs(table).max())
    if not largest < _LOAD_RANGE[1] or weights.min() < 0:
        return None
    float_error = _FLOAT_ERROR * largest
    if _violation(table[0]) > 4 * float_error:  # it is a sum of four entries
        return None
    if part.is_stencil:  # its last slots would reach past the last variable
        weights = weights[: n_variables - int(part.offsets.max())]
    by_mask = table[0].ravel(order="F")
    return _Costs(part, by_mask - by_mask[0], weights, float_error)


def _violation(table: Array) -> float:
    """Return the most by which a table, (2,) * size, breaks submodularity, or 0."""
    pairs = itertools.combinations(range(table.ndim), 2)
    return float(max([0, *(np.diff(np.diff(table, axis=i), axis=j).max() for i, j in pairs)]))


def _load(part: _Costs) -> float:
    """Return the most that the part's cliques on one variable can cost together, in absolute value."""
    cliques = part.cliques
    per_variable = cliques.size if cliques.is_stencil else int(np.bincount(cliques.scopes.ravel()).max())
    return per_variable * float(part.weights.max()) * float(np.abs(part.table).max())


def _rounded(part: _Costs, per_cost: float, dtype: type[np.integer]) -> tuple[SharedTable, float]:
    """Return the part in quanta, and the most by which that changes the summed cost of its cliques."""
    cliques = part.cliques
    largest_weight = float(part.weights.max())
    largest_entry = float(np.abs(part.table).max())
    # The table and the weights are rounded apart, so that every product of them is submodular. They share
    # the digits evenly, unless one of them is whole and needs none.
    weights = part.weights
    weight_error = 0.0
    if not largest_entry:
        weight_scale = 1.0
        weights = np.zeros(len(weights))
    elif weights.dtype == bool or (is_whole(weights) and largest_weight < 2 ** _LOAD_BITS[dtype]):
        weight_scale = 1.0
    else:
        _, bits = math.frexp(math.sqrt(per_cost * largest_entry) / math.sqrt(largest_weight))
        weight_scale = per_cost / 2 if is_whole(part.table) else math.ldexp(1.0, bits)
        weights = np.rint(weights * weight_scale)
        weight_error = 0.5 / weight_scale

    table_scale = per_cost / weight_scale
    halves = np.rint(part.table * (table_scale / 2)).astype(np.int64)
    table = 2 * _made_submodular(halves, cliques.size)
    table_error = float(np.abs(table / table_scale - part.table).max()) + part.float_error
    clique_error = largest_weight * table_error + (largest_entry + table_error) * weight_error

    shares = np.empty((cliques.size, len(weights)), dtype)
    shared = SharedTable(cliques.scopes, cliques.offsets, table.astype(dtype), weights.astype(dtype), shares)
    return shared, clique_error * np.count_nonzero(cliques.present)


def _made_submodular(table: Array, size: int) -> Array:
    """Undo what rounding did to the submodularity of an int64 table, (2**size,), by charging split pairs."""
    shape = (2,) * size
    charge = math.ceil(_violation(table.reshape(shape)) / 2)
    counts = np.indices(shape).sum(axis=0).ravel()
    return np.asarray(table + charge * counts * (size - counts))


def _excess(problem: Problem, load: float, per_cost: float, dtype: type[np.integer]) -> Array:
    """Return what each variable's unary cost gains by label 1, (n_variables,), in quanta."""
    unary = problem.unary.dense()
    with np.errstate(over="ignore"):
        gains = unary[:, 0] - unary[:, 1]
    # A flip changes the cliques' costs by at most two loads. So a gain of more decides its variable, and
    # clipping it changes no minimum.
    np.clip(gains, -2.5 * load, 2.5 * load, out=gains)
    gains *= per_cost
    return np.asarray(np.rint(gains, out=gains).astype(dtype))
