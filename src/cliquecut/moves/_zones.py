"""Expansions on many threads, without joining them at every move.

A large problem is cut into thick slabs, the zones. Each makes expansions by itself until none helps, as
if the cliques between zones were not there. The whole then goes on from those labels and flows, with only
the seams in doubt. The zones depend on the problem alone, so the labels do not depend on the threads.
"""

import math
from collections.abc import Callable, Hashable

import numpy as np

from cliquecut._jit import Array
from cliquecut.moves._engine import Engine
from cliquecut.moves.network._move_network import MOST_ZONES

# Thinner or smaller zones cost one thread more at their seams than they give to many.
_MOST_SEAM = 1 / 40  # of the chunks
_LEAST_NODES = 2**15


def _zone_edges(engine: Engine) -> Array | None:
    """The first chunk of each zone, and the end; None if the problem is best solved whole."""
    layout, count = engine.layout, MOST_ZONES
    if engine.network.has_hubs or engine.problem.n_labels == 2:
        return None
    for part in layout.parts:  # without the cliques between them, zones might break a constraint
        if part.largest == math.inf if part.pair_cost is None else np.isinf(part.pair_cost.table).any():
            return None
    while count > 1:
        edges = np.linspace(0, layout.n_chunks, count + 1).astype(np.int64)
        if (
            layout.n_nodes >= count * _LEAST_NODES
            and engine.network.region.seams(edges)[1].mean() <= _MOST_SEAM
        ):
            return edges
        count //= 2
    return None


def start_in_zones(engine: Engine, keys: list[Hashable], converge: Callable[[Engine], None]) -> None:
    """From a cold start, let each zone converge by itself. Does nothing where zones do not pay."""
    run = engine.run
    is_cold = run.is_cold and not engine.flows.version
    edges = _zone_edges(engine) if is_cold and engine.room_for_flows >= len(keys) else None
    if edges is None:
        return
    run.offer(engine.labels.copy(), engine.energy)  # the engine's labels are about to outrun their energy
    zones = engine.zones(edges, keys)
    try:
        run.map(converge, zones)
    except BaseException:
        run.offer(engine.labels.copy())  # what was reached so far
        raise
    engine.join(zones, edges, keys)
    if run.best < engine.energy:
        engine.impose(run.labels)
