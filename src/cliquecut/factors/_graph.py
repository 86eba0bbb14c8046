"""The factor graph: variables with their own numbers of labels, and factors that are weighted tables."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut._pace import Check, no_check

# A factor's kind. Every factor has a table, and those that are not DENSE have a quicker way to pass messages.
# POTTS costs `a != b`, LINEAR `min(|a - b|, cap)`, and QUADRATIC `min((a - b)², cap)`. A SHARED_TABLE is a
# pair's square table that many consecutive factors share. All four have a positive weight.
DENSE, POTTS, LINEAR, QUADRATIC, SHARED_TABLE = range(5)


class FactorGraph(NamedTuple):
    """An energy as `constant`, plus unary costs, plus factors.

    A *seat* is one variable's place in one factor: an edge of the factor graph. Under the labelling x, factor
    f costs `weight[f] * values[origin[f] + Σ stride[s] * x[variable[s]]]`, summed over its seats s. The last
    stride of a factor is 1. Factors may share a table.
    """

    offset: Array  # (n + 1,): label a of variable i has the index offset[i] + a
    unary: Array  # (offset[n],): the cost of each label, by index
    first: Array  # (n_factors + 1,): factor f has the seats first[f] to first[f + 1]
    variable: Array  # (n_seats,)
    stride: Array  # (n_seats,)
    origin: Array  # (n_factors,): where each factor's table starts in `values`
    weight: Array  # (n_factors,)
    kind: Array  # (n_factors,): one of the five above
    cap: Array  # (n_factors,): where a LINEAR or QUADRATIC cost is truncated
    values: Array  # (n_entries,): all tables, without their weights
    constant: float

    @property
    def n(self) -> int:
        """The number of variables."""
        return len(self.offset) - 1

    @property
    def n_factors(self) -> int:
        return len(self.weight)

    def counts(self) -> Array:
        """Return each variable's number of labels, (n,)."""
        return np.diff(self.offset)

    def factor_of_seats(self) -> Array:
        """Return each seat's factor, (n_seats,)."""
        return np.arange(self.n_factors, dtype=np.int32).repeat(np.diff(self.first))

    def entries(self) -> Array:
        """Return each factor's number of labellings, (n_factors,), as floats, which cannot overflow."""
        if not self.n_factors:
            return np.empty(0)
        seat_counts = self.counts()[self.variable].astype(np.float64)
        return np.asarray(np.multiply.reduceat(seat_counts, self.first[:-1]))

    def with_factors(self, factors: Array) -> "FactorGraph":
        """Return the graph with the same variables, and only the listed factors."""
        sizes = np.diff(self.first)[factors]
        seats = ranges(self.first[factors], sizes)
        return self._replace(
            first=starts(sizes),
            variable=self.variable[seats],
            stride=self.stride[seats],
            origin=self.origin[factors],
            weight=self.weight[factors],
            kind=self.kind[factors],
            cap=self.cap[factors],
        )

    def table(self, f: int) -> Array:
        """Return a factor's weighted table, with an axis for each seat."""
        seats = slice(self.first[f], self.first[f + 1])
        shape = self.offset[self.variable[seats] + 1] - self.offset[self.variable[seats]]
        view = np.ndarray(shape, np.float64, self.values, 8 * self.origin[f], 8 * self.stride[seats])
        return np.asarray(view * self.weight[f])

    def factor_costs(self, labels: Array) -> Array:
        """Return each factor's weighted cost (n_factors,) under a labelling (n,)."""
        costs = np.empty(self.n_factors)
        _factor_costs(self, labels, costs)
        return costs

    def energy(self, labels: Array) -> float:
        """Return the energy of a labelling (n,)."""
        unary_cost = self.unary[self.offset[:-1] + labels].sum()
        return float(self.constant + unary_cost + self.factor_costs(labels).sum())


@helper
def count_of(graph: FactorGraph, i: int) -> int:
    """Return the number of labels of variable i."""
    return int(graph.offset[i + 1] - graph.offset[i])


@helper
def other_seat(graph: FactorGraph, f: int, s: int) -> int:
    """Return the seat that is not s, of a factor f that has two."""
    return int(graph.first[f] + 1 if s == graph.first[f] else graph.first[f])


@kernel
def _factor_costs(graph: FactorGraph, labels: Array, costs: Array) -> None:
    """Write each factor's weighted cost under `labels` (n,) into `costs` (n_factors,)."""
    for f in range(len(costs)):
        entry = graph.origin[f]
        for s in range(graph.first[f], graph.first[f + 1]):
            entry += graph.stride[s] * labels[graph.variable[s]]
        costs[f] = graph.weight[f] * graph.values[entry]


class Seats(NamedTuple):
    """The seats of a factor graph, sorted by variable."""

    start: Array  # (n + 1,): variable i has the seats `seat[start[i] : start[i + 1]]`
    seat: Array  # (n_seats,)
    factor: Array  # (n_seats,): the factor of each entry of `seat`


def seats_by_variable(graph: FactorGraph) -> Seats:
    """List each variable's seats, in the order of their factors."""
    start = starts(np.bincount(graph.variable, minlength=graph.n))
    seat = np.empty(len(graph.variable), np.int64)
    _sort_seats(graph.variable, start.copy(), seat)
    return Seats(start, seat, graph.factor_of_seats()[seat])


@kernel
def _sort_seats(variable: Array, next_place: Array, seat: Array) -> None:
    """Sort the seats by variable, with a counting sort.

    Args:
        variable: (n_seats,).
        next_place: (n + 1,), where each variable's seats start. It is advanced in place.
        seat: (n_seats,), written.
    """
    for s, i in enumerate(variable):
        seat[next_place[i]] = s
        next_place[i] += 1


def strides_of(shapes: Any) -> Array:
    """Return the C-order strides of tables. Both they and the `shapes` are (n_tables, n_members)."""
    shapes = np.atleast_2d(shapes).astype(np.int64)
    return np.asarray(np.cumprod(shapes[:, ::-1], axis=1)[:, ::-1] // shapes)


class DeferredTables(NamedTuple):
    """Tables that are worked out only when the graph is built, so that a limit can refuse them first."""

    size: int  # the number of entries in all
    fill: Callable[[Array], None]  # writes them into an array (size,)


class Builder:
    """A factor graph under construction. `check` is called often, here and by whoever adds factors."""

    def __init__(self, check: Check = no_check) -> None:
        self.check = check
        self.n = 0  # the number of variables so far
        self.constant = 0.0
        self._n_values = 0
        self._counts: list[Array] = []
        self._unary: list[Array] = []
        self._values: list[Array | DeferredTables] = []
        self._factors: list[dict[str, Array]] = []

    def add_variables(self, costs: Array, counts: Array | None = None) -> Array:
        """Add a variable for each row of (n, n_labels) costs, and return their numbers.

        Args:
            counts: (n,), how many of the first labels each variable has. By default it has all.
        """
        self.check()
        counts = np.full(len(costs), costs.shape[1]) if counts is None else counts
        return self.add_listed_variables(costs[np.arange(costs.shape[1]) < counts[:, None]], counts)

    def add_listed_variables(self, costs: Array, counts: Array) -> Array:
        """Add variables whose costs, `counts` (n,) for each, lie one after another. Return their numbers."""
        self._counts.append(counts)
        self._unary.append(costs)
        self.n += len(counts)
        return np.arange(self.n - len(counts), self.n)

    def add_factors(
        self,
        scopes: Array,
        values: Array | DeferredTables,
        shapes: Any,
        origins: Any = 0,
        weights: Any = 1,
        kind: Any = DENSE,
        cap: float = math.inf,
    ) -> None:
        """Add factors that have the same number of members.

        Args:
            scopes: (n_factors, n_members) variables.
            values: the entries of their tables, each table in C order.
            shapes: (n_factors, n_members), or one shape for all tables.
            origins: (n_factors,) or one for all: where each table starts in `values`.
            weights: (n_factors,), or one for all.
            kind: (n_factors,), or one for all.
        """
        self.check()
        count, size = scopes.shape
        self._factors.append(
            {
                "size": np.full(count, size, np.int64),
                "variable": scopes.ravel(),
                "stride": np.full((count, size), strides_of(shapes)).ravel(),
                "origin": np.full(count, origins + self._n_values, np.int64),
                "weight": np.full(count, weights, np.float64),
                "kind": np.full(count, kind, np.uint8),
                "cap": np.full(count, cap, np.float64),
            }
        )
        self._values.append(values)
        self._n_values += values.size

    def build(self) -> FactorGraph:
        """Return the graph, with all deferred tables filled in."""
        graph = self.outline()._replace(values=np.empty(self._n_values))
        start = 0
        for values in self._values:
            self.check()
            out = graph.values[start : start + values.size]
            start += values.size
            if isinstance(values, DeferredTables):
                values.fill(out)
            else:
                out[:] = values.ravel()
        return graph

    def outline(self) -> FactorGraph:
        """Return the graph without the values of its tables, which is enough to tell its size."""

        def column(name: str, dtype: type) -> Array:
            self.check()
            pieces = [np.empty(0, dtype), *(factors[name] for factors in self._factors)]
            return np.concatenate(pieces, dtype=dtype, casting="unsafe")

        return FactorGraph(
            offset=starts(np.concatenate(self._counts)),
            unary=np.concatenate(self._unary, dtype=np.float64),
            first=starts(column("size", np.int64)),
            variable=column("variable", np.int32),
            stride=column("stride", np.int64),
            origin=column("origin", np.int64),
            weight=column("weight", np.float64),
            kind=column("kind", np.uint8),
            cap=column("cap", np.float64),
            values=np.empty(0),
            constant=float(self.constant),
        )


def starts(sizes: Array) -> Array:
    """Return where consecutive runs of these (n,) sizes start, and where the last ends, (n + 1,)."""
    out = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=out[1:])
    return out


def ranges(first: Array, sizes: Array) -> Array:
    """Concatenate `arange(first[r], first[r] + sizes[r])` for all r."""
    return np.asarray(np.arange(sizes.sum()) + (first - starts(sizes)[:-1]).repeat(sizes))
