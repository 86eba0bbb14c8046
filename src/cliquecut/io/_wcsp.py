"""WCSP, toulbar2's text format for weighted constraint networks.

A file is a name; the number of variables, the largest domain, the number of functions and an upper bound;
each variable's number of labels; and the functions. A function is its arity, its variables, a default cost,
the number of tuples, and each tuple's labels and cost. A cost that reaches the upper bound forbids, and so
does a total.

A negative arity marks a function as shared. Those are numbered from 1, and a later function reuses the k-th
by giving -k as its number of tuples.

Only tables are read: a function given by a keyword, such as `salldiff` or `>=`, and an interval domain are
refused by name. Each table is held in full, however few tuples it lists, so a file past the limits is refused
before any is built. Costs above 2**53 are rounded.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut._limits import MAX_CLIQUE_SIZE, MAX_FACTOR_ENTRIES, check_limit
from cliquecut._memory import spare_bytes
from cliquecut.factors._graph import ranges
from cliquecut.io._builder import ModelBuilder
from cliquecut.io._text import Numbers

# Positions among the numbers that follow the name.
_N_VARIABLES = 0
_LARGEST_DOMAIN = 1
_N_FUNCTIONS = 2
_UPPER_BOUND = 3
_DOMAINS = 4

# toulbar2 shares the whole table of a function up to this arity, default cost and all. Of a larger function
# it shares only the tuples, so whatever reuses them has its own default cost and its own numbers of labels.
_MOST_DENSE_ARITY = 3
_KEYWORD_FOLLOWS = -1  # in place of a default cost
_EXACT_INTEGERS = 2**53  # float64 tells all whole numbers apart below this


class _Functions(NamedTuple):
    """All functions of a file. Each array is (functions,), and each place is an index into its numbers."""

    places: Array  # of the arities
    arities: Array
    default_places: Array  # the number of tuples comes next, and then the tuples
    sources: Array  # the function that lists each one's tuples: itself, or the one that it reuses


class _Group(NamedTuple):
    """The functions of one arity."""

    functions: Array  # (functions,) their positions in the file
    scopes: Array  # (functions, arity)
    tables: Array  # (functions,) the table of each
    owners: Array  # (tables,) the position in the file of the first function with each table
    shapes: Array  # (tables, arity)


def read_wcsp(path: Path) -> ModelBuilder:
    """Read a WCSP file whose functions are all tables."""
    numbers = Numbers(path, is_named=True)
    n = numbers.count(_N_VARIABLES, "variables")
    numbers.integers(np.array([_LARGEST_DOMAIN]), 0, _EXACT_INTEGERS, "the largest number of labels")
    _whole_costs(numbers, np.array([_UPPER_BOUND]), "an upper bound")
    builder = ModelBuilder(path, _read_domains(numbers, n))

    functions = _find_functions(numbers, _DOMAINS + n)
    groups = [_group(numbers, functions, arity, builder) for arity in np.unique(functions.arities).tolist()]
    n_entries = sum(group.shapes.prod(axis=1).sum() for group in groups)
    remedy = "every table is held in full, so leave this file to toulbar2"
    check_limit(f"{path}: entries of all tables", n_entries, MAX_FACTOR_ENTRIES, remedy)
    spare_bytes(16 * n_entries, 0, f"reading {path}", remedy)

    dearest = np.zeros(len(functions.places))  # the largest finite cost of each function
    for group in groups:
        entries, origins = _tabulate(numbers, functions, group)
        empty = np.minimum.reduceat(entries, origins) == np.inf
        builder.note_empty_factors(group.functions, group.scopes, empty[group.tables])
        builder.add_tables(group.scopes, entries, origins[group.tables])
        finite = np.where(entries < np.inf, entries, 0.0)
        dearest[group.functions] = np.maximum.reduceat(finite, origins)[group.tables]
    builder.ceiling = _ceiling(float(numbers.values[_UPPER_BOUND]), dearest)
    return builder


def _ceiling(upper_bound: float, dearest: Array) -> float:
    """Return the least forbidden total, or inf if the functions' `dearest` costs together stay below it."""
    if upper_bound in dearest:  # a huge cost that is allowed has been rounded up to the bound
        upper_bound = math.nextafter(upper_bound, math.inf)
    return upper_bound if sum(dearest.tolist()) >= upper_bound else math.inf


def _read_domains(numbers: Numbers, n: int) -> Array:
    """Return the number of labels of each of the `n` variables."""
    places = np.arange(_DOMAINS, _DOMAINS + n)
    expected = "a variable's number of labels"
    sizes = numbers.integers(places, -_EXACT_INTEGERS, _EXACT_INTEGERS, expected)
    numbers.require(places, sizes >= 0, f"{expected}; interval domains have no tables, and are not read")
    numbers.require(places, sizes > 0, expected)
    return sizes


@kernel
def _scan(values: Array, position: int, places: Array) -> tuple[int, int]:
    """Write the index of each function's arity to `places` (count,). Return how many, and where they end.

    The scan stops early at a function that is cut short, or whose lengths are not whole numbers.
    """
    for found in range(len(places)):
        if position >= len(values):
            return found, position
        arity = abs(values[position])
        if arity % 1 != 0 or position + arity + 3 > len(values):
            return found, position
        n_tuples = values[position + int(arity) + 2]
        end = position + arity + 3 + max(n_tuples, 0.0) * (arity + 1)
        if n_tuples % 1 != 0 or end > len(values):
            return found, position
        places[found] = position
        position = int(end)
    return len(places), position


def _find_functions(numbers: Numbers, position: int) -> _Functions:
    """Find the functions, which start at `position` and must end the file."""
    values = numbers.values
    count = int(numbers.integers(np.array([_N_FUNCTIONS]), 0, _EXACT_INTEGERS, "the number of functions")[0])
    places = np.empty(min(count, len(values)), np.int64)
    found, end = _scan(values, position, places)
    if found < count:
        raise _broken_function(numbers, end, found)
    if end < len(values) or numbers.keyword:
        raise numbers.fault(end, f"the end of the file after {count} functions")
    arities = np.abs(values[places]).astype(np.int64)
    default_places = places + 1 + arities
    return _Functions(places, arities, default_places, _sources(numbers, places, arities, default_places))


def _broken_function(numbers: Numbers, place: int, function: int) -> ValueError:
    """Return the reason why the scan stopped at the function that starts at `place`."""
    values = numbers.values
    if place >= len(values) or not values[place].is_integer():
        return numbers.fault(place, f"the arity of function {function}")
    default_place = place + 1 + abs(int(values[place]))
    if numbers.keyword and default_place == len(values) - 1 and values[-1] == _KEYWORD_FOLLOWS:
        return numbers.fault_at_keyword(
            f"function {function} is given by the keyword {numbers.keyword!r}; only tables of tuples are read"
        )
    if default_place + 1 < len(values) and not values[default_place + 1].is_integer():
        return numbers.fault(default_place + 1, f"the number of tuples of function {function}")
    return numbers.fault(len(values), f"the rest of function {function}")


def _sources(numbers: Numbers, places: Array, arities: Array, default_places: Array) -> Array:
    """Return the function that lists each function's tuples, (functions,)."""
    values = numbers.values
    n_tuples = values[default_places + 1]
    reuses = n_tuples < 0
    is_marked = values[places] < 0
    is_dense = arities <= _MOST_DENSE_ARITY
    numbers.require(places, is_dense | ~(is_marked & reuses), "a positive arity, since the tuples are reused")
    # toulbar2 gives no number to a function that reuses another, nor to a large one that says nothing.
    is_void = ~is_dense & (n_tuples == 0) & (values[default_places] == 0)
    is_shared = is_marked & ~reuses & ~is_void

    references = default_places[reuses] + 1
    n_shared_before = is_shared.cumsum()[reuses]
    expected = "a number of tuples, or minus the number of an earlier shared function"
    numbers.require(references, -n_tuples[reuses] <= n_shared_before, expected)
    sources = np.arange(len(places))
    sources[reuses] = np.flatnonzero(is_shared)[-1 - n_tuples[reuses].astype(np.int64)]
    numbers.require(default_places + 1, arities[sources] == arities, "a shared function of the same arity")
    return sources


def _group(numbers: Numbers, functions: _Functions, arity: int, builder: ModelBuilder) -> _Group:
    """Check the scopes and sizes of the functions of one arity, and find those that share a table."""
    which = np.flatnonzero(functions.arities == arity)
    check_limit(f"{builder.path}: arity of function {which[0]}", arity, MAX_CLIQUE_SIZE, "split the function")
    n = len(builder.counts)
    members = functions.places[which, None] + 1 + np.arange(arity)
    scopes = numbers.integers(members.ravel(), 0, n, f"a variable below {n}").reshape(members.shape)
    are_distinct = np.asarray(np.diff(np.sort(scopes), axis=1).all(axis=1))
    numbers.require(functions.places[which], are_distinct, "as many different variables after this arity")

    shapes = builder.counts[scopes]
    sizes = shapes.prod(axis=1, dtype=np.float64)
    what = f"{builder.path}: table entries of function {which[sizes.argmax()]}"
    check_limit(what, sizes.max(), MAX_FACTOR_ENTRIES, "split the function")

    sources = functions.sources[which]
    default_places = functions.default_places[which]
    if arity <= _MOST_DENSE_ARITY:
        fits = (shapes == shapes[np.searchsorted(which, sources)]).all(axis=1)
        numbers.require(default_places + 1, fits, "a shared function whose variables have as many labels")
        _, first, tables = np.unique(sources, return_index=True, return_inverse=True)
    else:
        keys = np.column_stack([sources, _costs(numbers, default_places), shapes])
        _, first, tables = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return _Group(which, scopes, tables.ravel(), which[first], shapes[first])


def _tabulate(numbers: Numbers, functions: _Functions, group: _Group) -> tuple[Array, Array]:
    """Return the entries of a group's tables, end to end in C order, and where each starts (tables,)."""
    arity = group.scopes.shape[1]
    sizes = group.shapes.prod(axis=1)
    origins = sizes.cumsum() - sizes
    entries = _costs(numbers, functions.default_places[group.owners]).repeat(sizes)

    count_places = functions.default_places[functions.sources[group.owners]] + 1
    n_tuples = numbers.values[count_places].astype(np.int64)
    ranks = ranges(np.zeros_like(n_tuples), n_tuples)  # of each tuple within its table
    tuple_places = (count_places + 1).repeat(n_tuples) + ranks * (arity + 1)
    offsets = np.zeros(len(tuple_places), np.int64)
    for member in range(arity):
        counts = group.shapes[:, member].repeat(n_tuples)
        labels = numbers.integers(tuple_places + member, 0, counts, "one of that variable's labels")
        offsets = offsets * counts + labels
    # A tuple that is listed twice keeps its last cost, as in toulbar2.
    entries[origins.repeat(n_tuples) + offsets] = _costs(numbers, tuple_places + arity)
    return entries, origins


def _whole_costs(numbers: Numbers, places: Array, what: str) -> Array:
    """Return the numbers at `places` as floats. They must be whole and not negative."""
    expected = f"{what}, which is a whole number of at least 0"
    numbers.require(places, places < len(numbers.values), expected)
    costs: Array = numbers.values[places]
    numbers.require(places, (costs >= 0) & (costs < np.inf) & (costs == np.floor(costs)), expected)
    return costs


def _costs(numbers: Numbers, places: Array) -> Array:
    """Return the costs at `places`, with inf for those that reach the upper bound."""
    costs = _whole_costs(numbers, places, "a cost")
    upper_bound = numbers.values[_UPPER_BOUND]
    forbids = costs >= upper_bound
    if upper_bound >= _EXACT_INTEGERS:  # a cost just below the bound is rounded to the same float
        ties = np.flatnonzero(costs == upper_bound)
        exact_bound, *exact_costs = numbers.exact(np.append(_UPPER_BOUND, places[ties]))
        forbids[ties] = [cost >= exact_bound for cost in exact_costs]
    return np.where(forbids, np.inf, costs)
