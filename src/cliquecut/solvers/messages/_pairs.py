"""Messages through pairs that share one function f: `out(b) = min over a of source(a) + weight · f(a, b)`.

For `Potts`, `TruncatedLinear` and `TruncatedQuadratic` under positive weights, a message is a few shifts and
minima. That is quickest for up to 64 labels and a cap that is reached within three of them.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, subroutine, u32
from cliquecut._jit.vectors import (
    filled,
    lesser,
    load,
    load_shifted,
    minus,
    nearest,
    numbers_of,
    opposite,
    plus,
    store,
    times,
)
from cliquecut.problem._pair_costs import PairCost
from cliquecut.solvers.messages._rows import PairSizes, Precision, is_inf, least_of

# The ways to compute a message. A distance's reach is the longest step that costs less than its cap.
_POTTS, _NEAR, _LINEAR, _QUADRATIC, _ENVELOPE, _TABLE = range(6)
_SAMPLE = 1000  # weights, whose median is taken for the typical one
_NEAR_REACH = 2  # up to this, neighbouring labels are read by shuffling lanes
_WINDOW_VECTORS = 12  # past a reach of this many vectors, the envelope of parabolas beats trying each step

_DESCRIPTION = np.dtype(
    [
        ("way", np.int64),
        ("reach", np.int64),  # for a table, its number of rows
        ("origin", np.int64),  # f(a, ·) starts at the number `origin + a * stride` of the tables
        ("stride", np.int64),
        ("first_step", np.float64),  # this and the next two are in units, for a weight of 1
        ("second_step", np.float64),
        ("cap", np.float64),
        ("floor", np.float64),  # what was subtracted from the table
        ("per_weight", np.float64),  # 1 / the weight that the table was multiplied by
    ]
)


class SharedPairs(NamedTuple):
    """Pairs with one cost function."""

    cost: PairCost
    weights: Array  # all positive


class PairFunctions(NamedTuple):
    """Function 2c is that of `SharedPairs` c, from its first member to its second. 2c + 1 is the reverse."""

    descriptions: Array
    tables: Array  # blocks


class NearFunctions(NamedTuple):
    """The same, if `absorb_near` serves them all. Kernels for this type are compiled without the rest."""

    descriptions: Array
    tables: Array


Functions = PairFunctions | NearFunctions


class Scratch(NamedTuple):
    """One thread's rows."""

    belief: Array  # blocks, as the next three
    spare: Array
    incoming: Array
    window: Array  # three rows long; a source is copied to the middle, between infs
    numbers: Array  # a flat view of `incoming`
    source: Array  # a flat view of the middle of `window`
    reals: Array  # (3, labels) float64
    counter: Array  # (widest factor,): a labelling that is being enumerated


def new_scratch(precision: Precision, n_labels: int, widest_factor: int) -> Scratch:
    n_blocks = int(precision.n_blocks(n_labels))
    incoming = precision.zeros(n_blocks)
    window = precision.zeros(3 * n_blocks)
    numbers_of(window)[:] = np.iinfo(np.int16).max if precision.dtype is np.int16 else math.inf
    return Scratch(
        belief=precision.zeros(n_blocks),
        spare=precision.zeros(n_blocks),
        incoming=incoming,
        window=window,
        numbers=numbers_of(incoming),
        source=numbers_of(window[n_blocks : 2 * n_blocks]),
        reals=np.empty((3, n_blocks * precision.lanes)),
        counter=np.zeros(widest_factor, np.int32),
    )


def _entries(cost: PairCost, n_labels: int) -> Array:
    """Return a table, or a distance's cost for each step."""
    return cost.table if len(cost.table) else np.minimum(np.arange(n_labels) ** float(cost.power), cost.cap)


def _reach(distance: PairCost, n_labels: int) -> int:
    by_step = _entries(distance, n_labels)
    return max(0, int(np.count_nonzero(by_step < by_step[-1])) - 1)


def spread_of(cost: PairCost, n_labels: int) -> float:
    """Return the largest difference between two finite costs of a function."""
    entries = _entries(cost, n_labels)
    return float(np.ptp(entries[entries < math.inf])) if entries.min() < math.inf else 0.0


def pair_sizes(pairs: list[SharedPairs], n_labels: int, load: float) -> PairSizes:
    """Measure the pairs. Of several functions, the one with the largest steps counts as typical."""
    steps = []
    forbids = False
    for cost, weights in pairs:
        values = np.unique(_entries(cost, n_labels))
        forbids |= values[-1] == math.inf
        finite = values[values < math.inf]
        if len(finite) > 1:
            # In a table of arbitrary numbers the two least may be close by chance.
            step = max(finite[1] - finite[0], (finite[-1] - finite[0]) / n_labels**2)
            steps.append(float(step * np.median(weights[:: len(weights) // _SAMPLE | 1])))
    are_near = all(not len(cost.table) and _reach(cost, n_labels) <= _NEAR_REACH for cost, _ in pairs)
    return PairSizes(load, max(steps, default=0.0), forbids, are_near)


def pair_functions(pairs: list[SharedPairs], n_labels: int, precision: Precision) -> Functions:
    """Describe each function, both ways, in a precision's units."""
    width = int(precision.n_blocks(n_labels)) * precision.lanes
    descriptions = np.zeros(2 * len(pairs), _DESCRIPTION)
    tables = [np.zeros(0)]
    n_entries = 0
    for index, description in enumerate(descriptions):
        cost, weights = pairs[index // 2]
        if len(cost.table):
            entries = _describe_table(
                cost.table.T if index % 2 else cost.table, width, precision, description
            )
        else:
            entries = _describe_distance(cost, n_labels, width, precision, description)
        # Integers can be multiplied by fractions only, so their table is that of the heaviest pair.
        heaviest = float(weights.max()) if precision.dtype is np.int16 else 1.0
        description["per_weight"] = 1 / heaviest
        description["origin"] += n_entries
        tables.append(heaviest * entries)
        n_entries += len(entries)
    kind = NearFunctions if precision.is_whole_row else PairFunctions
    return kind(descriptions, precision.packed(np.concatenate(tables)))


def _describe_table(table: Array, width: int, precision: Precision, description: np.void) -> Array:
    """Fill in the description of a square table, and return its entries, padded to (width * width,)."""
    least = float(table.min())
    floor = least if precision.dtype is not np.float64 and least < math.inf else 0.0
    description["way"] = _TABLE
    description["reach"] = len(table)
    description["stride"] = width
    description["floor"] = floor * precision.per_cost
    return np.pad(table - floor, (0, width - len(table)), mode="edge").ravel()


def _describe_distance(
    cost: PairCost, n_labels: int, width: int, precision: Precision, description: np.void
) -> Array:
    """Fill in the description of a distance, and return its (2 * width,) costs by `b - a`."""
    by_step = _entries(cost, n_labels)
    reach = _reach(cost, n_labels)
    description["way"] = _way(cost.power, reach, precision)
    description["reach"] = reach
    description["origin"] = width - 1
    description["stride"] = -1
    description["first_step"] = by_step[min(1, n_labels - 1)] * precision.per_cost
    description["second_step"] = by_step[min(2, n_labels - 1)] * precision.per_cost
    description["cap"] = by_step[-1] * precision.per_cost
    return np.asarray(by_step[np.abs(np.arange(1 - width, width + 1)).clip(max=n_labels - 1)])


def _way(power: int, reach: int, precision: Precision) -> int:
    if reach <= _NEAR_REACH:
        return _NEAR if reach else _POTTS
    if power == 1:
        return _LINEAR
    return _QUADRATIC if reach <= _WINDOW_VECTORS * precision.lanes else _ENVELOPE


@helper
def is_near(functions: Functions, which: int) -> bool:
    """Return True if `absorb_near` serves a function."""
    return bool(functions.descriptions[u32(which)].way <= _NEAR)


@helper
def absorb_near(
    functions: Functions,
    which: int,
    weight: float,
    rows: Array,
    places: tuple[int, int, int],
    belief: Array,
) -> float:
    """Do as `pair_message` in registers: add the message to `belief`, and write its opposite to a row.

    Args:
        places: the first block of the source and of the row to write, which may be one, and their length.
    """
    function = functions.descriptions[u32(which)]
    source, target, n_blocks = places
    lowest = least_of(rows, source, n_blocks)
    before = cap = filled(rows, weight * function.cap)
    for block in range(n_blocks):
        middle = minus(load(rows, source + block), lowest)
        message = lesser(middle, cap)
        if function.way == _NEAR:
            after = minus(load(rows, source + block + 1), lowest) if block + 1 < n_blocks else cap
            by_one = plus(nearest(before, middle, after, 1), filled(rows, weight * function.first_step))
            by_two = plus(nearest(before, middle, after, 2), filled(rows, weight * function.second_step))
            message = lesser(message, lesser(by_one, by_two))
            before = middle
        store(belief, block, plus(load(belief, block), message))
        store(rows, target + block, opposite(message))
    return f64(lowest)


@helper
def pair_message(
    functions: Functions,
    which: int,
    weight: float,
    rows: Array,
    first: int,
    n_blocks: int,
    scratch: Scratch,
) -> float:
    """Set `scratch.incoming` to the message from a row, less a constant. Return that, or inf if it is."""
    function = functions.descriptions[which]
    lowest = least_of(rows, first, n_blocks)
    if is_inf(lowest):
        return math.inf
    window = scratch.window
    for block in range(n_blocks):
        store(window, n_blocks + block, minus(load(rows, first + block), lowest))
    unit_step = weight * function.first_step
    if function.way == _LINEAR:  # every step is a sum of powers of two
        step = 1
        while step <= function.reach:
            for block in range(n_blocks, 2 * n_blocks):
                store(
                    window,
                    block,
                    lesser(load(window, block), _stepped(window, block, step, unit_step * step)),
                )
            step *= 2
    elif function.way == _ENVELOPE:
        _parabolas(scratch.source, unit_step, scratch.reals)
    for block in range(n_blocks):
        best = lesser(load(window, n_blocks + block), filled(window, weight * function.cap))
        if function.way == _NEAR:
            best = lesser(best, _stepped(window, n_blocks + block, 1, unit_step))
            best = lesser(best, _stepped(window, n_blocks + block, 2, weight * function.second_step))
        elif function.way == _QUADRATIC:
            for step in range(1, function.reach + 1):
                best = lesser(best, _stepped(window, n_blocks + block, step, unit_step * step * step))
        elif function.way == _TABLE:
            best = filled(window, math.inf)
            for label in range(function.reach):
                best = lesser(
                    best, plus(pair_costs(functions, which, weight, label, block), scratch.source[label])
                )
        store(scratch.incoming, block, best)
    return f64(lowest + weight * function.floor)


@helper
def _stepped(window: Array, block: int, step: int, cost: float) -> Array:
    """Return what the labels of a block cost if they are reached by one step, up or down."""
    either = lesser(load_shifted(window, block, -step), load_shifted(window, block, step))
    return plus(either, filled(window, cost))  # type: ignore[no-any-return]


@helper
def pair_costs(functions: Functions, which: int, weight: float, label: int, block: int) -> Array:
    """Return a pair's costs for one block of labels, given the other member's label."""
    function = functions.descriptions[u32(which)]
    costs = load_shifted(functions.tables, block, function.origin + label * function.stride)
    return times(costs, weight * function.per_weight)  # type: ignore[no-any-return]


@subroutine
def _parabolas(row: Array, weight: float, hull: Array) -> None:
    """Lower `row` to the envelope of a parabola at each label (Felzenszwalb and Huttenlocher, 2012).

    `hull` (3, labels) is scratch space: each parabola's label and height, and where it becomes the lowest.
    """
    apex, height, border = hull[0], hull[1], hull[2]
    top = -1
    for b in range(len(row)):
        if row[b] < math.inf:
            crossing = -math.inf
            while top >= 0:
                crossing = ((row[b] - height[top]) / weight / (b - apex[top]) + b + apex[top]) / 2
                if crossing > border[top]:
                    break
                top -= 1
                crossing = -math.inf
            top += 1
            apex[top] = b
            height[top] = row[b]
            border[top] = crossing
    for a in range(len(row) - 1, -1, -1):
        while top > 0 and border[top] > a:
            top -= 1
        row[a] = min(f64(row[a]), height[top] + weight * (a - apex[top]) ** 2)
