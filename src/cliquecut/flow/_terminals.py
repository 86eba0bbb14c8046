"""Terminal capacities that are summed without loss, so that a seed of any size can be taken back."""

import math
from typing import Any

import numpy as np

from cliquecut._jit import Array, f64, helper, kernel

# The layers of a sum: its rounded value, what rounding left out, and how often it has overflowed. A float
# overflows by an infinite term, and an integer by wrapping round.
_ROUNDED, _ERROR, _OVERFLOWS = range(3)
_LARGEST = 2**63 - 1


class Terminals:
    """For each node, the capacity from the source (column 0) and that to the sink (column 1)."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self._sums = np.zeros((3, 0, 2), dtype)  # layers that stay zero take no memory

    def reserve(self, size: int) -> None:
        """Make room for this many nodes."""
        old = self._sums
        if size > old.shape[1]:
            sums = np.zeros((3, max(size, 2 * old.shape[1]), 2), old.dtype)
            if old.size:
                sums[:, : old.shape[1]] = old
            self._sums = sums

    def add(self, nodes: Array, amounts: Array) -> None:
        """Move `amounts`, (count, 2), to `nodes`, (count,) int64, but for the negative ones.

        The amounts are zeroed, so a call can be repeated if an interrupt leaves it in doubt.
        """
        _add(self._sums, nodes, amounts)

    def excess(self, size: int) -> Array:
        """Return the source's capacity less the sink's, (size,). It is 0 where both are inf.

        Raises:
            OverflowError: a sum of integers is past int64.
            ValueError: a capacity is NaN.
        """
        excess = np.empty(size, self._sums.dtype)
        node = write_excess(self._sums, excess)
        if node >= 0 and excess.dtype.kind == "i":
            raise OverflowError(
                f"a terminal capacity of node {node} is past 2**63; scale the capacities down"
            )
        if node >= 0:
            raise ValueError(f"a terminal capacity of node {node} is nan; expected a number")
        return excess

    def severed(self, source_side: Array) -> tuple[Any, float]:
        """Return the terminal capacity that a cut, (nodes,) bool, severs, and the sum of its terms' sizes.

        The first is in the capacities' own type, and may have wrapped round. The second is a float.
        """
        return sum_severed(self._sums, source_side)


@kernel
def _add(sums: Array, nodes: Array, amounts: Array) -> None:
    """Move `amounts`, (count, 2), into `sums`, (3, nodes, 2), at those `nodes`, (count,), that are >= 0."""
    for i, u in enumerate(nodes):
        for end in range(2 if u >= 0 else 0):
            add_terminal(sums, u, end, amounts[i, end])
            amounts[i, end] = 0


@helper
def add_terminal(sums: Array, u: int, end: int, amount: Any) -> None:
    """Add, in `sums`, (3, nodes, 2), to node u's capacity from the source (`end` 0) or to the sink (1)."""
    if np.isinf(amount):
        sums[_OVERFLOWS, u, end] += np.sign(amount)
        return
    old = sums[_ROUNDED, u, end]
    total = old + amount
    sums[_ROUNDED, u, end] = total
    if isinstance(amount, float):
        taken = total - old
        error = (old - (total - taken)) + (amount - taken)  # Knuth's two-sum
        if error != 0 and not np.isinf(total):
            sums[_ERROR, u, end] += error
    elif ((old ^ total) & (amount ^ total)) < 0:
        sums[_OVERFLOWS, u, end] += np.sign(amount)


@helper
def _total(sums: Array, u: int, end: int) -> Any:
    """Return node u's capacity from the source (`end` 0) or to the sink (1)."""
    total = sums[_ROUNDED, u, end] + sums[_ERROR, u, end]
    if isinstance(total, float):
        return total + math.inf * sums[_OVERFLOWS, u, end] if sums[_OVERFLOWS, u, end] else total
    return total


@kernel
def write_excess(sums: Array, excess: Array) -> int:
    """Fill `excess`, (nodes,), from `sums`, (3, nodes, 2). Return a node with NaN or an overflow, or -1."""
    for u in range(len(excess)):
        source = _total(sums, u, 0)
        sink = _total(sums, u, 1)
        if isinstance(source, float):
            if np.isnan(source) or np.isnan(sink):
                return u
            if np.isinf(source) or np.isinf(sink):
                excess[u] = 0 if source == sink else source - sink
            else:
                rounded = sums[_ROUNDED, u, 0] - sums[_ROUNDED, u, 1]
                excess[u] = rounded + (sums[_ERROR, u, 0] - sums[_ERROR, u, 1])
        else:
            if sums[_OVERFLOWS, u, 0] or sums[_OVERFLOWS, u, 1]:
                return u
            has_wrapped = ((source ^ sink) & (source ^ (source - sink))) < 0
            if has_wrapped:
                excess[u] = _LARGEST if source > sink else -_LARGEST
            else:
                excess[u] = source - sink
    return -1


@kernel
def sum_severed(sums: Array, source_side: Array) -> tuple[Any, float]:
    """Compute `Terminals.severed` from `sums`, (3, nodes, 2), and `source_side`, (nodes,)."""
    total = sums.dtype.type(0)
    magnitude = 0.0
    for u in range(len(source_side)):
        amount = _total(sums, u, 1 if source_side[u] else 0)
        total += amount
        magnitude += abs(f64(amount))
    return total, magnitude
