"""The UAI format, and LG, which holds the logarithms of its entries.

A file is the word MARKOV or BAYES; the number of variables and each one's number of labels; the number of
factors and each one's scope; and each one's table, in which the last variable runs fastest. Scopes and
tables start with their length. The tables of a BAYES file are not renormalised.

toulbar2 cannot parse -inf, so LG's forbidden entries are written as -1.2345e+308. Either is read as
forbidden.
"""

from pathlib import Path

import numpy as np

from cliquecut._files import replacing
from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, check_limit
from cliquecut.factors._graph import ranges
from cliquecut.io._builder import ModelBuilder, with_file_name
from cliquecut.io._records import by_length, records
from cliquecut.io._table_order import network_order, slowest_first
from cliquecut.io._tabulate import FactorBatch, counts_of, refuse_label_sets, term_batches, unary_batches
from cliquecut.io._text import Numbers, open_binary
from cliquecut.problem._problem import Problem

# exp(-cost) is a normal float64 only up to a cost of 708. A table with costs above this limit is divided
# into equal copies, whose product is the table.
_LARGEST_COST = 690
# A table that needs more copies is refused, since the file grows with each. A round choice.
_MOST_COPIES = 64
# LG's logarithm of 0, since toulbar2 crashes on "-inf". It is finite for every parser, and no real cost.
_LOG_ZERO = -1.2345e308


def read_uai(path: Path, *, logarithmic: bool, order: str) -> ModelBuilder:
    """Read a UAI file, or an LG file if `logarithmic`. `order` is one of `TABLE_ORDERS`."""
    numbers = Numbers(path, ("MARKOV", "BAYES"))
    n = numbers.count(0, "variables")
    counts = numbers.integers(np.arange(1, n + 1), 1, 2**53, "a variable's number of labels")
    n_factors = numbers.count(n + 1, "factors")
    groups, position = _read_scopes(numbers, n, n_factors)

    sizes = np.ones(n_factors)
    with np.errstate(over="ignore"):
        for which, scopes in groups:
            sizes[which] = counts[scopes].prod(axis=1, dtype=np.float64)
    tables = _find_tables(numbers, position, sizes)
    origins = tables + 1
    costs = _costs(numbers, logarithmic=logarithmic)
    costs[tables] = np.inf  # the lengths between the tables are no costs
    empty = np.minimum.reduceat(costs, tables) == np.inf

    builder = ModelBuilder(path, counts)
    if numbers.word == "BAYES":
        factors = [(scopes, origins[which]) for which, scopes in groups]
        is_pyagrum = numbers.n_pyagrum_scopes == n_factors
        try:
            order = network_order(costs, factors, counts, order, is_pyagrum=is_pyagrum)
        except ValueError as error:
            raise with_file_name(path, error) from None
    for which, scopes in groups:
        builder.note_empty_factors(which, scopes, empty[which])
        builder.add_tables(slowest_first(scopes, order), costs, origins[which])
    return builder


def _read_scopes(numbers: Numbers, n: int, n_factors: int) -> tuple[list[tuple[Array, Array]], int]:
    """Return the scopes over `n` variables as `by_length` groups them, and the index after the last."""
    values = numbers.values
    places, end = records(values, n + 2, n_factors)
    members = ranges(places + 1, values[places].astype(np.int64))
    numbers.integers(members, 0, n, f"a variable below {n}")
    if len(places) < n_factors:
        raise numbers.fault(end, f"the number of variables of factor {len(places)}, and then those")
    return by_length(values, places), end


def _find_tables(numbers: Numbers, position: int, sizes: Array) -> Array:
    """Return the index of each table's length. The tables must have `sizes` (factors,), and end the file."""
    values = numbers.values
    tables, end = records(values, position, len(sizes))
    # The extra flag stands for the first table that is missing or cut short.
    wrong = np.append(values[tables] != sizes[: len(tables)], len(tables) < len(sizes))
    if wrong.any():
        f = wrong.argmax()
        place = np.append(tables, end)[f]
        if place < len(values) and values[place] == sizes[f]:
            raise numbers.fault(len(values), f"the {sizes[f]:.0f} entries of factor {f}")
        raise numbers.fault(place, f"the number of entries of factor {f}, which is {sizes[f]:.0f}")
    if end < len(values):
        raise numbers.fault(end, f"the end of the file after {len(sizes)} tables")
    return tables


def _costs(numbers: Numbers, *, logarithmic: bool) -> Array:
    """Check all the file's numbers as table entries, and convert them to costs."""
    values = numbers.values
    if logarithmic:
        valid = values < np.inf
        expected = "a logarithm"
    else:
        valid = (values >= 0) & (values < np.inf)
        expected = "a finite entry of at least 0; a file of logarithms must end in .lg"
    if not valid.all():
        raise numbers.fault(int(valid.argmin()), expected)
    # Subtracting from 0.0, unlike negating, gives no -0.0.
    with np.errstate(divide="ignore"):
        costs: Array = 0.0 - (values if logarithmic else np.log(values))
    if logarithmic:
        costs[values == _LOG_ZERO] = np.inf
    return costs


def _entries(batch: FactorBatch, *, logarithmic: bool) -> tuple[Array, Array]:
    """Return the entries to write (tables, entries), and the number of copies of each table (tables,)."""
    costs = batch.tables.reshape(len(batch.tables), -1)
    if logarithmic:
        return np.where(costs == np.inf, _LOG_ZERO, 0.0 - costs), np.ones(len(costs), np.int64)
    largest = np.abs(costs).max(axis=1, initial=1, where=np.isfinite(costs))
    if largest.max() > _LARGEST_COST * _MOST_COPIES:
        raise ValueError(
            f"UAI cannot hold {batch.name}: exp(-{largest.max():g}) is out of range; write .LG or .h5"
        )
    copies = np.ceil(largest / _LARGEST_COST).astype(np.int64)
    return np.exp(-costs / copies[:, None]), copies


def _line(numbers: Array) -> bytes:
    """Format a record as a line of text: its length, then its numbers."""
    return " ".join(map(repr, [len(numbers), *numbers.tolist()])).encode() + b"\n"


def write_uai(problem: Problem, path: Path, *, logarithmic: bool) -> None:
    """Write a problem as a MARKOV network, in UAI or, if `logarithmic`, in LG."""
    refuse_label_sets(problem, "UAI")
    counts = counts_of(problem)
    batches = [
        *unary_batches(problem),
        *(batch for term in problem.terms for batch in term_batches(term, counts)),
    ]
    for batch in batches:
        size = len(batch.scopes) * batch.tables[0].size
        check_limit(
            f"table entries of {batch.name}", size, MAX_FACTOR_ENTRIES, "write .h5, which shares tables"
        )
    entries = [_entries(batch, logarithmic=logarithmic) for batch in batches]
    repeats = [copies[batch.which] for batch, (_, copies) in zip(batches, entries, strict=True)]
    with open_binary(path, "wb") as file:
        file.write(b"MARKOV\n")
        file.write(_line(counts).replace(b" ", b"\n", 1))
        file.write(b"%d\n" % sum(map(np.sum, repeats)))
        for batch, times in zip(batches, repeats, strict=True):
            file.write(b"".join(map(_line, batch.scopes.repeat(times, axis=0))))
        for batch, (rows, _), times in zip(batches, entries, repeats, strict=True):
            lines = [b"\n" + _line(row).replace(b" ", b"\n", 1) for row in rows]
            file.writelines(lines[table] for table in batch.which.repeat(times))


def write_result(path: Path, labels: Array) -> None:
    """Write a labelling in the UAI competition's result format."""
    with replacing(path) as temporary:
        temporary.write_bytes(b"MPE\n" + _line(labels.ravel()))
