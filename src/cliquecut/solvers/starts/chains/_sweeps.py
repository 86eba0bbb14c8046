"""The kernels of TRW-S on chains of triples.

The state of the edge between two neighbours on a chain is a label and a slope, or else a jump, which allows
any two labels. An edge holds one message, from the end that was visited last: a row for each slope, indexed
by the sender's label. Its value for a jump is made 0, and so is not stored. A row is padded with forbidden
labels, which are what the receiver finds when it shifts the row by the slope.
"""

import math
from typing import NamedTuple

from cliquecut._jit import Array, helper, kernel, smaller, u32
from cliquecut._jit.vectors import (
    filled,
    first_lane_with,
    least_lane,
    lesser,
    load,
    load_shifted,
    minus,
    plus,
    store,
    times,
)
from cliquecut.model._rows import DenseRows, read_row

LANES = 32  # labels in a block: two registers of AVX2
FORBIDDEN = 2**15 - 1
FORWARD = 1
BACKWARD = -1


class Chains(NamedTuple):
    """The costs and messages of all lines, in int16 units. A row of labels is `n_blocks` blocks."""

    n_blocks: int
    n_slopes: int  # an odd number; slope k stands for k - n_slopes // 2 labels
    reach: int  # two slopes that differ by more than this cost as much as a jump
    steps: Array  # int64 (lines,)
    weights: Array  # float32 (variables, lines)
    jumps: Array  # blocks (lines,), with one cost in all lanes
    bends: Array  # likewise (2, lines, slopes, slopes): forward or backward, the slope ahead, the one behind
    unary: Array  # blocks (variables, row)
    messages: Array  # blocks (margin + variables + 1, lines, slopes, row), by the edge's earlier variable
    margin: int  # more than the longest step


class Scratch(NamedTuple):
    """What is known at one variable. All arrays are blocks, but for the last."""

    arriving: Array  # (slopes,): one block of the message from behind
    leaving: Array  # (lines, row, slopes + 1): the least cost behind, by the slope ahead; a jump comes last
    marginals: Array  # (lines, row): the least cost of a chain, but for this variable's share
    belief: Array  # (row,)
    decided: Array  # (1 + slopes * row + 1,): the message from a neighbour whose label is chosen
    decided_numbers: Array  # int16: a flat view of `decided`


@kernel
def write_unaries(
    rows: DenseRows, start: int, stop: int, per_cost: float, ceiling: float, costs: Array, out: Array
) -> None:
    """Write some variables' costs, less the least of each, in units.

    Args:
        ceiling: finite costs are clipped to this many units.
        costs: (labels,) float64 scratch space.
        out: (variables, padded labels) int16.
    """
    for i in range(start, stop):
        read_row(rows, i, costs)
        lowest = math.inf
        for a in range(len(costs)):
            lowest = smaller(lowest, costs[a])
        lowest = lowest if lowest < math.inf else 0.0
        row = out[i]
        for a in range(len(costs)):
            units = smaller((costs[a] - lowest) * per_cost + 0.5, ceiling)
            row[a] = units if costs[a] < math.inf else FORBIDDEN
        for a in range(len(costs), len(row)):
            row[u32(a)] = FORBIDDEN


@helper
def _edge(chains: Chains, i: int, line: int, way: int) -> int:
    """Return the first block of the message between a variable and its next neighbour one way."""
    earlier = i if way == FORWARD else i - chains.steps[u32(line)]
    return ((chains.margin + earlier) * len(chains.steps) + line) * chains.n_slopes * chains.n_blocks


@helper
def _add_marginals(
    chains: Chains, i: int, line: int, way: int, source: Array, behind: int, at: Scratch
) -> None:
    """Join the message at `source[behind]` with the one from ahead, across the clique around variable i.

    This writes the line's `leaving` and `marginals`, and adds the latter to the belief.
    """
    n_slopes = chains.n_slopes
    n_blocks = chains.n_blocks
    level = n_slopes // 2
    ahead = _edge(chains, i, line, way)
    weight = float(chains.weights[u32(i), u32(line)])
    table = (line if way == FORWARD else len(chains.steps) + line) * n_slopes * n_slopes
    for block in range(n_blocks):
        lowest = filled(source, 0.0)
        for k in range(n_slopes):
            arriving = load_shifted(source, behind + k * n_blocks + block, way * (level - k))
            store(at.arriving, k, arriving)
            lowest = lesser(lowest, arriving)
        by_jump = plus(lowest, times(load(chains.jumps, line), weight))
        leaving = (line * n_blocks + block) * (n_slopes + 1)
        store(at.leaving, leaving + n_slopes, by_jump)
        marginal = by_jump
        for k in range(n_slopes):
            best = by_jump
            for j in range(max(0, k - chains.reach), min(n_slopes, k + chains.reach + 1)):
                bend = times(load(chains.bends, table + k * n_slopes + j), weight)
                best = lesser(best, plus(load(at.arriving, j), bend))
            store(at.leaving, leaving + k, best)
            onward = load_shifted(chains.messages, ahead + k * n_blocks + block, way * (k - level))
            marginal = lesser(marginal, plus(best, onward))
        store(at.marginals, line * n_blocks + block, marginal)
        store(at.belief, block, plus(load(at.belief, block), marginal))


@helper
def _begin_belief(chains: Chains, i: int, belief: Array) -> None:
    for block in range(chains.n_blocks):
        store(belief, block, load(chains.unary, i * chains.n_blocks + block))


@helper
def _least(row: Array) -> int:
    lowest = load(row, 0)
    for block in range(1, len(row)):
        lowest = lesser(lowest, load(row, block))
    return least_lane(lowest)  # type: ignore[no-any-return]


@helper
def _send(chains: Chains, i: int, line: int, way: int, at: Scratch) -> None:
    """Overwrite the message ahead. `at.belief` holds the share of the belief that each line gets."""
    n_slopes = chains.n_slopes
    n_blocks = chains.n_blocks
    by_jump = filled(at.belief, math.inf)
    for block in range(n_blocks):
        own = line * n_blocks + block
        share = minus(load(at.belief, block), load(at.marginals, own))
        by_jump = lesser(by_jump, plus(share, load(at.leaving, own * (n_slopes + 1) + n_slopes)))
    jump_value = least_lane(by_jump)
    ahead = _edge(chains, i, line, way)
    for block in range(n_blocks):
        own = line * n_blocks + block
        share = minus(minus(load(at.belief, block), load(at.marginals, own)), jump_value)
        for k in range(n_slopes):
            message = plus(share, load(at.leaving, own * (n_slopes + 1) + k))
            store(chains.messages, ahead + k * n_blocks + block, message)


@kernel
def sweep(chains: Chains, start: int, stop: int, way: int, share: float, at: Scratch) -> None:
    """Visit some variables one way, and give each line through them a `share` of their beliefs."""
    n_lines = len(chains.steps)
    for count in range(stop - start):
        i = start + count if way == FORWARD else stop - 1 - count
        _begin_belief(chains, i, at.belief)
        for line in range(n_lines):
            _add_marginals(chains, i, line, way, chains.messages, _edge(chains, i, line, -way), at)
        lowest = _least(at.belief)
        for block in range(chains.n_blocks):
            store(at.belief, block, times(minus(load(at.belief, block), lowest), share))
        for line in range(n_lines):
            _send(chains, i, line, way, at)


@helper
def _write_decided(chains: Chains, i: int, line: int, savings: Array, labels: Array, at: Scratch) -> None:
    """Write the message that the chosen labels before variable i send to it."""
    for block in range(len(at.decided)):
        store(at.decided, block, filled(at.decided, math.inf))
    step = chains.steps[u32(line)]
    if i < step:
        return
    label = labels[u32(i - step)]
    slope = label - labels[u32(i - 2 * step)] + chains.n_slopes // 2 if i >= 2 * step else -1
    weight = chains.weights[u32(i - step), u32(line)] if 0 <= slope < chains.n_slopes else 0.0
    for k in range(chains.n_slopes):
        saving = weight * savings[u32(line), u32(slope), k] if weight > 0 else 0.0
        at.decided_numbers[u32((1 + k * chains.n_blocks) * LANES + label)] = -int(saving)


@kernel
def choose(chains: Chains, start: int, stop: int, savings: Array, at: Scratch, labels: Array) -> None:
    """After a backward sweep, give some variables their best `labels`, given those of all before them.

    Args:
        savings: (lines, slopes, slopes): the units by which each bend is cheaper than a jump.
    """
    for i in range(start, stop):
        _begin_belief(chains, i, at.belief)
        for line in range(len(chains.steps)):
            _write_decided(chains, i, line, savings, labels, at)
            _add_marginals(chains, i, line, FORWARD, at.decided, 1, at)
        lowest = _least(at.belief)
        for block in range(chains.n_blocks):
            lane = first_lane_with(load(at.belief, block), lowest)
            if lane < LANES:
                labels[u32(i)] = block * LANES + lane
                break
