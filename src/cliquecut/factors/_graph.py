"""The factor graph: variables with their own numbers of labels, and factors that are weighted tables."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut._pace import Check, no_check

# A factor's kind. All have a table; the others also have a quicker way to pass messages.
DENSE, POTTS, LINEAR, QUADRATIC = range(4)


class FactorGraph(NamedTuple):
    """A seat is one variable's place in one factor. Factor f costs
    `weight[f] * values[origin[f] + Σ stride[s] * x[variable[s]]]` over its seats s; the last stride is 1.
    """

    offset: Array  # label a of variable i has the index offset[i] + a
    unary: Array
    first: Array  # factor f has the seats first[f] to first[f + 1]
    variable: Array
    stride: Array
    origin: Array
    weight: Array
    kind: Array
    cap: Array
    values: Array
    constant: float

    @property
    def n(self) -> int:
        return len(self.offset) - 1

    @property
    def n_factors(self) -> int:
        return len(self.weight)

    def counts(self) -> Array:
        return np.diff(self.offset)

    def factor_of_seats(self) -> Array:
        return np.arange(self.n_factors, dtype=np.int32).repeat(np.diff(self.first))

    def entries(self) -> Array:
        """The number of labellings of each factor, as floats."""
        if not self.n_factors:
            return np.empty(0)
        return np.asarray(
            np.multiply.reduceat(self.counts()[self.variable].astype(np.float64), self.first[:-1])
        )

    def with_factors(self, factors: Array) -> "FactorGraph":
        sizes = np.diff(self.first)[factors]
        seats = ranges(self.first[factors], sizes)
        by_factor = {name: getattr(self, name)[factors] for name in ("origin", "weight", "kind", "cap")}
        return self._replace(
            first=starts(sizes), variable=self.variable[seats], stride=self.stride[seats], **by_factor
        )

    def table(self, f: int) -> Array:
        """A factor's weighted table, with an axis for each seat."""
        seats = slice(self.first[f], self.first[f + 1])
        shape = self.offset[self.variable[seats] + 1] - self.offset[self.variable[seats]]
        view = np.ndarray(shape, np.float64, self.values, 8 * self.origin[f], 8 * self.stride[seats])
        return np.asarray(view * self.weight[f])

    def factor_costs(self, labels: Array) -> Array:
        costs = np.empty(self.n_factors)
        _factor_costs(self, labels, costs)
        return costs

    def energy(self, labels: Array) -> float:
        return float(
            self.constant + self.unary[self.offset[:-1] + labels].sum() + self.factor_costs(labels).sum()
        )


@helper
def count_of(graph: FactorGraph, i: int) -> int:
    """The number of labels of variable i."""
    return int(graph.offset[i + 1] - graph.offset[i])


@helper
def other_seat(graph: FactorGraph, f: int, s: int) -> int:
    """Of a factor with two seats, the one that is not s."""
    return int(graph.first[f] + 1 if s == graph.first[f] else graph.first[f])


@kernel
def _factor_costs(graph: FactorGraph, labels: Array, costs: Array) -> None:
    """Reads a labelling, and writes each factor's weighted cost into `costs`."""
    for f in range(len(costs)):
        entry = graph.origin[f]
        for s in range(graph.first[f], graph.first[f + 1]):
            entry += graph.stride[s] * labels[graph.variable[s]]
        costs[f] = graph.weight[f] * graph.values[entry]


class Seats(NamedTuple):
    """Variable i has the seats `seat[start[i] : start[i + 1]]`; `factor` lists their factors alike."""

    start: Array
    seat: Array
    factor: Array


def seats_by_variable(graph: FactorGraph) -> Seats:
    start = starts(np.bincount(graph.variable, minlength=graph.n))
    seat = np.empty(len(graph.variable), np.int64)
    _deal_seats(graph.variable, start.copy(), seat)
    return Seats(start, seat, graph.factor_of_seats()[seat])


@kernel
def _deal_seats(variable: Array, free: Array, seat: Array) -> None:
    """A counting sort: writes each seat into `seat` at its variable's `free` place, and advances that."""
    for s, i in enumerate(variable):
        seat[free[i]] = s
        free[i] += 1


def strides_of(shapes: Any) -> Array:
    """The C-order strides of each row of table shapes."""
    shapes = np.atleast_2d(shapes).astype(np.int64)
    return np.asarray(np.cumprod(shapes[:, ::-1], axis=1)[:, ::-1] // shapes)


class DeferredTables(NamedTuple):
    """Tables that are worked out only when the graph is built, so that a limit can refuse them first."""

    size: int
    fill: Callable[[Array], None]


class Builder:
    """Collects variables and factors. `check` is called often, here and by whoever adds them."""

    def __init__(self, check: Check = no_check) -> None:
        self.check = check
        self.n, self.constant, self._n_values = 0, 0.0, 0
        self._counts: list[Array] = []
        self._unary: list[Array] = []
        self._values: list[Array | DeferredTables] = []
        self._factors: list[dict[str, Array]] = []

    def add_variables(self, costs: Array, counts: Array | None = None) -> Array:
        """A variable for each row of costs, or for its first `counts`. Returns their numbers."""
        self.check()
        counts = np.full(len(costs), costs.shape[1]) if counts is None else counts
        return self.add_listed_variables(costs[np.arange(costs.shape[1]) < counts[:, None]], counts)

    def add_listed_variables(self, costs: Array, counts: Array) -> Array:
        """Add variables whose costs, `counts` for each, lie one after another. Returns their numbers."""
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
        """`scopes` is (factors, members); their tables of `shapes` start at `origins` in `values`."""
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
        graph, start = self.outline()._replace(values=np.empty(self._n_values)), 0
        for values in self._values:
            self.check()
            out, start = graph.values[start : start + values.size], start + values.size
            if isinstance(values, DeferredTables):
                values.fill(out)
            else:
                out[:] = values.ravel()
        return graph

    def outline(self) -> FactorGraph:
        """The graph without the values of its tables: enough to tell its size."""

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
    """Where each of consecutive runs starts, and where the last ends."""
    out = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=out[1:])
    return out


def ranges(first: Array, sizes: Array) -> Array:
    """`first[r], first[r] + 1, ...` for `sizes[r]` numbers, run after run."""
    return np.asarray(np.arange(sizes.sum()) + (first - starts(sizes)[:-1]).repeat(sizes))
