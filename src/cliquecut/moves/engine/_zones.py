"""Zones: thick slabs of a large problem, in which threads make expansions without waiting for each other.

Each zone makes expansions by itself until none helps, as if the cliques between zones were not there. The
whole problem then goes on from those labels and flows, and only the seams between zones are cut again. The
zones depend on the problem alone, so the labels do not depend on the number of threads.
"""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._move_network import MOST_ZONES
from cliquecut.moves.network._region import Region

# Thinner or smaller zones cost one thread more time at their seams than they save for many threads.
_MOST_SEAM = 1 / 40  # the share of all chunks that may lie on a seam
_LEAST_NODES = 2**15  # in each zone


def zone_boundaries(layout: Layout, region: Region) -> Array | None:
    """Return (n_zones + 1,) each zone's first chunk, and then the end; None if zones do not pay."""
    if _has_hard_cliques(layout):  # without the cliques between them, zones might break a constraint
        return None
    n_zones = MOST_ZONES
    while n_zones > 1:
        if layout.n_nodes >= n_zones * _LEAST_NODES:
            boundaries = np.linspace(0, layout.n_chunks, n_zones + 1).astype(np.int64)
            is_on_seam = region.seams(boundaries)[1]
            if is_on_seam.mean() <= _MOST_SEAM:
                return boundaries
        n_zones //= 2
    return None


def _has_hard_cliques(layout: Layout) -> bool:
    """Return True if some clique may cost inf."""
    for part in layout.parts:
        if part.pair_cost is None:
            if part.largest == math.inf:
                return True
        elif np.isinf(part.pair_cost.table).any():
            return True
    return False
