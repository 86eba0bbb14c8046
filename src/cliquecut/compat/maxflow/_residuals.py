"""The residual network as a NetworkX graph. Models show no flows, so NetworkX finds one of its own."""

import math
from collections import Counter
from typing import Any

from cliquecut.compat.maxflow._edges import Array, EdgeStore

Arcs = dict[tuple[Any, Any], float]


def arcs_of(edges: EdgeStore, unary: Array) -> Arcs:
    """Parallel arcs are merged, and a node's two terminal edges cancel as far as they can."""
    arcs: Any = Counter()
    for batch in edges.all():
        for tail, head, forward, backward in zip(*(each.tolist() for each in batch), strict=True):
            arcs[tail, head] += forward
            arcs[head, tail] += backward
    for node, (to_sink, from_source) in enumerate(unary.tolist()):
        if to_sink != from_source:
            arcs[("s", node) if from_source > to_sink else (node, "t")] = abs(from_source - to_sink)
    return dict(arcs)


def after_max_flow(arcs: Arcs, solved: Arcs) -> Arcs:
    """What is left of the arcs under a maximum flow of `solved`, an earlier state of them."""
    import networkx

    network = networkx.DiGraph()
    network.add_nodes_from("st")
    network.add_weighted_edges_from(((*arc, size) for arc, size in solved.items()), "capacity")
    flows = networkx.algorithms.flow.boykov_kolmogorov(network, "s", "t")
    left = dict(arcs)
    for tail, head, flow in flows.edges(data="flow"):
        if tail != "t" and head != "s":
            left[tail, head] = left.get((tail, head), 0) - flow
    for node in {end for arc in left for end in arc} - {"s", "t"}:
        supply = left.pop(("s", node), 0) - left.pop((node, "t"), 0)
        left[("s", node) if supply > 0 else (node, "t")] = abs(supply)
    return left


def as_networkx(arcs: Arcs, sides: Array, number: type) -> Any:
    import networkx

    graph = networkx.DiGraph()
    graph.add_nodes_from((node, {"segment": int(side)}) for node, side in enumerate(sides))
    graph.add_nodes_from("st")
    graph.add_weighted_edges_from(
        (*arc, number(size) if math.isfinite(size) else size) for arc, size in arcs.items() if size
    )
    return graph
