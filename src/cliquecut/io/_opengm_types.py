"""OpenGM's function types: how each is laid out, and what it becomes in a model."""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, check_limit
from cliquecut.factors._graph import starts
from cliquecut.io._builder import ModelBuilder, by_length, records
from cliquecut.io._keyed import PartitionTables, SparseTables, partition_keys
from cliquecut.io._tabulate import by_rows
from cliquecut.model.potentials._experts import FieldOfExperts
from cliquecut.model.potentials._smoothness import Potts, TruncatedLinear, TruncatedQuadratic

EXPLICIT, SPARSE, ABSOLUTE, CAPPED_ABSOLUTE, SQUARED, CAPPED_SQUARED, POTTS, POTTS_N, CONSTANT = range(
    16000, 16009
)
PARTITION, EXPERTS = 16011, 16033
_PAIR_VALUES = {ABSOLUTE: 1, CAPPED_ABSOLUTE: 2, SQUARED: 1, CAPPED_SQUARED: 2, POTTS: 2}
KNOWN = (EXPLICIT, SPARSE, *_PAIR_VALUES, POTTS_N, CONSTANT, PARTITION, EXPERTS)
_OF_COSTS = (EXPLICIT, SPARSE, POTTS, POTTS_N, CONSTANT, PARTITION)
_BELL = np.array([1, 1, 2, 5, 15, 52, 203, 877, 4140, 21147, 115975, 678570])
_MOST_CAPS = 32  # each distinct cap is a term of its own; with more, the functions become tables


class Functions(NamedTuple):
    """All functions of a type. Function f's values are `values[origin[f] : origin[f + 1]]`."""

    kind: int
    indices: Array
    values: Array
    origin: Array
    size: Array  # its number of variables
    shape_at: Array  # where its shape starts in `indices`

    def shapes(self, which: Array, size: int) -> Array:
        return np.asarray(self.indices[self.shape_at[which, None] + np.arange(size) * (self.kind != EXPERTS)])

    def forbid_everything(self) -> Array:
        """For each function, whether its values are costs and all of them inf."""
        finite = starts(self.values < np.inf)[self.origin]
        return np.asarray((np.diff(finite) == 0) & (self.kind in _OF_COSTS))


def decode(kind: int, count: int, indices: Array, values: Array) -> Functions:
    """Find where each function starts. Raises if the two arrays do not hold exactly `count` functions."""
    if count > len(indices):
        raise ValueError(f"the header counts {count} functions, more than it holds")
    if kind in _PAIR_VALUES or kind == EXPERTS:
        width = 3 if kind == EXPERTS else 2
        end, shape_at = width * count, width * np.arange(count) + (width - 2) * 2
        rows = np.resize(indices, (count, width))
        size = rows[:, 1] if kind == EXPERTS else np.full(count, 2)
        lengths = rows[:, 0] * (size + 1.0) if kind == EXPERTS else np.full(count, _PAIR_VALUES.get(kind))
    else:
        step = 2 if kind == SPARSE else 1  # a sparse function is two records: its shape and its keys
        places, end = records(indices, 0, step * count)
        if len(places) < step * count:
            raise ValueError(f"indices ends within function {len(places) // step} of {count}")
        size, shape_at = indices[places[::step]], places[::step] + 1
        lengths = _lengths(kind, indices, places)
    if end != len(indices) or lengths.sum() != len(values):
        raise ValueError(
            f"{count} functions need {end} indices and {lengths.sum():.0f} values, "
            f"but there are {len(indices)} and {len(values)}"
        )
    return Functions(kind, indices, values, starts(lengths.astype(np.int64)), size, shape_at)


def _lengths(kind: int, indices: Array, places: Array) -> Array:
    if kind == SPARSE:
        return np.asarray(indices[places[1::2]] + 1)
    if kind == PARTITION:
        if indices[places].max() >= len(_BELL):
            raise ValueError(
                f"a function has {indices[places].max()} variables; expected at most {len(_BELL) - 1}"
            )
        return np.asarray(_BELL[indices[places]])
    lengths = np.full(len(places), 2.0 if kind == POTTS_N else 1.0)
    for which, shapes in by_length(indices, places) if kind == EXPLICIT else []:
        with np.errstate(over="ignore", invalid="ignore"):
            lengths[which] = shapes.prod(axis=1, dtype=np.float64)
    return lengths


def add_factors(builder: ModelBuilder, functions: Functions, which: Array, scopes: Array) -> None:
    """Add factors of one size, where factor f uses the function `which[f]`."""
    kind, values, origin = functions.kind, functions.values, functions.origin[which]
    if kind == EXPLICIT:
        # The first variable runs fastest, so the tables are in C order for the reversed scope.
        builder.add_tables(scopes[:, ::-1], values, origin)
    elif kind == CONSTANT or (not scopes.shape[1] and kind != EXPERTS):
        builder.add_constant(values[origin].sum())
    elif kind in (POTTS, POTTS_N):
        _add_potts(builder, scopes, values[origin], values[origin + 1])
    elif kind in _PAIR_VALUES:
        caps = values[origin] if _PAIR_VALUES[kind] == 2 else np.full(len(which), math.inf)
        _add_differences(
            builder, scopes, 1 + (kind >= SQUARED), caps, values[origin + _PAIR_VALUES[kind] - 1]
        )
    elif kind == EXPERTS:
        for (f,), places in by_rows(which[:, None]):
            numbers, experts = values[functions.origin[f] : functions.origin[f + 1]], functions.indices[3 * f]
            filters, alphas = numbers[: len(numbers) - experts], numbers[len(numbers) - experts :]
            builder.add(FieldOfExperts(filters.reshape(experts, scopes.shape[1]), alphas), scopes[places])
    else:
        used, which = np.unique(which, return_inverse=True)
        keyed = [_keyed(functions, f) for f in used]
        builder.add(
            (SparseTables if kind == SPARSE else PartitionTables)(keyed, which, builder.counts[scopes]),
            scopes,
        )


def _keyed(functions: Functions, f: int) -> tuple[float, Array, Array]:
    values, size = functions.values[functions.origin[f] : functions.origin[f + 1]], int(functions.size[f])
    if functions.kind == PARTITION:
        return 0.0, partition_keys(size), values
    shape, rest = np.split(functions.indices[functions.shape_at[f] :], [size])
    entries, keys = math.prod(shape.tolist()), rest[1 : len(values)]
    check_limit("entries of a sparse function", entries, 2**53, "its keys cannot be told apart")
    if keys.max(initial=0) >= entries:
        raise ValueError(f"sparse function {f} has the key {keys.max()}, but only {entries} entries")
    return values[0], keys, values[1:]


def _add_potts(builder: ModelBuilder, scopes: Array, equal: Array, unequal: Array) -> None:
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
    if caps.min() >= 0 and np.isfinite(weights).all() and len(np.unique(caps)) <= _MOST_CAPS:
        for (cap,), places in by_rows(caps[:, None]):
            builder.add(
                (TruncatedLinear, TruncatedQuadratic)[power - 1](cap), scopes[places], weights[places]
            )
        return
    for shape, places in by_rows(builder.counts[scopes]):
        check_limit(
            "table entries", len(places) * int(shape.prod()), MAX_FACTOR_ENTRIES, "use fewer distinct caps"
        )
        steps = np.minimum(
            np.abs(np.subtract(*np.indices(shape.tolist()))).ravel() ** power, caps[places, None]
        )
        tables = np.multiply(steps, weights[places, None], out=np.zeros(steps.shape), where=steps != 0)
        builder.add_tables(scopes[places], tables.ravel(), np.arange(len(places)) * shape.prod())
