"""OpenGM's function types: how each is laid out, and what it becomes in a model.

Shared and parametric functions stay compact. OpenGM's type for label costs is neither read nor written.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, check_limit
from cliquecut.factors._graph import starts
from cliquecut.io._builder import ModelBuilder
from cliquecut.io._keyed import PartitionTables, SparseTables, partition_keys
from cliquecut.io._records import by_length, records
from cliquecut.io._tabulate import by_rows
from cliquecut.model.potentials._experts import FieldOfExperts
from cliquecut.model.potentials._smoothness import Potts, TruncatedLinear, TruncatedQuadratic

# OpenGM's type ids, with what one function stores in `indices`; and in `values`.
EXPLICIT = 16000  # size, shape; all entries, the first variable fastest
SPARSE = 16001  # size, shape, number of keys, keys; the default, a value for each key
ABSOLUTE = 16002  # shape; weight
CAPPED_ABSOLUTE = 16003  # shape; cap, weight
SQUARED = 16004  # shape; weight
CAPPED_SQUARED = 16005  # shape; cap, weight
POTTS = 16006  # shape; the cost if equal, the cost if not
POTTS_N = 16007  # size, shape; the cost if all are equal, the cost if not
CONSTANT = 16008  # size, shape; the value
PARTITION = 16011  # generalised Potts. Size, shape; a value for each partition of the variables
EXPERTS = 16033  # number of experts, size, number of labels; the filters, the alphas

# The number of values of each type that takes two variables.
_PAIR_VALUES = {ABSOLUTE: 1, CAPPED_ABSOLUTE: 2, SQUARED: 1, CAPPED_SQUARED: 2, POTTS: 2}
KNOWN = (EXPLICIT, SPARSE, *_PAIR_VALUES, POTTS_N, CONSTANT, PARTITION, EXPERTS)
# The types whose values are costs, and not parameters.
_COST_VALUED = (EXPLICIT, SPARSE, POTTS, POTTS_N, CONSTANT, PARTITION)
# The Bell numbers: how many partitions a set of each size has.
_BELL = np.array([1, 1, 2, 5, 15, 52, 203, 877, 4140, 21147, 115975, 678570])
# Each distinct cap becomes a term of its own, and each term adds overhead to every move. With more caps
# than this, the functions become tables. A round choice.
_MOST_CAPS = 32


class Functions(NamedTuple):
    """All functions of a type. Function f's values are `values[origin[f] : origin[f + 1]]`."""

    kind: int
    indices: Array  # int64, flat, as in the file
    values: Array  # float64, flat, as in the file
    origin: Array  # (functions + 1,)
    size: Array  # (functions,): the number of variables
    shape_at: Array  # (functions,): where the shape starts in `indices`

    def shapes(self, which: Array, size: int) -> Array:
        """Return the shapes (len(which), size) of some functions that all have `size` variables."""
        stride = 0 if self.kind == EXPERTS else 1  # experts store one number of labels for all variables
        return np.asarray(self.indices[self.shape_at[which, None] + stride * np.arange(size)])

    def forbid_everything(self) -> Array:
        """Return a mask of the functions whose values are costs, and all inf."""
        finite = starts(self.values < np.inf)[self.origin]
        return np.asarray((np.diff(finite) == 0) & (self.kind in _COST_VALUED))


def decode(kind: int, count: int, indices: Array, values: Array) -> Functions:
    """Find where each function starts. Raises if the two arrays do not hold exactly `count` functions."""
    if count > len(indices):
        raise ValueError(f"the header counts {count} functions, more than it holds")
    # `end` is how many indices the functions need, and `lengths` how many values each needs.
    if kind == EXPERTS:
        rows = np.resize(indices, (count, 3))
        end = 3 * count
        size = rows[:, 1]
        shape_at = 3 * np.arange(count) + 2
        lengths = rows[:, 0] * (size + 1.0)
    elif kind in _PAIR_VALUES:
        end = 2 * count
        size = np.full(count, 2)
        shape_at = 2 * np.arange(count)
        lengths = np.full(count, _PAIR_VALUES[kind])
    else:
        step = 2 if kind == SPARSE else 1  # a sparse function is two records: its shape and its keys
        places, end = records(indices, 0, step * count)
        if len(places) < step * count:
            raise ValueError(f"indices ends within function {len(places) // step} of {count}")
        size = indices[places[::step]]
        shape_at = places[::step] + 1
        lengths = _lengths(kind, indices, places)
    if end != len(indices) or lengths.sum() != len(values):
        raise ValueError(
            f"{count} functions need {end} indices and {lengths.sum():.0f} values, "
            f"but there are {len(indices)} and {len(values)}"
        )
    return Functions(kind, indices, values, starts(lengths.astype(np.int64)), size, shape_at)


def _lengths(kind: int, indices: Array, places: Array) -> Array:
    """Return the number of values of each function, given the `places` of its records in `indices`."""
    if kind == SPARSE:
        return np.asarray(indices[places[1::2]] + 1)
    if kind == PARTITION:
        if indices[places].max() >= len(_BELL):
            raise ValueError(
                f"a function has {indices[places].max()} variables; expected at most {len(_BELL) - 1}"
            )
        return np.asarray(_BELL[indices[places]])
    lengths = np.full(len(places), 2.0 if kind == POTTS_N else 1.0)
    if kind == EXPLICIT:
        for which, shapes in by_length(indices, places):
            with np.errstate(over="ignore", invalid="ignore"):
                lengths[which] = shapes.prod(axis=1, dtype=np.float64)
    return lengths


def add_factors(builder: ModelBuilder, functions: Functions, which: Array, scopes: Array) -> None:
    """Add the factors `scopes` (factors, size), of which factor f uses the function `which[f]`."""
    kind = functions.kind
    values = functions.values
    origin = functions.origin[which]
    size = scopes.shape[1]
    if kind == EXPLICIT:
        # The first variable runs fastest, so the tables are in C order for the reversed scope.
        builder.add_tables(scopes[:, ::-1], values, origin)
    elif kind == CONSTANT or (size == 0 and kind != EXPERTS):
        builder.add_constant(values[origin].sum())
    elif kind in (POTTS, POTTS_N):
        _add_potts(builder, scopes, values[origin], values[origin + 1])
    elif kind in (ABSOLUTE, SQUARED):
        power = 1 if kind == ABSOLUTE else 2
        _add_differences(builder, scopes, power, np.full(len(which), math.inf), values[origin])
    elif kind in (CAPPED_ABSOLUTE, CAPPED_SQUARED):
        power = 1 if kind == CAPPED_ABSOLUTE else 2
        _add_differences(builder, scopes, power, values[origin], values[origin + 1])
    elif kind == EXPERTS:
        for (f,), places in by_rows(which[:, None]):
            numbers = values[functions.origin[f] : functions.origin[f + 1]]
            n_experts = functions.indices[3 * f]
            filters, alphas = np.split(numbers, [len(numbers) - n_experts])
            builder.add(FieldOfExperts(filters.reshape(n_experts, size), alphas), scopes[places])
    else:
        used, which = np.unique(which, return_inverse=True)
        keyed = [_keyed(functions, f) for f in used]
        potential_class = SparseTables if kind == SPARSE else PartitionTables
        builder.add(potential_class(keyed, which, builder.counts[scopes]), scopes)


def _keyed(functions: Functions, f: int) -> tuple[float, Array, Array]:
    """Return the default cost, the keys and their costs of a sparse or generalised Potts function."""
    values = functions.values[functions.origin[f] : functions.origin[f + 1]]
    size = int(functions.size[f])
    if functions.kind == PARTITION:
        return 0.0, partition_keys(size), values
    shape, rest = np.split(functions.indices[functions.shape_at[f] :], [size])
    entries = math.prod(shape.tolist())
    keys = rest[1 : len(values)]
    check_limit("entries of a sparse function", entries, 2**53, "its keys cannot be told apart")
    if keys.max(initial=0) >= entries:
        raise ValueError(f"sparse function {f} has the key {keys.max()}, but only {entries} entries")
    return values[0], keys, values[1:]


def _add_potts(builder: ModelBuilder, scopes: Array, equal: Array, unequal: Array) -> None:
    """Add Potts factors with the costs `equal` and `unequal` (factors,). A weight cannot express inf."""
    finite = np.isfinite(equal) & np.isfinite(unequal)
    builder.add_constant(equal[finite].sum())
    builder.add(Potts(), scopes[finite], unequal[finite] - equal[finite])
    if not finite.all():
        costs, which = np.unique(np.column_stack([equal, unequal])[~finite], axis=0, return_inverse=True)
        functions = [(otherwise, np.zeros(1), np.array([agreeing])) for agreeing, otherwise in costs]
        builder.add(
            PartitionTables(functions, which.ravel(), builder.counts[scopes[~finite]]), scopes[~finite]
        )


def _add_differences(builder: ModelBuilder, scopes: Array, power: int, caps: Array, weights: Array) -> None:
    """Add pairs that cost `weights[f] · min(|a - b| ** power, caps[f])`, as tables if no potential fits."""
    if caps.min() >= 0 and np.isfinite(weights).all() and len(np.unique(caps)) <= _MOST_CAPS:
        potential_class = TruncatedLinear if power == 1 else TruncatedQuadratic
        for (cap,), places in by_rows(caps[:, None]):
            builder.add(potential_class(cap), scopes[places], weights[places])
        return
    for shape, places in by_rows(builder.counts[scopes]):
        size = int(shape.prod())
        check_limit("table entries", len(places) * size, MAX_FACTOR_ENTRIES, "use fewer distinct caps")
        a, b = np.indices(shape.tolist())
        distances = np.minimum(np.abs(a - b).ravel() ** power, caps[places, None])
        # A distance of 0 costs 0 even under an infinite weight.
        tables = np.zeros(distances.shape)
        np.multiply(distances, weights[places, None], out=tables, where=distances != 0)
        builder.add_tables(scopes[places], tables.ravel(), np.arange(len(places)) * size)
