"""The minimum cut of a network whose capacities have any range, by capacity scaling.

The flow runs on integers. The remainders that rounding leaves across its cut, the gap, bound all further
flow. That decides the side of nearly every node, and the rest are cut again, with a finer quantum.

So it needs no guess at the scale of the costs. It serves binary models and `compat.maxflow`.
"""

import math
import sys
from typing import Any

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check, no_check
from cliquecut.flow._cut import Cut
from cliquecut.flow._edits import change_excess
from cliquecut.flow._network import FREE, SOURCE, new_network
from cliquecut.flow._quanta import (
    RealNetwork,
    Subnetwork,
    decide,
    largest_finite,
    measure,
    quantise,
    quantum_for,
    write_subnetwork,
)
from cliquecut.flow._search import N_NODES, WORK, new_search
from cliquecut.flow._topology import Graph, Grid, new_graph

# If a cut's value is this many times below the scale, it has lost so many digits to rounding that the flow
# starts again at a finer scale. The ratio is a round choice, of about half the bits of a capacity.
_TOO_COARSE = 2.0**24


class ExactCut:
    """Finds the smallest set S of least `Σ capacity(u→v) over u ∈ S, v ∉ S`, less `Σ excess(u) over u ∈ S`.

    Floats may have any sizes, inf too, and S is the minimum to float64's precision or better. Integers are
    cut exactly, or refused. The flow is kept, so a second `solve` goes on from the first. An object whose
    `solve` was interrupted must be dropped.

    Args:
        topology: from `new_graph` or `new_grid`.
        capacity: (arcs,) float64 or int64, without NaN; edge e has the arcs 2e and 2e + 1. It is not copied,
            and never written. A negative capacity counts as a trace above 0 in the search, and as itself
            in `severed`.
        check: called between steps of the work; it may raise.
    """

    def __init__(self, topology: Grid | Graph, capacity: Array, check: Check = no_check) -> None:
        self.topology = topology
        self.capacity = capacity
        self.severed: Any = 0  # the capacity of the arcs that leave the last S, in its own type
        self.magnitude = 0.0  # the sum of their absolute values; past 2**63, an integer sum has wrapped round
        self.value = 0.0  # of the cut: those arcs, the supply outside S and the demand inside
        self._check = check
        self._is_whole = capacity.dtype.kind == "i"
        self._has_flow = False
        if isinstance(topology, Grid):
            self._size = topology.size
            self._degree = len(topology.steps)
        else:
            self._size = len(topology.start) - 3
            self._degree = int(np.diff(topology.start[:-1]).max())
        # An excess grows by at most the capacities of its node's arcs, and must stay within int64.
        self._clamp_bits = 62 - (self._degree + 1).bit_length()

    def solve(self, excess: Array) -> Array:
        """Return S as (nodes,) bool, for `excess`, (nodes,), of the capacities' type and without NaN.

        Raises:
            OverflowError: the cut of an integer network takes in a capacity too large to work with.
        """
        if self._has_flow:
            self._resume(excess)
        else:
            self._start(excess, largest_finite(self.capacity) or largest_finite(excess))
        gap = self._settle_scale()
        side = self._cut.network.side
        if gap > 0 and self.value < math.inf:
            side = self._refine(gap)
        return np.asarray(side[:-1] == SOURCE)

    def flows(self) -> tuple[Array, Array, Array]:
        """Return the tails, heads and amounts of the kept flow, each (arcs that carry any,).

        Finer rounds are left out: they move less than a quantum for each arc of the cut.
        """
        residual = self._cut.network.capacity
        flow = np.empty_like(residual)
        quantise(self._real, flow, np.empty(self._size, np.int64))
        flow -= residual
        arcs = np.flatnonzero(flow > 0)
        heads = _heads(self.topology, len(flow))
        return heads[arcs ^ 1], heads[arcs], flow[arcs] * self._real.quantum

    def _start(self, excess: Array, scale: float) -> None:
        """Cut from no flow, with a quantum that suits capacities up to `scale`."""
        quantum = 1 if self._is_whole else quantum_for(scale, self._clamp_bits)
        self._scale = scale
        self._real = RealNetwork(self.capacity, excess.copy(), quantum, 1 << self._clamp_bits)
        network = new_network(self.topology, self._size, len(self.capacity) // 2)
        quantise(self._real, network.capacity, network.excess)
        search = new_search(self._size)
        search.nodes[:] = np.arange(self._size + 1, dtype=np.uint32)
        search.counters[N_NODES] = self._size
        self._cut = Cut(network, search, None, self._check)
        self._cut.solve()
        self._has_flow = True

    def _resume(self, excess: Array) -> None:
        """Cut again with new excesses, (nodes,), starting from the kept flow."""
        cut = self._cut
        change_excess(self._real, cut.network, cut.search, excess, not cut.is_pushing)
        if cut.is_pushing:  # push-relabel leaves no trees
            cut.clear()
            cut.search.counters[N_NODES] = self._size
        cut.search.counters[WORK] = 0
        cut.solve()

    def _measure(self, side: Array) -> tuple[float, float]:
        """Record the value of a cut. Returns the sum of its remainders, and the largest."""
        self.severed, self.magnitude, self.value, gap, largest = measure(self._real, self._cut.network, side)
        return gap, largest

    def _settle_scale(self) -> float:
        """Start again until the cut holds nothing clamped and is not lost in rounding. Returns its gap.

        The value of any cut is a safe scale: a cut that holds a clamped capacity is dearer.
        """
        while True:
            gap, largest = self._measure(self._cut.network.side)
            excess = self._real.excess
            scale = self.value
            if largest < self._real.quantum:
                if self._is_whole or gap == 0 or self.value * _TOO_COARSE >= self._scale:
                    return gap
            elif self._is_whole:
                raise OverflowError(
                    f"the cut takes in a capacity above 2**{self._clamp_bits}, too large to be exact; "
                    "scale the capacities down"
                )
            elif scale == math.inf:
                largest = max(largest_finite(self.capacity), largest_finite(excess))
                scale = min((largest or 1.0) * (len(self.capacity) + len(excess)), sys.float_info.max)
                if scale <= self._scale:  # no finite cut is this dear, so there is none
                    return gap
            self._start(excess, scale)

    def _refine(self, gap: float) -> Array:
        """Return the sides, (nodes + 1,), once up to `gap` more has flowed. The kept flow stays as it is."""
        network = self._cut.network
        scratch = self._cut.search.path
        bound = 2 * gap  # with room for the rounding of that sum
        side = np.empty_like(network.side)
        undecided = decide(network, int(bound / self._real.quantum), side, scratch)
        if not undecided:
            return side
        max_edges = min(undecided * self._degree, len(self.capacity) // 2)
        nodes = np.flatnonzero(side == FREE)
        subnetwork = Subnetwork(
            nodes, np.empty(undecided), np.empty((2, max_edges), np.uint32), np.empty(2 * max_edges)
        )
        edges = write_subnetwork(self._real, network, side, scratch, subnetwork, bound)
        if edges:
            finer = ExactCut(
                new_graph(subnetwork.ends[:, :edges], undecided),
                subnetwork.capacity[: 2 * edges],
                self._check,
            )
            side[nodes[finer.solve(subnetwork.excess)]] = SOURCE
        else:
            side[nodes[subnetwork.excess > 0]] = SOURCE
        self._measure(side)
        return side


def _heads(topology: Grid | Graph, arcs: int) -> Array:
    """Return the node that each arc leads to, (arcs,)."""
    heads = np.zeros(arcs, np.int64)
    if isinstance(topology, Grid):
        nodes = np.arange(topology.size)[:, None]
        heads[nodes * len(topology.steps) + topology.arcs] = nodes + topology.steps
    else:
        links = topology.links[: topology.start[-1]]
        heads[links[:, 0]] = links[:, 1]
    return heads
