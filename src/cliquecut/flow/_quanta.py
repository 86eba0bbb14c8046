"""Kernels between real capacities and the integer network that stands for them.

A capacity is a whole number of quanta, rounded towards zero and clamped, plus a remainder. The integer
network never has more capacity than the real one, so its flow is a flow of the real one too.
"""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, i64, kernel, u32
from cliquecut.flow._network import FREE, SINK, SOURCE, Network
from cliquecut.flow._topology import arc, degree

_TRACE = sys.float_info.min  # what a negative capacity counts as while the cut is sought
# The clamp is 2 ** this many times the scale, so that a seed outweighs all the edges of its node. The factor
# of 32 covers the 26 neighbours of a voxel.
_HEADROOM_BITS = 5
_FINEST_EXPONENT = -1074  # every float64 is a multiple of 2 to this power


class RealNetwork(NamedTuple):
    """The real network, on the topology of its integer one."""

    capacity: Array  # (arcs,) float64 or int64
    excess: Array  # (nodes,) of the same type
    quantum: Any  # of the same type: a power of two, and 1 for integers
    clamp: int  # the most quanta that a capacity or an excess is given


@kernel
def quantum_for(scale: float, clamp_bits: int) -> float:
    """Return the quantum that suits capacities up to `scale`, under a clamp of `2 ** clamp_bits`."""
    exponent = math.frexp(scale)[1] + _HEADROOM_BITS - clamp_bits
    return math.ldexp(1.0, max(exponent, _FINEST_EXPONENT))


@helper
def in_quanta(real: RealNetwork, amount: Any) -> int:
    """Return an amount as a whole number of quanta, rounded towards zero and clamped."""
    if isinstance(amount, float):
        return i64(max(-real.clamp, min(real.clamp, amount / real.quantum)))
    return i64(max(-real.clamp, min(real.clamp, amount)))


@helper
def _remainder(real: RealNetwork, amount: Any) -> float:
    """Return what rounding and clamping leave out of an amount, with the amount's sign."""
    if np.isinf(amount):
        return f64(amount)
    return f64(amount - in_quanta(real, amount) * real.quantum)


@helper
def _arc_remainder(real: RealNetwork, a: int) -> float:
    """Return the capacity of arc a that the integer network lacks."""
    return _TRACE if real.capacity[a] < 0 else _remainder(real, real.capacity[a])


@kernel
def largest_finite(amounts: Array) -> float:
    """Return the largest finite absolute value in `amounts`, (count,), or 0 if there is none."""
    largest = 0.0
    for amount in amounts:
        size = abs(f64(amount))
        largest = size if largest < size < np.inf else largest
    return largest


@kernel
def quantise(real: RealNetwork, capacity: Array, excess: Array) -> None:
    """Write the integer network's `capacity`, (arcs,), and `excess`, (nodes,), without any flow."""
    for a in range(len(capacity)):
        capacity[a] = max(0, in_quanta(real, real.capacity[a]))
    for u in range(len(real.excess)):
        excess[u] = in_quanta(real, real.excess[u])


@kernel
def measure(real: RealNetwork, network: Network, side: Array) -> tuple[Any, float, float, float, float]:
    """Sum up the cut around the nodes whose `side`, (nodes + 1,), is SOURCE.

    Returns:
        severed: the capacity of the arcs that leave the source side, in their own type.
        magnitude: the sum of their absolute values.
        value: the cut's value, with the supply outside it and the demand inside.
        gap: the sum of the remainders in that value.
        largest: the largest of those remainders.
    """
    severed = real.quantum - real.quantum  # zero, in the capacities' type
    magnitude = 0.0
    value = 0.0
    gap = 0.0
    largest = 0.0
    for u in range(len(real.excess)):
        is_inside = side[u] == SOURCE
        is_paid = real.excess[u] < 0 if is_inside else real.excess[u] > 0
        if is_paid:
            remainder = abs(_remainder(real, real.excess[u]))
            value += abs(f64(real.excess[u]))
            gap += remainder
            largest = max(largest, remainder)
        for slot in range(degree(network.topology, u) if is_inside else 0):
            a, v = arc(network.topology, u, slot)
            if side[v] != SOURCE:
                remainder = _arc_remainder(real, a)
                severed += real.capacity[a]
                magnitude += abs(f64(real.capacity[a]))
                value += max(0.0, f64(real.capacity[a]))
                gap += remainder
                largest = max(largest, remainder)
    return severed, magnitude, value, gap, largest


@kernel
def decide(network: Network, margin: int, side: Array, stack: Array) -> int:
    """Find the nodes whose side no further flow of up to `margin` quanta can change.

    They have more excess than that, or are joined to such a node by arcs with more residual than that.
    `side`, (nodes + 1,), gets SOURCE or SINK for them and FREE for the rest, whose number is returned.
    """
    size = len(side) - 1
    side[size] = SINK  # a grid's spare node
    for u in range(size):
        side[u] = FREE + (network.excess[u] > margin) + 2 * (network.excess[u] < -margin)
    undecided = 0
    for first in range(size):
        if side[first] != FREE:
            continue
        undecided += 1
        for slot in range(degree(network.topology, first)):
            a, v = arc(network.topology, first, slot)
            if side[v] != FREE and network.capacity[u32(a ^ (side[v] == SOURCE))] > margin:
                side[first] = side[v]
                undecided -= _spread(network, margin, side, stack, first)
                break
    return undecided


@helper
def _spread(network: Network, margin: int, side: Array, stack: Array, first: int) -> int:
    """Pass the side of `first` on to the earlier FREE nodes that it decides, which `decide` has passed.

    `side` is written and `stack` is scratch space, both (nodes + 1,). Returns the number of nodes decided,
    `first` included.
    """
    own_side = side[first]
    stack[0] = first
    stack_size = 1
    n_decided = 1
    while stack_size:
        stack_size -= 1
        u = stack[u32(stack_size)]
        for slot in range(degree(network.topology, u)):
            a, v = arc(network.topology, u, slot)
            if v < first and side[v] == FREE and network.capacity[u32(a ^ (own_side == SINK))] > margin:
                side[v] = own_side
                stack[u32(stack_size)] = v
                stack_size += 1
                n_decided += 1
    return n_decided


class Subnetwork(NamedTuple):
    """The real residual network among the undecided nodes, which are numbered afresh."""

    nodes: Array  # (undecided,) their old numbers, ascending
    excess: Array  # (undecided,) float64; arcs to and from decided nodes are counted in
    ends: Array  # (2, max_edges) uint32
    capacity: Array  # (2 * max_edges,) float64, by arc


@kernel
def write_subnetwork(
    real: RealNetwork, network: Network, side: Array, numbers: Array, subnetwork: Subnetwork, bound: float
) -> int:
    """Fill `subnetwork` from its nodes, and return its number of edges.

    Args:
        side: (nodes + 1,) as `decide` left it.
        numbers: (nodes,) scratch space.
        bound: more than any further flow, so a residual above it is written as inf.
    """
    for new, u in enumerate(subnetwork.nodes):
        numbers[u] = new
    edges = 0
    for new, u in enumerate(subnetwork.nodes):
        excess = f64(network.excess[u]) * real.quantum + _remainder(real, real.excess[u])
        for slot in range(degree(network.topology, u32(u))):
            a, v = arc(network.topology, u32(u), slot)
            outward = f64(network.capacity[a]) * real.quantum + _arc_remainder(real, a)
            inward = f64(network.capacity[a ^ 1]) * real.quantum + _arc_remainder(real, a ^ 1)
            if side[v] == SOURCE:
                excess += inward
            elif side[v] == SINK:
                excess -= outward
            elif a % 2 == 0 and outward + inward > 0:
                subnetwork.ends[0, edges] = new
                subnetwork.ends[1, edges] = numbers[v]
                subnetwork.capacity[2 * edges] = outward if outward <= bound else np.inf
                subnetwork.capacity[2 * edges + 1] = inward if inward <= bound else np.inf
                edges += 1
        subnetwork.excess[new] = excess
    return edges
