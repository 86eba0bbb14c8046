"""The UAI format, and LG, which holds the logarithms of its entries. The last variable runs fastest."""

from pathlib import Path

import numpy as np

from cliquecut._files import replacing
from cliquecut._jit import Array
from cliquecut._limits import MAX_FACTOR_ENTRIES, check_limit
from cliquecut.factors._graph import ranges
from cliquecut.io._builder import ModelBuilder, by_length, records, with_file_name
from cliquecut.io._table_order import network_order, slowest_first
from cliquecut.io._tabulate import FactorBatch, counts_of, refuse_label_sets, term_batches, unary_batches
from cliquecut.io._text import Numbers, open_binary
from cliquecut.problem._problem import Problem

# exp(-cost) is a normal float64 only up to about this cost. A table with more is written several times.
_LARGEST_COST, _MOST_COPIES = 690, 64
# LG's logarithm of 0, since toulbar2 crashes on "-inf". It is finite for every parser, and no real cost.
_LOG_ZERO = -1.2345e308


def read_uai(path: Path, *, logarithmic: bool, order: str) -> ModelBuilder:
    numbers = Numbers(path, ("MARKOV", "BAYES"))
    values, n = numbers.values, numbers.count(0, "variables")
    counts = numbers.integers(np.arange(1, n + 1), 1, 2**53, "a variable's number of labels")
    m = numbers.count(n + 1, "factors")
    scopes, position = records(values, n + 2, m)
    numbers.integers(ranges(scopes + 1, values[scopes].astype(np.int64)), 0, n, f"a variable below {n}")
    if len(scopes) < m:
        raise numbers.fault(position, f"the number of variables of factor {len(scopes)}, and then those")
    tables, position = records(values, position, m)
    groups, sizes = by_length(values, scopes), np.ones(m)
    with np.errstate(over="ignore"):
        for which, members in groups:
            sizes[which] = counts[members].prod(axis=1, dtype=np.float64)
    places = np.append(tables, position)[:m]
    for f in np.flatnonzero(np.append(values[tables] != sizes[: len(tables)], len(tables) < m))[:1]:
        if places[f] < len(values) and values[places[f]] == sizes[f]:
            raise numbers.fault(len(values), f"the {sizes[f]:.0f} entries of factor {f}")
        raise numbers.fault(places[f], f"the number of entries of factor {f}, which is {sizes[f]:.0f}")
    if position < len(values):
        raise numbers.fault(position, f"the end of the file after {m} tables")
    valid = values < np.inf if logarithmic else (values >= 0) & (values < np.inf)
    if not valid.all():
        expected = (
            "a logarithm"
            if logarithmic
            else "a finite entry of at least 0; a file of logarithms must end in .lg"
        )
        raise numbers.fault(int(valid.argmin()), expected)
    with np.errstate(divide="ignore"):
        costs = 0.0 - (values if logarithmic else np.log(values))
    if logarithmic:
        costs[values == _LOG_ZERO] = np.inf
    costs[tables] = np.inf  # the lengths between the tables are no costs
    empty = np.minimum.reduceat(costs, tables) == np.inf
    builder = ModelBuilder(path, counts)
    if numbers.word == "BAYES":
        factors = [(members, tables[which] + 1) for which, members in groups]
        try:
            order = network_order(costs, factors, counts, order, is_pyagrum=numbers.n_pyagrum_scopes == m)
        except ValueError as error:
            raise with_file_name(path, error) from None
    for which, members in groups:
        builder.note_empty_factors(which, members, empty[which])
        builder.add_tables(slowest_first(members, order), costs, tables[which] + 1)
    return builder


def _entries(batch: FactorBatch, *, logarithmic: bool) -> tuple[Array, Array]:
    """Each table's entries as a row, and how many times it is to be written."""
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
    return " ".join(map(repr, [len(numbers), *numbers.tolist()])).encode() + b"\n"


def write_uai(problem: Problem, path: Path, *, logarithmic: bool) -> None:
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
        file.write(b"MARKOV\n" + _line(counts).replace(b" ", b"\n", 1) + b"%d\n" % sum(map(np.sum, repeats)))
        for batch, times in zip(batches, repeats, strict=True):
            file.write(b"".join(map(_line, batch.scopes.repeat(times, axis=0))))
        for batch, (rows, _), times in zip(batches, entries, repeats, strict=True):
            lines = [b"\n" + _line(row).replace(b" ", b"\n", 1) for row in rows]
            file.writelines(lines[table] for table in batch.which.repeat(times))


def write_result(path: Path, labels: Array) -> None:
    """The UAI competition's result format."""
    with replacing(path) as temporary:
        temporary.write_bytes(b"MPE\n" + _line(labels.ravel()))
