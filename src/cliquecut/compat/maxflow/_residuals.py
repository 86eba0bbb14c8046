"""The residual network as a NetworkX graph."""

from collections import defaultdict
from typing import Any

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.compat.maxflow._edges import Array, EdgeStore
from cliquecut.flow._exact import ExactCut
from cliquecut.flow._small import SmallCut


def residual_graph(edges: EdgeStore, excess: Array, cut: ExactCut | SmallCut | None, sides: Array) -> Any:
    """Subtract the flow of `cut` from a graph, which may have grown since. Parallel arcs are merged.

    Args:
        excess: (nodes,) each node's capacity to the sink, less that from the source.
        cut: the last cut, which was made on the reversed graph; or None.
        sides: (nodes,) bool, True on the sink's side.
    """
    with optional_import():
        import networkx

    arcs: dict[tuple[Any, Any], float] = defaultdict(int)
    for batch in edges.batches():
        for tail, head, forward, backward in zip(*(each.tolist() for each in batch), strict=True):
            arcs[tail, head] += forward
            arcs[head, tail] += backward
    to_sink = excess.tolist()
    if cut is not None:
        for head, tail, flow in zip(*(each.tolist() for each in cut.flows()), strict=True):
            arcs[tail, head] -= flow
            arcs[head, tail] += flow
            to_sink[tail] += flow
            to_sink[head] -= flow
    for node, amount in enumerate(to_sink):
        if amount > 0:
            arcs[node, "t"] = amount
        else:
            arcs["s", node] = abs(amount)
    graph = networkx.DiGraph()
    graph.add_nodes_from(
        (node, {"segment": side}) for node, side in enumerate(sides.astype(np.int8).tolist())
    )
    graph.add_nodes_from("st")
    graph.add_weighted_edges_from((*arc, size) for arc, size in arcs.items() if size)
    return graph
